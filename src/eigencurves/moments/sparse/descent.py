"""Minimising the penalised likelihood at one rank and resolution, while the smoothing settles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from eigencurves.base import Array
from eigencurves.moments.sparse.likelihood import Likelihood, Parameters
from eigencurves.moments.sparse.smoothing import Geometry, Information, shares_to_keep

_MOST_ROUNDS = 30
_STEPS_A_ROUND = 5
# In log-likelihood, so that what is left is small beside the sampling error at any sample size.
_TOLERANCE = 0.05
# A loading that adds less log-likelihood than this has been smoothed away.
_VANISHED = 3.0


@dataclass(frozen=True, eq=False)
class State:
    """A `model` with orthogonal loadings of descending `variances` (rank,), the `information`
    there, and the `priors` (1 + rank, size) that the evidence gives its multiples of the shapes."""

    model: Parameters
    variances: Array
    information: Information
    priors: Array

    @cached_property
    def deviations(self) -> Array:
        """The standard error of each multiple, (1 + rank, size)."""
        return (self.information.precisions + 1 / self.priors) ** -0.5

    @cached_property
    def kept(self) -> Array:
        """The share of each multiple that smoothing keeps, which sums to the degrees of freedom."""
        return self.information.precisions * self.deviations**2

    @cached_property
    def distinct(self) -> int:
        """How many loadings add more likelihood than noise could, given their freedom."""
        return int((self.information.strengths > 3 * self.kept[1:].sum(axis=1) + 6).sum())


def descend(
    model: Parameters, likelihood: Likelihood, geometry: Geometry, least_residual: float, known: int
) -> State:
    """Alternate between choosing the smoothing and a few quasi-Newton steps. Loadings may vanish
    on the way, and the search is given up if only a rank that is already `known` is left."""
    gain, keep = np.inf, np.zeros((len(model.loadings) + 1, likelihood.basis.size))
    for done in range(_MOST_ROUNDS):
        model, variances = geometry.principal(model)
        information = Information.at(model, likelihood, geometry)
        if done and not (alive := information.strengths > _VANISHED).all():
            model, variances = replace(model, loadings=model.loadings[alive]), variances[alive]
            precisions, keep = information.precisions[[True, *alive]], keep[[True, *alive]]
            strengths = information.strengths[alive]
            information = replace(information, precisions=precisions, strengths=strengths)
        start = likelihood.cost(model)
        multiples, precisions = information.multiples(model), information.precisions
        wanted = shares_to_keep(multiples, _on_shapes(start[1], information), precisions)
        # The evidence is only a local view, so late changes are damped lest they go in circles.
        keep = keep + (wanted - keep) / max(done / 2 - 1, 1)
        # Tightening at once on a multiple that is still large would wrench the others.
        priors = np.maximum(keep / (1 - keep) / precisions, multiples**2 / 4)
        state = State(model, variances, information, priors)
        if gain < _TOLERANCE or len(variances) <= known:
            break
        model, gain = _improve(state, start, likelihood, geometry, least_residual)
    return state


def _improve(
    state: State,
    start: tuple[float, Parameters],
    likelihood: Likelihood,
    geometry: Geometry,
    least_residual: float,
) -> tuple[Parameters, float]:
    """A better model and its gain, by L-BFGS on steps measured in standard errors."""
    information, deviations = state.information, state.deviations
    origin = information.multiples(state.model)
    spread = np.sqrt(2 / information.residual_freedom)
    skews = _skews(state, geometry)

    def moved(step: Array) -> tuple[Array, Parameters]:
        multiples = origin + deviations * step[:-1].reshape(origin.shape)
        rows = multiples @ information.shapes.T
        residual = state.model.residual * np.exp(np.clip(spread * step[-1], -5, 5))
        return multiples, Parameters(rows[0], rows[1:], max(residual, least_residual))

    def penalised(
        multiples: Array, model: Parameters, cost: float, gradient: Parameters
    ) -> tuple[float, Array]:
        slopes = (_on_shapes(gradient, information) + multiples / state.priors) * deviations
        slopes = slopes.ravel() - skews @ (slopes.ravel() @ skews)
        blocked = model.residual <= least_residual and gradient.residual > 0
        on_residual = 0.0 if blocked else gradient.residual * model.residual * spread
        return cost + (multiples**2 / state.priors).sum() / 2, np.append(slopes, on_residual)

    first, slopes = penalised(origin, state.model, *start)
    # L-BFGS opens with a step of unit length, which this scale makes the Newton step.
    scale = float(np.linalg.norm(slopes))
    if scale**2 < 2 * _TOLERANCE:
        return state.model, 0.0

    def objective(step: Array) -> tuple[float, Array]:
        if not step.any():
            return 0.0, slopes / scale
        multiples, model = moved(scale * step)
        cost, gradient = penalised(multiples, model, *likelihood.cost(model))
        return (cost - first) / scale**2, gradient / scale

    options = {"maxiter": _STEPS_A_ROUND, "gtol": 0.02}
    found = minimize(objective, 0 * slopes, jac=True, method="L-BFGS-B", options=options)
    return moved(scale * found.x)[1], -found.fun * scale**2


def _on_shapes(gradient: Parameters, information: Information) -> Array:
    return np.vstack([gradient.mean, gradient.loadings]) @ information.shapes


def _skews(state: State, geometry: Geometry) -> Array:
    """Orthonormal columns that span the steps which make the loadings oblique.

    The likelihood does not need such steps, but the penalty would take them, and so undo the
    pairing of each principal component with its own smoothing.
    """
    duals = state.model.loadings @ geometry.gram @ state.information.shapes
    one, other = np.triu_indices(len(duals), 1)
    skews = np.zeros((len(one), *state.priors.shape))
    pairs = np.arange(len(one))
    skews[pairs, one + 1], skews[pairs, other + 1] = duals[other], duals[one]
    return np.linalg.qr((skews * state.deviations).reshape(len(one), state.priors.size).T)[0]
