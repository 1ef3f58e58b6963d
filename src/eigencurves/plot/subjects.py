"""The curves themselves: their measurements, their scores and their reconstructions."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from eigencurves._fitting import scoring
from eigencurves._groups.comparison import group_column
from eigencurves.estimators._fpca import FPCA, fit_of, form_of
from eigencurves.estimators._summary import as_text
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.subjects import is_missing
from eigencurves.plot import style
from eigencurves.plot.shapes import chosen, component_title

_MARKERS = "o^sDv"
_MOST_IN_LEGEND = 12


def curves(
    model: FPCA, X: Any, *, most: int = 100, centred: bool = False, ax: Axes | None = None
) -> Axes:
    """Up to `most` of the curves as measured, under the mean; if `centred`, less it."""
    ax = style.one_axes(ax)
    form = form_of(model, X)
    visits = form.take(np.unique(np.linspace(0, len(form) - 1, most).astype(np.intp))).to_visits()
    values, mean = visits.values, model.mean_
    if centred:
        points, places = np.unique(visits.points, return_inverse=True)
        values, mean = values - fit_of(model).mean_at(points)[places], 0 * mean
    lines = np.split(np.column_stack([visits.points, values]), visits.offsets[1:-1])
    opacity = float(np.clip(3 / np.sqrt(len(lines)), 0.2, 0.8))
    look: dict[str, Any] = {"color": style.colour(0), "alpha": opacity}
    heavy = len(visits.points) > 2 * style.MOST_AS_VECTORS
    ax.add_collection(LineCollection(lines, linewidth=0.7, rasterized=heavy, **look))
    alone = visits.counts[visits.owners] == 1
    ax.plot(visits.points[alone], values[alone], ".", markersize=3, **look)
    ax.plot(model.points_, mean, color="black", linewidth=1.8)
    style.point_axis(ax, style.is_dated(model, X))
    return ax


def scores(
    model: FPCA,
    X: Any,
    groups: Any = None,
    *,
    which: tuple[int, int] = (1, 2),
    ax: Axes | None = None,
) -> Axes:
    """The scores on two components, or for a model of one, against the row.

    `groups` is one label a curve, or the name of a covariate of `X`.
    """
    found = scoring.scores(fit_of(model), form_of(model, X))
    labels = np.zeros(len(found)) if groups is None else _group_labels(X, groups, len(found))
    if model.n_components_ == 1:
        x, y = np.arange(len(found), dtype=np.float64), found[:, 0]
        titles = "Row", component_title(model, 0)
    else:
        first, second = chosen(which, model.n_components_)
        x, y = found[:, first], found[:, second]
        titles = component_title(model, first), component_title(model, second)
    ax = style.one_axes(ax)
    names, members = np.unique(labels, return_inverse=True)
    look = style.dots(len(found))
    for index, name in enumerate(names):
        inside, marker = members == index, _MARKERS[index % len(_MARKERS)]
        label = style.plain(name)
        ax.plot(x[inside], y[inside], marker, color=style.colour(index), label=label, **look)
    style.zero_line(ax)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if 1 < len(names) <= _MOST_IN_LEGEND:
        style.legend(ax, markerscale=5 / look["markersize"], frameon=True, edgecolor="none")
    return ax


def reconstruction(
    model: FPCA, X: Any, subject: Any = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """One subject's estimated curve and its two bands, over the measurements.

    `subject` is an id of `Curves`, a label in a frame's index, or else a row number;
    by default the first.
    """
    form = form_of(model, X)
    ids = X.ids if isinstance(X, Curves) else form.ids
    names = np.asarray(() if ids is None else ids).astype(str)
    is_row = isinstance(subject, Integral) and str(subject) not in names
    by_row = not isinstance(X, Curves) and (ids is None or is_row)
    names = np.arange(len(form)).astype(str) if by_row else names
    rows = np.flatnonzero(names == (names[0] if subject is None else str(subject)))[:1]
    if not len(rows):
        raise ValueError(f"There is no subject {subject!r}. The first is {str(names[0])!r}.")
    visits = form.take(rows).to_visits()
    points = style.fine_points(model.points_)
    found = model.reconstruct(Curves.from_lists([visits.points], [visits.values]), points, level)
    ax = style.one_axes(ax)
    style.band(ax, points, found.observation, 0, alpha=0.12, label="new measurement")
    style.band(ax, points, found.curve, 0, alpha=0.3, label="curve")
    ax.plot(points, found.curve.estimate[0], color=style.colour(0))
    ax.plot(model.points_, model.mean_, color=style.GREY, linewidth=1, linestyle=":", label="mean")
    size = 4 if len(visits.points) < 60 else 1.5
    ax.plot(visits.points, visits.values, "o", color="black", markersize=size)
    ax.set_title(style.plain(f"Row {rows[0]}" if by_row else names[rows[0]]))
    style.point_axis(ax, style.is_dated(model, X))
    style.legend(ax)
    return ax


def _group_labels(X: Any, groups: Any, n_curves: int) -> Any:
    column = group_column(X, groups, n_curves)
    return np.where(is_missing(column), "no label", [as_text(label) for label in column])
