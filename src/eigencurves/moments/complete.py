"""The one blocked pass that reduces complete curves to their moments."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves.base import Array
from eigencurves.inputs.forms import Gridded
from eigencurves.moments.moments import Moments
from eigencurves.moments.projection import Projection
from eigencurves.moments.scatter import Scatter
from eigencurves.threads import in_parallel

_BLOCK_CELLS = 2**17
_CHUNK_CELLS = 2**21


class NotFiniteError(ValueError):
    """A pass met NaN or infinity. Finding out this way spares complete curves a pass of checks."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """A `Source` of complete curves in an array or a memory map, with optional `weights` (n,)."""

    curves: Gridded
    weights: Array | None = None

    def moments(self, projection: Projection) -> Moments:
        return reduce_rows(self.curves, self.curves.rows, projection, self.weights)

    def pilot(self, count: int) -> Array:
        rows = np.arange(len(self.curves)) if self.weights is None else np.flatnonzero(self.weights)
        return np.asarray(self.curves.rows(rows[:: -(-len(rows) // count)]), dtype=np.float64)


def merge_all(parts: Iterable[Moments], projection: Projection) -> Moments:
    return reduce(partial(Moments.merge, projection=projection), parts)


def reduce_rows(
    curves: Gridded,
    rows: Callable[[slice], NDArray[Any]],
    projection: Projection,
    weights: Array | None = None,
) -> Moments:
    """The moments of the blocks that `rows` gives, reduced in chunks on threads and merged."""
    count, width = curves.values.shape
    # A chunk with fewer curves than loads would spend more on merging than on reading.
    length = max(_CHUNK_CELLS // width, projection.size)
    length = -(-count // max(round(count / length), 1 + (count * width > _CHUNK_CELLS // 4)))
    chunks = [range(start, min(start + length, count)) for start in range(0, count, length)]
    if weights is not None:
        chunks = [chunk for chunk in chunks if weights[chunk.start : chunk.stop].any()]
    step = max(_BLOCK_CELLS // width, 8)
    work = partial(_reduce_chunk, rows=rows, step=step, projection=projection, weights=weights)
    return merge_all(in_parallel(work, chunks), projection)


@np.errstate(invalid="ignore", over="ignore")
def _reduce_chunk(
    chunk: range,
    rows: Callable[[slice], NDArray[Any]],
    step: int,
    projection: Projection,
    weights: Array | None,
) -> Moments:
    roots = np.ones(len(chunk)) if weights is None else np.sqrt(weights[chunk.start : chunk.stop])
    heaviest = chunk.start + int(roots.argmax())
    # Products are formed about one of the curves, so that a large common offset costs no digits.
    shift = rows(slice(heaviest, heaviest + 1))[0].astype(np.float64)
    sums, squares = np.zeros((2, len(shift)))
    loads = np.empty((len(chunk), projection.size))
    probes = []
    buffer = None
    for start in range(0, len(chunk), step):
        here = slice(start, start + step)
        block = rows(slice(chunk[here].start, chunk[here].stop))
        if buffer is None:
            buffer = np.empty_like(block, dtype=np.float64, subok=False)
        shifted = np.subtract(block, shift, out=buffer[: len(block)])
        if weights is not None:
            shifted *= roots[here, None]
        sums += roots[here] @ shifted
        squares += np.einsum("ij,ij->j", shifted, shifted)
        if not np.isfinite(squares).all():
            raise NotFiniteError("The curves contain NaN, infinity or values too large to square.")
        projection.loads(shifted, out=loads[here])
        probes.append(projection.probes(shifted))
    count = float(roots @ roots)

    def centred(projected: Array) -> Scatter:
        centre = roots @ projected / count
        projected -= centre if weights is None else np.outer(roots, centre)
        return Scatter.of(projected)

    return Moments(
        count,
        float((roots**4).sum()),
        shift + sums / count,
        np.maximum(squares - sums**2 / count, 0.0),
        centred(loads),
        centred(np.concatenate(probes)),
    )
