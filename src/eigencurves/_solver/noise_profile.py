"""How noise differs between curves and along the axis, from a sample of the curves.

The variance of a cell is taken to be aᵢ·b(t). Both come from high differences, which stop smooth
curves. What passes of a sharp component is of low rank, and is taken off first.
"""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray
from scipy.ndimage import grey_closing, grey_opening
from scipy.sparse import csr_array

from eigencurves._moments.scatter import Scatter
from eigencurves._solver.edges import count_beyond, noise_edge
from eigencurves.base import EPSILON, Array, Indices

_HIGHEST_ORDER = 4
# On fewer points, any noise could as well be one more component.
FEWEST_POINTS = 4
# On fewer points than this, a variance for each could stand in for any component.
_FEWEST_FOR_SHAPE = 10
_MOST_RANK = 20
_MOST_ROUNDS = 6
_SMOOTH_SHAPES = 12
# A stretch or a curve with less of the mean noise than this counts as having this much.
QUIETEST = 1e-3
# A curve with over so many times the mean noise counts for less in the shape.
_LOUD = 3.0
# A component is one curve's noise if that curve has this share of it.
_ONE_CURVE = 0.8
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


def noise_profile(curves: Array, weights: Array, points: Array) -> Profile:
    """Of `curves` (n, m) with positive `weights` (n,), measured at `points` (m,)."""
    if len(points) < FEWEST_POINTS:
        return Profile(0.0, None, None, weights, 0.0, 0)
    differences = _Differences(points, min(_HIGHEST_ORDER, len(points) // 3))
    centred = np.subtract(curves.T, (weights @ curves / weights.sum())[:, None], order="C")
    unit = max(centred.max(), -centred.min()) or 1.0
    centred /= unit
    squares = differences.matrix @ centred
    squares **= 2
    kept, weights = _distinct(squares.sum(axis=0), weights)
    if len(kept) < len(curves):
        centred, squares = centred[:, kept], squares[:, kept]
    shares = weights / weights.sum()
    spare = np.maximum(1 - 2 * shares + shares @ shares, 0.01)
    most, squares = np.square(centred) @ (shares / spare), np.divide(squares, spare, out=squares)
    found = differences.profile(squares, weights, most, np.ones(len(squares)))
    # Without the signal, lower differences will do, and they see more of a short grid's ends.
    if not found.is_even and (order := max(len(points) // 12, 1)) < differences.order:
        differences = _Differences(points, order)
    for _ in range(_MOST_ROUNDS):
        if found.is_even or found.variance < EPSILON**2:
            break
        before, found = found, _without_signal(centred, found, differences)
        if abs(found.variance - before.variance) < 0.1 * before.variance:
            break
    n_smooth = 0 if found.scales is None else _smooth_count(centred, points, found)
    return replace(found, variance=found.variance * unit**2, n_smooth=n_smooth)


def _distinct(energies: Array, weights: Array) -> tuple[Indices, Array]:
    """Copies of a curve share its noise, so they are one curve with all their weight."""
    order = np.argsort(energies, kind="stable")
    starts = np.flatnonzero(np.diff(energies[order], prepend=-1) > 1e-12 * energies[order])
    if len(starts) in (1, len(order)):
        return np.arange(len(order)), weights
    return order[starts], np.add.reduceat(weights[order], starts)


class _Differences:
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
        damped = weights / np.maximum(scales / _LOUD, 1)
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
    if (np.abs(np.cbrt(means / variances.mean()) - 1) < _chance(size) * errors).all():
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
    return bool(squares.max() < _chance(n) ** 2 and squares.mean() < 1 + 4 * np.sqrt(2 / n))


def _chance(count: int) -> float:
    """What the largest of so many normal deviates exceeds in under one sample of a hundred."""
    return float(np.sqrt(2 * np.log(count) + 10))


def _standardised(curves: Array, found: Profile) -> tuple[Array, Array, Array, Array]:
    """The centred `curves`, which are columns; each one's share (n,) in their centre; and the
    standard deviations of the noise across them (n,) and down them (m,)."""
    size, n = curves.shape
    shape = np.ones(size) if found.shape is None else np.maximum(found.shape, QUIETEST)
    scales = np.ones(n) if found.scales is None else found.scales
    scales = np.maximum(scales, np.median(scales) / _LOUD)
    # The plain mean would hand a loud curve's noise to all the others, as a component.
    shares = 1 / scales / (1 / scales).sum()
    return curves - (curves @ shares)[:, None], shares, np.sqrt(scales), np.sqrt(shape)


def _smooth_count(curves: Array, points: Array, found: Profile) -> int:
    """The components among a few polynomials. One that is smaller than the loudest curve's noise
    in half of those does not count, since no smoothing would bring it out."""
    if len(points) < 2 * _SMOOTH_SHAPES or found.variance < EPSILON**2:
        return 0
    centred, _, across, down = _standardised(curves, found)
    shapes = chebvander(2 * (points - points[0]) / np.ptp(points) - 1, _SMOOTH_SHAPES - 1)
    basis = np.linalg.qr(shapes / down[:, None])[0] / down[:, None]
    scatter, n = Scatter.of(centred.T @ basis / across[:, None]), len(across)
    least = found.variance * across.max() ** 2 * (across**-2).mean() * _SMOOTH_SHAPES / 2
    most = int((scatter.eigenvalues(_SMOOTH_SHAPES) > least).sum())
    return count_beyond(scatter, most, found.variance * (1 + found.point_error), n - 1)


def _without_signal(curves: Array, found: Profile, differences: _Differences) -> Profile:
    """The profile again, without the components that stand out from the noise as `found`."""
    (size, n), weights = curves.shape, found.weights
    centred, shares, across, down = _standardised(curves, found)
    scores, singular, directions = _leading(centred / down[:, None] / across)
    excess = singular**2 - found.variance * noise_edge(n, size)
    is_signal = (excess > singular**2 / 6) & (np.square(scores).max(axis=0) < _ONE_CURVE)
    lone = down > 1.5 * grey_opening(down, 3)
    for k in np.flatnonzero(is_signal if size >= 2 * _SMOOTH_SHAPES else []):
        if (place := _lone_point(directions[:, k] * singular[k] / found.variance**0.5)) is not None:
            lone[place], is_signal[k] = True, False
    scores, loadings = scores[:, is_signal], directions[:, is_signal] * down[:, None]
    centred -= loadings @ (scores * singular[is_signal] * across[:, None]).T
    images = np.square(differences.matrix @ loadings)
    n_rough = int((images.mean(axis=0) * excess[is_signal] > 0.02 * n * found.variance).sum())
    # The fit has taken some of the noise of each curve and each point with it.
    spare = np.maximum(1 - shares - np.square(scores).sum(axis=1), 0.1)
    shown = np.maximum(1 - images.sum(axis=1) / (differences.blur @ down**2), 0.25)
    most = np.square(centred) @ (weights / weights.sum() / spare)
    most /= np.maximum(1 - np.square(loadings).sum(axis=1) / down**2, 0.01)
    squares = np.square(differences.matrix @ centred) / spare
    return differences.profile(squares, weights, most, shown, n_rough, lone)


def _lone_point(loading: Array) -> int | None:
    """The one point that holds a `loading`, in standard errors, if its neighbours have no part in
    it. On a fine grid that is a noisy channel, and no peak."""
    squares = np.square(loading)
    place = int(squares.argmax())
    # Being orthogonal to the other components gives it a smooth background.
    around = np.pad(loading, 2, mode="edge")[place : place + 5]
    steps = (around[[1, 3]] - around[[0, 4]])[[place > 1, place < len(loading) - 2]]
    return (
        place
        if squares[place] > squares.sum() / 2 and steps @ steps < 2 * _chance(2) ** 2
        else None
    )


def _leading(matrix: Array) -> tuple[Array, Array, Array]:
    """The leading right vectors, singular values and left vectors. Only those far above the rest
    matter, and two steps of subspace iteration find them."""
    size, n = matrix.shape
    most = min(_MOST_RANK, 2 * n // 3, size // 2)
    basis = np.random.default_rng(0).normal(size=(size, min(most + 4, size)))
    for _ in range(2):
        basis = np.linalg.qr(matrix @ np.linalg.qr(matrix.T @ basis)[0])[0]
    scores, singular, turn = np.linalg.svd(matrix.T @ basis, full_matrices=False)
    return scores[:, :most], singular[:most], basis @ turn[:most].T
