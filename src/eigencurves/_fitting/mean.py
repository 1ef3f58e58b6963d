"""The mean of curves on a grid without its share of their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from eigencurves._model.adaptive import adaptive_spline
from eigencurves._model.schedule import Schedule
from eigencurves._model.smoother import Smoother, Splines, System
from eigencurves._solver.components import Components
from eigencurves._solver.decomposition import SampleMoments, Settings
from eigencurves._solver.differences import QUIETEST
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.splines import degree_for
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Penalty

_FIRST_PIECES = 24
_ROUNDS = 8
# No value moves by more standard errors than noise could have moved it.
_FURTHEST = 5.0
_BIAS_DRAWS = 100


@dataclass(frozen=True, eq=False)
class SmoothMean:
    """Of a `plain` mean (m,) whose noise has these `variances` (m,). Calling it gives its values,
    which are found once.

    Along the `components` it stays the plain mean, so that scores still average to zero.
    """

    grid: Grid
    plain: Array
    variances: Array
    penalty: Penalty
    components: Components

    @staticmethod
    def of(sample: SampleMoments, settings: Settings, components: Components) -> "SmoothMean":
        grid, moments = sample.space.grid, sample.moments
        noise = sample.noise.on(grid) * (not settings.takes_curves_as_given)
        return SmoothMean(
            grid, moments.mean, noise / moments.effective_count, settings.penalty, components
        )

    def __call__(self) -> Array:
        return self._values

    def errors(self, plain: Array, rng: np.random.Generator) -> Array:
        """Independent terms (·, m) of its error, from those (c, m) of the `plain` mean. The bias of
        smoothing is drawn from the penalty, which gives the Bayesian band of Wahba (1983)."""
        if self._spline is None:
            return plain
        smoother, system = self._spline.smoother, self._system(self._spline)
        # A feature is flattened by more than its own penalty expects, so there nothing is gained.
        leverages = maximum_filter1d(system.precision * system.variances, 5)
        trust = np.clip(2 - leverages / np.median(leverages), 0, 1)
        smoothed = plain + trust * self._off_components(smoother.smoothed(system, plain) - plain)
        biases = smoother.biases(system, _BIAS_DRAWS, rng) * self._unit / _BIAS_DRAWS**0.5
        return np.vstack(
            [smoothed, self._off_components(biases), (1 - trust) * (self() - self.plain)]
        )

    @cached_property
    def _values(self) -> Array:
        if self._spline is None:
            return self.plain
        change = self._unit * self._spline.functions(self._spline.smoother.nodes)[0] - self._centred
        # By Stein's estimate of the risk, a fit that strays further than noise would is held back.
        system, squares = (
            self._system(self._spline),
            self._precision[0] @ (change / self._unit) ** 2,
        )
        left = max(len(change) - float(system.precision @ system.variances), 0.0)
        change *= min((left + 3 * np.sqrt(2 * left)) / (squares + 1e-9), 1)
        furthest = _FURTHEST * self._unit / np.sqrt(self._precision)
        return self.plain + self._off_components(change.clip(-furthest, furthest))[0]

    @cached_property
    def _spline(self) -> Splines | None:
        """In units of the usual standard error. None if there is no noise to speak of."""
        grid, size = self.grid, len(self.plain)
        if self._unit <= 1e-7 * np.ptp(self.plain) or size <= penalty_order(self.penalty):
            return None
        schedule = Schedule(grid.points, np.ones(size), grid.periodic)
        basis = schedule.basis(min(_FIRST_PIECES, 2 * size), degree_for(self.penalty))
        gradient = self._precision * self._centred / self._unit
        with serial_blas():
            smoother = Smoother(basis, self.penalty, schedule.nodes)
            return adaptive_spline(smoother, gradient, self._precision, _ROUNDS)

    def _system(self, spline: Splines) -> System:
        return spline.smoother.systems(self._precision, spline.weights)[0]

    def _off_components(self, rows: Array) -> Array:
        shapes, duals = self.components.values, self.components.duals
        return rows - rows @ duals.T @ np.linalg.solve(shapes @ duals.T, shapes)

    @property
    def _centred(self) -> Array:
        return self.plain - self.plain.mean()

    @property
    def _unit(self) -> float:
        return float(self.variances.mean()) ** 0.5

    @property
    def _precision(self) -> Array:
        return 1 / np.maximum(self.variances[None] / self._unit**2, QUIETEST)
