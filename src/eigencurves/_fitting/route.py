"""Choosing the route that some curves take to their components."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.sparse import fit_visits
from eigencurves._moments.complete import Complete, NotFiniteError
from eigencurves._moments.factor_model import (
    LEAST_REMAINDER,
    PILOT_CURVES,
    FactorModel,
    fit_factor_model,
)
from eigencurves._moments.gappy import Gappy, is_mostly_observed
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._solver.decomposition import (
    Decomposition,
    SampleMoments,
    Settings,
    decompose,
    decompose_sample,
    single_space,
)
from eigencurves._sources.dask_arrays import OnCluster, is_dask
from eigencurves._sources.source import Chunks, InMemory
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.space import Space
from eigencurves._threads import serial_blas
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite


class TooSparseError(ValueError):
    """Curves on a grid have too many gaps to be filled."""


def fit_form(form: Form, axis: Axis, settings: Settings, weights: Array | None = None) -> Fitted:
    """Fit complete, gappy or sparse curves, whichever these are."""
    if isinstance(form, Visits):
        return fit_visits(form, axis, settings, weights)
    if is_dask(form.values):
        cluster = OnCluster(axis.rescale(form), weights)
        return fit_chunks(cluster, form.column_points, axis, settings, weights)
    try:
        chunks = InMemory(axis.rescale(form), weights)
        return fit_chunks(chunks, form.column_points, axis, settings, weights)
    except TooSparseError:
        fitted = fit_visits(form.to_visits(), axis, settings, weights)
        return replace(fitted, column_points=form.column_points)


@serial_blas()
def fit_chunks(
    chunks: Chunks,
    column_points: Array,
    axis: Axis,
    settings: Settings,
    weights: Array | None = None,
) -> Fitted:
    """Fit complete or gappy curves, whose `chunks` are on the unit axis and have `weights`."""
    grid = _grid(column_points, axis)
    try:
        found = decompose(Complete(chunks), grid, settings)
        return replace(_fitted(found, column_points, axis, settings), weights=weights)
    except NotFiniteError:
        pass
    pilot = chunks.pilot(PILOT_CURVES)
    if not is_mostly_observed(pilot):
        raise TooSparseError(
            "Over half of the values are missing, or parts of the axis are never seen together. "
            "Load the measurements into memory as Curves, to be fitted as sparse curves."
        )
    filler = fit_factor_model(chunks, pilot, grid)
    found = decompose(Gappy(chunks, filler), grid, settings)
    _refuse_artefacts(found, filler)
    fitted = _fitted(found, column_points, axis, settings)
    return replace(fitted, kind="gappy", filler=filler, weights=weights)


@dataclass(frozen=True, eq=False)
class Batches:
    """The moments of the batches seen so far, in a space that the `settings` fixed before the
    first. They may go on from a fit that had a `filler` of gaps, or `weights`."""

    column_points: Array
    axis: Axis
    settings: Settings
    space: Space
    projection: Projection
    moments: Moments | None = None
    filler: FactorModel | None = None
    weights: Array | None = None

    @staticmethod
    def start(column_points: Array, axis: Axis, settings: Settings) -> "Batches":
        space = single_space(_grid(column_points, axis), settings)
        return Batches(column_points, axis, settings, space, Projection(space))

    @staticmethod
    def after(fitted: Fitted) -> "Batches":
        """Go on from a fit, in its space."""
        if not isinstance(sample := fitted.evidence, SampleMoments):
            raise ValueError(
                "partial_fit cannot add to a loaded model or a fit of sparse curves, which do not "
                "keep their moments. Fit all the curves again."
            )
        return Batches(
            fitted.column_points,
            fitted.axis,
            fitted.settings,
            sample.space,
            Projection(sample.space),
            sample.moments,
            fitted.filler,
            fitted.weights,
        )

    def add(self, form: Form) -> "Batches":
        """These moments merged with those of one more batch."""
        form = self.axis.rescale(form) if isinstance(form, Gridded) else form
        if not isinstance(form, Gridded) or not np.array_equal(form.points, self.space.grid.points):
            raise ValueError("partial_fit needs every batch on the same grid. Use fit instead.")
        chunks = OnCluster(form) if is_dask(form.values) else InMemory(form)
        try:
            moments = Complete(chunks).moments(self.projection)
        except NotFiniteError:
            require_finite(form)
            raise ValueError("partial_fit needs complete curves. With NaN, use fit.") from None
        if self.moments is not None:
            moments = self.moments.merge(moments, self.projection)
        return replace(self, moments=moments)

    def fit(self, settings: Settings) -> Fitted:
        assert self.moments is not None
        # A space in which to choose α serves a given one too.
        for name in (
            "penalty",
            "knots",
            *([] if isinstance(self.settings.alpha, str) else ["alpha"]),
        ):
            if not np.array_equal(getattr(settings, name), getattr(self.settings, name)):
                raise ValueError(
                    f"`{name}` has changed since the first batch, whose moments depend on it. "
                    "Set it back, or start again with a new model."
                )
        found = decompose_sample(SampleMoments.of(self.space, self.moments, settings), settings)
        fitted = _fitted(found, self.column_points, self.axis, settings)
        if self.weights is not None:
            added = np.ones(round(self.moments.count - self.weights.sum()))
            fitted = replace(fitted, weights=np.concatenate([self.weights, added]))
        return fitted if self.filler is None else replace(fitted, kind="gappy", filler=self.filler)


def _refuse_artefacts(found: Decomposition, filler: FactorModel) -> None:
    """Filling the gaps of exact curves lends a trace of variance to directions that have none."""
    trace = 10 * LEAST_REMAINDER * found.sample.total_variance
    explained = found.components.explained
    if filler.remainder < trace and (held := int((explained > trace).sum())) < len(explained):
        raise ValueError(
            f"n_components={len(explained)} is more than the data holds: only {held} can be told "
            f"from the error of filling the gaps. Ask for at most {held}."
        )


def _grid(column_points: Array, axis: Axis) -> Grid:
    points = np.unique(axis.unit(column_points))
    if len(points) < 2:
        raise ValueError("All the points fall on one place in the period. Check `period`.")
    return Grid(points, axis.periodic)


def _fitted(found: Decomposition, column_points: Array, axis: Axis, settings: Settings) -> Fitted:
    sample = found.sample
    return Fitted(
        "complete",
        axis,
        settings,
        column_points,
        sample.space.grid,
        sample.moments.mean,
        found.components,
        sample.total_variance,
        sample.noise.variance,
        sample.moments.count,
        evidence=sample,
    )
