"""What is said of ties, against planted eigenvalues."""

import html
import warnings

import numpy as np
import polars as pl
import pytest
from planted import draw

from eigencurves import FPCA, TiedEigenvaluesWarning, read_curves
from eigencurves._solver.ties import Ties, gap_error, is_noise, tied_pairs
from eigencurves.cli import main
from eigencurves.estimators._diagnostics import tie_message
from eigencurves.report.words import rivals

POINTS = np.linspace(0, 1, 40)


def chain(count):
    return tuple((k, k + 1) for k in range(count))


def told(curves, count):
    """The pairs that `inference` finds, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = FPCA(count, alpha=1e-7, points=POINTS).fit(curves)
        caught.clear()
        tied = model.inference(curves).tied
    return tied, " ".join(str(w.message) for w in caught if w.category is TiedEigenvaluesWarning)


def test_nearly_equal_is_told_from_too_few_curves():
    tied, message = told(draw(POINTS, 400, variances=[1, 0.95, 0.1]), 3)
    assert tied == ((0, 1),)
    assert message.startswith("Components 1 and 2 have nearly equal eigenvalues.")
    assert "curves" not in message
    tied, message = told(draw(POINTS, 15, variances=[1, 0.5, 0.03], noise=0.1), 3)
    assert tied == ((0, 1),)
    assert message.startswith("There are too few curves to separate component 1 from 2,")
    assert "equal" not in message


def test_a_chain_is_called_equal_only_as_far_as_its_ends_are():
    eigenvalues = 0.9 ** np.arange(12)
    ties = Ties.of(chain(11), eigenvalues)
    assert ties == Ties(equal=((0, 2), (2, 4), (4, 6), (6, 8), (8, 10), (10, 11)))
    assert "1 to 3 have nearly equal eigenvalues, as do 3 to 5. Some" in tie_message(ties)


def test_a_chain_of_unequal_neighbours_claims_nothing_of_its_ends():
    ties = Ties.of(chain(5), np.array([8, 4, 2, 1, 0.95]))
    assert ties == Ties(equal=((3, 4),), unresolved=((0, 3),), edge=((4, 5),))
    assert "neighbours among components 1 to 4" in tie_message(ties)
    assert "5 and 6 cannot be told apart, and 6 was not kept" in tie_message(ties)
    assert rivals(ties, 0).endswith(": there are too few curves to separate it from component 2.")
    assert "from components 1 and 3." in rivals(ties, 1)
    assert "close to that of component 5, and there are too few" in rivals(ties, 3)
    assert "first component left out" in rivals(ties, 4)


def test_the_noise_tail_is_listed_but_not_warned_of():
    tied, message = told(draw(POINTS, 300), 7)
    assert len(tied) >= 3
    assert min(tied) >= (3, 4)
    assert not message


@pytest.mark.parametrize(("distinct", "edge"), [(2, ()), (3, ((1, 2),)), (None, ((1, 2),))])
def test_the_first_left_out_counts_unless_it_is_noise(distinct, edge):
    assert Ties.of(((1, 2),), np.array([4.0, 1.0]), distinct) == Ties(edge=edge)


def test_a_count_that_stopped_at_its_cap_calls_nothing_noise():
    assert is_noise(25, 20)
    assert not is_noise(25, 21)


@pytest.mark.parametrize(("ratio", "least", "most"), [(1, 0.88, 1.0), (10, 0.0, 0.35)])
def test_heavy_tails_keep_true_ties_but_make_few_false_ones(ratio, least, most):
    rng, tied = np.random.default_rng(0), []
    for _ in range(400):
        scores = np.exp(0.8 * rng.normal(size=(35, 2))) * np.sqrt([ratio, 1])
        left, singular, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
        pair = singular**2 / 35
        parts = ((left * singular) ** 2 - pair) / 35
        tied.append(bool(tied_pairs(pair, np.array([gap_error(pair, parts)]))))
    assert least <= np.mean(tied) <= most


def test_the_command_and_the_report_say_the_same(tmp_path, capsys):
    curves = draw(POINTS, 15, variances=[1, 0.5, 0.03], noise=0.1)
    pl.DataFrame(curves, schema=[f"t{t}" for t in range(40)]).write_csv(tmp_path / "few.csv")
    assert main(["fit", str(tmp_path / "few.csv"), "--out", str(tmp_path), "--components=4"]) == 0
    assert capsys.readouterr().out.count("too few curves to separate component 1 from 2") == 1
    page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    assert "too few curves to separate it from component 2" in page
    assert page.count("It cannot be told from noise.") == 1
    assert "nearly equal" not in page


def test_the_first_two_components_of_rainfall_are_not_called_equal(data_folder):
    curves = read_curves(data_folder / "weather_precipitation.csv")
    model = FPCA(3, period=365).fit(curves)
    with pytest.warns(TiedEigenvaluesWarning) as caught:
        model.inference(curves)
    assert not str(caught[0].message).startswith("Components 1")
