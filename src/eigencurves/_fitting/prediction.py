"""What a subject's own measurements say about its whole curve."""

from dataclasses import dataclass

import numpy as np

from eigencurves._fitting.scoring import by_batch
from eigencurves._inference.bands import band, pointwise_critical
from eigencurves._model.factors import FactorModel
from eigencurves._sources.batch import Batch, pointwise_variances
from eigencurves.base import Array, Interval
from eigencurves.inputs.forms import Form


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Bands (curves, points) for the underlying `curve` and for a new `observation` of it."""

    curve: Interval
    observation: Interval


def reconstruct(model: FactorModel, form: Form, points: Array, level: float) -> Reconstruction:
    """Pointwise bands that hold with probability `level`. All points are on the unit axis."""
    mean, factors = model.mean_at(points), model.factors(points)
    (white, noise), critical = model.variances(points), pointwise_critical(level, model.freedom)

    def predicted(batch: Batch) -> Array:
        found = model.condition(batch)
        variances = np.maximum(pointwise_variances(found.covariances, factors), 0.0) + white
        measured = variances + np.outer(found.noise_scales, noise)
        margins = (critical * np.sqrt(each) for each in (variances, measured))
        return np.stack([mean + found.means @ factors, *margins], axis=1)

    width = max(len(factors) ** 2, 3 * len(points))
    estimate, *margins = by_batch(form, predicted, (3, len(points)), width).swapaxes(0, 1)
    estimate = estimate.copy()
    return Reconstruction(*(band(estimate, margin) for margin in margins))
