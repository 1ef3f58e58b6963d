"""Accuracy, speed and coverage on sparse curves.

EIGENCURVES_DATA=path/to/data python benchmarks/incomplete.py [accuracy cd4 ... scale]

The comparison of times needs fdatools, and only `cd4` needs EIGENCURVES_DATA.
"""

import os
import sys
import tracemalloc
import warnings
from importlib import import_module
from pathlib import Path
from time import process_time

import numpy as np
import polars as pl
import scenarios

from eigencurves import FPCA, Curves, EigencurvesWarning

GRID = scenarios.EVALUATION
VARIANCES = np.array([1.0, 0.3, 0.09])


def timed(work, *arguments, **options):
    start = process_time()
    return work(*arguments, **options), process_time() - start


def curves_of(draw):
    return Curves.from_long(draw.ids, draw.points, draw.values)


def covers(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def accuracy():
    pace = import_module("fdatools.sparse").PACE
    for name, make in scenarios.SPARSE.items():
        rows = []
        for draw in map(make, range(40)):
            count, cuts = len(draw.truth(GRID)), np.flatnonzero(np.diff(draw.ids)) + 1
            model, ours = timed(FPCA(count).fit, curves_of(draw))
            theirs = np.nan
            if len(rows) < 10:
                values, points = np.split(draw.values, cuts), np.split(draw.points, cuts)
                theirs = timed(pace(n=count).fit, values, t=points)[1]
            error = scenarios.error(model.eigenfunctions(GRID), GRID, draw.truth)
            rows.append((error, ours, theirs))
        (error, ours, theirs), later = np.mean(rows[:10], axis=0), np.mean(rows[10:], axis=0)[0]
        print(f"{name}: {error:.3f} (seeds 10-39: {later:.3f}), {ours:.2f} s, PACE {theirs:.2f} s")


def cd4():
    table = pl.read_csv(Path(os.environ["EIGENCURVES_DATA"]) / "cd4.csv").sort("id", "time")
    ids, times, values = (table[name].to_numpy() for name in ("id", "time", "value"))
    _, starts, counts = np.unique(ids, return_index=True, return_counts=True)
    subjects = np.flatnonzero((np.arange(len(counts)) % 2 == 0) & (counts >= 4))
    held, logs = (starts + counts - 1)[subjects], np.log(values)
    curves = Curves.from_long(*(np.delete(column, held) for column in (ids, times, logs)))
    found = FPCA().fit(curves).reconstruct(curves[subjects], times[held]).observation
    error = np.sqrt(np.mean((found.estimate.diagonal() - logs[held]) ** 2))
    print(f"CD4: RMSE {error:.4f}, coverage {covers(found, logs[held]).diagonal().mean():.1%}")


def paths(name, rng, count):
    """Noise-free curves of a scenario's process on a fine grid, and the scenario's noise."""
    fine = np.linspace(0, 1, 1001)
    if name == "sparse_brownian":
        steps = rng.normal(size=(count, len(fine))) * np.sqrt(np.diff(fine, prepend=0))
        varying, noise = steps.cumsum(axis=1), 0.1
    else:
        shapes = scenarios.SPARSE[name].keywords["truth"](fine)
        varying, noise = rng.normal(size=(count, 3)) * np.sqrt(VARIANCES) @ shapes, 0.3
    return 2 + fine + np.sin(np.pi * fine) + varying, noise


def prediction():
    """Bands for 200 new subjects with three to eight visits, after each kind of fit."""
    for name, make in scenarios.SPARSE.items():
        rows = []
        for seed in range(20):
            rng = np.random.default_rng([seed, 1])
            truth, noise = paths(name, rng, 400)
            measured, again = truth + noise * rng.normal(size=(2, *truth.shape))
            ids = np.repeat(np.arange(200), rng.integers(3, 9, 200))
            places = rng.integers(0, 1001, len(ids))
            new = Curves.from_long(ids, places / 1000, measured[ids, places])
            fits = FPCA().fit(curves_of(make(seed))), FPCA(points=GRID).fit(measured[200:, ::10])
            for found in (fit.reconstruct(new, GRID) for fit in fits):
                rows.append(covers(found.curve, truth[:200, ::10]).mean())
                rows.append(covers(found.observation, again[:200, ::10]).mean())
        shares = 100 * np.reshape(rows, (-1, 2, 2)).mean(axis=0).round(3)
        print(f"{name}: curve and observation, sparse fit {shares[0]}, complete fit {shares[1]}")


def intervals(samples=100):
    for name, make in scenarios.SPARSE.items():
        rough = name == "sparse_brownian"
        variances = (np.pi * np.array([0.5, 1.5])) ** -2.0 if rough else VARIANCES
        rows = []
        for draw in map(make, range(1000, 1000 + samples)):
            found = FPCA(len(variances)).fit(curves_of(draw)).inference(curves_of(draw))
            truth = draw.truth(found.points)
            truth *= np.sign((truth * found.pointwise.estimate).sum(axis=1))[:, None]
            shares = variances / (0.5 if rough else variances.sum())
            rows.append(
                [
                    covers(found.eigenvalues, variances),
                    covers(found.explained_variance_ratio, shares),
                    covers(found.pointwise, truth).mean(axis=1),
                    covers(found.simultaneous, truth).all(axis=1),
                ]
            )
        print(f"{name}: eigenvalues, shares, pointwise, simultaneous", *np.mean(rows, 0).round(2))


def scale():
    for count in (10_000, 100_000):
        rng = np.random.default_rng(0)
        ids, points = np.repeat(np.arange(count), 10), rng.uniform(size=10 * count)
        scores = rng.normal(size=(count, 3)) * np.sqrt(VARIANCES)
        shapes = scenarios.SPARSE["sparse_waves"].keywords["truth"](points)
        values = (scores[ids] * shapes.T).sum(axis=1) + 0.3 * rng.normal(size=len(ids))
        curves = Curves.from_long(ids, points, values)
        tracemalloc.start()
        model, fitting = timed(FPCA().fit, curves)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        scoring, inferring = timed(model.transform, curves)[1], timed(model.inference, curves)[1]
        print(
            f"{count:,} subjects: fit {fitting:.1f} s and {peak:.0f} MB, "
            f"transform {scoring:.2f} s, inference {inferring:.2f} s"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", EigencurvesWarning)
    for study in (accuracy, cd4, prediction, intervals, scale):
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            study()
