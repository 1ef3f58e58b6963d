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
    `n_duplicates` is as in `Visits`.
    """

    column_points: Array
    values: NDArray[Any]
    ids: NDArray[Any] | range | None = None
    n_duplicates: int = 0

    def __len__(self) -> int:
        return len(self.values)

    def part(self, rows: slice) -> "Gridded":
        """A view of some curves, which keep their names."""
        ids = range(len(self)) if self.ids is None else self.ids
        return Gridded(self.column_points, self.values[rows], ids[rows])

    def take(self, rows: Indices) -> "Gridded":
        """A copy of some curves, which keep their names."""
        return Gridded(self.column_points, self.values[rows], _names(self.ids, rows))

    def joined(self, other: "Gridded") -> "Gridded":
        """These curves and then the `other` ones on the same points, without their names."""
        return Gridded(self.points, np.vstack([self.rows(slice(None)), other.rows(slice(None))]))

    @cached_property
    def counts(self) -> Indices:
        """The number of measurements of each curve, (n,)."""
        gaps = [np.isnan(self.values[rows]).sum(axis=1) for rows in self.blocks()]
        return len(self.column_points) - np.concatenate([np.empty(0, dtype=np.intp), *gaps])

    @cached_property
    def in_order(self) -> bool:
        """Whether the columns are already at distinct, ascending points."""
        return bool((self.column_points[1:] > self.column_points[:-1]).all())

    @cached_property
    def points(self) -> Array:
        """The distinct points (m,), ascending."""
        return self.column_points if self.in_order else np.unique(self.column_points)

    def rows(self, which: slice | Indices) -> NDArray[Any]:
        """Some curves on `points`, (rows, m), with the values at a repeated point averaged."""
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
        step = max(-(-cells // len(self.column_points)), 32)
        return [slice(start, start + step) for start in range(0, len(self), step)]

    def to_visits(self) -> "Visits":
        """Every measurement that is not NaN, as visits."""
        require_finite(self)
        order = self._runs[0]
        values = self.values.take(order, axis=1)
        rows, columns = np.nonzero(~np.isnan(values))
        offsets = np.searchsorted(rows, np.arange(len(self) + 1))
        measured = values[rows, columns].astype(np.float64)
        points = self.column_points[order][columns]
        return Visits(offsets, points, measured, self.ids, self.n_duplicates)

    @cached_property
    def _runs(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.column_points, kind="stable")
        return order, np.searchsorted(self.column_points[order], self.points)


@dataclass(frozen=True, eq=False)
class Visits:
    """Curves that each have their own points.

    Curve i has the finite measurements `offsets[i]:offsets[i + 1]` of the flat `points` and
    `values`, in ascending order of the points, which may repeat. `ids` (n,) name the curves.
    `n_duplicates` exact copies of a record were dropped on reading; a subset does not keep count.
    """

    offsets: Indices
    points: Array
    values: Array
    ids: NDArray[Any] | range | None = None
    n_duplicates: int = 0

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def counts(self) -> Indices:
        """The number of measurements of each curve, (n,)."""
        return np.diff(self.offsets)

    def take(self, rows: Indices) -> "Visits":
        """A copy of some curves, which keep their names."""
        counts = self.counts[rows]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        source = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], counts)
        return Visits(offsets, self.points[source], self.values[source], _names(self.ids, rows))

    def part(self, rows: slice) -> "Visits":
        """A range of the curves, which keep their names."""
        return self.take(np.arange(*rows.indices(len(self))))

    def joined(self, other: "Visits") -> "Visits":
        """These curves and then the `other` ones, without their names."""
        offsets = np.r_[self.offsets, other.offsets[1:] + len(self.points)]
        return Visits(offsets, np.r_[self.points, other.points], np.r_[self.values, other.values])

    def blocks(self, cells: int = 2**17) -> list[slice]:
        """Row ranges of about `cells` measurements each."""
        step = max(cells * len(self) // max(len(self.points), 1), 1)
        return [slice(start, start + step) for start in range(0, len(self), step)]

    def to_visits(self) -> "Visits":
        """Itself, so that either form can be asked for its visits."""
        return self

    @cached_property
    def owners(self) -> Indices:
        """The curve that each measurement belongs to, (measurements,)."""
        return np.repeat(np.arange(len(self)), self.counts)


Form = Gridded | Visits


def row_ranges(n_curves: int, width: int) -> list[slice]:
    """Ranges of curves small enough to hold `width` numbers for each."""
    step = max(2**21 // width, 64)
    return [slice(start, min(start + step, n_curves)) for start in range(0, n_curves, step)]


def _names(ids: NDArray[Any] | range | None, rows: Indices) -> NDArray[Any]:
    if isinstance(ids, np.ndarray):
        return ids[rows]
    return rows if ids is None else ids.start + rows


def curve_name(form: Form | None, row: int) -> str:
    """How a message refers to one curve, of a `form` that may no longer be held."""
    if form is None:
        return f"the curve in row {row}"
    if form.ids is None or isinstance(form.ids, range):
        return f"the curve in row {row if form.ids is None else form.ids[row]}"
    name = form.ids[row]
    return f"curve {name}" if isinstance(name, int | np.integer) else f"curve {str(name)!r}"


def no_variation() -> ValueError:
    """The refusal of curves that do not differ, whichever route finds that out."""
    return ValueError("The curves are all the same, so they have no components. Check the data.")


def require_measurements(form: Form, counts: Indices) -> None:
    """Refuse curves whose `counts` (n,) of measurements include a zero."""
    if not counts.all():
        empty = np.flatnonzero(counts == 0)
        others = f", nor for {len(empty) - 1} more" if len(empty) > 1 else ""
        raise ValueError(
            f"There is no measurement for {curve_name(form, empty[0])}{others}. "
            "Remove the empty curves."
        )


def require_finite(curves: Gridded) -> None:
    """Refuse infinity, and values whose squares overflow. NaN is a gap, and passes."""
    for rows in curves.blocks():
        huge = np.abs(curves.values[rows], dtype=np.float64) > 1e150
        if huge.any():
            row, column = np.argwhere(huge)[0]
            name = curve_name(curves, rows.start + row)
            raise ValueError(
                f"There is infinity or a value over 1e150 in {name}, "
                f"column {column}. Correct it, or use NaN for a missing value."
            )
