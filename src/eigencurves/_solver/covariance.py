"""A covariance in a space's coordinates, and the spectrum of its half-smoothed form SCSᵀ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves._moments.scatter import LARGEST_DENSE, Scatter, leading_of_operator
from eigencurves._spaces.space import Space
from eigencurves._spaces.spectral import KnotSpace
from eigencurves.base import Array


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance `raw`, less the uneven part of white noise of variance `uneven_noise`.

    Noise adds σ²N to a covariance, where N is `space.white_noise()`. The part that is a multiple
    of the identity favours no shape and stays; the rest would bend the components towards the
    sparse stretches of the grid, however many curves there are.
    """

    space: Space
    raw: Scatter
    uneven_noise: float = 0.0

    @staticmethod
    def of(space: Space, moments: Moments, noise: float) -> "Covariance":
        """The sample covariance, with divisor n."""
        raw = moments.loads.mapped(space.coordinates).scaled(1 / moments.count)
        left_alone = space.grid.is_even or isinstance(space, KnotSpace)
        return Covariance(space, raw, 0.0 if left_alone else noise)

    @cached_property
    def noise_level(self) -> float:
        """The variance that unit white noise gives the score on a typical smooth function."""
        return float(self.space.grid.weights @ self.space.grid.weights) / self.space.grid.extent

    @cached_property
    def _uneven_shares(self) -> Array:
        """Noise whose variance is inverse to the weights is the even kind; this is the rest."""
        return 1 - self.noise_level / self.space.grid.weights

    @property
    def is_implicit(self) -> bool:
        """Whether the corrected matrix is too large to form from a few curves on a long grid."""
        return self.uneven_noise > 0 and self.raw.is_factor and self.raw.size > LARGEST_DENSE

    @cached_property
    def scatter(self) -> Scatter:
        """The corrected covariance; if that `is_implicit`, the raw one, which is close to it."""
        if self.uneven_noise == 0 or self.is_implicit:
            return self.raw
        uneven = self.space.white_noise(self._uneven_shares)
        return Scatter(self.raw.matrix() - self.uneven_noise * uneven)

    def times(self, rows: Array) -> Array:
        """`rows` (count, size) times the corrected covariance."""
        if not self.is_implicit:
            return self.scatter.times(rows)
        uneven = self.space.read(self.space.duals(rows) * self._uneven_shares)
        return self.raw.times(rows) - self.uneven_noise * uneven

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
