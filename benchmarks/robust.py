"""`FPCA(robust=True)` on clean and contaminated curves: the figures of docs/robust.md.

python benchmarks/robust.py field kinds clean incomplete real cost [--draws 20]
"""

import argparse
import os
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from field_scenarios import CONTAMINATED, NOISY, VARIANCES
from scenarios import DENSE, SPARSE, Dense, _bump, _mean, _waves, error

from eigencurves import FPCA, Curves, EigencurvesWarning, read_curves

POINTS = np.linspace(0, 1, 120)
WAVES = _waves(POINTS)
BUMP = _bump(POINTS, 0.7, 0.08)


def _own_shapes(rng, some):
    return some + 1.2 * rng.normal(size=(len(some), 20)) @ np.cos(
        np.outer(range(20), np.pi * POINTS)
    )


def _cluster(rng, some):
    return _mean(POINTS) + [3, 2.5, 1.5] @ WAVES + 0.5 * rng.normal(size=some.shape)


KINDS = {
    "a bump of 8": lambda rng, some: some + rng.normal(8, 1, (len(some), 1)) * BUMP,
    "a bump of 3": lambda rng, some: some + 3 * BUMP,
    "8 sd along component 2": lambda rng, some: some + 8 * 0.3**0.5 * WAVES[1],
    "8 sd along component 3": lambda rng, some: some + 8 * 0.3 * WAVES[2],
    "a tight cluster": _cluster,
    "a fast wave": lambda rng, some: some + 2 * np.sin(30 * np.pi * POINTS),
    "each its own shape": _own_shapes,
    "other units": lambda rng, some: 1000 * some,
}


def planted(seed, n=150, scores=lambda rng, size: rng.normal(size=size), noise=0.5):
    rng = np.random.default_rng(seed)
    signal = _mean(POINTS) + scores(rng, (n, 3)) * np.sqrt(VARIANCES) @ WAVES
    return Dense(POINTS, signal + noise * rng.normal(size=signal.shape), _waves)


CLEAN = {
    **DENSE,
    **NOISY,
    "15 curves": partial(planted, n=15),
    "no noise": partial(planted, noise=0),
    "exponential scores": partial(planted, scores=lambda rng, size: rng.exponential(size=size)),
    "log-normal scores": partial(planted, scores=lambda rng, size: rng.lognormal(0, 0.8, size)),
    "Student's scores": partial(planted, scores=lambda rng, size: rng.standard_t(4, size)),
}


def fitted(data, robust=False):
    """The error of the components, and the weights."""
    if isinstance(data, Dense):
        model = FPCA(3, points=data.points, robust=robust).fit(data.values)
    else:
        curves = Curves.from_long(data.ids, data.points, data.values)
        model = FPCA(3, domain=(0, 1), robust=robust).fit(curves)
    where = data.points if isinstance(data, Dense) else POINTS
    return error(model.eigenfunctions(where), where, data.truth), model.curve_weights_


def table(*header):
    row(*header)
    print("|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def clean(draws, scenarios=CLEAN):
    table("Curves", "Default", "Robust", "Ratio", "Weight under 1", "Under ½")
    for name, make in scenarios.items():
        plain = np.mean([fitted(make(seed))[0] for seed in range(draws)])
        errors, weights = zip(*(fitted(make(seed), True) for seed in range(draws)), strict=True)
        shares = (f"{np.mean(np.array(weights) < limit):.1%}" for limit in (1, 0.5))
        robust = np.mean(errors)
        row(name, f"{plain:.3f}", f"{robust:.3f}", f"{robust / plain:.2f}", *shares)


def spoilt(kind, share, seed, n=150, seen=1.0):
    """The curves with strangers in their first rows, the same without those rows, and a count."""
    data, rng, count = planted(seed, n), np.random.default_rng([seed, 1]), round(share * n)
    values = np.vstack([KINDS[kind](rng, data.values[:count]), data.values[count:]])
    places = rng.random(values.shape).argsort(axis=1)
    values[places >= seen * len(POINTS)] = np.nan
    return replace(data, values=values), replace(data, values=values[count:]), count


def _cell(draws, make):
    """The error over that of the ordinary curves alone, and the share of strangers found."""
    results = []
    for whole, ordinary, count in map(make, range(draws)):
        found, weights = fitted(whole, True)
        results.append([found, fitted(ordinary)[0], np.mean(weights[:count] < 0.5)])
    found, best, share = np.mean(results, axis=0)
    return f"{found / best:.2f} ({share:.0%})"


def kinds(draws):
    settings = [(0.02, 150), (0.1, 150), (0.25, 150), (0.1, 20), (0.25, 40)]
    table("Strangers", *(f"{share:.0%} of {n}" for share, n in settings))
    for kind in KINDS:
        row(kind, *(_cell(draws, partial(spoilt, kind, share, n=n)) for share, n in settings))


def field(draws):
    table("Scenario", "Clean", "Default", "Robust", "Robust over clean")
    for name, make in CONTAMINATED.items():
        runs = [(partial(make, share=0), False), (make, False), (make, True)]
        means = [np.mean([fitted(f(seed), on)[0] for seed in range(draws)]) for f, on in runs]
        row(f"`{name}`", *(f"{mean:.3f}" for mean in means), f"{means[2] / means[0]:.2f}")


def incomplete(draws):
    settings = {"30% gaps": (150, 0.7), "18 visits": (150, 0.15), "6 visits": (300, 0.05)}
    table("10% strangers", *settings)
    for kind in ("a bump of 8", "a tight cluster", "each its own shape", "other units"):
        makers = (partial(spoilt, kind, 0.1, n=n, seen=seen) for n, seen in settings.values())
        row(kind, *(_cell(max(draws // 4, 1), make) for make in makers))
    print()
    clean(max(draws // 4, 1), SPARSE)


def real(_):
    table("File", "Curves", "Under ½", "Which")
    for file in sorted(Path(os.environ["EIGENCURVES_DATA"]).glob("*.csv")):
        try:
            curves = read_curves(file)
        except ValueError:
            continue
        low = np.flatnonzero(FPCA(robust=True).fit(curves).curve_weights_ < 0.5)
        row(file.stem, len(curves), len(low), ", ".join(map(str, curves.ids[low[:6]])))


def cost(_):
    table("Curves × points", "Default, s", "Robust, s")
    for n in (150, 10_000, 100_000):
        values, times = spoilt("a bump of 8", 0.1, 0, n)[0].values, []
        for robust in (False, True):
            start = time.process_time()
            FPCA(points=POINTS, robust=robust).fit(values)
            times.append(f"{time.process_time() - start:.2f}")
        row(f"{n:,} × {len(POINTS)}", *times)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (field, kinds, clean, incomplete, real, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", EigencurvesWarning)
    for study in arguments.studies:
        studies[study](arguments.draws)
        print()
