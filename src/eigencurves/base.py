"""The types and warnings that every layer shares."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Penalty = int | Literal["harmonic"]

EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Interval:
    """An estimate with its lower and upper limits, all of one shape."""

    estimate: Array
    lower: Array
    upper: Array


class EigencurvesWarning(UserWarning):
    """The base of every warning about a result."""


class TiedEigenvaluesWarning(EigencurvesWarning):
    """Neighbouring components have nearly equal eigenvalues, or too few curves to separate them,
    so the data fixes only their span."""


class ResolutionWarning(EigencurvesWarning):
    """The components have detail as fine as the grid or the basis can show."""


class WrongCellWarning(EigencurvesWarning):
    """Some values were impossibly far from their neighbours, and were left out of the fit."""


class ConvergenceWarning(EigencurvesWarning):
    """An iteration stopped at its cap."""
