"""The joint law of the leading scores of several variables, when some are not known exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eigencurves.base import Array, Indices

_MOST_ITERATIONS = 200
_TOLERANCE = 2e-4
_PILOT_SUBJECTS = 4000


@dataclass(frozen=True, eq=False)
class Law:
    """The `mean` (k,) and `covariance` (k, k) of the scores of all the variables."""

    mean: Array
    covariance: Array

    @staticmethod
    def standard(size: int) -> "Law":
        return Law(np.zeros(size), np.eye(size))


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What each variable says of its own scores, which are standard normal beforehand.

    `means` (n, k) has the variables side by side. `doubts` has each variable's conditional
    covariances, (n, kᵥ, kᵥ): zero for a complete curve, and the identity for an absent one.
    """

    means: Array
    doubts: list[Array]

    def pooled(self, law: Law, weights: Array) -> tuple[Array, Law]:
        """One step of EM: the scores' means (n, k) given all the variables, and their new law
        among subjects with these `weights` (n,)."""
        covariance = law.covariance
        means, unknown = self.means - law.mean, np.zeros_like(covariance)
        for rows, doubt in self._uncertain():
            # Dividing out the standard prior would invert `doubt`, which may be singular.
            gains = np.linalg.solve(
                doubt + covariance - covariance @ doubt, np.broadcast_to(covariance, doubt.shape)
            )
            means[rows] = np.einsum("ia,iab->ib", means[rows] + doubt @ law.mean, gains)
            unknown += np.tensordot(weights[rows], doubt @ gains, 1)
        step = weights @ means / weights.sum()
        moments = (means.T * weights @ means + (unknown + unknown.T) / 2) / weights.sum()
        return means + law.mean, Law(law.mean + step, moments - np.outer(step, step))

    def _uncertain(self) -> Iterator[tuple[Indices, Array]]:
        """Blocks of the subjects that are in any doubt, with all their doubts in one matrix."""
        size, columns = self.means.shape[1], places([each.shape[1] for each in self.doubts])
        unsure = np.flatnonzero(np.any([each.any(axis=(1, 2)) for each in self.doubts], axis=0))
        step = max(2**19 // size**2, 1)
        for start in range(0, len(unsure), step):
            rows = unsure[start : start + step]
            doubt = np.zeros((len(rows), size, size))
            for place, each in zip(columns, self.doubts, strict=True):
                doubt[:, place, place] = each[rows]
            yield rows, doubt


def places(sizes: list[int]) -> list[slice]:
    """Where runs of these `sizes` lie when put side by side."""
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]))]


def fit_law(beliefs: Beliefs, weights: Array) -> Law:
    """The law by EM. The conditional means alone would correlate too little, by the reliability of
    both variables, and those who have a variable need not be typical."""
    size = beliefs.means.shape[1]
    law = Law.standard(size)
    if (counted := np.flatnonzero(weights)).size > _PILOT_SUBJECTS:
        some = counted[::8]
        pilot = Beliefs(beliefs.means[some], [each[some] for each in beliefs.doubts])
        law = fit_law(pilot, weights[some])
    # A few subjects' worth of independence keeps many scores of few subjects from a perfect fit.
    share = size / (size + 4 * weights.sum())
    for _ in range(_MOST_ITERATIONS):
        previous, found = law, beliefs.pooled(law, weights)[1]
        law = Law(found.mean, (1 - share) * found.covariance + share * np.eye(size))
        if np.abs(law.covariance - previous.covariance).max() < _TOLERANCE:
            break
    return law
