"""Eigenvalues too close for their components to be told apart (the paper's Ω₀)."""

import numpy as np

from eigencurves.base import Array

Pairs = tuple[tuple[int, int], ...]

# Sample eigenvalues repel: in a true tie their gap over its standard error follows Rayleigh's law,
# not the normal one. This is its 95th percentile.
_TIE = float(np.sqrt(-2 * np.log(0.05)))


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
