"""The two linear maps applied to every curve: loads on a spline basis, and probes for noise."""

import numpy as np
from scipy.linalg import block_diag

from eigencurves.base import Array, Indices
from eigencurves.moments.scatter import LARGEST_DENSE, Scatter
from eigencurves.spaces.space import Space
from eigencurves.spaces.splines import scale_rows

_RUN_LENGTH = 16
_MOST_RUNS = 8


class Projection:
    """Takes curves on a space's grid, (rows, m), to their `loads` and `probes`."""

    def __init__(self, space: Space) -> None:
        self.size = space.size
        self._reader = space.reader
        reader = space.reader.tocsc()
        reader.sum_duplicates()
        # A panel of neighbouring splines touches one stretch of the grid, so the sparse product
        # becomes a few small dense ones, which run at the speed of BLAS.
        width = int(np.clip(self.size // 24, 16, 64))
        self._panels: list[tuple[slice, slice, Array]] = []
        for first in range(0, self.size, width):
            pointers = reader.indptr[first : first + width + 1]
            entries = slice(pointers[0], pointers[-1])
            rows = reader.indices[entries]
            low, high = (rows.min(), rows.max() + 1) if rows.size else (0, 0)
            panel = np.zeros((high - low, len(pointers) - 1))
            columns = np.repeat(np.arange(len(pointers) - 1), np.diff(pointers))
            panel[rows - low, columns] = reader.data[entries]
            self._panels.append((slice(low, high), slice(first, first + width), panel))
        self._runs, self._contrasts = _noise_probes(space.grid.points)

    def loads(self, curves: Array, out: Array | None = None) -> Array:
        """`curves @ space.reader`, (rows, size)."""
        out = np.empty((len(curves), self.size)) if out is None else out
        for stretch, splines, panel in self._panels:
            np.matmul(curves[:, stretch], panel, out=out[:, splines])
        return out

    def probes(self, curves: Array) -> Array:
        """Orthonormal contrasts, at most 64, that pass white noise and stop smooth curves."""
        length, count = self._contrasts.shape[1:]
        out = np.empty((len(curves), len(self._runs), count))
        for run, start in enumerate(self._runs):
            np.matmul(curves[:, start : start + length], self._contrasts[run], out=out[:, run])
        return out.reshape(len(curves), -1)

    def white(self, variances: Array) -> tuple[Scatter, Scatter]:
        """What independent errors with `variances` (m,) add to the scatter of loads and probes."""
        length = self._contrasts.shape[1]
        local = variances[self._runs[:, None] + np.arange(length), None] * self._contrasts
        probes = Scatter(block_diag(*(self._contrasts.transpose(0, 2, 1) @ local)))
        touched = np.flatnonzero(variances)
        root = scale_rows(self._reader, np.sqrt(variances))[touched]
        if len(touched) < min(self.size, LARGEST_DENSE):
            return Scatter(root.toarray(), is_factor=True), probes
        if self.size > 3 * LARGEST_DENSE:
            # Spread over so many coordinates it is too little to be worth a full matrix.
            return Scatter(np.empty((0, self.size)), is_factor=True), probes
        return Scatter((root.T @ root).toarray()), probes


def _noise_probes(points: Array) -> tuple[Indices, Array]:
    """Where runs of neighbouring points start, and the high-degree orthonormal polynomials on each,
    (runs, length, degrees). They depend on the grid alone, so the noise estimate ignores α."""
    runs = int(np.clip(len(points) // _RUN_LENGTH, 1, _MOST_RUNS))
    length = len(points) if runs == 1 else _RUN_LENGTH
    starts = ((np.arange(runs) + 0.5) * len(points) / runs - length / 2).astype(np.intp)
    # On a short grid the floor of the spectrum only shows if most directions are kept.
    smooth = length // 2 if length >= 12 else length // 3
    local = points[starts[:, None] + np.arange(length)]
    local = (local - local[:, :1]) / (local[:, -1:] - local[:, :1])
    chebyshev = np.cos(np.arccos(2 * local - 1)[:, :, None] * np.arange(smooth))
    return starts, np.ascontiguousarray(np.linalg.qr(chebyshev, mode="complete")[0][:, :, smooth:])
