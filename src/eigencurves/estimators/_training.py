"""Reading the training curves again, once they are known to be the training curves."""

from dataclasses import dataclass, replace

import numpy as np

from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.scoring import by_curve
from eigencurves._inference.missing import excess_pull
from eigencurves._inference.subsample import Subsample, select
from eigencurves._moments.complete import Complete
from eigencurves._moments.gappy import Gappy
from eigencurves._moments.moments import Source
from eigencurves._moments.projection import Projection
from eigencurves._solver.decomposition import SampleMoments, single_space
from eigencurves._sources.dask_arrays import OnCluster, is_dask
from eigencurves._sources.source import InMemory
from eigencurves._spaces.space import Space
from eigencurves.base import EPSILON, Array, Indices
from eigencurves.inputs.forms import Form, Gridded


@dataclass(frozen=True, eq=False)
class Training:
    """The complete or gappy curves of a fit, as a `source` of moments and as a `subsample`."""

    fitted: Fitted
    source: Source
    subsample: Subsample

    @staticmethod
    def of(fitted: Fitted, form: Form) -> "Training":
        """One pass, which raises unless `form` holds the curves that were fitted."""
        if not isinstance(form, Gridded) or not np.array_equal(
            np.sort(form.column_points), np.sort(fitted.column_points)
        ):
            raise not_training_data("its points differ")
        weights = training_weights(fitted, form)
        chosen = select(_leverages(fitted, form, weights), weights)
        unit = fitted.axis.rescale(form)
        curves = _read(unit, chosen.rows)
        chunks = (OnCluster if is_dask(form.values) else InMemory)(unit, fitted.weights)
        filled = (curves if fitted.filler is None else fitted.filler.fill(curves)) - fitted.mean
        subsample = Subsample(**vars(chosen), curves=filled)
        if fitted.filler is None:
            return Training(fitted, Complete(chunks), subsample)
        excess = excess_pull(curves, filled, chosen.shares, fitted.filler)
        return Training(fitted, Gappy(chunks, fitted.filler), replace(subsample, excess=excess))

    def sample(self) -> SampleMoments:
        """The moments that were fitted. A loaded model has to find them again."""
        fitted = self.fitted
        if isinstance(fitted.evidence, SampleMoments):
            return fitted.evidence
        settings = replace(fitted.settings, alpha=fitted.components.alpha)
        return self.sample_in(single_space(fitted.grid, settings))

    def sample_in(self, space: Space) -> SampleMoments:
        """The moments in any space, by one more pass."""
        return SampleMoments.of(space, self.source.moments(Projection(space)), self.fitted.settings)


def on_points(fitted: Fitted, values: Array) -> Array:
    """Functions on the unit grid (..., m) at the user's points, which a period may reorder."""
    if fitted.kind != "sparse":
        values = values[..., np.searchsorted(fitted.grid.points, fitted.axis.unit(fitted.points))]
    return values / np.sqrt(fitted.axis.length)


def not_training_data(reason: str) -> ValueError:
    return ValueError(
        f"X is not the training data: {reason}. Pass the curves that the model was fitted on, or "
        "fit these first. A weighted fit needs them in their order, and is saved without weights."
    )


def training_weights(fitted: Fitted, form: Form) -> Array:
    """The weight of each curve (n,), if there are as many as were fitted."""
    weights = np.ones(round(fitted.n_curves)) if fitted.weights is None else fitted.weights
    if len(form) != len(weights):
        raise not_training_data(f"it has {len(form)} curves, not {len(weights)}")
    return weights


def _leverages(fitted: Fitted, form: Gridded, weights: Array) -> Array:
    """About how much each curve (n,) adds to the sampling variances. The mean and the variance of
    the scores identify the training curves on the way."""
    components = fitted.components
    orthonormal = np.linalg.solve(np.linalg.cholesky(components.gram), components.duals)

    def complete(centred: Array) -> Array:
        scores = centred @ orthonormal.T
        return np.column_stack([scores, np.square(centred, out=centred) @ fitted.grid.weights])

    def incomplete(some: Form) -> Array:
        if fitted.filler is None or not isinstance(some, Gridded):
            raise not_training_data("it has gaps")
        unit, fill = fitted.axis.rescale(some), fitted.filler.fill
        return np.vstack([complete(fill(unit.rows(rows)) - fitted.mean) for rows in unit.blocks()])

    results = np.asarray(by_curve(fitted, form, len(orthonormal) + 1, complete, incomplete))
    deviations = np.sqrt(np.maximum(components.explained, 1e-14 * components.explained.max()))
    scores, shares = results[:, :-1] / deviations, weights / weights.sum()
    rounding = np.abs(fitted.mean).max() + np.sqrt(fitted.total_variance)
    tolerance = 1e-6 + 100 * EPSILON * rounding / deviations
    if (np.abs(shares @ scores) > tolerance).any():
        raise not_training_data("its mean differs")
    squares = np.square(scores, out=scores)
    surplus = shares @ squares - components.explained / deviations**2
    # Filled curves vary less than whole ones would have.
    shortfall = -surplus if fitted.filler is None else -surplus[0] - 0.5
    tolerance += 100 * EPSILON * fitted.total_variance / deviations**2
    if (np.maximum(surplus, shortfall) > tolerance).any():
        raise not_training_data("its variance differs")
    distances = squares.mean(axis=1)
    return 1 + distances * (distances + results[:, -1] / fitted.total_variance)


def _read(curves: Gridded, rows: Indices) -> Array:
    """Some rows in double precision. Files and clusters are read faster in their own order."""
    ascending = np.sort(rows)
    some = Gridded(curves.column_points, np.asarray(curves.values[ascending], dtype=np.float64))
    return some.rows(np.searchsorted(ascending, rows))
