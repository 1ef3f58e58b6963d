"""Choosing α by leave-one-curve-out cross-validation, in closed form.

The criterion is that of Rice and Silverman (1991), with the refits replaced by a perturbation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.covariance import Covariance, HalfSmoother
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.banded import heaviest_alpha
from eigencurves._spaces.space import Space
from eigencurves._spaces.spectral import SpectralSpace
from eigencurves.base import Array

# Leaving out a curve turns a component mostly towards its nearest neighbours in the spectrum.
_NEIGHBOURS = 8
# Cross-validation now and then smooths far too little. Counting degrees of freedom 1.4 times is the
# usual guard for smoothing splines, and it lowers the error of components too.
_INFLATION = 1.4
# Smoothing that costs this share of the smallest component's variance moves it by about 3e-4.
_HARMLESS = 1e-7


@dataclass(frozen=True, eq=False)
class Search:
    """The chosen `alpha`, and whether the search ended with no smoothing left to give up."""

    alpha: float
    at_rough_limit: bool


class _Trial(NamedTuple):
    """At one α, each component's term in the `fitted` variance captured, the `shrinkage` of its
    eigenvalue from that, and the `optimism` tₖ."""

    fitted: Array
    shrinkage: Array
    optimism: Array

    def held_out(self, inflation: float = _INFLATION) -> Array:
        return self.fitted / (1 + inflation * self.optimism) ** 2

    def worth(self, n_curves: float) -> Array:
        # Eigenfunctions of the penalty, such as sines over a period, keep their shape under any α.
        # This slight cost stops α from growing until their eigenvalues vanish or change order.
        return self.held_out() * np.exp(-(np.log(self.shrinkage) ** 2) / n_curves)


def held_out_variance(
    covariance: Covariance,
    n_curves: float,
    count: int,
    alpha: float,
    earlier: Array | None = None,
    inflation: float = _INFLATION,
) -> Array:
    """The variance of a new curve that the first `count` components capture, in one term each.

    Leaving a curve out turns component k away from it, towards each later eigenvector j in
    proportion to λⱼ/(λₖ − λⱼ). With tₖ the sum of those over n − 1 − K, times `inflation`, the
    held-out variance averaged over curves is the fitted one over (1 + tₖ)². That needs the
    covariance alone, so it holds for batches and gaps, and the order of the curves cannot matter.
    """
    trial = _try(covariance, n_curves, count, alpha, earlier)
    return trial.held_out(inflation)


def _try(
    covariance: Covariance, n_curves: float, count: int, alpha: float, earlier: Array | None
) -> _Trial:
    space = covariance.space
    taken = count + (0 if earlier is None else len(earlier))
    size = max(space.active(alpha), taken + _NEIGHBOURS)
    smoother = HalfSmoother(space, alpha, earlier, size)
    smoothed = covariance.scatter.mapped(smoother)
    eigenvalues, directions = smoothed.leading(count + _NEIGHBOURS)
    if len(eigenvalues) < count or eigenvalues[count - 1] <= 10 * NEGLIGIBLE * eigenvalues[0]:
        return _Trial(np.full(count, -np.inf), np.ones(count), np.zeros(count))
    kept, later = eigenvalues[:count, None], np.maximum(eigenvalues[count:], 0.0)
    freedom = max(n_curves - 1 - taken, 1.0)
    # A gap smaller than its own sampling error turns a component no further.
    ratios = later / kept
    optimism = (ratios / np.sqrt((1 - ratios) ** 2 + ratios / freedom)).sum(axis=1)
    if len(later):
        optimism += max(smoothed.trace() - eigenvalues.sum(), 0.0) / (kept[:, 0] - later[-1] / 2)
    components = smoother.back(directions[:count])
    shrinkage = np.asarray(np.linalg.inv(components @ components.T).diagonal(), dtype=np.float64)
    return _Trial(kept[:, 0] * shrinkage, shrinkage, optimism / freedom)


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


def choose_alpha(
    covariance: Covariance, n_curves: float, count: int, earlier: Array | None = None
) -> Search:
    """The α at which the components capture most of a held-out curve."""

    # The other curves have at most n − 2 components.
    count = max(min(count, int(n_curves) - 2), 1)

    def captured(alpha: float) -> Array:
        return _try(covariance, n_curves, count, alpha, earlier).worth(n_curves)

    alphas = candidate_alphas(covariance.space)
    terms = np.full((len(alphas), count), -np.inf)
    ceiling = covariance.scatter.eigenvalues(count).sum() if earlier is None else np.inf
    for step, alpha in enumerate(alphas):
        trial = _try(covariance, n_curves, count, alpha, earlier)
        terms[step] = trial.worth(n_curves)
        # Less smoothing overfits more, and can fit no better than plain PCA does.
        if np.isfinite(terms[step, 0]):
            overfit = (trial.fitted - trial.held_out()).sum()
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
    halves = captured(finer[1]).sum(), captured(finer[3]).sum()
    gains = np.insert(gains[best - 1 : best + 2], [1, 2], halves)
    peak = 1 + int(gains[1:4].argmax())
    before, at, after = gains[peak - 1 : peak + 2]
    # The vertex of the parabola through the best three, in log α.
    shift = (after - before) / (4 * at - 2 * (before + after)) if np.isfinite(before) else 0.0
    return Search(float(finer[peak] * ratio**shift), at_rough_limit=False)
