"""Applying a plan to a table's rows, a block at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from eigencurves.base import Array, Indices
from eigencurves.inputs.files.columns import Column, Header
from eigencurves.inputs.files.header import REMARK, is_remark
from eigencurves.inputs.files.numbers import NumberStyle, is_ambiguous, is_gap, is_number
from eigencurves.inputs.files.options import flag
from eigencurves.inputs.files.source import Source
from eigencurves.inputs.files.table import Request
from eigencurves.inputs.files.words import count_statistics

_MOST_STATISTICS = 20


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of data, with their numbers in the file, `rows` (n,), and their `values` (n, m).

    `beside` has the id, point and carried columns, and `skipped` the numbers of the rows up to
    here that were totals or footnotes.
    """

    rows: Indices
    values: Array
    beside: dict[Column, pl.Series]
    skipped: list[int]


def read_blocks(source: Source, whole: bool) -> Iterator[Block]:
    """The data of `source`, without its empty rows, totals and footnotes."""
    header, plan, style = source.header, source.plan, source.style
    point = [plan.point] if plan.point else []
    quantities = [column for column in plan.carried if _is_quantity(column)]
    quantities += [column for column in point if column.is_numeric]
    numeric = {column.place for column in plan.values + quantities}
    beside = plan.ids + point + plan.carried
    known = numeric | {column.place for column in beside + plan.ignored}
    blank = [each for each in header.columns if each.place not in known and each.is_unused]
    first = next(column for column in header.columns if any(column.cells))
    start, skipped = header.start, []
    for frame in source.table.blocks(Request(start, len(header.columns), numeric, style, whole)):
        rows = np.arange(start + 1, start + 1 + len(frame))
        start += len(frame)
        remarks, empty = _rows_without_data(frame, first, plan.ids)
        remarks |= _repeats_header(frame, first, header, style)
        skipped += rows[remarks].tolist()
        if (dropped := remarks | empty).any():
            frame, rows = frame.filter(~dropped), rows[~dropped]
        for column in blank:
            texts = frame.to_series(column.place).str.strip_chars()
            numbers = np.isfinite(style.parse_all(texts))
            refuse_cells(rows, column, texts, numbers, "has no header. Add one, or remove it")
        kept = {column: frame.to_series(column.place) for column in beside}
        for column in beside:
            if column.place in numeric:
                kept[column] = pl.Series(_numbers(frame, [column], rows, style)[:, 0])
        yield Block(rows, _numbers(frame, plan.values, rows, style), kept, skipped.copy())


def join_blocks(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return Block(
        np.concatenate([block.rows for block in blocks]),
        np.concatenate([block.values for block in blocks]),
        {each: pl.concat(block.beside[each] for block in blocks) for each in blocks[0].beside},
        blocks[-1].skipped,
    )


def refuse_cells(
    rows: Indices, column: Column, cells: pl.Series, wrong: np.ndarray, problem: str
) -> None:
    """Raise for the first of a column's `cells` that is `wrong`, if any is."""
    if not wrong.any():
        return
    place = int(np.argmax(wrong))
    cell = cells[place]
    text = "" if cell is None or cell != cell else str(cell).strip()
    shown = repr(text[:60]) if text else "the empty cell"
    where = f"column {column.label!r}" if column.label else column.name
    raise ValueError(f"Row {rows[place]}, {where}: {shown} {problem}.")


def _is_quantity(column: Column) -> bool:
    """Whether a covariate is a number, and not text or a code such as 007."""
    return column.is_numeric and all(
        is_number(cell) and not re.match(r"0\d", cell) for cell in set(column.filled)
    )


def _rows_without_data(
    frame: pl.DataFrame, first: Column, ids: list[Column]
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows that are remarks, and of those that are empty."""
    remarks, empty = np.zeros((2, len(frame)), dtype=bool)
    leading = frame.to_series(first.place)
    suspect = leading.is_null()
    if leading.dtype == pl.String:
        # Ids come in runs in a long table, so few of them need a look.
        texts = leading.filter(leading.ne_missing(leading.shift()))
        if len(odd := texts.filter(texts.str.contains(rf"^\s*$|{REMARK}"))):
            suspect |= leading.is_in(odd.unique().implode())
    places = suspect.arg_true().to_numpy()
    for place, row in zip(places, frame[places].iter_rows() if len(places) else (), strict=True):
        cells = ["" if cell is None else str(cell).strip() for cell in row]
        # A row with an id of its own is data, even if its group is called "average".
        has_id = first not in ids and any(cells[column.place] for column in ids)
        empty[place], remarks[place] = all(map(is_gap, cells)), is_remark(cells) and not has_id
    if leading.dtype == pl.String:
        for place in np.flatnonzero(remarks).tolist():
            run = count_statistics(leading.slice(place, _MOST_STATISTICS))
            remarks[place : place + run] = True
    return remarks, empty


def _repeats_header(
    frame: pl.DataFrame, first: Column, header: Header, style: NumberStyle
) -> np.ndarray:
    """A mask of the copies of the header, which files joined end to end have."""
    leading = frame.to_series(first.place)
    if leading.dtype != pl.String or not first.label or is_number(first.label):
        return np.zeros(len(frame), dtype=bool)
    repeats = leading.eq_missing(first.label).to_numpy(writable=True)
    for place in np.flatnonzero(repeats).tolist():
        repeats[place] = all(
            not column.label or cell in (column.label, style.parse(column.label))
            for cell, column in zip(frame.row(place), header.columns, strict=True)
        )
    return repeats


def _numbers(
    frame: pl.DataFrame, columns: list[Column], rows: Indices, style: NumberStyle
) -> Array:
    """The cells of `columns` as numbers (rows, columns), with NaN for gaps."""
    cells = frame[:, [column.place for column in columns]]
    is_text = np.array([kind == pl.String for kind in cells.dtypes])
    if not is_text.any():
        values = cells.to_numpy().astype(np.float64, copy=False)
    else:
        values = np.empty(cells.shape, order="F")
        texts = pl.concat(cells[:, is_text].get_columns(), rechunk=True)
        values[:, is_text] = style.parse_all(texts).reshape(is_text.sum(), len(cells)).T
        if not is_text.all():
            values[:, ~is_text] = cells[:, ~is_text].to_numpy()
    if (wrong := np.isinf(values)).any():
        row, place = map(int, np.argwhere(wrong)[0])
        texts = cells.to_series(place)
        refuse_cells(rows, columns[place], texts, wrong[:, place], _problem(str(texts[row])))
    return values


def _problem(text: str) -> str:
    if is_ambiguous(text):
        return f"may have decimals or thousands. Name the decimal mark with {flag('decimal')}"
    if text.startswith("="):
        return "is a formula with no saved result. Open the file in a spreadsheet and save it"
    return "is not a finite number. Correct it, or leave the cell empty for a gap"
