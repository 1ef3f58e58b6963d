"""Corollary 4.2: if α shrinks fast enough, the limit is that of unsmoothed components.

Regions of 95% are built from that limit, so they cover the truth 95% of the time if it applies.
"""

import numpy as np
from numpy.random import Generator
from scipy.stats import norm

from eigencurves.base import Array
from eigencurves.plot.style import GREY, colour, legend
from eigencurves.study.claims import STANDARD_ERRORS, Findings, between, near
from eigencurves.study.figures import figure_of, size_axis
from eigencurves.study.simulation import COUNT, GRID, Effort, simulate
from eigencurves.theory import Process, brownian_motion, limit_covariances

_LEVEL = 0.95
_POWERS = {"3/2": 1.5, "1": 1.0, "1/2": 0.5, "1/4": 0.25}
# Each case: the corollary's condition, a power of 1/n that meets it, and the α that every schedule
# starts from at n = 100, where the bias is a good part of the sampling error.
_CASES = {"eigenvalue": ("o(1/√n)", "1", 4e-5), "eigenfunction": ("o(1/n)", "3/2", 1e-4)}


def check_coverage(effort: Effort, rng: Generator) -> Findings:
    process = brownian_motion()
    reaches = _regions(process, rng)
    shares = [_coverage(process, n, reaches, effort.draws, rng) for n in effort.sizes]
    title = f"Corollary 4.2: coverage of {_LEVEL:.0%} regions, {process.name}, k = {COUNT}"
    figure, axes = figure_of("coverage", title, 1, 2)
    tolerance = STANDARD_ERRORS * np.sqrt(_LEVEL * (1 - _LEVEL) / effort.draws)
    least = _LEVEL - tolerance
    for case, (name, (condition, fast, _)) in enumerate(_CASES.items()):
        ax, by_power = axes[case], dict(zip(_POWERS, np.stack(shares, 2)[case], strict=True))
        for place, (power, line) in enumerate(by_power.items()):
            ax.plot(effort.sizes, line, "o-", color=colour(place), label=f"α ∝ $n^{{-{power}}}$")
        ax.axhline(_LEVEL, color=GREY, linewidth=0.6)
        ax.set(title=f"{name.capitalize()}: needs α = {condition}", ylabel="coverage")
        ax.set_ylim(-0.03, 1.03)
        size_axis(ax, effort.sizes)
        start = f"Corollary 4.2, {process.name}, n = {effort.sizes[-1]:,}: {name} {COUNT}"
        kept, lost = by_power[fast][-1], by_power["1/4"][-1]
        yield near(f"{start} keeps its coverage with α ∝ n^(−{fast})", kept, _LEVEL, tolerance)
        yield between(f"{start} loses its coverage with α ∝ n^(−1/4)", lost, high=least)
    legend(axes[0], loc="lower left")
    yield figure


def _coverage(
    process: Process, n_curves: int, reaches: tuple[float, float], draws: int, rng: Generator
) -> Array:
    """The share of draws whose region holds the truth, (cases, powers)."""
    shrinkage = (n_curves / 100) ** -np.array(list(_POWERS.values()))
    alphas = np.outer([start for *_, start in _CASES.values()], shrinkage)
    errors, _ = simulate(process, n_curves, list(alphas.ravel()), draws, rng)
    values = abs(errors.eigenvalues[:, : len(_POWERS), -1])
    shapes = np.sqrt(errors.squared_norms[:, len(_POWERS) :, -1])
    half_width, radius = np.divide(reaches, np.sqrt(n_curves))
    return np.mean([values <= half_width, shapes <= radius], axis=1)


def _regions(process: Process, rng: Generator) -> tuple[float, float]:
    """Times √n, the half-width of the last eigenvalue's interval, and the radius in L² of the ball
    around the last eigenfunction."""
    limit = limit_covariances(process.covariance, process.domain, n_components=COUNT, alpha=0)
    root = np.sqrt(GRID.weights)
    covariance = limit.eigenfunctions(GRID.points)[-1, :, -1]
    spectrum = np.linalg.eigvalsh(covariance * np.outer(root, root))
    squares: Array = rng.standard_normal((50_000, len(spectrum))) ** 2 @ spectrum
    half_width = norm.ppf((1 + _LEVEL) / 2) * np.sqrt(limit.eigenvalues[-1, -1])
    return half_width, float(np.sqrt(np.quantile(squares, _LEVEL)))
