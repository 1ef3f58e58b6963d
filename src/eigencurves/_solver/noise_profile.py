"""How noise differs between curves and along the axis, from a sample of the curves.

The variance of a cell is taken to be aᵢ·b(t). Both come from high differences, which stop smooth
curves. What passes of a sharp component is of low rank, and is taken off first.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.ndimage import grey_opening

from eigencurves._moments.scatter import Scatter
from eigencurves._solver.differences import LOUD, QUIETEST, Differences, Profile, chance
from eigencurves._solver.edges import count_beyond, noise_edge
from eigencurves.base import EPSILON, Array, Indices

_HIGHEST_ORDER = 4
# On fewer points, any noise could as well be one more component.
FEWEST_POINTS = 4
_MOST_RANK = 20
_MOST_ROUNDS = 6
_SMOOTH_SHAPES = 12
# A component is one curve's noise if that curve has this share of it.
_ONE_CURVE = 0.8


def noise_profile(curves: Array, weights: Array, points: Array) -> Profile:
    """Of `curves` (n, m) with positive `weights` (n,), measured at `points` (m,)."""
    if len(points) < FEWEST_POINTS:
        return Profile(0.0, None, None, weights, 0.0, 0)
    differences = Differences(points, min(_HIGHEST_ORDER, len(points) // 3))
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
        differences = Differences(points, order)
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


def _standardised(curves: Array, found: Profile) -> tuple[Array, Array, Array, Array]:
    """The centred `curves`, which are columns; each one's share (n,) in their centre; and the
    standard deviations of the noise across them (n,) and down them (m,)."""
    size, n = curves.shape
    shape = np.ones(size) if found.shape is None else np.maximum(found.shape, QUIETEST)
    scales = np.ones(n) if found.scales is None else found.scales
    scales = np.maximum(scales, np.median(scales) / LOUD)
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


def _without_signal(curves: Array, found: Profile, differences: Differences) -> Profile:
    """The profile again, without the components that stand out from the noise as `found`."""
    (size, n), weights = curves.shape, found.weights
    centred, shares, across, down = _standardised(curves, found)
    scores, singular, directions = _leading(centred / down[:, None] / across)
    excess = singular**2 - found.variance * noise_edge(n, size)
    is_signal = (excess > singular**2 / 6) & (np.square(scores).max(axis=0) < _ONE_CURVE)
    # A noisy channel that an earlier round found no longer stands out.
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
    is_lone = squares[place] > squares.sum() / 2 and steps @ steps < 2 * chance(2) ** 2
    return place if is_lone else None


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
