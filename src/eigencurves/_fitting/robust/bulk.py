"""The bulk of some sketched curves, and how much weight a curve keeps at its distance from it.

The search starts from the outlyingness of Stahel (1981) and Donoho (1982).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from eigencurves._fitting.robust.cutoffs import tail_limit
from eigencurves._fitting.robust.sketches import Sketches
from eigencurves.base import Array, Indices

# A kind of curve that is commoner than the rest of this share is part of the bulk.
_LEAST_SHARE = 0.7
# No direction counts as having less than this share of the variance, so that a curve is not
# discounted for a detail that could not move a component.
_FLOOR = 0.005
# About one Gaussian curve in a thousand loses any weight.
_LEVEL = 0.999
# The weight falls gradually, to nothing at no less than this multiple of where it starts to fall.
_TAPER = 1.2
_START_WIDTH = 10
_MOST_STEPS = 20
POW = 2/3
POW2 = 0

@dataclass(frozen=True, eq=False)
class Spread:
    """The `centre` (p,) of `count` curves, their `variances` (p,) along the columns of `axes`
    (p, p), and their usual `noise`."""

    centre: Array
    variances: Array
    axes: Array
    noise: float
    count: int

    @staticmethod
    def of(sketches: Sketches, rows: Indices) -> "Spread":
        centre = sketches.coordinates[rows].mean(axis=0)
        centred = sketches.coordinates[rows] - centre
        variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
        noise = float(np.median(sketches.noise[rows]))
        return Spread(centre, np.maximum(variances, 0.0), axes, noise, len(rows))

    def distances(self, sketches: Sketches, members: Indices | None = None) -> Array:
        """Mahalanobis distances (n,) with a ridge, less what each curve's own noise adds. Those of
        the `members`, which made this spread, are as if each had been left out."""
        # With this ridge, the noise of any curve sways its square as little as two scores do.
        ridges = np.sqrt(len(self.centre) / 2) * np.maximum(sketches.noise, self.noise)
        precisions = 1 / (self.variances + _FLOOR * self.variances.sum() + ridges[:, None])
        scores = (sketches.coordinates - self.centre) @ self.axes
        squares = np.einsum("np,np,np->n", scores, scores, precisions)
        if members is not None:
            own = squares[members] / (self.count - 1)
            squares[members] = self.count * own / np.maximum(1 - own, 1e-12)
        return np.sqrt(np.maximum(squares - sketches.noise * precisions.sum(axis=1), 0.0) + 1)


@dataclass(frozen=True, eq=False)
class Bulk:
    """The `spread` of the curves in the rows `members`. A curve keeps all its weight up to the
    distance `near`, and none from `far`."""

    spread: Spread
    members: Indices
    near: float
    far: float

    def weights(self, distances: Array) -> Array:
        return np.clip((self.far - distances) / (self.far - self.near), 0.0, 1.0)


def find_bulk(sketches: Sketches) -> Bulk | None:
    """A core of the least outlying curves takes in all that are plausible given it, until it
    settles. There is no bulk to judge by if the core does not vary."""
    least = int(np.ceil(_LEAST_SHARE * len(sketches.noise)))
    core = _smallest(_outlyingness(sketches), least)
    for step in range(_MOST_STEPS):
        if not np.ptp(sketches.coordinates[core], axis=0).any():
            return None
        spread = Spread.of(sketches, core)
        distances = spread.distances(sketches, core)
        near = tail_limit(distances[core], _LEVEL, power=POW)
        # The wider the distances spread, the further a log-normal tail reaches past a Gaussian's.
        far = max(_TAPER * near, tail_limit(distances[core], _LEVEL, power=POW2))
        bulk = Bulk(spread, core, near, far)
        # The first step only drops the strangers that lie outside the directions of the start.
        count = max(least, np.count_nonzero(distances <= near) if step else 0)
        core = _smallest(distances, count)
        if step and np.array_equal(core, bulk.members):
            break
    return bulk


def _smallest(values: Array, count: int) -> Indices:
    """The rows of the `count` smallest, and of any that tie with those, so order cannot matter."""
    return np.flatnonzero(values <= np.partition(values, count - 1)[count - 1] * (1 + 1e-9))


def _outlyingness(sketches: Sketches) -> Array:
    """Each curve's greatest robust distance (n,) along some directions that could show strangers.

    A tight cluster swells the covariance until it looks ordinary, but it skews the projection on
    its own direction. So each curve's direction is turned towards more skewness.
    """
    centred = sketches.coordinates - sketches.coordinates.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    width = min(_START_WIDTH, len(centred) // 4 + 1)
    # The floor only keeps directions of mere rounding error from being magnified.
    scales = 1 / np.sqrt(variances[-width:] + 1e-8 * variances[-1] + 1e-300)
    white = centred @ axes[:, -width:] * scales
    turned = white
    for _ in range(3):
        turned = np.einsum("dj,dk,jkl->dl", turned, turned, np.einsum("nj,nk,nl->jkl", white, white, white), optimize=True)
        turned /= np.linalg.norm(turned, axis=1, keepdims=True) + 1e-300
    directions = np.vstack([np.eye(len(scales)), turned])
    deviations = white @ directions.T
    deviations = np.abs(deviations - np.median(deviations, axis=0))
    spreads = np.median(deviations, axis=0) / ndtri(0.75)
    size = np.median(np.square(centred - np.median(centred, axis=0)).sum(axis=1))
    floors = np.outer(_FLOOR * size + sketches.noise, np.square(directions) @ scales**2)
    return (deviations / np.sqrt(spreads**2 + floors + 1e-300)).max(axis=1)
