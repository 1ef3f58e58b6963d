"""Input that breaks other packages gives the right answer, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from planted import brownian, distance, draw, trapezoid, waves, weighted_pca

from eigencurves import FPCA, TiedEigenvaluesWarning

POINTS = np.linspace(0, 1, 60)
CURVES = draw(POINTS)
BASE = FPCA(points=POINTS).fit(CURVES)


@pytest.mark.parametrize(
    ("points", "curves"),
    [
        (POINTS * 1e-6, CURVES),
        (POINTS * 86_400, CURVES),
        (1.7e9 + POINTS * 86_400, CURVES),
        (POINTS, CURVES * 1e-9),
        (POINTS, CURVES + 1e9),
        (POINTS, CURVES[::-1]),
        (POINTS[::-1], CURVES[:, ::-1]),
        (POINTS, CURVES.astype(np.float32)),
        (POINTS, np.round(CURVES * 1e5).astype(np.int32)),
        (POINTS, np.round(CURVES * 5e3 + 2e4).astype(np.uint16)),
        (POINTS, np.asfortranarray(CURVES)),
        (POINTS.tolist(), CURVES.tolist()),
    ],
)
def test_the_same_components_up_to_units(points, curves):
    model = FPCA(points=points).fit(curves)
    assert_allclose(model.components_ * np.sqrt(np.ptp(points)), BASE.components_, atol=1e-3)


def test_a_memory_map_is_read_and_left_untouched(tmp_path):
    np.save(tmp_path / "curves.npy", CURVES)
    mapped = np.load(tmp_path / "curves.npy", mmap_mode="r")
    assert_allclose(FPCA(points=POINTS).fit_transform(mapped), BASE.transform(CURVES))
    assert_array_equal(mapped, CURVES)


def test_reconstructions_keep_the_order_of_the_columns():
    order = np.random.default_rng(0).permutation(60)
    model = FPCA(points=POINTS[order]).fit(CURVES[:, order])
    expected = BASE.inverse_transform(BASE.transform(CURVES))[:, order]
    assert_allclose(model.inverse_transform(model.transform(CURVES[:, order])), expected)


@pytest.mark.parametrize(
    ("n", "m"), [(2, 40), (30, 2), (30, 3), (30, 5), (30, 12), (30, 24), (20, 3000)]
)
@pytest.mark.parametrize("options", [{}, {"penalty": 4}, {"alpha": "each"}, {"period": 1.1}])
@pytest.mark.filterwarnings("ignore::eigencurves.EigencurvesWarning")
def test_small_and_lopsided_shapes(n, m, options):
    points = np.linspace(0, 1, m)

    def shape(points):
        return 2 + np.sin(2 * np.pi * points / 1.1)[None]

    curves = draw(points, n, 0.001, shapes=shape, variances=[1])
    for count in (1, "auto"):
        model = FPCA(count, points=points, **options).fit(curves)
        assert distance(model.components_[:1], shape(points), points) < 0.02


def test_a_coarse_uneven_grid_is_weighted_by_spacing():
    points = np.array([0.0, 1, 7, 14, 28, 90])
    curves = draw(points / 200, noise=0)
    model = FPCA(2, points=points).fit(curves)
    variances, components = weighted_pca(curves, points, 2)
    assert_allclose(model.eigenvalues_, variances, rtol=0.01)
    assert distance(model.components_, components, points) < 0.01


@pytest.mark.parametrize("alpha", ["auto", "each", 0, 1e-14, 1e-9, 1e-5])
@pytest.mark.parametrize("penalty", [2, 4])
@pytest.mark.filterwarnings("ignore::eigencurves.EigencurvesWarning")
def test_components_do_not_swing_across_a_long_gap(alpha, penalty):
    points, fine = np.r_[np.linspace(0, 0.1, 68), 0.9, 1], np.linspace(0, 1, 20_001)
    for curves in (draw(points), brownian(points)):
        model = FPCA(3, alpha=alpha, points=points, penalty=penalty).fit(curves)
        norms = model.eigenfunctions(fine) ** 2 @ trapezoid(fine)
        assert ((norms > (0.5 if alpha else 0.25)) & (norms < 2)).all(), norms


@pytest.mark.parametrize("noise", [0.0, 0.5])
@pytest.mark.parametrize("count", [3, "auto"])
def test_narrow_peaks_on_a_long_grid_are_kept(noise, count):
    def peaks(points):
        bumps = np.exp(-0.5 * ((points - np.array([[0.2], [0.5], [0.77]])) * 4000 / 1.7) ** 2)
        return bumps / np.sqrt(bumps**2 @ trapezoid(points))[:, None]

    points = np.linspace(0, 1, 4000)
    model = FPCA(count, points=points).fit(draw(points, 80, noise, shapes=peaks))
    assert distance(model.components_, peaks(points), points) < (0.2 if noise else 0.01)


def test_a_repeated_point_is_averaged():
    extra = CURVES[:, [10]]
    model = FPCA(points=np.r_[POINTS, POINTS[10]])
    model.fit(np.c_[CURVES + 0.5 * extra * (np.arange(60) == 10), 0.5 * extra])
    assert_allclose(model.components_, BASE.components_, atol=1e-8)


@pytest.mark.parametrize("penalty", [1, 2, 4])
@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_points_that_all_but_coincide(penalty, noise):
    points = np.r_[POINTS[::2], POINTS[::2] + 1e-9]
    model = FPCA(3, points=points, penalty=penalty).fit(draw(points, noise=noise))
    assert distance(model.components_, waves(model.points_), model.points_) < 0.05


def test_points_a_period_apart_are_one_place():
    points = np.linspace(0, 2, 101)
    model = FPCA(3, points=points, period=1).fit(draw(points, noise=0.05) - points)
    assert_allclose(model.components_[:, :51], model.components_[:, 50:])
    assert distance(model.components_, waves(points), points) < 0.02


@pytest.mark.parametrize("domain", [(-0.2, 1.1), (0.02, 0.97)])
@pytest.mark.parametrize("alpha", [0, "auto"])
def test_the_domain_sets_the_integrals(domain, alpha):
    curves = draw(POINTS, noise=0, shapes=lambda points: np.ones((1, len(points))), variances=[2])
    model = FPCA(1, alpha=alpha, points=POINTS, domain=domain).fit(curves)
    assert model.eigenvalues_[0] == pytest.approx(2 * np.ptp(domain))
    assert_allclose(model.eigenfunctions(domain), np.ptp(domain) ** -0.5, rtol=1e-4)


@pytest.mark.parametrize("alpha", ["auto", 0, 1e-12])
@pytest.mark.parametrize("n", [20, 300])
def test_a_tiny_third_component_is_found(alpha, n):
    curves = draw(POINTS, n, noise=0, variances=[1, 0.3, 1e-12])
    model = FPCA(3, alpha=alpha, points=POINTS).fit(curves)
    assert model.eigenvalues_[2] == pytest.approx(1e-12, rel=0.02)
    assert distance(model.components_, waves(POINTS), POINTS) < 0.01


def test_tied_eigenvalues_are_named():
    curves = draw(POINTS, noise=0.01, variances=[1, 0.3, 0.3])
    with pytest.warns(TiedEigenvaluesWarning, match="2 and 3"):
        FPCA(3, points=POINTS).fit(curves)


@pytest.mark.parametrize(
    ("options", "curves", "message"),
    [
        ({"n_components": 4}, draw(POINTS, noise=0), "only 3 directions"),
        ({"n_components": 4, "alpha": "each"}, draw(POINTS, noise=0), "only 3 directions"),
        (
            {"n_components": 4, "points": POINTS**2},
            draw(POINTS, noise=0) + 1e9,
            "only 3 directions",
        ),
        ({"n_components": 5}, CURVES[:5], "at most 4"),
        ({"n_components": 9}, CURVES[:, :5], "at most 5"),
        ({"n_components": 0}, CURVES, "n_components=0"),
        ({"n_components": 1.5}, CURVES, "n_components=1.5"),
        ({}, np.full((9, 60), 0.1), "all the same"),
        ({}, np.tile(CURVES[0], (9, 1)), "all the same"),
        ({}, CURVES[:1], "1 curve"),
        ({}, np.where(CURVES[7, 3] == CURVES, np.inf, CURVES), "infinity.*row 7, column 3"),
        ({}, np.r_[CURVES, np.full((1, 60), np.nan)], "no measurement.*row 150"),
        ({"alpha": -1}, CURVES, "alpha=-1"),
        ({"alpha": [1, 2], "n_components": 3}, CURVES, "one α a component"),
        ({"alpha": 1e30, "n_components": 3}, CURVES, "Lower `alpha`"),
        ({"points": POINTS[1:]}, CURVES, "59 entries"),
        ({"points": POINTS, "domain": (2, 5)}, CURVES, "outside the domain"),
        ({"domain": (5, 1)}, CURVES, "no interval"),
        ({"period": 0}, CURVES, "period=0"),
        ({"penalty": "harmonic"}, CURVES, "Give `period`"),
        ({"penalty": 5}, CURVES, "penalty=5"),
        ({"noise": -1}, CURVES, "noise=-1"),
        ({"knots": np.linspace(0, 59, 70)}, CURVES, "fewer knots"),
        ({}, pd.DataFrame(CURVES).rename(columns={0: "id"}), "not 'id'"),
        ({}, pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "'b' do not hold numbers"),
    ],
)
def test_errors_name_the_cause(options, curves, message):
    with pytest.raises(ValueError, match=message):
        FPCA(**options).fit(curves)


def test_a_point_far_outside_the_domain_is_refused():
    with pytest.raises(ValueError, match=r"1\.2 lies outside the domain"):
        BASE.eigenfunctions([1.2])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_frames_give_their_points_and_are_matched_by_label(make):
    labels = [str(point) for point in POINTS]
    frame = make(dict(zip(labels, CURVES.T, strict=True)))
    model = FPCA().fit(frame)
    assert_allclose(model.components_, BASE.components_)
    assert_allclose(model.transform(frame[labels[::-1]]), BASE.transform(CURVES))
    with pytest.raises(ValueError, match=r"lacks '0\.0'"):
        model.transform(frame[labels[1:]])


def test_dates_count_in_days():
    frame = pd.DataFrame(CURVES, columns=pd.date_range("2020-01-01", periods=60, freq="2D"))
    model = FPCA().fit(frame)
    assert_allclose(model.eigenvalues_, 118 * BASE.eigenvalues_)
    assert_allclose(model.eigenfunctions(frame.columns[:2]), model.components_[:, :2])
