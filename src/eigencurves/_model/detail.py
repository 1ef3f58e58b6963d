"""The fine detail of curves: a stationary process whose spectrum falls by a power law.

Rough curves have no finite rank. Two parameters say more of their tail than many noisy loadings
could, and they carry a curve's last value into stretches where no curve shows what follows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import zeta

from eigencurves._spaces.splines import Functions, SplineBasis
from eigencurves.base import Array, Indices

# From Brownian motion to curves that are three times differentiable.
_POWERS = (2.0, 8.0)
# A wave with less than this share of the variance of its own noise counts as white.
LEAST_SIGNAL = 0.05
# Waves that the loadings cannot have taken, without which the detail could not show itself.
_SPARE_WAVES = 6
# The first loadings come from so many waves.
FIRST_WAVES = 12
# Loadings take over the slowest waves, which are seldom stationary. Further ones may not.
_HIGHEST_KNEE = 4
# Taking only this share of a half-period keeps the waves from being flat at the ends.
SPAN = 0.9


@dataclass(frozen=True, eq=False)
class Detail:
    """The first `count` waves in a `basis`. The j-th has the variance `size`·(1 + j)^−`power`, or
    about the `floor` if that is more. Below the `knee`, where loadings have taken over, the
    spectrum is flat."""

    basis: SplineBasis
    count: int
    size: float
    power: float = 2.0
    knee: int = 0
    floor: float = 0.0

    @cached_property
    def functions(self) -> Functions:
        places, index = self.basis.centres, np.arange(self.count)[:, None]
        if self.basis.periodic:
            waves = np.cos(2 * np.pi * ((index + 1) // 2 * places - index % 2 / 4))
        else:
            waves = np.cos(np.pi * index * (0.5 + SPAN * (places - 0.5)))
        variances = np.maximum(self._variances(index), self.floor / (1 + index / self.count))
        return Functions(self.basis, np.sqrt(variances) * waves)

    @property
    def tail(self) -> float:
        """The variance, at any point, of the waves that are left out."""
        return self.size * float(zeta(self.power, self.count + 1)) / 2

    def updated(self, excess: Array, fisher: Array) -> "Detail":
        """A step of Fisher scoring, where the waves' log variances have twice the gradient `excess`
        (count,) and twice the information `fisher` (count, count)."""
        logs = np.log1p(self._frequencies(np.arange(self.count)))
        weights = fisher.sum(axis=1) + 1e-300
        centre = weights @ logs / weights.sum()
        design = np.array([np.ones(self.count), centre - logs])
        information, gradient = design @ fisher @ design.T, design @ excess
        ratio = np.clip(1 + gradient[0] / (information[0, 0] + 1e-9), 0.05, 8.0)
        # A faint process says little of its power, which then stays as it is.
        step = gradient[1] / (information[1, 1] + 2 * abs(gradient[1]) + 2)
        power = float(np.clip(self.power + step, *_POWERS))
        size = self.size * ratio * np.exp((power - self.power) * centre)
        return replace(self, size=float(size), power=power)

    def resolved(self, precision: float, rank: int, n_factors: int) -> "Detail":
        """Beside `rank` loadings, with as many waves as measurements of this total `precision` can
        show. They are added by degrees, up to `n_factors` in all."""
        most = min(
            2 * self.count if rank else FIRST_WAVES, n_factors - rank, 2 * self.basis.size // 3
        )
        shown = self._variances(np.arange(most)) * precision / 2 > LEAST_SIGNAL
        return replace(self, count=min(max(int(shown.sum()), rank + _SPARE_WAVES), most), knee=rank)

    def _frequencies(self, index: Indices) -> Indices:
        return np.maximum(
            (index + 1) // 2 * 2 if self.basis.periodic else index, min(self.knee, _HIGHEST_KNEE)
        )

    def _variances(self, index: Indices) -> Array:
        return self.size * (1.0 + self._frequencies(index)) ** -self.power
