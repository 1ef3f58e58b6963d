"""What every kind of file offers: its first rows as text, and then its cells in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from eigencurves.inputs.files.numbers import NumberStyle

Rows = list[list[str]]

# The layout is recognised from about this many cells at the top, and from at least so many rows.
HEAD_CELLS = 20_000
HEAD_ROWS = 8
MAX_COLUMNS = 200_000
MAX_BYTES_IN_MEMORY = 4 * 10**9


@dataclass(frozen=True)
class Request:
    """The rows from index `start` on, in `width` columns.

    Those that are `numeric` may come as numbers already. If the `whole` table is going to be
    held, blocks need not be small.
    """

    start: int
    width: int
    numeric: set[int]
    style: NumberStyle
    whole: bool


class Table(ABC):
    """`head` is the first rows; `size` is about the bytes that reading all of it takes."""

    head: Rows
    size: int
    separator: str | None = None

    @abstractmethod
    def blocks(self, request: Request) -> Iterator[pl.DataFrame]:
        """Every row that is asked for, empty ones too, in frames of text or numbers."""


def take_head(rows: Iterator[list[str]]) -> Rows:
    """The first of `rows`, without the spaces around their cells."""
    head, cells, full_rows, widest = [], 0, 0, 0
    for row in rows:
        if len(row) > MAX_COLUMNS:
            raise ValueError(
                f"The table has {len(row):,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer "
                "points, or load it yourself and pass the array."
            )
        head.append([cell.strip() for cell in row])
        filled = len(row) - head[-1].count("")
        # Titles and empty rows above a wide table must not use up its share.
        full_rows = 1 if filled > 10 * widest else full_rows + (filled > 1)
        cells, widest = cells + filled + 1, max(widest, filled)
        if cells > HEAD_CELLS and (full_rows >= HEAD_ROWS or len(head) > HEAD_CELLS):
            break
    return head


def text_frame(rows: Rows, start: int, width: int) -> pl.DataFrame:
    """`rows`, the first of which has index `start`, as a frame of `width` columns."""
    for number, row in enumerate(rows, start + 1):
        if len(row) != width:
            if extra := next((cell for cell in row[width:] if cell.strip()), None):
                raise ValueError(
                    f"Row {number} has more cells than the header: {extra!r} is in no column. "
                    "Remove it, or look for a separator inside a cell that is not in quotes."
                )
            row[:] = row[:width] + [""] * (width - len(row))
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pl.DataFrame([pl.Series(str(k), each, pl.String) for k, each in enumerate(columns)])
