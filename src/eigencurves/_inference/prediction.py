"""What a subject's own measurements say about its whole curve, on the unit axis."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencurves._inference.bands import band, pointwise_critical
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array, Indices, Interval
from eigencurves.inputs.forms import Form, Gridded

# Curves without noise are given this share of their variance, which keeps every solve regular.
_LEAST_ERROR = 1e-10
_BLOCK_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Bands (curves, points) for the underlying `curve` and for a new `observation` of it."""

    curve: Interval
    observation: Interval


@dataclass(frozen=True, eq=False)
class _Conditioned:
    """The subjects in `rows`, with c measurements each at `points` (n or 1, c). Their factors have
    the `means` (n, R) and `covariances` (n or 1, R, R). `residuals` (n, c) are NaN at gaps."""

    rows: Indices | slice
    points: Array
    means: Array
    covariances: Array
    residuals: Array


@dataclass(frozen=True, eq=False)
class Predictor:
    """The law of a new curve, the errors of the fit included, on the grid `points` (m,).

    The curve is `mean` (m,) + z @ `loadings` (R, m), for standard normal z, plus fine detail of
    variance `beyond` (m,). Measuring it adds white `noise`. `freedom` is that of the fit.
    """

    points: Array
    periodic: bool
    mean: Array
    loadings: Array
    beyond: Array
    noise: float
    freedom: float

    def scores(self, form: Form, duals: Array, as_measured: bool = False) -> Array:
        """The conditional means (n, K) of `duals @ (curve − mean)`, for `duals` (K, m).

        With `as_measured`, a measurement on the grid stands for the curve there, noise and all, so
        that the scores tend to those of a complete curve as its gaps close.
        """
        on_factors = self.loadings @ duals.T
        scores = np.empty((len(form), len(duals)))
        for some in self._condition(form, len(self.points) * as_measured):
            scores[some.rows] = some.means @ on_factors
            if as_measured:
                scores[some.rows] += self._on_grid(some) @ duals.T
        return scores

    def score_covariances(self, form: Form, duals: Array) -> Array:
        """The conditional covariances (n, K, K) of the noise-free curves' scores."""
        on_factors = self.loadings @ duals.T
        covariances = np.empty((len(form), len(duals), len(duals)))
        for some in self._condition(form, 0):
            covariances[some.rows] = on_factors.T @ some.covariances @ on_factors
        return covariances

    def reconstruct(self, form: Form, points: Array, level: float) -> Reconstruction:
        """Pointwise bands (n, points) that hold with probability `level`."""
        functions, beyond = self._functions(points), self._beyond(points)
        estimate, variances = np.empty((2, len(form), len(points)))
        for some in self._condition(form, len(points) * len(self.loadings)):
            estimate[some.rows] = functions[0] + some.means @ functions[1:]
            spread = np.einsum("nkp,kp->np", some.covariances @ functions[1:], functions[1:])
            variances[some.rows] = np.maximum(spread, 0.0) + beyond
        critical = pointwise_critical(level, self.freedom)
        return Reconstruction(
            band(estimate, critical * np.sqrt(variances)),
            band(estimate, critical * np.sqrt(variances + self.noise)),
        )

    def _condition(self, form: Form, cells_a_subject: int) -> Iterator[_Conditioned]:
        """Blocks of subjects, sized for work of so many cells on each."""
        rank, functions = len(self.loadings), None
        least = _LEAST_ERROR * np.square(self.loadings).sum(axis=0).mean()
        for rows, points, values in _blocks(form, rank, max(cells_a_subject, rank**2)):
            if functions is None or not isinstance(form, Gridded):
                functions = self._functions(points.ravel()).T.reshape(*points.shape, -1)
                precisions = 1 / (self._beyond(points) + self.noise + least)
            centred, design = values - functions[:, :, 0], functions[:, :, 1:]
            gaps = np.isnan(centred)
            weights = np.where(gaps, 0.0, precisions) if gaps.any() else precisions
            weighted = design.transpose(0, 2, 1) * weights[:, None]
            information = np.eye(rank) + weighted @ design
            loads = weighted @ np.where(gaps, 0.0, centred)[:, :, None]
            covariances = np.linalg.inv(information)
            means = covariances @ loads
            # An inverse alone loses too many digits when there is hardly any noise.
            means += covariances @ (loads - information @ means)
            yield _Conditioned(
                rows, points, means[:, :, 0], covariances, centred - (design @ means)[:, :, 0]
            )

    def _functions(self, points: Array) -> Array:
        """The mean and the loadings, (1 + R, points)."""
        values = self._splines(points)
        values[0] += self.mean[0]
        return values

    @cached_property
    def _splines(self) -> Functions:
        rows = np.vstack([self.mean - self.mean[0], self.loadings])
        return Grid(self.points, self.periodic).interpolate(rows)

    def _beyond(self, points: Array) -> Array:
        return np.interp(points, self.points, self.beyond, period=1.0 if self.periodic else None)

    def _on_grid(self, some: _Conditioned) -> Array:
        """The mean residual (n, m) at each point of the grid, or zero where there is none."""
        count, size = len(some.means), len(self.points)
        places = np.searchsorted(self.points[:-1], some.points - 1e-10)
        used = (np.abs(self.points[places] - some.points) <= 1e-10) & ~np.isnan(some.residuals)
        cells = (places + size * np.arange(count)[:, None])[used]
        totals = np.bincount(cells, some.residuals[used], count * size)
        return (totals / np.maximum(np.bincount(cells, None, count * size), 1)).reshape(count, size)


def _blocks(form: Form, rank: int, cells: int) -> Iterator[tuple[Indices | slice, Array, Array]]:
    """Rows with equally many measurements, their points (n or 1, c) and their values (n, c)."""
    if isinstance(form, Gridded):
        step = max(_BLOCK_CELLS // max(cells, rank * len(form.column_points)), 1)
        for start in range(0, len(form), step):
            part = slice(start, start + step)
            yield part, form.column_points[None], np.asarray(form.values[part], dtype=np.float64)
        return
    order = np.argsort(form.counts, kind="stable")
    counts, starts = np.unique(form.counts[order], return_index=True)
    for count, alike in zip(counts, np.split(order, starts[1:]), strict=False):
        pieces = len(alike) * max(cells, rank * count) // _BLOCK_CELLS + 1
        for rows in np.array_split(alike, min(pieces, len(alike))):
            flat = form.offsets[rows, None] + np.arange(count)
            yield rows, form.points[flat], form.values[flat]
