"""The two validated forms of curves that the numerical layers accept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves.base import Array, Indices


@dataclass(frozen=True, eq=False)
class Gridded:
    """Curves on one grid.

    `values` (n, columns) is the caller's own array, of any real type and memory layout, with NaN
    for gaps; it is never copied whole or written to. `column_points` (columns,) may be in any
    order and may repeat. `ids` (n,) name the curves in messages.
    """

    column_points: Array
    values: NDArray[Any]
    ids: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def in_order(self) -> bool:
        """Whether the columns are already at distinct, ascending points."""
        return bool((self.column_points[1:] > self.column_points[:-1]).all())

    @cached_property
    def points(self) -> Array:
        """The distinct points (m,), ascending."""
        return self.column_points if self.in_order else np.unique(self.column_points)

    def rows(self, which: slice | Indices) -> NDArray[Any]:
        """Some curves on `points`, (rows, m), with the measurements at a repeated point averaged."""
        block = self.values[which]
        if self.in_order:
            return block
        order, starts = self._runs
        block = block.take(order, axis=1)
        if len(starts) == len(order):
            return block
        seen = ~np.isnan(block)
        totals = np.add.reduceat(np.where(seen, block, 0), starts, axis=1, dtype=np.float64)
        with np.errstate(invalid="ignore"):
            return totals / np.add.reduceat(seen, starts, axis=1, dtype=np.float64)

    def blocks(self, cells: int = 2**17) -> list[slice]:
        """Row ranges of about `cells` values each, so that work on one stays in the cache."""
        step = max(cells // len(self.column_points), 1)
        return [slice(start, start + step) for start in range(0, len(self), step)]

    def to_visits(self) -> "Visits":
        """Every measurement that is not NaN, as visits."""
        order = self._runs[0]
        values = self.values.take(order, axis=1)
        rows, columns = np.nonzero(~np.isnan(values))
        offsets = np.searchsorted(rows, np.arange(len(self) + 1))
        measured = values[rows, columns].astype(np.float64)
        return Visits(offsets, self.column_points[order][columns], measured, self.ids)

    @cached_property
    def _runs(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.column_points, kind="stable")
        return order, np.searchsorted(self.column_points[order], self.points)


@dataclass(frozen=True, eq=False)
class Visits:
    """Curves that each have their own points.

    Curve i has the finite measurements `offsets[i]:offsets[i + 1]` of the flat `points` and
    `values`, in ascending order of the points, which may repeat. `ids` (n,) name the curves.
    """

    offsets: Indices
    points: Array
    values: Array
    ids: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def counts(self) -> Indices:
        """The number of measurements of each curve, (n,)."""
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Indices:
        """The curve that each measurement belongs to, (measurements,)."""
        return np.repeat(np.arange(len(self)), self.counts)


Form = Gridded | Visits


def curve_name(form: Form, row: int) -> str:
    """How a message refers to one curve."""
    return f"the curve in row {row}" if form.ids is None else f"curve {str(form.ids[row])!r}"
