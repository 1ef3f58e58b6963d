"""Size and power of `compare_groups`, the rates of `outliers`, and the time that both take.

python benchmarks/analysis.py [size] [sparse] [power] [outliers] [speed]
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np

from eigencurves import FPCA, Curves, EigencurvesWarning, compare_groups, outliers

POINTS = np.linspace(0, 1, 50)
SPREADS = (1, 0.55, 0.3)


def waves(points):
    angle = 2 * np.pi * points
    return np.sqrt(2) * np.array([np.sin(angle), np.cos(angle), np.sin(2 * angle)])


def draw(rng, n, scale=1, spreads=SPREADS, shift=0, kind="normal", noise=0.5, seen=1):
    """Curves of three waves, or of steps, in white noise, with the share `seen` measured."""
    if kind in ("brownian", "jumps"):
        steps = rng.normal(size=(n, 50)) / 7 if kind == "brownian" else rng.poisson(0.02, (n, 50))
        signal = steps.cumsum(axis=1)
    else:
        scores = rng.exponential(size=(n, 3)) - 1 if kind == "skewed" else rng.normal(size=(n, 3))
        signal = scores * spreads @ waves(POINTS)
    curves = shift + scale * (signal + noise * rng.normal(size=(n, 50)))
    measured = rng.random(curves.shape) < seen
    measured[np.arange(n), rng.integers(50, size=n)] = True
    return np.where(measured, curves, np.nan)


def rejections(groups, draws):
    """The shares of draws in which each test rejects at 5%, and the band holds the truth."""
    sizes = [group["n"] for group in groups]
    shifts = np.array([group.get("shift", 0 * POINTS) for group in groups])
    labels, found = np.repeat(range(len(groups)), sizes), []
    for rng in np.random.default_rng(0).spawn(draws):
        X = Curves.from_wide(np.vstack([draw(rng, **group) for group in groups]), POINTS)
        result = compare_groups(FPCA(3, alpha=1e-5).fit(X), X, labels, permutations=199, rng=rng)
        truth = [np.interp(result.points, POINTS, shift - shifts[0]) for shift in shifts[1:]]
        held = (result.difference.lower <= truth) & (truth <= result.difference.upper)
        found.append([result.mean_p_value <= 0.05, result.covariance_p_value <= 0.05, held.all()])
    return np.mean(found, axis=0)


def table(cases, draws):
    print(f"| {draws} draws | Mean test | Covariance test | Band covers |")
    for name, groups in cases.items():
        row(name, rejections(groups, draws))


def row(name, shares):
    print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def size():
    cases = {
        "30 and 30": [{"n": 30}, {"n": 30}],
        "5 and 5": [{"n": 5}, {"n": 5}],
        "15 and 60, skewed": [{"n": 15, "kind": "skewed"}, {"n": 60, "kind": "skewed"}],
        "20 and 20, skewed": [{"n": 20, "kind": "skewed"}] * 2,
        "10 and 50, the 10 three times as wide": [{"n": 10, "scale": 3}, {"n": 50}],
        "10 and 50, the 50 three times as wide": [{"n": 10}, {"n": 50, "scale": 3}],
        "15, 30 and 60, unlike covariances": [
            {"n": 15, "scale": 2},
            {"n": 30, "spreads": SPREADS[::-1]},
            {"n": 60},
        ],
        "15 and 45, means far apart": [{"n": 15, "shift": 5 * POINTS}, {"n": 45}],
        "40 and 40, with 40% and 5% gaps": [{"n": 40, "seen": 0.6}, {"n": 40, "seen": 0.95}],
    }
    table(cases, 1000)


def sparse():
    table({"60 and 60, 5 and 9 visits": [{"n": 60, "seen": 0.08}, {"n": 60, "seen": 0.16}]}, 200)


def power():
    changes = {
        "Mean: 0.8 × the first wave": {"shift": 0.8 * waves(POINTS)[0]},
        "Mean: 0.25 × the third wave": {"shift": 0.25 * waves(POINTS)[2]},
        "Mean: 0.1 higher, outside the span": {"shift": 0.1 + 0 * POINTS},
        "Mean: a narrow bump of 0.5": {"shift": 0.5 * np.exp(-(((POINTS - 0.4) / 0.04) ** 2))},
        "Covariance: scores 1.5 times as wide": {"spreads": 1.5 * np.array(SPREADS)},
        "Covariance: third score twice as wide": {"spreads": (1, 0.55, 0.6)},
        "Covariance: noise 10% wider": {"noise": 0.55},
    }
    table({name: [{"n": 30}, {"n": 30, **change}] for name, change in changes.items()}, 200)


def contaminate(rng, curves, kind):
    """Spoil the first twentieth of the curves, in units of their standard deviation.
    "hidden" is "shape", beside one more curve in the wrong units."""
    spoilt, spread = curves.copy(), np.nanstd(curves, axis=0).mean()
    for curve in spoilt[: len(curves) // 20]:
        if kind == "spike":
            curve[rng.choice(np.flatnonzero(~np.isnan(curve)))] += 5 * spread
        else:
            curve += spread * (4 if kind == "shift" else 1.5 * np.sin(10 * np.pi * POINTS))
    if kind == "hidden":
        spoilt[len(curves) // 20] *= 1e6
    return spoilt


def outlier_rates():
    cases = {
        "200 curves": {"n": 200},
        "20 curves": {"n": 20},
        "200, no noise": {"n": 200, "noise": 0},
        "200 Brownian paths": {"n": 200, "kind": "brownian", "noise": 0.1},
        "200, 20% gaps": {"n": 200, "seen": 0.8},
        "200, 7 visits each": {"n": 200, "seen": 0.12},
        "200, skewed scores": {"n": 200, "kind": "skewed"},
        "200 jump processes": {"n": 200, "kind": "jumps", "noise": 0},
    }
    kinds = ("shift", "spike", "shape", "hidden")
    print(
        "| Curves | Clean flagged | Shifts | Spikes | Shapes | Hidden shapes | Clean among those |"
    )
    for name, case in cases.items():
        planted, found = case["n"] // 20, []
        for rng in np.random.default_rng(0).spawn((1000 if "seen" in case else 4000) // case["n"]):
            clean = draw(rng, **case)
            sets = [clean] + [contaminate(rng, clean, kind) for kind in kinds]
            flags = np.array([outliers(FPCA(points=POINTS).fit(X), X).flagged for X in sets])
            found.append(
                [flags[0].mean(), *flags[1:, :planted].mean(1), flags[1:, planted + 1 :].mean()]
            )
        row(name, np.mean(found, axis=0))


def speed():
    rng, points = np.random.default_rng(0), np.linspace(0, 1, 1000)
    for n in (100, 10_000, 100_000):
        X = rng.standard_normal((n, 1000))
        for start in range(0, n, 100):
            X[start : start + 100] += rng.normal(size=(100, 3)) * SPREADS @ waves(points)
        model = FPCA(3, points=points).fit(X)
        for function, more in [(outliers, ()), (compare_groups, (np.arange(n) % 2,))]:
            start = time.process_time()
            function(model, X, *more)
            seconds = time.process_time() - start
            tracemalloc.start()
            function(model, X, *more)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"{n:,} × 1,000: {function.__name__} {seconds:.2f} s of CPU, {peak:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", EigencurvesWarning)
    studies = {
        "size": size,
        "sparse": sparse,
        "power": power,
        "outliers": outlier_rates,
        "speed": speed,
    }
    for study in sys.argv[1:] or studies:
        studies[study]()
