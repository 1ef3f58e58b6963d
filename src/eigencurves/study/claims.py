"""A claim with its computed verdict, and the table of them."""

import csv
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Literal

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# A claim compares a few numbers at once and the study makes many claims, so chance alone must
# seldom cross this many standard errors.
STANDARD_ERRORS = 4.0


@dataclass(frozen=True)
class Claim:
    """What the paper says, the range that this predicts for a number, and what was measured."""

    claim: str
    predicted: str
    measured: str
    verdict: Literal["holds", "fails"]

    @property
    def holds(self) -> bool:
        return self.verdict == "holds"


# What a check yields: claims, and finished figures, labelled with the stem of their file name.
Findings = Iterator[Claim | Figure]


def between(claim: str, measured: ArrayLike, low: float = -np.inf, high: float = np.inf) -> Claim:
    """The claim that every measured number is within limits."""
    values = np.ravel(measured)
    predicted = f"{low:.3g} to {high:.3g}"
    if np.isinf([low, high]).any():
        predicted = f"at most {high:.3g}" if np.isinf(low) else f"at least {low:.3g}"
    shown = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (values.min(), values.max())))
    is_within = (low <= values) & (values <= high)
    return Claim(claim, predicted, shown, "holds" if is_within.all() else "fails")


def near(claim: str, measured: ArrayLike, predicted: ArrayLike, tolerance: ArrayLike) -> Claim:
    """The claim that each measured number is within its tolerance of its prediction. The table
    shows the one that comes nearest to failing."""
    values, targets, slack = map(np.ravel, np.broadcast_arrays(measured, predicted, tolerance))
    strain = np.abs(values - targets) / slack
    worst = strain.argmax()
    decimals = int(np.fmin(np.fmax(1 - np.floor(np.log10(slack[worst])), 0), 12))
    value, target, margin = (f"{each[worst]:.{decimals}f}" for each in (values, targets, slack))
    return Claim(claim, f"{target} ± {margin}", value, "holds" if strain[worst] <= 1 else "fails")


def write_results(claims: list[Claim], figures: list[Figure], folder: Path) -> None:
    """Write `claims.csv`, the figures, and `claims.md`, which shows both."""
    rows = [[column.name for column in fields(Claim)], *map(astuple, claims)]
    # Spreadsheets need the byte-order mark to read Greek letters.
    with (folder / "claims.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)
    header, *body = ("| " + " | ".join(row) + " |" for row in rows)
    lines = [
        "# Qi and Zhao (2011), checked numerically\n",
        f"{sum(claim.holds for claim in claims)} of {len(claims)} claims hold. Where a row with ± "
        "covers several numbers, it shows the one nearest to failing.\n",
        header,
        "|---|---|---|---|",
        *body,
    ]
    for figure in figures:
        name = str(figure.get_label())
        figure.savefig(folder / f"{name}.png")
        lines.append(f"\n![{name.replace('_', ' ')}]({name}.png)")
    (folder / "claims.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
