"""What the times of the visits allow: whether they fix a covariance, and at what resolution."""

import numpy as np

from eigencurves._spaces.splines import SplineBasis
from eigencurves.base import Array
from eigencurves.inputs.forms import Visits

FINEST = 400


def in_order(visits: Visits) -> Visits:
    """Each subject's visits by point and then by value, which wrapping or ties may have upset."""
    within = np.diff(visits.owners) == 0
    if (np.diff(visits.points)[within] > 0).all():
        return visits
    order = np.lexsort((visits.values, visits.points, visits.owners))
    return Visits(visits.offsets, visits.points[order], visits.values[order], visits.ids)


def require_identified(visits: Visits, periodic: bool) -> None:
    """Refuse ordered visits that leave the covariance of distant points to guesswork."""
    if len(visits) < 2:
        raise ValueError("Got 1 curve (n_samples=1), but variation needs at least 2. Add curves.")
    spans = np.sort(_spans(visits, periodic))
    if spans[-2] == 0:
        raise ValueError(
            "The covariance cannot be identified from one visit for each subject: that does not "
            "show how a subject's values at two points go together. Check the ids, or add "
            "subjects with visits at two or more points."
        )
    pooled = Visits(np.array([0, len(visits.points)]), np.sort(visits.points), visits.values)
    if periodic:
        # No two points of a circle are more than half of it apart.
        extent = min(_spans(pooled, periodic)[0], 0.5)
    else:
        extent = np.ptp(np.quantile(pooled.points, [0.01, 0.99]))
    reached = spans[-2 if len(spans) < 30 else -3] / max(extent, spans[-2] / 2)
    if reached < 0.5:
        raise ValueError(
            "The covariance cannot be identified from short snippets: distant points never meet "
            f"in a subject, since hardly any spans more than {reached:.0%} of the range. Add "
            "subjects followed over half of it, fit a shorter stretch, or measure time from each "
            "subject's own start."
        )


def first_resolution(n_values: float, n_subjects: float) -> int:
    """The spline pieces to start from, which grow with all the data and with one curve's."""
    pooled, own = np.clip(0.6 * n_values**0.5, 12, 40), min(n_values / n_subjects / 2, 128)
    return int(max(pooled, own))


def basis_for(points: Array, pieces: int, degree: int, periodic: bool) -> SplineBasis:
    """Breaks halfway between even ones and the quantiles of the distinct ascending `points`."""
    path = np.append(points, points[0] + 1) if periodic else points
    shares = (path - path[0]) / np.ptp(path) + np.linspace(0, 1, len(path))
    return SplineBasis(np.interp(np.linspace(0, 2, pieces + 1), shares, path), degree, periodic)


def _spans(visits: Visits, periodic: bool) -> Array:
    """The shortest stretch (n,) that holds each subject's visits."""
    starts, ends = visits.offsets[:-1], visits.offsets[1:] - 1
    spans = visits.points[ends] - visits.points[starts]
    if not periodic:
        return spans
    steps = np.diff(visits.points, append=0.0)
    steps[ends] = 0.0
    return np.minimum(spans, 1 - np.maximum.reduceat(steps, starts))
