"""The mean of curves on a grid without its share of their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencurves._model.adaptive import adaptive_spline
from eigencurves._model.schedule import Schedule
from eigencurves._model.smoother import Smoother
from eigencurves._solver.components import Components
from eigencurves._solver.noise_profile import QUIETEST
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.splines import degree_for
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Penalty

_FIRST_PIECES = 24
_ROUNDS = 8
# No value moves by more standard errors than noise could have moved it.
_FURTHEST = 5.0


@dataclass(frozen=True, eq=False)
class SmoothMean:
    """Of a `plain` mean (m,) whose noise has these `variances` (m,). Calling it gives its values,
    which are found once."""

    grid: Grid
    plain: Array
    variances: Array
    penalty: Penalty
    components: Components

    def __call__(self) -> Array:
        return self._values

    @cached_property
    def _values(self) -> Array:
        grid, size, error = self.grid, len(self.plain), float(self.variances.mean()) ** 0.5
        if error <= 1e-7 * np.ptp(self.plain) or error == 0 or size <= penalty_order(self.penalty):
            return self.plain
        precision = 1 / np.maximum(self.variances / error**2, QUIETEST)
        values = (self.plain - self.plain.mean()) / error
        schedule = Schedule(grid.points, np.ones(size), grid.periodic)
        basis = schedule.basis(min(_FIRST_PIECES, 2 * size), degree_for(self.penalty))
        with serial_blas():
            smoother = Smoother(basis, self.penalty, schedule.nodes)
            found = adaptive_spline(smoother, (precision * values)[None], precision[None], _ROUNDS)
        furthest = _FURTHEST / np.sqrt(precision)
        change = error * np.clip(found.functions(schedule.nodes)[0] - values, -furthest, furthest)
        # Along the components the mean stays as it is, so that the scores still average to zero.
        shapes, duals = self.components.values, self.components.duals
        return self.plain + change - np.linalg.solve(duals @ shapes.T, duals @ change) @ shapes
