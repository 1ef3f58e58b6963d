"""Scores and bands for incomplete curves, against Gaussian conditioning and held-out truth."""

import numpy as np
import polars as pl
import pytest
from planted import draw, waves
from sklearn.model_selection import cross_val_score
from visits import cohort

from eigencurves import FPCA, Curves

GRID = np.linspace(0, 1, 41)


def line(points):
    return 2 + points


def covered(interval, truth):
    return np.mean((interval.lower <= truth) & (truth <= interval.upper))


@pytest.fixture(scope="module", params=["sparse", "complete", "gappy"])
def model(request):
    if request.param == "sparse":
        return FPCA(3).fit(cohort(mean=line).curves)
    curves = draw(GRID)
    if request.param == "gappy":
        curves[::3, 25:] = np.nan
    return FPCA(3, points=GRID).fit(curves)


def test_bands_cover_new_subjects(model):
    new = cohort(600, (1, 8), seed=1, mean=line)
    truth = line(GRID) + new.scores @ waves(GRID)
    measured = truth + 0.3 * np.random.default_rng(0).normal(size=truth.shape)
    found = model.reconstruct(new.curves, GRID)
    assert 0.92 < covered(found.curve, truth) < 0.98
    assert 0.93 < covered(found.observation, measured) < 0.97


def test_a_subject_is_alone_in_its_batch(model):
    curves = cohort(40, (1, 8), seed=1).curves
    np.testing.assert_allclose(model.transform(curves[[7]]), model.transform(curves)[[7]])
    alone, together = model.reconstruct(curves[[7]]), model.reconstruct(curves)
    np.testing.assert_allclose(alone.curve.upper, together.curve.upper[[7]])


def test_scores_tend_to_those_of_the_complete_curve():
    curves = draw(GRID, noise=1.0)
    model = FPCA(3, points=GRID).fit(curves)
    gapped = np.where(np.arange(41) == 20, np.nan, curves)
    # All that is lost is one cell's noise, with the weight 1/40 times a component under √2.
    assert (model.transform(gapped) - model.transform(curves)).std(axis=0).max() < 0.04


def test_exact_curves_are_continued_exactly():
    curves = draw(GRID, noise=0)
    model = FPCA(3, points=GRID, alpha=0, noise=0).fit(curves)
    found = model.reconstruct(np.where(GRID < 0.5, curves, np.nan)).curve
    np.testing.assert_allclose(found.estimate, curves, atol=1e-5)
    one_visit = model.reconstruct(Curves.from_lists([[0.25]], [[3.0]]), [0.25, 0.5]).curve
    np.testing.assert_allclose([one_visit.lower[0, 0], one_visit.upper[0, 0]], 3.0, atol=1e-3)
    assert one_visit.upper[0, 1] - one_visit.lower[0, 1] > 1


def test_cross_validation_prefers_the_planted_rank():
    curves = cohort(150).curves
    one, three = (cross_val_score(FPCA(k, domain=(0, 1)), curves, cv=2).mean() for k in (1, 3))
    assert three > one / 2


def test_the_next_cd4_count_is_predicted(data_folder):
    table = pl.read_csv(data_folder / "cd4.csv").sort("id", "time")
    ids, times, values = (table[name].to_numpy() for name in ("id", "time", "value"))
    _, starts, counts = np.unique(ids, return_index=True, return_counts=True)
    subjects = np.flatnonzero((np.arange(len(counts)) % 2 == 0) & (counts >= 4))
    held = (starts + counts - 1)[subjects]
    curves = Curves.from_long(*(np.delete(column, held) for column in (ids, times, np.log(values))))
    found = FPCA().fit(curves).reconstruct(curves[subjects], times[held]).observation
    errors = found.estimate.diagonal() - np.log(values[held])
    carried_forward = np.log(values[held - 1] / values[held])
    assert np.mean(errors**2) < np.mean(carried_forward**2)
    assert 0.92 <= np.mean(abs(errors) <= (found.upper - found.estimate).diagonal()) <= 0.98
