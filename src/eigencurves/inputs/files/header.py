"""Finding the header among a table's first rows, and describing the columns under it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from eigencurves.base import Array
from eigencurves.inputs.files import words
from eigencurves.inputs.files.dates import clock_hours, date_days
from eigencurves.inputs.files.numbers import NumberStyle, is_gap, is_number
from eigencurves.inputs.files.options import NoCurvesError, flag
from eigencurves.inputs.files.table import Rows
from eigencurves.inputs.points import listing

# A column's kind is judged from this many of its cells.
_SAMPLE = 200
_TOTAL = rf"(?i:^\s*(?:{'|'.join(words.SUMMARIES)}):?\s*$)"
_FOOTNOTE = r"^(?:#[^0-9]|```|\*)|: |(?:[^ ]+ ){4}"
REMARK = f"{_TOTAL}|{_FOOTNOTE}"


@dataclass(frozen=True, eq=False)
class Column:
    """The column at `place`, with its `label` and its first `cells`."""

    place: int
    label: str
    cells: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.label or f"column {self.place + 1}"

    @property
    def is_unused(self) -> bool:
        return not self.label and not any(self.cells)

    @property
    def is_row_index(self) -> bool:
        """Whether these are the row numbers that pandas and R write beside a table."""
        is_placed = bool(self.label) or self.place == 0
        return is_placed and words.is_index(self.label) and all(map(str.isdigit, self.filled))

    @cached_property
    def has_fractions(self) -> bool:
        some = _numbers(self.filled[:20])
        return self.is_numeric and bool((some % 1).any() or (self.numbers % 1).any())

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not is_gap(cell)]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers, so that the others are mistakes."""
        sample = self.filled[:_SAMPLE]
        return bool(sample) and 2 * sum(map(is_number, sample)) >= len(sample)

    @cached_property
    def is_time(self) -> bool:
        """Whether most cells are dates or times of day."""
        sample = self.filled[:20]
        return 2 * sum(map(_is_time, sample)) > len(sample)

    @cached_property
    def is_distinct(self) -> bool:
        return 0 < len(set(self.filled)) == len(self.filled)

    @cached_property
    def numbers(self) -> Array:
        """The cells that are numbers, good enough to compare."""
        return _numbers(self.filled)

    @property
    def counts_rows(self) -> bool:
        """Whether the cells run 0, 1, 2, … or 1, 2, 3, …"""
        return self.is_numeric and is_count(self.numbers)


@dataclass(frozen=True, eq=False)
class Header:
    """A table's `columns`, whose data begins at row index `start`."""

    columns: list[Column]
    start: int

    def all_named(self, names: str | Sequence[str] | None) -> list[Column]:
        """The columns of an option that takes one name or several."""
        return [self.named(name) for name in ([names] if isinstance(names, str) else names or ())]

    def named(self, name: str) -> Column:
        """The column that an option names, by its label in any case or as `column 3`."""
        found = [column for column in self.columns if column.label == name] or [
            column
            for column in self.columns
            if words.fold(str(name)) in (words.fold(column.label), f"column {column.place + 1}")
        ]
        if len(found) > 1:
            raise ValueError(f"Several columns are called {name!r}. Give each its own name.")
        if not found:
            names = listing((column.name for column in self.columns), 12)
            raise ValueError(f"There is no column {name!r}. The file has {names}.")
        return found[0]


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
    header = Header(
        [Column(k, *each) for k, each in enumerate(zip(names, cells, strict=True))], start
    )
    if header_row is None and _looks_like_data(header.columns):
        row = _header_place(head, filled) + 1
        raise ValueError(
            f"Row {row} looks like measurements, not like a header. Set {flag('header_row')} to 0 "
            f"if the table has none, or to {row} if this is it."
        )
    return header


def is_remark(row: list[str]) -> bool:
    """Whether a row is a total or a footnote, and so no data."""
    cells = [cell for cell in row if cell]
    if len(cells) == 1 and re.search(_FOOTNOTE, cells[0]):
        return True
    return bool(cells) and re.search(_TOTAL, cells[0]) is not None


def is_count(numbers: Array) -> bool:
    return len(numbers) > 0 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def is_monotone(numbers: Array) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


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
    has_data = any(is_number(cell) or is_gap(cell) or _is_time(cell) for cell in below if cell)
    return repeats_names or (not has_data and _width(below) >= _width(row))


def _holds_units(row: list[str]) -> bool:
    """Whether a row has no data and no id: only blanks and text such as `kg` or `(days)`."""
    if any(is_number(cell) or _is_time(cell) for cell in row):
        return False
    units = [cell for cell in row[1:] if not is_gap(cell)]
    bracketed = bool(units) and all(unit[0] in "([" for unit in units)
    return bracketed or (is_gap(row[0]) and not any(re.search(r"\d\d", unit) for unit in units))


def _looks_like_data(columns: list[Column]) -> bool:
    """Whether the labels are the first measurements of a table that has no header."""
    first = next(column for column in columns if not column.is_unused)
    if first.label and first.label in first.cells and not is_number(first.label):
        return first.cells.count(first.label) > 1 or first.cells[0] == first.label
    if not first.label or any(map(_has_role_name, columns[:_SAMPLE] + columns[-3:])):
        return False
    measured = [column for column in columns[:_SAMPLE] if column.is_numeric]
    if not all(is_number(column.label) or is_gap(column.label) for column in measured):
        return False
    measured = [column for column in measured if is_number(column.label)]
    labels = _numbers([column.label for column in measured])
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
    return (
        words.suggests(column.label, roles)
        and words.is_plain_name(column.label)
        and (
            column.place == 0 or not any(words.suggests(cell, roles) for cell in column.filled[:3])
        )
        and column.label not in column.cells
    )


def _is_time(cell: str) -> bool:
    text = words.fold(cell)
    readings = clock_hours(text), date_days(text, True, True), date_days(text, False)
    return any(reading is not None for reading in readings)


def _numbers(cells: list[str]) -> Array:
    return np.array([NumberStyle(".,").parse(cell) for cell in cells if is_number(cell)])
