"""From a source of curves on a grid to their components, with every choice made on the way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves._solver.components import Components, solve, solve_each
from eigencurves._solver.count import (
    AUTO_MOST,
    Count,
    Stop,
    check_count,
    choose_count,
    distinct_count,
    without_noise,
)
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.cross_validation import Search, choose_alpha
from eigencurves._solver.differences import Profile
from eigencurves._solver.held_out import LeaveOneOut
from eigencurves._solver.noise import Examples, Noise, estimate_noise
from eigencurves._solver.refinement import misses_detail, rough_components
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.banded import BandedSpace, heaviest_alpha
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import FIRST_SEARCH, build_space, space_for
from eigencurves._spaces.space import Space
from eigencurves._spaces.spectral import KnotSpace
from eigencurves._spaces.splines import SplineBasis, degree_for
from eigencurves._threads import serial_blas
from eigencurves.base import EPSILON, Array, Penalty
from eigencurves.inputs.forms import no_variation

# Moments take memory in the square of this, in each batch.
BATCH_RESOLUTION = 1024


@dataclass(frozen=True, eq=False)
class Settings:
    """Validated choices, on the unit axis. None stands for "auto".

    A fixed α is also kept in the user's units, since scaling it there and back would round it.
    """

    n_components: int | float | None = None
    alpha: float | Array | Literal["auto", "each"] = "auto"
    penalty: Penalty = 2
    noise: float | None = None
    knots: Array | None = None
    alpha_as_given: float | Array | None = None

    @property
    def wanted(self) -> int | float | None:
        """The count or the share asked for. A sequence of α sets a count."""
        return len(self.alpha) if isinstance(self.alpha, np.ndarray) else self.n_components

    @property
    def takes_curves_as_given(self) -> bool:
        """Whether a classical estimator is asked for, with the plain mean and every cell."""
        is_unsmoothed = not isinstance(self.alpha, str) and not np.any(self.alpha)
        return is_unsmoothed or self.noise == 0 or self.knots is not None

    def on(self, axis: Axis) -> "Settings":
        """The same choices for another domain."""
        if self.alpha_as_given is None:
            return self
        return replace(self, alpha=self.alpha_as_given / axis.alpha_scale(self.penalty))


@dataclass(frozen=True, eq=False)
class SampleMoments:
    """The moments of some curves in one space, and what follows from them before any α."""

    space: Space
    moments: Moments
    noise: Noise

    @staticmethod
    def of(
        space: Space, moments: Moments, settings: Settings, profile: Callable[[], Profile]
    ) -> "SampleMoments":
        if moments.effective_count < 1 + 1e-9:
            raise ValueError(
                "Got 1 curve (n_samples=1), but variation needs at least 2. Add curves."
            )
        given = settings.noise
        noise = estimate_noise(moments, profile) if given is None else Noise(given)
        sample = SampleMoments(space, moments, noise)
        if sample.total_variance <= sample.floor:
            raise no_variation()
        return sample

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance.of(self.space, self.moments, self.noise)

    @cached_property
    def total_variance(self) -> float:
        """The mean squared L² distance of a curve from the mean."""
        raw = self.covariance.raw
        if isinstance(self.space, KnotSpace):
            return raw.trace()
        pointwise = self.moments.squares / self.moments.count
        return max(self.space.total_variance(pointwise, raw.times), raw.trace())

    @cached_property
    def floor(self) -> float:
        """The variance of the rounding error in values the size of the mean."""
        return float((2 * EPSILON * np.abs(self.moments.mean).max()) ** 2)

    def spectrum(self, count: int) -> Array:
        """The largest eigenvalues without noise or smoothing; 0 if noise hides them."""
        found, level = self.covariance.scatter.eigenvalues(count), self.covariance.level
        found = without_noise(found, level, self.space.size / self.moments.count)
        return np.append(found, np.zeros(count - len(found)))

    @cached_property
    def distinct(self) -> int:
        """The number of directions that can be told from noise."""
        return distinct_count(self.covariance, self.moments.count, self.noise, AUTO_MOST + 1)

    def leave_one_out(self, examples: Examples | None) -> LeaveOneOut:
        """The `examples` serve if they are all the curves. In even noise they would add only chance
        to the Gaussian answer, and one of two curves leaves no component."""
        count = self.moments.count
        if examples is not None and (count < 3 or examples.weights.sum() < (1 - 1e-9) * count):
            examples = None
        if examples is not None and examples.profile().is_even:
            return LeaveOneOut(self.covariance, self.moments, Noise(self.noise.variance))
        return LeaveOneOut(self.covariance, self.moments, self.noise, examples)

    def count(self, settings: Settings) -> Count:
        """The number of components that the settings ask for."""
        wanted = settings.wanted
        if not isinstance(wanted, int):
            n_curves, total = self.moments.count, self.total_variance
            return choose_count(self.covariance, n_curves, total, self.noise, wanted, self.distinct)
        check_count(wanted, self.moments.count)
        return Count(wanted, "given")


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Components, with the sample that they were found in. `rough` is the first, if any, for which
    cross-validation wanted more resolution than there is."""

    sample: SampleMoments
    components: Components
    stop: Stop
    rough: int | None = None


@serial_blas()
def decompose(
    sample: SampleMoments,
    settings: Settings,
    moments_in: Callable[[Space], Moments],
    examples: Examples,
) -> Decomposition:
    """Fit curves from their moments in the `first_space`, which is enough for a fixed α.
    `moments_in` reads them again.

    To choose α, the space is refined until it holds what matters. The components are then found
    as if that α had been given, so that giving it repeats the fit.
    """

    def read(space: Space, known: SampleMoments) -> SampleMoments:
        if known.space is space:
            return known
        return SampleMoments(
            space, replace(known.moments, loads=moments_in(space).loads), known.noise
        )

    if settings.knots is not None or not isinstance(settings.alpha, str):
        return decompose_sample(sample, settings, examples)
    resolution = max(FIRST_SEARCH, _least_size(settings))
    grid = sample.space.grid
    finest = grid.basis(degree_for(settings.penalty)).size
    while True:
        counted = sample.count(settings)
        count = min(counted.kept, sample.space.size)
        searches = _search(sample, count, settings, examples)
        alphas = np.array([search.alpha for search in searches])
        wanted = min(2 * sample.space.size, finest)
        if sample.space.size == finest or not misses_detail(
            sample.covariance,
            sample.total_variance,
            sample.noise,
            count,
            alphas.min(),
            examples,
        ):
            break
        while grid.basis(sample.space.basis.degree, resolution).size < wanted:
            resolution *= 3
        sample = read(build_space(grid, settings.penalty, resolution), sample)
    if isinstance(settings.n_components, float):
        # The space of a heavy α could be too coarse to hold a high share.
        settings = replace(settings, n_components=count)
    space = space_for(grid, settings.penalty, alphas.min(), _least_size(settings), sample.space)
    if isinstance(space, BandedSpace):
        # Beside a very rough component, a very smooth one gets less smoothing than it could take.
        alphas = np.minimum(alphas, 0.9 * heaviest_alpha(space.basis, settings.penalty))
    chosen = alphas if settings.alpha == "each" else float(alphas[0])
    final = read(space, sample)
    if settings.wanted is None and settings.alpha == "auto":
        counted = final.count(settings)
    return _solved(final, counted, chosen, searches)


def first_space(grid: Grid, settings: Settings) -> Space:
    """The space of the first pass over curves that can be read again."""
    if settings.knots is not None or not isinstance(settings.alpha, str):
        return single_space(grid, settings)
    return build_space(grid, settings.penalty, max(FIRST_SEARCH, _least_size(settings)))


def single_space(grid: Grid, settings: Settings) -> Space:
    """The space for curves that are read only once."""
    if settings.knots is not None:
        basis = SplineBasis(settings.knots, degree_for(settings.penalty), grid.periodic)
        return KnotSpace(grid, basis, settings.penalty)
    if isinstance(settings.alpha, str):
        resolution = np.inf if len(grid.points) <= BATCH_RESOLUTION else BATCH_RESOLUTION
        return build_space(grid, settings.penalty, resolution)
    return space_for(grid, settings.penalty, settings.alpha, _least_size(settings))


@serial_blas()
def decompose_sample(
    sample: SampleMoments, settings: Settings, examples: Examples | None
) -> Decomposition:
    """Fit moments in the space that they are in."""
    if not isinstance(settings.alpha, str):
        return _solved(sample, sample.count(settings), settings.alpha, [])
    count = sample.count(settings)
    searches = _search(sample, min(count.kept, sample.space.size), settings, examples)
    alphas = np.array([search.alpha for search in searches])
    chosen = alphas if settings.alpha == "each" else float(alphas[0])
    return _solved(sample, count, chosen, searches)


def _least_size(settings: Settings) -> int:
    """Enough splines for the components asked for, however heavy the smoothing."""
    return 2 * settings.n_components if isinstance(settings.n_components, int) else 0


def _search(
    sample: SampleMoments, count: int, settings: Settings, examples: Examples | None
) -> list[Search]:
    curves = sample.leave_one_out(examples)
    if settings.alpha == "auto":
        return [choose_alpha(curves, count)]
    searches = []

    def alpha_of(step: int, earlier: Array | None) -> float:
        searches.append(choose_alpha(curves, 1, earlier))
        return searches[step].alpha

    solve_each(sample.covariance, alpha_of, count, sample.floor)
    return searches


def _solved(
    sample: SampleMoments, count: Count, alpha: float | Array, searches: list[Search]
) -> Decomposition:
    if isinstance(alpha, np.ndarray):
        each = alpha
        components = solve_each(sample.covariance, lambda k, _: each[k], len(each), sample.floor)
    else:
        components = solve(sample.covariance, alpha, count.kept, sample.floor)
    at_limit = any(search.at_rough_limit for search in searches)
    rough = rough_components(sample.space, components) if at_limit else []
    return Decomposition(sample, components, count.stop, min(rough, default=None))
