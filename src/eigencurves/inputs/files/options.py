"""What a user can say about a file, and how messages ask for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_curves`. Whatever is left out is recognised from the file."""

    layout: str | None = None
    curves_in_columns: bool = False
    id: str | Sequence[str] | None = None
    point: str | None = None
    value: str | None = None
    covariates: str | Sequence[str] = ()
    sheet: str | int | None = None
    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.layout not in (None, "wide", "long"):
            raise ValueError(f"{flag('layout')} must be 'wide' or 'long', not {self.layout!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{flag('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.curves_in_columns and self.layout == "long":
            raise ValueError("A long table has no curves in columns: leave out one of the two.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError(f"{flag('header_row')} counts from 1, or is 0 for no header.")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        defaults = vars(ReadOptions())
        return {name: each for name, each in vars(self).items() if each not in (defaults[name], [])}


class NoCurvesError(ValueError):
    """A table holds nothing that looks like curves."""


def flag(option: str) -> str:
    """An option as both the command line and Python spell it."""
    return f"--{option.replace('_', '-')} ({option}= in Python)"
