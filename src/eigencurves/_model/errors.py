"""The errors of the fitted mean and loadings, from Fisher's information with the scores unknown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag, orth, qr

from eigencurves._model.detail import LEAST_SIGNAL
from eigencurves._model.factors import FactorModel, Posterior
from eigencurves._model.maximisation import Update
from eigencurves._model.smoother import Splines, projected
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array

# Work grows with the cube of the first, and with the square of the others.
_MOST_PARAMETERS = 600
_FEWEST_SHAPES, _MOST_SHAPES = 8, 80
_MOST_ERROR_FACTORS = 12
# Errors allow for functions with this many times the variance that the evidence chose, so that
# they hold the bias of smoothing as well as the sampling error.
ALLOWANCE = 3.0
# Tenths of the axis show which parts never meet in one curve.
_STRETCHES = 10


@dataclass(frozen=True, eq=False)
class Information:
    """Fisher's information on the multiples of q shapes that could be added to the `mean` (q, q),
    and to each of R `loadings` (Rq, Rq); and for those, the `scatter` of the curves' gradients."""

    mean: Array
    loadings: Array
    scatter: Array

    @staticmethod
    def of(
        model: FactorModel, posteriors: Iterable[Posterior], shapes: Functions, mix: Array
    ) -> "Information":
        """Where the loadings are the orthonormal rows of `mix` (R, F) times the factors."""
        (rank, count), size = mix.shape, len(shapes)
        mean, blocks, scatter = np.zeros((size, size)), *np.zeros((2, rank * size, rank * size))
        for found in posteriors:
            batch, values = found.batch, shapes(model.places(found.batch.points))
            weights, n = batch.weights[:, None], len(batch)
            grams = batch.grams(found.precisions, np.vstack([found.factors, values]))
            crossed = grams[:, :count, count:]
            images = found.covariances @ crossed
            unexplained = (grams[:, count:, count:] - crossed.swapaxes(1, 2) @ images).reshape(
                n, -1
            )
            mean += (batch.weights @ unexplained).reshape(size, size)
            reliabilities = np.eye(rank) - mix @ found.covariances @ mix.T
            images = (mix @ images).reshape(n, -1)
            own = (weights * reliabilities.reshape(n, -1)).T @ unexplained
            shared = ((weights * images).T @ images).reshape(rank, size, rank, size).swapaxes(1, 3)
            blocks += (own.reshape(rank, rank, size, size).swapaxes(1, 2) + shared).reshape(
                blocks.shape
            )
            loads = batch.products(found.precisions * found.residuals, values)
            gradients = np.einsum("nk,nq->nkq", found.means @ mix.T, loads).reshape(n, -1) - images
            scatter += (weights * gradients).T @ (weights * gradients)
        return Information(mean, blocks, scatter)


def shapes_for(functions: Functions) -> Functions:
    """Shapes with orthonormal coefficients that span the `functions`, and as much more of their
    basis as can be afforded."""
    basis, own = functions.basis, functions.coefficients
    step = -(
        -basis.size
        // int(np.clip(_MOST_PARAMETERS // len(own) - len(own), _FEWEST_SHAPES, _MOST_SHAPES))
    )
    coarse = replace(basis, breaks=np.append(basis.breaks[:-1:step], basis.breaks[-1]))
    smooth = projected(Functions(coarse, np.eye(coarse.size)), basis).coefficients
    rows = np.vstack([smooth, own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-300)])
    return Functions(basis, orth(rows.T, 1e-6).T)


def inverse_root(information: Array, penalty: Array, multiples: Array, variance: float) -> Array:
    """Rows (d, d) whose outer products sum to the inverse of the penalised information on
    functions that have these `multiples` (R, q) of the shapes.

    No error may turn the functions into each other, which would change nothing; nor may a shape's
    be much over this `variance`.
    """
    pairs, total = list(combinations(range(len(multiples)), 2)), information + penalty
    turns = np.zeros((len(pairs), *multiples.shape))
    for turn, (one, other) in zip(turns, pairs, strict=True):
        turn[[one, other]] = multiples[other], -multiples[one]
    turns = turns.reshape(-1, multiples.size)
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    total += 100 * information.diagonal().max() * turns.T @ turns
    values, vectors = np.linalg.eigh(total * variance)
    return (vectors * np.sqrt(variance / (1 + np.abs(values)))).T


def most_variance(model: FactorModel, shapes: Functions) -> float:
    """That of a multiple of a shape that would add as much as all the variance of the values."""
    factors = np.square(model.factors(model.nodes)).sum(axis=0)
    return float((factors + model.remainder + model.noise).mean()) * shapes.basis.size


def with_errors(model: FactorModel, update: Update, posteriors: list[Posterior]) -> FactorModel:
    """The model with the errors of its fit, judged from the `posteriors` of a sample."""
    multiple = update.sums.n_curves / sum(found.batch.weights.sum() for found in posteriors)

    def root(splines: Splines, rank: int) -> Functions:
        shapes = shapes_for(splines.functions)
        found = Information.of(model, posteriors, shapes, np.eye(rank, model.n_factors))
        penalties = [splines.smoother.roughness(shapes.coefficients, w) for w in splines.weights]
        rows = inverse_root(
            multiple * (found.loadings if rank else found.mean),
            block_diag(*penalties) / ALLOWANCE,
            splines.coefficients @ shapes.coefficients.T,
            most_variance(model, shapes),
        )
        return shapes.mixed(qr(rows.reshape(-1, len(shapes)), mode="r")[0][: len(shapes)])

    fitted, nodes = update.parameters, update.parameters.mean.smoother.nodes
    roots = [root(fitted.mean, 0), *([root(fitted.loadings, model.rank)] if model.rank else [])]
    basis = max((each.basis for each in roots), key=lambda each: each.size)
    errors = Functions(basis, np.vstack([projected(each, basis).coefficients for each in roots]))
    values = errors(nodes)
    seen = values * update.systems[0].precision @ values.T / update.sums.n_curves
    signals, turn = np.linalg.eigh(seen)
    kept = errors.mixed(turn.T[signals > LEAST_SIGNAL][::-1][:_MOST_ERROR_FACTORS])
    # The errors are at least what they would be if the scores were known, at every resolution.
    least = np.interp(model.nodes, nodes, update.variances.sum(axis=0))
    whole, held = (np.square(each(model.nodes)).sum(axis=0) for each in (errors, kept))
    white = np.maximum(least, whole) - np.minimum(held, whole) + update.undetected
    model = replace(model, errors=kept, error_variance=white, unshown=np.eye(_STRETCHES))
    pairs = np.zeros_like(model.unshown)
    for batch in (found.batch for found in posteriors):
        reached = batch.binned(batch.mask, model.stretches(batch.points), _STRETCHES) > 0
        pairs += multiple * (reached.T * batch.weights @ reached)
    # One stretch is regressed on another through the loadings, which takes a curve for each.
    return replace(model, unshown=np.exp(-np.minimum(pairs / (model.rank + 1), 30)))
