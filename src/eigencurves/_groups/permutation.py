"""Permutation tests of equal means that keep their size when groups differ in size and spread.

Permuting mixes the groups' spreads, so it can stand in for the null only for a statistic whose law
does not depend on them. Both statistics here studentise the sum of squares between groups.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import fdtrc, log_ndtr
from scipy.stats import rankdata

from eigencurves.base import Array, Indices


class Sums:
    """Sums of squares about the overall mean of the rows of a `view` (n, width), for each way of
    putting them in G groups that `dealt` (count, n) lists.

    `of_means` and `of_rows` (G, count) are a group's size times its squared mean, and its rows'
    mean square. `variance` (count,) estimates half that of the first's total, under the null.
    """

    def __init__(self, view: Array, dealt: Indices) -> None:
        centred = view - view.mean(axis=0)
        centred /= np.abs(centred).max()
        products = centred @ centred.T
        squares, share, sizes = products**2, 1 / len(view), np.bincount(dealt[0])
        np.fill_diagonal(squares, 0.0)
        self.sizes, self.width = sizes[:, None], view.shape[1]
        self.of_means, self.of_rows = np.empty((2, len(sizes), len(dealt)))
        # The total is Σ cᵢⱼ(xᵢ, xⱼ), where cᵢⱼ is 1/size within a group, less 1/n.
        variance = np.full(len(dealt), share**2 * squares.sum())
        for group, size in enumerate(sizes):
            members = (dealt == group).astype(np.float64)
            self.of_means[group] = np.einsum("bi,bi->b", members @ products, members) / size
            self.of_rows[group] = members @ products.diagonal() / size
            within = np.einsum("bi,bi->b", members @ squares, members)
            variance += within * (1 / size - 2 * share) / size
        self.variance = np.maximum(variance, 1e-24)


def welch(sums: Sums) -> Array:
    """Log p-values (count,) from each group's own spread and Satterthwaite's degrees of freedom."""
    sizes, contrasts = sums.sizes, len(sums.sizes) - 1
    spreads = np.maximum(sizes * sums.of_rows - sums.of_means, 1e-12) / (sizes - 1)
    parts = (1 - sizes / sizes.sum()) * spreads
    expected = parts.sum(axis=0)
    freedom = np.clip(expected**2 / sums.variance, 1, sums.width * contrasts)
    unevenness = (parts**2 / (sizes - 1)).sum(axis=0) / expected**2
    ratios = np.abs(sums.of_means.sum(axis=0)) / expected
    return np.log(fdtrc(freedom, freedom / contrasts / unevenness, ratios) + 1e-300)


def self_normalised(sums: Sums) -> Array:
    """Log p-values (count,) from the products of distinct rows. This has more power for squares,
    whose spread within a small group rises with their mean."""
    excess = sums.of_means - (1 - sums.sizes / sums.sizes.sum()) * sums.of_rows
    return log_ndtr(-excess.sum(axis=0) / np.sqrt(2 * sums.variance))


def permutation_p_value(
    views: Sequence[Array],
    groups: Indices,
    statistic: Callable[[Sums], Array],
    permutations: int,
    rng: np.random.Generator,
) -> float:
    """Test whether the rows of some `views`, each (n, width), have one mean in all `groups` (n,).

    The views' p-values are joined by their harmonic mean, which follows the smallest, and that is
    referred to the same permutations.
    """
    dealt = np.vstack([groups, rng.permuted(np.tile(groups, (permutations, 1)), axis=1)])
    evidence = np.zeros(len(dealt))
    for view in views:
        if np.ptp(view, axis=0).any():
            # Rounding keeps the ties between permutations that deal the same groups.
            tails = statistic(Sums(view, dealt)).round(9)
            # The best row counts for as much more as its tail is thinner than the runner-up's.
            lead = np.clip(np.partition(tails, 1)[1] - tails, 0, 10)
            evidence += np.exp(lead) / np.maximum(rankdata(tails, method="max"), 2)
    return float(np.mean(evidence >= evidence[0]))
