"""Adding batches of complete curves to a fit."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves._fitting.domain import grid_of
from eigencurves._fitting.fit import Deferred, Outcome
from eigencurves._fitting.route import complete_outcome, first_pass
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._solver.decomposition import (
    SampleMoments,
    Settings,
    decompose_sample,
    single_space,
)
from eigencurves._sources.dask_arrays import source_of
from eigencurves._sources.sample import Sample
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.space import Space
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, require_finite


@dataclass(frozen=True, eq=False)
class Incremental:
    """The moments of the batches seen so far, in a space that the `settings` fixed before the
    first, and a sample of their curves. They may go on from an `earlier` fit."""

    column_points: Array
    axis: Axis
    settings: Settings
    space: Space
    projection: Projection
    moments: Moments | None = None
    sample: Sample | None = None
    earlier: Outcome | None = None

    @staticmethod
    def start(column_points: Array, axis: Axis, settings: Settings) -> "Incremental":
        space = single_space(grid_of(axis, column_points), settings)
        return Incremental(column_points, axis, settings, space, Projection(space))

    @staticmethod
    def after(earlier: Outcome) -> "Incremental":
        """Go on from a fit, in its space."""
        if (known := earlier.moments) is None:
            raise ValueError(
                "partial_fit cannot add to a loaded model or a fit of sparse curves, which do not "
                "keep their moments. Fit all the curves again."
            )
        fit, space = earlier.fit, known.space
        sample = fit.law.sample if isinstance(fit.law, Deferred) else None
        setting = fit.column_points, fit.axis, fit.settings, space, Projection(space)
        return Incremental(*setting, known.moments, sample, earlier)

    def add(self, form: Form) -> "Incremental":
        """These moments merged with those of one more batch."""
        columns = np.unique(self.column_points)
        if not isinstance(form, Gridded) or not np.array_equal(form.points, columns):
            raise ValueError("partial_fit needs every batch on the same grid. Use fit instead.")
        source = source_of(form, first=0 if self.moments is None else round(self.moments.count))
        grid = self.space.grid
        moments, sample = first_pass(source, self.axis, self.projection, grid, len(columns))
        if moments is None:
            require_finite(form)
            raise ValueError("partial_fit needs complete curves. With NaN, use fit.")
        if self.moments is not None:
            moments = self.moments.merge(moments, self.projection)
        return replace(
            self, moments=moments, sample=(self.sample and self.sample.merge(sample)) or sample
        )

    def fit(self, settings: Settings) -> Outcome:
        assert self.moments is not None
        assert self.sample is not None
        # A space in which to choose α serves a given one too.
        for name in ("penalty", "knots", *["alpha"] * (not isinstance(self.settings.alpha, str))):
            if not np.array_equal(getattr(settings, name), getattr(self.settings, name)):
                raise ValueError(
                    f"`{name}` has changed since the first batch, whose moments depend on it. "
                    "Set it back, or start again with a new model."
                )
        found = decompose_sample(SampleMoments.of(self.space, self.moments, settings), settings)
        outcome = complete_outcome(found, self.sample, self.column_points, self.axis, settings)
        if self.earlier is None:
            return outcome
        before, weights = self.earlier.fit, self.earlier.weights
        if weights is not None:
            weights = np.r_[weights, np.ones(round(self.moments.count - weights.sum()))]
        fit = replace(outcome.fit, diagnostics=replace(before.diagnostics, rough=found.rough))
        # The earlier curves are gone, and their model is the better one until more have come.
        if not isinstance(before.law, Deferred) and before.n_curves >= len(self.sample.rows):
            fit = replace(fit, law=before.law)
        return Outcome(fit, outcome.moments, weights)
