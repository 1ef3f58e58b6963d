"""Pointwise and simultaneous bands from the terms of an estimate's error, and other intervals.

Variances are cluster-robust (Liang and Zeger 1986), with the degrees of freedom of Satterthwaite
(1946). Simultaneous bands come from the Gaussian multiplier bootstrap for a maximum (Chernozhukov,
Chetverikov and Kato 2013).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtr, stdtrit

from eigencurves.base import EPSILON, Array, Indices, Interval

# The coverage of a 95% band then has a simulation error of 0.7 points.
DRAWS = 1000
_MOST_MULTIPLIERS = 256
# An event too rare to be in the sample can still matter where the curves seem not to vary, as at
# the start of a counting process. Bands allow everywhere for the part of so many average curves.
_UNSEEN_CURVES = 32


@dataclass(frozen=True, eq=False)
class ErrorTerms:
    """`rows` (r, m) that sum to an estimate's error at m points. They are independent but for
    those that share a label in `clusters` (r,); by default none do.

    The degrees of `freedom`, one number or (m,), are by default estimated from the clusters, which
    must then be a sample. Give them for rows that are a root of a covariance.
    """

    rows: Array
    freedom: float | Array | None = None
    clusters: Indices | None = None

    @cached_property
    def totals(self) -> Array:
        """The sum of each cluster's rows, (clusters, m)."""
        if self.clusters is None:
            return self.rows
        order = np.argsort(self.clusters, kind="stable")
        starts = np.unique(self.clusters[order], return_index=True)[1]
        return np.add.reduceat(self.rows[order], starts)

    @cached_property
    def variances(self) -> Array:
        """(m,)."""
        return np.einsum("cm,cm->m", self.totals, self.totals)

    def degrees_of_freedom(self) -> float | Array:
        """Heavy tails leave a variance to few clusters, and so less certain."""
        if self.freedom is not None:
            return self.freedom
        shares, count = np.square(self.totals), len(self.totals)
        shares /= np.where(self.variances > 0, self.variances, 1.0)
        unevenness = np.einsum("cm,cm->m", shares, shares) - 1 / count
        return 2 / np.maximum(unevenness, 2 / max(count - 1, 1))

    def margins(self, level: float) -> Array:
        """Pointwise margins (m,) alone, which need no draws."""
        return pointwise_critical(level, self.degrees_of_freedom()) * np.sqrt(self.variances)


class Multipliers:
    """Gaussian multipliers, to share between errors of the same clusters for joint draws."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.normals = rng.standard_normal((DRAWS, _MOST_MULTIPLIERS), dtype=np.float32)
        self._seed = rng.integers(2**32)

    def fold(self, totals: Array) -> Array:
        """A copy of `totals` with one row a multiplier at most. Summing rows with random signs
        keeps their covariance, on average."""
        signs = np.random.default_rng(self._seed).choice([-1.0, 1.0], (len(totals), 1))
        folded = totals[:_MOST_MULTIPLIERS].copy()
        for start in range(_MOST_MULTIPLIERS, len(totals), _MOST_MULTIPLIERS):
            rows = slice(start, start + _MOST_MULTIPLIERS)
            folded[: len(totals[rows])] += signs[rows] * totals[rows]
        return folded


@dataclass(frozen=True, eq=False)
class Bands:
    """Standard `errors` (m,) with their degrees of `freedom`. A simultaneous band is a multiple of
    the `profile` (m,), and `maxima` (draws,) is the multiple that each draw of the error needs."""

    errors: Array
    freedom: float | Array
    profile: Array
    maxima: Array

    def pointwise(self, level: float) -> Array:
        """The margins (m,) that hold the truth at each point."""
        return pointwise_critical(level, self.freedom) * self.errors

    def simultaneous(self, level: float) -> Array:
        """The margins (m,) that hold it at all points at once."""
        critical = np.quantile(self.maxima, level)
        if np.isfinite(self.freedom).all():
            critical = -stdtrit(self.freedom, ndtr(-critical))
        return np.maximum(critical * self.profile, self.pointwise(level))


def build_bands(
    terms: ErrorTerms,
    multipliers: Multipliers | Array,
    *,
    second_order: Callable[[Array], Array] | None = None,
    floor: float = 0.0,
) -> Bands:
    """The bands of an estimate with these error `terms`. In place of `multipliers`, a caller may
    give better draws (draws, m) of the error than Gaussian ones, such as a posterior's.

    `second_order` maps draws (draws, m) of their sum to what it leaves out of the error. `floor`
    is a variance that the sample may have missed at any point.
    """
    variances = drawn = terms.variances
    # Single precision halves the cost, and scaling keeps any units within its range.
    scale = float(variances.max()) ** 0.5 or 1.0
    if isinstance(multipliers, Multipliers):
        folded = multipliers.fold(terms.totals)
        draws = multipliers.normals[:, : len(folded)] @ (folded / scale).astype(np.float32)
        drawn = np.einsum("gm,gm->m", folded, folded)
    else:
        draws = (multipliers / scale).astype(np.float32)
    if second_order is not None:
        rest = second_order(draws * scale) / scale
        added = np.einsum("dm,dm->m", rest, rest).astype(np.float64) * scale**2 / len(rest)
        draws, variances, drawn = draws + rest, variances + added, drawn + added
    # Folding changes the variances a little, so the draws are measured against their own.
    drawn = np.sqrt(drawn + floor) / scale
    draws /= np.where(drawn > 1e-9, drawn, np.inf).astype(np.float32)
    return Bands(
        np.sqrt(np.maximum(variances, floor / 2)),
        terms.degrees_of_freedom(),
        np.sqrt(variances + floor),
        np.abs(draws).max(axis=1).astype(np.float64),
    )


def unseen_share(n_curves: float) -> float:
    """The share of an error's mean variance that serves as its `floor`."""
    return min(_UNSEEN_CURVES / n_curves, 0.5)


def joint_margins(several: Sequence[Bands], level: float) -> Array:
    """Margins (len(several), m) that hold at once, for bands built from joint draws."""
    maxima = np.max([each.maxima for each in several], axis=0)
    return np.array([replace(each, maxima=maxima).simultaneous(level) for each in several])


def pointwise_critical(level: float, freedom: float | Array = np.inf) -> Array:
    """The two-sided quantile of Student's distribution; by default, of the normal one."""
    return stdtrit(np.minimum(freedom, 1e9), (1 + level) / 2)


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
    odds, half = logit(share), margin / (share * (1 - share))
    lower, upper = expit(odds - half), expit(odds + half)
    return Interval(estimate, np.minimum(lower, estimate), np.maximum(upper, estimate))


def variance_interval(
    estimate: Array, centre: Array, margin: Array, noise: float | Array = 0.0
) -> Interval:
    """An interval about `centre` that holds `estimate`, for variances from which `noise` was taken.
    The error scales with the variance that was observed, so that sets the logarithmic scale."""
    observed = log_interval(np.maximum(centre + noise, np.maximum(margin / 30, 1e-300)), margin)
    lower = np.clip(observed.lower - noise, 0.0, estimate)
    return Interval(estimate, lower, np.maximum(observed.upper - noise, estimate))
