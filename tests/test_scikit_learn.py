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
    if estimator.alpha != "auto":
        return {}
    reason = "Cross-validation leaves out a weighted curve whole, but only one of its repeats."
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
def test_whole_weights_equal_repeated_curves(power, gaps):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(CURVES))
    curves = np.where(gaps & (rng.uniform(size=CURVES.shape) < 0.03), np.nan, CURVES)
    weighted, repeated = (FPCA(3, alpha=1e-6, points=POINTS**power) for _ in range(2))
    weighted.fit(curves, sample_weight=weights)
    repeated.fit(curves.repeat(weights, axis=0))
    tolerance = 5e-3 if gaps else 1e-9
    assert_allclose(weighted.components_, repeated.components_, atol=5 * tolerance)
    assert_allclose(weighted.eigenvalues_, repeated.eigenvalues_, rtol=tolerance)


def test_the_scale_of_relative_weights_does_not_matter():
    weights = np.random.default_rng(0).uniform(size=len(CURVES))
    small, large = (
        FPCA(points=POINTS).fit(CURVES, sample_weight=scale * weights) for scale in (1e-3, 1e3)
    )
    assert_allclose(small.components_, large.components_, atol=1e-8)
