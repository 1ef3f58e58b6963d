"""Coverage, width and cost of nominal 95% intervals, for the first three components.

python benchmarks/intervals.py [TABLE ...] [--draws 500]
"""

import argparse
import timeit
import warnings
from dataclasses import replace
from functools import cache, partial

import field_scenarios
import numpy as np
import scenarios
from scipy.integrate import trapezoid

from eigencurves import FPCA, EigencurvesWarning, theory

# How to draw each scenario, its eigenvalues, and its total variance with the noise.
BROWNIAN, PLANTED = 1 / (np.pi * np.array([0.5, 1.5, 2.5])) ** 2, np.array([1.0, 0.3, 0.09])
SCENARIOS = {
    "brownian": (scenarios.brownian, BROWNIAN, 0.5 + 0.3**2),
    "brownian, no noise": (partial(scenarios.brownian, noise=0.0), BROWNIAN, 0.5),
    "poisson": (scenarios.poisson, BROWNIAN, 0.5),
} | {
    name: (make, PLANTED, PLANTED.sum() + make.keywords["noise"] ** 2)
    for name, make in scenarios.DENSE.items()
    if name in ("waves", "mixed", "uneven")
}
# The mean variances of the noise in the field scenarios.
NOISY = {
    "unequal_curves": 0.49 * np.exp(1.28),
    "unequal_points": 0.04 + 1.6 / 7 + 16 / 13,
    "heavy_noise": 0.25 * 2.5 / 0.5,
}
FIELD = {
    name: (field_scenarios.NOISY[name], PLANTED, PLANTED.sum() + noise)
    for name, noise in NOISY.items()
}


def scattered(values, rng):
    return np.where(rng.random(values.shape) < 0.2, np.nan, values)


def drop_out(values, rng):
    late = np.arange(values.shape[1]) >= values.shape[1] // 2
    return np.where((rng.random((len(values), 1)) < 1 / 3) & late, np.nan, values)


def fit(data, **settings):
    """The default fit, unless that keeps fewer than the three components to be scored."""
    model = FPCA(points=data.points, **settings).fit(data.values)
    return model if model.n_components_ >= 3 else model.set_params(n_components=3).fit(data.values)


def holds(interval, truth):
    return (interval.lower[..., :3, :] <= truth) & (truth <= interval.upper[..., :3, :])


def holds_numbers(interval, truth):
    return (interval.lower[..., :3] <= truth) & (truth <= interval.upper[..., :3])


def holds_mean(band, name, points):
    mean = points if name == "poisson" else 0 if "brownian" in name else scenarios._mean(points)
    return ((band.lower <= mean) & (mean <= band.upper)).all()


def signed_like(band, shapes):
    return shapes * np.sign((shapes * band.estimate[..., :3, :]).sum(axis=-1, keepdims=True))


def population(name, seed, n=200, gaps=None, **settings):
    """Whether one draw's intervals hold the truth, and their widths, (7, 3)."""
    make, eigenvalues, total = (SCENARIOS | FIELD)[name]
    data = make(seed, n=n)
    if gaps:
        data = replace(data, values=gaps(data.values, np.random.default_rng([1, seed])))
    found = fit(data, **settings).inference(data.values)
    shapes = signed_like(found.pointwise, data.truth(data.points))
    return [
        100 * holds_numbers(found.eigenvalues, eigenvalues),
        100 * holds(found.simultaneous, shapes).all(axis=1),
        100 * holds(found.pointwise, shapes).mean(axis=1),
        100 * holds_numbers(found.explained_variance_ratio, eigenvalues / total),
        np.full(3, 100 * holds_mean(found.mean, name, data.points)),
        (found.eigenvalues.upper - found.eigenvalues.lower)[:3] / eigenvalues,
        trapezoid((found.simultaneous.upper - found.simultaneous.lower)[:3], data.points),
    ]


def coverage_table(rows, seeds):
    print("| Curves | Eigenvalues | Simultaneous | Pointwise | Shares | Mean ", end="")
    print("| Width / λ | Band width |\n" + "|---" * 8 + "|")
    for label, name, options in rows:
        results = np.array([population(name, seed, **options) for seed in seeds])
        cells = [" ".join(f"{x:.1f}" for x in row) for row in results[:, :4].mean(axis=0)]
        cells.append(f"{results[:, 4, 0].mean():.1f}")
        cells += [" ".join(f"{x:.2f}" for x in row) for row in np.median(results[:, 5:], axis=0)]
        print(f"| `{name}`{label} | {' | '.join(cells)} |", flush=True)


@cache
def smoothed_brownian(alpha):
    return theory.population_components(np.minimum, (0, 1), n_components=3, alpha=alpha)


def smoothed(name, seed, alphas=(1e-6, 1e-5, 1e-4, 1e-3, 1e-2)):
    """Whether the bands of Theorem 4.2 hold at the middle α (2, 3), and along the path (2,)."""
    data = SCENARIOS[name][0](seed, n=200)
    eigenvalues = np.array([smoothed_brownian(alpha).eigenvalues for alpha in alphas])
    shapes = np.array([smoothed_brownian(alpha).eigenfunctions(data.points) for alpha in alphas])
    model = fit(data, n_components=3, alpha=alphas[2])
    found = model.inference(data.values, target="smoothed")
    path = model.smoothing_path(data.values, alphas)
    along = path.component_band()
    return [
        *holds_numbers(found.eigenvalues, eigenvalues[2]),
        *holds(found.simultaneous, signed_like(found.simultaneous, shapes[2])).all(axis=1),
        holds_numbers(path.eigenvalue_band(), eigenvalues).all(),
        holds(along, signed_like(along, shapes)).all(),
    ]


def smoothed_table(seeds):
    print("| Curves | Eigenvalues | Simultaneous | Path of eigenvalues | Path of components |")
    print("|---" * 5 + "|")
    for name in ("brownian, no noise", "poisson"):
        rates = 100 * np.mean([smoothed(name, seed) for seed in seeds], axis=0)
        cells = [" ".join(f"{x:.1f}" for x in part) for part in np.split(rates, [3, 6, 7])]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def filtered_table(seeds, alpha=1e-4):
    """Noise whose neighbours are alike is part of the smoothed target."""
    points = field_scenarios.filtered(0).points
    shapes, lags = scenarios._polynomials(points), np.abs(points - points[:, None]) * 299
    # These few curves have just the covariance of the population.
    root = np.linalg.cholesky(shapes.T * PLANTED @ shapes + 0.7**lags).T * len(points) ** 0.5
    truth = FPCA(3, alpha=alpha, points=points, noise=0).fit(np.vstack([root, -root]))
    rates = []
    for seed in seeds:
        values = field_scenarios.filtered(seed, n=200).values
        found = FPCA(3, alpha=alpha, points=points).fit(values).inference(values, target="smoothed")
        band = holds(found.simultaneous, signed_like(found.simultaneous, truth.components_))
        rates.append([holds_numbers(found.eigenvalues, truth.eigenvalues_), band.all(axis=1)])
    print("`filtered`: eigenvalues, simultaneous", 100 * np.mean(rates, axis=0))


def cost_table(_):
    print("| Curves | Size | Components | Fit, ms | Inference, ms | Ratio |")
    print("|---" * 6 + "|")
    for n, m, repeats in [(200, 100, 15), (20_000, 1_000, 3)]:
        for name in ("waves", "brownian", "brownian, no noise"):
            data = SCENARIOS[name][0](0, n=n, m=m)
            model = FPCA(points=data.points)
            fitting, inferring = (
                1e3 * min(timeit.repeat(partial(method, data.values), number=1, repeat=repeats))
                for method in (model.fit, model.inference)
            )
            print(
                f"| `{name}` | {n:,} × {m:,} | {model.n_components_} | {fitting:.0f} "
                f"| {inferring:.0f} | {inferring / fitting:.1f} |",
                flush=True,
            )


DEFAULT = [("", name, {}) for name in SCENARIOS] + [(", n = 5,000", "uneven", {"n": 5000})]
FEW = [("", name, {"n": 50}) for name in SCENARIOS]
OTHERS = [
    (", 20% missing", "brownian", {"gaps": scattered}),
    (", drop-out", "brownian", {"gaps": drop_out}),
    (", drop-out", "waves", {"gaps": drop_out}),
    (', `alpha="each"`', "brownian", {"alpha": "each", "n_components": 3}),
    (', `alpha="each"`', "mixed", {"alpha": "each"}),
    (", `alpha=0`", "waves", {"alpha": 0}),
    (", harmonic", "waves", {"period": 1, "penalty": "harmonic"}),
]
TABLES = {
    "default": partial(coverage_table, DEFAULT),
    "few": partial(coverage_table, FEW),
    "others": partial(coverage_table, OTHERS),
    "field": partial(coverage_table, [("", name, {}) for name in FIELD]),
    "filtered": filtered_table,
    "smoothed": smoothed_table,
    "cost": cost_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", EigencurvesWarning)
    for table in arguments.tables or TABLES:
        print(f"\n{table}\n")
        TABLES[table](range(arguments.first_seed, arguments.first_seed + arguments.draws))


if __name__ == "__main__":
    main()
