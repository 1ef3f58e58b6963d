"""A grid on the unit axis: its trapezoid weights, and the splines that it can determine."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from eigencurves._spaces.splines import Functions, SplineBasis
from eigencurves.base import Array, Indices


@dataclass(frozen=True, eq=False)
class Grid:
    """Distinct ascending `points` (m,). If `periodic` they lie within one period.

    The `cuts` number the steps, from a point to the next, that are no part of the domain.
    """

    points: Array
    periodic: bool = False
    cuts: tuple[int, ...] = ()
    is_filled: bool = False

    @cached_property
    def weights(self) -> Array:
        """Trapezoid weights: the length of the domain that is nearest to each point."""
        middles = (self.path[1:] + self.path[:-1]) / 2
        before, after = middles.copy(), middles.copy()
        cuts = np.array(self.cuts, dtype=np.intp)
        before[cuts], after[cuts] = self.path[cuts], self.path[cuts + 1]
        if self.periodic:
            weights = before - np.r_[after[-1] - 1, after[:-1]]
        else:
            weights = np.r_[before, 1].clip(0, 1) - np.r_[0, after].clip(0, 1)
        # A point beyond the domain counts for nothing, but the components need a value there.
        return np.maximum(weights, 1e-12 / len(self.points))

    @cached_property
    def extent(self) -> float:
        """The share of the unit axis that the cuts leave."""
        return 1 - float(self.steps[list(self.cuts)].sum())

    def places(self, points: Array) -> tuple[Indices, NDArray[np.bool_]]:
        """The nearest place in the grid to each of some points, and whether it is there."""
        places = np.searchsorted((self.points[1:] + self.points[:-1]) / 2, points)
        return places, np.abs(self.points[places] - points) <= 1e-10

    def is_cut(self, points: Array) -> NDArray[np.bool_]:
        """Which points lie inside a cut."""
        steps = np.searchsorted(self.points, points) - 1
        cut = np.isin(steps % len(self.points), self.cuts)
        return cut & ~self.places(points)[1] if self.cuts else cut

    @cached_property
    def is_even(self) -> bool:
        """Whether the steps are equal, up to the rounding of a printed header."""
        return bool(self.steps.max() < 1.02 * self.steps.min())

    @cached_property
    def steps(self) -> Array:
        """The distance from each point to the next."""
        return np.diff(self.path)

    @cached_property
    def long_gaps(self) -> Indices:
        """The steps that are long for the grid and beside a neighbouring step, or very long."""
        if self.is_even or self.is_filled:
            return np.empty(0, dtype=np.intp)
        long = self.steps > min(6 * self.steps.mean(), 0.15)
        abrupt = long & (self.steps > 8 * self._shorter_neighbours)
        gaps = np.flatnonzero(abrupt | (self.steps > max(0.05, 30 * np.median(self.steps))))
        return np.setdiff1d(gaps, np.array(self.cuts, dtype=np.intp))

    def basis(self, degree: int, resolution: float = np.inf) -> SplineBasis:
        """Splines with a break about every 1 / `resolution`, but never more than the grid fixes."""
        finest = self._interpolating(degree)
        breaks = finest.breaks
        if np.isfinite(resolution):
            # The offset keeps a point on a cell's edge from following its rounding error.
            cells = np.floor(breaks * resolution + 1e-4)
            breaks = breaks[np.concatenate([[True], cells[1:-1] > cells[:-2], [True]])]
        # Two breaks that all but coincide would give a spline that rounding error decides.
        steps = np.diff(breaks)
        apart = steps[:-1] > 1e-4 * steps[1:]
        apart[-1:] &= steps[-1] > 1e-4 * steps[-2:-1]
        return replace(finest, breaks=breaks[np.concatenate([[True], apart, [True]])])

    def basis_of_hats(self) -> SplineBasis:
        """Linear splines whose coefficients are the values on the grid."""
        return SplineBasis(self.path, 1, self.periodic)

    @cached_property
    def filled(self) -> "Grid":
        """This grid with extra points in its long gaps, across which the trapezoid rule would not
        see a spline swing. Curves are taken to cross those gaps in a straight line."""
        if not self.long_gaps.size:
            return self
        points = [self.points]
        for gap in self.long_gaps:
            # Steps double from each edge of the gap to its middle.
            halvings = np.clip(int(np.log2(self.steps[gap] / self._shorter_neighbours[gap])), 2, 10)
            shares = 0.5 ** np.arange(1, halvings + 1)
            shares = np.unique([*shares, *(1 - shares), 0.375, 0.625])
            points.append(self.points[gap] + self.steps[gap] * shares)
        nodes = np.sort(np.concatenate(points))
        cuts = np.searchsorted(nodes, self.points[list(self.cuts)])
        return Grid(nodes, self.periodic, tuple(cuts.tolist()), is_filled=True)

    def chords(self, points: Array) -> csr_array:
        """The matrix (points, m) of linear interpolation from the grid."""
        return self.basis_of_hats().design(points)

    def interpolate(self, values: Array, degree: int = 3) -> Functions:
        """Splines through `values` (count, m), which cross long gaps in a straight line."""
        # Above cubic, an interpolant rings where the spacing changes sharply.
        basis = self._interpolating(degree if self.filled is self else 3)
        nodes = self.filled.points
        targets = self.chords(nodes) @ values.T
        return Functions(basis, splu(basis.design(nodes).tocsc()).solve(targets).T)

    def _interpolating(self, degree: int) -> SplineBasis:
        """As many splines as there are points, those that fill long gaps included."""
        nodes = self.filled.path
        if self.periodic:
            return SplineBasis(nodes, degree, periodic=True)
        degree = min(degree, len(nodes) - 1)
        skipped = degree // 2  # Not-a-knot ends.
        return SplineBasis(
            np.concatenate([nodes[:1], nodes[1 + skipped : -1 - skipped], nodes[-1:]]), degree
        )

    @cached_property
    def path(self) -> Array:
        """The points, and for a period the first one again at the end."""
        return np.append(self.points, self.points[0] + 1) if self.periodic else self.points

    @cached_property
    def _shorter_neighbours(self) -> Array:
        around = np.pad(self.steps, 1, mode="wrap" if self.periodic else "edge")
        return np.minimum(around[:-2], around[2:])
