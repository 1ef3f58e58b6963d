"""`inference` for a fit and its training curves, in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from eigencurves._fitting.fit import Outcome
from eigencurves._inference.bands import converted
from eigencurves._inference.intervals import for_population, for_smoothed
from eigencurves._inference.mean import gridded_mean_errors, mean_band
from eigencurves._inference.result import ComponentInference, Inference
from eigencurves._inference.sparse import sparse_intervals, sparse_mean_errors
from eigencurves._solver.covariance import HalfSmoother
from eigencurves._solver.decomposition import SampleMoments, single_space
from eigencurves._sources.dask_arrays import source_of
from eigencurves._sources.sample import draw
from eigencurves._threads import serial_blas
from eigencurves.base import Array
from eigencurves.estimators._training import Training, band_on_points, training_weights
from eigencurves.inputs.forms import Form


@serial_blas()
def inference(outcome: Outcome, form: Form, level: float, target: str, rng: Any) -> Inference:
    """Intervals for the "population" or the "smoothed" `target`."""
    if not isinstance(target, str) or target not in ("population", "smoothed"):
        raise ValueError(f"target={target!r} must be 'population' or 'smoothed'.")
    fit = outcome.fit
    find = _of_sparse if fit.noise_free else _of_gridded
    generator = np.random.default_rng(rng)
    found, mean_errors = find(outcome, form, level, generator, target)
    return Inference(
        fit.points,
        level,
        converted(found.eigenvalues, lambda limit: limit * fit.axis.length),
        found.explained_variance_ratio,
        band_on_points(fit, found.pointwise),
        band_on_points(fit, found.simultaneous),
        found.tied,
        mean_band(fit, mean_errors, level, generator),
    )


def _of_gridded(
    outcome: Outcome, form: Form, level: float, rng: np.random.Generator, target: str
) -> tuple[ComponentInference, Array]:
    """The intervals of the components, and the terms of the mean's error."""
    training, fit = Training.of(outcome, form), outcome.fit
    if target == "smoothed":
        moments = training.moments()
        found = for_smoothed(moments, training.subsample, fit.components, level, rng)
    else:
        moments, alpha = _suited_to_estimation(training)
        found = for_population(moments, training.subsample, fit.components, alpha, level, rng)
    return found, gridded_mean_errors(fit, moments, training.subsample, rng)


def _of_sparse(
    outcome: Outcome, form: Form, level: float, rng: np.random.Generator, target: str
) -> tuple[ComponentInference, Array]:
    fit, weights = outcome.fit, training_weights(outcome, form)
    alphas = fit.components.alpha if target == "smoothed" else 0.0
    if np.ptp(alphas) > 0:
        raise ValueError("target='smoothed' needs one alpha for sparse curves. Use 'population'.")
    alpha, count = float(np.min(alphas)), len(fit.components.values)
    space = single_space(fit.grid, replace(fit.settings, n_components=count, alpha=alpha))
    sample = draw(source_of(fit.axis.rescale(form), weights), float(np.mean(form.counts)))
    found = sparse_intervals(fit, sample, HalfSmoother(space, alpha), level, rng)
    return found, sparse_mean_errors(fit, sample)


def _suited_to_estimation(training: Training) -> tuple[SampleMoments, float | Array]:
    """The fit's moments and α, unless it was told to smooth more than cross-validation would."""
    fit = training.outcome.fit
    alpha = fit.components.alpha
    if isinstance(fit.settings.alpha, str) or not np.any(alpha):
        return training.moments(), alpha
    settings = replace(
        fit.settings,
        n_components=len(fit.components.values),
        alpha="each" if isinstance(alpha, np.ndarray) else "auto",
    )
    best = training.curves.decompose(settings)
    finer = np.min(best.components.alpha) < np.min(alpha)
    return best.sample if finer else training.moments(), np.minimum(alpha, best.components.alpha)
