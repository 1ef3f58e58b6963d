"""`smoothing_path` for a fit and its training curves, in the user's units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigencurves._fitting.fit import Fit, Outcome
from eigencurves._inference.bands import converted
from eigencurves._inference.path import PathSolver, default_alphas
from eigencurves._solver.decomposition import SampleMoments
from eigencurves._spaces.banded import GridSpace
from eigencurves._spaces.resolution import space_for
from eigencurves._spaces.spectral import KnotSpace
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Indices, Interval
from eigencurves.estimators._arguments import check_level
from eigencurves.estimators._training import Training, band_on_points, on_points
from eigencurves.inputs.forms import Form


@dataclass(frozen=True, eq=False)
class SmoothingPath:
    """K components at each of A `alphas`, beside the `alpha` that was fitted.

    `eigenvalues` are (A, K). `components` are (A, K, m) on `points` (m,), with signs that are
    continuous in α. `cv_error` (A,) is the mean squared L² distance of a held-out curve from its
    projection on the components. The bands are computed when one is first asked for.
    """

    alphas: Array
    alpha: float | Array
    points: Array
    eigenvalues: Array
    components: Array
    cv_error: Array
    _fitted: Fit = field(repr=False)
    _path: PathSolver = field(repr=False)
    _steps: Indices = field(repr=False)

    def eigenvalue_band(self, level: float = 0.95) -> Interval:
        """Limits (A, K) that hold all the smoothed eigenvalues at every α at once."""
        check_level(level)
        length = self._fitted.axis.length
        return converted(self._path.eigenvalue_band(level), lambda at: at[self._steps] * length)

    def component_band(self, level: float = 0.95) -> Interval:
        """Limits (A, K, m) that hold all the smoothed components at every α and point at once."""
        check_level(level)
        unit = self._path.component_band(level)
        return band_on_points(self._fitted, converted(unit, lambda at: at[self._steps]))


@serial_blas()
def smoothing_path(outcome: Outcome, form: Form, alphas: Any) -> SmoothingPath:
    """The path through `alphas`, in their order; by default an ascending range about the fit's."""
    if (fitted := outcome.fit).noise_free:
        raise ValueError(
            "smoothing_path needs curves on a common grid. Sparse curves are smoothed by their "
            "likelihood, with no α to cross-validate; to smooth further, fit with a given `alpha`."
        )
    scale = fitted.axis.alpha_scale(fitted.settings.penalty)
    if alphas is None:
        unit = default_alphas(fitted.grid, fitted.settings.penalty, fitted.components)
        alphas = unit * scale
        if np.ndim(fitted.alpha) == 0:
            alphas[unit == fitted.components.alpha] = fitted.alpha
    else:
        alphas = _checked(alphas)
    training = Training.of(outcome, form)
    ascending, steps = np.unique(alphas / scale, return_inverse=True)
    path = PathSolver(
        ascending,
        _samples(training, ascending),
        training.subsample,
        training.curves.examples,
        fitted.components,
    )
    return SmoothingPath(
        alphas,
        fitted.alpha,
        fitted.points,
        path.eigenvalues[steps] * fitted.axis.length,
        on_points(fitted, path.components[steps]),
        path.cv_error[steps] * fitted.axis.length,
        fitted,
        path,
        steps,
    )


def _checked(alphas: Any) -> Array:
    values = np.atleast_1d(alphas)
    numeric = values.ndim == 1 and values.size and values.dtype.kind in "fiu"
    if not (numeric and np.isfinite(values).all() and (values >= 0).all()):
        raise ValueError(
            f"alphas={alphas!r} must be a sequence of numbers that are not negative, in the "
            "units of the axis. Leave it out for a range about `alpha_`."
        )
    return values.astype(np.float64)


def _samples(training: Training, alphas: Array) -> list[SampleMoments]:
    """The moments for each ascending α, in a space as fine as a fit at that α would take."""
    fitted, own = training.outcome.fit, training.moments()
    if isinstance(own.space, KnotSpace):
        return [own] * len(alphas)
    samples, least = [own], 2 * len(fitted.components.values)
    for alpha in alphas:
        # The grid itself may have the breaks of a spline space, but cannot stand in for one.
        latest = None if isinstance(samples[-1].space, GridSpace) else samples[-1].space
        space = space_for(fitted.grid, fitted.settings.penalty, alpha, least, latest)
        known = samples[-1] if space is latest else None
        samples.append(known or training.curves.moments_in(space, fitted.settings))
    return samples[1:]
