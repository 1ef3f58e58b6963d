"""The curves whose influence is measured: all of a small sample, a weighted part of a large one."""

from dataclasses import dataclass

import numpy as np

from eigencurves.base import Array, Indices

# Enough for standard errors that are right to a few percent.
_MOST_CURVES = 1000


@dataclass(frozen=True, eq=False)
class Selection:
    """The `rows` (c,) that stand for a sample as informative as `n_curves` plain curves.

    A mean over the sample is `shares @ terms`, and its variance sums the squares of
    `spread(terms)`.
    """

    rows: Indices
    shares: Array
    scales: Array
    n_curves: float

    def spread(self, terms: Array) -> Array:
        """Each curve's part in the error of the mean of `terms`, (c,) or (c, size)."""
        parts = terms - self.shares @ terms
        np.multiply(parts.T, self.scales, out=parts.T)
        return parts


@dataclass(frozen=True, eq=False)
class Subsample(Selection):
    """A selection with its centred `curves` (c, m). Gaps are filled, and `excess` (c, m) is then
    the further influence that a curve has for standing in for those not seen where it was."""

    curves: Array
    excess: Array | None = None


def select(leverages: Array, weights: Array) -> Selection:
    """Pick curves with chances that follow their `leverages` (n,), so that no rare and influential
    curve is missed. They come in order of leverage, whatever order they were given in."""
    squares = weights**2
    sizes = leverages * squares
    order = np.argsort(sizes, kind="stable")[np.count_nonzero(weights == 0) :]
    chances = _chances(sizes[order])
    picked = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0.0) > 0
    rows, chances = order[picked], chances[picked]
    shares = weights[rows] / chances
    n_curves = weights.sum() ** 2 / squares.sum()
    scales = np.sqrt(squares[rows] / chances) / weights.sum()
    return Selection(rows, shares / shares.sum(), scales, float(n_curves))


def _chances(sizes: Array) -> Array:
    """Probabilities that sum to the most curves and follow the ascending `sizes`, up to 1."""
    if len(sizes) <= _MOST_CURVES:
        return np.ones(len(sizes))
    # Were all the curves above each one taken for certain, the others would get this rate.
    rates = (_MOST_CURVES - np.arange(len(sizes))[::-1]) / np.cumsum(sizes)
    return np.minimum(sizes * rates[rates * sizes <= 1][-1], 1.0)
