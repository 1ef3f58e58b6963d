"""How far noise alone can raise the largest eigenvalue of a scatter."""

import numpy as np
from scipy.optimize import brentq

from eigencurves._moments.scatter import Scatter
from eigencurves.base import Array

# The 99th percentile of the Tracy–Widom law.
_PERCENTILE = 2.02
# Fewer eigenvalues make no plateau. A higher one than this, over the level of the white noise,
# would take a correlation of more than 0.8 between neighbours.
_SHORTEST_PLATEAU, _HIGHEST_PLATEAU = 10, 50.0


def noise_edge(freedom: Array | float, dimension: Array | float) -> Array:
    """That percentile for unit white noise, with the centre and scale of Johnstone (2001)."""
    rows, columns = np.sqrt(freedom), np.sqrt(dimension)
    return (rows + columns) ** 2 + _PERCENTILE * (rows + columns) * np.cbrt(1 / rows + 1 / columns)


def count_beyond(scatter: Scatter, most: int, level: float, freedom: float) -> int:
    """How many of the first `most` eigenvalues lie beyond the edge of noise of this `level`, and
    also beyond that of a plateau as high as the rest. Correlated noise shows as such a plateau."""
    spectrum = scatter.eigenvalues(most)
    taken = np.arange(len(spectrum))
    rows, columns = np.maximum(freedom - taken, 1), (scatter.size - taken).astype(np.float64)
    plateaus = (scatter.trace() - spectrum.cumsum() + spectrum) / (rows * columns)
    plateaus = np.minimum(plateaus, _HIGHEST_PLATEAU * level) * (rows >= _SHORTEST_PLATEAU)
    return int(np.cumprod(spectrum > np.maximum(level, plateaus) * noise_edge(rows, columns)).sum())


def unequal_edge(variances: Array, counts: Array, dimension: float) -> float:
    """The same for so many `counts` of rows with each of these `variances`, by El Karoui (2007)."""
    shares = variances / variances.max()

    def odds(root: float) -> Array:
        return shares * root / (1 - shares * root)

    root = brentq(lambda root: counts @ odds(root) ** 2 - dimension, 0, 1 - 1e-9)
    centre, scale = dimension + counts @ odds(root), np.cbrt(dimension + counts @ odds(root) ** 3)
    return float((centre + _PERCENTILE * scale) * variances.max() / root)
