"""Coverage of the bands for velocity and acceleration, and the picture of growth.

EIGENCURVES_DATA=path/to/data python benchmarks/derivatives.py [coverage growth]

Only `growth` needs EIGENCURVES_DATA.
"""

import os
import sys
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import field_scenarios
import numpy as np
import scenarios
from matplotlib.figure import Figure
from PIL import Image
from scenarios import Array

from eigencurves import FPCA, Curves, EigencurvesWarning, read_curves
from eigencurves.plot.style import GREY, colour, tidy

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "growth.png"
GRID = scenarios.EVALUATION
SEEDS = range(5000, 5010)
EARLY_AND_LATE = 0, 6


@dataclass(frozen=True)
class Case:
    """`curves`, and their true first and second `derivatives` on GRID, as far as they exist."""

    curves: Curves
    derivatives: list[Array]


def differences(function, step=1e-4):
    before, here, after = (function(GRID + shift) for shift in (-step, 0, step))
    return [(after - before) / (2 * step), (after - 2 * here + before) / step**2]


def planted(make, seed, **options):
    """A scenario of three components. The same draw without them gives the scores away."""
    draw = make(seed, **options)
    plain = make(seed, **options | {"truth": lambda t: np.zeros((3, len(t)))})
    signal, shapes = draw.values - plain.values, draw.truth(draw.points).T
    if isinstance(draw, scenarios.Dense):
        curves = Curves.from_wide(draw.values, draw.points)
        scores = np.linalg.lstsq(shapes, signal.T)[0].T
    else:
        curves = Curves.from_long(draw.ids, draw.points, draw.values)
        owned = (draw.ids == each for each in curves.ids)
        scores = np.array([np.linalg.lstsq(shapes[own], signal[own])[0] for own in owned])
    return Case(curves, differences(lambda t: scenarios._mean(t) + scores @ draw.truth(t)))


def matern(seed, smoothness=1.5, n=200, m=100, noise=0.3):
    """Curves of unit variance and range 0.2, as sums of waves, whose derivatives are exact."""
    rng, points = np.random.default_rng(seed), np.linspace(0, 1, m)
    frequencies = np.arange(2000) + 0.5
    spectrum = (1 + (0.2 * frequencies) ** 2) ** -(smoothness + 0.5)
    draws = rng.normal(size=(n, len(spectrum), 2)) @ [1, 1j] * np.sqrt(spectrum / spectrum.sum())

    def at(t, order):
        return (draws * (1j * frequencies) ** order @ np.exp(1j * np.outer(frequencies, t))).real

    values = scenarios._mean(points) + at(points, 0) + noise * rng.normal(size=(n, m))
    means = differences(scenarios._mean)[: int(smoothness)]
    truth = [mean + at(GRID, order) for order, mean in enumerate(means, 1)]
    return Case(Curves.from_wide(values, points), truth)


def thinned(make, pattern, seed):
    case, rng = make(seed), np.random.default_rng([seed, 1])
    points, values = case.curves.form.points, case.curves.form.values
    chances = rng.uniform(size=values.shape)
    seen = {
        "scattered": chances < 0.6,
        "drop-out": points <= 0.3 + 1.1 * chances[:, :1],
        "visits": chances.argsort(axis=1) < rng.integers(3, 9, size=(len(values), 1)),
    }[pattern]
    return replace(case, curves=Curves.from_wide(np.where(seen, values, np.nan), points))


def averaged(make, seed, run=10):
    form = (case := make(seed)).curves.form
    values, points = form.values.reshape(len(form), -1, run), form.points.reshape(-1, run)
    return replace(case, curves=Curves.from_wide(values.mean(axis=2), points.mean(axis=1)))


SMOOTH = ("waves", "polynomials", "peaks", "mixed", "uneven")
CASES = {name: partial(planted, make, n=200) for name, make in field_scenarios.NOISY.items()}
CASES["filtered, means of ten points"] = partial(averaged, CASES["filtered"])
CASES |= {name: partial(planted, scenarios.DENSE[name]) for name in SMOOTH}
CASES |= {
    "waves, noise 0.01": partial(planted, scenarios.DENSE["waves"], noise=0.01),
    "waves, no noise": partial(planted, scenarios.DENSE["waves"], noise=0.0),
    "Matérn 3/2": matern,
    "Matérn 3/2, noise 0.03": partial(matern, noise=0.03),
    "Matérn 5/2": partial(matern, smoothness=2.5),
    "Matérn 5/2, noise 0.03": partial(matern, smoothness=2.5, noise=0.03),
}
for name in ("waves", "Matérn 3/2", "Matérn 5/2"):
    CASES[f"{name}, 15 curves"] = partial(CASES[name], n=15)
    for pattern in ("scattered", "drop-out", "visits"):
        CASES[f"{name}, {pattern}"] = partial(thinned, CASES[name], pattern)
for name in ("sparse_waves", "sparse_skewed"):
    CASES[name] = partial(planted, scenarios.SPARSE[name])


def coverage():
    """For each derivative: the share of true values in the band, and the root mean squares of the
    error and of the band's half-width, over that of the curves' spread about their mean."""
    for name, make in CASES.items():
        rows = []
        for case in map(make, SEEDS):
            model = FPCA(domain=(0, 1)).fit(case.curves)
            for order, truth in enumerate(case.derivatives, 1):
                found = model.reconstruct(case.curves, GRID, derivative=order).curve
                errors, margins = abs(found.estimate - truth), found.upper - found.estimate
                squares = np.mean([errors**2, margins**2], axis=(1, 2)) / truth.var(axis=0).mean()
                rows.append([np.mean(errors <= margins), *squares**0.5])
        means = np.reshape(rows, (len(SEEDS), -1, 3)).mean(axis=0)
        cells = (
            f"{100 * share:.0f} | {error:.2f} | {margin:.2f}" for share, error, margin in means
        )
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def growth():
    girls = read_curves(Path(os.environ["EIGENCURVES_DATA"]) / "growth_girls.csv")
    model, ages = FPCA().fit(girls), np.linspace(2, 18, 321)
    bands = [model.reconstruct(girls, ages, derivative=order).curve for order in (1, 2)]
    speeds, after = bands[0].estimate, ages >= 9
    peaks = ages[after][speeds[:, after].argmax(axis=1)]
    print(
        f"Median peak at {np.median(peaks):.1f} years, of "
        f"{np.median(speeds[:, after].max(axis=1)):.1f} cm a year. Least velocity "
        f"{speeds.min():.1f}; {np.mean(bands[0].upper < 0):.2%} of the bands are below 0."
    )
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    axes = map(tidy, figure.subplots(1, 2))
    titles = "Velocity, cm a year", "Acceleration, cm a year²"
    for ax, found, title, limits in zip(axes, bands, titles, [(-2, 15), (-15, 15)], strict=True):
        ax.plot(ages, found.estimate.T, color=GREY, alpha=0.25, linewidth=0.5)
        for index, row in enumerate(EARLY_AND_LATE):
            ax.fill_between(
                ages, found.lower[row], found.upper[row], color=colour(index), alpha=0.2, lw=0
            )
            ax.plot(ages, found.estimate[row], color=colour(index))
        ax.set(title=title, xlabel="Age in years", ylim=limits)
    figure.savefig(PICTURE, dpi=110)
    Image.open(PICTURE).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", EigencurvesWarning)
    for study in (coverage, growth):
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            study()
