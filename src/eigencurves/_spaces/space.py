"""What every space offers: orthonormal coordinates, half-smoothing, and functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from eigencurves._spaces.grid import Grid
from eigencurves._spaces.splines import Functions, SplineBasis, scale_rows
from eigencurves.base import Array, Penalty


class Space(ABC):
    """A space of splines, with coordinates in which the L² norm is the Euclidean one.

    Curves x on the grid are first reduced to their loads, `x @ reader`, which is sparse work, and
    `coordinates` turns loads into coordinates. Every method takes vectors as rows, (count, size).
    """

    def __init__(self, grid: Grid, basis: SplineBasis, penalty: Penalty) -> None:
        self.grid = grid
        self.basis = basis
        self.penalty = penalty
        self.size = basis.size
        self.design = basis.design(grid.points)
        nodes = self._nodes()
        self._at_nodes = self.design if nodes is grid else basis.design(nodes.points)
        self._weighted = scale_rows(self._at_nodes, nodes.weights)
        self.reader = self._weighted
        if nodes is not grid:
            self.reader = (grid.chords(nodes.points).T @ self._weighted).tocsr()

    @abstractmethod
    def coordinates(self, loads: Array) -> Array:
        """The coordinates of the curves that have these loads."""

    @abstractmethod
    def coefficients(self, coordinates: Array) -> Array:
        """The spline coefficients of the functions that have these coordinates."""

    @abstractmethod
    def half_smooth(self, coordinates: Array, alpha: float) -> Array:
        """Apply S, a square root of the smoother: SᵀS = (I + α·roughness)⁻¹."""

    @abstractmethod
    def half_smooth_back(self, directions: Array, alpha: float) -> Array:
        """Apply Sᵀ, which takes eigenvectors of SCSᵀ to the coordinates of components."""

    @abstractmethod
    def coarsen(self, coordinates: Array, size: int) -> Array:
        """Project on about `size` orthonormal directions of low frequency."""

    def active(self, alpha: float) -> int:
        """How many leading coordinates half-smoothing leaves large enough to matter."""
        return self.size

    def read(self, curves: Array) -> Array:
        """The coordinates of a few curves on the grid, (count, m)."""
        return self.coordinates((self.reader.T @ curves.T).T)

    def values(self, coordinates: Array) -> Array:
        """The functions on the grid, (count, m)."""
        return (self.design @ self.coefficients(coordinates).T).T

    def duals(self, coordinates: Array) -> Array:
        """Rows d, (count, m), such that `d @ x` is a function's inner product with the curve x."""
        return (self.reader @ self.coefficients(coordinates).T).T

    def functions(self, coordinates: Array) -> Functions:
        """The functions, ready to be evaluated anywhere."""
        return Functions(self.basis, self.coefficients(coordinates))

    def white_noise(self, variances: Array | None = None) -> Array:
        """The covariance (size, size) of the coordinates of independent errors on the grid, whose
        `variances` (m,) are 1 by default."""
        scaled = self.reader if variances is None else scale_rows(self.reader, variances)
        return self.coordinates(self.coordinates((self.reader.T @ scaled).toarray()).T)

    def noise_ceilings(self, variances: Array) -> Array:
        """Variances (size,) of independent coordinates that bound `white_noise`, at less cost."""
        return np.full(self.size, (variances * self.grid.weights).max())

    def total_variance(self, pointwise: Array, covariance_times: Callable[[Array], Array]) -> float:
        """The integral of the variances `pointwise` (m,) of curves, whose covariance in this space
        multiplies rows by `covariance_times`."""
        total = float(pointwise @ self.grid.weights)
        if self._nodes() is self.grid:
            return total
        # Across a long gap the trapezoid rule overstates the square of a straight line, by a sixth
        # of the gap times the square of its rise.
        ends = self.grid.long_gaps
        rises = self.coordinates(self.design[(ends + 1) % len(pointwise)].toarray())
        rises -= self.coordinates(self.design[ends].toarray())
        variances = np.einsum("gp,gp->g", covariance_times(rises), rises)
        return total - float(variances @ self.grid.steps[ends]) / 6

    def _nodes(self) -> Grid:
        """The grid whose trapezoid rule gives the integrals."""
        return self.grid.filled

    def _gram(self) -> csr_array:
        return self._at_nodes.T @ self._weighted

    def _ridge(self) -> float:
        """What to add to the Gram matrix's diagonal. Points that almost coincide, or that lie
        beyond the domain, leave directions that the trapezoid rule does not see."""
        return 0.0 if self.grid.is_even and self.grid.weights.min() > 1e-9 else 1e-12 / self.size
