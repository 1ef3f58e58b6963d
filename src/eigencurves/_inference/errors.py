"""From the influence of curves to standard errors, and to multiplier draws of the largest error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from eigencurves._inference.bands import DRAWS, largest_deviations, log_interval, pointwise_critical
from eigencurves._inference.influence import Influence, Linearisation
from eigencurves._inference.subsample import Subsample
from eigencurves._spaces.space import Space
from eigencurves.base import Array, Interval

_MOST_MULTIPLIERS = 256
# An event too rare to be in the sample can still matter where the curves seem not to vary, as at
# the start of a counting process. Bands allow everywhere for the part of so many average curves.
_UNSEEN_CURVES = 32


class Multipliers:
    """One set of Gaussian multipliers for a sample, so that draws of different errors are joint.

    Many curves are first summed into groups with random signs, which keeps their covariance.
    """

    def __init__(self, sample: Subsample, rng: np.random.Generator) -> None:
        count = len(sample.rows)
        self._signs = rng.choice([-1.0, 1.0], count)
        groups = min(count, _MOST_MULTIPLIERS)
        self._normals = rng.standard_normal((DRAWS, groups), dtype=np.float32)

    def fold(self, parts: Array) -> Array:
        """The `parts` (c, size) of each group."""
        groups = self._normals.shape[1]
        folded = np.zeros_like(parts[:groups])
        for start in range(0, len(parts), groups):
            rows = slice(start, start + groups)
            folded[: len(parts[rows])] += self._signs[rows, None] * parts[rows]
        return folded

    def draws(self, folded: Array) -> NDArray[Any]:
        """(draws, size), in single precision."""
        return self._normals @ folded.astype(np.float32)


@dataclass(frozen=True, eq=False)
class BandErrors:
    """A component's standard `errors` (m,), with their typical degrees of `freedom`.

    A simultaneous band is a multiple of the `profile` (m,), and `largest` (draws,) is the multiple
    that each draw of the error needs.
    """

    errors: Array
    freedom: float
    profile: Array
    largest: Array

    def pointwise(self, level: float) -> Array:
        """The margins (m,) that hold the component at each point."""
        return pointwise_critical(level, self.freedom) * self.errors

    def simultaneous(self, level: float, largest: Array | None = None) -> Array:
        """The margins (m,) that hold it everywhere, and whatever else `largest` was taken over."""
        critical = np.quantile(self.largest if largest is None else largest, level)
        return np.maximum(studentised(critical, self.freedom) * self.profile, self.pointwise(level))


def measure(
    linear: Linearisation, influences: Iterator[Influence], multipliers: Multipliers
) -> list[tuple[Influence, BandErrors]]:
    """The errors of each component. Its influence on coordinates is dropped once it is measured,
    so that memory does not grow with the number of components."""
    space, nothing = linear.covariance.space, np.empty((0, 0))
    return [
        (
            replace(found, on_coordinates=nothing),
            _band_errors(found, space, linear.sample, multipliers),
        )
        for found in influences
    ]


def _band_errors(
    found: Influence, space: Space, sample: Subsample, multipliers: Multipliers
) -> BandErrors:
    """The errors of one component on the grid."""
    parts = space.values(found.on_coordinates)
    variances, freedoms = sample.variances(parts)
    folded = multipliers.fold(parts)
    draws = multipliers.draws(folded)
    # A turn by δ also shortens the component by ‖δ‖²/2. That is all the error there is where the
    # components that it turns towards are zero.
    weights, shape = space.grid.weights, space.values(found.coordinates[None])[0]
    shortening = 1 - 1 / np.sqrt(1 + np.square(draws) @ weights.astype(np.float32))
    draws -= np.outer(shortening, shape.astype(np.float32))
    second_order = float(np.square(shortening).mean()) * shape**2
    masses = variances * weights + 1e-300
    unseen = min(_UNSEEN_CURVES / sample.n_curves, 0.5) * masses.sum()
    # Grouping changes the variances a little, so the draws are measured against their own.
    drawn = np.sqrt(np.einsum("gm,gm->m", folded, folded) + second_order + unseen)
    return BandErrors(
        np.sqrt(np.maximum(variances + second_order, unseen / 2)),
        float(1 / np.average(1 / freedoms, weights=masses)),
        np.sqrt(variances + second_order + unseen),
        largest_deviations(draws, drawn.astype(np.float32)),
    )


def studentised(critical: float | Array, freedom: float | Array) -> Array:
    """The quantile of Student's law that leaves the same tail as a normal `critical` value."""
    return -stdtrit(freedom, ndtr(-critical))


def variance_interval(
    estimate: Array, centre: Array, margin: Array, noise: float | Array = 0.0
) -> Interval:
    """An interval about `centre` that holds `estimate`, for variances from which `noise` was taken.
    The error scales with the variance that was observed, so that sets the logarithmic scale."""
    observed = log_interval(np.maximum(centre + noise, np.maximum(margin / 30, 1e-300)), margin)
    lower = np.clip(observed.lower - noise, 0.0, estimate)
    return Interval(estimate, lower, np.maximum(observed.upper - noise, estimate))
