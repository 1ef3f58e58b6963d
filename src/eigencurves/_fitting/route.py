"""From a source of curves to their `Outcome`.

Complete curves take one pass. Any others are first given a model. Those that fill most of a grid
then keep their measurements, and the model fills the gaps; sparse ones have the model's covariance.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencurves._fitting.domain import grid_of, require_identified, shown_domain
from eigencurves._fitting.fit import Deferred, Diagnostics, Fit, Outcome
from eigencurves._fitting.mean import SmoothMean
from eigencurves._fitting.on_grid import OnGrid, first_pass, first_projection
from eigencurves._fitting.sparse import sparse_fit
from eigencurves._fitting.survey import Survey
from eigencurves._model.estimation import Estimate, estimate
from eigencurves._model.factors import LEAST_NOISE, FactorModel
from eigencurves._model.rare import with_components
from eigencurves._model.wrong_cells import wrong_cells
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.screen import Screen
from eigencurves._solver.count import check_count
from eigencurves._solver.decomposition import (
    Decomposition,
    SampleMoments,
    Settings,
    first_space,
)
from eigencurves._sources.dask_arrays import source_of
from eigencurves._sources.sample import Sample, draw
from eigencurves._sources.source import Prepared, Source
from eigencurves._spaces.axis import Axis
from eigencurves._threads import serial_blas
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, no_variation
from eigencurves.inputs.subjects import GRID_SHARE


def fit_form(form: Form, axis: Axis, settings: Settings, weights: Array | None = None) -> Outcome:
    """Fit curves in memory or on a cluster."""
    columns = form.column_points if isinstance(form, Gridded) else None
    outcome = fit_source(source_of(form, weights), columns, axis, settings)
    diagnostics = replace(outcome.fit.diagnostics, n_duplicates=form.n_duplicates)
    return Outcome(replace(outcome.fit, diagnostics=diagnostics), outcome.moments, weights)


@serial_blas()
def fit_source(source: Source, columns: Array | None, axis: Axis, settings: Settings) -> Outcome:
    """Fit curves that have these `columns`, or else each its own points."""
    sample = None
    if columns is not None:
        grid = grid_of(axis, columns, settings)
        projection = first_projection(first_space(grid, settings), settings)
        moments, sample = first_pass(source, axis, projection)
        if moments is not None:
            curves = OnGrid(source, axis, grid, sample)
            return _fit_on_grid(curves, columns, settings, (projection, moments))
    survey = source.reduce(Survey.of, Survey.merge)
    if axis.provisional:
        axis = shown_domain(axis, survey)
        settings = settings.on(axis)
    grid = grid_of(axis, survey.points if columns is None else columns, settings, survey)
    on_it = survey.counts[grid.places(axis.unit(survey.points))[1]].sum() / len(grid.points)
    if columns is None or sample is None or on_it < GRID_SHARE * survey.n_curves:
        found = _estimate(source, survey, axis, settings, is_sparse=True)
        fit = sparse_fit(found, survey, axis, settings, grid, columns)
        return Outcome(replace(fit, checksums=survey.checksums))
    if not axis.periodic and on_it == survey.n_curves:
        return _fit_on_grid(OnGrid(source, axis, grid, sample), columns, settings)
    found = _estimate(source, survey, axis, settings, is_sparse=False)
    outcome = _fit_on_grid(OnGrid(source, axis, grid, sample, found.model), columns, settings)
    _refuse_artefacts(outcome.fit)
    diagnostics = replace(outcome.fit.diagnostics, kind="gappy", converged=found.converged)
    fit = replace(outcome.fit, diagnostics=diagnostics, checksums=survey.checksums)
    return replace(outcome, fit=fit)


def complete_outcome(
    found: Decomposition,
    law: FactorModel | Sample,
    screen: Screen | None,
    columns: Array,
    axis: Axis,
    settings: Settings,
) -> Outcome:
    """Of complete curves. Their model is given, or is left to be fitted to a sample."""
    moments, components, grid = found.sample, found.components, found.sample.space.grid
    kept = (
        Deferred(law, axis, settings, grid, components)
        if isinstance(law, Sample)
        else with_components(law, grid, components)
    )
    fit = Fit(
        axis,
        settings,
        columns,
        grid,
        moments.moments.mean,
        SmoothMean.of(moments, settings, components),
        components,
        partial(moments.spectrum, len(components.values) + 1),
        moments.total_variance,
        moments.noise.variance,
        moments.moments.count,
        noise_free=False,
        law=kept,
        diagnostics=Diagnostics(
            "complete",
            found.stop,
            rough=found.rough,
            distinct=moments.distinct,
            wrong=moments.moments.wrong,
        ),
        screen=screen,
        usual_noise=moments.noise.usual,
    )
    return Outcome(fit, moments)


def _fit_on_grid(
    curves: OnGrid,
    columns: Array,
    settings: Settings,
    read: tuple[Projection, Moments] | None = None,
) -> Outcome:
    """The curves may have been `read` once already."""
    projection = read[0] if read else first_projection(first_space(curves.grid, settings), settings)
    curves, moments = curves.screened(projection, read[1] if read else curves.moments(projection))
    first = SampleMoments.of(projection.space, moments, settings, curves.examples.profile)
    law = curves.model or curves.sample
    assert law is not None
    return complete_outcome(
        curves.decompose(settings, first), law, curves.screen, columns, curves.axis, settings
    )


def _estimate(
    source: Source, survey: Survey, axis: Axis, settings: Settings, is_sparse: bool
) -> Estimate:
    """The model, from the sample and then if need be from all the curves."""
    unit = Prepared(source, axis.rescale)
    sample = draw(unit, survey.counts.sum() / survey.n_curves)
    visits, is_grid = sample.curves.to_visits(), isinstance(sample.curves, Gridded)
    if is_sparse or np.sort(visits.counts)[:-1].max(initial=0) < 2:
        require_identified(visits, axis.periodic)
    count = settings.wanted if isinstance(settings.wanted, int) else 0
    check_count(count, survey.n_curves)
    schedule = survey.schedule(axis, is_grid)
    found = estimate(
        sample, schedule, settings, (unit, survey.n_curves), max(count, 1) if is_sparse else None
    )
    # On a grid it can be seen whether curves differ, even by a trace of their mean.
    if not (found.distinct or (is_grid and len(np.unique(visits.values)) > len(schedule.points))):
        raise no_variation()
    return replace(found, wrong=wrong_cells(found.model, sample, unit)) if is_sparse else found


def _refuse_artefacts(fit: Fit) -> None:
    """Filling the gaps of exact curves lends a trace of variance to directions that have none."""
    trace, explained = 100 * LEAST_NOISE * fit.total_variance, fit.components.explained
    if fit.noise_variance >= trace:
        return
    factors = fit.model.population.factors(fit.grid.points) * np.sqrt(fit.grid.weights)
    if (held := int((np.linalg.svd(factors, compute_uv=False) ** 2 > trace).sum())) < len(
        explained
    ):
        raise ValueError(
            f"n_components={len(explained)} is more than the data holds: only {held} can be told "
            f"from the error of filling the gaps. Ask for at most {held}."
        )
