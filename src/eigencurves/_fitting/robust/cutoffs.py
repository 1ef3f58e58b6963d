"""Cut-offs for ordinary curves, estimated from a sample in which some are not ordinary.

The concentration steps are those of Rousseeuw and Van Driessen (1999).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import boxcox, chdtr, chdtri, fdtri, inv_boxcox, ndtri, stdtrit

from eigencurves.base import Array, Indices

# Rows rarer than this have no say in what is ordinary.
_TRIMMED = 0.002
_MOST_STEPS = 50
# With more rows than this in the outer tenth, a few outliers are no explanation: tails are heavy.
_CROWDED_TAIL = 0.16
# The shares of the sorted distances between which a line is first fitted: above the small ones,
# which are least normal, and under those of as many outliers as are allowed for.
_FITTED_FROM, _FITTED_TO = 0.4, 0.85


def mahalanobis(deviations: Array, covariance: Array) -> Array:
    """The squared distances (n,) of `deviations` (n, K). A direction with no variance counts as
    having a trace of it, so that rounding error stays near and all else is far."""
    variances, directions = np.linalg.eigh(covariance)
    return (deviations @ directions) ** 2 @ (1 / np.maximum(variances, 1e-10))


def new_row_limit(n_rows: float, width: int, level: float) -> float:
    """The `level` quantile of a Gaussian row's squared distance from a sample that it is not in."""
    if n_rows <= width:
        return np.inf
    scale = width * (n_rows**2 - 1) / (n_rows * (n_rows - width))
    return float(scale * fdtri(width, n_rows - width, level))


def robust_distances(
    scores: Array, level: float, aside: NDArray[np.bool_] | None = None
) -> tuple[Array, float]:
    """Each row's distance (n,) from the ordinary ones among the other rows of `scores`
    (n, K), whose columns have a variance near 1; and the `level` quantile for an ordinary row.

    Concentration steps find the most compact three quarters of the rows, as for the minimum
    covariance determinant. That core then takes in every row that is plausible given it. Rows that
    are set `aside` (n,) get a distance, but have no say.
    """
    rows = np.arange(len(scores)) if aside is None else np.flatnonzero(~aside)
    n_rows, width = len(rows), scores.shape[1]
    least = min(n_rows, (3 * n_rows + width + 4) // 4)
    deviations = np.abs(scores - np.median(scores[rows], axis=0))
    squares = ((deviations / (np.quantile(deviations[rows], 0.75, axis=0) + 1e-5)) ** 2).sum(axis=1)
    for _ in range(3):
        core = rows[np.argpartition(squares[rows], least - 1)[:least]]
        squares = _distances_from(scores, core)
    share = least / n_rows
    for _ in range(_MOST_STEPS):
        limit = new_row_limit(len(core) - 1, width, 1 - _TRIMMED) / _shrinkage(width, share)
        previous, core = core, np.union1d(core, rows[squares[rows] <= limit])
        if len(core) == len(previous) and share == 1 - _TRIMMED:
            break
        squares, share = _distances_from(scores, core), 1 - _TRIMMED
    # Each row of the core gets the distance that it would have if it were left out.
    size = len(core)
    leverage = squares[core] * size / (size - 1) ** 2
    squares[core] *= size**2 * (size - 2) / (size - 1) ** 3 / np.maximum(1 - leverage, 1e-12)
    squares *= _shrinkage(width, share)
    distances, limit = np.sqrt(squares), np.sqrt(new_row_limit(size - 1, width, level))
    outer = np.mean(squares[rows] > new_row_limit(size - 1, width, 0.9))
    if outer > _CROWDED_TAIL + 0.5 / np.sqrt(n_rows):
        limit = max(limit, tail_limit(distances[rows] + 1e-9, level, power=0))
    return distances, float(limit)


def _shrinkage(width: int, share: float) -> float:
    """The part of a Gaussian's covariance that its central `share` keeps."""
    return float(chdtr(width + 2, chdtri(width, 1 - share)) / share)


def _distances_from(scores: Array, core: Indices) -> Array:
    deviations = scores - scores[core].mean(axis=0)
    return mahalanobis(deviations, deviations[core].T @ deviations[core] / (len(core) - 1))


def tail_limit(distances: Array, level: float, power: float) -> float:
    """The `level` quantile of the ordinary ones among `distances` (n,).

    Raised to `power` (0 is the logarithm) they are nearly normal. A line is fitted to the upper
    half of their normal quantile plot, at first without the top, and then with all that lies near.
    """
    ordered = np.sort(distances)
    scale, count = ordered[len(ordered) // 2], len(ordered)
    transformed = boxcox(ordered / scale, power)
    start, stop = int(_FITTED_FROM * count), int(_FITTED_TO * count)
    for _ in range(6):
        normal = ndtri((np.arange(start, stop) + 0.625) / (count + 0.25))
        slope, centre = np.polyfit(normal, transformed[start:stop], 1)
        fence = centre + slope * stdtrit(len(ordered) / 2, 1 - _TRIMMED / 2)
        count = stop = max(int(np.searchsorted(transformed, fence)), int(_FITTED_TO * len(ordered)))
    limit = inv_boxcox(centre + slope * stdtrit(len(ordered) / 2, level), power)
    # The margin is for ties, which rounding must not split.
    return float(scale * limit * (1 + 1e-9))
