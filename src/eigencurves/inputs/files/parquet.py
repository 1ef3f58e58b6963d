"""A Parquet file as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from eigencurves.inputs.files.table import HEAD_CELLS, HEAD_ROWS, Request, Table, take_head

BLOCK_CELLS = 2**23
# pandas and Arrow write row groups of up to this many rows.
_GROUP_ROWS = 2**20


class ParquetTable(Table):
    """The column names are row 1, as in the same table saved as text."""

    def __init__(self, path: Path) -> None:
        with _readable():
            self._scan = pl.scan_parquet(path, glob=False)
            schema = self._scan.collect_schema()
            self._height = self._scan.select(pl.len()).collect().item()
        for name, kind in schema.items():
            if kind.is_nested() or kind == pl.Binary:
                raise ValueError(
                    f"Column {name!r} holds lists or other objects. Save one value a cell, or "
                    "load the file yourself and use Curves.from_lists."
                )
        self._width = len(schema)
        top = self._columns(0, max(HEAD_CELLS // max(self._width, 1), HEAD_ROWS))
        columns = (_cells(column).fill_null("").to_list() for column in top)
        self.head = take_head(iter([list(schema), *map(list, zip(*columns, strict=True))]))
        self.size = 8 * self._height * len(schema)

    def blocks(self, request: Request) -> Iterator[pl.DataFrame]:
        step = max(self._height if request.whole else BLOCK_CELLS // request.width, 256)
        for offset in range(request.start - 1, self._height, step):
            columns = enumerate(self._columns(offset, step))
            yield pl.DataFrame({str(k): _cells(each, k in request.numeric) for k, each in columns})

    def _columns(self, offset: int, length: int) -> list[pl.Series]:
        """Some rows. Polars loads whole row groups, so it is asked for a few columns at a time."""
        few = max(2 * BLOCK_CELLS // max(min(self._height, _GROUP_ROWS), 1), 1)
        columns: list[pl.Series] = []
        with _readable():
            for first in range(0, self._width, few):
                part = self._scan.select(pl.nth(range(first, min(first + few, self._width))))
                columns += part.slice(offset, length).collect().get_columns()
        return columns


def _cells(column: pl.Series, numeric: bool = False) -> pl.Series:
    """A column as text, unless it holds numbers and is wanted as `numeric`."""
    if numeric and (column.dtype.is_float() or column.dtype.is_integer()):
        return column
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
