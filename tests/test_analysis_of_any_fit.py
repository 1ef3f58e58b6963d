"""The three analyses and their plots, for every kind of fit."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from planted import draw

from eigencurves import FPCA, Curves, compare_groups, load, outliers, varimax
from eigencurves.plot import group_comparison, outlier_map, rotated_components

POINTS = np.linspace(0, 1, 40, endpoint=False)
KINDS = {
    "complete": (1, {}),
    "gappy": (0.8, {}),
    "sparse": (0.3, {}),
    "periodic": (1, {"period": 1}),
    "periodic and sparse": (0.3, {"period": 1}),
    "each": (1, {"alpha": "each"}),
    "knots": (1, {"knots": np.linspace(0, 1, 12), "alpha": 1e-6}),
}


def planted(seen):
    """Two groups whose means differ by 0.5, and a first curve with a spike."""
    X, groups = draw(POINTS, 120), np.arange(120) % 2
    X[1:][np.random.default_rng(1).random((119, 40)) > seen] = np.nan
    X[0, 20] += 6
    labels = {"arm": np.array(["$a$", "_b"])[groups]}
    return Curves.from_wide(X + 0.5 * groups[:, None], POINTS, covariates=labels)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_and_its_saved_copy_find_what_was_planted(kind, tmp_path):
    seen, settings = KINDS[kind]
    X = planted(seen)
    fitted = FPCA(4, **settings).fit(X)
    fitted.save(tmp_path / "model.npz")
    for model in (fitted, load(tmp_path / "model.npz")):
        comparison = compare_groups(model, X, "arm", permutations=199)
        assert comparison.mean_p_value < 0.02
        assert comparison.difference.estimate.mean() == pytest.approx(0.5, abs=0.15)
        assert outliers(model, X).rows[0] == 0
        rotation = varimax(model)
        variances = rotation.transform(X).var(axis=0)
        np.testing.assert_allclose(rotation.explained_variance, variances, rtol=0.2)


def test_plots_draw_the_results():
    X = planted(1)
    model, figure = FPCA(4).fit(X), Figure()
    axes = figure.subplots(1, 4)
    comparison, found, rotation = (
        compare_groups(model, X, "arm"),
        outliers(model, X),
        varimax(model),
    )
    group_comparison(comparison, axes=axes[:2])
    outlier_map(found, ax=axes[2])
    rotated_components(rotation, ax=axes[3])
    figure.draw_without_rendering()
    assert [text.get_text() for text in axes[0].get_legend().get_texts()] == [r"\$a\$", " _b"]
    np.testing.assert_array_equal(axes[1].lines[0].get_ydata(), comparison.difference.estimate[0])
    assert axes[2].texts[0].xy == (found.score_distance[0], found.residual_distance[0])
    assert axes[3].lines[0].get_ydata()[0] == pytest.approx(rotation.components[0, 0])
