"""The map between the user's axis and [0, 1], on which all the numerical work is done."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from eigencurves.base import Array, Penalty
from eigencurves.inputs.forms import Form, Gridded

OVERHANG = 0.05

AnyForm = TypeVar("AnyForm", bound=Form)


def penalty_order(penalty: Penalty) -> int:
    """The highest derivative in the penalty."""
    return 3 if penalty == "harmonic" else penalty


@dataclass(frozen=True)
class Axis:
    """The domain [start, start + length], which is one period if `periodic`.

    Going from the unit axis to this one multiplies eigenvalues by `length`, scores by its square
    root and α by `alpha_scale`, and divides unit-norm components by its square root.
    """

    start: float
    length: float
    periodic: bool = False

    def unit(self, points: Array) -> Array:
        """Map points to the unit axis, wrapping them or refusing those far outside."""
        unit = (points - self.start) / self.length
        if self.periodic:
            inside = ((unit >= 0) & (unit < 1 - 1e-12)).all()
            # Rounding lets points a whole number of periods apart coincide exactly.
            return unit if inside else np.round(unit % 1.0, 11) % 1.0
        outside = np.abs(unit - 0.5) > 0.5 + OVERHANG + 1e-9
        if outside.any():
            raise ValueError(
                f"The point {points[outside].flat[0]:g} lies outside the domain "
                f"[{self.start:g}, {self.start + self.length:g}] by more than {OVERHANG:.0%} of "
                "its length. Leave it out, check its units, or fit with a wider `domain`."
            )
        return unit

    def rescale(self, form: AnyForm) -> AnyForm:
        """The same curves on the unit axis. Wrapping may leave a curve's visits out of order."""
        field = "column_points" if isinstance(form, Gridded) else "points"
        moved: dict[str, Any] = {field: self.unit(getattr(form, field))}
        return replace(form, **moved)

    def alpha_scale(self, penalty: Penalty) -> float:
        """An α on this axis over the same α on the unit axis."""
        return self.length ** (2 * penalty_order(penalty))
