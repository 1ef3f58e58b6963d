"""A few curves as matrices that look alike whether or not the curves share a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite, require_measurements

_CELLS = 2**17
# Below this share of a grid, products are quicker visit by visit than as dense matrices.
_LEAST_DENSE = 1 / 6


@dataclass(frozen=True, eq=False)
class Batch:
    """The n curves in `rows` of some form, with their `weights` (n,).

    Their cells are the `values` (n, c), which are zero where not `seen`; that has one row for all
    if nothing is missing. A cell lies at the one of the ascending `points` (p,) that `columns`
    (n, c) names, or on a grid at its own column's. Functions are passed as their values at the
    points, (k, p).
    """

    rows: Indices
    weights: Array
    points: Array
    values: Array
    seen: NDArray[np.bool_]
    columns: Indices | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> Indices:
        """The number of measurements of each curve, (n,)."""
        return np.broadcast_to(np.count_nonzero(self.seen, axis=1), len(self))

    @property
    def mask(self) -> Array:
        """`seen` as numbers."""
        return self.seen.astype(np.float64)

    def take(self, some: Indices) -> "Batch":
        """The curves at these places in the batch."""
        seen = self.seen[some] if len(self.seen) > 1 else self.seen
        columns = None if self.columns is None else self.columns[some]
        return Batch(
            self.rows[some], self.weights[some], self.points, self.values[some], seen, columns
        )

    def on(self, points: Array) -> "Batch":
        """The same curves with an empty cell at each of some `points`, in any order."""
        values = np.broadcast_to(0.0, (len(self), len(points)))
        return Batch(self.rows, self.weights, points, values, np.ones((1, len(points)), bool))

    def cells(self, function: NDArray) -> NDArray:
        """A `function` (p,) in each cell, (n or 1, c)."""
        return function[None] if self.columns is None else function[self.columns]

    def minus(self, function: Array) -> Array:
        """The values less a `function` (p,), and zero in the gaps, (n, c)."""
        return self._masked(self.values - self.cells(function))

    def combine(self, multiples: Array, functions: Array) -> Array:
        """Each curve's own `multiples` (n, k) of the `functions`, and zero in the gaps, (n, c)."""
        if self.columns is None:
            return self._masked(multiples @ functions)
        return self._masked((self._own(functions) @ multiples[:, :, None])[:, :, 0])

    def products(self, cells: Array, functions: Array) -> Array:
        """Each curve's sums of its `cells` (n, c) times the `functions`, (n, k)."""
        if self.columns is None:
            return cells @ functions.T
        return (cells[:, None] @ self._own(functions))[:, 0]

    def paired(self, vectors: Array, functions: Array) -> Array:
        """The product (n, c) of each cell's own of the `vectors` (n, c, k) with the `functions`."""
        return np.einsum("nck,nck->nc", vectors, self._own(functions))

    def grams(self, cells: Array, functions: Array) -> Array:
        """Each curve's sums of its `cells` (n, c) times two of the `functions`, (n, k, k)."""
        if self.columns is None and len(cells) > len(functions):
            one, other, places = _pairs(len(functions))
            return (cells @ (functions[one] * functions[other]).T).take(places, axis=1)
        own = self._own(functions)
        return (own * cells[:, :, None]).transpose(0, 2, 1) @ own

    def variances(self, covariances: Array, functions: Array) -> Array:
        """The variance (n, c) of multiples of the `functions` that have `covariances` (n, k, k)."""
        if self.columns is None:
            return pointwise_variances(covariances, functions)
        own = self._own(functions)
        return np.einsum("nck,nck->nc", own @ covariances, own)

    def totals(self, cells: Array, multiples: Array) -> Array:
        """At each point, sums over curves of `cells` (n, c) times `multiples` (n, k), (k, p)."""
        cells = np.broadcast_to(cells, self.values.shape)
        if self.columns is None:
            return multiples.T @ np.ascontiguousarray(cells, dtype=np.float64)
        # Building the matrix anew each time would cost more than the product.
        self._by_point.data = cells.ravel()
        return (self._by_point @ multiples).T

    def binned(self, cells: Array, bins: Indices, count: int) -> Array:
        """Each curve's sums of its `cells` (n, c) by the `bins` (p,) of the points, (n, count)."""
        places = self.cells(bins) + count * np.arange(len(self))[:, None]
        cells = np.broadcast_to(cells, places.shape)
        sums = np.bincount(places.ravel(), cells.ravel(), count * len(self))
        return np.asarray(sums, dtype=np.float64).reshape(-1, count)

    @cached_property
    def _by_point(self) -> csc_array:
        starts = np.arange(0, self.values.size + 1, self.values.shape[1])
        entries = self.values.ravel(), np.ravel(self.columns), starts  # type: ignore[arg-type]
        return csc_array(entries, (len(self.points), len(self)))

    def _masked(self, cells: Array) -> Array:
        return cells if self.seen.all() else np.multiply(cells, self.seen, out=cells)

    def _own(self, functions: Array) -> Array:
        rows = np.ascontiguousarray(functions.T)
        return rows[None] if self.columns is None else rows.take(self.columns, axis=0)


def pointwise_variances(covariances: Array, functions: Array) -> Array:
    """The variance (n, p) of multiples of `functions` (k, p) with `covariances` (n, k, k)."""
    if len(covariances) <= len(functions):
        return np.einsum("nkp,kp->np", covariances @ functions, functions)
    one, other, _ = _pairs(len(functions))
    doubled = covariances[:, one, other] * np.where(one == other, 1.0, 2.0)
    return doubled @ (functions[one] * functions[other])


def batches(
    form: Form, weights: Array | None = None, width: int = 1, first: int = 0
) -> Iterator[Batch]:
    """The curves that have any weight, in batches small enough to hold `width` numbers for each.
    Every one of them must have a measurement. Rows count from `first`."""
    weights = np.ones(len(form)) if weights is None else weights
    rows = np.flatnonzero(weights)
    form = form if len(rows) == len(form) else form.take(rows)
    rows, weights = first + rows, weights[rows]
    most = max(16 * _CELLS // width, 1)
    if isinstance(form, Visits):
        yield from _of_visits(form, weights, rows, most)
        return
    step = min(most, -(-_CELLS // len(form.column_points)))
    for start in range(0, len(form), step):
        some = slice(start, start + step)
        part, known = form.part(some), (rows[some], weights[some], form.points)
        values = np.ascontiguousarray(part.rows(slice(None)), dtype=np.float64)
        if np.einsum("nc,nc->", values, values) < 1e300:
            yield Batch(*known, values, np.ones_like(values[:1], bool))
            continue
        require_finite(part)
        seen = ~np.isnan(values)
        require_measurements(part, np.count_nonzero(seen, axis=1))
        if np.count_nonzero(seen) > _LEAST_DENSE * seen.size:
            yield Batch(*known, np.where(seen, values, 0.0), seen)
        else:
            visits = Gridded(form.points, values).to_visits()
            yield from _of_visits(visits, weights[some], rows[some], most)


def _of_visits(visits: Visits, weights: Array, rows: Indices, most: int) -> Iterator[Batch]:
    """Curves with about equally many visits go together, so that few cells are padding."""
    require_measurements(visits, visits.counts)
    order = np.argsort(visits.counts, kind="stable")
    counts, start = visits.counts[order], 0
    while start < len(order):
        widest = 2 * counts[start] + 10
        stop = min(np.searchsorted(counts, widest), start + min(most, _CELLS // 4 // widest + 1))
        some = order[start:stop]
        seen = np.arange(counts[stop - 1]) < counts[start:stop, None]
        flat = visits.offsets[some, None] + np.arange(seen.shape[1]) * seen
        points, columns = np.unique(visits.points[flat], return_inverse=True)
        values, columns = visits.values[flat] * seen, columns.reshape(seen.shape)
        yield Batch(rows[some], weights[some], points, values, seen, columns)
        start = stop


@cache
def _pairs(count: int) -> tuple[Indices, Indices, Indices]:
    """The upper triangle of a symmetric matrix, and each entry's place in it."""
    one, other = np.triu_indices(count)
    places = np.empty((count, count), dtype=np.intp)
    places[one, other] = places[other, one] = np.arange(len(one))
    return one, other, places
