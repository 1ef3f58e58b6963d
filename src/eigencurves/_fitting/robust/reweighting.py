"""Fitting the bulk of the curves, by weights that discount those of another kind."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.robust.bulk import LEAST_SHARE, find_bulk
from eigencurves._fitting.robust.gross_errors import GROSS, squares_about_median
from eigencurves._fitting.robust.sketches import Sketches
from eigencurves._fitting.robust.visits import visit_weights
from eigencurves._fitting.route import fit_form
from eigencurves._fitting.scoring import by_curve
from eigencurves._fitting.weights import effective_weights
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form

# Fewer curves do not show what is ordinary, and only gross errors are discounted.
_FEWEST_CURVES = 8
# The bulk is learnt from so many curves at most, and the others are judged so many at a time.
_MOST_CURVES = 1000
_BLOCK = 2**14


def fit_robustly(
    form: Form, axis: Axis, settings: Settings, weights: Array | None = None
) -> tuple[Outcome, Array]:
    """The fit of the bulk, and the factors (n,) by which it multiplied the given `weights`.

    The curves are judged with the help of a pilot fit. It chooses its own α and count, so that the
    factors depend on neither.
    """
    given, factors = np.ones(len(form)) if weights is None else weights, np.ones(len(form))

    def fit(chosen: Settings) -> Outcome:
        if factors.min() == 1:
            return fit_form(form, axis, chosen, weights)
        try:
            return fit_form(form, axis, chosen, effective_weights(given * factors))
        except ValueError as error:
            lost = f"{(factors < 1).sum():,} of the {len(form):,} curves"
            raise ValueError(f"After `robust` discounted {lost}: {error}") from None

    automatic = replace(settings, n_components=None, alpha="auto", alpha_as_given=None)
    pilot, rows = fit(automatic), np.flatnonzero(given)
    squares, gross = _gross(pilot.fit, _some(form, rows))
    if gross.any():
        factors[rows[gross]] = 0.0
        pilot = fit(automatic)
    ranked = rows[~gross][np.argsort(squares[~gross], kind="stable")]
    factors[ranked] = _factors(pilot, form, ranked)
    if pilot.fit.noise_free:
        rows = np.sort(ranked)
        factors[rows] = np.minimum(factors[rows], visit_weights(pilot.fit, _some(form, rows)))
    is_automatic = settings.wanted is None and np.array_equal(settings.alpha, "auto")
    outcome = pilot if is_automatic and factors[ranked].min() == 1 else fit(settings)
    diagnostics = replace(outcome.fit.diagnostics, n_discounted=int((factors < 0.5).sum()))
    return replace(outcome, fit=replace(outcome.fit, diagnostics=diagnostics)), factors


def _gross(pilot: Fit, form: Form) -> tuple[Array, NDArray[np.bool_]]:
    """Each curve's mean square about the median, and whether it would spoil even a pilot."""
    squares = squares_about_median(pilot, form)
    if pilot.screen is not None:
        # Cells that the screen takes out do no harm, so the curves that hold them are kept.
        offset, shares = pilot.mean - pilot.screen.median, pilot.grid.weights / pilot.grid.extent
        far = np.flatnonzero(squares > GROSS * np.quantile(squares, 1 - LEAST_SHARE))
        cleaned = by_curve(pilot, form.take(far), 1, lambda x: (x + offset) ** 2 @ shares[:, None])
        squares[far] = np.minimum(squares[far], np.asarray(cleaned)[:, 0])
    usual = np.quantile(squares, LEAST_SHARE, method="higher")
    return squares, squares > (GROSS * usual if usual > 0 else np.inf)


@serial_blas()
def _factors(pilot: Outcome, form: Form, ranked: Indices) -> Array:
    """Those of the curves in the rows `ranked`, whose order does not depend on that of `form`."""
    size = min(len(ranked), _MOST_CURVES)
    sample = np.sort(ranked[((np.arange(size) + 0.5) * len(ranked) / size).astype(np.intp)])
    sketches = Sketches.of(pilot, _some(form, sample))
    if size < _FEWEST_CURVES or (bulk := find_bulk(sketches)) is None:
        return np.ones(len(ranked))
    distances, others = np.empty(len(form)), np.setdiff1d(ranked, sample)
    distances[sample] = bulk.spread.distances(sketches, bulk.members)
    for start in range(0, len(others), _BLOCK):
        rows = others[start : start + _BLOCK]
        distances[rows] = bulk.spread.distances(Sketches.of(pilot, form.take(rows)))
    return bulk.weights(distances[ranked])


def _some(form: Form, rows: Indices) -> Form:
    """The curves in ascending `rows`, without a copy if those are all."""
    return form if len(rows) == len(form) else form.take(rows)
