"""What a fit found, whichever kind of curves it came from."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.survey import Survey
from eigencurves._model.estimation import estimate
from eigencurves._model.factors import FactorModel
from eigencurves._model.rare import with_components
from eigencurves._moments.cells import WrongCells
from eigencurves._moments.screen import Screen
from eigencurves._solver.components import Components
from eigencurves._solver.count import Stop
from eigencurves._solver.decomposition import SampleMoments, Settings
from eigencurves._sources.sample import Sample, sample_size
from eigencurves._sources.source import Chunk
from eigencurves._spaces.axis import OVERHANG, Axis
from eigencurves._spaces.grid import Grid
from eigencurves._threads import serial_blas
from eigencurves.base import Array


@dataclass(frozen=True)
class Diagnostics:
    """What to tell people of a fit, such as what put a `stop` to its components.

    `rough` is a component that needs more resolution, and
    `distinct` the number that can be told from noise, if that is known. A robust fit gave
    `n_discounted` curves under half the usual weight."""

    kind: Literal["complete", "gappy", "sparse"]
    stop: Stop | None
    converged: bool = True
    rough: int | None = None
    n_duplicates: int = 0
    distinct: int | None = None
    n_discounted: int = 0
    wrong: WrongCells = field(default_factory=WrongCells)


@dataclass(frozen=True, eq=False)
class Deferred:
    """The model of complete curves, which many uses never need: a `sample` to fit it to, and the
    `components` that all the curves have on the `grid`."""

    sample: Sample
    axis: Axis
    settings: Settings
    grid: Grid
    components: Components

    @cached_property
    def model(self) -> FactorModel:
        model = model_of(self.sample, self.axis, self.settings)
        return with_components(model, self.grid, self.components)

    def __reduce__(self) -> Any:
        # A pickle gets the model, and none of the curves.
        return replace, (self.model,)


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a model file keeps.

    `column_points` are the columns of the input, in its order and units; for long sparse data they
    are the grid. All else is on the unit axis: the plain `mean` (m,), the `smooth_mean` (m,)
    and the `components` on `grid`. These
    describe the curves as measured, or if `noise_free`, without their noise. `spectrum` gives K + 1
    eigenvalues without noise or smoothing, for curves on a grid. Incomplete curves have their
    survey's `checksums`. If the curves had wrong cells, their `screen` serves new ones too.
    On a grid, `usual_noise` is the `noise_variance` of the median curve.
    """

    axis: Axis
    settings: Settings
    column_points: Array
    grid: Grid
    mean: Array
    smooth_mean: Callable[[], Array]
    components: Components
    spectrum: Callable[[], Array]
    total_variance: float
    noise_variance: float
    n_curves: float
    noise_free: bool
    law: FactorModel | Deferred
    diagnostics: Diagnostics
    checksums: Array | None = None
    screen: Screen | None = None
    usual_noise: float | None = None

    @property
    def model(self) -> FactorModel:
        return self.law.model if isinstance(self.law, Deferred) else self.law

    @property
    def points(self) -> Array:
        """Where results are shown, ascending, in the user's units."""
        if self.noise_free:
            return self.axis.start + self.axis.length * self.grid.points
        return np.unique(self.column_points)

    @property
    def alpha(self) -> float | Array:
        """The α used, in the user's units."""
        if self.settings.alpha_as_given is not None:
            return copy(self.settings.alpha_as_given)
        return self.components.alpha * self.axis.alpha_scale(self.settings.penalty)

    @property
    def signal_variance(self) -> float:
        """The total variance without the noise."""
        return self.total_variance - (not self.noise_free) * self.noise_variance * self.grid.extent

    def unexplained_variance(self, count: int | None = None) -> float:
        """The mean square that the first `count` components, or all, leave of a measurement."""
        left = max(self.total_variance - self.components.explained[:count].sum(), 0.0)
        return left / self.grid.extent + self.noise_free * self.noise_variance

    def is_outside(self, unit: Array) -> NDArray[np.bool_]:
        """Which points of the unit axis were trimmed from the domain, or cut out of it."""
        (low, high), (first, last) = self.axis.reach, self.grid.points[[0, -1]]
        before = unit < min(first, 0) - (OVERHANG if low == 0 else 0) - 1e-9
        after = unit > max(last, 1) + (OVERHANG if high == 1 else 0) + 1e-9
        return before | after | self.grid.is_cut(unit)

    def mean_at(self, points: Array, derivative: int = 0) -> Array:
        """The smooth mean or a derivative at points, (points,), all in the user's units."""
        unit, values = self.axis.unit(points), self.smooth_mean()
        places, level = np.searchsorted(self.grid.points[:-1], unit), values.mean()
        if not derivative and np.array_equal(self.grid.points[places], unit):
            return values[places]
        # A cubic through the values would have a jagged second derivative.
        through = self.grid.interpolate(values[None] - level, 5 if derivative > 1 else 3)
        mean = through(unit, derivative)[0] + level * (not derivative)
        if (outside := self.is_outside(unit)).any():
            mean[outside] = self.model.mean_at(unit[outside], derivative)
        return mean / self.axis.length**derivative

    def components_at(self, points: Array, derivative: int = 0) -> Array:
        """The components or a derivative, (K, points), all in the user's units. Outside the domain
        they go on as the model's regression of a curve on its multiples of them."""
        unit, components = self.axis.unit(points), self.components
        places = np.searchsorted(self.grid.points[:-1], unit)
        if not derivative and np.array_equal(self.grid.points[places], unit):
            return components.values[:, places] / self.axis.length**0.5
        values = components.functions(unit, derivative)
        if (outside := self.is_outside(unit)).any():
            factors = self.model.population.factors
            on_scores = factors(self.grid.points) @ components.duals.T
            there = factors(unit[outside], derivative)
            slopes = np.linalg.lstsq(on_scores, there, rcond=1e-6)[0]
            values[:, outside] = components.gram @ slopes
        return values / self.axis.length ** (derivative + 0.5)

    def multiples(self, scores: Array) -> Array:
        """The multiples (n, K) of the components whose sum is the projection with these scores."""
        return scores @ np.linalg.inv(self.components.gram)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A `fit`, with what is known of its curves but never saved: their `moments` if they are on a
    grid, and their `weights` (n,) if they have any."""

    fit: Fit
    moments: SampleMoments | None = None
    weights: Array | None = None


@serial_blas()
def model_of(sample: Sample, axis: Axis, settings: Settings) -> FactorModel:
    """Of a sample of curves on a grid, in the user's units."""
    sample = sample.thinned(sample_size(len(sample.curves.points)))
    schedule = Survey.of(Chunk(sample.curves, sample.weights)).schedule(axis, is_grid=True)
    return estimate(replace(sample, curves=axis.rescale(sample.curves)), schedule, settings).model
