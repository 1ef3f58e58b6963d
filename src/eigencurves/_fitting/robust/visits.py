"""Strangers among curves with very few visits, whose shapes the model puts down to noise."""

import numpy as np
from scipy.special import chdtri

from eigencurves._fitting.fit import Fit
from eigencurves._fitting.robust.bulk import RARITY, TAPER, tapered
from eigencurves._fitting.robust.cutoffs import tail_limit
from eigencurves._fitting.scoring import by_batch
from eigencurves._model.factors import Posterior
from eigencurves._sources.batch import Batch
from eigencurves.base import Array
from eigencurves.inputs.forms import Form

# More visits than this show a curve's own noise, and the fit allows for that.
_FEW_VISITS = 12
_FEWEST_CURVES = 20


def visit_weights(pilot: Fit, form: Form) -> Array:
    """Weights (n,) from the Mahalanobis distance of each curve's few measurements under a sparse
    `pilot`, at the usual noise. A longer curve keeps its weight."""
    model = pilot.model

    def distances(batch: Batch) -> Array:
        centred = batch.minus(model.mean_at(batch.points))
        white, noise = model.variances(batch.points)
        found = Posterior.of(
            batch, model.factors(batch.points), centred, batch.cells(white + noise)
        )
        squares = (found.precisions * found.residuals**2).sum(axis=1)
        squares += np.square(found.means).sum(axis=1)
        # As multiples of the Gaussian limit, they compare between any numbers of visits.
        return np.sqrt(squares / chdtri(batch.counts, RARITY))

    weights, rows = np.ones(len(form)), np.flatnonzero(form.counts <= _FEW_VISITS)
    if len(rows) >= _FEWEST_CURVES:
        found = by_batch(pilot.axis.rescale(form.take(rows)), distances, (), model.n_factors**2)
        # Noise that differs between all the curves shows as a heavy tail, which widens the limit.
        usual = found[found <= max(TAPER, 2 * np.median(found))]
        near = max(1.0, tail_limit(usual + 1e-9, 1 - RARITY, power=0))
        weights[rows] = tapered(found, near, TAPER * near)
    return weights
