"""report.html: what it says, that its Python repeats it, and how a browser shows it."""

import html
import json
import re
import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

from eigencurves.base import Interval
from eigencurves.cli import analysis, main
from eigencurves.estimators import large_files
from eigencurves.inputs.files import parquet
from eigencurves.report import words

plt.switch_backend("agg")

POINTS = np.arange(0, 24, 2)


def table(count):
    rng = np.random.default_rng(0)
    shapes = np.array([np.ones(12), np.linspace(-1, 1, 12)])
    values = rng.normal(size=(count, 2)) * [3, 1] @ shapes + rng.normal(0, 0.1, (count, 12))
    values[0, 5] += 4
    values[1] += 15
    ids = ["<b>x", "</code><i>$\\frac$", *(f"s{k}" for k in range(2, count))]
    labels = {"id": ids, "<u>arm": ["$a^$", "_<b>"] * (count // 2)}
    return pl.DataFrame(labels | {f"t{t}": v for t, v in zip(POINTS, values.T, strict=True)})


def report_of(file, *flags):
    out = file.with_name("out")
    assert main(["fit", str(file), "--out", str(out), *flags]) == 0
    return (out / "report.html").read_text("utf-8"), json.loads((out / "summary.json").read_text())


def run_recipe(page):
    names = {}
    exec(html.unescape(re.search("<code>(.*)</code>", page, re.DOTALL)[1]), names)
    plt.close("all")
    return names


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "it's a trial.csv"
    table(40).write_csv(file, separator=";")
    return report_of(file, "--group", "<u>arm", "--components", "2")


def test_it_says_what_was_read_chosen_and_found(report):
    page, summary = report
    text = html.unescape(page)
    assert "40 curves at 12 points" in text
    assert "2 components were kept, as you asked" in text
    assert f"α = {summary['alpha']:.3g}" in text
    assert f"Component 1: {summary['explained_variance_ratio'][0]:.1%}" in text
    assert "above the mean throughout" in text
    assert re.search(r"<td>&lt;b&gt;x</td><td>[^<]*a spike", page)
    assert not re.search("<[biu]>|<script|https?:", page)


@pytest.mark.filterwarnings("ignore::eigencurves.TiedEigenvaluesWarning")
def test_its_python_repeats_it(report):
    page, summary = report
    names = run_recipe(page)
    assert names["model"].eigenvalues_.tolist() == summary["eigenvalues"]
    assert names["comparison"].mean_p_value == summary["groups"]["mean_p_value"]
    lower = [pair[0] for pair in summary["eigenvalue_intervals"]]
    assert names["inference"].eigenvalues.lower.tolist() == lower


def test_a_report_on_a_sample_says_so_and_can_be_repeated(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "WHOLE_BELOW", 0)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1)
    monkeypatch.setattr(large_files, "_SAMPLE_CURVES", 150)
    table(600).write_parquet(tmp_path / "large.parquet")
    page, summary = report_of(tmp_path / "large.parquet", "--components", "1")
    assert "600 curves at" in page
    assert "random sample of 150" in page
    assert run_recipe(page)["model"].eigenvalues_.tolist() == summary["eigenvalues"]


MEASURE = """<body><script>
onload = () => document.body.textContent = JSON.stringify([0, 1].map(k => {
  const page = frames[k].document;
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth && image.width),
    markup: page.querySelectorAll("b, i, u").length,
    last: [...page.querySelectorAll("h2")].pop().textContent,
  };
}));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_it_on_a_phone_and_a_desktop(report, tmp_path):
    frames = [f'<iframe width={w} srcdoc="{html.escape(report[0])}"></iframe>' for w in (360, 1200)]
    harness = tmp_path / "harness.html"
    harness.write_text('<meta charset="utf-8">' + MEASURE + "".join(frames), "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", "--dump-dom", harness.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    phone, desktop = json.loads(re.search(r"<body>(.*)</body>", shown, re.DOTALL)[1])
    for seen in (phone, desktop):
        assert (seen["overflow"], seen["markup"]) == (0, 0)
        assert len(seen["images"]) >= 9
        assert min(seen["images"]) > 280
        assert seen["last"] == "Reproduce it in Python"


@pytest.mark.parametrize(
    ("shape", "phrase"),
    [
        (lambda t: -1 - t, "below the mean throughout. It is furthest below near 100"),
        (lambda t: t - 40.5, "below the mean from 0 to 40, and above the mean from 41 to 100"),
        (lambda t: np.cos(t * np.pi / 10 + 0.1), "crosses the mean 10 times"),
    ],
)
def test_shapes_in_words(shape, phrase):
    points = np.arange(101.0)
    assert phrase in words.shape(points, shape(points), dated=False)


@pytest.mark.parametrize(("margin", "phrase"), [(0.1, "well"), (0.5, "outline"), (0.9, "poorly")])
def test_certainty_in_words(margin, phrase):
    flat = np.ones(5)
    sentence = words.certainty(np.arange(5.0), Interval(flat, flat - margin, flat + margin))
    assert phrase in sentence
    assert f"{margin:.0%}" in sentence
