"""The smooth mean and its band."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import draw, trapezoid

from eigencurves import FPCA, Curves

POINTS = np.linspace(0, 1, 200)


def peaked(points, height=3):
    return 2 + points + height * np.exp(-0.5 * ((points - 0.35) / 0.01) ** 2)


def sample(n=20, noise=0.7, seed=0, points=POINTS, height=3):
    """Curves with scores that are drawn freely, so that their mean has its sampling error."""
    rng = np.random.default_rng(seed)
    shapes = np.array([np.ones(len(points)), np.cos(2 * np.pi * points) / 2])
    exact = peaked(points, height) + rng.normal(size=(n, 2)) @ shapes
    return exact + noise * rng.normal(size=exact.shape), exact.mean(axis=0)


@pytest.mark.parametrize(("height", "gain"), [(0, 0.4), (3, 0.65)])
def test_the_mean_loses_its_noise_and_keeps_a_peak(height, gain):
    curves, exact = sample(height=height)
    mean = FPCA(points=POINTS).fit(curves).mean_
    assert np.std(mean - exact) < gain * np.std(curves.mean(axis=0) - exact)
    assert mean[70] == pytest.approx(exact[70], abs=0.4)


def test_scores_are_inner_products_about_the_smooth_mean_and_average_to_zero():
    curves = sample()[0]
    model = FPCA(points=POINTS).fit(curves)
    scores = (curves - model.mean_) * trapezoid(POINTS) @ model.components_.T
    assert_allclose(model.transform(curves), scores, atol=1e-10)
    assert_allclose(scores.mean(axis=0), 0, atol=1e-10)
    assert_allclose(model.inverse_transform(0 * scores[:1])[0], model.mean_)


@pytest.mark.parametrize("settings", [{"noise": 0}, {"alpha": 0}, {"knots": [0, 0.5, 1]}])
def test_the_classical_estimators_keep_the_plain_mean(settings):
    curves = sample()[0]
    assert_allclose(FPCA(2, points=POINTS, **settings).fit(curves).mean_, curves.mean(axis=0))


@pytest.mark.parametrize("period", [None, 10])
def test_derivatives_of_the_mean_are_in_the_units_of_the_axis(period):
    times, where, rate = np.arange(200) / 20, np.linspace(2, 8, 7), np.pi / 5
    curves = draw(times / 10, 200, noise=0.1)
    curves += 5 * np.sin(rate * times) - draw(times / 10, 200, noise=0).mean(axis=0)
    model = FPCA(points=times, period=period).fit(curves)
    assert_allclose(model.mean_function(where, 1), 5 * rate * np.cos(rate * where), atol=0.06)
    assert_allclose(model.mean_function(where, 2), -5 * rate**2 * np.sin(rate * where), atol=0.2)


def holds(model, curves, height):
    band, truth = model.fit(curves).inference(curves).mean, peaked(model.points_, height)
    assert_allclose(band.estimate, model.mean_)
    return ((band.lower <= truth) & (truth <= band.upper)).all(), np.mean(band.upper - band.lower)


@pytest.mark.parametrize("height", [0, 3])
def test_the_band_holds_the_whole_mean(height):
    draws = (sample(60, seed=seed, height=height)[0] for seed in range(60))
    rate, width = np.mean([holds(FPCA(points=POINTS), each, height) for each in draws], axis=0)
    assert rate >= 0.9
    # A pointwise band for a mean without noise would be 0.54 wide.
    assert 0.6 < width < 1.05


def test_the_band_for_visits():
    found = []
    for seed in range(8):
        curves = sample(150, 0.3, seed, height=0)[0]
        rows, columns = np.nonzero(np.random.default_rng(seed).random(curves.shape) < 0.04)
        found.append(
            holds(FPCA(), Curves.from_long(rows, POINTS[columns], curves[rows, columns]), 0)
        )
    rate, width = np.mean(found, axis=0)
    assert rate >= 7 / 8
    assert 0.4 < width < 0.7
