"""Recognising whether a table is wide, long, or has its curves in columns."""

from eigencurves.inputs.files import words
from eigencurves.inputs.files.columns import Column, Header, Plan, is_count, is_monotone
from eigencurves.inputs.files.labels import Series, find_series
from eigencurves.inputs.files.long import looks_long, plan_long
from eigencurves.inputs.files.numbers import NumberStyle, is_number
from eigencurves.inputs.files.options import ReadOptions, flag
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
    aside = header.all_named(options.id) + header.all_named(options.covariates)
    labels = ["" if column in aside else column.label for column in header.columns]

    def holds_numbers(series: Series) -> bool:
        cells = (cell for place in series.places for cell in header.columns[place].cells)
        return not series.spelling.prefix or any(map(is_number, cells))

    found = find_series(labels, style, options.day_first)
    return [series for series in found if len(series.places) > 1 and holds_numbers(series)]


def _has_curves_in_columns(header: Header, grid: Series | None) -> bool:
    side = side_column(header)
    if (grid and (grid.is_surely_axis or side.place in grid.places)) or not _may_be_points(side):
        return False
    is_axis = side.is_time or not side.is_numeric or side.suggests(words.POINT)
    if grid is None:
        others = [column for column in header.columns[:20] if column is not side]
        has_ids = any(words.words(column.label)[-1:] == ["id"] for column in others)
        has_curves = sum(column.is_numeric for column in others) > 1
        return has_curves and not has_ids and (is_axis or not side.counts_rows)
    is_axis = is_axis or (side.has_fractions and not side.label)
    if prefix := grid.spelling.prefix:
        is_sure, is_possible = is_axis, words.suggests(prefix, words.ID)
    else:
        is_sure = side.suggests(words.AXIS_ONLY) and is_count(grid.points)
        is_possible = is_axis and not side.suggests({"year"})
    if is_possible and not is_sure:
        raise ValueError(
            f"The points may run down {side.name!r} or along the header from "
            f"{header.columns[grid.places[0]].name!r}. Use {flag('curves_in_columns')} if each "
            f"column is a curve, or set {flag('layout')} to wide if each row is."
        )
    return is_sure


def _may_be_points(column: Column) -> bool:
    if column.suggests(words.ID) and not column.suggests(words.POINT):
        return False
    if column.is_numeric:
        return len(column.numbers) > 1 and is_monotone(column.numbers)
    series = find_series(column.filled[:50])
    labelled = bool(series) and series[0].is_surely_axis and len(series[0].places) > 1
    return column.is_distinct and (column.is_time or labelled)
