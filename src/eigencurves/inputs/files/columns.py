"""A table's columns: what their first cells are like, and the roles that they are given."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eigencurves.base import Array
from eigencurves.inputs.files import words
from eigencurves.inputs.files.dates import is_time
from eigencurves.inputs.files.labels import Series
from eigencurves.inputs.files.numbers import is_gap, is_number, numbers_among
from eigencurves.inputs.points import listing

# A column's kind is judged from this many of its cells.
SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Column:
    """The column at `place`, with its `label` and its first `cells`."""

    place: int
    label: str
    cells: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.label or f"column {self.place + 1}"

    def __str__(self) -> str:
        return self.name

    def suggests(self, vocabulary: Set[str]) -> bool:
        return words.suggests(self.label, vocabulary)

    @property
    def is_unused(self) -> bool:
        return not self.label and not any(self.cells)

    @property
    def is_row_index(self) -> bool:
        """Whether these are the row numbers that pandas and R write beside a table."""
        is_placed = bool(self.label) or self.place == 0
        return is_placed and words.is_index(self.label) and all(map(str.isdigit, self.filled))

    @cached_property
    def has_fractions(self) -> bool:
        some = numbers_among(self.filled[:20])
        return self.is_numeric and bool((some % 1).any() or (self.numbers % 1).any())

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not is_gap(cell)]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers, so that the others are mistakes."""
        sample = self.filled[:SAMPLE]
        return bool(sample) and 2 * sum(map(is_number, sample)) >= len(sample)

    @cached_property
    def is_time(self) -> bool:
        """Whether most cells are dates or times of day."""
        sample = self.filled[:20]
        return 2 * sum(map(is_time, sample)) > len(sample)

    @cached_property
    def is_distinct(self) -> bool:
        return 0 < len(set(self.filled)) == len(self.filled)

    @cached_property
    def numbers(self) -> Array:
        """The cells that are numbers, good enough to compare."""
        return numbers_among(self.filled)

    @property
    def counts_rows(self) -> bool:
        """Whether the cells run 0, 1, 2, … or 1, 2, 3, …"""
        return self.is_numeric and is_count(self.numbers)


@dataclass(frozen=True, eq=False)
class Header:
    """A table's `columns`, whose data begins at row index `start`."""

    columns: list[Column]
    start: int

    def all_named(self, names: str | Sequence[str] | None) -> list[Column]:
        """The columns of an option that takes one name or several."""
        listed = [names] if isinstance(names, str) else names or ()
        return list(dict.fromkeys(map(self.named, listed)))

    def named(self, name: str) -> Column:
        """The column that an option names, by its label in any case or as `column 3`."""
        found = [column for column in self.columns if column.label == name] or [
            column
            for column in self.columns
            if words.fold(str(name)) in (words.fold(column.label), f"column {column.place + 1}")
        ]
        if len(found) > 1:
            raise ValueError(f"Several columns are called {name!r}. Give each its own name.")
        if not found:
            names = listing(self.columns, 12)
            raise ValueError(f"There is no column {name!r}. The file has {names}.")
        return found[0]


@dataclass(frozen=True, eq=False)
class Plan:
    """How to read a table whose `layout` is "wide", "long" or "columns" (a curve a column).

    The points are the header's `grid` in a wide table, and the cells of `point` in the others.
    `carried` columns become covariates where they can, which the `required` among them must.
    """

    layout: str
    values: list[Column]
    ids: list[Column] = field(default_factory=list)
    point: Column | None = None
    grid: Series | None = None
    carried: list[Column] = field(default_factory=list)
    required: list[Column] = field(default_factory=list)
    ignored: list[Column] = field(default_factory=list)

    @property
    def covariates(self) -> dict[str, Column]:
        """The carried columns, each under a name of its own."""
        named: dict[str, Column] = {}
        for each in self.carried:
            named[f"{each.name} {each.place + 1}" if each.name in named else each.name] = each
        return named


def is_count(numbers: Array) -> bool:
    return len(numbers) > 0 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def is_monotone(numbers: Array) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())
