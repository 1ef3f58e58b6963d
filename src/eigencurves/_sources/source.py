"""Curves as chunks that can be reduced again and again, wherever they are kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, TypeVar

from eigencurves._sources.batch import Batch, batches
from eigencurves._threads import in_parallel
from eigencurves.base import Array
from eigencurves.inputs.forms import Form

Result = TypeVar("Result")
Merge = Callable[[Result, Result], Result]

_MOST_CELLS = 2**23
_FEWEST_CELLS = 2**19
_MOST_CURVES = 2**14


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some curves as they are stored, from the row `first` of their source. Not all of their
    `weights` (n,), if they have any, are zero."""

    curves: Form
    weights: Array | None = None
    first: int = 0

    def batches(self, width: int = 1) -> Iterator[Batch]:
        return batches(self.curves, self.weights, width, self.first)


class Source(Protocol):
    """Curves in memory, in a file or on a cluster."""

    def reduce(self, work: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        """One pass: `work` on every chunk, and `merge` on the results."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """The `Source` of an array, a memory map or visits, worked on by threads if `threaded`."""

    whole: Chunk
    threaded: bool = True

    def reduce(self, work: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        curves, weights = self.whole.curves, self.whole.weights
        size = curves.values.size
        # Even a middling array is cut in two, so that a second core has work.
        cells = min(_MOST_CELLS, max(size // 2, _FEWEST_CELLS), _MOST_CURVES * size // len(curves))
        parts = [rows for rows in curves.blocks(cells) if weights is None or weights[rows].any()]

        def on_part(rows: slice) -> Result:
            some = None if weights is None else weights[rows]
            return work(Chunk(curves.part(rows), some, self.whole.first + rows.start))

        return reduce(merge, (in_parallel if self.threaded else map)(on_part, parts))


@dataclass(frozen=True, eq=False)
class Prepared:
    """A `source` whose curves pass through `prepare`, such as a change of axis."""

    source: Source
    prepare: Callable[[Form], Form]

    def reduce(self, work: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        prepare = self.prepare
        return self.source.reduce(lambda c: work(replace(c, curves=prepare(c.curves))), merge)


def reduce_batches(
    source: Source, work: Callable[[Batch], Result], merge: Merge[Result], width: int = 1
) -> Result:
    """`source.reduce`, for `work` on batches that makes `width` numbers a curve."""
    return source.reduce(lambda chunk: reduce(merge, map(work, chunk.batches(width))), merge)
