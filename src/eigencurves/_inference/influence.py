"""Each curve's first-order influence on Silverman's eigenvalues and components (Theorem 4.2).

With y = Sz a half-smoothed curve and ξ = yᵀu its score on an eigenvector u of M = SCSᵀ, the curve
perturbs Mu by ξy. The part along u moves the eigenvalue; the rest rotates u by (λ − M)⁺ξy. Without
smoothing, these are the influence functions of Critchley (1985).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space, pinv

from eigencurves._inference.bands import Bands, ErrorTerms, Multipliers, build_bands, unseen_share
from eigencurves._inference.subsample import Subsample
from eigencurves._solver.covariance import Covariance, HalfSmoother
from eigencurves._solver.ties import gap_error
from eigencurves.base import Array

# In a space up to this size, a subspace of the components and their neighbours saves little time.
_LARGEST_EXACT = 160
_NEIGHBOURS = 8


@dataclass(frozen=True, eq=False)
class Influence:
    """One component, with unit `coordinates` (size,), and each curve's part in the errors of its
    eigenvalue (c,) and its coordinates (c, size). Squares of such parts sum to variances.

    `removed` is the noise that was taken off the eigenvalue, and `bias` what sampling adds, to
    second order. `gap` is the distance to the next eigenvalue.
    """

    eigenvalue: float
    coordinates: Array
    on_eigenvalue: Array
    on_coordinates: Array
    removed: float
    bias: float
    gap: float
    gap_error: float


class Linearisation:
    """The solver on a `covariance`, to first order in the weight of each curve of a `sample`."""

    def __init__(self, covariance: Covariance, sample: Subsample) -> None:
        self.covariance = covariance
        self.sample = sample
        read = covariance.space.read
        self.curves = read(sample.curves)
        self.excess = None if sample.excess is None else read(sample.excess)

    def influences(self, alpha: float | Array, count: int) -> Iterator[Influence]:
        """The first `count` components in turn, at one α or with one each."""
        if isinstance(alpha, np.ndarray):
            earlier: list[Influence] = []
            for own in alpha:
                earlier.append(_Step(self, own, 1, earlier).influence(0))
                yield earlier[-1]
        else:
            yield from map(_Step(self, alpha, count, []).influence, range(count))

    def on_variances(self, coordinates: Array) -> Array:
        """Each curve's part (c, count) in the error of the variances along fixed directions."""
        scores = self.curves @ coordinates.T
        excess = 0.0 if self.excess is None else self.excess @ coordinates.T
        return self.sample.spread(scores * (scores + 2 * excess))

    def with_bands(self, found: Influence, multipliers: Multipliers) -> tuple[Influence, Bands]:
        """A component's bands on the grid. Its influence on the coordinates is then dropped, so
        that memory does not grow with the number of components."""
        space = self.covariance.space
        terms, weights = ErrorTerms(space.values(found.on_coordinates)), space.grid.weights
        shape = space.values(found.coordinates[None])[0].astype(np.float32)

        def shortening(draws: Array) -> Array:
            # A rotation by δ also shortens the component by ‖δ‖²/2. That is all the error there is
            # where the components that it rotates towards are zero.
            squares = np.square(draws) @ weights.astype(np.float32)
            return np.outer(1 / np.sqrt(1 + squares) - 1, shape)

        masses = terms.variances * weights + 1e-300
        unseen = unseen_share(self.sample.n_curves) * masses.sum()
        bands = build_bands(terms, multipliers, second_order=shortening, floor=unseen)
        typical = 1 / np.average(1 / bands.freedom, weights=masses)
        return replace(found, on_coordinates=np.empty((0, 0))), replace(bands, freedom=typical)


class _Step:
    """One eigenproblem: for `count` components that are L²-orthogonal to the `earlier` ones."""

    def __init__(
        self, whole: Linearisation, alpha: float, count: int, earlier: list[Influence]
    ) -> None:
        self.whole, self.earlier = whole, list(earlier)
        self.space = whole.covariance.space
        barred = np.array([found.coordinates for found in earlier]) if earlier else None
        self.smoother = HalfSmoother(self.space, alpha, barred)
        self.curves = np.ascontiguousarray(self.smoother(whole.curves))
        self.excess = None if whole.excess is None else self.smoother(whole.excess)
        basis = self._basis(count)
        eigenvalues, rotation = np.linalg.eigh(self._times(basis) @ basis.T)
        self.eigenvalues, self.directions = eigenvalues[::-1], rotation.T[::-1] @ basis
        self.remainder = self._remainder(count)

    def influence(self, k: int) -> Influence:
        eigenvalue, direction = self.eigenvalues[k], self.directions[k]
        shape = self.smoother.back(direction[None])[0]
        perturbations = self.curves * (scores := self.curves @ direction)[:, None]
        if self.excess is not None:
            perturbations += self.excess * scores[:, None]
            perturbations += self.curves * (self.excess @ direction)[:, None]
        perturbations = self.whole.sample.spread(perturbations)
        on_eigenvalue = perturbations @ direction
        forced, shift = self._follow_earlier(shape, perturbations) if self.earlier else (0.0, 0.0)
        rotations, bias = self._rotations(k, perturbations)
        norm = np.linalg.norm(shape)
        coordinates = shape / norm
        moves = self.smoother.back(rotations) + forced
        # A component is scaled to unit norm, so it cannot move along itself.
        along = moves @ coordinates
        moves -= np.multiply(along[:, None], coordinates, out=np.empty_like(moves))
        moves /= norm
        variances = self.whole.covariance.removed
        removed = 0.0 if variances is None else self.space.duals(shape[None])[0] ** 2 @ variances
        return Influence(
            eigenvalue, coordinates, on_eigenvalue + shift, moves, removed, bias, *self._gap(k)
        )

    def _rotations(self, k: int, perturbations: Array) -> tuple[Array, float]:
        """(λ − M)⁺ times the `perturbations`, which are overwritten, and the bias they give λ."""
        eigenvalue = self.eigenvalues[k]
        least = 1e-9 * abs(eigenvalue) + 1e-300
        gaps = eigenvalue - self.eigenvalues
        gaps[np.abs(gaps) < least] = least
        loads = perturbations @ self.directions.T
        variances = np.einsum("cj,cj->j", loads, loads)
        # Neighbours repel, but no further than the error of their gap.
        repulsions, inverses = variances * gaps / (gaps**2 + variances + 1e-300), 1 / gaps
        repulsions[k] = -(self.whole.sample.shares @ (self.curves @ self.directions[k]) ** 2)
        repulsions[k] /= self.whole.sample.n_curves
        inverses[k] = 0.0
        if self.remainder is None:
            return (loads * inverses) @ self.directions, repulsions.sum()
        far = 1 / max(eigenvalue - self.remainder, least)
        rest = np.einsum("cp,cp->", perturbations, perturbations) - variances.sum()
        perturbations *= far
        perturbations += (loads * (inverses - far)) @ self.directions
        return perturbations, repulsions.sum() + far * rest

    def _follow_earlier(self, shape: Array, perturbations: Array) -> tuple[Array, Array]:
        """As the earlier components move, this one must, to stay orthogonal to them. Returns that
        move and its effect on the eigenvalue, and adds what follows to `perturbations`."""
        times, alpha = self.whole.covariance.times, self.smoother.alpha
        assert self.smoother.earlier is not None
        inverse = pinv(self.space.half_smooth(self.smoother.earlier, alpha))
        lagrange = self.space.half_smooth(times(shape[None]), alpha)[0] @ inverse
        overlaps = np.column_stack([found.on_coordinates @ shape for found in self.earlier])
        corrections = -self.space.half_smooth_back(inverse.T, alpha)
        coupling = overlaps @ times(corrections)
        for multiplier, found in zip(lagrange, self.earlier, strict=True):
            coupling -= multiplier * found.on_coordinates
        perturbations += self.smoother(coupling)
        return overlaps @ corrections, -2 * overlaps @ lagrange

    def _gap(self, k: int) -> tuple[float, float]:
        if k + 1 == len(self.eigenvalues):
            return np.inf, 0.0
        parts = self.whole.on_variances(self.smoother.back(self.directions[k : k + 2]))
        gap = self.eigenvalues[k] - self.eigenvalues[k + 1]
        return gap, gap_error(self.eigenvalues[k : k + 2], parts)

    def _times(self, rows: Array) -> Array:
        return self.smoother(self.whole.covariance.times(self.smoother.back(rows)))

    def _basis(self, count: int) -> Array:
        """Orthonormal rows that span the components and, nearly, their closest neighbours."""
        size, barred = self.space.size, self.smoother.earlier
        width = count + _NEIGHBOURS
        if size <= max(_LARGEST_EXACT, 5 * width):
            if barred is None:
                return np.eye(size)
            return null_space(self.space.half_smooth(barred, self.smoother.alpha)).T
        leading = self.whole.covariance.leading(self.smoother, count)[1]
        blocks = [self.curves[:: -max(len(self.curves) // width, 1)][:width]]
        for _ in range(2):
            blocks.append(self._times(blocks[-1] - blocks[-1] @ leading.T @ leading))
        return np.linalg.qr(np.vstack([leading, *blocks]).T)[0].T

    def _remainder(self, count: int) -> float | None:
        """The typical eigenvalue outside the basis, or None if the basis is complete."""
        if len(self.directions) + len(self.earlier) >= self.space.size:
            return None
        some = self.curves[:: -(-len(self.curves) // 16)]
        rest = some - some @ self.directions.T @ self.directions
        typical = np.vdot(self._times(rest), rest) / (np.vdot(rest, rest) + 1e-300)
        return float(min(typical, self.eigenvalues[count - 1] / 2))
