"""Whether a space is fine enough for the curves in it."""

from collections.abc import Callable

import numpy as np

from eigencurves._solver.components import NEGLIGIBLE, Components
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.noise import Noise, noise_edge
from eigencurves._spaces.resolution import cutoff
from eigencurves._spaces.space import Space
from eigencurves.base import Array


def misses_detail(
    covariance: Covariance,
    total: float,
    noise: Noise,
    count: int,
    alpha: float,
    pilot: Callable[[], Array],
) -> bool:
    """Whether the variation outside the space could change the choice of α or hold a component."""
    space = covariance.space
    outside = total - covariance.raw.trace()
    smallest = covariance.raw.eigenvalues(count)[-1]
    if outside <= max(1e-6 * smallest, 100 * NEGLIGIBLE * total):
        return False
    if cutoff(alpha, space.penalty) > np.pi / np.diff(space.basis.breaks).mean() / 1.3:
        return True
    # An α that smooths well inside the space is right, unless a component hides outside it.
    hidden = min(smallest / 2, 0.01 * total)
    white = noise.variance * space.grid.extent * max(1 - space.size / len(space.grid.points), 0.0)
    margin = 3 * white * noise.relative_error
    if outside - white + margin < hidden:
        return False
    return _stands_out(space, pilot()) or outside - white - margin > 0.02 * total


def rough_components(space: Space, components: Components) -> list[int]:
    """The components with a tenth or more of their energy in changes from one break to the next."""
    values = components.functions(space.basis.breaks)
    if values.shape[1] < 8:
        return []
    # Second differences multiply the highest frequency by four.
    energy = (np.diff(values, 2) ** 2).sum(axis=1) / (16 * (values**2).sum(axis=1))
    return np.flatnonzero(energy > 0.1).tolist()


def _stands_out(space: Space, curves: Array) -> bool:
    """Whether, outside the space, one direction varies more than noise would make it."""
    centred = curves - curves.mean(axis=0)
    # Unweighted residuals have noise of one size on any grid.
    residuals = centred - space.values(space.read(centred))
    top = np.linalg.eigvalsh(residuals @ residuals.T)[-1]
    freedom, dimension = np.maximum([len(curves) - 1, curves.shape[1] - space.size], 1)
    level = np.einsum("ij,ij->", residuals, residuals) / (freedom * dimension)
    return bool(top > 1.1 * level * noise_edge(freedom, dimension))
