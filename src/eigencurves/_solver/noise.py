"""The variance of white measurement noise, from the floor of a spectrum, whose edge is that of
Johnstone (2001)."""

from dataclasses import dataclass

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves.base import Array


@dataclass(frozen=True)
class Noise:
    """The noise `variance` of one measurement, and the standard error of that as a share of it."""

    variance: float
    relative_error: float = 0.0


def noise_edge(freedom: Array, dimension: Array) -> Array:
    """The 99th percentile of the largest eigenvalue of a scatter of unit white noise, by the
    Tracy–Widom law with Johnstone's centre and scale."""
    rows, columns = np.sqrt(freedom), np.sqrt(dimension)
    return (rows + columns) ** 2 + 2.02 * (rows + columns) * np.cbrt(1 / rows + 1 / columns)


def estimate_noise(moments: Moments) -> Noise:
    """Set aside the probes' eigenvalues that white noise could not reach, and average the rest.

    On a coarse grid the probes pick up signal too, but of low rank, so it is set aside.
    """
    size = moments.probes.size
    freedom = float(max(moments.count - 1, 1.0))
    spectrum = np.maximum(moments.probes.eigenvalues(min(size, int(freedom))), 0.0)
    aside = np.arange(len(spectrum), dtype=float)
    cells = (freedom - aside) * (size - aside)
    floors = spectrum[::-1].cumsum()[::-1] / cells
    # The last eigenvalue is its own floor, so one always passes.
    first = np.argmax(spectrum <= floors * noise_edge(freedom - aside, size - aside))
    return Noise(float(floors[first]), float(np.sqrt(2 / cells[first])))
