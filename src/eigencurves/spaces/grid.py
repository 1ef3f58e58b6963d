"""A grid on the unit axis: its trapezoid weights, and the splines that it can determine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from eigencurves.base import Array
from eigencurves.spaces.splines import Functions, SplineBasis, scale_rows


@dataclass(frozen=True, eq=False)
class Grid:
    """Distinct ascending `points` (m,). If `periodic` they lie in [0, 1)."""

    points: Array
    periodic: bool = False

    @cached_property
    def weights(self) -> Array:
        """Trapezoid weights: the length of the domain that is nearest to each point."""
        middles = (self._path[1:] + self._path[:-1]) / 2
        if self.periodic:
            return np.diff(middles, prepend=middles[-1] - 1)
        return np.diff(np.clip(np.concatenate([[0.0], middles, [1.0]]), 0.0, 1.0))

    @cached_property
    def is_even(self) -> bool:
        """Whether the steps are equal, up to the rounding of a printed header."""
        steps = np.diff(self._path)
        return bool(steps.max() < 1.02 * steps.min())

    def basis(self, degree: int, resolution: float = np.inf) -> SplineBasis:
        """Splines with a break about every 1 / `resolution`, but never more than the grid fixes."""
        nodes = self._nodes
        if not self.periodic:
            degree = min(degree, len(nodes) - 1)
            # Not-a-knot ends: as many functions as nodes when every other node is a break.
            skipped = degree // 2
            nodes = np.concatenate([nodes[:1], nodes[1 + skipped : -1 - skipped], nodes[-1:]])
        if np.isfinite(resolution):
            # The offset keeps a node that sits on a cell's edge from following its rounding error.
            cells = np.floor(nodes * resolution + 1e-4)
            nodes = nodes[np.concatenate([[True], cells[1:-1] > cells[:-2], [True]])]
        return SplineBasis(nodes, degree, self.periodic)

    def basis_of_hats(self) -> SplineBasis:
        """Linear splines whose coefficients are the values on the grid."""
        return SplineBasis(self._path, 1, self.periodic)

    def swing(self, basis: SplineBasis) -> csr_array | None:
        """The quadratic form ∫(f − its chord)² over the long gaps, or None if there are none.

        The trapezoid rule cannot see a spline swing across a gap. Adding this form to the norm
        holds the spline down there, and leaves the inner product with the data alone.
        """
        if not self._fillers.size:
            return None
        weights = np.gradient(self._nodes)[np.searchsorted(self._nodes, self._fillers)]
        chords = self._chords(self._fillers) @ basis.design(self.points)
        root = scale_rows(basis.design(self._fillers) - chords, np.sqrt(weights))
        return root.T @ root

    def interpolate(self, values: Array, degree: int = 3) -> Functions:
        """Splines through `values` (count, m), which cross long gaps in a straight line."""
        basis = self.basis(degree)
        nodes = self._nodes[: basis.size]
        targets = self._chords(nodes) @ values.T
        return Functions(basis, splu(basis.design(nodes).tocsc()).solve(targets).T)

    @cached_property
    def _path(self) -> Array:
        """The points, and for a period the first one again at the end."""
        return np.append(self.points, self.points[0] + 1) if self.periodic else self.points

    def _chords(self, points: Array) -> csr_array:
        """The matrix (points, m) of linear interpolation from the grid."""
        return self.basis_of_hats().design(points)

    @cached_property
    def _fillers(self) -> Array:
        """Extra nodes inside long gaps, at steps that double from each edge to the middle."""
        if self.is_even:
            return np.empty(0)
        steps = np.diff(self._path)
        around = np.pad(steps, 1, mode="wrap" if self.periodic else "edge")
        neighbour = np.minimum(around[:-2], around[2:])
        fillers = [np.empty(0)]
        for gap in np.flatnonzero((steps > 8 * neighbour) & (steps > min(6 * steps.mean(), 0.15))):
            halvings = min(int(np.log2(steps[gap] / neighbour[gap])), 10)
            shares = 0.5 ** np.arange(1, halvings + 1)
            fillers.append(self._path[gap] + steps[gap] * np.union1d(shares, 1 - shares))
        return np.concatenate(fillers)

    @cached_property
    def _nodes(self) -> Array:
        return np.union1d(self._path, self._fillers) if self._fillers.size else self._path
