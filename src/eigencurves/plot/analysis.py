"""Pictures of the results of `compare_groups`, `outliers` and `varimax`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigencurves._groups.comparison import GroupComparison
from eigencurves._outliers.distances import Outliers
from eigencurves._rotation import Rotation
from eigencurves.estimators._summary import percent
from eigencurves.plot import style

_MOST_NAMED = 5
_MOST_AS_VECTORS = 2000


def group_comparison(
    comparison: GroupComparison, *, axes: Axes | Sequence[Axes] | None = None
) -> list[Axes]:
    """The groups' means, and each later group's difference from the first in its band."""
    means, differences = style.panels(axes, 2)
    points, difference = comparison.points, comparison.difference
    for index, label in enumerate(comparison.labels):
        colour = style.colour(index)
        means.plot(points, comparison.means[index], color=colour, label=style.plain(label))
        if index:
            style.band(differences, points, difference, index - 1, color=colour)
            differences.plot(points, difference.estimate[index - 1], color=colour)
    means.set_title("Group means")
    differences.set_title(f"Difference from {style.plain(comparison.labels[0])}")
    style.zero_line(differences)
    if len(comparison.labels) <= len(style.PALETTE):
        style.legend(means)
    for ax in (means, differences):
        style.point_axis(ax, style.is_dated(comparison))
    return [means, differences]


def outlier_map(found: Outliers, *, ax: Axes | None = None) -> Axes:
    """Residual against score distance, with their cut-offs and the most unusual curves named."""
    ax = style.one_axes(ax)
    x, y = found.score_distance, found.residual_distance
    spiked = found.peak_distance > found.peak_cutoff
    crowded = len(x) > _MOST_AS_VECTORS
    look: dict[str, Any] = {"markersize": 2 if crowded else 5, "markeredgewidth": 0}
    for which, marker, colour, label in [
        (~found.flagged, "o", style.colour(0), "ordinary"),
        (found.flagged & ~spiked, "o", style.colour(1), "unusual"),
        (spiked, "^", style.colour(1), "unusual, with a peak"),
    ]:
        if which.any():
            ax.plot(
                x[which],
                y[which],
                marker,
                color=colour,
                alpha=0.8,
                label=label,
                rasterized=crowded,
                **look,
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
