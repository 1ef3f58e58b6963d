"""What an estimator can say of whole curves, from its model of one."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from eigencurves._fitting.fit import Fit
from eigencurves._fitting.population import factors_at, noise_at
from eigencurves._inference.bands import converted
from eigencurves._inference.prediction import Reconstruction, reconstruct, reconstruct_visits
from eigencurves._sources.dask_arrays import in_memory
from eigencurves._spaces.checks import is_number
from eigencurves.base import Array
from eigencurves.estimators._arguments import check_level
from eigencurves.estimators._validation import Layout
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.forms import Form, Visits
from eigencurves.inputs.points import as_points


class CurveModelMixin:
    """For an estimator that has a fit and the layout of its input. Points are numbers or dates, one
    or a sequence, and derivatives are per unit of the axis, which for dates is a day."""

    _layout: Layout

    @property
    def _fitted(self) -> Fit:
        raise NotImplementedError

    def reconstruct(
        self, X: Any, points: Any = None, level: float = 0.95, derivative: int = 0
    ) -> Reconstruction:
        """Each subject's underlying `.curve` and a new `.observation` of it, as intervals of shape
        (n, points), by default on `points_`.

        `derivative` 1 gives velocity and 2 acceleration; `.observation` is then the same as
        `.curve`. `points="measured"` gives each curve at its own points: for an array or a frame in
        its shape, with NaN in the gaps, and for `Curves` flat, beside `.ids`, `.points` and
        `.values`.
        """
        check_level(level)
        fit, order = self._fitted, check_derivative(derivative)
        if order > 2:
            raise ValueError(
                f"derivative={order} is more than the model's cubic splines can show. Ask for 0, "
                "1 (velocity) or 2 (acceleration)."
            )
        form = self._layout.form(X, fit.column_points)
        if isinstance(points, str) and points == "measured":
            found = _as_measured(fit, form, X.ids if isinstance(X, Curves) else None, level, order)
        else:
            where = fit.points if points is None else _points(points, remedy=', or "measured"')
            found = _at_points(fit, form, where, level, order)
        return _mapped(found, lambda each: each / fit.axis.length**order) if order else found

    def mean_function(self, points: Any, derivative: int = 0) -> Array:
        """The smooth mean or a derivative of it, (len(points),)."""
        where, order = _points(points), check_derivative(derivative)
        return self._fitted.mean_at(where, order)

    def covariance(self, s: Any, t: Any) -> Array:
        """The covariance of the underlying curves, without noise, (len(s), len(t))."""
        fit = self._fitted
        return factors_at(fit, _points(s, "s")).T @ factors_at(fit, _points(t, "t"))

    def noise_function(self, points: Any) -> Array:
        """The variance of the noise in a measurement of a usual curve, (len(points),)."""
        return noise_at(self._fitted, _points(points))

    def sample(self, n: int, points: Any = None, rng: Any = None) -> Array:
        """New Gaussian curves without noise, (n, points), by default on `points_`. They have the
        fitted mean and `covariance`, and one seed gives the same curves at any points."""
        if not _is_whole(n, 1):
            raise ValueError(f"n={n!r} must be the number of curves, a whole number from 1.")
        try:
            generator = np.random.default_rng(rng)
        except (TypeError, ValueError):
            raise ValueError(
                f"rng={rng!r} must be a whole number from 0, a NumPy Generator, or None."
            ) from None
        fit = self._fitted
        where = fit.points if points is None else _points(points)
        factors = factors_at(fit, where)
        curves = generator.standard_normal((n, len(factors))) @ factors
        curves += fit.mean_at(where)
        return curves


def check_derivative(derivative: Any) -> int:
    if not _is_whole(derivative, 0):
        raise ValueError(
            f"derivative={derivative!r} must be a whole number from 0, such as 1 for the slope."
        )
    return int(derivative)


def _is_whole(value: Any, least: int) -> bool:
    return is_number(value) and isinstance(value, Integral) and int(value) >= least


def _points(points: Any, name: str = "points", remedy: str = "") -> Array:
    if np.ndim(points):
        if not len(where := as_points(points)):
            raise ValueError(f"`{name}` is empty. Give at least one point.")
        return where
    try:
        return as_points([points])
    except ValueError:
        raise ValueError(
            f"{name}={points!r} must be a finite number or a date, or a list of such{remedy}."
        ) from None


def _at_points(fit: Fit, form: Form, points: Array, level: float, order: int) -> Reconstruction:
    found = reconstruct(fit.model, fit.axis.rescale(form), fit.axis.unit(points), level, order)
    return replace(found, points=points.copy())


def _as_measured(fit: Fit, form: Form, ids: Any, level: float, order: int) -> Reconstruction:
    """In the shape of the input, or flat if the curves came with `ids`."""
    if isinstance(form, Visits):
        found = reconstruct_visits(fit.model, fit.axis.rescale(form), level, order)
        return replace(
            found, points=form.points.copy(), ids=ids[form.owners], values=form.values.copy()
        )
    found = _at_points(fit, form, form.column_points, level, order)
    values = in_memory(form).values
    if ids is None:
        gaps = np.isnan(values)
        return _mapped(found, lambda each: np.where(gaps, np.nan, each))
    ascending = np.argsort(form.column_points, kind="stable")
    rows, places = np.nonzero(~np.isnan(values)[:, ascending])
    cells = rows, ascending[places]
    flat, measured = _mapped(found, lambda each: each[cells]), values[cells].astype(np.float64)
    return replace(flat, points=found.points[cells[1]], ids=ids[rows], values=measured)


def _mapped(found: Reconstruction, convert: Callable[[Array], Array]) -> Reconstruction:
    curve, observation = (converted(each, convert) for each in (found.curve, found.observation))
    return replace(found, curve=curve, observation=observation)
