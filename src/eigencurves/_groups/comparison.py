"""Do groups of curves differ in their mean, or in their covariance?"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigencurves._fitting.fit import Fit
from eigencurves._groups.means import FEWEST_CURVES, GridBasis, GroupMeans, MeanBasis, SmoothBasis
from eigencurves._groups.permutation import permutation_p_value, self_normalised, welch
from eigencurves._groups.views import Bundles, read_views
from eigencurves._sources.dask_arrays import in_memory
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Indices, Interval
from eigencurves.estimators._arguments import check_level
from eigencurves.estimators._fpca import FPCA, fit_of, form_of
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.forms import Form, Gridded, Visits
from eigencurves.inputs.points import listing
from eigencurves.inputs.subjects import as_column, is_missing, number_subjects


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison:
    """The result of `compare_groups` for G groups.

    Attributes
    ----------
    labels, sizes : (G,), the groups in sorted order and the number of curves in each.
    n_unlabelled : the number of curves left out for want of a label.
    mean_p_value, covariance_p_value : of the tests that all groups have the same.
    points : (m,), where every group was measured.
    means : (G, m), each group's mean curve.
    difference : (G − 1, m), each later group's mean less the first's, in a band that holds all
        the true differences at all points at once with probability `level`.
    """

    labels: NDArray[Any]
    sizes: Indices
    n_unlabelled: int
    mean_p_value: float
    covariance_p_value: float
    points: Array
    means: Array
    difference: Interval
    level: float
    dated: bool = False

    def __repr__(self) -> str:
        groups = map("{} ({:,})".format, self.labels, self.sizes)
        apart = ((self.difference.lower > 0) | (self.difference.upper < 0)).sum(axis=0) > 0
        lines = [
            f"Groups of curves: {', '.join(groups)}",
            f"Equal means:       p = {self.mean_p_value:.3g}",
            f"Equal covariances: p = {self.covariance_p_value:.3g}",
            f"The {100 * self.level:g}% band for the difference from {self.labels[0]} excludes 0 "
            f"at {apart.sum():,} of {len(apart):,} points.",
        ]
        if self.n_unlabelled:
            lines.append(f"Left out for want of a label: {self.n_unlabelled:,}")
        return "\n".join(lines)


@serial_blas()
def compare_groups(
    model: FPCA, X: Any, groups: Any, *, level: float = 0.95, permutations: int = 999, rng: Any = 0
) -> GroupComparison:
    """Test whether groups of curves differ in their mean and in their covariance.

    `model` is fitted on the curves of all groups together. `groups` has a label for each curve of
    `X`, or names one of its covariates; curves with a missing label are left out. The smallest
    possible p-value is 1 / (`permutations` + 1).
    """
    check_level(level)
    if not isinstance(permutations, Integral) or permutations < 1:
        raise ValueError(
            f"permutations={permutations!r} must be a whole number from 1, such as 999."
        )
    fitted, form, rng = fit_of(model), form_of(model, X), np.random.default_rng(rng)
    column = group_column(X, groups, len(form))
    form, unlabelled = _in_domain(fitted, form), is_missing(column)
    known = np.flatnonzero(~unlabelled & (form.counts > 0 if fitted.axis.reach != (0, 1) else True))
    labels, members = _number_groups(column[known])
    form = form if len(known) == len(form) else form.take(known)
    form, basis = _mean_basis(fitted, form, members)
    means = GroupMeans(fitted, basis, form, members)
    tested, banded = Bundles(members, rng, balanced=True), Bundles(members, rng)
    of_mean, of_covariance, loads = read_views(fitted, means, form, tested, banded)
    return GroupComparison(
        labels,
        np.bincount(members),
        int(unlabelled.sum()),
        permutation_p_value(of_mean, tested.groups, welch, int(permutations), rng),
        permutation_p_value(of_covariance, tested.groups, self_normalised, int(permutations), rng),
        basis.points,
        fitted.mean_at(basis.points) + means.departures,
        means.differences(loads, banded.groups, level, rng),
        level,
        isinstance(X, Curves) and X.dated,
    )


def group_column(X: Any, groups: Any, n_curves: int) -> NDArray[Any]:
    """The label of each curve, where `groups` may name a covariate of `X`."""
    if not isinstance(groups, str):
        if np.shape(groups) != (n_curves,):
            raise ValueError(
                f"groups has shape {np.shape(groups)}, but must have shape ({n_curves},). "
                "Give one label a curve."
            )
        return as_column(groups, "groups")
    covariates = X.covariates if isinstance(X, Curves) else {}
    if groups not in covariates:
        choice = f"Choose from {listing(covariates, 12)}, or pass" if covariates else "Pass"
        raise ValueError(f"The curves have no covariate {groups!r}. {choice} one label a curve.")
    return covariates[groups]


def _in_domain(fitted: Fit, form: Form) -> Form:
    """The curves without their measurements outside the fitted domain."""
    points = form.column_points if isinstance(form, Gridded) else form.points
    if len(kept := np.flatnonzero(~fitted.is_outside(fitted.axis.unit(points)))) == len(points):
        return form
    if isinstance(form, Gridded):
        return Gridded(points[kept], form.values[:, kept], form.ids)
    return Visits(np.searchsorted(kept, form.offsets), points[kept], form.values[kept], form.ids)


def _number_groups(column: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The sorted labels (G,), and each curve's place among them."""
    labels, members = number_subjects(column)
    if len(labels) < 2:
        raise ValueError(
            f"There must be at least 2 groups to compare, but the labels give {len(labels)}."
        )
    if (small := np.bincount(members) < FEWEST_CURVES).any():
        raise ValueError(
            f"A group needs at least {FEWEST_CURVES} curves, which is not so for "
            f"{listing(labels[small])}. Merge small groups, or leave their labels empty."
        )
    try:
        order = np.argsort(labels)
    except TypeError:
        order = np.argsort([str(label) for label in labels])
    return labels[order], np.argsort(order)[members]


def _mean_basis(fitted: Fit, form: Form, members: Indices) -> tuple[Form, MeanBasis]:
    """Compare point by point if the groups share most of a grid, and else through splines."""
    if isinstance(form, Gridded):
        on_grid = GridBasis(form, members)
        if not fitted.noise_free and 2 * len(on_grid.points) > len(form.points):
            return form, on_grid
        form = in_memory(form).to_visits()
    basis = SmoothBasis(fitted, form, members)
    if not len(basis.points):
        raise ValueError(
            "There is no stretch of the axis on which all the groups were measured, so they cannot "
            "be compared. Leave out the groups that lie apart."
        )
    return form, basis
