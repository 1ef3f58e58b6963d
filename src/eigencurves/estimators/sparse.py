"""Fitting sparse curves, and predicting any incomplete ones, in the user's units."""

from dataclasses import astuple, replace
from weakref import WeakKeyDictionary

import numpy as np

from eigencurves.base import Array, Interval
from eigencurves.estimators.fitted import Fitted
from eigencurves.inference.prediction import Predictor, Reconstruction
from eigencurves.inference.predictors import sample_predictor, sparse_predictor
from eigencurves.inference.result import Inference
from eigencurves.inference.sparse import sparse_intervals
from eigencurves.inference.ties import warn_of_ties
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite, require_measurements
from eigencurves.moments.scatter import Scatter
from eigencurves.moments.sparse.fit import SparseFit, fit_sparse
from eigencurves.moments.sparse.likelihood import Likelihood
from eigencurves.solver.components import solve, solve_each
from eigencurves.solver.count import AUTO_MOST, AUTO_SHARE, count_for_share
from eigencurves.solver.covariance import Covariance, HalfSmoother
from eigencurves.solver.fit import Settings
from eigencurves.spaces.axis import Axis
from eigencurves.spaces.grid import Grid
from eigencurves.spaces.resolution import build_space, space_for
from eigencurves.spaces.splines import SplineBasis
from eigencurves.threads import serial_blas

_OTHER_DATA = (
    "X is not the training data: it does not give this fit. Pass the curves that the model was "
    "fitted on (for a weighted fit, in the same order), or fit these first."
)
_PREDICTORS: WeakKeyDictionary[Fitted, Predictor] = WeakKeyDictionary()


def fit_visits(visits: Visits, axis: Axis, settings: Settings, weights: Array | None) -> Fitted:
    """Fit the mixed model, and solve its noise-free covariance on a regular grid."""
    require_measurements(visits, visits.counts)
    alpha, wanted = settings.alpha, settings.n_components
    wanted = len(alpha) if isinstance(alpha, np.ndarray) else wanted
    least_rank = wanted if isinstance(wanted, int) else 0
    subjects, counted = weighted_subjects(visits, weights)
    if least_rank >= len(subjects) > 1:
        raise ValueError(
            f"n_components={least_rank} is too many for {len(subjects)} curves, since centring "
            f"uses up one direction. Ask for at most {len(subjects) - 1}, or add curves."
        )
    with serial_blas():
        fit = fit_sparse(
            subjects,
            axis,
            settings.penalty,
            settings.noise,
            least_rank=least_rank,
            knots=settings.knots,
            weights=counted,
        )
        grid = _grid_for(fit.basis)
        count = least_rank or _count(fit, wanted)
        alphas = np.zeros(count) + (0.0 if isinstance(alpha, str) else alpha)
        if alphas.min() == 0 < alphas.max():
            space = build_space(grid, settings.penalty, np.inf)
        else:
            space = space_for(grid, settings.penalty, alphas.min(), 2 * count)
        loadings = fit.loadings(grid.points, count)
        covariance = Covariance(space, Scatter.of(space.read(loadings)))
        if isinstance(alpha, np.ndarray) or alpha == "each":
            components = solve_each(covariance, lambda k, _: alphas[k], count)
        else:
            components = solve(covariance, float(alphas[0]), count)
    return Fitted(
        "sparse",
        axis,
        settings,
        axis.start + axis.length * grid.points,
        grid,
        fit.mean(grid.points),
        components,
        float(np.square(loadings).sum(axis=0) @ grid.weights) + fit.beyond,
        fit.noise,
        float(counted.sum()),
        evidence=fit,
        weights=weights,
    )


def weighted_subjects(visits: Visits, weights: Array | None) -> tuple[Visits, Array]:
    """The subjects that have any weight, and their weights."""
    if weights is None:
        return visits, np.ones(len(visits))
    return visits.take(np.flatnonzero(weights)), weights[weights > 0]


def predictor_of(fitted: Fitted) -> Predictor:
    """The law of a new curve, found when first needed. A loaded model has it as its evidence."""
    evidence, components = fitted.evidence, fitted.components
    if isinstance(evidence, Predictor):
        return evidence
    if fitted not in _PREDICTORS:
        count = len(components.values)
        if isinstance(evidence, SparseFit):
            _PREDICTORS[fitted] = sparse_predictor(evidence, fitted.grid, fitted.n_curves, count)
        else:
            _PREDICTORS[fitted] = sample_predictor(evidence, float(np.min(components.alpha)), count)
    return _PREDICTORS[fitted]


def conditional_scores(fitted: Fitted, form: Form) -> Array:
    """The conditional expectation (n, K) of the scores of curves that are not complete."""
    duals = fitted.components.duals * np.sqrt(fitted.axis.length)
    with serial_blas():
        return predictor_of(fitted).scores(
            fitted.axis.rescale(form), duals, fitted.kind != "sparse"
        )


def score_covariances(fitted: Fitted, form: Form) -> Array:
    """The covariance (n, K, K) of each noise-free curve's scores, given its measurements."""
    duals = fitted.components.duals * np.sqrt(fitted.axis.length)
    with serial_blas():
        return predictor_of(fitted).score_covariances(fitted.axis.rescale(form), duals)


def reconstruct(fitted: Fitted, form: Form, points: Array, level: float) -> Reconstruction:
    """Each curve and a new measurement of it at `points`, with pointwise bands."""
    if isinstance(form, Gridded):
        form = replace(form, values=np.asarray(form.values))
        require_finite(form)
    require_measurements(form, form.counts)
    axis = fitted.axis
    with serial_blas():
        return predictor_of(fitted).reconstruct(axis.rescale(form), axis.unit(points), level)


def sparse_inference(
    fitted: Fitted,
    visits: Visits,
    level: float,
    rng: np.random.Generator,
    target: str = "population",
) -> Inference:
    """Intervals from the training `visits` of a sparse fit."""
    axis, fit, components = fitted.axis, fitted.evidence, fitted.components
    require_measurements(visits, visits.counts)
    alpha = components.alpha if target == "smoothed" else 0.0
    if np.ptp(alpha) > 0:
        raise ValueError("target='smoothed' needs one alpha for sparse curves. Use 'population'.")
    if not isinstance(fit, SparseFit):
        # A loaded model has to find its likelihood's optimum again.
        again = fit_visits(visits, axis, fitted.settings, fitted.weights)
        fit = again.evidence
        if again.mean.shape != fitted.mean.shape or not np.allclose(
            again.mean, fitted.mean, 1e-12, 1e-3 * fit.scale
        ):
            raise ValueError(_OTHER_DATA)
    subjects, weights = weighted_subjects(axis.rescale(visits), fitted.weights)
    with serial_blas():
        standard = replace(subjects, values=(subjects.values - fit.level) / fit.scale)
        likelihood = Likelihood(standard, weights, fit.basis)
        mismatch = abs(likelihood.cost(fit.state.model)[0] - fit.state.cost)
        if mismatch > likelihood.n_values * (1e-9 + 1e-13 / fit.state.model.residual):
            raise ValueError(_OTHER_DATA)
        space = space_for(
            fitted.grid, fitted.settings.penalty, np.min(alpha), 2 * len(components.values)
        )
        smoother = HalfSmoother(space, float(np.min(alpha)))
        found = sparse_intervals(fit, likelihood, smoother, components, level, rng)
    warn_of_ties(found.tied, stacklevel=4)

    def scaled(interval: Interval, factor: float) -> Interval:
        return Interval(*(limit * factor for limit in astuple(interval)))

    return replace(
        found,
        points=axis.start + axis.length * found.points,
        eigenvalues=scaled(found.eigenvalues, axis.length),
        pointwise=scaled(found.pointwise, axis.length**-0.5),
        simultaneous=scaled(found.simultaneous, axis.length**-0.5),
    )


def _count(fit: SparseFit, share: float | None) -> int:
    variances = fit.state.variances * fit.scale**2
    count = count_for_share(variances, variances.sum() + fit.beyond, share or AUTO_SHARE)
    return max(count if share else min(count, fit.state.distinct, AUTO_MOST), 1)


def _grid_for(basis: SplineBasis) -> Grid:
    """Hundreds of equal steps, at least two in the shortest piece of the splines."""
    first, last = basis.breaks[[0, -1]]
    steps = 100 * min(int((last - first) / np.diff(basis.breaks).min() / 50 + 0.99), 20)
    if basis.periodic:
        return Grid(np.arange(steps) / steps, periodic=True)
    return Grid(np.linspace(first, last, steps + 1))
