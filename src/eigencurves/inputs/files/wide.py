"""The plan for a table with one curve a row, or one curve a column."""

import re
from dataclasses import replace

import numpy as np

from eigencurves.inputs.files import words
from eigencurves.inputs.files.columns import Column, Header, Plan, is_monotone
from eigencurves.inputs.files.labels import Series, Spelling, continue_cycle
from eigencurves.inputs.files.numbers import is_gap, is_number
from eigencurves.inputs.files.options import NoCurvesError, ReadOptions, flag
from eigencurves.inputs.points import listing


def plan_wide(header: Header, series: list[Series], options: ReadOptions) -> Plan:
    """One curve a row, on the points that the longest of the header's `series` gives."""
    ids = header.all_named(options.id)
    asked = header.all_named(options.covariates)
    if series:
        grid = _choose_grid(header, series, options.value)
        grid = replace(grid, points=continue_cycle(grid.points, grid.spelling))
    else:
        grid = _numbered_grid([column for column in header.columns if column not in ids + asked])
    values = [header.columns[place] for place in grid.places]
    rivals = [each for each in series if options.value and each.spelling != grid.spelling]
    ignored = [header.columns[place] for each in rivals for place in each.places]
    taken = {*values, *ignored}
    others = [column for column in header.columns if column not in taken and not column.is_unused]
    ids = ids or _id_column([column for column in others if column not in asked], grid)
    carried = [column for column in others if column not in ids]
    for column in carried:
        if column not in asked and _may_be_point(column, grid):
            raise ValueError(
                f"Column {column.place + 1} holds numbers, but its header {column.label!r} is not "
                f"a point like {values[0].name!r}. Correct the header, or carry the column with "
                f"{flag('covariates')} {column.name!r}."
            )
    carried = [column for column in carried if column in asked or not column.is_row_index]
    return Plan("wide", values, ids, grid=grid, carried=carried, ignored=ignored)


def plan_columns(header: Header, options: ReadOptions) -> Plan:
    """One curve a column, beside a column of points."""
    point = header.named(options.point) if options.point else side_column(header)
    values: list[Column] = []
    ignored: list[Column] = []
    totals_end = 0
    for column in header.columns:
        if column is point or column.is_unused or (column.is_row_index and column.counts_rows):
            continue
        # One number is enough: a curve with many mistakes must not pass for a column of notes.
        is_text = column.filled and not any(map(is_number, column.filled))
        if words.fold(column.label) in words.SUMMARIES:
            run = words.count_statistics(each.label for each in header.columns[column.place :])
            totals_end = max(totals_end, column.place + max(run, 1))
        is_total = column.place < totals_end
        (ignored if is_text or is_total else values).append(column)
    if not values:
        raise NoCurvesError(f"No column beside {point.name!r} holds numbers.")
    return Plan("columns", values, point=point, ignored=ignored)


def side_column(header: Header) -> Column:
    """The first column that has content, passing over row numbers beside a named axis; or, if
    that holds measurements and no header is a point, the one column that is named like an axis."""
    filled = (column for column in header.columns if any(column.cells))
    first = next(filled)
    second = next(filled, first)
    if first.has_fractions and not is_monotone(first.numbers):
        axes = [each for each in header.columns if each.suggests(words.AXIS_ONLY)]
        if len(axes) == 1 and all(words.is_plain_name(each.label) for each in header.columns):
            return axes[0]
    is_axis = second.suggests(words.POINT) and words.is_plain_name(second.label)
    return second if first.is_row_index and first.counts_rows and is_axis else first


def _choose_grid(header: Header, series: list[Series], wanted: str | None) -> Series:
    def example(each: Series) -> str:
        return header.columns[each.places[0]].name

    if wanted:
        for each in series:
            if words.fold(wanted).strip(" _.") in (*each.spelling[1:], words.fold(example(each))):
                return each
        raise ValueError(
            f"No columns are named {wanted!r} with a point. In a wide table, {flag('value')} is "
            f"the text that headers such as {listing(map(example, series))} share."
        )
    grid, *rest = series
    if rest and len(rest[0].places) > 1 and 5 * len(rest[0].places) > len(grid.places):
        raise ValueError(
            f"The header has several series of columns, which start at {example(grid)!r} and "
            f"{example(rest[0])!r}. Choose one with {flag('value')}, or spell them all alike."
        )
    return grid


def _numbered_grid(columns: list[Column]) -> Series:
    """The columns of numbers at 0, 1, 2, …, for a header that gives no points."""
    measured = [column for column in columns if column.is_numeric and not column.suggests(words.ID)]
    places = [column.place for column in measured if column.place > 0 or not column.counts_rows]
    if len(places) < 2:
        raise NoCurvesError("A wide table needs two or more columns of numbers.")
    return Series(Spelling("position"), places, np.arange(len(places), dtype=np.float64))


def _id_column(columns: list[Column], grid: Series) -> list[Column]:
    """The column that best names the rows, if any does."""

    def could_be_id(column: Column) -> bool:
        if column.suggests(words.ID):
            # A repeated site or station is a group, where a repeated patient is still an id.
            is_sure = column.suggests({"id", "subject", "patient", "participant"})
            return is_sure or (column.is_distinct and not column.has_fractions)
        if not column.is_distinct or not all(column.cells):
            return False
        is_first = column is columns[0]
        if words.is_index(column.label):
            return is_first or bool(column.label)
        counts_up = is_first and is_monotone(column.numbers) and not column.has_fractions
        return column.place < grid.places[0] and (counts_up or not column.is_numeric)

    def merit(column: Column) -> tuple[bool, ...]:
        tells_rows_apart = column.is_distinct and not column.is_row_index
        return column.suggests({"id"}), tells_rows_apart, column.suggests(words.ID)

    candidates = [column for column in columns if any(column.cells) and could_be_id(column)]
    return sorted(candidates, key=merit, reverse=True)[:1]


def _may_be_point(column: Column, grid: Series) -> bool:
    """Whether a column of numbers outside the grid may be a point with a faulty header."""
    if not column.is_numeric or column.is_row_index:
        return False
    label, first, last = words.fold(column.label), grid.places[0], grid.places[-1]
    if is_gap(label) or label.startswith("#") or first < column.place < last:
        return True
    if column.place in (first - 1, last + 1):
        lacks_month = grid.spelling.kind == "month" and len(grid.places) < 12
        if re.search(r"\b\d", label) or (lacks_month and len(label) == 3 and label != "age"):
            return True
    stem = re.match(r"(\D*?)[\W_]*\d", label)
    return stem is not None and (stem[1] in ("", grid.spelling.prefix) or stem[1] in words.POINT)
