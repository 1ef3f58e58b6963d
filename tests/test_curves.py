"""Points, and `Curves` from arrays and frames."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_val_score, train_test_split

from eigencurves.inputs.curves import Curves
from eigencurves.inputs.forms import Gridded, Visits
from eigencurves.inputs.points import as_points, points_from_labels

NOON = [dt.datetime(1970, 1, 2, 12), dt.datetime(1970, 1, 11)]


def sparse():
    return Curves.from_long(list("babcb"), [3, 1, 0.5, 7, 2], [30, 10, 5, np.nan, 20])


@pytest.mark.parametrize(
    "values",
    [
        [1.5, 10],
        ["1.5", " 1e1"],
        NOON,
        ["1970-01-02 12:00", "1970-01-11"],
        ["1970-01-02T13:00+01:00", "1970-01-11T00:00Z"],
        [NOON[0], dt.date(1970, 1, 11)],
        np.array(NOON, dtype="datetime64[ns]"),
        pd.DatetimeIndex(NOON, tz="UTC").tz_convert("Asia/Tokyo"),
        pd.PeriodIndex(NOON, freq="h"),
        pl.Series(NOON),
        [dt.timedelta(hours=36), dt.timedelta(10)],
        pd.to_timedelta([36, 240], unit="h"),
        [dt.time(1, 30), dt.time(10)],
    ],
)
def test_points_of_every_kind(values):
    assert_allclose(as_points(values), [1.5, 10])


@pytest.mark.parametrize(
    "values",
    [[1, np.inf], [1, None], ["1", "x"], ["1_2"], [[1, 2]], [NOON[0], pd.NaT], [NOON[0], 3]],
)
def test_bad_points_are_refused(values):
    with pytest.raises(ValueError, match="oints"):
        as_points(values)


def test_labels_are_all_points_or_all_names():
    assert_array_equal(points_from_labels(["1.25", 2]), [1.25, 2])
    assert points_from_labels(["a", "x1", "nan", ("b", 1)]) is None
    with pytest.raises(ValueError, match="not 'id', 'sex'"):
        points_from_labels(["id", "1", "2", "sex"])


def test_long_data_is_grouped_by_first_appearance_and_sorted():
    curves = sparse()
    assert list(curves.ids) == ["b", "a", "c"]
    assert isinstance(curves.form, Visits)
    assert_array_equal(curves.form.counts, [3, 1, 0])
    assert_array_equal(curves.form.values, [5, 20, 30, 10])
    assert (
        repr(pickle.loads(pickle.dumps(curves))) == "Curves(3 curves, 4 measurements from 0.5 to 3)"
    )


@given(st.integers(0, 2**32 - 1))
def test_shuffled_long_data_on_a_grid_gives_its_wide_form(seed):
    rng = np.random.default_rng(seed)
    wide, grid = rng.normal(size=(6, 5)), np.sort(rng.random(5))
    wide[rng.integers(6, size=4), rng.integers(5, size=4)] = np.nan
    rows, columns = np.divmod(rng.permutation(30), 5)
    curves = Curves.from_long(rows, grid[columns], wide[rows, columns])
    assert_array_equal(curves.form.points, grid)
    assert_array_equal(curves.form.values, wide[curves.ids])


def test_exact_duplicates_count_once():
    curves = Curves.from_lists([[1, 0, 1, 1, 1], [1, 1, 2]], [[2, 2, 3, 2, 3], [3, 3, 3]])
    assert sorted(curves.form.values) == [2, 2, 3, 3, 3]
    assert (curves.form.n_duplicates, list(curves.form.counts)) == (3, [3, 2])
    assert Curves.stack(a=curves).variables["a"].form.n_duplicates == 3


def test_duplicates_do_not_keep_long_data_off_its_grid():
    form = Curves.from_long([1, 1, 2, 2] * 2, [0, 1] * 4, [5, 6, 5, 8] * 2).form
    assert_array_equal(form.values, [[5, 6], [5, 8]])
    assert form.n_duplicates == form.to_visits().n_duplicates == 4


def test_a_repeated_visit_keeps_both_measurements():
    form = Curves.from_lists([[0, 1, 1], [0, 1]], [[1, 2, 3], [4, 5]]).form
    assert isinstance(form, Visits)
    assert sorted(form.values) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_dates_and_covariates(frame):
    table = frame(
        {"who": list("aab"), "on": [*NOON, NOON[0]], "y": [1, None, 3], "arm": ["x", None, "z"]}
    )
    curves = Curves.from_frame(table, id="who", point="on", value="y", covariates=["arm"])
    assert curves.dated
    assert_array_equal(curves.form.values, [[1], [3]])
    assert list(curves[::-1].covariates["arm"]) == ["z", "x"]
    with pytest.raises(ValueError, match="'on' must have one value a subject, but 'a'"):
        Curves.from_frame(table, id="who", point="on", value="y", covariates="on")
    with pytest.raises(ValueError, match="no column 'point'"):
        Curves.from_frame(table, id="who", value="y")


def test_wide_data_is_not_copied():
    matrix = np.ones((3, 2), dtype=np.float32)
    form = Curves.from_wide(matrix, [0, 1]).form
    assert isinstance(form, Gridded)
    assert form.values is matrix


@pytest.mark.parametrize(
    ("key", "ids", "count"),
    [
        (-2, "a", 1),
        (slice(1, None), "ac", 1),
        ([0, 0, 1], "bba", 7),
        ((np.array([True, False, True]), ...), "bc", 3),
        ([], "", 0),
    ],
)
def test_indexing(key, ids, count):
    chosen = sparse()[key]
    assert ("".join(chosen.ids), chosen.n_observations) == (ids, count)


def test_scikit_learn_splits_curves():
    class Counter(BaseEstimator):
        def fit(self, X, y=None):
            return self

        def score(self, X, y=None):
            return X.n_observations

    assert list(cross_val_score(Counter(), sparse(), cv=3)) == [3, 1, 0]
    train, test, _, names = train_test_split(sparse(), list("bac"), random_state=0)
    assert (len(train), list(test.ids)) == (2, names)


def test_stack_joins_by_id():
    knee = Curves.from_wide([[1, 2], [3, 4]], [0, 1], ["d", "b"], {"age": [9, 7]})
    both = Curves.stack(hip=sparse(), knee=knee)[[3, 0, 1]]
    assert list(both.ids) == ["d", "b", "a"]
    assert_array_equal(both.variables["knee"].form.values, [[1, 2], [3, 4], [np.nan, np.nan]])
    assert_array_equal(both.variables["hip"].form.counts, [0, 3, 1])
    assert_array_equal(both.covariates["age"], [9, 7, np.nan])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Curves.from_long(["a", None], [0, 1], [1, 2]), "id at position 1"),
        (lambda: Curves.from_long(["a", np.nan], [0, 1], [1, 2]), "id at position 1"),
        (lambda: Curves.from_long(["a", "b"], [0, 1], [1, np.inf]), "infinite value in curve 'b'"),
        (lambda: Curves.from_long([1, 1], [0, 1], [1]), "one entry a measurement"),
        (lambda: Curves.from_long([1, 1], [0, 1], ["1", "high"]), "'high'"),
        (lambda: Curves.from_lists([[0, 1]], [[1]]), "2 points but 1 values"),
        (lambda: Curves.from_wide([[1, 2], [3, -np.inf]], [0, 1]), "row 1"),
        (lambda: Curves.from_wide([[1, 2]], [0, 1, 2]), "3 points"),
        (lambda: sparse().with_covariates(age=[1]), r"shape \(3,\)"),
        (lambda: Curves.stack(a=sparse(), b=sparse()[[0, 0]]), "several curves for id 'b'"),
        (lambda: Curves.stack(a=sparse(), b=Curves.from_wide([[1]], [0])), "shares no id"),
        (lambda: Curves.stack(a=sparse(), b=sparse()).form, "one is needed"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
