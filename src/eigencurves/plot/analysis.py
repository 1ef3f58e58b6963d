"""Pictures of the results of `compare_groups`, `outliers` and `varimax`."""

import numpy as np
from matplotlib.axes import Axes

from eigencurves._groups.comparison import GroupComparison
from eigencurves._outliers.distances import Outliers
from eigencurves._rotation import Rotation
from eigencurves.estimators._summary import percent
from eigencurves.plot import style

_MOST_NAMED = 5


def group_comparison(comparison: GroupComparison, *, axes: style.Panels = None) -> list[Axes]:
    """The groups' means, and each later group's difference from the first in its band."""
    left, right = style.panels(axes, 2)
    return [group_means(comparison, left), group_differences(comparison, right)]


def group_means(comparison: GroupComparison, ax: Axes) -> Axes:
    for index, (label, mean) in enumerate(zip(comparison.labels, comparison.means, strict=True)):
        ax.plot(comparison.points, mean, color=style.colour(index), label=style.plain(label))
    ax.set_title("Group means")
    if len(comparison.labels) <= len(style.PALETTE):
        style.legend(ax)
    style.point_axis(ax, comparison.dated)
    return ax


def group_differences(comparison: GroupComparison, ax: Axes) -> Axes:
    for row, estimate in enumerate(comparison.difference.estimate):
        style.band(ax, comparison.points, comparison.difference, row, color=style.colour(row + 1))
        ax.plot(comparison.points, estimate, color=style.colour(row + 1))
    ax.set_title(f"Difference from {style.plain(comparison.labels[0])}")
    style.zero_line(ax)
    style.point_axis(ax, comparison.dated)
    return ax


def outlier_map(found: Outliers, *, ax: Axes | None = None) -> Axes:
    """Residual against score distance, with their cut-offs and the most unusual curves named."""
    ax = style.one_axes(ax)
    x, y = found.score_distance, found.residual_distance
    spiked = found.peak_distance > found.peak_cutoff
    for which, marker, colour, label in [
        (~found.flagged, "o", style.colour(0), "ordinary"),
        (found.flagged & ~spiked, "o", style.colour(1), "unusual"),
        (spiked, "^", style.colour(1), "unusual, with a peak"),
    ]:
        if which.any():
            ax.plot(
                x[which], y[which], marker, color=colour, label=label, **style.dots(which.sum())
            )
    for line, cutoff in [(ax.axvline, found.score_cutoff), (ax.axhline, found.residual_cutoff)]:
        if np.isfinite(cutoff):
            line(cutoff, color=style.GREY, linewidth=0.8, linestyle="--")
    for row in found.rows[:_MOST_NAMED]:
        name = style.plain(found.ids[row])
        ax.annotate(name, (x[row], y[row]), (4, 3), textcoords="offset points", fontsize="small")
    ax.margins(0.1)
    ax.set(xlabel="Score distance", ylabel="Residual distance", xlim=(0, None), ylim=(0, None))
    style.legend(ax, loc="lower right")
    return ax


def rotated_components(rotation: Rotation, *, ax: Axes | None = None) -> Axes:
    """The rotated components together, to show which part of the axis each one covers."""
    ax = style.one_axes(ax)
    points = style.fine_points(rotation.points)
    for k, shape in enumerate(rotation.eigenfunctions(points)):
        label = f"{k + 1} ({percent(rotation.explained_variance_ratio[k])})"
        ax.plot(points, shape, color=style.colour(k), label=label)
    ax.set_title("Varimax components")
    style.zero_line(ax)
    style.point_axis(ax, style.is_dated(rotation.model))
    style.legend(ax)
    return ax
