"""Intervals and bands for the components of complete or gappy curves, on the unit axis."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves.base import Array, Interval
from eigencurves.inference.bands import band, pointwise_critical, share_interval
from eigencurves.inference.errors import (
    Multipliers,
    band_errors,
    standard_errors,
    studentised,
    variance_interval,
)
from eigencurves.inference.influence import Influence, Linearisation
from eigencurves.inference.result import Inference
from eigencurves.inference.subsample import Subsample
from eigencurves.inference.ties import tied_pairs
from eigencurves.solver.components import Components
from eigencurves.solver.covariance import Covariance
from eigencurves.solver.fit import Sample
from eigencurves.spaces.axis import penalty_order
from eigencurves.spaces.spectral import KnotSpace

# Cross-validation may smooth a nearly straight component into a straight one. Its band must still
# allow for bends up to this angular frequency.
_LOWEST_CUTOFF = 4 * np.pi
_UNDERSMOOTHING = 1.0


class NoiseFree(Covariance):
    """A covariance less the whole of the noise's term: no level of it is left in."""

    @property
    def noise_level(self) -> float:  # type: ignore[override]
        return 0.0


def for_population(
    sample: Sample,
    curves: Subsample,
    fitted: Components,
    alpha: float | Array,
    level: float,
    rng: np.random.Generator,
) -> Inference:
    """Intervals for the noise-free, unsmoothed process, given an `alpha` that suits estimation.

    At that α the bias is as large as the sampling error. Dividing it by √n makes the bias vanish
    faster, as Corollary 4.2 asks.
    """
    space, noise = sample.space, sample.noise
    highest = _LOWEST_CUTOFF ** (-2.0 * penalty_order(space.penalty))
    alpha = np.minimum(alpha / np.sqrt(curves.n_curves) / _UNDERSMOOTHING, highest)
    linear = Linearisation(NoiseFree(space, sample.covariance.raw, noise.variance), curves)
    found = _Summary.of(linear, alpha, fitted, level, rng)
    removed = noise.variance * found.unit_noise
    eigenvalues = np.maximum(found.eigenvalues - found.biases, 0.0)
    errors, freedom = standard_errors(found.on_eigenvalues, curves.n_curves)
    margins = pointwise_critical(level, freedom) * np.hypot(errors, removed * noise.relative_error)
    return found.inference(
        variance_interval(eigenvalues, eigenvalues, margins, removed),
        _shares(sample, linear, eigenvalues, found.on_eigenvalues, level),
    )


def for_smoothed(
    sample: Sample, curves: Subsample, fitted: Components, level: float, rng: np.random.Generator
) -> Inference:
    """Intervals for what the fit would find in endless curves at the same α: Theorem 4.2."""
    linear = Linearisation(sample.covariance, curves)
    shapes = sample.space.read(fitted.values)
    explained = _Explained(linear, shapes)
    found = _Summary.of(linear, fitted.alpha, fitted, level, rng, explained)
    errors, freedom = standard_errors(found.on_eigenvalues, curves.n_curves)
    margins = pointwise_critical(level, freedom) * errors
    centres = fitted.eigenvalues - found.biases
    return replace(found, values=fitted.values).inference(
        variance_interval(fitted.eigenvalues, centres, margins, np.zeros(len(centres))),
        _shares(sample, linear, fitted.explained, explained.parts, level),
    )


class _Explained:
    """Each curve's `parts` (c, K) in the errors of the variances that components with these
    `coordinates` add to their span. The span moves too, by each component that is `add`ed."""

    def __init__(self, linear: Linearisation, coordinates: Array) -> None:
        self._coordinates = coordinates
        basis, triangle = np.linalg.qr(coordinates.T)
        self._basis, self._inverse = basis.T, np.linalg.inv(triangle)
        self._images = linear.covariance.raw.times(self._basis)
        self.parts = linear.on_variances(self._basis)

    def add(self, j: int, found: Influence) -> None:
        # With Π the projection on the first k components, tr(ΠC) changes by 2dγⱼᵀ(I − Π)C times
        # the dual vector of γⱼ among them.
        pulls = np.cumsum(self._inverse[j, :, None] * self._images, axis=0)
        pulls -= np.tril(pulls @ self._basis.T) @ self._basis
        pulls *= 2 * np.sign(found.coordinates @ self._coordinates[j])
        self.parts += np.diff(found.on_coordinates @ pulls.T, axis=1, prepend=0.0)


@dataclass(frozen=True, eq=False)
class _Summary:
    """What is kept of each component's influence, so that only one is in memory at a time."""

    points: Array
    level: float
    n_curves: float
    eigenvalues: Array
    on_eigenvalues: Array
    unit_noise: Array
    biases: Array
    gaps: Array
    gap_errors: Array
    values: Array
    errors: Array
    critical: Array

    @staticmethod
    def of(
        linear: Linearisation,
        alpha: float | Array,
        fitted: Components,
        level: float,
        rng: np.random.Generator,
        explained: _Explained | None = None,
    ) -> "_Summary":
        space, curves = linear.covariance.space, linear.sample
        multipliers = Multipliers(len(curves.curves), rng)
        rows = []
        for k, found in enumerate(linear.influences(alpha, len(fitted.values))):
            if explained is not None:
                explained.add(k, found)
            spread = band_errors(found, space, curves, multipliers)
            values = space.values(found.coordinates[None])[0]
            rows.append(
                (
                    found.eigenvalue,
                    found.on_eigenvalue,
                    found.unit_noise,
                    found.bias,
                    found.gap,
                    found.gap_error,
                    values if values @ fitted.duals[k] >= 0 else -values,
                    spread.errors,
                    np.quantile(spread.largest, level),
                )
            )
        first, parts, *rest = map(np.array, zip(*rows, strict=True))
        return _Summary(space.grid.points, level, curves.n_curves, first, parts.T, *rest)

    def inference(self, eigenvalues: Interval, shares: Interval) -> Inference:
        freedom = max(self.n_curves - 1, 1.0)
        at_a_point = pointwise_critical(self.level, freedom)
        everywhere = np.maximum(studentised(self.critical, freedom), at_a_point)
        return Inference(
            self.points,
            self.level,
            eigenvalues,
            shares,
            band(self.values, at_a_point * self.errors),
            band(self.values, everywhere[:, None] * self.errors),
            tied_pairs(-np.cumsum([0.0, *self.gaps]), self.gap_errors),
        )


def _shares(
    sample: Sample, linear: Linearisation, variances: Array, parts: Array, level: float
) -> Interval:
    """Intervals for `variances` (K,), whose errors have `parts` (c, K), over the total variance."""
    curves, total = linear.sample, sample.total_variance
    if isinstance(sample.space, KnotSpace):
        on_total = linear.on_variances(np.eye(sample.space.size)).sum(axis=1)
    else:
        pulled = curves.curves if curves.excess is None else curves.curves + 2 * curves.excess
        on_total = curves.spread((curves.curves * pulled) @ sample.space.grid.weights)
    shares = variances / total
    errors, freedom = standard_errors(parts - np.outer(on_total, shares), curves.n_curves)
    return share_interval(shares, pointwise_critical(level, freedom) * errors / total)
