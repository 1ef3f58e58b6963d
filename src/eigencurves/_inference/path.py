"""Eigenvalues and components along α, with the bands of Theorem 4.2."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from eigencurves._inference.bands import (
    Bands,
    ErrorTerms,
    Multipliers,
    band,
    build_bands,
    joint_margins,
    variance_interval,
)
from eigencurves._inference.influence import Influence, Linearisation
from eigencurves._inference.subsample import Subsample
from eigencurves._solver.components import Components, solve
from eigencurves._solver.decomposition import SampleMoments
from eigencurves._solver.noise import Examples
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.resolution import cutoff
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Indices, Interval, Penalty

_STEPS = 21


def default_alphas(grid: Grid, penalty: Penalty, fitted: Components) -> Array:
    """Ascending values from well under the `fitted` α to one that flattens the components, evenly
    spaced in the logarithm but for the nearest to a single fitted α, which is moved onto it."""
    used = np.atleast_1d(fitted.alpha)
    cutoffs = [cutoff(alpha, penalty) if alpha else np.inf for alpha in used]
    finest = 2 * np.pi * len(grid.points)
    # Smoothing much harder than this leaves the last component no variance at all.
    lowest = max(1.5, len(fitted.values) / 2, min(*cutoffs, finest) / 16)
    highest = min(max(4 * max(cutoffs), 50.0), finest)
    ends = max(highest, 4 * lowest), min(lowest, *cutoffs)
    alphas = np.geomspace(*ends, _STEPS) ** (-2.0 * penalty_order(penalty))
    if len(used) == 1 and used[0] > 0:
        alphas[np.abs(np.log(alphas / used[0])).argmin()] = used[0]
    return alphas


@dataclass(frozen=True, eq=False)
class PathSolver:
    """`count` components on the unit axis at each of the ascending `alphas` (A,), each solved in
    its own one of the `samples`. The `curves` give the bands, which cost far more than the rest
    and so are found on first use. The `examples` are those of the cross-validation."""

    alphas: Array
    samples: Sequence[SampleMoments] = field(repr=False)
    curves: Subsample = field(repr=False)
    examples: Examples = field(repr=False)
    fitted: Components = field(repr=False)

    @cached_property
    def eigenvalues(self) -> Array:
        """(A, K)."""
        return np.array([found.eigenvalues for found in self._solved])

    @cached_property
    def components(self) -> Array:
        """(A, K, m), with the fit's signs at the nearest α, and each like its neighbour's."""
        values = np.array([found.values for found in self._solved])
        agreement = np.einsum("akm,akm,m->ak", values[1:], values[:-1], self._weights)
        flips = np.vstack([np.ones(values.shape[1]), np.where(agreement < 0, -1.0, 1.0)])
        values *= flips.cumprod(axis=0)[:, :, None]
        rows = np.arange(values.shape[1])
        nearest = np.broadcast_to(self._nearest(self.fitted.alpha), rows.shape)
        likeness = np.einsum("km,km->k", values[nearest, rows], self.fitted.duals)
        return values * np.where(likeness < 0, -1.0, 1.0)[:, None]

    @cached_property
    def cv_error(self) -> Array:
        """The mean squared L² distance of a held-out curve from its projections, (A,)."""
        errors, count = [], len(self.fitted.values)
        for sample, alpha in zip(self.samples, self.alphas, strict=True):
            with serial_blas():
                captured = sample.leave_one_out(self.examples).trial(count, alpha).held_out.sum()
            errors.append(np.clip(sample.total_variance - captured, 0.0, sample.total_variance))
        return np.array(errors)

    def eigenvalue_band(self, level: float) -> Interval:
        """(A, K), simultaneous over both."""
        found, shape = [each for each, _ in self._measured], self.eigenvalues.shape
        # Relative errors, since the eigenvalues span many orders of magnitude.
        parts = np.column_stack([each.on_eigenvalue for each in found]) / self.eigenvalues.ravel()
        relative = build_bands(ErrorTerms(parts), self._multipliers).simultaneous(level)
        margins = self.eigenvalues * relative.reshape(shape)
        centres = self.eigenvalues - np.reshape([each.bias for each in found], shape)
        return variance_interval(self.eigenvalues, centres, margins)

    def component_band(self, level: float) -> Interval:
        """(A, K, m), simultaneous over all three."""
        margins = joint_margins([bands for _, bands in self._measured], level)
        return band(self.components, np.reshape(margins, self.components.shape))

    @property
    def _weights(self) -> Array:
        return self.samples[0].space.grid.weights

    def _nearest(self, alpha: float | Array) -> Indices:
        middles = np.sqrt(self.alphas[1:]) * np.sqrt(self.alphas[:-1])
        return np.searchsorted(middles, alpha)

    @cached_property
    def _solved(self) -> list[Components]:
        solved = []
        for sample, alpha in zip(self.samples, self.alphas, strict=True):
            with serial_blas():
                solved.append(
                    solve(sample.covariance, alpha, len(self.fitted.values), sample.floor)
                )
        return solved

    @cached_property
    def _multipliers(self) -> Multipliers:
        return Multipliers(np.random.default_rng(0))

    @cached_property
    def _measured(self) -> list[tuple[Influence, Bands]]:
        """Every component at the first α, then at the second, and so on."""
        measured, count = [], len(self.fitted.values)
        steps = zip(self.samples, self.alphas, strict=True)
        with serial_blas():
            for sample, run in groupby(steps, lambda step: step[0]):
                linear = Linearisation(sample.covariance, self.curves)
                for _, alpha in run:
                    for found in linear.influences(alpha, count):
                        measured.append(linear.with_bands(found, self._multipliers))
        return measured
