"""From a file to everything that the report and the summary say of it."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from eigencurves import __version__
from eigencurves._groups.comparison import compare_groups
from eigencurves._outliers.distances import outliers
from eigencurves.base import EigencurvesWarning, Interval, TiedEigenvaluesWarning
from eigencurves.cli.terminal import Progress, with_flags
from eigencurves.estimators._diagnostics import tie_message
from eigencurves.estimators._fpca import FPCA, fit_of
from eigencurves.estimators._summary import as_text
from eigencurves.estimators.large_files import LargeFile, Survey
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files import ReadOptions, read_batches
from eigencurves.inputs.files.words import fold
from eigencurves.inputs.points import listing
from eigencurves.report.findings import Findings, Request
from eigencurves.report.words import gross_errors

Result = TypeVar("Result")

# A wide table of more bytes than this is never held whole.
WHOLE_BELOW = 256 * 10**6


def analyse(request: Request, step: Progress) -> tuple[Findings, Iterable[Curves]]:
    """The findings, and all the curves in batches."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", EigencurvesWarning)
        findings, batches = _fit(request, step)
        findings = _examine(findings, batches, step)
    told = {with_flags(str(each.message)): each.category for each in caught}
    if tied := tie_message(findings.ties):
        told = {text: kind for text, kind in told.items() if kind is not TiedEigenvaluesWarning}
        sample = f"This is judged from a sample of {len(findings.curves):,} curves."
        told[f"{tied} {sample}" if findings.is_sampled else tied] = TiedEigenvaluesWarning
    found = findings.unusual
    # This comes first, since it may be the cause of the others.
    spoilt = [gross_errors(found)] if found is not None and found.n_set_aside else []
    return replace(findings, warnings=(*spoilt, *told)), batches


def summary_of(findings: Findings) -> dict[str, Any]:
    """The content of summary.json."""
    model, inference, comparison = findings.model, findings.inference, findings.comparison
    summary = {
        "n_curves": findings.survey.n_curves,
        "n_observations": findings.survey.n_observations,
        "n_points": len(model.points_),
        "kind": fit_of(model).diagnostics.kind,
        "domain": list(model.domain_),
        "converged": model.converged_,
        "n_duplicates": fit_of(model).diagnostics.n_duplicates,
        "n_wrong_cells": fit_of(model).diagnostics.wrong.count,
        "robust": model.robust,
        "n_discounted": fit_of(model).diagnostics.n_discounted,
        "n_components": model.n_components_,
        "alpha": np.asarray(model.alpha_).tolist(),
        "noise_variance": float(model.noise_variance_),
        "eigenvalues": model.eigenvalues_.tolist(),
        "explained_variance_ratio": model.explained_variance_ratio_.tolist(),
    }
    if inference is not None:
        summary["eigenvalue_intervals"] = _limits(inference.eigenvalues)
        summary["explained_variance_ratio_intervals"] = _limits(inference.explained_variance_ratio)
    if comparison is not None:
        summary["groups"] = {
            "column": findings.request.group,
            "sizes": dict(
                zip(map(as_text, comparison.labels), comparison.sizes.tolist(), strict=True)
            ),
            "mean_p_value": comparison.mean_p_value,
            "covariance_p_value": comparison.covariance_p_value,
        }
    if findings.is_sampled:
        summary["n_sampled"] = len(findings.reading.curves)
    return summary | {
        "warnings": list(findings.warnings),
        "read": findings.description,
        "version": __version__,
    }


def _fit(request: Request, step: Progress) -> tuple[Findings, Iterable[Curves]]:
    def on_batch(number: int, count: int) -> None:
        step(f"Pass {number} over {request.file.name}: {count:,} curves")

    step(f"Reading {request.file.name}")
    options, model = ReadOptions(**request.reading), FPCA(**request.settings)
    reading, *more = islice(read_batches(request.file, options, whole_below=WHOLE_BELOW), 2)
    request = replace(request, group=_group_column(request.group, reading.curves))
    if more:
        del reading, more
        file = LargeFile(request.file, on_batch, **request.reading)
        file.fit(model)
        return Findings(request, file.survey, model, is_sampled=True), file
    curves = reading.curves
    step(f"Fitting {len(curves):,} curves")
    model.fit(curves)
    return Findings(request, Survey(reading, len(curves), curves.n_observations), model), [curves]


def _group_column(name: str | None, curves: Curves) -> str | None:
    """The file's own spelling of the column."""
    if name is None or name in curves.covariates:
        return name
    for column in curves.covariates:
        if fold(column) == fold(name):
            return column
    others = f" The file has {listing(curves.covariates, 12)}." if curves.covariates else ""
    raise ValueError(f"--group {name!r} must be a column with one label for each curve.{others}")


def _examine(findings: Findings, batches: Iterable[Curves], step: Progress) -> Findings:
    model, curves, group = findings.model, findings.reading.curves, findings.request.group

    def optional(what: str, work: Callable[[], Result]) -> Result | None:
        """The components are worth having even where the data allows no more."""
        step(f"Working out the {what}")
        try:
            return work()
        except ValueError as error:
            warnings.warn(f"The report has no {what}. {error}", EigencurvesWarning, stacklevel=2)
            return None

    if group is not None:
        step("Comparing the groups")
        findings = replace(findings, comparison=compare_groups(model, curves, group))
    if isinstance(batches, LargeFile):
        inference = optional("error bars", lambda: batches.inference(model))
    else:
        inference = optional("error bars", lambda: model.inference(curves))
    path = None
    if model.alpha == "auto" and not fit_of(model).noise_free and not findings.is_sampled:
        path = optional("cross-validation curve", lambda: model.smoothing_path(curves))
    unusual = optional("list of unusual curves", lambda: outliers(model, curves))
    return replace(findings, inference=inference, path=path, unusual=unusual)


def _limits(interval: Interval) -> list[list[float | None]]:
    """Pairs of limits, with null for an open end, since JSON has no infinity."""
    pairs = np.column_stack([interval.lower, interval.upper]).tolist()
    return [[limit if np.isfinite(limit) else None for limit in pair] for pair in pairs]
