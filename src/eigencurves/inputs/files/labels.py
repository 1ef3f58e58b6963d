"""Labels such as `12`, `t12`, `900 nm`, `Jan`, `08:30` or a date, as points."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from eigencurves.base import Array
from eigencurves.inputs.files import dates, words
from eigencurves.inputs.files.numbers import EITHER_MARK, NumberStyle, is_number

_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_AFFIXED = re.compile(
    r"(?P<prefix>.*?)(?P<dash>[-−]?)(?P<number>\d+(?:[.,]\d+)*(?:e[+-]\d+)?)"
    r"(?P<suffix>\D*?(?:cm\^?[-−]1\W?)?)"
)
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_END_OF_SLOT = re.compile(r" ?[-–] ?\d\d?:\d\d$")
_SEASON = re.compile(r"(\d{4})[-–/](\d\d|\d{4})")
# Fewer numbers, such as 0, 30, 100, may be evenly spaced on a clock by chance.
_FEWEST_CLOCK_CODES = 6
_CYCLES = {"month": 12, "weekday": 7, "hour": 24, "day of year": 365}


class Spelling(NamedTuple):
    """What labels of one series share: a `kind`, and for numbers the text around them."""

    kind: str
    prefix: str = ""
    suffix: str = ""

    @property
    def axis_name(self) -> str | None:
        """What the labels call the axis: `age` for `age_12`, and `month` for `Jan`."""
        if self.kind != "number":
            return self.kind
        return self.prefix if words.suggests(self.prefix, words.POINT - {"x"}) else None

    @property
    def value_name(self) -> str | None:
        """What the labels call the values: `hip` for `hip_12`."""
        return self.prefix if len(self.prefix) > 1 and not self.axis_name else None


@dataclass(frozen=True, eq=False)
class Series:
    """The labels at `places` (m,), which are spelt alike and stand for `points` (m,)."""

    spelling: Spelling
    places: list[int]
    points: Array

    @property
    def is_surely_axis(self) -> bool:
        """Whether the labels cannot be the names of curves, as `s1` or `12` can."""
        kind, prefix, suffix = self.spelling
        return kind != "number" or (self.spelling.axis_name is not None if prefix else bool(suffix))


def find_series(
    labels: Sequence[str], style: NumberStyle = EITHER_MARK, day_first: bool | None = True
) -> list[Series]:
    """Group the labels that stand for points by their spelling, the longest series first."""
    texts = _seasons_as_years([words.fold(label) for label in labels])
    day_first = dates.find_day_first(texts) if day_first is None else day_first
    short_years = dates.has_short_years(texts)
    leap = any("feb" in text and "29" in text for text in texts)
    found: dict[Spelling, dict[int, float]] = defaultdict(dict)
    for place, text in enumerate(texts):
        if parsed := _parse(text, style, day_first, short_years, leap):
            found[parsed[0]][place] = parsed[1]
    series = [_series(spelling, points) for spelling, points in _in_one_unit(found).items()]
    return sorted(series, key=lambda each: -len(each.places))


def continue_cycle(points: Array, spelling: Spelling) -> Array:
    """The points of a header, where October to September or 22:00 to 06:00 keeps ascending."""
    points, length = points.copy(), _CYCLES.get(spelling.kind)
    drops = np.flatnonzero(np.diff(points) < 0)
    if length and len(drops) == 1 and len(points) > 2 and points[-1] <= points[0]:
        points[drops[0] + 1 :] += max(length, np.ceil(points.max()))
    return points


def decode(points: Array, spelling: Spelling, label: str = "") -> tuple[Array, Spelling]:
    """Numbers that are codes for dates or times of day, as such; any others as they are."""
    low, high = np.fmin.reduce(points), np.fmax.reduce(points)
    if "date" in words.words(label) and low > 30_000 and high < 70_000:
        return points - 25_569, Spelling("date")  # A spreadsheet's count of days.
    if 1900_01 <= low < high <= 2100_12 and (days := _coded_days(100 * points + 1)) is not None:
        return days, Spelling("date")
    if 1900_01_01 <= low <= high <= 2100_01_01 and (days := _coded_days(points)) is not None:
        return days, Spelling("date")
    if low >= 0 and 100 < high <= 2400 and not spelling.suffix and _are_clock_codes(points):
        return points // 100 + points % 100 / 60, Spelling("hour")
    return points, spelling


def _coded_days(points: Array) -> Array | None:
    """Days since 1970, if all the numbers are dates as in 20240131."""
    if (points % 1).any():
        return None
    days = pl.Series(points).cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    return None if days.has_nulls() else days.cast(pl.Int64).to_numpy().astype(np.float64)


def _are_clock_codes(points: Array) -> bool:
    """Whether numbers such as 800, 830, 900 are evenly spaced on a clock, and only there."""
    if (points[:1000] % 100 >= 60).any():
        return False
    codes = np.unique(points[~np.isnan(points)])
    if len(codes) < _FEWEST_CLOCK_CODES or (codes % 100 >= 60).any():
        return False
    return bool(np.diff(codes, 2).any() and not np.diff(codes - 40 * (codes // 100), 2).any())


def _seasons_as_years(texts: list[str]) -> list[str]:
    """`2009-10`, `2010-11` as their first years, unless one like them can only be a month."""
    found = {text: parts for text in texts if (parts := _SEASON.fullmatch(text))}
    if len(found) < 2 or any((int(each[2]) - int(each[1])) % 100 != 1 for each in found.values()):
        return texts
    return [found[text][1] if text in found else text for text in texts]


def _parse(
    text: str, style: NumberStyle, day_first: bool, short_years: bool, leap: bool
) -> tuple[Spelling, float] | None:
    if _PLAIN.fullmatch(text) and "." not in style.thousands:
        return Spelling("number"), float(text)
    if is_number(text):
        return Spelling("number"), _number(text, style)
    for kind, names in (("month", dates.MONTHS), ("weekday", dates.WEEKDAYS)):
        if text in names:
            return Spelling(kind), names[text]
    if (hours := dates.clock_hours(_END_OF_SLOT.sub("", text))) is not None:
        return Spelling("hour"), hours
    if (days := dates.date_days(text, day_first, short_years)) is not None:
        return Spelling("date"), days
    if (day := dates.day_of_year(text, leap)) is not None:
        return Spelling("day of year"), day
    parts = None if words.is_index(text) else _AFFIXED.fullmatch(text)
    if not parts or not is_number(parts["number"]):
        return None
    # R writes the column name -3 as X.3.
    negative = parts["dash"] or parts["prefix"] == "x."
    prefix, suffix = (parts[part].strip(" _.=:@()[]") for part in ("prefix", "suffix"))
    spelling = Spelling("number", prefix, suffix.removesuffix("s") if len(suffix) > 3 else suffix)
    return spelling, (-1 if negative else 1) * _number(parts["number"], style)


def _in_one_unit(found: dict[Spelling, dict[int, float]]) -> dict[Spelling, dict[int, float]]:
    """Join `30 min`, `1 h` and `2 h` in the shortest unit, if they then ascend."""
    units = {each: words.time_unit(each.suffix) for each in found if each.suffix.isalpha()}
    timed = {spelling: _SECONDS[unit] for spelling, unit in units.items() if unit in _SECONDS}
    if len(timed) < 2 or len({spelling.prefix for spelling in timed}) > 1:
        return found
    shortest = min(timed, key=lambda spelling: timed[spelling])
    joined = sorted(
        (place, point * timed[spelling] / timed[shortest])
        for spelling in timed
        for place, point in found[spelling].items()
    )
    if (np.diff([point for _, point in joined]) <= 0).any():
        return found
    return {each: found[each] for each in found if each not in timed} | {shortest: dict(joined)}


def _number(text: str, style: NumberStyle) -> float:
    return style.parse(text) or EITHER_MARK.parse(text) or 0.0


def _series(spelling: Spelling, found: dict[int, float]) -> Series:
    points: Array = np.array(list(found.values()), dtype=np.float64)
    # The dash in week-1, week-2 is a hyphen; in t-2, t-1 it is a minus sign.
    if spelling.prefix and np.signbit(points).all() and points[0] >= points[-1]:
        points = -points
    if spelling.kind == "number":
        points, spelling = decode(points, spelling)
    return Series(spelling, list(found), points)
