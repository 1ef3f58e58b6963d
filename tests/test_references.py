"""Fits against R's fda, exact quadrature and plain PCA."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from planted import brownian, distance, draw, weighted_pca

from eigencurves import FPCA

COMPLETE = [
    "elnino_sst", "gait_hip", "gait_knee", "gasoline_spectra", "growth_boys", "growth_girls",
    "pinch", "pinch_raw", "tecator_spectra", "weather_precipitation", "weather_temperature",
]  # fmt: skip

# Written by pca_fd.R, beside it.
STORED = json.loads((Path(__file__).parent / "fixtures" / "pca_fd.json").read_text())


@pytest.mark.parametrize("case", STORED["cases"], ids=lambda case: str(case["settings"]))
def test_simulated_curves_give_the_answers_of_pca_fd(case):
    model = FPCA(3, points=STORED["points"], noise=0, **case["settings"]).fit(STORED["curves"])
    # R integrates numerically, and where it has a Fourier basis we have periodic splines.
    assert_allclose(model.eigenvalues_, case["eigenvalues"], rtol=3e-4)
    harmonics = model.eigenfunctions(STORED["at"])
    signs = np.sign((harmonics * case["harmonics"]).sum(axis=1, keepdims=True))
    assert_allclose(harmonics * signs, case["harmonics"], atol=1e-3)


def reference(folder, name):
    cases = json.loads((folder / "reference_pca_fd.json").read_text())["cases"]
    case = next(case for case in cases if case["name"] == name)
    return case, pd.read_csv(folder / case["csv"], index_col=0)


@pytest.mark.parametrize(
    "name", ["weather_temperature_bspline", "growth_girls", "pinch", "gasoline_spectra"]
)
def test_knots_reproduce_pca_fd(data_folder, name):
    case, curves = reference(data_folder, name)
    for fit in case["fits"]:
        model = FPCA(4, alpha=fit["alpha"], knots=case["basis"]["breaks"]).fit(curves)
        exact = fit["exact"]
        assert_allclose(model.eigenvalues_, exact["eigenvalues"], rtol=1e-6)
        harmonics = model.eigenfunctions(case["eval_points"])
        signs = np.sign((harmonics * exact["harmonics"]).sum(axis=1, keepdims=True))
        assert_allclose(harmonics * signs, exact["harmonics"], atol=1e-5)
        shares = model.explained_variance_ratio_.cumsum()
        assert_allclose(shares, exact["cumulative_l2_variance_in_span"], atol=1e-8)


@pytest.mark.parametrize(
    ("name", "period", "tolerance"),
    [
        ("weather_temperature_fourier", 365, 1e-3),
        ("weather_temperature_harmonic", 365, 1e-3),
        ("weather_temperature_bspline", None, 1e-2),
        ("pinch", None, 1e-2),
    ],
)
def test_automatic_resolution_matches_at_positive_alpha(data_folder, name, period, tolerance):
    case, curves = reference(data_folder, name)
    for fit in case["fits"][1:]:
        model = FPCA(4, alpha=fit["alpha"], penalty=case["penalty"], period=period).fit(curves)
        assert_allclose(model.eigenvalues_, fit["exact"]["eigenvalues"], rtol=tolerance)


@pytest.mark.parametrize("name", [*COMPLETE, "dti_cca", "dti_rcst"])
@pytest.mark.filterwarnings("error", "ignore:.*0.894086 at 4 in curve 253")
def test_real_data_fits_as_it_is(data_folder, name):
    model = FPCA().fit(pd.read_csv(data_folder / f"{name}.csv", index_col=0))
    assert model.n_components_ >= 2
    # A quarter of the variance of rainfall is noise.
    assert (0.7 if "precipitation" in name else 0.85) < model.explained_variance_ratio_.sum() <= 1


@pytest.mark.filterwarnings("ignore::eigencurves.TiedEigenvaluesWarning")
def test_canadian_rainfall_has_a_few_smooth_components(data_folder):
    rain = pd.read_csv(data_folder / "weather_precipitation.csv", index_col=0)
    model = FPCA(period=365).fit(rain)
    assert 3 <= model.n_components_ <= 5
    assert (np.diff(np.sign(np.diff(model.components_[:3]))) != 0).sum(axis=1).max() <= 4
    assert (0, 1) not in model.inference(rain).tied


def test_yield_curves_keep_their_curvature(data_folder):
    model = FPCA().fit(pd.read_csv(data_folder / "yields.csv", index_col=0))
    assert model.explained_variance_ratio_[:2].sum() > 0.99
    assert model.n_components_ >= 3


@pytest.mark.parametrize(("n", "m"), [(30, 7), (200, 40), (25, 20_000), (700, 650)])
@pytest.mark.parametrize("even", [True, False])
def test_no_smoothing_is_trapezoid_weighted_pca(n, m, even):
    points = np.linspace(0, 1, m) if even else np.sort(np.random.default_rng(m).uniform(size=m))
    curves = brownian(points, n)
    model = FPCA(3, alpha=0, noise=0, points=3 + 7 * points).fit(curves)
    variances, components = weighted_pca(curves, 3 + 7 * points, 3)
    assert_allclose(model.eigenvalues_, variances, rtol=1e-8)
    assert distance(model.components_, components, points) < 1e-8


@pytest.mark.parametrize("penalty", [1, 2, 3, 4, "harmonic"])
@pytest.mark.parametrize("alpha", [1e-3, 1e-1])
def test_periodic_waves_shrink_by_the_known_factor(penalty, alpha):
    points = np.arange(120) / 120
    frequencies = np.array([1.0, 1.0, 2.0])
    roughness = (
        (frequencies**3 - frequencies) ** 2
        if penalty == "harmonic"
        else frequencies ** (2 * penalty)
    )
    model = FPCA(3, alpha=alpha, points=2 * np.pi * points, period=2 * np.pi, penalty=penalty)
    model.fit(draw(points, noise=0))
    expected = 2 * np.pi * np.array([1.0, 0.3, 0.09]) / (1 + alpha * roughness)
    assert_allclose(model.eigenvalues_, expected, rtol=1e-4)
