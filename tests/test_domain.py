"""The domain: ends that are trimmed, and stretches that nobody has."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import VARIANCES, draw
from visits import cohort

from eigencurves import (
    FPCA,
    Curves,
    FPCRegression,
    MultivariateFPCA,
    compare_groups,
    load,
    outliers,
)

POINTS = np.linspace(0, 1, 101)
CURVES = draw(POINTS, 120, noise=0.1)
KEPT = {"an end": POINTS < 0.705, "a stretch": abs(POINTS - 0.5) > 0.155}


@pytest.mark.parametrize("kept", KEPT)
def test_columns_that_nobody_has_are_as_if_dropped(kept, tmp_path):
    kept, curves = KEPT[kept], np.where(KEPT[kept], CURVES, np.nan)
    dropped = FPCA(points=POINTS[kept]).fit(CURVES[:, kept])
    FPCA(points=POINTS).fit(curves).save(tmp_path / "model")
    empty = load(tmp_path / "model")
    assert empty.domain_ == dropped.domain_
    assert_allclose(empty.eigenvalues_, dropped.eigenvalues_)
    assert_allclose(empty.components_[:, kept], dropped.components_)
    assert_allclose(empty.transform(curves), dropped.transform(CURVES[:, kept]), atol=1e-9)
    band = empty.inference(curves).simultaneous
    assert np.isinf(band.upper[:, ~kept]).all()
    assert np.isfinite(band.upper[:, kept]).all()


def test_a_stretch_cut_out_has_no_weight():
    kept = KEPT["a stretch"]
    model = FPCA(3, alpha=0, noise=0, points=POINTS[kept]).fit(CURVES[:, kept])
    weights = np.full(kept.sum(), 0.01)
    weights[[0, 34, 35, -1]] /= 2
    centred = (CURVES - CURVES.mean(axis=0))[:, kept] * np.sqrt(weights / 120)
    assert_allclose(model.eigenvalues_, np.linalg.svd(centred, compute_uv=False)[:3] ** 2)
    assert "without 0.34 to 0.66" in model.summary()


@pytest.mark.parametrize(
    "seen",
    [
        np.isin(np.arange(101), np.r_[1, 0:101:5]),
        np.arange(101) % 7 < 5,
        (np.arange(101) + np.random.default_rng(0).integers(0, 3, (120, 1))) % 11 == 1,
    ],
    ids=["weekly", "weekdays", "scheduled visits"],
)
def test_the_gaps_of_a_schedule_are_no_cuts(seen):
    model = FPCA(3, points=POINTS).fit(np.where(seen, CURVES, np.nan))
    assert_allclose(model.eigenvalues_, VARIANCES, rtol=0.1)


@pytest.mark.parametrize("kept", KEPT)
def test_given_knots_span_the_columns_that_nobody_has(kept):
    model = FPCA(2, points=POINTS, knots=np.linspace(0, 1, 11))
    assert 0.7 < model.fit(np.where(KEPT[kept], CURVES, np.nan)).eigenvalues_[0] < 2


def test_bands_widen_over_an_end_that_nobody_has():
    curves, truth = np.where(KEPT["an end"], CURVES, np.nan), draw(POINTS, 120, noise=0)
    band = FPCA(points=POINTS).fit(curves).reconstruct(curves).curve
    assert ((band.lower < truth) & (truth < band.upper))[:, 71:].mean() > 0.9


def test_a_given_domain_trims_but_predictions_reach_every_point():
    model = FPCA(3, points=POINTS, domain=(0, 0.7)).fit(CURVES)
    sliced = FPCA(3, points=POINTS[:71]).fit(CURVES[:, :71])
    assert_allclose(model.eigenvalues_, sliced.eigenvalues_, rtol=1e-6)
    assert model.score(CURVES) == pytest.approx(sliced.score(CURVES[:, :71]), rel=1e-6)
    truth = draw(POINTS, 120, noise=0)
    assert np.std((model.reconstruct(CURVES).curve.estimate - truth)[:, 71:]) < 0.04
    assert np.std((model.inverse_transform(model.transform(CURVES)) - truth)[:, 71:]) < 0.08
    slopes = np.diff(model.eigenfunctions([0.895, 0.905])) / 0.01
    assert_allclose(model.eigenfunctions([0.9], derivative=1), slopes, atol=0.2)
    assert_allclose(model.inference(CURVES).pointwise.estimate[:, 71:], model.components_[:, 71:])
    shifted = CURVES + np.outer(np.arange(120) % 2, POINTS > 0.8)
    found = [compare_groups(model, each, np.arange(120) % 2) for each in (shifted, CURVES)]
    assert found[0].mean_p_value == found[1].mean_p_value


@pytest.mark.parametrize("late", [1.5, 10])
def test_one_late_visit_changes_little(late):
    data = cohort()
    usual = FPCA().fit(data.curves)
    data.points[10] = late
    model = FPCA().fit(data.curves)
    assert model.domain_ == (0, 1)
    assert_allclose(model.eigenvalues_, usual.eigenvalues_, rtol=0.02)
    band = model.reconstruct(data.curves, [late]).observation
    assert band.lower[data.ids[10]] < data.values[10] < band.upper[data.ids[10]]
    assert outliers(model, data.curves).flagged.sum() < 12
    again = FPCA(domain=model.domain_).fit(data.curves)
    assert_allclose(again.components_, model.components_, atol=1e-6)


def test_other_estimators_take_the_same_domain():
    curves = np.where(KEPT["an end"], CURVES, np.nan)
    regression = FPCRegression(points=POINTS).fit(curves, CURVES[:, :70].mean(axis=1))
    assert regression.domain_ == pytest.approx((0, 0.7))
    assert not regression.coef_[71:].any()
    both = Curves.stack(a=Curves.from_wide(curves, POINTS), b=Curves.from_wide(CURVES, POINTS))
    joint = MultivariateFPCA().fit(both)
    assert joint.domain_ == {"a": regression.domain_, "b": (0, 1)}
    assert joint.converged_
