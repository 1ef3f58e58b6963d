"""Lone impossible cells, such as a slip of the finger or a cosmic ray, and curves without them.

A cell is judged against the median of its neighbours, as in the identifier of Hampel (Pearson and
others 2016), on the scale of the steps that other curves take at that place.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from eigencurves.base import EPSILON, Array, Indices

# Of five cells, two may be wrong.
_WINDOW = 5
# A wrong cell is so many times as far from its neighbours as they are from each other, and at
# least so many times as far as the 95th percentile of the others.
_LONE = 4.0
# An error under this share of the spread between curves, as from rounding, can do no harm.
SLIGHT = 0.25
_MOST_NAMED = 5
_CACHED_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class WrongCells:
    """How many were found, and the row, unit point, value and error of the `worst` few, (k, 4)."""

    count: int = 0
    worst: Array = field(default_factory=lambda: np.empty((0, 4)))

    @staticmethod
    def of(rows: Indices, points: Array, values: Array, errors: Array) -> "WrongCells":
        found = WrongCells(len(rows), np.column_stack([rows, points, values, np.abs(errors)]))
        return found + WrongCells()

    def __add__(self, other: "WrongCells") -> "WrongCells":
        both = np.vstack([self.worst, other.worst])
        order = np.argsort(-both[:, 3], kind="stable")
        return WrongCells(self.count + other.count, both[order[:_MOST_NAMED]])


@dataclass(frozen=True, eq=False)
class Screen:
    """About the `median` curve (m,), steps have a `spread` (m − 1,). A usual curve's steps are
    `usual` times that, and a wrong cell is `limit` times that from its neighbours, or further in a
    rougher curve, and no less than `least`. A first or last cell must also be as far from the
    median as the `ends` (2,)."""

    median: Array
    spread: Array
    ends: Array
    least: float
    usual: float
    limit: float

    @staticmethod
    def of(curves: Array, steepest: Array, mean: Array) -> "Screen | None":
        """Learn from a sample (n, m), unless all the curves' `steepest_steps` and `mean` show that
        there is no need."""
        if len(curves) < _WINDOW:
            return None
        rises, some = steepest - _steps(mean), np.arange(len(mean) - 1)[:: len(mean) // 64 + 1]
        if (
            rises.max()
            <= _LONE * _centre_and_spread(curves[:, some + 1] - curves[:, some])[1].mean()
        ):
            return None
        spread = _centre_and_spread(np.diff(curves))[1]
        if (rises <= _LONE * np.maximum(np.r_[spread, spread[[0, -1]]], spread.mean())).all():
            return None
        median, reach = _centre_and_spread(curves)
        rounding = 1e3 * EPSILON * np.abs(median).max()
        steps = np.abs(np.diff(curves - median))
        # Exact ties, as between zeros, say nothing of how large an event may be.
        is_real = steps > rounding
        if not is_real.any():
            return None
        spread = np.maximum(spread, spread.mean() if spread.mean() > rounding else 1.0)
        sizes = steps / spread
        own = _roughness(sizes)
        usual = max(float(np.median(own)), 0.25)
        limit = impossible_size((sizes / np.maximum(own / usual, 1)[:, None])[is_real])
        ends = limit * np.maximum(reach[[0, -1]], spread[[0, -1]])
        least = SLIGHT * float(reach.mean())
        rises = steepest - _steps(median)
        is_needed = (rises > np.maximum(limit * np.r_[spread, spread[[0, -1]]], least) / 2).any()
        return Screen(median, spread, ends, least, usual, limit) if is_needed else None

    def cleaned(self, curves: NDArray) -> tuple[NDArray, Indices, Indices]:
        """The `curves` (n, m) with each wrong cell interpolated, and those cells' rows and columns.
        They are copied only if there are any."""
        centred = curves - self.median
        sizes = np.abs(np.diff(centred))
        sizes /= self.spread
        largest = sizes.max(axis=1)
        suspects = np.flatnonzero((largest > self.limit) & np.isfinite(largest))
        wrong = self._wrong(centred[suspects], sizes[suspects])
        rows, columns = np.nonzero(wrong)
        if len(rows):
            curves = curves.astype(np.float64)
        for row in np.unique(rows):
            bad, good = np.flatnonzero(wrong[row]), np.flatnonzero(~wrong[row])
            own = suspects[row]
            curves[own, bad] = self.median[bad] + np.interp(bad, good, centred[own, good])
        return curves, suspects[rows], columns

    def _wrong(self, centred: Array, sizes: Array) -> NDArray[np.bool_]:
        limits = self.limit * np.maximum(_roughness(sizes) / self.usual, 1)
        steep = np.pad(sizes > limits[:, None], ((0, 0), (1, 1)))
        rows, columns = np.nonzero(steep[:, 1:] | steep[:, :-1])
        # On a very short grid the median curve stands in for the neighbours that are lacking.
        padded = np.pad(centred, ((0, 0), (0, max(_WINDOW - centred.shape[1], 0))))
        starts = (columns - _WINDOW // 2).clip(0, padded.shape[1] - _WINDOW)
        windows = padded[rows[:, None], starts[:, None] + np.arange(_WINDOW)]
        middles = np.sort(windows)[:, _WINDOW // 2]
        scatter = np.sort(np.abs(windows - middles[:, None]))[:, _WINDOW // 2]
        least = np.maximum(limits[rows] * self.spread.take(columns, mode="clip"), _LONE * scatter)
        wrong = np.zeros(centred.shape, dtype=bool)
        wrong[rows, columns] = np.abs(centred[rows, columns] - middles) > np.maximum(
            least, self.least
        )
        # With nothing after it to come back to, a jump near an end may be real.
        jumps = wrong[:, [0, -1]] & (np.abs(centred[:, [0, -1]]) < self.ends)
        wrong[jumps[:, 0], :2] = wrong[jumps[:, 1], -2:] = False
        return wrong & ~wrong.all(axis=1, keepdims=True)


def steepest_steps(curves: Array, offset: Array) -> Array:
    """The largest rise from each point to the next among `curves` (n, m) plus an `offset` (m,),
    and then the largest falls at the two ends, (m + 1,). Any lone cell shows in one of these."""
    rises = np.full(len(offset), -np.inf)
    if curves.flags.c_contiguous:
        # A few rows at a time stay in the cache, and one long subtraction is quicker than many.
        rows = max(_CACHED_CELLS // len(offset), 4)
        steps = np.zeros((rows, len(offset)))
        for start in range(0, len(curves), rows):
            flat = curves[start : start + rows].ravel()
            np.subtract(flat[1:], flat[:-1], out=steps.ravel()[: len(flat) - 1])
            np.maximum(rises, steps[: len(curves) - start].max(axis=0), out=rises)
    else:
        rises[:-1] = np.diff(curves).max(axis=0)
    falls = (curves[:, [0, -2]] - curves[:, [1, -1]]).max(axis=0)
    return np.r_[rises[:-1], falls] + _steps(offset)


def _steps(curve: Array) -> Array:
    """Those of one curve, as in `steepest_steps`."""
    return np.r_[np.diff(curve), curve[[0, -2]] - curve[[1, -1]]]


def impossible_size(sizes: Array) -> float:
    """A size far beyond the tail of the others. That tail is carried on as a power law from its
    75th and 95th percentiles, so that skewed values such as rainfall keep their extremes."""
    ordered, limit = np.sort(sizes), np.inf
    for _ in range(2):
        count = int(np.searchsorted(ordered, limit))
        places = np.minimum(np.array([0.75, 0.95]) * count, max(count - _WINDOW, 0))
        lower, upper = ordered[places.astype(np.intp)]
        limit = upper * np.clip((upper / lower) ** 3, _LONE, 2 * _LONE**2)
    return float(limit)


def _centre_and_spread(values: Array) -> tuple[Array, Array]:
    """Each column's median, and half the range of its middle nine tenths."""
    ordered, n = np.sort(values, axis=0), len(values)
    middle, left_out = (ordered[n // 2] + ordered[(n - 1) // 2]) / 2, max(n // 20, 1)
    return middle, (ordered[-1 - left_out] - ordered[left_out]) / 2


def _roughness(sizes: Array) -> Array:
    """The upper quartile (n,) of each curve's steps, below the two that one wrong cell makes."""
    place = min(3 * sizes.shape[1] // 4, sizes.shape[1] - 3)
    return np.zeros(len(sizes)) if place < 0 else np.partition(sizes, place)[:, place]
