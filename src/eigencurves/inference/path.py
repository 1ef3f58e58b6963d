"""Eigenvalues and components along α, with the bands of Theorem 4.2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from eigencurves.base import Array, Indices, Interval, Penalty
from eigencurves.inference.bands import DRAWS, band, largest_deviations
from eigencurves.inference.errors import (
    Multipliers,
    band_errors,
    standard_errors,
    studentised,
    variance_interval,
)
from eigencurves.inference.influence import Influence, Linearisation
from eigencurves.inference.subsample import Subsample
from eigencurves.solver.components import Components, solve
from eigencurves.solver.cross_validation import held_out_variance
from eigencurves.solver.fit import Sample
from eigencurves.spaces.axis import penalty_order
from eigencurves.spaces.grid import Grid
from eigencurves.spaces.resolution import cutoff
from eigencurves.spaces.space import Space
from eigencurves.threads import blas_for, serial_blas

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
class Path:
    """`count` components on the unit axis at each of the ascending `alphas` (A,), each solved in
    its own one of the `samples`. The `curves` give the bands, which cost far more than the rest
    and so are found on first use."""

    alphas: Array
    samples: Sequence[Sample] = field(repr=False)
    curves: Subsample = field(repr=False)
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
        """The mean squared L² distance of a held-out curve from its projection, (A,)."""
        errors, count = [], len(self.fitted.values)
        for sample, alpha in zip(self.samples, self.alphas, strict=True):
            n_curves = sample.moments.effective_count
            with blas_for(sample.space.size):
                captured = held_out_variance(sample.covariance, n_curves, count, alpha).sum()
            errors.append(np.clip(sample.total_variance - captured, 0.0, sample.total_variance))
        return np.array(errors)

    def eigenvalue_band(self, level: float) -> Interval:
        """(A, K), simultaneous over both."""
        spread = self._spread
        errors, freedom = standard_errors(spread.on_eigenvalues, self.curves.n_curves)
        margins = errors * studentised(np.quantile(spread.largest_of_eigenvalues, level), freedom)
        centres = self.eigenvalues - spread.biases
        return variance_interval(self.eigenvalues, centres, margins, np.zeros_like(centres))

    def component_band(self, level: float) -> Interval:
        """(A, K, m), simultaneous over all three."""
        critical = np.quantile(self._spread.largest_of_components, level)
        critical = studentised(critical, max(self.curves.n_curves - 1, 1.0))
        return band(self.components, critical * self._spread.errors)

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
            with blas_for(sample.space.size):
                solved.append(
                    solve(sample.covariance, alpha, len(self.fitted.values), sample.floor)
                )
        return solved

    def _influences(self) -> Iterator[tuple[Space, Influence]]:
        for sample, run in groupby(zip(self.samples, self.alphas, strict=True), lambda at: at[0]):
            linear = Linearisation(sample.covariance, self.curves)
            for _, alpha in run:
                for found in linear.influences(alpha, len(self.fitted.values)):
                    yield sample.space, found

    @cached_property
    def _spread(self) -> "_Spread":
        multipliers = Multipliers(len(self.curves.curves), np.random.default_rng(0))
        parts, biases, errors, largest = [], [], [], np.zeros(DRAWS)
        with serial_blas():
            for space, found in self._influences():
                spread = band_errors(found, space, self.curves, multipliers)
                largest = np.maximum(largest, spread.largest)
                parts.append(found.on_eigenvalue)
                biases.append(found.bias)
                errors.append(spread.errors)
        # Relative errors, since the eigenvalues span many orders of magnitude.
        folded = multipliers.fold(np.transpose(parts) / self.eigenvalues.ravel())
        shape = self.eigenvalues.shape
        return _Spread(
            np.transpose(parts).reshape(-1, *shape),
            np.reshape(biases, shape),
            np.reshape(errors, (*shape, -1)),
            largest_deviations(multipliers.draws(folded), np.linalg.norm(folded, axis=0)),
            largest,
        )


@dataclass(frozen=True, eq=False)
class _Spread:
    """The sampling errors along a path, and the largest standardised one in each draw."""

    on_eigenvalues: Array
    biases: Array
    errors: Array
    largest_of_eigenvalues: Array
    largest_of_components: Array
