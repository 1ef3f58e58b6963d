"""How much to smooth the mean and each loading, from the evidence in the data.

One change of coordinates makes both the roughness penalty and the pooled design diagonal. Each
function is then close to a sequence of independent noisy coefficients, whose evidence has a
closed form.
"""

from dataclasses import dataclass

import numpy as np

from eigencurves._moments.sparse.likelihood import Likelihood, Parameters
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.spectral import KnotSpace
from eigencurves.base import Array, Penalty

# Unpenalised shapes get this share of the least roughness, so that a whole loading can vanish.
_FREE_ROUGHNESS = 0.01
# The step for a loading that the data hardly shows would otherwise have no bound.
_LEAST_RELIABILITY = 0.05


@dataclass(frozen=True, eq=False)
class Geometry:
    """The `gram` matrix of a basis, and its `shapes` (size, size), as columns of coefficients.

    The shapes are equally rough, and orthogonal both in roughness and over the visits. Their sums
    of `squares` (size,) there descend, so the smooth ones come first.
    """

    gram: Array
    shapes: Array
    squares: Array

    @staticmethod
    def of(likelihood: Likelihood, penalty: Penalty) -> "Geometry":
        basis = likelihood.basis
        space = KnotSpace(Grid(basis.breaks), basis, penalty)
        relative = space.roughness / space.roughness[space.roughness > 0].min(initial=1e300)
        modes = space.modes / np.sqrt(np.maximum(relative, _FREE_ROUGHNESS))
        # Roughness spans too many powers of ten for an eigendecomposition of the product.
        values, vectors = np.linalg.eigh(likelihood.gram)
        root = np.sqrt(np.maximum(values, 1e-12 * values[-1]))[:, None] * vectors.T
        _, singular, turn = np.linalg.svd(root @ modes)
        squares = np.maximum(singular, 1e-17 * singular[0]) ** 2
        return Geometry(basis.gram().toarray(), modes @ turn.T, squares)

    def multiples(self, model: Parameters) -> Array:
        """The mean and the loadings as multiples of the shapes, (1 + rank, size)."""
        return np.linalg.solve(self.shapes, model.rows.T).T.astype(np.float64)

    def slopes(self, gradient: Parameters) -> Array:
        """A gradient with respect to those multiples."""
        return gradient.rows @ self.shapes

    def principal(self, model: Parameters) -> tuple[Parameters, Array]:
        """The same model with orthogonal loadings, and their descending variances (rank,)."""
        variances, turn = np.linalg.eigh(model.loadings @ self.gram @ model.loadings.T)
        loadings = turn.T[::-1] @ model.loadings
        return Parameters(model.mean, loadings, model.residual), variances[::-1]


@dataclass(frozen=True, eq=False)
class Information:
    """What the data says near one model.

    `on_mean` (size, size) is the information on the mean's multiples of the shapes, and that on a
    loading's is close to the same times its entry in `reliabilities` (1 + rank,). `strengths`
    (rank,) are twice the log-likelihood that each loading should add. `pulls` (size, size) is the
    scatter of the subjects' pulls on the shapes. The scores leave the share `spare` of the values.
    """

    on_mean: Array
    reliabilities: Array
    strengths: Array
    pulls: Array
    spare: float

    @staticmethod
    def at(model: Parameters, likelihood: Likelihood, shapes: Array) -> "Information":
        size, rank = likelihood.basis.size, len(model.loadings)
        on_mean, pulls = likelihood.gram / model.residual, np.zeros((size, size))
        reliable, strengths, used = np.zeros(rank), np.zeros(rank), 0.0
        for some in likelihood.whitened(model):
            doubted = (some.doubt * some.weights[:, None, None]) @ some.reach
            on_mean -= some.reach.reshape(-1, size).T @ doubted.reshape(-1, size)
            pulls += (some.pulls.T * some.weights) @ some.pulls
            doubts = np.clip(np.einsum("ikk->ik", some.doubt), 1e-15, 1.0)
            reliable += (some.weights * some.visits.counts) @ (1 - doubts)
            strengths += some.weights @ (1 / doubts - 1 + np.log(doubts))
            used += (some.weights @ (1 - doubts)).sum()
        # Without noise, the subtraction above leaves rounding error that may be negative.
        values, vectors = np.linalg.eigh(on_mean)
        root = np.sqrt(np.maximum(np.abs(values), 1e-12 * values[-1]))[:, None] * vectors.T @ shapes
        return Information(
            root.T @ root,
            np.maximum([1.0, *reliable / likelihood.n_values], _LEAST_RELIABILITY),
            strengths,
            shapes.T @ pulls @ shapes,
            max(1 - used / likelihood.n_values, 0.05),
        )


def shares_to_keep(multiples: Array, slopes: Array, precisions: Array) -> Array:
    """The share that smoothing should keep of each of the `multiples`, where the cost has these
    `slopes`. All are (functions, size).

    A function's multiples share one variance, the inverse of the penalty's weight, up to its
    resolution, and vanish beyond it. Shrinkage is averaged over both by their evidence, which is
    steadier than the best pair.
    """
    signals = (multiples * precisions - slopes) ** 2 / precisions
    decay = precisions[0] / precisions[0, 0]
    top = np.log(np.max(signals / decay, where=signals > 16, initial=1e6))
    ratios = np.exp(np.arange(-2, top + 2, 0.5))[:, None] * decay
    kept = ratios / (1 + ratios)
    evidence = (signals[:, None] * kept - np.log1p(ratios)).cumsum(axis=2) / 2
    evidence -= 2 * np.log(np.arange(len(decay)) + 1)
    chances = np.exp(np.maximum(evidence - evidence.max(axis=(1, 2), keepdims=True), -60))
    within = chances[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
    within /= within[:, :, :1].sum(axis=1, keepdims=True)
    return np.clip((within * kept).sum(axis=1), 1e-6 * decay, 1 - 1e-12)
