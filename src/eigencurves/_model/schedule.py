"""Where the model's splines break: at first by the visits, and then wherever the fit is missing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigencurves._model.factors import compressed
from eigencurves._spaces.splines import SplineBasis
from eigencurves.base import Array, Indices

# Added to Bonferroni's limit for χ², this leaves about one chance in a hundred of a needless split.
_SPLIT_MARGIN = 6.0
# In steps between nodes. With longer pieces, a spline through every node would swing wildly.
SHORTEST_PIECE = 0.9


@dataclass(frozen=True, eq=False)
class Schedule:
    """The ascending `points` of the unit axis at which measurements are pooled, with their
    `counts`."""

    points: Array
    counts: Array
    periodic: bool

    @cached_property
    def nodes(self) -> Array:
        """The points on the axis of the model's splines."""
        return self.points if self.periodic else compressed(self.points)

    def places(self, points: Array) -> Indices:
        """The nearest node to each of some points."""
        return np.searchsorted((self.points[1:] + self.points[:-1]) / 2, points)

    def basis(self, pieces: int, degree: int) -> SplineBasis:
        """Breaks halfway between even ones and the quantiles of the measurements, since visits
        crowd where a study expects change."""
        path = np.append(self.nodes, self.nodes[0] + 1) if self.periodic else self.nodes
        counts = np.resize(self.counts, len(path))
        quantiles = np.cumsum(np.r_[0, counts[1:] + counts[:-1]])
        shares = (path - path[0]) / np.ptp(path) + quantiles / quantiles[-1]
        # Chance clumps of visits should not make the pieces uneven.
        coarse = np.linspace(0, 2, int(np.clip(self.counts.sum() ** 0.5 // 4, 4, 32)) + 1)
        pieces = max(pieces, 2 * (degree + 1) * self.periodic)
        breaks = np.interp(np.linspace(0, 2, pieces + 1), coarse, np.interp(coarse, shares, path))
        return SplineBasis(breaks, degree, self.periodic)


def refined(
    basis: SplineBasis,
    nodes: Array,
    gradients: Array,
    precisions: Array,
    shortest: float = SHORTEST_PIECE,
) -> SplineBasis:
    """Halve the pieces over the `shortest` in which a function lacks fit, if there are any.

    The log-likelihood has `gradients` and `precisions` (k, nodes) in the functions' values. Lack
    of fit is a score test on runs of 1, 2, 4, … nodes, as in Dümbgen and Spokoiny (2001).
    """
    breaks = basis.breaks
    pieces = np.searchsorted(breaks[1:-1], nodes, side="right")
    # The length of each piece, in steps from one distinct node to the next.
    held = np.diff(np.interp(breaks, nodes, np.cumsum(np.diff(nodes, prepend=-1) > 1e-7)))
    marks, length = np.zeros(len(breaks)), 1
    limit = 2 * np.log(gradients.size + 1) + _SPLIT_MARGIN
    while length <= held.max() + 1 and gradients.size:
        starts = np.flatnonzero((gradients**2 > limit * precisions).any(axis=0))
        np.add.at(marks, np.maximum(pieces[starts] - 1, 0), 1)
        np.add.at(marks, np.minimum(pieces[starts + length - 1] + 2, len(marks) - 1), -1)
        gradients, precisions = (a[:, length:] + a[:, :-length] for a in (gradients, precisions))
        length *= 2
    split = (marks.cumsum()[:-1] > 0) & (held > shortest)
    if not split.any():
        return basis
    middles = (breaks[1:] + breaks[:-1])[split] / 2
    return replace(basis, breaks=np.sort(np.concatenate([breaks, middles])))
