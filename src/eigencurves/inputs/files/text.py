"""Delimited text as a table."""

import codecs
import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

import charset_normalizer
import polars as pl

from eigencurves.inputs.files.numbers import NumberStyle, is_number
from eigencurves.inputs.files.options import ReadOptions, flag
from eigencurves.inputs.files.table import Rows, take_head, text_frame

BLOCK_CHARACTERS = 2**24
_SEPARATORS = "\t;,| "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_MAX_LINE = 2**24
_MAX_LINES_IN_A_CELL = 100


class TextTable:
    """A .csv, .tsv or .txt file, read a block at a time."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.size = path, path.stat().st_size
        self.encoding = options.encoding or _encoding(path)
        with self._open() as stream:
            given = options.separator
            self._separator = _SEPARATOR_NAMES.get(given, given) if given else _separator(stream)
            if len(self._separator.encode()) != 1:
                raise ValueError(f"{flag('separator')} must be one character, not {given!r}.")
        self.separator: str | None = self._separator
        with self._open() as stream:
            self.head = take_head(_split(_lines(stream), self._separator))

    def blocks(
        self, start: int, width: int, numeric: Collection[int], style: NumberStyle
    ) -> Iterator[pl.DataFrame]:
        with self._open() as stream:
            list(islice(_split(_lines(stream), self._separator), start))
            # Each column of a block has a fixed cost, so very wide blocks are larger.
            while block := _whole_rows(stream, max(BLOCK_CHARACTERS, min(width * 4000, 2**26))):
                frame = self._parse_regular(block, width, numeric, style)
                if frame is None:
                    frame = text_frame(self._parse_any(block, start, width), start, width)
                start += len(frame)
                yield frame

    def _parse_regular(
        self, block: bytes, width: int, numeric: Collection[int], style: NumberStyle
    ) -> pl.DataFrame | None:
        """A block through Polars, or None if it is ragged or oddly quoted or spaced."""
        separator = self._separator.encode()
        if separator == b" " and (b"  " in block or b"\n " in block or block.startswith(b" ")):
            return None
        if b'"' in block and separator != b" " and separator + b' "' in block:
            return None
        # Polars takes every point for a decimal point.
        plain = "." in style.decimals or b"." not in block
        for typed in ([numeric] if plain else []) + [()]:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(
                    block,
                    has_header=False,
                    separator=self._separator,
                    schema={str(k): pl.Float64 if k in typed else pl.String for k in range(width)},
                    null_values={str(k): style.gap for k in typed} if style.gap else None,
                    decimal_comma="," in style.decimals and separator != b",",
                )
        return None

    def _parse_any(self, block: bytes, start: int, width: int) -> Rows:
        rows = list(_split(io.StringIO(block.decode()), self._separator))
        for number, row in enumerate(rows if b'"' in block else (), start + 1):
            if any("\n" in cell and cell.count(self._separator) >= width - 1 for cell in row):
                raise ValueError(f"Row {number} opens a quotation mark that it does not close.")
        return rows

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            utf8 = codecs.lookup(self.encoding).name == "utf-8"
        except LookupError:
            raise ValueError(f"{flag('encoding')} {self.encoding!r} is not known.") from None
        try:
            with self.path.open(encoding="utf-8-sig" if utf8 else self.encoding) as stream:
                yield stream
        except UnicodeError:
            raise ValueError(
                f"The file is not {self.encoding} text. Name its encoding with {flag('encoding')}."
            ) from None
        except csv.Error as error:
            raise ValueError(
                f"The file is no table, or a quotation mark is left open: {error}."
            ) from None


def _encoding(path: Path) -> str:
    with path.open("rb") as stream:
        pieces = iter(lambda: stream.read(2**16) + stream.readline(2**16), b"")
        sample = next((piece for piece in pieces if not piece.isascii()), b"") + b"\n"
    # A few accents among numbers fit most code pages, so only the usual ones compete.
    match = charset_normalizer.from_bytes(
        sample[: len(sample) // 2 * 2], cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    ).best()
    return match.encoding if match else "utf_8"


def _separator(stream: TextIO) -> str:
    """The separator that turns the largest share of the first rows' cells into numbers."""
    lines = [line[:300] for line in islice(stream.read(2**20).splitlines(), 200)]

    def share(separator: str) -> tuple[float, bool]:
        rows = [row for line in lines for row in _split([line], separator)]
        numbers = sum(is_number(cell) for row in rows if len(row) > 1 for cell in row)
        return numbers / max(sum(map(len, rows)), 1), any(len(row) > 1 for row in rows)

    return max(
        (each for each in _SEPARATORS if any(each in line for line in lines)),
        key=share,
        default=",",
    )


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _lines(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(_MAX_LINE):
        if len(line) == _MAX_LINE or "\0\0" in line:
            raise ValueError(
                f"The file is not text, or has a line of over {_MAX_LINE:,} characters. Save the "
                "table as CSV, xlsx or Parquet."
            )
        yield line


def _whole_rows(stream: TextIO, characters: int) -> bytes:
    """About so many `characters` as UTF-8, up to a line end that is not inside quotes."""
    pieces = [stream.read(characters), stream.readline(_MAX_LINE)]
    quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
    while quotes % 2 and len(pieces) < _MAX_LINES_IN_A_CELL:
        pieces.append(stream.readline(_MAX_LINE))
        quotes += pieces[-1].count('"')
    return "".join(pieces).encode()
