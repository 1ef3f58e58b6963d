"""Choosing the route that some curves take to their components."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves.base import Array
from eigencurves.estimators.dask_arrays import OnCluster, is_dask, with_known_size
from eigencurves.estimators.fitted import Fitted
from eigencurves.estimators.sparse import fit_visits
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite
from eigencurves.moments.chunks import Chunks, InMemory
from eigencurves.moments.complete import Complete, NotFiniteError
from eigencurves.moments.factor_model import fit_factor_model
from eigencurves.moments.gappy import Gappy, is_mostly_observed
from eigencurves.moments.moments import Moments
from eigencurves.moments.projection import Projection
from eigencurves.solver.fit import (
    Decomposition,
    Sample,
    Settings,
    decompose,
    decompose_sample,
    single_space,
)
from eigencurves.spaces.axis import Axis
from eigencurves.spaces.grid import Grid
from eigencurves.spaces.space import Space
from eigencurves.threads import serial_blas

_PILOT_CURVES = 2000


class TooSparseError(ValueError):
    """Curves on a grid have too many gaps to be filled."""


def fit_form(form: Form, axis: Axis, settings: Settings, weights: Array | None = None) -> Fitted:
    """Fit complete, gappy or sparse curves, whichever these are."""
    if isinstance(form, Visits):
        return fit_visits(form, axis, settings, weights)
    if is_dask(form.values):
        cluster = OnCluster(with_known_size(axis.rescale(form)), weights)
        return replace(fit_chunks(cluster, form.column_points, axis, settings), weights=weights)
    try:
        chunks = InMemory(axis.rescale(form), weights)
        return replace(fit_chunks(chunks, form.column_points, axis, settings), weights=weights)
    except TooSparseError:
        fitted = fit_visits(form.to_visits(), axis, settings, weights)
        return replace(fitted, column_points=form.column_points)


@serial_blas()
def fit_chunks(chunks: Chunks, column_points: Array, axis: Axis, settings: Settings) -> Fitted:
    """Fit complete or gappy curves, whose `chunks` are on the unit axis."""
    grid = _grid(column_points, axis)
    try:
        return _fitted(decompose(Complete(chunks), grid, settings), column_points, axis, settings)
    except NotFiniteError:
        pass
    if not is_mostly_observed(chunks.pilot(_PILOT_CURVES)):
        raise TooSparseError(
            "Over half of the values are missing, or parts of the axis are never seen together. "
            "Load the measurements into memory as Curves, to be fitted as sparse curves."
        )
    filler = fit_factor_model(chunks, grid)
    found = decompose(Gappy(chunks, filler), grid, settings)
    return replace(_fitted(found, column_points, axis, settings), kind="gappy", filler=filler)


@dataclass(frozen=True, eq=False)
class Batches:
    """The moments of the batches seen so far, in a space fixed before the first."""

    column_points: Array
    axis: Axis
    space: Space
    projection: Projection
    moments: Moments | None = None

    @staticmethod
    def start(column_points: Array, axis: Axis, settings: Settings) -> "Batches":
        space = single_space(_grid(column_points, axis), settings)
        return Batches(column_points, axis, space, Projection(space))

    @staticmethod
    def after(fitted: Fitted) -> "Batches":
        """Go on from a fit, in its space."""
        if not isinstance(sample := fitted.evidence, Sample):
            raise ValueError(
                "partial_fit cannot add to a loaded model or a fit of sparse curves, which do not "
                "keep their moments. Fit all the curves again."
            )
        space = sample.space
        return Batches(fitted.column_points, fitted.axis, space, Projection(space), sample.moments)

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
        found = decompose_sample(Sample.of(self.space, self.moments, settings), settings)
        return _fitted(found, self.column_points, self.axis, settings)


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
