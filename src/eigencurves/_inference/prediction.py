"""What a subject's own measurements say about its whole curve."""

from dataclasses import dataclass

import numpy as np

from eigencurves._fitting.scoring import by_batch
from eigencurves._inference.bands import band, pointwise_critical
from eigencurves._model.factors import FactorModel, Posterior, expanded
from eigencurves._sources.batch import Batch, pointwise_variances
from eigencurves.base import EPSILON, Array, Interval
from eigencurves.inputs.forms import Form

# Below this, all stretches of the axis have met in many curves, and the term only costs time.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Bands (curves, points) for the underlying `curve` and for a new `observation` of it."""

    curve: Interval
    observation: Interval


def reconstruct(model: FactorModel, form: Form, points: Array, level: float) -> Reconstruction:
    """Pointwise bands that hold with probability `level`. All points are on the unit axis."""
    mean, factors = model.mean_at(points), model.factors(points)
    white, noise = model.variances(points)
    if model.unshown.any():
        white = white + _extrapolation_variances(model, points)

    def predicted(batch: Batch) -> Array:
        found = model.condition(batch)
        variances = np.maximum(pointwise_variances(found.covariances, factors), 0.0)
        if model.unshown.max() > _NEGLIGIBLE:
            variances += _unshown_variances(model, found, points, factors, variances)
        variances += white
        measured = variances + np.outer(found.noise_scales, noise)
        # The curve's own level of noise is an estimate too.
        inverse = 1 / model.freedom + 1 / (model.noise_freedom + found.errors.sums[1])
        critical = pointwise_critical(level, 1 / (inverse + EPSILON))[:, None]
        margins = (critical * np.sqrt(each) for each in (variances, measured))
        return np.stack([mean + found.means @ factors, *margins], axis=1)

    width = max(len(factors) ** 2, len(points) * len(factors) // 4)
    estimate, *margins = by_batch(form, predicted, (3, len(points)), width).swapaxes(0, 1)
    estimate = estimate.copy()
    return Reconstruction(*(band(estimate, margin) for margin in margins))


def _unshown_variances(
    model: FactorModel, found: Posterior, points: Array, factors: Array, variances: Array
) -> Array:
    """What to add to the `variances` (n, points) for links between stretches that no curve shows.

    A few loadings tie every stretch to every other. As far as that is not borne out, a curve is
    known only as well as its nearest measurement would tell, and what the model adds to that is a
    second error of the same size.
    """
    batch, stretches = found.batch, model.stretches(found.batch.points)
    shares = batch.binned(batch.mask, stretches, len(model.unshown)) / batch.counts[:, None]
    unshown = shares @ model.unshown[:, model.stretches(points)]
    rows, cells = np.nonzero(np.broadcast_to(batch.seen, batch.values.shape))
    columns = cells if batch.columns is None else batch.columns[rows, cells]
    # Laid end to end and far apart, the curves can all be searched at once.
    step = 4 * max(np.abs(batch.points).max(), np.abs(points).max()) + 1
    order = np.argsort(keys := rows * step + batch.points[columns])
    middles = (keys[order[1:]] + keys[order[:-1]]) / 2
    nearest = columns[order][
        np.searchsorted(middles, step * np.arange(len(batch))[:, None] + points)
    ]
    shared = np.einsum("npf,fp->np", found.factors.T[nearest], factors)
    left = np.square(factors).sum(axis=0) - shared * (
        shared / (np.square(found.factors).sum(axis=0) + 1e-300)[nearest]
    )
    return 2 * unshown * np.maximum(left - variances, 0.0)


def _extrapolation_variances(model: FactorModel, points: Array) -> Array:
    """Past the last point that any curve has, the mean and the factors may go astray as fast as
    they change elsewhere, up to their whole spread."""
    if model.mean.basis.periodic:
        return np.zeros(len(points))
    first, last = expanded(model.nodes[[0, -1]])
    grid = np.linspace(max(first, 0), min(last, 1), 25)
    values = np.vstack([model.mean_at(grid), model.factors(grid)])
    slope = np.square(np.diff(values) / np.diff(grid)).sum(axis=0).mean()
    spread = 2 * (values[0].var() + np.square(values[1:]).sum(axis=0).mean())
    return -spread * np.expm1(-np.square(points - points.clip(first, last)) * slope / spread)
