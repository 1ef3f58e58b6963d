"""The variation of a fit's curves apart from their noise, and that noise."""

import numpy as np

from eigencurves._fitting.fit import Fit
from eigencurves.base import Array

# Sampling error leaves the model more of a score's variance than this. From the first component of
# which it has less, they are mostly wrong cells.
_LEAST_SHARE = 0.4
# A component gains up to the noise variance over n by following the noise of its own curves. Where
# that is over this share of its variance, the model is the better judge.
_MOST_GAIN = 0.02


def factors_at(fit: Fit, points: Array) -> Array:
    """Shapes (F, points) whose standard normal multiples are a curve less the mean, at points in
    the user's units."""
    factors = fit.model.population.factors(fit.axis.unit(points))
    return factors if fit.noise_free else _rescaling(fit) @ factors


def _rescaling(fit: Fit) -> Array:
    """A root (F, F) of the covariance of the factors' multiples, given the scores of all curves.

    The model may have seen only a sample. This step of EM gives each plain component the variance
    that it has in all the curves.
    """
    model, components, points = fit.model.population, fit.components, fit.grid.points
    on_scores, (white, noise) = model.factors(points) @ components.duals.T, model.variances(points)
    # The scores hold the mean noise of the curves, which may be far over the usual one.
    noise = noise * max(fit.noise_variance / (noise.mean() or 1.0), 1.0)
    least = np.maximum(
        _LEAST_SHARE * components.covariance.diagonal(), noise.mean() / fit.n_curves / _MOST_GAIN
    )
    plain = np.logical_and.accumulate(np.square(on_scores).sum(axis=0) > least)
    duals, on_scores = components.duals[plain], on_scores[:, plain]
    expected = on_scores.T @ on_scores + duals * (white + noise) @ duals.T
    slopes = on_scores @ np.linalg.pinv(expected, 1e-12, hermitian=True)
    excess = components.covariance[np.ix_(plain, plain)] - expected
    changes, axes = np.linalg.eigh(slopes @ excess @ slopes.T)
    return axes * np.sqrt(np.maximum(1 + changes, 0.0)) @ axes.T


def noise_at(fit: Fit, points: Array) -> Array:
    """The noise variance (points,) of a usual curve. It has the model's shape, and on a grid the
    level that the fit found."""
    noise = fit.model.variances(fit.axis.unit(points))[1]
    if fit.usual_noise is None:
        return noise
    return noise * fit.usual_noise / (fit.model.variances(fit.grid.points)[1].mean() or 1.0)
