"""Curves as chunks that can be reduced again and again, wherever they are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Protocol, TypeVar

import numpy as np

from eigencurves._threads import in_parallel
from eigencurves.base import Array
from eigencurves.inputs.forms import Gridded

Summary = TypeVar("Summary")

_CHUNK_CELLS = 2**23
_CHUNK_CURVES = 2**14
_PIECE_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some curves, with their `weights` (n,) if they have any; not all of those are zero."""

    curves: Gridded
    weights: Array | None = None


class Chunks(Protocol):
    """Curves on one grid: in memory, in a file or on a cluster."""

    def reduce(
        self, work: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass: `work` on every chunk, and `merge` on the results."""

    def pilot(self, count: int) -> Array:
        """Up to `count` of the curves, (curves, m)."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """The `Chunks` of an array or a memory map, worked on by threads if `threaded`."""

    curves: Gridded
    weights: Array | None = None
    threaded: bool = True
    cells: int = _CHUNK_CELLS

    def reduce(
        self, work: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        # Even a middling array is cut in two, so that a second core has work.
        half = max(self.curves.values.size // 2, _PIECE_CELLS // 2)
        cells = min(self.cells, half, _CHUNK_CURVES * len(self.curves.column_points))
        parts = [rows for rows in self.curves.blocks(cells) if self._counts(rows)]
        run = in_parallel if self.threaded else map
        return reduce(merge, run(lambda rows: work(self._chunk(rows)), parts))

    def pilot(self, count: int) -> Array:
        rows = np.arange(len(self.curves)) if self.weights is None else np.flatnonzero(self.weights)
        return np.asarray(self.curves.rows(rows[:: -(-len(rows) // count)]), dtype=np.float64)

    def _counts(self, rows: slice) -> bool:
        return self.weights is None or bool(self.weights[rows].any())

    def _chunk(self, rows: slice) -> Chunk:
        return Chunk(self.curves.part(rows), None if self.weights is None else self.weights[rows])


def reduce_in_pieces(
    chunks: Chunks, work: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
) -> Summary:
    """`chunks.reduce`, for `work` that makes copies of its curves and so should get few."""
    return chunks.reduce(partial(_in_pieces, work=work, merge=merge), merge)


def _in_pieces(
    chunk: Chunk, work: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
) -> Summary:
    cells = min(_PIECE_CELLS, 2048 * len(chunk.curves.column_points))
    return InMemory(chunk.curves, chunk.weights, threaded=False, cells=cells).reduce(work, merge)
