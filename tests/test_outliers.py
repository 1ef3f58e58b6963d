"""`outliers`, against planted faults and the share of clean curves that it states."""

import numpy as np
import pandas as pd
import pytest
from planted import draw, waves

from eigencurves import FPCA, outliers
from eigencurves._fitting.robust.cutoffs import robust_distances
from eigencurves.datasets import load_el_nino

POINTS = np.linspace(0, 1, 60)
FAULTS = {
    "extreme": 7 * waves(POINTS)[0],
    "shift": np.full(60, 1.0),
    "spike": 3.0 * (np.arange(60) == 17),
    "shape": 0.8 * np.sin(10 * np.pi * POINTS),
}


def find(X, n_components="auto", **options):
    return outliers(FPCA(n_components, alpha=1e-7, points=POINTS).fit(X), X, **options)


@pytest.mark.parametrize("level", [0.9, 0.99])
def test_flags_the_stated_share_of_clean_curves(level):
    share = find(draw(POINTS, 5000), level=level).flagged.mean()
    assert share == pytest.approx(1 - level, rel=0.35)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("n_components", [3, 4])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_finds_faults_that_the_model_was_fitted_with(fault, n_components, gaps):
    X = draw(POINTS, 200)
    X[(np.random.default_rng(1).random(X.shape) < gaps) & (np.arange(60) != 17)] = np.nan
    X[:10] += FAULTS[fault]
    flagged = find(X, n_components).flagged
    assert flagged[:10].all()
    assert flagged[10:].sum() <= 6


def test_names_the_curves_and_the_reasons():
    X = draw(POINTS, 200)
    X[0] += 2 * FAULTS["extreme"]
    X[1] += 0.6 * FAULTS["spike"]
    found = find(pd.DataFrame(X, index=[f"s{row}" for row in range(200)]), 3)
    assert found.reasons(0) == ["score"]
    assert "peak" in found.reasons(1)
    assert found.rows[0] == 0
    assert "'s0'" in repr(found)


def test_distances_without_outliers_are_those_of_leaving_each_row_out():
    scores = np.random.default_rng(0).uniform(-2, 2, size=(30, 2))
    others, offset = scores[1:], scores[0] - scores[1:].mean(axis=0)
    expected = np.sqrt(offset @ np.linalg.solve(np.cov(others.T), offset))
    assert robust_distances(scores, 0.99)[0][0] == pytest.approx(expected, rel=0.01)


def test_rounding_error_is_not_unusual_but_a_small_fault_is():
    X = draw(POINTS, 200, noise=0)
    X[0] += 0.01 * FAULTS["spike"]
    model = FPCA(3, alpha=0, points=POINTS).fit(X[1:])
    found = outliers(model, X)
    assert np.flatnonzero(found.residual_distance > found.residual_cutoff).tolist() == [0]
    assert np.flatnonzero(found.peak_distance > found.peak_cutoff).tolist() == [0]


def test_jumps_are_ordinary_for_a_jump_process():
    X = np.random.default_rng(0).poisson(1 / 60, size=(400, 60)).cumsum(axis=1)
    assert find(X).flagged.mean() < 0.05


def test_new_curves_that_are_few_or_all_off_are_judged_by_the_model():
    model = FPCA(3, points=POINTS).fit(draw(POINTS, 200))
    new = draw(POINTS, 50, seed=1)
    assert outliers(model, new + FAULTS["shift"]).flagged.all()
    assert not outliers(model, new[:1]).flagged.any()
    assert outliers(model, new[:4] + list(FAULTS.values())).flagged.all()


@pytest.mark.parametrize("n_curves", [2, 3, 5, 6, 9])
def test_a_handful_of_clean_curves_has_no_outliers(n_curves):
    found = find(draw(POINTS, n_curves), n_curves - 1)
    assert np.isfinite(found.severity).all()
    assert not found.flagged.any()


def test_the_great_el_nino_years_stand_out():
    years = load_el_nino()
    found = outliers(FPCA(3).fit(years), years)
    assert set(found.ids[found.rows]) == {1983, 1997, 1998}


def test_curves_with_few_measurements_are_not_flagged_for_that():
    X = draw(POINTS, 400)
    X[:100, np.arange(60) % 6 > 0] = np.nan
    assert find(X, 3).flagged[:100].sum() <= 3


@pytest.mark.parametrize("seen", [1, 0.8, 0.3])
@pytest.mark.parametrize("error", ["units", "code", "many codes", "fill value"])
def test_gross_errors_hide_no_lesser_outlier(error, seen):
    X = draw(POINTS, 100)
    X[(np.random.default_rng(1).random(X.shape) > seen) & (np.arange(60) != 17)] = np.nan
    X[:3] += [FAULTS["spike"], 2 * FAULTS["shape"], FAULTS["extreme"]]
    n_gross = 30 if error == "many codes" else 1
    if error == "units":
        X[-1] *= 1e6
    else:
        # On a grid, a lone cell or one that recurs exactly would be screened out of the fit.
        cells = X[-n_gross:, 17 : 25 if seen > 0.5 else 18]
        sizes = np.random.default_rng(2).uniform(1, 1.1, cells.shape)
        cells[:] = sizes * (1e36 if error == "fill value" else 9999)
    found = find(X)
    # The model of sparse curves discounts a wild cell, and so is not spoilt by it.
    assert found.n_set_aside == n_gross or seen < 0.5
    assert set(found.rows[:n_gross]) == set(range(100 - n_gross, 100))
    assert found.flagged[:3].all()
    assert found.flagged[3:-n_gross].sum() <= 4


def test_a_sound_model_is_kept_for_new_curves_with_a_gross_error():
    new = draw(POINTS, 100, seed=1) + FAULTS["shift"]
    new[0, 17] = 9999
    found = outliers(FPCA(3, points=POINTS).fit(draw(POINTS, 100)), new)
    assert found.n_set_aside == 0
    assert found.flagged.all()
