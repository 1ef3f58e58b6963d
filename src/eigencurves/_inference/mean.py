"""A band that holds the whole of the mean, on the unit axis."""

import numpy as np

from eigencurves._fitting.fit import Fit
from eigencurves._fitting.mean import SmoothMean
from eigencurves._inference.bands import ErrorTerms, Multipliers, band, build_bands, unseen_share
from eigencurves._inference.subsample import Subsample
from eigencurves._solver.decomposition import SampleMoments
from eigencurves.base import Array, Interval


def gridded_mean_errors(
    fit: Fit, moments: SampleMoments, sample: Subsample, rng: np.random.Generator
) -> Array:
    """Independent terms (·, m) of the error of the smooth mean of complete or gappy curves."""
    influences = sample.curves if sample.excess is None else sample.curves + sample.excess
    plain = sample.spread(influences) * np.sqrt(sample.n_curves / max(sample.n_curves - 1, 1))
    return SmoothMean.of(moments, fit.settings, fit.components).errors(plain, rng)


def mean_band(fit: Fit, errors: Array, level: float, rng: np.random.Generator) -> Interval:
    """On the fit's points, from `errors` (·, m) on its grid. It has no limits outside that."""
    terms = ErrorTerms(errors, max(fit.n_curves - 1, 1))
    # A rare event moves a mean far less than it moves a component, which holds its square.
    floor = unseen_share(fit.n_curves) / 10 * float(terms.variances @ fit.grid.weights)
    bands = build_bands(terms, Multipliers(rng), floor=floor)
    unit, period = fit.axis.unit(fit.points), 1 if fit.axis.periodic else None
    margins = np.interp(unit, fit.grid.points, bands.simultaneous(level), period=period)
    return band(fit.mean_at(fit.points), np.where(fit.is_outside(unit), np.inf, margins))
