"""The likelihood of the model yᵢ = Φᵢ(μ + Aᵀzᵢ) + white residuals, with zᵢ standard normal.

A subject enters only through the banded matrix [Φᵢ yᵢ]ᵀ[Φᵢ yᵢ], so an evaluation costs the same
for five visits as for five thousand.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from eigencurves._spaces.splines import SplineBasis
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Visits

# Some subjects, their weights, their design matrix and their banded products.
Block = tuple[Visits, Array, csr_array, Array | csr_array]


@dataclass(frozen=True, eq=False)
class Parameters:
    """The spline coefficients of μ, (size,), and of A, (rank, size), and the residual variance."""

    mean: Array
    loadings: Array
    residual: float

    @property
    def rows(self) -> Array:
        """The mean and then the loadings, (1 + rank, size)."""
        return np.vstack([self.mean, self.loadings])


@dataclass(frozen=True, eq=False)
class Whitened:
    """Some subjects, with their `weights` (n,), under a model that gives them covariances Vᵢ.

    `pulls` (n, size) are ΦᵢᵀVᵢ⁻¹(yᵢ − Φᵢμ), and `reach` (n, rank, size) is AΦᵢᵀΦᵢ/σ². Given the
    values, zᵢ has the mean `scores` (n, rank) and the covariance `doubt` (n, rank, rank).
    """

    visits: Visits
    weights: Array
    pulls: Array
    reach: Array
    scores: Array
    doubt: Array


def split(visits: Visits, subjects: int, measurements: int) -> list[Indices]:
    """Runs of subjects, each of at most about so many subjects and measurements."""
    loads = np.maximum(1 / max(subjects, 1), visits.counts / measurements).cumsum().astype(int)
    return np.split(np.arange(len(visits)), np.flatnonzero(np.diff(loads)) + 1)


class Likelihood:
    """The likelihood of `visits` on the unit axis, with `weights` (n,), for splines in `basis`."""

    def __init__(self, visits: Visits, weights: Array, basis: SplineBasis) -> None:
        self.basis = basis
        self.n_subjects, self.n_values = float(weights.sum()), float(weights @ visits.counts)
        size, width = basis.size, basis.degree + 1
        # The values count as one more basis function, which overlaps all the others.
        gaps = np.arange(size + 1) - np.arange(size + 1)[:, None]
        overlap = (gaps < width) | (basis.periodic & (gaps > size - width))
        overlap[:, -1] = True
        self._left, self._right = np.nonzero(np.triu(overlap))
        ends = np.concatenate([self._left, self._right])
        self._gather = csr_array((np.ones(len(ends)), (ends, np.arange(len(ends)))))
        self._blocks: list[Block] = []
        self.gram = np.zeros((size + 1, size + 1))
        for rows in split(visits, min(2**19 // len(self._left), 1024), 2**16):
            block = visits.take(rows)
            design = basis.design(block.points)
            products = self._products(block, design)
            self._blocks.append((block, weights[rows], design, products))
            self.gram[self._left, self._right] += weights[rows] @ products
        self.gram = (self.gram + self.gram.T)[:-1, :-1]

    def cost(self, model: Parameters) -> tuple[float, Parameters]:
        """Minus the log-likelihood, up to a constant, and its gradient."""
        rank, mixer = len(model.loadings), self._mixer(model)
        value, spare = (
            self.n_values * np.log(model.residual),
            self.n_values - rank * self.n_subjects,
        )
        sums = np.zeros(((rank + 1) ** 2, len(self._left)))
        for (_, weights, _, products), swept, log_determinants in self._swept(model):
            distances, scores = swept[-1, -1].copy(), -swept[-1]
            value += weights @ (log_determinants + distances)
            # By Fisher's identity the gradient needs only the second moments of (−z, 1).
            scores[-1], swept[-1], swept[:, -1] = 1.0, 0.0, 0.0
            second = (scores[:, None] * scores - swept) * weights
            spare += np.einsum("kki->", second[:-1, :-1]) - weights @ distances
            sums += second.reshape(len(sums), -1) @ products
        cube = sums.reshape(rank + 1, rank + 1, -1)
        halves = [np.einsum("klp,lp->pk", cube, mixer[:, end]) for end in (self._right, self._left)]
        slopes = (self._gather @ np.concatenate(halves))[:-1].T / model.residual**0.5
        return value / 2, Parameters(-slopes[-1], slopes[:-1], spare / 2 / model.residual)

    def whitened(self, model: Parameters) -> Iterator[Whitened]:
        """The subjects, a block at a time."""
        size = self.basis.size
        for (block, weights, design, _), swept, _ in self._swept(model):
            rows = design.indices + np.repeat(block.owners * size, self.basis.degree + 1)
            shape = (len(block) * size, len(block.values))
            columns = design @ np.vstack([model.loadings, -model.mean]).T
            columns[:, -1] += block.values
            sums = csc_array((design.data, rows, design.indptr), shape) @ (columns / model.residual)
            sums = sums.reshape(len(block), size, -1).transpose(0, 2, 1)
            reach, scores = np.ascontiguousarray(sums[:, :-1]), swept[-1, :-1].T
            pulls = sums[:, -1] - np.einsum("ik,ikp->ip", scores, reach)
            doubt = np.ascontiguousarray(-swept[:-1, :-1].transpose(2, 0, 1))
            yield Whitened(block, weights, pulls, reach, scores, doubt)

    def _mixer(self, model: Parameters) -> Array:
        """Rows that turn [Φᵢ yᵢ] into the loadings and the centred values, in units of σ."""
        mixer = np.zeros((len(model.loadings) + 1, self.basis.size + 1))
        mixer[:-1, :-1], mixer[-1, :-1], mixer[-1, -1] = model.loadings, -model.mean, 1.0
        return mixer / model.residual**0.5

    def _swept(self, model: Parameters) -> Iterator[tuple[Block, Array, Array]]:
        """Each block, its [[−Cov z, E z], [E z, yᵀV⁻¹y]] with the subjects along the last axis,
        and its log det V/σ². Sweeping all subjects at once beats a LAPACK call for each."""
        rank, mixer = len(model.loadings), self._mixer(model)
        pairs = mixer[:, None, self._left] * mixer[:, self._right]
        pairs = (pairs + pairs.transpose(1, 0, 2)).reshape(-1, len(self._left))
        for block in self._blocks:
            swept = np.ascontiguousarray(pairs @ block[-1].T).reshape(rank + 1, rank + 1, -1)
            pivots = np.empty((rank, swept.shape[-1]))
            for k in range(rank):
                pivots[k] = np.maximum(swept[k, k], 0.0) + 1.0
                row = swept[k] / pivots[k]
                swept -= swept[k][:, None] * row
                swept[k] = swept[:, k] = row
                swept[k, k] = -1.0 / pivots[k]
            yield block, swept, np.log(pivots).sum(axis=0)

    def _products(self, block: Visits, design: csr_array) -> Array | csr_array:
        """The upper band of each subject's matrix, (n, pairs), with the diagonal halved."""
        count, size, pairs = len(block.values), self.basis.size, len(self._left)
        entries = np.column_stack([design.data.reshape(count, -1), block.values])
        columns = np.column_stack([design.indices.reshape(count, -1), np.full(count, size)])
        place = np.zeros((size + 1, size + 1), dtype=np.intp)
        place[self._left, self._right] = place[self._right, self._left] = np.arange(pairs)
        one, other = np.triu_indices(entries.shape[1])
        cells = place[columns[:, one], columns[:, other]] + pairs * block.owners[:, None]
        terms = entries[:, one] * entries[:, other] * np.where(one == other, 0.5, 1.0)
        sums = np.bincount(cells.ravel(), terms.ravel(), len(block) * pairs).reshape(-1, pairs)
        return sums if 4 * np.count_nonzero(sums) > sums.size else csr_array(sums)
