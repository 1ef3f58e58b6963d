"""The plan for a table with one curve a row, or one curve a column."""

import re
from dataclasses import replace

import numpy as np

from eigencurves.inputs.files import words
from eigencurves.inputs.files.header import Column, Header
from eigencurves.inputs.files.labels import Series, Spelling, continue_cycle
from eigencurves.inputs.files.options import NoCurvesError, ReadOptions, as_names, flag
from eigencurves.inputs.files.plan import Plan
from eigencurves.inputs.points import listing


def plan_wide(header: Header, series: list[Series], options: ReadOptions) -> Plan:
    """One curve a row, on the points that the longest of the header's `series` gives."""
    ids = [header.named(name, "id") for name in as_names(options.id)]
    asked = [header.named(name, "covariates") for name in as_names(options.covariates)]
    if series:
        grid = _choose_grid(header, series, options.value)
        grid = replace(grid, points=continue_cycle(grid))
    else:
        grid = _numbered_grid([column for column in header.columns if column not in ids + asked])
    taken = set(grid.places)
    others = [column for column in header.columns if column.place not in taken]
    others = [column for column in others if column.label or any(column.cells)]
    ids = ids or _id_column([column for column in others if column not in asked])
    rivals = {
        place for each in series if options.value and len(each.places) > 1 for place in each.places
    }
    ignored = [column for column in others if column.place in rivals]
    carried = [column for column in others if column not in ids and column.place not in rivals]
    for column in carried:
        if column not in asked and _may_be_point(column, grid):
            raise ValueError(
                f"Column {column.name!r} holds numbers, but its header is not a point like "
                f"{header.columns[grid.places[0]].name!r}. Correct the header, or name the column "
                f"in {flag('covariates')}."
            )
    carried = [column for column in carried if not is_row_index(column)]
    values = [header.columns[place] for place in grid.places]
    return Plan("wide", values, ids, grid=grid, carried=carried, ignored=ignored)


def plan_columns(header: Header, options: ReadOptions) -> Plan:
    """One curve a column, beside a column of points."""
    point = header.named(options.point, "point") if options.point else side_column(header)
    others = [column for column in header.columns if column is not point and column.filled]
    others = [column for column in others if not (is_row_index(column) and column.counts_rows)]
    # A column of numbers with too many mistakes must not pass for a column of notes.
    values = [
        each
        for each in others
        if len(each.numbers) and words.fold(each.label) not in words.SUMMARIES
    ]
    values += [
        column
        for column in header.columns
        if column.label and not column.filled and column is not point and len(column.cells) > 1
    ]
    if not values:
        raise NoCurvesError(f"No column beside {point.name!r} holds numbers.")
    values.sort(key=lambda column: column.place)
    kept = set(values)
    return Plan(
        "columns", values, point=point, ignored=[each for each in others if each not in kept]
    )


def side_column(header: Header) -> Column:
    """The first column that has content, passing over row numbers beside a named axis."""
    first, second, *_ = [
        *(column for column in header.columns if column.filled),
        *header.columns * 2,
    ]
    is_axis = words.suggests(second.label, words.POINT) and not re.search(r"\d", second.label)
    return second if is_row_index(first) and first.counts_rows and is_axis else first


def is_row_index(column: Column) -> bool:
    return words.is_index(column.label) and all(cell.isdigit() for cell in column.filled)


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
    places = [
        column.place
        for column in columns
        if column.is_numeric
        and not words.suggests(column.label, words.ID)
        and not (column.place == 0 and column.counts_rows)
    ]
    if len(places) < 2:
        raise NoCurvesError("A wide table needs two or more columns of numbers.")
    return Series(Spelling("position"), places, np.arange(len(places), dtype=np.float64))


def _id_column(columns: list[Column]) -> list[Column]:
    """The column that best names the rows, if any does."""

    def merit(column: Column) -> tuple[bool, bool, bool, bool]:
        named = words.suggests(column.label, words.ID)
        is_text = not column.is_numeric
        is_key = column.place == 0 and all(cell.isdigit() for cell in column.filled)
        is_key &= column.counts_rows or not words.suggests(column.label, frozenset({"age"}))
        complete = all(column.cells)
        fits = named or (
            complete and column.is_distinct and (is_text or is_key or is_row_index(column))
        )
        is_note = is_text and column.place > columns[0].place + 2
        exact = "id" in words.words(column.label)
        return (
            fits and (named or not is_note or words.is_index(column.label)),
            exact,
            column.is_distinct and not is_row_index(column),
            named,
        )

    best = max((column for column in columns if any(column.cells)), key=merit, default=None)
    return [best] if best and merit(best)[0] else []


def _may_be_point(column: Column, grid: Series) -> bool:
    """Whether a column of numbers outside the grid may be a point with a faulty header."""
    if not column.is_numeric or (is_row_index(column) and (column.label or column.place == 0)):
        return False
    if not column.label or grid.places[0] < column.place < grid.places[-1]:
        return True
    label, prefix = words.fold(column.label), grid.spelling.prefix
    if grid.spelling.kind == "month" and column.place in (grid.places[0] - 1, grid.places[-1] + 1):
        return len(label) == 3 and len(grid.places) < 12 and label != "age"
    stem = re.match(r"(\D*?)[\W_]*\d", label)
    return stem is not None and (stem[1] in ("", prefix) or stem[1] in words.POINT)
