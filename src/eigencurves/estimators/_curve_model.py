"""What an estimator can say of whole curves, from its model of one."""

from typing import Any

import numpy as np

from eigencurves._fitting.fit import Fit
from eigencurves._inference.prediction import Reconstruction, reconstruct
from eigencurves.estimators._arguments import check_level
from eigencurves.estimators._validation import Layout
from eigencurves.inputs.points import as_points


class CurveModelMixin:
    """For an estimator that has a fit and the layout of its input."""

    _layout: Layout

    @property
    def _fitted(self) -> Fit:
        raise NotImplementedError

    def reconstruct(self, X: Any, points: Any = None, level: float = 0.95) -> Reconstruction:
        """Each subject's underlying `.curve` and a new `.observation` of it, as intervals of shape
        (n, points), by default on `points_`."""
        check_level(level)
        fit = self._fitted
        where = fit.points if points is None else as_points(points if np.ndim(points) else [points])
        form = self._layout.form(X, fit.column_points)
        return reconstruct(fit.model, fit.axis.rescale(form), fit.axis.unit(where), level)
