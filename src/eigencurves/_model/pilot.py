"""The sample on which the model's rank is sought, and the new loadings that it suggests."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy.linalg import eigh

from eigencurves._model.adaptive import adaptive_spline
from eigencurves._model.expectation import Sums
from eigencurves._model.factors import CellErrors, FactorModel, Posterior
from eigencurves._model.maximisation import Parameters, Update
from eigencurves._model.schedule import SHORTEST_PIECE, Schedule
from eigencurves._model.smoother import Smoother, Splines, projected
from eigencurves._moments.scatter import Scatter
from eigencurves._solver.differences import QUIETEST
from eigencurves._solver.edges import noise_edge
from eigencurves._solver.noise_profile import noise_profile
from eigencurves._sources.batch import Batch
from eigencurves.base import Array, Indices

# Coarser shapes than this are the detail's job. The second bounds the memory of binned residuals.
_FEWEST_BINS = 8
_MOST_BINNED = 2**22
# With less of a grid than this, most measurements have no near neighbour.
_LEAST_FILLED = 1 / 3


class Pilot:
    """Batches in memory, with their latest `posteriors`, from which the next E-step starts."""

    def __init__(self, batches: list[Batch], schedule: Schedule) -> None:
        self.batches, self.schedule = batches, schedule
        self.posteriors: list[Posterior] = []
        self.size = sum(map(len, batches))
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
        return reduce(add, (Sums.of(model, found, self.schedule) for found in self.posteriors))

    def log_noise(self, smoother: Smoother) -> Splines | None:
        """The logarithm of the noise, if neighbouring residuals show that it varies by place.
        Those can tell noise from a sharp component, but only where curves fill much of a grid."""
        size, rows = len(self.schedule.points), np.concatenate([b.rows for b in self.batches])
        if sum(int(batch.counts.sum()) for batch in self.batches) < _LEAST_FILLED * size * len(
            rows
        ):
            return None
        residuals, counts = [], np.zeros(size)
        for found, places in zip(self.posteriors, self._places, strict=True):
            residuals.append(found.batch.binned(found.residuals, places, size))
            counts += found.batch.binned(found.batch.mask, places, size).sum(axis=0)
        scaled = np.vstack(residuals) * np.sqrt(len(rows) / np.maximum(counts, 1))
        profile = noise_profile(scaled, np.ones(len(rows)), self.schedule.points)
        if profile.shape is None:
            return None
        logs = np.log(profile.variance * np.maximum(profile.shape, QUIETEST))
        precision = np.maximum(counts, 1e-3)[None] / len(rows) / profile.point_error**2
        return adaptive_spline(smoother, precision * logs, precision, 3)

    def with_smooth_loadings(self, parameters: Parameters, last: Update, count: int) -> Parameters:
        """Move the first `count` principal axes of the curves' own detail into the loadings. For a
        count of 0, add the one along which they vary most beyond the model, if that stands out."""
        # Even if the detail has died away, its waves must be able to show what is there.
        floor = (1.0 if count else 0.05) / last.precision
        loadings, detail = parameters.loadings, replace(parameters.detail, floor=floor)
        sums = self.expect(replace(parameters, detail=detail).model(), last, 1.0)
        found, expected = _detail_moments(sums, detail.count)
        if count:
            root = np.linalg.cholesky(found + 1e-6 * np.eye(len(found))).T
            values = root @ detail.functions(loadings.smoother.nodes)
            mix = np.linalg.eigh(values * sums.freedom @ values.T)[1].T[::-1][:count] @ root
        else:
            # The ridge keeps waves that the curves hardly show from passing by chance.
            ridge = max(expected.diagonal().mean() / 4, 1e-9) * np.eye(len(found))
            excess, axes = eigh(found - expected, expected + ridge)
            if excess[-1] - np.median(excess) < 2 * np.sqrt(len(found) / sums.n_curves):
                return parameters
            mix = axes.T[-1:] * np.sqrt(np.abs(excess[-1]))
        new = projected(detail.functions.mixed(mix), loadings.smoother.basis).coefficients
        size = parameters.detail.size * min(1 / 2, 5 / len(mix) ** 2)
        detail = replace(parameters.detail, size=size, knee=parameters.rank + len(mix))
        return replace(parameters, loadings=loadings.added(new), detail=detail)

    def with_sharp_loadings(self, parameters: Parameters, most: int) -> Parameters:
        """Add up to `most` loadings along which the residuals vary more than noise would make
        them. They can be finer than the detail, and than the present basis."""
        (candidates, n_bins), loadings = self._residual_scores(most), parameters.loadings
        sums = np.zeros((2, len(candidates), len(self.schedule.points)))
        for found, places in zip(self.posteriors, self._places, strict=True):
            # A sharp feature has so far passed for outliers, which must not discount it.
            batch, scores = found.batch, candidates.T[found.batch.rows]
            usual = batch.mask / batch.cells(np.add(*parameters.model().variances(batch.points)))
            weighted = (batch.weights / found.noise_scales)[:, None] * scores
            totals = (
                batch.totals(usual * found.residuals, weighted),
                batch.totals(usual, weighted * scores),
            )
            np.add.at(sums.T, places, np.transpose(totals))
        # The scores came from these residuals, and so would find false detail within a bin.
        shortest = max(len(self.schedule.points) / n_bins / 2, SHORTEST_PIECE)
        for gradient, precision in sums.swapaxes(0, 1):
            loadings = _with_regression(loadings, gradient[None], precision[None], shortest)
        return replace(parameters, loadings=loadings)

    def _residual_scores(self, most: int) -> tuple[Array, int]:
        """Standardised scores (k, n) of the binned residuals, and the number of bins, with which
        the first stands out most from the edge of noise."""
        counts, n = self.schedule.counts, self.size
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


def hidden_rank(update: Update) -> int:
    """In how many directions the curves vary as the detail has them, if there are others in which
    they vary far less; else 0. The detail is then standing in for loadings."""
    found, expected = _detail_moments(update.sums, update.parameters.detail.count)
    reliabilities, turn = np.linalg.eigh(expected)
    whitener = (turn / np.sqrt(reliabilities.clip(0.5)))[:, reliabilities > 0.5]
    ratios, n = np.linalg.eigvalsh(whitener.T @ found @ whitener), update.sums.n_curves
    # Half of the lower edge of Marchenko and Pastur.
    absent = ratios < max(1 - np.sqrt(len(ratios) / n), 0) ** 2 / 2
    return int((~absent).sum()) if absent.any() else 0


def _detail_moments(sums: Sums, count: int) -> tuple[Array, Array]:
    """The mean products of the last `count` factors' posterior means, and their expectation."""
    own = slice(-count, None)
    expected = np.eye(count) - sums.covariances[own, own] / sums.n_curves
    return sums.products[own, own] / sums.n_curves, expected


def _carried(found: Posterior, update: Update, places: Indices) -> CellErrors:
    """The errors after an `update`, with each cell's leverage on the mean and the loadings too. Or
    else, among few curves, one that seems quiet draws the fit to itself and seems quieter still."""
    batch, errors, variances = found.batch, found.errors, update.variances[:, places]
    squares = np.column_stack([np.ones(len(batch)), found.means[:, : len(variances) - 1] ** 2])
    own = found.precisions * batch.combine(batch.weights[:, None] * squares, variances)
    leverages = errors.leverages + (1 - errors.leverages) * own.clip(0, 0.9)
    return replace(
        errors, leverages=leverages, noise_scales=errors.noise_scales / update.noise_ratio
    )


def _with_regression(
    loadings: Splines, gradient: Array, precision: Array, shortest: float
) -> Splines:
    """Add the smooth function with this `gradient` at zero and `precision`, both (1, nodes)."""
    new = adaptive_spline(loadings.smoother, gradient, precision, 3, shortest)
    old = loadings.moved(new.smoother.basis)
    coefficients = np.r_[old.coefficients, new.coefficients]
    return Splines(old.smoother, coefficients, np.r_[old.weights, new.weights])
