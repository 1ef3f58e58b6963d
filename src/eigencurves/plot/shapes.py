"""What the components look like and how much they explain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from eigencurves._multivariate.estimator import MultivariateFPCA, layouts_of, parts_of
from eigencurves.base import Array
from eigencurves.estimators._fpca import FPCA, fit_of
from eigencurves.estimators._summary import percent
from eigencurves.plot import style
from eigencurves.plot.style import Panels

Which = int | Sequence[int] | None


def components(
    model: FPCA, inference: Any = None, *, which: Which = None, axes: Panels = None
) -> list[Axes]:
    """One panel a component, with the bands of `inference = model.inference(X)` if given.

    `which` picks components by their number, from 1.
    """
    points, _, shapes = _in_domain(model)
    drawn = component_panels(model, which, axes)
    for k, ax in drawn:
        if inference is not None:
            style.both_bands(ax, model.points_, inference, k, color=style.colour(k))
        ax.plot(points, shapes[k], color=style.colour(k))
        style.zero_line(ax)
    return [ax for _, ax in drawn]


def modes(
    model: FPCA, *, which: Which = None, multiple: float = 2.0, axes: Panels = None
) -> list[Axes]:
    """The mean, plus and minus each component at `multiple` standard deviations."""
    drawn = component_panels(model, which, axes)
    points, mean, shapes = _in_domain(model)
    for k, ax in drawn:
        _mode(ax, points, mean, np.sqrt(model.explained_variance_[k]) * shapes[k], multiple, k)
    style.legend(drawn[0][1])
    return [ax for _, ax in drawn]


def joint_modes(
    model: MultivariateFPCA, *, which: Which = None, multiple: float = 2.0, axes: Panels = None
) -> list[Axes]:
    """Each variable's mean, plus and minus each component at `multiple` standard deviations.

    There is a row of panels for each component, with one panel a variable.
    """
    rows, parts = chosen(which, model.n_components_), parts_of(model)
    drawn = style.panels(axes, len(rows) * len(parts), columns=len(parts))
    for column, (name, part) in enumerate(parts.items()):
        points = style.fine_points(model.points_[name])
        mean, shapes = part.mean_at(points), part.at(points)
        for k, ax in zip(rows, drawn[column :: len(parts)], strict=True):
            _mode(ax, points, mean, np.sqrt(model.explained_variance_[k]) * shapes[k], multiple, k)
            ax.set_title(component_title(model, k))
            ax.set_ylabel(style.plain(name) if isinstance(name, str) else f"Variable {name}")
            style.point_axis(ax, layouts_of(model)[name].dated)
    style.legend(drawn[0])
    return drawn


def _in_domain(model: FPCA) -> tuple[Array, Array, Array]:
    """Fine points, and the mean and the components there. A line breaks outside the domain."""
    fit, points = fit_of(model), style.fine_points(model.points_)
    inside = ~fit.is_outside(fit.axis.unit(points))
    rows = np.full((1 + model.n_components_, len(points)), np.nan)
    rows[:, inside] = np.vstack([fit.mean_at(points[inside]), fit.components_at(points[inside])])
    return points, rows[0], rows[1:]


def _mode(ax: Axes, points: Array, mean: Array, deviation: Array, multiple: float, k: int) -> None:
    step, colour = multiple * deviation, style.colour(k)
    ax.plot(points, mean + step, color=colour, label=f"+{multiple:g} SD")
    ax.plot(points, mean, color=style.GREY, linewidth=1, label="mean")
    ax.plot(points, mean - step, color=colour, linestyle="--", label=f"−{multiple:g} SD")


def scree(model: FPCA, inference: Any = None, *, ax: Axes | None = None) -> Axes:
    """The share of the variance that each component explains, with the intervals of `inference`
    if given, and the running total."""
    ax = style.one_axes(ax)
    shares = model.explained_variance_ratio_
    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, width=0.6, color=[style.colour(k) for k in range(len(shares))])
    if inference is not None:
        interval = inference.explained_variance_ratio
        ax.vlines(numbers, interval.lower, interval.upper, color="black", linewidth=1.2)
    ax.plot(numbers, shares.cumsum(), "o-", color=style.GREY, markersize=4, label="running total")
    ax.set(xlabel="Component", ylabel="Variance explained", ylim=(0, 1.04))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(ax, loc="center right")
    return ax


def component_title(model: FPCA | MultivariateFPCA, k: int) -> str:
    """The name of component `k`, counted from 0, with its share of the variance."""
    return f"Component {k + 1} ({percent(model.explained_variance_ratio_[k])})"


def chosen(which: Which, count: int) -> list[int]:
    """The rows, from 0, of the components numbered `which`, from 1; None is all `count`."""
    numbers = range(1, count + 1) if which is None else np.atleast_1d(which).tolist()
    if not numbers or any(number not in range(1, count + 1) for number in numbers):
        raise ValueError(f"which={which!r} must pick from the components 1 to {count}.")
    return [int(number) - 1 for number in numbers]


def component_panels(model: FPCA, which: Which, axes: Panels) -> list[tuple[int, Axes]]:
    """The row of each chosen component, with a titled panel for it."""
    rows = chosen(which, model.n_components_)
    drawn = list(zip(rows, style.panels(axes, len(rows)), strict=True))
    for k, ax in drawn:
        ax.set_title(component_title(model, k))
        style.point_axis(ax, style.is_dated(model))
    return drawn
