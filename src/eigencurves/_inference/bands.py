"""Critical values and intervals from standard errors and from draws of an estimate's error."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, stdtrit

from eigencurves.base import EPSILON, Array, Interval

DRAWS = 1000


def pointwise_critical(level: float, freedom: float | Array = np.inf) -> Array:
    """The two-sided quantile of Student's law; by default, of the normal one."""
    return stdtrit(np.minimum(freedom, 1e9), (1 + level) / 2)


def simultaneous_critical(draws: Array, errors: Array, level: float) -> float:
    """The multiple of the standard `errors` (m,) that holds whole rows of `draws` (count, m), which
    are Gaussian or multiplier draws of an estimate's error, with probability `level`."""
    largest = largest_deviations(draws, errors)
    return float(np.maximum(np.quantile(largest, level), pointwise_critical(level)))


def largest_deviations(draws: Array, errors: Array) -> Array:
    """The largest multiple of `errors` (m,) in each of the `draws` (count, m), (count,). Places
    that have no error to speak of are left out."""
    scales = np.divide(1, errors, out=np.zeros_like(errors), where=errors > 1e-9 * errors.max())
    return np.abs(draws * scales).max(axis=1)


def gaussian_draws(root: Array, rng: np.random.Generator, count: int = DRAWS) -> Array:
    """Draws (count, m) with mean zero and covariance `root.T @ root`, for `root` (rank, m). With
    a row for each curve's influence, this is the multiplier bootstrap."""
    return rng.standard_normal((count, len(root))) @ root


def band(estimate: Array, margin: Array) -> Interval:
    """`estimate` ± `margin`."""
    return Interval(estimate, estimate - margin, estimate + margin)


def converted(interval: Interval, convert: Callable[[Array], Array]) -> Interval:
    """The interval after an increasing map, such as a change of units."""
    return Interval(*map(convert, (interval.estimate, interval.lower, interval.upper)))


def log_interval(estimate: Array, margin: Array) -> Interval:
    """For a positive `estimate`: symmetric in its logarithm, and ± `margin` to first order."""
    factor = np.exp(np.minimum(margin / estimate, -np.log(EPSILON)))
    return Interval(estimate, estimate / factor, estimate * factor)


def share_interval(estimate: Array, margin: Array) -> Interval:
    """For an `estimate` in [0, 1]: symmetric in its log odds, and ± `margin` to first order."""
    share = np.clip(estimate, 1e-12, 1 - 1e-12)
    odds, reach = logit(share), margin / (share * (1 - share))
    lower, upper = expit(odds - reach), expit(odds + reach)
    return Interval(estimate, np.minimum(lower, estimate), np.maximum(upper, estimate))
