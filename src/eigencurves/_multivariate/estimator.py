"""`MultivariateFPCA`, the joint components of several variables."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eigencurves._fitting import scoring
from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.route import fit_form
from eigencurves._multivariate.joining import Joined, Part, join
from eigencurves._multivariate.joint import fair_alpha
from eigencurves._multivariate.variables import (
    Measured,
    Name,
    for_each,
    has_variables,
    layers,
    measured,
    naming,
    require_overlap,
)
from eigencurves._solver.ties import Ties, exact_ties
from eigencurves._threads import serial_blas
from eigencurves.base import Array
from eigencurves.estimators._arguments import make_axis, make_settings, make_weights
from eigencurves.estimators._curve_model import check_derivative
from eigencurves.estimators._diagnostics import (
    warn_of_cells,
    warn_of_fit,
    warn_of_ties,
    warn_unless,
)
from eigencurves.estimators._validation import Layout, as_matrix, training_form
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.points import as_points

# The settings that a variable may have to itself, with their defaults.
_OWN = {
    "alpha": "auto",
    "domain": None,
    "period": None,
    "penalty": 2,
    "noise": "auto",
    "knots": None,
}


class MultivariateFPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Smoothed principal components of several curves a subject, with one score for them all.

    `X` is `Curves.stack(...)`, or an array (curves, points, variables) whose variables are named
    0, 1, … Curves may be incomplete or absent. What `FPCA` takes counts as the one variable 0.

    Parameters
    ----------
    n_components : int, float or "auto"
        As in `FPCA`, of the weighted variance of all the variables.
    variable_weights : "balanced", a number, or a mapping by name
        The weight wᵥ of each variable in the inner product Σ wᵥ∫fᵥgᵥ. "balanced" is one over its
        total variance, so that no units matter; a lone variable gets 1.
    alpha, points, domain, period, penalty, noise, knots
        As in `FPCA`: one value for all the variables, or a mapping by name. Each variable gets one
        α, which "auto" cross-validates on it alone, but keeps too small to discount the variable.

    Attributes
    ----------
    eigenvalues_, explained_variance_, explained_variance_ratio_, n_components_, converged_ : as in
        `FPCA`.
    points_, domain_, mean_, alpha_, noise_variance_, variable_weights_ : dictionaries by variable.
    components_ : by variable, its part (K, m) of the components, in its own units.
    variable_shares_ : by variable, its share (K,) of each component's squared norm.
    """

    def __init__(
        self,
        n_components: int | float | str = "auto",
        *,
        variable_weights: Any = "balanced",
        alpha: Any = "auto",
        points: Any = None,
        domain: Any = None,
        period: Any = None,
        penalty: Any = 2,
        noise: Any = "auto",
        knots: Any = None,
    ) -> None:
        self.n_components = n_components
        self.variable_weights = variable_weights
        self.alpha = alpha
        self.points = points
        self.domain = domain
        self.period = period
        self.penalty = penalty
        self.noise = noise
        self.knots = knots

    @serial_blas()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "MultivariateFPCA":
        """Find the components. Weights are relative: only their ratios matter."""
        self.__dict__.pop("_joined", None)
        inputs: dict[Name, Any] = layers(X) if has_variables(X) else {0: X}
        names = list(inputs)
        points = for_each("points", self.points, None, names)
        forms = {}
        self._layouts: dict[Name, Layout] = {}
        for name in names:
            forms[name], self._layouts[name] = training_form(self, inputs[name], points[name])
        n_subjects, curves = len(forms[names[0]]), measured(forms)
        weights = make_weights(sample_weight, n_subjects)
        own = {key: for_each(key, getattr(self, key), usual, names) for key, usual in _OWN.items()}
        given = for_each("variable_weights", self.variable_weights, "balanced", names)
        fits, scales = {}, []
        for name in names:
            with naming(name, len(names)):
                options = {key: values[name] for key, values in own.items()}
                fits[name], wanted = self._fit_alone(curves[name], weights, len(names), **options)
                scales.append(_scale(given[name], fits[name].fit, len(names)))
            label, dated = f"In variable {name!r}: " * (len(names) > 1), self._layouts[name].dated
            warn_of_cells(fits[name].fit, curves[name].form, dated, 4, label)
        require_overlap(curves)
        counted = np.ones(n_subjects) if weights is None else weights
        self._joined: Joined = join(fits, curves, np.array(scales), counted, wanted)
        self._shape = "array" if not isinstance(X, Curves) else "stack"
        self._shape = self._shape if has_variables(X) else "single"
        self._describe()
        if len(names) == 1:
            warn_of_fit(fits[names[0]].fit)
        else:
            warn_unless(self.converged_, stacklevel=4)
            pairs = exact_ties(self.eigenvalues_, counted.sum())
            warn_of_ties(Ties.of(pairs, self.eigenvalues_), stacklevel=4)
        return self

    def transform(self, X: Any) -> Array:
        """The scores Σ wᵥ(Xᵥ − meanᵥ, γᵥ), (n, K). For a subject with incomplete or absent curves,
        their expectation given all that was measured."""
        curves, n_subjects = self._curves(X)
        return self._joined.scores(curves, n_subjects)

    def inverse_transform(self, X: Any) -> Any:
        """The curves in the span of the components that have the scores `X`: an array like the
        fitted one, or for stacked `Curves` a dictionary of each variable's (n, columns)."""
        multiples = self._multiples(as_matrix(X))
        curves = self._by_variable(
            lambda part: (
                part.mean_at(part.fitted.column_points)
                + multiples @ part.at(part.fitted.column_points)
            )
        )
        if self._shape == "array":
            return np.stack(list(curves.values()), axis=2)
        return curves if self._shape == "stack" else curves[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared L² distance of the curves from their projections, weighted and
        summed over the variables."""
        curves, n_subjects = self._curves(X)
        multiples = self._multiples(self._joined.scores(curves, n_subjects))
        total = 0.0
        for name, some in curves.items():
            part, own = self._joined.parts[name], multiples[some.rows]
            squares = scoring.residual_norms(part.fitted, some.form, part.mean_at, part.at, own)[0]
            total += part.scale**2 * part.fitted.grid.extent * squares.mean()
        return -float(total)

    def eigenfunctions(self, points: Any, derivative: int = 0) -> dict[Name, Array]:
        """Each variable's part of the components, or a derivative, (K, len(points)). A mapping of
        `points` by name gives just those variables."""
        check_is_fitted(self)
        parts, order = self._joined.parts, check_derivative(derivative)
        return {
            name: parts[name].at(as_points(np.atleast_1d(where)), order)
            for name, where in for_each("points", points, None, list(parts)).items()
            if where is not None
        }

    def _fit_alone(
        self, curves: Measured, weights: Array | None, among: int, **own: Any
    ) -> tuple[Outcome, int | float | None]:
        """One variable's own fit, and the checked `n_components`."""
        if len(curves.rows) == 0:
            raise ValueError("No subject has a measurement of it. Leave it out.")
        if np.ndim(own["alpha"]) or own["alpha"] == "each":
            raise ValueError(
                f"alpha={own['alpha']!r} gives each component its own α, but here each variable "
                "has one. Give a number, 'auto', or a mapping by variable."
            )
        axis = make_axis(curves.form.points, own.pop("domain"), own.pop("period"), own["knots"])
        settings = make_settings(axis, self.n_components, **own)
        wanted, weights = settings.n_components, None if weights is None else weights[curves.rows]
        if among == 1:
            return fit_form(curves.form, axis, settings, weights), wanted
        share = wanted if isinstance(wanted, float) and wanted > 0.99 else None
        settings = replace(settings, n_components=share)
        outcome = fit_form(curves.form, axis, settings, weights)
        if settings.alpha == "auto" and outcome.moments is not None:
            alpha = fair_alpha(outcome.moments.covariance, outcome.fit.components)
            if alpha < outcome.fit.components.alpha:
                outcome = fit_form(curves.form, axis, replace(settings, alpha=alpha), weights)
        return outcome, wanted

    def _describe(self) -> None:
        joint = self._joined.joint
        self.n_components_ = self._n_features_out = len(joint.eigenvalues)
        self.eigenvalues_, self.explained_variance_ = joint.eigenvalues, joint.explained
        self.explained_variance_ratio_ = joint.explained / self._joined.total_variance
        points = self.points_ = self._by_variable(lambda part: part.fitted.points)
        parts = self._joined.parts.items()
        self.mean_ = {name: part.mean_at(points[name]) for name, part in parts}
        self.components_ = {name: part.at(points[name]) for name, part in parts}
        self.domain_ = self._by_variable(lambda part: part.fitted.axis.domain)
        self.converged_ = all(part.fitted.diagnostics.converged for _, part in parts)
        self.converged_ &= self._joined.converged
        self.alpha_ = self._by_variable(lambda part: part.fitted.alpha)
        self.noise_variance_ = self._by_variable(lambda part: part.fitted.noise_variance)
        self.variable_weights_ = self._by_variable(
            lambda part: part.scale**2 / part.fitted.axis.length
        )
        self.variable_shares_ = self._by_variable(lambda part: part.shares)

    def _by_variable(self, of: Callable[[Part], Any]) -> dict[Name, Any]:
        return {name: of(part) for name, part in self._joined.parts.items()}

    def _multiples(self, scores: Array) -> Array:
        """The multiples of the components whose sum is the projection with these `scores`."""
        check_is_fitted(self)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"Got {scores.shape[1]} scores a subject, but there are {self.n_components_} "
                "components. Pass the result of transform."
            )
        return scores @ np.linalg.inv(self._joined.joint.gram)

    def _curves(self, X: Any) -> tuple[dict[Name, Measured], int]:
        """What was measured of each variable, and the number of subjects."""
        check_is_fitted(self)
        parts = self._joined.parts
        if not has_variables(X) and len(parts) > 1:
            raise ValueError(
                f"X has one variable, but the fit has {list(parts)}. Name what it holds with "
                "Curves.stack, or pass an array of shape (curves, points, variables)."
            )
        inputs = layers(X, list(parts)) if has_variables(X) else dict.fromkeys(parts, X)
        forms = {
            name: self._layouts[name].form(each, parts[name].fitted.column_points)
            for name, each in inputs.items()
        }
        return measured(forms), len(next(iter(forms.values())))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_joined")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def parts_of(model: MultivariateFPCA) -> dict[Name, Part]:
    return model._joined.parts


def layouts_of(model: MultivariateFPCA) -> dict[Name, Layout]:
    return model._layouts


def _scale(weight: Any, fitted: Fit, among: int) -> float:
    """The factor on the unit axis that gives a variable this `weight` on its own axis."""
    if isinstance(weight, str) and weight == "balanced":
        return fitted.total_variance**-0.5 if among > 1 else fitted.axis.length**0.5
    if not isinstance(weight, Real) or not 0 < float(weight) < np.inf:
        raise ValueError(
            f"variable_weights={weight!r} must be 'balanced', a positive number, or a mapping of "
            "such by variable."
        )
    return (float(weight) * fitted.axis.length) ** 0.5
