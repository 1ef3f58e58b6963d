"""Each group's mean curve, from all its measurements and with no use of the components."""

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


class GridBasis:
    """A group's departure from the overall mean as any values on a common grid. `points` (m,) are
    where all groups were seen, in `counts` (G, m) curves."""

    def __init__(self, curves: Gridded, groups: Indices) -> None:
        self.grid, members = curves.points, np.eye(groups.max() + 1)
        counts = np.zeros((len(members), len(self.grid)))
        for batch in batches(curves):
            places = np.searchsorted(self.grid, batch.points)
            counts[:, places] += batch.totals(batch.mask, members[groups[batch.rows]])
        shared = counts.min(axis=0) >= FEWEST_CURVES
        self.points, self.counts = self.grid[shared], counts[:, shared]

    def design(self, points: Array) -> csr_array:
        """The basis at some points, (points, size)."""
        return eye_array(len(self.grid), format="csr")[np.searchsorted(self.grid, points)]

    def loads(self, batch: Batch, cells: Array) -> Array:
        """Each curve's `cells` (n, c) times the basis, (n, size)."""
        if batch.columns is None:
            return cells
        return batch.binned(cells, np.searchsorted(self.grid, batch.points), len(self.grid))


class SmoothBasis:
    """Like `GridBasis`, but with a spline for the departure, for curves that share no grid."""

    def __init__(self, fitted: Fit, visits: Visits, groups: Indices) -> None:
        self.axis = axis = fitted.axis
        unit, owners, sizes = axis.unit(visits.points), groups[visits.owners], np.bincount(groups)
        pieces = int(np.clip(np.bincount(owners).min() ** 0.4 / 2, 1, _MOST_PIECES))
        breaks = np.quantile(unit, np.linspace(0, 1, max(pieces, 4 * axis.periodic) + 1))
        breaks[[0, -1]] = 0, 1
        self.splines = SplineBasis(np.unique(breaks.clip(0, 1)), 3, axis.periodic)
        where = fitted.grid.points
        for group in range(len(sizes) * (not axis.periodic)):
            seen = unit[owners == group]
            where = where[(where >= seen.min()) & (where <= seen.max())]
        self.points = axis.start + axis.length * where
        self.counts = np.outer(sizes, np.ones(len(where)))

    def design(self, points: Array) -> csr_array:
        return self.splines.design(self.axis.unit(points).clip(0, 1))

    def loads(self, batch: Batch, cells: Array) -> Array:
        return batch.products(cells, self.design(batch.points).T.toarray())


MeanBasis = GridBasis | SmoothBasis


class GroupMeans:
    """Least-squares `coefficients` (G, size), in a `basis`, of each group's mean less the fit's.

    `leverage` (G,) is the average weight of a measurement in its own group's mean.
    """

    def __init__(self, fitted: Fit, basis: MeanBasis, form: Form, groups: Indices) -> None:
        self.basis, self.groups, self.members = basis, groups, np.eye(groups.max() + 1)
        size = basis.design(basis.points).shape[1]
        grams = [1e-9 * eye_array(size) for _ in self.members]
        loads, measured = np.zeros((len(grams), size)), np.zeros(len(grams))
        for batch in batches(form):
            design = basis.design(batch.points)
            loads += self.totals(batch, batch.minus(fitted.mean_at(batch.points))) @ design
            for group, counts in enumerate(self.totals(batch, batch.mask)):
                grams[group] += design.T @ scale_rows(design, counts)
                measured[group] += counts.sum()
        self.normal = [splu(gram.tocsc()) for gram in grams]
        unknowns = np.array([np.count_nonzero(gram.diagonal() > 1e-6) for gram in grams])
        self.leverage = np.minimum(unknowns / measured, 0.9)
        self.coefficients = self.solve(loads)

    def totals(self, batch: Batch, cells: Array) -> Array:
        """Each group's sum of a batch's `cells` (n, c) at each point, (G, p)."""
        return batch.totals(cells, self.members[self.groups[batch.rows]])

    def solve(self, loads: Array) -> Array:
        """The coefficients of the means of values whose `totals` times the design are `loads`."""
        return np.array([each.solve(load) for each, load in zip(self.normal, loads, strict=True)])

    def in_cells(self, batch: Batch, coefficients: Array) -> Array:
        """In each cell (n, c), the function with its own group's `coefficients` (G, size)."""
        functions = coefficients @ self.basis.design(batch.points).T
        return batch.combine(self.members[self.groups[batch.rows]], functions)

    @property
    def departures(self) -> Array:
        """Each group's mean less the fit's on the basis's points, (G, m)."""
        return self.coefficients @ self.basis.design(self.basis.points).T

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
        return band(self.departures[1:] - self.departures[0], joint_margins(bands, level))
