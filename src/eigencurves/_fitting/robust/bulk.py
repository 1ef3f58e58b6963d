"""The bulk of some sketched curves, and how much weight a curve keeps at its distance from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.robust.core import compact_core, smallest
from eigencurves._fitting.robust.cutoffs import tail_limit
from eigencurves._fitting.robust.sketches import Sketches
from eigencurves.base import Array, Indices

# A kind of curve that is commoner than the rest of this share is part of the bulk.
LEAST_SHARE = 0.7
# No direction counts as having less than this share of the variance, so that a curve is not
# discounted for a detail that could not move a component.
_FLOOR = 0.005
# The share of Gaussian curves that lose any weight, or in a small sample, their expected number.
RARITY, _BY_CHANCE = 0.001, 0.1
# The weight falls gradually, to nothing at no less than this multiple of where it starts to fall.
TAPER = 1.2
_MOST_STEPS = 20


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
        precisions = 1 / self._ridged(np.maximum(sketches.noise, self.noise)[:, None])
        scores = (sketches.coordinates - self.centre) @ self.axes
        squares = np.einsum("np,np,np->n", scores, scores, precisions)
        if members is not None:
            own = squares[members] / (self.count - 1)
            squares[members] = self.count * own / np.maximum(1 - own, 1e-12)
        return np.sqrt(np.maximum(squares - sketches.noise * precisions.sum(axis=1), 0.0) + 1)

    def whitened(self, sketches: Sketches) -> Array:
        """Coordinates (n, p) in which the distance of a curve with the usual noise is a length."""
        return (sketches.coordinates - self.centre) @ self.axes / np.sqrt(self._ridged(self.noise))

    def _ridged(self, noise: float | Array) -> Array:
        # With this ridge, the noise of any curve sways its square as little as two scores do.
        return self.variances + _FLOOR * self.variances.sum() + np.sqrt(len(self.axes) / 2) * noise


@dataclass(frozen=True, eq=False)
class Bulk:
    """The `spread` of the curves in the rows `members`. A curve keeps all its weight up to the
    distance `near`, and none from `far`."""

    spread: Spread
    members: Indices
    near: float
    far: float

    def weights(self, distances: Array) -> Array:
        return tapered(distances, self.near, self.far)


def tapered(distances: Array, near: float, far: float) -> Array:
    """Weights that fall from 1 at the distance `near` to 0 at `far`."""
    return np.clip((far - distances) / (far - near), 0.0, 1.0)


def find_bulk(sketches: Sketches) -> Bulk | None:
    """A compact core takes in all the curves that are plausible given it, until it settles. There
    is no bulk to judge by if the core does not vary."""
    n_curves = len(sketches.noise)
    least, rarity = int(np.ceil(LEAST_SHARE * n_curves)), max(RARITY, _BY_CHANCE / n_curves)
    core = compact_core(sketches, least, _FLOOR)
    for _ in range(_MOST_STEPS):
        if not np.ptp(sketches.coordinates[core], axis=0).any():
            return None
        spread = Spread.of(sketches, core)
        distances = spread.distances(sketches, core)
        near, heavy = (tail_limit(distances[core], 1 - rarity, power) for power in (2 / 3, 0))
        # The wider the distances spread, the further a log-normal tail reaches past a Gaussian's.
        bulk = Bulk(spread, core, near, max(TAPER * near, heavy))
        plausible = smallest(distances, max(least, int((distances < bulk.far).sum())))
        new = np.setdiff1d(plausible, core)
        core = np.setdiff1d(plausible, new[_in_clusters(spread.whitened(sketches), new)])
        if np.array_equal(core, bulk.members):
            break
    return bulk


def _in_clusters(white: Array, rows: Indices) -> NDArray[np.bool_]:
    """Whether, in the direction of each of some `rows` of `white` (n, p), other curves lie denser
    about it than on the way to it. In a tail, however heavy, they thin out. One curve of a cluster
    would stretch the core towards the others, and so let them all in."""
    squares = np.square(white[rows]).sum(axis=1, keepdims=True)
    # Averaged with those that lie the same way, a curve's direction loses its own peculiarities.
    along = (white[rows] @ white.T > squares / 2) @ white @ white.T
    own = along[np.arange(len(rows)), rows][:, None]
    before = ((along > own / 2) & (along <= 0.75 * own)).sum(axis=1)
    return (np.abs(along - own) < own / 4).sum(axis=1) - 1 > 2 * before
