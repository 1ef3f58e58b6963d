"""The expected moments of curves on a grid that have gaps, under the model."""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencurves._model.factors import FactorModel, Posterior
from eigencurves._moments.complete import chunk_moments
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.scatter import Scatter
from eigencurves._sources.batch import Batch, batches
from eigencurves._sources.source import Chunk, Source, reduce_batches
from eigencurves._spaces.grid import Grid
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded


def expected_moments(
    source: Source, model: FactorModel, projection: Projection, grid: Grid
) -> Moments:
    """The moments of the filled curves, plus the variance that filling leaves out."""
    work = partial(_of_batch, model.population, projection, grid)
    merge = partial(Moments.merge, projection=projection)
    return reduce_batches(source, work, merge, max(model.n_factors**2, len(grid.points)))


def filled(form: Form, model: FactorModel, grid: Grid, noisy: bool = False) -> Array:
    """A few curves on the grid, (n, m), with each gap at its conditional mean. If `noisy`, gaps
    also get a draw of the curve's noise, so that they look like measurements."""
    curves, variances = np.empty((2, len(form), len(grid.points)))
    white, noise = model.population.variances(grid.points)
    for batch in batches(form, width=model.n_factors**2):
        filling = Filling(model.population, grid, batch)
        curves[batch.rows] = filling.curves
        variances[batch.rows] = filling.gaps * (
            white + np.outer(filling.posterior.noise_scales, noise)
        )
    if noisy:
        # Dealing the draws by rank keeps the order of the curves from mattering.
        order = np.argsort(curves @ (2 + np.sin(7 * grid.points)))
        curves[order] += np.sqrt(variances[order]) * np.random.default_rng(0).normal(
            size=curves.shape
        )
    return curves


class Filling:
    """A batch on a grid: its `curves` (n, m) as measured, or in the `gaps` (n, m) as the `model`
    expects from the `factors` (F, m). Several measurements at one point are averaged."""

    def __init__(self, model: FactorModel, grid: Grid, batch: Batch) -> None:
        self.posterior: Posterior = model.condition(batch)
        if batch.columns is None and np.array_equal(batch.points, grid.points):
            self.factors, residuals = self.posterior.factors, self.posterior.residuals
            self.gaps = np.broadcast_to(~batch.seen, residuals.shape)
        else:
            places, is_there = grid.places(batch.points)
            on_grid = batch.seen * batch.cells(is_there)
            counts = batch.binned(on_grid, places, len(grid.points))
            totals = batch.binned(on_grid * self.posterior.residuals, places, len(grid.points))
            self.factors, residuals = model.factors(grid.points), totals / np.maximum(counts, 1)
            self.gaps = counts == 0
        self.curves = self.posterior.means @ self.factors + residuals
        self.curves += model.mean_at(grid.points)


def _of_batch(model: FactorModel, projection: Projection, grid: Grid, batch: Batch) -> Moments:
    filling, weights = Filling(model, grid, batch), batch.weights
    gaps, factors, found = filling.gaps, filling.factors, filling.posterior
    moments = chunk_moments(
        projection, Chunk(Gridded(grid.points, filling.curves), weights), batch.rows
    )
    assert moments is not None
    white, noise = model.variances(grid.points)
    missing = gaps.astype(np.float64)
    variances = white * (weights @ missing) + noise * (weights * found.noise_scales @ missing)
    loads, probes = projection.white(variances)
    squares = moments.squares + variances
    # Each curve's unknown scores add a few shapes in its gaps. Those that hold less than a fraction
    # of one cell's noise, as most do where gaps are scattered, are dropped.
    unseen = replace(batch, columns=None).grams(missing, factors)
    least = (white + noise).mean() / 4
    rows = np.flatnonzero(np.einsum("nab,nab->n", found.covariances, unseen) > least)
    roots = np.broadcast_to(found.roots, unseen.shape)[rows].swapaxes(1, 2)
    owners, kept = np.nonzero(np.einsum("nak,nak->nk", roots, unseen[rows] @ roots) > least)
    multiples = roots[owners, :, kept] * np.sqrt(weights[rows[owners], None])
    for start in range(0, len(owners), 4 * len(batch)):
        some = slice(start, start + 4 * len(batch))
        shapes = (multiples[some] @ factors) * gaps[rows[owners[some]]]
        squares += np.einsum("ij,ij->j", shapes, shapes)
        loads += Scatter.of(projection.loads(shapes))
        probes += Scatter.of(projection.probes(shapes))
    return replace(
        moments, squares=squares, loads=moments.loads + loads, probes=moments.probes + probes
    )
