"""Repeated samples of a process on [0, 1], each solved at several α and set against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from eigencurves._moments.scatter import Scatter
from eigencurves._solver.components import solve
from eigencurves._solver.covariance import Covariance
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import build_space
from eigencurves.base import Array
from eigencurves.theory import Process, bias_bounds, population_components

COUNT = 3
GRID = Grid(np.linspace(0.0, 1.0, 101))


@dataclass(frozen=True)
class Effort:
    """How many samples to draw, and the ascending numbers of curves in them."""

    draws: int
    sizes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Errors:
    """Differences in the `eigenvalues` (draws, A, K) and the `eigenfunctions` (draws, A, K, m)."""

    eigenvalues: Array
    eigenfunctions: Array

    @property
    def squared_norms(self) -> Array:
        return self.eigenfunctions**2 @ GRID.weights


def simulate(
    process: Process, n_curves: int, alphas: Sequence[float], draws: int, rng: Generator
) -> tuple[Errors, Errors]:
    """The total errors of (4.1) and (4.2), and their variation terms."""
    # One space for every α, as fine as the grid, lets a sample be read once.
    space = build_space(GRID, 2, np.inf)
    eigenvalues = np.empty((draws, len(alphas), COUNT))
    functions = np.empty((*eigenvalues.shape, len(GRID.points)))
    for draw in range(draws):
        curves = process.sample(n_curves, GRID.points, rng)
        curves -= curves.mean(axis=0)
        covariance = Covariance(space, Scatter.of(curves).mapped(space.read).scaled(1 / n_curves))
        for place, alpha in enumerate(alphas):
            found = solve(covariance, alpha, COUNT)
            eigenvalues[draw, place], functions[draw, place] = found.eigenvalues, found.values
    true_values, true_functions = truth(process, 0.0)
    targets = [truth(process, alpha) for alpha in alphas]
    target_values, target_functions = map(np.array, zip(*targets, strict=True))
    functions *= np.where((functions * target_functions) @ GRID.weights < 0, -1, 1)[..., None]
    total = Errors(eigenvalues - true_values, functions - true_functions)
    return total, Errors(eigenvalues - target_values, functions - target_functions)


@cache
def truth(process: Process, alpha: float) -> tuple[Array, Array]:
    """The population's eigenvalues (K,), and its eigenfunctions on the grid (K, m)."""
    found = population_components(
        process.covariance, process.domain, n_components=COUNT, alpha=alpha
    )
    return found.eigenvalues, found.eigenfunctions(GRID.points)


def alpha_0(process: Process) -> float:
    return bias_bounds(process.covariance, process.domain, n_components=COUNT, alpha=0).alpha_0


def log_slope(x: Sequence[float] | Array, y: Array) -> Array:
    """The least-squares slope of log y, (len(x),) or (len(x), columns), against log x."""
    return np.polyfit(np.log(x), np.log(y), 1)[0]
