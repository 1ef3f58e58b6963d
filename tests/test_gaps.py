"""Gaps in a common grid move the answer a little, and never switch it to a coarser model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import brownian, distance, draw, waves

from eigencurves import FPCA, Curves

POINTS = np.linspace(0, 1, 80)
ROWS, COLUMNS = np.indices((300, 80))
PATTERNS = {
    "one cell": ((ROWS == 3) & (COLUMNS == 40), 0.005),
    "scattered": (np.random.default_rng(0).uniform(size=ROWS.shape) < 0.05, 0.02),
    "a column": (COLUMNS == 31, 0.02),
    "the last column": (COLUMNS == 79, 0.02),
    "drop-out": ((ROWS % 3 == 0) & (COLUMNS >= 40), 0.06),
}
SAMPLES = {
    "exact": draw(POINTS, 300, noise=0),
    "noisy": draw(POINTS, 300, noise=0.3),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_gaps_move_the_components_little(pattern, sample):
    (gaps, limit), curves = PATTERNS[pattern], SAMPLES[sample]
    gappy = FPCA(points=POINTS).fit(np.where(gaps, np.nan, curves))
    whole = FPCA(points=POINTS, domain=gappy.domain_).fit(curves)
    assert distance(gappy.components_, whole.components_, POINTS) < limit
    assert_allclose(gappy.eigenvalues_, whole.eigenvalues_, rtol=limit)
    assert gappy.noise_variance_ == pytest.approx(whole.noise_variance_, rel=0.05, abs=1e-6)


def test_the_variance_that_filling_hides_is_counted():
    curves = brownian(POINTS[::4], 3000)
    gappy = curves.copy()
    gappy[::2, 10:] = np.nan
    fits = [FPCA(3, points=POINTS[::4]).fit(values) for values in (gappy, curves)]
    assert_allclose(fits[0].eigenvalues_, fits[1].eigenvalues_, rtol=0.08)


def test_gaps_keep_fine_detail():
    def shapes(points):
        return np.exp(-0.5 * ((points - np.array([[0.3], [0.6]])) / 0.004) ** 2)

    points = np.linspace(0, 1, 500)
    curves = draw(points, 100, 0.01, shapes=shapes, variances=[1, 0.3])
    curves[np.random.default_rng(0).uniform(size=curves.shape) < 0.05] = np.nan
    assert distance(FPCA(2, points=points).fit(curves).components_, shapes(points), points) < 0.05


@pytest.mark.parametrize(("n", "m"), [(3, 40), (8, 40), (40, 2), (40, 5), (20, 3000)])
def test_one_component_with_a_gap(n, m):
    points = np.linspace(0.1, 0.4, m)
    curves = draw(points, n, 0.001, shapes=lambda points: waves(points)[:1], variances=[1])
    curves[1, 1] = np.nan
    assert (
        distance(FPCA(1, points=points).fit(curves).components_, waves(points)[:1], points) < 0.01
    )


def test_units_and_order_do_not_matter():
    curves = np.where(PATTERNS["drop-out"][0], np.nan, SAMPLES["noisy"])
    base = FPCA(points=POINTS).fit(curves).components_
    for changed in (curves * 1e-9, curves + 1e9, curves[::-1]):
        assert distance(FPCA(points=POINTS).fit(changed).components_, base, POINTS) < 1e-4


def test_long_data_on_a_grid_gives_the_answer_of_its_wide_form():
    seen, curves = ~PATTERNS["scattered"][0], SAMPLES["noisy"]
    long = Curves.from_long(ROWS[seen], POINTS[COLUMNS[seen]], curves[seen])
    wide = np.where(seen, curves, np.nan)
    assert_allclose(FPCA().fit_transform(long), FPCA(points=POINTS).fit_transform(wide), atol=1e-9)


def test_a_complete_curve_scores_alike_in_any_company():
    curves = SAMPLES["noisy"]
    model = FPCA(points=POINTS).fit(curves)
    mixed = Curves.from_lists([POINTS, [0.123, 0.5]], [curves[0], [1.0, 2.0]])
    assert_allclose(model.transform(mixed)[0], model.transform(curves)[0])
