"""The derivatives of what a model takes as white: the tail of the detail, and small errors of fit.

Both add little to a value, but they change fast, and so may be most of the error of a derivative.
The model keeps only their variances. Their frequencies follow from the splines that it has.
"""

import numpy as np

from eigencurves._model.detail import SPAN
from eigencurves._model.factors import FactorModel, slopes_of_compression
from eigencurves._spaces.splines import SplineBasis
from eigencurves.base import Array


def unresolved_variances(model: FactorModel, points: Array, derivative: int) -> Array:
    """The variance (points,) that the white parts add to a derivative along the unit axis."""
    if not derivative:
        return model.variances(points)[0]
    places, power = model.among_nodes(points), 2 * derivative
    tail, errors = (
        np.interp(places, model.nodes, each) for each in (model.remainder, model.error_variance)
    )
    basis, count = model.detail.basis, max(len(model.detail), model.rank, 1)
    last = _frequencies(basis, count * (1 if basis.periodic else SPAN), places)
    # A component that was too faint to be found could be any of the waves.
    cutoff = np.maximum(_cutoffs(model, places), last)
    # From the last wave on, the tail falls by the power 2·derivative + 2, as in the roughest of
    # the usual Matérn processes that has this derivative. The errors are flat up to their cutoff.
    variances = tail * last**power * (power + 1) + errors * cutoff**power / (power + 1)
    return variances if basis.periodic else variances * slopes_of_compression(points) ** power


def _cutoffs(model: FactorModel, places: Array) -> Array:
    """The highest angular frequency in the errors of the mean and the loadings, (places,).

    A penalised fit follows a function up to the frequency ω at which its spectrum sinks under that
    of the error. The penalty stands for a spectrum that falls as ω⁻⁶, so the mean square of the
    fit's third derivative is about ω⁶ times the variance of the error.
    """
    roughness, finest = 0.0, np.zeros(len(places))
    for functions in (model.mean, model.loadings):
        basis = functions.basis
        nodes, weights = basis.quadrature(basis.degree)
        roughness += np.average(np.square(functions(nodes, 3)).sum(axis=0), weights=weights)
        finest = np.maximum(finest, _frequencies(basis, len(basis.breaks) - 1, places))
    errors = model.error_variance.mean()
    return np.minimum((roughness / errors) ** (1 / 6) if errors else 0.0, finest)


def _frequencies(basis: SplineBasis, count: float, places: Array) -> Array:
    """The angular frequency (places,) of a wave with `count` half-periods, each of which takes
    equally many pieces of a `basis`."""
    shares, half = np.linspace(0, 1, len(basis.breaks)), 0.5 / max(count, 1)
    middles = np.interp(places, basis.breaks, shares).clip(half, 1 - half)
    before, after = np.interp([middles - half, middles + half], shares, basis.breaks)
    return np.pi / (after - before)
