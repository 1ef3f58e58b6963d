"""How the result depends on the amount of smoothing."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from eigencurves.estimators._fpca import FPCA
from eigencurves.estimators._smoothing_path import SmoothingPath
from eigencurves.plot import style
from eigencurves.plot.shapes import Which, component_panels

_SHAPES_SHOWN = 6


def cross_validation(model: FPCA, path: SmoothingPath, *, ax: Axes | None = None) -> Axes:
    """The error on held-out curves along `path = model.smoothing_path(X)`, and the α in use."""
    ax = style.one_axes(ax)
    ax.plot(path.alphas, path.cv_error, color=style.colour(0))
    ax.set_ylabel("Error on held-out curves")
    _alpha_axis(ax, model, path)
    return ax


def eigenvalue_path(
    model: FPCA, path: SmoothingPath, *, level: float | None = 0.95, ax: Axes | None = None
) -> Axes:
    """The eigenvalues along `path`, with a band that holds for all of them and every α at once."""
    ax = style.one_axes(ax)
    interval = None if level is None else path.eigenvalue_band(level)
    for k, eigenvalues in enumerate(path.eigenvalues.T):
        ax.plot(path.alphas, eigenvalues, color=style.colour(k), label=f"component {k + 1}")
        if interval is not None:
            style.band(ax, path.alphas, interval, np.s_[:, k], color=style.colour(k))
    ax.set(ylabel="Eigenvalue", yscale="log")
    _alpha_axis(ax, model, path)
    return ax


def smoothing_path(
    model: FPCA, path: SmoothingPath, *, which: Which = None, axes: style.Panels = None
) -> list[Axes]:
    """One panel a component, with its shape at several α along `path`, from light to dark."""
    steps = np.unique(np.linspace(0, len(path.alphas) - 1, _SHAPES_SHOWN).round().astype(int))
    shades = colormaps["viridis_r"](np.linspace(0.1, 1, len(steps)))
    drawn = component_panels(model, which, axes)
    for k, ax in drawn:
        for step, shade in zip(steps, shades, strict=True):
            label = f"α = {path.alphas[step]:.2g}"
            ax.plot(model.points_, path.components[step, k], color=shade, label=label)
        # The share of the variance, which other titles give, changes with α.
        ax.set_title(f"Component {k + 1}")
        style.zero_line(ax)
    style.legend(drawn[0][1])
    return [ax for _, ax in drawn]


def _alpha_axis(ax: Axes, model: FPCA, path: SmoothingPath) -> None:
    positive = path.alphas[path.alphas > 0]
    if len(positive) == len(path.alphas):
        ax.set_xscale("log")
    elif len(positive):
        ax.set_xscale("symlog", linthresh=positive.min())
    ax.set_xlabel("Smoothing α")
    used = np.unique(model.alpha_)
    for place, alpha in enumerate(used[used >= path.alphas.min()]):
        label = None if place else "in use"
        ax.axvline(alpha, color=style.GREY, linestyle="--", linewidth=1, label=label)
    if ax.get_legend_handles_labels()[0]:
        style.legend(ax)
