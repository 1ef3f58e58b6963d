"""The one blocked pass that reduces complete curves to their moments."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.scatter import Scatter
from eigencurves._sources.source import Chunk, Chunks
from eigencurves.base import Array

# Smaller blocks would stay in a nearer cache, but threads would queue for the interpreter.
_BLOCK_CELLS = 2**18


class NotFiniteError(ValueError):
    """A pass met NaN or infinity. Finding out this way spares complete curves a pass of checks."""


@dataclass(frozen=True, eq=False)
class Complete:
    """The `Source` of curves without gaps."""

    chunks: Chunks

    def moments(self, projection: Projection) -> Moments:
        return self.chunks.reduce(
            partial(chunk_moments, projection=projection),
            partial(Moments.merge, projection=projection),
        )

    def pilot(self, count: int) -> Array:
        return self.chunks.pilot(count)


def chunk_moments(chunk: Chunk, projection: Projection) -> Moments:
    """Read each value once, in blocks that stay in the cache."""
    curves, weighted = chunk.curves, chunk.weights is not None
    roots = np.ones(len(curves)) if chunk.weights is None else np.sqrt(chunk.weights)
    heaviest = int(roots.argmax())
    # Products are formed about one of the curves, so that a large common offset costs no digits.
    shift = curves.rows(slice(heaviest, heaviest + 1))[0].astype(np.float64)
    sums, squares = np.zeros((2, len(shift)))
    loads = np.empty((len(curves), projection.size), order="F")
    probes = np.empty((len(curves), projection.probe_count))
    buffer = None
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in curves.blocks(_BLOCK_CELLS):
            block = curves.rows(rows)
            if buffer is None:
                buffer = np.empty_like(block, dtype=np.float64, subok=False)
            shifted = buffer[: len(block)]
            if block.dtype != shifted.dtype:
                # Converting first is quicker than converting within the subtraction.
                shifted[...] = block
                block = shifted
            np.subtract(block, shift, out=shifted)
            if weighted:
                shifted *= roots[rows, None]
            squares += np.einsum("ij,ij->j", shifted, shifted)
            sums += roots[rows] @ shifted
            loads[rows] = projection.loads(shifted)
            probes[rows] = projection.probes(shifted)
    if not np.isfinite(squares).all():
        raise NotFiniteError("The curves contain NaN, infinity or values too large to square.")
    count = float(len(curves) if chunk.weights is None else chunk.weights.sum())

    def centred(projected: Array) -> Scatter:
        centre = roots @ projected / count
        projected -= np.outer(roots, centre) if weighted else centre
        return Scatter.of(projected)

    return Moments(
        count,
        count if chunk.weights is None else float(chunk.weights @ chunk.weights),
        shift + sums / count,
        np.maximum(squares - sums**2 / count, 0.0),
        centred(loads),
        centred(probes),
    )
