"""What the components look like and how much they explain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from eigencurves.estimators._fpca import FPCA, fit_of
from eigencurves.estimators._summary import percent
from eigencurves.plot import style

Which = int | Sequence[int] | None


def components(
    model: FPCA,
    inference: Any = None,
    *,
    which: Which = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """One panel a component, with the bands of `inference = model.inference(X)` if given.

    `which` picks components by their number, from 1.
    """
    points = style.fine_points(model.points_)
    shapes = model.eigenfunctions(points)
    drawn = _panels(model, which, axes)
    for k, ax in drawn:
        colour = style.colour(k)
        if inference is not None:
            for interval, label, alpha in [
                (inference.simultaneous, "whole curve", 0.15),
                (inference.pointwise, "each point", 0.25),
            ]:
                style.band(ax, model.points_, interval, k, color=colour, alpha=alpha, label=label)
        ax.plot(points, shapes[k], color=colour)
        style.zero_line(ax)
    return [ax for _, ax in drawn]


def modes(
    model: FPCA,
    *,
    which: Which = None,
    multiple: float = 2.0,
    axes: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """The mean, plus and minus each component at `multiple` standard deviations."""
    points = style.fine_points(model.points_)
    mean = fit_of(model).mean_at(points)
    steps = multiple * np.sqrt(model.explained_variance_)[:, None] * model.eigenfunctions(points)
    drawn = _panels(model, which, axes)
    for k, ax in drawn:
        colour = style.colour(k)
        ax.plot(points, mean + steps[k], color=colour, label=f"+{multiple:g} SD")
        ax.plot(points, mean, color=style.GREY, linewidth=1, label="mean")
        ax.plot(points, mean - steps[k], color=colour, linestyle="--", label=f"−{multiple:g} SD")
    style.legend(drawn[0][1])
    return [ax for _, ax in drawn]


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


def component_title(model: FPCA, k: int) -> str:
    """The name of component `k`, counted from 0, with its share of the variance."""
    return f"Component {k + 1} ({percent(model.explained_variance_ratio_[k])})"


def chosen(which: Which, count: int) -> list[int]:
    """The rows, from 0, of the components numbered `which`, from 1; None is all `count`."""
    numbers = range(1, count + 1) if which is None else np.atleast_1d(which).tolist()
    if not numbers or any(number not in range(1, count + 1) for number in numbers):
        raise ValueError(f"which={which!r} must pick from the components 1 to {count}.")
    return [int(number) - 1 for number in numbers]


def _panels(
    model: FPCA, which: Which, axes: Axes | Sequence[Axes] | None
) -> list[tuple[int, Axes]]:
    rows = chosen(which, model.n_components_)
    drawn = list(zip(rows, style.panels(axes, len(rows)), strict=True))
    for k, ax in drawn:
        ax.set_title(component_title(model, k))
        style.point_axis(ax, style.is_dated(model))
    return drawn
