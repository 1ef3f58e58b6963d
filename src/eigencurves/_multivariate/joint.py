"""Silverman's components of several variables together, from the components of each.

The joint norm is the sum of the variables' own (·, ·)_α, in which their own components are
orthogonal. So the joint problem is an ordinary eigenproblem in the covariance of their scores,
as in Happ and Greven (2018) for components without a penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from eigencurves._moments.scatter import Scatter
from eigencurves._solver.components import NEGLIGIBLE, Components, rank, solve
from eigencurves._solver.count import AUTO_MOST, AUTO_SHARE, count_for_share, with_clear
from eigencurves._solver.covariance import Covariance, HalfSmoother
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array

# Components of one variable past this many, or under this share of its first, cannot move a joint
# one by more than a sliver of its sampling error.
_MOST_EACH = 256
_SLIGHT = 1e-10
# The most that a chosen α may add to the squared norms of a variable's distinct components: on
# average over their variance, and to any one.
_USUAL_PENALTY, _LARGEST_PENALTY = 0.03, 0.25


@dataclass(frozen=True, eq=False)
class UnivariateBasis:
    """All r `components` of one variable, of which the first `distinct` stand out from noise.

    `raw` (r, r) is the covariance of their scores, and `norms` (r,) are their norms in (·, ·)_α.
    `overlaps` (k, k) is the Gram matrix of the regressions of the curves on the standardised
    distinct scores, which `whitener` (k, k) makes of a column of those scores. `shapes` are those
    regressions without the noise that lies outside the distinct components.
    """

    components: Components
    distinct: int
    raw: Array
    norms: Array
    whitener: Array
    shapes: Functions
    overlaps: Array

    @staticmethod
    def of(covariance: Covariance, own: Components, least: int, floor: float) -> "UnivariateBasis":
        """Go on from a variable's `own` components, to `least` or more if it has so many."""
        alpha, distinct = float(own.alpha), len(own.eigenvalues)
        most = rank(covariance, min(max(_MOST_EACH, least), covariance.space.size), floor)
        spectrum = covariance.leading(HalfSmoother(covariance.space, alpha), most)[0]
        needed = int((spectrum[:least] > 10 * NEGLIGIBLE * spectrum[0]).sum())
        count = max(int((spectrum > _SLIGHT * spectrum[0]).sum()), needed, distinct)
        found = solve(covariance, alpha, count, floor)
        rows = found.coordinates
        norms = np.sqrt(np.einsum("kp,kp->k", covariance.times(rows), rows) / found.eigenvalues)
        moved = covariance.raw.times(rows)
        raw = moved @ rows.T
        whitener = np.linalg.inv(np.linalg.cholesky(raw[:distinct, :distinct]))
        shapes = whitener @ moved[:distinct]
        span = np.linalg.qr(rows[:distinct].T)[0]
        functions = covariance.space.functions(shapes @ span @ span.T)
        return UnivariateBasis(found, distinct, raw, norms, whitener, functions, shapes @ shapes.T)

    @property
    def loadings(self) -> Array:
        """The covariance (k, r) of the standardised distinct scores with all the scores."""
        return self.whitener @ self.raw[: self.distinct]


@dataclass(frozen=True, eq=False)
class Joint:
    """K joint components, as `multiples` (K, all r) of the variables' own. They have the `gram`
    matrix (K, K), and `eigenvalues` and `explained` (K,) as in `Components`."""

    multiples: Array
    gram: Array
    eigenvalues: Array
    explained: Array


def fair_alpha(covariance: Covariance, own: Components) -> float:
    """A variable's cross-validated α, lowered if it would discount the variable among others.

    Alone, components that are eigenfunctions of the penalty keep their shape under any α, so
    cross-validation may pick one that takes most of their penalised variance.
    """
    variances = np.einsum("kp,kp->k", covariance.times(own.coordinates), own.coordinates)
    penalties = variances / own.eigenvalues - 1
    usual = np.average(penalties, weights=variances)
    return float(own.alpha) / max(1.0, usual / _USUAL_PENALTY, penalties.max() / _LARGEST_PENALTY)


def solve_joint(bases: Sequence[UnivariateBasis], scales: Array, added: Array, count: int) -> Joint:
    """Up to `count` components of the variables, each multiplied by one of the `scales`. `added` is
    what the covariance of all their scores adds to each variable's own."""
    factors = np.repeat(scales, [len(basis.norms) for basis in bases])
    norms = np.concatenate([basis.norms for basis in bases])
    between = added * np.outer(factors, factors)
    own = np.concatenate([basis.components.eigenvalues for basis in bases]) * factors**2
    eigenvalues, directions = Scatter(between / np.outer(norms, norms) + np.diag(own)).leading(
        count
    )
    real = eigenvalues > NEGLIGIBLE * eigenvalues[0]
    directions = directions[real]
    # Each takes the sign of the one component of one variable that it is most made of.
    signs = np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)])
    multiples = directions / norms
    gram = multiples @ block_diag(*(basis.components.gram for basis in bases)) @ multiples.T
    units = signs / np.sqrt(gram.diagonal())
    multiples, gram = multiples * units[:, None], gram * np.outer(units, units)
    raw = between + block_diag(*(basis.raw for basis in bases)) * np.outer(factors, factors)
    orthonormal = np.linalg.solve(np.linalg.cholesky(gram), multiples)
    return Joint(
        multiples, gram, eigenvalues[real], ((orthonormal @ raw) * orthonormal).sum(axis=1)
    )


def joint_count(
    joint: Joint,
    bases: Sequence[UnivariateBasis],
    scales: Array,
    signals: Array,
    gains: Array,
    share: float | None,
) -> int:
    """The fewest components that hold `share` of the noise-free variances `signals`, or else as
    much as the distinct components of the variables do, since what those leave is noise. `gains`
    is the variance that pooling the variables has added to each.
    Without a `share`, small components that stand clear count too."""
    apart = [
        scale**2 * basis.components.explained[: basis.distinct]
        for basis, scale in zip(bases, scales, strict=True)
    ]
    held = np.array([each.sum() for each in apart])
    gain = gains @ scales**2
    signal = np.maximum(signals * scales**2, held).sum() + gain
    distinct = count_for_share(
        joint.explained, held.sum() + gain - min(each.min() for each in apart) / 2, 1.0
    )
    needed = min(count_for_share(joint.explained, signal, share or AUTO_SHARE), distinct)
    return (
        needed if share else min(with_clear(joint.explained, signal, needed, distinct), AUTO_MOST)
    )
