"""Fitting a wide CSV or Parquet file of any length, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import clone

from eigencurves._fitting.route import fit_chunks
from eigencurves._inference.result import Inference
from eigencurves._sources.source import Chunk, InMemory, Summary
from eigencurves._spaces.axis import Axis
from eigencurves.base import Array, Interval
from eigencurves.estimators._fpca import FPCA
from eigencurves.estimators._model_file import model_with
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files import Reading, ReadOptions, read_batches
from eigencurves.inputs.forms import Gridded

_SAMPLE_CURVES = 10_000
_SAMPLE_CELLS = 2**22
_FEWEST_IN_SAMPLE = 100


@dataclass(frozen=True, eq=False)
class Survey:
    """The size of a whole file, and a `reading` that holds a random sample of its curves."""

    reading: Reading
    n_curves: int
    n_observations: int


class LargeFile:
    """A file with one curve a row, which is read again for each pass and never held whole.

    The keywords are those of `read_curves`. `on_batch` is told the number of the pass and of the
    curves read in it so far.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        on_batch: Callable[[int, int], None] = lambda number, curves: None,
        **keywords: Any,
    ) -> None:
        self._path, self._options, self._on_batch = path, ReadOptions(**keywords), on_batch
        self._passes = 0
        self._survey: Survey | None = None

    def fit(self, model: FPCA) -> FPCA:
        """Fit `model` to all the curves."""
        first = next(read_batches(self._path, self._options)).curves
        points = _gridded(first).column_points
        axis = model._axis(points)
        fitted = fit_chunks(_FileChunks(self, axis), points, axis, model._settings(axis))
        return model_with(model, fitted, dated=first.dated)

    def inference(self, model: FPCA) -> Inference:
        """The intervals of a fit to the sample alone, with the signs of `model`. They hold for the
        same population, but are wider than all the curves would give."""
        sample = self.survey.reading.curves
        refit = clone(model).set_params(n_components=model.n_components_).fit(sample)
        found = refit.inference(sample)
        likeness = (refit.components_ * model.components_).sum(axis=1, keepdims=True)
        signs = np.where(likeness < 0, -1, 1)

        def turned(band: Interval) -> Interval:
            limits = np.sort(signs * np.array([band.lower, band.upper]), axis=0)
            return Interval(signs * band.estimate, *limits)

        return replace(
            found, pointwise=turned(found.pointwise), simultaneous=turned(found.simultaneous)
        )

    def __iter__(self) -> Iterator[Curves]:
        """One pass. The first that reaches the end surveys the file on its way."""
        self._passes += 1
        sample = _Sample() if self._survey is None else None
        n_curves = 0
        for reading in read_batches(self._path, self._options):
            n_curves += len(reading.curves)
            self._on_batch(self._passes, n_curves)
            if sample is not None:
                sample.add(reading.curves)
            yield reading.curves
        if sample is not None:
            self._survey = Survey(replace(reading, curves=sample.curves), n_curves, sample.measured)
        elif n_curves != self.survey.n_curves:
            raise ValueError("The file changed while it was being read. Run again on a copy.")

    @property
    def survey(self) -> Survey:
        if self._survey is None:
            for _ in self:
                pass
        assert self._survey is not None
        return self._survey


@dataclass(frozen=True, eq=False)
class _FileChunks:
    """The `Chunks` of a file, on the unit axis."""

    file: LargeFile
    axis: Axis

    def reduce(
        self, work: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return reduce(merge, (self._held(batch).reduce(work, merge) for batch in self.file))

    def pilot(self, count: int) -> Array:
        return self._held(self.file.survey.reading.curves).pilot(count)

    def _held(self, curves: Curves) -> InMemory:
        return InMemory(self.axis.rescale(_gridded(curves)))


class _Sample:
    """The curves that drew the lowest random keys so far. Taking every k-th one instead could fall
    in step with the order of the file."""

    curves: Curves

    def __init__(self) -> None:
        self.measured = 0
        self._keys = np.empty(0)
        self._rng = np.random.default_rng(0)

    def add(self, batch: Curves) -> None:
        self.measured += batch.n_observations
        affordable = _SAMPLE_CELLS // len(_gridded(batch).column_points)
        size = min(max(affordable, _FEWEST_IN_SAMPLE), _SAMPLE_CURVES)
        held = len(self._keys)
        keys = np.concatenate([self._keys, self._rng.random(len(batch))])
        kept = np.sort(np.argsort(keys)[:size])
        new = batch[kept[kept >= held] - held]
        self.curves = _joined([self.curves[kept[kept < held]], new]) if held else new
        self._keys = keys[kept]


def _joined(parts: Sequence[Curves]) -> Curves:
    first = parts[0]
    joined = Curves.from_wide(
        np.concatenate([_gridded(part).values for part in parts]),
        _gridded(first).column_points,
        np.concatenate([part.ids for part in parts]),
        {name: np.concatenate([p.covariates[name] for p in parts]) for name in first.covariates},
    )
    return replace(joined, dated=first.dated)


def _gridded(curves: Curves) -> Gridded:
    if not isinstance(curves.form, Gridded):
        raise ValueError("Only a table with one curve a row is read in batches. Use read_curves.")
    return curves.form
