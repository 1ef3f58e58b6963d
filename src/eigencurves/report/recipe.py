"""The Python that repeats an analysis."""

from typing import Any

from eigencurves.datasets import EL_NINO_FILE
from eigencurves.report.findings import Findings


def recipe(findings: Findings) -> str:
    """A script that leaves the same `model` and results, and draws the main pictures."""
    request, keywords = findings.request, findings.reading.keywords
    model = _call("eigencurves.FPCA", **request.settings)
    imports = ["import eigencurves", "from eigencurves import plot"]
    if findings.is_sampled:
        imports.insert(1, "from eigencurves.estimators.large_files import LargeFile")
        lines = [
            f"file = {_call('LargeFile', str(request.file), **keywords)}",
            f"model = file.fit({model})",
            "curves = file.survey.reading.curves  # the random sample",
        ]
        infer = "file.inference(model)"
    else:
        read = _call("eigencurves.read_curves", str(request.file), **keywords)
        if request.file == EL_NINO_FILE:
            read = "eigencurves.datasets.load_el_nino()"
        lines = [f"curves = {read}", f"model = {model}.fit(curves)"]
        infer = "model.inference(curves)"
    lines += ["print(model.summary())", "scores = model.transform(curves)"]
    bands = groups = ""
    if findings.inference is not None:
        lines.append(f"inference = {infer}")
        bands = ", inference"
    if findings.comparison is not None:
        groups = f", {request.group!r}"
        lines.append(f"comparison = eigencurves.compare_groups(model, curves{groups})")
    if findings.unusual is not None:
        lines.append("unusual = eigencurves.outliers(model, curves)")
    pictures = [
        f"plot.components(model{bands})",
        "plot.modes(model)",
        f"plot.scree(model{bands})",
        f"plot.scores(model, curves{groups})",
    ]
    return "\n\n".join("\n".join(block) for block in (imports, lines, pictures)) + "\n"


def _call(function: str, /, *arguments: Any, **keywords: Any) -> str:
    given = [*map(repr, arguments), *(f"{name}={each!r}" for name, each in keywords.items())]
    return f"{function}({', '.join(given)})"
