"""The CSV files, in which users' text stays text when a spreadsheet opens them."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigencurves.base import Array
from eigencurves.estimators._fpca import FPCA
from eigencurves.estimators._summary import as_text
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.points import point_text

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"

Columns = dict[str, NDArray[Any]]


def write_components(path: Path, model: FPCA, dated: bool) -> None:
    """One row a point: the mean and each component."""
    points = model.points_
    where = np.array([point_text(point, dated) for point in points]) if dated else points
    _write(path, [{"point": where, "mean": model.mean_} | _numbered(model.components_)])


def write_scores(
    path: Path, model: FPCA, batches: Iterable[Curves], weights: Array | None = None
) -> None:
    """One row a curve: its id, the columns that came with it, its scores, and any `weights`,
    which are those of a single batch."""

    def columns(curves: Curves) -> Columns:
        leading, scores = {"id": curves.ids}, _numbered(model.transform(curves).T)
        if weights is not None:
            scores["curve_weight"] = weights
        for name, column in curves.covariates.items():
            while name in leading or name in scores:
                name += "_input"
            leading[name] = column.astype(object)
        return leading | scores

    _write(path, map(columns, batches))


def _numbered(rows: NDArray[Any]) -> Columns:
    return {f"PC{k + 1}": row for k, row in enumerate(rows)}


def _write(path: Path, parts: Iterable[Columns]) -> None:
    with path.open("wb") as file:
        for place, columns in enumerate(parts):
            names = _inert(pl.Series(list(columns)))
            frame = pl.DataFrame(dict(zip(names, map(_cells, columns.values()), strict=True)))
            text = frame.write_csv(include_header=place == 0)
            if place == 0 and not text.isascii():
                # Without the mark, Excel garbles accents.
                file.write(codecs.BOM_UTF8)
            file.write(text.encode())


def _cells(column: NDArray[Any]) -> pl.Series:
    if column.dtype.kind in "fiub":
        return pl.Series(column, nan_to_null=True)
    # Only NaN and NaT differ from themselves.
    texts = [None if cell is None or cell != cell else as_text(cell) for cell in column.tolist()]
    return _inert(pl.Series(texts, dtype=pl.String))


def _inert(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    live = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(live.fill_null(False), texts)
