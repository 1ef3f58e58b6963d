"""The path along α, against separate fits, real leave-one-out and the population's own path."""

import numpy as np
import pytest
from planted import brownian, distance, draw

from eigencurves import FPCA, Curves, theory

POINTS = np.linspace(0, 10, 41)


@pytest.mark.parametrize(
    "settings", [{}, {"period": 10}, {"penalty": 3}, {"knots": np.linspace(0, 10, 9)}], ids=str
)
def test_each_step_is_the_fit_at_that_alpha(settings):
    curves, alphas = draw(POINTS / 10), [1.0, 0.0, 1e-3]
    path = FPCA(3, points=POINTS, **settings).fit(curves).smoothing_path(curves, alphas)
    np.testing.assert_array_equal(path.alphas, alphas)
    for alpha, eigenvalues, shapes in zip(alphas, path.eigenvalues, path.components, strict=True):
        model = FPCA(3, points=POINTS, alpha=alpha, **settings).fit(curves)
        np.testing.assert_allclose(eigenvalues, model.eigenvalues_)
        np.testing.assert_allclose(np.abs(shapes), np.abs(model.components_), atol=1e-9)


def test_small_alphas_get_a_finer_space_than_the_fit_had():
    points = np.linspace(0, 1, 400)
    curves = draw(points, n=40, noise=1.0)
    path = FPCA(2, points=points, alpha=1e-3).fit(curves).smoothing_path(curves, [1e-12, 1e-3])
    rough = FPCA(2, points=points, alpha=1e-12).fit(curves)
    assert distance(path.components[0], rough.components_, points) < 1e-6


def test_the_default_path_passes_through_the_fit_at_its_least_error():
    curves = draw(POINTS / 10, noise=1.0)
    model = FPCA(3, points=POINTS).fit(curves)
    path = model.smoothing_path(curves)
    best = path.cv_error.argmin()
    assert 0 < best < len(path.alphas) - 1
    assert path.alphas[best] == path.alpha == model.alpha_
    np.testing.assert_allclose(path.components[best], model.components_, atol=1e-9)
    assert (np.diff(path.alphas) > 0).all()
    assert (np.diff(path.eigenvalues, axis=0) < 0).all()
    assert ((path.components[1:] * path.components[:-1]).sum(axis=2) > 0).all()


def test_the_error_is_that_of_leaving_each_curve_out():
    curves, alphas = draw(POINTS / 10, n=60, noise=1.0), [1e-3, 0.1, 3.0]
    path = FPCA(3, points=POINTS).fit(curves).smoothing_path(curves, alphas)
    for alpha, error in zip(alphas, path.cv_error, strict=True):
        model = FPCA(3, points=POINTS, alpha=alpha)
        left_out = [model.fit(np.delete(curves, i, 0)).score(curves[[i]]) for i in range(60)]
        assert error == pytest.approx(-np.mean(left_out), rel=0.04)


def test_the_bands_hold_the_path_of_the_population():
    curves, alphas = brownian(POINTS, n=500), [0.0, 1.0, 100.0]
    model = FPCA(2, points=POINTS, alpha=1.0, noise=0).fit(curves)
    path = model.smoothing_path(curves, alphas)
    eigenvalues, components = path.eigenvalue_band(0.99), path.component_band(0.99)
    for step, alpha in enumerate(alphas):
        truth = theory.population_components(np.minimum, (0, 10), n_components=2, alpha=alpha)
        assert (eigenvalues.lower[step] < truth.eigenvalues).all()
        assert (truth.eigenvalues < eigenvalues.upper[step]).all()
        shapes = truth.eigenfunctions(POINTS)
        shapes *= np.sign((shapes * path.components[step]).sum(axis=1))[:, None]
        assert ((components.lower[step] < shapes) & (shapes < components.upper[step])).all()
    # Holding everything at once costs a little more than holding one component at one α.
    single = model.inference(curves, 0.99, "smoothed")
    for joint, alone in [(eigenvalues, single.eigenvalues), (components, single.simultaneous)]:
        ratios = (joint.upper - joint.lower)[1] / (alone.upper - alone.lower)
        assert 1 < ratios.min() <= ratios.max() < 1.4


@pytest.mark.parametrize("alpha", [0, "each", 1e9])
def test_any_fit_of_gappy_curves_has_a_path(alpha):
    curves = draw(POINTS / 10)
    curves[::3, 5:9] = np.nan
    path = FPCA(2, points=POINTS, alpha=alpha).fit(curves).smoothing_path(curves)
    assert (np.diff(path.alphas) > 0).all()
    assert 0 < path.cv_error.argmin() < len(path.alphas) - 1
    assert (path.component_band().lower < path.components).all()


@pytest.mark.parametrize("alphas", [[], [-1.0], [np.nan], "auto", [[1.0]]], ids=str)
def test_bad_alphas_are_refused(alphas):
    curves = draw(POINTS / 10)
    with pytest.raises(ValueError, match="alphas="):
        FPCA(2).fit(curves).smoothing_path(curves, alphas)


def test_sparse_curves_are_refused_with_the_reason():
    rng = np.random.default_rng(0)
    times = rng.uniform(size=(80, 4))
    values = rng.normal(size=(80, 1)) * times + 0.1 * rng.normal(size=times.shape)
    visits = Curves.from_lists(list(times), list(values))
    with pytest.raises(ValueError, match="common grid"):
        FPCA(1).fit(visits).smoothing_path(visits)
