"""Every Python example in the README and the manual runs."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if EXAMPLE.search(text)])
@pytest.mark.filterwarnings("ignore::eigencurves.EigencurvesWarning")
def test_examples_run(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in EXAMPLE.findall(TEXTS[name]):
        exec(compile(example, name, "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", TEXTS[name])
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
