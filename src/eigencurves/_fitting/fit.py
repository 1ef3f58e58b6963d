"""What a fit found, whichever kind of curves it came from."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from eigencurves._moments.factor_model import FactorModel
from eigencurves._solver.components import Components
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves.base import Array, Indices


@dataclass(frozen=True, eq=False)
class Fitted:
    """`column_points` are the columns of the input, in its order and units; for long sparse data
    they are the grid. All else is on the unit axis: `mean` (m,) and `components` on `grid`.

    `evidence` is what the components were solved from: `SampleMoments` or a `SparseFit`. A loaded
    model has its `Predictor` there instead. A gappy fit has the `filler` of its gaps, and a
    weighted one its `weights` (n,).
    """

    kind: Literal["complete", "gappy", "sparse"]
    axis: Axis
    settings: Settings
    column_points: Array
    grid: Grid
    mean: Array
    components: Components
    total_variance: float
    noise_variance: float
    n_curves: float
    evidence: Any = None
    filler: FactorModel | None = None
    weights: Array | None = None

    @property
    def points(self) -> Array:
        """The grid, ascending, in the user's units."""
        if self.kind == "sparse":
            return self.axis.start + self.axis.length * self.grid.points
        return np.unique(self.column_points)

    @property
    def alpha(self) -> float | Array:
        """The α used, in the user's units."""
        if self.settings.alpha_as_given is not None:
            return copy(self.settings.alpha_as_given)
        return self.components.alpha * self.axis.alpha_scale(self.settings.penalty)

    def mean_at(self, points: Array) -> Array:
        """The mean at points in the user's units, (points,)."""
        unit = self.axis.unit(points)
        if (places := self._places(unit)) is not None:
            return self.mean[places]
        level = self.mean.mean()
        return level + self.grid.interpolate(self.mean[None] - level)(unit)[0]

    def components_at(self, points: Array, derivative: int = 0) -> Array:
        """The components or a derivative, (K, points), all in the user's units."""
        unit = self.axis.unit(points)
        places = None if derivative else self._places(unit)
        if places is None:
            values = self.components.functions(unit, derivative)
        else:
            values = self.components.values[:, places]
        return values / self.axis.length ** (derivative + 0.5)

    def _places(self, unit: Array) -> Indices | None:
        """Where the points are in the grid, if they all are."""
        places = np.searchsorted(self.grid.points[:-1], unit)
        return places if np.array_equal(self.grid.points[places], unit) else None
