"""Batches and Dask pass through the same moments as a fit in memory."""

import os
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from planted import distance, draw

from eigencurves import FPCA

POINTS = np.linspace(0, 1, 90) ** 1.5
CURVES = draw(POINTS, 600) + 1e4


def assert_same_fit(first, second):
    assert_allclose(first.components_, second.components_, atol=1e-8)
    for name in ("eigenvalues_", "mean_", "noise_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(first, name), getattr(second, name), rtol=1e-8)


@pytest.mark.parametrize("alpha", [0, 1e-5, [1e-4, 1e-5, 1e-6]])
def test_batches_of_any_size_equal_one_fit(alpha):
    model = FPCA(alpha=alpha, points=POINTS)
    for batch in np.split(CURVES, [1, 2, 9, 300, 301]):
        model.partial_fit(batch)
    assert_same_fit(model, FPCA(alpha=alpha, points=POINTS).fit(CURVES))


def test_batches_choose_alpha_too():
    model = FPCA(points=POINTS)
    for batch in np.split(CURVES, 6):
        model.partial_fit(batch)
    assert distance(model.components_, FPCA(points=POINTS).fit(CURVES).components_, POINTS) < 2e-3


def test_too_little_data_is_refused_only_when_results_are_asked_for():
    model = FPCA(3, alpha=1e-5, points=POINTS).partial_fit(CURVES[:2])
    with pytest.raises(ValueError, match="too many for 2 curves"):
        model.transform(CURVES)
    assert model.partial_fit(CURVES[2:]).n_components_ == 3


def test_a_refused_batch_loses_nothing():
    model = FPCA(alpha=1e-5, points=POINTS).fit(CURVES[:300])
    with pytest.raises(ValueError, match="complete curves"):
        model.partial_fit(np.where(CURVES > 1e4 + 5, np.nan, CURVES))
    assert_same_fit(model.partial_fit(CURVES[300:]), FPCA(alpha=1e-5, points=POINTS).fit(CURVES))


@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F")])
def test_the_input_is_not_copied(dtype, order):
    curves = np.array(draw(np.linspace(0, 1, 1000), 400), dtype).repeat(100, axis=0).copy(order)
    tracemalloc.start()
    FPCA(3, alpha=1e7).fit(curves)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < curves.nbytes / 4


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


@pytest.mark.parametrize("alpha", [1e-5, "auto"])
@pytest.mark.parametrize("chunks", [(25, -1), (170, 40)])
def test_dask_equals_memory(cluster, alpha, chunks):
    lazy = da.from_array(CURVES, chunks=chunks)
    model, in_memory = (FPCA(alpha=alpha, points=POINTS).fit(X) for X in (lazy, CURVES))
    assert_same_fit(model, in_memory)
    scores = model.transform(lazy)
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), in_memory.transform(CURVES), atol=1e-8)
    assert model.score(lazy) == pytest.approx(in_memory.score(CURVES))


def test_dask_with_gaps(cluster):
    curves = np.where(np.random.default_rng(0).uniform(size=CURVES.shape) < 0.05, np.nan, CURVES)
    lazy = da.from_array(curves, chunks=(200, -1))
    model, in_memory = (FPCA(points=POINTS).fit(X) for X in (lazy, curves))
    assert_allclose(model.components_, in_memory.components_, atol=1e-6)
    assert_allclose(model.transform(lazy).compute(), in_memory.transform(curves), atol=1e-6)


def test_dask_rows_of_unknown_number(cluster):
    lazy = da.from_array(CURVES, chunks=(100, -1))
    model = FPCA(alpha=1e-5, points=POINTS).fit(lazy[lazy[:, 0] > 1e4 + 2])
    assert_same_fit(model, FPCA(alpha=1e-5, points=POINTS).fit(CURVES[CURVES[:, 0] > 1e4 + 2]))


def test_dask_survives_the_loss_of_a_worker(cluster, tmp_path):
    marker = tmp_path / "a worker died"

    def die_once(block, block_id=None):
        if block_id[0] == 11 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(CURVES, chunks=(25, -1)).map_blocks(die_once, meta=CURVES[:0])
    model = FPCA(alpha=1e-5, points=POINTS).fit(lazy)
    assert marker.exists()
    assert_same_fit(model, FPCA(alpha=1e-5, points=POINTS).fit(CURVES))


@pytest.mark.parametrize("seen", [0.2, 1.0])
def test_dask_gives_the_predictions_of_memory(cluster, seen):
    curves = np.where(np.random.default_rng(0).uniform(size=CURVES.shape) < seen, CURVES, np.nan)
    lazy = da.from_array(curves, chunks=(130, -1))
    found, expected = (FPCA(points=POINTS).fit(X).reconstruct(curves[:3]) for X in (lazy, curves))
    assert_allclose(found.curve.upper, expected.curve.upper, rtol=0, atol=1e-6)
