"""The E-step: what batches of curves add to the sums from which the model is updated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from eigencurves._model.factors import FactorModel, Posterior
from eigencurves._model.schedule import Schedule
from eigencurves.base import Array

# The candidates for the degrees of freedom of the curves' own noise variances.
NOISE_FREEDOMS = 2.0 ** np.arange(1, 12.5, 0.5)
# The steps on which the curves' noise scales are counted.
SCALES = 2.0 ** np.arange(-2, 20, 0.25)


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums over curves, for a model with R loadings among F factors.

    At each of p nodes, the expected log-likelihood has the `gradients` (1 + R, p) and `curvatures`
    (1 + R, 1 + R, p) in the values of the mean and the loadings. `information` (1 + R, p) is what
    is left of its diagonal once the scores are fitted. The `counts` measurements there have
    standardised residuals with `squares`, on `freedom` degrees, all (p,).

    `products` (1 + F, 1 + F) are those of the posterior means of (1, z), and `covariances` (F, F)
    the posterior covariances. `fisher` (F, F) is twice the information on the factors' log
    variances, and `gains` (F,) twice the log-likelihood that each adds. The curves' noise scales
    have the log-likelihoods `noise_evidence` under `NOISE_FREEDOMS`, and their inverses sum to
    `inverse_scales`; `scales_below` counts those under each of the `SCALES`. `noise` (p,) sums
    the measurements' noise variances.
    """

    gradients: Array
    curvatures: Array
    information: Array
    counts: Array
    squares: Array
    freedom: Array
    products: Array
    covariances: Array
    fisher: Array
    gains: Array
    noise_evidence: Array
    inverse_scales: float
    scales_below: Array
    noise: Array
    deviance: float

    @property
    def n_curves(self) -> float:
        return float(self.products[0, 0])

    @property
    def moments(self) -> Array:
        """The expected products of (1, z)."""
        return self.products + np.pad(self.covariances, (1, 0))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(value + vars(other)[name] for name, value in vars(self).items()))

    @staticmethod
    def of(model: FactorModel, found: Posterior, schedule: Schedule) -> "Sums":
        """For one batch."""
        batch, errors, rank = found.batch, found.errors, model.rank
        weights, means, covariances = batch.weights[:, None], found.means, found.covariances
        scores = np.column_stack([np.ones(len(batch)), means])
        own = scores[:, : rank + 1]
        second = own[:, :, None] * own[:, None]
        second[:, 1:, 1:] += covariances[:, :rank, :rank]
        weighted, spare = found.precisions * found.residuals, batch.seen - errors.leverages
        gradients = batch.totals(weighted, weights * own)
        crossed = weights * covariances[:, :rank].reshape(len(batch), -1)
        crossed = batch.totals(found.precisions, crossed).reshape(rank, *found.factors.shape)
        gradients[1:] -= np.einsum("kfp,fp->kp", crossed, found.factors)
        curvatures = batch.totals(found.precisions, weights * second.reshape(len(batch), -1))
        counts = batch.totals(batch.mask, weights)[0]
        nodes, starts = np.unique(schedule.places(batch.points), return_index=True)

        def pooled(totals: Array) -> Array:
            sums = np.zeros((*totals.shape[:-1], len(schedule.points)))
            is_exact = len(nodes) == len(batch.points)
            sums[..., nodes] = totals if is_exact else np.add.reduceat(totals, starts, axis=-1)
            return sums

        variances = np.clip(np.einsum("nkk->nk", covariances), 1e-300, 1.0)
        squares, freedom = errors.sums
        # The ratio of a curve's mean square to the usual one follows Fisher's F.
        half, prior = freedom[:, None] / 2, NOISE_FREEDOMS / 2
        ratios = (found.noise_scales * squares)[:, None] / NOISE_FREEDOMS
        evidence = -betaln(half, prior) - half * np.log(prior) - (half + prior) * np.log1p(ratios)
        noise = batch.totals(batch.mask, weights * found.noise_scales[:, None])[0]
        deviances = (
            squares
            + np.square(means).sum(axis=1)
            - 2 * np.log(np.einsum("nkk->nk", found.roots)).sum(axis=1)
        )
        deviances -= np.log(found.precisions + ~batch.seen).sum(axis=1)
        return Sums(
            pooled(gradients),
            pooled(curvatures.reshape(rank + 1, rank + 1, -1)),
            pooled(batch.totals(found.precisions * spare, weights * np.einsum("nkk->nk", second))),
            pooled(counts),
            pooled(batch.totals(weighted * found.residuals, weights)[0]),
            pooled(batch.totals(spare, weights)[0]),
            scores.T * batch.weights @ scores,
            np.tensordot(batch.weights, covariances, 1),
            np.tensordot(batch.weights, np.square(np.eye(means.shape[1]) - covariances), 1),
            batch.weights @ (means**2 / variances + np.log(variances)),
            batch.weights @ evidence,
            float(batch.weights @ (1 / found.noise_scales)),
            batch.weights @ (found.noise_scales[:, None] < SCALES),
            pooled(noise * model.variances(batch.points)[1]),
            float(batch.weights @ deviances),
        )
