"""The split (4.1) and (4.2) of an estimate's error into bias and variation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigencurves.base import Array
from eigencurves.theory.checks import Kernel
from eigencurves.theory.population import discretise


@dataclass(frozen=True, eq=False)
class Terms:
    """Estimate − truth is the `total`. The `bias` is the smoothed truth − truth, which is not
    random, and the `variation` is estimate − smoothed truth."""

    total: Array
    bias: Array
    variation: Array


@dataclass(frozen=True, eq=False)
class ErrorSplit:
    """The terms of the `eigenvalues` (K,), those of the `eigenfunctions` on the model's `points_`
    (K, m), and the L² `norms` of the latter (K,), which unlike the others do not add up."""

    eigenvalues: Terms
    eigenfunctions: Terms
    norms: Terms


def split_error(covariance: Kernel, domain: Any, model: Any) -> ErrorSplit:
    """Split the error of a fitted `FPCA` whose curves came from this covariance and domain."""
    if np.ndim(alpha := model.alpha_):
        raise ValueError(
            "The split needs one α for all the components, but the model has one for each. "
            "Fit with alpha='auto' or a number."
        )
    _, population = discretise(
        covariance, domain, model.n_components_, [0.0, alpha], model.period, model.penalty
    )
    population.warn_of_tie(0.0)
    axis, space = population.axis, population.space
    axis.unit(model.points_)
    truth, smoothed = population.at(0.0), population.at(alpha)
    nodes = axis.start + axis.length * space.nodes
    cosines = (model.eigenfunctions(nodes) * smoothed.eigenfunctions(nodes)) @ space.weights
    signs = np.where(cosines < 0, -1.0, 1.0)[:, None]

    def curves_at(points: Array) -> Array:
        estimate = signs * model.eigenfunctions(points)
        return _terms(estimate, smoothed.eigenfunctions(points), truth.eigenfunctions(points))

    return ErrorSplit(
        Terms(*_terms(model.eigenvalues_, smoothed.eigenvalues, truth.eigenvalues)),
        Terms(*curves_at(model.points_)),
        Terms(*space.norms(curves_at(nodes)) * axis.length**0.5),
    )


def _terms(estimate: Array, smoothed: Array, truth: Array) -> Array:
    return np.array([estimate - truth, smoothed - truth, estimate - smoothed])
