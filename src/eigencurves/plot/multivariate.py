"""What the joint components of several variables look like."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigencurves._multivariate.estimator import MultivariateFPCA, layouts_of, parts_of
from eigencurves.estimators._summary import percent
from eigencurves.plot import style
from eigencurves.plot.shapes import Which, chosen


def joint_modes(
    model: MultivariateFPCA,
    *,
    which: Which = None,
    multiple: float = 2.0,
    axes: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Each variable's mean, plus and minus each component at `multiple` standard deviations.

    There is a row of panels for each component, with one panel a variable.
    """
    rows, parts = chosen(which, model.n_components_), parts_of(model)
    if axes is None:
        # Imported late, so that drawing on given axes starts no window system.
        import matplotlib.pyplot as plt

        size = (4.2 * len(parts), 2.6 * len(rows))
        figure = plt.subplots(len(rows), len(parts), figsize=size, layout="constrained")[0]
        axes = [style.tidy(ax) for ax in figure.axes]
    drawn = style.panels(axes, len(rows) * len(parts))
    for column, (name, part) in enumerate(parts.items()):
        points = style.fine_points(model.points_[name])
        mean = part.mean_at(points)
        steps = multiple * np.sqrt(model.explained_variance_)[:, None] * part.at(points)
        for k, ax in zip(rows, drawn[column :: len(parts)], strict=True):
            for sign, line, label in [(1, "-", "+"), (-1, "--", "−")]:
                look: dict[str, Any] = {
                    "color": style.colour(k),
                    "label": f"{label}{multiple:g} SD",
                }
                ax.plot(points, mean + sign * steps[k], line, **look)
            ax.plot(points, mean, color=style.GREY, linewidth=1, label="mean")
            ax.set_title(f"Component {k + 1} ({percent(model.explained_variance_ratio_[k])})")
            ax.set_ylabel(style.plain(name) if isinstance(name, str) else f"Variable {name}")
            style.point_axis(ax, layouts_of(model)[name].dated)
    style.legend(drawn[0])
    return drawn
