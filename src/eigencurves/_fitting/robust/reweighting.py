"""Fitting the bulk of the curves, by weights that discount those of another kind."""

from dataclasses import replace

import numpy as np

from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.robust.bulk import find_bulk
from eigencurves._fitting.robust.gross_errors import are_gross, squares_about_median
from eigencurves._fitting.robust.sketches import Sketches, sketch, sketch_width
from eigencurves._fitting.route import fit_form
from eigencurves._fitting.scoring import by_curve
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form

# Fewer curves do not show what is ordinary, and only gross errors are discounted.
_FEWEST_CURVES = 8
# The bulk is learnt from so many curves at most, which keeps the cost linear.
_MOST_CURVES = 1000
ROUNDS = 2


def fit_robustly(
    form: Form, axis: Axis, settings: Settings, weights: Array | None = None
) -> tuple[Outcome, Array]:
    """The fit of the bulk, and the factors (n,) by which it multiplied the given `weights`.

    The pilot fits only centre the curves and fill their gaps. They choose their own α and count,
    so that the factors depend on neither.
    """
    given = np.ones(len(form)) if weights is None else weights
    factors = np.ones(len(form))

    def fit(chosen: Settings) -> Outcome:
        return fit_form(form, axis, chosen, weights if factors.all() and factors.min() == 1 else effective_weights(given * factors))

    automatic = replace(settings, n_components=None, alpha="auto", alpha_as_given=None)
    pilot, rows = fit(automatic), np.flatnonzero(given)
    squares = squares_about_median(pilot.fit, _some(form, rows))
    factors[rows] = ~are_gross(squares)
    if is_stale := not factors.all():
        pilot, is_stale = fit(automatic), False
    rows = rows[np.argsort(squares, kind="stable")]
    rows = rows[factors[rows] > 0]
    for _ in range(ROUNDS if pilot.fit.noise_free else 1):
        if is_stale:
            pilot = fit(automatic)
        found = _weights(pilot.fit, form, rows)
        is_stale = bool((found < factors[rows]).any())
        factors[rows] = np.minimum(factors[rows], found)
        rows = rows[factors[rows] > 0]
        if not is_stale:
            break
    is_automatic = settings.wanted is None and isinstance(settings.alpha, str) and settings.alpha == "auto"
    outcome = pilot if is_automatic and not is_stale else fit(settings)
    diagnostics = replace(outcome.fit.diagnostics, n_discounted=int((factors < 0.5).sum()))
    return replace(outcome, fit=replace(outcome.fit, diagnostics=diagnostics)), factors


def effective_weights(weights: Array) -> Array:
    weights = weights / weights.max()
    return weights * (weights.sum() / (weights @ weights))


def _some(form: Form, rows: Indices) -> Form:
    return form if len(rows) == len(form) else form.take(rows)


@serial_blas()
def _weights(pilot: Fit, form: Form, ranked: Indices) -> Array:
    if len(ranked) < _FEWEST_CURVES:
        return np.ones(len(ranked))
    size = min(len(ranked), _MOST_CURVES)
    sample = np.sort(ranked[((np.arange(size) + 0.5) * len(ranked) / size).astype(np.intp)])
    scale = np.sqrt(pilot.total_variance)
    width = sketch_width(len(pilot.mean))
    sketches = Sketches.of(np.asarray(by_curve(pilot, _some(form, sample), width, lambda x: sketch(x / scale))))
    if (bulk := find_bulk(sketches)) is None:
        return np.ones(len(ranked))
    distances = np.empty(len(form))
    if size < len(ranked):
        rows = np.sort(ranked)
        distances[rows] = np.asarray(by_curve(pilot, _some(form, rows), 1, lambda x: bulk.spread.distances(Sketches.of(sketch(x / scale)))[:, None]))[:, 0]
    distances[sample] = bulk.spread.distances(sketches, bulk.members)
    return bulk.weights(distances[ranked])
