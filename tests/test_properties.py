"""What must hold for any curves: Theorem 3.1, orthogonality and invariance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from planted import brownian, distance, draw, trapezoid

from eigencurves import FPCA
from eigencurves._moments.complete import complete_moments
from eigencurves._moments.projection import Projection
from eigencurves._solver.components import solve
from eigencurves._solver.covariance import Covariance
from eigencurves._solver.noise import Noise
from eigencurves._sources.source import Chunk, InMemory
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.banded import BandedSpace
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import build_space, resolution_for
from eigencurves._spaces.spectral import SpectralSpace
from eigencurves._spaces.splines import degree_for
from eigencurves.inputs.forms import Gridded

FINE = np.linspace(0, 1, 40_001)


@st.composite
def problems(draw_from):
    """Rough curves on a mildly uneven grid, and a fit of them."""
    seed = draw_from(st.integers(0, 10_000))
    m, n = draw_from(st.integers(12, 260)), draw_from(st.integers(6, 80))
    penalty = draw_from(st.integers(1, 4))
    alpha = draw_from(st.floats(4, 90)) ** (-2 * penalty)
    steps = np.random.default_rng(seed).uniform(1, 3, m - 1)
    points = np.r_[0, steps.cumsum() / steps.sum()].clip(0, 1)
    curves = brownian(points, n, seed)
    return curves, points, FPCA(3, alpha=alpha, points=points, penalty=penalty, noise=0).fit(curves)


def roughness_products(model, derivatives):
    return model.eigenfunctions(FINE, model.penalty) * trapezoid(FINE) @ derivatives.T


def alpha_gram(model):
    values = model.components_
    rough = roughness_products(model, model.eigenfunctions(FINE, model.penalty))
    return values * trapezoid(model.points_) @ values.T + model.alpha_ * rough


@given(problems())
def test_weak_form(problem):
    curves, points, model = problem
    weights, centred = trapezoid(points), curves - curves.mean(axis=0)
    test = Polynomial([0.3, -1, 2, 0.7])
    left = (centred * weights @ model.components_.T).T @ (centred * weights @ test(points))
    rough = roughness_products(model, test.deriv(model.penalty)(FINE))
    right = model.eigenvalues_ * (model.components_ * weights @ test(points) + model.alpha * rough)
    assert_allclose(left / len(curves), right, atol=1e-6 * model.eigenvalues_[0])


@given(problems())
def test_components_have_unit_norm_and_are_alpha_orthogonal(problem):
    _, points, model = problem
    assert_allclose(model.components_**2 @ trapezoid(points), 1)
    gram = alpha_gram(model)
    assert_allclose(
        gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal())), np.eye(3), atol=1e-4
    )


@given(problems())
def test_scores_are_uncorrelated_inner_products(problem):
    curves, points, model = problem
    scores = model.transform(curves)
    assert_allclose(
        scores, (curves - model.mean_) * trapezoid(points) @ model.components_.T, atol=1e-12
    )
    expected = np.diag(model.eigenvalues_ * alpha_gram(model).diagonal())
    assert_allclose(scores.T @ scores / len(scores), expected, rtol=1e-4, atol=1e-8)


@given(problems())
def test_reconstruction_is_the_orthogonal_projection(problem):
    curves, points, model = problem
    weights = trapezoid(points)
    residuals = curves - model.inverse_transform(model.transform(curves))
    assert_allclose(residuals * weights @ model.components_.T, 0, atol=1e-9)
    lost = (residuals**2 @ weights).mean()
    assert model.score(curves) == pytest.approx(-lost)
    total = curves.var(axis=0) @ weights
    assert model.explained_variance_ratio_.sum() == pytest.approx(1 - lost / total)


@given(problems())
def test_eigenvalues_fall_with_alpha(problem):
    curves, _, model = problem
    before = model.eigenvalues_
    assert (model.set_params(alpha=5 * model.alpha).fit(curves).eigenvalues_ < before).all()


@given(
    st.integers(0, 10_000), st.floats(-6, 6), st.floats(-9, 9), st.sampled_from(["auto", "each"])
)
def test_units_and_order_do_not_matter(seed, log_axis, log_values, alpha):
    rng = np.random.default_rng(seed)
    points = np.linspace(0, 1, 40) ** rng.choice([1, 1.5])
    curves = draw(points, 60, seed=seed)
    base = FPCA(points=points, alpha=alpha).fit(curves)
    stretch, size = 10**log_axis, 10**log_values
    rows, columns = rng.permutation(60), rng.permutation(40)
    other = FPCA(points=stretch * (points[columns] - 3), alpha=alpha)
    other.fit(size * curves[rows][:, columns])
    assert_allclose(other.components_ * np.sqrt(stretch), base.components_, atol=1e-5)
    assert_allclose(other.eigenvalues_, base.eigenvalues_ * stretch * size**2, rtol=1e-6)
    assert_allclose(other.alpha_, base.alpha_ * stretch**4, rtol=1e-4)


@pytest.mark.parametrize("alpha", ["auto", "each"])
@pytest.mark.parametrize("m", [30, 500])
def test_the_chosen_alpha_repeats_the_fit(alpha, m):
    points = np.linspace(5, 9, m)
    curves = draw((points - 5) / 4)
    first = FPCA(points=points, alpha=alpha).fit(curves)
    again = FPCA(points=points, alpha=first.alpha_).fit(curves)
    assert_allclose(again.components_, first.components_, atol=1e-8)


def components_in(space, curves, alpha):
    source = InMemory(Chunk(Gridded(space.grid.points, curves)))
    moments = complete_moments(source, Projection(space))
    return solve(Covariance.of(space, moments, Noise(0.1)), alpha, 3).values


@pytest.mark.parametrize(("penalty", "periodic"), [(2, False), (3, False), ("harmonic", True)])
def test_banded_and_spectral_spaces_agree(penalty, periodic):
    grid = Grid(np.linspace(0, 0.99, 70) ** 1.3, periodic)
    basis, curves = grid.basis(degree_for(penalty)), draw(grid.points)
    alpha = 40.0 ** (-2 * penalty_order(penalty))
    banded, spectral = (
        components_in(kind(grid, basis, penalty), curves, alpha)
        for kind in (BandedSpace, SpectralSpace)
    )
    assert_allclose(banded, spectral, atol=1e-6)


@pytest.mark.parametrize("penalty", [1, 2, 3, 4])
@pytest.mark.parametrize("cutoff", [5, 17.9, 33, 53.8])
def test_doubling_the_resolution_changes_nothing_that_matters(penalty, cutoff):
    grid, alpha = Grid(np.linspace(0, 1, 3000)), cutoff ** (-2.0 * penalty)
    noise = np.random.default_rng(0).normal(size=(12, 3000))
    coarse, fine = (
        components_in(
            build_space(grid, penalty, times * resolution_for(alpha, penalty)), noise, alpha
        )
        for times in (1, 2)
    )
    assert distance(coarse, fine, grid.points) < 1e-3


def test_derivatives_are_in_the_units_of_the_axis():
    points = np.linspace(0, 1, 200)
    model = FPCA(1, points=10 * points).fit(draw(points, noise=0))
    size = model.eigenfunctions(2.5).item()
    where = np.linspace(2, 8, 7)
    slope = size * np.pi / 5 * np.cos(np.pi / 5 * where)
    assert_allclose(model.eigenfunctions(where, 1)[0], slope, atol=1e-3)
    bend = -size * (np.pi / 5) ** 2 * np.sin(np.pi / 5 * where)
    assert_allclose(model.eigenfunctions(where, 2)[0], bend, atol=1e-3)


def test_components_go_on_in_a_straight_line_just_past_the_domain():
    points = np.linspace(0, 1, 50)
    model = FPCA(points=points).fit(draw(points))
    expected = model.eigenfunctions([1]) + 0.04 * model.eigenfunctions([1], 1)
    assert_allclose(model.eigenfunctions([1.04]), expected)
