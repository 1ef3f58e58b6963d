"""Spaces in the Demmler–Reinsch basis, where the half-smoother (2.5) is diagonal."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri

from eigencurves._spaces.grid import Grid
from eigencurves._spaces.space import Space
from eigencurves._spaces.splines import SplineBasis
from eigencurves.base import Array, Penalty


class SpectralSpace(Space):
    """Orthonormal functions in order of `roughness` (size,), the penalty's eigenvalues ρ."""

    def __init__(self, grid: Grid, basis: SplineBasis, penalty: Penalty) -> None:
        super().__init__(grid, basis, penalty)
        whitener = dtrtri(np.linalg.cholesky(self._dense_gram()), lower=True)[0].T
        root = basis.penalty_root(penalty) @ whitener
        self.roughness, rotation = _spectrum(root)
        self.roughness[: basis.unpenalised(penalty)] = 0.0
        self.modes = whitener @ rotation

    def coordinates(self, loads: Array) -> Array:
        return loads @ self.modes

    def coefficients(self, coordinates: Array) -> Array:
        return coordinates @ self.modes.T

    def half_smooth(self, coordinates: Array, alpha: float) -> Array:
        return coordinates / np.sqrt(1.0 + alpha * self.roughness[: coordinates.shape[-1]])

    def half_smooth_back(self, directions: Array, alpha: float) -> Array:
        return self.half_smooth(directions, alpha)

    def coarsen(self, coordinates: Array, size: int) -> Array:
        return coordinates[:, :size]

    def active(self, alpha: float) -> int:
        return int(np.searchsorted(alpha * self.roughness, 1e3))

    def _dense_gram(self) -> Array:
        # On a short grid, setting up a sparse product takes longer than doing a dense one.
        short = len(self.grid.points) < 1000
        gram = (
            self._at_nodes.toarray().T @ self._weighted.toarray()
            if short
            else self._gram().toarray()
        )
        return gram + self._ridge() * np.eye(self.size)


def _spectrum(root: Array) -> tuple[Array, Array]:
    """The ascending eigenvalues of `root.T @ root`, and its eigenvectors as columns."""
    square = root.T @ root
    if square.trace() < 1e12:
        return np.linalg.eigh(square)
    # Rounding in the square would now swamp the smooth end of the spectrum.
    _, singular, rotation = np.linalg.svd(np.linalg.qr(root, mode="r"))
    return np.pad(singular**2, (0, len(square) - len(singular)))[::-1], rotation[::-1].T


class KnotSpace(SpectralSpace):
    """The space of R's `pca.fd`: curves are fitted by least squares, and integrals are exact."""

    def __init__(self, grid: Grid, basis: SplineBasis, penalty: Penalty) -> None:
        super().__init__(grid, basis, penalty)
        self.reader = self.design

    def coordinates(self, loads: Array) -> Array:
        return loads @ self._least_squares

    def duals(self, coordinates: Array) -> Array:
        return (self.design @ (self._least_squares @ coordinates.T)).T

    def _dense_gram(self) -> Array:
        return self.basis.gram().toarray()

    @cached_property
    def _least_squares(self) -> Array:
        normal = (self.design.T @ self.design).toarray()
        if np.linalg.matrix_rank(normal, hermitian=True) < self.size:
            raise ValueError(
                f"The {len(self.grid.points)} points do not determine the {self.size} splines on "
                "these knots. Use fewer knots where there are few points, or leave `knots` out."
            )
        return np.linalg.solve(normal, self._dense_gram() @ self.modes)
