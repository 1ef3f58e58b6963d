"""Figures for files, made without pyplot so that no window system starts."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eigencurves.plot.style import tidy


def figure_of(name: str, title: str, rows: int, columns: int) -> tuple[Figure, Any]:
    """A figure for the file `name`, and its axes: (columns,) for one row, else (rows, columns)."""
    size = (max(3.2 * columns, 10), 3.2 * rows + 0.8)
    figure = Figure(figsize=size, dpi=110, layout="constrained", label=name)
    figure.suptitle(title)
    axes = figure.subplots(rows, columns)
    for ax in figure.axes:
        tidy(ax)
    return figure, axes


def size_axis(ax: Axes, sizes: Sequence[int]) -> None:
    """Put the numbers of curves on a logarithmic x axis."""
    ax.set(xscale="log", xlabel="curves, n")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
