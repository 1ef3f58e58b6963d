"""Adding batches of complete curves to a fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigencurves._fitting.domain import grid_of
from eigencurves._fitting.fit import Deferred, Outcome, model_of
from eigencurves._fitting.on_grid import OnGrid, first_pass, first_projection
from eigencurves._fitting.route import complete_outcome
from eigencurves._model.factors import FactorModel
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.screen import Screen
from eigencurves._solver.decomposition import (
    SampleMoments,
    Settings,
    decompose_sample,
    single_space,
)
from eigencurves._solver.differences import Profile
from eigencurves._solver.noise import Examples
from eigencurves._sources.dask_arrays import source_of
from eigencurves._sources.sample import Sample
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.space import Space
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, require_finite


@dataclass(frozen=True, eq=False)
class Incremental:
    """The moments of the batches seen so far, in a space that the `settings` fixed before the
    first, and a sample of their curves. They may go on from an `earlier` fit. Curves that are
    no longer held have left their `model` and the `profile` of their noise. The `screen` is the
    latest that found wrong cells."""

    column_points: Array
    axis: Axis
    settings: Settings
    space: Space
    projection: Projection
    moments: Moments | None = None
    sample: Sample | None = None
    model: FactorModel | None = None
    earlier: Outcome | None = None
    screen: Screen | None = None
    profile: Profile | None = None

    @staticmethod
    def start(column_points: Array, axis: Axis, settings: Settings) -> "Incremental":
        space = single_space(grid_of(axis, column_points, settings), settings)
        return Incremental(column_points, axis, settings, space, first_projection(space, settings))

    @staticmethod
    def after(earlier: Outcome) -> "Incremental":
        """Go on from a fit, in its space."""
        if (known := earlier.moments) is None:
            raise ValueError(
                "partial_fit cannot add to a loaded model or a fit of sparse curves, which do not "
                "keep their moments. Fit all the curves again."
            )
        fit, space = earlier.fit, known.space
        sample, model = (fit.law.sample, None) if isinstance(fit.law, Deferred) else (None, fit.law)
        setting = (
            fit.column_points,
            fit.axis,
            fit.settings,
            space,
            first_projection(space, fit.settings),
        )
        return Incremental(
            *setting, known.moments, sample, model, earlier, fit.screen, known.noise.profile
        )

    def add(self, form: Form) -> "Incremental":
        """These moments merged with those of one more batch."""
        columns = np.unique(self.column_points)
        if not isinstance(form, Gridded) or not np.array_equal(form.points, columns):
            raise ValueError("partial_fit needs every batch on the same grid. Use fit instead.")
        source = source_of(form, first=0 if self.moments is None else round(self.moments.count))
        moments, sample = first_pass(source, self.axis, self.projection)
        if moments is None:
            require_finite(form)
            raise ValueError("partial_fit needs complete curves. With NaN, use fit.")
        sample = sample if self.sample is None else self.sample.merge(sample)
        whole = moments if self.moments is None else self.moments.merge(moments, self.projection)
        # While the sample has every curve, the first ones are judged again by all that followed.
        if len(sample.rows) == whole.count:
            curves, whole = self._held(sample).screened(self.projection, whole)
        else:
            batch = replace(self._held(sample), source=source)
            curves, cleaned = batch.screened(self.projection, moments, whole.mean)
            if cleaned is not moments:
                whole = (
                    cleaned
                    if self.moments is None
                    else self.moments.merge(cleaned, self.projection)
                )
        return replace(self, moments=whole, sample=sample, screen=curves.screen or self.screen)

    def fit(self, settings: Settings) -> Outcome:
        assert self.moments is not None
        # A space in which to choose α serves a given one too.
        for name in ("penalty", "knots", *["alpha"] * (not isinstance(self.settings.alpha, str))):
            if not np.array_equal(getattr(settings, name), getattr(self.settings, name)):
                raise ValueError(
                    f"`{name}` has changed since the first batch, whose moments depend on it. "
                    "Set it back, or start again with a new model."
                )
        moments = SampleMoments.of(self.space, self.moments, settings, self._profile)
        found = decompose_sample(moments, settings, self._examples())
        outcome = complete_outcome(
            found, self._law, self.screen, self.column_points, self.axis, settings
        )
        if self.earlier is None:
            return outcome
        before, weights = self.earlier.fit.diagnostics, self.earlier.weights
        if weights is not None:
            weights = np.r_[weights, np.ones(round(self.moments.count - weights.sum()))]
        fit = replace(
            outcome.fit,
            diagnostics=replace(
                outcome.fit.diagnostics,
                kind=before.kind,
                converged=before.converged,
                n_duplicates=before.n_duplicates,
            ),
        )
        return Outcome(fit, outcome.moments, weights)

    @property
    def _law(self) -> FactorModel | Sample:
        """Whichever knows more curves."""
        size = 0 if self.sample is None else len(self.sample.rows)
        law = self.model if self.model and self.model.freedom + 1 >= size else self.sample
        assert law is not None
        return law

    def _profile(self) -> Profile:
        """Of the held curves, unless others were more."""
        held = 0 if self.sample is None else len(self.sample.rows)
        if self.profile is not None and len(self.profile.weights) > held:
            return self.profile
        examples = self._examples()
        assert examples is not None
        return examples.profile()

    def _examples(self) -> Examples | None:
        if self.sample is None:
            return None
        return replace(self._held(self.sample), screen=self.screen).examples

    def _held(self, sample: Sample) -> OnGrid:
        return OnGrid(source_of(sample.curves, sample.weights), self.axis, self.space.grid, sample)

    def __getstate__(self) -> dict[str, Any]:
        # A pickle gets a model in place of the curves. A lone curve is in it anyway, as the mean.
        if isinstance(law := self._law, Sample) and len(law.rows) < 2:
            return vars(self)
        model = model_of(law, self.axis, self.settings) if isinstance(law, Sample) else law
        profile = self._profile() if self.sample or self.profile else None
        return vars(self) | {"sample": None, "model": model, "profile": profile}
