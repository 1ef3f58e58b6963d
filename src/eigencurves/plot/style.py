"""What every plot shares: axes, colours, bands, and labels that keep users' text as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from eigencurves.base import Array, Interval
from eigencurves.estimators._fpca import FPCA, record_of
from eigencurves.estimators._summary import as_text

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
GREY = "#767676"
# More marks than this are drawn as pixels, which keeps a file small.
MOST_AS_VECTORS = 2000

Panels = Axes | Sequence[Axes] | None

_PANEL_INCHES = (4.2, 3.0)
_LONGEST_LABEL = 40
_BAND_POINTS = 600


def colour(index: int) -> str:
    """The colour of a component or a group, counted from 0."""
    return PALETTE[index % len(PALETTE)]


def one_axes(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones."""
    return panels(ax, 1)[0]


def panels(axes: Panels, count: int, columns: int | None = None) -> list[Axes]:
    """`count` of the caller's axes, or a new figure with that many."""
    if axes is not None:
        given = list(np.ravel(np.asarray(axes, dtype=object)))
        if len(given) < count:
            raise ValueError(
                f"This plot has {count} panels but got {len(given)} axes. Pass one for each."
            )
        return given[:count]
    # Imported late, so that drawing on given axes starts no window system.
    import matplotlib.pyplot as plt

    columns = columns or (2 if count == 4 else min(count, 3))
    rows = -(-count // columns)
    size = np.multiply(_PANEL_INCHES, (columns, rows)) * (1.3 if count == 1 else 1)
    figure = plt.figure(figsize=tuple(size), layout="constrained")
    return [tidy(figure.add_subplot(rows, columns, place + 1)) for place in range(count)]


def tidy(ax: Axes) -> Axes:
    """The look of axes that we made ourselves."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    return ax


def plain(text: Any) -> str:
    """A user's text as a short label, which matplotlib will not take for mathematics or hide."""
    label = "".join(letter if letter.isprintable() else " " for letter in as_text(text))
    if len(label) > _LONGEST_LABEL:
        label = label[: _LONGEST_LABEL - 1] + "…"
    # Legends leave out labels that start with an underscore.
    return (" " * label.startswith("_") + label).replace("$", r"\$")


def is_dated(*sources: Any) -> bool:
    """Whether any of these models, results or `Curves` has dates for points."""
    layouts = (record_of(each).layout if isinstance(each, FPCA) else each for each in sources)
    return any(getattr(each, "dated", False) is True for each in layouts)


def point_axis(ax: Axes, dated: bool) -> None:
    """Fit the x axis to the curves, with dates if they have them. Like us, matplotlib counts those
    in days since 1970."""
    ax.margins(x=0.01)
    if dated:
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def zero_line(ax: Axes) -> None:
    """A quiet line at zero, behind the data."""
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)


def band(ax: Axes, points: Array, interval: Interval, row: Any = ..., **style: Any) -> None:
    """Shade one `row` of an interval, or all of a one-dimensional one."""
    look: dict[str, Any] = {"color": colour(0), "alpha": 0.2, "linewidth": 0}
    # On a long grid the envelope of a few hundred stretches looks the same, in a far smaller file.
    starts = np.unique(np.linspace(0, len(points) - 1, _BAND_POINTS).round().astype(int))
    lower = np.minimum.reduceat(interval.lower[row], starts)
    upper = np.maximum.reduceat(interval.upper[row], starts)
    ax.fill_between(points[starts], lower, upper, **look | style)


def both_bands(ax: Axes, points: Array, inference: Any, row: Any = ..., **style: Any) -> None:
    """Shade the simultaneous band of an `inference` light, and the pointwise one dark."""
    band(ax, points, inference.simultaneous, row, alpha=0.15, label="whole curve", **style)
    band(ax, points, inference.pointwise, row, alpha=0.25, label="each point", **style)


def dots(count: int) -> dict[str, Any]:
    """The look of a scatter of so many marks."""
    size, crowded = float(np.clip(60 / np.sqrt(count), 1.5, 5)), count > MOST_AS_VECTORS
    opacity = 0.4 if crowded else 0.8
    return {"markersize": size, "markeredgewidth": 0, "alpha": opacity, "rasterized": crowded}


def legend(ax: Axes, **options: Any) -> None:
    """A small legend without a frame."""
    ax.legend(**{"frameon": False, "fontsize": "small"} | options)


def fine_points(points: Array) -> Array:
    """`points` (m,), ascending, with enough others between them for a spline to look smooth."""
    if len(points) >= 200:
        return points
    return np.union1d(points, np.linspace(points[0], points[-1], 200))
