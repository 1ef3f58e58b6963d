"""What a regression found, and how well it predicts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigencurves._regression.estimator import FPCRegression, layout_of
from eigencurves.plot import style

_MOST_INTERVALS = 300


def coefficient(
    model: FPCRegression, *, level: float | None = 0.95, ax: Axes | None = None
) -> Axes:
    """The coefficient function β, with its two bands unless `level` is None."""
    points = style.fine_points(model.points_)
    ax = style.one_axes(ax)
    if level is not None:
        style.both_bands(ax, points, model.inference(points, level))
        style.legend(ax)
    ax.plot(points, model.coefficient(points), color=style.colour(0))
    ax.set_ylabel("Coefficient β")
    style.zero_line(ax)
    style.point_axis(ax, layout_of(model).dated)
    return ax


def predictions(
    model: FPCRegression, X: Any, y: Any, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The observed `y` against the predicted, with the prediction intervals of some curves."""
    interval, observed = model.predict_interval(X, level), np.ravel(y)
    predicted = interval.estimate
    if observed.shape != predicted.shape:
        raise ValueError(
            f"y has {len(observed)} values but there are {len(predicted)} curves. Give one a curve."
        )
    ax = style.one_axes(ax)
    some = np.s_[:: -(-len(predicted) // _MOST_INTERVALS)]
    look: dict[str, Any] = {"color": style.colour(0), "alpha": 0.25, "label": "prediction interval"}
    ax.vlines(predicted[some], interval.lower[some], interval.upper[some], **look)
    crowded = len(predicted) > _MOST_INTERVALS
    ax.plot(predicted, observed, ".", color="black", ms=2 if crowded else 5, rasterized=crowded)
    ax.axline((predicted[0], predicted[0]), slope=1, color=style.GREY, linewidth=0.6, zorder=0)
    ax.set(xlabel="Predicted", ylabel="Observed")
    style.legend(ax)
    return ax
