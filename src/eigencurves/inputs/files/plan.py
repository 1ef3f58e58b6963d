"""The roles of a table's columns."""

from dataclasses import dataclass, field

from eigencurves.inputs.files.header import Column
from eigencurves.inputs.files.labels import Series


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
