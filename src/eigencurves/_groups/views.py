"""One pass that reduces groups of curves to the few numbers that the tests and the band need."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct
from scipy.sparse import csc_array

from eigencurves._fitting.fit import Fit
from eigencurves._groups.means import GroupMeans
from eigencurves._model.factors import LEAST_NOISE, Posterior
from eigencurves._sources.batch import Batch, batches
from eigencurves.base import Array, Indices
from eigencurves.inputs.forms import Form, Gridded

_MOST_COMPONENTS = 8
_MOST_BUNDLES = 600
_SLOW_WAVES = 12
_MOST_SWEEPS = 4


class Bundles:
    """Curves dealt at random into bundles within their groups, which bounds the cost of a test.
    Up to a few hundred curves a group, a bundle is one curve.

    `owners` (n,) are the curves' bundles, and `groups` (bundles,) the bundles' groups. If
    `balanced`, a group that dwarfs the others gives only a sample: it has little more to tell, and
    its averages would not be exchangeable with their single curves.
    """

    def __init__(self, groups: Indices, rng: np.random.Generator, balanced: bool = False) -> None:
        sizes = np.bincount(groups)
        most = max(_MOST_BUNDLES // len(sizes), 20)
        enough = max(most, 10 * np.sort(sizes)[-2]) if balanced else len(groups)
        counts = np.minimum(sizes, most)
        self.groups = np.repeat(np.arange(len(sizes)), counts)
        self.owners = np.full(len(groups), counts.sum())
        for group, first in enumerate(np.cumsum(counts) - counts):
            rows = rng.permutation(np.flatnonzero(groups == group))[:enough]
            self.owners[rows] = first + np.arange(len(rows)) % counts[group]

    def zeros(self, width: int) -> Array:
        """Totals to `add` to, (bundles + 1, width). The last row takes the curves left out."""
        return np.zeros((len(self.groups) + 1, width))

    def add(self, rows: Indices | slice, totals: Sequence[Array], values: Sequence[Array]) -> None:
        """Add each of the `values` (rows, width) of some curves to its `totals`."""
        touched, places = np.unique(self.owners[rows], return_inverse=True)
        members = csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)))
        for total, each in zip(totals, values, strict=True):
            total[touched] += members @ each


def read_views(
    fitted: Fit, means: GroupMeans, form: Form, tested: Bundles, banded: Bundles
) -> tuple[list[Array], list[Array], Array]:
    """Views with a row for each `tested` bundle, whose expectation is the same in all groups if
    their mean is; others that are if their covariance is; and the loads of the `banded` bundles,
    which `GroupMeans.differences` takes."""
    groups, spreads = means.groups, np.sqrt(fitted.components.explained[:_MOST_COMPONENTS])
    count, size = len(spreads), means.coefficients.shape[1]
    totals = [tested.zeros(width) for width in (count, size, count**2, 2)]
    loads, within = banded.zeros(size), np.empty((len(groups), count))
    sizes, centres = np.bincount(groups), _centres(fitted, means, form)
    # Covariances are compared about each group's own mean, which took a degree of freedom.
    stretch = (sizes / (sizes - 1))[groups]
    for batch in batches(form):
        rows, centred = batch.rows, batch.minus(fitted.mean_at(batch.points))
        deviations = centred - means.in_cells(batch, means.coefficients)
        own = deviations if centres is None else centred - means.in_cells(batch, centres)
        found, inner = _condition(fitted, batch, centred), _condition(fitted, batch, own)
        within[rows], unknown = inner.means, found.covariances.reshape(-1, count**2)
        freedom = batch.counts - count + np.einsum("nkk->n", found.covariances)
        left = np.einsum("nc,nc->n", inner.residuals, inner.residuals)
        remainder = np.c_[left / (1 - means.leverage[groups[rows]]), freedom]
        unknown = np.broadcast_to(unknown, (len(batch), count**2))
        rest = means.basis.loads(batch, found.residuals)
        tested.add(rows, totals, [found.means, rest, unknown, remainder])
        banded.add(rows, [loads], [means.basis.loads(batch, deviations)])
    # With the conditional covariances, products have one expectation however few the points.
    tested.add(slice(None), [totals[2]], [_products(within * np.sqrt(stretch)[:, None], groups)])
    n_members = np.bincount(tested.owners)[: len(tested.groups), None]
    scores, rest, products, remainder = (total[:-1] / n_members for total in totals)
    mean: list[Array] = [scores, scores * spreads]
    weighted = products * np.outer(spreads, spreads).ravel()
    covariance = [products, weighted, products[:, :: count + 1].sum(axis=1, keepdims=True)]
    squares, freedom = remainder.T
    # Where the components hold everything, the rest is rounding error.
    if squares.sum() > 1e-12 * fitted.total_variance * len(squares):
        mean += [rest, dct(rest, norm="ortho")[:, :_SLOW_WAVES]]
        covariance.append((squares - freedom * squares.sum() / freedom.sum())[:, None])
    return mean, covariance, loads[:-1]


def _centres(fitted: Fit, means: GroupMeans, form: Form) -> Array | None:
    """The coefficients of the groups' means by generalised least squares under the working model,
    or None for complete curves, whose plain means are those.

    With gaps, a plain mean averages other curves at each point. It is jagged by their scores, and
    would pass that on as noise to the group with more gaps. Each sweep adds the mean of what the
    scores leave.
    """
    if isinstance(form, Gridded) and (np.bincount(means.groups) == means.basis.counts.T).all():
        return None
    centres = means.coefficients
    for _ in range(_MOST_SWEEPS):
        loads = np.zeros_like(centres)
        for batch in batches(form):
            own = batch.minus(fitted.mean_at(batch.points)) - means.in_cells(batch, centres)
            left = _condition(fitted, batch, own).residuals
            loads += means.totals(batch, left) @ means.basis.design(batch.points)
        step = means.solve(loads)
        centres = centres + step
        if np.mean(step**2) < 1e-3 * _error_variance(fitted):
            break
    return centres


def _products(scores: Array, groups: Indices) -> Array:
    """The outer products (n, K²) of `scores` (n, K) about their group's median. About the mean, one
    far curve would enlarge those of its whole group, and skewed scores would seem to differ."""
    medians = [np.median(scores[groups == group], axis=0) for group in range(groups.max() + 1)]
    centred = scores - np.array(medians)[groups]
    return np.einsum("na,nb->nab", centred, centred).reshape(len(scores), -1)


def _condition(fitted: Fit, batch: Batch, centred: Array) -> Posterior:
    """Under a working model: the leading components times standard normal scores, and white errors.
    It only steers the power of the tests, so it may be rough."""
    spreads = np.sqrt(fitted.components.explained * fitted.axis.length)
    factors = (spreads[:, None] * fitted.components_at(batch.points))[:_MOST_COMPONENTS]
    return Posterior.of(batch, factors, centred, np.array(_error_variance(fitted)))


def _error_variance(fitted: Fit) -> float:
    return max(fitted.unexplained_variance(_MOST_COMPONENTS), LEAST_NOISE * fitted.total_variance)
