"""How many components to keep, from the spectrum against the noise."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from eigencurves._moments.scatter import LARGEST_DENSE, Scatter
from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.differences import QUIETEST
from eigencurves._solver.edges import count_beyond
from eigencurves._solver.noise import Noise
from eigencurves._spaces.spectral import KnotSpace
from eigencurves.base import Array

# The customary share, and as many components as anyone reads.
AUTO_SHARE = 0.99
AUTO_MOST = 20
# A small component stands clear if it has so many times the variance of the next. Smooth curves
# have no end of those, so they need a least share too. It is far less if noise comes next.
CLEAR = 4.0
_SLIGHT, _SLIGHTEST = 1e-4, 1e-7
_COARSE_VIEWS = (6, 12, 32, 96)

Stop = Literal["given", "share", "noise", "cap"]


def check_count(wanted: int, n_curves: float) -> None:
    """Refuse more components than so many curves can have."""
    if wanted >= n_curves:
        raise ValueError(
            f"n_components={wanted} is too many for {n_curves:g} curves, since centring uses up "
            f"one direction. Ask for at most {np.ceil(n_curves) - 1:g}, or add curves."
        )


def count_for_share(variances: Array, total: float, share: float) -> int:
    """The fewest of the descending `variances` that hold `share` of `total`, or all of them."""
    return min(int(np.searchsorted(variances.cumsum(), share * total)) + 1, len(variances))


@dataclass(frozen=True)
class Count:
    """How many components are `kept`, and what put a `stop` to them."""

    kept: int
    stop: Stop


def with_clear(
    variances: Array, signal: float, needed: int, distinct: int, hidden: float = 0.0
) -> int:
    """The `needed` components, and those of the `distinct` that follow and stand clear of the next.
    Their `variances` descend, as parts of the `signal`, and one under `hidden` cannot be seen."""
    after = np.maximum(np.append(variances[1:], 0.0), hidden)
    least = np.full(len(variances), _SLIGHT)
    if (last := min(distinct, len(least))) <= needed + 2:
        least[last - 1] = _SLIGHTEST
    is_clear = (variances > CLEAR * after) & (variances > least * signal)
    for end in np.flatnonzero(is_clear[: min(distinct, AUTO_MOST)]) + 1:
        # Two small components of one size can only stand clear together.
        needed = int(end) if needed < end <= needed + 2 else needed
    return needed


def automatic_count(variances: Array, signal: float, distinct: int, hidden: float = 0.0) -> Count:
    """The components that hold 99% of the `signal` variance, `with_clear` ones."""
    needed = count_for_share(variances, signal, AUTO_SHARE)
    needed = with_clear(variances, signal, needed, distinct, hidden)
    kept = max(min(needed, distinct, AUTO_MOST), 1)
    if kept < distinct and variances[:kept].sum() >= AUTO_SHARE * signal:
        return Count(kept, "share")
    return Count(kept, "cap" if kept == AUTO_MOST < distinct else "noise")


def choose_count(
    covariance: Covariance,
    n_curves: float,
    total: float,
    noise: Noise,
    share: float | None,
    distinct: int,
) -> Count:
    """The components that hold `share` of the noise-free variance, or for None the
    `automatic_count`. `total` is the variance, noise included."""
    space, aspect = covariance.space, covariance.space.size / n_curves
    most = min(AUTO_MOST + 1 if share is None else space.size, max(int(n_curves) - 1, 1))
    spectrum = covariance.scatter.eigenvalues(most)
    spectrum = spectrum[: max((spectrum > NEGLIGIBLE * spectrum[0]).sum(), 1)]
    variances = without_noise(spectrum, covariance.level, aspect)
    all_noise = float(noise.on(space.grid) @ space.grid.weights)
    all_noise = covariance.level * space.size if isinstance(space, KnotSpace) else all_noise
    # What the distinct components leave counts as signal only if it is not an error in the noise.
    explained = variances[: max(distinct, 1)].sum()
    margin = 3 * all_noise * np.hypot(noise.relative_error, np.sqrt(2 / (n_curves * space.size)))
    signal = total - all_noise if total - all_noise - explained > margin else explained
    if share is None:
        return automatic_count(variances, signal, distinct, covariance.level * aspect**0.5)
    held = variances[: max(distinct, (variances > 0).sum(), 1)]
    return Count(count_for_share(held, signal, share), "share")


def distinct_count(covariance: Covariance, n_curves: float, noise: Noise, most: int) -> int:
    """How many directions, up to `most`, vary more than noise could make them.

    Smooth components stand out best among few coordinates, so coarse views are tried too.
    """
    if noise.variance == 0:
        return most
    space, grid = covariance.space, covariance.space.grid
    variances = np.maximum(noise.on(grid), QUIETEST * noise.variance)
    is_even = grid.is_even and noise.shape is None
    white = None if is_even or space.size > LARGEST_DENSE else Scatter(space.white_noise(variances))
    raw, found, unit = covariance.raw, noise.profile.n_smooth if noise.profile else 0, 1.0
    if is_even:
        unit = noise.variance * grid.weights.max()
    elif white is None:
        ceilings = np.sqrt(space.noise_ceilings(variances))
        raw = raw.mapped(lambda rows: rows / ceilings)
    for size in [*(size for size in _COARSE_VIEWS if 2 * size <= space.size), space.size]:
        if found < min(size, most):
            view = partial(space.coarsen, size=size)
            seen = raw if size == space.size else raw.mapped(view)
            if white is not None:
                seen = _whitened(seen, white.mapped(view).matrix())
            # Chance errors in the level average out over the points of a coordinate. A bias in
            # the shape, as at the top of a steep rise, does not.
            pooled = size / len(variances) if noise.shape is None else 1.0
            error = np.hypot(noise.relative_error, 2 * noise.point_error * pooled**0.5)
            level = unit * (1 + error) * noise.inflation(size) / n_curves
            found = max(found, count_beyond(seen, most, level, n_curves - 1))
    return found


def _whitened(scatter: Scatter, noise: Array) -> Scatter:
    # Splines inside a long gap read no data, so the noise matrix can be singular.
    variances, axes = np.linalg.eigh(noise)
    whitener = axes / np.sqrt(np.abs(variances) + 1e-9 * variances[-1])
    return scatter.mapped(lambda rows: rows @ whitener)


def without_noise(spectrum: Array, level: float, aspect: float) -> Array:
    """Invert the spiked model, in which a variance v shows as (v + level)(1 + aspect·level/v)."""
    excess = spectrum - level * (1 + aspect)
    edge = 2 * np.sqrt(aspect) * level
    # Squaring a variance could leave the range of floats.
    root = np.sqrt(np.maximum(excess - edge, 0)) * np.sqrt(np.maximum(excess + edge, 0))
    return np.maximum(excess + root, 0) / 2
