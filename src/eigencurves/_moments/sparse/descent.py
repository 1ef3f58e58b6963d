"""Minimising the penalised likelihood at one rank and resolution, while the smoothing settles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize

from eigencurves._moments.sparse.likelihood import Likelihood, Parameters
from eigencurves._moments.sparse.smoothing import Geometry, Information, shares_to_keep
from eigencurves.base import Array

_MOST_ROUNDS = 30
_STEPS_A_ROUND = 5
# In log-likelihood for each degree of freedom, of which sampling error alone is worth 0.5.
_TOLERANCE = 0.001
# A loading that adds less log-likelihood than this has been smoothed away.
_VANISHED = 3.0
# The likelihood's rounding error hides a smaller share of the variance of all the values.
LEAST_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class State:
    """A `model` with orthogonal loadings of descending `variances` (rank,), its `cost` and the
    `information` there. Its multiples of the `geometry`'s shapes have the variances `priors`
    (1 + rank, size), under which smoothing leaves the share `kept` of each."""

    model: Parameters
    variances: Array
    cost: float
    geometry: Geometry
    information: Information
    priors: Array
    kept: Array

    @property
    def is_exact(self) -> bool:
        """Whether no more is left of the standardised values than splines miss of smooth curves."""
        return self.model.residual < 1e-6

    @cached_property
    def errors(self) -> Array:
        """Factors F (1 + rank, size, size) of each function's error FᵀF in the multiples."""
        information = self.information
        curvatures = information.reliabilities[:, None, None] * information.on_mean
        np.einsum("kjj->kj", curvatures)[:] += 1 / self.priors
        return np.array([dtrtri(root, lower=1)[0] for root in np.linalg.cholesky(curvatures)])

    @cached_property
    def distinct(self) -> int:
        """How many loadings add more likelihood than noise could, given their freedom. Without
        one, more residual variance would make up for all but the spare share of its strength."""
        gains = self.information.strengths * self.information.spare
        return int((gains > 2 * self.kept[1:].sum(axis=1) + 6).sum())


def descend(
    model: Parameters, likelihood: Likelihood, geometry: Geometry, least_residual: float, known: int
) -> State:
    """Alternate between choosing the smoothing and a few quasi-Newton steps. Loadings may vanish
    on the way, and the search is given up if only a rank that is already `known` is left."""
    gain, kept = np.inf, np.zeros((len(model.loadings) + 1, likelihood.basis.size))
    for done in range(_MOST_ROUNDS):
        model, variances = geometry.principal(model)
        found = Information.at(model, likelihood, geometry.shapes)
        alive = (found.strengths > _VANISHED) & (variances > LEAST_VARIANCE)
        if done and not alive.all():
            model, variances = replace(model, loadings=model.loadings[alive]), variances[alive]
            reliabilities, kept = found.reliabilities[[True, *alive]], kept[[True, *alive]]
            found = replace(found, reliabilities=reliabilities, strengths=found.strengths[alive])
        cost, gradient = likelihood.cost(model)
        multiples = geometry.multiples(model)
        precisions = np.outer(found.reliabilities, geometry.squares * found.spare / model.residual)
        wanted = shares_to_keep(multiples, geometry.slopes(gradient), precisions)
        # The evidence is only a local view, so late changes are damped lest they go in circles.
        kept = kept + (wanted - kept) / max(done / 2 - 1, 1)
        # Tightening at once on a multiple that is still large would wrench the others.
        priors = np.maximum(kept / (1 - kept) / precisions, multiples**2 / 4)
        state = State(model, variances, cost, geometry, found, priors, kept)
        if gain < _TOLERANCE * kept.sum() or len(variances) <= known:
            break
        model, gain = _improve(state, gradient, likelihood, least_residual)
        if gain == 0:
            break
    return state


def restore_sizes(state: State, likelihood: Likelihood) -> State:
    """Rescale the loadings so that their scores have unit variance, and if these are exact, no
    correlation either.

    The penalty shrinks each variance by about its degrees of freedom over the number of subjects,
    though it is meant to act on shapes alone.
    """
    model = state.model
    moments = sum(
        (some.scores.T * some.weights) @ some.scores + np.tensordot(some.weights, some.doubt, 1)
        for some in likelihood.whitened(model)
    )
    moments = np.asarray(moments) / likelihood.n_subjects
    root = np.linalg.cholesky(moments if state.is_exact else np.diag(moments.diagonal()))
    model, variances = state.geometry.principal(replace(model, loadings=root.T @ model.loadings))
    return replace(state, model=model, variances=variances, cost=likelihood.cost(model)[0])


def _improve(
    state: State, gradient: Parameters, likelihood: Likelihood, least_residual: float
) -> tuple[Parameters, float]:
    """A better model and its gain, by L-BFGS on steps measured in standard errors."""
    geometry, errors = state.geometry, state.errors
    origin = geometry.multiples(state.model)
    skews = _skews(state.model.loadings @ geometry.gram @ geometry.shapes, errors)
    spread = np.sqrt(2 / (likelihood.n_values * state.information.spare))

    def moved(step: Array) -> tuple[Array, Parameters]:
        multiples = origin + (step[:-1].reshape(len(origin), 1, -1) @ errors)[:, 0]
        rows = multiples @ geometry.shapes.T
        residual = state.model.residual * np.exp(np.clip(spread * step[-1], -5, 5))
        return multiples, Parameters(rows[0], rows[1:], max(residual, least_residual))

    def penalised(
        multiples: Array, model: Parameters, cost: float, gradient: Parameters
    ) -> tuple[float, Array]:
        slopes = errors @ (geometry.slopes(gradient) + multiples / state.priors)[:, :, None]
        slopes = slopes.ravel() - skews @ (slopes.ravel() @ skews)
        blocked = model.residual <= least_residual and gradient.residual > 0
        on_residual = 0.0 if blocked else gradient.residual * model.residual * spread
        return cost + np.vdot(multiples, multiples / state.priors) / 2, np.append(
            slopes, on_residual
        )

    first, slopes = penalised(origin, state.model, state.cost, gradient)
    # L-BFGS opens with a step of unit length, which this scale makes the Newton step.
    scale = float(np.linalg.norm(slopes))
    if scale**2 < 2 * _TOLERANCE * state.kept.sum():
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


def _skews(duals: Array, errors: Array) -> Array:
    """Orthonormal columns that span the steps which make the loadings oblique.

    The likelihood does not need such steps, but the penalty would take them, and so undo the
    pairing of each principal component with its own smoothing.
    """
    one, other = np.triu_indices(len(duals), 1)
    images = errors[1:] @ duals.T
    skews, pairs = np.zeros((len(one), *errors.shape[:2])), np.arange(len(one))
    skews[pairs, one + 1], skews[pairs, other + 1] = images[one, :, other], images[other, :, one]
    return np.linalg.qr(skews.reshape(len(one), errors[:, 0].size).T)[0]
