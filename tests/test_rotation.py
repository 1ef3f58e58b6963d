"""`varimax`, against R and against planted bumps."""

import numpy as np
import pytest
from planted import distance, draw, trapezoid

from eigencurves import FPCA, varimax
from eigencurves.datasets import load_el_nino

# x <- as.matrix(read.csv("el_nino.csv")[, -1]); p <- prcomp(x)
# l <- p$rotation[, 1:3] %*% varimax(p$rotation[, 1:3], normalize = FALSE, eps = 1e-14)$rotmat
# t(l); apply(x %*% l, 2, var) / sum(p$sdev^2); (scale(x, scale = FALSE) %*% l)[1, ]
R_COMPONENTS = """
    -0.04131  0.05224 0.24183 0.43993 0.53282  0.46495  0.39539  0.26157  0.10209  0.02170 -0.05161
    -0.07174 -0.02841 -0.03718 0.06253 0.14645 0.08059 -0.04766 -0.13232 -0.25193 -0.35845 -0.44817
    -0.52134 -0.53063  0.73073 0.54054 0.30879 0.14480  0.00689 -0.07460 -0.15325 -0.13470 -0.04869
     0.05421  0.05955  0.03787
"""
R_SHARES = [0.4876706, 0.3378825, 0.1070001]
R_FIRST_SCORES = [-2.698633, 2.068378, -2.088599]


def test_agrees_with_r_on_el_nino():
    years = load_el_nino()
    # A period weighs all months alike, as R does.
    found = varimax(FPCA(3, alpha=0, period=12).fit(years))
    signs = np.array([1, -1, 1])
    expected = np.array(R_COMPONENTS.split(), dtype=float).reshape(3, 12)
    np.testing.assert_allclose(found.components, signs[:, None] * expected, atol=2e-5)
    np.testing.assert_allclose(found.explained_variance_ratio, R_SHARES, atol=1e-6)
    np.testing.assert_allclose(found.transform(years)[0], signs * R_FIRST_SCORES, atol=2e-5)
    assert "48.8%, 33.8%, 10.7%" in repr(found)


def test_recovers_separate_bumps_on_an_uneven_grid():
    points = np.linspace(0, 1, 150) ** 1.5
    bumps = np.exp(-(((points - np.array([[0.2], [0.5], [0.8]])) / 0.05) ** 2))
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 3)) + rng.normal(size=(200, 1))) * [3, 2, 1] @ bumps
    model = FPCA(3, alpha=0, noise=0, points=points).fit(X)
    assert distance(model.components_, bumps, points) > 0.3
    assert distance(varimax(model).components, bumps, points) < 1e-4


@pytest.mark.parametrize(("count", "alpha"), [(1, 10.0), (3, 10.0), (3, "each")])
def test_smoothed_components_become_orthonormal_and_keep_their_total(count, alpha):
    points = np.linspace(0, 20, 40)
    X = draw(points / 20)
    model = FPCA(count, alpha=alpha, points=points).fit(X)
    found = varimax(model)
    gram = found.components * trapezoid(points) @ found.components.T
    np.testing.assert_allclose(gram, np.eye(count), atol=1e-9)
    np.testing.assert_allclose(found.transform(X).var(axis=0), found.explained_variance)
    np.testing.assert_allclose(found.eigenfunctions(points), found.components)
    assert found.explained_variance_ratio.sum() == pytest.approx(
        model.explained_variance_ratio_.sum()
    )
    np.testing.assert_allclose(
        found.transform(X) @ found.components + model.mean_,
        model.inverse_transform(model.transform(X)),
    )


def test_a_later_fit_leaves_the_rotation_alone():
    points = np.linspace(0, 1, 20)
    X, model = draw(points), FPCA(3, alpha=0, points=points)
    found = varimax(model.fit(X))
    before = found.transform(X)
    model.fit(draw(points, seed=1) + 5)
    np.testing.assert_array_equal(found.transform(X), before)
