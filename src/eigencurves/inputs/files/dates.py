"""Dates and times of day as people write them."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from eigencurves.inputs.files.options import flag
from eigencurves.inputs.files.words import fold

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_WEEKDAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
MONTHS, WEEKDAYS = (
    {name[:length]: place for place, name in enumerate(names.split(), 1) for length in (3, 4, 9)}
    for names in (_MONTH_NAMES, _WEEKDAY_NAMES)
)

_EPOCH = dt.date(1970, 1, 1)
_CLOCK = re.compile(
    r"(?:(?P<days>\d+) days?,? )?(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<zone>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?$"
)
_WHOLE_HOUR = re.compile(r"^(1[0-2]|0?[1-9]) ?([ap]m)$")
# R puts an X before a column name that starts with a digit.
_YEAR_FIRST = re.compile(r"x?(\d{4})([-/._])(\d\d?)\2(\d\d?)")
_YEAR_MONTH = re.compile(r"(\d{4})[-/m](\d\d)")
_MONTH_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_QUARTER = re.compile(r"x?(?P<year>\d{4})[-_. ]?q([1-4])|q([1-4])[-_./ ]?(?P<last>\d{4})")
_WEEK = re.compile(r"(\d{4})[-_ ]?w(\d\d?)")
_SHORT_YEAR = re.compile(r"([a-z]{3})-(\d\d)")


def clock_hours(text: str) -> float | None:
    """A time of day or a duration, such as `08:30` or `2:15 pm`, in hours."""
    if not (clock := _CLOCK.match(_WHOLE_HOUR.sub(r"\1:00\2", text))):
        return None
    days, hours, minutes, seconds, zone, zone_minutes = (
        float(clock[part] or 0)
        for part in ("days", "hours", "minutes", "seconds", "zone", "zone_minutes")
    )
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"] == "pm")
    minutes -= -zone_minutes if zone < 0 else zone_minutes
    return 24 * days + hours - zone + minutes / 60 + seconds / 3600


def date_days(text: str, day_first: bool, short_years: bool = False) -> float | None:
    """A lower-case date, with or without a time, in days since 1970-01-01."""
    hours: float | None = 0.0
    if ":" in text and (split := re.fullmatch(r"(.*?\d),?[t ]+(\d\d?:.*)", text)):
        text, hours = split[1], clock_hours(split[2])
    with suppress(ValueError):
        if hours is not None and (parts := _year_month_day(text, day_first, short_years)):
            year, month, day = map(int, parts)
            if len(str(parts[0])) == 2:
                year += 1900 if year > 68 else 2000
            return (dt.date(year, month, day) - _EPOCH).days + hours / 24
    return None


def is_time(cell: str) -> bool:
    text = fold(cell)
    readings = clock_hours(text), date_days(text, True, True), date_days(text, False)
    return any(reading is not None for reading in readings)


def day_of_year(text: str, leap: bool) -> float | None:
    """A date without a year, such as `5 jan`, counted from 1."""
    days = date_days(f"{text} {1972 if leap else 1970}", True) if text[:1].isalnum() else None
    named = re.search("[a-z]", text) and re.search(r"\d", text)
    return days + 1 - 730 * leap if named and days is not None else None


def find_day_first(texts: Sequence[str]) -> bool:
    """Whether dates such as 01/02/2024 start with the day, which some among `texts` must show."""
    dates = [parts for text in texts if (parts := _YEAR_LAST.match(text))]
    day_first = next((parts[0] for parts in dates if int(parts[1]) > 12), None)
    month_first = next((parts[0] for parts in dates if int(parts[3]) > 12), None)
    if day_first and month_first:
        raise ValueError(
            f"The dates mix two orders: {day_first!r} starts with the day and {month_first!r} with "
            "the month. Write them all one way."
        )
    unclear = [parts[0] for parts in dates if parts[2] != "." and int(parts[1]) != int(parts[3])]
    if unclear and not day_first and not month_first:
        raise ValueError(
            f"The date {unclear[0]!r} may start with the day or with the month. Say which with "
            f"{flag('day_first')} or --month-first (day_first=False)."
        )
    return not month_first


def has_short_years(texts: Sequence[str]) -> bool:
    """Whether `jan-24` is a month of 2024: a run of days would stay within its month."""
    months = [parts[1] for text in texts if (parts := _SHORT_YEAR.fullmatch(text))]
    return all(one != other for one, other in pairwise(months))


def _year_month_day(text: str, day_first: bool, short_years: bool) -> Sequence[str | int] | None:
    if parts := _YEAR_FIRST.fullmatch(text):
        return parts[1], parts[3], parts[4]
    if parts := _YEAR_LAST.fullmatch(text):
        return (parts[4], parts[3], parts[1]) if day_first else (parts[4], parts[1], parts[3])
    if parts := _YEAR_MONTH.fullmatch(text):
        return parts[1], parts[2], 1
    if parts := _QUARTER.fullmatch(text):
        return parts["year"] or parts["last"], 3 * int(parts[2] or parts[3]) - 2, 1
    if parts := _WEEK.fullmatch(text):
        return dt.date.fromisocalendar(int(parts[1]), int(parts[2]), 1).timetuple()[:3]
    if parts := _MONTH_YEAR.fullmatch(text):
        return parts[2], parts[1], 1
    found = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    names = [word for word in found if not word.isdigit() and word not in WEEKDAYS]
    numbers = [word for word in found if word.isdigit()]
    if len(names) != 1 or names[0] not in MONTHS:
        return None
    if len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        return year, MONTHS[names[0]], day
    is_short = short_years and _SHORT_YEAR.fullmatch(text)
    if len(numbers) == 1 and (len(numbers[0]) == 4 or is_short):
        return numbers[0], MONTHS[names[0]], 1
    return None
