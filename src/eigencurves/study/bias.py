"""Theorem 4.1: the bias of each of the paper's processes against its bounds, over a sweep of α."""

from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class _Sweep:
    """The biases and their bounds, each (A, K). Those of eigenvalues are relative."""

    name: str
    alphas: Array
    eigenvalue: Array
    eigenvalue_bound: Array
    eigenvalue_leading: Array
    eigenfunction: Array
    eigenfunction_bound: Array


def check_bias(effort: Effort, rng: Generator) -> Findings:
    processes = [
        theory.brownian_motion(),
        theory.poisson_process(),
        theory.black_scholes(0.5, 0.8),
        theory.counting_process(lambda t: 3 + 2 * np.sin(2 * np.pi * t)),
        theory.cosine_example(),
    ]
    sweeps = [_sweep(process) for process in processes]
    figure, axes = figure_of("Theorem 4.1: bias (solid) and its bound (dashed)", 2, len(sweeps))
    for sweep, (upper, lower) in zip(sweeps, axes.T, strict=True):
        _draw(upper, sweep.alphas, sweep.eigenvalue, sweep.eigenvalue_bound)
        _draw(lower, sweep.alphas, sweep.eigenfunction, sweep.eigenfunction_bound)
        upper.set_title(sweep.name)
        lower.set_xlabel("α")
    axes[0, 0].set_ylabel("relative bias of the eigenvalue, (5.5)")
    axes[1, 0].set_ylabel("L² bias of the eigenfunction, (4.5)")
    legend(axes[0, 0], loc="lower right")
    claims = [claim for sweep in sweeps for claim in _bounds_hold(sweep)]
    return Findings([*claims, *_leading_term(sweeps), _remark_4()], {"bias_bounds": figure})


def _sweep(process: theory.Process) -> _Sweep:
    known = (process.covariance, process.domain)
    start = theory.bias_bounds(*known, n_components=COUNT, alpha=0)
    # Rounding must not put the step at α₀ beyond the theorem's range.
    alphas = start.alpha_0 * (1 - 1e-6) * _SWEEP
    _, population = discretise(*known, COUNT, [0.0, *alphas])
    spectrum = population.spectrum(0.0)
    bounds = [theory.BiasBounds.of(spectrum, start.roughness, alpha) for alpha in alphas]
    space, truth = population.space, population.at(0.0).eigenvalues
    shapes = np.array([population.functions(alpha)(space.nodes) for alpha in alphas])
    return _Sweep(
        process.name,
        alphas,
        _rounded(1 - np.array([population.at(alpha).eigenvalues for alpha in alphas]) / truth),
        np.array([bound.eigenvalue for bound in bounds]) / truth,
        np.array([bound.eigenvalue_leading for bound in bounds]) / truth,
        _rounded(space.norms(shapes - population.functions(0.0)(space.nodes))),
        np.array([bound.eigenfunction for bound in bounds]),
    )


def _rounded(bias: Array) -> Array:
    return np.where(abs(bias) < _ZERO, 0.0, bias)


def _bounds_hold(sweep: _Sweep) -> list[Claim]:
    return [
        between(
            f"Theorem 4.1, {sweep.name}: eigenvalue bias over its bound (5.5), every α",
            sweep.eigenvalue / sweep.eigenvalue_bound,
            0,
            1,
        ),
        between(
            f"Theorem 4.1, {sweep.name}: eigenfunction bias over its bound (4.5), α ≤ α₀",
            (sweep.eigenfunction / sweep.eigenfunction_bound)[_INSIDE].max(),
            high=1,
        ),
    ]


def _leading_term(sweeps: list[_Sweep]) -> list[Claim]:
    ratios = [(sweep.eigenvalue / sweep.eigenvalue_leading)[_INSIDE] for sweep in sweeps]
    slopes = [log_slope(sweep.alphas[:2], sweep.eigenvalue[:2, [0, -1]]) for sweep in sweeps]
    return [
        between(
            "Theorem 4.1, every process: eigenvalue bias over the leading term of (4.4), α ≤ α₀",
            np.max(ratios),
            high=1,
        ),
        near("Theorem 4.1, every process: power of α in the eigenvalue bias", slopes, 1, 0.05),
    ]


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
