"""Finding the header among a table's first rows."""

import re
from itertools import pairwise

import numpy as np

from eigencurves.inputs.files import words
from eigencurves.inputs.files.columns import SAMPLE, Column, Header, is_count, is_monotone
from eigencurves.inputs.files.dates import is_time
from eigencurves.inputs.files.numbers import is_gap, is_number, numbers_among
from eigencurves.inputs.files.options import NoCurvesError, flag
from eigencurves.inputs.files.table import Rows

_TOTAL = rf"(?i:^\s*(?:{'|'.join(words.SUMMARIES)}):?\s*$)"
_FOOTNOTE = r"^(?:#[^0-9]|```|\*)|: |(?:[^ ]+ ){4}"
REMARK = f"{_TOTAL}|{_FOOTNOTE}"


def find_header(head: Rows, header_row: int | None) -> Header:
    """Skip titles above the header and units below it; `header_row` counts from 1."""
    filled = [place for place, row in enumerate(head) if any(row)]
    if not filled:
        raise NoCurvesError("The table is empty.")
    if header_row is not None and header_row > len(head):
        raise ValueError(f"{flag('header_row')} is {header_row}, which is below the table's top.")
    start = _header_place(head, filled) + 1 if header_row is None else header_row
    labels = head[start - 1] if start else []
    below = [place for place in filled if place >= start]
    if below and labels and _holds_units(head[below[0]]):
        start = below.pop(0) + 1
    body = [head[place] for place in below]
    body = [row for row in body if row != labels] or body
    body = [row for row in body if not is_remark(row)] or [row for row in body if _width(row) > 1]
    if not body:
        raise NoCurvesError("The table has no rows of data under its header.")
    # R's write.table gives the column of row names no label.
    if labels and all(len(row) == len(labels) + 1 and row[-1] for row in body):
        labels = labels if words.suggests(labels[0], words.ID) else ["", *labels]
    width = max(len(labels), min(map(len, body)) if labels else max(map(len, body)))
    cells = zip(*(row[:width] + [""] * (width - len(row)) for row in body), strict=True)
    names = [" ".join(label.split()) for label in labels] + [""] * (width - len(labels))
    if names[0].startswith("#") and len(names[0]) > 1:  # As NumPy's savetxt writes a header.
        names[0] = names[0][1:].strip()
    columns = [Column(k, *each) for k, each in enumerate(zip(names, cells, strict=True))]
    if header_row is None and _looks_like_data(columns):
        row = _header_place(head, filled) + 1
        raise ValueError(
            f"Row {row} looks like measurements, not like a header. Set {flag('header_row')} to 0 "
            f"if the table has none, or to {row} if this is it."
        )
    return Header(columns, start)


def is_remark(row: list[str]) -> bool:
    """Whether a row is a total or a footnote, and so no data."""
    cells = [cell for cell in row if cell]
    if len(cells) == 1 and re.search(_FOOTNOTE, cells[0]):
        return True
    return bool(cells) and re.search(_TOTAL, cells[0]) is not None


def _header_place(head: Rows, filled: list[int]) -> int:
    """The first row that is about as wide as the table and does not introduce the next."""
    widest = max(_width(head[place]) for place in filled)
    for place, following in pairwise(filled):
        row, below = head[place], head[following]
        corner = next(k for k, cell in enumerate(below) if cell)
        has_empty_corner = not any(row[: corner + 1])
        if _width(row) + has_empty_corner >= 0.75 * widest and not _introduces(row, below):
            return place
    return filled[0]


def _width(row: list[str]) -> int:
    return len(row) - row.count("")


def _introduces(row: list[str], below: list[str]) -> bool:
    """Whether `row` is a title or a row of group names, with the header `below` it."""
    if row[0].startswith("#") and re.search(": |=", " ".join(row)):
        return True
    if any(map(is_number, row)) or _holds_units(below):
        return False
    repeats_names = 2 * len(set(row) - {""}) <= _width(row)
    has_data = any(is_number(cell) or is_gap(cell) or is_time(cell) for cell in below if cell)
    return repeats_names or (not has_data and _width(below) >= _width(row))


def _holds_units(row: list[str]) -> bool:
    """Whether a row has no data and no id: only blanks and text such as `kg` or `(days)`."""
    if any(is_number(cell) or is_time(cell) for cell in row):
        return False
    units = [cell for cell in row[1:] if not is_gap(cell)]
    bracketed = bool(units) and all(unit[0] in "([" for unit in units)
    return bracketed or (is_gap(row[0]) and not any(re.search(r"\d\d", unit) for unit in units))


def _looks_like_data(columns: list[Column]) -> bool:
    """Whether the labels are the first measurements of a table that has no header."""
    first = next(column for column in columns if not column.is_unused)
    if first.label and first.label in first.cells and not is_number(first.label):
        return first.cells.count(first.label) > 1 or first.cells[0] == first.label
    if not first.label or any(map(_has_role_name, columns[:SAMPLE] + columns[-3:])):
        return False
    measured = [column for column in columns[:SAMPLE] if column.is_numeric]
    if not all(is_number(column.label) or is_gap(column.label) for column in measured):
        return False
    measured = [column for column in measured if is_number(column.label)]
    labels = numbers_among([column.label for column in measured])
    if len(labels) < 2 or not is_monotone(labels):
        return bool(measured)
    is_even = np.allclose(np.diff(labels), labels[1] - labels[0], rtol=1e-3)
    # Three measurements may be evenly spaced by chance, but seldom run 0, 1, 2.
    if is_even and len(labels) + is_count(labels) > 3:
        return False
    # Points are rounder than measurements. Each digit saved has one chance in ten.
    saved = [
        np.median([_decimals(cell) for cell in column.filled[:20]]) - _decimals(column.label)
        for column in measured
    ]
    if min(saved) > 0 and sum(saved) >= 3:
        return False
    # Growth curves ascend as points do, but a row of them lies among the other rows.
    centres = np.array([np.median(column.numbers) for column in measured])
    spreads = np.array([np.ptp(column.numbers) for column in measured])
    is_typical = np.mean(abs(labels - centres) <= 2 * spreads) > 0.8
    return bool(is_typical and np.mean(np.diff(labels) * np.diff(centres) > 0) > 0.8)


def _decimals(cell: str) -> int:
    return len(digits[1]) if (digits := re.search(r"[.,](\d+)$", cell)) else 0


def _has_role_name(column: Column) -> bool:
    """Whether the label is a word such as `id` or `group`, which its own cells do not resemble."""
    roles = words.ID | words.POINT | words.GROUP
    is_named = column.suggests(roles) and words.is_plain_name(column.label)
    resembles = column.place > 0 and any(words.suggests(cell, roles) for cell in column.filled[:3])
    return is_named and not resembles and column.label not in column.cells
