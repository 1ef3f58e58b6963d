"""The penalised reduced-rank mixed model, with its rank and resolution grown to suit the data."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves.base import Array, Penalty
from eigencurves.inputs.forms import Visits
from eigencurves.moments.sparse.descent import State, descend
from eigencurves.moments.sparse.design import (
    FINEST,
    basis_for,
    first_resolution,
    in_order,
    require_identified,
)
from eigencurves.moments.sparse.likelihood import Likelihood, Parameters
from eigencurves.moments.sparse.remainder import white_share
from eigencurves.moments.sparse.smoothing import Geometry
from eigencurves.spaces.axis import Axis
from eigencurves.spaces.splines import Functions, SplineBasis, degree_for

_FIRST_RANK = 4
_MOST_RANK = 24
# Shares of the variance of all the values: the likelihood's rounding error, residuals that
# count as none, and detail or components too small to be worth a finer basis or a higher rank.
_LEAST_RESIDUAL = 1e-9
_EXACT = 1e-6
_LEAST_DETAIL = 3e-4
_LEAST_COMPONENT = 2e-3


@dataclass(frozen=True, eq=False)
class SparseFit:
    """A fit on the unit axis. Its `state` describes (values − `level`) / `scale`.

    A measurement is the mean, plus the loadings times standard normal scores, plus variation of
    the curve that has the variance `beyond` at any point, plus white `noise`. `cost` is minus the
    log-likelihood, which identifies the training data.
    """

    basis: SplineBasis
    state: State
    level: float
    scale: float
    noise: float
    beyond: float
    cost: float

    def mean(self, points: Array) -> Array:
        """The mean curve, (points,)."""
        return self.level + self._at(self.state.model.mean[None], points)[0]

    def loadings(self, points: Array, least_rank: int = 0) -> Array:
        """The factor (rank, points) of the noise-free covariance, in descending order."""
        return self._at(self.extended(least_rank).loadings, points)

    def errors(self, points: Array) -> Array:
        """A factor (size, points) of what the errors of the mean and loadings add to a curve."""
        return self._at(self._errors(), points)

    def extended(self, rank: int) -> Parameters:
        """The model with `rank` loadings at least, unless it fits exactly. Those that the data does
        not show are the variation that it can least rule out."""
        model, variances = self.state.model, self.state.variances
        if rank <= len(variances) or model.residual < _EXACT:
            return model
        gram, errors = self.basis.gram(), self._errors()
        errors -= (errors @ (gram @ model.loadings.T) / variances) @ model.loadings
        sizes, turn = np.linalg.eigh(errors @ (gram @ errors.T))
        shrink = min(variances.min(initial=np.inf) / sizes[-1] / 2, 1.0) ** 0.5
        added = shrink * turn.T[::-1][: rank - len(variances)] @ errors
        return replace(model, loadings=np.vstack([model.loadings, added]))

    def _errors(self) -> Array:
        return (self.state.information.shapes * np.linalg.norm(self.state.deviations, axis=0)).T

    def _at(self, coefficients: Array, points: Array) -> Array:
        return self.scale * Functions(self.basis, coefficients)(points)


def fit_sparse(
    visits: Visits,
    axis: Axis,
    penalty: Penalty = 2,
    noise: float | None = None,
    *,
    least_rank: int = 0,
    knots: Array | None = None,
    weights: Array | None = None,
) -> SparseFit:
    """Fit subjects that each have a visit at least, and positive `weights` (n,) if any.

    `noise` is a known variance. `least_rank` loadings are tried, though smoothing may remove those
    that the data does not show. `knots`, on the unit axis, fix the basis.
    """
    visits = in_order(axis.rescale(visits))
    require_identified(visits, axis.periodic)
    weights = np.ones(len(visits)) if weights is None else weights
    level = float(np.average(visits.values, weights=weights[visits.owners]))
    scale = float(np.average((visits.values - level) ** 2, weights=weights[visits.owners]) ** 0.5)
    if np.ptp(visits.values) == 0:
        raise _no_variation()
    visits = replace(visits, values=(visits.values - level) / scale)
    search = _Search(visits, weights, axis.periodic, penalty, knots, least_rank)
    state = search.settle(search.blank(), _LEAST_RESIDUAL)
    if state.model.residual < 10 * _LEAST_RESIDUAL:
        raise _no_variation()
    state = search.grow(state, least_rank, max((noise or 0.0) / scale**2, _LEAST_RESIDUAL))
    basis, residual = search.likelihood.basis, state.model.residual * scale**2
    if noise is None:
        noise = residual * white_share(visits, weights, basis, state.model)
    cost = search.likelihood.cost(state.model)[0]
    return SparseFit(basis, state, level, scale, noise, max(residual - noise, 0.0), cost)


def _no_variation() -> ValueError:
    return ValueError("The curves are all the same, so they have no components. Check the data.")


class _Search:
    """The standardised visits in the current basis, which is refined whenever a fit fills it."""

    def __init__(
        self,
        visits: Visits,
        weights: Array,
        periodic: bool,
        penalty: Penalty,
        knots: Array | None,
        least_rank: int,
    ) -> None:
        self._visits, self._weights, self._penalty = visits, weights, penalty
        self._points = np.unique(visits.points)
        self._finest = 0 if knots is not None else min(max(len(self._points), 12), FINEST)
        if knots is None:
            pieces = min(first_resolution(weights @ visits.counts, weights.sum()), self._finest)
            pieces = max(pieces, min(2 * least_rank, FINEST))
            self._use(basis_for(self._points, pieces, degree_for(penalty), periodic))
        else:
            self._use(SplineBasis(knots, degree_for(penalty), periodic))

    def blank(self) -> Parameters:
        size = self.likelihood.basis.size
        return Parameters(np.zeros(size), np.zeros((0, size)), 1.0)

    def settle(self, model: Parameters, least_residual: float, known: int = -1) -> State:
        """The best model near this one, at a resolution that holds it."""
        while True:
            state = descend(model, self.likelihood, self._geometry, least_residual, known)
            coarse = self.likelihood.basis
            pieces = len(coarse.breaks) - 1
            if (
                len(state.variances) <= known
                or pieces >= self._finest
                or not self._fills_basis(state)
            ):
                return state
            pieces, known = min(2 * pieces, self._finest), -1
            self._use(fine := basis_for(self._points, pieces, coarse.degree, coarse.periodic))
            nodes = fine.quadrature(fine.degree + 1)[0]
            values = coarse.design(nodes) @ np.vstack([state.model.mean, state.model.loadings]).T
            rows = np.linalg.lstsq(fine.design(nodes).toarray(), values, rcond=None)[0].T
            model = Parameters(rows[0], rows[1:], state.model.residual)

    def grow(self, state: State, least_rank: int, least_residual: float) -> State:
        """Add loadings until some of them are noise, or are too small to matter."""
        most = min(max(_MOST_RANK, least_rank), len(self._visits) - 1, len(self._points))
        while True:
            model, rank = state.model, len(state.variances)
            wanted = max(_FIRST_RANK, state.distinct + max(state.distinct // 2, 1))
            added = min(wanted, most, self.likelihood.basis.size) - rank
            if added <= 0:
                return state
            loadings = np.vstack([model.loadings, self._openings(state, added)])
            residual = max(model.residual / (1 if rank else 2), least_residual)
            before, state = (
                state,
                self.settle(Parameters(model.mean, loadings, residual), least_residual, rank),
            )
            if len(state.variances) <= rank and self.likelihood.basis.size == len(model.mean):
                return before
            if state.distinct <= before.distinct:
                return state
            small = state.variances[state.distinct - 1] < _LEAST_COMPONENT * state.variances.sum()
            if small and state.distinct >= least_rank:
                return state

    def _use(self, basis: SplineBasis) -> None:
        self.likelihood = Likelihood(self._visits, self._weights, basis)
        self._geometry = Geometry.of(basis, self._penalty)

    def _fills_basis(self, state: State) -> bool:
        """Whether the roughest shapes hold detail that is both real and large enough to matter."""
        information = state.information
        rough = slice(-len(information.shapes) // 3, None)
        detail = information.multiples(state.model)[:, rough] @ information.shapes[:, rough].T
        energies = np.einsum("kp,kp->k", detail @ self._geometry.gram, detail)
        least = _LEAST_DETAIL * np.append(
            state.variances.sum() or state.model.residual, state.variances
        )
        return bool(((state.kept[:, rough].mean(axis=1) > 0.25) & (energies > least)).any())

    def _openings(self, state: State, count: int) -> Array:
        """Loadings (count, size) along which the subjects pull hardest for more variance.

        A smooth direction stands out best among few shapes, so several resolutions compete.
        """
        n_subjects, shapes = self.likelihood.n_subjects, state.information.shapes
        norms = np.einsum("pj,pj->j", self._geometry.gram @ shapes, shapes)
        # The second term keeps shapes that the data hardly sees from being blown up.
        scales = (state.information.precisions[0] + n_subjects * norms / 10) ** -0.5
        pulls = state.information.pulls * np.outer(scales, scales)
        sizes = np.unique(np.minimum(10 * 2 ** np.arange(7), len(pulls)))
        edges = (1 + np.sqrt(sizes / n_subjects)) ** 2 - 1
        openings = np.zeros((count, len(pulls)))
        for opening in openings:
            views = [np.linalg.eigh(pulls[:size, :size]) for size in sizes]
            values, vectors = views[np.argmax([values[-1] - 1 for values, _ in views] / edges)]
            opening[: len(values)] = vectors[:, -1]
            away = np.eye(len(pulls)) - np.outer(opening, opening)
            pulls = away @ pulls @ away
            opening *= np.sqrt(n_subjects * max(values[-1] - 1, 0.1))
        return (openings * scales) @ shapes.T
