"""Each group's mean curve, from all its measurements and with no use of the components."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import splu

from eigencurves._fitting.fit import Fit
from eigencurves._inference.bands import DRAWS, ErrorTerms, band, build_bands, joint_margins
from eigencurves._sources.batch import Batch, batches
from eigencurves._spaces.splines import SplineBasis, scale_rows
from eigencurves.base import Array, Indices, Interval
from eigencurves.inputs.forms import Form, Gridded, Visits

FEWEST_CURVES = 3
_MOST_PIECES = 12


@dataclass(frozen=True, eq=False)
class MeanBasis:
    """Where a group's departure from the overall mean lies: any values on a common grid, or else a
    spline. `points` (m,) are where all groups were seen, in `counts` (G, m) curves.
    """

    fitted: Fit
    points: Array
    counts: Array
    grid: Array | None = None
    splines: SplineBasis | None = None

    @staticmethod
    def on_grid(fitted: Fit, curves: Gridded, groups: Indices) -> "MeanBasis":
        members = np.eye(groups.max() + 1)
        counts = np.zeros((len(members), len(curves.points)))
        for batch in batches(curves):
            places = np.searchsorted(curves.points, batch.points)
            counts[:, places] += batch.totals(batch.mask, members[groups[batch.rows]])
        shared = counts.min(axis=0) >= FEWEST_CURVES
        return MeanBasis(fitted, curves.points[shared], counts[:, shared], grid=curves.points)

    @staticmethod
    def of_visits(fitted: Fit, visits: Visits, groups: Indices) -> "MeanBasis":
        unit, owners = fitted.axis.unit(visits.points), groups[visits.owners]
        sizes = np.bincount(groups)
        pieces = int(np.clip(np.bincount(owners).min() ** 0.4 / 2, 1, _MOST_PIECES))
        breaks = np.quantile(unit, np.linspace(0, 1, max(pieces, 4 * fitted.axis.periodic) + 1))
        breaks[[0, -1]] = 0, 1
        splines = SplineBasis(np.unique(breaks.clip(0, 1)), 3, fitted.axis.periodic)
        where = fitted.grid.points
        for group in range(len(sizes) * (not fitted.axis.periodic)):
            seen = unit[owners == group]
            where = where[(where >= seen.min()) & (where <= seen.max())]
        points = fitted.axis.start + fitted.axis.length * where
        return MeanBasis(fitted, points, np.outer(sizes, np.ones(len(points))), splines=splines)

    def design(self, points: Array) -> csr_array:
        """The basis at some points, (points, size)."""
        if self.splines is not None:
            return self.splines.design(self.fitted.axis.unit(points).clip(0, 1))
        assert self.grid is not None
        return eye_array(len(self.grid), format="csr")[np.searchsorted(self.grid, points)]

    def loads(self, batch: Batch, cells: Array) -> Array:
        """Each curve's `cells` (n, c) times the basis, (n, size)."""
        if self.grid is None:
            return batch.products(cells, self.design(batch.points).T.toarray())
        if batch.columns is None:
            return cells
        return batch.binned(cells, np.searchsorted(self.grid, batch.points), len(self.grid))


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Least-squares `coefficients` (G, size) in a `basis`, and each group's `normal` equations.

    `leverage` (G,) is the average weight of a measurement in its own group's mean.
    """

    basis: MeanBasis
    coefficients: Array
    normal: list[Any]
    leverage: Array

    @staticmethod
    def of(basis: MeanBasis, form: Form, groups: Indices) -> "GroupMeans":
        members = np.eye(groups.max() + 1)
        size = basis.design(basis.points).shape[1]
        grams = [1e-9 * eye_array(size) for _ in range(len(members))]
        loads, measured = np.zeros((len(grams), size)), np.zeros(len(grams))
        for batch in batches(form):
            design, some = basis.design(batch.points), members[groups[batch.rows]]
            loads += batch.totals(batch.minus(basis.fitted.mean_at(batch.points)), some) @ design
            for group, counts in enumerate(batch.totals(batch.mask, some)):
                grams[group] += design.T @ scale_rows(design, counts)
                measured[group] += counts.sum()
        normal = [splu(gram.tocsc()) for gram in grams]
        unknowns = np.array([np.count_nonzero(gram.diagonal() > 1e-6) for gram in grams])
        leverage = np.minimum(unknowns / measured, 0.9)
        return GroupMeans(basis, np.zeros_like(loads), normal, leverage).moved_by(loads)

    def moved_by(self, loads: Array) -> "GroupMeans":
        """These means plus those of values whose sums times the design are `loads` (G, size)."""
        steps = [each.solve(load) for each, load in zip(self.normal, loads, strict=True)]
        return replace(self, coefficients=self.coefficients + np.array(steps))

    def deviations(self, batch: Batch, centred: Array, groups: Indices) -> Array:
        """A batch's `centred` cells less the means of their `groups` (n,)."""
        return centred - batch.combine(np.eye(len(self.normal))[groups], self.at(batch.points))

    def at(self, points: Array) -> Array:
        """Each group's mean less the model's, (G, points)."""
        return self.coefficients @ self.basis.design(points).T

    def differences(
        self, loads: Array, groups: Indices, level: float, rng: np.random.Generator
    ) -> Interval:
        """Each later group's mean less the first's, (G − 1, m), in one simultaneous band.

        `loads` (bundles, size) are the deviations from their group's mean of independent bundles
        of curves, in the given `groups` (bundles,), times the design.
        """
        design = self.basis.design(self.basis.points)
        sizes = np.minimum(self.basis.counts, np.bincount(groups)[:, None])

        def errors_of(group: int) -> tuple[Array, Array, Array]:
            """The terms of a mean's error; draws of it, and of its estimated variance."""
            rows = (design @ self.normal[group].solve(loads[groups == group].T)).T
            draws, size = rng.choice([-1.0, 1.0], (DRAWS, len(rows))) @ rows, sizes[group]
            variances = ((rows**2).sum(axis=0) * size - draws**2) / (size - 1)
            return rows * np.sqrt(size / (size - 1)), draws, variances

        # In small groups Student's quantiles fall short, so each draw is studentised anew.
        first, bands = errors_of(0), []
        for rows, draws, variances in map(errors_of, range(1, len(sizes))):
            terms = ErrorTerms(np.vstack([rows, -first[0]]), freedom=np.inf)
            ratios = np.maximum((variances + first[2]) / (terms.variances + 1e-300), 1e-6)
            bands.append(build_bands(terms, (draws - first[1]) / np.sqrt(ratios)))
        means = self.at(self.basis.points)
        return band(means[1:] - means[0], joint_margins(bands, level))
