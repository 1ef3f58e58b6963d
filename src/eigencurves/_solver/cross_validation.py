"""Choosing α by leave-one-curve-out cross-validation.

The criterion is that of Rice and Silverman (1991), with the refits replaced by a perturbation.
"""

from dataclasses import dataclass

import numpy as np

from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.held_out import LeaveOneOut, Trial, spans
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.banded import heaviest_alpha
from eigencurves._spaces.space import Space
from eigencurves._spaces.spectral import SpectralSpace
from eigencurves.base import Array

# Smoothing that costs this share of the smallest component's variance moves it by about 3e-4.
_HARMLESS = 1e-7


@dataclass(frozen=True, eq=False)
class Search:
    """The chosen `alpha`, and whether the search ended with no smoothing left to give up."""

    alpha: float
    at_rough_limit: bool


def candidate_alphas(space: Space) -> Array:
    """Values of α from one that leaves little but the unpenalised functions to one that changes
    nothing in the space. Each step doubles the cut-off frequency."""
    power = 2 * penalty_order(space.penalty)
    if isinstance(space, SpectralSpace):
        heaviest, top = np.inf, max(space.roughness[-1] ** (1 / power), np.pi)
    else:
        heaviest, top = heaviest_alpha(space.basis, space.penalty), space.basis.top_frequency
    cutoffs = 1.5 * 2.0 ** np.arange(np.ceil(np.log2(top * 1e3 ** (1 / power) / 1.5)) + 1)
    return cutoffs[cutoffs**-power < heaviest] ** -power


def choose_alpha(curves: LeaveOneOut, count: int, earlier: Array | None = None) -> Search:
    """The α at which the components capture most of a held-out curve."""
    covariance, n_curves = curves.covariance, curves.moments.effective_count
    # The other curves have at most n − 2 components.
    count = max(min(count, int(n_curves) - 2), 1)

    def worth(trial: Trial) -> Array:
        # Eigenfunctions of the penalty, such as sines over a period, keep their shape under any α.
        # This slight cost stops α from growing until their eigenvalues vanish or change order.
        return trial.held_out * np.exp(-(np.log(trial.shrinkage) ** 2) / n_curves)

    alphas = candidate_alphas(covariance.space)
    terms = np.full((len(alphas), sum(spans(count))), -np.inf)
    ceiling = np.inf
    if earlier is None:
        plain = covariance.scatter.eigenvalues(count)
        ceiling = sum(weight * plain[:kept].sum() for kept, weight in spans(count).items())
    for step, alpha in enumerate(alphas):
        trial = curves.trial(count, alpha, earlier)
        terms[step] = worth(trial)
        # Less smoothing overfits more, and can fit no better than plain PCA does.
        if np.isfinite(terms[step, 0]):
            overfit = (trial.fitted - trial.held_out).sum()
            if ceiling * (1 + NEGLIGIBLE) - overfit < terms[:step].sum(axis=1).max(initial=-np.inf):
                break
    gains = terms.sum(axis=1)
    if not np.isfinite(gains).any():
        return Search(alphas[-1], at_rough_limit=False)
    # Among equals the smoothest wins: it needs the smallest space.
    tolerance = max(_HARMLESS * terms[gains.argmax()].min(), NEGLIGIBLE * gains.max())
    best = int(np.argmax(gains >= gains.max() - tolerance))
    if best in (0, len(alphas) - 1) or not gains[best + 1] < gains[best] - tolerance:
        return Search(alphas[best], at_rough_limit=bool(gains[best] - gains[-1] <= tolerance))
    ratio = np.sqrt(alphas[best + 1] / alphas[best])
    finer = alphas[best] * ratio ** np.arange(-2, 3)
    halves = [worth(curves.trial(count, alpha, earlier)).sum() for alpha in finer[[1, 3]]]
    gains = np.insert(gains[best - 1 : best + 2], [1, 2], halves)
    peak = 1 + int(gains[1:4].argmax())
    before, at, after = gains[peak - 1 : peak + 2]
    # The vertex of the parabola through the best three, in log α.
    shift = (after - before) / (4 * at - 2 * (before + after)) if np.isfinite(before) else 0.0
    return Search(float(finer[peak] * ratio**shift), at_rough_limit=False)
