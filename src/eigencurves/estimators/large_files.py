"""Fitting a wide CSV or Parquet file of any length, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import clone

from eigencurves._fitting.route import fit_source
from eigencurves._inference.result import Inference
from eigencurves._sources.dask_arrays import source_of
from eigencurves._sources.sample import sampled
from eigencurves._sources.source import Chunk, Merge, Result
from eigencurves.base import Indices, Interval
from eigencurves.estimators._arguments import is_robust
from eigencurves.estimators._diagnostics import warn_of_cells, warn_of_fit
from eigencurves.estimators._fpca import FPCA, adopt, choices
from eigencurves.estimators._validation import Layout
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files import Reading, ReadOptions, read_batches
from eigencurves.inputs.forms import Gridded

_SAMPLE_CURVES = 10_000
_FEWEST_IN_SAMPLE = 100
_SAMPLE_CELLS = 2**22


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
        if is_robust(model.robust):
            raise ValueError(
                "`robust` needs a weight for each curve, which a file read in batches cannot "
                "keep. Fit without it, or on a part of the file; in Python, a Dask array works."
            )
        first = next(read_batches(self._path, self._options)).curves
        points = _gridded(first).column_points
        outcome = fit_source(_FileSource(self), points, *choices(model, points))
        warn_of_cells(outcome.fit, None, first.dated)
        warn_of_fit(outcome.fit)
        return adopt(model, outcome, Layout(type(model).__name__, first.dated))

    def inference(self, model: FPCA) -> Inference:
        """The intervals of a fit to the sample alone, with the signs of `model`. They hold for the
        same population, but are wider than all the curves would give."""
        sample = self.survey.reading.curves
        refit = clone(model).set_params(
            n_components=model.n_components_,
            domain=model.domain_ if model.period is None else model.domain,
        )
        refit.fit(sample)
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
        sample, rows, n_curves, measured = None, np.empty(0, dtype=np.intp), 0, 0
        for reading in read_batches(self._path, self._options):
            n_curves += len(reading.curves)
            self._on_batch(self._passes, n_curves)
            if self._survey is None:
                sample, rows = _sampled(sample, rows, reading.curves, n_curves)
                measured += reading.curves.n_observations
            yield reading.curves
        if sample is not None:
            self._survey = Survey(replace(reading, curves=sample), n_curves, measured)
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
class _FileSource:
    file: LargeFile

    def reduce(self, work: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        def results(first: int = 0) -> Iterator[Result]:
            for batch in self.file:
                yield source_of(_gridded(batch), first=first).reduce(work, merge)
                first += len(batch)

        return reduce(merge, results())


def _sampled(
    held: Curves | None, rows: Indices, batch: Curves, last: int
) -> tuple[Curves, Indices]:
    """The sample and its rows, after one more `batch` that ends before the row `last`."""
    affordable = _SAMPLE_CELLS // len(_gridded(batch).column_points)
    size = min(max(affordable, _FEWEST_IN_SAMPLE), _SAMPLE_CURVES)
    known, rows = len(rows), np.r_[rows, last - len(batch) : last]
    kept = sampled(rows, size)
    new = batch[kept[kept >= known] - known]
    return new if held is None else _joined([held[kept[kept < known]], new]), rows[kept]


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
