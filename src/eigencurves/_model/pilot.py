"""The sample on which the model's rank is sought, and the new loadings that it suggests."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from eigencurves._model.expectation import Sums
from eigencurves._model.factors import CellErrors, FactorModel, Posterior
from eigencurves._model.maximisation import Parameters, Update
from eigencurves._model.schedule import SHORTEST_PIECE, Schedule, refined
from eigencurves._model.smoother import Splines, projected
from eigencurves._moments.scatter import Scatter
from eigencurves._solver.noise import noise_edge
from eigencurves._sources.batch import Batch
from eigencurves.base import Array, Indices

_FEWEST_BINS = 8
_MOST_BINNED = 2**22


class Pilot:
    """Batches in memory, with their latest `posteriors`, from which the next E-step starts."""

    def __init__(self, batches: list[Batch], schedule: Schedule) -> None:
        self.batches, self.schedule = batches, schedule
        self.posteriors: list[Posterior] = []
        self.n_curves = sum(float(batch.weights.sum()) for batch in batches)
        self._places = [schedule.places(batch.points) for batch in batches]

    def expect(self, model: FactorModel, update: Update | None, pace: float) -> Sums:
        """The E-step, after the `update` that the last one led to."""
        if update is None:
            self.posteriors = [model.condition(batch) for batch in self.batches]
        else:
            self.posteriors = [
                model.condition(found.batch, _carried(found, update, places), pace)
                for found, places in zip(self.posteriors, self._places, strict=True)
            ]
        size = len(self.schedule.points)
        pairs = zip(self.posteriors, self._places, strict=True)
        return reduce(add, (Sums.of(model, found, places, size) for found, places in pairs))

    def with_sharp_loadings(self, loadings: Splines, model: FactorModel, most: int) -> Splines:
        """Add up to `most` loadings along which the residuals vary more than noise would make
        them. They can be finer than the detail, and than the present basis."""
        candidates, n_bins = self._residual_scores(most)
        sums = np.zeros((2, len(candidates), len(self.schedule.points)))
        for found, places in zip(self.posteriors, self._places, strict=True):
            # A sharp feature has so far passed for outliers, which must not discount it.
            batch, scores = found.batch, candidates.T[found.batch.rows]
            usual = batch.mask / batch.cells(np.add(*model.variances(batch.points)))
            weighted = (batch.weights / found.noise_scales)[:, None] * scores
            totals = batch.totals(usual * found.residuals, weighted), batch.totals(usual, weighted * scores)
            np.add.at(sums, (..., places), totals)
        # The scores came from these residuals, and so would find false detail within a bin.
        shortest = max(len(self.schedule.points) / n_bins / 2, SHORTEST_PIECE)
        for gradient, precision in sums.swapaxes(0, 1):
            loadings = _with_regression(loadings, gradient[None], precision[None], shortest)
        return loadings

    def _residual_scores(self, most: int) -> tuple[Array, int]:
        """Standardised scores (k, n) of the binned residuals, and the number of bins, with which
        the first stands out most from the edge of noise."""
        counts, n = self.schedule.counts, sum(map(len, self.batches))
        quantiles = (counts.cumsum() - counts / 2) / counts.sum()
        measured = sum(int(batch.counts.sum()) for batch in self.batches)
        finest = min(2 * len(counts) - 1, measured // _FEWEST_BINS, _MOST_BINNED // n)
        size, best, scores, n_bins = _FEWEST_BINS, 1.0, np.empty((0, n)), 1
        while size <= finest and most > 0:
            bins = np.arange(len(counts))
            if size < len(counts):
                bins = np.unique((quantiles * size).astype(int), return_inverse=True)[1]
            binned, freedom = np.zeros((2, n, bins[-1] + 1))
            for found, places in zip(self.posteriors, self._places, strict=True):
                batch, cells = found.batch, np.sqrt(found.precisions) * found.residuals
                spare, where = batch.seen - found.errors.leverages, (bins[places], bins[-1] + 1)
                binned[batch.rows] = batch.binned(cells, *where)
                freedom[batch.rows] = batch.binned(spare, *where)
            binned -= freedom * (binned.sum(axis=0) / (freedom.sum(axis=0) + 1e-300))
            # One outlier in a bin of few measurements must not pass for a component.
            binned /= np.sqrt(freedom.sum(axis=0) + 9)
            variances, directions = Scatter.of(binned).leading(most)
            ratios = variances * n / noise_edge(*np.array(binned.shape, dtype=float)) / 1.1
            if ratios[0] > best:
                best, scores, n_bins = ratios[0], directions[ratios > 1] @ binned.T, size
            size *= 2
        return scores / np.sqrt(np.square(scores).mean(axis=1, keepdims=True)), n_bins


def with_smooth_loadings(parameters: Parameters, sums: Sums, count: int) -> Parameters:
    """Move the first `count` principal axes of the curves' own detail into the loadings."""
    loadings, detail = parameters.loadings, parameters.detail
    own = slice(-detail.count, None)
    waves = detail.functions.mixed(np.linalg.cholesky(sums.moments[own, own] / sums.n_curves).T)
    values = waves(loadings.smoother.nodes)
    turn = np.linalg.eigh(values * sums.freedom @ values.T)[1].T[::-1]
    new = projected(waves.mixed(turn[:count]), loadings.smoother.basis).coefficients
    knee = len(loadings.coefficients) + count
    detail = replace(detail, size=detail.size * min(1 / 2, 5 / count**2), knee=knee)
    return replace(parameters, loadings=loadings.added(new), detail=detail)


def hidden_rank(sums: Sums, rank: int) -> int:
    """In how many directions the curves vary as the detail has them, if there are others in which
    they vary far less; else 0. The detail is then standing in for loadings."""
    n, own = sums.n_curves, slice(rank, None)
    reliabilities, turn = np.linalg.eigh(np.eye(len(sums.covariances) - rank) - sums.covariances[own, own] / n)
    whitener = (turn / np.sqrt(reliabilities.clip(0.5)))[:, reliabilities > 0.5]
    ratios = np.linalg.eigvalsh(whitener.T @ sums.products[1:, 1:][own, own] @ whitener / n)
    # Half of the lower edge of Marchenko and Pastur.
    absent = ratios < max(1 - np.sqrt(len(ratios) / n), 0) ** 2 / 2
    return int((~absent).sum()) if absent.any() else 0


def _carried(found: Posterior, update: Update, places: Indices) -> CellErrors:
    """The errors after an `update`, with each cell's leverage on the mean and the loadings counted in. Among few
    curves, one that seems quiet would otherwise draw the fit to itself, and seem quieter still."""
    batch, errors, variances = found.batch, found.errors, update.variances[:, places]
    squares = np.column_stack([np.ones(len(batch)), found.means[:, : len(variances) - 1] ** 2])
    own = found.precisions * batch.combine(batch.weights[:, None] * squares, variances)
    leverages = errors.leverages + (1 - errors.leverages) * own.clip(0, 0.9)
    return replace(errors, leverages=leverages, noise_scales=errors.noise_scales / update.noise_ratio)


def _with_regression(loadings: Splines, gradient: Array, precision: Array, shortest: float) -> Splines:
    """Add the smooth function with this `gradient` at zero and `precision`, both (1, nodes)."""
    new, rounds = Splines.zeros(loadings.smoother, 1), 0
    while rounds < 3:
        smoother = new.smoother
        (system,) = smoother.systems(precision, new.weights)
        step = smoother.step(0 * new.coefficients[0], system, gradient[0])
        left = gradient - precision * (smoother.design @ step.coefficients)
        basis = refined(smoother.basis, smoother.nodes, left, precision, shortest)
        new = Splines(smoother, step.coefficients[None], step.weights[None]).moved(basis)
        rounds += basis is smoother.basis
    old = loadings.moved(new.smoother.basis)
    coefficients, weights = (
        np.r_[old.coefficients, new.coefficients],
        np.r_[old.weights, new.weights],
    )
    return Splines(old.smoother, coefficients, weights)
