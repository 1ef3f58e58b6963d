"""Features that work alone also work together."""

import datetime as dt

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from planted import draw

from eigencurves import (
    FPCA,
    Curves,
    FPCRegression,
    MultivariateFPCA,
    compare_groups,
    outliers,
    varimax,
)

POINTS = np.linspace(0, 1, 30)
CURVES = draw(POINTS, 60)
GAPS = np.random.default_rng(1).uniform(size=CURVES.shape) < 0.1
GAPPY = np.where(GAPS, np.nan, CURVES)


@pytest.mark.parametrize("curves", [CURVES, GAPPY])
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_variances_whose_squares_leave_the_range_of_floats(curves, scale):
    assert_allclose(FPCA().fit(curves * scale).components_, FPCA().fit(curves).components_, 0, 1e-6)


@pytest.mark.filterwarnings("ignore::eigencurves.base.EigencurvesWarning")
def test_filling_gaps_makes_no_component():
    exact = np.where(GAPS, np.nan, draw(POINTS, 60, noise=0))
    assert FPCA(3).fit(exact).n_components_ == 3
    with pytest.raises(ValueError, match="Ask for at most 3"):
        FPCA(4).fit(exact)


def test_weights_are_close_to_repeats_with_gaps():
    # The model that fills the gaps depends a little on the size of the sample.
    counts, model = np.arange(60) % 3, FPCA(3, alpha=1.0)
    weighted = model.fit(GAPPY, sample_weight=counts).components_
    assert_allclose(weighted, model.fit(GAPPY.repeat(counts, axis=0)).components_, atol=5e-3)


def test_inference_after_adding_a_batch_to_a_weighted_fit():
    # Scaled to their effective sample size of 18, beside which a new curve counts as one.
    weights = np.r_[np.arange(30) % 3 * 0.6, np.ones(30)]
    model = (
        FPCA(3, alpha=1.0).fit(CURVES[:30], sample_weight=7 * weights[:30]).partial_fit(CURVES[30:])
    )
    whole = FPCA(3, alpha=1.0).fit(CURVES, sample_weight=weights)
    found, expected = (each.inference(CURVES).eigenvalues.upper for each in (model, whole))
    assert_allclose(found, expected, rtol=1e-6)


def test_inference_after_adding_a_batch_to_a_gappy_fit():
    curves = np.vstack([GAPPY[:30], CURVES[30:]])
    model = FPCA(3).fit(curves[:30]).partial_fit(curves[30:])
    found, expected = (each.inference(curves).eigenvalues for each in (model, FPCA(3).fit(curves)))
    assert_allclose(found.upper, expected.upper, rtol=0.03)


@pytest.mark.parametrize("change", [{"penalty": 3}, {"alpha": 0}, {"knots": [0, 9, 29]}])
def test_batches_refuse_a_setting_that_their_space_was_not_made_for(change):
    model = FPCA(alpha=1e3).partial_fit(CURVES).set_params(**change)
    with pytest.raises(ValueError, match="changed since the first batch"):
        model.transform(CURVES)


def test_a_notebook_can_display_a_model_that_waits_for_more_batches():
    model = FPCA().partial_fit(CURVES[:1])
    assert not hasattr(model, "components_")
    assert "FPCA" in model._repr_html_()


def test_the_model_shares_no_array_with_its_user():
    weights = np.ones(60)
    model = FPCA().fit(CURVES, sample_weight=weights)
    before = model.inference(CURVES).pointwise.upper
    weights[:5] = 9
    model.points_[:] *= 2
    assert_array_equal(model.inference(CURVES).pointwise.upper, before)


def test_dask_rows_of_unknown_number_in_every_method():
    lazy, kept = da.from_array(CURVES, chunks=(20, 10)), CURVES[CURVES[:, 0] > 2]
    lazy, model = lazy[lazy[:, 0] > 2], FPCA(2, alpha=1.0).fit(kept)
    for same in (
        FPCA(2, alpha=1.0).partial_fit(lazy),
        FPCA(2, alpha=1.0).fit(lazy, sample_weight=np.ones(len(kept))),
    ):
        assert_allclose(same.transform(lazy).compute(), model.transform(kept), atol=1e-8)
    assert model.score(lazy) == pytest.approx(model.score(kept))
    assert_allclose(outliers(model, lazy).severity, outliers(model, kept).severity)


def test_joint_fits_and_regression_take_dask_arrays_with_gaps():
    both = np.dstack([GAPPY, GAPPY[:, ::-1] ** 2])
    both[:4, :, 1] = np.nan
    lazy = da.from_array(both, chunks=(30, 30, 1))
    found, expected = (MultivariateFPCA(2).fit_transform(X) for X in (lazy, both))
    assert_allclose(found, expected, atol=1e-5)
    found, expected = (FPCRegression(2).fit(X[..., 0], CURVES[:, 4]).coef_ for X in (lazy, both))
    assert_allclose(found, expected, atol=1e-5)


def test_variables_that_no_subject_shares_are_refused():
    both = np.dstack([CURVES, CURVES])
    both[:30, :, 0] = both[30:, :, 1] = np.nan
    with pytest.raises(ValueError, match="cannot show how they covary"):
        MultivariateFPCA().fit(both)


def test_pandas_missing_values_among_objects():
    frame = pd.DataFrame(GAPPY).astype("Float64").astype(object)
    assert_allclose(FPCA().fit(frame).components_, FPCA().fit(GAPPY).components_, atol=1e-9)


@pytest.mark.parametrize("period", [dt.timedelta(days=30), np.timedelta64(720, "h")])
def test_the_period_of_dates_may_be_a_duration(period):
    frame = pd.DataFrame(CURVES, columns=pd.date_range("2020-01-01", periods=30))
    found, expected = (FPCA(period=each).fit(frame).components_ for each in (period, 30))
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("X", "remedy"),
    [([[1, 2, 3], [1, 2]], "Curves.from_lists"), (np.ones((4, 5, 2)), "MultivariateFPCA")],
)
def test_input_of_another_shape_is_told_where_to_go(X, remedy):
    with pytest.raises(ValueError, match=remedy):
        FPCA().fit(X)


def test_no_curves_have_no_score():
    with pytest.raises(ValueError, match="no curves"):
        FPCA().fit(CURVES).score(Curves.from_wide(CURVES, np.arange(30))[[]])


def test_analyses_name_the_kind_of_model_that_they_need():
    model = MultivariateFPCA().fit(CURVES)
    for analysis, arguments in [
        (varimax, []),
        (outliers, [CURVES]),
        (compare_groups, [CURVES, np.arange(60) % 2]),
    ]:
        with pytest.raises(ValueError, match="needs a fitted FPCA"):
            analysis(model, *arguments)
