"""The law of a new curve under each kind of fit, with the errors of that fit counted in."""

import numpy as np

from eigencurves._inference.prediction import Predictor
from eigencurves._moments.sparse.fit import SparseFit
from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.count import distinct_count
from eigencurves._solver.covariance import HalfSmoother
from eigencurves._solver.cross_validation import choose_alpha
from eigencurves._solver.decomposition import SampleMoments
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import cutoff
from eigencurves.base import Array, Penalty

_MOST_FACTORS = 40
_ERROR_FACTORS = 8


def sparse_predictor(fit: SparseFit, grid: Grid, n_curves: float, least_rank: int) -> Predictor:
    """The errors of the mean and the loadings act on a new curve as further, small factors."""
    loadings = fit.loadings(grid.points, least_rank)
    factor = np.vstack([loadings, fit.errors(grid.points)])
    factor = np.linalg.eigh(factor @ factor.T)[1].T[::-1] @ factor
    kept, dropped = np.split(factor, [len(loadings) + _ERROR_FACTORS])
    beyond = fit.beyond + np.square(dropped).sum(axis=0)
    mean = fit.mean(grid.points)
    return Predictor(grid.points, grid.periodic, mean, kept, beyond, fit.noise, n_curves - 1)


def sample_predictor(sample: SampleMoments, alpha: float, least_rank: int) -> Predictor:
    """From the moments of complete or gappy curves, whose components suit the smoothing `alpha`."""
    space, grid, noise = sample.space, sample.space.grid, sample.noise
    n_curves = sample.moments.effective_count
    # Half of the curves' freedom is spared, to show what the loadings leave.
    most = int(np.clip(n_curves // 2, 1, min(_MOST_FACTORS, space.size)))
    rank = max(distinct_count(sample.covariance, n_curves, noise, most), least_rank)
    if alpha > 0 and rank > least_rank:
        # The α of a few leading components can be too heavy for the finer ones after them.
        alpha = min(alpha, choose_alpha(sample.covariance, n_curves, rank).alpha)
    loadings = _noise_free_loadings(sample, alpha, rank)
    rank, freedom = len(loadings), max(n_curves - 1 - len(loadings), 0.5)
    # Fitting the mean and the loadings took up this many curves' worth of each point's noise.
    taken = 1 + rank * _unsmoothed_share(alpha, space.penalty, len(grid.points))
    left = sample.moments.squares / sample.moments.count - np.square(loadings).sum(axis=0)
    left *= n_curves / max(n_curves - taken, 0.5)
    average = float(grid.weights @ left)
    # Each point's own estimate counts only as far as the points differ by more than chance.
    chance = 2 * (average**2 + 2 * noise.variance * (sample.total_variance - average)) / freedom
    trust = 1 - chance / max(grid.weights @ (left - average) ** 2, chance, 1e-300)
    excess = max(average - noise.variance, 0.0)
    doubt = noise.variance * noise.relative_error
    excess *= excess**2 / max(excess**2 + doubt**2, 1e-300)
    beyond = np.maximum(excess + trust * (left - average), excess / 4)
    # What the loadings leave of a new curve exceeds what they left of the curves they came from.
    beyond *= (n_curves - 1) / freedom
    beyond += (noise.variance + beyond) * taken / n_curves
    loadings *= np.sqrt((n_curves + 1) / (n_curves - 1))
    mean = sample.moments.mean
    return Predictor(
        grid.points, grid.periodic, mean, loadings, beyond, noise.variance, n_curves - 1
    )


def _noise_free_loadings(sample: SampleMoments, alpha: float, rank: int) -> Array:
    """A factor (R, m) of the noise-free covariance in the span of the distinct components."""
    space, covariance = sample.space, sample.covariance
    smoother = HalfSmoother(space, alpha)
    eigenvalues, directions = covariance.leading(smoother, rank)
    span = np.linalg.qr(smoother.back(directions[eigenvalues > NEGLIGIBLE * eigenvalues[0]]).T)[0].T
    duals = space.duals(span)
    raw = covariance.raw.times(span) @ span.T
    variances, turn = np.linalg.eigh(raw - sample.noise.variance * duals @ duals.T)
    least = 0.01 * np.abs(np.einsum("ak,ab,bk->k", turn, raw, turn))
    return space.values((turn * np.sqrt(np.maximum(variances, least))).T[::-1] @ span)


def _unsmoothed_share(alpha: float, penalty: Penalty, size: int) -> float:
    """A component's squared error, bias included, as a share of what it is without smoothing."""
    return 1.0 if alpha == 0 else min(2 * (cutoff(alpha, penalty) / np.pi + 1) / size, 1.0)
