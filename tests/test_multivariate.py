"""Joint components of several variables."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from planted import VARIANCES, brownian, distance, draw, trapezoid, waves
from scipy.linalg import block_diag, eigh
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencurves import FPCA, Curves, MultivariateFPCA, plot

POINTS = {"a": np.linspace(0, 1, 40), "b": np.linspace(0, 1, 25) ** 1.3}
# The two variables share their scores, but not in the same order of size.
SHAPES = {"a": waves, "b": lambda t: waves(t)[::-1] * np.array([[1.0], [-0.5], [1.5]])}


def sample(n=200, noise=0.2):
    rng = np.random.default_rng(1)
    exact = {name: draw(t, n, 0, shapes=SHAPES[name]) for name, t in POINTS.items()}
    return {name: each + noise * rng.normal(size=each.shape) for name, each in exact.items()}


def stacked(values, points=POINTS):
    return Curves.stack(**{name: Curves.from_wide(values[name], points[name]) for name in values})


def thinned(X, kept, seed=0):
    ranks = np.random.default_rng(seed).uniform(size=X.shape).argsort(axis=1)
    return np.where(ranks < kept, X, np.nan)


VALUES = sample()
CURVES = stacked(VALUES)
MODEL = MultivariateFPCA().fit(CURVES)


JUSTIFIED = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, so they give a smaller sample than repeated rows do."
    )
}


@parametrize_with_checks([MultivariateFPCA()], expected_failed_checks=lambda _: JUSTIFIED)
@pytest.mark.filterwarnings("ignore::eigencurves.EigencurvesWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kept", "options"),
    [
        (25, {}),
        (25, {"n_components": 0.9, "period": 8}),
        (22, {"n_components": 2}),
        (5, {"n_components": 2, "alpha": 0.5}),
    ],
)
def test_one_variable_equals_fpca(kept, options):
    X, options = thinned(VALUES["b"], kept), options | {"points": 7 * POINTS["b"]}
    alone, joint = FPCA(**options).fit(X), MultivariateFPCA(**options).fit(X[:, :, None])
    for name in ("eigenvalues_", "explained_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(joint, name), getattr(alone, name), rtol=1e-8)
    for name in ("components_", "mean_", "points_", "alpha_", "noise_variance_"):
        assert_allclose(getattr(joint, name)[0], getattr(alone, name), atol=1e-8)
    scores = joint.transform(X[:, :, None])
    assert_allclose(scores, alone.transform(X), atol=1e-7)
    assert_allclose(joint.inverse_transform(scores)[:, :, 0], alone.inverse_transform(scores))
    assert joint.score(X[:, :, None]) == pytest.approx(alone.score(X))


def test_without_smoothing_it_is_weighted_pca_of_the_joined_columns():
    model = MultivariateFPCA(4, alpha=0, noise=0).fit(CURVES)
    totals = {name: VALUES[name].var(axis=0) @ trapezoid(t) for name, t in POINTS.items()}
    root = np.sqrt(np.concatenate([trapezoid(t) / totals[name] for name, t in POINTS.items()]))
    centred = np.hstack(list(VALUES.values()))
    centred -= centred.mean(axis=0)
    left, singular, rows = np.linalg.svd(centred * root, full_matrices=False)
    assert_allclose(model.eigenvalues_, singular[:4] ** 2 / 200)
    assert_allclose(model.explained_variance_ratio_, singular[:4] ** 2 / 400)
    assert_allclose(abs(np.hstack(list(model.components_.values()))), abs(rows[:4] / root))
    assert_allclose(abs(model.transform(CURVES)), abs(left * singular)[:, :4], atol=1e-9)
    assert -model.score(CURVES) == pytest.approx((singular[4:] ** 2).sum() / 200)


def test_each_variable_has_its_own_penalty():
    """On a periodic grid the penalty is diagonal in sines and cosines."""
    points, alphas = np.arange(60) / 60, {0: 1e-3, 1: 1e-5}
    paths = brownian(points, 80)
    X = np.stack([paths, paths[:, ::-1] + brownian(points, 80, seed=1)], axis=2)
    model = MultivariateFPCA(3, variable_weights=1, alpha=alphas, points=points, period=1).fit(X)
    frequencies = 2 * np.pi * np.repeat(np.arange(15), 2)[1:]
    basis = np.cos(np.outer(points, frequencies) - np.arange(29) % 2 * np.pi / 2)
    basis /= np.linalg.norm(basis, axis=0) * np.sqrt(60)
    covariance = np.cov(np.hstack([X[:, :, 0] @ basis, X[:, :, 1] @ basis]).T, bias=True)
    norm = block_diag(*(np.diag(1 + alpha * frequencies**4) for alpha in alphas.values()))
    assert_allclose(model.eigenvalues_, eigh(covariance, norm)[0][:-4:-1], rtol=1e-4)


def test_planted_components_are_found():
    assert MODEL.n_components_ == 3
    for name, points in POINTS.items():
        assert distance(MODEL.components_[name], SHAPES[name](points), points) < 0.1
    assert_allclose(sum(MODEL.variable_shares_.values()), 1)
    rebuilt = MODEL.inverse_transform(MODEL.transform(CURVES))
    assert np.std(rebuilt["b"] - sample(noise=0)["b"]) < 0.06


def test_smoothing_does_not_discount_a_variable_of_pure_waves():
    points, rng = np.arange(30) / 30, np.random.default_rng(0)
    shared, own = rng.normal(size=(2, 80, 1))
    sine, cosine = waves(points)[:2]
    X = np.stack([shared * cosine + 0.1 * rng.normal(size=(80, 30)), shared * sine + own], axis=2)
    smoothed, plain = (
        MultivariateFPCA(2, alpha=alpha, points=points, period=1).fit(X) for alpha in ("auto", 0)
    )
    assert_allclose(smoothed.explained_variance_ratio_, plain.explained_variance_ratio_, rtol=0.01)


def test_independent_variables_keep_all_their_components():
    values = VALUES | {"b": draw(POINTS["b"], 200, seed=5)}
    assert MultivariateFPCA().fit(stacked(values)).n_components_ == 6
    assert MultivariateFPCA(0.6).fit(stacked(values)).n_components_ == 2


def test_units_and_the_order_of_variables_do_not_matter():
    other = stacked(
        {"b": 1e6 * VALUES["b"] + 1e9, "a": 1e-9 * VALUES["a"]},
        {"b": 86_400 * POINTS["b"] + 5, "a": 1e-3 * POINTS["a"]},
    )
    model = MultivariateFPCA().fit(other)
    assert_allclose(model.eigenvalues_, MODEL.eigenvalues_, rtol=1e-6)
    assert_allclose(model.transform(other), MODEL.transform(CURVES), atol=1e-5)
    assert_allclose(model.components_["b"] / 1e6, MODEL.components_["b"], atol=1e-5)
    slopes = model.eigenfunctions({"a": [5e-4]}, derivative=1)
    assert_allclose(slopes["a"] * 1e6, MODEL.eigenfunctions([0.5], 1)["a"], rtol=1e-4)


def test_a_variable_that_subjects_lack_is_inferred():
    # Those who lack it are not typical, so its own mean and variance are both off.
    lacking = MODEL.transform(CURVES)[:, 0] > 0.4
    partly = Curves.stack(a=CURVES.variables["a"], b=CURVES.variables["b"][~lacking])
    model = MultivariateFPCA(variable_weights=MODEL.variable_weights_).fit(partly)
    assert_allclose(model.mean_["b"], MODEL.mean_["b"], atol=0.06)
    assert model.n_components_ == 3
    assert_allclose(model.eigenvalues_, MODEL.eigenvalues_, rtol=0.1)
    for curves in (partly, Curves.stack(a=CURVES.variables["a"])):
        rebuilt = model.inverse_transform(model.transform(curves))["b"]
        assert np.std((rebuilt - sample(noise=0)["b"])[lacking]) < 0.2


@pytest.mark.parametrize("kept", [{"a": 35, "b": 22}, {"a": 40, "b": 3}, {"a": 4, "b": 4}])
def test_incomplete_variables_are_not_taken_as_less_correlated(kept):
    values = sample(600, noise=0.5)
    curves = stacked({name: thinned(values[name], kept[name], seed=ord(name)) for name in values})
    model = MultivariateFPCA(4, variable_weights=1).fit(curves)
    assert_allclose(model.eigenvalues_[:3], VARIANCES * [2, 1.25, 3.25], rtol=0.2)
    assert model.eigenvalues_[3] < 0.06


def test_weights_give_the_scores_of_repeated_subjects():
    weights = np.random.default_rng(0).integers(0, 3, 200)
    partly = Curves.stack(a=CURVES.variables["a"], b=CURVES.variables["b"][:150])
    weighted, repeated = MultivariateFPCA(3, alpha=1e-6), MultivariateFPCA(3, alpha=1e-6)
    weighted.fit(partly, sample_weight=weights)
    repeated.fit(partly[np.repeat(np.arange(200), weights)])
    assert_allclose(weighted.transform(partly), repeated.transform(partly), atol=0.02)


def test_pipeline_and_search_on_stacked_curves():
    y = VALUES["a"][:, 5] - VALUES["b"][:, 8]
    pipeline = make_pipeline(MultivariateFPCA(3), LinearRegression()).set_output(transform="pandas")
    assert cross_val_score(pipeline, CURVES, y, cv=2).min() > 0.8
    search = GridSearchCV(MultivariateFPCA(3), {"alpha": [1.0, 1e-6]}, cv=2).fit(CURVES)
    assert search.best_params_ == {"alpha": 1e-6}


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ({"alpha": {"c": 1}}, VALUES, "`alpha` names 'c'"),
        ({"alpha": "each"}, VALUES, "each variable has one"),
        ({"variable_weights": {"b": -1}}, VALUES, "Variable 'b': variable_weights=-1"),
        ({"n_components": 4}, sample(noise=0), "only 3 directions"),
        ({}, VALUES | {"b": np.ones((200, 25))}, "Variable 'b': The curves are all the same"),
        ({}, VALUES | {"b": np.full((200, 25), np.nan)}, "Variable 'b': No subject"),
        ({}, {name: np.r_[np.nan * v[:1], v] for name, v in VALUES.items()}, "curve 0"),
    ],
)
def test_bad_input_is_refused(options, values, message):
    with pytest.raises(ValueError, match=message):
        MultivariateFPCA(**options).fit(stacked(values))


def test_later_input_must_name_its_variables():
    with pytest.raises(ValueError, match="X has one variable"):
        MODEL.transform(VALUES["a"])
    with pytest.raises(ValueError, match="'c' were not fitted"):
        MODEL.transform(Curves.stack(c=CURVES.variables["a"]))


def test_the_plot_has_a_row_a_component():
    axes = plot.joint_modes(MODEL, which=[1, 3], axes=Figure().subplots(2, 2))
    assert [ax.get_ylabel() for ax in axes] == ["a", "b", "a", "b"]
    (points, above), (_, below) = (line.get_data() for line in axes[3].lines[::2])
    spread = 4 * np.sqrt(MODEL.explained_variance_[2])
    assert_allclose(above - below, spread * MODEL.eigenfunctions(points)["b"][2], atol=1e-12)


def test_gait_matches_plain_pca(data_folder):
    hip, knee = (pd.read_csv(data_folder / f"gait_{j}.csv", index_col=0) for j in ("hip", "knee"))
    angles, cycle = np.stack([hip, knee], axis=2), hip.columns.astype(float)
    model = MultivariateFPCA(4, variable_weights=1, alpha=0, points=cycle, period=1).fit(angles)
    spectrum = np.linalg.eigvalsh(np.cov(np.hstack([hip, knee]).T))[::-1]
    assert_allclose(model.explained_variance_ratio_, spectrum[:4] / spectrum.sum())
