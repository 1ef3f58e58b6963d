"""Reading the training curves again, once they are known to be the training curves."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves._fitting.domain import on_grid
from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.on_grid import OnGrid
from eigencurves._fitting.scoring import by_curve, expected
from eigencurves._fitting.survey import Survey
from eigencurves._inference.missing import excess_influence
from eigencurves._inference.subsample import Subsample, select
from eigencurves._solver.decomposition import SampleMoments, single_space
from eigencurves._sources.dask_arrays import in_memory, source_of
from eigencurves.base import EPSILON, Array, Interval
from eigencurves.inputs.forms import Form, Gridded


@dataclass(frozen=True, eq=False)
class Training:
    """The complete or gappy `curves` of a fit, and a `subsample` of them."""

    outcome: Outcome
    curves: OnGrid
    subsample: Subsample

    @staticmethod
    def of(outcome: Outcome, form: Form) -> "Training":
        """Raises unless `form` holds the curves that were fitted."""
        fit = outcome.fit
        if not isinstance(form, Gridded) or not np.array_equal(
            np.sort(form.column_points), np.sort(fit.column_points)
        ):
            raise not_training_data("its points differ")
        weights, is_complete = training_weights(outcome, form), fit.diagnostics.kind == "complete"
        chosen = select(_leverages(fit, form, weights, is_complete), weights)
        model = None if is_complete else fit.model.population
        curves = OnGrid(
            source_of(form, outcome.weights), fit.axis, fit.grid, None, model, fit.screen
        )
        # Files and clusters are read faster in their own order.
        ascending = np.sort(chosen.rows)
        some = in_memory(form.take(ascending)).take(np.searchsorted(ascending, chosen.rows))
        filled, excess = curves.values(some) - fit.mean, None
        if model is not None:
            excess = excess_influence(
                on_grid(fit.axis, fit.grid, some), filled, chosen.shares, model
            )
        return Training(outcome, curves, Subsample(**vars(chosen), curves=filled, excess=excess))

    def moments(self) -> SampleMoments:
        """Those that were fitted. A loaded model has to find them again."""
        fit = self.outcome.fit
        settings = replace(fit.settings, alpha=fit.components.alpha)
        return self.outcome.moments or self.curves.moments_in(
            single_space(fit.grid, settings), settings
        )


def on_points(fit: Fit, values: Array) -> Array:
    """Components on the unit grid (..., K, m) at the user's points, which a period may reorder. A
    column that the grid lacks is interpolated, or outside the domain is the fit's own."""
    unit, flat = fit.axis.unit(fit.points), values.reshape(-1, values.shape[-1])
    chords = fit.grid.chords(unit if fit.axis.periodic else unit.clip(*fit.grid.points[[0, -1]]))
    values = (chords @ flat.T).T.reshape(*values.shape[:-1], -1) / np.sqrt(fit.axis.length)
    if (outside := fit.is_outside(unit)).any():
        values[..., outside] = fit.components_at(fit.points[outside])
    return values


def band_on_points(fit: Fit, band: Interval) -> Interval:
    """`on_points` for a band, which has no limits outside the domain."""
    estimate, lower, upper = (on_points(fit, each) for each in vars(band).values())
    outside = fit.is_outside(fit.axis.unit(fit.points))
    return Interval(estimate, np.where(outside, -np.inf, lower), np.where(outside, np.inf, upper))


def not_training_data(reason: str) -> ValueError:
    return ValueError(
        f"X is not the training data: {reason}. Pass the curves that the model was fitted on, or "
        "fit these first. A weighted fit needs them in their order, and is saved without weights."
    )


def training_weights(outcome: Outcome, form: Form) -> Array:
    """The weight of each curve (n,), if there are as many as were fitted, with the same sums."""
    fit, weights = outcome.fit, outcome.weights
    weights = np.ones(round(fit.n_curves)) if weights is None else weights
    if len(form) != len(weights):
        raise not_training_data(f"it has {len(form)} curves, not {len(weights)}")
    if fit.checksums is not None:
        found = source_of(form, weights).reduce(Survey.of, Survey.merge).checksums
        if not np.allclose(found, fit.checksums, rtol=1e-7, atol=0):
            raise not_training_data("its values differ")
    elif fit.diagnostics.kind != "complete":
        # Without checksums, only curves that are plainly other ones can be told.
        first = np.asarray(expected(fit, form, fit.components.duals[:1]))[:, 0]
        square = np.average(first**2, weights=weights) / fit.components.covariance[0, 0]
        if not 0.4 < square < 1.2:
            raise not_training_data("its variance differs")
    return weights


def _leverages(fit: Fit, form: Gridded, weights: Array, is_complete: bool) -> Array:
    """About how much each curve (n,) adds to the sampling variances. The mean and the variance of
    the scores identify complete curves on the way."""
    components = fit.components
    orthonormal = np.linalg.solve(np.linalg.cholesky(components.gram), components.duals)

    def read(centred: Array) -> Array:
        scores = centred @ orthonormal.T
        return np.column_stack([scores, np.square(centred, out=centred) @ fit.grid.weights])

    results = np.asarray(by_curve(fit, form, len(orthonormal) + 1, read))
    deviations = np.sqrt(np.maximum(components.explained, 1e-14 * components.explained.max()))
    scores, shares = results[:, :-1] / deviations, weights / weights.sum()
    rounding = np.abs(fit.mean).max() + np.sqrt(fit.total_variance)
    tolerance = 1e-6 + 100 * EPSILON * rounding / deviations
    if is_complete and (np.abs(shares @ scores) > tolerance).any():
        raise not_training_data("its mean differs")
    squares = np.square(scores, out=scores)
    surplus = shares @ squares - components.explained / deviations**2
    tolerance += 100 * EPSILON * fit.total_variance / deviations**2
    if is_complete and (np.abs(surplus) > tolerance).any():
        raise not_training_data("its variance differs")
    distances = squares.mean(axis=1)
    return 1 + distances * (distances + results[:, -1] / fit.total_variance)
