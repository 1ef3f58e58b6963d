"""Opening a file and settling how to read it, from its first rows alone."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from eigencurves.inputs.files.columns import Column, Header, Plan
from eigencurves.inputs.files.header import find_header
from eigencurves.inputs.files.layout import make_plan
from eigencurves.inputs.files.numbers import NumberStyle, find_style
from eigencurves.inputs.files.options import NoCurvesError, ReadOptions, flag
from eigencurves.inputs.files.parquet import ParquetTable
from eigencurves.inputs.files.table import Table
from eigencurves.inputs.files.text import TextTable
from eigencurves.inputs.files.workbook import read_sheets
from eigencurves.inputs.points import listing

_UNSUPPORTED = {".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip", ".json", ".npy", ".npz", ".mat"}
_UNSUPPORTED |= {".rds", ".rda", ".rdata", ".sav", ".dta", ".pdf", ".docx", ".html"}


@dataclass(frozen=True, eq=False)
class Source:
    """A table with its interpretation. `options` are the user's, and the sheet that was chosen."""

    table: Table
    header: Header
    plan: Plan
    style: NumberStyle
    options: ReadOptions


def open_source(file: str | os.PathLike[str], options: ReadOptions) -> Source:
    path = Path(file).expanduser()
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise ValueError(f"{str(path)!r} {problem}. Give the path of a CSV, xlsx or Parquet file.")
    if not path.stat().st_size:
        raise ValueError(f"{path.name!r} is empty.")
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise ValueError(f"A {suffix} file cannot be read. Save the table as CSV, xlsx or Parquet.")
    if suffix in (".xlsx", ".xlsm"):
        return _open_workbook(path, options)
    if options.sheet is not None:
        raise ValueError(f"{path.name!r} is no workbook, so leave out {flag('sheet')}.")
    if suffix in (".parquet", ".pq"):
        return _interpret(ParquetTable(path), options, header_row=1)
    return _interpret(TextTable(path, options), options, options.header_row)


def _open_workbook(path: Path, options: ReadOptions) -> Source:
    """The one sheet that holds curves."""
    sheets = read_sheets(path, options.sheet)
    outcomes: dict[str, Source | ValueError] = {}
    for name, table in sheets.items():
        try:
            outcomes[name] = _interpret(table, replace(options, sheet=name), options.header_row)
        except ValueError as error:
            outcomes[name] = error
    names = [name for name in sheets if not isinstance(outcomes[name], NoCurvesError)]
    if len(names) > 1 or not sheets:
        raise ValueError(
            f"Choose the sheet with {flag('sheet')}: {listing(names, 12)} may hold curves."
        )
    outcome = outcomes[max(names or sheets, key=lambda name: sheets[name].size)]
    if isinstance(outcome, ValueError):
        raise outcome
    return outcome


def _interpret(table: Table, options: ReadOptions, header_row: int | None) -> Source:
    header = find_header(table.head, header_row)

    def style_of(columns: list[Column]) -> NumberStyle:
        cells = (cell for column in columns for cell in (column.label, *column.cells))
        return find_style(cells, table.separator, options.decimal)

    plan = make_plan(header, style_of(header.columns), options)
    # Ids such as 1.2 say nothing about how the measurements are written.
    style = style_of(plan.values + ([plan.point] if plan.point else []) + plan.carried)
    return Source(table, header, plan, style, options)
