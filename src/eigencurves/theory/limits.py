"""Theorem 4.2 for a Gaussian process: the covariances of the variation terms, times n.

With Z the limit of √n(Γ̂ − Γ) and vₖ = Suₖ, eigenvalue k moves by vₖᵀZvₖ and eigenfunction k by
TₖZvₖ. Gaussian curves have Cov(aᵀZb, cᵀZd) = (aᵀCc)(bᵀCd) + (aᵀCd)(bᵀCc), which gives the rest.
"""

from typing import Any

import numpy as np

from eigencurves._solver.covariance import HalfSmoother
from eigencurves._spaces.axis import penalty_order
from eigencurves.base import Array, Penalty
from eigencurves.theory.checks import Kernel, check_points
from eigencurves.theory.population import Population, discretise


class LimitCovariances:
    """The Gaussian limits of √n(λ̂ₖ^[α] − λₖ^[α]) and √n(γ̂ₖ^[α] − γₖ^[α]).

    `eigenvalues` is the covariance of the first, (K, K). For a sequence of α every index k, here
    and in the methods, becomes a pair (α, k), so that `eigenvalues` is (A, K, A, K).
    """

    def __init__(self, population: Population, alphas: Array) -> None:
        self._population = population
        self._shape = (*alphas.shape, population.count)
        self._matrix = population.covariance.raw.matrix()
        parts = [_linearised(population, alpha) for alpha in alphas.ravel()]
        self._vectors, self._maps, self._outside = map(np.concatenate, zip(*parts, strict=True))
        self._scores = self._vectors @ self._matrix @ self._vectors.T
        covariance = 2 * (self._scores * population.axis.length) ** 2
        self.eigenvalues: Array = covariance.reshape(self._shape * 2)

    def eigenfunctions(self, points: Any) -> Array:
        """The covariance of eigenfunction k at s with eigenfunction l at t, (K, P, K, P)."""
        unit, modes = self._modes_at(points)
        maps = modes @ self._maps
        loaded = maps @ self._matrix
        crossed = loaded @ self._vectors.T
        rest = self._population.kernel(unit[:, None], unit[None]) - modes @ self._matrix @ modes.T
        covariance = np.tensordot(loaded, maps, (2, 2))
        covariance += np.einsum("k,st,l->kslt", self._outside, rest, self._outside)
        covariance *= self._scores[:, None, :, None]
        covariance += np.einsum("ksl,ltk->kslt", crossed, crossed)
        return covariance.reshape((*self._shape, len(unit)) * 2) / self._population.axis.length

    def eigenfunction_variances(self, points: Any) -> Array:
        """The diagonal of `eigenfunctions`, (K, P), without the memory for the rest."""
        unit, modes = self._modes_at(points)
        rest = self._population.kernel(unit, unit) - ((modes @ self._matrix) * modes).sum(axis=1)
        maps = modes @ self._maps
        variances = ((maps @ self._matrix) * maps).sum(axis=2) + np.outer(self._outside**2, rest)
        variances *= self._scores.diagonal()[:, None] / self._population.axis.length
        return np.maximum(variances, 0.0).reshape(*self._shape, len(unit))

    def _modes_at(self, points: Any) -> tuple[Array, Array]:
        space, unit = self._population.space, self._population.axis.unit(check_points(points))
        return unit, space.basis.design(unit) @ space.modes


def _linearised(population: Population, alpha: float) -> tuple[Array, Array, Array]:
    """The vectors vₖ (K, size), the maps Tₖ (K, size, size), and the number that Tₖ comes to on
    detail too fine for the space, (K,): at α = 0, a rough process keeps some variance there."""
    if tie := population.tie(alpha):
        raise ValueError(
            f"{tie}, and Theorem 4.2 needs them distinct. Ask only for the components before them."
        )
    space, count, unit_alpha = population.space, population.count, population.unit_alpha(alpha)
    smoother = HalfSmoother(space, unit_alpha)
    eigenvalues, directions = population.covariance.leading(smoother, space.size)
    every = smoother.back(directions)
    components = space.project(population.at(alpha).unit_functions(space.nodes))
    # Signed, so that the limit follows the signs of `population_components`.
    lengths = np.einsum("kp,kp->k", every[:count], components)
    gaps = eigenvalues[:count, None] - eigenvalues
    np.fill_diagonal(gaps, np.inf)
    maps = (every.T / (gaps * lengths[:, None])[:, None]) @ every
    # Scaling to unit norm takes away the movement along the eigenfunction itself.
    maps -= components[:, :, None] * (components[:, None] @ maps)
    passed = 1 / (1 + unit_alpha * space.basis.top_frequency ** (2 * penalty_order(space.penalty)))
    return every[:count], maps, passed / (eigenvalues[:count] * lengths)


def limit_covariances(
    covariance: Kernel,
    domain: Any,
    *,
    n_components: int,
    alpha: Any,
    period: float | None = None,
    penalty: Penalty = 2,
) -> LimitCovariances:
    """The limits of Theorem 4.2 for Gaussian curves with this covariance, at one α or jointly at a
    sequence of them. The arguments are otherwise those of `population_components`."""
    if np.ndim(alpha) > 1 or not np.size(alpha):
        raise ValueError(f"alpha={alpha!r} must be a number or a flat sequence of numbers.")
    alphas = np.ravel(alpha).tolist()
    _, population = discretise(covariance, domain, n_components, alphas, period, penalty)
    return LimitCovariances(population, np.asarray(alpha, dtype=np.float64))
