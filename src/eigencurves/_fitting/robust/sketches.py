"""Curves as a few local averages and a level of noise, which is all that judging them needs."""

from dataclasses import dataclass
from math import comb

import numpy as np

from eigencurves._fitting.fit import Outcome
from eigencurves._fitting.scoring import by_batch, by_curve
from eigencurves._sources.batch import Batch
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form

# Enough to show a peak of a hundredth of the axis, or 40 waves.
_MOST_BINS = 128
# Differences of this order stop all that is smooth.
_ORDER = 3
# Noise under this share of the variance hides nothing, however unevenly it is spread.
_SLIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Sketches:
    """The `coordinates` (n, p) of curves, and the variance (n,) that each curve's own white `noise`
    adds to every one of them.

    Every point counts alike, however the grid is spaced, so that white noise stays white.
    """

    coordinates: Array
    noise: Array

    @staticmethod
    def of(pilot: Outcome, form: Form) -> "Sketches":
        """A `pilot` fit centres and scales the curves, fills their gaps and screens their cells."""
        fit, damping = pilot.fit, _damping(pilot)
        size, variance = len(fit.mean), fit.total_variance
        edges = np.linspace(0, size, min(size, _MOST_BINS) + 1).round().astype(np.intp)
        scales = np.sqrt(np.diff(edges) * variance)

        def read(curves: Array) -> Array:
            curves *= damping
            sums = np.add.reduceat(curves, edges[:-1], axis=1)
            return np.column_stack([sums / scales, _noise(curves, np.array([size]))])

        def measured_noise(batch: Batch) -> Array:
            centred = batch.minus(fit.mean_at(batch.points))
            packed = np.take_along_axis(centred, np.argsort(~batch.seen, kind="stable"), axis=1)
            return np.where(batch.counts > 2 * _ORDER, _noise(packed, batch.counts), np.inf)

        rows = np.asarray(by_curve(fit, form, len(edges), read))
        noise = rows[:, -1]
        if fit.diagnostics.kind == "gappy":
            # The model fills a stranger's gaps badly, and those jumps must not pass for noise.
            noise = np.minimum(noise, by_batch(form, measured_noise, ()))
        return Sketches(rows[:, :-1], noise / variance)


def _damping(pilot: Outcome) -> Array:
    """Factors (m,) that keep a stretch of heavy noise from hiding strangers everywhere else."""
    fit = pilot.fit
    if pilot.moments is None:
        return np.ones(len(fit.mean))
    noise = pilot.moments.noise.on(fit.grid)
    tolerated = max(np.median(noise), _SLIGHT * fit.total_variance)
    return np.sqrt(tolerated / np.maximum(noise, tolerated))


def _noise(curves: Array, counts: Indices) -> Array:
    """The variance (n,) of the white noise in the first `counts` (n or 1,) values of each curve."""
    steps = np.diff(curves, _ORDER)
    steps *= np.arange(steps.shape[1]) < counts[:, None] - _ORDER
    gain = comb(2 * _ORDER, _ORDER) * np.maximum(counts - _ORDER, 1)
    return np.einsum("nm,nm->n", steps, steps) / gain
