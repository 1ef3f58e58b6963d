"""Scalar columns that come with the curves, as terms of a linear model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves.base import Array
from eigencurves.estimators._validation import as_frame
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.points import as_points, listing, points_from_labels
from eigencurves.inputs.subjects import as_column, is_missing

Columns = Mapping[str, NDArray[Any]]


def split_covariates(X: Any, names: Any) -> tuple[Any, Columns]:
    """The curves in `X`, and the covariates in `names`; for None, all that `Curves` carry."""
    if names is None:
        return X, X.covariates if isinstance(X, Curves) else {}
    names = [names] if isinstance(names, str) else list(names)
    frame = as_frame(X)
    held = X.covariates if isinstance(X, Curves) else [] if frame is None else frame.columns
    if lacking := [name for name in names if name not in held]:
        raise ValueError(
            f"X lacks the covariates {listing(lacking)}. Pass a frame with those columns, or "
            "Curves that carry them."
        )
    if frame is None or not names:
        return X, {name: X.covariates[name] for name in names}
    columns = {name: as_column(frame.get_column(name).to_numpy(), name) for name in names}
    return frame.drop(names).to_native(), columns


def refuse_other_columns(curves: Any) -> None:
    """Refuse a frame with names among its points. They may as well be an id or y as covariates."""
    if (frame := as_frame(curves)) is not None:
        try:
            points_from_labels(frame.columns)
        except ValueError as error:
            raise ValueError(
                f"{error} If they are covariates, name them in `covariates`."
            ) from None


class Terms:
    """How covariates become a design matrix: a column of ones, then standardised terms.

    A number or a date is one term. Text has `levels`, and a term for each but the first.
    """

    def __init__(self, columns: Columns, n_curves: int) -> None:
        self.levels = {name: _levels(name, column) for name, column in columns.items()}
        raw = _encode(self.levels, columns, n_curves)
        varies = np.ptp(raw, axis=0) > 0
        self.centres = np.where(varies, raw.mean(axis=0), raw[0])
        self.scales = np.where(varies, raw.std(axis=0), 1.0)

    @property
    def names(self) -> list[str]:
        """The terms, such as "age" and "sex=male"."""
        return [
            term
            for name, levels in self.levels.items()
            for term in ([name] if levels is None else [f"{name}={each}" for each in levels[1:]])
        ]

    def design(self, columns: Columns, n_curves: int) -> Array:
        """The matrix (n, 1 + terms)."""
        standard = (_encode(self.levels, columns, n_curves) - self.centres) / self.scales
        return np.column_stack([np.ones(n_curves), standard])


def _levels(name: str, column: NDArray[Any]) -> list[str] | None:
    if column.dtype.kind != "O" or not any(isinstance(item, str) for item in column):
        return None
    levels = np.unique(column.astype(str)).tolist()
    if len(levels) > max(len(column) / 2, 2):
        raise ValueError(
            f"Covariate {name!r} is text with {len(levels)} different values for {len(column)} "
            "curves. Convert it to numbers, or name the others in `covariates`."
        )
    return levels


def _encode(levels: Mapping[str, list[str] | None], columns: Columns, n_curves: int) -> Array:
    terms: list[Any] = [np.empty((n_curves, 0))]
    for name, known in levels.items():
        column = columns[name]
        if (missing := is_missing(column)).any():
            raise ValueError(
                f"Covariate {name!r} is missing in row {np.argmax(missing)}. Fill it in, drop that "
                "curve, or name the others in `covariates`."
            )
        if known is None:
            terms.append(_numbers(name, column))
            continue
        text = column.astype(str)
        if len(unseen := np.setdiff1d(text, known)):
            raise ValueError(
                f"Covariate {name!r} has the value {listing(unseen)}, which the fit did not see. "
                f"Use one of {listing(known)}."
            )
        terms.append(text[:, None] == np.array(known)[1:])
    return np.column_stack(terms)


def _numbers(name: str, column: NDArray[Any]) -> Array:
    if isinstance(column[0], bool | np.bool_):
        return column.astype(np.float64)
    try:
        return as_points(column)
    except ValueError:
        raise ValueError(
            f"Covariate {name!r} must hold finite numbers or dates throughout. Correct it."
        ) from None
