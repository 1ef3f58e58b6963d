"""Checking the arguments of the theory's public functions."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from eigencurves._spaces.axis import Axis
from eigencurves._spaces.checks import is_number
from eigencurves.base import Array

Kernel = Callable[[Array, Array], Any]


def check_number(name: str, value: Any, least: float = -np.inf, strict: bool = False) -> float:
    """A finite number from `least`, or above it if `strict`."""
    if not is_number(value) or value < least or (strict and value == least):
        limit = f" {'above' if strict else 'from'} {least:g}" if np.isfinite(least) else ""
        raise ValueError(f"{name}={value!r} must be one finite number{limit}.")
    return float(value)


def check_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name}={value!r} must be a whole number from 1.")
    return int(value)


def check_points(points: Any) -> Array:
    where = np.atleast_1d(np.asarray(points, dtype=np.float64))
    if where.ndim != 1 or not where.size or not np.isfinite(where).all():
        raise ValueError("points must be a flat sequence of one or more finite numbers.")
    return where


def on_unit_axis(name: str, function: Callable[..., Any], axis: Axis) -> Callable[..., Array]:
    """A user's function of one or two points, taking unit points and checking what it returns."""

    def evaluate(*unit: Array) -> Array:
        try:
            values = function(*(axis.start + axis.length * points for points in unit))
            values = np.broadcast_to(np.asarray(values, np.float64), np.broadcast(*unit).shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"`{name}` must be a function that broadcasts over arrays of points, but it "
                f"failed on them: {error} Use NumPy's functions, such as np.minimum for min."
            ) from error
        if not np.isfinite(values).all():
            raise ValueError(f"`{name}` gave NaN or infinity. Define it on all of the domain.")
        return values

    return evaluate


def check_covariance(covariance: Kernel, axis: Axis) -> Kernel:
    """The covariance on the unit axis, once it has behaved as one on a coarse grid."""
    kernel = on_unit_axis("covariance", covariance, axis)
    points = (np.arange(100) + 0.5) / 100
    matrix = kernel(points[:, None], points[None])
    # Loose enough for a function computed in single precision.
    slack = 1e-6 * np.linalg.norm(matrix)
    if np.abs(matrix - matrix.T).max() > slack:
        raise ValueError(
            "`covariance` is not symmetric. It must give the same at (s, t) and (t, s)."
        )
    if np.linalg.eigvalsh(matrix)[0] < -slack:
        raise ValueError(
            "`covariance` is not positive semi-definite: it gives some combination of points a "
            "negative variance. Check its formula, and that it holds on all of the domain."
        )
    return kernel
