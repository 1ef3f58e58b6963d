"""Everything that a fit needs to know about a set of curves, in a form that merges."""

from dataclasses import dataclass

import numpy as np

from eigencurves._moments.cells import WrongCells
from eigencurves._moments.projection import Projection
from eigencurves._moments.scatter import Scatter
from eigencurves.base import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted, centred sums over curves; an unweighted curve has weight 1.

    `count` sums the weights and `squared_weights` their squares. `mean` and the centred sums of
    `squares` are on the grid, (m,). `loads` and `probes` are the centred scatters of the two
    outputs of a `Projection`, and `loudest` is the most that one curve adds to the trace of the
    second. `steepest` are the `steepest_steps`, if they were looked for, and `wrong` the cells that
    a screen took out.
    """

    count: float
    squared_weights: float
    mean: Array
    squares: Array
    loads: Scatter
    probes: Scatter
    loudest: float
    steepest: Array
    wrong: WrongCells

    @property
    def effective_count(self) -> float:
        """The number of unweighted curves that would be as informative."""
        return self.count**2 / self.squared_weights

    def merge(self, other: "Moments", projection: Projection) -> "Moments":
        """The moments of both sets together, by the update of Chan, Golub and LeVeque."""
        count = self.count + other.count
        step = other.mean - self.mean
        between = step[None] * (self.count * other.count / count) ** 0.5
        return Moments(
            count,
            self.squared_weights + other.squared_weights,
            self.mean + step * (other.count / count),
            self.squares + other.squares + between[0] ** 2,
            self.loads + other.loads + Scatter.of(projection.loads(between)),
            self.probes + other.probes + Scatter.of(projection.probes(between)),
            max(self.loudest, other.loudest),
            np.maximum(self.steepest, other.steepest),
            self.wrong + other.wrong,
        )
