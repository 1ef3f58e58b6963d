"""What `FPCA.inference` returns."""

from dataclasses import dataclass

from eigencurves.base import Array, Interval


@dataclass(frozen=True, eq=False)
class ComponentInference:
    """Intervals at confidence `level` for K components."""

    points: Array
    level: float
    eigenvalues: Interval
    explained_variance_ratio: Interval
    pointwise: Interval
    simultaneous: Interval
    tied: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Inference(ComponentInference):
    """Intervals for the components, and a band (m,) that holds the whole of the `mean`.

    `eigenvalues` and `explained_variance_ratio` are (K,). The bands are (K, m), on `points` (m,):
    `pointwise` holds a component at each point, and `simultaneous` at all of them at once. `tied`
    lists the pairs of neighbouring components, indexed from 0, whose eigenvalues cannot be told
    apart; the last component may be tied with the first that was not kept.
    """

    mean: Interval
