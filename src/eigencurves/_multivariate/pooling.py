"""The joint distribution of the leading scores of several variables, when some are not known
exactly, by the EM algorithm (Dempster, Laird and Rubin 1977)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eigencurves.base import Array, Indices

_MOST_ITERATIONS = 200
_TOLERANCE = 2e-4
_PILOT_SUBJECTS = 4000


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The `mean` (k,) and `covariance` (k, k) of the scores of all the variables."""

    mean: Array
    covariance: Array

    @staticmethod
    def standard(size: int) -> "Gaussian":
        return Gaussian(np.zeros(size), np.eye(size))


@dataclass(frozen=True, eq=False)
class ConditionalScores:
    """What each variable says of its own scores, which are standard normal beforehand.

    `means` (n, k) has the variables side by side. `covariances` has each variable's conditional
    covariances, (n, kᵥ, kᵥ): zero for a complete curve, and the identity for an absent one.
    """

    means: Array
    covariances: list[Array]

    def pooled(self, prior: Gaussian, weights: Array) -> tuple[Array, Gaussian]:
        """One step of EM: the scores' means (n, k) given all the variables, and their new prior
        among subjects with these `weights` (n,)."""
        covariance = prior.covariance
        means, unknown = self.means - prior.mean, np.zeros_like(covariance)
        for rows, conditional in self._uncertain():
            # Dividing out the standard prior would invert `conditional`, which may be singular.
            system = conditional + covariance - covariance @ conditional
            gains = np.linalg.solve(system, np.broadcast_to(covariance, conditional.shape))
            means[rows] = np.einsum("ia,iab->ib", means[rows] + conditional @ prior.mean, gains)
            unknown += np.tensordot(weights[rows], conditional @ gains, 1)
        step = weights @ means / weights.sum()
        moments = (means.T * weights @ means + (unknown + unknown.T) / 2) / weights.sum()
        return means + prior.mean, Gaussian(prior.mean + step, moments - np.outer(step, step))

    def _uncertain(self) -> Iterator[tuple[Indices, Array]]:
        """Blocks of the subjects with uncertain scores, each with one covariance matrix."""
        size, columns = self.means.shape[1], places([each.shape[1] for each in self.covariances])
        unsure = np.flatnonzero(sum(each.any(axis=(1, 2)) for each in self.covariances))
        step = max(2**19 // size**2, 1)
        for start in range(0, len(unsure), step):
            rows = unsure[start : start + step]
            conditional = np.zeros((len(rows), size, size))
            for place, each in zip(columns, self.covariances, strict=True):
                conditional[:, place, place] = each[rows]
            yield rows, conditional


def places(sizes: list[int]) -> list[slice]:
    """Where runs of these `sizes` lie when put side by side."""
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]))]


def fit_prior(scores: ConditionalScores, weights: Array) -> tuple[Gaussian, bool]:
    """The prior by EM, and whether that converged. Conditional means alone would correlate too
    little, by the reliability of both variables, and those who have one need not be typical."""
    size = scores.means.shape[1]
    prior = Gaussian.standard(size)
    if (counted := np.flatnonzero(weights)).size > _PILOT_SUBJECTS:
        some = counted[::8]
        pilot = ConditionalScores(scores.means[some], [each[some] for each in scores.covariances])
        prior = fit_prior(pilot, weights[some])[0]
    # A few subjects' worth of independence keeps many scores of few subjects from a perfect fit.
    share = size / (size + 4 * weights.sum())
    for _ in range(_MOST_ITERATIONS):
        previous, found = prior, scores.pooled(prior, weights)[1]
        prior = Gaussian(found.mean, (1 - share) * found.covariance + share * np.eye(size))
        if np.abs(prior.covariance - previous.covariance).max() < _TOLERANCE:
            return prior, True
    return prior, False
