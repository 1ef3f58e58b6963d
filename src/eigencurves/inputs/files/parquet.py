"""A Parquet file as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from eigencurves.inputs.files.table import HEAD_CELLS, HEAD_ROWS, Request, take_head

BLOCK_CELLS = 2**23
# pandas and Arrow write row groups of up to this many rows.
_GROUP_ROWS = 2**20


class ParquetTable:
    """The column names are row 1, as in the same table saved as text."""

    separator: str | None = None

    def __init__(self, path: Path) -> None:
        with _readable():
            self._scan = pl.scan_parquet(path, glob=False)
            schema = self._scan.collect_schema()
            self._height = self._scan.select(pl.len()).collect().item()
            if odd := [
                name for name, kind in schema.items() if kind.is_nested() or kind == pl.Binary
            ]:
                raise ValueError(
                    f"Column {odd[0]!r} holds lists or other objects. Save one value a cell, or "
                    "load the file yourself and use Curves.from_lists."
                )
        self._width = len(schema)
        top = self._columns(0, max(HEAD_CELLS // max(self._width, 1), HEAD_ROWS))
        columns = (_as_text(column).fill_null("").to_list() for column in top)
        self.head = take_head(iter([list(schema), *map(list, zip(*columns, strict=True))]))
        self.size = 8 * self._height * len(schema)

    def blocks(self, request: Request) -> Iterator[pl.DataFrame]:
        step = max(self._height if request.whole else BLOCK_CELLS // request.width, 256)
        for offset in range(request.start - 1, self._height, step):
            frame = self._columns(offset, step)
            yield pl.DataFrame(
                {
                    str(k): column
                    if k in request.numeric and _is_real(column)
                    else _as_text(column)
                    for k, column in enumerate(frame)
                }
            )

    def _columns(self, offset: int, length: int) -> list[pl.Series]:
        """Some rows. Polars loads whole row groups, so it is asked for a few columns at a time."""
        few = max(2 * BLOCK_CELLS // max(min(self._height, _GROUP_ROWS), 1), 1)
        columns: list[pl.Series] = []
        with _readable():
            for first in range(0, self._width, few):
                part = self._scan.select(pl.nth(range(first, min(first + few, self._width))))
                columns += part.slice(offset, length).collect().get_columns()
        return columns


def _is_real(column: pl.Series) -> bool:
    return column.dtype.is_float() or column.dtype.is_integer()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 86_400e6
    return column.cast(pl.String)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"The file is damaged or is not Parquet: {cause}") from None
