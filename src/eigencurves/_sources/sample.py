"""A bounded sample of the curves, which is the same however they are cut into chunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import add

import numpy as np

from eigencurves._sources.batch import Batch
from eigencurves._sources.source import Chunk, InMemory, Merge, Result, Source, reduce_batches
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form

# The search for the model repeats its passes over the sample, so these bound its time.
_VALUES = 2**15
_FEWEST_CURVES = 128


@dataclass(frozen=True, eq=False)
class Sample:
    """A copy of the `size` curves at most whose `rows` have the lowest keys, with `weights`."""

    rows: Indices
    curves: Form
    weights: Array
    size: int

    @staticmethod
    def of(chunk: Chunk, size: int) -> "Sample":
        weights = np.ones(len(chunk.curves)) if chunk.weights is None else chunk.weights
        counted = np.flatnonzero(weights)
        kept = counted[sampled(chunk.first + counted, size)]
        return Sample(chunk.first + kept, chunk.curves.take(kept), weights[kept], size)

    def thinned(self, size: int) -> "Sample":
        """The sample that a smaller `size` would have given."""
        kept = sampled(self.rows, size)
        return Sample(self.rows[kept], self.curves.take(kept), self.weights[kept], size)

    def merge(self, other: "Sample") -> "Sample":
        rows, weights = np.r_[self.rows, other.rows], np.r_[self.weights, other.weights]
        kept = sampled(rows, self.size)
        curves = self.curves.joined(other.curves).take(kept)  # type: ignore[arg-type]
        return Sample(rows[kept], curves, weights[kept], self.size)


def sampled(rows: Indices, size: int) -> Indices:
    """The places, in order, of the `size` among `rows` that have the lowest keys. Multiples of the
    golden ratio spread evenly over sorted curves, and fall in step with no regular order."""
    if len(rows) <= size:
        return np.arange(len(rows))
    return np.sort(np.argpartition(rows * (5**0.5 - 1) / 2 % 1, size)[:size])


def sample_size(values_a_curve: float) -> int:
    """Enough curves to show the model's shapes, but fewer on a very long grid."""
    fewest = np.clip(16 * _VALUES / values_a_curve, _FEWEST_CURVES / 4, _FEWEST_CURVES)
    # A curve also costs the square of its number of factors, which follows that of its values.
    cost = max(values_a_curve, min(values_a_curve**2 / 4, 64))
    return int(max(_VALUES / cost, fewest))


def whole_size(n_points: int) -> int:
    """Fewer curves than this on a grid cost so little that all of them serve as the sample."""
    return max(min(8 * _VALUES // n_points, 2048), sample_size(n_points)) + 1


def reduce_and_sample(
    source: Source, work: Callable[[Chunk], Result], merge: Merge[Result], size: int
) -> tuple[Result, Sample]:
    """`source.reduce`, and a sample from the same pass."""
    if isinstance(source, InMemory):
        return source.reduce(work, merge), Sample.of(source.whole, size)
    return source.reduce(
        lambda chunk: (work(chunk), Sample.of(chunk, size)),
        lambda one, other: (merge(one[0], other[0]), one[1].merge(other[1])),
    )


def draw(source: Source, values_a_curve: float) -> Sample:
    """A sample that does not depend on the order of the curves or on their units, by two passes.
    It is spread evenly over the curves as ranked by an average of their values."""

    def levels(batch: Batch) -> list[Array]:
        # Uneven weights part curves that have the same plain average.
        weights = 2 + np.sin(7 * batch.points[None])
        averages = batch.products(batch.values, weights) / batch.products(batch.mask, weights)
        return [np.column_stack([batch.rows, averages])]

    ranked, size = np.vstack(reduce_batches(source, levels, add)), sample_size(values_a_curve)
    steps = (np.arange(size) + 0.5) * len(ranked) / size
    rows = ranked[np.argsort(ranked[:, 1], kind="stable")[steps.astype(np.intp)], 0]

    def gather(chunk: Chunk) -> Sample:
        chosen = np.isin(chunk.first + np.arange(len(chunk.curves)), rows)
        weights = np.where(chosen, 1.0 if chunk.weights is None else chunk.weights, 0.0)
        return Sample.of(replace(chunk, weights=weights), size)

    return source.reduce(gather, Sample.merge)
