"""The one blocked pass that reduces complete curves to their moments."""

from functools import partial

import numpy as np

from eigencurves._moments.cells import WrongCells
from eigencurves._moments.moments import Moments
from eigencurves._moments.projection import Projection
from eigencurves._moments.scatter import Scatter
from eigencurves._moments.screen import steepest_steps
from eigencurves._sources.source import Chunk, Source
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Gridded

# Smaller blocks would stay in a nearer cache, but threads would queue for the interpreter.
_BLOCK_CELLS = 2**18


def complete_moments(source: Source, projection: Projection) -> Moments | None:
    """The moments of gridded curves, or None if any value is missing or not finite. Finding out
    this way spares complete curves a pass of checks."""
    return source.reduce(partial(chunk_moments, projection), partial(merged, projection))


def merged(projection: Projection, one: Moments | None, other: Moments | None) -> Moments | None:
    return None if one is None or other is None else one.merge(other, projection)


def chunk_moments(
    projection: Projection, chunk: Chunk, places: Indices | None = None
) -> Moments | None:
    """Read each value once, in blocks that stay in the cache. The curves are in these `places` of
    their source, by default one after another."""
    assert isinstance(chunk.curves, Gridded)
    curves, weighted = chunk.curves, chunk.weights is not None
    roots = np.ones(len(curves)) if chunk.weights is None else np.sqrt(chunk.weights)
    places = chunk.first + np.arange(len(curves)) if places is None else places
    if weighted and not roots.all():
        curves, places, roots = (
            curves.take(np.flatnonzero(roots)),
            places[roots > 0],
            roots[roots > 0],
        )
    heaviest = int(roots.argmax())
    # Products are formed about one of the curves, so that a large common offset costs no digits.
    first, screen, wrong = (
        curves.rows(slice(heaviest, heaviest + 1)),
        projection.screen,
        WrongCells(),
    )
    shift = (first if screen is None else screen.cleaned(first)[0])[0].astype(np.float64)
    steepest = np.full((len(shift) + 1) * projection.watching, -np.inf)
    sums, squares = np.zeros((2, len(shift)))
    loads = np.empty((len(curves), projection.size), order="F")
    probes = np.empty((len(curves), projection.probe_count))
    buffer = None
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in curves.blocks(_BLOCK_CELLS):
            block = given = curves.rows(rows)
            if screen is not None:
                block, i, j = screen.cleaned(given)
                errors = given[i, j] - block[i, j]
                wrong += WrongCells.of(places[rows][i], curves.points[j], given[i, j], errors)
            if buffer is None:
                buffer = np.empty_like(block, dtype=np.float64, subok=False)
            shifted = buffer[: len(block)]
            if block.dtype != shifted.dtype:
                # Converting first is quicker than converting within the subtraction.
                shifted[...] = block
                block = shifted
            np.subtract(block, shift, out=shifted)
            if projection.watching:
                steepest = np.maximum(steepest, steepest_steps(shifted, shift))
            if weighted:
                shifted *= roots[rows, None]
            squares += np.einsum("ij,ij->j", shifted, shifted)
            if not np.isfinite(squares.sum()):
                return None
            sums += roots[rows] @ shifted
            loads[rows] = projection.loads(shifted)
            probes[rows] = projection.probes(shifted)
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
        float(np.einsum("ij,ij->i", probes, probes).max()),
        steepest,
        wrong,
    )
