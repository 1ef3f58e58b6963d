"""Errors of the automatic choices on the dense scenarios, seeds 0 to 19.

python benchmarks/accuracy.py
"""

import csv
import warnings
from pathlib import Path

import numpy as np
import scenarios

from eigencurves import FPCA, EigencurvesWarning

NOISE = {"brownian": 0.3, "poisson": 0.0} | {
    name: make.keywords["noise"] for name, make in scenarios.DENSE.items() if hasattr(make, "func")
}


def mean_error(draws, alpha):
    fits = ((FPCA(3, alpha=alpha, points=d.points).fit(d.values), d) for d in draws)
    return np.mean([scenarios.error(fit.components_, d.points, d.truth) for fit, d in fits])


def best_peer(name):
    with Path(__file__).with_name("peer_accuracy.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["scenario"] == name and row["mean_error"]
        ]
    return min((float(row["mean_error"]), row["method"]) for row in rows)


def main():
    warnings.simplefilter("ignore", EigencurvesWarning)
    print('| Scenario | Plain PCA | Best peer | Best fixed α | "auto" | "each" | K = 3 | Noise |')
    print("|---" * 8 + "|")
    ratios = []
    for name, make in scenarios.DENSE.items():
        draws = [make(seed) for seed in range(20)]
        fixed = min(mean_error(draws, alpha) for alpha in 10 ** np.arange(-10, -2, 0.25))
        plain, auto, each = (mean_error(draws, alpha) for alpha in (0, "auto", "each"))
        defaults = [FPCA(points=draw.points).fit(draw.values) for draw in draws]
        threes = np.mean([fit.n_components_ == 3 for fit in defaults])
        noise = np.mean([fit.noise_variance_ for fit in defaults])
        peer, method = best_peer(name)
        ratios.append(each / peer)
        print(
            f"| {name} | {plain:.3f} | {peer:.3f} {method} | {fixed:.3f} | {auto:.3f} | {each:.3f} "
            f"| {f'{threes:.0%}' if hasattr(make, 'func') else ''} "
            f"| {f'{noise / NOISE[name] ** 2:.3f}' if NOISE[name] else ''} |",
            flush=True,
        )
    print(f'"each" over the best peer, geometric mean: {np.exp(np.log(ratios).mean()):.3f}')
    many = [scenarios.DENSE["uneven"](seed, n=50_000) for seed in range(5)]
    print(f"uneven with 50,000 curves, seeds 0 to 4: {mean_error(many, 'auto'):.4f}")


if __name__ == "__main__":
    main()
