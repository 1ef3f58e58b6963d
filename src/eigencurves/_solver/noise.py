"""The measurement noise of curves on a grid: its level from all of them, and its profile from a
sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import noise_probes, probed
from eigencurves._moments.scatter import Scatter
from eigencurves._solver.differences import Profile
from eigencurves._solver.edges import noise_edge, unequal_edge
from eigencurves._solver.noise_profile import FEWEST_POINTS, noise_profile
from eigencurves._spaces.grid import Grid
from eigencurves.base import Array


@dataclass(frozen=True, eq=False)
class Examples:
    """Some of the `curves` (n, m) on a `grid`, without gaps or wrong cells, and their `weights`."""

    curves: Array
    weights: Array
    grid: Grid

    @cached_property
    def _profile(self) -> Profile:
        curves, weights = self.curves, self.weights
        found = noise_profile(curves, weights, self.grid.points)
        if found.is_even:
            return found
        probes = probed(curves - weights @ curves / weights.sum(), noise_probes(self.grid))
        floors = _floors(Scatter.of(probes * np.sqrt(weights)[:, None]), weights.sum())[0]
        return replace(found, probed=float(floors.take(found.n_rough, mode="clip")))

    def profile(self) -> Profile:
        return self._profile


@dataclass(frozen=True, eq=False)
class Noise:
    """The mean `variance` of a measurement, and the standard error of that as a share of it.

    At each point it is that times the `shape` (m,), which has the relative `point_error`. The noise
    that a curve adds to a scatter is that times one of the `scales`, as in so many `counts` of
    curves. None stands for all alike. These come from the `profile` of a sample.
    """

    variance: float
    relative_error: float = 0.0
    shape: Array | None = None
    point_error: float = 0.0
    scales: Array | None = None
    counts: Array | None = None
    profile: Profile | None = None

    @property
    def usual(self) -> float:
        """The `variance` of the median curve."""
        scales = None if self.profile is None else self.profile.scales
        return self.variance * (1.0 if scales is None else float(np.median(scales)))

    def on(self, grid: Grid) -> Array:
        """The variance at each point, (m,)."""
        return self.variance * (np.ones(len(grid.points)) if self.shape is None else self.shape)

    def inflation(self, dimension: float) -> float:
        """How much further the curves' unequal noise reaches than noise of their mean level."""
        if self.scales is None or self.counts is None:
            return 1.0
        equal = noise_edge(self.scales @ self.counts, dimension)
        return max(unequal_edge(self.scales, self.counts, dimension) / float(equal), 1.0)


def estimate_noise(moments: Moments, profile: Callable[[], Profile]) -> Noise:
    """Of curves that have these `moments` and a sample with that `profile`."""
    found = profile()
    if len(moments.mean) < FEWEST_POINTS:
        return Noise(0.0, profile=found)
    sampled = float(found.weights.sum())
    scales = found.weights * (1.0 if found.scales is None else found.scales)
    counts, unseen = np.full(len(scales), moments.count / sampled), 1 - sampled / moments.count
    if unseen > 1e-9 and moments.probes.trace() > 0:
        # One very noisy curve can pass for a component, and a sample would miss it.
        loudest = moments.loudest * moments.count / moments.probes.trace()
        scales, counts = np.append(np.minimum(scales, loudest), loudest), np.append(counts, 1.0)
    # A sample may miss a slight shape. One that it shows is uncertain even if no curve is unseen.
    point_error = found.point_error * max(unseen, 0.0 if found.shape is None else 0.25) ** 0.5
    unit = Noise(1.0, 0.0, found.shape, point_error, scales, counts)
    if found.is_even:
        variance, cells = _floor(moments.probes, moments.count, unit)
    else:
        every = _floors(moments.probes, moments.count)[0].take(found.n_rough, mode="clip")
        variance = found.variance * (every / found.probed if found.probed > 0 else 1.0)
        cells = 2 * len(moments.mean) / max(found.point_error, 1e-9) ** 2
        if unseen > 1e-9:
            # The probes see few points, and where they stand in a shape only the sample can say.
            cells = (scales @ counts) ** 2 / (scales**2 @ counts) * moments.probes.size
            if found.shape is None:
                variance = every
            else:
                cells *= 1 - unseen
    return Noise(
        float(variance), float(np.sqrt(2 / cells)), found.shape, point_error, scales, counts, found
    )


def _floor(probes: Scatter, n_curves: float, noise: Noise) -> tuple[float, float]:
    """Set aside the eigenvalues that even noise could not reach, and average the rest. On a coarse
    grid the probes pick up signal too, but of low rank. Also gives the degrees of freedom."""
    floors, spectrum, rows, columns = _floors(probes, n_curves)
    # The last eigenvalue is its own floor, so one always passes.
    first = np.argmax(spectrum <= floors * noise.inflation(probes.size) * noise_edge(rows, columns))
    return floors[first], rows[first] * columns[first]


def _floors(probes: Scatter, n_curves: float) -> tuple[Array, Array, Array, Array]:
    """The mean square that is left without the first 0, 1, 2, … eigenvalues; those; and the degrees
    of freedom that are left among the curves and among the probes."""
    freedom = float(max(n_curves - 1, 1.0))
    spectrum = np.maximum(probes.eigenvalues(probes.size), 0.0)
    aside = np.arange(min(len(spectrum), int(freedom)), dtype=float)
    rows, columns = freedom - aside, probes.size - aside
    left = spectrum[::-1].cumsum()[::-1][: len(aside)]
    return left / (rows * columns), spectrum[: len(aside)], rows, columns
