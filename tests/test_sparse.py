"""Fits of sparse curves, against planted components."""

import numpy as np
import pytest
from planted import VARIANCES, distance, waves
from sklearn.base import clone
from visits import cohort, rising

import eigencurves
from eigencurves import FPCA, Curves

FINE = np.linspace(0, 1, 1001)


def error(model, shapes=waves):
    truth = shapes(FINE)
    return distance(model.eigenfunctions(FINE)[: len(truth)], truth, FINE)


@pytest.fixture(scope="module")
def data():
    return cohort()


@pytest.fixture(scope="module")
def model(data):
    return FPCA().fit(data.curves)


def test_everything_is_estimated(model):
    assert (model.n_components_, model.alpha_) == (3, 0)
    assert error(model) < 0.15
    np.testing.assert_allclose(model.eigenvalues_, VARIANCES, rtol=0.15)
    np.testing.assert_allclose(model.explained_variance_ratio_, VARIANCES / 1.39, atol=0.02)
    np.testing.assert_allclose(model.mean_, rising(model.points_), atol=0.12)
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.12)


@pytest.mark.parametrize(
    ("stretch", "start", "scale", "shift"), [(86_400, 1.7e9, 1, 1e9), (1e-6, 0, 1e-9, 0)]
)
def test_units_and_order_do_not_matter(data, model, stretch, start, scale, shift):
    order = np.random.default_rng(0).permutation(len(data.ids))
    columns = data.ids, data.points * stretch + start, data.values * scale + shift
    other = FPCA().fit(Curves.from_long(*(column[order] for column in columns)))
    np.testing.assert_allclose(other.components_ * stretch**0.5, model.components_, atol=1e-4)
    np.testing.assert_allclose(other.eigenvalues_ / stretch / scale**2, model.eigenvalues_, 1e-4)


@pytest.mark.parametrize(
    ("design", "limit"),
    [
        ({"visits": (1, 9), "at": lambda rng, ids: rng.integers(0, 25, len(ids)) / 24}, 0.2),
        ({"at": lambda rng, ids: rng.uniform(size=len(ids)) * np.where(ids % 3, 1, 0.5)}, 0.2),
        ({"n": 1500, "visits": (2, 2)}, 0.3),
        ({"mean": lambda points: 1e3 * np.sin(3 * points)}, 0.15),
        ({"mean": lambda points: np.sin(50 * np.pi * points)}, 0.2),
    ],
    ids=["repeated and single visits", "drop-out", "two visits", "huge mean", "fast mean"],
)
def test_awkward_designs(design, limit):
    model = FPCA(3).fit(cohort(**design).curves)
    assert error(model) < limit
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.3)


def test_resolution_grows_to_hold_a_fast_component():
    def shapes(points):
        return np.sqrt(2) * np.sin(np.pi * np.outer([1, 60, 2], points))

    assert error(FPCA().fit(cohort(400, (10, 20), shapes=shapes).curves), shapes) < 0.12


def test_rank_grows_with_the_data():
    def shapes(points):
        return np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, 9), points))

    variances = 0.7 ** np.arange(8)
    model = FPCA().fit(cohort(150, (20, 30), shapes=shapes, variances=variances).curves)
    np.testing.assert_allclose(model.eigenvalues_, variances, rtol=0.12)


@pytest.mark.parametrize("noise", ["auto", 0])
def test_exact_curves(noise):
    data = cohort(visits=(5, 9), noise=0)
    model = FPCA(noise=noise).fit(data.curves)
    assert error(model) < 0.01
    np.testing.assert_allclose(abs(model.transform(data.curves)), abs(data.scores), atol=0.15)
    with pytest.raises(ValueError, match="more than the data holds"):
        FPCA(5, noise=noise).fit(data.curves)


def test_a_rough_curve_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    points = np.sort(rng.uniform(size=(500, 6)))
    paths = (rng.normal(size=points.shape) * np.diff(points, prepend=0) ** 0.5).cumsum(axis=1)
    values = paths + 0.1 * rng.normal(size=points.shape)
    model = FPCA(2).fit(Curves.from_lists(list(points), list(values)))
    assert model.noise_variance_ == pytest.approx(0.01, abs=0.005)
    assert model.explained_variance_ratio_[0] == pytest.approx(8 / np.pi**2, abs=0.04)


def test_more_components_than_stand_out_are_small(data, model):
    more = FPCA(8).fit(data.curves)
    np.testing.assert_allclose(more.eigenvalues_[:3], model.eigenvalues_, rtol=0.02)
    assert 0 < more.eigenvalues_[-1] <= more.eigenvalues_[3] < 0.01
    assert FPCA(0.8).fit(data.curves).n_components_ == 2


@pytest.mark.parametrize("penalty", [1, 2, 3, 4, "harmonic"])
def test_a_period_and_each_penalty(penalty):
    data = cohort(mean=lambda points: np.cos(2 * np.pi * points))
    laps = np.random.default_rng(0).integers(0, 3, len(data.ids)) * (data.points > 0)
    curves = Curves.from_long(data.ids, data.points + laps, data.values)
    assert error(FPCA(3, period=1, penalty=penalty).fit(curves)) < 0.12


def test_alpha_acts_on_the_noise_free_covariance():
    data = cohort(visits=(5, 9), noise=0, mean=np.zeros_like)
    expected = VARIANCES / (1 + 1e-4 * (2 * np.pi * np.array([1, 1, 2])) ** 4)
    np.testing.assert_allclose(
        FPCA(3, alpha=1e-4, period=1).fit(data.curves).eigenvalues_, expected, 0.01
    )


def test_weights_are_relative_and_close_to_repeats(data):
    weights, model = np.arange(300) % 3, FPCA(3, domain=(0, 1))
    rows = [data.ids == subject for subject in np.repeat(np.arange(300), weights)]
    repeated = Curves.from_lists([data.points[r] for r in rows], [data.values[r] for r in rows])
    weighted = clone(model).fit(data.curves, sample_weight=weights)
    assert (
        error(weighted, model.fit(data.curves, sample_weight=7.3 * weights).eigenfunctions) < 1e-6
    )
    # Repeats count as more subjects, who are smoothed less.
    assert error(weighted, model.fit(repeated).eigenfunctions) < 0.08


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"visits": (1, 1)}, "cannot be identified from one visit"),
        (
            {"at": lambda rng, ids: ids / 375 + rng.uniform(0, 0.2, len(ids))},
            "cannot be identified from short snippets",
        ),
        ({"variances": [0, 0, 0], "noise": 0}, "all the same"),
    ],
)
def test_hopeless_designs_are_refused(design, message):
    with pytest.raises(ValueError, match=message):
        FPCA().fit(cohort(**design).curves)


def test_intervals_match_the_sampling_error_of_well_measured_curves():
    """With exact scores of kurtosis κ, an eigenvalue's relative error is √((κ − 1) / n)."""
    data = cohort(400, (30, 40), noise=0.05)
    found = FPCA(3).fit(data.curves).inference(data.curves)
    expected = 1.966 * np.sqrt(((data.scores**4).mean(axis=0) / VARIANCES**2 - 1) / 400)
    margins = np.log(found.eigenvalues.upper / found.eigenvalues.estimate)
    np.testing.assert_allclose(margins, expected, rtol=0.15)
    gaps = VARIANCES[0] - VARIANCES[1:]
    variance = (VARIANCES[0] * VARIANCES[1:] / gaps**2) @ waves(found.points)[1:] ** 2 / 400
    widths = (found.pointwise.upper - found.pointwise.estimate)[0]
    assert np.mean(widths**2) / 1.966**2 == pytest.approx(variance.mean(), rel=0.3)


def test_bands_hold_the_planted_components(data, model):
    found = model.inference(data.curves)
    truth = waves(found.points)
    truth *= np.sign((truth * model.components_).sum(axis=1))[:, None]
    np.testing.assert_allclose(found.pointwise.estimate, model.components_, atol=1e-8)
    assert ((found.pointwise.lower < truth) & (truth < found.pointwise.upper)).mean() > 0.9
    assert (found.simultaneous.upper > found.pointwise.upper).all()
    assert (found.simultaneous.upper - found.simultaneous.lower).mean() < 0.7


def test_inference_follows_alpha_and_admits_components_that_may_be_nothing(data):
    smoothed = FPCA(2, alpha=1e-4).fit(data.curves)
    found = smoothed.inference(data.curves, target="smoothed")
    np.testing.assert_allclose(found.eigenvalues.estimate, smoothed.eigenvalues_)
    np.testing.assert_allclose(found.pointwise.estimate, smoothed.components_, atol=1e-8)
    lower = FPCA(4).fit(data.curves).inference(data.curves).eigenvalues.lower
    assert lower[3] == 0 < lower[2]


def test_inference_checks_the_data_even_after_loading(data, model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = eigencurves.load(tmp_path / "model.npz")
    np.testing.assert_allclose(
        loaded.inference(data.curves).pointwise.upper, model.inference(data.curves).pointwise.upper
    )
    for fitted in (model, loaded):
        with pytest.raises(ValueError, match="not the training data"):
            fitted.inference(cohort(seed=1).curves)
