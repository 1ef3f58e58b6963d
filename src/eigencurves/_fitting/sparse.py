"""Fitting sparse curves, and predicting any incomplete ones, in the user's units."""

from weakref import WeakKeyDictionary

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._inference.prediction import Predictor, Reconstruction
from eigencurves._inference.predictors import sample_predictor, sparse_predictor
from eigencurves._moments.scatter import Scatter
from eigencurves._moments.sparse.fit import SparseFit, fit_sparse
from eigencurves._solver.components import solve, solve_each
from eigencurves._solver.count import AUTO_MOST, AUTO_SHARE, check_count, count_for_share
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.decomposition import Settings
from eigencurves._sources.dask_arrays import in_memory
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import space_for
from eigencurves._spaces.splines import SplineBasis
from eigencurves._threads import serial_blas
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite, require_measurements

_PREDICTORS: WeakKeyDictionary[Fitted, Predictor] = WeakKeyDictionary()


def fit_visits(visits: Visits, axis: Axis, settings: Settings, weights: Array | None) -> Fitted:
    """Fit the mixed model, and solve its noise-free covariance on a regular grid."""
    require_measurements(visits, visits.counts)
    alpha, wanted = settings.alpha, settings.n_components
    wanted = len(alpha) if isinstance(alpha, np.ndarray) else wanted
    least_rank = wanted if isinstance(wanted, int) else 0
    subjects, counted = weighted_subjects(visits, weights)
    if len(subjects) > 1:
        check_count(least_rank, len(subjects))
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
        space = space_for(grid, settings.penalty, alphas, 2 * count)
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
        float(fit.noise),
        float(counted.sum()),
        evidence=fit,
        weights=weights,
    )


def weighted_subjects(visits: Visits, weights: Array | None) -> tuple[Visits, Array]:
    """The subjects that have any weight, and their weights."""
    if weights is None:
        return visits, np.ones(len(visits))
    return visits.take(np.flatnonzero(weights)), weights[weights > 0]


@serial_blas()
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
    form = in_memory(form)
    if isinstance(form, Gridded):
        require_finite(form)
    require_measurements(form, form.counts)
    axis = fitted.axis
    with serial_blas():
        return predictor_of(fitted).reconstruct(axis.rescale(form), axis.unit(points), level)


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
