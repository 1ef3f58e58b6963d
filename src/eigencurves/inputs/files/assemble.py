"""From rows of data to `Curves`."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigencurves.base import Array, Indices
from eigencurves.inputs import subjects
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files import words
from eigencurves.inputs.files.cells import Block, refuse_cells
from eigencurves.inputs.files.columns import Column, Plan
from eigencurves.inputs.files.labels import Spelling, continue_cycle, decode, find_series
from eigencurves.inputs.files.numbers import is_gap
from eigencurves.inputs.files.source import Source
from eigencurves.inputs.forms import Gridded

# In genotypes such as Aa and AA, letter case is the meaning.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


def assemble(block: Block, source: Source, curves_before: int) -> tuple[Curves, Spelling]:
    """The curves in `block`, and how their points were spelt."""
    plan = source.plan
    if grid := plan.grid:
        curves, spelling = _wide_curves(block, plan, grid.points, curves_before), grid.spelling
    else:
        points, spelling = _points(block, source)
        if plan.layout == "long":
            curves = _long_curves(block, plan, points)
        else:
            curves = _column_curves(block, plan, points, spelling)
    return replace(curves, dated=spelling.kind == "date"), spelling


def _wide_curves(block: Block, plan: Plan, points: Array, curves_before: int) -> Curves:
    ids = np.arange(len(block.rows)) + curves_before + 1
    if plan.ids:
        names = _tidy(_id_cells(block, plan.ids).fill_null(""))
        _refuse_empty_ids(block, plan.ids[0], (names == "").to_numpy())
        ids = names.to_numpy()
    carried = {name: _covariate(block.beside[each])[0] for name, each in plan.covariates.items()}
    # Every cell has been checked, and from_wide would pass over them all again.
    return Curves(ids, Gridded(points, block.values, ids), covariates=carried)


def _column_curves(block: Block, plan: Plan, points: Array, spelling: Spelling) -> Curves:
    placed = ~np.isnan(points)
    values = block.values if placed.all() else block.values[placed]
    ids = _tidy(pl.Series([each.name for each in plan.values]))
    return Curves.from_wide(values.T, continue_cycle(points[placed], spelling), ids)


def _long_curves(block: Block, plan: Plan, points: Array) -> Curves:
    names, owners = _distinct(_id_cells(block, plan.ids))
    _refuse_empty_ids(block, plan.ids[0], (names == "").to_numpy()[owners])
    ids = names.to_numpy()
    # A row with neither point nor value still names a subject.
    points = np.where(np.isnan(points), 0, points) if np.isnan(points).any() else points
    curves = Curves.from_owners(ids, owners, points, block.values[:, 0])
    covariates = {}
    for name, column in plan.covariates.items():
        cells, codes = _covariate(block.beside[column])
        try:
            covariates[name] = subjects.per_subject(name, cells, owners, ids, codes)
        except ValueError:
            if column in plan.required:
                raise
    return curves.with_covariates(**covariates)


def _distinct(cells: pl.Series) -> tuple[pl.Series, Indices]:
    """The tidied texts in order of first appearance, and each cell's place among them."""
    cells = cells.fill_null("")
    starts = cells.ne_missing(cells.shift()).to_numpy()
    # Ids come in runs, and one cell of a run is enough.
    if 2 * np.count_nonzero(starts) < len(cells):
        texts, codes = _distinct(cells.filter(starts))
        return texts, np.repeat(codes, np.diff(np.append(np.flatnonzero(starts), len(cells))))
    # Hashes that all differ prove that the cells do, and sort quickly.
    if np.diff(np.sort(cells.hash().to_numpy())).all():
        texts, codes = cells, np.arange(len(cells))
    else:
        texts = cells.unique(maintain_order=True)
        codes = cells.cast(pl.Enum(texts)).to_physical().to_numpy().astype(np.intp)
    if (tidy := _tidy(texts)) is texts or tidy.equals(texts):
        return texts, codes
    texts, merged = _distinct(tidy)
    return texts, merged[codes]


def _tidy(texts: pl.Series) -> pl.Series:
    """Without what cannot be seen: outer spaces, and how an accent was composed."""
    if not texts.str.contains("[^!-~]").any():
        return texts
    return texts.str.strip_chars(" \t\r\n\xa0\0").str.normalize("NFC")


def _id_cells(block: Block, columns: list[Column]) -> pl.Series:
    cells = block.beside[columns[0]]
    for column in columns[1:]:
        cells = _tidy(cells) + " " + _tidy(block.beside[column]).fill_null("")
    return cells


def _refuse_empty_ids(block: Block, column: Column, empty: NDArray[np.bool_]) -> None:
    refuse_cells(block.rows, column, block.beside[column], empty, "should be an id. Fill it in")


def _covariate(cells: pl.Series) -> tuple[NDArray[Any], Array]:
    """A carried column, with one spelling of each word, and numbers that tell its entries apart."""
    if cells.dtype != pl.String:
        return cells.to_numpy(), cells.to_numpy()
    distinct, codes = _distinct(cells)
    texts = distinct.to_list()
    keys = [text if _GENOTYPE.fullmatch(text.lower()) else words.fold(text) for text in texts]
    # The commonest spelling comes last, and so prevails.
    usual = {keys[k]: texts[k] for k in np.argsort(-np.bincount(codes), kind="stable")[::-1]}
    # "None" and "-" may be the names of groups.
    spelt = [None if key in ("", "na", "n/a", "#n/a", "nan") else usual[key] for key in keys]
    numbers = {text: float(place) for place, text in enumerate(spelt)} | {None: np.nan}
    return np.array(spelt, dtype=object)[codes], np.array([numbers[text] for text in spelt])[codes]


def _points(block: Block, source: Source) -> tuple[Array, Spelling]:
    """Each row's point, which is NaN only where the row has no value either."""
    column = source.plan.point
    assert column is not None
    cells = block.beside[column]
    spelling, problem = Spelling("number"), "should be a point. Fill it in, or remove the row"
    if cells.dtype != pl.String:
        points, spelling = decode(cells.to_numpy(), spelling, column.label)
    elif (moments := _timestamps(cells)) is not None:
        points, spelling = moments, Spelling("date")
    else:
        distinct, codes = _distinct(cells)
        texts = distinct.to_list()
        known = np.full(len(texts), np.nan)
        for series in find_series(texts, source.style, source.options.day_first)[:1]:
            known[series.places], spelling = series.points, series.spelling
            problem = f"is not a point like {texts[series.places[0]]!r}. Correct it"
        points = known[codes]
        unread = np.isnan(known) & ~np.array([is_gap(text) for text in texts])
        refuse_cells(block.rows, column, cells, unread[codes], problem)
    if (lacking := np.isnan(points)).any():
        lacking &= ~np.isnan(block.values).all(axis=1)
        refuse_cells(block.rows, column, cells, lacking, problem)
    return points, spelling


def _timestamps(cells: pl.Series) -> Array | None:
    """The days of ISO dates, which may be too many to read one by one; None for other cells."""
    iso = re.fullmatch(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:[\d.]+(Z?))?", cells[0] or "")
    if not iso or cells.str.len_bytes().lt(len("1970-01-01")).any():
        return None
    text = pl.first().str
    if iso[1]:
        pattern = f"%Y-%m-%d{iso[1]}%H:%M:%S%.f{iso[2]}"
        moments = text.to_datetime(pattern, strict=False, cache=False).dt.epoch("us")
    else:
        moments = text.to_date("%Y-%m-%d", strict=False, cache=False).to_physical()
    # The streaming engine shares one column between the threads.
    counts = cells.to_frame().lazy().select(moments).collect(engine="streaming").to_series()
    return None if counts.has_nulls() else counts.to_numpy() / (86_400e6 if iso[1] else 1.0)
