"""Spline spaces with exact integrals, and known functions and covariances projected on them."""

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from eigencurves._moments.scatter import Scatter
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.spectral import KnotSpace
from eigencurves._spaces.splines import Functions, SplineBasis, scale_rows
from eigencurves.base import Array, Penalty, ResolutionWarning
from eigencurves.theory.checks import Kernel

Answer = TypeVar("Answer")

CELLS = (64, 128, 256, 512, 1024)
# Quintic splines get second derivatives, and so Lₖ, right on coarse breaks.
_DEGREE = 5
_NODES = _DEGREE + 1
_BLOCK_CELLS = 32


class GaussSpace(KnotSpace):
    """Splines on `cells` equal intervals, with a Gauss rule of `nodes` and `weights`."""

    def __init__(self, cells: int, periodic: bool, penalty: Penalty) -> None:
        basis = SplineBasis(np.linspace(0.0, 1.0, cells + 1), _DEGREE, periodic)
        self.cells = cells
        self.nodes, self.weights = basis.quadrature(_NODES)
        super().__init__(Grid(self.nodes, periodic), basis, penalty)
        self._integrator = scale_rows(self.design, self.weights)

    def project(self, values: Array) -> Array:
        """The coordinates of the L² projections of functions with `values` (count, nodes)."""
        return (self._integrator.T @ values.T).T @ self.modes

    def norms(self, values: Array) -> Array:
        """The L² norms of functions with `values` (..., nodes)."""
        return np.sqrt(values**2 @ self.weights)

    def misses(self, functions: Functions, finer: "GaussSpace") -> Array:
        """The L² distances from this space of `functions` that lie in a `finer` one."""
        values = functions(finer.nodes)
        modes = self.basis.design(finer.nodes) @ self.modes
        return finer.norms(values - (values * finer.weights) @ modes @ modes.T)

    def project_kernel(self, kernel: Kernel) -> Scatter:
        """A symmetric kernel in coordinates, (size, size).

        Rough processes have a kink on the diagonal, across which a Gauss rule loses its order.
        So only s < t is integrated, with a rule for triangles in the cells that the diagonal cuts.
        """
        half = self._triangles(kernel).toarray()
        cell = np.arange(len(self.nodes)) // _NODES
        for start in range(0, len(cell), _BLOCK_CELLS * _NODES):
            rows = slice(start, start + _BLOCK_CELLS * _NODES)
            values = kernel(self.nodes[rows, None], self.nodes[None, start:])
            values = values * (cell[rows, None] < cell[start:])
            half += self._integrator[rows].T @ (values @ self._integrator[start:])
        return Scatter(self.modes.T @ (half + half.T) @ self.modes)

    def _triangles(self, kernel: Kernel) -> csr_array:
        # Products of two splines and the Jacobian double the degree along t.
        upper, weights = self.basis.quadrature(2 * _NODES)
        shares, share_weights = SplineBasis(np.array([0.0, 1.0])).quadrature(_NODES)
        spans = (upper % (1 / self.cells))[:, None]
        lower = upper[:, None] - spans * shares
        weighted = kernel(lower, upper[:, None]) * weights[:, None] * spans * share_weights
        right = scale_rows(self.basis.design(upper.repeat(_NODES)), weighted.ravel())
        return self.basis.design(lower.ravel()).T @ right


gauss_space = lru_cache(maxsize=len(CELLS))(GaussSpace)


def refine(
    answer_in: Callable[[int], Answer],
    unsettled: Callable[[Answer, Answer], str | None],
    least: int = 0,
) -> tuple[Answer, Answer]:
    """The answers on two numbers of cells, from `least`, doubled until `unsettled(coarse, fine)`
    has no complaint. One that is left at the finest becomes a warning."""
    first, *others = (cells for cells in CELLS if cells >= least)
    fine = answer_in(first)
    for cells in others:
        coarse, fine = fine, answer_in(cells)
        if (complaint := unsettled(coarse, fine)) is None:
            return coarse, fine
    warnings.warn(
        f"Between {CELLS[-2]} and {CELLS[-1]} intervals, the finest resolution, {complaint}",
        ResolutionWarning,
        stacklevel=3,
    )
    return coarse, fine
