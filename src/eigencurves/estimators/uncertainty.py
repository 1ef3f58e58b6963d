"""`inference` and `smoothing_path` for a fit and its training curves, in the user's units."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from eigencurves.base import Array, ResolutionWarning
from eigencurves.estimators.fitted import Fitted
from eigencurves.estimators.path import smoothing_path as smoothing_path
from eigencurves.estimators.training import Training, on_points, training_weights
from eigencurves.inference.bands import converted
from eigencurves.inference.intervals import for_population, for_smoothed
from eigencurves.inference.result import Inference
from eigencurves.inference.ties import warn_of_ties
from eigencurves.inputs.forms import Form, Gridded
from eigencurves.solver.fit import Sample, decompose
from eigencurves.threads import serial_blas


def inference(fitted: Fitted, form: Form, level: float, target: str, rng: Any) -> Inference:
    """Intervals for the "population" or the "smoothed" `target`."""
    if not isinstance(target, str) or target not in ("population", "smoothed"):
        raise ValueError(f"target={target!r} must be 'population' or 'smoothed'.")
    generator = np.random.default_rng(rng)
    if fitted.kind == "sparse":
        from eigencurves.estimators.sparse import sparse_inference

        training_weights(fitted, form)
        visits = form.to_visits() if isinstance(form, Gridded) else form
        return sparse_inference(fitted, visits, level, generator, target)
    training = Training.of(fitted, form)
    curves, components = training.subsample, fitted.components
    if target == "smoothed":
        sample = training.sample()
        with serial_blas():
            found = for_smoothed(sample, curves, components, level, generator)
    else:
        sample, alpha = _suited_to_estimation(training)
        with serial_blas():
            found = for_population(sample, curves, components, alpha, level, generator)
    warn_of_ties(found.tied, stacklevel=3)
    return replace(
        found,
        points=fitted.points,
        eigenvalues=converted(found.eigenvalues, lambda limit: limit * fitted.axis.length),
        pointwise=converted(found.pointwise, lambda limit: on_points(fitted, limit)),
        simultaneous=converted(found.simultaneous, lambda limit: on_points(fitted, limit)),
    )


def _suited_to_estimation(training: Training) -> tuple[Sample, float | Array]:
    """The fit's α and sample, unless it was told to smooth more than cross-validation would."""
    fitted = training.fitted
    alpha = fitted.components.alpha
    if isinstance(fitted.settings.alpha, str) or not np.any(alpha):
        return training.sample(), alpha
    settings = replace(
        fitted.settings,
        n_components=len(fitted.components.values),
        alpha="each" if isinstance(alpha, np.ndarray) else "auto",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResolutionWarning)
        best = decompose(training.source, fitted.grid, settings)
    finer = np.min(best.components.alpha) < np.min(alpha)
    return best.sample if finer else training.sample(), np.minimum(alpha, best.components.alpha)
