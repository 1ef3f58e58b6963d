"""The sections on single curves: their scores, their groups, and those that stand out."""

import numpy as np
from matplotlib.axes import Axes

from eigencurves import plot
from eigencurves.base import Indices
from eigencurves.estimators._fpca import fit_of
from eigencurves.plot import style
from eigencurves.plot.analysis import group_differences, group_means
from eigencurves.report import words
from eigencurves.report.findings import Findings
from eigencurves.report.layout import Section

_MOST_LISTED = 20
_MOST_DRAWN = 4
_DOTTED_BELOW = 12
_REASONS = {"score": "extreme scores", "residual": "unusual shape", "peak": "a spike"}


def scores(findings: Findings) -> Section:
    model, group = findings.model, findings.request.group
    paragraph = (
        "Curves that are alike have scores that are close. The scores of every curve are in "
        "scores.csv, for use in a test, a regression or a clustering."
    )
    section = Section("The scores", [paragraph])
    marked = f", marked by {words.name(group)}" if group else ""
    for second in (2, 3) if model.n_components_ > 2 else (2,):
        with section.picture(f"One dot a curve{marked}.") as ax:
            plot.scores(model, findings.curves, group, which=(1, second), ax=ax)
    return section


def groups(findings: Findings) -> Section | None:
    found = findings.comparison
    if found is None:
        return None

    def verdict(what: str, p: float) -> str:
        how = "more than chance would" if p < 0.05 else "no more than chance could"
        return f"{what} differ by {how} explain (p = {p:.2g})."

    paragraphs = [
        f"{verdict('The mean curves of the groups', found.mean_p_value)} "
        + verdict("The ways in which curves vary within a group", found.covariance_p_value),
        "Both tests shuffle the labels 999 times, so p is at least 0.001. They take the curves to "
        "be independent, which several curves of one subject are not.",
        "The tests and the group means count every curve, also those that the fit discounted."
        * (fit_of(findings.model).diagnostics.n_discounted > 0),
        f"Left out for want of a label: {words.counted(found.n_unlabelled, 'curve')}."
        * (found.n_unlabelled > 0),
    ]
    sizes = zip(found.labels[:_MOST_LISTED], found.sizes, strict=False)
    table = [["Group", "Curves"], *([words.short(label), f"{size:,}"] for label, size in sizes)]
    if len(found.labels) > _MOST_LISTED:
        others = f"{len(found.labels) - _MOST_LISTED:,} more"
        table.append([others, f"{found.sizes[_MOST_LISTED:].sum():,}"])
    section = Section(f"Groups by {words.name(findings.request.group)}", paragraphs, table)
    with section.picture("The mean of each group.", **findings.axis_labels) as ax:
        group_means(found, ax)
    caption = (
        "Where a band leaves the zero line, that group differs from the first (95%, for the whole "
        "curve at once)."
    )
    with section.picture(caption, **findings.axis_labels) as ax:
        group_differences(found, ax)
    return section


def unusual(findings: Findings) -> Section | None:
    found = findings.unusual
    if found is None:
        return None
    rows, total = found.rows, len(found.ids)
    if not len(rows):
        return Section("Unusual curves", [f"None of the {total:,} curves stands out."])
    expected = (1 - found.level) * total
    chance = f"about {expected:,.0f}" if expected >= 1 else "one or none"
    fate = "None was left out of the analysis."
    if findings.model.robust:
        discounted = (findings.model.curve_weights_[rows] < 0.5).sum()
        fate = f"The robust fit discounted {discounted:,} of them."
    paragraphs = [
        f"{len(rows):,} of {total:,} curves stand{'s' * (len(rows) == 1)} out, where chance alone "
        f"would give {chance}. Check them for errors. {fate}",
        "The distances here are from a second fit, without the "
        f"{words.counted(found.n_set_aside, 'curve')} in the warning above."
        * (found.n_set_aside > 0),
        f"These are the {_MOST_LISTED} most unusual." * (len(rows) > _MOST_LISTED),
    ]
    severity, listed = found.severity, rows[:_MOST_LISTED]
    table = [["Curve", "Why", "Times the limit"]]
    for row in listed:
        why = ", ".join(_REASONS[reason] for reason in found.reasons(row))
        table.append([words.short(found.ids[row]), why, f"{severity[row]:,.1f}"])
    section = Section("Unusual curves", paragraphs, table)
    caption = (
        "Curves to the right have extreme scores, and curves at the top a shape that the "
        "components miss. The dashed lines are the limits."
    )
    with section.picture(caption) as ax:
        plot.outlier_map(found, ax=ax)
    caption = "The most unusual curves, less the mean, among others."
    with section.picture(caption, **findings.axis_labels) as ax:
        _stand_out(findings, rows[:_MOST_DRAWN], ax)
    return section


def _stand_out(findings: Findings, rows: Indices, ax: Axes) -> None:
    model, curves = findings.model, findings.curves
    plot.curves(model, curves, most=findings.curves_drawn // 2 + 1, centred=True, ax=ax)
    ax.collections[0].set(color=style.GREY, alpha=0.2)
    for place, row in enumerate(rows):
        visits = curves.form.take(np.array([row])).to_visits()
        centred = visits.values - fit_of(model).mean_at(visits.points)
        line = ".-" if len(visits.points) < _DOTTED_BELOW else "-"
        label = style.plain(curves.ids[row])
        ax.plot(visits.points, centred, line, color=style.colour(place), linewidth=1.2, label=label)
    style.legend(ax, frameon=True, edgecolor="none")
