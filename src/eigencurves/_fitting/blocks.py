"""Curves less a fit's mean, in blocks that look alike whether or not they share a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from eigencurves._fitting.fit import Fitted
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite, require_measurements

_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Block:
    """The n curves in `rows`, as a matrix `centred` (n, p) with a column for each of `points` (p,)
    and zero where `seen` (n, p) is. Both matrices are dense on a grid, and sparse for visits, where
    each measurement has its own column. `seen` is None if nothing is missing."""

    rows: slice
    points: Array
    centred: Any
    seen: Any

    @cached_property
    def counts(self) -> Array:
        """The number of measurements of each curve, (n,)."""
        return self.totals(np.ones((len(self.points), 1)))[:, 0] * np.ones(self.centred.shape[0])

    def counts_by(self, members: Array) -> Array:
        """The number of each group's curves seen at each point, (G, p), for `members` (G, n)."""
        if self.seen is None:
            return np.outer(members.sum(axis=1), np.ones(len(self.points)))
        return members @ self.seen

    def totals(self, values: Array) -> Array:
        """Sum `values` (p, width) over each curve's points: (n, width), or one row for all."""
        return values.sum(axis=0, keepdims=True) if self.seen is None else self.seen @ values

    def combine(self, multiples: Array, shapes: Array) -> Any:
        """`multiples` (n, K) @ `shapes` (K, p), where there is a measurement."""
        if not isinstance(self.seen, csr_array):
            return multiples @ shapes if self.seen is None else multiples @ shapes * self.seen
        owned = np.repeat(multiples, np.diff(self.seen.indptr), axis=0)
        values = np.einsum("pk,kp->p", owned, shapes)
        return csr_array((values, self.seen.indices, self.seen.indptr), shape=self.seen.shape)


def blocks(fitted: Fitted, form: Form) -> Iterator[Block]:
    """All of the curves, a few at a time. Points and values are in the user's units."""
    return _on_grid(fitted, form) if isinstance(form, Gridded) else _of_visits(fitted, form)


def _on_grid(fitted: Fitted, curves: Gridded) -> Iterator[Block]:
    mean = fitted.mean_at(curves.points)
    for rows in curves.blocks(_CELLS):
        centred, seen = np.asarray(curves.rows(rows)) - mean, None
        if not np.isfinite(np.einsum("np,np->", centred, centred)):
            require_finite(curves.part(rows))
            seen = ~np.isnan(centred)
            require_measurements(curves.part(rows), seen.sum(axis=1))
            centred, seen = np.where(seen, centred, 0.0), seen.astype(np.float64)
        yield Block(rows, curves.points, centred, seen)


def _of_visits(fitted: Fitted, visits: Visits) -> Iterator[Block]:
    require_measurements(visits, visits.counts)
    step = max(_CELLS // 16 * len(visits) // len(visits.points), 1)
    for start in range(0, len(visits), step):
        offsets = visits.offsets[start : start + step + 1]
        flat = slice(offsets[0], offsets[-1])
        points = visits.points[flat]
        layout = (np.arange(len(points)), offsets - offsets[0])
        centred = csr_array((visits.values[flat] - fitted.mean_at(points), *layout))
        seen = csr_array((np.ones(len(points)), *layout))
        yield Block(slice(start, start + step), points, centred, seen)
