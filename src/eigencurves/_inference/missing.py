"""The information that gaps take away, as a greater influence of what was seen."""

import numpy as np

from eigencurves._model.factors import FactorModel
from eigencurves._moments.scatter import Scatter
from eigencurves._sources.batch import batches
from eigencurves.base import Array
from eigencurves.inputs.forms import Gridded

# Twice the most components that are kept by default.
_DIRECTIONS = 40
# Keeps the influence finite in directions that no curve shows.
_RIDGE = 0.005


def excess_influence(curves: Gridded, filled: Array, shares: Array, model: FactorModel) -> Array:
    """How much further than its centred, `filled` self each of the gappy `curves` moves an
    estimate, (c, m). Means over curves weigh them by `shares` (c,).

    A change in an estimate changes the filling of every other curve, which moves the estimate
    again. If filling curve i is the linear map Hᵢ, with mean H̄, the rounds of EM add up to H̄⁻¹
    (Louis 1982). H̄ is the share seen of each column, plus a part that carries seen values into
    gaps; that part is followed in the leading directions of the curves.
    """
    gaps = np.isnan(curves.rows(slice(None)))
    # A column that nobody has follows its neighbours, and has no influence of its own.
    lost = gaps * shares[:, None] * ~gaps.all(axis=0)
    directions = Scatter.of(filled).leading(_DIRECTIONS)[1]
    carried, factors = np.zeros_like(directions), model.factors(curves.points)
    for batch in batches(curves, 1.0 * (gaps.any(axis=1) & ~gaps.all(axis=1)), model.n_factors**2):
        found, seen = (
            model.condition(batch),
            directions[:, np.searchsorted(curves.points, batch.points)],
        )
        loads = np.stack(
            [batch.products(found.precisions, seen * each) for each in found.factors], 1
        )
        totals = np.tensordot(found.covariances @ loads, lost[batch.rows], (0, 0))
        carried += np.einsum("aqm,am->qm", totals, factors)
    shown = 1 + _RIDGE - lost.sum(axis=0)
    # Woodbury's identity, for H̄ = diag(shown) + carriedᵀ directions.
    plain, carried = (1 + _RIDGE) * filled / shown, carried / shown
    core = np.eye(len(directions)) + carried @ directions.T
    return plain - (plain @ directions.T) @ np.linalg.solve(core, carried) - filled
