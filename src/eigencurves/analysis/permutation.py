"""A permutation test of equal means that keeps its size when groups differ in size and spread."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc
from scipy.stats import rankdata

from eigencurves.base import Array, Indices

_TINY = 1e-300


def permutation_p_value(
    views: Sequence[Array],
    groups: Indices,
    permutations: int,
    rng: np.random.Generator,
    tied: bool = False,
) -> float:
    """Test whether the rows of some `views`, each (n, width), have one mean in all `groups` (n,).

    Each view has its own statistic. Their p-values are joined by the harmonic mean, which follows
    the smallest, and that is referred to the same permutations. Rows are `tied` if they are
    squares of deviations from their group's mean.
    """
    dealt = np.vstack([groups, rng.permuted(np.tile(groups, (permutations, 1)), axis=1)])
    evidence = np.zeros(len(dealt))
    for view in views:
        # Rounding keeps the ties between permutations that deal the same groups.
        tails = np.log(_welch_tails(view, dealt, tied) + _TINY).round(9)
        # The best row counts for as much more as its tail is thinner than the runner-up's.
        lead = np.clip(np.partition(tails, 1)[1] - tails, 0, 10)
        evidence += np.exp(lead) / np.maximum(rankdata(tails, method="max"), 2)
    return float(np.mean(evidence >= evidence[0]))


def _welch_tails(view: Array, dealt: Indices, tied: bool) -> Array:
    """Welch's approximate p-value for the groups in each row of `dealt` (count, n).

    Permuting mixes the groups' spreads, so it can stand in for the null only for a statistic whose
    law does not depend on them. This one is the sum of squares between
    groups over its expectation, referred to an F law with Satterthwaite's degrees of freedom.
    """
    centred = view - view.mean(axis=0)
    if not centred.any():
        return np.ones(len(dealt))
    centred /= np.abs(centred).max()
    products = centred @ centred.T
    squares, share, sizes = products**2, 1 / len(view), np.bincount(dealt[0])
    np.fill_diagonal(squares, 0.0)
    between, expected, doubt = np.zeros((3, len(dealt)))
    variance = np.full(len(dealt), share**2 * squares.sum())
    for group, size in enumerate(sizes):
        members = (dealt == group).astype(np.float64)
        own = np.einsum("bi,bi->b", members @ products, members) / size
        spread = np.maximum(members @ products.diagonal() - own, 1e-12) / (size - 1)
        if tied:
            # Such squares have correlation 1/(size − 1)², in the first row's true groups alone.
            spread[0] *= (size - 1) / (size - 2)
        between += own
        expected += (1 - size * share) * spread
        doubt += ((1 - size * share) * spread) ** 2 / (size - 1)
        variance += (
            np.einsum("bi,bi->b", members @ squares, members) * (1 / size - 2 * share) / size
        )
    freedom = np.clip(
        expected**2 / np.maximum(variance, 1e-24), 1, view.shape[1] * (len(sizes) - 1)
    )
    return fdtrc(
        freedom, freedom / (len(sizes) - 1) * expected**2 / doubt, np.abs(between) / expected
    )
