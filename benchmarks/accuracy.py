"""Errors of the automatic choices on the dense and the noisy scenarios, seeds 0 to 19.

python benchmarks/accuracy.py
"""

import csv
import warnings
from pathlib import Path

import field_scenarios
import numpy as np
import scenarios

from eigencurves import FPCA, EigencurvesWarning

NOISE = {"brownian": 0.3, "poisson": 0.0} | {
    name: make.keywords["noise"] for name, make in scenarios.DENSE.items() if hasattr(make, "func")
}


FIELD = field_scenarios.NOISY | {"spikes": field_scenarios.spikes}


def mean_error(draws, alpha):
    fits = ((FPCA(3, alpha=alpha, points=d.points).fit(d.values), d) for d in draws)
    return np.mean([scenarios.error(fit.components_, d.points, d.truth) for fit, d in fits])


def best_peer(name):
    file, peer, error = "peer_accuracy.csv", "method", "mean_error"
    if name in FIELD:
        file, peer, error = "field_peers.csv", "package", "value"
    with Path(__file__).with_name(file).open() as table:
        rows = [row for row in csv.DictReader(table) if row["scenario"] == name and row[error]]
    return min((float(row[error]), row[peer]) for row in rows)


def main():
    warnings.simplefilter("ignore", EigencurvesWarning)
    print('| Scenario | Plain PCA | Best peer | Best fixed α | Default | "each" | K = 3 | Noise |')
    print("|---" * 8 + "|")
    ratios = []
    for name, make in (scenarios.DENSE | FIELD).items():
        draws = [make(seed) for seed in range(20)]
        fixed = min(mean_error(draws, alpha) for alpha in 10 ** np.arange(-10, -2, 0.25))
        plain, each = (mean_error(draws, alpha) for alpha in (0, "each"))
        defaults = [FPCA(points=draw.points).fit(draw.values) for draw in draws]
        pairs = zip(defaults, draws, strict=True)
        auto = np.mean([scenarios.error(fit.components_, d.points, d.truth) for fit, d in pairs])
        threes = np.mean([fit.n_components_ == 3 for fit in defaults])
        noise = np.mean([fit.noise_variance_ for fit in defaults])
        peer, method = best_peer(name)
        ratios.append([auto / peer, each / peer])
        print(
            f"| {name} | {plain:.3f} | {peer:.3f} {method} | {fixed:.3f} | {auto:.3f} | {each:.3f} "
            f"| {f'{threes:.0%}' if name not in ('brownian', 'poisson') else ''} "
            f"| {f'{noise / NOISE[name] ** 2:.3f}' if NOISE.get(name) else ''} |",
            flush=True,
        )
    print('"auto" and "each" over the best peer, geometric mean:', np.exp(np.log(ratios).mean(0)))
    many = [scenarios.DENSE["uneven"](seed, n=50_000) for seed in range(5)]
    print(f"uneven with 50,000 curves, seeds 0 to 4: {mean_error(many, 'auto'):.4f}")


if __name__ == "__main__":
    main()
