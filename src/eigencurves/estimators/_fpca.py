"""`FPCA`, the one entry for complete, gappy and sparse curves."""

from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from eigencurves._fitting import scoring
from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.incremental import Incremental
from eigencurves._fitting.robust.reweighting import fit_robustly
from eigencurves._fitting.route import fit_form
from eigencurves._inference.result import Inference
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves.base import Array
from eigencurves.estimators import _model_file as model_file
from eigencurves.estimators._arguments import (
    check_level,
    is_robust,
    make_axis,
    make_settings,
    make_weights,
)
from eigencurves.estimators._bias_bounds import EstimatedBiasBounds, estimated_bias_bounds
from eigencurves.estimators._curve_model import CurveModelMixin, check_derivative
from eigencurves.estimators._diagnostics import ties_of, warn_of_cells, warn_of_fit, warn_of_ties
from eigencurves.estimators._smoothing_path import SmoothingPath, smoothing_path
from eigencurves.estimators._summary import Summary, summarise
from eigencurves.estimators._uncertainty import inference
from eigencurves.estimators._validation import Layout, as_matrix, training_form
from eigencurves.inputs.forms import Form
from eigencurves.inputs.points import as_points


class FPCA(CurveModelMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Smoothed functional principal component analysis, by Silverman's method.

    `X` is an array or a frame with one curve a row and NaN for gaps, or `Curves`.

    Parameters
    ----------
    n_components : int, float or "auto"
        A count, or a share of the noise-free variance. "auto" takes the fewest that hold 99% of
        it and any smaller that stand clear of the rest, but only those that can be told from
        noise, and at most 20.
    alpha : float, sequence of floats, "auto" or "each"
        The weight of the roughness penalty, in the units of the axis; 0 is classical PCA. "auto"
        cross-validates one α and "each" one a component, which a sequence fixes.
    points : array of shape (columns,), optional
        Where the columns were observed. By default a frame's labels if they are numbers or dates,
        else 0, 1, 2, … Dates count in days.
    domain : (start, stop), optional
        The interval of the integrals, which may be narrower than the data. By default the range
        in which enough curves are measured to show their variation.
    period : float, optional
        Makes the components periodic.
    penalty : 1, 2, 3, 4 or "harmonic"
        The penalised derivative, or harmonic acceleration, which needs `period`.
    noise : float or "auto"
        The variance of the measurement noise. "auto" lets it differ between curves and along the
        axis. 0 takes the curves as exact, with the plain mean and every cell.
    knots : array, optional
        Breakpoints, both ends included, to reproduce R's `pca.fd` in that spline space.
    robust : bool
        True fits the bulk of the curves, and discounts those of another kind.

    Attributes
    ----------
    points_, mean_ : the grid (m,), ascending, and the smooth mean on it.
    components_ : (K, m), each of unit L² norm.
    eigenvalues_ : (K,), the maxima of the penalised variance, with divisor n.
    explained_variance_, explained_variance_ratio_ : (K,), what each component adds to the
        variance captured by projection on their span, and its share of the total.
    alpha_, n_components_, noise_variance_, domain_ : what was chosen or estimated.
    converged_ : False, with a warning, if an iteration stopped at its cap.
    curve_weights_ : (n,), from 1 for an ordinary curve to 0 for one that a robust fit left out.
    """

    _batches: Incremental | None
    _result: Outcome | None
    _layout: Layout
    _curve_weights: Array | None = None
    _is_loaded = False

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
        robust: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.points = points
        self.domain = domain
        self.period = period
        self.penalty = penalty
        self.noise = noise
        self.knots = knots
        self.robust = robust

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "FPCA":
        """Find the components. Weights are relative: only their ratios matter."""
        self._batches = self._result = self._curve_weights = None
        form, layout = training_form(self, X, self.points)
        weights = make_weights(sample_weight, len(form))
        if is_robust(self.robust):
            outcome, factors = fit_robustly(form, *choices(self, form.points), weights)
        else:
            outcome, factors = fit_form(form, *choices(self, form.points), weights), None
        warn_of_cells(outcome.fit, form, layout.dated)
        warn_of_fit(outcome.fit)
        return adopt(self, outcome, layout, factors)

    def partial_fit(self, X: Any, y: Any = None) -> "FPCA":
        """Add a batch of complete curves. The components are found when they are next asked for."""
        if is_robust(self.robust) or self._curve_weights is not None:
            raise ValueError(
                "partial_fit cannot make or add to a robust fit, which judges each curve by all "
                "the others. Use fit, on a Dask array if the curves are too many for memory."
            )
        if self.__sklearn_is_fitted__():
            batches = self._batches or Incremental.after(self._outcome)
            form = self._layout.form(X, batches.column_points)
        else:
            form, self._layout = training_form(self, X, self.points)
            columns = getattr(form, "column_points", form.points)
            batches = Incremental.start(columns, *choices(self, form.points))
        self._batches, self._result = batches.add(form), None
        return self

    def transform(self, X: Any) -> Array:
        """The scores (X − mean, γⱼ), (n, K), or for incomplete curves their expectation."""
        return scoring.scores(self._fitted, self._layout.lazy_form(X, self._fitted.column_points))

    def inverse_transform(self, X: Any) -> Array:
        """The curves in the span of the components that have the scores `X`, (n, columns)."""
        fitted, scores = self._fitted, as_matrix(X)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"Got {scores.shape[1]} scores a curve, but there are {self.n_components_} "
                "components. Pass the result of transform."
            )
        shapes = fitted.components_at(fitted.column_points)
        curves = fitted.multiples(scores) @ shapes
        curves += fitted.mean_at(fitted.column_points)
        return curves

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared L² distance of the curves from their projections."""
        fit, form = self._fitted, form_of(self, X)
        squares = scoring.projection_residuals(fit, form, np.asarray(scoring.scores(fit, form)))[0]
        return -float(squares.mean() * fit.axis.length * fit.grid.extent)

    def eigenfunctions(self, points: Any, derivative: int = 0) -> Array:
        """The components or their derivatives anywhere in the domain, (K, len(points))."""
        where = as_points(points if np.ndim(points) else [points])
        return self._fitted.components_at(where, check_derivative(derivative))

    def inference(
        self, X: Any, level: float = 0.95, target: str = "population", rng: Any = 0
    ) -> Inference:
        """Intervals for the eigenvalues and variance shares, and bands for the components.

        `X` is the training data. The `target` is the "population" components, or their "smoothed"
        versions at `alpha_`.
        """
        check_level(level)
        found = inference(self._outcome, self._training_form(X), level, target, rng)
        warn_of_ties(ties_of(self._fitted, found.tied))
        return found

    def smoothing_path(self, X: Any, alphas: Any = None) -> SmoothingPath:
        """Eigenvalues, components and cross-validation error along α, for the training data."""
        return smoothing_path(self._outcome, self._training_form(X), alphas)

    def bias_bounds(self) -> EstimatedBiasBounds:
        """Plug-in estimates of the roughness Lₖ, α₀ and the bounds on the smoothing bias."""
        return estimated_bias_bounds(self._fitted)

    def summary(self) -> Summary:
        """What was fitted and chosen, and what each component explains."""
        return summarise(self._fitted, self._layout.dated)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, without the curves, for `eigencurves.load`."""
        model_file.save(record_of(self), path)

    @property
    def points_(self) -> Array:
        return self._fitted.points

    @property
    def domain_(self) -> tuple[float, float]:
        return self._fitted.axis.domain

    @property
    def converged_(self) -> bool:
        return self._fitted.diagnostics.converged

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
    def curve_weights_(self) -> Array:
        outcome = self._outcome
        if self._is_loaded:
            raise AttributeError(
                "A loaded model has no curve_weights_, since its file keeps nothing of single "
                "curves. Fit the curves again, or see the scores.csv that the command wrote."
            )
        if self._curve_weights is not None:
            return self._curve_weights.copy()
        weights = outcome.weights
        return np.ones(round(outcome.fit.n_curves) if weights is None else len(weights))

    def _training_form(self, X: Any) -> Form:
        form = form_of(self, X)
        if self._is_loaded and self.robust and len(form) != self._fitted.n_curves:
            raise ValueError(
                "This needs the training curves and their weights, but a robust model is saved "
                "without its weights. Fit the curves again, or keep the model with pickle."
            )
        return form

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def _fitted(self) -> Fit:
        return self._outcome.fit

    @property
    def _outcome(self) -> Outcome:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if self._result is None:
            assert self._batches is not None
            try:
                self._result = self._batches.fit(_settings(self, self._batches.axis))
            except ValueError as error:
                # Also an AttributeError, so that a notebook can display the model between batches.
                raise NotFittedError(str(error)) from None
            warn_of_cells(self._result.fit, None, self._layout.dated)
            warn_of_fit(self._result.fit)
        return self._result

    def __sklearn_is_fitted__(self) -> bool:
        return any(vars(self).get(state) is not None for state in ("_result", "_batches"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def fit_of(model: Any) -> Fit:
    return outcome_of(model).fit


def outcome_of(model: Any) -> Outcome:
    """What an `FPCA` found, for the functions that take no other kind of model."""
    if not isinstance(model, FPCA):
        raise ValueError(
            f"This needs a fitted FPCA, but got a {type(model).__name__}. Fit FPCA on the curves, "
            "one variable at a time, or take that step out of the pipeline."
        )
    return model._outcome


def form_of(model: FPCA, X: Any) -> Form:
    """Curves as a fitted model reads them."""
    columns = fit_of(model).column_points
    return model._layout.form(X, columns)


def record_of(model: FPCA) -> model_file.Saved:
    """All that a file keeps of a fitted model."""
    return model_file.Saved(model.get_params(), fit_of(model), model._layout)


def choices(model: FPCA, points: Array) -> tuple[Axis, Settings]:
    """A model's checked parameters, for curves measured at these `points`."""
    axis = make_axis(points, model.domain, model.period, model.knots)
    return axis, _settings(model, axis)


def adopt(
    model: FPCA, outcome: Outcome, layout: Layout, curve_weights: Array | None = None
) -> FPCA:
    """Make `model` the estimator of an outcome."""
    model._result, model._batches, model._layout = outcome, None, layout
    model._curve_weights, model._is_loaded = curve_weights, False
    layout.publish(model)
    return model


def restored(saved: model_file.Saved) -> FPCA:
    model = adopt(FPCA(**saved.parameters), Outcome(saved.fit), saved.layout)
    model._is_loaded = True
    return model


def load(path: str | PathLike[str]) -> FPCA:
    """The model that `FPCA.save` or `eigencurves fit` wrote. Nothing in the file is executed."""
    return restored(model_file.load(path))


def _settings(model: FPCA, axis: Axis) -> Settings:
    asked = model.n_components, model.alpha, model.penalty, model.noise, model.knots
    return make_settings(axis, *asked)
