"""What every space offers: orthonormal coordinates, half-smoothing, and functions."""

from abc import ABC, abstractmethod

from scipy.sparse import csr_array

from eigencurves.base import Array, Penalty
from eigencurves.spaces.grid import Grid
from eigencurves.spaces.splines import Functions, SplineBasis, scale_rows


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
        self.reader = scale_rows(self.design, grid.weights)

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
        return self.values(coordinates) * self.grid.weights

    def functions(self, coordinates: Array) -> Functions:
        """The functions, ready to be evaluated anywhere."""
        return Functions(self.basis, self.coefficients(coordinates))

    def white_noise(self) -> Array:
        """The covariance (size, size) of the coordinates of unit white noise on the grid."""
        return self.coordinates(self.coordinates((self.reader.T @ self.reader).toarray()).T)

    def _gram(self) -> csr_array:
        """The Gram matrix of the basis under the trapezoid rule."""
        gram = self.design.T @ self.reader
        if self.grid.is_even and self.grid.weights.all():
            return gram
        # Points that almost coincide, or that lie beyond the domain, leave directions unseen.
        gram.setdiag(gram.diagonal() + 1e-12 / self.size)
        swing = self.grid.swing(self.basis)
        return gram if swing is None else gram + swing
