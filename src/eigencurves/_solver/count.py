"""How many components to keep, from the spectrum against the noise."""

import numpy as np

from eigencurves._moments.scatter import LARGEST_DENSE, Scatter
from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.noise import Noise, noise_edge
from eigencurves._spaces.spectral import KnotSpace
from eigencurves.base import Array

# The customary share, and as many components as anyone reads.
AUTO_SHARE = 0.99
AUTO_MOST = 20
_COARSE_VIEWS = (12, 32, 96)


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


def choose_count(
    covariance: Covariance, n_curves: float, total: float, noise: Noise, share: float | None
) -> int:
    """The number of components that hold `share` of the noise-free variance; for None, 99% of it
    but only components that can be told from noise. `total` is the variance, noise included."""
    space = covariance.space
    most = min(AUTO_MOST if share is None else space.size, max(int(n_curves) - 1, 1))
    spectrum = covariance.scatter.eigenvalues(most)
    spectrum = spectrum[spectrum > NEGLIGIBLE * spectrum[0]]
    distinct = max(distinct_count(covariance, n_curves, noise, len(spectrum)), 1)
    level = noise.variance * covariance.noise_level
    variances = without_noise(spectrum, level, space.size / n_curves)
    on_grid = noise.variance * space.grid.extent
    all_noise = level * space.size if isinstance(space, KnotSpace) else on_grid
    # What the distinct components leave counts as signal only if it is not an error in the noise.
    explained = variances[:distinct].sum()
    margin = 3 * all_noise * np.hypot(noise.relative_error, np.sqrt(2 / (n_curves * space.size)))
    signal = total - all_noise if total - all_noise - explained > margin else explained
    if share is None:
        return min(count_for_share(variances, signal, AUTO_SHARE), distinct)
    return count_for_share(variances[: max(distinct, (variances > 0).sum())], signal, share)


def distinct_count(covariance: Covariance, n_curves: float, noise: Noise, most: int) -> int:
    """How many directions, up to `most`, vary more than white noise could make them.

    Smooth components stand out best among few coordinates, so coarse views are tried too.
    """
    if noise.variance == 0:
        return most
    space = covariance.space
    ceiling = noise.variance * (1 + noise.relative_error)
    white = None if space.grid.is_even or space.size > LARGEST_DENSE else space.white_noise()
    found = 0
    for size in [*(size for size in _COARSE_VIEWS if 2 * size <= space.size), space.size]:
        if found < min(size, most):

            def view(rows: Array, size: int = size) -> Array:
                return space.coarsen(rows, size)

            seen = covariance.raw.mapped(view)
            if white is None:
                seen = seen.scaled(1 / space.grid.weights.max())
            else:
                seen = _whitened(seen, Scatter(white).mapped(view).matrix())
            spectrum = seen.eigenvalues(most) * n_curves
            taken = np.arange(len(spectrum), dtype=float)
            edges = ceiling * noise_edge(np.maximum(n_curves - 1 - taken, 1), size - taken)
            found = max(found, int(np.cumprod(spectrum > edges).sum()))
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
