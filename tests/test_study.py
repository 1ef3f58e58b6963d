"""The study writes what it promises, and each of its verdicts fails when the estimator is wrong."""

import csv
from dataclasses import astuple, replace

import numpy as np
import pytest
from matplotlib.image import imread

from eigencurves import FPCA, theory
from eigencurves._solver.components import solve
from eigencurves._threads import serial_blas
from eigencurves.study import Claim, run_study
from eigencurves.study.bias import check_bias
from eigencurves.study.claims import between, near
from eigencurves.study.coverage import check_coverage
from eigencurves.study.existence import check_existence
from eigencurves.study.limits import check_limits
from eigencurves.study.rates import check_best_alpha, check_rates
from eigencurves.study.simulation import Effort

RESULTS = ("Theorem 3.1", "Theorem 4.1", "Theorem 4.2", "Corollary 4.1", "Corollary 4.2")
FIGURES = {"bias_bounds", "error_rates", "normal_quantiles", "coverage", "best_alpha"}


def claims_of(check, sizes=(100, 2000)):
    with serial_blas():
        found = list(check(Effort(24, sizes), np.random.default_rng(1)))
    claims = [each for each in found if isinstance(each, Claim)]
    assert claims
    return claims


def holding(claims):
    return [claim.claim for claim in claims if claim.holds]


def test_the_study_confirms_the_paper_and_writes_its_tables_and_figures(tmp_path):
    steps = []
    claims = run_study(tmp_path, lambda *step: steps.append(step), quick=True)
    assert [claim for claim in claims if not claim.holds] == []
    assert all(any(claim.claim.startswith(name) for claim in claims) for name in RESULTS)
    assert [done for _, done, _ in steps] == list(range(steps[0][2] + 1))
    with (tmp_path / "claims.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = map(tuple, csv.reader(file))
    assert header == ("claim", "predicted", "measured", "verdict")
    assert rows == [astuple(claim) for claim in claims]
    page = (tmp_path / "claims.md").read_text(encoding="utf-8")
    assert page.count("| holds |") == len(claims)
    assert {path.stem for path in tmp_path.glob("*.png")} == FIGURES
    assert all(f"({name}.png)" in page for name in FIGURES)
    assert all(imread(path).std() > 0.05 for path in tmp_path.glob("*.png"))


def test_a_missing_folder_is_refused_before_any_work(tmp_path):
    with pytest.raises(ValueError, match="not a folder"):
        run_study(tmp_path / "absent", lambda *step: pytest.fail("started"))


def test_verdicts_follow_the_numbers():
    assert astuple(between("c", [0.2, 0.9], 0, 1)) == ("c", "0 to 1", "0.2 to 0.9", "holds")
    assert astuple(between("c", 1.1, high=1)) == ("c", "at most 1", "1.1", "fails")
    assert astuple(near("c", [1.0, 2.3], [1, 2], 0.2)) == ("c", "2.00 ± 0.20", "2.30", "fails")
    assert near("c", [1.0, 2.1], [1, 2], 0.2).holds
    assert not between("c", [0.5, np.nan], 0, 1).holds
    assert not near("c", [1.0, np.nan], 1, 0.2).holds
    assert not near("c", 1.0, 1, np.nan).holds


def test_existence_fails_for_a_fit_at_the_wrong_alpha(monkeypatch):
    def oversmoothed(count, alpha, **options):
        return FPCA(count, alpha=1.05 * alpha, **options)

    monkeypatch.setattr("eigencurves.study.existence.FPCA", oversmoothed)
    assert holding(claims_of(check_existence)) == []


def test_bias_claims_fail_for_a_wrong_roughness_and_a_wrong_example(monkeypatch):
    roughness, example = theory.bias.roughness_so_far, theory.cosine_example()
    wrong = replace(example, covariance=lambda s, t: np.minimum(s, t))
    monkeypatch.setattr(theory.bias, "roughness_so_far", lambda *given: roughness(*given) / 30)
    monkeypatch.setattr(theory, "cosine_example", lambda: wrong)
    assert holding(claims_of(check_bias)) == []


@pytest.mark.parametrize("check", [check_limits, check_rates, check_best_alpha, check_coverage])
def test_sampling_claims_fail_for_a_solver_with_a_lasting_bias(monkeypatch, check):
    monkeypatch.setattr(
        "eigencurves.study.simulation.solve",
        lambda covariance, alpha, count: solve(covariance, alpha + 1e-3, count),
    )
    claims = claims_of(check, (300,) if check in (check_limits, check_coverage) else (100, 1000))
    assert [claim for claim in holding(claims) if "loses" not in claim] == []


def test_coverage_is_not_lost_by_a_solver_that_never_smooths(monkeypatch):
    monkeypatch.setattr(
        "eigencurves.study.simulation.solve",
        lambda covariance, alpha, count: solve(covariance, 0.0, count),
    )
    assert ["keeps" in claim for claim in holding(claims_of(check_coverage, (2000,)))] == [True] * 2
