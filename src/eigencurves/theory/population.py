"""The components of a known covariance, found by the solver that fits samples."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigencurves._solver.components import rank, solve
from eigencurves._solver.covariance import Covariance, HalfSmoother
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
    """The solutions of (3.3) and (3.4) for the true covariance: `eigenvalues` (K,) are λₖ^[α].
    `unit_functions` are the eigenfunctions with the domain scaled to [0, 1]."""

    alpha: float
    eigenvalues: Array
    _axis: Axis = field(repr=False)
    unit_functions: Functions = field(repr=False)

    def eigenfunctions(self, points: Any, derivative: int = 0) -> Array:
        """The unit-norm γₖ^[α] or a derivative, (K, len(points)), signed so (γₖ^[α], γₖ) ≥ 0."""
        if derivative != 0:
            check_count("derivative", derivative)
        values = self.unit_functions(self._axis.unit(check_points(points)), derivative)
        return values / self._axis.length ** (derivative + 0.5)


class Population:
    """A covariance `kernel` on the unit axis, projected on a space, and its first `count`
    components at any α in the user's units."""

    def __init__(self, kernel: Kernel, axis: Axis, space: GaussSpace, count: int) -> None:
        self.kernel, self.axis, self.space, self.count = kernel, axis, space, count
        self.covariance = Covariance(space, space.project_kernel(kernel))
        self._solved: dict[float, PopulationComponents] = {}
        held = rank(self.covariance, count, _ROUNDING * self.covariance.raw.trace())
        if held < count:
            raise ValueError(
                f"n_components={count} is more than the covariance holds: only {held} of its "
                "eigenvalues can be told from zero. Ask for fewer, or check the covariance."
            )

    def unit_alpha(self, alpha: float) -> float:
        return alpha / self.axis.alpha_scale(self.space.penalty)

    @serial_blas()
    def at(self, alpha: float) -> PopulationComponents:
        if alpha not in self._solved:
            found = solve(self.covariance, self.unit_alpha(alpha), self.count)
            unsmoothed = self.at(0.0).unit_functions if alpha > 0 else found.functions
            cosines = (unsmoothed(self.space.nodes) * found.values) @ self.space.weights
            functions = found.functions.mixed(np.diag(np.where(cosines < 0, -1.0, 1.0)))
            eigenvalues = found.eigenvalues * self.axis.length
            self._solved[alpha] = PopulationComponents(alpha, eigenvalues, self.axis, functions)
        return self._solved[alpha]

    def spectrum(self, alpha: float) -> Array:
        """The eigenvalues with the one that follows, (K + 1,), in the user's units. Those that
        differ by rounding alone are made equal."""
        smoothed = self.covariance.raw.mapped(HalfSmoother(self.space, self.unit_alpha(alpha)))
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
            missed = coarse.space.misses(fine.at(alpha).unit_functions, fine.space).max()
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
