"""Intervals and bands for a sparse fit, from draws of the error in its loadings."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from eigencurves._fitting.fit import Fit
from eigencurves._inference.bands import (
    ErrorTerms,
    Multipliers,
    band,
    build_bands,
    log_interval,
    pointwise_critical,
    share_interval,
)
from eigencurves._inference.result import ComponentInference
from eigencurves._model.errors import (
    ALLOWANCE,
    Information,
    inverse_root,
    most_variance,
    shapes_for,
)
from eigencurves._model.factors import FactorModel
from eigencurves._model.smoother import Smoother, projected
from eigencurves._solver.covariance import HalfSmoother
from eigencurves._solver.ties import gap_error, tied_pairs
from eigencurves._sources.batch import batches
from eigencurves._sources.sample import Sample
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array, Interval, Penalty


def sparse_intervals(
    fit: Fit, sample: Sample, smoother: HalfSmoother, level: float, rng: np.random.Generator
) -> ComponentInference:
    """Intervals for the components at the `smoother`'s α, from a `sample` of the fitted curves.
    All is on the unit axis."""
    space, fitted, model = smoother.space, fit.components, fit.model.population
    count, loadings = len(fitted.values), space.read(model.factors(space.grid.points))
    # The detail has few parameters, but a leading component that it holds may have any shape.
    mix = np.linalg.svd(loadings, full_matrices=False)[0].T[: max(model.rank, count + 1)]
    root, errors = _error_root(model, sample, fit.n_curves, mix, space.penalty)
    to_space = space.read(errors(space.grid.points))
    root, smoothed = mix.T @ root, smoother(to_space)
    left, singular, directions = np.linalg.svd(smoother(loadings), full_matrices=False)
    eigenvalues, shapes = singular**2, smoother.back(directions[:count])
    norms = np.linalg.norm(shapes, axis=1) * np.sign(
        (space.values(shapes) * fitted.duals).sum(axis=1)
    )
    values = space.values(shapes / norms[:, None])
    # Each row of the root is one independent error, and everything below is linear in it.
    turned = left.T @ root
    within = turned @ (smoothed @ directions.T) * singular[:, None]
    on_eigenvalues = 2 * np.einsum("dkk->dk", within)
    bands, multipliers, freedom = [], Multipliers(rng), fit.n_curves - 1
    for k in range(count):
        gaps = np.where(eigenvalues == eigenvalues[k], np.inf, eigenvalues[k] - eigenvalues)
        inside = (within[:, k] + within[:, :, k]) / gaps - within[:, k] / eigenvalues[k]
        moves = (
            smoother.back(turned[:, k] @ smoothed / singular[k] + inside @ directions) / norms[k]
        )
        moves -= np.outer(moves @ shapes[k], shapes[k]) / norms[k] ** 2
        bands.append(build_bands(ErrorTerms(space.values(moves), freedom), multipliers))
    at_a_point = pointwise_critical(level, freedom)

    span = np.linalg.qr(shapes.T)[0]
    explained = np.square(loadings @ span).sum(axis=0)
    total = fit.total_variance
    on_explained = 2 * (root @ (to_space @ span) * (loadings @ span)).sum(axis=1)
    on_total = 2 * np.einsum("dkp,kp->d", root, loadings @ to_space.T)
    on_shares = (on_explained - np.outer(on_total, explained / total)) / total
    # How the residual variance splits into noise and detail is known only roughly.
    remainder = total - np.square(loadings).sum()
    split = np.hypot(remainder, (remainder + fit.noise_variance) / fit.n_curves**0.5) / 3
    share_errors = np.hypot(np.linalg.norm(on_shares, axis=0), explained * split / total**2)
    margins = at_a_point * np.linalg.norm(on_eigenvalues, axis=0)
    leading, parts = eigenvalues[: count + 1] + 1e-300, on_eigenvalues[:, : count + 1]
    gap_errors = [
        gap_error(leading[k : k + 2], parts[:, k : k + 2]) for k in range(len(leading) - 1)
    ]
    return ComponentInference(
        space.grid.points,
        level,
        _variance_interval(eigenvalues[:count], margins[:count], model.rank),
        share_interval(explained / total, at_a_point * share_errors),
        band(values, np.array([each.pointwise(level) for each in bands])),
        band(values, np.array([each.simultaneous(level) for each in bands])),
        tied_pairs(leading, np.array(gap_errors)),
    )


def sparse_mean_errors(fit: Fit, sample: Sample) -> Array:
    """Independent terms (q, m) of the error of the mean on the grid."""
    model, penalty = fit.model.population, fit.settings.penalty
    # The true mean may have detail that its splines were too coarse to show.
    breaks = model.mean.basis.breaks
    basis = replace(model.mean.basis, breaks=np.union1d(breaks, (breaks[1:] + breaks[:-1]) / 2))
    mean, smoother = projected(model.mean, basis), Smoother(basis, penalty, model.nodes)
    shapes, multiple = shapes_for(mean), fit.n_curves / sample.weights.sum()
    held = batches(sample.curves, sample.weights, (model.n_factors + len(shapes)) ** 2)
    information, gradient = np.zeros((len(shapes),) * 2), np.zeros(len(shapes))
    for found in map(model.condition, held):
        batch, values = found.batch, shapes(model.places(found.batch.points))
        information += (
            multiple * Information.of(model, [found], shapes, np.eye(0, model.n_factors)).mean
        )
        gradient += batch.weights @ batch.products(found.precisions * found.residuals, values)
    variance = most_variance(model, shapes)
    # Where the mean bends more than elsewhere, so may its error.
    bends = maximum_filter1d(smoother.bends(mean.coefficients[0]), 5) + 1e-300
    roughness = smoother.roughness(
        shapes.coefficients, np.median(bends) / bends.clip(np.median(bends))
    )
    own = mean.coefficients @ shapes.coefficients.T
    weight = _weight(
        information * variance, roughness, own[0] / variance**0.5, basis.unpenalised(penalty)
    )
    prior = weight * roughness / (variance * ALLOWANCE)
    root = inverse_root(information, prior, own, variance)
    # The step to the fit under this lighter penalty shows the bias.
    bias = (gradient - own @ prior) @ root.T @ root
    return shapes.mixed(np.vstack([root, bias]))(model.places(fit.grid.points))


def _variance_interval(estimate: Array, margins: Array, rank: int) -> Interval:
    """On the log scale, but reaching zero for components that cannot be told from noise."""
    real = (np.arange(len(estimate)) < rank) | (2 * margins < estimate)
    usual = log_interval(estimate, margins)
    upper = np.where(real, usual.upper, (estimate + margins / 2) ** 2 / estimate)
    return Interval(estimate, np.where(real, usual.lower, 0.0), upper)


def _error_root(
    model: FactorModel, sample: Sample, n_curves: float, mix: Array, penalty: Penalty
) -> tuple[Array, Functions]:
    """Independent errors (draws, R, q) in the multiples of q shapes, which sum to those of the
    loadings that are `mix` (R, F) times the factors.

    With H the penalised information, J the scatter of the subjects' own gradients and P the
    penalty, their covariance is H⁻¹(J + P)H⁻¹, which does not need the curves to be Gaussian.
    """
    basis = model.loadings.basis
    factors = np.vstack([model.loadings.coefficients, projected(model.detail, basis).coefficients])
    shapes, multiple = shapes_for(Functions(basis, mix @ factors)), n_curves / sample.weights.sum()
    held = batches(sample.curves, sample.weights, (model.n_factors + len(shapes)) ** 2)
    found = Information.of(model, map(model.condition, held), shapes, mix)
    information, multiples = multiple * found.loadings, mix @ factors @ shapes.coefficients.T
    smoother, variance = Smoother(basis, penalty, model.nodes), most_variance(model, shapes)
    roughness = smoother.roughness(shapes.coefficients, np.ones(len(basis.breaks) - 1))
    blocks = information.reshape(*multiples.shape, *multiples.shape)
    weights = [
        _weight(
            blocks[k, :, k] * variance, roughness, own / variance**0.5, basis.unpenalised(penalty)
        )
        for k, own in enumerate(multiples)
    ]
    prior = np.kron(np.diag(weights), roughness) / (variance * ALLOWANCE)
    root = inverse_root(information, prior, multiples, variance)
    values, vectors = np.linalg.eigh(multiple * found.scatter + prior)
    errors = (vectors * np.sqrt(np.maximum(values, 0.0))).T @ root.T @ root
    return errors.reshape(-1, *multiples.shape), shapes


def _weight(information: Array, roughness: Array, multiples: Array, free: int) -> float:
    """The weight of the penalty under which a function's roughness is what its degrees of freedom
    would lead one to expect. Even a straight one is allowed to bend."""
    root = inverse_root(information, 0 * roughness, multiples[None], 1.0)
    spectrum = np.abs(np.linalg.eigvalsh(root @ roughness @ root.T))
    weights = np.geomspace(1e-3, 1e12, 150) / spectrum.max()
    freedom = (1 / (1 + np.outer(weights, spectrum))).sum(axis=1) - free
    allowed = freedom >= np.maximum(weights * (multiples @ roughness @ multiples), 1.0)
    return float(weights[max(allowed.sum() - 1, 0)])
