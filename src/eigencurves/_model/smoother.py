"""Penalised splines through pooled measurements, in time linear in the number of splines.

The penalty's weight follows the update of Fellner and Schall (Wood and Fasiolo 2017), whose fixed
point maximises the marginal likelihood. It varies along the axis, so that a peak stays sharp
beside a smooth stretch.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from eigencurves._model.banded import Bandwidth
from eigencurves._spaces.axis import penalty_order
from eigencurves._spaces.splines import Functions, SplineBasis
from eigencurves.base import Array, Penalty

# The weights, as multiples of the data's own, between which a banded solve keeps six digits.
_LIGHTEST, _HEAVIEST = 1e-7, 1e9
# A weight follows the roughness within so many degrees of freedom on each side, and goes this
# share of the way from the overall one. All the way would let each chance wiggle keep itself.
_WINDOW = 1.5
_ADAPTATION = 0.8
# The next derivative counts too, as if over so many pieces. Alone, a derivative leaves kinks free.
_STIFFNESS = 4.0


@dataclass(frozen=True, eq=False)
class System:
    """The normal equations, as a `band`, of a function that is seen with a `precision` at each
    node, under a penalty with these `weights` (pieces,); and its `variances` at the nodes."""

    precision: Array
    weights: Array
    band: Array
    variances: Array


@dataclass(frozen=True, eq=False)
class Step:
    """A function's new `coefficients`, with the `shift` of the random effects, its degrees of
    `freedom`, and the penalty's next `weights`."""

    coefficients: Array
    shift: Array
    freedom: float
    weights: Array


class Smoother:
    """Splines in a `basis`, evaluated at `nodes`. Roughness is measured piece by piece, so that a
    function may bend faster where the breaks are close."""

    def __init__(self, basis: SplineBasis, penalty: Penalty, nodes: Array) -> None:
        self.basis, self.penalty, self.nodes = basis, penalty, nodes
        self._bands, design, root = (
            Bandwidth(basis),
            basis.design(nodes),
            _penalty_root(basis, penalty),
        )
        self.design, self._transposed = _both_ways(design)
        self._pairs, self._pooling = _both_ways(self._bands.outer(design))
        self._root, self._root_transposed = _both_ways(root)
        self._each, bends = root.shape[0] // (len(basis.breaks) - 1), self._bands.outer(root)
        merged = (bends.data, bends.indices, bends.indptr[:: self._each])
        self._bends = _both_ways(csr_array(merged, (len(basis.breaks) - 1, bends.shape[1])))[1]
        self._roughness = self._bends.sum(axis=1)[: basis.size].mean()
        self._pieces = np.searchsorted(basis.breaks[1:-1], nodes, side="right")

    def roughness(self, coefficients: Array, weights: Array) -> Array:
        """The penalty's inner products (k, k) of some functions, under these `weights`."""
        bends = self._root @ coefficients.T
        return bends.T * weights.repeat(self._each) @ bends

    def bends(self, coefficients: Array) -> Array:
        """The roughness (pieces,) of one function in each piece."""
        return np.square(self._root @ coefficients).reshape(-1, self._each).sum(axis=1)

    def systems(self, precisions: Array, weights: Array) -> list[System]:
        """For k functions, from (k, nodes) and (k, pieces). A weight of 0 is yet to be chosen."""
        if not len(weights):
            return []
        bands, size = (self._pooling @ precisions.T).T, self.basis.size
        own = bands[:, :size].mean(axis=1, keepdims=True) / self._roughness
        weights = np.clip(np.where(weights > 0, weights, own), _LIGHTEST * own, _HEAVIEST * own)
        bands = bands + (self._bends @ weights.T).T
        bands[:, :size] *= 1 + 1e-14
        variances = (self._pairs @ (self._bands.inverses(bands) * self._bands.repeats).T).T
        return list(map(System, precisions, weights, bands, np.maximum(variances, 0.0)))

    def smoothed(self, system: System, values: Array) -> Array:
        """The fits (k, nodes) to rows of `values`."""
        loads = self._transposed @ (values * system.precision).T
        return (self.design @ self._bands.solve(system.band, loads)).T

    def biases(self, system: System, count: int, rng: np.random.Generator) -> Array:
        """What a fit would miss (count, nodes) of functions as rough as the penalty expects."""
        roots = np.sqrt(system.weights.repeat(self._each))[:, None]
        loads = self._root_transposed @ (roots * rng.standard_normal((len(roots), count)))
        return (self.design @ self._bands.solve(system.band, loads)).T

    def step(
        self,
        coefficients: Array,
        system: System,
        gradient: Array,
        effects: Array | None = None,
        prior: tuple[float, float | Array] = (1.0, 0.0),
    ) -> Step:
        """Newton's step for a function whose log-likelihood has this `gradient` at the nodes.
        Multiples of the `effects` (J, nodes) may move out of its way, under a `prior` that is a
        precision and a gradient. Without that, EM would take many steps to part the two."""
        effects = np.empty((0, len(gradient))) if effects is None else effects
        weighted, rows = (effects * system.precision).T, system.weights.repeat(self._each)
        loads = self._transposed @ np.column_stack([gradient, weighted])
        loads[:, 0] -= self._root_transposed @ (rows * (self._root @ coefficients))
        solved = self._bands.solve(system.band, loads)
        smoothed, crossed = solved[:, 1:], loads[:, 1:].T @ solved
        schur = effects @ weighted - crossed[:, 1:] + prior[0] * np.eye(len(effects))
        inverse = np.linalg.inv(schur)
        shift = inverse @ (prior[1] - effects @ gradient + crossed[:, 0])
        coefficients = coefficients + solved[:, 0] + smoothed @ shift
        bends, count = self._root @ np.column_stack([coefficients, smoothed]), len(system.weights)
        leverages = np.bincount(self._pieces, system.precision * system.variances, count)
        absorbed = np.vdot(inverse, bends[:, 1:].T * rows @ bends[:, 1:])
        free = self.basis.unpenalised(self.penalty)
        penalised = max(leverages.sum() - absorbed - free, 1e-3)
        costs = (rows * bends[:, 0] ** 2).reshape(count, -1).sum(axis=1)
        profile = _profile(system.weights, costs, leverages * penalised / leverages.sum())
        wanted = profile * penalised / max(costs / system.weights @ profile, 1e-200)
        return Step(coefficients, shift, free + penalised, np.minimum(wanted, 100 * system.weights))


@dataclass(frozen=True, eq=False)
class Splines:
    """The `coefficients` (k, size) of a `smoother`'s functions, with their penalty `weights`."""

    smoother: Smoother
    coefficients: Array
    weights: Array

    @staticmethod
    def zeros(smoother: Smoother, count: int) -> "Splines":
        size, pieces = smoother.basis.size, len(smoother.basis.breaks) - 1
        return Splines(smoother, np.zeros((count, size)), np.zeros((count, pieces)))

    @property
    def functions(self) -> Functions:
        return Functions(self.smoother.basis, self.coefficients)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Splines":
        return Splines(self.smoother, self.coefficients[kept], self.weights[kept])

    def added(self, coefficients: Array) -> "Splines":
        weights = np.pad(self.weights, ((0, len(coefficients)), (0, 0)))
        return Splines(self.smoother, np.vstack([self.coefficients, coefficients]), weights)

    def moved(self, basis: SplineBasis) -> "Splines":
        """The same functions in a finer basis."""
        old = self.smoother
        if basis is old.basis:
            return self
        pieces = np.searchsorted(old.basis.breaks[1:-1], (basis.breaks[1:] + basis.breaks[:-1]) / 2)
        coefficients = projected(self.functions, basis).coefficients
        return Splines(
            Smoother(basis, old.penalty, old.nodes), coefficients, self.weights[:, pieces]
        )


def projected(functions: Functions | Array, basis: SplineBasis) -> Functions:
    """The closest functions in another basis. They may be given by their values at its nodes."""
    if not len(functions):
        return Functions(basis, np.empty((0, basis.size)))
    nodes, bands = basis.quadrature(basis.degree + 1)[0], Bandwidth(basis)
    design, values = basis.design(nodes), functions(nodes) if callable(functions) else functions
    return Functions(basis, bands.solve(bands.outer(design).sum(axis=0), design.T @ values.T).T)


def _both_ways(matrix: csr_array) -> tuple[Array | csr_array, Array | csr_array]:
    """A matrix and its transpose. A small one multiplies faster if it is dense."""
    kept = matrix.toarray() if np.prod(matrix.shape) < 2**15 else matrix
    return kept, kept.T


def _penalty_root(basis: SplineBasis, penalty: Penalty) -> csr_array:
    """Rows, equally many for each piece and of equal length, whose squares sum to the roughness
    of a function on an axis that makes every piece one unit long."""
    (nodes, weights), order = basis.quadrature(basis.degree), penalty_order(penalty)
    lengths = np.diff(basis.breaks).repeat(basis.degree)
    scales = np.sqrt(weights / lengths) * lengths**order
    own = basis.design(nodes, order, scales)
    if penalty == "harmonic":
        own.data += basis.design(nodes, 1, (2 * np.pi) ** 2 * scales).data
        return own
    stiff = basis.design(nodes, order + 1, _STIFFNESS * lengths * scales)
    entries = np.hstack([each.data.reshape(len(nodes), -1) for each in (own, stiff)])
    columns = np.tile(own.indices.reshape(len(nodes), -1), 2)
    starts = np.arange(0, entries.size + 1, basis.degree + 1)
    return csr_array((entries.ravel(), columns.ravel(), starts), (2 * len(nodes), basis.size))


def _profile(weights: Array, costs: Array, freedoms: Array) -> Array:
    """The next weights up to a factor, from the pieces' penalties and degrees of freedom."""
    shares = freedoms + 1e-9
    edges = np.append(0, shares.cumsum())
    ends = (edges[1:] - shares / 2 + [[-_WINDOW], [_WINDOW]]).clip(0, edges[-1])

    def local(terms: Array) -> Array:
        before, after = np.interp(ends, edges, np.append(0, terms.cumsum()))
        return (after - before) / (ends[1] - ends[0])

    logs = local(np.log(weights / np.maximum(local(costs), 0.01)) * shares)
    return np.exp(_ADAPTATION * (logs - shares @ logs / shares.sum()))
