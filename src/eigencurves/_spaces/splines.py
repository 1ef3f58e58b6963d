"""B-spline bases on the unit axis, and functions expanded in them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from eigencurves._spaces.axis import penalty_order
from eigencurves.base import Array, Indices, Penalty

_gauss_legendre = cache(np.polynomial.legendre.leggauss)


def degree_for(penalty: Penalty) -> int:
    """The lowest odd degree, cubic at least, whose penalised derivative is continuous."""
    return 3 if penalty_order(penalty) <= 2 else 5


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """B-splines on ascending `breaks`, which include both ends.

    A periodic basis needs breaks that span a length of 1. Any other goes on in a straight line
    beyond its ends.
    """

    breaks: Array
    degree: int = 3
    periodic: bool = False

    @property
    def size(self) -> int:
        return len(self.breaks) - 1 + (0 if self.periodic else self.degree)

    @cached_property
    def banded_order(self) -> Indices:
        """Taking functions from both ends in turn makes a cyclic band an ordinary one."""
        index = np.arange(self.size)
        folded = np.where(index % 2, self.size - 1 - index // 2, index // 2)
        return folded if self.periodic else index

    @cached_property
    def centres(self) -> Array:
        """Where each function acts (size,), on an axis from 0 to 1 with equal pieces. Coefficients
        that are a smooth function of these give a spline that is as smooth, up to the ends."""
        if self.periodic:
            return (np.arange(self.size) + 0.5) / self.size
        knots = np.arange(self.size)[:, None] - np.arange(self.degree)
        return (knots / (len(self.breaks) - 1)).clip(0, 1).mean(axis=1)

    @cached_property
    def top_frequency(self) -> float:
        """The highest angular frequency that the basis shows anywhere."""
        span = min(2, len(self.breaks) - 1)
        return float(np.pi * span / (self.breaks[span:] - self.breaks[:-span]).min())

    def design(self, points: Array, derivative: int = 0, scales: Array | None = None) -> csr_array:
        """A derivative of each basis function at each point, (points, size), times the points'
        `scales` if any."""
        first, last = self.breaks[0], self.breaks[-1]
        inside = first + (points - first) % 1.0 if self.periodic else np.clip(points, first, last)
        width = self.degree + 1
        if derivative > self.degree:
            return csr_array((len(points), self.size))
        values = self._interleaved(inside, derivative)
        if not self.periodic and (beyond := np.flatnonzero(inside != points)).size:
            if derivative == 0:
                slopes = self._interleaved(inside[beyond], 1)
                values[beyond] += (points - inside)[beyond, None] * slopes
            elif derivative > 1:
                values[beyond] = 0.0
        if scales is not None:
            values *= scales[:, None]
        interval = np.searchsorted(self.breaks[1:-1], inside, side="right")
        starts = np.arange(len(self.breaks) - 1)[:, None]
        columns = (starts + (np.arange(width) - starts) % width) % self.size
        pointers = np.arange(0, values.size + 1, width)
        entries = (values.ravel(), columns.take(interval, axis=0).ravel(), pointers)
        return csr_array(entries, shape=(len(points), self.size))

    def combine(self, coefficients: Array, points: Array, derivative: int) -> Array:
        """`coefficients @ design.T`, without the matrix if the points are between the ends."""
        inside = (points >= self.breaks[0]) & (points <= self.breaks[-1])
        if derivative or not (len(coefficients) and inside.all()):
            return (self.design(points, derivative) @ coefficients.T).T
        wrapped = coefficients.T[np.arange(len(self._interleaved.c)) % self.size]
        return BSpline.construct_fast(self._interleaved.t, wrapped, self.degree)(points).T

    def quadrature(self, count: int) -> tuple[Array, Array]:
        """Nodes and weights of the Gauss rule with `count` nodes between each two breaks."""
        nodes, weights = _gauss_legendre(count)
        halves = np.diff(self.breaks)[:, None] / 2
        return (self.breaks[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()

    def gram(self) -> csr_array:
        """The exact integrals of products of two basis functions, (size, size)."""
        nodes, weights = self.quadrature(self.degree + 1)
        root = self.design(nodes, 0, np.sqrt(weights))
        return root.T @ root

    def penalty_root(self, penalty: Penalty) -> csr_array:
        """A matrix D, (rows, size), such that ‖Dc‖² is the exact roughness of coefficients c."""
        if penalty == "harmonic":
            nodes, weights = self.quadrature(self.degree)
            roots = np.sqrt(weights)
            return self.design(nodes, 3, roots) + self.design(nodes, 1, (2 * np.pi) ** 2 * roots)
        nodes, weights = self.quadrature(max(self.degree - penalty, 0) + 1)
        return self.design(nodes, penalty, np.sqrt(weights))

    def unpenalised(self, penalty: Penalty) -> int:
        """The dimension of the functions that have no roughness."""
        free = 1 if self.periodic and penalty != "harmonic" else penalty_order(penalty)
        return min(free, self.size)

    @cached_property
    def _interleaved(self) -> BSpline:
        """Sums of every (degree + 1)-th B-spline. At any point each sum has one non-zero term, so
        a single evaluation gives all the basis functions that matter there."""
        count = len(self.breaks) - 1
        index = np.arange(-self.degree, count + self.degree + 1)
        if self.periodic:
            knots = self.breaks[index % count] + index // count
        else:
            knots = self.breaks[np.clip(index, 0, count)]
        width = self.degree + 1
        selectors = np.eye(width)[np.arange(count + self.degree) % width]
        return BSpline.construct_fast(knots, selectors, self.degree)


@dataclass(frozen=True, eq=False)
class Functions:
    """Several splines, with `coefficients` (count, basis.size)."""

    basis: SplineBasis
    coefficients: Array

    def __len__(self) -> int:
        return len(self.coefficients)

    def __getitem__(self, rows: slice) -> "Functions":
        return Functions(self.basis, self.coefficients[rows])

    def mixed(self, matrix: Array) -> "Functions":
        """The combinations that the rows of `matrix` give."""
        return Functions(self.basis, matrix @ self.coefficients)

    def __call__(self, points: Array, derivative: int = 0) -> Array:
        """The values at points of the unit axis, (count, points)."""
        return self.basis.combine(self.coefficients, points, derivative)


def scale_rows(matrix: csr_array, factors: Array) -> csr_array:
    """Multiply each row of a sparse matrix by its factor."""
    entries = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return csr_array((entries, matrix.indices, matrix.indptr), shape=matrix.shape)
