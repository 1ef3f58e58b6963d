"""Intervals and bands hold the truth about as often as they say: not less, and not more.

The scores are plain Gaussian draws, with all their sampling error. The level is 80%, at which a
band that is too wide shows as clearly as one that is too narrow.
"""

import numpy as np
import pytest
from planted import trapezoid, waves

from eigencurves import FPCA, FPCRegression, compare_groups, theory

pytestmark = pytest.mark.filterwarnings("ignore::eigencurves.EigencurvesWarning")

LEVEL = 0.8
POINTS = np.linspace(0, 1, 31)
# Many faint waves make the errors rough, so that a simultaneous band is far from a pointwise one.
VARIANCES = np.r_[1.0, 0.4, np.full(10, 0.03)]


def shapes(points):
    return np.sqrt(2) * np.cos(np.pi * np.multiply.outer(points, np.arange(1, 13)))


def sample(rng, n, noise=0.3, rank=12):
    curves = rng.normal(size=(n, rank)) * VARIANCES[:rank] ** 0.5 @ shapes(POINTS).T[:rank]
    return curves + noise * rng.normal(size=curves.shape)


def holds(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def holds_shapes(band, truth):
    return holds(band, truth * np.sign((truth * band.estimate).sum(axis=-1, keepdims=True)))


def assert_coverage(study, repeats, lowest=0.72, highest=0.9):
    results = [study(np.random.default_rng(seed)) for seed in range(repeats)]
    rates = {name: float(np.mean([each[name] for each in results])) for name in results[0]}
    assert all(lowest <= rate <= highest for rate in rates.values()), rates


@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_eigenvalues_and_components(missing):
    truth = shapes(POINTS).T[:2]

    def study(rng):
        curves = sample(rng, 150, rank=3) if missing else sample(rng, 300)
        curves[rng.uniform(size=curves.shape) < missing] = np.nan
        found = FPCA(2, points=POINTS).fit(curves).inference(curves, LEVEL, rng=rng)
        return {
            "eigenvalues": holds(found.eigenvalues, VARIANCES[:2]),
            "pointwise": holds_shapes(found.pointwise, truth),
            "simultaneous": holds_shapes(found.simultaneous, truth).all(axis=1),
        }

    assert_coverage(study, 80 if missing else 200)


@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": "each"},
        {"alpha": 0},
        {"alpha": 1e-3},
        {"alpha": [1e-3, 0, 1e-5]},
        {"penalty": 1},
        {"penalty": 4},
        {"period": 1},
        {"period": 1, "penalty": "harmonic"},
        {"knots": np.linspace(0, 1, 15)},
    ],
    ids=str,
)
def test_the_population_is_covered_whatever_the_settings(settings):
    variances, truth = np.array([1.0, 0.3, 0.09]), waves(POINTS)

    def study(rng):
        curves = rng.normal(size=(300, 3)) * variances**0.5 @ truth
        curves += 0.8 * rng.normal(size=curves.shape)
        model = FPCA(3, points=POINTS, **settings).fit(curves)
        found = model.inference(curves, LEVEL, rng=rng)
        assert ((found.pointwise.estimate * model.components_).sum(axis=1) > 0).all()
        assert np.array_equal(found.points, model.points_)
        return {
            "eigenvalues": holds(found.eigenvalues, variances),
            "simultaneous": holds_shapes(found.simultaneous, truth).all(axis=1),
        }

    assert_coverage(study, 50, lowest=0.68, highest=0.93)


def test_the_smoothing_path():
    def kernel(s, t):
        return (shapes(s) * shapes(t)) @ VARIANCES

    alphas = [1e-5, 1e-4, 1e-3, 1e-2]
    exact = [theory.population_components(kernel, (0, 1), n_components=2, alpha=a) for a in alphas]
    eigenvalues = np.array([each.eigenvalues for each in exact])
    components = np.array([each.eigenfunctions(POINTS) for each in exact])

    def study(rng):
        curves = sample(rng, 300, noise=0)
        model = FPCA(2, alpha=alphas[1], noise=0, points=POINTS).fit(curves)
        path = model.smoothing_path(curves, alphas)
        return {
            "eigenvalues": holds(path.eigenvalue_band(LEVEL), eigenvalues).all(),
            "components": holds_shapes(path.component_band(LEVEL), components).all(),
        }

    assert_coverage(study, 200)


def test_the_coefficient_of_a_regression():
    beta = shapes(POINTS) @ (1 / np.arange(1, 13))

    def study(rng):
        curves = sample(rng, 100, noise=0)
        y = curves @ (beta * trapezoid(POINTS)) + 0.2 * rng.normal(size=len(curves))
        # Unshrunk, the credible bands are confidence bands too.
        found = FPCRegression(12, alpha=0, points=POINTS).fit(curves, y).inference(None, LEVEL, rng)
        return {
            "pointwise": holds(found.pointwise, beta),
            "simultaneous": holds(found.simultaneous, beta).all(),
        }

    assert_coverage(study, 300)


@pytest.mark.parametrize("sizes", [(8, 40), (20, 20, 30)])
def test_the_differences_between_groups(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def study(rng):
        curves = sample(rng, len(groups)) + np.outer(groups, POINTS)
        model = FPCA(2, alpha=0, points=POINTS).fit(curves)
        found = compare_groups(model, curves, groups, level=LEVEL, permutations=1, rng=rng)
        return {"band": holds(found.difference, np.outer(range(1, len(sizes)), POINTS)).all()}

    assert_coverage(study, 250)
