"""A first set of curves that is likely to hold no strangers.

Candidates come from projections, as in Stahel (1981) and Donoho (1982), and are compared as for the
minimum covariance determinant.
"""

import numpy as np

from eigencurves._fitting.robust.sketches import Sketches
from eigencurves.base import Array, Indices

# Strangers that could move a component stand out in the leading directions of all the curves.
_WIDTH = 10
_MOST_DIRECTIONS = 100
_TURNS = 3


def compact_core(sketches: Sketches, count: int, floor: float) -> Indices:
    """About `count` rows. No direction has less than the share `floor` of the variance."""
    coordinates = sketches.coordinates
    centred = coordinates - coordinates.mean(axis=0)
    variances, axes = (each[..., -_WIDTH:] for each in np.linalg.eigh(centred.T @ centred))
    size = np.median(np.square(coordinates - np.median(coordinates, axis=0)).sum(axis=1))
    ridge = floor * size + np.median(sketches.noise) + 1e-12 * variances[-1] + 1e-300
    scales = 1 / np.sqrt(variances / len(centred) + ridge)
    white, ridges = centred @ axes * scales, ridge * scales**2
    directions = _directions(white)
    along = white @ directions.T
    ordered = np.sort(along, axis=0)
    lows, highs = ordered[: len(along) - count + 1], ordered[count - 1 :]
    shortest = (highs - lows).argmin(axis=0), np.arange(len(directions))
    widths = np.sqrt((highs - lows)[shortest] ** 2 / 4 + directions**2 @ ridges)
    offsets = np.abs(along - (highs + lows)[shortest] / 2) / widths
    # One direction parts one kind of stranger from the rest, and all of them part several kinds.
    cores = [smallest(each, count) for each in (offsets.max(axis=1), *offsets.T)]
    volumes = [np.linalg.slogdet(np.cov(white[core].T) + np.diag(ridges))[1] for core in cores]
    return cores[np.argmin(volumes)]


def smallest(values: Array, count: int) -> Indices:
    """The rows of the `count` smallest, and of any that tie with those, so order cannot matter."""
    return np.flatnonzero(values <= np.partition(values, count - 1)[count - 1] * (1 + 1e-9))


def _directions(white: Array) -> Array:
    """Unit rows: the axes, and the directions of some curves, turned towards more skewness.

    A tight cluster swells the covariance until it looks ordinary, but it skews the projection on
    its own direction.
    """
    ranked = np.argsort(np.square(white).sum(axis=1))[::-1]
    turned = white[ranked[:: -(-len(white) // _MOST_DIRECTIONS)]]
    for _ in range(_TURNS):
        turned = np.square(turned @ white.T) @ white
        turned /= np.linalg.norm(turned, axis=1, keepdims=True) + 1e-300
    return np.vstack([np.eye(white.shape[1]), turned[turned.any(axis=1)]])
