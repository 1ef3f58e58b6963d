"""How fine a space an α needs, and which kind of space serves that size."""

import numpy as np

from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.banded import BandedSpace, GridSpace, heaviest_alpha
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.space import Space
from eigencurves._spaces.spectral import SpectralSpace
from eigencurves._spaces.splines import degree_for
from eigencurves.base import Array, Penalty

# Fewer breaks than this save no time.
COARSEST = 48
# The next rung of the ladder below, on which a cross-validated α most often ends.
FIRST_SEARCH = 69
LARGEST_SPECTRAL = 110

# How far past its cut-off the smoother of each order must be followed before what is left of white
# noise is under 1e-3 in L².
_REACH = {1: 200.0, 2: 8.4, 3: 4.5, 4: 3.5}


def cutoff(alpha: float, penalty: Penalty) -> float:
    """The angular frequency that smoothing with a positive α halves."""
    return float(alpha ** (-0.5 / penalty_order(penalty)))


def resolution_for(alpha: float, penalty: Penalty) -> float:
    """The breaks per unit length that α needs, from a ladder so that nearby α share a space."""
    needed = _REACH[penalty_order(penalty)] * cutoff(alpha, penalty) / np.pi
    rung = max(np.ceil(3 * np.log(needed / COARSEST) / np.log(3)), 0)
    return float(np.round(COARSEST * 3 ** (rung / 3)))


def build_space(
    grid: Grid, penalty: Penalty, resolution: float, reuse: Space | None = None, heaviest: float = 0
) -> Space:
    """The splines with `resolution` breaks per unit length, fit for any α up to `heaviest`. If
    `reuse` is just those, it is returned."""
    basis = grid.basis(degree_for(penalty), resolution)
    if reuse is not None and np.array_equal(reuse.basis.breaks, basis.breaks):
        return reuse
    banded = basis.size > LARGEST_SPECTRAL and heaviest <= heaviest_alpha(basis, penalty)
    return (BandedSpace if banded else SpectralSpace)(grid, basis, penalty)


def space_for(
    grid: Grid, penalty: Penalty, alpha: float | Array, least: int = 0, reuse: Space | None = None
) -> Space:
    """The space of a fit at one α or several, of resolution `least` or more. It does not depend
    on the curves."""
    lightest, heaviest = float(np.min(alpha)), float(np.max(alpha))
    if heaviest == 0:
        return GridSpace(grid, penalty)
    resolution = max(resolution_for(lightest, penalty), least) if lightest else np.inf
    return build_space(grid, penalty, resolution, reuse, heaviest)
