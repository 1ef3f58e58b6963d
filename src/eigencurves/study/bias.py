"""Theorem 4.1: the bias of each of the paper's processes against its bounds, over a sweep of α."""

import numpy as np
from matplotlib.axes import Axes
from numpy.random import Generator

from eigencurves import theory
from eigencurves.base import Array
from eigencurves.plot.style import GREY, colour, legend
from eigencurves.study.claims import Claim, Findings, between, near
from eigencurves.study.figures import figure_of
from eigencurves.study.simulation import COUNT, Effort, log_slope
from eigencurves.theory.population import discretise

# α over α₀. The first two give the rate at which the bias vanishes.
_SWEEP = 10.0 ** np.arange(-3, 6.1, 0.5)
_INSIDE = _SWEEP <= 1
# A relative bias under this is rounding error, as for the cosine example's constant.
_ZERO = 1e-11


def check_bias(effort: Effort, rng: Generator) -> Findings:
    processes = [
        theory.brownian_motion(),
        theory.poisson_process(),
        theory.black_scholes(0.5, 0.8),
        theory.counting_process(lambda t: 3 + 2 * np.sin(2 * np.pi * t)),
        theory.cosine_example(),
    ]
    title = "Theorem 4.1: bias (solid) and its bound (dashed)"
    figure, axes = figure_of("bias_bounds", title, 2, len(processes))
    over_leading, slopes = [], []
    for process, (upper, lower) in zip(processes, axes.T, strict=True):
        alphas, (value, value_bound, leading, shape, shape_bound) = _sweep(process)
        start = f"Theorem 4.1, {process.name}"
        claim = f"{start}: eigenvalue bias over its bound (5.5), every α"
        yield between(claim, value / value_bound, 0, 1)
        claim = f"{start}: eigenfunction bias over its bound (4.5), α ≤ α₀"
        yield between(claim, (shape / shape_bound)[_INSIDE].max(), high=1)
        over_leading.append((value / leading)[_INSIDE])
        slopes.append(log_slope(alphas[:2], value[:2, [0, -1]]))
        _draw(upper, alphas, value, value_bound)
        _draw(lower, alphas, shape, shape_bound)
        upper.set_title(process.name)
        lower.set_xlabel("α")
    claim = "Theorem 4.1, every process: eigenvalue bias over the leading term of (4.4), α ≤ α₀"
    yield between(claim, np.max(over_leading), high=1)
    yield near("Theorem 4.1, every process: power of α in the eigenvalue bias", slopes, 1, 0.05)
    yield _remark_4()
    axes[0, 0].set_ylabel("relative bias of the eigenvalue, (5.5)")
    axes[1, 0].set_ylabel("L² bias of the eigenfunction, (4.5)")
    legend(axes[0, 0], loc="lower right")
    yield figure


def _sweep(process: theory.Process) -> tuple[Array, Array]:
    """The α (A,), and at each (5, A, K): the relative bias of the eigenvalues, its bound and that
    bound's leading term; the bias of the eigenfunctions, and its bound."""
    known = (process.covariance, process.domain)
    start = theory.bias_bounds(*known, n_components=COUNT, alpha=0)
    # Rounding must not put the step at α₀ beyond the theorem's range.
    alphas = start.alpha_0 * (1 - 1e-6) * _SWEEP
    _, population = discretise(*known, COUNT, [0.0, *alphas])
    space, truth, spectrum = population.space, population.at(0.0), population.spectrum(0.0)
    rows = []
    for alpha in alphas:
        found, bounds = population.at(alpha), theory.BiasBounds.of(spectrum, start.roughness, alpha)
        value = 1 - found.eigenvalues / truth.eigenvalues
        value_bounds = np.array([bounds.eigenvalue, bounds.eigenvalue_leading]) / truth.eigenvalues
        shape = space.norms(found.unit_functions(space.nodes) - truth.unit_functions(space.nodes))
        rows.append([_rounded(value), *value_bounds, _rounded(shape), bounds.eigenfunction])
    return alphas, np.stack(rows, axis=1)


def _rounded(bias: Array) -> Array:
    return np.where(abs(bias) < _ZERO, 0.0, bias)


def _remark_4() -> Claim:
    process, alphas = theory.cosine_example(), np.array([0.1, 0.5, 0.9])
    _, population = discretise(process.covariance, process.domain, 2, list(alphas), 2 * np.pi)
    return near(
        "Remark 4, periodic and α < 1: the first two eigenvalues are 2/(1 + α) and 1",
        [population.at(alpha).eigenvalues for alpha in alphas],
        [[2 / (1 + alpha), 1] for alpha in alphas],
        1e-5,
    )


def _draw(ax: Axes, alphas: Array, bias: Array, bound: Array) -> None:
    for k in range(COUNT):
        shown = np.where(bias[:, k] > 0, bias[:, k], np.nan)
        ax.loglog(alphas, shown, color=colour(k), label=f"k = {k + 1}")
        ax.loglog(alphas, bound[:, k], "--", color=colour(k), linewidth=1)
        if not bias[_INSIDE, k].any():
            note = f"k = {k + 1} starts unbiased"
            ax.text(1, 0.1, note, color=colour(k), ha="right", transform=ax.transAxes)
    limit = alphas[_INSIDE][-1]
    ax.axvline(limit, color=GREY, linewidth=0.6)
    ax.text(limit, 0.02, " α₀", color=GREY, transform=ax.get_xaxis_transform())
