"""The M-step, with the parameter expansion of Liu, Rubin and Wu (1998)."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves._model.detail import Detail
from eigencurves._model.expectation import NOISE_FREEDOMS, SCALES, Sums
from eigencurves._model.factors import LEAST_NOISE, FactorModel
from eigencurves._model.smoother import Splines, System
from eigencurves.base import EPSILON, Array

# Gaussian noise goes beyond this many standard deviations in one cell of 370.
OUTLIER_LIMIT = 3.0
# A quieter stretch than this share of the mean noise would leave the others no digits.
_QUIETEST = 1e-6
# Of the upper quintile of the curves' noise. Without a floor, a few that are constant, and so fit
# exactly, would take all the weight.
_QUIETEST_CURVE = 0.03


@dataclass(frozen=True, eq=False)
class Parameters:
    """What is estimated, for values of about unit spread. The noise is `least_noise` or more.
    While it `is_noise_held`, only its level moves."""

    mean: Splines
    loadings: Splines
    log_noise: Splines
    detail: Detail
    noise_freedom: float
    least_noise: float
    is_noise_given: bool
    least_scale: float = 0.0
    is_noise_held: bool = False

    @property
    def rank(self) -> int:
        return len(self.loadings.coefficients)

    def model(self) -> FactorModel:
        loadings, detail, noise = self.loadings.functions, self.detail.functions, self.log_noise
        breaks = self.mean.smoother.basis.breaks, loadings.basis.breaks
        nodes = np.unique(np.concatenate([*breaks, noise.smoother.basis.quadrature(4)[0]]))
        signal = sum(np.square(each.coefficients).sum(axis=0).mean() for each in (loadings, detail))
        return FactorModel(
            self.mean.functions,
            loadings,
            detail,
            loadings[:0],
            nodes,
            np.full(len(nodes), LEAST_NOISE * signal + EPSILON**1.5),
            np.zeros(len(nodes)),
            np.exp(noise.functions(nodes)[0]),
            np.zeros((1, 1)),
            max(self.least_scale, self.is_noise_given),
            self.noise_freedom,
            OUTLIER_LIMIT,
            np.inf,
        )


@dataclass(frozen=True, eq=False)
class Update:
    """New `parameters` from some `sums`. The mean and then each loading had one of the `systems`,
    took so many degrees of `freedom` (1 + R,), and left these `gradients` (1 + R, nodes). The usual
    noise was multiplied by about `noise_ratio`."""

    parameters: Parameters
    sums: Sums
    systems: list[System]
    freedom: Array
    gradients: Array
    noise_ratio: float

    @property
    def variances(self) -> Array:
        """Those of the functions at the nodes, had the scores been known, (1 + R, nodes)."""
        return np.array([system.variances for system in self.systems])

    @property
    def worth(self) -> Array:
        """What each loading gains, over its price by Akaike's criterion with a degree of freedom
        more for the search, (R,)."""
        return self.sums.gains[: len(self.freedom) - 1] / (2 * self.freedom[1:] + 2)

    @property
    def criterion(self) -> float:
        """Akaike's."""
        return self.sums.deviance + 2 * float(self.freedom.sum())

    @property
    def unshrunk(self) -> Parameters:
        """The penalties shrink faint loadings. A step of Fisher scoring restores their sizes."""
        sums, loadings, own = self.sums, self.parameters.loadings, slice(self.parameters.rank)
        variances = sums.moments.diagonal()[1:] - sums.products[0, 1:] ** 2 / sums.n_curves
        excess = variances[own] - (sums.n_curves - 1)
        sizes = np.sqrt(np.clip(1 + excess / sums.fisher.diagonal()[own], 1, 2))[:, None]
        restored = replace(loadings, coefficients=sizes * loadings.coefficients)
        return replace(self.parameters, loadings=restored)

    @property
    def undetected(self) -> float:
        """About the variance of a component that these curves could neither show nor rule out."""
        return 1 / (self.precision * self.sums.n_curves**0.5)

    @property
    def precision(self) -> float:
        """The total over the measurements of an average curve."""
        return float(self.systems[0].precision.sum()) / self.sums.n_curves


def maximise(old: Parameters, sums: Sums, factors: Array, pace: float) -> Update:
    """One function at a time, where the model had these `factors` (F, nodes). A `pace` under 1
    damps the penalties, whose updates could otherwise circle."""
    rank, moments = old.rank, sums.moments
    gradients, precisions = sums.gradients.copy(), np.einsum("kkp->kp", sums.curvatures)
    shifts, freedom = np.zeros((1 + rank, len(factors))), np.zeros(1 + rank)
    systems: list[System] = []
    fitted = []
    # The mean trades with every factor's mean, and a loading with its regression on the detail.
    for splines, own, first in ((old.mean, slice(1), 0), (old.loadings, slice(1, None), rank)):
        smoother, coefficients = splines.smoother, splines.coefficients.copy()
        weights = splines.weights.copy()
        for row, system in enumerate(smoother.systems(precisions[own], weights)):
            k = len(systems)
            prior = moments[k, k], (moments[k, 1:] - moments[k, : rank + 1] @ shifts)[first:]
            step = smoother.step(coefficients[row], system, gradients[k], factors[first:], prior)
            shifts[k, first:], freedom[k] = step.shift, step.freedom
            change = smoother.design @ (step.coefficients - coefficients[row]) - shifts[k] @ factors
            gradients -= sums.curvatures[k] * change
            coefficients[row] = step.coefficients
            weights[row] = step.weights
            systems.append(system)
        fitted.append(Splines(smoother, coefficients, weights))
    # As in restricted likelihood, the fitted functions have used up some of the curves.
    spared = 1 - min((1 + rank) / sums.n_curves, 0.5)
    expected = (sums.n_curves - sums.covariances.diagonal()) * spared
    excess = (sums.products.diagonal()[1:] - expected)[rank:]
    evidence = np.exp(sums.noise_evidence - sums.noise_evidence.max())

    def damped(splines: Splines, own: slice) -> Splines:
        used = np.reshape([each.weights for each in systems[own]], splines.weights.shape)
        return replace(splines, weights=used * (splines.weights / used) ** pace)

    new = replace(
        old,
        mean=damped(fitted[0], slice(1)),
        loadings=damped(_expanded(fitted[1], sums), slice(1, None)),
        log_noise=_log_noise(
            old, sums, np.sum([s.precision * s.variances for s in systems], axis=0)
        ),
        detail=old.detail.updated(excess, sums.fisher[rank:, rank:]),
        least_scale=_QUIETEST_CURVE * np.interp(0.8 * sums.n_curves, sums.scales_below, SCALES),
        noise_freedom=1 / np.average(1 / NOISE_FREEDOMS, weights=evidence),
    )
    change = (
        old.log_noise.smoother.design @ (new.log_noise.coefficients - old.log_noise.coefficients)[0]
    )
    return Update(
        new, sums, systems, freedom, gradients, np.exp(np.average(change, weights=sums.counts))
    )


def _expanded(loadings: Splines, sums: Sums) -> Splines:
    """Take in the scores' own covariance, and turn to the principal axes."""
    n, own = sums.n_curves, slice(1, len(loadings.coefficients) + 1)
    scatter = sums.moments[own, own] - np.outer(sums.products[0, own], sums.products[0, own]) / n
    root = np.linalg.cholesky(scatter / max(n - 1, n / 2)).T
    values = root @ (loadings.smoother.design @ loadings.coefficients.T).T
    mix = np.linalg.eigh(values * sums.freedom @ values.T)[1].T[::-1] @ root
    weights = 1 / (mix**2 @ (1 / loadings.weights))
    return Splines(loadings.smoother, mix @ loadings.coefficients, weights)


def _log_noise(old: Parameters, sums: Sums, used: Array) -> Splines:
    """The overall level moves at once, and its shape by a step of Fisher scoring. The mean and the
    loadings have `used` so many degrees of freedom at each node."""
    smoother = old.log_noise.smoother
    freedom = sums.freedom * np.maximum(1 - used / (sums.counts + 1e-300), 0.1)
    ratio = sums.squares.sum() / freedom.sum() + EPSILON
    squares = sums.squares / ratio
    coefficients, weights = old.log_noise.coefficients[0], old.log_noise.weights[0]
    if not old.is_noise_held:
        # Where the residuals are far too large, Fisher's information alone would overshoot.
        precision = np.maximum(freedom, (squares + freedom) / 2) / 2
        (system,) = smoother.systems(precision[None], weights[None])
        step = smoother.step(coefficients, system, (squares - freedom) / 2)
        coefficients, weights = step.coefficients, step.weights
    logs = coefficients + np.log(ratio) + np.log(sums.n_curves / sums.inverse_scales) / 2
    least = max(_QUIETEST * np.exp(logs).mean(), old.least_noise, EPSILON**2)
    return Splines(smoother, np.maximum(logs, np.log(least))[None], weights[None])
