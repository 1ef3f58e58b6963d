"""The part of the axis on which the curves show their variation, and the grid on that part."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigencurves._fitting.survey import ENOUGH_CURVES, Survey
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import OVERHANG, Axis
from eigencurves._spaces.grid import Grid
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded, Visits

# An end is thin if it has under this share of the usual density of measurements.
_THIN = 0.25
# A step is a stretch cut out of a grid if it is so many times as long as each of so many steps on
# both sides. If its columns are there but empty, it need only span more than one of them.
_CUT_RATIO, _CUT_NEIGHBOURS = 10, 8


def shown_domain(axis: Axis, survey: Survey) -> Axis:
    """A provisional `axis` without the ends that nobody has, or that few curves reach thinly."""
    enough = max(int(min(survey.n_curves**0.5, survey.n_curves / 3, ENOUGH_CURVES)), 1)
    firsts, lasts = survey.firsts[:enough], survey.lasts[:enough]
    first, last = firsts[0], lasts[0]
    if (length := lasts[-1] - firsts[-1]) > 0:
        below = np.r_[0, survey.counts.cumsum()]

        def furthest(ends: Array) -> float:
            side = "right" if ends is lasts else "left"
            totals = below[np.searchsorted(survey.points, ends, side)]  # type: ignore[call-overload]
            widths = np.abs(ends - ends[-1]) / length
            dense = np.abs(totals - totals[-1]) >= _THIN * below[-1] * widths
            return float(ends[np.argmax(dense | (widths <= OVERHANG))])

        first, last = furthest(firsts), furthest(lasts)
    return axis.narrowed(first, last) if first < last else axis


def grid_of(axis: Axis, points: Array, settings: Settings, survey: Survey | None = None) -> Grid:
    """The unit grid of the distinct `points` that have weight in the domain, and measurements in
    any `survey`. Splines on given knots span the whole domain, so they leave nothing out of it."""
    unit, is_whole = np.unique(axis.unit(points)), settings.knots is not None
    kept = np.arange(len(unit))
    if survey is not None and not is_whole:
        kept = np.unique(Grid(unit).places(axis.unit(survey.points[survey.counts > 0]))[0])
    if len(kept) < 2:
        raise ValueError(
            "All the points fall on one place in the period. Check `period`."
            if axis.periodic
            else "The curves were measured at 1 point, but need at least 2. Add points."
        )
    if axis.reach != (0, 1):
        kept = kept[Grid(unit[kept]).weights * len(kept) > 1e-9]
    grid = Grid(unit[kept], axis.periodic)
    if grid.is_even or is_whole:
        return grid
    steps, mode = grid.steps, "wrap" if axis.periodic else "reflect"
    runs = sliding_window_view(np.pad(steps, _CUT_NEIGHBOURS, mode), _CUT_NEIGHBOURS).max(axis=1)  # type: ignore[call-overload]
    ratios = steps / np.maximum(runs[: len(steps)], runs[_CUT_NEIGHBOURS + 1 :])
    order = np.arange(len(steps))
    margins = np.minimum(order, order[::-1]) + len(steps) * axis.periodic
    empty = np.diff(kept, append=kept[0] + len(unit))[: len(steps)] - 1
    is_cut = (ratios > _CUT_RATIO) & (margins >= _CUT_NEIGHBOURS)
    is_cut |= (ratios > 2.5) & (empty > 1) & (margins > 0)
    return Grid(grid.points, axis.periodic, tuple(np.flatnonzero(is_cut).tolist()))


def on_grid(axis: Axis, grid: Grid, form: Form) -> Gridded:
    """Gridded curves on the unit axis, without the columns that are not in the `grid`."""
    assert isinstance(form, Gridded)
    unit = axis.unit(form.column_points)
    if np.array_equal(unit, grid.points):
        return Gridded(grid.points, form.values, form.ids)
    places, kept = grid.places(unit)
    values = form.values if kept.all() else form.values[:, np.flatnonzero(kept)]
    return Gridded(grid.points[places[kept]], values, form.ids)


def require_identified(visits: Visits, periodic: bool) -> None:
    """Refuse visits on the unit axis that leave the covariance of distant points to guesswork."""
    if len(visits) < 2:
        raise ValueError("Got 1 curve (n_samples=1), but variation needs at least 2. Add curves.")
    spans = np.sort(_spans(visits, periodic))
    if spans[-2] == 0:
        raise ValueError(
            "The covariance cannot be identified from one visit for each subject: that does not "
            "show how a subject's values at two points go together. Check the ids, or add "
            "subjects with visits at two or more points."
        )
    pooled = Visits(np.array([0, len(visits.points)]), visits.points, visits.values)
    if periodic:
        # No two points of a circle are more than half of it apart.
        extent = min(_spans(pooled, periodic)[0], 0.5)
    else:
        extent = np.ptp(np.quantile(pooled.points.clip(0, 1), [0.01, 0.99]))
    reached = spans[-2 if len(spans) < 30 else -3] / max(extent, spans[-2] / 2)
    if reached < 0.5:
        raise ValueError(
            "The covariance cannot be identified from short snippets: distant points never meet "
            f"in a subject, since hardly any spans more than {reached:.0%} of the range. Add "
            "subjects followed over half of it, fit a shorter stretch, or measure time from each "
            "subject's own start."
        )


def _spans(visits: Visits, periodic: bool) -> Array:
    """The shortest stretch (n,) that holds each subject's visits."""
    starts, ends = visits.offsets[:-1], visits.offsets[1:] - 1
    if not periodic:
        lasts = np.maximum.reduceat(visits.points, starts)
        return lasts - np.minimum.reduceat(visits.points, starts)
    points = visits.points[np.lexsort((visits.points, visits.owners))]
    steps = np.diff(points, append=0.0)
    steps[ends] = 0.0
    return np.minimum(points[ends] - points[starts], 1 - np.maximum.reduceat(steps, starts))
