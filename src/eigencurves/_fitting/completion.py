"""Linear readings of curves on a fitted grid; for incomplete curves, their conditional law."""

from collections.abc import Iterator

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.scoring import by_curve
from eigencurves._fitting.sparse import predictor_of
from eigencurves._inference.prediction import Predictor
from eigencurves._sources.dask_arrays import in_memory
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded

_BLOCK_CELLS = 2**21


def expected(fitted: Fitted, form: Form, duals: Array | None = None) -> Array:
    """The centred curves on the grid, (n, m), or their products (n, k) with `duals` (k, m)."""

    def read(centred: Array) -> Array:
        return centred if duals is None else centred @ duals.T

    def incomplete(some: Form) -> Array:
        predictor, results = predictor_of(fitted), np.empty((len(some), width))
        on_factors = _factor_duals(predictor)
        for rows, few in parts(fitted.axis.rescale(some), len(fitted.mean)):
            seen = _seen(fitted, few)
            guessed = predictor.scores(few, on_factors) @ predictor.loadings
            results[rows] = read(np.where(np.isnan(seen), guessed, seen))
        return results

    width = len(fitted.mean if duals is None else duals)
    return np.asarray(by_curve(fitted, form, width, read, incomplete))


def doubts(fitted: Fitted, form: Form, duals: Array) -> tuple[Indices, Array]:
    """Which curves are incomplete, and the conditional covariances (those, k, k) of their products
    with `duals` (k, m)."""
    flags = by_curve(
        fitted,
        form,
        1,
        complete=lambda centred: 0 * centred.sum(axis=1, keepdims=True),
        incomplete=lambda some: np.ones((len(some), 1)),
    )
    unsure = np.flatnonzero(np.asarray(flags))
    covariances = np.empty((len(unsure), len(duals), len(duals)))
    if not len(unsure):
        return unsure, covariances
    predictor = predictor_of(fitted)
    on_factors = _factor_duals(predictor)
    white = (fitted.kind != "sparse") * (predictor.beyond + predictor.noise)
    for rows in blocks(len(unsure), max(duals.size, len(on_factors) ** 2)):
        few = fitted.axis.rescale(in_memory(form.take(unsure[rows])))
        unseen = np.isnan(_seen(fitted, few))[:, None] * duals
        reach = unseen @ predictor.loadings.T
        covariances[rows] = (
            reach @ predictor.score_covariances(few, on_factors) @ reach.swapaxes(1, 2)
        )
        covariances[rows] += unseen @ (white * duals).T
    return unsure, covariances


def _factor_duals(predictor: Predictor) -> Array:
    """The duals (R, m) whose scores are the predictor's own factors."""
    return np.asarray(np.linalg.pinv(predictor.loadings).T, dtype=np.float64)


def _seen(fitted: Fitted, form: Form) -> Array:
    """The centred measurements that fall on the grid, (n, m), with NaN elsewhere. A sparse fit is
    of noise-free curves, of which nothing is ever seen."""
    grid = fitted.grid.points
    if fitted.kind == "sparse":
        return np.full((len(form), len(grid)), np.nan)
    visits = form.to_visits()
    places = np.searchsorted(grid[:-1], visits.points - 1e-10)
    on_grid = np.abs(grid[places] - visits.points) <= 1e-10
    cells, size = (places + len(grid) * visits.owners)[on_grid], len(form) * len(grid)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, visits.values[on_grid], size) / np.bincount(cells, None, size)
    return means.reshape(len(form), -1) - fitted.mean


def mean_squares(fitted: Fitted, form: Form) -> Array:
    """The mean square (n,) of each centred curve: over the axis, or else over its measurements."""

    def incomplete(some: Form) -> Array:
        visits = some.to_visits()
        squares = (visits.values - fitted.mean_at(visits.points)) ** 2
        return (np.bincount(visits.owners, squares) / visits.counts)[:, None]

    weights = fitted.grid.weights[:, None]
    return by_curve(fitted, form, 1, lambda centred: centred**2 @ weights, incomplete)[:, 0]


def blocks(n_curves: int, width: int) -> list[slice]:
    """Row ranges small enough to hold `width` numbers a curve."""
    step = max(_BLOCK_CELLS // width, 64)
    return [slice(start, min(start + step, n_curves)) for start in range(0, n_curves, step)]


def part(form: Form, rows: slice) -> Form:
    """A range of the curves."""
    if isinstance(form, Gridded):
        return form.part(rows)
    return form.take(np.arange(rows.start, rows.stop))


def parts(form: Form, width: int) -> Iterator[tuple[slice, Form]]:
    """The curves in `blocks`, each with its rows."""
    return ((rows, part(form, rows)) for rows in blocks(len(form), width))
