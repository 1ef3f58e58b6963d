"""From the separate fits of several variables to their joint fit, and scores under it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from eigencurves._fitting import scoring
from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._fitting.sparse import model_covariance
from eigencurves._multivariate.joint import Joint, UnivariateBasis, joint_count, solve_joint
from eigencurves._multivariate.pooling import ConditionalScores, Gaussian, fit_prior, places
from eigencurves._multivariate.variables import Measured, Name, naming
from eigencurves._spaces.axis import OVERHANG
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array
from eigencurves.inputs.forms import row_ranges


@dataclass(frozen=True, eq=False)
class Functionals:
    """Linear functionals of one variable's curves, as rows of weights on its grid.

    `wanted` (w, m) are those to report. `leading` (k, m) give its standardised distinct scores,
    through which it learns from the other variables, and `loadings` (k, w) relate the two.
    """

    fitted: Fit
    wanted: Array
    leading: Array
    loadings: Array


@dataclass(frozen=True, eq=False)
class Part:
    """One variable of a joint fit. `functions` is its part of each component on the unit axis,
    where it was multiplied by `scale`, and `shares` (K,) are their squared norms. `shift` is what
    the other variables add to its mean."""

    linear: Functionals
    scale: float
    functions: Functions
    shares: Array
    shift: Functions

    @property
    def fitted(self) -> Fit:
        return self.linear.fitted

    def at(self, points: Array, derivative: int = 0) -> Array:
        """Its part of the components, (K, points), in the user's units."""
        fit, length = self.fitted, self.fitted.axis.length
        values = self.functions(unit := fit.axis.unit(points), derivative)
        if (outside := fit.is_outside(unit)).any():
            multiples = fit.multiples(self.functions(fit.grid.points) @ fit.components.duals.T)
            values[:, outside] = (
                multiples @ fit.components_at(points[outside], derivative) * length**0.5
            )
        return values / (self.scale * length**derivative)

    def mean_at(self, points: Array) -> Array:
        """Its mean, (points,)."""
        return (
            self.fitted.mean_at(points)
            + self.shift(self.fitted.axis.unit(points).clip(-OVERHANG, 1 + OVERHANG))[0]
        )


@dataclass(frozen=True, eq=False)
class Joined:
    """The `joint` components in their `parts`, and the `prior` of the leading scores."""

    parts: dict[Name, Part]
    joint: Joint
    prior: Gaussian
    total_variance: float
    converged: bool

    def scores(self, curves: Mapping[Name, Measured], n_subjects: int) -> Array:
        """The scores (n, K), or their expectation given what was measured of all variables."""
        functionals = {name: part.linear for name, part in self.parts.items()}
        integrals, own = _conditional_means(functionals, curves, n_subjects)
        learnt = own.pooled(self.prior, np.ones(n_subjects))[0] - self.prior.mean - own.means
        return sum(integrals) + learnt @ np.vstack([each.loadings for each in functionals.values()])


def join(
    outcomes: Mapping[Name, Outcome],
    curves: Mapping[Name, Measured],
    scales: Array,
    weights: Array,
    wanted: int | float | None,
) -> Joined:
    """The joint fit of variables multiplied by `scales`, for subjects with `weights` (n,)."""
    least = wanted if isinstance(wanted, int) else 0
    fits = {name: outcome.fit for name, outcome in outcomes.items()}
    bases = [_basis(outcome, least) for outcome in outcomes.values()]
    functionals = {
        name: _functionals(fitted, basis, is_alone=len(fits) == 1)
        for (name, fitted), basis in zip(fits.items(), bases, strict=True)
    }
    added, prior, found, converged = _pool(functionals, curves, weights)
    leading = places([basis.distinct for basis in bases])
    change = found - np.eye(len(found))
    gains = np.array(
        [np.vdot(change[at, at], b.overlaps) for at, b in zip(leading, bases, strict=True)]
    )
    count = bases[0].distinct if len(fits) == 1 else least
    if not count:
        every = solve_joint(bases, scales, added, sum(basis.distinct for basis in bases))
        signals = np.array([fitted.signal_variance for fitted in fits.values()])
        count = joint_count(every, bases, scales, signals, gains, wanted)
    joint = solve_joint(bases, scales, added, count)
    if (held := min(len(joint.eigenvalues), int(np.ceil(weights.sum())) - 1)) < least:
        raise ValueError(
            f"n_components={least} is more than the data holds: the subjects vary in only {held} "
            f"directions. Ask for at most {held}, or use n_components='auto'."
        )
    pieces = (joint.multiples[:, at] for at in places([len(basis.norms) for basis in bases]))
    means = (prior.mean[at] for at in leading)
    parts = map(_part, functionals.values(), bases, scales, pieces, means)
    total = scales**2 @ (gains + [fitted.total_variance for fitted in fits.values()])
    return Joined(dict(zip(fits, parts, strict=True)), joint, prior, float(total), converged)


def _basis(outcome: Outcome, least: int) -> UnivariateBasis:
    fit, moments, own = outcome.fit, outcome.moments, outcome.fit.components
    if moments is not None:
        return UnivariateBasis.of(moments.covariance, own, least, moments.floor)
    settings = replace(fit.settings, n_components=len(own.values), alpha=own.alpha)
    return UnivariateBasis.of(model_covariance(fit.model, fit.grid, settings), own, least, 0.0)


def _functionals(fit: Fit, basis: UnivariateBasis, is_alone: bool) -> Functionals:
    if fit.noise_free and not is_alone:
        # EM would take the allowance for the errors of the fit as variance between subjects.
        fit = replace(fit, law=fit.model.population)
    duals = basis.components.duals
    return Functionals(fit, duals, basis.whitener @ duals[: basis.distinct], basis.loadings)


def _part(
    linear: Functionals, basis: UnivariateBasis, scale: float, multiples: Array, mean: Array
) -> Part:
    own, scaled = basis.components, scale * multiples
    return Part(
        replace(linear, wanted=scaled @ own.duals, loadings=linear.loadings @ scaled.T),
        float(scale),
        Functions(own.functions.basis, multiples @ own.functions.coefficients),
        ((multiples @ own.gram) * multiples).sum(axis=1),
        Functions(basis.shapes.basis, mean[None] @ basis.shapes.coefficients),
    )


def _pool(
    functionals: Mapping[Name, Functionals], curves: Mapping[Name, Measured], weights: Array
) -> tuple[Array, Gaussian, Array, bool]:
    """What the covariance of all the integrals adds to each variable's own; the prior of the
    leading scores; their covariance, which unlike the prior's is not shrunk; and if it settled."""
    loadings = block_diag(*(linear.loadings for linear in functionals.values()))
    size, width = loadings.shape
    if len(functionals) == 1:
        return np.zeros((width, width)), Gaussian.standard(size), np.eye(size), True
    integrals, scores = _conditional_means(functionals, curves, len(weights))
    prior, converged = fit_prior(scores, weights)
    means, found = scores.pooled(prior, weights)
    roots = np.sqrt(weights / weights.sum())[:, None]
    added, mixed = np.zeros((width, width)), np.zeros((size, width))
    for rows in row_ranges(len(weights), width):
        # The integrals split into their regression on the leading scores, and a remainder.
        rest = np.hstack([each[rows] for each in integrals]) - scores.means[rows] @ loadings
        rest *= roots[rows]
        added += rest.T @ rest
        mixed += ((means[rows] - found.mean) * roots[rows]).T @ rest
    added += loadings.T @ mixed + mixed.T @ loadings
    for own in places([len(linear.wanted) for linear in functionals.values()]):
        added[own, own] = 0.0
    added += loadings.T @ (found.covariance - np.eye(size)) @ loadings
    return added, prior, found.covariance, converged


def _conditional_means(
    functionals: Mapping[Name, Functionals], curves: Mapping[Name, Measured], n_subjects: int
) -> tuple[Sequence[Array], ConditionalScores]:
    """Each variable's integrals (n, w) and leading scores, from its own measurements alone."""
    integrals, means, covariances = [], [], []
    for name, linear in functionals.items():
        duals, size = np.vstack([linear.leading, linear.wanted]), len(linear.leading)
        expected, cov = np.zeros((n_subjects, len(duals))), np.zeros((n_subjects, size, size))
        absent = np.ones(n_subjects, dtype=bool)
        if name in curves and len(rows := curves[name].rows):
            with naming(name, len(functionals)):
                fit, form = linear.fitted, curves[name].form
                expected[rows] = scoring.expected(fit, form, duals)
                unsure, each = scoring.conditional_covariances(fit, form, linear.leading)
            # Estimation error can put a conditional variance a little above the prior one.
            values, vectors = np.linalg.eigh(each)
            cov[rows[unsure]] = vectors * values.clip(0, 1)[:, None] @ vectors.transpose(0, 2, 1)
            absent[rows] = False
        cov[absent] = np.eye(size)
        integrals.append(expected[:, size:])
        means.append(expected[:, :size])
        covariances.append(cov)
    return integrals, ConditionalScores(np.hstack(means), covariances)
