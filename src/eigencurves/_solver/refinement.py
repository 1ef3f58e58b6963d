"""Whether a space is fine enough for the curves in it."""

import numpy as np

from eigencurves._solver.components import NEGLIGIBLE, Components
from eigencurves._solver.count import CLEAR
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.edges import unequal_edge
from eigencurves._solver.noise import Examples, Noise
from eigencurves._spaces.resolution import cutoff
from eigencurves._spaces.space import Space
from eigencurves.base import Array

_PILOT_CURVES = 128
# Projection spreads noise into the stretches that have less than this share of it.
_QUIET = 0.03


def misses_detail(
    covariance: Covariance,
    total: float,
    noise: Noise,
    count: int,
    alpha: float,
    examples: Examples,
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
    grid = space.grid
    white = float(noise.on(grid) @ grid.weights) * max(1 - space.size / len(grid.points), 0.0)
    margin = 3 * white * noise.relative_error
    excess, following = (
        outside - white,
        covariance.scatter.eigenvalues(count + 1)[-1] - covariance.level,
    )
    hidden = min(smallest / 2, 0.01 * total)
    if excess + margin < min(hidden, CLEAR * following):
        return False
    spectrum, edge = _outside(space, examples, noise)
    if excess + margin >= hidden and (spectrum[0] > edge or excess - margin > 0.02 * total):
        return True
    # A slight component counts only if it stands clear of the others out there.
    return bool(spectrum[0] > max(edge, 2 * spectrum[min(9, len(spectrum) // 2)]))


def rough_components(space: Space, components: Components) -> list[int]:
    """The components with a tenth or more of their energy in changes from one break to the next."""
    values = components.functions(space.basis.breaks)
    if values.shape[1] < 8:
        return []
    # Second differences multiply the highest frequency by four.
    energy = (np.diff(values, 2) ** 2).sum(axis=1) / (16 * (values**2).sum(axis=1))
    return np.flatnonzero(energy > 0.1).tolist()


def _outside(space: Space, examples: Examples, noise: Noise) -> tuple[Array, float]:
    """The descending spectrum of some curves outside the space, and the edge of noise."""
    curves = examples.curves[:: -(-len(examples.curves) // _PILOT_CURVES)]
    centred = curves - curves.mean(axis=0)
    # Unweighted residuals have noise of one size on any grid.
    residuals = centred - space.values(space.read(centred))
    if noise.shape is not None:
        residuals /= np.sqrt(np.maximum(noise.shape, _QUIET))
    energies = np.einsum("ij,ij->i", residuals, residuals)
    # A noisy curve would stand out by itself, or through its share of the plain mean.
    sizes = np.maximum(energies, np.median(energies)) + 1e-300
    shares = 1 / sizes / (1 / sizes).sum()
    residuals = (residuals - shares @ residuals) / np.sqrt(sizes)[:, None]
    products, dimension = residuals @ residuals.T, max(curves.shape[1] - space.size, 1)
    if noise.shape is not None:
        dimension = max(dimension * np.mean(noise.shape > _QUIET), 1)
    own = products.diagonal() / dimension + 1e-300
    return np.linalg.eigvalsh(products)[::-1], 1.1 * unequal_edge(own, np.ones(len(own)), dimension)
