"""A covariance in a space's coordinates, and the spectrum of its half-smoothed form SCSᵀ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves._moments.scatter import LARGEST_DENSE, Scatter, leading_of_operator
from eigencurves._solver.noise import Noise
from eigencurves._spaces.banded import GridSpace
from eigencurves._spaces.space import Space
from eigencurves._spaces.spectral import KnotSpace
from eigencurves.base import Array


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance `raw`, less that of independent errors with the variances `removed` (m,).

    Noise adds `space.white_noise` to a covariance. A multiple of the identity favours no shape, so
    that much stays, at the usual `level`. The rest would bend the components towards the noisy and
    the sparse stretches of the grid, however many curves there are.
    """

    space: Space
    raw: Scatter
    removed: Array | None = None
    level: float = 0.0

    @staticmethod
    def of(space: Space, moments: Moments, noise: Noise) -> "Covariance":
        """The sample covariance, with divisor n."""
        raw, grid = moments.loads.mapped(space.coordinates).scaled(1 / moments.count), space.grid
        variances, share = noise.on(grid), float(grid.weights @ grid.weights) / grid.extent
        is_classical = grid.is_even and (noise.shape is None or isinstance(space, GridSpace))
        if is_classical or isinstance(space, KnotSpace) or noise.variance == 0:
            return Covariance(space, raw, None, noise.variance * share)
        usual = float(np.median(variances))
        # Noise whose variance is inverse to the weights is the even kind.
        even = usual if grid.is_even else usual * share / grid.weights
        return Covariance(space, raw, variances - even, usual * share)

    @property
    def is_implicit(self) -> bool:
        """Whether the corrected matrix is too large to form from a few curves on a long grid."""
        return self.removed is not None and self.raw.is_factor and self.raw.size > LARGEST_DENSE

    @cached_property
    def scatter(self) -> Scatter:
        """The corrected covariance; if that `is_implicit`, the raw one."""
        if self.removed is None or self.is_implicit:
            return self.raw
        return Scatter(self.raw.matrix() - self.space.white_noise(self.removed))

    def times(self, rows: Array) -> Array:
        """`rows` (count, size) times the corrected covariance."""
        if self.removed is None or not self.is_implicit:
            return self.scatter.times(rows)
        return self.raw.times(rows) - self.space.read(self.space.duals(rows) * self.removed)

    def leading(self, smoother: "HalfSmoother", count: int) -> tuple[Array, Array]:
        """Up to `count` eigenvalues of SCSᵀ, descending, and their eigenvectors as rows."""
        if not self.is_implicit:
            return self.scatter.mapped(smoother).leading(count)
        return leading_of_operator(
            lambda rows: smoother(self.times(smoother.back(rows))), self.space.size, count
        )


@dataclass(frozen=True, eq=False)
class HalfSmoother:
    """S at one α, on the functions that are L²-orthogonal to the rows of `earlier`, if any.

    With `size`, only so many leading coordinates are used.
    """

    space: Space
    alpha: float
    earlier: Array | None = None
    size: int | None = None

    def __call__(self, coordinates: Array) -> Array:
        return self._allowed(self.space.half_smooth(coordinates[:, : self.size], self.alpha))

    def back(self, directions: Array) -> Array:
        """The transpose, which takes eigenvectors to the coordinates of components."""
        return self.space.half_smooth_back(self._allowed(directions), self.alpha)

    def _allowed(self, rows: Array) -> Array:
        if self.earlier is None:
            return rows
        return rows - rows @ self._barred @ self._barred.T

    @cached_property
    def _barred(self) -> Array:
        assert self.earlier is not None
        return np.linalg.qr(self.space.half_smooth(self.earlier[:, : self.size], self.alpha).T)[0]
