"""Every kind of fit, and what a saved copy of it must go on giving.

`python tests/saved_models.py FOLDER` writes the fixtures of the installed release's format.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from eigencurves import FPCA, Curves

POINTS = np.linspace(0, 2, 16, endpoint=False)
DATES = pd.date_range("2020-01-01", periods=16, freq="2D")


def training_curves():
    rng = np.random.default_rng(0)
    shapes = np.array([np.sin(np.pi * POINTS), np.cos(np.pi * POINTS)])
    values = 3 + rng.normal(size=(60, 2)) * [2, 1] @ shapes + 0.2 * rng.normal(size=(60, 16))
    return values, rng.uniform(size=values.shape)


def kinds(values, chances):
    """By name, an estimator, its training curves and their weights."""
    rows, columns = np.nonzero(chances < 0.35)
    times = POINTS[columns] + 0.02 * chances[rows, columns]
    return {
        "complete": (FPCA(points=POINTS), values, None),
        "each": (FPCA(2, alpha="each", points=POINTS, penalty=3), values, None),
        "periodic": (FPCA(points=POINTS, period=2, penalty="harmonic"), values, None),
        "knots": (FPCA(2, alpha=1e-4, points=POINTS, knots=np.linspace(0, 2, 6)), values, None),
        "weighted": (FPCA(points=POINTS), values, 0.5 + chances[:, 0]),
        "dated": (FPCA(), pd.DataFrame(values, columns=DATES), None),
        "gappy": (FPCA(points=POINTS), np.where(chances < 0.85, values, np.nan), None),
        "sparse": (FPCA(2), Curves.from_long(rows, times, values[rows, columns]), None),
    }


def results(model, curves):
    """Of the training `curves`, and of a new subject with three visits."""
    first, last = model.points_[[0, -1]]
    times = first + (last - first) * np.array([0.0, 0.31, 0.62])
    subject = Curves.from_lists([times], [[4.0, 4.5, 1.5]])
    bands, scores = model.reconstruct(subject, times + 0.3), model.transform(curves)
    learnt = "points mean components eigenvalues explained_variance_ratio alpha noise_variance"
    return {name: getattr(model, f"{name}_") for name in learnt.split()} | {
        "scores": scores,
        "projections": model.inverse_transform(scores[:3]),
        "slopes": model.eigenfunctions(times, 1),
        "new_scores": model.transform(subject),
        "curve_lower": bands.curve.lower,
        "observation_upper": bands.observation.upper,
    }


if __name__ == "__main__":
    folder, (values, chances) = Path(sys.argv[1]), training_curves()
    expected = {"values": values, "chances": chances}
    for kind, (model, curves, weights) in kinds(values, chances).items():
        model.fit(curves, sample_weight=weights).save(folder / f"{kind}.npz")
        expected |= {f"{kind}.{name}": each for name, each in results(model, curves).items()}
    np.savez_compressed(folder / "expected.npz", **expected)
