"""Fitting the factor model by EM (Dempster, Laird and Rubin 1977), with its rank and resolution
grown to suit the data."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from eigencurves._model.detail import Detail
from eigencurves._model.errors import with_errors
from eigencurves._model.expectation import Sums
from eigencurves._model.factors import FactorModel
from eigencurves._model.maximisation import Parameters, Update, maximise
from eigencurves._model.pilot import Pilot, hidden_rank, with_smooth_loadings
from eigencurves._model.schedule import Schedule, refined
from eigencurves._model.smoother import Smoother, Splines, projected
from eigencurves._solver.decomposition import Settings
from eigencurves._sources.batch import Batch, batches
from eigencurves._sources.sample import Sample
from eigencurves._sources.source import Source, reduce_batches
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.splines import SplineBasis, degree_for

V = os.environ.get("V")
_FIRST_PIECES = 24
_NOISE_PIECES = 16
_FIRST_RANK = 4
_FIRST_WAVES = 12
# Work grows with the cube of these.
_MOST_RANK = 24
_MOST_FACTORS = 40
_MOST_ITERATIONS = 100
_SEARCH_ITERATIONS = 18
# If every loading is worth so much, more are tried.
_PLAIN_WORTH = 3.0
# A change of the deviance, for each degree of freedom of the fit, that counts as none.
_TOLERANCE = 0.03
# Iterations before a new loading is judged, and before the penalties are damped.
_TRIAL = 4
_UNDAMPED = 12

Expect = Callable[[FactorModel, Update | None, float], Sums]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A `model`, the mean `noise` variance of the measurements, and the number of components that
    are `distinct` from that noise."""

    model: FactorModel
    noise: float
    distinct: int
    converged: bool


class Estimation:
    """The search for a model of a `sample` on the unit axis, which has `least_rank` factors that
    are not negligible. The sample's values are standardised throughout."""

    def __init__(
        self, sample: Sample, schedule: Schedule, settings: Settings, least_rank: int = 0
    ) -> None:
        self._schedule, self._settings, self._least_rank = schedule, settings, least_rank
        held = list(batches(sample.curves, sample.weights, _MOST_FACTORS**2))
        values = np.concatenate([b.values[np.broadcast_to(b.seen, b.values.shape)] for b in held])
        self._level = float(np.median(values))
        distances = np.abs(values - self._level)
        self._scale = float(np.quantile(distances[distances > 0], 0.6)) if distances.any() else 1.0
        self._pilot = Pilot([self._standardised(batch) for batch in held], schedule)
        self._nodes = schedule.basis(8 * _NOISE_PIECES, 1).breaks
        self._parameters = self._start(len(values) / len(sample.curves))
        self._update: Update | None = None
        # The mean comes first, or loadings would take up what it misses.
        self._settle(self._pilot.expect, _TOLERANCE, enough=0.0)
        self._grow(min(_MOST_RANK, len(sample.curves) // 2, len(schedule.points) - 1))
        # Until the rank is known, a flexible noise would take the place of a sharp component.
        smoother = Smoother(schedule.basis(_NOISE_PIECES, 3), 1, schedule.nodes)
        noise = projected(self._parameters.log_noise.functions, smoother.basis).coefficients
        self._change(log_noise=Splines(smoother, noise, np.full((1, len(smoother.basis.breaks) - 1), self._pilot.n_curves*10)))
        self._converged = self._settle(self._pilot.expect, _TOLERANCE)

    @property
    def varies(self) -> bool:
        """Whether the curves differ by more than the mean's own error would make them."""
        model = self._model()
        variances = np.square(model.factors(self._schedule.points)).sum(axis=0).mean()
        return bool(variances + model.noise.mean() > 1e-12)

    @property
    def missing_share(self) -> float:
        """The share of the curves' variance that their measurements leave unknown."""
        factors, sums = self._model().factors(self._schedule.points), self._last.sums
        size = min(len(factors), len(sums.covariances))
        gram = (factors @ factors.T)[:size, :size]
        return float(np.vdot(gram, sums.covariances[:size, :size]) / gram.trace() / sums.n_curves)

    def finish_on(self, source: Source) -> None:
        """Go on with all the curves, of which the sample is a part, in one pass an iteration."""
        on_batch = partial(_sums, level=self._level, scale=self._scale, schedule=self._schedule)

        def expect(model: FactorModel, *_: object) -> Sums:
            return reduce_batches(source, partial(on_batch, model), add, 4 * model.n_factors**2)

        self._converged = self._settle(expect, 10 * _TOLERANCE, undamped=2)

    def estimate(self) -> Estimate:
        """In the units of the values."""
        update, detail, given = self._last, self._parameters.detail, self._settings.noise
        n_curves, factors = update.sums.n_curves, self._model().factors(self._schedule.points)
        # A component counts if it is a loading, or if a curve's own measurements would show it.
        seen = factors * update.systems[0].precision @ factors.T / n_curves
        shown = int((np.linalg.eigvalsh(seen) > 1).sum())
        if self._least_rank > len(self._parameters.loadings.coefficients):
            count = max(detail.count, self._least_rank + 1)
            self._change(detail=replace(detail, count=count, floor=update.undetected))
        breaks = [
            each.smoother.basis.breaks
            for each in (self._parameters.mean, self._parameters.loadings)
        ]
        model = self._parameters.model(np.unique(np.concatenate([self._nodes, *breaks])), n_curves)
        posteriors = [model.condition(batch) for batch in self._pilot.batches]
        model = with_errors(model, update, posteriors, n_curves / self._pilot.n_curves)
        measured = update.sums.noise / update.sums.counts.sum()
        # What the waves leave of the detail has so far passed for noise.
        white = np.minimum(detail.tail, 0.9 * model.noise)
        noise = measured - min(detail.tail, 0.9 * measured)
        if given is not None:
            noise = given / self._scale**2
            white = np.maximum(model.noise - noise, 0.0)
        model = replace(model, remainder=model.remainder + white, noise=model.noise - white)
        return Estimate(
            model.in_units(self._level, self._scale),
            noise * self._scale**2 if given is None else given,
            max(model.rank, shown),
            self._converged,
        )

    @property
    def _last(self) -> Update:
        assert self._update is not None
        return self._update

    def _standardised(self, batch: Batch) -> Batch:
        return _standardised(batch, self._level, self._scale)

    def _change(self, **parts: Splines | Detail) -> None:
        self._parameters = replace(self._parameters, **parts)  # type: ignore[arg-type]

    def _model(self) -> FactorModel:
        return self._parameters.model(self._nodes, self._pilot.n_curves)

    def _start(self, values_a_curve: float) -> Parameters:
        """No loadings, and all the variance in the detail and the noise."""
        schedule, penalty, knots = self._schedule, self._settings.penalty, self._settings.knots
        distinct, degree = len(schedule.points), degree_for(penalty)
        basis = schedule.basis(min(_FIRST_PIECES, 2 * distinct), degree)
        if knots is not None:
            basis = SplineBasis(knots, degree, schedule.periodic)
        # Fewer points than unpenalised functions would leave some of those free.
        penalty = penalty if penalty_order(penalty) <= distinct else distinct
        smoother = Smoother(basis, penalty, schedule.nodes)
        waves = max(int(min(2 * values_a_curve + 4, _MOST_FACTORS, distinct)), self._least_rank + 1)
        return Parameters(
            Splines.zeros(smoother, 1),
            Splines.zeros(smoother, 0),
            Splines.zeros(Smoother(schedule.basis(1, 3), 1, schedule.nodes), 1),
            Detail(schedule.basis(3 * waves // 2, 3), min(_FIRST_WAVES, waves), 0.1),
            np.inf,
            (self._settings.noise or 0.0) / self._scale**2,
        )

    def _grow(self, most: int) -> None:
        """Add loadings until some of them are not worth their degrees of freedom."""
        wanted, challenged = _FIRST_RANK, False
        while True:
            before = self._parameters, self._last, self._pilot.posteriors
            rank = len(self._parameters.loadings.coefficients)
            hidden = 0 if wanted or challenged else hidden_rank(self._last.sums, rank)
            if self._settings.knots is None and not hidden:
                self._change(loadings=self._pilot.with_sharp_loadings(before[0].loadings, self._model(), most - rank))
            if count := min(wanted + hidden, most - len(self._parameters.loadings.coefficients)):
                self._parameters = with_smooth_loadings(self._parameters, self._last.sums, count)
            if (tried := len(self._parameters.loadings.coefficients)) == rank:
                return
            self._settle(self._pilot.expect, _TOLERANCE, _SEARCH_ITERATIONS, enough=_PLAIN_WORTH)
            kept, challenged = len(self._last.worth), challenged or hidden > 0
            wanted = kept * (kept == tried and not hidden and self._last.worth.min() > _PLAIN_WORTH)
            if hidden and self._last.criterion > before[1].criterion:
                self._parameters, self._update, self._pilot.posteriors = before
            elif kept <= rank and (challenged or not hidden_rank(self._last.sums, kept)):
                return

    def _settle(
        self,
        expect: Expect,
        tolerance: float,
        most: int = _MOST_ITERATIONS,
        undamped: int = _UNDAMPED,
        enough: float = np.inf,
    ) -> bool:
        """Iterate until the deviance is at rest, or every loading is worth `enough`. Says whether
        that took at `most` so many iterations."""
        deviance, calm = np.inf, 0
        for iteration in range(most):
            pace, model = min(undamped / (iteration + 1), 1.0) ** 2, self._model()
            sums = expect(model, self._update, pace)
            update = maximise(self._parameters, sums, model.factors(self._schedule.points), pace)
            self._update, self._parameters = update, update.parameters
            changed = iteration > 0 and self._refine(update)
            steady = abs(sums.deviance - deviance) < tolerance * update.freedom.sum()
            deviance, calm = sums.deviance, (calm + 1) * (steady and not changed)
            least = update.worth.min(initial=1.0) if iteration >= _TRIAL or calm else 1.0
            if V: print(iteration, round(deviance,2), update.freedom.round(1), update.worth.round(1), "J", len(model.detail), "%.2g %.1f" % (self._parameters.detail.size, self._parameters.detail.power), "noise %.3g nu %.0f" % (sums.noise/sums.counts.sum()*self._scale**2, model.noise_freedom), model.mean.basis.size, model.loadings.basis.size)
            if (calm >= 2 and least >= 1) or (iteration >= _TRIAL and least > enough and not changed):
                return True
            if iteration + 1 == most:
                break
            # A loading that is not yet worth its while may become so while the fit is moving.
            if least < (1 if calm or pace < 1 else 0.5):
                self._change(loadings=self._parameters.loadings[update.worth > max(least, 0.05)])
                calm = 0
            if changed or pace == 1:
                detail = self._parameters.detail
                room = min(2 * detail.count, _MOST_FACTORS - model.rank) if model.rank else _FIRST_WAVES
                self._change(detail=detail.resolved(update.precision, model.rank, room))
        return False

    def _refine(self, update: Update) -> bool:
        """Move to finer bases where the fit needs them, and say whether it did."""
        if self._settings.knots is not None:
            return False
        old, new = (self._parameters.mean, self._parameters.loadings), []
        for splines, own in zip(old, (slice(1), slice(1, None)), strict=True):
            lack = update.gradients[own], update.sums.information[own]
            new.append(splines.moved(refined(splines.smoother.basis, self._schedule.nodes, *lack)))
        self._change(mean=new[0], loadings=new[1])
        return tuple(new) != old


def _standardised(batch: Batch, level: float, scale: float) -> Batch:
    return replace(batch, values=batch.minus(np.full(len(batch.points), level)) / scale)


def _sums(model: FactorModel, batch: Batch, level: float, scale: float, schedule: Schedule) -> Sums:
    found = model.condition(_standardised(batch, level, scale))
    return Sums.of(model, found, schedule.places(batch.points), len(schedule.points))
