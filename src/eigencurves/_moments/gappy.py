"""The expected moments of curves on a common grid that have gaps."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eigencurves._moments.complete import chunk_moments
from eigencurves._moments.factor_model import FactorModel, Posterior
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.scatter import Scatter
from eigencurves._sources.source import Chunk, Chunks, reduce_in_pieces
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Gridded


@dataclass(frozen=True, eq=False)
class Gappy:
    """The `Source` of curves with gaps: their moments' expectation under a fitted `model`."""

    chunks: Chunks
    model: FactorModel

    def moments(self, projection: Projection) -> Moments:
        return reduce_in_pieces(
            self.chunks,
            partial(_expected_moments, model=self.model, projection=projection),
            partial(Moments.merge, projection=projection),
        )

    def pilot(self, count: int) -> Array:
        return self.model.fill(self.chunks.pilot(count))


def is_mostly_observed(pilot: Array) -> bool:
    """Whether half the cells have values, and nearly all parts of the axis meet in some curve."""
    seen = ~np.isnan(pilot)
    seen = seen[:, seen.any(axis=0)]
    if seen.size == 0 or seen.mean() < 0.5:
        return False
    edges = np.unique(np.linspace(0, seen.shape[1], 20, endpoint=False).astype(int))
    parts = np.logical_or.reduceat(seen, edges, axis=1)
    return bool((parts.T @ parts).mean() > 0.9)


def _expected_moments(chunk: Chunk, model: FactorModel, projection: Projection) -> Moments:
    """The moments of the filled curves, plus the variance that filling leaves out."""
    curves = chunk.curves.rows(slice(None))
    posterior = model.posterior(curves)
    filled = Gridded(chunk.curves.points, model.fill(curves, posterior))
    moments = chunk_moments(replace(chunk, curves=filled), projection)
    weights = np.ones(len(curves)) if chunk.weights is None else chunk.weights
    variances = model.remainder * (posterior.gaps.T @ weights)
    loads, probes = projection.white(variances)
    squares = moments.squares + variances
    owners, doubts = _doubts(posterior, model)
    for start in range(0, len(owners), len(curves)):
        batch = slice(start, start + len(curves))
        shapes = (doubts[batch] @ model.loadings) * np.isnan(curves[owners[batch]])
        shapes *= np.sqrt(weights[owners[batch], None])
        squares += np.einsum("ij,ij->j", shapes, shapes)
        loads += Scatter.of(projection.loads(shapes))
        probes += Scatter.of(projection.probes(shapes))
    return replace(
        moments, squares=squares, loads=moments.loads + loads, probes=moments.probes + probes
    )


def _doubts(posterior: Posterior, model: FactorModel) -> tuple[Indices, Array]:
    """Square roots of the factors' conditional covariances, as rows with the curve each belongs to.

    Scattered gaps leave less doubt than a fraction of one cell's remainder; that is dropped.
    """
    enough = 0.25 * model.remainder
    material = np.einsum("nab,nba->n", posterior.covariances, posterior.unseen) > enough
    covariances = posterior.covariances[material]
    ridge = 1e-6 * np.einsum("naa->na", covariances)[:, :, None] * np.eye(len(model.loadings))
    roots = np.linalg.cholesky(covariances + ridge)
    energies = np.einsum("nak,nak->nk", roots, posterior.unseen[material] @ roots)
    curves, columns = np.nonzero(energies > enough)
    return posterior.partial[material][curves], roots[curves, :, columns]
