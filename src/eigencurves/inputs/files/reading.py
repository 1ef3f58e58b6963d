"""Reading curves from a file, whole or in batches, and saying how it was read."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files.assemble import assemble
from eigencurves.inputs.files.cells import Block, join_blocks, read_blocks
from eigencurves.inputs.files.columns import Plan
from eigencurves.inputs.files.options import ReadOptions
from eigencurves.inputs.files.source import Source, open_source
from eigencurves.inputs.files.table import MAX_BYTES_IN_MEMORY
from eigencurves.inputs.files.words import time_unit
from eigencurves.inputs.forms import Gridded
from eigencurves.inputs.points import listing, point_text

File = str | os.PathLike[str]

_LAYOUTS = {
    "wide": "a wide table, one curve a row",
    "long": "a long table, one measurement a row",
    "columns": "a table with one curve a column",
}


@dataclass(frozen=True, eq=False)
class Reading:
    """Curves from a file, with what plots and output tables need to label them.

    Attributes
    ----------
    layout : "wide", "long" or "columns".
    point_name, value_name, unit : the file's own names, or None where it has none.
    labels : a wide table's headers, one for each of `curves.form.column_points`; else None.
    keywords : the arguments with which `read_curves` repeats this read.
    notes : sentences on which columns were taken as what, and on what was left out.
    """

    curves: Curves
    layout: str
    point_name: str | None
    value_name: str | None
    unit: str | None
    labels: tuple[str, ...] | None
    keywords: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def description(self) -> str:
        """How the file was read, in plain sentences."""
        return self.describe(len(self.curves), self.curves.n_observations)

    @property
    def time_unit(self) -> str | None:
        """Such as "hours", if the file says so of its points."""
        label = self.unit or self.point_name
        return time_unit(label) if label and not self.curves.dated else None

    def describe(self, n_curves: int, n_observations: int) -> str:
        """The description of a file whose batches add up to these counts."""
        form = self.curves.form
        if isinstance(form, Gridded):
            gaps = n_curves * len(form.column_points) - n_observations
            extent = f"at {_count(len(form.points), 'point')}"
            points = form.column_points
        else:
            gaps, extent, points = 0, f"with {_count(n_observations, 'measurement')}", form.points
        first, last = (
            self.labels[end] if self.labels else point_text(points[end], self.curves.dated)
            for end in (np.argmin(points), np.argmax(points))
        )
        sheet = f"sheet {self.keywords['sheet']!r} as " if "sheet" in self.keywords else ""
        lacking = f", with {_count(gaps, 'gap')}" if gaps else ""
        opening = (
            f"Read {sheet}{_LAYOUTS[self.layout]}: {_count(n_curves, 'curve')} {extent} "
            f"from {first} to {last}{lacking}."
        )
        return " ".join([opening, *self.notes])


def read_curves(
    path: File,
    *,
    layout: str | None = None,
    curves_in_columns: bool = False,
    id: str | Sequence[str] | None = None,
    point: str | None = None,
    value: str | None = None,
    covariates: str | Sequence[str] = (),
    sheet: str | int | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
) -> Curves:
    """Read curves from delimited text, an xlsx workbook or a Parquet file.

    The layout is recognised where it is clear. Where it is not, the ValueError names the
    keyword to set.

    Parameters
    ----------
    layout : "wide" for one curve a row, or "long" for one measurement a row.
    curves_in_columns : each column is a curve, beside one column of points.
    id : the column that names the curves, or several that do so together.
    point : the column of points, in a long table or one with curves in columns.
    value : the column of values; in a wide table, the text that one series of headers shares.
    covariates : columns to carry beside the curves, in addition to those recognised.
    sheet : a workbook's sheet, by name or by number from 1.
    header_row : the header's row, counted from 1, or 0 if there is none.
    separator : the character between cells.
    decimal : the decimal mark, "." or ",".
    day_first : whether 01/02/2024 is the first of February.
    encoding : needed for text that is not UTF-8, UTF-16 or Windows-1252.
    """
    keywords = {name: given for name, given in locals().items() if name != "path"}
    return read_file(path, ReadOptions(**keywords)).curves


def read_file(path: File, options: ReadOptions | None = None) -> Reading:
    """All the curves of a file, with an account of how it was read."""
    return _read_whole(open_source(path, options or ReadOptions()))


def read_batches(
    path: File, options: ReadOptions | None = None, *, whole_below: int = 0
) -> Iterator[Reading]:
    """`read_file` for a wide text or Parquet table of any length, in batches of bounded size.

    Any other table comes as one batch, and so does one of under `whole_below` bytes.
    """
    source = open_source(path, options or ReadOptions())
    if source.plan.layout != "wide" or source.table.size < whole_below:
        yield _read_whole(source)
        return
    curves_before = 0
    for block in read_blocks(source, whole=False):
        if len(block.rows):
            yield _reading(source, block, curves_before)
        curves_before += len(block.rows)


def _read_whole(source: Source) -> Reading:
    if source.table.size > MAX_BYTES_IN_MEMORY:
        remedy = "Read it with read_batches" if source.plan.grid else "Save it with one curve a row"
        raise ValueError(
            f"The table takes {source.table.size / 1e9:.1f} GB, and the limit for reading one "
            f"whole is {MAX_BYTES_IN_MEMORY / 1e9:g} GB. {remedy}, which has no limit."
        )
    block = join_blocks(list(read_blocks(source, whole=True)))
    if np.isnan(block.values[:1]).all() and np.isnan(block.values).all():
        raise ValueError(f"There is no measurement under {listing(source.plan.values)}.")
    return _reading(source, block)


def _reading(source: Source, block: Block, curves_before: int = 0) -> Reading:
    plan = source.plan
    curves, spelling = assemble(block, source, curves_before)
    long = plan.layout == "long"
    labelled = plan.layout == "wide" and spelling.kind != "position"
    return Reading(
        curves,
        plan.layout,
        point_name=(plan.point.label or None) if plan.point else spelling.axis_name,
        value_name=(plan.values[0].label or None) if long else spelling.value_name,
        unit=spelling.suffix or None,
        labels=tuple(each.name for each in plan.values) if labelled else None,
        keywords=source.options.given(),
        notes=tuple(_notes(plan, curves, block.skipped)),
    )


def _notes(plan: Plan, curves: Curves, skipped: list[int]) -> Iterator[str]:
    roles = {"ids": plan.ids, "points": [plan.point] if plan.point else []}
    roles["values"] = plan.values if plan.layout == "long" else []
    if taken := [f"{role} from {listing(columns)}" for role, columns in roles.items() if columns]:
        yield f"Took {', '.join(taken)}."
    if plan.grid and plan.grid.spelling.kind == "position":
        yield "The header gives no points, so the columns count as evenly spaced."
    if plan.grid:
        _, places, counts = np.unique(plan.grid.points, return_inverse=True, return_counts=True)
        if twins := [plan.values[k].name for k in np.flatnonzero(counts[places] > 1)]:
            yield f"The columns {listing(twins)} share points, and count as repeated measurements."
    if plan.layout == "long":
        ids = pl.Series(curves.ids, dtype=pl.String)
        if len(alike := ids.filter(ids.str.to_lowercase().is_duplicated())):
            yield f"The ids {listing(alike)} differ only in letter case, and are separate curves."
        if copies := curves.form.n_duplicates:
            yield f"Left out {_count(copies, 'duplicate row')} with the same id, point and value."
    if curves.covariates:
        yield f"Carried {listing(curves.covariates)} beside the curves."
    if dropped := [each.name for each in plan.carried if each.name not in curves.covariates]:
        yield f"Left out {listing(dropped)}: not constant within a curve."
    if plan.ignored:
        yield f"Left out {listing(plan.ignored)}."
    if skipped:
        rows = listing(skipped).replace("'", "")
        yield f"Left out totals or notes in row{'s' * (len(skipped) > 1)} {rows}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
