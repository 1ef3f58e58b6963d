"""Intervals and bands for the components of complete or gappy curves, on the unit axis.

The limits are those of Qi and Zhao (2011), and without smoothing of Dauxois, Pousse and Romain
(1982).
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression

from eigencurves._inference.bands import (
    Bands,
    ErrorTerms,
    Multipliers,
    band,
    pointwise_critical,
    share_interval,
    variance_interval,
)
from eigencurves._inference.influence import Influence, Linearisation
from eigencurves._inference.result import ComponentInference
from eigencurves._inference.subsample import Subsample
from eigencurves._solver.components import Components
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.decomposition import SampleMoments
from eigencurves._solver.ties import tied_pairs
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.spectral import KnotSpace
from eigencurves.base import Array, Interval, Penalty


def for_population(
    sample: SampleMoments,
    curves: Subsample,
    fitted: Components,
    alpha: float | Array,
    level: float,
    rng: np.random.Generator,
) -> ComponentInference:
    """Intervals for the noise-free, unsmoothed process, given an `alpha` that suits estimation."""
    space, noise = sample.space, sample.noise
    alpha = _undersmoothed(alpha, len(fitted.values), space.penalty, curves.n_curves)
    linear = Linearisation(
        Covariance(space, sample.covariance.raw, noise.on(space.grid) if noise.variance else None),
        curves,
    )
    influences, multipliers = linear.influences(alpha, len(fitted.values)), Multipliers(rng)
    found = [linear.with_bands(each, multipliers) for each in influences]
    values = space.values(np.array([each.coordinates for each, _ in found]))
    values[np.einsum("km,km->k", values, fitted.duals) < 0] *= -1
    removed = np.array([each.removed for each, _ in found])
    # Undoing the repulsion of near ties can swap them; they are pooled instead.
    unbiased = [each.eigenvalue - each.bias for each, _ in found]
    eigenvalues = np.maximum(isotonic_regression(unbiased, increasing=False).x, 0.0)
    parts = np.column_stack([each.on_eigenvalue for each, _ in found])
    terms = ErrorTerms(parts)
    errors = np.sqrt(terms.variances + (removed * noise.relative_error) ** 2)
    margins = pointwise_critical(level, terms.degrees_of_freedom()) * errors
    intervals = variance_interval(eigenvalues, eigenvalues, margins, removed)
    shares = _shares(sample, linear, eigenvalues, parts, level)
    return _with_bands(space.grid.points, level, intervals, shares, values, found)


def for_smoothed(
    sample: SampleMoments,
    curves: Subsample,
    fitted: Components,
    level: float,
    rng: np.random.Generator,
) -> ComponentInference:
    """Intervals for what the fit would find in endless curves at the same α: Theorem 4.2."""
    linear = Linearisation(sample.covariance, curves)
    explained = _Explained(linear, fitted.coordinates)
    influences = explained.following(linear.influences(fitted.alpha, len(fitted.values)))
    multipliers = Multipliers(rng)
    found = [linear.with_bands(each, multipliers) for each in influences]
    margins = ErrorTerms(np.column_stack([each.on_eigenvalue for each, _ in found])).margins(level)
    centres = fitted.eigenvalues - [each.bias for each, _ in found]
    intervals = variance_interval(fitted.eigenvalues, centres, margins)
    shares = _shares(sample, linear, fitted.explained, explained.parts, level)
    return _with_bands(sample.space.grid.points, level, intervals, shares, fitted.values, found)


def _undersmoothed(
    alpha: float | Array, count: int, penalty: Penalty, n_curves: float
) -> float | Array:
    """At the α that estimates best, the bias is as large as the sampling error. Dividing by √n
    makes it vanish faster, as Corollary 4.2 asks.

    Cross-validation judges the span alone, so it may flatten components into the penalty's own
    modes. The k-th needs about k half-waves, and α is first held to what lets those through.
    """
    ranks = np.arange(1, count + 1) if isinstance(alpha, np.ndarray) else count
    highest = (np.pi * np.maximum(ranks, 2)) ** (-2.0 * penalty_order(penalty))
    return np.minimum(alpha, highest) / np.sqrt(n_curves)


class _Explained:
    """Each curve's `parts` (c, K) in the errors of the variances that components with these
    `coordinates` add to their span."""

    def __init__(self, linear: Linearisation, coordinates: Array) -> None:
        self._coordinates = coordinates
        basis, triangle = np.linalg.qr(coordinates.T)
        self._basis, self._inverse = basis.T, np.linalg.inv(triangle)
        self._images = linear.covariance.raw.times(self._basis)
        self.parts = linear.on_variances(self._basis)

    def following(self, influences: Iterator[Influence]) -> Iterator[Influence]:
        """Pass the components on, and count how each moves the span."""
        for j, found in enumerate(influences):
            # With Π the projection on the first k components, tr(ΠC) changes by 2dγⱼᵀ(I − Π)C
            # times the dual vector of γⱼ among them.
            gradients = np.cumsum(self._inverse[j, :, None] * self._images, axis=0)
            gradients -= np.tril(gradients @ self._basis.T) @ self._basis
            gradients *= 2 * np.sign(found.coordinates @ self._coordinates[j])
            self.parts += np.diff(found.on_coordinates @ gradients.T, axis=1, prepend=0.0)
            yield found


def _shares(
    sample: SampleMoments, linear: Linearisation, explained: Array, parts: Array, level: float
) -> Interval:
    """Intervals for `explained` (K,), whose errors have `parts` (c, K), over the total variance."""
    curves, total = linear.sample, sample.total_variance
    if isinstance(sample.space, KnotSpace):
        on_total = linear.on_variances(np.eye(sample.space.size)).sum(axis=1)
    else:
        inflated = curves.curves if curves.excess is None else curves.curves + 2 * curves.excess
        on_total = curves.spread((curves.curves * inflated) @ sample.space.grid.weights)
    shares = explained / total
    terms = ErrorTerms((parts - np.outer(on_total, shares)) / total)
    return share_interval(shares, terms.margins(level))


def _with_bands(
    points: Array,
    level: float,
    eigenvalues: Interval,
    shares: Interval,
    values: Array,
    found: list[tuple[Influence, Bands]],
) -> ComponentInference:
    # With an α each, a component's rival is the runner-up of its own step; only gaps compare.
    ladder = -np.cumsum([0.0, *(each.gap for each, _ in found)])
    return ComponentInference(
        points,
        level,
        eigenvalues,
        shares,
        band(values, np.array([errors.pointwise(level) for _, errors in found])),
        band(values, np.array([errors.simultaneous(level) for _, errors in found])),
        tied_pairs(ladder, np.array([each.gap_error for each, _ in found])),
    )
