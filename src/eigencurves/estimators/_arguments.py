"""Checking an estimator's settings, and carrying them to the unit axis."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from eigencurves._fitting.weights import effective_weights
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.checks import check_axis, check_penalty, is_number
from eigencurves.base import Array
from eigencurves.inputs.points import as_points


def make_axis(points: Array, domain: Any, period: Any, knots: Any = None) -> Axis:
    """The axis of curves measured at `points`, which may be in any order."""
    if points.min() == points.max():
        raise ValueError("The curves have 1 point (n_features=1), but need at least 2. Add points.")
    if domain is None and knots is not None:
        domain = _breaks(knots)[[0, -1]]
    axis = check_axis(domain, period, points)
    if axis.periodic or domain is None:
        return replace(axis, provisional=not axis.periodic)
    unit = (points - axis.start) / axis.length
    if len(np.unique(unit[np.abs(unit - 0.5) <= 0.5 + 1e-9])) < 2:
        raise ValueError(
            f"The points, from {points.min():g} to {points.max():g}, lie outside the domain "
            f"[{axis.start:g}, {axis.start + axis.length:g}]. Check its units, or widen it."
        )
    return replace(axis, reach=(min(float(unit.min()), 0.0), max(float(unit.max()), 1.0)))


def make_settings(
    axis: Axis, n_components: Any, alpha: Any, penalty: Any, noise: Any, knots: Any = None
) -> Settings:
    """The settings as the solver takes them."""
    penalty = check_penalty(penalty, axis)
    count = _n_components(n_components)
    alpha = _alpha(alpha)
    if isinstance(alpha, np.ndarray) and isinstance(count, int) and count != len(alpha):
        raise ValueError(
            f"alpha has {len(alpha)} values but n_components={count}. Give one α a component."
        )
    if knots is not None:
        knots = (_breaks(knots) - axis.start) / axis.length
        if not np.allclose(knots[[0, -1]], [0, 1], rtol=0, atol=1e-9):
            raise ValueError("knots must start and end with the domain. Include both of its ends.")
    if isinstance(alpha, str):
        return Settings(count, "auto" if alpha == "auto" else "each", penalty, _noise(noise), knots)
    return Settings(count, alpha / axis.alpha_scale(penalty), penalty, _noise(noise), knots, alpha)


def make_weights(sample_weight: Any, n_curves: int) -> Array | None:
    """The checked weights, as `effective_weights`."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_curves,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_curves} curves. "
            "Give one weight a curve."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("sample_weight has a negative or non-finite value. Give weights ≥ 0.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give some curves a positive weight.")
    return effective_weights(weights)


def is_robust(robust: Any) -> bool:
    if not isinstance(robust, bool | np.bool_):
        raise ValueError(f"robust={robust!r} must be True or False.")
    return bool(robust)


def check_level(level: Any) -> None:
    if not (is_number(level) and 0 < level < 1):
        raise ValueError(f"level={level!r} must be between 0 and 1, such as 0.95.")


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _n_components(value: Any) -> int | float | None:
    if _is_word(value, "auto"):
        return None
    if is_number(value) and value >= 1 and isinstance(value, Integral):
        return int(value)
    if is_number(value) and 0 < value < 1:
        return float(value)
    raise ValueError(
        f"n_components={value!r} must be a whole number from 1, a share between 0 and 1, or 'auto'."
    )


def _alpha(value: Any) -> Any:
    if _is_word(value, "auto", "each"):
        return value
    values = list(value) if np.ndim(value) == 1 else [value]
    if not values or not all(is_number(each) and each >= 0 for each in values):
        raise ValueError(
            f"alpha={value!r} must be a number that is not negative, a sequence of such, "
            "'auto' or 'each'."
        )
    return np.array(values, dtype=float) if np.ndim(value) else float(value)


def _noise(value: Any) -> float | None:
    if _is_word(value, "auto"):
        return None
    if is_number(value) and value >= 0:
        return float(value)
    raise ValueError(f"noise={value!r} must be a variance that is not negative, or 'auto'.")


def _breaks(knots: Any) -> Array:
    breaks = as_points(knots) if np.ndim(knots) == 1 else np.empty(0)
    if len(breaks) < 2 or (np.diff(breaks) <= 0).any():
        raise ValueError("knots must be a strictly ascending sequence that includes both ends.")
    return breaks
