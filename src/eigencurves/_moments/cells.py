"""What makes a value impossible, on a grid or among visits, and a tally of such values."""

from dataclasses import dataclass, field

import numpy as np

from eigencurves.base import Array, Indices

# An error under this share of the spread between curves, as from rounding, can do no harm.
SLIGHT = 0.25
# The least and the most that the limit can be, as multiples of the 95th percentile.
_REACHES = (4.0, 32.0)
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class WrongCells:
    """How many were found, and the row, unit point, value and error of the `worst` few, (k, 4)."""

    count: int = 0
    worst: Array = field(default_factory=lambda: np.empty((0, 4)))

    @staticmethod
    def of(rows: Indices, points: Array, values: Array, errors: Array) -> "WrongCells":
        found = WrongCells(len(rows), np.column_stack([rows, points, values, np.abs(errors)]))
        return found + WrongCells()

    def __add__(self, other: "WrongCells") -> "WrongCells":
        both = np.vstack([self.worst, other.worst])
        order = np.argsort(-both[:, 3], kind="stable")
        return WrongCells(self.count + other.count, both[order[:_MOST_NAMED]])


def impossible_size(sizes: Array) -> float:
    """A size far beyond the tail of the others. That tail is carried on as a power law from its
    75th and 95th percentiles, so that skewed values such as rainfall keep their extremes."""
    ordered, limit = np.sort(sizes), np.inf
    for _ in range(2):
        count = int(np.searchsorted(ordered, limit))
        places = np.minimum(np.array([0.75, 0.95]) * count, max(count - _MOST_NAMED, 0))
        lower, upper = ordered[places.astype(np.intp)]
        limit = upper * np.clip((upper / lower) ** 3, *_REACHES)
    return float(limit)


def missing_codes(values: Array, distances: Array) -> Array:
    """Any values, such as −999, that recur exactly, at far greater `distances` from the median
    curve than nine tenths of the others, and with no other value near them."""
    usual = np.quantile(distances, 0.9)
    far, counts = np.unique(values[distances > 10 * usual], return_counts=True)
    if not usual > 0 or not len(codes := far[counts > 1]):
        return np.empty(0)
    ordered = np.r_[-np.inf, np.unique(values), np.inf]
    places = np.searchsorted(ordered, codes)
    apart = np.minimum(ordered[places + 1] - codes, codes - ordered[places - 1])
    return codes[apart > np.abs(codes - np.median(values)) / 2]
