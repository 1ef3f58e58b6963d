"""Noise that differs between curves or along the axis, or has heavy tails."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import VARIANCES, distance, draw, waves
from scipy.signal import lfilter

from eigencurves import FPCA, Curves, FPCRegression, MultivariateFPCA
from eigencurves._solver.edges import noise_edge, unequal_edge
from eigencurves._solver.held_out import LeaveOneOut
from eigencurves._solver.noise import Examples

POINTS = np.linspace(0, 1, 120)
SPREADS = {
    "curves": lambda rng, t, n: 0.5 * np.exp(0.8 * rng.normal(size=(n, 1))),
    "ramp": lambda rng, t, n: 0.1 + 3 * t**6,
    "step": lambda rng, t, n: np.where(t > 0.85, 2.0, 0.1),
    "both": lambda rng, t, n: (0.1 + 2 * t**4) * np.exp(0.6 * rng.normal(size=(n, 1))),
    "one channel": lambda rng, t, n: np.where(np.arange(len(t)) == 50, 4.0, 0.2),
    "narrow": lambda rng, t, n: np.where(np.abs(t - 0.4) < 0.02, 2.0, 0.2),
    "tails": lambda rng, t, n: 0.5 / np.sqrt(rng.chisquare(3, (n, len(t))) / 3),
}


def noisy(kind, n=100, seed=0, points=POINTS):
    """Curves, and the noise in them."""
    rng = np.random.default_rng([seed, 1])
    noise = SPREADS[kind](rng, points, n) * rng.normal(size=(n, len(points)))
    return draw(points, n, noise=0, seed=seed) + noise, noise


def error(model, points=POINTS):
    return distance(model.components_[:3], waves(points), points)


@pytest.mark.parametrize("alpha", ["auto", "each"])
@pytest.mark.parametrize("kind", SPREADS)
def test_the_planted_rank_shapes_and_noise_are_found(kind, alpha):
    curves, noise = noisy(kind)
    model = FPCA(points=POINTS, alpha=alpha).fit(curves)
    assert model.n_components_ == 3
    assert error(model) < 0.15
    assert model.noise_variance_ == pytest.approx(np.mean(noise**2), rel=0.25)


@pytest.mark.parametrize("kind", ["curves", "ramp", "both"])
def test_gaps_in_such_noise(kind):
    curves = noisy(kind)[0]
    curves[np.random.default_rng(0).random(curves.shape) < 0.2] = np.nan
    model = FPCA(points=POINTS).fit(curves)
    assert model.n_components_ == 3
    assert error(model) < 0.15


@pytest.mark.parametrize("kind", ["curves", "both"])
def test_more_curves_than_the_sample_in_memory_in_batches_and_on_dask(kind):
    points = np.linspace(0, 1, 600)
    curves = draw(points, 600, noise=0) + 3 * noisy(kind, 600, points=points)[1]
    streamed = FPCA(points=points)
    for batch in np.array_split(curves, 4):
        streamed.partial_fit(batch)
    copied = pickle.loads(pickle.dumps(streamed))
    held, lazy = (FPCA(points=points).fit(X) for X in (curves, da.from_array(curves, (150, -1))))
    for model in (held, lazy, streamed, copied):
        assert model.n_components_ == 3
        assert error(model, points) < 0.1
    assert_allclose(lazy.components_, held.components_, atol=1e-6)


@pytest.mark.parametrize("kind", ["curves", "both"])
def test_units_and_order_do_not_matter(kind):
    curves, rng = noisy(kind, 300)[0], np.random.default_rng(0)
    rows, columns = rng.permutation(300), rng.permutation(120)
    base = FPCA(points=POINTS).fit(curves)
    other = FPCA(points=POINTS[columns]).fit(1e-7 * (curves[rows][:, columns] + 1000))
    assert_allclose(other.components_, base.components_, atol=1e-5)
    assert_allclose(1e7 * other.mean_ - 1000, base.mean_, atol=1e-5)
    again = FPCA(points=POINTS, alpha=base.alpha_).fit(curves)
    assert_allclose(again.components_, base.components_, atol=1e-8)


@pytest.mark.parametrize("width", [0.5, 0.7, 1.0])
@pytest.mark.parametrize("n", [30, 200])
def test_a_peak_that_hardly_reaches_its_neighbours_is_a_component(width, n):
    peak = np.exp(-0.5 * ((np.arange(120) - 50) / width) ** 2)
    heights = 2 * np.random.default_rng(1).lognormal(0, 0.7, (n, 1))
    model = FPCA(points=POINTS).fit(draw(POINTS, n, noise=0.05) + heights * peak)
    projection = model.inverse_transform(model.transform([model.mean_ + peak]))[0] - model.mean_
    assert projection[50] > 0.8
    assert model.noise_variance_ == pytest.approx(0.05**2, rel=0.3)


@pytest.mark.parametrize("n", [3, 4, 5])
@pytest.mark.parametrize("seed", range(4))
def test_a_handful_of_curves_keep_their_components(n, seed):
    curves = draw(POINTS, n, noise=0.01, seed=seed, variances=[1, 0.8, 0.6])
    assert FPCA(points=POINTS).fit(curves).n_components_ == min(n - 1, 3)


def test_a_pickle_between_batches_leaves_the_smoothing_alone():
    curves = noisy("curves", 40)[0]
    copied = pickle.loads(pickle.dumps(FPCA(points=POINTS).partial_fit(curves[:25])))
    whole = FPCA(points=POINTS).fit(curves)
    assert distance(copied.partial_fit(curves[25:]).components_, whole.components_, POINTS) < 0.05


def test_copies_of_curves_make_no_component():
    rows = np.random.default_rng(0).integers(0, 100, 100)
    assert FPCA(points=POINTS).fit(draw(POINTS, 100, noise=1.5)[rows]).n_components_ == 3


def test_the_leading_components_stay_smooth_in_filtered_noise():
    shocks = np.random.default_rng(0).normal(size=(60, 120))
    curves = draw(POINTS, 60, noise=0) + lfilter([0.4], [1, -0.6], shocks)
    few, many = (FPCA(count, points=POINTS).fit(curves) for count in (3, 20))
    assert error(many) < 1.2 * error(few) < 0.2


def test_no_smoothing_on_an_even_grid_is_classical_pca_in_any_noise():
    curves = noisy("step")[0]
    curves[3, 40] = 99
    model, exact = (FPCA(3, alpha=0, noise=noise).fit(curves) for noise in ("auto", 0))
    assert_allclose(model.components_, exact.components_, atol=1e-10)
    assert_allclose(model.mean_, curves.mean(axis=0))


def test_cross_validation_sees_that_one_curve_holds_up_a_component():
    curves = draw(POINTS, 30)
    curves[0] += 4 * np.random.default_rng(1).normal(size=120)
    model = FPCA(3, alpha=1e-10, points=POINTS, noise=0)
    scores = [model.fit(np.delete(curves, row, 0)).score(curves[[row]]) for row in range(30)]
    sample = model.fit(curves)._outcome.moments
    examples = Examples(curves, np.ones(30), sample.space.grid)
    own, gaussian = (
        sample.total_variance
        - LeaveOneOut(sample.covariance, sample.moments, sample.noise, each, inflation=1)
        .trial(3, 1e-10)
        .held_out.sum()
        for each in (examples, None)
    )
    true = -np.mean(scores) * (29 / 30) ** 2
    assert own == pytest.approx(true, rel=0.1)
    assert gaussian < true / 2


def test_the_edge_of_unequal_noise_is_its_99th_percentile():
    rng = np.random.default_rng(0)
    variances = np.exp(rng.normal(size=60))
    rows = np.sqrt(variances)[:, None] * rng.normal(size=(600, 60, 30))
    largest = np.linalg.svd(rows, compute_uv=False)[:, 0] ** 2
    assert unequal_edge(variances, np.ones(60), 30) == pytest.approx(
        np.quantile(largest, 0.99), 0.1
    )
    assert unequal_edge(np.ones(1), np.array([60.0]), 30) == pytest.approx(noise_edge(60, 30))


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_bands_of_a_curve_hold_where_the_noise_is_high(gaps):
    curves, noise = noisy("step", 150)
    truth, late = curves - noise, POINTS > 0.88
    curves[np.random.default_rng(0).random(curves.shape) < gaps] = np.nan
    model = FPCA(points=POINTS).fit(curves)
    band = model.reconstruct(curves).curve
    assert ((band.lower < truth) & (truth < band.upper))[:, late].mean() > 0.88
    assert_allclose(model.noise_function([0.4, 0.95]), [0.01, 4], rtol=0.2)


@pytest.mark.parametrize("kind", ["curves", "ramp"])
def test_several_variables_in_such_noise(kind):
    first, second = noisy(kind)[0], draw(POINTS, 100, noise=0) + noisy(kind, seed=1)[1]
    model = MultivariateFPCA(points=POINTS, variable_weights=1).fit(np.dstack([first, second]))
    assert model.n_components_ == 3
    assert_allclose(model.eigenvalues_, 2 * np.array(VARIANCES), rtol=0.25)
    assert distance(np.sqrt(2) * model.components_[0], waves(POINTS), POINTS) < 0.15


@pytest.mark.parametrize("kind", ["curves", "ramp"])
def test_regression_in_such_noise(kind):
    curves, noise = noisy(kind, 300)
    y = (curves - noise) @ waves(POINTS).sum(axis=0) / 120
    model = FPCRegression(points=POINTS).fit(curves[:150], y[:150])
    assert model.score(curves[150:], y[150:]) > 0.93


def with_peak(height, noise=0.02):
    """Two broad components, and a narrow one with a small share."""
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 800)
    peak = rng.normal(size=(100, 1)) * height * np.exp(-(((t - 0.4) / 0.003) ** 2))
    return draw(t, 100, noise, 0, lambda t: waves(t)[:2], [1, 0.3]) + peak


@pytest.mark.parametrize(("height", "count"), [(1.0, 3), (0.15, 3), (0.005, 2)])
def test_a_small_component_is_kept_if_it_stands_clear(height, count):
    model = FPCA().fit(with_peak(height))
    assert model.n_components_ == count
    assert model.explained_variance_ratio_[2:].sum() < 0.01
    assert "no more can be told from noise" in model.summary()


def test_a_small_component_is_kept_among_several_variables():
    assert MultivariateFPCA().fit(np.dstack([with_peak(1.0), with_peak(0.0)])).n_components_ == 3


def test_a_small_component_is_kept_among_visits():
    curves = draw(POINTS, 200, noise=0.02, variances=[1, 0.3, 0.005])
    rows, columns = np.nonzero(np.random.default_rng(0).random(curves.shape) < 0.08)
    visits = Curves.from_long(rows, POINTS[columns], curves[rows, columns])
    assert FPCA().fit(visits).n_components_ == 3


@pytest.mark.parametrize(
    ("decay", "count", "reason"), [(0.5, 7, "which hold 99%"), (0.9, 20, "the most that are")]
)
def test_the_summary_says_why_the_count_stopped(decay, count, reason):
    def shapes(points):
        return np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, 31), points))

    model = FPCA().fit(draw(POINTS, 400, 0.001, 0, shapes, decay ** np.arange(30)))
    assert model.n_components_ == count
    assert reason in model.summary()


@pytest.mark.parametrize("m", [2, 3])
def test_no_noise_is_claimed_on_two_or_three_points(m):
    model = FPCA().fit(np.random.default_rng(0).normal(size=(200, m)) * [3, 2, 1][:m])
    assert (model.n_components_, model.noise_variance_) == (m, 0)
    assert "cannot be told from the curves" in model.summary()
