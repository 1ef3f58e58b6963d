"""`FPCA(robust=True)`, against planted strangers and the fit of the ordinary curves alone."""

import html
import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from field_scenarios import unequal_curves, unequal_points
from planted import VARIANCES, distance, draw, waves
from scenarios import poisson

from eigencurves import FPCA, Curves, LargeFile, compare_groups, load, outliers
from eigencurves._fitting.robust import reweighting
from eigencurves.cli import analysis, main
from eigencurves.inputs.files import parquet

POINTS = np.linspace(0, 1, 60)
BUMP = np.exp(-0.5 * ((POINTS - 0.7) / 0.08) ** 2)
KINDS = {
    "new shape": lambda some: some + 8 * BUMP,
    "usual shape": lambda some: some + 12 * 0.3 * waves(POINTS)[2],
    "both ways": lambda some: some + 8 * np.outer((-1) ** np.arange(len(some)), BUMP),
    "tight cluster": lambda some: (
        draw(POINTS, len(some), variances=[0] * 3) + [3, 3, 2] @ waves(POINTS)
    ),
    "own shapes": lambda some: (
        some + 3 * np.cos(np.outer(np.arange(len(some)) % 12 + 6, np.pi * POINTS))
    ),
    "other units": lambda some: 1e12 * some,
}


def spoilt(kind="new shape", count=15, n=150, seen=1.0):
    X = draw(POINTS, n, seed=1)
    X[:count] = KINDS[kind](X[:count])
    X[np.random.default_rng(2).random(X.shape).argsort(axis=1) >= seen * 60] = np.nan
    return X


def fit(X, n_components=3, sample_weight=None, **options):
    options = {"points": POINTS, "robust": True} | options
    return FPCA(n_components, **options).fit(X, sample_weight=sample_weight)


def assert_discounts(model, count):
    assert model.curve_weights_[:count].max() < 0.05
    assert (model.curve_weights_[count:] < 1).sum() <= 1 + 0.005 * len(model.curve_weights_)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "n"), [(1, 150), (15, 150), (37, 150), (3, 30)])
def test_strangers_are_left_out(kind, count, n):
    X = spoilt(kind, count, n)
    model, alone = fit(X), fit(X[count:], robust=False)
    assert_discounts(model, count)
    assert distance(model.components_, alone.components_, POINTS) < 0.05
    np.testing.assert_allclose(model.eigenvalues_, alone.eigenvalues_, rtol=0.1)


def test_a_cluster_just_beyond_the_bulk_does_not_lead_itself_in():
    X = draw(POINTS, 300, seed=1)
    X[:60] += 2.2 * BUMP
    assert (fit(X).curve_weights_[:60] < 0.5).mean() > 0.7


@pytest.mark.parametrize(
    ("kind", "seen"),
    [("new shape", 0.7), ("own shapes", 0.7), ("new shape", 0.3), ("other units", 0.1)],
)
def test_gaps_and_visits(kind, seen):
    X = spoilt(kind, seen=seen)
    rows, columns = np.nonzero(~np.isnan(X))
    curves = X if seen > 0.2 else Curves.from_long(rows, POINTS[columns], X[rows, columns])
    model = fit(curves, points=POINTS if seen > 0.2 else None)
    assert_discounts(model, 15)
    assert distance(model.eigenfunctions(POINTS), waves(POINTS), POINTS) < 0.3
    assert np.isfinite(model.inference(curves).eigenvalues.upper).all()


def test_a_few_visits_show_strangers_that_the_model_takes_for_noise():
    weights = fit(spoilt("own shapes", 30, 300, seen=0.1)).curve_weights_
    assert (weights[:30] < 0.5).mean() > 0.8
    assert weights[30:].mean() > 0.99


def test_a_sample_without_strangers_gets_the_usual_fit():
    X = draw(POINTS, 60)
    model, usual = fit(X, "auto"), fit(X, "auto", robust=False)
    assert model.curve_weights_.tolist() == usual.curve_weights_.tolist() == [1] * 60
    np.testing.assert_array_equal(model.components_, usual.components_)
    assert "Discounted" not in model.summary()


def test_noisy_curves_and_wrong_cells_are_not_strangers():
    data = unequal_curves(0, n=100)
    assert (fit(data.values, points=data.points).curve_weights_ < 1).sum() <= 1
    X = spoilt()
    X[20:30] += 3 * np.random.default_rng(0).normal(size=(10, 60))
    X[np.arange(30, 50), np.arange(10, 30)] = 9999
    assert_discounts(fit(X), 15)


def test_a_noisy_stretch_hides_no_strangers_elsewhere():
    X = unequal_points(0, m=60).values
    X[:20] += 8 * BUMP[::-1]
    assert_discounts(fit(X), 20)


def test_jumps_are_ordinary_for_a_jump_process():
    weights = [fit(poisson(seed, m=60).values).curve_weights_ for seed in range(5)]
    assert np.mean(weights) > 0.96


def test_a_large_minority_is_part_of_the_bulk():
    assert fit(spoilt(count=65)).curve_weights_.mean() > 0.98


def test_curves_that_are_mostly_the_same_keep_those_that_vary():
    X = draw(POINTS, 50, noise=0)
    X[10:] = 0
    assert fit(X, 1).curve_weights_.min() == 1


@pytest.mark.parametrize("n", [2, 3, 5, 8, 9])
@pytest.mark.parametrize("m", [2, 3, 60])
def test_tiny_samples_are_fitted(n, m):
    X = draw(POINTS, n)[:, :: 60 // m]
    assert fit(X, 1, points=None).curve_weights_.mean() >= 0.7


@pytest.mark.parametrize("most", [1000, 100])
def test_order_units_and_alpha_do_not_matter(most, monkeypatch):
    monkeypatch.setattr(reweighting, "_MOST_CURVES", most)
    monkeypatch.setattr(reweighting, "_BLOCK", 64)
    X = spoilt(n=300)
    X[15:45] += np.linspace(0, 4, 30)[:, None] * np.cos(6 * np.pi * POINTS) / 3
    model, order = fit(X), np.random.default_rng(0).permutation(300)
    weights = model.curve_weights_
    assert ((weights > 0) & (weights < 1)).any()
    assert not weights[:15].any()
    other = fit(1e-7 * X[order] + 1e-3, points=1900 + 50 * POINTS)
    np.testing.assert_allclose(other.curve_weights_, weights[order], atol=1e-6)
    again = fit(X, alpha=model.alpha_)
    np.testing.assert_array_equal(again.curve_weights_, weights)
    np.testing.assert_allclose(again.components_, model.components_, atol=1e-6)


def test_given_weights_are_multiplied():
    X, given = spoilt(), np.random.default_rng(0).integers(0, 4, 150)
    X[np.flatnonzero(given == 0)[-1]] = 1e9
    model = fit(X, sample_weight=given)
    assert not (model.curve_weights_ * given)[:15].any()
    assert (model.curve_weights_[given == 0] == 1).all()
    same = fit(X, sample_weight=given * model.curve_weights_, robust=False)
    np.testing.assert_allclose(model.components_, same.components_, atol=1e-9)


def test_dask_gives_the_same(monkeypatch):
    monkeypatch.setattr(reweighting, "_MOST_CURVES", 100)
    X = spoilt()
    X[20] *= 1e4
    X[21, 5] = 9999
    model = fit(pytest.importorskip("dask.array").from_array(X, chunks=(15, 30)))
    np.testing.assert_allclose(model.curve_weights_, fit(X).curve_weights_, atol=1e-6)


def test_the_analyses_work_after_it_and_after_pickle():
    X = spoilt(count=37)
    model = pickle.loads(pickle.dumps(fit(X)))
    assert_discounts(model, 37)
    assert "Discounted: 37 more" in model.summary()
    limits = model.inference(X).eigenvalues
    assert ((limits.lower < VARIANCES) & (limits.upper > VARIANCES)).all()
    path = model.smoothing_path(X, [model.alpha_])
    np.testing.assert_allclose(path.eigenvalues[0], model.eigenvalues_, rtol=1e-3)
    assert compare_groups(model, X, np.arange(150) < 37).mean_p_value < 0.01
    flagged = outliers(model, X).flagged
    assert flagged[:37].all()
    assert flagged[37:].sum() <= 4


def test_a_loaded_model_says_what_it_lacks(tmp_path):
    X = spoilt()
    (model := fit(X)).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.robust is True
    assert loaded.summary() == model.summary()
    np.testing.assert_allclose(loaded.transform(X), model.transform(X))
    assert outliers(loaded, X).flagged[:15].all()
    with pytest.raises(AttributeError, match="loaded model has no curve_weights_"):
        _ = loaded.curve_weights_
    for method in (loaded.inference, loaded.smoothing_path):
        with pytest.raises(ValueError, match="saved without its weights"):
            method(X)
    assert_discounts(loaded.fit(X), 15)


def test_a_file_from_before_the_parameter_is_not_robust():
    assert load(Path(__file__).parent / "fixtures/format_1/complete.npz").robust is False


def test_refusals():
    X = spoilt()
    for value in ("yes", 1, None):
        with pytest.raises(ValueError, match="must be True or False"):
            fit(X, robust=value)
    for model in (FPCA(robust=True), fit(X).set_params(robust=False)):
        with pytest.raises(ValueError, match="partial_fit cannot make or add to a robust fit"):
            model.partial_fit(X)
    with pytest.raises(ValueError, match="discounted 1 of the 6 curves: n_components=5 is too"):
        fit(spoilt("other units", 1, 6), 5)


@pytest.fixture
def file(tmp_path):
    pl.DataFrame(spoilt(count=6, n=60), schema=[f"t{t}" for t in range(60)]).with_columns(
        id=pl.format("s{}", pl.int_range(60))
    ).write_parquet(tmp_path / "curves.parquet", row_group_size=20)
    return tmp_path / "curves.parquet"


def test_the_command(file, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["fit", str(file), "--robust", "--out", str(out)]) == 0
    assert "Discounted: 6 more" in capsys.readouterr().out
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["robust"], summary["n_discounted"], summary["n_curves"]) == (True, 6, 60)
    assert pl.read_csv(out / "scores.csv")["curve_weight"].to_list() == [0] * 6 + [1] * 54
    page = html.unescape((out / "report.html").read_text("utf-8"))
    assert "6 curves unlike the others: “s0”, “s1”" in page
    assert "The robust fit discounted 6 of them" in page
    assert "eigencurves.FPCA(robust=True)" in page
    assert main(["apply", str(out), str(file), "--out", str(tmp_path / "new")]) == 0


def test_a_file_in_batches_is_refused(file, tmp_path, monkeypatch, capsys):
    with pytest.raises(ValueError, match="read in batches"):
        LargeFile(file).fit(FPCA(robust=True))
    monkeypatch.setattr(analysis, "WHOLE_BELOW", 0)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1)
    pl.concat([pl.read_parquet(file).drop("id")] * 10).write_parquet(file)
    assert main(["fit", str(file), "--robust", "--out", str(tmp_path / "out")]) == 2
    assert "--robust needs a weight for each curve" in capsys.readouterr().err
