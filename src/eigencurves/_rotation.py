"""Varimax: the same span in components that are each large on a part of the axis only."""

from copy import copy
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from eigencurves.base import Array
from eigencurves.estimators._fpca import FPCA, fit_of

_MOST_SWEEPS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Rotation:
    """The result of `varimax`: K components, orthonormal in L², in descending order of variance.

    Attributes
    ----------
    points, components : the model's grid (m,), and the components on it, (K, m).
    explained_variance, explained_variance_ratio : (K,), with the same sums as the model's.
    matrix : (K, K). `components` is `matrix.T @ model.components_`, and the scores are the
        model's times `matrix`.
    model : the model as it was when rotated.
    """

    points: Array
    components: Array
    explained_variance: Array
    explained_variance_ratio: Array
    matrix: Array
    model: FPCA

    def transform(self, X: Any) -> Array:
        """The scores (n, K) of curves on the rotated components. Unlike the model's, they are
        correlated."""
        return np.asarray(self.model.transform(X)) @ self.matrix

    def eigenfunctions(self, points: Any, derivative: int = 0) -> Array:
        """The rotated components or their derivatives anywhere in the domain, (K, len(points))."""
        return self.matrix.T @ self.model.eigenfunctions(points, derivative)

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.explained_variance_ratio)
        return f"Varimax components that explain {shares} of the variance"


def varimax(model: FPCA) -> Rotation:
    """Rotate a model's components to the orthonormal basis of their span with the largest Σ∫γ⁴.

    This is Kaiser's criterion without his normalisation of the rows, and with integrals for sums.
    """
    fitted = fit_of(model)
    weights, values = fitted.grid.weights, fitted.components.values
    # Smoothed components are oblique; shares add up only in an orthonormal basis.
    matrix = np.linalg.inv(np.linalg.cholesky(fitted.components.gram))
    matrix = _rotate(matrix @ values * weights**0.25) @ matrix
    matrix *= np.where((matrix @ values) ** 3 @ weights < 0, -1, 1)[:, None]
    variances = np.einsum("ka,ab,kb->k", matrix, fitted.components.covariance, matrix)
    order = np.argsort(-variances)
    matrix, shares = matrix[order], variances[order] / fitted.total_variance
    components, variances = matrix @ model.components_, variances[order] * fitted.axis.length
    return Rotation(model.points_, components, variances, shares, matrix.T, copy(model))


def _rotate(rows: Array) -> Array:
    """The orthogonal matrix (K, K) that maximises the sum of fourth powers of its product with
    `rows` (K, m). Each pair in turn takes its best angle, so a start at a saddle does no harm."""
    rows, rotation = rows.copy(), np.eye(len(rows))
    for _ in range(_MOST_SWEEPS):
        settled = True
        for first, second in combinations(range(len(rows)), 2):
            # x⁴ + y⁴ = (3|z|⁴ + Re z⁴) / 4 for z = x + iy.
            squares = (rows[first] + 1j * rows[second]) ** 2
            pull = squares @ squares
            if abs(pull - abs(pull)) > 1e-10 * np.vdot(squares, squares).real:
                cos, sin = np.cos(np.angle(pull) / 4), np.sin(np.angle(pull) / 4)
                for matrix in (rows, rotation):
                    matrix[[first, second]] = [[cos, sin], [-sin, cos]] @ matrix[[first, second]]
                settled = False
        if settled:
            break
    return rotation
