"""The map between the user's axis and [0, 1], on which all the numerical work is done."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from eigencurves.base import Array, Penalty
from eigencurves.inputs.forms import Form, Gridded

# A new visit may fall a little outside the fitted range; past this share of it, nothing is known.
OVERHANG = 0.05

AnyForm = TypeVar("AnyForm", bound=Form)


def penalty_order(penalty: Penalty) -> int:
    """The highest derivative in the penalty."""
    return 3 if penalty == "harmonic" else penalty


@dataclass(frozen=True)
class Axis:
    """The domain [start, start + length], which is one period if `periodic`.

    `reach` is the stretch of the unit axis that holds the domain and every fitted measurement. A
    `provisional` domain is just the range of the points, which a fit may narrow.

    Going from the unit axis to this one multiplies eigenvalues by `length`, scores by its square
    root and α by `alpha_scale`, and divides unit-norm components by its square root.
    """

    start: float
    length: float
    periodic: bool = False
    reach: tuple[float, float] = (0.0, 1.0)
    provisional: bool = False

    @property
    def domain(self) -> tuple[float, float]:
        return self.start, self.start + self.length

    def narrowed(self, first: float, last: float) -> "Axis":
        """The final axis whose domain is from `first` to `last`, within this provisional one."""
        length = last - first
        reach = (self.start - first) / length, 1 + (self.length - (last - self.start)) / length
        return Axis(float(first), float(length), reach=reach)

    def unit(self, points: Array) -> Array:
        """Map points to the unit axis, wrapping them or refusing those far outside."""
        unit = (points - self.start) / self.length
        if self.periodic:
            inside = ((unit >= 0) & (unit < 1 - 1e-12)).all()
            # Rounding lets points a whole number of periods apart coincide exactly.
            return unit if inside else np.round(unit % 1.0, 11) % 1.0
        low, high = self.reach
        outside = np.abs(unit - (low + high) / 2) > (0.5 + OVERHANG + 1e-9) * (high - low)
        if outside.any():
            first, last = self.start + self.length * np.array(self.reach)
            raise ValueError(
                f"The point {points[outside].flat[0]:g} lies outside the domain and the fitted "
                f"points, [{first:g}, {last:g}], by more than {OVERHANG:.0%} of their range. "
                "Leave it out, check its units, or fit with a wider `domain`."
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
