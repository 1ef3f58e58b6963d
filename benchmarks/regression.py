"""Accuracy and coverage of FPCRegression.

python benchmarks/regression.py accuracy    # against tuned PLS; needs EIGENCURVES_DATA
python benchmarks/regression.py coverage    # of bands and intervals, on simulated curves
    python benchmarks/regression.py speed       # also of MultivariateFPCA
"""

import argparse
import os
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, cross_val_predict

from eigencurves import FPCA, Curves, FPCRegression, MultivariateFPCA

POINTS = np.linspace(0, 1, 101)
WEIGHTS = np.r_[0.5, np.ones(99), 0.5] / 100
BETAS = {
    "smooth": 4 * np.sin(2 * np.pi * POINTS),
    "peak": 12 * np.exp(-0.5 * ((POINTS - 0.4) / 0.05) ** 2) - 1.5,
    "zero": 0 * POINTS,
}
# The coefficient, the number of curves, and how they are seen.
CASES = [
    ("smooth", 50, "exact"),
    ("smooth", 200, "exact"),
    ("smooth", 2000, "exact"),
    ("peak", 200, "exact"),
    ("zero", 200, "exact"),
    ("smooth", 200, "noisy"),
    ("smooth", 200, "gappy"),
    ("smooth", 200, "sparse"),
]


def read(name):
    path = Path(os.environ["EIGENCURVES_DATA"]) / f"{name}.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:]


def accuracy():
    """RMSE over ten folds (row mod 10), with all tuning inside the folds."""
    pls = GridSearchCV(
        PLSRegression(scale=False),
        {"n_components": range(1, 21)},
        cv=KFold(10, shuffle=True, random_state=0),
        scoring="neg_mean_squared_error",
    )
    print(f"{'':10}{'FPCRegression':>15}{'tuned PLS':>12}")
    for name, target in [("gasoline", "octane"), ("tecator", "content")]:
        X, y = read(f"{name}_spectra"), read(f"{name}_{target}")[:, 0]
        folds = PredefinedSplit(np.arange(len(y)) % 10)
        ours, theirs = (
            np.sqrt(np.mean((cross_val_predict(model, X, y, cv=folds).ravel() - y) ** 2))
            for model in (FPCRegression(), pls)
        )
        print(f"{name:10}{ours:15.4f}{theirs:12.4f}")


def simulate(beta, n, seen, rng):
    """Brownian curves from a random start, an age with slope 0.5, and errors of SD 0.3."""
    paths = rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 101)).cumsum(axis=1)
    age = rng.normal(size=n)
    y = paths @ (beta * WEIGHTS) + 0.5 * age + 0.3 * rng.normal(size=n)
    if seen != "exact":
        paths += 0.2 * rng.normal(size=paths.shape)
    if seen in ("gappy", "sparse"):
        ranks = rng.uniform(size=paths.shape).argsort(axis=1)
        paths[ranks >= (80 if seen == "gappy" else rng.integers(3, 9, (n, 1)))] = np.nan
    return Curves.from_wide(paths, POINTS, covariates={"age": age}), y


def inside(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def coverage(repeats, only):
    """The share of draws that nominal 95% intervals hold, and the error of β in L²."""
    titles = ["pointwise", "whole β", "covariate", "new y", "β error", "band width"]
    print(f"{'':22}" + "".join(f"{title:>11}" for title in titles))
    for shape, n, seen in CASES:
        if only and seen not in only:
            continue
        rng, beta, rows = np.random.default_rng(0), BETAS[shape], []
        for _ in range(repeats):
            model = FPCRegression().fit(*simulate(beta, n, seen, rng))
            found, (new, y) = model.inference(POINTS), simulate(beta, 100, seen, rng)
            pointwise = found.pointwise
            rows.append(
                [
                    inside(pointwise, beta).mean(),
                    inside(found.simultaneous, beta).all(),
                    inside(found.covariates["age"], 0.5),
                    inside(model.predict_interval(new), y).mean(),
                    np.sqrt((pointwise.estimate - beta) ** 2 @ WEIGHTS),
                    (pointwise.upper - pointwise.lower) @ WEIGHTS,
                ]
            )
        figures = "".join(f"{figure:11.3f}" for figure in np.mean(rows, axis=0))
        print(f"{shape:8}{n:5}  {seen:7}{figures}", flush=True)


def speed():
    """Processor time, and peak memory beside the data. The joint fit has two such variables."""
    rng = np.random.default_rng(0)
    for n, m in [(200, 100), (200, 20_000), (100_000, 1000)]:
        points, scores = np.linspace(0, 1, m), rng.normal(size=(n, 8)) / np.arange(1, 9)
        X = scores @ np.sin(np.outer(np.arange(1, 9) * np.pi, points))
        for block in np.array_split(X, 100):
            block += 0.3 * rng.normal(size=block.shape)
        y = scores.sum(axis=1) + 0.3 * rng.normal(size=n)
        one, both = Curves.from_wide(X, points), np.broadcast_to(X[:, :, None], (n, m, 2))
        for model, data in [(FPCA(), one), (FPCRegression(), one), (MultivariateFPCA(), both)]:
            tracemalloc.start()
            start = time.process_time()
            model.fit(data, y)
            seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{n:7} × {m:<6}{type(model).__name__:17}{seconds:7.2f} s{peak / 1e6:6.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["accuracy", "coverage", "speed"])
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--only", nargs="*", help="exact, noisy, gappy or sparse")
    options = parser.parse_args()
    if options.study == "coverage":
        coverage(options.repeats, options.only)
    else:
        {"accuracy": accuracy, "speed": speed}[options.study]()
