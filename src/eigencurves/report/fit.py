"""The sections on the fit: what was read, what was chosen, and each component."""

import numpy as np

from eigencurves import plot
from eigencurves._inference.bands import converted
from eigencurves._solver.count import AUTO_MOST
from eigencurves._solver.noise_profile import FEWEST_POINTS
from eigencurves._solver.ties import is_noise
from eigencurves.base import Array, Interval
from eigencurves.datasets import EL_NINO_FILE
from eigencurves.estimators._fpca import FPCA, fit_of
from eigencurves.estimators._summary import count_origin, domain_note, penalty_name, percent
from eigencurves.report import words
from eigencurves.report.findings import Findings
from eigencurves.report.layout import Section

_MULTIPLES = (2, 5, 10, 20, 50, 100, 200, 500)
_ROUTES = {
    "complete": "",
    "gappy": "The gaps were allowed for by estimating what the other curves and the rest of each "
    "curve say about them. No curve was dropped.",
    "sparse": "Each curve has too few measurements to stand alone, so the mean and the patterns "
    "were estimated from all of them together. Shares of variance leave the noise out.",
}
_EL_NINO = (
    "Each curve is one year of monthly temperatures in the Pacific off Peru and Ecuador (the Niño "
    "1+2 region), from ERSST v3b by NOAA's National Weather Service."
)


def read(findings: Findings) -> Section:
    model, curves = findings.model, findings.curves
    kind, domain = fit_of(model).diagnostics.kind, domain_note(fit_of(model), curves.dated)
    sampled = (
        "The file was too large to hold in memory. The components, their shares and scores.csv "
        "come from all of its curves. The error bars, the pictures of curves and scores, the "
        f"groups and the unusual curves come from a random sample of {len(curves):,}, so the error "
        "bars are wider than they need be and other unusual curves may exist."
    )
    most = findings.curves_drawn
    shown = "The curves" if len(curves) <= most else f"{most} of the curves"
    paragraphs = [
        _EL_NINO if findings.request.file == EL_NINO_FILE else "",
        findings.description,
        _ROUTES[kind],
        f"The components describe the axis {'from ' * domain[:1].isdigit()}{domain}."
        * bool(domain),
        sampled if findings.is_sampled else "",
    ]
    section, labels = Section("What was read", paragraphs), findings.axis_labels
    with section.picture(f"{shown} as measured, and their mean in black.", **labels) as ax:
        plot.curves(model, curves, most=most, ax=ax)
    if kind == "complete":
        caption = "The same less the mean: the differences that the components describe."
        with section.picture(caption, **labels) as ax:
            plot.curves(model, curves, most=most, centred=True, ax=ax)
        return section
    counts = curves.form.counts
    partial = counts[counts < counts.max()] if kind == "gappy" else counts
    typical = np.median(partial) if len(partial) else counts[0]
    caption = (
        "One curve, estimated from its measurements (dots). The dark band holds the curve and the "
        "light band a new measurement, each with 95% probability."
    )
    with section.picture(caption, **labels) as ax:
        plot.reconstruction(model, curves[int(np.abs(counts - typical).argmin())], ax=ax)
    return section


def chosen(findings: Findings) -> Section:
    model, inference = findings.model, findings.inference
    paragraphs = [_why_count(model), _why_smoothing(model), _noise(model), _bulk(findings)]
    section = Section("What was chosen, and why", paragraphs, _table(findings))
    caption = "The share of each component" + (", with its 95% interval." if inference else ".")
    with section.picture(caption) as ax:
        plot.scree(model, inference, ax=ax)
    if findings.path is not None:
        caption = (
            "How far the components miss a curve that was left out, from little smoothing to "
            "much. Lower is better."
        )
        with section.picture(caption) as ax:
            plot.cross_validation(model, findings.path, ax=ax)
    return section


def components(findings: Findings) -> Section:
    count = findings.model.n_components_
    paragraphs = [
        "A component is a pattern by which curves differ from the mean. Each curve has a score on "
        "it, which says how much of the pattern that curve shows. Which direction counts as high "
        "is a convention.",
        f"The first {AUTO_MOST} are shown; components.csv has all {count}." * (count > AUTO_MOST),
    ]
    parts = [_component(findings, k) for k in range(min(count, AUTO_MOST))]
    return Section("The components", paragraphs, parts=parts)


def _component(findings: Findings, k: int) -> Section:
    model, inference, curves = findings.model, findings.inference, findings.curves
    fit = fit_of(model)
    inside = ~fit.is_outside(fit.axis.unit(model.points_))
    points, shape = model.points_[inside], model.components_[k, inside]
    share = percent(model.explained_variance_ratio_[k])
    sure, caption = "", "The component itself."
    if inference is not None:
        sure = (
            f"With 95% confidence it explains {_range(inference.explained_variance_ratio, k)}. "
            + words.certainty(points, converted(inference.pointwise, lambda at: at[k, inside]))
        )
        sure += words.rivals(findings.ties, k)
        caption += " The dark band holds at each point, the light band for the whole curve (95%)."
    if is_noise(k, fit.diagnostics.distinct):
        sure = f"It cannot be told from noise. {sure}".rstrip()
    lowest, highest = curves.ids[[findings.scores[:, k].argmin(), findings.scores[:, k].argmax()]]
    extremes = (
        f" {'In the sample, the' if findings.is_sampled else 'The'} highest score is that of "
        f"{words.name(highest)}, and the lowest that of {words.name(lowest)}."
    )
    story = words.shape(points, shape, curves.dated) + extremes
    section = Section(f"Component {k + 1}: {share} of the variance", [story, sure])
    labels = findings.axis_labels | {"title": ""}
    multiple = _visible_multiple(model.mean_[inside], np.sqrt(model.explained_variance_[k]) * shape)
    ending = "." if multiple == _MULTIPLES[0] else ", exaggerated so that they show."
    modes = f"The mean, and curves with a high score (solid) and a low one (dashed){ending}"
    with section.picture(modes, **labels) as ax:
        plot.modes(model, which=k + 1, multiple=multiple, axes=ax)
    with section.picture(caption, **labels | {"ylabel": None}) as ax:
        plot.components(model, inference, which=k + 1, axes=ax)
    return section


def _visible_multiple(mean: Array, deviation: Array) -> int:
    """How many standard deviations it takes to part a curve from the mean in a small picture."""
    reach = np.sqrt(np.abs(deviation).max() * np.abs(deviation).mean())
    visible = (each for each in _MULTIPLES if each * reach >= 0.03 * np.ptp(mean))
    return next(visible, _MULTIPLES[-1])


def _why_count(model: FPCA) -> str:
    count, wanted = model.n_components_, model.n_components
    kept = f"{words.counted(count, 'component')} {'was' if count == 1 else 'were'} kept"
    if isinstance(wanted, int):
        return f"{kept}, as you asked."
    if isinstance(wanted, float):
        return f"{kept}: the fewest that hold {100 * wanted:g}% of the variance that is not noise."
    return f"{kept}, {count_origin(fit_of(model))}. Use --components for another number."


def _why_smoothing(model: FPCA) -> str:
    penalty = f"The components were smoothed by a penalty on their {penalty_name(fit_of(model))}."
    cycle = f" They repeat with a period of {model.period:g}." if model.period else ""
    if fit_of(model).noise_free and not np.any(model.alpha_):
        return f"{penalty} Its strength was chosen to make the measurements most likely.{cycle}"
    if not isinstance(model.alpha, str):
        if not np.any(model.alpha_):
            return f"The components were not smoothed, as you asked.{cycle}"
        return f"{penalty} You set its strength, α = {model.alpha_:.3g}.{cycle}"
    strength = "for each component" if model.alpha == "each" else f"α = {model.alpha_:.3g}"
    return (
        f"{penalty} Its strength, {strength}, was chosen by cross-validation, so that the "
        f"components best describe a curve that was left out of the fit.{cycle}"
    )


def _noise(model: FPCA) -> str:
    deviation = f"a standard deviation of {np.sqrt(model.noise_variance_):.3g}"
    if model.noise != "auto":
        return f"You set the noise in one measurement to {deviation}."
    if model.noise_variance_ == 0:
        is_short = len(model.points_) < FEWEST_POINTS
        return (
            "Noise cannot be told from the curves on so few points."
            if is_short
            else "No measurement noise was found."
        )
    return f"The noise in one measurement was estimated to have {deviation}, on average."


def _bulk(findings: Findings) -> str:
    if not findings.model.robust:
        return ""
    weights, asked = findings.model.curve_weights_, "You asked for a robust fit"
    rows = np.argsort(weights, kind="stable")[: fit_of(findings.model).diagnostics.n_discounted]
    if not len(rows):
        return f"{asked}, but no curve was so unlike the others as to lose half its weight."
    return (
        f"{asked}, which gave under half the usual weight to {words.counted(len(rows), 'curve')} "
        f"unlike the others: {words.named(findings.curves.ids[rows])}. The mean, the components "
        "and their shares describe the rest. Every curve has its scores and weight in scores.csv."
    )


def _table(findings: Findings) -> list[list[str]]:
    model, inference = findings.model, findings.inference
    shares, rows = model.explained_variance_ratio_, range(model.n_components_)
    columns = [["No.", *(str(k + 1) for k in rows)], ["Explains", *map(percent, shares)]]
    if inference is not None:
        interval = inference.explained_variance_ratio
        columns.append(["95% interval", *(_range(interval, k) for k in rows)])
    columns.append(["Total", *map(percent, shares.cumsum())])
    columns.append(["Eigenvalue", *(f"{value:.4g}" for value in model.eigenvalues_)])
    if np.ndim(model.alpha_):
        columns.append(["α", *(f"{alpha:.3g}" for alpha in np.ravel(model.alpha_))])
    return [list(row) for row in zip(*columns, strict=True)]


def _range(shares: Interval, k: int) -> str:
    return f"{percent(shares.lower[k]).removesuffix('%')}–{percent(shares.upper[k])}"
