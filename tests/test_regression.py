"""Regression of a number on a curve."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from planted import brownian, draw, trapezoid, waves
from scipy.stats import t
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    PredefinedSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencurves import FPCA, Curves, FPCRegression, plot

POINTS = np.linspace(0, 1, 41)
WEIGHTS = trapezoid(POINTS)
BETA = 4 * np.sin(2 * np.pi * POINTS)


def sample(n=150, seed=0, error=0.1):
    X = brownian(POINTS, n, seed) + np.random.default_rng(seed + 100).normal(size=(n, 1))
    return X, 3 + X @ (BETA * WEIGHTS) + error * np.random.default_rng(seed + 200).normal(size=n)


def inside(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def thinned(X, kept, seed=0):
    ranks = np.random.default_rng(seed).uniform(size=X.shape).argsort(axis=1)
    return np.where(ranks < kept, X, np.nan)


X, Y = sample()
MODEL = FPCRegression(points=POINTS).fit(X, Y)


JUSTIFIED = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, so they give a smaller sample than repeated rows do."
    )
}


@parametrize_with_checks([FPCRegression()], expected_failed_checks=lambda _: JUSTIFIED)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n", "m"), [(150, 41), (12, 300), (1100, 1100)])
def test_an_exact_relation_is_recovered(n, m):
    points = np.linspace(0, 1, m)
    curves, beta = draw(points, n, noise=0), [1.0, -2.0, 0.5] @ waves(points)
    y = 7 + curves @ (beta * trapezoid(points))
    model = FPCRegression(alpha=1e-12 if n > 1000 else "auto", points=points).fit(curves, y)
    assert_allclose(model.predict(curves), y, atol=1e-6)
    assert_allclose(waves(points) @ (model.coef_ * trapezoid(points)), [1, -2, 0.5], atol=1e-5)


def test_the_attributes_give_the_predictions():
    assert_allclose(MODEL.intercept_ + X @ (MODEL.coef_ * WEIGHTS), MODEL.predict(X))
    assert_allclose(MODEL.coefficient(POINTS[::5]), MODEL.coef_[::5])
    assert np.sqrt((MODEL.coef_ - BETA) ** 2 @ WEIGHTS) < 0.4
    assert MODEL.residual_variance_ == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("alpha", [0, 1e-4])
def test_a_count_is_least_squares_on_the_scores(alpha):
    scores = make_pipeline(FPCA(3, alpha=alpha, points=POINTS), LinearRegression()).fit(X, Y)
    model = FPCRegression(3, alpha=alpha, points=POINTS).fit(X, Y)
    assert_allclose(model.predict(X), scores.predict(X), atol=1e-8)


def test_intervals_for_a_count_are_those_of_least_squares():
    design = np.c_[np.ones(20), FPCA(3, alpha=0, points=POINTS).fit_transform(X[:20])]
    variance = np.linalg.lstsq(design, Y[:20], rcond=None)[1][0] / 16
    leverage = (design @ np.linalg.pinv(design)).diagonal()
    found = FPCRegression(3, alpha=0, points=POINTS).fit(X[:20], Y[:20]).predict_interval(X[:20])
    expected = t.ppf(0.975, 16) * np.sqrt(variance * (1 + leverage))
    assert_allclose(found.upper - found.estimate, expected, rtol=0.02)


def test_bands_hold_the_truth_and_exclude_zero():
    found = MODEL.inference()
    assert inside(found.simultaneous, BETA).all()
    assert inside(found.simultaneous, 0).mean() < 0.5
    assert (found.simultaneous.upper >= found.pointwise.upper).all()
    new, y = sample(2000, seed=1)
    assert inside(MODEL.predict_interval(new, 0.9), y).mean() == pytest.approx(0.9, abs=0.05)


def test_units_and_order_do_not_matter():
    rows = np.random.default_rng(0).permutation(len(X))
    other = 1e-6 * X[:, ::-1] + 1
    model = FPCRegression(points=86_400 * POINTS[::-1]).fit(other[rows], 1e3 * Y[rows] + 1e9)
    assert_allclose((model.predict(other) - 1e9) / 1e3, MODEL.predict(X), atol=1e-5)
    assert_allclose(model.coef_ * 86_400 / 1e9, MODEL.coef_, atol=1e-4)


def test_a_period_joins_the_ends():
    model = FPCRegression(points=POINTS[:-1], period=1, penalty="harmonic").fit(X[:, :-1], Y)
    assert_allclose(model.coefficient([0.1, 0.0]), model.coefficient([1.1, 1.0]))
    assert np.abs(model.coef_ - BETA[:-1]).max() < 0.5


@pytest.mark.parametrize("container", ["pandas", "polars", "curves"])
def test_covariates(container):
    rng = np.random.default_rng(0)
    columns = {"age": 40 + 5 * X[:, 20] + rng.normal(size=150), "sex": rng.choice(["f", "m"], 150)}
    y = Y + 0.5 * columns["age"] - 2 * (columns["sex"] == "m")
    if container == "curves":
        data, model = Curves.from_wide(X, POINTS, covariates=columns), FPCRegression()
    else:
        table = {str(point): column for point, column in zip(POINTS, X.T, strict=True)} | columns
        data = (pd if container == "pandas" else pl).DataFrame(table)
        model = FPCRegression(covariates=["age", "sex"])
    model.fit(data, y)
    assert model.covariate_coef_ == pytest.approx({"age": 0.5, "sex=m": -2}, abs=0.04)
    age = model.inference().covariates["age"]
    assert age.upper - age.estimate == pytest.approx(2 * 0.1 / np.sqrt(150), rel=0.3)
    slopes = model.covariate_coef_
    by_hand = slopes["age"] * columns["age"] + slopes["sex=m"] * (columns["sex"] == "m")
    assert_allclose(model.predict(data), model.intercept_ + X @ (model.coef_ * WEIGHTS) + by_hand)
    assert cross_val_score(model, data, y, cv=2).min() > 0.99
    with pytest.raises(ValueError, match="lacks the covariates 'age', 'sex'"):
        model.predict(X)
    if container != "curves":
        with pytest.raises(ValueError, match="name them in `covariates`"):
            FPCRegression().fit(data, y)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (2 * Y, "is y itself"),
        (np.r_[np.nan, Y[1:]], "missing in row 0"),
        (np.r_[np.inf, Y[1:]], "finite numbers"),
        (np.arange(150).astype(str), "150 different values"),
    ],
)
def test_bad_covariates_are_refused(column, message):
    curves = Curves.from_wide(X, POINTS, covariates={"extra": column})
    with pytest.raises(ValueError, match=message):
        FPCRegression().fit(curves, Y)
    assert_allclose(FPCRegression(covariates=[]).fit(curves, Y).coef_, MODEL.coef_)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"n_components": 0.9}, Y, "Give a count"),
        ({"n_components": 60}, Y, "fewer than 60 directions"),
        ({"n_components": 149}, Y, "too few"),
        ({"alpha": "each"}, Y, "one α"),
        ({}, Y[1:], "149 values"),
        ({}, np.r_[np.nan, Y[1:]], "NaN"),
    ],
)
def test_bad_settings_are_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        FPCRegression(**options).fit(X, y)


@pytest.mark.parametrize("kept", [33, 5])
@pytest.mark.parametrize("fitted_on", ["complete", "incomplete"])
def test_incomplete_curves_get_honest_intervals(kept, fitted_on):
    curves, y = sample(300)
    model = FPCRegression(points=POINTS)
    model.fit(curves if fitted_on == "complete" else thinned(curves, kept), y)
    new, y = sample(1000, seed=1)
    found = model.predict_interval(thinned(new, kept, seed=1))
    assert inside(found, y).mean() == pytest.approx(0.95, abs=0.04)
    assert np.std(found.estimate - y) < (0.13 if kept > 5 else 0.45)


def test_search_on_long_curves_and_pickling():
    ids, columns = np.nonzero(~np.isnan(thinned(X, 8)))
    curves = Curves.from_long(ids, POINTS[columns], X[ids, columns])
    search = GridSearchCV(FPCRegression(), {"n_components": [1, "auto"]}, cv=2).fit(curves, Y)
    assert search.best_params_ == {"n_components": "auto"}
    assert search.best_score_ > 0.7
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(curves), search.predict(curves))


def test_plots_show_the_coefficient_and_the_predictions():
    left, right = Figure().subplots(1, 2)
    points, drawn = plot.coefficient(MODEL, ax=left).lines[0].get_data()
    assert_allclose(drawn, MODEL.coefficient(points))
    assert len(left.collections) == 2
    drawn = plot.predictions(MODEL, X, Y, ax=right).lines[0].get_data()
    assert_allclose(drawn, [MODEL.predict(X), Y])


# The limit for Tecator is the error of PLS with the best number of components in hindsight.
@pytest.mark.parametrize(
    ("name", "target", "limit"), [("gasoline", "octane", 0.21), ("tecator", "content", 2.33)]
)
def test_spectra(data_folder, name, target, limit):
    spectra = pd.read_csv(data_folder / f"{name}_spectra.csv", index_col=0)
    y = pd.read_csv(data_folder / f"{name}_{target}.csv").iloc[:, 1]
    folds = PredefinedSplit(np.arange(len(y)) % 10)
    predicted = cross_val_predict(FPCRegression(), spectra, y, cv=folds)
    assert np.sqrt(np.mean((predicted - y) ** 2)) < limit
