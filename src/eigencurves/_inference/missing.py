"""The information that gaps take away, as a greater influence of what was seen."""

import numpy as np

from eigencurves._moments.factor_model import FactorModel
from eigencurves._moments.scatter import Scatter
from eigencurves.base import Array

_DIRECTIONS = 40
# Keeps the pull finite in directions that no curve shows.
_RIDGE = 0.005


def excess_pull(curves: Array, filled: Array, shares: Array, model: FactorModel) -> Array:
    """How much further than its centred, `filled` self each of the gappy `curves` (c, m) pulls an
    estimate, (c, m). Means over curves weigh them by `shares` (c,).

    A change in an estimate changes the filling of every other curve, which moves the estimate
    again. If filling curve i is the linear map Hᵢ, with mean H̄, the rounds of EM add up to H̄⁻¹.
    H̄ is the share seen of each column, plus a part that carries seen values into gaps; that part
    is followed in the leading directions of the curves.
    """
    gaps = np.isnan(curves)
    # A column that nobody has follows its neighbours, and has no pull of its own.
    absent = gaps.all(axis=0)
    lost = gaps * shares[:, None]
    lost[:, absent] = 0.0
    directions = Scatter.of(filled).leading(_DIRECTIONS)[1]
    carried = _carried(curves, lost, directions, model)
    seen = 1 + _RIDGE - lost.sum(axis=0)
    # Woodbury's identity, for H̄ = diag(seen) + carriedᵀ directions.
    plain, carried = (1 + _RIDGE) * filled / seen, carried / seen
    core = np.eye(len(directions)) + carried @ directions.T
    return plain - (plain @ directions.T) @ np.linalg.solve(core, carried) - filled


def _carried(curves: Array, lost: Array, directions: Array, model: FactorModel) -> Array:
    """The mean of what each curve's gaps would be filled with, were it one of the `directions`."""
    posterior = model.posterior(curves)
    rows = posterior.partial
    seen = 1.0 - np.isnan(curves[rows])
    loads = np.stack([seen @ (directions * loading).T for loading in model.loadings], axis=1)
    factors = posterior.covariances @ loads / model.ridge
    return np.einsum("aqm,am->qm", np.tensordot(factors, lost[rows], (0, 0)), model.loadings)
