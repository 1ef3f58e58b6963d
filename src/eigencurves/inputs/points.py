"""Numbers, dates and column labels as points on the axis."""

import datetime as dt
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from eigencurves.base import Array

_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")


def as_points(values: Any) -> Array:
    """Finite points (m,) from numbers, dates or durations, or from their text.

    Durations count in days, dates in days since 1970-01-01 (UTC) and times of day in hours.
    """
    return points_and_dated(values)[0]


def points_and_dated(values: Any) -> tuple[Array, bool]:
    """`as_points`, and whether the points were dates."""
    points, dated = _convert(values)
    if not np.isfinite(points).all():
        position = int(np.argmin(np.isfinite(points)))
        raise ValueError(
            f"Points must be finite numbers or dates, but the one at position {position} is "
            f"{str(np.asarray(values)[position])!r}. Correct it, or drop that measurement."
        )
    return points, dated


def points_from_labels(labels: Iterable[Any]) -> Array | None:
    """The points (m,) that a frame's column labels stand for, or None if they are all names."""
    names = labels if hasattr(labels, "dtype") else np.fromiter(labels, dtype=object)
    points = _convert(names)[0]
    odd = ~np.isfinite(points)
    if odd.all():
        return None
    if odd.any():
        raise ValueError(
            f"Some column labels are numbers or dates, but not {listing(np.asarray(names)[odd])}. "
            "Drop those columns or move them to the index, or give every column's position with "
            "`points=`."
        )
    return points


def point_text(point: float, dated: bool) -> str:
    """One point as a person would write it."""
    if not dated:
        return f"{point:.10g}"
    moment = _EPOCH + dt.timedelta(seconds=round(point * 86_400))
    return str(moment).removesuffix(" 00:00:00")


def listing(names: Iterable[Any], most: int = 5) -> str:
    """A few of `names` in quotes, for a message."""
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(repr(str(name)) for name in every[:most]) + rest


def _convert(values: Any) -> tuple[Array, bool]:
    """Points with NaN for whatever is none, and whether they are dates."""
    # NumPy would turn pandas' dates with a time zone into objects, one by one.
    zoned = getattr(getattr(values, "dtype", None), "tz", None) is not None
    array = np.asarray(values, dtype="datetime64[us]" if zoned else None)
    if array.ndim != 1:
        raise ValueError(f"Points must be one-dimensional, but these have shape {array.shape}.")
    if array.dtype.kind in "fiu":
        return array.astype(np.float64), False
    if array.dtype.kind == "M":
        return (array - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"), True
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "D"), False
    items = array.tolist()
    with suppress(TypeError, ValueError):
        if "_" not in "".join(items):
            return np.array(items, dtype=np.float64), False
    # Long data repeats its dates, so each is converted once.
    known = {item: _convert_one(item) for item in set(items)}
    kinds = {dated: item for item, (point, dated) in known.items() if math.isfinite(point)}
    if len(kinds) > 1:
        raise ValueError(
            f"The points mix dates, such as {str(kinds[True])!r}, with numbers, such as "
            f"{str(kinds[False])!r}. Use one kind throughout."
        )
    return np.array([known[item][0] for item in items], dtype=np.float64), True in kinds


def _convert_one(item: Any) -> tuple[float, bool]:
    with suppress(TypeError, ValueError):
        if isinstance(item, str) and _ISO_DATE.match(text := item.strip()):
            text = f"{text}-01" if len(text) == len("1970-01") else text
            item = dt.datetime.fromisoformat(text.replace("Z", "+00:00"))
        elif hasattr(item, "start_time"):  # A pandas Period.
            item = item.start_time
        if isinstance(item, np.datetime64 | np.timedelta64):
            points, dated = _convert([item])
            return points[0], dated
        if isinstance(item, dt.datetime):
            offset = item.utcoffset() or dt.timedelta()
            return (item.replace(tzinfo=None) - offset - _EPOCH) / _DAY, True
        if isinstance(item, dt.date):
            return (item - _EPOCH.date()) / _DAY, True
        if isinstance(item, dt.timedelta):
            return item / _DAY, False
        if isinstance(item, dt.time):
            seconds = item.second + item.microsecond / 1e6
            return item.hour + item.minute / 60 + seconds / 3600, False
        # float() would read "1_2" as twelve.
        if not isinstance(item, bool) and "_" not in str(item):
            return float(item), False
    return math.nan, False
