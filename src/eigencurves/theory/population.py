"""The components of a known covariance, found by the solver that fits samples."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigencurves._solver.components import rank, solve
from eigencurves._solver.covariance import Covariance
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.checks import check_axis, check_penalty
from eigencurves._spaces.splines import Functions
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Penalty, TiedEigenvaluesWarning
from eigencurves.theory.checks import (
    Kernel,
    check_count,
    check_covariance,
    check_number,
    check_points,
)
from eigencurves.theory.galerkin import CELLS, GaussSpace, gauss_space, refine

_EIGENVALUE_TOLERANCE = 1e-5
_EIGENFUNCTION_TOLERANCE = 1e-3
# Relative to the largest eigenvalue, what the quadrature's rounding can amount to.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class PopulationComponents:
    """The solutions of (3.3) and (3.4) for the true covariance: `eigenvalues` (K,) are λₖ^[α]."""

    alpha: float
    eigenvalues: Array
    _axis: Axis = field(repr=False)
    _functions: Functions = field(repr=False)

    def eigenfunctions(self, points: Any, derivative: int = 0) -> Array:
        """The unit-norm γₖ^[α] or a derivative, (K, len(points)), signed so (γₖ^[α], γₖ) ≥ 0."""
        if derivative != 0:
            check_count("derivative", derivative)
        values = self._functions(self._axis.unit(check_points(points)), derivative)
        return values / self._axis.length ** (derivative + 0.5)


@dataclass(frozen=True, eq=False)
class Population:
    """A covariance `kernel` on the unit axis, projected on a space, and its first `count`
    components at any α in the user's units."""

    kernel: Kernel
    axis: Axis
    space: GaussSpace
    count: int
    _solved: dict[float, tuple[Array, Functions]] = field(default_factory=dict)

    @cached_property
    def covariance(self) -> Covariance:
        covariance = Covariance(self.space, self.space.project_kernel(self.kernel))
        held = rank(covariance, self.count, _ROUNDING * covariance.raw.trace())
        if held < self.count:
            raise ValueError(
                f"n_components={self.count} is more than the covariance holds: only {held} of its "
                "eigenvalues can be told from zero. Ask for fewer, or check the covariance."
            )
        return covariance

    def unit_alpha(self, alpha: float) -> float:
        return alpha / self.axis.alpha_scale(self.space.penalty)

    def at(self, alpha: float) -> PopulationComponents:
        eigenvalues, functions = self._solve(alpha)
        return PopulationComponents(alpha, eigenvalues, self.axis, functions)

    def functions(self, alpha: float) -> Functions:
        """The components on the unit axis."""
        return self._solve(alpha)[1]

    def _solve(self, alpha: float) -> tuple[Array, Functions]:
        if alpha not in self._solved:
            with serial_blas():
                found = solve(self.covariance, self.unit_alpha(alpha), self.count)
            functions = found.functions
            if alpha > 0:
                nodes, weights = self.space.nodes, self.space.weights
                cosines = (self.functions(0.0)(nodes) * found.values) @ weights
                signs = np.where(cosines < 0, -1.0, 1.0)[:, None]
                functions = replace(functions, coefficients=signs * functions.coefficients)
            self._solved[alpha] = found.eigenvalues * self.axis.length, functions
        return self._solved[alpha]

    def spectrum(self, alpha: float) -> Array:
        """The eigenvalues with the one that follows, (K + 1,), in the user's units. Those that
        differ by rounding alone are made equal."""
        unit_alpha = self.unit_alpha(alpha)
        smoothed = self.covariance.raw.mapped(lambda rows: self.space.half_smooth(rows, unit_alpha))
        values = np.maximum(smoothed.eigenvalues(self.count + 1), 0.0)
        for k in range(self.count):
            if values[k] - values[k + 1] < 1e-8 * values[k] + 0.1 * _ROUNDING * values[0]:
                values[k + 1] = values[k]
        return values * self.axis.length

    def tie(self, alpha: float) -> str | None:
        """A sentence that names the first tied pair, if there is one."""
        tied = np.flatnonzero(np.diff(self.spectrum(alpha)) == 0) + 1
        if not tied.size:
            return None
        return f"Eigenvalues {tied[0]} and {tied[0] + 1} are tied at alpha={alpha:g}"

    def warn_of_tie(self, alpha: float) -> None:
        if tie := self.tie(alpha):
            message = f"{tie}, so only the span of their eigenfunctions is determined."
            warnings.warn(message, TiedEigenvaluesWarning, stacklevel=3)


def discretise(
    covariance: Kernel,
    domain: Any,
    n_components: int,
    alphas: Sequence[float],
    period: float | None = None,
    penalty: Penalty = 2,
    also: Callable[[Population, Population], str | None] = lambda coarse, fine: None,
) -> tuple[Population, Population]:
    """A coarse and a fine projection that agree on the components at every α, and in which `also`
    finds nothing unsettled."""
    axis = check_axis(domain, period)
    penalty = check_penalty(penalty, axis)
    count = check_count("n_components", n_components)
    if 2 * count > CELLS[-2]:
        raise ValueError(f"n_components={count} is too many. Ask for at most {CELLS[-2] // 2}.")
    for alpha in alphas:
        check_number("alpha", alpha, 0)
    kernel = check_covariance(covariance, axis)

    def unsettled(coarse: Population, fine: Population) -> str | None:
        for alpha in alphas:
            before, after = coarse.at(alpha).eigenvalues, fine.at(alpha).eigenvalues
            moved = (np.maximum(abs(after - before) - _ROUNDING * after[0], 0) / after).max()
            # Tied eigenfunctions turn freely in their span, so they are not compared one to one.
            missed = coarse.space.misses(fine.functions(alpha), fine.space).max()
            if moved > _EIGENVALUE_TOLERANCE or missed > _EIGENFUNCTION_TOLERANCE:
                return (
                    f"the eigenvalues still move by {moved:.0e} (relative) and the eigenfunctions "
                    f"by {missed:.0e} in L². Expect errors of that size: the covariance has a "
                    "jump, a singularity or very fine detail."
                )
        return also(coarse, fine)

    def project(cells: int) -> Population:
        return Population(kernel, axis, gauss_space(cells, axis.periodic, penalty), count)

    with serial_blas():
        return refine(project, unsettled, 2 * count)


def population_components(
    covariance: Kernel,
    domain: Any,
    *,
    n_components: int,
    alpha: float,
    period: float | None = None,
    penalty: Penalty = 2,
) -> PopulationComponents:
    """What Silverman's method at `alpha` would find from infinitely many exact curves.

    `covariance(s, t)` must broadcast over arrays of points in `domain`, (start, stop). The other
    arguments are those of `FPCA`.
    """
    _, population = discretise(covariance, domain, n_components, [alpha], period, penalty)
    population.warn_of_tie(alpha)
    return population.at(alpha)
