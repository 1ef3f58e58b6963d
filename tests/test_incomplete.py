"""Ordinary incomplete data, against the truth and the predictor that knows it."""

import pickle

import numpy as np
import pytest
import studies
from numpy.testing import assert_allclose
from planted import VARIANCES, brownian, draw, waves
from visits import cohort

from eigencurves import FPCA, ConvergenceWarning, Curves
from eigencurves._model import search

POINTS = np.linspace(0, 1, 50)


def bump(points, centre, width):
    return np.exp(-0.5 * ((points - centre) / width) ** 2)


def holds(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def test_a_sweep_of_random_studies():
    results = np.array([studies.judge(studies.draw(seed)) for seed in range(9000, 9030)])
    found = studies.summarise(results)
    assert found["median ratio"] < 1.15
    assert found["worst"] < 5
    assert 0.92 < found["mean coverage"] < 0.975


@pytest.mark.parametrize("n", [10, 20, 30])
def test_drop_out_among_few_curves(n):
    curves = draw(POINTS, n, seed=n)
    ends = np.r_[1, 1, 1, np.random.default_rng(n).uniform(0.3, 1.4, n - 3)]
    gappy = np.where(ends[:, None] >= POINTS, curves, np.nan)
    model = FPCA(points=POINTS, domain=(0, 1)).fit(gappy)
    assert model.eigenvalues_[0] == pytest.approx(VARIANCES[0], rel=0.3)


@pytest.mark.parametrize("missing", [0.45, 0.55])
def test_a_mean_far_sharper_than_the_variation(missing):
    points, rng = np.linspace(0, 1, 400), np.random.default_rng(0)
    mean = 20 * bump(points, rng.uniform(size=(8, 1)), 0.0025).sum(axis=0)
    curves, truth = (draw(points, 60, noise) + mean for noise in (0.1, 0))
    curves[rng.uniform(size=curves.shape) < missing] = np.nan
    found = FPCA(points=points).fit(curves).reconstruct(curves, points).curve
    assert np.std(found.estimate - truth) < 0.03


def test_a_narrow_peak_in_the_mean_of_visits():
    model = FPCA().fit(cohort(200, mean=lambda points: 5 * bump(points, 0.3, 0.01)).curves)
    assert np.interp(0.3, model.points_, model.mean_) == pytest.approx(5, abs=0.7)


def test_bands_follow_noise_that_differs_along_the_axis_and_between_curves():
    rng, truth = np.random.default_rng(0), draw(POINTS, 200, noise=0)
    spreads = np.outer(np.tile([0.1, 0.5], 100), 0.3 + 2 * POINTS**2)
    curves, again = truth + spreads * rng.normal(size=(2, *truth.shape))
    curves[rng.uniform(size=curves.shape) < 0.6] = np.nan
    model = FPCA(points=POINTS).fit(curves)
    inside = holds(model.reconstruct(curves, POINTS).observation, again)
    for part in (inside[::2], inside[1::2], inside[:, :10], inside[:, -10:]):
        assert 0.92 < part.mean() < 0.985
    assert model.n_components_ == 3
    assert model.noise_variance_ == pytest.approx(np.mean(spreads**2), rel=0.15)


def test_a_wrong_visit_makes_no_component():
    data = cohort()
    clean = FPCA().fit(data.curves)
    data.values[10] = -99
    assert_allclose(FPCA().fit(data.curves).eigenvalues_, clean.eigenvalues_, rtol=0.02)


def test_small_counts_and_constant_subjects_keep_their_noise():
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(size=(80, 1)) / 2) * (0.05 + POINTS**2) * (np.arange(80) > 7)[:, None]
    counts = np.where(rng.uniform(size=rates.shape) < 0.3, rng.poisson(rates), np.nan)
    model = FPCA(points=POINTS).fit(counts)
    assert model.converged_
    assert holds(model.reconstruct(counts, POINTS).observation, rng.poisson(rates)).mean() > 0.92


def test_a_covariance_that_no_curve_shows_widens_the_bands():
    walks = brownian(POINTS, 200)
    cohorts = np.where(np.repeat([POINTS < 0.6, POINTS > 0.4], 100, axis=0), walks, np.nan)
    band = FPCA(points=POINTS).fit(cohorts).reconstruct(cohorts, POINTS).observation
    assert 0.88 < holds(band, walks)[np.isnan(cohorts)].mean() < 0.99


def test_all_the_subjects_count_though_a_sample_finds_the_model():
    data = cohort(20_000, (2, 4))
    model = FPCA().fit(data.curves)
    assert_allclose(model.eigenvalues_, VARIANCES, rtol=0.04)
    assert np.abs(np.abs(model.components_[0]) - np.abs(waves(model.points_)[0])).mean() < 0.015


def test_the_order_of_more_curves_than_the_sample_holds_does_not_matter():
    rng, curves = np.random.default_rng(0), draw(POINTS, 1500)
    curves[rng.uniform(size=curves.shape) < 0.2] = np.nan
    first, second = (FPCA().fit(each) for each in (curves, 1e3 * rng.permutation(curves) + 7))
    assert_allclose(first.components_, second.components_, atol=1e-8)


def test_duplicates_count_once_and_the_summary_says_so():
    data = cohort(100)
    twice = Curves.from_long(*(np.tile(each, 2) for each in (data.ids, data.points, data.values)))
    model = FPCA().fit(twice)
    assert_allclose(model.eigenvalues_, FPCA().fit(data.curves).eigenvalues_)
    assert f"Duplicates: {len(data.ids)} left out" in model.summary()


def test_an_iteration_that_stops_at_its_cap_says_so(monkeypatch):
    curves = cohort(100).curves
    assert FPCA().fit(curves).converged_
    monkeypatch.setattr(search, "_MOST_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning):
        assert not FPCA().fit(curves).converged_


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_pickle_has_the_model_and_none_of_the_curves(method):
    curves = draw(POINTS, 400)
    model = getattr(FPCA(points=POINTS), method)(curves)
    kept = pickle.dumps(model)
    assert not any(value.tobytes() in kept for value in curves[:, 7])
    assert_allclose(*(m.reconstruct(curves[:2]).curve.upper for m in (pickle.loads(kept), model)))
    assert pickle.loads(kept).partial_fit(curves[:1]).reconstruct(curves[:1]).curve.upper.size == 50


@pytest.mark.parametrize(("n", "few", "width"), [(5000, 15, 0.02), (120, 3, 0.004)])
def test_a_component_that_few_curves_have_is_predicted(n, few, width):
    points = np.linspace(0, 1, 301)
    curves = draw(points, n, noise=0.1)
    peaks = curves[-few:, 90] + 8
    curves[-few:] += 8 * bump(points, 0.3, width)
    found = FPCA(4, points=points).fit(curves).reconstruct(curves[-few:]).curve
    assert_allclose(found.estimate[:, 90], peaks, atol=1.0)


def test_a_given_noise_sets_the_band_of_a_new_measurement():
    curves = cohort(100, noise=0.1).curves
    band = FPCA(noise=1.0).fit(curves).reconstruct(curves).observation
    assert (band.upper - band.lower).min() > 3.92


def test_a_curve_without_weight_may_have_gaps():
    curves = draw(POINTS, 40)
    curves[0, 5] = np.nan
    weighted = FPCA().fit(curves, sample_weight=np.arange(40) > 0)
    assert_allclose(weighted.eigenvalues_, FPCA().fit(curves[1:]).eigenvalues_)
