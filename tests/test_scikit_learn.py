"""FPCA as a scikit-learn transformer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import draw
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencurves import FPCA

POINTS = np.linspace(0, 1, 50)
CURVES = draw(POINTS, 80, noise=1.0)


def justified_failures(estimator):
    reason = "Weights are relative, so they give a smaller sample than repeated rows do."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks([FPCA(), FPCA(alpha=0.1)], expected_failed_checks=justified_failures)
@pytest.mark.filterwarnings("ignore::eigencurves.EigencurvesWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_finds_a_middling_alpha():
    search = GridSearchCV(FPCA(3, points=POINTS), {"alpha": [1e-12, 1e-6, 1.0]}).fit(CURVES)
    assert search.best_params_ == {"alpha": 1e-6}


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_pipeline_with_named_output(container):
    target = CURVES @ np.sin(2 * np.pi * POINTS)
    pipeline = make_pipeline(FPCA(3, points=POINTS), LinearRegression())
    assert pipeline.set_output(transform=container).fit(CURVES, target).score(CURVES, target) > 0.99
    assert list(pipeline[0].transform(CURVES).columns) == ["fpca0", "fpca1", "fpca2"]


def test_results_before_a_fit_are_refused():
    assert not hasattr(FPCA(), "components_")
    with pytest.raises(NotFittedError):
        FPCA().transform(CURVES)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("gaps", [False, True])
def test_weights_give_the_components_of_repeated_curves(power, gaps):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(CURVES))
    curves = np.where(gaps & (rng.uniform(size=CURVES.shape) < 0.03), np.nan, CURVES)
    weighted, repeated = (FPCA(3, alpha=1e-6, noise=1.0, points=POINTS**power) for _ in range(2))
    weighted.fit(curves, sample_weight=weights)
    repeated.fit(curves.repeat(weights, axis=0))
    tolerance = 1e-2 if gaps else 1e-9
    assert_allclose(weighted.components_, repeated.components_, atol=5 * tolerance)
    assert_allclose(weighted.eigenvalues_, repeated.eigenvalues_, rtol=tolerance)


def assert_same_fit(curves, first, second):
    one, other = (FPCA(points=POINTS).fit(curves, sample_weight=each) for each in (first, second))
    for name in ("components_", "eigenvalues_", "noise_variance_"):
        assert_allclose(getattr(one, name), getattr(other, name), atol=1e-5)
    limits = [model.inference(curves).eigenvalues.upper for model in (one, other)]
    assert_allclose(*limits, rtol=1e-4)


@pytest.mark.parametrize("share", [0.0, 0.1])
def test_multiplying_or_rounding_weights_changes_nothing(share):
    rng = np.random.default_rng(0)
    curves = np.where(rng.uniform(size=CURVES.shape) < share, np.nan, CURVES)
    whole = rng.integers(1, 4, len(curves))
    for same in (1e-200 * whole, 50 * whole, whole + 1e-9 * rng.uniform(size=len(whole))):
        assert_same_fit(curves, whole, same)
    assert_same_fit(curves, None, np.full(len(curves), 50))
