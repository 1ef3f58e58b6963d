"""The plots draw the model's own numbers, on the axes that they are given."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from eigencurves import FPCA, Curves, plot
from eigencurves.datasets import load_el_nino

plt.switch_backend("agg")

CURVES = load_el_nino()


@pytest.fixture(scope="module")
def model():
    return FPCA(3).fit(CURVES)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def on_grid(line):
    return np.interp(np.arange(1, 13), *line.get_data())


def extent(shading):
    heights = shading.get_paths()[0].vertices[:, 1]
    return heights.min(), heights.max()


def test_a_component_with_its_bands(model, ax):
    inference = model.inference(CURVES)
    assert plot.components(model, inference, which=2, axes=ax) == [ax]
    np.testing.assert_allclose(on_grid(ax.lines[0]), model.components_[1])
    for shading, band in zip(
        ax.collections, (inference.simultaneous, inference.pointwise), strict=True
    ):
        assert extent(shading) == (band.lower[1].min(), band.upper[1].max())


def test_modes_are_standard_deviations_from_the_mean(model):
    first, *others = plot.modes(model, multiple=1)
    plt.close(first.figure)
    high, mean, low = map(on_grid, first.lines)
    step = model.transform(CURVES)[:, 0].std() * model.components_[0]
    np.testing.assert_allclose([high - mean, mean - low], [step, step])
    assert len(others) == 2


def test_scree(model, ax):
    plot.scree(model, ax=ax)
    assert [bar.get_height() for bar in ax.patches] == model.explained_variance_ratio_.tolist()


def test_scores_by_group_keep_labels_as_text(model, ax):
    late = CURVES.ids >= 1980
    plot.scores(model, CURVES.with_covariates(era=np.where(late, "_new", "$\\bad$")), "era", ax=ax)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), model.transform(CURVES)[late, :2])
    assert len(ax.get_legend().get_texts()) == 2
    ax.figure.draw_without_rendering()


def test_plots_along_alpha(model):
    path = model.smoothing_path(CURVES, [0, 0.1, 10])
    error, eigenvalues, shapes = Figure().subplots(3)
    plot.cross_validation(model, path, ax=error)
    plot.eigenvalue_path(model, path, ax=eigenvalues)
    plot.smoothing_path(model, path, which=3, axes=shapes)
    np.testing.assert_array_equal(error.lines[0].get_ydata(), path.cv_error)
    assert error.lines[1].get_xdata()[0] == model.alpha_
    np.testing.assert_array_equal(eigenvalues.lines[1].get_ydata(), path.eigenvalues[:, 1])
    np.testing.assert_array_equal(shapes.lines[2].get_ydata(), path.components[2, 2])


def test_reconstruction_over_the_measurements(model, ax):
    visits = Curves.from_lists([[1, 2], [2, 5, 9]], [[24, 25], [27, 26, 23]], ids=["a", "b"])
    plot.reconstruction(model, visits, "b", ax=ax)
    np.testing.assert_allclose(on_grid(ax.lines[0]), model.reconstruct(visits).curve.estimate[1])
    assert ax.lines[-1].get_xydata().tolist() == [[2, 27], [5, 26], [9, 23]]


def test_dates_are_shown_as_dates(ax):
    months = np.arange("2023-01", "2024-01", dtype="datetime64[M]")
    curves = Curves.from_wide(CURVES.form.values, months)
    plot.curves(FPCA(1).fit(curves), curves, most=5, ax=ax)
    assert len(ax.collections[0].get_segments()) == 5
    assert "Jul" in [label.get_text() for label in ax.get_xticklabels()]


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda model, ax: plot.components(model, which=0, axes=ax), "1 to 3"),
        (lambda model, ax: plot.modes(model, axes=[ax]), "3 panels"),
        (lambda model, ax: plot.scores(model, CURVES, ["a"], ax=ax), "one label a curve"),
        (lambda model, ax: plot.reconstruction(model, CURVES, 1066, ax=ax), "no subject 1066"),
    ],
)
def test_refusals(model, ax, draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw(model, ax)


def test_summary(model):
    summary = model.summary()
    assert repr(summary) == str(summary)
    assert "61 complete curves at 12 points" in summary
    assert f"α = {model.alpha_:.3g} on the curvature, chosen by cross-validation" in summary
    assert summary.endswith(f"{model.explained_variance_ratio_.sum():.1%}")


def test_a_frame_names_its_subjects():
    values = np.random.default_rng(0).normal(size=(6, 8)).cumsum(axis=1)
    frame = pd.DataFrame(values, index=list("abcdef"))
    model = FPCA(2).fit(frame)
    for subject, title in [("c", "c"), (2, "Row 2")]:
        ax = plot.reconstruction(model, frame, subject)
        assert ax.get_title() == title
        np.testing.assert_allclose(ax.lines[-1].get_ydata(), values[2])
