"""`inference` for a fit and its training curves, in the user's units."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.sparse import fit_visits, weighted_subjects
from eigencurves._inference.bands import converted
from eigencurves._inference.intervals import for_population, for_smoothed
from eigencurves._inference.result import Inference
from eigencurves._inference.sparse import sparse_intervals
from eigencurves._moments.sparse.fit import SparseFit
from eigencurves._moments.sparse.likelihood import Likelihood
from eigencurves._solver.covariance import HalfSmoother
from eigencurves._solver.decomposition import SampleMoments, decompose
from eigencurves._solver.ties import warn_of_ties
from eigencurves._spaces.resolution import space_for
from eigencurves._threads import serial_blas
from eigencurves.base import Array, ResolutionWarning
from eigencurves.estimators._training import (
    Training,
    not_training_data,
    on_points,
    training_weights,
)
from eigencurves.inputs.forms import Form, Visits, require_measurements


@serial_blas()
def inference(fitted: Fitted, form: Form, level: float, target: str, rng: Any) -> Inference:
    """Intervals for the "population" or the "smoothed" `target`."""
    if not isinstance(target, str) or target not in ("population", "smoothed"):
        raise ValueError(f"target={target!r} must be 'population' or 'smoothed'.")
    generator = np.random.default_rng(rng)
    if fitted.kind == "sparse":
        training_weights(fitted, form)
        visits = form.to_visits()
        found = _of_sparse(fitted, visits, level, generator, target)
    else:
        found = _of_gridded(Training.of(fitted, form), level, generator, target)
    warn_of_ties(found.tied, stacklevel=4)
    return replace(
        found,
        points=fitted.points,
        eigenvalues=converted(found.eigenvalues, lambda limit: limit * fitted.axis.length),
        pointwise=converted(found.pointwise, lambda limit: on_points(fitted, limit)),
        simultaneous=converted(found.simultaneous, lambda limit: on_points(fitted, limit)),
    )


def _of_gridded(
    training: Training, level: float, rng: np.random.Generator, target: str
) -> Inference:
    curves, components = training.subsample, training.fitted.components
    if target == "smoothed":
        sample = training.sample()
        return for_smoothed(sample, curves, components, level, rng)
    sample, alpha = _suited_to_estimation(training)
    return for_population(sample, curves, components, alpha, level, rng)


def _of_sparse(
    fitted: Fitted,
    visits: Visits,
    level: float,
    rng: np.random.Generator,
    target: str,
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
            raise not_training_data("its mean differs")
    subjects, weights = weighted_subjects(axis.rescale(visits), fitted.weights)
    standard = replace(subjects, values=(subjects.values - fit.level) / fit.scale)
    likelihood = Likelihood(standard, weights, fit.basis)
    mismatch = abs(likelihood.cost(fit.state.model)[0] - fit.state.cost)
    if mismatch > likelihood.n_values * (1e-9 + 1e-13 / fit.state.model.residual):
        raise not_training_data("its likelihood differs")
    space = space_for(
        fitted.grid, fitted.settings.penalty, np.min(alpha), 2 * len(components.values)
    )
    smoother = HalfSmoother(space, float(np.min(alpha)))
    return sparse_intervals(fit, likelihood, smoother, components, level, rng)


def _suited_to_estimation(training: Training) -> tuple[SampleMoments, float | Array]:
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
