"""Lone impossible cells, such as a slip of the finger or a cosmic ray, and curves without them.

A cell is judged against the median of its neighbours, as in the identifier of Hampel (Pearson and
others 2016), on the scale of the steps that other curves take at that place.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from eigencurves._moments.cells import SLIGHT, impossible_size, missing_codes
from eigencurves.base import EPSILON, Array, Indices

# Of five cells, two may be wrong.
_WINDOW = 5
# A wrong cell is so many times as far from its neighbours as they are from each other.
_LONE = 4.0
_FEWEST_CURVES = 3
_CACHED_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class Screen:
    """About the `median` curve (m,), steps have a `spread` (m − 1,). A usual curve's steps are
    `usual` times that, and a wrong cell is `limit` times that from its neighbours, or further in a
    rougher curve, and no less than `least`. A first or last cell must also be as far from the
    median as the `ends` (2,). The `codes` are wrong wherever they stand."""

    median: Array
    spread: Array
    ends: Array
    least: float
    usual: float
    limit: float
    codes: Array

    @staticmethod
    def of(curves: Array, steepest: Array, mean: Array) -> "Screen | None":
        """Learn from a sample (n, m), unless all the curves' `steepest_steps` and `mean` show that
        there is no need."""
        if len(curves) < _FEWEST_CURVES or _are_gentle(curves, steepest - _steps(mean)):
            return None
        median = np.median(curves, axis=0)
        centred = curves - median
        codes = missing_codes(curves, np.abs(centred))
        centred[np.isin(curves, codes)] = 0.0
        steps, rounding = np.diff(centred), 1e3 * EPSILON * np.abs(median).max()
        # Exact ties, as between zeros, say nothing of how large an event may be.
        if not (is_real := np.abs(steps) > rounding).any():
            return None
        spread, reach = _spread(steps), _spread(centred)
        spread = np.maximum(spread, spread.mean() if spread.mean() > rounding else 1.0)
        sizes = np.abs(steps) / spread
        own = _roughness(sizes)
        usual, least = max(float(np.median(own)), 0.25), SLIGHT * float(reach.mean())
        limit = impossible_size((sizes / np.maximum(own / usual, 1)[:, None])[is_real])
        limits = np.maximum(limit * np.r_[spread, spread[[0, -1]]], least)
        if not len(codes) and (steepest - _steps(median) <= limits / 2).all():
            return None
        ends = limit * np.maximum(reach[[0, -1]], spread[[0, -1]])
        return Screen(median, spread, ends, least, usual, limit, codes)._sparing_events(centred)

    def cleaned(self, curves: NDArray) -> tuple[NDArray, Indices, Indices]:
        """The `curves` (n, m) with each wrong cell interpolated, and those cells' rows and columns.
        They are copied only if there are any."""
        centred = curves - self.median
        sizes = np.abs(np.diff(centred))
        sizes /= self.spread
        largest = sizes.max(axis=1)
        suspects = np.flatnonzero((largest > self.limit) & np.isfinite(largest))
        wrong = self._lone(centred[suspects], sizes[suspects]) | np.isin(
            curves[suspects], self.codes
        )
        rows, columns = np.nonzero(wrong & ~wrong.all(axis=1, keepdims=True))
        if len(rows):
            curves = curves.astype(np.float64)
        for row in np.unique(rows):
            bad, good = np.flatnonzero(wrong[row]), np.flatnonzero(~wrong[row])
            own = suspects[row]
            curves[own, bad] = self.median[bad] + np.interp(bad, good, centred[own, good])
        return curves, suspects[rows], columns

    def _lone(self, centred: Array, sizes: Array) -> NDArray[np.bool_]:
        limits = self.limit * np.maximum(_roughness(sizes) / self.usual, 1)
        is_steep = sizes > limits[:, None]
        beside = np.pad(is_steep, ((0, 0), (1, 1)))
        rows, columns = np.nonzero(beside[:, 1:] | beside[:, :-1])
        errors, scatter = _from_neighbours(centred, rows, columns)
        least = np.maximum(limits[rows] * self.spread.take(columns, mode="clip"), self.least)
        # Where the median curve jumps, one that jumps a little later only seems to have a spike.
        as_measured = _from_neighbours(centred + self.median - self.median.mean(), rows, columns)[0]
        wrong = np.zeros(centred.shape, dtype=bool)
        wrong[rows, columns] = (errors > np.maximum(least, _LONE * scatter)) & (
            as_measured > errors / 2
        )
        # With nothing after it to come back to, a jump near an end may be real.
        for end, inner, least_value in zip((0, -1), (1, -2), self.ends, strict=True):
            is_plausible = np.abs(centred[:, end]) < least_value
            wrong[:, end] &= ~is_plausible
            wrong[:, inner] &= is_steep[:, end] | ~is_plausible
        return wrong

    def _sparing_events(self, centred: Array) -> "Screen":
        """Errors fall anywhere. What recurs at one point more than they could is a real event."""
        steps = np.abs(np.diff(centred))
        counts = self._lone(centred, steps / self.spread).sum(axis=0)
        rate = (np.sort(counts)[:-3].sum() + 1) / len(counts)
        recurs = (counts > 3) & (pdtrc(np.maximum(counts - 1, 0), rate) * len(counts) < 1e-3)
        spread = np.where(
            recurs[1:] | recurs[:-1], np.maximum(steps.max(axis=0), self.spread), self.spread
        )
        return replace(self, spread=spread)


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


def _are_gentle(curves: Array, rises: Array) -> bool:
    """Whether the largest `rises` (m + 1,) are too small to be worth a closer look."""
    some = np.arange(curves.shape[1] - 1)[:: curves.shape[1] // 64 + 1]
    quartiles = np.quantile(curves[:, some + 1] - curves[:, some], [0.25, 0.75], axis=0)
    # This is six standard deviations of a Gaussian step.
    return bool(rises.max() <= 4.5 * np.median(quartiles[1] - quartiles[0]))


def _from_neighbours(curves: Array, rows: Indices, columns: Indices) -> tuple[Array, Array]:
    """How far some cells are from the median of their window, and how far its cells usually are."""
    # On a very short grid zeros, the usual level, stand in for the neighbours that are lacking.
    padded = np.pad(curves, ((0, 0), (0, max(_WINDOW - curves.shape[1], 0))))
    starts = (columns - _WINDOW // 2).clip(0, padded.shape[1] - _WINDOW)
    windows = padded[rows[:, None], starts[:, None] + np.arange(_WINDOW)]
    middles = np.median(windows, axis=1)
    return np.abs(curves[rows, columns] - middles), np.median(
        np.abs(windows - middles[:, None]), axis=1
    )


def _spread(values: Array) -> Array:
    """Half the range of the middle nine tenths of each column. A handful of curves cannot spare
    their extremes, so their columns share one spread."""
    ordered, n = np.sort(values, axis=0), len(values)
    if n < _WINDOW:
        return np.full(values.shape[1], np.median(ordered[-1] - ordered[0]) / 2)
    left_out = max(n // 20, 1 + (n >= 12))
    return (ordered[-1 - left_out] - ordered[left_out]) / 2


def _roughness(sizes: Array) -> Array:
    """The upper quartile (n,) of each curve's steps, below the two that one wrong cell makes."""
    place = min(3 * sizes.shape[1] // 4, sizes.shape[1] - 3)
    return np.zeros(len(sizes)) if place < 0 else np.partition(sizes, place)[:, place]
