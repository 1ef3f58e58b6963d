"""What a subject's own measurements say about its whole curve, and about its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.scoring import by_batch
from eigencurves._inference.bands import band, pointwise_critical
from eigencurves._model.factors import FactorModel, Posterior, expanded
from eigencurves._model.unresolved import unresolved_variances
from eigencurves._sources.batch import Batch
from eigencurves.base import EPSILON, Array, Interval
from eigencurves.inputs.forms import Form, Visits

# Below this, all stretches of the axis have met in many curves, and the term only costs time.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Bands for the underlying `curve` and for a new `observation` of it, (curves, points), at the
    `points`. A derivative is never measured, so there the two are the same.

    For `Curves` at their own points all is flat, (measurements,), and each entry also has the
    measurement's subject in `ids` and its value in `values`.
    """

    curve: Interval
    observation: Interval
    points: Array
    ids: NDArray[Any] | None = None
    values: Array | None = None


def reconstruct(
    model: FactorModel, form: Form, points: Array, level: float, derivative: int = 0
) -> Reconstruction:
    """Pointwise bands that hold with probability `level`. All points and derivatives are on the
    unit axis."""
    predict, count = _predictor(model, points, level, derivative), model.n_factors
    width = max(count**2, len(points) * count // 4)
    found = by_batch(form, lambda batch: predict(batch, batch.on(points)), (3, len(points)), width)
    return _bands(found.swapaxes(0, 1), points)


def reconstruct_visits(
    model: FactorModel, visits: Visits, level: float, derivative: int = 0
) -> Reconstruction:
    """The same for each curve at its own points alone, (measurements,)."""
    found = np.empty((3, len(visits.points)))

    def fill(batch: Batch) -> Array:
        cells = _predictor(model, batch.points, level, derivative)(batch, batch)
        places = visits.offsets[batch.rows, None] + np.arange(batch.seen.shape[1])
        found[:, places[batch.seen]] = cells.swapaxes(0, 1)[:, batch.seen]
        return np.empty((len(batch), 0))

    by_batch(visits, fill, (0,), model.n_factors**2)
    return _bands(found, visits.points)


def _bands(found: Array, points: Array) -> Reconstruction:
    estimate = found[0].copy()
    return Reconstruction(band(estimate, found[1]), band(estimate, found[2]), points)


def _predictor(
    model: FactorModel, points: Array, level: float, derivative: int
) -> Callable[[Batch, Batch], Array]:
    """From a batch and some `wanted` cells of its curves at these `points`, to the estimates and
    the two margins, (n, 3, c)."""
    mean, factors = model.mean_at(points, derivative), model.factors(points, derivative)
    white = unresolved_variances(model, points, derivative)
    noise = np.zeros(len(points)) if derivative else model.variances(points)[1]
    if model.unshown.any():
        white = white + _extrapolation_variances(model, points, derivative)

    def predict(batch: Batch, wanted: Batch) -> Array:
        found = model.condition(batch)
        variances = np.maximum(wanted.variances(found.covariances, factors), 0.0)
        if model.unshown.max() > _NEGLIGIBLE:
            variances += _unshown_variances(model, found, wanted, factors, variances)
        variances += wanted.cells(white)
        measured = variances + found.noise_scales[:, None] * wanted.cells(noise)
        # The curve's own level of noise is an estimate too.
        inverse = 1 / model.freedom + 1 / (model.noise_freedom + found.errors.sums[1])
        critical = pointwise_critical(level, 1 / (inverse + EPSILON))[:, None]
        margins = (critical * np.sqrt(each) for each in (variances, measured))
        return np.stack([wanted.cells(mean) + wanted.combine(found.means, factors), *margins], 1)

    return predict


def _unshown_variances(
    model: FactorModel, found: Posterior, wanted: Batch, factors: Array, variances: Array
) -> Array:
    """What to add to the `variances` (n, c) for links between stretches that no curve shows.

    A few loadings tie every stretch to every other. As far as that is not borne out, a curve is
    known only as well as its nearest measurement would tell, and what the model adds to that is a
    second error of the same size.
    """
    batch, stretches = found.batch, model.stretches(found.batch.points)
    shares = batch.binned(batch.mask, stretches, len(model.unshown)) / batch.counts[:, None]
    curves, points = np.arange(len(batch))[:, None], wanted.cells(wanted.points)
    unshown = (shares @ model.unshown)[curves, model.stretches(points)]
    rows, cells = np.nonzero(np.broadcast_to(batch.seen, batch.values.shape))
    columns = cells if batch.columns is None else batch.columns[rows, cells]
    # Laid end to end and far apart, the curves can all be searched at once.
    step = 4 * max(np.abs(batch.points).max(), np.abs(points).max()) + 1
    order = np.argsort(keys := rows * step + batch.points[columns])
    middles = (keys[order[1:]] + keys[order[:-1]]) / 2
    nearest = columns[order][np.searchsorted(middles, step * curves + points)]
    shared = wanted.paired(found.factors.T[nearest], factors)
    left = wanted.cells(np.square(factors).sum(axis=0)) - shared * (
        shared / (np.square(found.factors).sum(axis=0) + 1e-300)[nearest]
    )
    return 2 * unshown * np.maximum(left - variances, 0.0)


def _extrapolation_variances(model: FactorModel, points: Array, derivative: int) -> Array:
    """Past the last point that any curve has, the mean and the factors may go astray as fast as
    they change elsewhere, up to their whole spread."""
    if model.mean.basis.periodic:
        return np.zeros(len(points))
    first, last = expanded(model.nodes[[0, -1]])
    grid = np.linspace(max(first, 0), min(last, 1), 25)
    values = np.vstack([model.mean_at(grid, derivative), model.factors(grid, derivative)])
    slope = np.square(np.diff(values) / np.diff(grid)).sum(axis=0).mean()
    spread = 2 * (values[0].var() + np.square(values[1:]).sum(axis=0).mean()) + 1e-300
    return -spread * np.expm1(-np.square(points - points.clip(first, last)) * (slope / spread))
