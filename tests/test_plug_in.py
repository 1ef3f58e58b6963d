"""A fitted model's estimates of Lₖ, α₀ and the bias bounds."""

from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigencurves import FPCA, load, theory

POINTS = np.linspace(0, 5, 101)
PROCESS = theory.brownian_motion(duration=5)
ALPHA = 5e-4


@pytest.fixture(scope="module")
def curves():
    return PROCESS.sample(5000, POINTS)


@pytest.mark.parametrize("route", ["complete", "gappy", "batches", "knots", "noisy"])
def test_estimates_approach_the_true_bounds(curves, route):
    knots = np.linspace(0, 5, 30) if route == "knots" else None
    model = FPCA(3, alpha=ALPHA, points=POINTS, knots=knots)
    rng = np.random.default_rng(1)
    if route == "gappy":
        curves = np.where(rng.uniform(size=curves.shape) < 0.001, np.nan, curves)[:2000]
    if route == "noisy":
        curves = curves + 0.3 * rng.normal(size=curves.shape)
    if route == "batches":
        model.partial_fit(curves[:3000]).partial_fit(curves[3000:])
    else:
        model.fit(curves)
    found = model.bias_bounds()
    truth = theory.bias_bounds(PROCESS.covariance, PROCESS.domain, n_components=3, alpha=ALPHA)
    assert repr(found).startswith("Estimated")
    for estimate, target in zip(astuple(found), astuple(truth), strict=True):
        assert_allclose(estimate, target, rtol=0.25)


@pytest.mark.parametrize("penalty", [1, 2, 3])
def test_roughness_is_in_the_penalty_of_the_fit(penalty):
    frequencies = 2 * np.pi / 5 * np.array([2, 1])
    draws = np.random.default_rng(0).normal(size=(2000, 2)) * [3, 1]
    curves = draws @ np.sin(np.outer(frequencies, POINTS))
    found = FPCA(2, alpha=1e-7, points=POINTS, period=5, penalty=penalty).fit(curves).bias_bounds()
    assert_allclose(found.roughness, frequencies[0] ** penalty, rtol=1e-2)
    assert np.isfinite(found.eigenfunction).all()


def test_heavy_smoothing_does_not_hide_its_own_bias(curves):
    model = FPCA(2, alpha=1e4, points=POINTS).fit(curves)
    split, found = (
        theory.split_error(PROCESS.covariance, PROCESS.domain, model),
        model.bias_bounds(),
    )
    assert_allclose(found.eigenvalue, -split.eigenvalues.bias, rtol=0.5)
    assert (found.eigenfunction > split.norms.bias).all()


def test_a_loaded_model_gives_the_same_estimates(curves, tmp_path):
    model = FPCA(3, points=POINTS).fit(curves[:200])
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz").bias_bounds()
    for after, before in zip(astuple(loaded), astuple(model.bias_bounds()), strict=True):
        assert_allclose(after, before)


@pytest.mark.parametrize(
    ("alpha", "missing", "message"),
    [(0, 0, "no smoothing bias"), ("each", 0, "one α for all"), ("auto", 0.9, "sparse curves")],
)
def test_fits_that_the_theorem_does_not_cover_are_refused(curves, alpha, missing, message):
    gaps = np.random.default_rng(0).uniform(size=(40, len(POINTS))) < missing
    model = FPCA(2, alpha=alpha, points=POINTS).fit(np.where(gaps, np.nan, curves[:40]))
    with pytest.raises(ValueError, match=message):
        model.bias_bounds()
