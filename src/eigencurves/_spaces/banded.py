"""Spaces too large for a spectral basis, in which every operation is a banded solve."""

from functools import cached_property

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.ndimage import maximum_filter1d
from scipy.sparse import csr_array, dia_array, eye_array

from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.space import Space
from eigencurves._spaces.splines import Functions, SplineBasis, degree_for
from eigencurves.base import Array, Penalty


def heaviest_alpha(basis: SplineBasis, penalty: Penalty) -> float:
    """The α beyond which the banded matrix G + αR loses the smooth functions to rounding."""
    return 1e13 / basis.top_frequency ** (2 * penalty_order(penalty))


class BandedSpace(Space):
    """With G = LLᵀ and G + αR = MMᵀ, coordinates are L⁻¹·loads and the half-smoother is M⁻¹L."""

    def __init__(self, grid: Grid, basis: SplineBasis, penalty: Penalty) -> None:
        super().__init__(grid, basis, penalty)
        self._order = basis.banded_order
        self._norm = self._gram() + self._ridge() * eye_array(self.size)
        self._lower = self._cholesky(self._norm)
        self._lower_matrix = dia_array(
            (self._lower, -np.arange(len(self._lower))), shape=(self.size, self.size)
        ).tocsr()
        self._latest = (0.0, self._lower)

    def coordinates(self, loads: Array) -> Array:
        return _solve(self._lower, loads.take(self._order, axis=1), "N")

    def coefficients(self, coordinates: Array) -> Array:
        return _solve(self._lower, coordinates, "T").take(np.argsort(self._order), axis=1)

    def half_smooth(self, coordinates: Array, alpha: float) -> Array:
        return _solve(self._penalised(alpha), (self._lower_matrix @ coordinates.T).T, "N")

    def half_smooth_back(self, directions: Array, alpha: float) -> Array:
        return (self._lower_matrix.T @ _solve(self._penalised(alpha), directions, "T").T).T

    def coarsen(self, coordinates: Array, size: int) -> Array:
        # Each coordinate belongs to one place on the axis, so sums of neighbours are smooth.
        edges = np.linspace(0, self.size, size + 1).astype(int)
        return np.add.reduceat(coordinates, edges[:-1], axis=1) / np.sqrt(np.diff(edges))

    def noise_ceilings(self, variances: Array) -> Array:
        totals = self.reader.T @ np.column_stack(
            [variances * self.grid.weights, np.ones(len(variances))]
        )
        local = totals[:, 0] / (totals[:, 1] + 1e-300)
        # A coordinate mixes the splines that overlap its own.
        return maximum_filter1d(local, 2 * self.basis.degree + 1, mode="wrap")[self._order]

    @cached_property
    def _roughness(self) -> csr_array:
        root = self.basis.penalty_root(self.penalty)
        return root.T @ root

    def _penalised(self, alpha: float) -> Array:
        """M in banded form. Calls come in runs at one α, so the latest is kept."""
        latest = self._latest
        if latest[0] != alpha:
            latest = self._latest = (alpha, self._cholesky(self._norm + alpha * self._roughness))
        return latest[1]

    def _cholesky(self, matrix: csr_array) -> Array:
        entries = matrix.tocoo()
        place = np.argsort(self._order)
        rows, columns = place[entries.row], place[entries.col]
        lower = rows >= columns
        bands = np.zeros(((rows - columns).max() + 1, self.size))
        bands[(rows - columns)[lower], columns[lower]] = entries.data[lower]
        return cholesky_banded(bands, lower=True, check_finite=False)


class GridSpace(BandedSpace):
    """The values on the grid themselves, for α = 0: trapezoid-weighted PCA, exactly."""

    def __init__(self, grid: Grid, penalty: Penalty) -> None:
        super().__init__(grid, grid.basis_of_hats(), penalty)

    def functions(self, coordinates: Array) -> Functions:
        return self.grid.interpolate(self.values(coordinates), degree_for(self.penalty))

    def _nodes(self) -> Grid:
        return self.grid

    def _ridge(self) -> float:
        return 0.0


def _solve(lower: Array, rows: Array, transpose: str) -> Array:
    return dtbtrs(lower, rows.T, uplo="L", trans=transpose)[0].T
