"""The working model that fills gaps: a few factors on the grid, and a white remainder."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from eigencurves._moments.scatter import Scatter
from eigencurves._sources.source import Chunk, Chunks, InMemory, reduce_in_pieces
from eigencurves._spaces.grid import Grid
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Gridded, no_variation, require_finite, require_measurements

_MOST_FACTORS = 16
PILOT_CURVES = 2000
_MOST_ITERATIONS = 100
_TOLERANCE = 2e-4
# The share of the variance that stays with the remainder, however exact the curves are.
LEAST_REMAINDER = 1e-9


@dataclass(frozen=True, eq=False)
class Posterior:
    """What is known of the factors of some curves.

    `residuals` (n, m) are the curves less the mean, zero in the `gaps` (n, m). `factors` (n, r) are
    conditional means. The curves numbered in `partial` have gaps, the conditional `covariances`
    (partial, r, r), and in `unseen`, of that shape, the Gram matrix of the loadings over their
    gaps. The others share `complete_covariance` (r, r).
    """

    residuals: Array
    gaps: csr_array
    factors: Array
    partial: Indices
    covariances: Array
    unseen: Array
    complete_covariance: Array


@dataclass(frozen=True, eq=False)
class FactorModel:
    """Curves are `mean` (m,) + z @ `loadings` (r, m) + white errors of variance `remainder`."""

    mean: Array
    loadings: Array
    remainder: float

    def posterior(self, curves: Array) -> Posterior:
        """Condition on the values of `curves` (n, m) that are not NaN."""
        rank = len(self.loadings)
        residuals = curves - self.mean
        missing = np.isnan(residuals)
        cells = np.flatnonzero(missing)
        residuals[missing] = 0.0
        pointers = np.searchsorted(cells, np.arange(len(curves) + 1) * curves.shape[1])
        gaps = csr_array((np.ones(len(cells)), cells % curves.shape[1], pointers), curves.shape)
        partial = np.flatnonzero(np.diff(pointers))
        unseen = (gaps[partial] @ self._outer_products).reshape(-1, rank, rank)
        precision = self.loadings @ self.loadings.T + self.ridge * np.eye(rank)
        inverse, inverses = np.linalg.inv(precision), np.linalg.inv(precision - unseen)
        loads = residuals @ self.loadings.T
        factors = loads @ inverse
        factors[partial] = (inverses @ loads[partial, :, None])[:, :, 0]
        return Posterior(
            residuals,
            gaps,
            factors,
            partial,
            self.ridge * inverses,
            unseen,
            self.ridge * inverse,
        )

    def fill(self, curves: Array, posterior: Posterior | None = None) -> Array:
        """The curves with each gap at its conditional mean."""
        factors = (posterior or self.posterior(curves)).factors
        return np.where(np.isnan(curves), self.mean + factors @ self.loadings, curves)

    @cached_property
    def ridge(self) -> float:
        """The error variance to condition with. What rough curves have beyond the factors is not
        white: it reaches the size of the weakest factor, and must not be taken for a factor."""
        if len(self.loadings) < _MOST_FACTORS // 2:
            return self.remainder
        return self.remainder + 2 * np.linalg.eigvalsh(self.loadings @ self.loadings.T)[0]

    @cached_property
    def _outer_products(self) -> Array:
        return np.einsum("am,bm->mab", self.loadings, self.loadings).reshape(len(self.mean), -1)


@dataclass(frozen=True, eq=False)
class _Sums:
    """Expected sums for the regression of each column on (1, z): the products of (1, z) over all
    curves (r + 1, r + 1) and over those `missing` each column (m, (r + 1)²), their products with
    the residuals (r + 1, m), and the squared residuals."""

    products: Array
    missing: Array
    crossed: Array
    squares: float

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            *(
                mine + theirs
                for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )


def fit_factor_model(chunks: Chunks, pilot: Array, grid: Grid) -> FactorModel:
    """Maximum likelihood by EM, with one pass over the chunks an iteration.

    Most iterations run on the `pilot` sample, which leaves a few for all of the curves.
    """
    pilot = pilot[(np.abs(pilot) < 1e150).any(axis=1) & ~(np.abs(pilot) >= 1e150).any(axis=1)]
    model = _start(pilot, grid)
    if len(pilot) > PILOT_CURVES // 2:
        model = _iterate(model, InMemory(Gridded(grid.points, pilot)), grid, _TOLERANCE)
        return _iterate(model, chunks, grid, 10 * _TOLERANCE)
    return _iterate(model, chunks, grid, _TOLERANCE)


def _start(pilot: Array, grid: Grid) -> FactorModel:
    """Principal components of the pilot curves, with their gaps bridged by straight lines."""
    seen = ~np.isnan(pilot)
    counts = seen.sum(axis=0)
    mean = np.where(seen, pilot, 0).sum(axis=0)[counts > 0] / counts[counts > 0]
    mean = np.interp(grid.points, grid.points[counts > 0], mean)
    bridged = np.array(
        [
            np.interp(grid.points, grid.points[known], residual[known])
            for residual, known in zip(pilot - mean, seen, strict=True)
        ]
    )
    rank = int(np.clip(np.median(counts) // 3, 1, min(_MOST_FACTORS, len(mean) - 1)))
    scatter = Scatter.of(bridged / np.sqrt(len(pilot)))
    if scatter.trace() <= 1e-30 * mean @ mean:
        raise no_variation()
    variances, directions = scatter.leading(rank)
    remainder = max(scatter.trace() - variances.sum(), 1e-6 * variances[0]) / len(mean)
    return FactorModel(
        mean, np.sqrt(np.maximum(variances, remainder))[:, None] * directions, remainder
    )


def _iterate(model: FactorModel, chunks: Chunks, grid: Grid, tolerance: float) -> FactorModel:
    for _ in range(_MOST_ITERATIONS):
        sums = reduce_in_pieces(chunks, partial(_expect, model=model), _Sums.__add__)
        previous, model = model, _maximise(model, sums, grid)
        # A remainder that is still collapsing would hide faint components, or pass for some.
        if _change(previous, model) < tolerance and model.remainder > 0.9 * previous.remainder:
            break
    return model


def _expect(chunk: Chunk, model: FactorModel) -> _Sums:
    require_finite(chunk.curves)
    posterior = model.posterior(chunk.curves.rows(slice(None)))
    require_measurements(chunk.curves, len(model.mean) - np.diff(posterior.gaps.indptr))
    weights = np.ones(len(chunk.curves)) if chunk.weights is None else chunk.weights
    design = np.column_stack([np.ones(len(weights)), posterior.factors])
    weighted = design * weights[:, None]
    rows = posterior.partial
    covariances = posterior.covariances * weights[rows, None, None]
    products = design.T @ weighted
    products[1:, 1:] += covariances.sum(axis=0)
    products[1:, 1:] += posterior.complete_covariance * (weights.sum() - weights[rows].sum())
    each = weighted[rows, :, None] * design[rows, None, :]
    each[:, 1:, 1:] += covariances
    return _Sums(
        products,
        posterior.gaps[rows].T @ each.reshape(len(rows), products.size),
        weighted.T @ posterior.residuals,
        float(weights @ np.einsum("ij,ij->i", posterior.residuals, posterior.residuals)),
    )


def _maximise(model: FactorModel, sums: _Sums, grid: Grid) -> FactorModel:
    terms = len(sums.products)
    normal = sums.products - sums.missing.reshape(-1, terms, terms)
    counts = normal[:, 0, 0]
    # A column seen in too few curves leans on its neighbours, as if on `terms` more curves.
    weak = counts < min(2 * terms, np.median(counts), counts.max()) - 1e-6 * counts.max()
    weak |= counts < 1e-6 * counts.max()
    estimates = np.empty((terms, len(counts)))
    estimates[:, ~weak] = _regress(normal[~weak], sums.crossed[:, ~weak])
    if weak.any():
        prior = _from_neighbours(estimates[:, ~weak], model.mean, grid, weak)
        stiffened = normal[weak] + terms * np.eye(terms)
        estimates[:, weak] = _regress(stiffened, sums.crossed[:, weak] + terms * prior)
    fitted = np.einsum("am,mab,bm->", estimates, normal, estimates, optimize=True)
    squares = sums.squares - 2 * (estimates * sums.crossed).sum() + fitted
    # Parameter expansion: the factors' own mean and covariance move into the model.
    moments = sums.products / sums.products[0, 0]
    centre = moments[0, 1:]
    root = np.linalg.cholesky(moments[1:, 1:] - np.outer(centre, centre))
    return FactorModel(
        model.mean + estimates[0] + centre @ estimates[1:],
        root.T @ estimates[1:],
        max(squares, LEAST_REMAINDER * sums.squares) / counts.sum(),
    )


def _regress(normal: Array, crossed: Array) -> Array:
    return np.asarray(np.linalg.solve(normal, crossed.T[:, :, None])[:, :, 0].T, dtype=np.float64)


def _from_neighbours(estimates: Array, mean: Array, grid: Grid, weak: NDArray[np.bool_]) -> Array:
    """Interpolate the mean's step and the loadings, going on at most one step past the ends."""
    known, wanted = grid.points[~weak], grid.points[weak]
    level = mean.mean()
    estimates = np.vstack([estimates[0] + (mean[~weak] - level), estimates[1:]])
    if len(known) > 1:
        if not grid.periodic:
            wanted = np.clip(wanted, 2 * known[0] - known[1], 2 * known[-1] - known[-2])
        prior = Grid(known, grid.periodic).interpolate(estimates)(wanted)
    else:
        prior = estimates.repeat(len(wanted), axis=1)
    prior[0] -= mean[weak] - level
    return prior


def _change(before: FactorModel, after: FactorModel) -> float:
    """The relative change of the covariance, in the Frobenius norm."""
    scale = np.abs(after.loadings).max()
    old, new = before.loadings / scale, after.loadings / scale
    own, previous, shared = (
        ((a @ b.T) ** 2).sum() for a, b in [(new, new), (old, old), (new, old)]
    )
    return float(np.sqrt(max(own + previous - 2 * shared, 0.0) / own))
