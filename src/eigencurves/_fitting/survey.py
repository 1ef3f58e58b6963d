"""Where incomplete curves were measured, from one pass over them."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves._model.schedule import Schedule
from eigencurves._sources.batch import Batch
from eigencurves._sources.source import Chunk
from eigencurves._spaces.axis import Axis
from eigencurves.base import Array

# So many curves show how curves vary at an end, however many there are in all.
ENOUGH_CURVES = 20
_MOST_NODES = 2048


@dataclass(frozen=True, eq=False)
class Survey:
    """The distinct ascending `points`, in the user's units, with their `counts` of measurements;
    the earliest of the curves' `firsts` and the latest of their `lasts`, most extreme first; and
    the number and total weight of the curves. The `checksums` (2,) tell these curves from others.
    """

    points: Array
    counts: NDArray[Any]
    firsts: Array
    lasts: Array
    n_curves: int
    weight: float
    checksums: Array

    @staticmethod
    def of(chunk: Chunk) -> "Survey":
        return reduce(Survey.merge, map(_of_batch, chunk.batches()))

    def merge(self, other: "Survey") -> "Survey":
        points, places = np.unique(np.r_[self.points, other.points], return_inverse=True)
        return Survey(
            points,
            np.bincount(places, np.r_[self.counts, other.counts]),
            np.sort(np.r_[self.firsts, other.firsts])[:ENOUGH_CURVES],
            np.sort(np.r_[self.lasts, other.lasts])[::-1][:ENOUGH_CURVES],
            self.n_curves + other.n_curves,
            self.weight + other.weight,
            self.checksums + other.checksums,
        )

    def schedule(self, axis: Axis, is_grid: bool) -> Schedule:
        """On the unit axis. Very many distinct times of visits are pooled with their neighbours."""
        measured = self.counts > 0
        points, places = np.unique(axis.unit(self.points[measured]), return_inverse=True)
        counts = np.bincount(places, self.counts[measured]).astype(np.float64)
        if is_grid or len(points) <= _MOST_NODES:
            return Schedule(points, counts, axis.periodic)
        # Bins are narrow both in time and in their share of the visits, and the ends stand alone.
        shares = (points.clip(0, 1) + np.linspace(0, 1, len(points))) / 2
        bins = np.r_[-1, (shares[1:-1] * _MOST_NODES).astype(int), _MOST_NODES + 1]
        starts = np.flatnonzero(np.diff(bins, prepend=-2))
        totals = np.add.reduceat(counts, starts)
        return Schedule(np.add.reduceat(points * counts, starts) / totals, totals, axis.periodic)


def _of_batch(batch: Batch) -> Survey:
    columns = np.broadcast_to(batch.cells(np.arange(len(batch.points))), batch.values.shape)
    seen, rows = np.broadcast_to(batch.seen, columns.shape), np.arange(len(batch))
    firsts = batch.points[columns[rows, seen.argmax(axis=1)]]
    lasts = batch.points[columns[rows, -1 - seen[:, ::-1].argmax(axis=1)]]
    squares = np.einsum("nc,nc->n", batch.values, batch.values)
    moments = batch.products(batch.values, batch.points[None])[:, 0]
    return Survey(
        batch.points,
        batch.totals(batch.mask, np.ones((len(batch), 1)))[0],
        np.sort(firsts)[:ENOUGH_CURVES],
        np.sort(lasts)[::-1][:ENOUGH_CURVES],
        len(batch),
        float(batch.weights.sum()),
        np.array([squares, np.abs(moments)]) @ batch.weights,
    )
