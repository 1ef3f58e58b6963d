"""Recognising whether a table is wide, long, or has its curves in columns."""

import re

from eigencurves.inputs.files import words
from eigencurves.inputs.files.header import Column, Header, is_count, is_monotone
from eigencurves.inputs.files.labels import Series, find_series
from eigencurves.inputs.files.long import looks_long, plan_long
from eigencurves.inputs.files.numbers import NumberStyle
from eigencurves.inputs.files.options import ReadOptions, as_names, flag
from eigencurves.inputs.files.plan import Plan
from eigencurves.inputs.files.wide import plan_columns, plan_wide, side_column

# Fewer headers such as x1, x2, x3 may be the variables of a long table.
_SURE_GRID = 8


def make_plan(header: Header, style: NumberStyle, options: ReadOptions) -> Plan:
    """The roles of the columns, or a ValueError that names the option which would settle them."""
    if options.curves_in_columns:
        return plan_columns(header, options)
    if options.layout == "long" or (options.point and options.layout is None):
        return plan_long(header, options)
    series = _header_series(header, style, options)
    if options.layout == "wide":
        return plan_wide(header, series, options)
    if not any(column.label for column in header.columns):
        raise ValueError(
            f"A table with no header needs {flag('layout')} set to wide or long, or "
            f"{flag('curves_in_columns')}."
        )
    grid = series[0] if series else None
    sure = grid and (
        grid.is_surely_axis or not grid.spelling.prefix or len(grid.places) >= _SURE_GRID
    )
    if not sure and looks_long(header):
        return plan_long(header, options)
    if not options.id and _has_curves_in_columns(header, grid):
        return plan_columns(header, options)
    return plan_wide(header, series, options) if grid else plan_long(header, options)


def _header_series(header: Header, style: NumberStyle, options: ReadOptions) -> list[Series]:
    """The series of two or more points in the header, the longest first."""
    aside = {header.named(name, "id") for name in as_names(options.id)}
    aside |= {header.named(name, "covariates") for name in as_names(options.covariates)}
    labels = ["" if column in aside else column.label for column in header.columns]

    def holds_numbers(series: Series) -> bool:
        columns = [header.columns[place] for place in series.places]
        return not series.spelling.prefix or any(len(column.numbers) for column in columns)

    found = find_series(labels, style, options.day_first)
    return [series for series in found if len(series.places) > 1 and holds_numbers(series)]


def _has_curves_in_columns(header: Header, grid: Series | None) -> bool:
    side = side_column(header)
    if (grid and (grid.is_surely_axis or side.place in grid.places)) or not _may_be_points(side):
        return False
    is_named = side.is_time or words.suggests(side.label, words.POINT)
    if grid is None:
        others = [column for column in header.columns if column is not side and column.filled]
        if any(
            words.suggests(each.label, frozenset({"id"}))
            for each in others[:20]
            if not re.search(r"\d", each.label)
        ):
            return False
        return (is_named or not side.counts_rows) and sum(
            each.is_numeric for each in others[:20]
        ) > 1
    names_curves = words.suggests(grid.spelling.prefix, words.ID)
    if grid.spelling.prefix:
        if is_named or names_curves or (side.numbers % 1).any():
            return True if is_named or not side.counts_rows else _ask(side, header, grid)
        return False
    if words.suggests(side.label, words.AXIS_ONLY) and is_count(grid.points):
        return True
    fractional = not side.label and bool((side.numbers % 1).any())
    unclear = fractional or (is_named and not words.suggests(side.label, frozenset({"year"})))
    return unclear and _ask(side, header, grid)


def _may_be_points(column: Column) -> bool:
    if words.suggests(column.label, words.ID) and not words.suggests(column.label, words.POINT):
        return False
    if column.is_numeric:
        return len(column.numbers) > 1 and is_monotone(column.numbers)
    series = find_series(column.filled[:50], NumberStyle(".,"), True)
    labelled = bool(series) and series[0].is_surely_axis and len(series[0].places) > 1
    return column.is_distinct and (column.is_time or labelled)


def _ask(side: Column, header: Header, grid: Series) -> bool:
    raise ValueError(
        f"The points may run down {side.name!r} or along the header from "
        f"{header.columns[grid.places[0]].name!r}. Use {flag('curves_in_columns')} if each column "
        f"is a curve, or set {flag('layout')} to wide if each row is."
    )
