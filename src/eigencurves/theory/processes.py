"""The paper's example processes, each with its covariance and an exact sampler."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator

from eigencurves._spaces.checks import check_axis
from eigencurves.base import Array
from eigencurves.theory.checks import Kernel, check_count, check_number, check_points, on_unit_axis

# The rest of Remark 4's series changes the covariance by under 1e-5.
_COSINE_FREQUENCIES = 50


@dataclass(frozen=True, eq=False)
class Process:
    """Random curves on `domain`, whose `covariance(s, t)` broadcasts."""

    name: str
    domain: tuple[float, float]
    covariance: Kernel = field(repr=False)
    _paths: Callable[[Generator, int, Array], Array] = field(repr=False)

    def sample(self, n_curves: int, points: Any, rng: Any = 0) -> Array:
        """Independent curves, (n_curves, len(points)). `rng` is a seed or a `Generator`."""
        ascending, order = np.unique(check_points(points), return_inverse=True)
        if ascending[0] < self.domain[0] or ascending[-1] > self.domain[1]:
            raise ValueError(
                f"The points run from {ascending[0]:g} to {ascending[-1]:g}, beyond the domain "
                f"{self.domain}. Keep them inside it."
            )
        count = check_count("n_curves", n_curves)
        return self._paths(np.random.default_rng(rng), count, ascending).take(order, axis=1)


def brownian_motion(*, duration: float = 1.0) -> Process:
    """Standard Brownian motion from time 0, with covariance min(s, t)."""
    return Process("Brownian motion", _from_zero(duration), np.minimum, _brownian_paths)


def poisson_process(rate: float = 1.0, *, duration: float = 1.0) -> Process:
    """The count of events at a constant rate: step functions with covariance rate·min(s, t)."""
    rate = check_number("rate", rate, 0, strict=True)
    return _counts("Poisson process", _from_zero(duration), lambda t: rate * t)


def counting_process(intensity: Callable[[Array], Any], *, duration: float = 1.0) -> Process:
    """The count of independent events at the rate `intensity(t)`, a function that broadcasts.
    With Λ the integral of the intensity, the covariance is Λ(min(s, t))."""
    domain, unit = _from_zero(duration), np.linspace(0.0, 1.0, 2**14 + 1)
    rates = on_unit_axis("intensity", intensity, check_axis(domain))(unit)
    if rates.min() < 0 or rates.max() == 0:
        raise ValueError(
            f"`intensity` runs from {rates.min():g} to {rates.max():g}. It must be positive "
            "somewhere and negative nowhere."
        )
    # This interpolant never overshoots, so its integral never falls.
    expected = PchipInterpolator(duration * unit, rates).antiderivative()
    return _counts("Counting process", domain, expected)


def black_scholes(
    drift: float = 0.05, volatility: float = 0.2, *, price: float = 1.0, duration: float = 1.0
) -> Process:
    """A stock that starts at `price` and follows dS = drift·S dt + volatility·S dW."""
    drift = check_number("drift", drift)
    volatility = check_number("volatility", volatility, 0, strict=True)
    price = check_number("price", price, 0, strict=True)

    def covariance(s: Array, t: Array) -> Array:
        return price**2 * np.exp(drift * (s + t)) * np.expm1(volatility**2 * np.minimum(s, t))

    def paths(rng: Generator, count: int, points: Array) -> Array:
        trend = (drift - volatility**2 / 2) * points
        return price * np.exp(trend + volatility * _brownian_paths(rng, count, points))

    return Process("Black–Scholes", _from_zero(duration), covariance, paths)


def cosine_example() -> Process:
    """The Gaussian process of Remark 4 after Theorem 4.1, on [0, 2π]. Its eigenvalues start 2, 1
    and 1/2, for cos t, a constant and sin t; smoothing leaves the constant without bias."""
    higher = np.arange(2, _COSINE_FREQUENCIES + 1)
    frequencies = np.r_[1, 0, higher, 1, higher]
    phases = np.where(np.arange(len(frequencies)) > _COSINE_FREQUENCIES, np.pi / 2, 0.0)
    variances = np.r_[2, 0.5, (2.0 * higher) ** -3, 0.5, (2.0 * higher + 1) ** -3] / np.pi

    def terms(points: Array) -> Array:
        return np.sqrt(variances) * np.cos(np.multiply.outer(points, frequencies) - phases)

    return Process(
        "Cosine example",
        (0.0, 2 * np.pi),
        lambda s, t: np.einsum("...j,...j->...", terms(s), terms(t)),
        lambda rng, count, points: rng.normal(size=(count, len(variances))) @ terms(points).T,
    )


def _from_zero(duration: float) -> tuple[float, float]:
    return 0.0, check_number("duration", duration, 0, strict=True)


def _brownian_paths(rng: Generator, count: int, points: Array) -> Array:
    steps = rng.standard_normal((count, len(points))) * np.sqrt(np.diff(points, prepend=0.0))
    return steps.cumsum(axis=1)


def _counts(name: str, domain: tuple[float, float], expected: Callable[[Array], Array]) -> Process:
    """Independent Poisson increments, with `expected(t)` events up to time t."""

    def paths(rng: Generator, count: int, points: Array) -> Array:
        means = np.maximum(np.diff(expected(points), prepend=0.0), 0.0)
        return rng.poisson(means, (count, len(points))).cumsum(axis=1, dtype=np.float64)

    return Process(name, domain, lambda s, t: np.minimum(expected(s), expected(t)), paths)
