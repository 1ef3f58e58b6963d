"""`FPCA`, the one entry for complete, gappy and sparse curves."""

from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from eigencurves._fitting import scoring
from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.route import Batches, fit_form
from eigencurves._fitting.sparse import reconstruct
from eigencurves._inference.prediction import Reconstruction
from eigencurves._inference.result import Inference
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves.base import Array
from eigencurves.estimators import _model_file as model_file
from eigencurves.estimators._arguments import check_level, make_axis, make_settings, make_weights
from eigencurves.estimators._bias_bounds import EstimatedBiasBounds, estimated_bias_bounds
from eigencurves.estimators._smoothing_path import SmoothingPath, smoothing_path
from eigencurves.estimators._summary import Summary, summarise
from eigencurves.estimators._uncertainty import inference
from eigencurves.estimators._validation import as_matrix, later_form, lazy_form, training_form
from eigencurves.inputs.forms import Form
from eigencurves.inputs.points import as_points


class FPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Smoothed functional principal component analysis, by Silverman's method.

    `X` is an array or a frame with one curve a row and NaN for gaps, or `Curves`.

    Parameters
    ----------
    n_components : int, float or "auto"
        A count, or a share of the noise-free variance. "auto" takes the fewest that hold 99% of
        it, but only those that can be told from noise, and at most 20.
    alpha : float, sequence of floats, "auto" or "each"
        The weight of the roughness penalty, in the units of the axis; 0 is classical PCA. "auto"
        cross-validates one α and "each" one a component, which a sequence fixes.
    points : array of shape (columns,), optional
        Where the columns were observed. By default a frame's labels if they are numbers or dates,
        else 0, 1, 2, … Dates count in days.
    domain : (start, stop), optional
        The interval of the integrals. By default the range of the points.
    period : float, optional
        Makes the components periodic.
    penalty : 1, 2, 3, 4 or "harmonic"
        The penalised derivative, or harmonic acceleration, which needs `period`.
    noise : float or "auto"
        The variance of the measurement noise. 0 takes the curves as exact.
    knots : array, optional
        Breakpoints, both ends included, to reproduce R's `pca.fd` in that spline space.

    Attributes
    ----------
    points_, mean_ : the grid (m,), ascending, and the mean on it.
    components_ : (K, m), each of unit L² norm.
    eigenvalues_ : (K,), the maxima of the penalised variance, with divisor n.
    explained_variance_, explained_variance_ratio_ : (K,), what each component adds to the
        variance captured by projection on their span, and its share of the total.
    alpha_, n_components_, noise_variance_ : what was chosen or estimated.
    """

    _batches: Batches | None
    _result: Fitted | None
    _labels: list[str] | None
    _dated: bool

    def __init__(
        self,
        n_components: int | float | str = "auto",
        *,
        alpha: Any = "auto",
        points: Any = None,
        domain: Any = None,
        period: float | None = None,
        penalty: int | str = 2,
        noise: float | str = "auto",
        knots: Any = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.points = points
        self.domain = domain
        self.period = period
        self.penalty = penalty
        self.noise = noise
        self.knots = knots

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "FPCA":
        """Find the components. Weights are relative: only their ratios matter."""
        self._batches = self._result = None
        form = training_form(self, X, self.points)
        weights = make_weights(sample_weight, len(form))
        axis = self._axis(form.points)
        self._result = fit_form(form, axis, self._settings(axis), weights)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> "FPCA":
        """Add a batch of complete curves. The components are found when they are next asked for."""
        if self.__sklearn_is_fitted__():
            batches = self._batches or Batches.after(self._fitted)
            form = later_form(self, X, batches.column_points)
        else:
            form = training_form(self, X, self.points)
            axis = self._axis(form.points)
            columns = getattr(form, "column_points", form.points)
            batches = Batches.start(columns, axis, self._settings(axis))
        self._batches, self._result = batches.add(form), None
        return self

    def transform(self, X: Any) -> Array:
        """The scores (X − mean, γⱼ), (n, K), or for incomplete curves their expectation."""
        return scoring.scores(self._fitted, lazy_form(self, X, self._fitted.column_points))

    def inverse_transform(self, X: Any) -> Array:
        """The curves in the span of the components that have the scores `X`, (n, columns)."""
        fitted, scores = self._fitted, as_matrix(X)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"Got {scores.shape[1]} scores a curve, but there are {self.n_components_} "
                "components. Pass the result of transform."
            )
        shapes = fitted.components_at(fitted.column_points)
        curves = scoring.weights_on_components(fitted, scores) @ shapes
        curves += fitted.mean_at(fitted.column_points)
        return curves

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared L² distance of the curves from their projections."""
        return -float(scoring.squared_residuals(self._fitted, self._form(X)).mean())

    def eigenfunctions(self, points: Any, derivative: int = 0) -> Array:
        """The components or their derivatives anywhere in the domain, (K, len(points))."""
        if not isinstance(derivative, Integral) or derivative < 0:
            raise ValueError(f"derivative={derivative!r} must be a whole number from 0.")
        where = as_points(points if np.ndim(points) else [points])
        return self._fitted.components_at(where, int(derivative))

    def reconstruct(self, X: Any, points: Any = None, level: float = 0.95) -> Reconstruction:
        """Each subject's underlying `.curve` and a new `.observation` of it, as intervals of shape
        (n, points), by default on `points_`."""
        check_level(level)
        where = (
            self.points_ if points is None else as_points(points if np.ndim(points) else [points])
        )
        return reconstruct(self._fitted, self._form(X), where, level)

    def inference(
        self, X: Any, level: float = 0.95, target: str = "population", rng: Any = 0
    ) -> Inference:
        """Intervals for the eigenvalues and variance shares, and bands for the components.

        `X` is the training data. The `target` is the "population" components, or their "smoothed"
        versions at `alpha_`.
        """
        check_level(level)
        return inference(self._fitted, self._form(X), level, target, rng)

    def smoothing_path(self, X: Any, alphas: Any = None) -> SmoothingPath:
        """Eigenvalues, components and cross-validation error along α, for the training data."""
        return smoothing_path(self._fitted, self._form(X), alphas)

    def bias_bounds(self) -> EstimatedBiasBounds:
        """Plug-in estimates of the roughness Lₖ, α₀ and the bounds on the smoothing bias."""
        return estimated_bias_bounds(self._fitted)

    def summary(self) -> Summary:
        """What was fitted and chosen, and what each component explains."""
        return summarise(self._fitted, self._dated)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, without the curves, for `eigencurves.load`."""
        model_file.save(self, path)

    @property
    def points_(self) -> Array:
        return self._fitted.points

    @property
    def mean_(self) -> Array:
        return self._fitted.mean_at(self.points_)

    @property
    def components_(self) -> Array:
        return self._fitted.components_at(self.points_)

    @property
    def eigenvalues_(self) -> Array:
        return self._fitted.components.eigenvalues * self._fitted.axis.length

    @property
    def explained_variance_(self) -> Array:
        return self._fitted.components.explained * self._fitted.axis.length

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._fitted.components.explained / self._fitted.total_variance

    @property
    def alpha_(self) -> float | Array:
        return self._fitted.alpha

    @property
    def n_components_(self) -> int:
        return len(self._fitted.components.eigenvalues)

    @property
    def noise_variance_(self) -> float:
        return self._fitted.noise_variance

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if self._result is None:
            assert self._batches is not None
            try:
                self._result = self._batches.fit(self._settings(self._batches.axis))
            except ValueError as error:
                # Also an AttributeError, so that a notebook can display the model between batches.
                raise NotFittedError(str(error)) from None
        return self._result

    def _form(self, X: Any) -> Form:
        return later_form(self, X, self._fitted.column_points)

    def _axis(self, points: Array) -> Axis:
        return make_axis(points, self.domain, self.period, self.knots)

    def _settings(self, axis: Axis) -> Settings:
        return make_settings(
            axis, self.n_components, self.alpha, self.penalty, self.noise, self.knots
        )

    def __sklearn_is_fitted__(self) -> bool:
        return any(vars(self).get(state) is not None for state in ("_result", "_batches"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def fitted_of(model: Any) -> Fitted:
    """What an `FPCA` found, for the functions that take no other kind of model."""
    if not isinstance(model, FPCA):
        raise ValueError(
            f"This needs a fitted FPCA, but got a {type(model).__name__}. Fit FPCA on the curves, "
            "one variable at a time, or take that step out of the pipeline."
        )
    return model._fitted


def load(path: str | PathLike[str]) -> FPCA:
    """The model that `FPCA.save` or `eigencurves fit` wrote. Nothing in the file is executed."""
    return model_file.load(path, FPCA)
