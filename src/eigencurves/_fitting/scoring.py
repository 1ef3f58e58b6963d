"""Scores, other linear readings and residuals of curves under a fit.

Every result for a curve depends on that curve alone. Curves come in the user's units.
"""

from collections.abc import Callable

import numpy as np

from eigencurves._fitting.domain import on_grid
from eigencurves._fitting.fit import Fit
from eigencurves._model.filling import Filling
from eigencurves._sources.batch import Batch, batches
from eigencurves._sources.dask_arrays import in_memory, is_dask, map_curves
from eigencurves._threads import in_parallel, serial_blas
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded

_CHUNK_CELLS = 2**21
_CHUNK_VISITS = 2**16


def scores(fit: Fit, form: Form) -> Array:
    """(X − mean, γⱼ), (n, K); for a curve that is not complete, its conditional expectation."""
    return expected(fit, form, fit.components.duals * np.sqrt(fit.axis.length))


def expected(fit: Fit, form: Form, duals: Array | None = None) -> Array:
    """The centred curves on the grid, (n, m), or their products (n, k) with `duals` (k, m)."""
    columns = None if duals is None else np.ascontiguousarray(duals.T)
    width = len(fit.mean if duals is None else duals)
    return by_curve(fit, form, width, lambda x: x if columns is None else x @ columns, linear=True)


def by_curve(
    fit: Fit, form: Form, width: int, read: Callable[[Array], Array], linear: bool = False
) -> Array:
    """`width` numbers that `read` takes from each centred curve on the grid, in blocks that it may
    overwrite. They are lazy for a Dask array.

    A gap stands at its conditional mean. Unless the fit is noise-free, a measurement on the grid
    stands as it is, so that the numbers tend to those of a complete curve as its gaps close.
    """
    if isinstance(form, Gridded) and is_dask(form.values):
        return map_curves(form, lambda part: by_curve(fit, part, width, read, linear), width)
    results, grid = np.full((len(form), width), np.nan), fit.grid

    def centred(curves: Array) -> Array:
        return (curves if fit.screen is None else fit.screen.cleaned(curves)[0]) - fit.mean

    if (whole := _on_whole_grid(fit, form)) is not None and len(form):

        def complete(chunk: slice) -> Array:
            part = on_grid(fit.axis, grid, whole.part(chunk))
            with np.errstate(invalid="ignore", over="ignore"):
                return np.vstack([read(centred(part.rows(block))) for block in part.blocks()])

        results = np.vstack(list(in_parallel(complete, whole.blocks(_CHUNK_CELLS))))
    rest = np.flatnonzero(~np.isfinite(results).all(axis=1))
    if not len(rest):
        return results
    model = fit.model

    def incomplete(batch: Batch) -> Array:
        if not fit.noise_free:
            return read(centred(Filling(model, grid, batch).curves))
        means, factors = model.condition(batch).means, model.factors(grid.points)
        return means @ read(factors) if linear else read(means @ factors)

    some = form if len(rest) == len(form) else form.take(rest)
    size = max(model.n_factors**2, width if fit.noise_free else len(grid.points))
    results[rest] = by_batch(fit.axis.rescale(some), incomplete, (width,), size)
    return results


def conditional_covariances(fit: Fit, form: Form, duals: Array) -> tuple[Indices, Array]:
    """Which curves are incomplete, and the conditional covariances (those, k, k) of their products
    with `duals` (k, m)."""
    unsure, grid = np.arange(len(form)), fit.grid
    if (whole := _on_whole_grid(fit, form)) is not None:
        unsure = np.flatnonzero(np.asarray(on_grid(fit.axis, grid, whole).counts) < len(fit.mean))
    if not len(unsure):
        return unsure, np.empty((0, len(duals), len(duals)))
    model = fit.model
    factors, (white, noise) = model.factors(grid.points), model.variances(grid.points)

    def covariances(batch: Batch) -> Array:
        if fit.noise_free:
            return duals @ factors.T @ model.condition(batch).covariances @ (factors @ duals.T)
        filling = Filling(model, grid, batch)
        found, unseen = filling.posterior, filling.gaps[:, None] * duals
        images, variances = unseen @ factors.T, white + np.outer(found.noise_scales, noise)
        return (
            images @ found.covariances @ images.swapaxes(1, 2)
            + unseen * variances[:, None] @ duals.T
        )

    some = fit.axis.rescale(in_memory(form.take(unsure)))
    size = max(model.n_factors**2, 0 if fit.noise_free else duals.size)
    return unsure, by_batch(some, covariances, (len(duals),) * 2, size)


def residual_norms(
    fit: Fit,
    form: Form,
    mean_at: Callable[[Array], Array],
    shapes_at: Callable[[Array], Array] = lambda points: np.empty((0, len(points))),
    multiples: Array | None = None,
) -> Array:
    """The mean square, the largest size and the number, (3, n), of the residuals in the domain of
    each curve about a mean plus its `multiples` (n, K) of some shapes. The mean square weighs a
    point as the fit's integrals do."""
    own = np.ones((len(form), 1)) if multiples is None else np.c_[np.ones(len(form)), multiples]

    def at(points: Array) -> Array:
        """Whether each point is in the domain, its weight, the mean, and then the shapes."""
        unit = fit.axis.unit(points)
        inside = ~fit.is_outside(unit)
        weights, within = np.interp(unit[inside], fit.grid.points, fit.grid.weights), points[inside]
        rows = np.zeros((2 + own.shape[1], len(points)))
        rows[:, inside] = np.vstack([weights > 0, weights, mean_at(within), shapes_at(within)])
        return rows

    shared = at(form.points) if isinstance(form, Gridded) else None

    def norms(batch: Batch) -> Array:
        rows = shared if shared is not None and batch.columns is None else at(batch.points)
        rest = batch.combine(own[batch.rows], rows[2:])
        rest -= batch.values
        squares = np.square(rest, out=rest) if rows[0].all() else rest**2 * batch.cells(rows[0])
        counts, totals = np.broadcast_to(batch.products(batch.mask, rows[:2]), (len(batch), 2)).T
        means = batch.products(squares, rows[1:2])[:, 0] / (totals + 1e-300)
        return np.column_stack([means, np.sqrt(squares.max(axis=1)), counts])

    return by_batch(form, norms, (3,)).T


def projection_residuals(fit: Fit, form: Form, scores: Array) -> Array:
    """The `residual_norms` of curves about their projections on the components."""
    return residual_norms(fit, form, fit.mean_at, fit.components_at, fit.multiples(scores))


@serial_blas()
def by_batch(
    form: Form, work: Callable[[Batch], Array], shape: tuple[int, ...], width: int = 1
) -> Array:
    """An array of this `shape` for each curve, from `work` that makes `width` numbers for one.
    A batch's `rows` are those of the whole form."""
    results = np.empty((len(form), *shape))

    def on_chunk(rows: slice) -> None:
        for batch in batches(in_memory(form.part(rows)), width=width, first=rows.start):
            results[batch.rows] = work(batch)

    chunks = form.blocks(_CHUNK_CELLS // 4 if isinstance(form, Gridded) else _CHUNK_VISITS)
    list(in_parallel(on_chunk, chunks))
    return results


def _on_whole_grid(fit: Fit, form: Form) -> Gridded | None:
    """The curves, if those of them without gaps need no model."""
    if fit.noise_free or not isinstance(form, Gridded):
        return None
    places, is_there = fit.grid.places(fit.axis.unit(form.column_points))
    return form if np.bincount(places[is_there], minlength=len(fit.mean)).all() else None
