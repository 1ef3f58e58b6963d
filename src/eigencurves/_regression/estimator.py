"""`FPCRegression`, which predicts a number from a curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from eigencurves._fitting import scoring
from eigencurves._fitting.fit import Fit
from eigencurves._fitting.route import fit_form
from eigencurves._inference import bands
from eigencurves._regression.covariates import Terms, refuse_other_columns, split_covariates
from eigencurves._regression.paired import pair
from eigencurves._regression.posterior import (
    ModelAverage,
    View,
    regress,
    regress_locally,
    smoothers_for,
)
from eigencurves._solver.decomposition import BATCH_RESOLUTION, Settings
from eigencurves._spaces.resolution import build_space
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Interval
from eigencurves.estimators._arguments import check_level, make_axis, make_settings, make_weights
from eigencurves.estimators._diagnostics import warn_of_cells, warn_unless
from eigencurves.estimators._validation import Layout, as_frame, training_form
from eigencurves.inputs.forms import Form, row_ranges
from eigencurves.inputs.points import as_points, listing


@dataclass(frozen=True)
class RegressionInference:
    """Bands for the coefficient function at `points`, and an interval for each covariate term."""

    points: Array
    pointwise: Interval
    simultaneous: Interval
    covariates: dict[str, Interval]


class FPCRegression(RegressorMixin, BaseEstimator):
    """The linear model y = intercept + ∫β(t)X(t)dt + covariates, on smoothed components.

    `X` is what `FPCA` takes. An incomplete curve stands for its conditional expectation.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" uses every component, each shrunk as far as the marginal likelihood of y says. A
        count uses just the first so many, unshrunk.
    alpha : float or "auto"
        The smoothing of the components, as in `FPCA`. "auto" averages the fits along α, weighted
        by their marginal likelihood, and lets the shrinkage vary along the axis.
    covariates : names, optional
        The scalar columns of a frame, or those of `Curves.covariates` to use, by default all.
        Text is taken as categories.
    points, domain, period, penalty, noise
        As in `FPCA`. `noise` matters only to incomplete curves.

    Attributes
    ----------
    points_, coef_ : the grid (m,), ascending, and β on it.
    intercept_, covariate_coef_ : the intercept, and the slope of each covariate term by name.
    alpha_ : the most probable α.
    domain_, converged_ : as in `FPCA`. β is zero outside the domain.
    effective_components_ : the degrees of freedom that β uses.
    residual_variance_ : the variance of y about the prediction.
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        alpha: float | str = "auto",
        covariates: Any = None,
        points: Any = None,
        domain: Any = None,
        period: float | None = None,
        penalty: int | str = 2,
        noise: float | str = "auto",
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.covariates = covariates
        self.points = points
        self.domain = domain
        self.period = period
        self.penalty = penalty
        self.noise = noise

    @serial_blas()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "FPCRegression":
        """Find β. Weights are relative: only their ratios matter."""
        self.__dict__.pop("coef_", None)
        curves, columns = split_covariates(X, self.covariates)
        if self.points is None:
            refuse_other_columns(curves)
        form, self._layout = training_form(self, curves, self.points)
        if columns and (frame := as_frame(X)) is not None:
            self.n_features_in_ = len(frame.columns)
            if hasattr(self, "feature_names_in_"):
                self.feature_names_in_: Any = np.array(frame.columns, dtype=object)
        target, weights = _target(y, len(form)), make_weights(sample_weight, len(form))
        axis = make_axis(form.points, self.domain, self.period)
        settings = make_settings(axis, self.n_components, self.alpha, self.penalty, self.noise)
        _check_settings(settings, self.n_components, self.alpha)
        self._terms = Terms(columns, len(form))
        design = self._terms.design(columns, len(form))
        # A fit of the curves alone serves to centre and to complete them.
        plain = Settings(penalty=settings.penalty, noise=settings.noise)
        self._fitted = fit_form(form, axis, plain, weights).fit
        settings = settings.on(self._fitted.axis)
        self.converged_ = self._fitted.diagnostics.converged
        warn_of_cells(self._fitted, form, self._layout.dated, stacklevel=4)
        warn_unless(self.converged_, stacklevel=4)
        self._centre, self._scale = float(target.mean()), float(target.std()) or 1.0
        numbers = np.column_stack([design, (target - self._centre) / self._scale])
        _refuse_leak(numbers, columns)
        self._posterior = _regress(self._fitted, form, numbers, weights, settings)
        self._linear = self._posterior.mean(self._posterior.linear)
        self._linear[-design.shape[1] :] += self._posterior.plain
        self._mean_unseen = float(np.average(self._unseen_variances(form), weights=weights))
        self._describe(settings)
        return self

    def predict(self, X: Any) -> Array:
        """The expected y, (n,)."""
        form, design = self._inputs(X)
        return self._centre + self._scale * self._apply(form, design, self._linear[None])[:, 0]

    def predict_interval(self, X: Any, level: float = 0.95) -> Interval:
        """Where a new y will fall, (n,). It counts the error of the fit, the residual variance, and
        what is unknown of an incomplete curve."""
        check_level(level)
        form, design = self._inputs(X)
        posterior = self._posterior
        errors = posterior.draws(posterior.linear, bands.DRAWS, np.random.default_rng(0))
        errors -= posterior.mean(posterior.linear)
        variances = np.empty(len(form))
        for rows in row_ranges(len(form), max(errors.shape)):
            drawn = self._apply(form.part(rows), design[rows], errors)
            variances[rows] = np.square(drawn).mean(axis=1)
        residual = posterior.error_variance
        variances += residual * np.square(design @ posterior.root.T).sum(axis=1)
        # The residuals include what is unknown of the fitted curves; a new one has its own.
        variances += max(residual - self._mean_unseen, residual / 10) + self._unseen_variances(form)
        margin = bands.pointwise_critical(level, self._freedom) * np.sqrt(variances)
        estimate = self._apply(form, design, self._linear[None])[:, 0]
        return bands.band(self._centre + self._scale * estimate, self._scale * margin)

    def coefficient(self, points: Any) -> Array:
        """β anywhere in the domain, (len(points),)."""
        check_is_fitted(self)
        return self._posterior.mean(self._values_at(as_points(np.atleast_1d(points))))

    def inference(
        self, points: Any = None, level: float = 0.95, rng: Any = 0
    ) -> RegressionInference:
        """Credible bands for β, by default on `points_`, and intervals for the covariates."""
        check_is_fitted(self)
        check_level(level)
        where = self.points_ if points is None else as_points(np.atleast_1d(points))
        posterior, values, rng = self._posterior, self._values_at(where), np.random.default_rng(rng)
        critical = bands.pointwise_critical(level, self._freedom)
        estimate = posterior.mean(values)
        draws = posterior.draws(values, bands.DRAWS, rng) - estimate
        errors = bands.ErrorTerms(draws / bands.DRAWS**0.5, self._freedom)
        # A mixture of fits has heavier tails than multiplier draws would give it.
        found = bands.build_bands(errors, draws)
        margins = critical * self._scale * posterior.covariate_errors(bands.DRAWS, rng)[1:]
        terms = zip(self.covariate_coef_.items(), margins / self._terms.scales, strict=True)
        return RegressionInference(
            where,
            bands.band(estimate, found.pointwise(level)),
            bands.band(estimate, found.simultaneous(level)),
            {name: bands.band(np.array(slope)[()], margin) for (name, slope), margin in terms},
        )

    def _describe(self, settings: Settings) -> None:
        """Set the public attributes, in the user's units."""
        fitted, posterior, terms = self._fitted, self._posterior, self._terms
        on_curve, on_design = np.split(self._scale * self._linear, [len(fitted.mean)])
        level, slopes = self._centre + on_design[0], on_design[1:] / terms.scales
        self.points_, self.domain_ = fitted.points, fitted.axis.domain
        self.intercept_ = float(level - on_curve @ fitted.mean - slopes @ terms.centres)
        self.covariate_coef_ = dict(zip(terms.names, slopes.tolist(), strict=True))
        chosen = posterior.alpha * fitted.axis.alpha_scale(settings.penalty)
        self.alpha_ = chosen if settings.alpha_as_given is None else settings.alpha_as_given
        self.effective_components_ = posterior.effective_components
        self.residual_variance_ = posterior.error_variance * self._scale**2
        self.coef_ = posterior.mean(self._values_at(self.points_))

    @property
    def _freedom(self) -> float:
        return max(self._posterior.freedom - self.effective_components_, 1.0)

    def _values_at(self, points: Array) -> View:
        axis = self._fitted.axis
        unit = axis.unit(points)
        scale = ~self._fitted.is_outside(unit) * (self._scale / axis.length)
        return lambda path, coordinates: scale * path.values(coordinates, unit)

    def _inputs(self, X: Any) -> tuple[Form, Array]:
        check_is_fitted(self)
        curves, columns = split_covariates(X, self._terms.levels)
        form = self._layout.form(curves, self._fitted.column_points)
        return form, self._terms.design(columns, len(form))

    def _apply(self, form: Form, design: Array, linear: Array) -> Array:
        """Rows of weights on the centred curve and on the design, applied to each subject."""
        on_curve, on_design = np.hsplit(linear, [len(self._fitted.mean)])
        return np.asarray(scoring.expected(self._fitted, form, on_curve)) + design @ on_design.T

    def _unseen_variances(self, form: Form) -> Array:
        """The variance (n,) of each ∫βX given the measurements of X."""
        duals = self._linear[None, : len(self._fitted.mean)]
        rows, covariances = scoring.conditional_covariances(self._fitted, form, duals)
        return np.bincount(rows, covariances[:, 0, 0], len(form)).astype(np.float64)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def layout_of(model: FPCRegression) -> Layout:
    """How the fitted curves were passed."""
    return model._layout


def _regress(
    fitted: Fit, form: Form, numbers: Array, weights: Array | None, settings: Settings
) -> ModelAverage:
    grid, count = fitted.grid, settings.n_components
    assert not isinstance(count, float)
    # Many curves on a long grid would need a matrix too large to decompose at every α.
    is_large = min(len(form), len(grid.points)) > BATCH_RESOLUTION
    finest = BATCH_RESOLUTION if is_large else np.inf
    space = build_space(grid, settings.penalty, finest) if is_large else None
    data = pair(fitted, form, numbers, weights, space)
    alpha = settings.alpha if isinstance(settings.alpha, float) else None
    smoothers = smoothers_for(grid, settings.penalty, alpha, 2 * (count or 0), finest)
    # Sparse curves show too few components to say where β is large, or to rule out a rough one.
    if alpha is None and count is None and not fitted.noise_free:
        return regress_locally(data, fitted.n_curves, smoothers)
    return regress(data, fitted.n_curves, smoothers, count)


def _target(y: Any, n_curves: int) -> Array:
    if y is None:
        raise ValueError("FPCRegression requires y to be passed, but the target y is None.")
    target = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    if len(target := column_or_1d(target, warn=True)) != n_curves:
        raise ValueError(
            f"y has {len(target)} values but there are {n_curves} curves. Give one a curve; for "
            "Curves, in the order of `ids`."
        )
    return target


def _check_settings(settings: Settings, n_components: Any, alpha: Any) -> None:
    if isinstance(settings.n_components, float):
        raise ValueError(
            f"n_components={n_components!r} is a share of the curves' variance, which says nothing "
            "of y. Give a count, or 'auto'."
        )
    if np.ndim(alpha) or alpha == "each":
        raise ValueError(f"alpha={alpha!r} does not apply to a regression. Give one α, or 'auto'.")


def _refuse_leak(numbers: Array, columns: Any) -> None:
    """Refuse a covariate that is y itself, which `Curves` read from a file may well carry."""
    *terms, target = numbers[:, 1:].T
    if len(target) > 3 and any(abs(term @ target) > (1 - 1e-9) * len(target) for term in terms):
        raise ValueError(
            f"One of the covariates {listing(columns)} is y itself. Name the others in "
            "`covariates`, or pass covariates=[] for none."
        )
