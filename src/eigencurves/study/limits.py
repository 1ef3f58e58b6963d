"""Theorem 4.2: the variation terms are Gaussian in the limit, jointly over k and α."""

import numpy as np
from matplotlib.axes import Axes
from numpy.random import Generator
from scipy.stats import kstest, kstwo, norm, sem

from eigencurves.base import Array
from eigencurves.plot.style import GREY, colour, legend
from eigencurves.study.claims import STANDARD_ERRORS, Claim, Findings, between, near
from eigencurves.study.figures import figure_of
from eigencurves.study.simulation import COUNT, GRID, Effort, Errors, alpha_0, simulate
from eigencurves.theory import Process, brownian_motion, limit_covariances, poisson_process

# Far above α₀, where smoothing changes the limit enough for a simulation to see.
_HEAVY = 1e-2
# The point at which the eigenfunctions are read: none of the first three has a peak or a node here.
_PROBE = 30
_POINT = GRID.points[_PROBE]


def check_limits(effort: Effort, rng: Generator) -> Findings:
    n_curves, draws = effort.sizes[-1], 2 * effort.draws
    title = f"Theorem 4.2: variation terms at α₀, n = {n_curves:,}, in standard deviations"
    figure, axes = figure_of("normal_quantiles", title, 2, 2)
    gaussian = brownian_motion()
    for process, (left, right) in zip((gaussian, poisson_process()), axes, strict=True):
        alphas = [0.0, alpha_0(process), _HEAVY]
        _, errors = simulate(process, n_curves, alphas, draws, rng)
        if process is gaussian:
            yield from _covariances_agree(process, alphas, errors, n_curves)
        values, shapes = errors.eigenvalues, errors.eigenfunctions[..., _PROBE]
        yield _is_gaussian(process, np.concatenate([values, shapes], axis=2), n_curves, rng)
        _draw(left, f"{process.name}: eigenvalues", values[:, 1])
        _draw(right, f"{process.name}: eigenfunctions at t = {_POINT:g}", shapes[:, 1])
    legend(axes[0, 0])
    yield figure


def _covariances_agree(process: Process, alphas: list[float], errors: Errors, n: int) -> Findings:
    limit = limit_covariances(process.covariance, process.domain, n_components=COUNT, alpha=alphas)
    start = f"Theorem 4.2, {process.name}, α = 0, α₀ and {_HEAVY:g}"
    claim = f"{start}: joint covariance of the eigenvalues over k and α"
    yield _moments_agree(claim, errors.eigenvalues, limit.eigenvalues / n)
    claim = f"{start}: joint covariance of the eigenfunctions at t = {_POINT:g}"
    at_probe = errors.eigenfunctions[..., _PROBE]
    yield _moments_agree(claim, at_probe, limit.eigenfunctions(_POINT) / n)
    claim = f"{start}: n times the mean squared L² variation of the eigenfunctions"
    squares = n * errors.squared_norms
    expected = limit.eigenfunction_variances(GRID.points) @ GRID.weights
    yield near(claim, squares.mean(axis=0), expected, STANDARD_ERRORS * sem(squares))


def _moments_agree(claim: str, samples: Array, covariance: Array) -> Claim:
    """Second moments about zero, so that a mean other than zero counts against the claim."""
    flat = samples.reshape(len(samples), -1)
    covariance = covariance.reshape(flat.shape[1], -1)
    scale = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    expected = covariance / scale
    error = np.sqrt((1 + expected**2) / len(flat))
    measured = flat.T @ flat / len(flat) / scale
    return near(f"{claim}, over the limit's scale", measured, expected, STANDARD_ERRORS * error)


def _is_gaussian(process: Process, samples: Array, n_curves: int, rng: Generator) -> Claim:
    """A vector is Gaussian when every linear combination is: try its entries and random ones."""
    flat = _standardised(samples.reshape(len(samples), -1))
    combined = np.hstack([flat, _standardised(flat @ rng.normal(size=(flat.shape[1], 20)))])
    distance = max(kstest(column, "norm").statistic for column in combined.T)
    return between(
        f"Theorem 4.2, {process.name}: Kolmogorov distance from a centred normal law, the largest "
        f"of {combined.shape[1]} combinations over k and α",
        distance,
        # Chance, plus the Berry–Esseen order of the distance that a finite sample keeps.
        high=kstwo.isf(2 * norm.sf(STANDARD_ERRORS), len(samples)) + n_curves**-0.5,
    )


def _standardised(samples: Array) -> Array:
    return samples / samples.std(axis=0)


def _draw(ax: Axes, title: str, samples: Array) -> None:
    quantiles = norm.ppf((np.arange(len(samples)) + 0.5) / len(samples))
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    for k, column in enumerate(np.sort(_standardised(samples), axis=0).T):
        ax.plot(quantiles, column, ".", color=colour(k), markersize=3, label=f"k = {k + 1}")
    ax.set(title=title, xlabel="normal quantile", ylabel="simulated quantile")
