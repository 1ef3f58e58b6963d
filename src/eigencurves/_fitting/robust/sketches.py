"""Curves as a few local averages and a level of noise, which is all that judging them needs."""

from dataclasses import dataclass
from math import comb

import numpy as np

from eigencurves.base import Array

# Enough to show a peak of a hundredth of the axis, or 40 waves.
_MOST_BINS = 128
# Differences of this order stop all that is smooth, and fewer points show no noise at all.
_ORDER = 3


@dataclass(frozen=True, eq=False)
class Sketches:
    """The `coordinates` (n, p) of curves, whose squares sum to a mean square, and the variance (n,)
    that each curve's own white `noise` adds to every one of them."""

    coordinates: Array
    noise: Array

    @staticmethod
    def of(rows: Array) -> "Sketches":
        """From what `sketch` gave."""
        return Sketches(rows[:, :-1], rows[:, -1])


def sketch_width(n_points: int) -> int:
    return min(n_points, _MOST_BINS) + 1


def sketch(curves: Array) -> Array:
    """The coordinates and then the noise, (n, width), of `curves` (n, m) without gaps.

    Every point counts alike, however the grid is spaced, so that white noise stays white.
    """
    size = curves.shape[1]
    edges = np.linspace(0, size, sketch_width(size)).round().astype(np.intp)
    coordinates = np.add.reduceat(curves, edges[:-1], axis=1) / np.sqrt(np.diff(edges) * size)
    steps = np.diff(curves, _ORDER)
    noise = np.einsum("nm,nm->n", steps, steps) / comb(2 * _ORDER, _ORDER) / max(size - _ORDER, 1)
    return np.column_stack([coordinates, noise / size])
