"""How the training curves vary about a fit, read from the fit alone."""

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.sparse import predictor_of
from eigencurves._solver.decomposition import SampleMoments
from eigencurves.base import Array


def score_covariance(fitted: Fitted) -> Array:
    """The covariance (K, K) of the scores, in the user's units."""
    components = fitted.components
    if isinstance(fitted.evidence, SampleMoments):
        coordinates = components.coordinates
        return (
            fitted.evidence.covariance.raw.times(coordinates) @ coordinates.T * fitted.axis.length
        )
    if np.ndim(components.alpha):
        # Components with their own α are orthonormal, and only the predictor keeps how they covary.
        on_factors = predictor_of(fitted).loadings @ components.duals.T
        covariance = on_factors.T @ on_factors
        np.fill_diagonal(covariance, components.explained)
        return covariance * fitted.axis.length
    # At one α the scores are uncorrelated, so what each adds to the span fixes their variances.
    orthonormalise = np.linalg.inv(np.linalg.cholesky(components.gram))
    return np.diag(np.linalg.solve(orthonormalise**2, components.explained)) * fitted.axis.length


def unexplained_variance(fitted: Fitted, count: int | None = None) -> float:
    """The mean square that the first `count` components, or all, leave of a measurement."""
    left = max(fitted.total_variance - fitted.components.explained[:count].sum(), 0.0)
    # Only a sparse fit leaves the noise out of its total.
    return left + fitted.noise_variance * (fitted.kind == "sparse")
