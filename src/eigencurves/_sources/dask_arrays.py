"""Dask arrays as chunks: moments are reduced where the data is, and merged in a tree."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from eigencurves._sources.source import InMemory, Summary
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded

_FAN_IN = 8


def is_dask(X: Any) -> bool:
    """Whether `X` is a Dask array. Dask is optional, and slow to import."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


@dataclass(frozen=True, eq=False)
class OnCluster:
    """The `Chunks` of curves whose values are a Dask array."""

    curves: Gridded
    weights: Array | None = None

    def reduce(
        self, work: Callable[[Any], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        from dask import delayed

        # One copy of what the tasks share goes into the graph, not one for each chunk.
        shared = delayed(_Job(self.curves.column_points, work, merge), traverse=False)
        level = []
        for block, rows in zip(self._values.to_delayed().ravel(), self._ranges, strict=True):
            weights = None if self.weights is None else self.weights[rows.start : rows.stop]
            if len(rows) and (weights is None or weights.any()):
                level.append(delayed(_Job.on_block)(shared, block, rows, weights))
        while len(level) > 1:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = [delayed(_Job.on_summaries)(shared, *group) for group in groups]
        if isinstance(result := level[0].compute(), ValueError):
            raise result
        return result

    def pilot(self, count: int) -> Array:
        # A few blocks spread over the array: striding through all of them would be one more pass.
        filled = [number for number, rows in enumerate(self._ranges) if len(rows)]
        wanted = max(_FAN_IN, count * len(filled) // len(self._values) + 1)
        some = self._values.blocks[filled[:: max(len(filled) // wanted, 1)]]
        values = some[:: -(-len(some) // count)].compute()
        return InMemory(Gridded(self.curves.column_points, values)).pilot(count)

    @cached_property
    def _values(self) -> Any:
        return whole_rows(self.curves.values)

    @cached_property
    def _ranges(self) -> list[range]:
        stops = np.cumsum(self._values.chunks[0]).tolist()
        return [range(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]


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
    work: Callable[[Any], Any]
    merge: Callable[[Any, Any], Any]

    def on_block(self, block: Array, rows: range, weights: Array | None) -> Any:
        chunks = InMemory(Gridded(self.column_points, block, rows), weights, threaded=False)
        try:
            return chunks.reduce(self.work, self.merge)
        except ValueError as error:
            # Raised on a worker, even a gap would fill the cluster's logs with tracebacks.
            return error

    def on_summaries(self, *summaries: Any) -> Any:
        errors = [summary for summary in summaries if isinstance(summary, ValueError)]
        return errors[0] if errors else reduce(self.merge, summaries)
