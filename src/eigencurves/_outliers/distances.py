"""Which curves are unlike the others, and in what way?

Score and residual distances are as in the outlier map of Hubert, Rousseeuw and Vanden Branden
(2005).
"""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from eigencurves._fitting import scoring
from eigencurves._fitting.fit import Fit
from eigencurves._fitting.robust.cutoffs import (
    mahalanobis,
    new_row_limit,
    robust_distances,
    tail_limit,
)
from eigencurves._fitting.robust.gross_errors import without_gross_errors
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Indices
from eigencurves.estimators._arguments import check_level
from eigencurves.estimators._fpca import FPCA, form_of, outcome_of
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.points import listing

# Fewer new curves than this are judged by the model, not by each other.
_ENOUGH_CURVES = 20
_FEWEST_CURVES = 6
_NEGLIGIBLE = 1e-5
_REASONS = ("score", "residual", "peak")


@dataclass(frozen=True, eq=False, repr=False)
class Outliers:
    """The result of `outliers` for n curves: three distances (n,), each with its cut-off.

    Attributes
    ----------
    ids : (n,), the curves' ids, a frame's index, or row numbers.
    score_distance : the Mahalanobis distance of the scores, for an extreme amount of a usual shape.
    residual_distance : the root mean square of what the components leave, for an unusual shape.
    peak_distance : the largest single value that they leave, for a spike.
    level : about the share of ordinary curves that are within all three cut-offs.
    set_aside : (n,) which curves were gross errors that had spoilt the model. If any, the distances
        are from the model fitted again without them.
    """

    ids: NDArray[Any]
    score_distance: Array
    residual_distance: Array
    peak_distance: Array
    score_cutoff: float
    residual_cutoff: float
    peak_cutoff: float
    level: float
    set_aside: NDArray[np.bool_]

    @property
    def n_set_aside(self) -> int:
        return int(self.set_aside.sum())

    @property
    def severity(self) -> Array:
        """Each curve's largest distance, as a multiple of its cut-off, (n,)."""
        return self._multiples.max(axis=0)

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """Whether each curve is beyond a cut-off, (n,)."""
        return self.severity > 1

    @property
    def rows(self) -> Indices:
        """The positions of the flagged curves, the most unusual first."""
        return np.argsort(-self.severity, kind="stable")[: self.flagged.sum()]

    def reasons(self, row: int) -> list[str]:
        """Which of "score", "residual" and "peak" flag the curve at one position."""
        return list(compress(_REASONS, self._multiples[:, row] > 1))

    @property
    def _multiples(self) -> Array:
        distances = [self.score_distance, self.residual_distance, self.peak_distance]
        cutoffs = [self.score_cutoff], [self.residual_cutoff], [self.peak_cutoff]
        return np.divide(distances, cutoffs)

    def __repr__(self) -> str:
        rows, count = self.rows, len(self.ids)
        names = f": {listing(self.ids[rows], 8)}" if len(rows) else "."
        return (
            f"{len(rows):,} of {count:,} curves are unusual, where chance would give about "
            f"{(1 - self.level) * count:,.1f}{names}"
        )


def outliers(model: FPCA, X: Any, *, level: float = 0.99) -> Outliers:
    """Flag the curves of `X` that lie far out along the components, or far from their span.

    About 1 − `level` of ordinary curves are flagged. What is ordinary is learnt from the bulk of
    `X`, so the model may have been fitted with the outliers in. If gross errors have spoilt it, a
    copy is fitted without them. New curves that are few, or mostly unlike the fitted ones, are
    judged by the model alone.
    """
    check_level(level)
    form = form_of(model, X)
    fitted, gross = without_gross_errors(outcome_of(model), form)
    each = level ** (1 / len(_REASONS))
    scores = np.asarray(scoring.scores(fitted, form))
    with serial_blas():
        squares, peaks, counts = scoring.projection_residuals(fitted, form, scores)
        residuals, covariance = np.sqrt(squares), fitted.components.covariance * fitted.axis.length
        spreads = np.sqrt(covariance.diagonal())
        scores = scores / spreads
        distances = np.sqrt(mahalanobis(scores, covariance / np.outer(spreads, spreads)))
        # A curve that was set aside magnifies the error of the components by its own distance.
        stretch = np.sqrt(1 + gross * distances**2 / fitted.n_curves)
        residuals, peaks = residuals / stretch, peaks / stretch
        # Where the components hold everything, residuals are rounding error.
        floor = _NEGLIGIBLE * np.sqrt(fitted.total_variance)
        typical = float(np.median(counts))
        if not fitted.noise_free:
            residuals = _discounted(residuals, counts / typical)
        far, poor, _ = _cutoffs_of_model(fitted, typical, 0.99)
        foreign = np.median(distances) > far or np.median(residuals) > max(poor, floor)
        if foreign or len(form) < max(min(_ENOUGH_CURVES, fitted.n_curves), _FEWEST_CURVES):
            score, residual, peak = _cutoffs_of_model(fitted, typical, each)
        else:
            aside = gross | _left_out(model, len(form))
            # Distances in more directions than this would be all estimation error.
            distances, score = robust_distances(scores[:, : (~aside).sum() // 2 - 1], each, aside)
            residual = tail_limit(np.maximum(residuals[~aside], floor), each, power=2 / 3)
            peak = tail_limit(np.maximum(peaks[~aside], floor), each, power=0)
    ids = X.ids if isinstance(X, Curves) else form.ids
    names = np.arange(len(form)) if ids is None else np.asarray(ids)
    cutoffs = score, max(residual, floor), max(peak, floor)
    return Outliers(names, distances, residuals, peaks, *cutoffs, level, gross)


def _left_out(model: FPCA, n_curves: int) -> NDArray[np.bool_]:
    """The curves that a robust fit discounted, which may be too many for the cut-offs to resist.
    If these are other curves, some rows lose their say, but all are still judged."""
    weights = outcome_of(model).weights
    if weights is None or len(weights) != n_curves:
        return np.zeros(n_curves, dtype=bool)
    return model.curve_weights_ < 0.5


def _discounted(residuals: Array, shares: Array) -> Array:
    """Pull towards the median the high residuals of curves with small `shares` (n,) of the usual
    number of measurements, since a mean of few squares is often high by chance."""
    excess = np.maximum(residuals - np.median(residuals), 0.0)
    return residuals - np.where(shares < 0.5, excess * (1 - np.sqrt(shares)), 0.0)


def _cutoffs_of_model(fitted: Fit, n_points: float, level: float) -> tuple[float, float, float]:
    """Cautious cut-offs for a new curve. The model does not keep how its unexplained variance is
    spread, so all that is not noise is taken to have one shape, whose peak is 5 times its norm."""
    count, n_curves = len(fitted.components.explained), fitted.n_curves
    score = float(np.sqrt(new_row_limit(n_curves, count, level)))
    if n_curves < count + 2:
        return score, np.inf, np.inf
    # The components fit new curves less well than those that they were found in.
    variance = fitted.unexplained_variance() * (n_curves + count + 1) / (n_curves - count - 1)
    white = min(fitted.noise_variance, variance)
    shape = (variance - white) * chdtri(1, 1 - level)
    residual = np.sqrt(shape + white * chdtri(n_points, 1 - level) / n_points)
    peak = np.sqrt(25 * shape + white * chdtri(1, (1 - level) / n_points))
    return score, float(residual), float(peak)
