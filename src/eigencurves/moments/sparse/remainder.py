"""Telling measurement noise from the variation of the curves beyond the fitted rank."""

import numpy as np
from scipy.special import softmax

from eigencurves.base import Array
from eigencurves.inputs.forms import Visits
from eigencurves.moments.sparse.likelihood import Parameters
from eigencurves.spaces.splines import Functions, SplineBasis

_MOST_PAIRS = 10_000
_WHITE_SHARES = np.concatenate([np.linspace(1, 0.1, 37), np.geomspace(0.08, 1e-3, 8)])


def white_share(visits: Visits, weights: Array, basis: SplineBasis, model: Parameters) -> float:
    """The share of the residual variance that does not cancel between close visits.

    The rest is taken to decorrelate exponentially, as it would for Brownian motion beyond this
    rank. The share is a posterior mean, given the steps between each subject's neighbouring visits.
    """
    firsts = np.flatnonzero(np.diff(visits.owners) == 0)
    lags = np.diff(visits.points)[firsts]
    close = lags <= np.quantile(lags, min(_MOST_PAIRS / len(lags), 1.0)) + 1e-9
    firsts, lags = firsts[close], lags[close]
    functions = Functions(basis, np.vstack([model.mean, model.loadings]))
    changes = functions(visits.points[firsts + 1]) - functions(visits.points[firsts])
    squares = (np.diff(visits.values)[firsts] - changes[0]) ** 2
    explained = (changes[1:] ** 2).sum(axis=0)
    correlations = np.exp(-lags * (len(model.loadings) + 1) * np.pi**2 / 2)
    counted = weights[visits.owners[firsts]]

    def evidence(share: float) -> float:
        variances = explained + 2 * model.residual * (1 - (1 - share) * correlations)
        return -counted @ (np.log(variances) + squares / variances) / 2

    # Residuals are taken for white, at odds of four to one, until the steps say otherwise.
    prior = np.log([4.0, *-np.diff(_WHITE_SHARES)])
    return float(softmax(prior + [evidence(share) for share in _WHITE_SHARES]) @ _WHITE_SHARES)
