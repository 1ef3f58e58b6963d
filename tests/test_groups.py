"""`compare_groups`, against planted differences and classical tests."""

import numpy as np
import pandas as pd
import pytest
from planted import draw, waves
from scipy import stats

from eigencurves import FPCA, Curves, compare_groups
from eigencurves._groups.permutation import permutation_p_value, welch

POINTS = np.linspace(0, 1, 30)
HALVES = np.arange(80) % 2


def compare(X, groups, **options):
    return compare_groups(FPCA(3, alpha=1e-5, points=POINTS).fit(X), X, groups, **options)


def holds(band, truth):
    return ((band.lower <= truth) & (truth <= band.upper)).all()


def test_means_and_differences_are_those_of_the_raw_curves():
    X, groups = draw(POINTS, 60), np.tile(["c", "a", "b"], 20)
    found = compare(X, groups)
    means = np.array([X[groups == label].mean(axis=0) for label in "abc"])
    assert list(found.labels) == ["a", "b", "c"]
    np.testing.assert_allclose(found.means, means, atol=1e-8)
    np.testing.assert_allclose(found.difference.estimate, means[1:] - means[0], atol=1e-8)
    assert "a (20), b (20), c (20)" in repr(found)


def test_one_number_a_curve_gives_the_t_test():
    rng = np.random.default_rng(0)
    values = rng.normal(size=80) + 0.4 * HALVES
    expected = stats.ttest_ind(values[::2], values[1::2], equal_var=False).pvalue
    found = permutation_p_value([values[:, None]], HALVES, welch, 9999, rng)
    assert found == pytest.approx(expected, rel=0.25)


def test_the_band_for_curves_of_one_shape_is_the_t_interval():
    X = np.outer(np.random.default_rng(0).normal(size=80), 1 + POINTS)
    band = compare_groups(FPCA(points=POINTS).fit(X), X, HALVES).difference
    expected = stats.ttest_ind(X[1::2], X[::2], equal_var=False).confidence_interval()
    np.testing.assert_allclose((band.upper - band.lower)[0], expected.high - expected.low, rtol=0.1)


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_finds_a_mean_difference_outside_the_span(gaps):
    bump = 0.5 * np.exp(-(((POINTS - 0.4) / 0.05) ** 2))
    X = draw(POINTS, 80) + np.outer(HALVES, bump)
    X[np.random.default_rng(1).random(X.shape) < gaps] = np.nan
    found = compare(X, HALVES, level=0.99)
    assert found.mean_p_value < 0.01 < found.covariance_p_value
    assert holds(found.difference, bump)


def test_a_large_mean_difference_is_no_difference_of_covariance():
    half = draw(POINTS, 40)
    found = compare(np.vstack([half, half + 50 * POINTS]), np.repeat([0, 1], 40))
    assert found.mean_p_value == 0.001
    assert found.covariance_p_value > 0.9


@pytest.mark.parametrize("change", [{"variances": [1, 0.3, 0.8]}, {"noise": 0.4}])
def test_finds_a_covariance_difference_in_the_span_or_out_of_it(change):
    X = np.vstack([draw(POINTS, 40), draw(POINTS, 40, seed=1, **change)])
    found = compare(X, np.repeat([0, 1], 40))
    assert found.covariance_p_value < 0.01 < found.mean_p_value


def test_a_small_wide_group_is_not_taken_for_another_mean():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], [8, 40])
    scales = np.where(groups, 1, 4)[:, None]
    found = [
        permutation_p_value([scales * rng.normal(size=(48, 3))], groups, welch, 99, rng)
        for _ in range(100)
    ]
    # An unstudentised test rejects over half of these.
    assert np.mean(np.array(found) <= 0.05) <= 0.1


@pytest.mark.parametrize("small", [20, 3000])
def test_large_groups_are_bundled(small):
    groups = np.arange(6000) < small
    shift = np.full(30, 1.5 / np.sqrt(small))
    X = draw(POINTS, 6000) + np.outer(groups, shift)
    found = compare(X, groups, permutations=199)
    assert found.mean_p_value < 0.02 < found.covariance_p_value
    assert holds(found.difference, shift)


def test_visits_give_the_difference_unshrunk():
    rng, groups = np.random.default_rng(0), np.arange(600) % 2
    times = rng.uniform(size=(600, 5))
    values = np.einsum("nk,knj->nj", rng.normal(size=(600, 3)) * [1, 0.5, 0.3], waves(times))
    values += 2 + times + groups[:, None] * 2 * times + 0.3 * rng.normal(size=times.shape)
    X = Curves.from_lists(times, values).with_covariates(arm=groups)
    found = compare_groups(FPCA(3).fit(X), X, "arm")
    assert found.mean_p_value < 0.01 < found.covariance_p_value
    assert holds(found.difference, 2 * found.points)
    assert np.abs(found.difference.estimate - 2 * found.points).mean() < 0.2


@pytest.mark.parametrize(
    "labels",
    [
        ["b", None, "a", ""],
        [2.0, np.nan, 1.0, np.nan],
        pd.array([True, None, False, None], dtype="boolean"),
        pd.Categorical(["b", None, "a", None]),
        np.array(["2021", "NaT", "2020", "NaT"], dtype="datetime64[D]"),
        ["b", None, 1, np.nan],
    ],
)
def test_labels_of_any_type_with_missing_ones_left_out(labels):
    X = draw(POINTS, 80)
    found = compare(pd.DataFrame(X), pd.Series(labels).iloc[np.arange(80) % 4], permutations=9)
    assert (list(found.sizes), found.n_unlabelled) == ([20, 20], 40)
    expected = X[::4].mean(axis=0) - X[2::4].mean(axis=0)
    np.testing.assert_allclose(found.difference.estimate[0], expected, atol=1e-8)


def test_units_do_not_matter():
    X = draw(POINTS, 80)
    first = compare(X, HALVES)
    model = FPCA(3, alpha=1e-5 * 100.0**4, points=100 * POINTS).fit(1e-9 * X)
    second = compare_groups(model, 1e-9 * X, HALVES)
    assert first.mean_p_value == second.mean_p_value
    assert first.covariance_p_value == second.covariance_p_value
    np.testing.assert_allclose(1e9 * second.difference.upper, first.difference.upper, rtol=1e-6)


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (np.zeros(80), {}, "at least 2 groups"),
        ([None] * 80, {}, "at least 2 groups"),
        (np.arange(80) < 2, {}, "at least 3 curves"),
        (HALVES[:50], {}, r"shape \(80,\)"),
        ("sex", {}, "no covariate 'sex'"),
        (HALVES, {"permutations": 0}, "permutations=0"),
        (HALVES, {"level": 95}, "level=95"),
    ],
)
def test_refuses_bad_arguments(groups, options, message):
    with pytest.raises(ValueError, match=message):
        compare(draw(POINTS, 80), groups, **options)


def test_skewed_scores_are_no_difference_of_covariance():
    rng, groups = np.random.default_rng(0), np.arange(24) % 2
    model = FPCA(3, alpha=0, points=POINTS).fit(draw(POINTS))
    samples = rng.exponential(size=(60, 24, 3)) ** 2 @ waves(POINTS)
    found = [compare_groups(model, X, groups, permutations=39).covariance_p_value for X in samples]
    assert np.mean(np.array(found) <= 0.05) <= 0.1


def test_more_gaps_in_one_group_are_no_difference_of_covariance():
    # With little noise, a mean that is jagged by the gaps would stand out.
    rng, found = np.random.default_rng(0), []
    model = FPCA(3, alpha=0, points=POINTS).fit(draw(POINTS, 500, noise=0.05))
    for seed in range(20):
        X = draw(POINTS, 80, noise=0.05, seed=seed)
        X[rng.random(X.shape) < 0.4 * HALVES[:, None]] = np.nan
        found.append(compare_groups(model, X, HALVES, permutations=39).covariance_p_value)
    assert np.mean(np.array(found) <= 0.05) <= 0.15
