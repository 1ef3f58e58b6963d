"""Intervals and bands, against refits, closed forms and planted components."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import VARIANCES, brownian, draw, waves
from scipy.special import logit

from eigencurves import FPCA, Curves, TiedEigenvaluesWarning, load
from eigencurves._inference.bands import ErrorTerms, Multipliers, build_bands
from eigencurves._inference.influence import Linearisation
from eigencurves._inference.intervals import for_population
from eigencurves._inference.subsample import select
from eigencurves.estimators._fpca import form_of
from eigencurves.estimators._training import Training

POINTS = np.linspace(0, 1, 41)
FIELDS = ("eigenvalues", "explained_variance_ratio", "pointwise", "simultaneous")


def infer(curves, target="population", weights=None, **settings):
    model = FPCA(**{"n_components": 3, "points": POINTS} | settings)
    return model.fit(curves, sample_weight=weights).inference(curves, target=target)


def width(interval):
    return interval.upper - interval.lower


def holds(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def signed(truth, found):
    return truth * np.sign((truth * found.pointwise.estimate).sum(axis=1))[:, None]


def assert_same(first, second, tolerance=1e-5):
    for name in FIELDS:
        for limit in ("estimate", "lower", "upper"):
            one, other = (getattr(getattr(found, name), limit) for found in (first, second))
            np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance)


def refitted_influences(curves, attributes, **settings):
    """The derivative of each attribute in the weight of each curve, by fitting again."""

    def fit(row, step):
        weights = np.full(len(curves), 1.5)
        weights[row] *= 1 + step
        model = FPCA(3, noise=0, **settings).fit(curves, sample_weight=weights)
        return [getattr(model, name) for name in attributes]

    base, moved = fit(0, 0), [fit(row, 1e-6) for row in range(len(curves))]
    return [(np.array(each) - at) / 1e-6 for at, *each in zip(base, *moved, strict=True)]


@pytest.mark.parametrize(
    ("size", "settings", "tolerance"),
    [
        (21, {"alpha": 1e-3}, 1e-3),
        (21, {"alpha": 0}, 1e-3),
        (21, {"alpha": [1e-2, 1e-5, 1e-3]}, 1e-3),
        (21, {"alpha": 1e-7, "period": 1.05, "penalty": "harmonic"}, 1e-3),
        (21, {"alpha": 1e-3, "knots": np.linspace(0, 1, 6)}, 1e-3),
        (300, {"alpha": 1e-10}, 0.02),
        (300, {"alpha": [1e-3, 1e-10, 1e-5]}, 0.02),
    ],
)
def test_influences_are_the_derivatives_of_the_fit(size, settings, tolerance):
    points = np.linspace(0, 1, size)
    curves = brownian(points, n=30)
    model = FPCA(3, points=points, noise=0, **settings).fit(curves)
    fitted, length = model._fitted, model._fitted.axis.length
    training = Training.of(model._outcome, form_of(model, curves))
    sample = training.moments()
    linear = Linearisation(sample.covariance, training.subsample)
    on_eigenvalues, on_components = refitted_influences(
        curves, ["eigenvalues_", "components_"], points=points, **settings
    )
    for k, found in enumerate(linear.influences(fitted.components.alpha, 3)):
        errors = np.linalg.norm(sample.space.values(found.on_coordinates), axis=0) / length**0.5
        expected = np.linalg.norm(on_components[:, k], axis=0)
        np.testing.assert_allclose(errors, expected, atol=tolerance * expected.max())
        assert np.linalg.norm(found.on_eigenvalue) * length == pytest.approx(
            np.linalg.norm(on_eigenvalues[:, k]), rel=tolerance
        )


@pytest.mark.filterwarnings("ignore::eigencurves.TiedEigenvaluesWarning")
@pytest.mark.parametrize("alpha", [0.02, [1e-2, 1e-5, 1e-3]])
def test_shares_count_the_movement_of_the_span_and_the_total(alpha):
    curves = brownian(POINTS, n=60)
    (parts,) = refitted_influences(
        curves, ["explained_variance_ratio_"], points=POINTS, alpha=alpha
    )
    model = FPCA(3, points=POINTS, noise=0, alpha=alpha).fit(curves)
    # At so low a level, the quantile hardly depends on the degrees of freedom.
    shares = model.inference(curves, 0.2, "smoothed").explained_variance_ratio
    slope = shares.estimate * (1 - shares.estimate)
    errors = (logit(shares.upper) - logit(shares.estimate)) * slope / 0.2533
    np.testing.assert_allclose(errors, np.linalg.norm(parts, axis=0), rtol=0.08)


def test_many_gaussian_curves_give_the_closed_forms_of_dauxois():
    n = 20_000
    found = infer(draw(POINTS, n=n, noise=0), alpha=0)
    np.testing.assert_allclose(
        width(found.eigenvalues) / 3.92, VARIANCES * np.sqrt(2 / n), rtol=0.06
    )
    gaps = VARIANCES[:, None] - VARIANCES + np.diag(np.full(3, np.inf))
    variances = (np.outer(VARIANCES, VARIANCES) / gaps**2) @ waves(POINTS) ** 2 / n
    np.testing.assert_allclose(
        width(found.pointwise) / 3.92, variances**0.5, atol=0.07 * variances.max() ** 0.5
    )


@pytest.mark.parametrize(("law", "kurtosis"), [("uniform", 1.8), ("normal", 3.0), ("laplace", 6.0)])
def test_eigenvalue_intervals_follow_the_tails_of_the_scores(law, kurtosis):
    scores = getattr(np.random.default_rng(0), law)(size=(20_000, 3))
    found = infer(scores / scores.std(axis=0) * VARIANCES**0.5 @ waves(POINTS))
    expected = VARIANCES * np.sqrt((kurtosis - 1) / len(scores))
    np.testing.assert_allclose(width(found.eigenvalues) / 3.92, expected, rtol=0.15)


def test_noise_on_an_uneven_grid_leaves_no_bias():
    points = np.linspace(0, 1, 60) ** 2
    found = infer(draw(points, n=20_000, noise=1.0), points=points)
    assert holds(found.eigenvalues, VARIANCES).all()
    assert holds(found.explained_variance_ratio, VARIANCES / 2.39).all()
    assert holds(found.simultaneous, signed(waves(points), found)).all()


def test_a_long_grid_with_few_curves():
    points = np.linspace(0, 1, 1200)
    found = infer(draw(points, n=60), points=points, alpha=0)
    assert holds(found.eigenvalues, VARIANCES).all()
    assert holds(found.pointwise, signed(waves(points), found)).mean() > 0.95


def test_the_smoothed_target_is_centred_on_the_fit():
    curves = draw(POINTS)
    model = FPCA(3, points=POINTS * 365, alpha=1e6).fit(curves)
    found = model.inference(curves, target="smoothed")
    np.testing.assert_allclose(found.eigenvalues.estimate, model.eigenvalues_)
    np.testing.assert_allclose(found.simultaneous.estimate, model.components_)
    np.testing.assert_allclose(
        found.explained_variance_ratio.estimate, model.explained_variance_ratio_
    )


def test_drop_out_widens_the_band_where_curves_are_missing():
    curves = draw(POINTS, n=1200, noise=2.0)
    gappy = curves.copy()
    gappy[::2, 21:] = np.nan
    whole, part = (width(infer(each, alpha=0).pointwise)[0] for each in (curves, gappy))
    # Noise is most of this error, and half as many curves see the second half.
    assert 1.25 < (part / whole)[21:].mean() < 1.7
    assert (part / whole)[:21].mean() < 1.2


def test_one_gap_changes_little():
    curves = draw(POINTS)
    gappy = curves.copy()
    gappy[3, 7] = np.nan
    assert_same(infer(gappy), infer(curves), tolerance=0.01)


def test_weights_give_the_estimates_of_repeats_but_not_their_certainty():
    curves = draw(POINTS, n=300)
    counts = np.random.default_rng(0).integers(0, 4, size=len(curves))
    weighted = infer(curves, "smoothed", counts, alpha=1e-5)
    repeated = infer(curves.repeat(counts, axis=0), "smoothed", alpha=1e-5)
    np.testing.assert_allclose(weighted.pointwise.estimate, repeated.pointwise.estimate, atol=1e-8)
    assert (width(weighted.eigenvalues) > 1.2 * width(repeated.eigenvalues)).all()
    assert_same(weighted, infer(curves, "smoothed", counts / 7, alpha=1e-5))


@given(st.integers(0, 99), st.sampled_from([150, 2500]), st.sampled_from([1e-6, 86_400.0]))
def test_row_order_and_units_do_not_matter(seed, n, length):
    curves = draw(POINTS[::2], n=n, seed=seed)
    shuffled = np.random.default_rng(seed).permutation(curves)
    plain = infer(curves, points=POINTS[::2])
    scaled = FPCA(3, points=POINTS[::2] * length).fit(curves).inference(shuffled)
    np.testing.assert_allclose(scaled.eigenvalues.upper / length, plain.eigenvalues.upper, 1e-4)
    np.testing.assert_allclose(
        scaled.simultaneous.lower * length**0.5, plain.simultaneous.lower, atol=1e-4
    )


@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_a_loaded_model_gives_the_same(tmp_path, gap):
    curves = draw(POINTS)
    curves[::5, 9] += gap
    model = FPCA(3, points=POINTS).fit(curves)
    model.save(tmp_path / "model.npz")
    assert_same(load(tmp_path / "model.npz").inference(curves), model.inference(curves))


def test_batches_dask_and_long_data_give_the_same():
    curves = draw(POINTS)
    expected = infer(curves, "smoothed", alpha=1e-5)
    model = FPCA(3, points=POINTS, alpha=1e-5).partial_fit(curves[:70]).partial_fit(curves[70:])
    assert_same(model.inference(curves, target="smoothed"), expected)
    long = Curves.from_lists([POINTS] * len(curves), list(curves))
    assert_same(model.inference(long, target="smoothed"), expected)
    blocks = pytest.importorskip("dask.array").from_array(curves, chunks=(40, 20))
    assert_same(infer(blocks, "smoothed", alpha=1e-5), expected)


def test_tied_eigenvalues_are_named():
    curves = draw(POINTS, n=300, variances=np.array([1.0, 0.2, 0.2]))
    with pytest.warns(TiedEigenvaluesWarning, match="Components 2 and 3") as caught:
        assert infer(curves).tied == ((1, 2),)
    assert caught[0].filename == __file__
    with pytest.warns(TiedEigenvaluesWarning, match="Components 2 and 3"):
        infer(curves, n_components=2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert infer(draw(POINTS, n=300)).tied == ()


def test_an_exact_tie_gives_finite_bands_that_say_nothing():
    curves = draw(POINTS, noise=0, variances=np.array([1.0, 1.0, 0.1]))
    with pytest.warns(TiedEigenvaluesWarning, match="Components 1 and 2"):
        found = infer(curves, alpha=0)
    assert np.isfinite(width(found.simultaneous)).all()
    assert width(found.simultaneous)[:2].mean() > 2
    assert holds(found.eigenvalues, [1.0, 1.0, 0.1]).all()


@pytest.mark.parametrize("method", ["inference", "smoothing_path"])
def test_other_curves_are_refused(method):
    curves = draw(POINTS)
    model = FPCA(3, points=POINTS).fit(curves)
    nudged, gappy = curves.copy(), curves.copy()
    nudged[5, 5] += 1
    gappy[5, 5] = np.nan
    stretched = 2 * curves - curves.mean(axis=0)
    for other in (draw(POINTS, seed=1), curves[1:], nudged, gappy, stretched):
        with pytest.raises(ValueError, match="not the training data"):
            getattr(model, method)(other)


@pytest.mark.parametrize("bad", [{"level": 95}, {"target": "truth"}])
def test_bad_arguments_are_named(bad):
    curves = draw(POINTS)
    with pytest.raises(ValueError, match=next(iter(bad))):
        FPCA(3).fit(curves).inference(curves, **bad)


def test_the_critical_value_of_independent_errors_is_sidaks():
    errors = np.geomspace(1, 100, 20)
    terms = ErrorTerms(np.diag(errors), freedom=np.inf)
    found = [build_bands(terms, Multipliers(np.random.default_rng(seed))) for seed in range(20)]
    np.testing.assert_allclose(found[0].pointwise(0.95), 1.96 * errors, rtol=1e-4)
    margins = np.mean([each.simultaneous(0.95) for each in found], axis=0)
    np.testing.assert_allclose(margins, 3.016 * errors, rtol=0.01)


@pytest.mark.parametrize("n", [40, 600])
def test_copies_of_a_row_in_one_cluster_add_no_information(n):
    rng = np.random.default_rng(0)
    rows, clusters = rng.normal(size=(n, 9)), rng.permutation(np.arange(n).repeat(4))
    multipliers = Multipliers(rng)
    once = build_bands(ErrorTerms(rows), multipliers)
    copied = build_bands(ErrorTerms(rows[clusters] / 4, clusters=7 * clusters), multipliers)
    np.testing.assert_allclose(copied.pointwise(0.95), once.pointwise(0.95))
    np.testing.assert_allclose(copied.simultaneous(0.95), once.simultaneous(0.95), rtol=1e-5)
    unclustered = build_bands(ErrorTerms(rows[clusters] / 4), multipliers)
    np.testing.assert_allclose(unclustered.errors, once.errors / 2)


def test_a_subsample_keeps_the_influential_curves():
    terms = np.random.default_rng(0).standard_t(3, size=50_000)
    chosen = select(1 + terms**2, np.ones(len(terms)))
    assert len(chosen.rows) < 2000
    assert np.abs(terms).argmax() in chosen.rows
    variance = ((chosen.scales * terms[chosen.rows]) ** 2).sum()
    assert variance == pytest.approx((terms**2).sum() / len(terms) ** 2, rel=0.01)


@pytest.mark.filterwarnings("ignore::eigencurves.TiedEigenvaluesWarning")
def test_an_alpha_that_flattens_the_components_does_not_bias_their_bands():
    curves = brownian(POINTS, n=2000)
    model = FPCA(6, points=POINTS, alpha=0.2).fit(curves)
    training = Training.of(model._outcome, form_of(model, curves))
    arguments = training.moments(), training.subsample, model._fitted.components
    found = for_population(*arguments, 0.2, 0.99, np.random.default_rng(0))
    sines = np.sqrt(2) * np.sin(np.pi * np.outer(np.arange(6) + 0.5, POINTS))
    assert holds(found.simultaneous, signed(sines, found)).all()
