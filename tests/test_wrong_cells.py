"""Lone impossible values are named and left out, and real extremes are not."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from planted import draw

from eigencurves import FPCA, Curves, FPCRegression, MultivariateFPCA, WrongCellWarning, load
from eigencurves.cli import main

POINTS = np.arange(60.0)
CLEAN = draw(POINTS / 59, 100)


def spoilt(cells=((3, 40),), value=999, curves=CLEAN):
    curves = curves.copy()
    curves[tuple(np.transpose(cells))] = value
    return curves


def assert_alike(model, clean):
    assert_allclose(model.eigenvalues_, clean.eigenvalues_, rtol=0.02)
    assert model.noise_variance_ == pytest.approx(clean.noise_variance_, rel=0.03)
    assert_allclose(model.mean_, clean.mean_, atol=0.03)


@pytest.mark.parametrize("value", [30, -999, 1e30])
@pytest.mark.parametrize(
    "cells", [[(3, 40)], [(0, 0)], [(99, 59)], [(5, 20), (5, 21)], [(row, 7) for row in range(4)]]
)
def test_a_wrong_cell_is_named_and_leaves_no_trace(cells, value):
    curves, (row, column) = spoilt(cells, value), cells[0]
    with pytest.warns(WrongCellWarning, match=f"at {column} in the curve in row {row}"):
        model = FPCA().fit(curves)
    assert_alike(model, clean := FPCA().fit(CLEAN))
    assert_allclose(model.transform(curves), clean.transform(CLEAN), atol=0.3)
    assert f"Left out:   {len(cells)} impossible" in model.summary()


@pytest.mark.parametrize(
    "cells",
    [
        [(row, 7) for row in range(15)],
        [(7, column) for column in range(20, 24)],
        [(2, 58), (2, 59), (2, 57)],
    ],
)
def test_a_code_for_missing_values_may_recur(cells):
    with pytest.warns(WrongCellWarning, match=f"{len(cells)} values"):
        model = FPCA().fit(spoilt(cells, -999))
    assert_allclose(model.eigenvalues_, FPCA().fit(CLEAN).eigenvalues_, rtol=0.03)


@pytest.mark.parametrize("n", [3, 4, 6])
def test_among_a_handful_of_curves(n):
    with pytest.warns(WrongCellWarning, match="999 at 40"):
        FPCA().fit(spoilt([(1, 40)])[:n])


@pytest.mark.parametrize("row", [0, 77])
def test_in_batches_of_one(row):
    model = FPCA()
    for curve in spoilt([(row, 20)]):
        model.partial_fit(curve[None])
    with pytest.warns(WrongCellWarning, match=f"One value .* row {row}"):
        assert_alike(model, FPCA().fit(CLEAN))


def test_with_gaps_by_id_and_date():
    gappy = np.where(np.random.default_rng(0).random(CLEAN.shape) < 0.2, np.nan, CLEAN)
    labels = [f"s{row}" for row in range(100)], pd.date_range("2020-01-01", periods=60)
    with pytest.warns(WrongCellWarning, match="999 at 2020-02-10 in curve 's3'"):
        model = FPCA().fit(pd.DataFrame(spoilt(curves=gappy), *labels))
    assert_alike(model, FPCA().fit(gappy))


def test_among_visits():
    rows, columns = np.nonzero(np.random.default_rng(0).random(CLEAN.shape) < 0.15)
    values = spoilt([(rows[50], columns[50])], -99)[rows, columns]
    with pytest.warns(
        WrongCellWarning, match=f"One value .* -99 at {columns[50]} in curve {rows[50]}"
    ):
        FPCA().fit(Curves.from_long(rows, POINTS[columns], values))


def test_outside_the_sample_in_memory_in_batches_and_on_dask():
    many = draw(POINTS / 59, 5000, noise=0.01)
    curves, clean = spoilt([(4321, 17)], 40, many), FPCA().fit(many)
    streamed = FPCA()
    for batch in np.array_split(curves, 5):
        streamed.partial_fit(batch)
    for fit in (lambda: FPCA().fit(curves), lambda: FPCA().fit(da.from_array(curves, (900, -1)))):
        with pytest.warns(WrongCellWarning, match="40 at 17 in the curve in row 4321"):
            assert_alike(fit(), clean)
    with pytest.warns(WrongCellWarning, match="row 4321"):
        assert_alike(streamed, clean)


@pytest.mark.filterwarnings("ignore::eigencurves.WrongCellWarning")
def test_a_saved_model_screens_new_curves_and_has_the_same_intervals(tmp_path):
    model = FPCA().fit(spoilt())
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_allclose(loaded.transform(spoilt([(9, 9)])), model.transform(CLEAN), atol=0.3)
    found, clean = loaded.inference(spoilt()), FPCA().fit(CLEAN).inference(CLEAN)
    assert_allclose(found.eigenvalues.upper, clean.eigenvalues.upper, rtol=0.02)


def test_regression_and_several_variables():
    y = CLEAN[:, 10:30].mean(axis=1)
    with pytest.warns(WrongCellWarning, match="row 3"):
        assert FPCRegression().fit(spoilt([(3, 20)]), y).score(CLEAN, y) > 0.98
    with pytest.warns(WrongCellWarning, match="variable 1.* row 3"):
        model = MultivariateFPCA().fit(np.dstack([CLEAN, spoilt()]))
    clean = MultivariateFPCA().fit(np.dstack([CLEAN, CLEAN]))
    assert_allclose(model.eigenvalues_[:3], clean.eigenvalues_[:3], rtol=0.02)


def test_the_command_names_it(tmp_path, capsys):
    frame = pd.DataFrame(spoilt(), pd.Index([f"s{row}" for row in range(100)], name="id"))
    frame.to_csv(tmp_path / "curves.csv")
    main(["fit", str(tmp_path / "curves.csv"), "--out", str(tmp_path / "out")])
    assert "999 at 40 in curve 's3'" in " ".join("".join(capsys.readouterr()).split())


REAL = {
    "switching on": lambda rng: (
        (60 * rng.random((100, 1)) < POINTS) + rng.normal(0, 0.01, (100, 60))
    ),
    "an event that recurs": lambda rng: (
        draw(POINTS / 59, 200, 0.1) + 5 * (np.arange(200) < 8)[:, None] * (abs(POINTS - 40.5) < 1)
    ),
    "a step near the end": lambda rng: (
        draw(POINTS / 59, 300, 0.02) + 4 * (np.arange(300) < 2)[:, None] * (POINTS > 57)
    ),
    "rare events": lambda rng: rng.poisson(0.005, (200, 100)),
    "steps": lambda rng: rng.poisson(0.01, (200, 100)).cumsum(axis=1),
    "daily rain": lambda rng: rng.gamma(0.7, 8, (60, 365)) * (rng.random((60, 365)) < 0.3),
    "skewed visits": lambda rng: rng.lognormal(0, 1.2, (300, 5)),
    "a rare narrow peak": lambda rng: (
        CLEAN + 50 * (np.arange(100) < 2)[:, None] * np.exp(-((POINTS - 30) ** 2) / 2)
    ),
    "a peak of one point in every curve": lambda rng: (
        CLEAN + rng.lognormal(3, 0.7, (100, 1)) * (POINTS == 30)
    ),
    "one very noisy curve": lambda rng: (
        CLEAN + 20 * (np.arange(100) == 7)[:, None] * rng.normal(size=60)
    ),
}


@pytest.mark.parametrize("kind", REAL)
def test_real_extremes_stay(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = FPCA().fit(REAL[kind](np.random.default_rng(0)))
    assert "Left out" not in model.summary()


def test_exact_curves_keep_every_cell():
    assert FPCA(1, noise=0).fit(spoilt()).eigenvalues_[0] > 10 * FPCA().fit(CLEAN).eigenvalues_[0]
