"""Theorem 4.1: how far smoothing can move the eigenvalues and eigenfunctions."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from eigencurves._spaces.axis import Axis
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array, Penalty
from eigencurves.theory.checks import Kernel, check_number
from eigencurves.theory.population import Population, discretise

Bounds = TypeVar("Bounds", bound="BiasBounds")


@dataclass(frozen=True, eq=False)
class BiasBounds:
    """Bounds at `alpha`, with one entry for each component k.

    `roughness` is Lₖ. `eigenvalue` bounds λₖ − λₖ^[α] for every α, by (5.5), and
    `eigenvalue_leading` is the leading term of (4.4). `eigenfunction` bounds ‖γₖ^[α] − γₖ‖ by
    (4.5), and is infinite above `alpha_0`, (4.3).
    """

    alpha: float
    alpha_0: float
    roughness: Array
    eigenvalue: Array
    eigenvalue_leading: Array
    eigenfunction: Array

    @classmethod
    def of(cls: type[Bounds], spectrum: Array, roughness: Array, alpha: float) -> Bounds:
        """From the unsmoothed eigenvalues with the one that follows, (K + 1,), and Lₖ, (K,)."""
        k = np.arange(1, len(spectrum))
        # Every formula takes the eigenvalues as ratios, which cannot overflow.
        shares = spectrum / spectrum[0]
        own, gaps = shares[:-1], -np.diff(shares)
        alpha_0 = _alpha_0(own, gaps, roughness)
        step = alpha * roughness**2 if alpha > 0 else np.zeros(len(k))
        eigenfunction = np.full(len(k), np.inf if alpha > 0 else 0.0)
        if 0 < alpha <= alpha_0:
            eigenfunction = np.sqrt(4 * np.sqrt(2 * k) * step * own / gaps)
            reach = np.sqrt(4 * k * (k - 1) * (1 + 2 / gaps))
            eigenfunction[1:] += (step * own * reach)[1:] / gaps[:-1]
        loss = step * spectrum[:-1]
        return cls(alpha, alpha_0, roughness, k * loss, np.sqrt(2 * k) * loss, eigenfunction)


def _alpha_0(own: Array, gaps: Array, roughness: Array) -> float:
    """(4.3), for eigenvalues over the largest, and the gaps that follow them."""
    if gaps.min() <= 0:
        return 0.0
    k = np.arange(1, len(own) + 1)
    limits = gaps / ((8 * np.sqrt(k) + 16 * k) * own)
    # The first component has no gap above it, and so the middle term alone.
    k, own, above, below = k[1:], own[1:], gaps[:-1], gaps[1:]
    first = np.expm1(np.log1p(2 * k * above**2 / ((k - 1) * own)) / 2) / (2 * k)
    third = above / np.sqrt(1 + 2 / below) / (4 * np.sqrt(2 * k * (k - 1)) * own)
    limits[1:] = np.minimum.reduce([first, limits[1:], third])
    with np.errstate(divide="ignore"):
        return float((limits / roughness**2).min())


def roughness_so_far(functions: Functions, axis: Axis, penalty: Penalty) -> Array:
    """Lₖ in the user's units, (K,), for components of unit norm on the unit axis."""
    rough = functions.basis.penalty_root(penalty) @ functions.coefficients.T
    return np.maximum.accumulate(np.linalg.norm(rough, axis=0)) / axis.alpha_scale(penalty) ** 0.5


def bias_bounds(
    covariance: Kernel,
    domain: Any,
    *,
    n_components: int,
    alpha: float,
    period: float | None = None,
    penalty: Penalty = 2,
) -> BiasBounds:
    """Theorem 4.1 for a known covariance, with the arguments of `population_components`.

    Where the theorem's assumptions fail there is a warning, and the bounds that need them are
    infinite: tied eigenvalues make α₀ zero, and so does a roughness that grows without limit.
    """
    alpha = check_number("alpha", alpha, 0)

    def unsettled(coarse: Population, fine: Population) -> str | None:
        endless = np.flatnonzero(np.isinf(_settled_roughness(coarse, fine)))
        if not endless.size:
            return None
        return (
            f"the roughness of eigenfunction {endless[0] + 1} still changes. It is taken as "
            "infinite: Theorem 4.1 needs eigenfunctions whose penalty is finite (Assumption 3)."
        )

    coarse, fine = discretise(covariance, domain, n_components, [0.0], period, penalty, unsettled)
    fine.warn_of_tie(0.0)
    return BiasBounds.of(fine.spectrum(0.0), _settled_roughness(coarse, fine), alpha)


def _settled_roughness(coarse: Population, fine: Population) -> Array:
    """Lₖ, but infinite from the first component on which the two resolutions disagree."""
    axis, penalty = fine.axis, fine.space.penalty
    before = roughness_so_far(coarse.at(0.0).unit_functions, axis, penalty)
    after = roughness_so_far(fine.at(0.0).unit_functions, axis, penalty)
    # An eigenfunction with no roughness is left with rounding error, which need not agree.
    rounding = 1e-3 / axis.alpha_scale(penalty) ** 0.5
    agree = np.isclose(before, after, rtol=2e-3, atol=rounding)
    return np.maximum.accumulate(np.where(agree, after, np.inf))
