"""Numbers and shapes in plain words."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves._outliers.distances import Outliers
from eigencurves._solver.ties import Pairs, Ties
from eigencurves.base import Array, Interval
from eigencurves.estimators._summary import as_text
from eigencurves.inputs.points import point_text

# A stretch with less than this share of a component's square is not worth a mention.
_MINOR = 0.03
_MOST_STRETCHES = 4
_LONGEST_NAME = 80
_MOST_NAMED = 10


def counted(count: float, noun: str) -> str:
    """Such as "1 curve" or "1,200 curves"."""
    return f"{count:,.0f} {noun}{'s' * (count != 1)}"


def joined(items: Iterable[object]) -> str:
    """Such as "a, b and c"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def shape(points: Array, component: Array, dated: bool) -> str:
    """Where a curve with a high score on a `component` (m,) lies, relative to the mean."""
    # Points are rounded to about a hundredth of their range.
    digits = max(int(np.ceil(2 - np.log10(points[-1] - points[0]) - 0.31)), 0)

    def at(index: int | np.intp) -> str:
        return point_text(round(float(points[index]), digits) + 0.0, dated)

    def side(index: int | np.intp) -> str:
        return "above" if component[index] > 0 else "below"

    energy = component**2 * np.gradient(points)
    runs = np.split(np.arange(len(points)), np.flatnonzero(np.diff(component > 0)) + 1)
    major = [run for run in runs if energy[run].sum() >= _MINOR * energy.sum()]
    peak = np.abs(component).argmax()
    if len(runs) == 1:
        story = f"lies {side(peak)} the mean throughout"
    elif 0 < len(major) <= _MOST_STRETCHES:
        stretches: dict[str, list[str]] = {}
        for run in major:
            first, last = at(run[0]), at(run[-1])
            where = f"at {first}" if first == last else f"from {first} to {last}"
            stretches.setdefault(side(run[0]), []).append(where)
        story = "lies " + ", and ".join(
            f"{which} the mean {joined(wheres)}" for which, wheres in stretches.items()
        )
    else:
        story = f"crosses the mean {len(runs) - 1} times"
    return (
        f"A curve with a high score {story}. It is furthest {side(peak)} near {at(peak)}. "
        "A low score means the opposite."
    )


def certainty(points: Array, band: Interval) -> str:
    """How well the pointwise `band` fixes a component."""
    steps = np.gradient(points)
    margins = (band.upper - band.lower) / 2
    ratio = np.sqrt((margins**2 @ steps) / (band.estimate**2 @ steps))
    if ratio < 1 / 3:
        verdict = "is well determined"
    elif ratio < 2 / 3:
        verdict = "is known in outline, but not in detail"
    else:
        verdict = "is poorly determined"
    size = "under 1%" if ratio < 0.01 else f"{ratio:.0%}" if ratio <= 1 else "over 100%"
    return f"Its shape {verdict}: the margin of error is typically {size} of its size."


def rivals(ties: Ties, k: int) -> str:
    """Which neighbours the component `k`, from 0, may be a blend with, and why."""

    def neighbours(runs: Pairs) -> str:
        found = [j + 1 for j in (k - 1, k + 1) for a, b in runs if a <= min(j, k) < max(j, k) <= b]
        return f"component{'s' * (len(found) > 1)} {joined(found)}" if found else ""

    reasons = []
    if names := neighbours(ties.equal):
        reasons.append(f"its eigenvalue is close to that of {names}")
    if names := neighbours(ties.unresolved):
        reasons.append(f"there are too few curves to separate it from {names}")
    if neighbours(ties.edge):
        reasons.append("it cannot be told from the first component left out")
    return f" It may be a blend: {', and '.join(reasons)}." if reasons else ""


def gross_errors(found: Outliers) -> str:
    """The warning on curves that have spoilt the fit."""
    count = found.n_set_aside
    worst_first = found.rows[found.set_aside[found.rows]]
    return (
        f"The components and scores are distorted by {counted(count, 'curve')} far from all the "
        f"others: {named(found.ids[worst_first])}. Look for a typing error, other units or a code "
        "such as -999 for a missing value. Correct it or empty the cell and fit again, or add "
        "--robust."
    )


def named(ids: NDArray[Any]) -> str:
    """The first few of some `ids`, and how many more there are."""
    rest = len(ids) - _MOST_NAMED
    return joined([*map(name, ids[:_MOST_NAMED]), *[f"{rest:,} more"] * (rest > 0)])


def name(text: object) -> str:
    """An id or a label in quotation marks, cut to a length that fits a sentence."""
    return f"“{short(text)}”"


def short(text: object) -> str:
    """A user's text, cut to a length that fits a table."""
    whole = as_text(text)
    return whole if len(whole) <= _LONGEST_NAME else whole[: _LONGEST_NAME - 1] + "…"
