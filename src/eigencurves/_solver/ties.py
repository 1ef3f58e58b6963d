"""Eigenvalues too close for their components to be told apart (the paper's Ω₀)."""

from dataclasses import dataclass

import numpy as np

from eigencurves._solver.count import AUTO_MOST
from eigencurves.base import Array

Pairs = tuple[tuple[int, int], ...]

# Sample eigenvalues repel: in a true tie their gap over its standard error follows Rayleigh's law,
# not the normal one. This is its 95th percentile.
_TIE = float(np.sqrt(-2 * np.log(0.05)))
# The smaller of two eigenvalues over the larger, from which a reader would call them nearly equal.
_NEARLY_EQUAL = 0.8
# Few curves understate the error of a log ratio, and its bound is only for pairs far apart.
_LOG_ALLOWANCE = 1.25


@dataclass(frozen=True)
class Ties:
    """The ties that are worth telling, as runs (first, last) of components counted from 0.

    All the eigenvalues of an `equal` run are nearly equal. Those of an `unresolved` run differ, but
    there are too few curves to separate each from the next. The pair at the `edge`, if any, is the
    last component and the first that was left out.
    """

    equal: Pairs = ()
    unresolved: Pairs = ()
    edge: Pairs = ()

    @staticmethod
    def of(pairs: Pairs, eigenvalues: Array, distinct: int | None = None) -> "Ties":
        """Sort tied neighbours by the kept `eigenvalues` (K,). Those beyond the `distinct`
        components are dropped, since the eigenvalues of noise always crowd."""

        def are_equal(first: int, last: int) -> bool:
            run = eigenvalues[first : last + 1]
            return bool(run.min() >= _NEARLY_EQUAL * run.max())

        equal: list[tuple[int, int]] = []
        unresolved: list[tuple[int, int]] = []
        real = [pair for pair in pairs if not is_noise(pair[1], distinct)]
        edge = tuple(pair for pair in real if pair[1] == len(eigenvalues))
        for first, second in real[: len(real) - len(edge)]:
            runs = equal if are_equal(first, second) else unresolved
            goes_on = bool(runs) and runs[-1][1] == first
            if goes_on and (runs is unresolved or are_equal(runs[-1][0], second)):
                first = runs.pop()[0]
            runs.append((first, second))
        return Ties(tuple(equal), tuple(unresolved), edge)


def is_noise(component: int, distinct: int | None) -> bool:
    """Whether a component, from 0, is known to be beyond those that can be told from noise."""
    # The count stops just past the most that are ever chosen, and is then only a lower bound.
    return distinct is not None and distinct <= min(component, AUTO_MOST)


def gap_error(pair: Array, parts: Array) -> float:
    """The standard error of the gap in a `pair` (2,) of descending eigenvalues, whose errors are
    sums of independent `parts` (c, 2).

    With heavy tails, an eigenvalue is so uncertain that it would pass for a tie with a far smaller
    one, but not on the log scale. So the error of the log ratio, carried back, is a bound.
    """
    plain = float(np.linalg.norm(parts[:, 0] - parts[:, 1]))
    if not 0 < pair[1] < pair[0] * (1 - 1e-9):
        return plain
    in_logs = _LOG_ALLOWANCE * np.linalg.norm(parts[:, 0] / pair[0] - parts[:, 1] / pair[1])
    return min(plain, float(in_logs * (pair[0] - pair[1]) / np.log(pair[0] / pair[1])))


def tied_pairs(eigenvalues: Array, gap_errors: Array) -> Pairs:
    """The neighbours (k, k + 1) among descending `eigenvalues` (K,) whose gap, which has the
    standard error `gap_errors[k]` (K − 1,), is no wider than a tie would leave."""
    close = np.flatnonzero(np.abs(np.diff(eigenvalues)) <= _TIE * gap_errors)
    return tuple((k, k + 1) for k in close.tolist())


def exact_ties(eigenvalues: Array, n_curves: float) -> Pairs:
    """The pairs that Gaussian sampling error cannot separate and that are within 2.5% as well.

    Small samples leave most late components unseparated. That is for `inference` to say.
    """
    return tied_pairs(eigenvalues, eigenvalues[:-1] * min(2 / np.sqrt(n_curves), 0.01))
