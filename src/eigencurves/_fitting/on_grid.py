"""Curves on a grid as the solver reads them: with gaps filled and wrong cells taken out."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from eigencurves._fitting.domain import on_grid
from eigencurves._model.factors import FactorModel
from eigencurves._model.filling import expected_moments, filled
from eigencurves._moments.complete import chunk_moments, complete_moments, merged
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.screen import Screen
from eigencurves._solver.decomposition import (
    Decomposition,
    SampleMoments,
    Settings,
    decompose,
    first_space,
)
from eigencurves._solver.noise import Examples
from eigencurves._sources.sample import Sample, reduce_and_sample, sample_size, whole_size
from eigencurves._sources.source import Chunk, Prepared, Source
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.space import Space
from eigencurves.base import Array
from eigencurves.inputs.forms import Form


@dataclass(frozen=True, eq=False)
class OnGrid:
    """A `source` of curves in the user's units, as seen on a `grid` of the `axis`, with a `sample`
    of them if one was drawn. If they have gaps, a `model` fills them. If they have wrong cells, a
    `screen` takes those out."""

    source: Source
    axis: Axis
    grid: Grid
    sample: Sample | None = None
    model: FactorModel | None = None
    screen: Screen | None = None

    def moments(self, projection: Projection) -> Moments:
        if self.model is not None:
            unit = Prepared(self.source, self.axis.rescale)
            return expected_moments(unit, self.model, projection, self.grid)
        cropped = Prepared(self.source, partial(on_grid, self.axis, self.grid))
        if (moments := complete_moments(cropped, projection)) is None:
            raise ValueError("The curves changed while they were being read. Fit a copy of them.")
        return moments

    def moments_in(self, space: Space, settings: Settings) -> SampleMoments:
        moments = self.moments(Projection(space, screen=self.screen))
        return SampleMoments.of(space, moments, settings, self.examples.profile)

    def screened(
        self, projection: Projection, moments: Moments, mean: Array | None = None
    ) -> tuple["OnGrid", Moments]:
        """These curves and their `moments`, without any wrong cells that those give a sign of.
        A batch is judged by the `mean` of all the curves."""
        if not projection.watching:
            return self, moments
        mean = moments.mean if mean is None else mean
        if (screen := Screen.of(self.examples.curves, moments.steepest, mean)) is None:
            return self, moments
        cleaned = self.moments(Projection(projection.space, screen=screen))
        if not cleaned.wrong.count:
            return self, moments
        return replace(self, screen=screen), replace(cleaned, steepest=moments.steepest)

    def values(self, form: Form, noisy: bool = False) -> Array:
        """A few of the curves, (n, m). If `noisy`, their filled gaps look like measurements."""
        if self.model is not None:
            curves = filled(self.axis.rescale(form), self.model, self.grid, noisy)
        else:
            curves = np.asarray(on_grid(self.axis, self.grid, form).rows(slice(None)), np.float64)
        return curves if self.screen is None else self.screen.cleaned(curves)[0]

    @cached_property
    def examples(self) -> Examples:
        sample, size = self.sample, len(self.grid.points)
        if sample is None:
            sample = self.source.reduce(partial(Sample.of, size=whole_size(size)), Sample.merge)
        if len(sample.rows) == sample.size:
            sample = sample.thinned(sample_size(size))
        return Examples(self.values(sample.curves, noisy=True), sample.weights, self.grid)

    def decompose(self, settings: Settings, first: SampleMoments | None = None) -> Decomposition:
        def moments_in(space: Space) -> Moments:
            return self.moments(Projection(space, probing=False, screen=self.screen))

        first = first or self.moments_in(first_space(self.grid, settings), settings)
        return decompose(first, settings, moments_in, self.examples)


def first_projection(space: Space, settings: Settings) -> Projection:
    return Projection(space, watching=not settings.takes_curves_as_given)


def first_pass(source: Source, axis: Axis, projection: Projection) -> tuple[Moments | None, Sample]:
    """The moments of curves if they are complete on the grid, and a sample of them."""
    grid = projection.space.grid

    def work(chunk: Chunk) -> Moments | None:
        return chunk_moments(projection, replace(chunk, curves=on_grid(axis, grid, chunk.curves)))

    size = whole_size(len(grid.points))
    return reduce_and_sample(source, work, partial(merged, projection), size)
