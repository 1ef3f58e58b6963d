"""Theorem 4.1 for a fitted model, with its estimates in place of the true covariance."""

import numpy as np

from eigencurves._fitting.fit import Fit
from eigencurves.theory.bias import BiasBounds, roughness_so_far


class EstimatedBiasBounds(BiasBounds):
    """`BiasBounds` from a sample: estimates, not guarantees.

    Lₖ comes from the smoothed components, so heavy smoothing makes it too small, and `alpha_0` too
    large.
    """


def estimated_bias_bounds(fitted: Fit) -> EstimatedBiasBounds:
    """Plug-in Lₖ, α₀ and bias bounds at the fit's α, for its own penalty."""
    _check_applies(fitted)
    components, axis, alpha = fitted.components, fitted.axis, float(fitted.alpha)
    # A component that noise hides has at least the variance that was found.
    variances = fitted.spectrum()
    variances = np.where(variances > 0, variances, np.append(components.eigenvalues, 0))
    k = np.arange(1, len(components.eigenvalues) + 1)
    roughness = roughness_so_far(components.functions, axis, fitted.settings.penalty)
    # Components smoothed until they are straight would promise no bias. But the variance that they
    # lost, beyond the O(1/n) that sampling explains, sets a least Lₖ through (5.5).
    lost = 1 - components.eigenvalues / variances[:-1] - 4 / (fitted.n_curves - 1)
    least = np.maximum.accumulate(np.sqrt(np.maximum(lost, 0.0) / (alpha * k)))
    return EstimatedBiasBounds.of(variances * axis.length, np.maximum(roughness, least), alpha)


def _check_applies(fitted: Fit) -> None:
    if fitted.noise_free:
        raise ValueError(
            "Theorem 4.1 bounds the bias that α brings, but sparse curves are smoothed by their "
            "likelihood, which it does not cover. Use `inference` to judge this fit's error."
        )
    if np.ndim(fitted.alpha):
        raise ValueError(
            "Theorem 4.1 needs one α for all the components, but this fit has one for each. "
            "Fit with alpha='auto' or a number."
        )
    if fitted.alpha == 0:
        raise ValueError(
            "With alpha=0 there is no smoothing bias, and the roughness of the components is "
            "mostly sampling error. To estimate Lₖ and α₀, fit with alpha='auto'."
        )
