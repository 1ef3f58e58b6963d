"""Numbers and gaps as people write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from eigencurves.base import Array

_GAPS = {"", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none"}
_GAPS |= {"missing", "\\n", "-", "--", "–", "—", ".", "?"}
_ONE_DIGIT = str.maketrans("23456789", "1" * 8)
_NUMBER = re.compile(
    r"(?P<sign>[+-]?)(?=[.,]?\d)"
    r"(?P<whole>\d*|[1-9]\d{0,2}(?P<group>[., '’])\d{3}(?:(?P=group)\d{3})*)"
    r"(?:(?!(?P=group))(?P<mark>[.,])(?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d+)?",
    re.ASCII,
)
# A little over one, or over a thousand: only the other cells can tell.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True)
class NumberStyle:
    """The marks that are known to start `decimals` and to part `thousands`, and the usual `gap`."""

    decimals: str = "."
    thousands: str = ""
    gap: str | None = None

    def parse(self, text: str) -> float | None:
        """The number in a cell: NaN for a gap, and None if it holds anything else."""
        plain = _plain(text)
        if not (parts := _NUMBER.fullmatch(plain)):
            return math.nan if is_gap(plain) else None
        if (ambiguous := _AMBIGUOUS.fullmatch(plain)) and ambiguous[1] not in self.decimals:
            return (
                float(plain.replace(ambiguous[1], "")) if ambiguous[1] in self.thousands else None
            )
        whole = parts["whole"].replace(parts["group"] or " ", "")
        return float(f"{parts['sign']}{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}")

    def parse_all(self, cells: pl.Series) -> Array:
        """The numbers in text `cells`: NaN for a gap, and infinity for anything else."""
        cells = cells.fill_null("nan")
        plain = cells.str.replace(",", ".", literal=True) if "," in self.decimals else cells
        numbers = plain.cast(pl.Float64, strict=False)
        unusual = numbers.is_null()
        if "." not in self.decimals:
            unusual |= cells.str.contains(".", literal=True)
        rest, values = cells.filter(unusual), numbers.to_numpy(writable=True)
        if len(rest):
            texts = rest.unique()
            parsed = [np.inf if (x := self.parse(text)) is None else x for text in texts]
            values[unusual.to_numpy()] = rest.replace_strict(texts, parsed).to_numpy()
        return values


EITHER_MARK = NumberStyle(".,")


def numbers_among(cells: list[str]) -> Array:
    return np.array([EITHER_MARK.parse(cell) for cell in cells if is_number(cell)])


def is_gap(text: str) -> bool:
    return text.lower() in _GAPS


def is_number(text: str) -> bool:
    """Whether a cell is a number in some style."""
    return _NUMBER.fullmatch(_plain(text)) is not None


def is_ambiguous(text: str) -> bool:
    return _AMBIGUOUS.fullmatch(_plain(text)) is not None


def find_style(cells: Iterable[str], separator: str | None, decimal: str | None) -> NumberStyle:
    """What points and commas mean in a table with these `cells`, unless `decimal` says so."""
    # Cells that differ only in their digits say the same thing.
    counts = Counter("\n".join(cells).translate(_ONE_DIGIT).split("\n"))
    gap = next((text for text, _ in counts.most_common() if text and is_gap(text)), None)
    if decimal:
        return NumberStyle(decimal, ".,".replace(decimal, ""), gap)
    clear = [_NUMBER.fullmatch(_plain(text)) for text in counts if not is_ambiguous(text)]
    marks = {parts["mark"] for parts in clear if parts} & set(".,")
    groups = {parts["group"] for parts in clear if parts} & set(".,")
    if not marks and not groups:
        # Semicolons are used where the comma is the decimal mark.
        marks = {"," if separator == ";" else "."}
        if separator == "," and any(clear):
            groups = {","}
    return NumberStyle("".join(sorted(marks - groups)), "".join(sorted(groups - marks)), gap)


def _plain(text: str) -> str:
    """Without typographic digits, spaces and minus signs."""
    if not text.isascii() and not re.search("[²³¹⁰-₟]", text):
        text = re.sub(r"^[−–](?=.)", "-", unicodedata.normalize("NFKC", text).strip())
    return text.strip()
