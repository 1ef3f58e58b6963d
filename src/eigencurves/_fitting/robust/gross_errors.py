"""Curves so far from the rest that they spoil a fit, and the same fit without them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.route import fit_form
from eigencurves._fitting.scoring import residual_norms
from eigencurves._sources.dask_arrays import source_of
from eigencurves._sources.sample import draw, sampled
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded

# Of the median mean square: even with one component, 2 Gaussian curves in a million lie beyond.
GROSS = 50
# Gross errors that add under this share to the variance leave the fit sound.
_HARMLESS = 0.02
_FEWEST_KEPT = 5
_MOST_REFITTED = 5000


def without_gross_errors(outcome: Outcome, form: Form) -> tuple[Fit, NDArray[np.bool_]]:
    """The fit to judge `form` by, and which curves (n,) were set aside to make it. That is the
    `outcome`'s own, unless it was made from these curves and gross errors swell its variance."""
    fitted, weights = outcome.fit, outcome.weights
    unchanged = fitted, np.zeros(len(form), dtype=bool)
    if len(form) != (fitted.n_curves if weights is None else len(weights)):
        return unchanged
    squares = squares_about_median(fitted, form)
    gross = squares > GROSS * np.median(squares)
    kept = np.flatnonzero(~gross)
    bulk, excess = squares[kept].mean(), squares[gross].sum() / len(form)
    is_swollen = fitted.unexplained_variance(0) > bulk + min(0.1 * excess, bulk)
    if len(kept) < _FEWEST_KEPT or not 0 < _HARMLESS * bulk < excess or not is_swollen:
        return unchanged
    kept, settings = kept[sampled(kept, _MOST_REFITTED)], fitted.settings
    if isinstance(settings.n_components, int) and settings.n_components >= len(kept):
        settings = replace(settings, n_components=len(kept) - 1)
        if isinstance(settings.alpha, np.ndarray):
            settings = replace(settings, alpha=settings.alpha[: len(kept) - 1])
    weights = None if weights is None else weights[kept]
    return fit_form(form.take(kept), fitted.axis, settings, weights).fit, gross


def squares_about_median(fitted: Fit, form: Form) -> Array:
    """Each curve's mean square (n,) about the median curve, which no spoilt fit can move."""
    return residual_norms(fitted, form, _median_curve(fitted, form))[0]


def _median_curve(fitted: Fit, form: Form) -> Callable[[Array], Array]:
    """The median of a sample of the curves, point by point or in bins."""
    is_dense = isinstance(form, Gridded) and not fitted.noise_free
    size = len(form.column_points) if isinstance(form, Gridded) else len(form.points) / len(form)
    some = draw(source_of(form), size).curves
    if isinstance(some, Gridded) and is_dense:
        ordered = np.sort(some.rows(slice(None)), axis=0)
        counts = (~np.isnan(ordered)).sum(axis=0)
        seen = np.flatnonzero(counts >= min(3, counts.max()))
        unit, medians = fitted.axis.unit(some.points[seen]), ordered[counts[seen] // 2, seen]
    else:
        visits = some.to_visits()
        places = fitted.axis.unit(visits.points)
        bins = np.array_split(np.argsort(places), np.clip(len(places) // 15, 1, 50))
        unit, medians = (
            np.array([np.median(flat[each]) for each in bins]) for flat in (places, visits.values)
        )
    period = 1 if fitted.axis.periodic else None
    return lambda points: np.interp(fitted.axis.unit(points), unit, medians, period=period)
