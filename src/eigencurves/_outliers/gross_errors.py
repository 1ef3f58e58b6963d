"""Curves so far from the rest that they spoil a fit, and the same fit without them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.blocks import blocks
from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.route import fit_form
from eigencurves._fitting.spread import unexplained_variance
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded

# Of the median mean square: even with one component, 2 Gaussian curves in a million lie beyond.
_GROSS = 50
_FEWEST_KEPT = 5
_MOST_REFITTED = 5000


def without_gross_errors(fitted: Fitted, form: Form) -> tuple[Fitted, NDArray[np.bool_]]:
    """The fit to judge `form` by, and which curves (n,) were set aside to make it. That is
    `fitted` itself, unless it was made from these curves and gross errors swell its variance."""
    unchanged = fitted, np.zeros(len(form), dtype=bool)
    if len(form) != (fitted.n_curves if fitted.weights is None else len(fitted.weights)):
        return unchanged
    squares = _mean_squares(replace(fitted, mean=_median_curve(fitted, form)), form)
    gross = squares > _GROSS * np.median(squares)
    kept = np.flatnonzero(~gross)
    bulk, excess = squares[kept].mean(), squares[gross].sum() / len(form)
    is_swollen = unexplained_variance(fitted, 0) > bulk + min(0.1 * excess, bulk)
    if len(kept) < _FEWEST_KEPT or not 0 < 0.02 * bulk < excess or not is_swollen:
        return unchanged
    kept, settings = _some(kept, _MOST_REFITTED), fitted.settings
    if isinstance(settings.n_components, int) and settings.n_components >= len(kept):
        settings = replace(settings, n_components=len(kept) - 1)
        if isinstance(settings.alpha, np.ndarray):
            settings = replace(settings, alpha=settings.alpha[: len(kept) - 1])
    weights = None if fitted.weights is None else fitted.weights[kept]
    return fit_form(form.take(kept), fitted.axis, settings, weights), gross


def _some(rows: Indices, most: int) -> Indices:
    """At most so many of the `rows`, in order. A regular step could fall in with their groups."""
    return np.sort(np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False))


def _mean_squares(fitted: Fitted, form: Form) -> Array:
    """Each curve's mean squared distance (n,) from the mean of `fitted`."""
    return np.concatenate(
        [(each.centred * each.centred).sum(axis=1) / each.counts for each in blocks(fitted, form)]
    )


def _median_curve(fitted: Fitted, form: Form) -> Array:
    """The median of a sample of the curves, point by point or in bins, on the fitted grid (m,)."""
    if isinstance(form, Gridded) and fitted.kind != "sparse":
        ordered = np.sort(np.asarray(form.rows(_some(np.arange(len(form)), 200))), axis=0)
        counts = (~np.isnan(ordered)).sum(axis=0)
        seen = np.flatnonzero(counts >= min(3, counts.max()))
        unit, medians = fitted.axis.unit(form.points[seen]), ordered[counts[seen] // 2, seen]
    else:
        visits = form.take(_some(np.arange(len(form)), 2000)).to_visits()
        places = fitted.axis.unit(visits.points)
        bins = np.array_split(np.argsort(places), np.clip(len(places) // 15, 1, 50))
        unit, medians = (
            np.array([np.median(flat[each]) for each in bins]) for flat in (places, visits.values)
        )
    return np.interp(fitted.grid.points, unit, medians, period=1 if fitted.axis.periodic else None)
