"""The impossible measurements among sparse curves, which the model has discounted."""

from operator import add

import numpy as np

from eigencurves._model.factors import FactorModel
from eigencurves._moments.cells import SLIGHT, WrongCells, impossible_size
from eigencurves._sources.batch import Batch, batches
from eigencurves._sources.sample import Sample
from eigencurves._sources.source import Source, reduce_batches
from eigencurves.base import Array


def wrong_cells(model: FactorModel, sample: Sample, source: Source) -> WrongCells:
    """Those of a `source`, by the errors in a `sample` of it. All is on the unit axis."""
    width = model.n_factors**2
    held = batches(sample.curves, sample.weights, width)
    sizes = np.concatenate([_errors(model, batch)[1].ravel() for batch in held])
    if not sizes.any():
        return WrongCells()
    limit = impossible_size(sizes[sizes > 0])
    spread = np.square(model.factors(model.nodes)).sum(axis=0).mean() ** 0.5

    def of_batch(batch: Batch) -> WrongCells:
        errors, sizes = _errors(model, batch)
        rows, cells = np.nonzero((sizes > limit) & (np.abs(errors) > SLIGHT * spread))
        points = np.broadcast_to(batch.cells(batch.points), errors.shape)[rows, cells]
        return WrongCells.of(
            batch.rows[rows], points, batch.values[rows, cells], errors[rows, cells]
        )

    return reduce_batches(source, of_batch, add, width)


def _errors(model: FactorModel, batch: Batch) -> tuple[Array, Array]:
    """Each cell's distance (n, c) from what the curve's others predict, and that in standard
    deviations."""
    found = model.condition(batch)
    white, noise = map(batch.cells, model.variances(batch.points))
    spare = 1 - found.errors.leverages
    predictive = (1 - spare) / (spare * found.precisions + ~batch.seen)
    errors = found.residuals / spare
    return errors, np.abs(errors) / np.sqrt(
        white + found.noise_scales[:, None] * noise + predictive
    )
