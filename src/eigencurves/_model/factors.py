"""The law of a curve, and what a curve's own measurements say about the rest of it.

This is the reduced-rank mixed model of James, Hastie and Sugar (2000), with a precision for every
measurement. A curve's own noise is shrunk towards the usual one as in Smyth (2004).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigencurves._sources.batch import Batch
from eigencurves._spaces.axis import OVERHANG
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array, Indices

# A curve's noise and its outlying cells depend on its fit, and the reverse. They settle quickly.
_REWEIGHTINGS = 3
# A squared shift of a curve's scores, in their own standard errors, that is not worth making.
_AT_REST = 0.02
# Curves without noise are given this share of their variance, which keeps every solve regular.
LEAST_NOISE = 1e-10


@dataclass(frozen=True, eq=False)
class Posterior:
    """The `factors` (F, p) of a `batch` have scores with `means` (n, F) and covariances RᵀR, for
    lower triangular `roots` (n, F, F). Each cell has a residual about the fitted curve, and a
    precision that is zero in a gap, both (n, c). A curve's noise variance is the usual one times
    its `noise_scales` (n,). Curves that share their precisions have one row of those and of R.
    """

    batch: Batch
    factors: Array
    means: Array
    roots: Array
    residuals: Array
    precisions: Array
    noise_scales: Array

    @staticmethod
    def of(
        batch: Batch, factors: Array, centred: Array, variances: Array, scales: Array | None = None
    ) -> "Posterior":
        """Given `centred` cells whose independent errors have these `variances`."""
        precisions = batch.seen / variances
        information = batch.grams(precisions, factors)
        diagonals = np.einsum("nkk->nk", information)
        diagonals += 1 + 1e-14 * diagonals
        roots = _inverse_roots(information)
        loads = roots @ batch.products(precisions * centred, factors)[:, :, None]
        means = (loads.swapaxes(1, 2) @ roots)[:, 0]
        residuals = centred - batch.combine(means, factors)
        scales = np.ones(len(batch)) if scales is None else scales
        return Posterior(batch, factors, means, roots, residuals, precisions, scales)

    @cached_property
    def covariances(self) -> Array:
        return np.ascontiguousarray(self.roots.swapaxes(1, 2)) @ self.roots

    @cached_property
    def errors(self) -> "CellErrors":
        own = self.precisions * self.batch.variances(self.covariances, self.factors)
        leverages = np.clip(own, 0.0, 1 - 1e-6)
        return CellErrors(self.residuals, self.precisions, leverages, self.noise_scales)


@dataclass(frozen=True, eq=False)
class CellErrors:
    """What a `Posterior` says of the noise, with the `leverages` (n, c) of cells on their fit."""

    residuals: Array
    precisions: Array
    leverages: Array
    noise_scales: Array

    @cached_property
    def sums(self) -> tuple[Array, Array]:
        """Each curve's sum of squared standardised residuals, and its degrees of freedom, (n,)."""
        squares = np.einsum("nc,nc->n", self.precisions * self.residuals, self.residuals)
        return squares, np.count_nonzero(self.precisions, axis=1) - self.leverages.sum(axis=1)


@dataclass(frozen=True, eq=False)
class FactorModel:
    """A value is mean(t) + factors(t)·z + remainder + noise, on the unit axis.

    z is standard normal. The factors are the `loadings`, which were learnt; the waves of a
    stationary process of fine `detail`; and the `errors` of the fit, which act on a new curve as
    further variation. What the detail and the errors have beyond their factors is taken as white.
    Its variances, `remainder` and `error_variance`, and that of a usual curve's `noise`, are given
    at the `nodes`. `unshown` (b, b) is from 0 to 1 for each two of the `stretches`, as many or no
    fitted curves were seen in both.

    A curve's own noise variance is the usual one times a scaled inverse χ² with `noise_freedom`,
    but no less than the `least_scale`. A cell further than `outlier_limit` standard deviations from
    what the others predict counts as just so noisy that it lies at that limit. `freedom` is that of
    the fit, for Student's quantiles.
    """

    mean: Functions
    loadings: Functions
    detail: Functions
    errors: Functions
    nodes: Array
    remainder: Array
    error_variance: Array
    noise: Array
    unshown: Array
    least_scale: float
    noise_freedom: float
    outlier_limit: float
    freedom: float

    @property
    def rank(self) -> int:
        return len(self.loadings)

    @property
    def n_factors(self) -> int:
        return self.rank + len(self.detail) + len(self.errors)

    @cached_property
    def population(self) -> "FactorModel":
        """The estimate of the curves' own law, without the errors of the fit."""
        return replace(self, errors=self.errors[:0], error_variance=0 * self.nodes)

    def in_units(self, level: float, scale: float) -> "FactorModel":
        """The model of `level` plus `scale` times the values."""
        return replace(
            self,
            mean=replace(self.mean, coefficients=level + scale * self.mean.coefficients),
            loadings=self.loadings.mixed(scale * np.eye(self.rank)),
            detail=self.detail.mixed(scale * np.eye(len(self.detail))),
            errors=self.errors.mixed(scale * np.eye(len(self.errors))),
            remainder=scale**2 * self.remainder,
            error_variance=scale**2 * self.error_variance,
            noise=scale**2 * self.noise,
        )

    def mean_at(self, points: Array, derivative: int = 0) -> Array:
        return self._evaluate(self.mean, points, derivative)[0]

    def factors(self, points: Array, derivative: int = 0) -> Array:
        """(F, points), with the loadings first."""
        groups = self.loadings, *(each for each in (self.detail, self.errors) if len(each))
        return np.vstack([self._evaluate(each, points, derivative) for each in groups])

    def _evaluate(self, functions: Functions, points: Array, derivative: int) -> Array:
        """Some of the splines, or a derivative along the unit axis, (count, points)."""
        places = self.places(points)
        if not derivative or functions.basis.periodic:
            return functions(places, derivative)
        # Splines go on straight, but a curve does not stop bending where the measurements end.
        held = places.clip(*functions.basis.breaks[[0, -1]])
        values, slopes = functions(held, derivative), slopes_of_compression(points)
        # Where the axis is a logarithm, d/dt = slope·D and slope′ = −bend·slope², so the n-th
        # derivative is slopeⁿ·D·(D − bend)···(D − (n − 1)·bend).
        bends = np.sign(points) * (slopes < 1) / OVERHANG
        for lower, multiple in enumerate(np.poly(np.arange(derivative))[1:-1], 1):
            values += multiple * bends**lower * functions(held, derivative - lower)
        return values * slopes**derivative

    def variances(self, points: Array) -> tuple[Array, Array]:
        """Those of all that is white in a curve, and of the usual noise, each (points,)."""
        places = self.among_nodes(points)
        white = np.interp(places, self.nodes, self.remainder + self.error_variance)
        return white, np.interp(places, self.nodes, self.noise)

    def among_nodes(self, points: Array) -> Array:
        """`places`, moved into the period that the nodes span if there is one."""
        places, start = self.places(points), self.nodes[0]
        return start + (places - start) % 1.0 if self.mean.basis.periodic else places

    def stretches(self, points: Array) -> Indices:
        """Which of some equal parts of the axis each point is in."""
        shares = (self.places(points) - self.nodes[0]) / np.ptp(self.nodes)
        return (shares * len(self.unshown)).astype(np.intp).clip(0, len(self.unshown) - 1)

    def condition(
        self, batch: Batch, earlier: CellErrors | None = None, pace: float = 1.0
    ) -> Posterior:
        """Condition each curve on its measurements. With the `earlier` errors of the same batch
        under a similar model, one reweighting is enough; a `pace` under 1 damps it."""
        factors, centred = self.factors(batch.points), batch.minus(self.mean_at(batch.points))
        white, noise = map(batch.cells, self.variances(batch.points))

        if earlier is None:
            # At first only wild cells are discounted, so that a curve can show a very large score.
            signal = batch.cells(np.einsum("kp,kp->p", factors, factors))
            least = np.square(centred / self.outlier_limit) - 100 * signal
            found = Posterior.of(batch, factors, centred, np.maximum(white + noise, least))
            return self._settled(found, centred, white, noise, _REWEIGHTINGS)
        variances, scales = self._reweighted(earlier, batch, white, noise)
        if pace < 1:
            variances *= (variances * earlier.precisions + ~batch.seen) ** (pace - 1)
        return Posterior.of(batch, factors, centred, variances, scales)

    def _reweighted(
        self, errors: CellErrors, batch: Batch, white: Array, noise: Array
    ) -> tuple[Array, Array]:
        """The variances (n, c) of the cells, and the curves' noise scales (n,)."""
        squares, freedom = errors.sums
        scales = 1 + (errors.noise_scales * squares - freedom) / (freedom + self.noise_freedom)
        scales = np.maximum(scales, self.least_scale)
        # Each cell is judged by the fit to the others, which it cannot drag towards itself.
        spare = 1 - errors.leverages
        predictive = errors.leverages / (spare * errors.precisions + ~batch.seen)
        least = np.square(errors.residuals / (self.outlier_limit * spare)) - predictive
        return np.maximum(white + scales[:, None] * noise, least, out=least), scales

    def _settled(
        self, found: Posterior, centred: Array, white: Array, noise: Array, rounds: int
    ) -> Posterior:
        """Reweight those curves whose fit or level of noise that would move."""
        errors = found.errors
        variances, scales = self._reweighted(errors, found.batch, white, noise)
        changes = np.square(errors.residuals * (found.precisions - found.batch.seen / variances))
        shifts = (changes * errors.leverages * variances).sum(axis=1)
        rows = np.flatnonzero(shifts + np.log(scales / found.noise_scales) ** 2 * 10 > _AT_REST)
        if not len(rows):
            return found
        cells = [each[rows] if len(each) > 1 else each for each in (centred, white, noise)]
        some = found.batch.take(rows)
        part = Posterior.of(some, found.factors, cells[0], variances[rows], scales[rows])
        if rounds > 1:
            part = self._settled(part, cells[0], cells[1], cells[2], rounds - 1)
        for name in ("means", "roots", "residuals", "precisions", "noise_scales"):
            getattr(found, name)[rows] = getattr(part, name)
        return replace(found)  # A copy, without what was cached.

    def places(self, points: Array) -> Array:
        """Where some points lie on the axis of the splines."""
        return points if self.mean.basis.periodic else compressed(points)


def _inverse_roots(matrices: Array) -> Array:
    """The inverses of Cholesky's factors. Going by rows, for all the matrices at once, is far
    quicker than a LAPACK call for each."""
    lower = np.asarray(np.linalg.cholesky(matrices), dtype=np.float64)
    inverses, pivots = np.zeros_like(lower), 1 / np.einsum("nkk->nk", lower)
    np.einsum("nkk->nk", inverses)[:] = pivots
    lower = lower * -pivots[:, :, None]
    for k in range(1, lower.shape[1]):
        np.matmul(lower[:, k : k + 1, :k], inverses[:, :k, :k], out=inverses[:, k : k + 1, :k])
    return inverses


def compressed(points: Array) -> Array:
    """The axis of the model's splines: the unit one, but logarithmic well beyond the domain, so
    that one distant visit has no long lever on the slopes at its end."""
    inside = np.clip(points, -OVERHANG, 1 + OVERHANG)
    outside = (points - inside) / OVERHANG
    return inside + OVERHANG * np.sign(outside) * np.log1p(np.abs(outside))


def slopes_of_compression(points: Array) -> Array:
    """The derivative of `compressed`."""
    return 1 / (1 + np.abs(points - np.clip(points, -OVERHANG, 1 + OVERHANG)) / OVERHANG)


def expanded(places: Array) -> Array:
    """The inverse of `compressed`."""
    inside = np.clip(places, -OVERHANG, 1 + OVERHANG)
    return inside + OVERHANG * np.sign(places - inside) * np.expm1(abs(places - inside) / OVERHANG)
