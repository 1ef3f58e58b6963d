"""Derivatives, curves at their own points, and the model's moments, against planted truth."""

from pathlib import Path

import dask.array as da
import derivatives
import numpy as np
import pandas as pd
import pytest
import saved_models
from numpy.testing import assert_allclose, assert_array_equal
from planted import VARIANCES, draw, trapezoid, waves
from sklearn.exceptions import NotFittedError
from visits import cohort

from eigencurves import FPCA, Curves, load, read_curves
from eigencurves._model.detail import Detail
from eigencurves._spaces.splines import SplineBasis

GRID = np.linspace(0, 1, 41)
COVARIANCE = waves(GRID).T * VARIANCES @ waves(GRID)
KINDS = saved_models.kinds(*saved_models.training_curves())


def covered(interval, truth):
    return np.mean((interval.lower <= truth) & (truth <= interval.upper))


def limits(found):
    return np.array([[i.estimate, i.lower, i.upper] for i in (found.curve, found.observation)])


@pytest.fixture(scope="module", params=["sparse", "complete", "gappy"])
def model(request):
    if request.param == "sparse":
        return FPCA(3).fit(cohort(600, mean=lambda t: 2 + t).curves)
    curves = draw(GRID)
    if request.param == "gappy":
        curves[::3, 25:] = np.nan
    return FPCA(3, points=GRID).fit(curves)


@pytest.mark.parametrize(
    "name", ["peaks", "unequal_points", "Matérn 3/2, noise 0.03", "Matérn 5/2", "sparse_waves"]
)
def test_bands_hold_the_true_derivatives(name):
    case = derivatives.CASES[name](7)
    fitted = FPCA().fit(case.curves)
    for order, truth in enumerate(case.derivatives, 1):
        found = fitted.reconstruct(case.curves, derivatives.GRID, derivative=order).curve
        assert {1: 0.9, 2: 0.85}[order] < covered(found, truth) < 0.995


@pytest.mark.parametrize("period", [None, 24])
def test_derivatives_are_per_unit_of_the_axis(period):
    hours, rng = np.arange(0, 24, 0.5), np.random.default_rng(0)
    sizes, rate = rng.normal(size=(80, 2)) @ [[1], [1j]], 2 * np.pi / 24
    values = (sizes * np.exp(1j * rate * hours)).real + 0.05 * rng.normal(size=(80, 48))
    fitted, where = FPCA(points=hours, period=period).fit(values), hours[3:-3] + (period or 0)
    for order in (1, 2):
        truth = (sizes * (1j * rate) ** order * np.exp(1j * rate * where)).real
        found = fitted.reconstruct(values, where, derivative=order)
        assert np.std(found.curve.estimate - truth) < 0.1 * truth.std()
        assert covered(found.curve, truth) > 0.9
        assert np.mean(found.curve.upper - found.curve.estimate) < 0.3 * truth.std()
        assert_array_equal(found.observation.upper, found.curve.upper)


def test_derivatives_are_those_of_the_estimate_outside_the_domain():
    curves = draw(GRID, noise=0.1)
    fitted = FPCA(2, points=10 * GRID, domain=(4, 6)).fit(curves)
    where, step = np.array([0.5, 2.2, 3.95, 5.1, 7.3, 9.6]), 1e-5
    for order in (1, 2):
        before, after = (
            fitted.reconstruct(curves, where + shift, derivative=order - 1).curve.estimate
            for shift in (-step, step)
        )
        found = fitted.reconstruct(curves, where, derivative=order).curve.estimate
        assert_allclose(found, (after - before) / (2 * step), atol=1e-5)


def test_past_the_last_point_acceleration_is_held_and_less_certain():
    curves = draw(GRID)
    found = FPCA(3, points=GRID).fit(curves).reconstruct(curves, [1, 1.04], derivative=2).curve
    assert_allclose(found.estimate[:, 1], found.estimate[:, 0])
    assert (np.diff(found.upper) > 0).all()


def test_waves_of_detail_are_no_steeper_at_the_ends():
    wave = Detail(SplineBasis(np.linspace(0, 1, 31)), 6, 1.0).functions[5:]
    assert np.abs(wave(GRID, 1)).max() == pytest.approx(5 * 0.9 * np.pi / 6, rel=0.05)


def test_girls_have_a_growth_spurt(data_folder):
    girls, ages = read_curves(data_folder / "growth_girls.csv"), np.linspace(9, 18, 91)
    speeds = FPCA().fit(girls).reconstruct(girls, ages, derivative=1).curve
    assert 11 < np.median(ages[speeds.estimate.argmax(axis=1)]) < 12.5
    assert speeds.upper.min() > -0.1


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_measured_keeps_the_shape_of_an_array(wrap):
    points = np.random.default_rng(0).permutation(np.r_[GRID, 0.5])
    curves = draw(points)
    fitted = FPCA(3, points=points).fit(curves)
    curves[::2, 5:9] = np.nan
    found = fitted.reconstruct(wrap(curves), "measured")
    assert_allclose(limits(found), limits(fitted.reconstruct(curves, points)) + 0 * curves)
    assert_array_equal(found.points, points)
    assert np.nanstd(curves - found.curve.estimate) == pytest.approx(0.3, rel=0.1)


def test_measured_follows_the_columns_of_a_frame():
    frame = pd.DataFrame(draw(GRID), columns=GRID)
    fitted = FPCA(3).fit(frame)
    found = fitted.reconstruct(frame.iloc[:, ::-1], "measured")
    assert_allclose(limits(found), limits(fitted.reconstruct(frame))[..., ::-1])


@pytest.mark.parametrize("derivative", [0, 1])
@pytest.mark.parametrize("visits", [(1, 30), (35, 41)])
def test_measured_is_flat_for_curves(model, visits, derivative):
    rng, wide = np.random.default_rng(0), draw(GRID, 40, seed=1)
    seen = rng.uniform(size=wide.shape).argsort() < rng.integers(*visits, (40, 1))
    rows, columns = rng.permutation(np.argwhere(seen)).T
    curves = Curves.from_long(100 + rows, GRID[columns], wide[rows, columns])
    found = model.reconstruct(curves, "measured", derivative=derivative)
    places, columns = np.nonzero(seen[curves.ids - 100])
    assert_array_equal(found.ids, curves.ids[places])
    assert_array_equal(found.points, GRID[columns])
    assert_array_equal(found.values, wide[found.ids - 100, columns])
    everywhere = limits(model.reconstruct(curves, GRID, derivative=derivative))
    assert_allclose(limits(found), everywhere[..., places, columns], atol=1e-8)


def test_measured_counts_the_links_that_no_curve_shows():
    curves = cohort(25).curves
    fitted = FPCA(2).fit(curves)
    found = fitted.reconstruct(curves, "measured", derivative=1)
    everywhere = limits(fitted.reconstruct(curves, found.points, derivative=1))
    assert_allclose(limits(found), everywhere[..., found.ids, np.arange(len(found.ids))])


def test_measured_does_not_grow_with_curves_times_points(model):
    # Every curve at every point would be 1.6e9 numbers.
    curves = cohort(20_000, (4, 4)).curves
    assert model.reconstruct(curves, "measured").curve.estimate.shape == (80_000,)


def test_covariance_and_noise_are_the_planted_ones(model):
    found = model.covariance(GRID, GRID[::4])
    assert np.linalg.norm(found - COVARIANCE[:, ::4]) < 0.1 * np.linalg.norm(COVARIANCE[:, ::4])
    assert_allclose(model.noise_function(GRID), 0.09, rtol=0.2)


def test_noise_follows_the_axis():
    spread = 0.1 + 0.5 * GRID
    curves = draw(GRID, noise=0) + spread * np.random.default_rng(1).normal(size=(150, 41))
    found = FPCA(3, points=5 * GRID).fit(curves).noise_function(5 * GRID)
    assert_allclose(found, spread**2, rtol=0.35)


def test_covariance_is_that_of_all_the_curves():
    points = np.linspace(0, 1, 300)
    fitted = FPCA(3, points=4 * points).fit(draw(points, 5000))
    root = np.sqrt(trapezoid(4 * points))
    found = np.linalg.eigvalsh(root[:, None] * fitted.covariance(4 * points, 4 * points) * root)
    assert_allclose(found[:-4:-1], 4 * VARIANCES, rtol=0.015)
    assert_allclose(found[:-4:-1], fitted.eigenvalues_, rtol=0.015)


@pytest.mark.filterwarnings("ignore::eigencurves.TiedEigenvaluesWarning")
def test_covariance_takes_nothing_from_components_of_noise():
    points = np.linspace(0, 1, 300)
    fitted = FPCA(10, alpha=0, points=points).fit(draw(points, 50, noise=1.0))
    root = np.sqrt(trapezoid(points))
    found = np.linalg.eigvalsh(root[:, None] * fitted.covariance(points, points) * root)
    assert_allclose(found[:-4:-1], VARIANCES, rtol=0.1)


def test_samples_have_the_fitted_moments_and_no_noise(model):
    curves = model.sample(40_000, GRID, rng=0)
    assert_allclose(curves.mean(axis=0), 2 + GRID, atol=0.1)
    assert_allclose(np.cov(curves.T), model.covariance(GRID, GRID), atol=0.06)
    # Noise would give a second difference the variance 0.54.
    assert np.diff(curves, 2).var() < 0.02
    assert_allclose(model.sample(5, GRID[::8], rng=0), curves[:5, ::8])


def test_mean_function_is_the_planted_mean(model):
    assert_allclose(model.mean_function(GRID), 2 + GRID, atol=0.1)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_saved_models_answer(kind, version):
    loaded = load(Path(__file__).parent / "fixtures" / f"format_{version}" / f"{kind}.npz")
    curves, unit = KINDS[kind][1], 16 if kind == "dated" else 1
    where = saved_models.DATES[2:-2] if kind == "dated" else saved_models.POINTS[2:-2]
    angles = np.pi * saved_models.POINTS
    shapes = np.array([np.ones(16), np.sin(angles), np.cos(angles)])
    scores = np.linalg.lstsq(shapes.T, saved_models.training_curves()[0].T)[0][1:].T
    slopes = scores @ [shapes[2], -shapes[1]] * np.pi / unit
    found = loaded.reconstruct(curves, where, derivative=1).curve
    assert covered(found, slopes[:, 2:-2]) > 0.9
    assert np.std(found.estimate - slopes[:, 2:-2]) < 0.3 * slopes.std()
    expected = (shapes[1:].T @ np.cov(scores.T, aweights=KINDS[kind][2]) @ shapes[1:])[2:-2, 2:-2]
    assert_allclose(
        loaded.covariance(where, where), expected, atol=0.7 if kind == "sparse" else 0.3
    )
    assert loaded.noise_function(where[0]) == pytest.approx([0.04], rel=0.3)
    assert loaded.sample(3, where[0]).shape == (3, 1)
    assert np.nanmean(loaded.reconstruct(curves, "measured").curve.estimate) == pytest.approx(
        3, abs=0.1
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: m.reconstruct(X, derivative=3), "2 .acceleration"),
        (lambda m, X: m.reconstruct(X, derivative=True), "derivative=True must be a whole"),
        (lambda m, X: m.reconstruct(X, "observed"), "points='observed'.*\"measured\""),
        (lambda m, X: m.reconstruct(X, []), "`points` is empty"),
        (lambda m, X: m.mean_function(0.5, -1), "derivative=-1 must be a whole"),
        (lambda m, X: m.covariance(0.5, None), "t=None must be a finite number"),
        (lambda m, X: m.covariance(0.5, 7), "7 lies outside the domain"),
        (lambda m, X: m.noise_function([[0.5]]), "one-dimensional"),
        (lambda m, X: m.sample(2.5), "n=2.5 must be the number of curves"),
        (lambda m, X: m.sample(2, rng="seed"), "rng='seed' must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    fitted = load(Path(__file__).parent / "fixtures" / "format_2" / "complete.npz")
    with pytest.raises(ValueError, match=message):
        call(fitted, saved_models.training_curves()[0])


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        FPCA().sample(1)
