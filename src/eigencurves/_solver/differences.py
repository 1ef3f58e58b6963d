"""Variances by curve and by point, from the squares of differences between neighbouring values."""

from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import grey_closing, grey_opening
from scipy.sparse import csr_array

from eigencurves.base import EPSILON, Array, Indices

# On fewer points than this, a variance for each could stand in for any component.
_FEWEST_FOR_SHAPE = 10
# A stretch or a curve with less of the mean noise than this counts as having this much.
QUIETEST = 1e-3
# A curve with over so many times the mean noise counts for less in the shape.
LOUD = 3.0
# In standard errors: how far the means over nested windows may differ for the wider to be used.
_AGREEMENT = 1.5


@dataclass(frozen=True, eq=False)
class Profile:
    """A sample's mean noise `variance`, and its `shape` (m,) along the axis or None if it has none.
    Its distinct curves have `weights`, and `scales` (n,) of noise or None if those are alike.
    `point_error` is the relative error of the variance at one point, and `n_rough` the number of
    components that would have passed for noise. Where curves differ in their noise, `n_smooth`
    components show once the loud ones are turned down. `probed` is the level that the probes of the
    sample show, to compare with those of all the curves."""

    variance: float
    shape: Array | None
    scales: Array | None
    weights: Array
    point_error: float
    n_rough: int
    n_smooth: int = 0
    probed: float = 0.0

    @property
    def is_even(self) -> bool:
        return self.shape is None and self.scales is None


class Differences:
    """The `matrix` of divided differences on some points, with rows of unit length."""

    def __init__(self, points: Array, order: int) -> None:
        self.order = order
        size = len(points) - order
        # Where steps are equal to rounding, one window serves for all.
        is_even = np.ptp(np.diff(points)) < 1e-9 / len(points)
        windows = sliding_window_view(points, order + 1)[: 1 if is_even else size]
        apart = (windows[:, :, None] - windows[:, None]) / np.ptp(windows, axis=1)[:, None, None]
        entries = 1 / (apart + np.eye(order + 1)).prod(axis=2)
        entries /= np.linalg.norm(entries, axis=1, keepdims=True)
        columns = np.arange(size)[:, None] + np.arange(order + 1)
        rows = np.broadcast_to(entries, columns.shape).ravel(), columns.ravel()
        self.matrix = csr_array((*rows, np.arange(size + 1) * (order + 1)))
        self.blur = self.matrix.power(2)
        # Neighbouring differences overlap, so it takes this many to give one degree of freedom.
        self.overlap = comb(4 * order, 2 * order) / comb(2 * order, order) ** 2

    def profile(
        self,
        squares: Array,
        weights: Array,
        most: Array,
        shown: Array,
        n_rough: int = 0,
        lone: NDArray[np.bool_] | bool = False,
    ) -> Profile:
        """From the `squares` (rows, n) of differences, which hold the share `shown` (rows,) of the
        noise. At each point that is at `most` (m,) all the variance there. A peak in it that is
        narrower than three points may be real, and counts only at the points known to be `lone`."""
        scales = squares.mean(axis=0)
        mean = float(scales @ weights / weights.sum())
        if not mean > 0:
            return Profile(0.0, None, None, weights, 0.0, n_rough)
        scales = np.maximum(scales / mean, QUIETEST)
        damped = weights / np.maximum(scales / LOUD, 1)
        observed = squares @ damped
        observed = np.maximum(observed / observed.mean(), EPSILON)
        pooled = np.maximum(observed, QUIETEST)
        # The relative variance of a square, which is 2 for Gaussian noise.
        fourth = pooled**-2 @ np.square(squares) @ damped**2
        even_parts = (damped * scales) @ (damped * scales)
        kurtosis = fourth / (even_parts * mean**2 * np.square(observed / pooled).sum()) - 1
        error = float(np.sqrt(self.overlap * max(kurtosis, 2) * even_parts) / (damped @ scales))
        freedom, variance = len(squares), mean / shown.mean()
        blurred, shape = _levelled(observed / shown, error / shown.mean() ** 0.5), None
        if blurred is not None and len(most) >= _FEWEST_FOR_SHAPE:
            ceiling = most / variance * (1 + 2 * error) + EPSILON
            peaked = self._sharpened(blurred / blurred.mean(), ceiling)
            shape = np.where(lone, peaked, grey_opening(peaked, 3))
            expected, whole = self.blur @ shape * shown, self.blur @ peaked * shown
            variance = mean * shape.mean() / whole.mean()
            inverse = np.square(expected / whole) / np.maximum(expected / shape.mean(), 0.1)
            shape, shares = shape / shape.mean(), expected * inverse
            scales, freedom = inverse @ squares, shares.sum() ** 2 / (shares @ shares)
            scales = np.maximum(scales * weights.sum() / (scales @ weights), QUIETEST)
        is_alike = _are_alike(scales, freedom / self.overlap)
        return Profile(variance, shape, None if is_alike else scales, weights, error, n_rough)

    def _sharpened(self, blurred: Array, ceiling: Array) -> Array:
        """The variances (m,), of mean 1, that give these for the differences, by the iteration of
        Richardson and Lucy. A step or a narrow peak would otherwise spread over its neighbours."""
        back = self.blur.T
        totals = back @ np.ones(len(blurred))
        shape = back @ blurred / totals
        for _ in range(20):
            shape = np.minimum(shape * (back @ (blurred / (self.blur @ shape))) / totals, ceiling)
        # A narrow dip is most often chance, and dividing by it would raise a false component.
        shape = np.minimum(grey_closing(shape, 2 * self.order + 1), ceiling)
        return shape / shape.mean()


def _levelled(variances: Array, error: float) -> Array | None:
    """Smooth `variances` that have this relative `error`, or None if they could all be one.

    Each gets the widest window that agrees with all narrower ones (Goldenshluger and Nemirovski
    1997), so that steps and peaks stay. The cube root of a variance is nearly normal.
    """
    size, sums = len(variances), np.r_[0, variances.cumsum()]
    halves = np.r_[0, 2 ** np.arange(int(np.log2(size)) + 1)]

    def windows(half: Indices, centres: Indices) -> tuple[Array, Array]:
        starts, stops = np.maximum(centres - half, 0), np.minimum(centres + half + 1, size)
        means = np.maximum((sums[stops] - sums[starts]) / (stops - starts), EPSILON)
        return means, error / 3 / np.sqrt(stops - starts)

    spaced = [np.arange(0, size, max(half // 2, 1)) for half in halves]
    means, errors = windows(halves.repeat(list(map(len, spaced))), np.concatenate(spaced))
    if (np.abs(np.cbrt(means / variances.mean()) - 1) < chance(size) * errors).all():
        return None
    means, errors = windows(halves[:, None], np.arange(size))
    logs = np.log(means) / 3
    lower = np.maximum.accumulate(logs - _AGREEMENT * errors)
    widest = (lower <= np.minimum.accumulate(logs + _AGREEMENT * errors)).sum(axis=0) - 1
    # The widest window has only just passed, and so has taken in some bias.
    return means[np.maximum(widest - 1, 0), np.arange(size)]


def _are_alike(scales: Array, freedom: float) -> bool:
    """Whether Gaussian noise of one level could have given `scales` (n,) on so many degrees."""
    variance, n = 2 / (9 * freedom), len(scales)
    squares = np.square(np.cbrt(scales) - 1 + variance) / variance
    return bool(squares.max() < chance(n) ** 2 and squares.mean() < 1 + 4 * np.sqrt(2 / n))


def chance(count: int) -> float:
    """What the largest of so many normal deviates exceeds in under one sample of a hundred."""
    return float(np.sqrt(2 * np.log(count) + 10))
