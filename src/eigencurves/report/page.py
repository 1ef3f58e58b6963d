"""The report as one page of HTML."""

from importlib.resources import files

import jinja2

from eigencurves import __version__
from eigencurves.datasets import EL_NINO_FILE
from eigencurves.estimators._fpca import fit_of
from eigencurves.estimators._summary import percent
from eigencurves.report import curves, fit
from eigencurves.report.findings import Findings
from eigencurves.report.recipe import recipe
from eigencurves.report.words import counted

_SECTIONS = (fit.read, fit.chosen, fit.components, curves.scores, curves.groups, curves.unusual)


def render(findings: Findings) -> str:
    """The whole page, which needs no other file and no network."""
    file, model = findings.request.file, findings.model
    count, shares = model.n_components_, model.explained_variance_ratio_
    discounted = fit_of(model).diagnostics.n_discounted
    without = f", apart from {discounted:,} unlike the others" * (discounted > 0)
    lead = (
        f"{counted(count, 'pattern')} of variation explain{'s' * (count == 1)} "
        f"{percent(shares.sum())} of the differences between these "
        f"{counted(findings.survey.n_curves, 'curve')}{without}."
    )
    if count > 1:
        lead += f" The first alone explains {percent(shares[0])}."
    template = files(__package__).joinpath("template.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title="El Niño: sea surface temperature" if file == EL_NINO_FILE else file.name,
        lead=lead,
        warnings=findings.warnings,
        sections=filter(None, (section(findings) for section in _SECTIONS)),
        version=__version__,
        recipe=recipe(findings),
    )
