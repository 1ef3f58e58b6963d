"""The components of sparse curves, from their model's noise-free covariance."""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencurves._fitting.fit import Diagnostics, Fit
from eigencurves._fitting.survey import Survey
from eigencurves._model.estimation import Estimate
from eigencurves._model.factors import LEAST_NOISE, FactorModel
from eigencurves._moments.scatter import Scatter
from eigencurves._solver.components import solve, solve_each
from eigencurves._solver.count import Count, automatic_count, count_for_share
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.decomposition import Settings, single_space
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves.base import Array


def sparse_fit(
    estimate: Estimate,
    survey: Survey,
    axis: Axis,
    settings: Settings,
    measured: Grid,
    columns: Array | None,
) -> Fit:
    """Solve on a regular grid over the points that were `measured`."""
    model, alpha, wanted = estimate.model.population, settings.alpha, settings.wanted
    grid = _regular_grid(model, measured, is_whole=measured.periodic or settings.knots is not None)
    factors = model.factors(grid.points) * np.sqrt(grid.weights)
    variances = np.linalg.svd(factors, compute_uv=False) ** 2
    total = variances.sum() + float(model.variances(grid.points)[0] @ grid.weights)
    held = max(int((variances > 100 * LEAST_NOISE * total).sum()), 1)
    if wanted is None:
        counted = automatic_count(variances[:held], total, estimate.distinct)
    elif isinstance(wanted, float):
        counted = Count(count_for_share(variances[:held], total, wanted), "share")
    else:
        counted = Count(wanted, "given")
    count, mean = counted.kept, model.mean_at(grid.points)
    alphas = np.zeros(count) + (0.0 if isinstance(alpha, str) else alpha)
    covariance = model_covariance(model, grid, replace(settings, n_components=count, alpha=alphas))
    floor = 100 * LEAST_NOISE * total
    if isinstance(alpha, np.ndarray) or alpha == "each":
        components = solve_each(covariance, lambda k, _: alphas[k], count, floor)
    else:
        components = solve(covariance, float(alphas[0]), count, floor)
    return Fit(
        axis,
        settings,
        axis.start + axis.length * grid.points if columns is None else columns,
        grid,
        mean,
        partial(np.asarray, mean),
        components,
        partial(np.empty, 0),
        float(total),
        estimate.noise,
        survey.weight,
        noise_free=True,
        law=estimate.model,
        diagnostics=Diagnostics(
            "sparse",
            counted.stop,
            estimate.converged,
            distinct=estimate.distinct,
            wrong=estimate.wrong,
        ),
    )


def model_covariance(model: FactorModel, grid: Grid, settings: Settings) -> Covariance:
    """The noise-free covariance, in the space for these `settings`, which fix α."""
    space = single_space(grid, settings)
    return Covariance(space, Scatter.of(space.read(model.population.factors(grid.points))))


def _regular_grid(model: FactorModel, measured: Grid, is_whole: bool) -> Grid:
    """Hundreds of equal steps, at least two in the shortest piece of the splines."""
    shortest = min(np.diff(each.basis.breaks).min() for each in (model.mean, model.loadings))
    first, last = (0, 1) if is_whole else measured.points[[0, -1]].clip(0, 1)
    steps = 100 * int(np.clip((last - first) / shortest / 50 + 0.99, 1, 20))
    return Grid(
        np.linspace(first, last, steps + 1)[: steps + 1 - measured.periodic], measured.periodic
    )
