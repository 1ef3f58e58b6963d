"""A symmetric matrix of sums of squares and products, kept as a factor while that is smaller."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dsyevr
from scipy.sparse.linalg import LinearOperator, eigsh

from eigencurves.base import Array

LARGEST_DENSE = 600


@dataclass(frozen=True, eq=False)
class Scatter:
    """The matrix FᵀF if `is_factor`, with F = `entries` (rank, size); else `entries` itself."""

    entries: Array
    is_factor: bool = False

    @staticmethod
    def of(rows: Array) -> "Scatter":
        """The sum of the outer products of `rows`, in whichever form is smaller."""
        return Scatter(rows, True) if len(rows) < rows.shape[1] else Scatter(rows.T @ rows)

    @property
    def size(self) -> int:
        return self.entries.shape[1]

    def matrix(self) -> Array:
        return self.entries.T @ self.entries if self.is_factor else self.entries

    def trace(self) -> float:
        entries = self.entries
        return float(np.einsum("ij,ij->", entries, entries) if self.is_factor else entries.trace())

    def __add__(self, other: "Scatter") -> "Scatter":
        if self.is_factor and other.is_factor:
            return Scatter.of(np.concatenate([self.entries, other.entries]))
        return Scatter(self.matrix() + other.matrix())

    def scaled(self, factor: float) -> "Scatter":
        return Scatter(self.entries * (factor**0.5 if self.is_factor else factor), self.is_factor)

    def mapped(self, linear: Callable[[Array], Array]) -> "Scatter":
        """The scatter of the same vectors after a linear map, which acts on rows."""
        image = linear(self.entries)
        return Scatter.of(image) if self.is_factor else Scatter(linear(image.T))

    def times(self, rows: Array) -> Array:
        """`rows` (count, size) times the matrix."""
        return (rows @ self.entries.T) @ self.entries if self.is_factor else rows @ self.entries

    def eigenvalues(self, count: int) -> Array:
        """Up to `count` of the largest eigenvalues, descending."""
        if len(self.entries) > LARGEST_DENSE:
            return _leading(self._smaller_side(), count)[0]
        return self._spectrum[:count]

    @cached_property
    def _spectrum(self) -> Array:
        return np.asarray(np.linalg.eigvalsh(self._smaller_side())[::-1], dtype=np.float64)

    def leading(self, count: int) -> tuple[Array, Array]:
        """Up to `count` of the largest eigenvalues, descending, and their eigenvectors as rows."""
        values, vectors = _leading(self._smaller_side(), count)
        if not self.is_factor:
            return values, vectors
        # QR scales to unit length, and clears small directions of the large ones' rounding error.
        return values, np.linalg.qr((vectors @ self.entries).T)[0].T

    def _smaller_side(self) -> Array:
        return self.entries @ self.entries.T if self.is_factor else self.entries


def leading_of_operator(
    times: Callable[[Array], Array], size: int, count: int
) -> tuple[Array, Array]:
    """`Scatter.leading` for a large symmetric matrix known only by its product with rows."""
    operator = LinearOperator(
        (size, size), lambda vector: times(vector.reshape(1, -1)), dtype=float
    )
    start = np.random.default_rng(0).normal(size=size)
    values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-12)
    return values[::-1], vectors.T[::-1]


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    size = len(matrix)
    if size > max(LARGEST_DENSE, 10 * count):
        return leading_of_operator(lambda rows: rows @ matrix, size, count)
    if size > max(30, 6 * count):
        values, vectors = dsyevr(matrix, range="I", il=size - count + 1, iu=size)[:2]
        values = values[:count]
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors.T[::-1][:count]
