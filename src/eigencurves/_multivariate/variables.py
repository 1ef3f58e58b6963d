"""The variables in an input of several, and the settings that each of them gets."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from eigencurves.base import Indices
from eigencurves.estimators._validation import as_matrix
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.forms import Form, Visits, require_measurements
from eigencurves.inputs.points import listing
from eigencurves.inputs.subjects import on_common_grid

Name = str | int


@dataclass(frozen=True, eq=False)
class Measured:
    """The curves of one variable, which belong to the subjects in `rows`."""

    form: Form
    rows: Indices


def has_variables(X: Any) -> bool:
    """Whether `X` is stacked `Curves` or an array of shape (curves, points, variables)."""
    if isinstance(X, Curves):
        return bool(X.variables)
    return getattr(X, "ndim", None) == 3


def layers(X: Any, names: Sequence[Name] | None = None) -> dict[Name, Any]:
    """Each variable of such an `X`, as `Curves` or a matrix. An array's are numbered from 0, or
    take the fitted `names` in order."""
    if isinstance(X, Curves):
        if names is not None and (unknown := [name for name in X.variables if name not in names]):
            raise ValueError(
                f"The variables {listing(unknown)} were not fitted. Stack only {listing(names)}."
            )
        return dict(X.variables.items())
    if X.shape[2] == 0 or (names is not None and X.shape[2] != len(names)):
        raise ValueError(
            f"X has {X.shape[2]} variables along its last axis, but needs "
            f"{len(names) if names else 'at least 1'}. Use NaN for a variable that a subject lacks."
        )
    return {name: as_matrix(X[:, :, v]) for v, name in enumerate(names or range(X.shape[2]))}


def measured(forms: Mapping[Name, Form]) -> dict[Name, Measured]:
    """Leave out of each variable the subjects that lack it. Every subject must have one."""
    counts = {name: np.asarray(form.counts) for name, form in forms.items()}
    require_measurements(next(iter(forms.values())), np.sum(list(counts.values()), axis=0))
    found = {}
    for name, form in forms.items():
        rows = np.flatnonzero(counts[name])
        some: Form = form if len(rows) == len(form) else form.take(rows)
        if some is not form and isinstance(some, Visits):
            # The absent subjects may be all that kept these curves from filling a grid.
            some = on_common_grid(some) or some
        found[name] = Measured(some, rows)
    return found


def require_overlap(curves: Mapping[Name, Measured]) -> None:
    """Refuse variables that are not measured together, since nothing shows how they covary."""
    for first, second in combinations(curves, 2):
        shared = np.intersect1d(curves[first].rows, curves[second].rows, assume_unique=True)
        if len(shared) < 2:
            raise ValueError(
                f"Fewer than 2 subjects have both {first!r} and {second!r}, so the data cannot "
                "show how they covary. Check that their ids match, or fit them apart with FPCA."
            )


def for_each(parameter: str, value: Any, default: Any, names: Sequence[Name]) -> dict[Name, Any]:
    """A setting for every variable, from one `value` for all or a mapping by name."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(names, value)
    if unknown := [name for name in value if name not in names]:
        raise ValueError(
            f"`{parameter}` names {listing(unknown)}, but the variables are {list(names)}. "
            "Use those as its keys."
        )
    return {name: value.get(name, default) for name in names}


@contextmanager
def naming(name: Name, among: int) -> Iterator[None]:
    """Say which variable an error is about, if it is one `among` several."""
    try:
        yield
    except ValueError as error:
        if among == 1:
            raise
        raise ValueError(f"Variable {name!r}: {error}") from error
