"""The penalised reduced-rank mixed model, with its rank and resolution grown to suit the data."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from eigencurves._moments.sparse.descent import LEAST_VARIANCE, State, descend, restore_sizes
from eigencurves._moments.sparse.design import (
    FINEST,
    basis_for,
    first_resolution,
    in_order,
    require_identified,
)
from eigencurves._moments.sparse.likelihood import Likelihood, Parameters
from eigencurves._moments.sparse.remainder import hides_detail, white_share
from eigencurves._moments.sparse.smoothing import Geometry
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.splines import Functions, SplineBasis, degree_for
from eigencurves.base import Array, Penalty
from eigencurves.inputs.forms import Visits, no_variation

_FIRST_RANK = 4
_MOST_RANK = 24
# A gain in log-likelihood that is no accident of smoothing or convergence.
_BETTER = 5.0
# Shares of variance too small to be worth a finer basis, and a higher rank.
_LEAST_DETAIL = 3e-4
_LEAST_COMPONENT = 4e-3


@dataclass(frozen=True, eq=False)
class SparseFit:
    """A fit on the unit axis. Its `state` describes (values − `level`) / `scale`.

    A measurement is the mean, plus the loadings times standard normal scores, plus variation of
    the curve that has the variance `beyond` at any point, plus white `noise`.
    """

    basis: SplineBasis
    state: State
    level: float
    scale: float
    noise: float
    beyond: float

    def mean(self, points: Array) -> Array:
        """The mean curve, (points,)."""
        return self.level + self._at(self.state.model.mean[None], points)[0]

    def loadings(self, points: Array, least_rank: int = 0) -> Array:
        """The factor (rank, points) of the noise-free covariance, with orthogonal rows."""
        return self._at(self.extended(least_rank).loadings, points)

    def errors(self, points: Array) -> Array:
        """A factor (size, points) of what the errors of the mean and loadings add to a curve."""
        return self._at(self._errors(), points)

    def extended(self, rank: int) -> Parameters:
        """The model with `rank` loadings at least, unless it fits exactly. Those that the data does
        not show are the variation that it can least rule out."""
        model, variances = self.state.model, self.state.variances
        if rank <= len(variances) or self.state.is_exact:
            return model
        gram, errors = self.basis.gram(), self._errors()
        errors -= (errors @ (gram @ model.loadings.T) / variances) @ model.loadings
        sizes, turn = np.linalg.eigh(errors @ (gram @ errors.T))
        shrink = min(variances.min(initial=np.inf) / sizes[-1] / 2, 1.0) ** 0.5
        added = shrink * turn.T[::-1][: rank - len(variances)] @ errors
        return replace(model, loadings=np.vstack([model.loadings, added]))

    def _errors(self) -> Array:
        errors = self.state.errors.reshape(-1, self.basis.size)
        return np.linalg.qr(errors, mode="r") @ self.state.geometry.shapes.T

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
        raise no_variation()
    visits = replace(visits, values=(visits.values - level) / scale)
    search = _Search(visits, weights, axis.periodic, penalty, knots, least_rank)
    state = search.settle(search.blank(), LEAST_VARIANCE)
    if state.model.residual < 10 * LEAST_VARIANCE:
        raise no_variation()
    least_residual = max((noise or 0.0) / scale**2, LEAST_VARIANCE)
    state = search.grow(state, least_rank, least_residual)
    while search.misses_detail(state):
        state = search.settle(search.refine(state.model, 3), least_residual)
        state = search.grow(state, least_rank, least_residual)
    state = restore_sizes(state, search.likelihood)
    basis, residual = search.likelihood.basis, state.model.residual * scale**2
    if residual > 1.001 * (noise or 0.0):
        # As in restricted likelihood, the fitted functions have used up some of the values.
        spare = search.likelihood.n_values * state.information.spare
        residual *= spare / max(spare - state.kept.sum(), spare / 2)
    if noise is None:
        noise = residual * white_share(visits, weights, basis, state.model)
    return SparseFit(basis, state, level, scale, noise, max(residual - noise, 0.0))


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
            pieces = min(
                first_resolution(float(weights @ visits.counts), weights.sum()), self._finest
            )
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
            if len(state.variances) <= known or not (self._can_refine and _fills_basis(state)):
                return state
            model, known = self.refine(state.model, 2), -1

    def misses_detail(self, state: State) -> bool:
        """Whether a finer basis is allowed, and would find what this one takes for noise."""
        if not self._can_refine or state.is_exact:
            return False
        scores = np.vstack([some.scores for some in self.likelihood.whitened(state.model)])
        return hides_detail(self._visits, self._weights, self.likelihood.basis, state.model, scores)

    def refine(self, model: Parameters, factor: int) -> Parameters:
        """Move to a basis with `factor` times the pieces, and express the model in it."""
        coarse = self.likelihood.basis
        pieces = min(factor * (len(coarse.breaks) - 1), self._finest)
        self._use(fine := basis_for(self._points, pieces, coarse.degree, coarse.periodic))
        nodes = fine.quadrature(fine.degree + 1)[0]
        values = coarse.design(nodes) @ model.rows.T
        rows = np.linalg.lstsq(fine.design(nodes).toarray(), values, rcond=None)[0].T
        return Parameters(rows[0], rows[1:], model.residual)

    def grow(self, state: State, least_rank: int, least_residual: float) -> State:
        """Add loadings until some of them are noise, or are too small to matter."""
        most = min(max(_MOST_RANK, least_rank), len(self._visits) - 1, len(self._points))
        while True:
            before, model, rank = state, state.model, len(state.variances)
            wanted = max(_FIRST_RANK, state.distinct + max(state.distinct // 2, 1))
            added = min(wanted, most, self.likelihood.basis.size) - rank
            if added <= 0:
                return state
            loadings = np.vstack([model.loadings, _openings(state, added, self._weights.sum())])
            residual = max(model.residual / (1 if rank else 2), least_residual)
            state = self.settle(Parameters(model.mean, loadings, residual), least_residual, rank)
            if len(state.variances) <= rank:
                if state.cost > before.cost - _BETTER and state.geometry is before.geometry:
                    return before
                # The new loadings vanished, but they led the others out of a local optimum.
                state = self.settle(state.model, least_residual)
            freedom = max(state.kept.sum() - before.kept.sum(), 0.0)
            small = state.variances.min(initial=1.0) < _LEAST_COMPONENT * state.variances.sum()
            if before.cost - state.cost < 2 * freedom + _BETTER or (
                small and len(state.variances) >= least_rank
            ):
                return state

    @property
    def _can_refine(self) -> bool:
        return len(self.likelihood.basis.breaks) - 1 < self._finest

    def _use(self, basis: SplineBasis) -> None:
        vars(self).pop("likelihood", None)  # Two at once would double the peak of memory.
        self.likelihood = Likelihood(self._visits, self._weights, basis)
        self._geometry = Geometry.of(self.likelihood, self._penalty)


def _fills_basis(state: State) -> bool:
    """Whether the roughest shapes hold detail that is both real and large enough to matter."""
    geometry = state.geometry
    rough = slice(-len(geometry.shapes) // 3, None)
    detail = geometry.multiples(state.model)[:, rough] @ geometry.shapes[:, rough].T
    energies = np.einsum("kp,kp->k", detail @ geometry.gram, detail)
    total = state.variances.sum() or state.model.residual
    large = energies > _LEAST_DETAIL * np.maximum(
        [total, *state.variances], _LEAST_COMPONENT * total
    )
    return bool((large & (state.kept[:, rough].mean(axis=1) > 0.25)).any())


def _openings(state: State, count: int, n_subjects: float) -> Array:
    """Loadings (count, size) along which the subjects pull hardest for more variance.

    A smooth direction stands out best among few shapes, so several resolutions compete.
    """
    shapes, information = state.geometry.shapes, state.information
    norms = np.einsum("pj,pj->j", state.geometry.gram @ shapes, shapes)
    # The second term keeps shapes that the data hardly sees from being blown up.
    root = np.linalg.cholesky(information.on_mean + np.diag(n_subjects * norms / 3))
    whitener = solve_triangular(root, np.eye(len(root)), lower=True)
    pulls = whitener @ information.pulls @ whitener.T
    sizes = np.unique(np.minimum(10 * 2 ** np.arange(7), len(pulls)))
    edges = (1 + np.sqrt(sizes / n_subjects)) ** 2 - 1
    openings = np.zeros((count, len(pulls)))
    for opening in openings:
        views = [np.linalg.eigh(pulls[:size, :size]) for size in sizes]
        values, vectors = views[np.argmax([values[-1] - 1 for values, _ in views] / edges)]
        opening[: len(values)] = vectors[:, -1]
        away = np.eye(len(pulls)) - np.outer(opening, opening)
        pulls = away @ pulls @ away
        opening *= np.sqrt(n_subjects * max(values[-1] - 1, 0.1) / 2)
    return openings @ whitener @ shapes.T
