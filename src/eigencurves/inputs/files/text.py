"""Delimited text as a table."""

import codecs
import csv
import io
import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import chardet
import polars as pl

from eigencurves.inputs.files.numbers import is_number
from eigencurves.inputs.files.options import ReadOptions, flag
from eigencurves.inputs.files.table import Request, Rows, Table, take_head, text_frame

BLOCK_CHARACTERS = 2**24
# A few accents among numbers fit most code pages, so only the usual ones compete.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_SEPARATORS = "\t;,| "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_MAX_LINE = 2**24
_MAX_LINES_IN_A_CELL = 100


class TextTable(Table):
    """A .csv, .tsv or .txt file, read a block at a time."""

    separator: str

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.size = path, path.stat().st_size
        try:
            name = codecs.lookup(options.encoding or _encoding(path)).name
        except LookupError:
            raise ValueError(f"{flag('encoding')} {options.encoding!r} is not known.") from None
        self._encoding = "utf-8-sig" if name == "utf-8" else name
        with self._open() as stream:
            given = options.separator
            self.separator = _SEPARATOR_NAMES.get(given, given) if given else _separator(stream)
            if len(self.separator.encode()) != 1:
                raise ValueError(f"{flag('separator')} must be one character, not {given!r}.")
            stream.seek(0)
            self.head = take_head(_split(_lines(stream), self.separator))

    def blocks(self, request: Request) -> Iterator[pl.DataFrame]:
        start, width = request.start, request.width
        with self._open() as stream:
            above = list(islice(_split(_lines(stream), self.separator), start))
            lines_above = start + sum(cell.count("\n") for row in above for cell in row)
            # Polars is quickest on the file itself, if it knows the encoding and the line ends.
            is_plain = self._encoding == "utf-8-sig" and stream.newlines in ("\n", "\r\n")
            if request.whole and is_plain:
                with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    frame = self._parse_regular(content, request, lines_above)
                if frame is not None:
                    yield frame
                    return
            # Each column of a block has a fixed cost, so very wide blocks are larger.
            while block := _whole_rows(stream, max(BLOCK_CHARACTERS, min(width * 4000, 2**26))):
                frame = self._parse_regular(block, request)
                if frame is None:
                    frame = text_frame(self._parse_any(block, start, width), start, width)
                start += len(frame)
                yield frame

    def _parse_regular(
        self, content: bytes | mmap.mmap, request: Request, skip_lines: int = 0
    ) -> pl.DataFrame | None:
        """A block or the whole file through Polars, or None if it is ragged or oddly spaced."""

        def holds(text: str) -> bool:
            return content.find(text.encode(), 0) >= 0

        separator, style = self.separator, request.style
        if separator == " " and (holds("  ") or holds("\n ") or content[:1] == b" "):
            return None
        if separator != " " and holds('"') and holds(f'{separator} "'):
            return None
        is_block = isinstance(content, bytes)
        # Polars takes every point for a decimal point.
        attempts = [request.numeric] if "." in style.decimals or not holds(".") else []
        # Text takes several times the memory of numbers, so only a block is read as text.
        for typed in attempts + [set()] * is_block:
            schema = {str(k): pl.Float64 if k in typed else pl.String for k in range(request.width)}
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(
                    content if isinstance(content, bytes) else self.path,
                    has_header=False,
                    separator=separator,
                    skip_lines=skip_lines,
                    schema=schema,
                    null_values={str(k): style.gap for k in typed} if style.gap else None,
                    decimal_comma="," in style.decimals and separator != ",",
                    glob=False,
                )
        return None

    def _parse_any(self, block: bytes, start: int, width: int) -> Rows:
        rows = list(_split(io.StringIO(block.decode()), self.separator))
        for number, row in enumerate(rows if b'"' in block else (), start + 1):
            if any("\n" in cell and cell.count(self.separator) >= width - 1 for cell in row):
                raise ValueError(f"Row {number} opens a quotation mark that it does not close.")
        return rows

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self._encoding) as stream:
                yield stream
        except UnicodeError:
            raise ValueError(
                f"The file is not {self._encoding.removesuffix('-sig')} text. Name its encoding "
                f"with {flag('encoding')}."
            ) from None
        except csv.Error as error:
            raise ValueError(
                f"The file is no table, or a quotation mark is left open: {error}."
            ) from None


def _encoding(path: Path) -> str:
    with path.open("rb") as stream:
        pieces = iter(lambda: stream.read(2**17), b"")
        first = next(pieces)
        sample = next((piece for piece in chain([first], pieces) if not piece.isascii()), first)
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _separator(stream: TextIO) -> str:
    """The separator that turns the largest share of the first rows' cells into numbers."""
    lines = [line[:300] for line in islice(stream.read(2**20).splitlines(), 200)]

    def share(separator: str) -> tuple[float, bool]:
        rows = [row for line in lines for row in _split([line], separator)]
        numbers = sum(is_number(cell) for row in rows if len(row) > 1 for cell in row)
        return numbers / max(sum(map(len, rows)), 1), any(len(row) > 1 for row in rows)

    present = [each for each in _SEPARATORS if any(each in line for line in lines)]
    return max(present, key=share, default=",")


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
