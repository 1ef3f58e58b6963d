"""Grouping measurements by subject, and choosing rows of the validated forms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded, Visits

# Curves count as being on a grid when they fill this share of its cells.
GRID_SHARE = 0.5


def as_column(values: Any, name: str, length: int | None = None) -> NDArray[Any]:
    """`values` as a one-dimensional array, with text held as objects."""
    column = np.asarray(values)
    if column.dtype.kind in "UT":
        column = np.asarray(values, dtype=object)
    if column.ndim != 1 or length not in (None, len(column)):
        wanted = "be one-dimensional" if length is None else f"have shape ({length},)"
        raise ValueError(f"`{name}` must {wanted}, but its shape is {column.shape}.")
    return column


def as_numbers(values: Any) -> NDArray[Any]:
    """Measurements as a real array, with NaN for gaps. A real array is not copied."""
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(np.float64), np.nan)
    array = np.asarray(values)
    if array.dtype.kind in "fiu":
        return array
    if array.dtype.kind in "cmM":
        raise ValueError(f"Values must be real numbers, but these are {array.dtype}.")
    try:
        return np.where(is_missing(array), np.nan, array.astype(object)).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Values must be numbers, with NaN for a gap: {error}.") from None


def is_missing(column: NDArray[Any]) -> NDArray[np.bool_]:
    """Where an array holds None, NaN, NaT, pandas' NA or empty text."""
    if column.dtype.kind != "O":
        return column != column
    if set(map(type, column.flat)) == {str}:
        return column == ""
    flags = [
        not item if isinstance(item, str) else str(item) in ("None", "nan", "NaT", "<NA>")
        for item in column.flat
    ]
    return np.array(flags, dtype=bool).reshape(column.shape)


def number_subjects(ids: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The distinct ids (n,) in order of first appearance, and each entry's place among them."""
    seen: dict[Any, int] = {}
    firsts = np.fromiter(map(seen.setdefault, ids.tolist(), range(len(ids))), np.intp, len(ids))
    is_first = firsts == np.arange(len(ids))
    distinct, owners = ids[is_first], (np.cumsum(is_first) - 1)[firsts]
    refuse_missing_ids(is_missing(distinct)[owners])
    return distinct, owners


def refuse_missing_ids(missing: NDArray[np.bool_]) -> None:
    if missing.any():
        raise ValueError(
            f"The id at position {np.argmax(missing)} is missing. Fill it in, or drop that row."
        )


def group_visits(
    n_curves: int, owners: Indices, points: Array, values: Array, ids: NDArray[Any] | None
) -> Visits:
    """Sort flat measurements by owner and point, leaving out NaN and exact duplicates."""
    if not (seen := ~np.isnan(values)).all():
        owners, points, values = owners[seen], points[seen], values[seen]
    same_owner = owners[1:] == owners[:-1]
    if (owners[1:] < owners[:-1]).any() or (same_owner & (points[1:] < points[:-1])).any():
        # One integer key sorts several times as fast as a sort by two keys.
        ranks = np.empty(len(points), dtype=np.int64)
        ranks[np.argsort(points)] = np.arange(len(points))
        order = np.argsort(owners.astype(np.int64) * len(points) + ranks)
        owners, points, values = owners[order], points[order], values[order]
    if len(copies := _duplicates(owners, points, values)):
        kept = np.delete(np.arange(len(values)), copies)
        owners, points, values = owners[kept], points[kept], values[kept]
    offsets = np.searchsorted(owners, np.arange(n_curves + 1))
    return Visits(offsets, points, values, ids, len(copies))


def _duplicates(owners: Indices, points: Array, values: Array) -> Indices:
    """The records that repeat another, among those sorted by owner and point."""
    # Few records share a visit, so only those are sorted by value too.
    tied = np.flatnonzero((owners[1:] == owners[:-1]) & (points[1:] == points[:-1]))
    rows = np.union1d(tied, tied + 1)
    keys = np.array([values[rows], points[rows], owners[rows]])
    order = np.lexsort(keys)
    return rows[order[1:][(keys[:, order[1:]] == keys[:, order[:-1]]).all(axis=0)]]


def on_common_grid(visits: Visits) -> Gridded | None:
    """The wide form of `visits`, if they fill most of one grid and never repeat a point."""
    grid = np.unique(visits.points)
    if not len(grid) or len(visits.points) < GRID_SHARE * len(visits) * len(grid):
        return None
    if ((np.diff(visits.points) == 0) & (np.diff(visits.owners) == 0)).any():
        return None
    values = np.full((len(visits), len(grid)), np.nan)
    values[visits.owners, np.searchsorted(grid, visits.points)] = visits.values
    return Gridded(grid, values, visits.ids, visits.n_duplicates)


def take_rows(form: Form, rows: Indices, ids: NDArray[Any]) -> Form:
    """The curves in `rows` under the names `ids`; row -1 gives a curve with no measurement."""
    absent = rows < 0
    if isinstance(form, Gridded):
        values = form.values[rows]
        if absent.any():
            values = np.where(absent[:, None], np.nan, values)
        return Gridded(form.column_points, values, ids)
    present = form.take(rows[~absent])
    offsets = present.offsets[np.concatenate([[0], np.cumsum(~absent)])]
    return Visits(offsets, present.points, present.values, ids)


def per_subject(
    name: str, column: NDArray[Any], owners: Indices, ids: NDArray[Any], codes: Array | None = None
) -> NDArray[Any]:
    """The one value (n,) that `column` has for each subject, ignoring missing entries.

    `codes` are numbers that stand for the entries, and are quicker to compare than text.
    """
    keys = column if codes is None else codes
    known = np.flatnonzero(~is_missing(keys))
    source = np.empty(len(ids), dtype=np.intp)
    source[owners] = np.arange(len(owners))
    source[owners[known]] = known
    differs = keys[known] != keys[source[owners[known]]]
    if differs.any():
        row = known[np.argmax(differs)]
        raise ValueError(
            f"Covariate {name!r} must have one value a subject, but {str(ids[owners[row]])!r} has "
            f"both {column[row]} and {column[source[owners[row]]]}. Correct it, or leave it out."
        )
    return column[source]
