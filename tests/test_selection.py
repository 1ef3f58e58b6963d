"""The automatic choices: α, the number of components and the noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import brownian, distance, draw, trapezoid, waves

from eigencurves import FPCA, ResolutionWarning
from eigencurves._solver.held_out import LeaveOneOut

POINTS = np.linspace(0, 1, 101)


def test_closed_form_matches_leaving_each_curve_out():
    curves = draw(POINTS, 60, noise=1.0)
    errors = []
    for alpha in [1e-8, 1e-6, 1e-4]:
        model = FPCA(3, alpha=alpha, points=POINTS, noise=0)
        held_out = [model.fit(np.delete(curves, row, 0)).score(curves[[row]]) for row in range(60)]
        sample = model.fit(curves)._outcome.moments
        trial = LeaveOneOut(sample.covariance, sample.moments, sample.noise, inflation=1).trial(
            3, alpha
        )
        closed = sample.total_variance - trial.held_out.sum()
        # Leaving a curve out also moves the mean away from it.
        errors.append([closed, -np.mean(held_out) * (59 / 60) ** 2])
    assert_allclose(*np.transpose(errors), rtol=0.005)


def test_auto_is_near_the_best_fixed_alpha():
    samples = [draw(POINTS, 100, noise=1.5, seed=seed) for seed in range(6)]

    def error(alpha):
        fits = (FPCA(3, alpha=alpha, points=POINTS).fit(curves) for curves in samples)
        return np.mean([distance(fit.components_, waves(POINTS), POINTS) for fit in fits])

    assert error("auto") < 1.15 * min(error(10**power) for power in np.arange(-8, -3, 0.5))


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_sines_over_a_period_keep_their_order_and_their_eigenvalues(noise):
    points, variances = np.arange(100) / 100, [0.3, 0.09, 1.0]
    model = FPCA(points=points, period=1).fit(draw(points, noise=noise, variances=variances))
    assert distance(model.components_, waves(points)[[2, 0, 1]], points) < 0.05
    assert_allclose(model.eigenvalues_, [1.0, 0.3, 0.09], rtol=0.15 if noise else 0.01)


@pytest.mark.parametrize("alpha", ["each", [1.0, 1e-22]])
def test_a_very_smooth_and_a_very_rough_component_in_one_fit(alpha):
    def shapes(points):
        return np.array([np.ones(len(points)), np.sqrt(2) * np.cos(60 * np.pi * points)])

    points = np.linspace(0, 1, 400)
    curves = draw(points, noise=0.1, shapes=shapes, variances=[1, 0.3])
    model = FPCA(2, alpha=alpha, points=points, penalty=4).fit(curves)
    assert distance(model.components_, shapes(points), points) < 0.02


def test_each_smooths_a_line_more_than_a_ripple():
    def shapes(points):
        return np.array([np.sqrt(12) * (points - 0.5), np.sqrt(2) * np.cos(16 * np.pi * points)])

    curves = draw(POINTS, 200, noise=1.5, shapes=shapes, variances=[1, 0.3])
    each, auto = (FPCA(2, alpha=alpha, points=POINTS).fit(curves) for alpha in ("each", "auto"))
    assert each.alpha_[0] > 100 * each.alpha_[1]
    assert_allclose(each.components_ * trapezoid(POINTS) @ each.components_.T, np.eye(2), atol=1e-9)
    line = shapes(POINTS)[:1]
    assert (
        distance(each.components_[:1], line, POINTS)
        < distance(auto.components_[:1], line, POINTS) / 2
    )


@pytest.mark.parametrize("m", [12, 50, 1000])
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("noise", [0.0, 0.4])
def test_finds_the_planted_rank_and_noise(m, power, noise):
    points = np.linspace(0, 1, m) ** power
    model = FPCA(points=points).fit(draw(points, 400, noise))
    assert model.n_components_ == 3
    assert model.noise_variance_ == pytest.approx(noise**2, rel=0.1, abs=1e-10)


@pytest.mark.parametrize(("share", "count"), [(0.5, 1), (0.9, 2), (0.97, 3), (0.9999, 3)])
def test_a_share_is_of_the_variance_without_noise(share, count):
    assert FPCA(share, points=POINTS).fit(draw(POINTS, 300, noise=1.5)).n_components_ == count


def test_pure_noise_gets_one_component_and_rough_curves_at_most_twenty():
    assert FPCA().fit(np.random.default_rng(0).normal(size=(200, 60))).n_components_ == 1
    assert FPCA(noise=0).fit(np.diff(brownian(POINTS, 300))).n_components_ == 20


@pytest.mark.parametrize(("n", "m", "alpha"), [(20_000, 60, "auto"), (600, 700, 1e-13)])
def test_noise_does_not_bend_components_on_an_uneven_grid(n, m, alpha):
    points = np.linspace(0, 1, m) ** (2 if m < 100 else 4)
    curves = draw(points, n, noise=1.2)
    corrected, bent = (
        distance(
            FPCA(3, alpha=alpha, points=points, noise=noise).fit(curves).components_,
            waves(points),
            points,
        )
        for noise in ("auto", 0)
    )
    assert corrected < (bent / 3 if m < 100 else bent)


@pytest.mark.parametrize("noise", [0.0, 0.5, 2.0])
def test_a_fast_ripple_beside_smooth_components_is_found(noise):
    def shapes(points):
        return np.vstack([waves(points)[:2], np.sqrt(2) * np.sin(150 * np.pi * points)])

    points = np.linspace(0, 1, 1000)
    model = FPCA(points=points).fit(draw(points, 300, noise, shapes=shapes))
    assert model.n_components_ == 3
    assert distance(model.components_, shapes(points), points) < 0.45


def test_detail_at_the_limit_of_the_grid_is_named():
    def shapes(points):
        return np.cos(np.pi * np.arange(len(points)))[None]

    with pytest.warns(ResolutionWarning, match="component 1"):
        FPCA(1).fit(draw(POINTS, noise=0.01, shapes=shapes, variances=[1]))
