"""From the influence of curves to standard errors, and to multiplier draws of the largest error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from eigencurves.base import Array, Interval
from eigencurves.inference.bands import DRAWS, largest_deviations, log_interval
from eigencurves.inference.influence import Influence
from eigencurves.inference.subsample import Subsample
from eigencurves.spaces.space import Space

_MOST_MULTIPLIERS = 256
# An event too rare to be in the sample can still matter where the curves seem not to vary, as at
# the start of a counting process. No variance is put below the part of so many average curves.
_UNSEEN_CURVES = 16


class Multipliers:
    """One set of Gaussian multipliers for a sample, so that draws of different errors are joint.

    Many curves are first summed into groups with random signs, which keeps their covariance.
    """

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self._signs = rng.choice([-1.0, 1.0], count)
        groups = min(count, _MOST_MULTIPLIERS)
        self._normals = rng.standard_normal((DRAWS, groups), dtype=np.float32)

    def fold(self, parts: Array) -> Array:
        """The `parts` (c, size) of each group."""
        groups = self._normals.shape[1]
        folded = np.zeros((groups, parts.shape[1]))
        for start in range(0, len(parts), groups):
            rows = slice(start, start + groups)
            folded[: len(parts[rows])] += self._signs[rows, None] * parts[rows]
        return folded

    def draws(self, folded: Array) -> Array:
        """(draws, size), in single precision."""
        return self._normals @ folded.astype(np.float32)


@dataclass(frozen=True, eq=False)
class BandErrors:
    """A component's standard `errors` (m,), and their `largest` multiple in each draw (draws,)."""

    errors: Array
    largest: Array


def band_errors(
    found: Influence, space: Space, sample: Subsample, multipliers: Multipliers
) -> BandErrors:
    """The errors of one component on the grid."""
    parts = space.values(found.on_coordinates)
    variances = np.einsum("cm,cm->m", parts, parts)
    folded = multipliers.fold(parts)
    draws = multipliers.draws(folded)
    # A turn by δ also shortens the component by ‖δ‖²/2. That is all the error there is where the
    # components that it turns towards are zero.
    weights, shape = space.grid.weights, space.values(found.coordinates[None])[0]
    shortening = 1 - 1 / np.sqrt(1 + np.square(draws) @ weights.astype(np.float32))
    draws -= np.outer(shortening, shape.astype(np.float32))
    second_order = float(np.square(shortening).mean()) * shape**2
    floor = min(_UNSEEN_CURVES / sample.n_curves, 0.5) * (variances @ weights)

    def errors(first_order: Array) -> Array:
        return np.sqrt(np.maximum(first_order + second_order, floor))

    scales = errors(np.einsum("gm,gm->m", folded, folded)).astype(np.float32)
    return BandErrors(errors(variances), largest_deviations(draws, scales))


def standard_errors(parts: Array, n_curves: float) -> tuple[Array, Array]:
    """The standard errors of estimates whose errors have these `parts` (c, ...), and the degrees of
    freedom of each by Satterthwaite's rule: heavy tails leave a standard error less certain."""
    sizes = np.linalg.norm(parts, axis=0)
    squares = (parts / np.where(sizes > 0, sizes, 1.0)) ** 2
    unevenness = (squares**2).sum(axis=0) - 1 / len(parts)
    freedom = np.minimum(2 / np.maximum(unevenness, 1e-12), max(n_curves - 1, 1.0))
    return sizes * np.sqrt(n_curves / max(n_curves - 1, 1.0)), freedom


def studentised(critical: float | Array, freedom: float | Array) -> Array:
    """The quantile of Student's law that leaves the same tail as a normal `critical` value."""
    return -stdtrit(freedom, ndtr(-critical))


def variance_interval(estimate: Array, centre: Array, margin: Array, noise: Array) -> Interval:
    """An interval about `centre` that holds `estimate`, for variances from which `noise` was taken.
    The error scales with the variance that was observed, so that sets the logarithmic scale."""
    observed = log_interval(np.maximum(centre + noise, np.maximum(margin / 30, 1e-300)), margin)
    lower = np.clip(observed.lower - noise, 0.0, estimate)
    return Interval(estimate, lower, np.maximum(observed.upper - noise, estimate))
