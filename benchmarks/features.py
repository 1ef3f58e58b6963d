"""Time each feature at a usual size and at ten times the curves, and the cost of a large pass.

python benchmarks/features.py
"""

import pickle
import tracemalloc
import warnings

import numpy as np
from speed import best_time, simulate

from eigencurves import (
    FPCA,
    Curves,
    EigencurvesWarning,
    FPCRegression,
    MultivariateFPCA,
    compare_groups,
    outliers,
)


def features(n):
    points, curves = simulate("rough", n, 200)
    rng = np.random.default_rng(1)
    gappy = np.where(rng.uniform(size=curves.shape) < 0.05, np.nan, curves)
    rows, columns = np.repeat(np.arange(n), 6), rng.integers(200, size=6 * n)
    visits = Curves.from_long(rows, points[columns], curves[rows, columns])
    model, sparse = FPCA(4, points=points).fit(curves), FPCA(2).fit(visits)
    outcome = curves @ np.sin(6 * points) / 200 + rng.normal(scale=0.1, size=n)
    pair = np.stack([curves, curves[:, ::-1] ** 2], axis=2)
    return {
        "`fit`": lambda: FPCA(4, points=points).fit(curves),
        '`fit`, `"each"`': lambda: FPCA(4, alpha="each", points=points).fit(curves),
        "`fit`, 5% gaps": lambda: FPCA(4, points=points).fit(gappy),
        "`fit`, six visits a subject": lambda: FPCA(2).fit(visits),
        "`transform`": lambda: model.transform(curves),
        "`transform`, 5% gaps": lambda: model.transform(gappy),
        "`transform`, six visits": lambda: sparse.transform(visits),
        "`inference`": lambda: model.inference(curves),
        "`inference`, six visits": lambda: sparse.inference(visits),
        "`smoothing_path`": lambda: model.smoothing_path(curves),
        "`reconstruct`": lambda: model.reconstruct(curves),
        "`reconstruct`, six visits": lambda: sparse.reconstruct(visits),
        "`FPCRegression`": lambda: FPCRegression(points=points).fit(curves, outcome),
        "`MultivariateFPCA`, two variables": lambda: MultivariateFPCA(4).fit(pair),
        "`compare_groups`": lambda: compare_groups(model, curves, np.arange(n) % 2),
        "`outliers`": lambda: outliers(model, curves),
    }


def large_pass():
    points, curves = simulate("rough", 100_000, 1_000)
    print(
        "\n| Array | α | Fit, ms | Over `X.sum()` | Extra memory over input |\n" + "|---" * 5 + "|"
    )
    for dtype, order in [("float64", "C"), ("float64", "F"), ("float32", "C"), ("float32", "F")]:
        values = np.asarray(curves, dtype, order=order)
        one_pass = best_time(values.sum)[0]
        for alpha in (1e-5, "auto"):
            model = FPCA(4, alpha=alpha, points=points)
            seconds = best_time(lambda model=model, values=values: model.fit(values))[0]
            tracemalloc.start()
            model.fit(values)
            share = tracemalloc.get_traced_memory()[1] / values.nbytes
            tracemalloc.stop()
            print(
                f"| {dtype}, {order} order | {alpha} | {1e3 * seconds:.0f} "
                f"| {seconds / one_pass:.1f} | {share:.1%} |"
            )
    for alpha in (1e-5, "auto"):
        sample = FPCA(4, alpha=alpha, points=points).fit(curves)._outcome.moments
        size = len(pickle.dumps(sample.moments))
        print(f"α = {alpha}: moments of {size:,} bytes, with {sample.space.size} splines")


def main():
    warnings.simplefilter("ignore", EigencurvesWarning)
    usual, tenfold = features(1_000), features(10_000)
    print("| Milliseconds, 200 points | 1,000 curves | 10,000 curves |\n" + "|---" * 3 + "|")
    for name in usual:
        small, large = (1e3 * best_time(runs[name], budget=0.3)[0] for runs in (usual, tenfold))
        print(f"| {name} | {small:,.1f} | {large:,.1f} |", flush=True)
    large_pass()


if __name__ == "__main__":
    main()
