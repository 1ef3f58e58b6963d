"""What each command does. Each returns the text to print."""

import json
from argparse import Namespace
from collections.abc import Container, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from eigencurves.cli.analysis import WHOLE_BELOW, analyse, summary_of
from eigencurves.cli.output import results_folder
from eigencurves.cli.tables import write_components, write_scores
from eigencurves.cli.terminal import Progress, printable
from eigencurves.datasets import EL_NINO_FILE
from eigencurves.estimators import _model_file as model_file
from eigencurves.estimators._fpca import FPCA, record_of, restored
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files import Reading, ReadOptions, read_batches
from eigencurves.report.findings import Request

_FIT_FILES = ("report.html", "components.csv", "scores.csv", "summary.json", "model.npz")


def demo(arguments: Namespace, step: Progress) -> str:
    request = Request(EL_NINO_FILE, settings=_settings(arguments))
    return _fit(request, arguments.out or Path("eigencurves-demo"), arguments.json, step)


def fit(arguments: Namespace, step: Progress) -> str:
    reading = _read_options(arguments).given()
    if arguments.group is not None:
        reading["covariates"] = [*reading.get("covariates", ()), arguments.group]
    request = Request(arguments.file, reading, _settings(arguments), arguments.group)
    out = arguments.out or Path(f"eigencurves-{request.file.stem}")
    return _fit(request, out, arguments.json, step)


def apply(arguments: Namespace, step: Progress) -> str:
    saved = arguments.model / "model.npz" if arguments.model.is_dir() else arguments.model
    record, options = model_file.load(saved), _read_options(arguments)
    model = restored(record)
    out = arguments.out or Path(f"eigencurves-{arguments.file.stem}-scores")
    counts, description = {"n_curves": 0, "n_observations": 0}, ""

    def batches() -> Iterator[Curves]:
        nonlocal description
        for reading in read_batches(arguments.file, options, whole_below=WHOLE_BELOW):
            _check_same_axis(record.layout.dated, record.time_unit, reading)
            counts["n_curves"] += len(reading.curves)
            counts["n_observations"] += reading.curves.n_observations
            description = reading.describe(**counts)
            step(f"Scoring {counts['n_curves']:,} curves")
            yield reading.curves

    inputs = [saved, arguments.file]
    with results_folder(out, "apply", ["scores.csv"], inputs) as folder:
        step(f"Reading {arguments.file.name}")
        write_scores(folder / "scores.csv", model, batches())
    if arguments.json:
        return _json(counts | {"n_components": model.n_components_, "read": description})
    return f"{printable(description)}\nWrote {out / 'scores.csv'}"


def theory(arguments: Namespace, step: Progress) -> str:
    from eigencurves.study import run_study

    def report(name: str, done: int, total: int) -> None:
        step(f"{name} ({done} of {total} done)")

    out = arguments.out or Path("eigencurves-theory")
    with results_folder(out, "theory", ["claims.csv", "claims.md"]) as folder:
        claims = run_study(folder, report, quick=arguments.quick)
    if arguments.json:
        return _json({"claims": [asdict(claim) for claim in claims]})
    lines = [
        f"{each.verdict}  {each.claim}\n       predicted {each.predicted}, measured {each.measured}"
        for each in claims
    ]
    held = f"{sum(claim.holds for claim in claims)} of {len(claims)} claims hold."
    return "\n".join([*lines, "", f"{held} The table and figures are in {out / 'claims.md'}"])


COMMANDS = {command.__name__: command for command in (demo, fit, apply, theory)}


def _fit(request: Request, out: Path, as_json: bool, step: Progress) -> str:
    with results_folder(out, "fit", _FIT_FILES, [request.file]) as folder:
        findings, batches = analyse(request, step)
        model, dated = findings.model, findings.reading.curves.dated
        summary = _json(summary_of(findings))
        step("Writing the scores")
        weights = model.curve_weights_ if model.robust else None
        write_scores(folder / "scores.csv", model, batches, weights)
        write_components(folder / "components.csv", model, dated)
        (folder / "summary.json").write_text(summary + "\n", "utf-8")
        record = replace(record_of(model), time_unit=findings.reading.time_unit)
        model_file.save(record, folder / "model.npz")
        step("Drawing the report")
        # Imported late, so that a refusal does not wait for matplotlib.
        from eigencurves.report.page import render

        (folder / "report.html").write_text(render(findings), "utf-8", errors="replace")
    if as_json:
        return summary
    paragraphs = [printable(findings.description), model.summary()]
    if (compared := findings.comparison) is not None:
        paragraphs.append(
            f"The {len(compared.labels)} groups: p = {compared.mean_p_value:.2g} for equal means, "
            f"p = {compared.covariance_p_value:.2g} for equal covariances."
            + f" Left out for want of a label: {compared.n_unlabelled:,}."
            * (compared.n_unlabelled > 0)
        )
    paragraphs += [f"Warning: {printable(warning)}" for warning in findings.warnings]
    paragraphs.append(f"Open {out / 'report.html'}\nBeside it: {', '.join(_FIT_FILES[1:])}")
    return "\n\n".join(paragraphs)


def _check_same_axis(dated: bool, time_unit: str | None, reading: Reading) -> None:
    """Hours taken for minutes, or dates wrapped round a period, would score without an error."""
    if dated and not reading.curves.dated:
        raise ValueError("The model was fitted on dates. Give the new curves dates too.")
    if reading.curves.dated and not dated:
        raise ValueError("The model was not fitted on dates. Give the new points as numbers too.")
    if time_unit and reading.time_unit and time_unit != reading.time_unit:
        raise ValueError(
            f"The model's points are in {time_unit}, but the file's are in {reading.time_unit}. "
            f"Write them in {time_unit}."
        )


def _settings(arguments: Namespace) -> dict[str, Any]:
    return _given(arguments, FPCA().get_params())


def _read_options(arguments: Namespace) -> ReadOptions:
    return ReadOptions(**_given(arguments, vars(ReadOptions())))


def _given(arguments: Namespace, names: Container[str]) -> dict[str, Any]:
    return {key: each for key, each in vars(arguments).items() if key in names and each is not None}


def _json(summary: dict[str, Any]) -> str:
    return json.dumps(summary, indent=2, allow_nan=False)
