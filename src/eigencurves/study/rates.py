"""Corollary 4.1: errors fall like 1/√n, and the remark after it: the best α falls like 1/n."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator
from numpy.random import Generator
from scipy.stats import sem

from eigencurves.base import Array
from eigencurves.plot.style import GREY, colour, legend
from eigencurves.study.claims import STANDARD_ERRORS, Findings, between, near
from eigencurves.study.figures import figure_of, size_axis
from eigencurves.study.simulation import Effort, Errors, alpha_0, log_slope, simulate, truth
from eigencurves.theory import Process, brownian_motion, poisson_process

_SHRINKING, _FIXED = 1e-3, 3e-4
_LINES = (
    "variation, largest over α ≤ α₀",
    f"error at α = {_SHRINKING:g}/n",
    f"error at α = {_FIXED:g}",
)
# The same at every n, so that the search presumes nothing of how the best α scales.
_CANDIDATES = 10.0 ** np.arange(-7.5, -3.9, 0.5)


def check_rates(effort: Effort, rng: Generator) -> Findings:
    title = "Corollary 4.1: error against n, with fitted slopes"
    figure, axes = figure_of("error_rates", title, 2, 2)
    for process, row in zip((brownian_motion(), poisson_process()), axes, strict=True):
        errors = np.stack([_errors(process, n, effort.draws // 2, rng) for n in effort.sizes], 2)
        for ax, name, each in zip(row, ("eigenvalues", "eigenfunctions"), errors, strict=True):
            # The mean logarithm is not swayed by the few small samples whose components swap.
            typical = np.exp(np.log(each).mean(axis=0))
            slopes = log_slope(effort.sizes, typical)
            _draw_rates(ax, f"{process.name}: {name}", effort, typical, slopes)
            tolerances = _slope_tolerance(effort, sem(np.log(each)))
            start = f"Corollary 4.1, {process.name}, {name}: power of n in the"
            for line in (0, 1):
                yield near(f"{start} {_LINES[line]}", slopes[line], -0.5, tolerances[line])
    yield figure


def _draw_rates(ax: Axes, title: str, effort: Effort, errors: Array, slopes: Array) -> None:
    for line, (label, style) in enumerate(zip(_LINES, ("o-", "x--", "s-"), strict=True)):
        label = f"{label}: slope {slopes[line]:.2f}"
        ax.plot(effort.sizes, errors[:, line], style, color=colour(line), label=label)
    ax.set(title=title, yscale="log", ylabel="typical error", ylim=(errors.min() / 3, None))
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter("{x:g}")
    size_axis(ax, effort.sizes)
    legend(ax, loc="lower left")


def _errors(process: Process, n_curves: int, draws: int, rng: Generator) -> Array:
    """For eigenvalues (relative) and eigenfunctions, each draw's root mean square over k on each
    of the `_LINES`, (2, draws, 3)."""
    alphas = [*np.linspace(0, alpha_0(process), 3), _SHRINKING / n_curves, _FIXED]
    total, variation = simulate(process, n_curves, alphas, draws, rng)

    def sizes(errors: Errors) -> Array:
        relative = errors.eigenvalues / truth(process, 0.0)[0]
        return np.sqrt(np.mean([relative**2, errors.squared_norms], axis=-1))

    largest = sizes(variation)[..., :3].max(axis=-1, keepdims=True)
    return np.concatenate([largest, sizes(total)[..., 3:]], axis=-1)


def _slope_tolerance(effort: Effort, spread: Array) -> Array:
    """Monte Carlo error in a slope through logarithms that have standard errors `spread`
    (sizes, columns), plus room for terms of higher order: smoothing gains more at small n."""
    centred = np.log(effort.sizes) - np.log(effort.sizes).mean()
    return STANDARD_ERRORS * np.sqrt(centred**2 @ spread**2) / (centred @ centred) + 0.05


def check_best_alpha(effort: Effort, rng: Generator) -> Findings:
    process, alphas = brownian_motion(), [0.0, *_CANDIDATES]
    title = f"The α with the least error, {process.name}"
    figure, (left, right) = figure_of("best_alpha", title, 1, 2)
    best, gains = [], []
    for place, n_curves in enumerate(effort.sizes):
        errors, _ = simulate(process, n_curves, alphas, effort.draws // 2, rng)
        squares = errors.squared_norms.mean(axis=2)
        curve = squares.mean(axis=0)[1:] / squares[:, 0].mean()
        best.append(_vertex(curve))
        gain = squares[:, 0] - squares[:, 1 + curve.argmin()]
        gains.append(gain.mean() / sem(gain))
        left.semilogx(_CANDIDATES, curve, "o-", color=colour(place), label=f"n = {n_curves:,}")
    slope = log_slope(effort.sizes, np.array(best))
    left.axhline(1, color=GREY, linewidth=0.6)
    left.set(xlabel="α", ylabel="mean squared L² error over that at α = 0")
    left.set_ylim(left.dataLim.y0 - 0.03, 1.15)
    legend(left, loc="lower left")
    right.plot(effort.sizes, best, "o-", color=colour(0), label=f"measured: slope {slope:.2f}")
    sizes = np.array(effort.sizes)
    right.plot(sizes, np.exp(np.log(best * sizes).mean()) / sizes, "--", color=GREY, label="1/n")
    right.set(yscale="log", ylabel="best α")
    size_axis(right, effort.sizes)
    legend(right)
    start = f"Remark after Corollary 4.1, {process.name}"
    claim = f"{start}: standard errors by which the best α beats α = 0, at each n"
    yield between(claim, gains, low=STANDARD_ERRORS)
    yield near(f"{start}: power of n in the best α", slope, -1, 0.25)
    yield figure


def _vertex(curve: Array) -> float:
    """The α at the lowest point of a parabola in log α through the three around the least error."""
    middle = int(np.clip(curve.argmin(), 1, len(curve) - 2))
    around = slice(middle - 1, middle + 2)
    logs = np.log(_CANDIDATES[around])
    bend, tilt, _ = np.polyfit(logs, curve[around], 2)
    return float(np.exp(np.clip(-tilt / (2 * bend), logs[0], logs[-1])))
