"""Dask arrays as chunks: moments are reduced where the data is, and merged in a tree."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from eigencurves._sources.source import Chunk, InMemory, Merge, Result, Source
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded

_FAN_IN = 8


def is_dask(X: Any) -> bool:
    """Whether `X` is a Dask array. Dask is optional, and slow to import."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


@dataclass(frozen=True, eq=False)
class OnCluster:
    """The `Source` of curves whose values are a Dask array."""

    curves: Gridded
    weights: Array | None = None
    first: int = 0

    def reduce(self, work: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        from dask import delayed

        # One copy of what the tasks share goes into the graph, not one for each chunk.
        shared = delayed(_Job(self.curves.column_points, self.first, work, merge), traverse=False)
        level = []
        for block, rows in zip(self._values.to_delayed().ravel(), self._ranges, strict=True):
            weights = None if self.weights is None else self.weights[rows.start : rows.stop]
            if len(rows) and (weights is None or weights.any()):
                level.append(delayed(_Job.on_block)(shared, block, rows, weights))
        while len(level) > 1:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = [delayed(_Job.on_summaries)(shared, *group) for group in groups]
        return level[0].compute()

    @cached_property
    def _values(self) -> Any:
        return whole_rows(self.curves.values)

    @cached_property
    def _ranges(self) -> list[range]:
        stops = np.cumsum(self._values.chunks[0]).tolist()
        return [range(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]


def source_of(form: Form, weights: Array | None = None, first: int = 0) -> Source:
    """The source of curves in memory or on a cluster."""
    if isinstance(form, Gridded) and is_dask(form.values):
        return OnCluster(form, weights, first)
    return InMemory(Chunk(form, weights, first))


def map_curves(curves: Gridded, function: Callable[[Gridded], Array], width: int) -> Any:
    """Apply `function`, which gives `width` numbers a curve, lazily to each block."""
    values, points = whole_rows(curves.values), curves.column_points
    return values.map_blocks(
        lambda block: function(Gridded(points, block)) if len(block) else np.empty((0, width)),
        chunks=(values.chunks[0], (width,)),
        meta=np.empty((0, 0)),
    )


def with_known_size(form: Form) -> Form:
    """Filtering a Dask array's rows leaves their number unknown until it is computed."""
    values: Any = form.values
    unknown = is_dask(values) and np.isnan(values.shape[0])
    return replace(form, values=values.copy().compute_chunk_sizes()) if unknown else form


def in_memory(form: Form) -> Form:
    """The same curves, computed if they are a Dask array."""
    return replace(form, values=np.asarray(form.values)) if is_dask(form.values) else form


def whole_rows(values: Any) -> Any:
    """The same array in blocks that hold whole curves."""
    if values.numblocks[1] == 1:
        return values
    return values.rechunk({1: -1} if np.isnan(values.shape[0]) else {0: "auto", 1: -1})


@dataclass(frozen=True, eq=False)
class _Job:
    column_points: Array
    first: int
    work: Callable[[Any], Any]
    merge: Callable[[Any, Any], Any]

    def on_block(self, block: Array, rows: range, weights: Array | None) -> Any:
        chunk = Chunk(Gridded(self.column_points, block, rows), weights, self.first + rows.start)
        return InMemory(chunk, threaded=False).reduce(self.work, self.merge)

    def on_summaries(self, *summaries: Any) -> Any:
        return reduce(self.merge, summaries)
