"""Regression of a number on half-smoothed component scores, shrunk by marginal likelihood.

In y = zᵀγ + (β, x) + ε, the prior of β has the precision λ(·, ·)_α/σ², so the slope on a component
of variance l is shrunk by l/(l + λ). Fits along α and λ are averaged by their probability.
This is ridge regression (Hoerl and Kennard 1970) under Bayesian model averaging (Hoeting, Madigan,
Raftery and Volinsky 1999). The envelope of `regress_locally` is this package's own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from eigencurves._moments.scatter import Scatter
from eigencurves._regression.paired import Paired
from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.covariance import HalfSmoother
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import build_space, cutoff, resolution_for, space_for
from eigencurves._spaces.space import Space
from eigencurves._spaces.splines import Functions, degree_for
from eigencurves.base import EPSILON, Array, Indices, Penalty

# The values of λ, as shares of the largest variance.
_RIDGES = 10.0 ** np.arange(-18, 3, 0.2)
# An α whose probability is this far below the best one's, in logarithms, is forgotten.
_OCCAM_WINDOW = 8.0
# The roughest α are left out, up to this much probability. They hardly move the estimate, but
# would set the width of the bands.
_ROUGH_TAIL = 0.1
_ENVELOPE_WIDTH = 0.08
_ENVELOPE_FLOOR = 0.05
# An envelope of that width is about five parameters, fitted to the same y. It pays for them.
_ENVELOPE_PRICE = 5.0

# Turns the coordinates (count, size) of functions on a path into what is wanted of them.
View = Callable[["RidgePath", Array], Array]


@dataclass(frozen=True, eq=False)
class RidgePath:
    """The fits at one α, for L values of λ, `ridges`, which is 0 for a fixed number of components.

    `directions` (k, size) are the half-smoothed components, with the sums of squared scores
    `variances` (k,) and the least-squares `slopes` (k,). Each fit has an estimate of σ² in `errors`
    (L,), and the logarithm of its probability, up to a constant, in `log_evidence` (L,). With
    an `envelope`, every function is multiplied by the exponential of that.
    """

    smoother: HalfSmoother
    directions: Array
    variances: Array
    slopes: Array
    ridges: Array
    errors: Array
    log_evidence: Array
    envelope: Functions | None = None

    @property
    def kept(self) -> Array:
        """The share of each slope that each fit keeps, (L, k)."""
        return self.variances / (self.variances + self.ridges[:, None])

    def values(self, coordinates: Array, points: Array) -> Array:
        """Functions at `points`, (count, points)."""
        return self.smoother.space.functions(coordinates)(points) * self._scales(points)

    def duals(self, coordinates: Array) -> Array:
        """The weights (count, m) that integrate a curve against each function."""
        space = self.smoother.space
        return space.duals(coordinates) * self._scales(space.grid.points)

    def _scales(self, points: Array) -> Array | float:
        return 1.0 if self.envelope is None else np.exp(self.envelope(points)[0])

    def mean(self, shares: Array) -> Array:
        """The coordinates (1, size) of the sum of these `shares` (L,) of the fits."""
        return self.smoother.back((shares @ self.kept * self.slopes)[None] @ self.directions)

    def draws(self, counts: Indices, rng: np.random.Generator) -> Array:
        """The coordinates of so many posterior draws from each fit, (sum of `counts`, size)."""
        fits = np.repeat(np.arange(len(counts)), counts)
        kept, ridges = self.kept[fits], self.ridges[fits, None]
        sigma = np.sqrt(self.errors[fits, None])
        white = rng.standard_normal((len(fits), self.directions.shape[1]))
        seen = white @ self.directions.T
        # Where the curves do not vary, β is as uncertain as its prior.
        prior = sigma / np.sqrt(np.where(ridges > 0, ridges, np.inf))
        along = kept * self.slopes + (sigma * np.sqrt(kept / self.variances) - prior) * seen
        return self.smoother.back(along @ self.directions + prior * white)


@dataclass(frozen=True, eq=False)
class ModelAverage:
    """The posterior, as a mixture over the `paths` that matter.

    Given the duals d of β, γ has the mean `plain - overlap @ d`, with `plain` (q,) and `overlap`
    (q, m), and the covariance σ²·`root.T @ root`. `freedom` is the number of curves less q.
    """

    paths: list[RidgePath]
    plain: Array
    overlap: Array
    root: Array
    freedom: float

    @property
    def alpha(self) -> float:
        """The most probable α."""
        return self.paths[self.probabilities.sum(axis=1).argmax()].smoother.alpha

    @cached_property
    def probabilities(self) -> Array:
        """Of each fit, (paths, L)."""
        return softmax([path.log_evidence for path in self.paths])

    @property
    def error_variance(self) -> float:
        return float(np.vdot(self.probabilities, [path.errors for path in self.paths]))

    @property
    def effective_components(self) -> float:
        """The degrees of freedom that β uses."""
        return float(np.vdot(self.probabilities, [path.kept.sum(axis=1) for path in self.paths]))

    def mean(self, view: View) -> Array:
        """A `view` of the estimate of β."""
        pairs = zip(self.paths, self.probabilities, strict=True)
        return np.sum([view(path, path.mean(each))[0] for path, each in pairs], 0)

    def draws(self, view: View, count: int, rng: np.random.Generator) -> Array:
        """A `view` of `count` draws of β, with σ² at each fit's estimate."""
        # Each fit gets its share of the draws exactly, which leaves less to chance.
        ends = np.round(self.probabilities.cumsum() * count).astype(np.intp)
        counts = np.diff(ends, prepend=0).reshape(self.probabilities.shape)
        pairs = [pair for pair in zip(self.paths, counts, strict=True) if pair[1].any()]
        return np.vstack([view(path, path.draws(each, rng)) for path, each in pairs])

    def covariate_errors(self, count: int, rng: np.random.Generator) -> Array:
        """The standard errors of γ, (q,), from `count` draws of β."""
        moves = self.draws(self.linear, count, rng) - self.mean(self.linear)
        from_beta = (moves[:, -len(self.plain) :] ** 2).mean(axis=0)
        return np.sqrt(from_beta + self.error_variance * (self.root**2).sum(axis=0))

    def linear(self, path: RidgePath, coordinates: Array) -> Array:
        """The `View` of β as weights (count, m + q) on a curve's values and on z, less `plain`."""
        duals = path.duals(coordinates)
        return np.hstack([duals, -duals @ self.overlap.T])


def smoothers_for(
    grid: Grid, penalty: Penalty, alpha: float | None, least: int, finest: float
) -> Iterator[HalfSmoother]:
    """The half-smoother at `alpha`, or for None at each α worth trying, in a space that suits it
    and has a resolution from `least` to `finest`."""
    if alpha == 0:
        yield HalfSmoother(space_for(grid, penalty, 0.0), 0.0)
        return
    top = min(grid.basis(degree_for(penalty), finest).top_frequency, 50 * len(grid.points))
    # Each step doubles the cut-off frequency, until nothing on the grid is smoothed.
    cutoffs = 1.5 * 2.0 ** np.arange(np.log2(top) + 1)
    space: Space | None = None
    for each in cutoffs ** (-2 * penalty_order(penalty)) if alpha is None else [alpha]:
        resolution = min(max(resolution_for(each, penalty), least), finest)
        space = build_space(grid, penalty, resolution, space)
        yield HalfSmoother(space, float(each))


def regress_locally(
    data: Paired, n_curves: float, smoothers: Iterable[HalfSmoother]
) -> ModelAverage:
    """`regress`, averaged with a second fit whose prior follows the local size of the first β.

    When a few stretches of the axis hold the information, as in a spectrum, one λ shrinks too
    much there and too little elsewhere.
    """
    tried = list(smoothers)
    first, grid = regress(data, n_curves, tried), tried[0].space.grid
    envelope = _envelope(grid, first.mean(lambda path, rows: path.values(rows, grid.points)))
    last = np.searchsorted(first.probabilities.sum(axis=1).cumsum(), 1 - _ROUGH_TAIL)
    kept = tried[: tried.index(first.paths[last].smoother) + 1]
    scaled = replace(data, curves=data.curves * np.exp(envelope(grid.points)))
    local = [
        replace(path, envelope=envelope, log_evidence=path.log_evidence - _ENVELOPE_PRICE)
        for path in regress(scaled, n_curves, kept).paths
    ]
    return replace(first, paths=_plausible(first.paths[: last + 1] + local))


def _plausible(paths: list[RidgePath]) -> list[RidgePath]:
    best = max(path.log_evidence.max() for path in paths)
    return [path for path in paths if path.log_evidence.max() >= best - _OCCAM_WINDOW]


def _envelope(grid: Grid, beta: Array) -> Functions:
    """The logarithm of the local mean of `beta`² (m,), as a share of its overall mean."""
    nodes = Grid(np.linspace(0, 1, 25, endpoint=not grid.periodic), grid.periodic)
    distances = nodes.points[:, None] - grid.points
    if grid.periodic:
        distances -= distances.round()
    kernel = np.exp(-0.5 * (distances / _ENVELOPE_WIDTH) ** 2) * grid.weights
    local = kernel @ beta**2 / kernel.sum(axis=1)
    return nodes.interpolate(np.log(local / (local.mean() or 1.0) + _ENVELOPE_FLOOR)[None])


def regress(
    data: Paired, n_curves: float, smoothers: Iterable[HalfSmoother], count: int | None = None
) -> ModelAverage:
    """Regress the last of `data.numbers` on the others, which are z, and on the curves.

    A `count` takes just so many components, unshrunk.
    """
    covariates, target = data.numbers[:, :-1], data.numbers[:, -1]
    left, singular, right = np.linalg.svd(covariates, full_matrices=False)
    rank = int((singular > 1e-7 * singular[0]).sum())
    span, root = left[:, :rank], right[:rank] / singular[:rank, None]
    freedom = n_curves - rank
    if freedom < 1e-6 + (count or 0):
        raise ValueError(
            f"{n_curves:g} curves are too few for an intercept, {rank - 1} covariate terms and "
            f"{count or 1} components. Add curves, or use fewer covariates or components."
        )
    paths: list[RidgePath] = []
    for smoother in smoothers:
        paths = _plausible([*paths, _path(smoother, data.curves, span, target, freedom, count)])
    if not np.isfinite(paths[0].log_evidence).any():
        raise ValueError(
            f"The curves vary in fewer than {count or 1} directions that the covariates leave "
            "unexplained. Ask for fewer components, lower `alpha`, or drop covariates."
        )
    inverse = root.T @ span.T
    return ModelAverage(paths, inverse @ target, inverse @ data.curves, root, freedom)


def _path(
    smoother: HalfSmoother,
    curves: Array,
    span: Array,
    target: Array,
    freedom: float,
    count: int | None,
) -> RidgePath:
    """The fits at one α, after taking out the orthonormal columns of `span`."""
    smoothed = smoother(smoother.space.read(curves))
    floor = NEGLIGIBLE * np.einsum("ij,ij->", smoothed, smoothed)
    if count is not None:
        leading = Scatter.of(smoothed).leading(count)[1]
        smoothed = smoothed @ leading.T @ leading
    smoothed = smoothed - span @ (span.T @ smoothed)
    target = target - span @ (span.T @ target)
    variances, directions, scores = _spectrum(smoothed, count or min(smoothed.shape), floor)
    slopes = target @ scores / variances
    # The target has unit variance, so this keeps an exact fit's logarithm finite.
    unexplained = np.square(target - scores @ slopes).sum() + freedom * EPSILON**2
    if len(variances) < (count or 1):
        ridges, errors, log_evidence = np.zeros(1), np.ones(1), np.full(1, -np.inf)
    elif count is not None:
        ridges, errors = np.zeros(1), np.array([unexplained / (freedom - count)])
        log_evidence = -freedom / 2 * np.log(errors)
    else:
        ridges = variances[0] * _RIDGES
        lost = ridges[:, None] / (variances + ridges[:, None])
        errors = (unexplained + lost @ (variances * slopes**2)) / freedom
        log_evidence = (np.log(lost).sum(axis=1) - freedom * np.log(errors)) / 2
        log_evidence += _log_prior(lost, freedom)
    if smoother.alpha > 0:
        # Noise in the curves can stand in for ε, so the likelihood alone is flat towards rough
        # fits. Each doubling of the cut-off frequency is taken as half as likely.
        log_evidence -= np.log(cutoff(smoother.alpha, smoother.space.penalty))
    return RidgePath(smoother, directions, variances, slopes, ridges, errors, log_evidence)


def _spectrum(rows: Array, count: int, floor: float) -> tuple[Array, Array, Array]:
    """Up to `count` principal sums of squares over `floor`, their directions and their scores."""
    is_wide = rows.shape[1] > 2 * len(rows)
    variances, vectors = Scatter.of(rows.T if is_wide else rows).leading(count)
    variances, vectors = variances[variances > floor], vectors[variances > floor]
    if not is_wide:
        return variances, vectors, rows @ vectors.T
    # Starting from the scores spares a long grid most of the work.
    roots = np.sqrt(variances)
    return variances, vectors / roots[:, None] @ rows, vectors.T * roots


def _log_prior(lost: Array, freedom: float) -> Array:
    """Jeffreys' prior on log λ, (L,). It vanishes where λ no longer changes the fit, so the ends
    of the search do not matter."""
    mean = (1 - lost).sum(axis=1) / freedom
    spread = ((1 - lost - mean[:, None]) ** 2).sum(axis=1)
    spread += max(freedom - lost.shape[1], 0) * mean**2
    density = np.sqrt(spread) + EPSILON
    return np.log(density / density.sum())
