"""The sheets of an xlsx workbook as tables."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from eigencurves.inputs.files.numbers import is_ambiguous
from eigencurves.inputs.files.options import flag
from eigencurves.inputs.files.table import Request, Rows, Table, take_head, text_frame
from eigencurves.inputs.points import listing

MAX_UNPACKED_BYTES = 10**9
MAX_CELLS = 50 * 10**6

_CELL = rb'<c r="([A-Z]+)(\d+)"'
_ERROR = re.compile(_CELL + rb'[^>]* t="e"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)')
_UNCALCULATED = re.compile(
    _CELL + rb'(?![^>]* t="str")[^>]*><f[^>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>'
)
_MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')


class SheetTable(Table):
    """One sheet, with every cell as text."""

    def __init__(self, rows: Rows, size: int) -> None:
        self.rows, self.size, self.head = rows, size, take_head(iter(rows))

    def blocks(self, request: Request) -> Iterator[pl.DataFrame]:
        yield text_frame(self.rows[request.start :], request.start, request.width)


def read_sheets(path: Path, wanted: str | int | None) -> dict[str, SheetTable]:
    """The visible sheets by name, or the one `wanted`, by name or by number from 1."""
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as stream:
            if (size := sum(part.file_size for part in archive.infolist())) > MAX_UNPACKED_BYTES:
                raise ValueError(
                    f"The workbook unpacks to {size / 1e9:.1f} GB, and the limit is "
                    f"{MAX_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV."
                )
            parts, visible = _sheet_parts(archive)
            book = CalamineWorkbook.from_filelike(stream)
            names = visible if wanted is None else [_sheet_name(list(parts), wanted)]
            return {name: _read_sheet(book, name, archive.read(parts[name])) for name in names}
    except (zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError, CalamineError):
        raise ValueError(
            "The file is damaged, has a password or is no xlsx workbook. Save it again as xlsx "
            "or CSV."
        ) from None


def _sheet_parts(archive: zipfile.ZipFile) -> tuple[dict[str, str], list[str]]:
    """Where the archive keeps each sheet, and which sheets are visible."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    parts, visible = {}, []
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next(targets[link] for key, link in sheet.items() if key.endswith("}id"))
        parts[sheet.attrib["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"
        if sheet.get("state", "visible") == "visible" and "chartsheets/" not in target:
            visible.append(sheet.attrib["name"])
    return parts, visible


def _sheet_name(names: list[str], wanted: str | int) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (key := str(wanted).strip().casefold()) not in known:
        raise ValueError(
            f"There is no sheet {wanted!r}. Set {flag('sheet')} to one of {listing(names, 12)}."
        )
    return known[key]


def _read_sheet(book: CalamineWorkbook, name: str, xml: bytes) -> SheetTable:
    _refuse_vast_range(name, xml)
    with warnings.catch_warnings():
        # It asks for an argument about merged cells that its releases for Python 3.10 lack.
        warnings.simplefilter("ignore", DeprecationWarning)
        cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    rows = [[_text(cell) for cell in row] for row in cells]
    # Calamine leaves these cells empty, which would make them gaps in silence.
    for sign, pattern, prefix in ((b' t="e"', _ERROR, ""), (b"</f>", _UNCALCULATED, "=")):
        for letters, number, text in pattern.findall(xml) if sign in xml else ():
            rows.extend([] for _ in range(int(number) - len(rows)))
            row, column = rows[int(number) - 1], _column_number(letters)
            row.extend([""] * (column - len(row)))
            row[column - 1] = prefix + text.decode()
    # A group or an id that is merged down several rows of data belongs to each.
    for letters, top, bottom in _MERGED_DOWN.findall(xml):
        column = _column_number(letters) - 1
        for place in range(int(top), min(int(bottom), len(cells))):
            if column < len(cells[place]) and any(isinstance(each, float) for each in cells[place]):
                rows[place][column] = rows[int(top) - 1][column]
    return SheetTable(rows, len(xml))


def _refuse_vast_range(name: str, xml: bytes) -> None:
    """One stray cell far away would have the whole rectangle up to it held in memory."""
    claimed = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', xml[:2000])
    if not claimed or _column_number(claimed[1]) * int(claimed[2]) <= MAX_CELLS:
        return
    # The claim counts cells that have a format and nothing in them.
    filled = re.findall(_CELL + rb"[^>/]*>", xml) or [(b"A", b"1")]
    width = max(map(_column_number, {letters for letters, _ in filled}))
    if width * (height := int(filled[-1][1])) > MAX_CELLS:
        raise ValueError(
            f"Sheet {name!r} spans {height:,} rows and {width:,} columns, and the limit is "
            f"{MAX_CELLS:,} cells. Clear stray cells far from the table, or save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps a true 1.234 from being taken for thousands.
    return f"{text}0" if text[-4:-3] == "." and is_ambiguous(text) else text
