"""Variation that few curves have, which a sample misses or the model takes for wrong cells."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtri

from eigencurves._model.factors import FactorModel
from eigencurves._model.smoother import projected
from eigencurves._solver.components import Components
from eigencurves._spaces.grid import Grid

# Sampling error and heavy tails leave the variance of a score within this factor of the model's.
_SHORTFALL = 4.0


def with_components(model: FactorModel, grid: Grid, components: Components) -> FactorModel:
    """Add to the detail what the model plainly lacks of the `components` of all the curves."""
    duals, (white, noise) = components.duals, model.variances(grid.points)
    on_scores = model.factors(grid.points) @ duals.T
    # The noisiest of the curves lends its own direction far more than the usual noise.
    n_curves, freedom = model.freedom + 1, min(model.noise_freedom, 1e6)
    noisiest = freedom / chdtri(freedom, 1 - 1 / (n_curves + 1))
    noise = noise * (1 + noisiest * len(noise) / n_curves)
    held = on_scores.T @ on_scores + duals * (white + noise) @ duals.T
    ratios, axes = eigh(components.covariance, held + 1e-12 * held.trace() * np.eye(len(held)))
    mix = np.linalg.solve(components.gram, held @ axes * np.sqrt(np.maximum(ratios - 1, 0))).T
    # A shape whose neighbouring values are unlike each other is that of wrong cells, or of noise.
    shapes = mix @ components.values
    alike = (shapes[:, 1:] * shapes[:, :-1]).sum(axis=1) > 0.7 * np.square(shapes).sum(axis=1)
    mix = mix[(ratios > _SHORTFALL) & alike]
    if not len(mix):
        return model
    basis, own = components.functions.basis, model.detail.basis
    if not basis.periodic:
        basis = replace(own, breaks=np.union1d(basis.breaks.round(9), own.breaks.round(9)))
    nodes = basis.quadrature(basis.degree + 1)[0]
    inside = nodes if basis.periodic else nodes.clip(*grid.points[[0, -1]])
    added = mix @ components.functions(inside)
    return replace(model, detail=projected(np.vstack([model.detail(nodes), added]), basis))
