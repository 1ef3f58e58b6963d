"""Telling measurement noise from the variation of the curves beyond the fitted rank."""

import numpy as np
from scipy.special import softmax

from eigencurves._moments.sparse.likelihood import Parameters
from eigencurves._spaces.splines import Functions, SplineBasis
from eigencurves.base import Array
from eigencurves.inputs.forms import Visits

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
    functions = Functions(basis, model.rows)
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


def hides_detail(
    visits: Visits, weights: Array, basis: SplineBasis, model: Parameters, scores: Array
) -> bool:
    """Whether the residuals agree within quarters of a spline piece, among all subjects or within
    each. Waves that are too fast for the basis leave no other trace. `scores` are (n, rank)."""
    values = Functions(basis, model.rows)(visits.points)
    residuals = visits.values - values[0] - np.einsum("kj,jk->j", values[1:], scores[visits.owners])
    residuals *= np.sqrt(weights / weights.mean())[visits.owners]
    wrapped = (
        basis.breaks[0] + (visits.points - basis.breaks[0]) % 1.0
        if basis.periodic
        else visits.points
    )
    # The offset keeps points that sit on a break from following their rounding error.
    cells = (np.interp(wrapped, basis.breaks, 4.0 * np.arange(len(basis.breaks))) + 0.123).astype(
        int
    )
    runs = np.cumsum((np.diff(cells, prepend=-1) != 0) | (np.diff(visits.owners, prepend=-1) != 0))
    total = np.square(values[1:]).sum(axis=0).mean() + model.residual
    # Within subjects, the curves' own roughness agrees too, so it takes more to matter.
    for groups, least in [(cells, 0.03 * model.residual), (runs, 0.05 * total)]:
        sizes, squares = np.bincount(groups), np.bincount(groups, residuals**2)
        products = np.square(np.bincount(groups, residuals)).sum() - squares.sum()
        error = np.sqrt(2 * max(squares @ squares - (residuals**4).sum(), 0.0))
        if sizes.max() > 1 and products > max(3.5 * error, least * (sizes @ (sizes - 1))):
            return True
    return False
