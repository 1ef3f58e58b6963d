"""The scale on which a fit takes the weights of its curves."""

from eigencurves.base import Array


def effective_weights(weights: Array) -> Array:
    """Relative `weights` (n,), scaled to sum to the number of unweighted curves that would be as
    informative: Kish's effective sample size."""
    # This keeps the squares in range, and makes equal weights exactly 1.
    weights = weights / weights.max()
    return weights * (weights.sum() / (weights @ weights))
