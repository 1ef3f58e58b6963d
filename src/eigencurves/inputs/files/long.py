"""The plan for a table with one measurement a row."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from eigencurves.inputs.files import words
from eigencurves.inputs.files.columns import Column, Header, Plan
from eigencurves.inputs.files.dates import MONTHS
from eigencurves.inputs.files.labels import find_series
from eigencurves.inputs.files.options import NoCurvesError, ReadOptions, flag
from eigencurves.inputs.points import listing

_ROLES = {"id": "names the subjects", "point": "holds the points", "value": "holds the values"}


def plan_long(header: Header, options: ReadOptions) -> Plan:
    """Find the id, point and value columns by name, and else by how their cells vary."""
    ids = header.all_named(options.id)
    point = header.named(options.point) if options.point else None
    value = header.named(options.value) if options.value else None
    asked = header.all_named(options.covariates)
    given = [column for column in (*ids, point, value) if column]
    if len(set(given)) < len(given):
        raise ValueError("The id, the point and the value must be different columns.")
    free = [column for column in header.columns if column not in given + asked]
    free = [column for column in free if not column.is_unused]
    free = [column for column in free if not (column.is_row_index and column.is_distinct)]
    if len(free) + len(given) < 3:
        raise NoCurvesError(
            f"The columns {listing(free + given)} are not curves. A long "
            "table needs an id, a point and a value; a wide one has the points in its header."
        )
    ids = ids or [_one("id", _id_candidates(free) or _crossed_with_axis(free), free)]
    subjects = list(zip(*(column.cells for column in ids), strict=True))
    free = [column for column in free if column not in ids]
    # With one row a subject at the top of the file, nothing is seen to vary.
    varying = [each for each in free if _varies(each, subjects)] or free
    point = point or _one("point", _point_candidates(varying, free, subjects), free)
    free = [column for column in free if column is not point]
    value = value or _one("value", _value_candidates(varying, free), free)
    free = [column for column in free if column is not value]
    if not options.id:
        _refuse_mixed_curves(ids[0], point, free)
    return Plan("long", [value], ids, point, carried=asked + free, required=asked)


def looks_long(header: Header) -> bool:
    """Whether some column repeats as ids do, beside one that is named or filled like points."""
    columns = [column for column in header.columns if words.is_plain_name(column.label)]
    repeats = any(not column.is_distinct for column in _id_candidates(columns))
    return repeats and any(map(_is_axis, columns))


def _id_candidates(columns: list[Column]) -> list[Column]:
    usable = [column for column in columns if not column.is_unused and not _is_axis(column)]
    usable = [each for each in usable if not each.has_fractions or each.suggests({"id"})]
    named = [column for column in usable if column.suggests(words.ID)]
    # A column that numbers the rows is often called id as well.
    if named := [column for column in named if not column.is_distinct] or named:
        return _finest([column for column in named if column.suggests({"id"})] or named)
    repeating = [column for column in usable if column.filled and not column.is_distinct]
    codes = [column for column in repeating if column is columns[0] or not column.is_numeric]
    return _finest([column for column in codes if not column.suggests(words.GROUP)])


def _crossed_with_axis(columns: list[Column]) -> list[Column]:
    """Codes, years or dates whose rows never share a point, although the points repeat."""
    axes = [column for column in columns if _is_axis(column) and not column.is_distinct]
    return [
        column
        for column in columns
        if 1 < len(set(column.cells)) <= len(column.cells) / 2
        and not (column.has_fractions or column.suggests(words.GROUP | words.VALUE))
        and (column not in axes or column.suggests({"year", "date"}))
        and any(
            len(set(zip(column.cells, axis.cells, strict=True))) == len(column.cells)
            for axis in axes
        )
    ]


def _finest(columns: list[Column]) -> list[Column]:
    """The column with the most groups, if the others only group its groups; else all of them."""
    finest = max(columns, key=lambda column: len(set(column.cells)), default=None)
    if finest and not any(_varies(column, finest.cells) for column in columns):
        return [finest]
    return columns


def _point_candidates(
    varying: list[Column], free: list[Column], subjects: Sequence[Any]
) -> list[Column]:
    # Rows sorted by time may all have the same point at the top of the file.
    constant = [column for column in free if len(set(column.cells)) == 1 and len(varying) < 2]
    if named := list(filter(_is_axis, varying)) or list(filter(_is_axis, constant)):
        return _without_visit_numbers(named)
    if labelled := list(filter(_holds_headers, varying + constant)):
        return list(dict.fromkeys(labelled))
    if len(set(subjects)) == len(subjects):
        return []
    numeric = [column for column in varying if column.is_numeric]
    numeric = [column for column in numeric if not column.suggests(words.VALUE)]
    # Growth curves ascend too, so the usual order of the two columns must agree.
    return numeric[:1] if len(numeric) == 2 and _ascends(numeric[0], subjects) else numeric


def _value_candidates(varying: list[Column], free: list[Column]) -> list[Column]:
    usable = [column for column in free if column.is_numeric or not column.filled]
    named = [column for column in usable if column.suggests(words.VALUE)]
    measured = _without_visit_numbers([column for column in usable if column in varying])
    if len(named) == 1 and named[0] not in measured and measured:
        return named + measured  # An outcome with one value a subject is no curve.
    return named or measured or (free if len(free) == 1 else [])


def _without_visit_numbers(columns: list[Column]) -> list[Column]:
    def counts_visits(column: Column) -> bool:
        said = set(words.words(column.label))
        return bool(said & words.VISIT) and said & words.POINT <= words.VISIT and not column.is_time

    return [column for column in columns if not counts_visits(column)] or columns


def _one(role: str, candidates: list[Column], free: list[Column]) -> Column:
    if len(candidates) == 1:
        return candidates[0]
    names = listing(candidates or free, 8)
    message = f"It is not clear which column {_ROLES[role]}. Set {flag(role)} to one of {names}."
    if candidates:
        raise ValueError(message)
    raise NoCurvesError(
        f"{message} If each row is a curve, use --layout wide; if each column is, "
        "--curves-in-columns."
    )


def _refuse_mixed_curves(subject: Column, point: Column, others: list[Column]) -> None:
    """A subject with one curve for each variable or condition must not have them pooled."""
    visits = list(zip(subject.cells, point.cells, strict=True))
    if len(set(visits)) > 0.7 * len(visits):
        return
    for column in others:
        if 2 * len(set(column.cells)) <= len(visits) and _varies(column, visits):
            raise ValueError(
                f"Each {subject.name!r} has several rows at one point, which differ in "
                f"{column.name!r}. For a curve each, give both columns to {flag('id')}; to pool "
                f"them, give {subject.name!r} alone."
            )


def _is_axis(column: Column) -> bool:
    if column.is_time:
        return True
    is_point = column.is_numeric or all(
        re.search(r"\d", cell) or words.fold(cell) in MONTHS for cell in column.filled[:1]
    )
    return is_point and column.suggests(words.POINT) and not column.suggests({"id"})


def _holds_headers(column: Column) -> bool:
    """Whether the cells are labels such as `t0` or `Jan`, as in a wide table that was melted."""
    labels = [] if column.is_numeric else list(dict.fromkeys(column.filled))
    return any(
        len(series.places) == len(labels)
        and (series.spelling.axis_name or words.fold(column.label) in ("variable", "name", "key"))
        for series in find_series(labels)
    )


def _varies(column: Column, subjects: Sequence[Any]) -> bool:
    """Whether some subject has two different entries in `column`."""
    pairs = {pair for pair in zip(subjects, map(words.fold, column.cells), strict=True) if pair[1]}
    return len(pairs) > len({subject for subject, _ in pairs})


def _ascends(column: Column, subjects: Sequence[Any]) -> bool:
    if len(column.numbers) != len(subjects):
        return False
    rows = sorted(zip(subjects, column.numbers, strict=True), key=lambda row: row[0])
    return all(one[0] != other[0] or one[1] <= other[1] for one, other in pairwise(rows))
