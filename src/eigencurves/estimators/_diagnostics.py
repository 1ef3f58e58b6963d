"""The warnings that an estimator gives of its fit."""

import warnings

from eigencurves._fitting.fit import Fit
from eigencurves._solver.ties import Pairs, Ties, exact_ties
from eigencurves.base import (
    ConvergenceWarning,
    ResolutionWarning,
    TiedEigenvaluesWarning,
    WrongCellWarning,
)
from eigencurves.inputs.forms import Form, curve_name
from eigencurves.inputs.points import point_text

_MOST_RUNS = 2


def warn_of_fit(fit: Fit) -> None:
    """For a fit whose components are shown."""
    warn_unless(fit.diagnostics.converged, stacklevel=4)
    if (rough := fit.diagnostics.rough) is not None:
        warnings.warn(
            "Cross-validation ended at the rough limit of the resolution: component "
            f"{rough + 1} changes as fast as the grid or the basis can show, so finer detail may "
            "be missing. Check the order of the points, record the curves more finely, or fix "
            "`alpha`.",
            ResolutionWarning,
            stacklevel=3,
        )
    if not fit.noise_free:
        pairs = exact_ties(fit.components.eigenvalues, fit.n_curves)
        warn_of_ties(ties_of(fit, pairs), stacklevel=4)


def warn_of_cells(
    fit: Fit, form: Form | None, dated: bool, stacklevel: int = 3, variable: str = ""
) -> None:
    """Name the worst of the wrong cells, by the ids of the fitted `form` or else by row."""
    if not (count := fit.diagnostics.wrong.count):
        return
    named = [
        f"{value:g} at {point_text(fit.axis.start + fit.axis.length * point, dated)} in "
        f"{curve_name(form, int(row))}"
        for row, point, value, _ in fit.diagnostics.wrong.worst
    ]
    more = f"; and {count - len(named):,} more" * (count > len(named))
    subject = "One value is" if count == 1 else f"{count:,} values are"
    warnings.warn(
        f"{variable}{subject} impossibly far from the rest of the curve, and had no part in the "
        f"fit: {'; '.join(named)}{more}. Correct such values or leave them empty. If they are "
        "real, `noise=0` takes curves on a grid as they are.",
        WrongCellWarning,
        stacklevel=stacklevel,
    )


def warn_unless(converged: bool, stacklevel: int = 3) -> None:
    if not converged:
        warnings.warn(
            "The model of the incomplete curves was still changing when it reached the most "
            "iterations, so small components may be imprecise. Look for gross errors, or fit a "
            "narrower `domain` that more curves cover.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


def ties_of(fit: Fit, pairs: Pairs) -> Ties:
    """What to tell of the tied `pairs` of a fit."""
    return Ties.of(pairs, fit.components.eigenvalues, fit.diagnostics.distinct)


def warn_of_ties(ties: Ties, stacklevel: int = 3) -> None:
    if message := tie_message(ties):
        warnings.warn(message, TiedEigenvaluesWarning, stacklevel=stacklevel)


def tie_message(ties: Ties) -> str:
    """The ties in words, counting components from 1, or nothing if there are none."""
    sentences = []
    if ties.equal:
        first, *others = (
            f"{a + 1} {'and' if b == a + 1 else 'to'} {b + 1}" for a, b in ties.equal[:_MOST_RUNS]
        )
        also = f", as do {'; '.join(others)}" * bool(others)
        sentences.append(f"Components {first} have nearly equal eigenvalues{also}.")
    if ties.unresolved:
        runs = (
            f"component {a + 1} from {b + 1}"
            if b == a + 1
            else f"neighbours among components {a + 1} to {b + 1}"
            for a, b in ties.unresolved[:_MOST_RUNS]
        )
        sentences.append(
            f"There are too few curves to separate {', or '.join(runs)}, although their "
            "eigenvalues differ in this sample."
        )
    sentences += [
        f"Components {a + 1} and {b + 1} cannot be told apart, and {b + 1} was not kept."
        for a, b in ties.edge
    ]
    if not sentences:
        return ""
    if max(len(ties.equal), len(ties.unresolved)) > _MOST_RUNS:
        sentences.append("Some later components are as close.")
    remedies = ", or add curves" * bool(ties.unresolved) + ", or keep one more" * bool(ties.edge)
    return (
        f"{' '.join(sentences)} Another sample could swap or blend such neighbours, and their "
        f"bands may be too narrow. Read them together{remedies}."
    )
