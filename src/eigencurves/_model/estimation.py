"""From a sample of curves, and if need be all of them, to their factor model."""

from dataclasses import dataclass, field, replace
from operator import add

import numpy as np

from eigencurves._model.detail import FIRST_WAVES, Detail
from eigencurves._model.errors import with_errors
from eigencurves._model.expectation import Sums
from eigencurves._model.factors import FactorModel
from eigencurves._model.maximisation import Parameters
from eigencurves._model.pilot import Pilot
from eigencurves._model.schedule import Schedule
from eigencurves._model.search import MOST_FACTORS, TOLERANCE, Search
from eigencurves._model.smoother import Smoother, Splines, projected
from eigencurves._moments.cells import WrongCells
from eigencurves._solver.decomposition import Settings
from eigencurves._sources.batch import Batch, batches
from eigencurves._sources.sample import Sample
from eigencurves._sources.source import Source, reduce_batches
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.splines import SplineBasis, degree_for

# The penalties choose the smoothness, so these only have to be ample. The first grows on demand.
_FIRST_PIECES = 24
_NOISE_PIECES = 16
# A model of the sample serves to fill gaps if it adds under this share to the fit's variance.
_SAMPLING_COST = 0.05


@dataclass(frozen=True, eq=False)
class Estimate:
    """A `model`, the mean `noise` variance in the domain, and the number of components that are
    `distinct` from that noise: 0 if the curves differ by no more than the error of the mean. The
    `wrong` cells are sought only among sparse curves."""

    model: FactorModel
    noise: float
    distinct: int
    converged: bool
    wrong: WrongCells = field(default_factory=WrongCells)


def estimate(
    sample: Sample,
    schedule: Schedule,
    settings: Settings,
    whole: tuple[Source, int] | None = None,
    least_rank: int | None = None,
) -> Estimate:
    """The model of a `sample` from a `whole` source of so many curves, all on the unit axis.

    A `least_rank` says that the model's covariance will itself be used, for so many components.
    """
    visits = sample.curves.to_visits()
    level = float(np.median(visits.values))
    distances = np.abs(visits.values - level)
    scale = float(np.median(distances[distances > 0])) if distances.any() else 1.0

    def standardised(batch: Batch) -> Batch:
        return replace(batch, values=batch.minus(np.full(len(batch.points), level)) / scale)

    held = batches(sample.curves, sample.weights, MOST_FACTORS**2)
    pilot = Pilot(list(map(standardised, held)), schedule)
    waves = max(min(2 * visits.counts.mean() + 4, MOST_FACTORS), (least_rank or 0) + 1)
    given = None if settings.noise is None else settings.noise / scale**2
    # Rounded values have the noise of their rounding, even where most of them are the same.
    least = max(
        given or 0.0, np.diff(np.unique(visits.values) / scale, append=np.inf).min() ** 2 / 12
    )
    search = Search(
        pilot,
        _start(schedule, settings, int(waves), least if least < np.inf else 0.0),
        settings.knots is not None,
    )
    _grow(search, schedule)
    converged = search.settle()
    missing = _missing_share(pilot) if least_rank is None else 1.0
    if whole is not None and missing**2 * (whole[1] / pilot.size - 1) > _SAMPLING_COST:

        def expect(model: FactorModel, *_: object) -> Sums:
            def sums(batch: Batch) -> Sums:
                return Sums.of(model, model.condition(standardised(batch)), schedule)

            return reduce_batches(whole[0], sums, add, 4 * model.n_factors**2)

        # Each iteration is now a pass over all the curves, and starts close to the answer.
        converged = search.settle(expect, 5 * TOLERANCE, undamped=2)
    model, noise, distinct = _finished(search, least_rank or 0, given)
    noise = noise * scale**2 if settings.noise is None else settings.noise
    return Estimate(model.in_units(level, scale), noise, distinct, converged)


def _start(schedule: Schedule, settings: Settings, waves: int, noise: float) -> Parameters:
    """No loadings, and all the variance in the detail and the noise."""
    distinct, degree = len(schedule.points), degree_for(settings.penalty)
    basis = schedule.basis(min(_FIRST_PIECES, 2 * distinct), degree)
    if settings.knots is not None:
        basis = SplineBasis(settings.knots, degree, schedule.periodic)
    # Fewer points than unpenalised functions would leave some of those free.
    penalty = settings.penalty if penalty_order(settings.penalty) <= distinct else distinct
    smoother, waves = Smoother(basis, penalty, schedule.nodes), min(waves, distinct)
    return Parameters(
        mean=Splines.zeros(smoother, 1),
        loadings=Splines.zeros(smoother, 0),
        log_noise=Splines.zeros(Smoother(schedule.basis(1, 3), 1, schedule.nodes), 1),
        detail=Detail(schedule.basis(3 * waves // 2, 3), min(FIRST_WAVES, waves), size=0.1),
        noise_freedom=np.inf,
        least_noise=noise,
        is_noise_given=bool(settings.noise),
    )


def _grow(search: Search, schedule: Schedule) -> None:
    """Find the rank, and only then set the noise free: it would take the place of a sharp
    component. Until then it keeps the shape that neighbouring values show, or is stiff."""
    # The mean comes first, or loadings would take up what it misses.
    search.settle(enough=0.0)
    smoother = Smoother(schedule.basis(_NOISE_PIECES, 3), 1, schedule.nodes)
    shown = None if search.parameters.is_noise_given else search.pilot.log_noise(smoother)
    if shown is not None:
        search.parameters = replace(search.parameters, log_noise=shown, is_noise_held=True)
        search.settle(enough=0.0)
    search.grow()
    log_noise = search.parameters.log_noise
    if shown is None:
        stiff = np.full((1, len(smoother.basis.breaks) - 1), 10.0 * search.pilot.size)
        log_noise = Splines(
            smoother, projected(log_noise.functions, smoother.basis).coefficients, stiff
        )
    search.parameters = replace(search.parameters, log_noise=log_noise, is_noise_held=False)


def _missing_share(pilot: Pilot) -> float:
    """The share of the variance of curves on a grid that is unknown for lying in their gaps."""
    unknown, total = 0.0, 0.0
    for found in pilot.posteriors:
        gram, weights = found.factors @ found.factors.T, found.batch.weights
        measured = found.errors.leverages / (found.precisions + ~found.batch.seen)
        unknown += weights @ (np.tensordot(found.covariances, gram) - measured.sum(axis=1))
        total += weights.sum() * gram.trace()
    return unknown / total


def _finished(
    search: Search, least_rank: int, given: float | None
) -> tuple[FactorModel, float, int]:
    """The model with its errors, its mean noise, and the number of its distinct components."""
    update, pilot, parameters = search.last, search.pilot, search.last.unshrunk
    detail, n_curves = parameters.detail, update.sums.n_curves
    # A component is distinct if it is a loading, or if a curve's own measurements would show it.
    factors = parameters.model().factors(pilot.schedule.points)
    seen = np.linalg.eigvalsh(factors * update.systems[0].precision @ factors.T / n_curves)
    inside = np.abs(pilot.schedule.points - 0.5) <= 0.5 + 1e-9
    measured = update.sums.noise[inside].sum() / update.sums.counts[inside].sum()
    varies = np.square(factors).sum(axis=0).mean() + measured > 1e-12
    distinct = max(parameters.rank, int((seen > 1).sum()), 1) if varies else 0
    if least_rank > parameters.rank:
        count = max(detail.count, least_rank + 1)
        parameters = replace(
            parameters, detail=replace(detail, count=count, floor=update.undetected)
        )
    model = replace(parameters.model(), freedom=n_curves - 1)
    posteriors = [model.condition(batch) for batch in pilot.batches]
    model = with_errors(model, update, posteriors)
    # What the waves leave of the detail has so far passed for noise, as has any over a given one.
    white = np.minimum(detail.tail, 0.9 * model.noise)
    if given is not None:
        white = np.maximum(model.noise - given, 0.0)
    model = replace(model, remainder=model.remainder + white, noise=model.noise - white)
    return model, measured - min(detail.tail, 0.9 * measured), distinct
