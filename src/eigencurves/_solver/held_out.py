"""What components capture of a curve that they were not fitted to, without refitting them.

Leaving a curve out turns each component away from it, towards the eigenvectors that are not kept.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigencurves._moments.moments import Moments
from eigencurves._moments.scatter import Scatter
from eigencurves._solver.components import NEGLIGIBLE
from eigencurves._solver.covariance import Covariance, HalfSmoother
from eigencurves._solver.noise import Examples, Noise
from eigencurves._spaces.resolution import LARGEST_SPECTRAL
from eigencurves.base import Array

# A component turns mostly towards its nearest neighbours in the spectrum.
_NEIGHBOURS = 8
# Cross-validation now and then smooths far too little. Counting degrees of freedom 1.4 times is the
# usual guard for smoothing splines, and it lowers the error of components too.
INFLATION = 1.4
# Many small components would settle α among themselves, and leave rough the few that people read.
_LEADING = 3
# The noise of one curve is known to within these multiples, from so many draws of it.
_DOUBTFUL = (1.5, 3.0)
_DRAWS = 8


class Trial(NamedTuple):
    """At one α, each component's term in the `fitted` variance captured and in the `held_out`, and
    the `shrinkage` of its eigenvalue from the first."""

    fitted: Array
    held_out: Array
    shrinkage: Array


def spans(count: int) -> dict[int, float]:
    """The numbers of components on which a held-out curve is projected, each with its weight. This
    is a short form of Silverman's sum over all numbers up to the `count`."""
    sizes = {min(count, _LEADING), count}
    return {size: 1 / size / sum(1 / each for each in sizes) for size in sorted(sizes)}


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """For curves with these `moments` and this `covariance`.

    The covariance alone gives the answer for Gaussian curves. But one very noisy curve can hold up
    a component by itself. So if all the curves are at hand as `examples`, each is left out too.
    Otherwise a component is worth nothing unless it outweighs the `noise` of the loudest.
    """

    covariance: Covariance
    moments: Moments
    noise: Noise
    examples: Examples | None = None
    inflation: float = INFLATION

    def trial(self, count: int, alpha: float, earlier: Array | None = None) -> Trial:
        """The weighted terms of all the `spans` of `count` components, which are L²-orthogonal to
        any `earlier` ones."""
        space = self.covariance.space
        barred, weights = 0 if earlier is None else len(earlier), spans(count)
        size = max(space.active(alpha), barred + count + _NEIGHBOURS)
        smoother = HalfSmoother(space, alpha, earlier, size)
        eigenvalues, directions, trace = self._spectrum(smoother, count + _NEIGHBOURS)
        if len(eigenvalues) < count or eigenvalues[count - 1] <= 10 * NEGLIGIBLE * eigenvalues[0]:
            nothing = np.full(sum(weights), -np.inf)
            return Trial(nothing, nothing, np.ones(len(nothing)))
        rest, components = max(trace - eigenvalues.sum(), 0.0), smoother.back(directions[:count])
        squares = None if self._rows is None else _squares(smoother(self._rows), directions)
        terms, doubt = [], self._doubt(smoother, eigenvalues[:count])
        for kept, weight in weights.items():
            freedom = max(self.moments.effective_count - 1 - barred - kept, 1.0)
            loss = self._loss(eigenvalues.clip(0), rest, squares, kept, freedom)
            loss = np.maximum(loss, (doubt * eigenvalues[:count])[:kept])
            shrinkage = np.linalg.inv(components[:kept] @ components[:kept].T).diagonal()
            fitted = weight * shrinkage * eigenvalues[:kept]
            terms.append([fitted, fitted - weight * shrinkage * loss, shrinkage])
        return Trial(*np.hstack(terms))

    def _spectrum(self, smoother: HalfSmoother, count: int) -> tuple[Array, Array, float]:
        """The leading eigenvalues and eigenvectors, and the trace with all the noise in."""
        covariance, space = self.covariance, self.covariance.space
        measured = covariance.raw.mapped(smoother)
        if covariance.removed is None:
            return *measured.leading(count), measured.trace()
        if not (measured.is_factor and space.size > LARGEST_SPECTRAL):
            return *covariance.scatter.mapped(smoother).leading(count), measured.trace()
        # For few curves in a large space, noise is taken off within their own leading directions.
        variances, directions = measured.leading(count + 2 * _NEIGHBOURS)
        duals = space.duals(smoother.back(directions))
        within = Scatter(np.diag(variances) - duals * covariance.removed @ duals.T)
        eigenvalues, turn = within.leading(count)
        return eigenvalues, turn @ directions, measured.trace()

    def _loss(
        self, eigenvalues: Array, rest: float, squares: Array | None, count: int, freedom: float
    ) -> Array:
        """What each of the first `count` eigenvalues loses on new curves.

        Component k turns towards each later eigenvector j in proportion to λⱼ/(λₖ − λⱼ). With tₖ
        the sum of those over the degrees of `freedom`, λₖ is divided by (1 + tₖ)².
        """
        kept, later = eigenvalues[:count, None], eigenvalues[count:]
        if not len(later):
            return np.zeros(count)
        ratios = np.append(later, later[-1] / 2) / kept
        # A gap smaller than its own sampling error turns a component no further.
        inverse_gaps = 1 / np.sqrt((1 - ratios) ** 2 + ratios / freedom) / kept
        optimism = inverse_gaps @ np.append(later, rest) / freedom
        loss = kept[:, 0] * (1 - (1 + self.inflation * optimism) ** -2)
        if squares is None:
            return loss
        own = _own_losses(squares, inverse_gaps) * (1 - 1 / self.moments.count)
        return np.maximum(loss, self.inflation * own)

    def _doubt(self, smoother: HalfSmoother, eigenvalues: Array) -> Array | float:
        """From 1 for an eigenvalue that the loudest curve could have made, to 0 well above that."""
        if self._loudest is None:
            return 0.0
        least, most = np.square(smoother(self._loudest)).sum() * np.array(_DOUBTFUL)
        return np.clip((most - eigenvalues) / (most - least), 0.0, 1.0)

    @cached_property
    def _loudest(self) -> Array | None:
        """Coordinates of noise whose scatter has the trace that the loudest curve's would have."""
        if self.examples is not None or self.noise.scales is None or not self.noise.variance:
            return None
        space, share = self.covariance.space, self.noise.scales.max() / self.moments.count
        draws = np.random.default_rng(0).normal(size=(_DRAWS, len(space.grid.points)))
        return space.read(draws * np.sqrt(self.noise.on(space.grid) * share / _DRAWS))

    @cached_property
    def _rows(self) -> Array | None:
        """Coordinates whose outer products are what leaving out each example takes away."""
        count = max(self.moments.count, 2.0)
        if self.examples is None:
            # Few curves leave a factor whose rows are much like them.
            raw, profile = self.covariance.raw, self.noise.profile
            is_wanted = raw.is_factor and profile is not None and not profile.is_even
            return raw.entries * np.sqrt(count / (count - 1)) if is_wanted else None
        shares = self.examples.weights / (count - 1)
        centred = self.examples.curves - self.moments.mean
        return self.covariance.space.read(centred) * np.sqrt(shares)[:, None]


def _squares(rows: Array, directions: Array) -> Array:
    """The squared scores (n, r + 1) on r orthonormal `directions`, and the square of the rest."""
    squares = np.square(rows @ directions.T)
    rest = np.einsum("np,np->n", rows, rows) - squares.sum(axis=1)
    return np.column_stack([squares, rest.clip(0)])


def _own_losses(squares: Array, inverse_gaps: Array) -> Array:
    """The sum (K,) of what the curves' squared scores lose when each is left out.

    For one curve the later eigenvectors act as one, so the turn is that of a 2 × 2 matrix. It is a
    right angle if the curve's `hold` on the kept components is all that keeps them ahead.
    """
    own, later = np.hsplit(squares, [len(inverse_gaps)])
    pulls = later @ inverse_gaps.T + 1e-150
    # Squaring the inverse of a variance could leave the range of floats.
    unit = inverse_gaps.max()
    inverses = later * unit @ np.square(inverse_gaps / unit).T / pulls
    holds = (own * unit * inverses).sum(axis=1, keepdims=True) + 1e-150
    angles = np.arctan2(2 * np.sqrt(holds * pulls), 1 - holds + pulls) / 2
    turned = np.square(np.cos(angles) - np.sqrt(pulls / holds) * np.sin(angles))
    # The hold is on one direction in the span. The others turn as they would without it.
    along, others = own * unit * inverses**2 + 1e-150, (1 + pulls) ** -2
    held = along * np.square(holds / along.sum(axis=1, keepdims=True)) / unit
    return (own * (1 - others) + held * (others - turned)).sum(axis=0)
