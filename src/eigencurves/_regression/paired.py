"""Curves paired with numbers, reduced to a few rows that have the same sums of products."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.linalg.lapack import dpstrf

from eigencurves._fitting.fit import Fit
from eigencurves._fitting.scoring import expected
from eigencurves._moments.projection import Projection
from eigencurves._moments.scatter import Scatter
from eigencurves._spaces.space import Space
from eigencurves._threads import in_parallel
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, row_ranges


@dataclass(frozen=True, eq=False)
class Paired:
    """Rows of `curves` (r, m) and `numbers` (r, q) that stand in for the data in any least-squares
    problem. There are never more rows than columns."""

    curves: Array
    numbers: Array


def pair(
    fitted: Fit, form: Form, numbers: Array, weights: Array | None, space: Space | None
) -> Paired:
    """One pass over the curves as `fitted` centres and completes them, with their `numbers` (n, q)
    and `weights` (n,). With a `space`, the curves are replaced by their projections on it."""
    read = (lambda curves: curves) if space is None else Projection(space).loads

    def scatter(rows: slice) -> Scatter:
        joined = np.hstack([read(np.asarray(expected(fitted, form.part(rows)))), numbers[rows]])
        return Scatter.of(joined if weights is None else joined * np.sqrt(weights[rows, None]))

    total = reduce(add, in_parallel(scatter, row_ranges(len(form), len(fitted.mean))))
    rows = total.entries if total.is_factor else _factor(total.entries)
    curves, paired = np.hsplit(rows, [-numbers.shape[1]])
    return Paired(curves if space is None else space.values(space.coordinates(curves)), paired)


def _factor(matrix: Array) -> Array:
    """Rows F with FᵀF = `matrix`, which may be singular."""
    # On a unit diagonal, what counts as rounding error does not depend on a column's units.
    scales = np.sqrt(matrix.diagonal())
    scales[scales == 0] = 1.0
    upper, pivots, rank, _ = dpstrf(matrix / np.outer(scales, scales), tol=1e-15)
    return np.triu(upper[:rank])[:, np.argsort(pivots)] * scales
