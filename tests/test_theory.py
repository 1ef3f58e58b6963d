"""The theory for a known covariance, against exact solutions and closed forms."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_bvp, trapezoid

from eigencurves import FPCA, ResolutionWarning, TiedEigenvaluesWarning, theory

UNIT = (0.0, 1.0)
POINTS = np.linspace(0, 1, 201)
FREQUENCIES = (np.arange(4) + 0.5) * np.pi
COSINE = theory.cosine_example()
PROCESSES = [
    theory.brownian_motion(duration=3.0),
    theory.poisson_process(2.5),
    theory.black_scholes(0.3, 0.4, price=50.0, duration=2.0),
    theory.counting_process(lambda t: 1 + t**2, duration=2.0),
    COSINE,
]
each_process = pytest.mark.parametrize("process", PROCESSES, ids=lambda process: process.name)


def sines(points, frequencies=FREQUENCIES):
    return np.sqrt(2) * np.sin(np.outer(frequencies, points))


def stationary(s, t):
    return np.exp(np.cos(2 * np.pi * (s - t)))


@pytest.fixture
def exact(data_folder):
    return json.loads((data_folder.parent / "brownian_exact.json").read_text())


@pytest.fixture
def few_resolutions(monkeypatch):
    monkeypatch.setattr(theory.galerkin, "CELLS", (64, 128))


def test_matches_the_exact_smoothed_brownian_components(exact):
    for case in exact["cases"]:
        found = theory.population_components(np.minimum, UNIT, n_components=4, alpha=case["alpha"])
        assert_allclose(found.eigenvalues, case["eigenvalues"], rtol=1e-9)
        assert_allclose(found.eigenfunctions(exact["points"]), case["eigenfunctions"], atol=1e-7)


def test_alpha_0_matches_the_exact_values(exact):
    for count, alpha_0 in exact["alpha_0"].items():
        bounds = theory.bias_bounds(np.minimum, UNIT, n_components=int(count), alpha=0)
        assert bounds.alpha_0 == pytest.approx(alpha_0, rel=1e-6)


def test_unsmoothed_brownian_components_are_those_of_2_4():
    found = theory.population_components(np.minimum, UNIT, n_components=4, alpha=0)
    assert_allclose(found.eigenvalues, FREQUENCIES**-2, rtol=1e-10)
    assert_allclose(found.eigenfunctions(POINTS), sines(POINTS), atol=1e-7)
    bends = -(FREQUENCIES[:, None] ** 2) * sines(POINTS)
    assert_allclose(found.eigenfunctions(POINTS, 2), bends, atol=1e-2)


def test_a_narrow_peak_is_resolved():
    def peak(t):
        return np.exp(-0.5 * ((t - 0.37) / 0.006) ** 2) / np.sqrt(0.006 * np.sqrt(np.pi))

    found = theory.population_components(
        lambda s, t: 3 * peak(s) * peak(t), UNIT, n_components=1, alpha=0
    )
    assert_allclose(found.eigenvalues, [3], rtol=1e-6)
    assert_allclose(found.eigenfunctions(POINTS)[0], peak(POINTS), atol=2e-3)


@settings(max_examples=4)
@given(st.floats(-1e3, 1e3), st.floats(-2, 5), st.floats(-9, 9))
def test_units_change_nothing_but_scale(start, log_length, log_scale):
    length, scale = 10**log_length, 10**log_scale

    def results(start, length, scale):
        known = (lambda s, t: scale * (np.minimum(s, t) - start) / length, (start, start + length))
        options = {"n_components": 2, "alpha": 1e-5 * length**4}
        found, points = theory.population_components(*known, **options), start + length * POINTS
        bounds = theory.bias_bounds(*known, **options)
        limit = theory.limit_covariances(*known, **options)
        return np.r_[
            found.eigenvalues / (scale * length),
            found.eigenfunctions(points)[:, 50] * length**0.5,
            bounds.alpha_0 / length**4,
            bounds.roughness * length**2,
            bounds.eigenvalue / (scale * length),
            bounds.eigenfunction,
            limit.eigenvalues.diagonal() / (scale * length) ** 2,
            limit.eigenfunction_variances(points)[:, 50] * length,
        ]

    assert_allclose(results(start, length, scale), results(0, 1, 1), rtol=1e-5)


def test_remark_4_holds_only_with_a_period_and_alpha_under_one():
    def eigenvalues(alpha, **options):
        known = (COSINE.covariance, COSINE.domain)
        return theory.population_components(
            *known, n_components=2, alpha=alpha, **options
        ).eigenvalues

    assert_allclose(eigenvalues(0.5, period=2 * np.pi), [2 / 1.5, 1])
    assert_allclose(eigenvalues(2, period=2 * np.pi), [1, 2 / 3])
    assert_allclose(eigenvalues(2, period=2 * np.pi, penalty="harmonic"), [2, 1])
    free = [eigenvalues(alpha) for alpha in (0.1, 0.5, 2)]
    assert_allclose(free, [[1.9019, 1], [1.6711, 1], [1.1757, 1]], atol=5e-5)


def test_half_smoothing_damps_a_wave_and_keeps_a_line():
    circle = np.linspace(0, 2 * np.pi, 50)
    wave = theory.half_smooth(lambda t: np.cos(3 * t), (0, 2 * np.pi), alpha=0.1, period=2 * np.pi)
    assert_allclose(wave(circle), np.cos(3 * circle) / np.sqrt(1 + 0.1 * 3**4), atol=1e-8)
    assert_allclose(theory.half_smooth(lambda t: 2 - t, UNIT, alpha=5)(POINTS), 2 - POINTS)


def test_half_smoothing_twice_solves_the_equation_of_2_5():
    alpha, function = 1e-3, lambda t: np.exp(np.sin(7 * t))
    solved = solve_bvp(
        lambda t, y: np.vstack([y[1:], (function(t) - y[0]) / alpha]),
        lambda left, right: np.r_[left[2:], right[2:]],
        POINTS,
        np.zeros((4, len(POINTS))),
    )
    once = theory.half_smooth(function, UNIT, alpha=alpha)
    twice = theory.half_smooth(once, UNIT, alpha=alpha)
    assert_allclose(twice(POINTS), solved.sol(POINTS)[0], atol=1e-6)


def test_the_half_smoothed_covariance_has_the_smoothed_eigenvalues():
    """SΓS, with Γ = 2f⊗f, has the one eigenvalue 2‖Sf‖²."""
    smoothed = theory.half_smooth(lambda t: np.sin(9 * t), UNIT, alpha=1e-3)
    found = theory.population_components(
        lambda s, t: 2 * np.sin(9 * s) * np.sin(9 * t), UNIT, n_components=1, alpha=1e-3
    )
    assert_allclose(found.eigenvalues, 2 * trapezoid(smoothed(POINTS) ** 2, POINTS), rtol=1e-3)


def test_brownian_bounds_follow_the_formulas():
    alpha, values = 1e-6, FREQUENCIES**-2
    bounds = theory.bias_bounds(np.minimum, UNIT, n_components=3, alpha=alpha)
    k, roughness, own = np.arange(1, 4), FREQUENCIES[:3] ** 2, values[:3]
    above, below = np.r_[np.inf, values[:2]] - own, own - values[1:]
    first = np.sqrt(alpha * 4 * np.sqrt(2) * np.sqrt(k) * roughness**2 * own / below)
    second = 4 * k * (k - 1) * roughness**4 * (own / above) ** 2 * (1 + 2 * values[0] / below)
    assert_allclose(bounds.roughness, roughness, rtol=1e-6)
    assert_allclose(bounds.eigenvalue, alpha * k * roughness**2 * own, rtol=1e-6)
    assert_allclose(bounds.eigenvalue_leading, bounds.eigenvalue * np.sqrt(2 / k))
    assert_allclose(bounds.eigenfunction, first + alpha * np.sqrt(second), rtol=1e-6)


@each_process
def test_the_bounds_hold_over_a_sweep_of_alpha(process):
    known, points = (process.covariance, process.domain), np.linspace(*process.domain, 401)
    truth = theory.population_components(*known, n_components=3, alpha=0)
    alpha_0 = theory.bias_bounds(*known, n_components=3, alpha=0).alpha_0
    for factor in (1e-2, 1, 1e3):
        options = {"n_components": 3, "alpha": factor * alpha_0}
        found = theory.population_components(*known, **options)
        bounds = theory.bias_bounds(*known, **options)
        loss = truth.eigenvalues - found.eigenvalues
        moved = found.eigenfunctions(points) - truth.eigenfunctions(points)
        assert (loss > -1e-12).all() and (loss <= bounds.eigenvalue).all()
        assert (np.sqrt(trapezoid(moved**2, points)) <= bounds.eigenfunction).all()
        assert np.isinf(bounds.eigenfunction).all() == (factor > 1)


def test_straight_eigenfunctions_have_no_bias():
    bounds = theory.bias_bounds(lambda s, t: 1 + s * t, UNIT, n_components=2, alpha=1)
    assert bounds.alpha_0 > 1e6
    assert_allclose([bounds.eigenvalue, bounds.eigenfunction], 0, atol=1e-5)


def test_tied_eigenvalues_are_named():
    options = {"n_components": 2, "alpha": 1e-6, "period": 1}
    with pytest.warns(TiedEigenvaluesWarning, match="2 and 3"):
        theory.population_components(stationary, UNIT, **options)
    with pytest.warns(TiedEigenvaluesWarning, match="2 and 3"):
        bounds = theory.bias_bounds(stationary, UNIT, **options)
    assert bounds.alpha_0 == 0 and np.isinf(bounds.eigenfunction).all()
    assert np.isfinite(bounds.eigenvalue).all()
    with pytest.raises(ValueError, match="2 and 3 are tied"):
        theory.limit_covariances(stationary, UNIT, **options)


def test_eigenfunctions_without_a_second_derivative_get_no_finite_bound(few_resolutions):
    def fractional(s, t):
        return (s**0.6 + t**0.6 - abs(s - t) ** 0.6) / 2

    with pytest.warns(ResolutionWarning, match="Assumption 3"):
        bounds = theory.bias_bounds(fractional, UNIT, n_components=2, alpha=1e-6)
    assert bounds.alpha_0 == 0
    assert np.isinf([bounds.roughness, bounds.eigenvalue, bounds.eigenfunction]).all()


def test_a_jump_that_cannot_be_resolved_is_reported(few_resolutions):
    with pytest.warns(ResolutionWarning, match="still move"):
        theory.population_components(
            lambda s, t: (s > 0.3) * (t > 0.3), UNIT, n_components=1, alpha=0
        )
    with pytest.warns(ResolutionWarning, match="still moves"):
        theory.half_smooth(lambda t: t > 0.3, UNIT, alpha=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariance": min}, "broadcasts"),
        ({"covariance": np.eye(3)}, "must be a function"),
        ({"covariance": lambda s, t: s + 0 * t}, "not symmetric"),
        ({"covariance": np.maximum}, "positive semi-definite"),
        ({"covariance": lambda s, t: np.where(s > 0.5, np.nan, s * t)}, "NaN"),
        ({"covariance": lambda s, t: s * t}, "only 1 of its eigenvalues"),
        ({"covariance": lambda s, t: 0}, "only 0 of its eigenvalues"),
        ({"domain": (1, 0)}, "domain"),
        ({"domain": 1}, "no interval"),
        ({"alpha": -1}, "alpha=-1"),
        ({"alpha": "auto"}, "alpha='auto'"),
        ({"n_components": 0.9}, "whole number"),
        ({"n_components": 10**6}, "too many"),
        ({"period": 2}, "one period long"),
        ({"penalty": "harmonic"}, "Give `period`"),
    ],
)
@pytest.mark.parametrize(
    "function", [theory.population_components, theory.bias_bounds, theory.limit_covariances]
)
def test_bad_arguments_are_refused(function, changes, message):
    good = {"covariance": np.minimum, "domain": UNIT, "n_components": 2, "alpha": 1e-4}
    with pytest.raises(ValueError, match=message):
        function(**good | changes)


def test_unsmoothed_limits_are_those_of_dauxois_pousse_and_romain():
    limit = theory.limit_covariances(np.minimum, UNIT, n_components=3, alpha=0)
    frequencies, points = (np.arange(50_000) + 0.5) * np.pi, POINTS[::40]
    values, shapes = frequencies**-2, sines(points, frequencies)
    assert_allclose(limit.eigenvalues, np.diag(2 * values[:3] ** 2), atol=1e-12)
    expected = np.empty((3, len(points), 3, len(points)))
    for k in range(3):
        gaps = np.where(values == values[k], np.inf, values[k] - values)
        weights = values[k] * values / gaps**2
        expected[k, :, :3] = -np.einsum("l,ls,t->slt", weights[:3], shapes[:3], shapes[k])
        expected[k, :, k] = (shapes.T * weights) @ shapes
    assert_allclose(limit.eigenfunctions(points), expected, atol=5e-4)
    assert_allclose(
        limit.eigenfunction_variances(points), np.einsum("ksks->ks", expected), atol=5e-4
    )


def test_smoothed_limits_agree_with_simulated_fits():
    alphas, n_curves, draws, points = [1e-4, 1e-2], 1000, 150, POINTS[::5]
    probes, rng = [0.1, 0.8], np.random.default_rng(0)
    limit = theory.limit_covariances(np.minimum, UNIT, n_components=3, alpha=alphas)
    truths = [
        theory.population_components(np.minimum, UNIT, n_components=3, alpha=a) for a in alphas
    ]
    targets = np.array([truth.eigenfunctions(probes) for truth in truths])
    values, shapes = [], []
    for _ in range(draws):
        curves = theory.brownian_motion().sample(n_curves, points, rng)
        models = [FPCA(3, alpha=alpha, points=points, noise=0).fit(curves) for alpha in alphas]
        found = np.array([model.eigenfunctions(probes) for model in models])
        values.append([model.eigenvalues_ for model in models])
        shapes.append(found * np.sign((found * targets).sum(axis=2, keepdims=True)))
    for samples, expected in [(values, limit.eigenvalues), (shapes, limit.eigenfunctions(probes))]:
        measured = n_curves * np.cov(np.reshape(samples, (draws, -1)).T)
        expected = expected.reshape(measured.shape)
        error = np.sqrt((np.outer(*[expected.diagonal()] * 2) + expected**2) / draws)
        assert (abs(measured - expected) < 4 * error).all()


def test_a_unit_eigenfunction_does_not_vary_along_itself():
    options = {"n_components": 3, "alpha": 1e-2}
    shape = theory.population_components(np.minimum, UNIT, **options).eigenfunctions(POINTS)[2]
    covariance = theory.limit_covariances(np.minimum, UNIT, **options).eigenfunctions(POINTS)[
        2, :, 2
    ]
    assert abs(trapezoid(covariance * shape, POINTS)).max() < 1e-3 * covariance.max()


def test_the_split_recovers_planted_terms():
    """Whitened scores give a sample whose covariance is the truth, times 1.21."""
    points, scale = 2 * POINTS, np.array([2.0, 0.5])
    draws = np.random.default_rng(0).normal(size=(20, 2))
    scores = np.linalg.qr(draws - draws.mean(axis=0))[0] * np.sqrt(20 * scale)
    curves = 1.1 * scores @ np.cos(np.pi * np.outer([1, 2], points))

    def covariance(s, t):
        return sum(
            v * np.cos(k * np.pi * s) * np.cos(k * np.pi * t) for k, v in enumerate(scale, 1)
        )

    model = FPCA(2, alpha=1e-3, points=points, period=2, noise=0).fit(curves)
    split = theory.split_error(covariance, (0, 2), model)
    smoothed = scale / (1 + 1e-3 * (np.pi * np.array([1, 2])) ** 4)
    assert_allclose(split.eigenvalues.bias, smoothed - scale, rtol=1e-6)
    assert_allclose(split.eigenvalues.variation, 0.21 * smoothed, rtol=1e-3)
    assert_allclose(split.eigenvalues.total, model.eigenvalues_ - scale)
    assert_allclose(split.norms.total, 0, atol=1e-3)


def test_the_terms_of_the_split_add_up():
    curves = theory.brownian_motion(duration=2).sample(2000, 2 * POINTS)
    model = FPCA(3, alpha=1e-2, points=2 * POINTS).fit(curves)
    split = theory.split_error(np.minimum, (0, 2), model)
    terms = split.eigenfunctions
    assert_allclose(terms.bias + terms.variation, terms.total, atol=1e-12)
    assert_allclose(split.norms.bias, np.sqrt(trapezoid(terms.bias**2, 2 * POINTS)), rtol=1e-3)
    assert (split.norms.variation < 0.1).all() and split.norms.bias[2] > 0.3
    with pytest.raises(ValueError, match="outside the domain"):
        theory.split_error(np.minimum, UNIT, model)
    with pytest.raises(ValueError, match="one α for all"):
        theory.split_error(np.minimum, (0, 2), model.set_params(alpha=[1e-3] * 3).fit(curves))


@each_process
def test_samples_have_the_stated_covariance(process):
    points = process.domain[1] * np.array([0.9, 0.15, 0.5, 0.5, 1.0])
    curves = process.sample(20_000, points, rng=3)
    centred = curves - curves.mean(axis=0)
    products = centred[:, :, None] * centred[:, None]
    error = products.std(axis=0) / np.sqrt(len(curves))
    assert (
        abs(products.mean(axis=0) - process.covariance(points[:, None], points)) < 4 * error
    ).all()
    assert np.array_equal(process.sample(9, points, rng=1), process.sample(9, points, rng=1))
    assert not np.array_equal(process.sample(9, points, rng=1), process.sample(9, points, rng=2))


def test_counts_are_whole_and_follow_the_intensity():
    process = theory.counting_process(lambda t: 3 * t**2, duration=2)
    assert_allclose(process.covariance(np.array([0.5, 2.0]), 1.5), [0.5**3, 1.5**3], rtol=1e-8)
    steps = np.diff(process.sample(50, 2 * POINTS))
    assert (steps >= 0).all() and (steps % 1 == 0).all() and steps.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.poisson_process(0), "rate=0"),
        (lambda: theory.black_scholes(volatility=-1), "volatility"),
        (lambda: theory.brownian_motion(duration=np.inf), "duration"),
        (lambda: theory.counting_process(lambda t: t - 0.5), "negative nowhere"),
        (lambda: COSINE.sample(0, POINTS), "n_curves"),
        (lambda: COSINE.sample(5, [1, 7]), "beyond the domain"),
        (lambda: COSINE.sample(5, [1, np.nan]), "finite"),
    ],
)
def test_bad_processes_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
