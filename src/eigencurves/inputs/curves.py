"""`Curves`: measurements of several subjects, with everything else that belongs to them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from eigencurves.base import Indices
from eigencurves.inputs import subjects
from eigencurves.inputs.forms import Form, Gridded, curve_name
from eigencurves.inputs.points import listing, point_text, points_and_dated


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """One curve a subject, on a common grid or each at its own points.

    Build it with `from_long`, `from_frame`, `from_lists`, `from_wide` or `stack`. It is indexed
    like an array of shape (n,), so scikit-learn can split it.

    Attributes
    ----------
    ids : (n,) the subjects, in order of first appearance.
    dated : whether the points were dates, which count in days since 1970-01-01.
    covariates : scalar columns by name, each (n,).
    variables : for stacked curves, each variable by name, with the rows of the whole.
    """

    ids: NDArray[Any]
    _recorded: Form | None
    dated: bool = False
    covariates: dict[str, NDArray[Any]] = field(default_factory=dict)
    variables: dict[str, "Curves"] = field(default_factory=dict)

    @classmethod
    def from_long(cls, ids: Any, points: Any, values: Any) -> "Curves":
        """Curves from three columns with one entry a measurement, in any order.

        A NaN value is dropped, but its subject is kept. Exact duplicates count once.
        """
        names, owners = subjects.number_subjects(subjects.as_column(ids, "ids"))
        return cls.from_owners(names, owners, points, values)

    @classmethod
    def from_owners(cls, ids: NDArray[Any], owners: Indices, points: Any, values: Any) -> "Curves":
        """`from_long` for subjects already numbered: measurement i belongs to `ids[owners[i]]`."""
        where, dated = points_and_dated(points)
        measured = subjects.as_numbers(values).astype(np.float64, copy=False)
        if not owners.shape == where.shape == measured.shape:
            raise ValueError(
                "ids, points and values need one entry a measurement, but their shapes are "
                f"{owners.shape}, {where.shape} and {measured.shape}."
            )
        visits = subjects.group_visits(len(ids), owners, where, measured, ids)
        if (infinite := np.isinf(visits.values)).any():
            _refuse_infinity(visits, visits.owners[np.argmax(infinite)])
        return cls(ids, visits, dated)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        id: str = "id",
        point: str = "point",
        value: str = "value",
        covariates: str | Iterable[str] = (),
    ) -> "Curves":
        """Curves from the named columns of a pandas, Polars or Arrow table in long layout.

        Each of `covariates` must have one value a subject.
        """
        table = nw.from_native(frame, eager_only=True)
        carried = [covariates] if isinstance(covariates, str) else list(covariates)
        if unknown := [name for name in (id, point, value, *carried) if name not in table.columns]:
            raise ValueError(
                f"The frame has no column {listing(unknown)}. Set id=, point=, value= and "
                f"covariates= from its columns: {listing(table.columns, 12)}."
            )
        ids, owners = subjects.number_subjects(subjects.as_column(table[id].to_numpy(), id))
        curves = cls.from_owners(ids, owners, table[point].to_numpy(), table[value].to_numpy())
        columns = {name: subjects.as_column(table[name].to_numpy(), name) for name in carried}
        shared = {name: subjects.per_subject(name, columns[name], owners, ids) for name in carried}
        return replace(curves, covariates=shared)

    @classmethod
    def from_lists(cls, points: Sequence[Any], values: Sequence[Any], ids: Any = None) -> "Curves":
        """Curves from one sequence of points and one of values for each subject."""
        try:
            counts, lengths = [len(each) for each in points], [len(each) for each in values]
        except TypeError:
            raise ValueError(
                "from_lists takes one sequence of points and one of values for each curve. Use "
                "from_wide for a common grid, or from_long for flat columns."
            ) from None
        if len(counts) != len(lengths):
            raise ValueError(
                f"There are points for {len(counts)} curves and values for {len(lengths)}."
            )
        if counts != lengths:
            row = int(np.argmax(np.not_equal(counts, lengths)))
            raise ValueError(f"Curve {row} has {counts[row]} points but {lengths[row]} values.")
        owners = np.repeat(np.arange(len(counts)), counts)
        return cls.from_owners(_row_ids(ids, len(counts)), owners, _join(points), _join(values))

    @classmethod
    def from_wide(
        cls, values: Any, points: Any, ids: Any = None, covariates: Mapping[str, Any] | None = None
    ) -> "Curves":
        """Curves from a matrix (n, m) with NaN for gaps, which is kept without a copy."""
        matrix = subjects.as_numbers(values)
        where, dated = points_and_dated(points)
        if matrix.ndim != 2 or matrix.shape[1] != len(where) or not len(where):
            raise ValueError(
                f"Values of shape {matrix.shape} do not match {len(where)} points: give one row "
                "a curve and one column a point."
            )
        names = _row_ids(ids, len(matrix))
        grid = Gridded(where, matrix, None if ids is None else names)
        for block in grid.blocks():
            if (infinite := np.isinf(matrix[block])).any():
                _refuse_infinity(grid, block.start + np.argmax(infinite.any(axis=1)))
        return cls(names, grid, dated).with_covariates(**(covariates or {}))

    @classmethod
    def stack(cls, /, **variables: "Curves") -> "Curves":
        """Join several variables by id. A subject that lacks one has no measurement in it."""
        if not variables or any(not isinstance(v, cls) or v.variables for v in variables.values()):
            raise ValueError("stack takes one Curves a variable, as in stack(hip=hip, knee=knee).")
        every_id = np.concatenate([part.ids.astype(object) for part in variables.values()])
        ids, owners = subjects.number_subjects(every_id)
        if len({part.ids.dtype for part in variables.values()}) == 1:
            ids = ids.astype(next(iter(variables.values())).ids.dtype)
        places = np.split(owners, np.cumsum([len(part) for part in variables.values()])[:-1])
        appearances = np.bincount(owners)
        aligned = {}
        pieces: dict[str, list[tuple[NDArray[Any], Indices]]] = {}
        for (name, part), place in zip(variables.items(), places, strict=True):
            if (repeated := np.bincount(place) > 1).any():
                twice = listing(ids[np.flatnonzero(repeated)])
                raise ValueError(
                    f"{name!r} has several curves for id {twice}, so it cannot be joined."
                )
            if len(variables) > 1 and (appearances[place] == 1).all():
                raise ValueError(
                    f"{name!r} shares no id with the other variables. Its ids start with "
                    f"{part.ids[:3].tolist()}; write them the same way in each."
                )
            rows = np.full(len(ids), -1)
            rows[place] = np.arange(len(part))
            form = subjects.take_rows(part._single, rows, ids)
            form = replace(form, n_duplicates=part._single.n_duplicates)
            aligned[name] = cls(ids, form, part.dated)
            for label, column in part.covariates.items():
                pieces.setdefault(label, []).append((column, place))
        covariates = {label: _merge(label, parts, ids) for label, parts in pieces.items()}
        dated = all(part.dated for part in variables.values())
        return cls(ids, None, dated, covariates, aligned)

    def with_covariates(self, /, **columns: Any) -> "Curves":
        """The same curves with more scalar columns, each (n,) in the order of `ids`."""
        added = {name: subjects.as_column(each, name, len(self)) for name, each in columns.items()}
        return replace(self, covariates=self.covariates | added)

    @cached_property
    def form(self) -> Form:
        """The validated form: `Gridded` for wide data and long data that mostly fills one grid."""
        if isinstance(self._single, Gridded):
            return self._single
        return subjects.on_common_grid(self._single) or self._single

    @cached_property
    def n_observations(self) -> int:
        """The number of measurements, gaps not counted."""
        if self.variables:
            return sum(part.n_observations for part in self.variables.values())
        return int(self._single.counts.sum())

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, key: Any) -> "Curves":
        """Some of the subjects, by position. An integer gives `Curves` of length one."""
        rows = np.arange(len(self))[key].reshape(-1)
        ids = self.ids[rows]
        return Curves(
            ids,
            None if self.variables else subjects.take_rows(self._single, rows, ids),
            self.dated,
            {name: column[rows] for name, column in self.covariates.items()},
            {name: part[rows] for name, part in self.variables.items()},
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        # NumPy would otherwise index ever deeper in search of numbers.
        raise TypeError("Curves is not an array. Pass it to FPCA, whose scores are one.")

    def __repr__(self) -> str:
        parts = [f"{len(self):,} curves, {self.n_observations:,} measurements"]
        if self.variables:
            parts.append(f"of {', '.join(self.variables)}")
        elif len(points := self._single.points):
            first, last = (point_text(end, self.dated) for end in (points.min(), points.max()))
            parts.append(f"from {first} to {last}")
        carried = f"; covariates {listing(self.covariates)}" if self.covariates else ""
        return f"Curves({' '.join(parts)}{carried})"

    @property
    def _single(self) -> Form:
        if self._recorded is None:
            raise ValueError(
                f"These curves stack the variables {listing(self.variables)}, but one is needed "
                "here. Choose it with `.variables[name]`."
            )
        return self._recorded


def _row_ids(ids: Any, n_curves: int) -> NDArray[Any]:
    if ids is None:
        return np.arange(n_curves)
    names = subjects.as_column(ids, "ids", n_curves)
    subjects.refuse_missing_ids(subjects.is_missing(names))
    return names


def _join(pieces: Iterable[Any]) -> NDArray[Any]:
    # An empty list is an array of floats to NumPy, which would not join with dates.
    return np.concatenate([np.asarray(piece) for piece in pieces if len(piece)] or [np.empty(0)])


def _merge(name: str, parts: list[tuple[NDArray[Any], Indices]], ids: NDArray[Any]) -> NDArray[Any]:
    """One covariate for the joined `ids`, from each variable's column and rows."""
    columns, places = (list(each) for each in zip(*parts, strict=True))
    lacking = np.setdiff1d(np.arange(len(ids)), np.concatenate(places))
    if len(lacking):
        columns.append(np.full(len(lacking), np.nan if columns[0].dtype.kind in "fiu" else None))
        places.append(lacking)
    return subjects.per_subject(name, np.concatenate(columns), np.concatenate(places), ids)


def _refuse_infinity(form: Form, row: int) -> NoReturn:
    raise ValueError(
        f"There is an infinite value in {curve_name(form, row)}. Correct it, or mark it as a gap "
        "with NaN."
    )
