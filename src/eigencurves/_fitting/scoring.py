"""Scores and residuals of curves under a fit, in the user's units."""

from collections.abc import Callable

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.sparse import conditional_scores
from eigencurves._sources.dask_arrays import is_dask, map_curves
from eigencurves._threads import in_parallel
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded, Visits, require_finite, require_measurements


def scores(fitted: Fitted, form: Form) -> Array:
    """(X − mean, γⱼ), (n, K); for a curve that is not complete, its conditional expectation."""
    duals = np.ascontiguousarray(fitted.components.duals.T) * np.sqrt(fitted.axis.length)
    return by_curve(
        fitted,
        form,
        duals.shape[1],
        complete=lambda centred: centred @ duals,
        incomplete=lambda some: conditional_scores(fitted, some),
    )


def weights_on_components(fitted: Fitted, scores: Array) -> Array:
    """The multiples (n, K) of the components whose sum is the projection with these `scores`."""
    return scores @ np.linalg.inv(fitted.components.gram)


def squared_residuals(fitted: Fitted, form: Form) -> Array:
    """The squared L² distance (n,) of each curve from its projection on the components. For an
    incomplete curve, it is the mean over its measurements times the length of the domain."""
    components = fitted.components

    def complete(centred: Array) -> Array:
        centred -= weights_on_components(fitted, centred @ components.duals.T) @ components.values
        return (np.square(centred, out=centred) @ fitted.grid.weights)[:, None]

    def over_measurements(visits: Visits, multiples: Array) -> Array:
        projected = (multiples[visits.owners] * fitted.components_at(visits.points).T).sum(axis=1)
        errors = visits.values - fitted.mean_at(visits.points) - projected
        return (np.bincount(visits.owners, errors**2) / visits.counts)[:, None]

    def incomplete(some: Form) -> Array:
        multiples = weights_on_components(fitted, scores(fitted, some))
        if isinstance(some, Visits):
            return over_measurements(some, multiples)
        # As visits, a whole grid would take several times its own memory.
        parts = ((some.part(rows).to_visits(), multiples[rows]) for rows in some.blocks(2**19))
        return np.vstack([over_measurements(*part) for part in parts])

    return by_curve(fitted, form, 1, complete, incomplete)[:, 0] * fitted.axis.length


def by_curve(
    fitted: Fitted,
    form: Form,
    width: int,
    complete: Callable[[Array], Array],
    incomplete: Callable[[Form], Array],
) -> Array:
    """`width` numbers for each curve, by a rule that depends on that curve alone.

    Curves seen at just the points of the fitted grid go to `complete`, centred, in blocks that it
    may overwrite. The others go to `incomplete`, in the user's units.
    """
    if isinstance(form, Gridded) and is_dask(form.values):
        return map_curves(
            form, lambda part: by_curve(fitted, part, width, complete, incomplete), width
        )
    results = np.full((len(form), width), np.nan)
    if fitted.kind != "sparse":
        rows, on_grid = _on_fitted_grid(fitted, form)

        def work(chunk: slice) -> Array:
            part = on_grid.part(chunk)
            with np.errstate(invalid="ignore", over="ignore"):
                return np.vstack(
                    [complete(part.rows(block) - fitted.mean) for block in part.blocks()]
                )

        if len(on_grid):
            results[rows] = np.vstack(list(in_parallel(work, on_grid.blocks(2**21))))
    rest = np.flatnonzero(~np.isfinite(results).all(axis=1))
    if len(rest):
        some = form if len(rest) == len(form) else form.take(rest)
        require_measurements(some, some.counts)
        if isinstance(some, Gridded):
            require_finite(some)
        results[rest] = incomplete(some)
    return results


def _on_fitted_grid(fitted: Fitted, form: Form) -> tuple[Indices | slice, Gridded]:
    """The curves that may be complete on the fitted grid, and which they are."""
    grid = fitted.grid.points
    if isinstance(form, Gridded):
        unit = fitted.axis.rescale(form)
        if len(unit.points) == len(grid) and np.allclose(unit.points, grid, rtol=0, atol=1e-10):
            return slice(None), unit
    expected = np.sort(fitted.column_points)
    rows = np.flatnonzero(form.counts == len(expected))
    visits = form.take(rows).to_visits()
    points, values = (flat.reshape(-1, len(expected)) for flat in (visits.points, visits.values))
    matching = (np.abs(points - expected) <= 1e-10 * fitted.axis.length).all(axis=1)
    return rows[matching], Gridded(fitted.axis.unit(expected), values[matching])
