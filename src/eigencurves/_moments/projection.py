"""The two linear maps applied to every curve: loads on a spline basis, and probes for noise."""

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from eigencurves._moments.scatter import LARGEST_DENSE, Scatter
from eigencurves._moments.screen import Screen
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.space import Space
from eigencurves._spaces.splines import scale_rows
from eigencurves.base import Array

# A run is short enough for a smooth curve to be a low polynomial on it; more runs only cost time.
_RUN_LENGTH = 16
_MOST_RUNS = 8


class Projection:
    """Takes curves on a space's grid, (rows, m), to their `loads` and `probes`.

    A second pass over the same curves knows their noise already, and can go without `probing`. A
    first one may be `watching` for wrong cells, and if there are any, a `screen` takes them out.
    """

    def __init__(
        self,
        space: Space,
        probing: bool = True,
        watching: bool = False,
        screen: Screen | None = None,
    ) -> None:
        self.space, self.size, self.watching, self.screen = space, space.size, watching, screen
        self._panels, self._assembly = _tiled(space.reader)
        self._contrasts = noise_probes(space.grid) if probing else np.empty((1, 1, 0))
        self.probe_count = len(self._contrasts) * self._contrasts.shape[2]

    def loads(self, curves: Array) -> Array:
        """`curves @ space.reader`, (rows, size)."""
        tiles, width, length = self._panels.shape
        whole, rest = divmod(curves.shape[1], length)
        products = np.empty((tiles, width, len(curves)))
        stretches = curves.T[: whole * length].reshape(whole, length, len(curves))
        np.matmul(self._panels[:whole], stretches, out=products[:whole])
        if rest:
            np.matmul(self._panels[whole, :, :rest], curves.T[-rest:], out=products[whole])
        return (self._assembly @ products.reshape(tiles * width, len(curves))).T

    def probes(self, curves: Array) -> Array:
        """Orthonormal contrasts, at most 64, that pass white noise and stop smooth curves."""
        return probed(curves, self._contrasts)

    def white(self, variances: Array) -> tuple[Scatter, Scatter]:
        """What independent errors with `variances` (m,) add to the scatter of loads and probes."""
        local = _runs(variances, *self._contrasts.shape[:2])[:, :, None] * self._contrasts
        probes = Scatter(block_diag(*(self._contrasts.transpose(0, 2, 1) @ local)))
        touched = np.flatnonzero(variances)
        root = scale_rows(self.space.reader, np.sqrt(variances))[touched]
        if len(touched) < min(self.size, LARGEST_DENSE):
            return Scatter(root.toarray(), is_factor=True), probes
        if self.size > 3 * LARGEST_DENSE:
            # Spread over so many coordinates it is too little to be worth a full matrix.
            return Scatter(np.empty((0, self.size)), is_factor=True), probes
        return Scatter((root.T @ root).toarray()), probes


def probed(curves: Array, contrasts: Array) -> Array:
    """`Projection.probes`, given the `noise_probes`."""
    runs, length, count = contrasts.shape
    out = np.empty((len(curves), runs, count))
    np.matmul(_runs(curves, runs, length).swapaxes(0, 1), contrasts, out=out.swapaxes(0, 1))
    return out.reshape(len(curves), runs * count)


def _tiled(reader: csr_array) -> tuple[Array, csr_array]:
    """Cut the grid into equal stretches, each of which touches only a few splines.

    The sparse product then becomes one batch of small dense ones, which run at the speed of BLAS.
    Returns their matrices (tiles, splines, length), and the matrix that adds up their results.
    """
    points, size = reader.shape
    length = int(np.clip(4 * points // max(size - 3, 1), min(12, points), min(1024, points)))
    tiles, edges = -(-points // length), reader.indptr[:-1:length]
    rows = np.repeat(np.arange(points), np.diff(reader.indptr))
    tile = rows // length
    # Counting from half a cycle before a tile's first spline keeps periodic neighbours together.
    origins = reader.indices[edges] - size // 2
    places = (reader.indices - origins[tile]) % size
    firsts = np.minimum.reduceat(places, edges)
    slots = places - firsts[tile]
    width = int(slots.max()) + 1
    cells = (tile * (width - 1) + slots) * length + rows
    sums = np.bincount(cells, reader.data, tiles * width * length)
    panels = np.asarray(sums, dtype=np.float64).reshape(tiles, width, length)
    splines = ((origins + firsts)[:, None] + np.arange(width)).ravel() % size
    order = np.argsort(splines, kind="stable")
    pointers = np.searchsorted(splines[order], np.arange(size + 1))
    return panels, csr_array((np.ones(len(order)), order, pointers), shape=(size, len(order)))


def _runs(values: Array, runs: int, length: int) -> Array:
    """A view (..., runs, length) of evenly spread runs of neighbours among `values` (..., m)."""
    spacing = values.shape[-1] // runs
    spread = values[..., : runs * spacing].reshape(*values.shape[:-1], runs, spacing)
    return spread[..., (spacing - length) // 2 :][..., :length]


def noise_probes(grid: Grid) -> Array:
    """The high-degree orthonormal polynomials on each run of points, (runs, length, degrees).

    They depend on the grid alone, so the noise estimate does not change with α.
    """
    points = grid.points
    runs = min(max(len(points) // _RUN_LENGTH, 1), _MOST_RUNS)
    length = len(points) if runs == 1 else _RUN_LENGTH
    # On a short grid the floor of the spectrum only shows if most directions are kept.
    smooth = length // 2 if length >= 12 else length // 3
    # Where steps are equal to rounding, one run's polynomials serve for all.
    local = _runs(points, runs, length)[: 1 if np.ptp(grid.steps) < 1e-9 / len(points) else runs]
    local = (local - local[:, :1]) / (local[:, -1:] - local[:, :1])
    chebyshev = np.cos(np.arccos(2 * local - 1)[:, :, None] * np.arange(smooth))
    return np.linalg.qr(chebyshev, mode="complete")[0][:, :, smooth:].repeat(runs // len(local), 0)
