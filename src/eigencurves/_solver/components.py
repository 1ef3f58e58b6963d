"""The smoothed components of Silverman (1996) for a covariance, at a given α."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencurves._solver.covariance import Covariance, HalfSmoother
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array

# Eigenvalues under this share of the first are rounding error.
NEGLIGIBLE = 1e-14


@dataclass(frozen=True, eq=False)
class Components:
    """K unit-norm components on the unit axis.

    `alpha` is one number, or (K,) when each has its own. `coordinates` (K, size) are in the space
    that was solved in, and `values` (K, m) on its grid. `duals @ x` are the inner products with a
    curve x on that grid. `explained` (K,) is what each adds to the variance captured by their span,
    and `covariance` (K, K) that of the scores.
    """

    alpha: float | Array
    eigenvalues: Array
    coordinates: Array
    values: Array
    duals: Array
    explained: Array
    covariance: Array
    functions: Functions

    @cached_property
    def gram(self) -> Array:
        """The inner products of the components, (K, K). Smoothing makes them oblique in L²."""
        return self.coordinates @ self.coordinates.T


def solve(covariance: Covariance, alpha: float, count: int, floor: float = 0.0) -> Components:
    """The first `count` solutions of (3.3) and (3.4). Variances under `floor` count as zero."""
    smoother = HalfSmoother(covariance.space, alpha)
    eigenvalues, directions = covariance.leading(smoother, count)
    _check_variances(covariance, eigenvalues, count, floor)
    return _finish(covariance, alpha, eigenvalues, smoother.back(directions))


def solve_each(
    covariance: Covariance,
    alpha_of: Callable[[int, Array | None], float],
    count: int,
    floor: float = 0.0,
) -> Components:
    """Maximise (3.3) `count` times, each time L²-orthogonally to the components found so far and
    with the α that `alpha_of(step, their coordinates)` gives."""
    _check_rank(covariance, count, floor)
    alphas, eigenvalues = np.empty((2, count))
    coordinates = np.empty((count, covariance.space.size))
    for step in range(count):
        earlier = coordinates[:step] if step else None
        alphas[step] = alpha_of(step, earlier)
        smoother = HalfSmoother(covariance.space, alphas[step], earlier)
        (eigenvalues[step],), direction = covariance.leading(smoother, 1)
        coordinates[step] = smoother.back(direction)
    _check_variances(covariance, eigenvalues, count, floor)
    return _finish(covariance, alphas, eigenvalues, coordinates)


def rank(covariance: Covariance, most: int, floor: float) -> int:
    """The number of directions, up to `most`, in which the data vary."""
    spectrum = covariance.raw.eigenvalues(most)
    return int((spectrum > max(NEGLIGIBLE * spectrum[0], floor)).sum())


def _check_rank(covariance: Covariance, count: int, floor: float) -> None:
    held = rank(covariance, count, floor)
    if held < count:
        raise ValueError(
            f"n_components={count} is more than the data holds: the curves vary in only {held} "
            f"direction{'s' * (held != 1)}. Ask for at most {held}, or look for a gross error "
            "in the values."
        )


def _check_variances(covariance: Covariance, eigenvalues: Array, count: int, floor: float) -> None:
    vanished = len(eigenvalues) < count or eigenvalues.min() <= NEGLIGIBLE * eigenvalues[0]
    # Taking off noise can lend variance to directions in which the curves have none.
    if vanished or eigenvalues.min() <= floor or covariance.removed is not None:
        _check_rank(covariance, count, floor)
    if vanished:
        raise ValueError(
            f"No variance is left for component {count} after smoothing and removing noise. "
            "Lower `alpha`, which is in the units of the axis, or `noise`, or `n_components`."
        )


def _finish(
    covariance: Covariance, alpha: float | Array, eigenvalues: Array, coordinates: Array
) -> Components:
    space = covariance.space
    values, duals = space.values(coordinates), space.duals(coordinates)
    # Symmetric shapes would tie on their integral or their largest value; none is orthogonal to
    # an exponential by design.
    signs = np.where(duals @ np.exp(space.grid.points) < 0, -1.0, 1.0)
    scales = (signs / np.linalg.norm(coordinates, axis=1))[:, None]
    coordinates, values, duals = coordinates * scales, values * scales, duals * scales
    root = np.linalg.cholesky(coordinates @ coordinates.T)
    orthonormal = np.linalg.solve(root, coordinates)
    within = covariance.raw.times(orthonormal) @ orthonormal.T
    explained, scores = within.diagonal().copy(), root @ within @ root.T
    functions = space.functions(coordinates)
    return Components(alpha, eigenvalues, coordinates, values, duals, explained, scores, functions)
