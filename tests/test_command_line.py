"""The `eigencurves` command, run as a spreadsheet user would."""

import csv
import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from eigencurves import FPCA, Curves, load
from eigencurves.cli import analysis, commands, main
from eigencurves.cli.output import LEDGER, results_folder
from eigencurves.cli.terminal import progress
from eigencurves.datasets import load_el_nino
from eigencurves.estimators import large_files
from eigencurves.inputs.files import parquet, text
from eigencurves.report import page

POINTS = np.linspace(0, 10, 21)
RESULTS = {"report.html", "components.csv", "scores.csv", "summary.json", "model.npz", LEDGER}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Drawing takes most of a run, and has its own tests.
    monkeypatch.setattr(page, "render", lambda findings: findings.description)


def simulate(count=30):
    rng = np.random.default_rng(0)
    shapes = np.sin(np.outer([1, 2], POINTS) * np.pi / 10)
    noise = rng.normal(0, 0.1, (count, len(POINTS)))
    return (rng.normal(size=(count, 2)) * [3, 1] @ shapes + noise).round(4)


def write_wide(name, values, **columns):
    columns = {"id": [f"s{k}" for k in range(len(values))]} | columns
    measured = {f"{point:g}": column for point, column in zip(POINTS, values.T, strict=True)}
    frame = pl.DataFrame(columns | measured).fill_nan(None)
    (frame.write_parquet if name.endswith("parquet") else frame.write_csv)(name)
    return name


def run_json(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    printed = capsys.readouterr()
    assert printed.err == ""
    return json.loads(printed.out)


def scores_in(folder):
    return pl.read_csv(Path(folder, "scores.csv")).select("^PC.*$").to_numpy()


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_demo_prints_a_table_and_writes_what_python_gives(capsys):
    assert main(["demo"]) == 0
    curves = load_el_nino()
    model = FPCA().fit(curves)
    assert model.summary() in capsys.readouterr().out
    assert names_in("eigencurves-demo") == RESULTS
    np.testing.assert_allclose(scores_in("eigencurves-demo"), model.transform(curves))
    table = pl.read_csv("eigencurves-demo/components.csv").to_numpy().T
    np.testing.assert_allclose(table, [model.points_, model.mean_, *model.components_])


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--components 2 --alpha 0.5", {"n_components": 2, "alpha": 0.5}),
        ("--components 0.8 --penalty 1", {"n_components": 0.8, "penalty": 1}),
        ("--alpha each --noise 0.01", {"alpha": "each", "noise": 0.01}),
        ("--period 10.5 --penalty harmonic", {"period": 10.5, "penalty": "harmonic"}),
        ("--domain -0.25 10.25", {"domain": (-0.25, 10.25)}),
    ],
)
def test_flags_reach_the_model(capsys, flags, settings):
    summary = run_json(capsys, "fit", write_wide("in.csv", simulate()), *flags.split())
    model = FPCA(points=POINTS, **settings).fit(simulate())
    assert (summary["n_curves"], summary["n_observations"]) == (30, 630)
    for name in ("alpha", "eigenvalues", "explained_variance_ratio"):
        np.testing.assert_allclose(summary[name], getattr(model, f"{name}_"), rtol=1e-6)
    assert json.loads(Path("eigencurves-in/summary.json").read_text()) == summary


def test_long_file_with_dates_and_apply(capsys):
    values, rng = simulate(60), np.random.default_rng(1)
    rows, columns = np.nonzero(rng.random(values.shape) < 0.3)
    days = np.datetime64("2024-01-01") + 7 * columns
    frame = {"patient": rows, "date": days.astype(str), "level": values[rows, columns]}
    pl.DataFrame(frame).write_csv("visits.csv")
    summary = run_json(capsys, "fit", "visits.csv", "--components", "2")
    assert (summary["kind"], summary["n_observations"]) == ("sparse", len(rows))
    expected = FPCA(2).fit_transform(Curves.from_long(rows, days, values[rows, columns]))
    np.testing.assert_allclose(scores_in("eigencurves-visits"), expected, atol=1e-8)
    assert pl.read_csv("eigencurves-visits/components.csv")["point"][0] == "2024-01-01"
    assert main(["apply", "eigencurves-visits/model.npz", write_wide("in.csv", values)]) == 2
    assert "fitted on dates" in capsys.readouterr().err
    run_json(capsys, "apply", "eigencurves-visits/model.npz", "visits.csv")
    assert Path("eigencurves-visits-scores/scores.csv").read_text() == (
        Path("eigencurves-visits/scores.csv").read_text()
    )


def test_group_is_compared_and_carried(capsys):
    values = simulate()
    values[15:] += 8
    write_wide("in.csv", values, Arm=[1] * 15 + [2] * 15)
    groups = run_json(capsys, "fit", "in.csv", "--group", "arm")["groups"]
    assert groups["sizes"] == {"1": 15, "2": 15}
    assert groups["mean_p_value"] < 0.01
    assert pl.read_csv("eigencurves-in/scores.csv")["Arm"].to_list() == [1] * 15 + [2] * 15


def test_text_stays_text_in_the_scores(capsys):
    ids = ["=1+1", "+A1", "-x", "@SUM(A1)", "007", "-5", "<b>x", "Zoë", 'a,"b']
    write_wide("in.csv", simulate(9), id=ids, **{"=note": ["=2"] * 9, "PC1": ["x"] * 9})
    run_json(capsys, "fit", "in.csv", "--components", "1")
    with Path("eigencurves-in/scores.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "'=note", "PC1_input", "PC1"]
    assert [row[0] for row in rows] == [f"'{each}" for each in ids[:4]] + ids[4:]
    assert rows[0][1] == "'=2"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Give a command"),
        ("fit", "FILE"),
        ("fit nowhere.csv", "does not exist"),
        ("fit in.csv --alpha much", "not a number"),
        ("fit in.csv --alpha -1", "--alpha -1"),
        ("fit in.csv --components 50", "--components 50 is too many"),
        ("fit in.csv --penalty harmonic", "--period"),
        ("fit in.csv --group colour", "no column 'colour'. The file has 'id'"),
        ("fit in.csv --out in.csv", "is a file"),
        ("fit typo.csv", "'1.o'"),
        ("apply in.csv in.csv", "not an eigencurves model"),
        ("apply nowhere.npz in.csv", "nowhere.npz"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(capsys, arguments, cause):
    lines = Path(write_wide("in.csv", simulate())).read_text().splitlines()
    Path("typo.csv").write_text("\n".join([*lines, lines[-1].rsplit(",", 1)[0] + ",1.o"]))
    before = contents()
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert contents() == before


def test_only_its_own_untouched_files_are_replaced(capsys):
    write_wide("in.csv", simulate())
    run_json(capsys, "fit", "in.csv", "--out", ".", "--components", "1")
    run_json(capsys, "fit", "in.csv", "--out", ".", "--components", "2")
    assert load("model.npz").n_components_ == 2
    assert names_in(".") == RESULTS | {"in.csv"}

    def is_refused(arguments, cause):
        before = contents()
        return (
            main(arguments.split()) == 2
            and cause in capsys.readouterr().err
            and (contents() == before)
        )

    assert is_refused("apply model.npz in.csv --out .", "not written by `eigencurves apply`")
    assert is_refused("fit components.csv --out .", "overwrite the input")
    Path("scores.csv").write_text("my notes")
    assert is_refused("fit in.csv --out .", "scores.csv")
    Path("mine").mkdir()
    Path("mine/report.html").write_text("my report")
    assert is_refused("fit in.csv --out mine", "report.html")


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("out", ["eigencurves-in", "new/folder"])
@pytest.mark.parametrize(
    ("accident", "status"), [("full disk", 2), ("SIGINT", 130), ("SIGTERM", 130)]
)
def test_an_accident_leaves_everything_as_it_was(capsys, monkeypatch, out, accident, status):
    run_json(capsys, "fit", write_wide("in.csv", simulate()), "--components", "1")

    def fail(findings):
        if accident == "full disk":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        signal.raise_signal(getattr(signal, accident))

    monkeypatch.setattr(page, "render", fail)
    before = contents()
    assert main(["fit", "in.csv", "--components", "2", "--out", out]) == status
    assert capsys.readouterr().err.count("\n") == 1
    assert contents() == before


def test_a_file_that_appears_during_the_work_is_kept():
    with pytest.raises(ValueError, match="not written by"), results_folder(Path(), "fit") as folder:
        (folder / "scores.csv").write_text("ours")
        Path("scores.csv").write_text("theirs")
    assert contents() == {Path("scores.csv"): b"theirs"}


@pytest.mark.parametrize(("name", "gaps"), [("a.csv", 0), ("a.parquet", 0), ("a.csv", 0.03)])
def test_a_file_in_batches_gives_the_fit_in_memory(capsys, monkeypatch, name, gaps):
    values = simulate(700)
    values[np.random.default_rng(1).random(values.shape) < gaps] = np.nan
    write_wide(name, values, arm=["a", "b"] * 350)
    whole = run_json(capsys, "fit", name, "--out", "whole", "--group", "arm")
    for module in (analysis, commands):
        monkeypatch.setattr(module, "WHOLE_BELOW", 0)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1)
    monkeypatch.setattr(large_files, "_SAMPLE_CURVES", 200)
    batched = run_json(capsys, "fit", name, "--out", "batched", "--group", "arm")
    assert batched["n_sampled"] == sum(batched["groups"]["sizes"].values()) == 200
    assert min(batched["groups"]["sizes"].values()) > 70
    assert batched["read"] == whole["read"]
    tolerance = 1e-3 if gaps else 1e-8
    np.testing.assert_allclose(batched["eigenvalues"], whole["eigenvalues"], rtol=tolerance)
    np.testing.assert_allclose(scores_in("batched"), scores_in("whole"), atol=10 * tolerance)
    assert run_json(capsys, "apply", "batched/model.npz", name)["n_curves"] == 700
    np.testing.assert_array_equal(scores_in("eigencurves-a-scores"), scores_in("batched"))


def test_a_large_sparse_table_is_read_whole(capsys, monkeypatch):
    values = simulate(300)
    values[:, 1:][np.random.default_rng(1).random((300, 20)) < 0.75] = np.nan
    monkeypatch.setattr(analysis, "WHOLE_BELOW", 0)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1)
    summary = run_json(capsys, "fit", write_wide("a.parquet", values), "--components", "1")
    assert (summary["kind"], summary["n_curves"]) == ("sparse", 300)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress() as step:
        step("Reading [b]old.csv")
    assert ("Reading [b]old.csv" in capsys.readouterr().err) == is_terminal


def test_theory_writes_the_table_of_the_study(capsys, monkeypatch):
    from eigencurves.study import run

    monkeypatch.setattr(run, "CHECKS", dict(list(run.CHECKS.items())[:1]))
    claims = run_json(capsys, "theory", "--quick")["claims"]
    assert len(claims) == len(pl.read_csv("eigencurves-theory/claims.csv")) > 0


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "eigencurves", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--curves-in-columns" in done.stdout
    imported = {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"numpy", "sklearn", "polars", "matplotlib", "rich"}


def test_a_gross_error_is_the_first_warning_and_names_its_curve(capsys):
    values = simulate()
    write_wide("clean.csv", values)
    assert "distorted" not in str(run_json(capsys, "fit", "clean.csv")["warnings"])
    values[4, 2:7], values[17, 5:10] = -999 - np.arange(5), 9999 + np.arange(5)
    assert main(["fit", write_wide("in.csv", values)]) == 0
    first = capsys.readouterr().out.split("Warning: ")[1]
    assert "distorted by 2 curves far from all the others: “s17” and “s4”." in first


def test_apply_refuses_points_in_other_units(capsys):
    def write(name, labels):
        pl.DataFrame(simulate()[:, 1:4], schema=labels).write_csv(name)
        return name

    minutes = write("in.csv", ["0 min", "30 min", "1 h"])
    run_json(capsys, "fit", minutes, "--out", "m", "--period", "90", "--components", "50%")
    assert load("m/model.npz").n_components == 0.5
    run_json(capsys, "apply", "m", write("same.csv", ["minute_0", "minute_30", "minute_60"]))
    np.testing.assert_allclose(scores_in("eigencurves-same-scores"), scores_in("m"))
    for labels, cause in [
        (["0 h", "0.5 h", "1 h"], "in minutes, but the file's are in hours"),
        (["2024-01-01", "2024-01-02", "2024-01-03"], "not fitted on dates"),
    ]:
        assert main(["apply", "m", write("other.csv", labels)]) == 2
        assert cause in capsys.readouterr().err
