"""A fit in a few lines of text."""

import html

import numpy as np

from eigencurves._fitting.fit import Fit
from eigencurves._solver.count import AUTO_SHARE
from eigencurves._solver.noise_profile import FEWEST_POINTS
from eigencurves.inputs.points import point_text

_PENALTIES = {
    1: "slope",
    2: "curvature",
    3: "third derivative",
    4: "fourth derivative",
    "harmonic": "harmonic acceleration",
}
_STOPS: dict[str | None, str] = {
    "share": f"which hold {AUTO_SHARE:.0%} of the noise-free variance; no smaller one stands clear",
    "noise": "since no more can be told from noise",
    "cap": f"the most that are chosen; they hold under {AUTO_SHARE:.0%} of the noise-free variance",
    None: "chosen from the variance and the noise",
}
_KINDS = {"complete": "complete curves", "gappy": "curves with gaps", "sparse": "sparse curves"}


class Summary(str):
    """Text that a prompt or a notebook shows as it prints."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def summarise(fitted: Fit, dated: bool = False) -> Summary:
    """What was fitted and chosen, and what each component explains."""
    first, last = (point_text(end, dated) for end in fitted.points[[0, -1]])
    grid = "" if fitted.noise_free else f" at {len(fitted.points):,} points"
    period = f", with period {fitted.axis.length:g}" if fitted.axis.periodic else ""
    lines = [
        f"Functional PCA of {fitted.n_curves:,.0f} {_KINDS[fitted.diagnostics.kind]}{grid} "
        f"from {first} to {last}{period}",
        *_notes(fitted, dated),
        f"Smoothing:  {_smoothing(fitted)}",
        f"Components: {len(fitted.components.eigenvalues)}, {count_origin(fitted)}",
        f"Noise:      {noise_origin(fitted)}",
        "",
        *_table(fitted),
    ]
    return Summary("\n".join(lines))


def percent(share: float) -> str:
    """A share to one decimal of a percent, or to more if it would round to nothing."""
    return f"{share:.1%}" if share >= 0.001 or share <= 0 else f"{100 * share:.1g}%"


def as_text(label: object) -> str:
    """An id or a group as it was typed: a column of numbers is read as floats."""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def penalty_name(fitted: Fit) -> str:
    """What counts as roughness."""
    return _PENALTIES[fitted.settings.penalty]


def domain_note(fitted: Fit, dated: bool = False) -> str:
    """What the integrals leave out of the measured range, if anything."""
    axis, cuts = fitted.axis, list(fitted.grid.cuts)

    def between(*ends: float) -> str:
        return " to ".join(point_text(axis.start + axis.length * end, dated) for end in ends)

    notes = [f"{between(0, 1)}, of {between(*axis.reach)} in the data"] * (axis.reach != (0, 1))
    stretches = [between(*fitted.grid.path[cut : cut + 2]) for cut in cuts[:3]]
    more = f" and {len(cuts) - 3} more" * (len(cuts) > 3)
    notes += [f"without {', '.join(stretches)}{more}, where nothing was measured"] * bool(cuts)
    return "; ".join(notes)


def _notes(fitted: Fit, dated: bool) -> list[str]:
    domain, copies = domain_note(fitted, dated), fitted.diagnostics.n_duplicates
    notes = [f"Domain:     {domain}"] * bool(domain)
    notes += [f"Duplicates: {copies:,} left out, as exact copies of another record"] * bool(copies)
    if wrong := fitted.diagnostics.wrong.count:
        notes.append(f"Left out:   {wrong:,} impossible value{'s' * (wrong > 1)}")
    if discounted := fitted.diagnostics.n_discounted:
        notes.append(f"Discounted: {discounted:,} more, as unlike the others")
    return notes + ["Iteration:  stopped before it converged"] * (not fitted.diagnostics.converged)


def _smoothing(fitted: Fit) -> str:
    chosen = isinstance(fitted.settings.alpha, str)
    if fitted.noise_free and not np.any(fitted.alpha):
        return f"of the {penalty_name(fitted)}, chosen by the likelihood"
    amount = "one α a component" if np.ndim(fitted.alpha) else f"α = {fitted.alpha:.3g}"
    origin = "chosen by cross-validation" if chosen else "as given"
    return f"{amount} on the {penalty_name(fitted)}, {origin}"


def count_origin(fitted: Fit) -> str:
    """Why there are so many components, as a phrase."""
    if isinstance(wanted := fitted.settings.wanted, int):
        return "as given"
    if wanted is not None:
        return f"to hold {100 * wanted:g}% of the noise-free variance"
    return _STOPS[fitted.diagnostics.stop]


def noise_origin(fitted: Fit) -> str:
    """The level of the noise and where it came from, as a phrase."""
    deviation = f"standard deviation {np.sqrt(fitted.noise_variance):.3g}"
    if fitted.settings.noise is not None:
        return f"{deviation}, as given"
    if len(fitted.grid.points) < FEWEST_POINTS and fitted.noise_variance == 0:
        return f"cannot be told from the curves on {len(fitted.grid.points)} points"
    return f"{deviation}, estimated"


def _table(fitted: Fit) -> list[str]:
    shares = fitted.components.explained / fitted.total_variance
    eigenvalues = fitted.components.eigenvalues * fitted.axis.length
    columns = {
        "Component": [str(k + 1) for k in range(len(shares))],
        "Eigenvalue": [f"{value:.4g}" for value in eigenvalues],
        "Explained": [percent(share) for share in shares],
        "Cumulative": [percent(share) for share in shares.cumsum()],
    }
    if np.ndim(fitted.alpha):
        columns["α"] = [f"{alpha:.3g}" for alpha in np.ravel(fitted.alpha)]
    rows = [columns.keys(), *zip(*columns.values(), strict=True)]
    return ["  ".join(f"{cell:>10}" for cell in row) for row in rows]
