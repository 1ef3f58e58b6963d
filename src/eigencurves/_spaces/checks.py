"""Checking a domain, a period and a penalty, for fits and for the theory alike."""

from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from eigencurves._spaces.axis import Axis
from eigencurves.base import Array, Penalty
from eigencurves.inputs.points import as_points


def is_number(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def check_axis(domain: Any, period: Any = None, points: Array | None = None) -> Axis:
    """The axis over `domain`. Without one, it starts at the first of the `points`."""
    if domain is None and points is not None:
        start, stop = points.min(), points.max()
    else:
        ends = as_points(domain) if np.ndim(domain) == 1 else np.empty(0)
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise ValueError(
                f"domain={domain!r} is no interval. Give (start, stop), in that order."
            )
        start, stop = ends
    if period is None:
        return Axis(float(start), float(stop - start))
    if isinstance(period, timedelta | np.timedelta64):
        period = float(as_points([period])[0])
    if not is_number(period) or period <= 0:
        raise ValueError(f"period={period!r} must be a positive number, in the units of the axis.")
    if domain is not None and not np.isclose(stop - start, period, rtol=1e-9, atol=0):
        raise ValueError(
            f"The domain, or the knots that set it, span {stop - start:g}, which is not "
            f"period={period:g}. Make it one period long."
        )
    return Axis(float(start), float(period), periodic=True)


def check_penalty(value: Any, axis: Axis) -> Penalty:
    if isinstance(value, str) and value == "harmonic":
        if not axis.periodic:
            raise ValueError("penalty='harmonic' needs the length of a cycle. Give `period` too.")
        return "harmonic"
    if is_number(value) and value in (1, 2, 3, 4):
        return int(value)
    raise ValueError(f"penalty={value!r} must be 1, 2, 3, 4 or 'harmonic'.")
