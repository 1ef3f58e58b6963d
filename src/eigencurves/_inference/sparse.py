"""Intervals and bands for a sparse fit, from draws of the error in its loadings."""

import numpy as np

from eigencurves._inference.bands import (
    ErrorTerms,
    Multipliers,
    band,
    build_bands,
    log_interval,
    pointwise_critical,
    share_interval,
)
from eigencurves._inference.result import Inference
from eigencurves._moments.sparse.fit import SparseFit
from eigencurves._moments.sparse.likelihood import Likelihood, Parameters, Whitened
from eigencurves._solver.components import Components
from eigencurves._solver.covariance import HalfSmoother
from eigencurves._solver.ties import tied_pairs
from eigencurves._spaces.splines import scale_rows
from eigencurves.base import Array, Interval

# The bands allow for functions with this many times the variance that the evidence chose, so that
# they hold the bias of smoothing as well as the sampling error.
_ALLOWANCE = 6.0


def sparse_intervals(
    fit: SparseFit,
    likelihood: Likelihood,
    smoother: HalfSmoother,
    fitted: Components,
    level: float,
    rng: np.random.Generator,
) -> Inference:
    """Intervals on the unit axis for the components at the `smoother`'s α, signed like `fitted`."""
    space, count = smoother.space, len(fitted.values)
    model = fit.extended(count)
    root = _error_root(fit, model, likelihood)
    to_space = space.read(fit.scale * fit.basis.design(space.grid.points).toarray().T)
    loadings, smoothed = model.loadings @ to_space, smoother(to_space)
    left, singular, directions = np.linalg.svd(smoother(loadings), full_matrices=False)
    eigenvalues, shapes = singular**2, smoother.back(directions[:count])
    norms = np.linalg.norm(shapes, axis=1) * np.sign(
        (space.values(shapes) * fitted.duals).sum(axis=1)
    )
    values = space.values(shapes / norms[:, None])
    # Each row of the root is one independent error, and everything below is linear in it.
    turned = left.T @ root
    within = turned @ (smoothed @ directions.T) * singular[:, None]
    on_eigenvalues = 2 * np.einsum("dkk->dk", within)
    bands, multipliers, freedom = [], Multipliers(rng), likelihood.n_subjects - 1
    for k in range(count):
        gaps = np.where(np.arange(len(singular)) == k, np.inf, eigenvalues[k] - eigenvalues)
        inside = (within[:, k] + within[:, :, k]) / gaps - within[:, k] / eigenvalues[k]
        moves = (
            smoother.back(turned[:, k] @ smoothed / singular[k] + inside @ directions) / norms[k]
        )
        moves -= np.outer(moves @ shapes[k], shapes[k]) / norms[k] ** 2
        bands.append(build_bands(ErrorTerms(space.values(moves), freedom), multipliers))
    at_a_point = pointwise_critical(level, freedom)

    span = np.linalg.qr(shapes.T)[0]
    explained = np.square(loadings @ span).sum(axis=0)
    total = np.square(loadings).sum() + fit.beyond
    on_explained = 2 * (root @ (to_space @ span) * (loadings @ span)).sum(axis=1)
    on_total = 2 * np.einsum("dkp,kp->d", root, loadings @ to_space.T)
    on_shares = (on_explained - np.outer(on_total, explained / total)) / total
    # How the residual variance splits into noise and detail is known only roughly.
    doubt = np.hypot(fit.beyond, (fit.beyond + fit.noise) / likelihood.n_subjects**0.5) / 3
    share_errors = np.hypot(np.linalg.norm(on_shares, axis=0), explained * doubt / total**2)
    margins = at_a_point * np.linalg.norm(on_eigenvalues, axis=0)
    gap_errors = np.linalg.norm(np.diff(on_eigenvalues), axis=0)
    return Inference(
        space.grid.points,
        level,
        _variance_interval(eigenvalues[:count], margins[:count], fit.state.distinct),
        share_interval(explained / total, at_a_point * share_errors),
        band(values, np.array([each.pointwise(level) for each in bands])),
        band(values, np.array([each.simultaneous(level) for each in bands])),
        tied_pairs(eigenvalues[: count + 1], gap_errors[:count]),
    )


def _variance_interval(estimate: Array, margins: Array, distinct: int) -> Interval:
    """On the log scale, but reaching zero for components that cannot be told from noise."""
    real, usual = np.arange(len(estimate)) < distinct, log_interval(estimate, margins)
    upper = np.where(real, usual.upper, (estimate + margins / 2) ** 2 / estimate)
    return Interval(estimate, np.where(real, usual.lower, 0.0), upper)


def _error_root(fit: SparseFit, model: Parameters, likelihood: Likelihood) -> Array:
    """Independent errors (draws, rank, size) in the loadings' coefficients, which sum to theirs.

    With H the penalised information, J the scatter of the subjects' own gradients and P the
    penalty, their covariance is H⁻¹(J + P)H⁻¹, which does not need the curves to be Gaussian.
    """
    rank, geometry = len(model.loadings), fit.state.geometry
    priors = _allowed_variances(fit, rank)
    used = (priors * geometry.squares > 0.01 * model.residual).any(axis=0)
    shapes, priors = geometry.shapes[:, used], priors[:, used]
    information = scatter = np.zeros((priors.size + 1, priors.size + 1))
    for some in likelihood.whitened(model):
        more, gradients = _information(some, model, shapes, fit)
        information, scatter = (
            information + more,
            scatter + (gradients.T * some.weights) @ gradients,
        )
    penalty = np.diag(np.append(1 / priors, 1e-6))
    scales = (information.diagonal() + penalty.diagonal()) ** -0.5
    scaling = np.outer(scales, scales)
    values, vectors = np.linalg.eigh((scatter + penalty) * scaling)
    curvature = (information + penalty) * scaling + 1e-10 * np.eye(len(scales))
    root = np.linalg.solve(curvature, vectors * np.sqrt(np.maximum(values, 0.0))).T * scales
    return root[:, :-1].reshape(-1, *priors.shape) @ shapes.T


def _allowed_variances(fit: SparseFit, rank: int) -> Array:
    """The variances (rank, size) of the multiples that the bands allow for. Each loading may be as
    rough as the fitted one, to a finer resolution; those that were added, as rough as any."""
    priors = fit.state.priors[1:] if len(fit.state.variances) else fit.state.priors
    falling = np.maximum.accumulate(priors[:, ::-1], axis=1)[:, ::-1]
    places = np.arange(priors.shape[1])
    allowed = _ALLOWANCE * falling[:, np.maximum(np.minimum(places - 3, places * 2 // 3), 0)]
    return np.vstack([allowed, np.tile(allowed.max(axis=0), (rank - len(allowed), 1))])


def _information(
    some: Whitened, model: Parameters, shapes: Array, fit: SparseFit
) -> tuple[Array, Array]:
    """Fisher's information (d, d) and each subject's gradient (n, d), on the loadings' multiples
    of `shapes` and then the logarithm of the residual variance."""
    (rank, _), size, visits = model.loadings.shape, shapes.shape[1], some.visits
    design = fit.basis.design(visits.points)
    reach = some.reach @ shapes
    images = some.doubt @ reach
    weighted = images * some.weights[:, None, None]
    flat = weighted.reshape(len(visits), -1).T @ images.reshape(len(visits), -1)
    blocks = flat.reshape(rank, size, rank, size).transpose(2, 1, 0, 3).copy()
    for k, other in zip(*np.triu_indices(rank), strict=True):
        reliable = float(k == other) - some.doubt[:, k, other]
        pooled = design.T @ scale_rows(design, (reliable * some.weights)[visits.owners])
        taken = (weighted * reliable[:, None, None]).reshape(-1, size).T @ reach.reshape(-1, size)
        blocks[k, :, other] += shapes.T @ (pooled @ shapes) / model.residual - taken
        blocks[other, :, k] = blocks[k, :, other].T
    spare = visits.counts - rank
    crossed = (some.doubt @ weighted).sum(axis=0).reshape(-1, 1)
    own = some.weights @ (spare + np.square(some.doubt).sum(axis=(1, 2))) / 2
    information = np.block([[blocks.reshape(rank * size, -1), crossed], [crossed.T, own]])

    fitted = design @ model.mean + (design @ model.loadings.T * some.scores[visits.owners]).sum(
        axis=1
    )
    squares = np.bincount(visits.owners, (visits.values - fitted) ** 2) / model.residual
    on_residual = (squares - spare - np.einsum("ikk->i", some.doubt)) / 2
    on_loadings = some.scores[:, :, None] * (some.pulls @ shapes)[:, None] - images
    return information, np.column_stack([on_loadings.reshape(len(visits), -1), on_residual])
