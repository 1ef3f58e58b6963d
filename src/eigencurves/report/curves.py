"""The sections on single curves: their scores, their groups, and those that stand out."""


from eigencurves import plot
from eigencurves.report import words
from eigencurves.report.findings import Findings
from eigencurves.report.layout import Section, picture

_MOST_LISTED = 20
_REASONS = {"score": "extreme scores", "residual": "unusual shape", "peak": "a spike"}


def scores(findings: Findings) -> Section:
    model, group = findings.model, findings.request.group
    pairs = [(1, 2), (1, 3)][: 1 + (model.n_components_ > 2)]
    marked = f", marked by {words.name(group)}" if group else ""
    pictures = [
        picture(
            f"One dot a curve{marked}.",
            lambda ax, pair=pair: plot.scores(model, findings.curves, group, which=pair, ax=ax),
        )
        for pair in pairs
    ]
    paragraph = (
        "Curves that are alike have scores that are close. The scores of every curve are in "
        "scores.csv, for use in a test, a regression or a clustering."
    )
    return Section("The scores", [paragraph], pictures)


def groups(findings: Findings) -> Section | None:
    found = findings.comparison
    if found is None:
        return None

    def verdict(what: str, p: float) -> str:
        if p < 0.05:
            return f"The groups differ in {what} by more than chance would explain (p = {p:.2g})."
        return f"There is no clear evidence that the groups differ in {what} (p = {p:.2g})."

    paragraphs = [
        verdict("their mean curve", found.mean_p_value)
        + " "
        + verdict("how their curves vary", found.covariance_p_value),
        "Both tests shuffle the labels 999 times, so p is at least 0.001. They take the curves to "
        "be independent, which several curves of one subject are not.",
        f"Left out for want of a label: {words.counted(found.n_unlabelled, 'curve')}."
        * (found.n_unlabelled > 0),
    ]
    sizes = zip(found.labels[:_MOST_LISTED], found.sizes, strict=False)
    table = [["Group", "Curves"], *([words.short(label), f"{size:,}"] for label, size in sizes)]
    if len(found.labels) > _MOST_LISTED:
        others = f"{len(found.labels) - _MOST_LISTED:,} more"
        table.append([others, f"{found.sizes[_MOST_LISTED:].sum():,}"])
    pictures = []
    return Section(f"Groups by {words.name(findings.request.group)}", paragraphs, pictures, table)


def unusual(findings: Findings) -> Section | None:
    found = findings.unusual
    if found is None:
        return None
    rows, total = found.rows, len(found.ids)
    if not len(rows):
        return Section("Unusual curves", [f"None of the {total:,} curves stands out."])
    expected = (1 - found.level) * total
    chance = f"about {expected:,.0f}" if expected >= 1 else "one or none"
    paragraphs = [
        f"{len(rows):,} of {total:,} curves stand{'s' * (len(rows) == 1)} out, where chance alone "
        f"would give {chance}. Check for errors of recording; nothing was left out of the analysis.",
        f"These are the {_MOST_LISTED} most unusual." * (len(rows) > _MOST_LISTED),
    ]
    severity, listed = found.severity, rows[:_MOST_LISTED]
    table = [["Curve", "Why", "Times the limit"]]
    for row in listed:
        why = ", ".join(_REASONS[reason] for reason in found.reasons(row))
        table.append([words.short(found.ids[row]), why, f"{severity[row]:,.1f}"])
    pictures = []
    return Section("Unusual curves", paragraphs, pictures, table)
