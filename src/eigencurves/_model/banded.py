"""Symmetric banded matrices in a spline basis, each kept as its lower band, (width · size,)."""

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dpbtrs
from scipy.sparse import csr_array

from eigencurves._spaces.splines import SplineBasis
from eigencurves.base import Array, Indices


class Bandwidth:
    """The layout of the bands that belong to a `basis`."""

    def __init__(self, basis: SplineBasis) -> None:
        self.size, self._order = basis.size, basis.banded_order
        self._place = np.argsort(self._order)
        self.width = min(basis.degree * (1 + basis.periodic) + 1, basis.size)
        # How often each entry of a band stands in the matrix.
        self.repeats = np.repeat([1.0] + [2.0] * (self.width - 1), self.size)

    def outer(self, design: csr_array) -> csr_array:
        """Rows that hold the band of the outer product of each row of `design`."""
        count = design.shape[0]
        entries = design.data.reshape(count, -1)
        places = self._place[design.indices].reshape(count, -1)
        one, other = np.triu_indices(entries.shape[1])
        first, second = places[:, one], places[:, other]
        cells = np.abs(first - second) * self.size + np.minimum(first, second)
        starts = np.arange(0, cells.size + 1, len(one))
        data = ((entries[:, one] * entries[:, other]).ravel(), cells.ravel(), starts)
        return csr_array(data, shape=(count, self.width * self.size))

    def solve(self, band: Array, columns: Array) -> Array:
        factor = _cholesky(band.reshape(self.width, -1))
        return dpbtrs(factor, columns[self._order], lower=1)[0][self._place]

    def inverses(self, bands: Array) -> Array:
        """The bands of the inverses of several matrices.

        As in the two-filter smoother, the marginal precision of a run of neighbours is what
        Cholesky's factors from the two ends leave on it, less the matrix's own part, which both
        have counted.
        """
        count, width, size = len(bands), self.width, self.size
        joined = bands.reshape(count, width, size).transpose(1, 0, 2).reshape(width, -1)
        mirrored = np.zeros_like(joined)
        for lag, row in enumerate(joined):
            mirrored[lag, : len(row) - lag] = row[::-1][lag:]
        rows, columns = np.nonzero(np.tri(width))
        starts = (size * np.arange(count)[:, None] + np.arange(size - width + 1)).reshape(-1, 1)

        def blocks(band: Array, firsts: Indices) -> Array:
            lower = np.zeros((len(firsts), width, width))
            lower[:, rows, columns] = band[rows - columns, firsts + columns]
            return lower

        own, forward = blocks(joined, starts), blocks(_cholesky(joined), starts)
        backward = blocks(_cholesky(mirrored), count * size - width - starts)[:, ::-1].copy()
        marginal = forward @ forward.transpose(0, 2, 1) + backward @ backward.transpose(0, 2, 1)
        marginal -= own + (own * np.tri(width, k=-1)).transpose(0, 2, 1)
        inverse = np.zeros_like(joined)
        inverse[rows - columns, starts + columns] = np.linalg.inv(marginal)[:, rows, columns]
        return inverse.reshape(width, count, size).transpose(1, 0, 2).reshape(count, -1)


def _cholesky(band: Array) -> Array:
    return cholesky_banded(band, lower=True, check_finite=False)
