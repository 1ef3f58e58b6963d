"""From the separate fits of several variables to their joint fit, and scores under it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from eigencurves._fitting import completion
from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.sparse import predictor_of
from eigencurves._moments.scatter import Scatter
from eigencurves._multivariate.joint import Block, Joint, joint_count, solve_joint
from eigencurves._multivariate.pooling import Beliefs, Law, fit_law, places
from eigencurves._multivariate.variables import Measured, Name, naming
from eigencurves._solver.count import AUTO_MOST, AUTO_SHARE
from eigencurves._solver.covariance import Covariance
from eigencurves._spaces.resolution import space_for
from eigencurves._spaces.splines import Functions
from eigencurves.base import Array
from eigencurves.inputs.forms import Form, Gridded


@dataclass(frozen=True, eq=False)
class Reader:
    """Linear readings of one variable's curves, as rows of weights on its grid.

    `wanted` (w, m) are those to report. `leading` (k, m) give its standardised distinct scores,
    through which it learns from the other variables, and `loadings` (k, w) relate the two.
    """

    fitted: Fitted
    wanted: Array
    leading: Array
    loadings: Array


@dataclass(frozen=True, eq=False)
class Part:
    """One variable of a joint fit. `functions` is its part of each component on the unit axis,
    where it was multiplied by `scale`, and `shares` (K,) are their squared norms. `shift` is what
    the other variables add to its mean."""

    reader: Reader
    scale: float
    functions: Functions
    shares: Array
    shift: Functions

    @property
    def fitted(self) -> Fitted:
        return self.reader.fitted

    def at(self, points: Array, derivative: int = 0) -> Array:
        """Its part of the components, (K, points), in the user's units."""
        axis = self.fitted.axis
        values = self.functions(axis.unit(points), derivative)
        return values / (self.scale * axis.length**derivative)

    def mean_at(self, points: Array) -> Array:
        """Its mean, (points,)."""
        return self.fitted.mean_at(points) + self.shift(self.fitted.axis.unit(points))[0]

    def residuals(self, form: Form, multiples: Array) -> Form:
        """The curves less the `shift` and these `multiples` (n, K) of the components."""
        points = form.column_points if isinstance(form, Gridded) else form.points
        values = form.values - self.shift(self.fitted.axis.unit(points))[0]
        if isinstance(form, Gridded):
            return replace(form, values=values - multiples @ self.at(points))
        return replace(
            form, values=values - (multiples[form.owners] * self.at(points).T).sum(axis=1)
        )


@dataclass(frozen=True, eq=False)
class Joined:
    """The `joint` components in their `parts`, and the `law` of the leading scores."""

    parts: dict[Name, Part]
    joint: Joint
    law: Law
    total_variance: float

    def scores(self, curves: Mapping[Name, Measured], n_subjects: int) -> Array:
        """The scores (n, K), or their expectation given what was measured of all variables."""
        readers = {name: part.reader for name, part in self.parts.items()}
        readings, beliefs = _read(readers, curves, n_subjects)
        learnt = beliefs.pooled(self.law, np.ones(n_subjects))[0] - self.law.mean - beliefs.means
        return sum(readings) + learnt @ np.vstack([each.loadings for each in readers.values()])


def join(
    fits: Mapping[Name, Fitted],
    curves: Mapping[Name, Measured],
    scales: Array,
    weights: Array,
    wanted: int | float | None,
) -> Joined:
    """The joint fit of variables multiplied by `scales`, for subjects with `weights` (n,)."""
    least = wanted if isinstance(wanted, int) else 0
    blocks = [_block(fitted, least) for fitted in fits.values()]
    readers = {
        name: _reader(fitted, block, is_alone=len(fits) == 1)
        for (name, fitted), block in zip(fits.items(), blocks, strict=True)
    }
    added, law, found = _pool(readers, curves, weights)
    leading = places([block.distinct for block in blocks])
    change = found - np.eye(len(found))
    gains = np.array(
        [np.vdot(change[at, at], b.overlaps) for at, b in zip(leading, blocks, strict=True)]
    )
    count = blocks[0].distinct if len(fits) == 1 else least
    if not count:
        every = solve_joint(blocks, scales, added, sum(block.distinct for block in blocks))
        signals = np.array([_signal(fitted) for fitted in fits.values()])
        count = joint_count(every, blocks, scales, signals, gains, wanted or AUTO_SHARE)
        count = count if wanted else min(count, AUTO_MOST)
    joint = solve_joint(blocks, scales, added, count)
    if (held := min(len(joint.eigenvalues), int(np.ceil(weights.sum())) - 1)) < least:
        raise ValueError(
            f"n_components={least} is more than the data holds: the subjects vary in only {held} "
            f"directions. Ask for at most {held}, or use n_components='auto'."
        )
    pieces = (joint.multiples[:, at] for at in places([len(block.norms) for block in blocks]))
    parts = map(_part, readers.values(), blocks, scales, pieces, (law.mean[at] for at in leading))
    total = scales**2 @ (gains + [fitted.total_variance for fitted in fits.values()])
    return Joined(dict(zip(fits, parts, strict=True)), joint, law, float(total))


def _block(fitted: Fitted, least: int) -> Block:
    evidence, own = fitted.evidence, fitted.components
    if fitted.kind != "sparse":
        return Block.of(evidence.covariance, own, least, evidence.floor)
    space = space_for(fitted.grid, fitted.settings.penalty, float(own.alpha), 2 * len(own.values))
    loadings = space.read(evidence.loadings(fitted.grid.points, len(own.values)))
    return Block.of(Covariance(space, Scatter.of(loadings)), own, least, 0.0)


def _reader(fitted: Fitted, block: Block, is_alone: bool) -> Reader:
    predictor, duals = predictor_of(fitted), block.components.duals
    if fitted.kind == "sparse" and not is_alone:
        # EM would take the allowance for the errors of the fit as variance between subjects.
        loadings = fitted.evidence.loadings(fitted.grid.points, block.distinct)
        predictor = replace(predictor, loadings=loadings)
    leading = block.whitener @ duals[: block.distinct]
    return Reader(replace(fitted, evidence=predictor), duals, leading, block.loadings)


def _signal(fitted: Fitted) -> float:
    """The variance without noise, which a sparse fit has left out already."""
    return fitted.total_variance - (fitted.kind != "sparse") * fitted.noise_variance


def _part(reader: Reader, block: Block, scale: float, multiples: Array, mean: Array) -> Part:
    own, readings = block.components, scale * multiples
    return Part(
        Reader(reader.fitted, readings @ own.duals, reader.leading, reader.loadings @ readings.T),
        float(scale),
        Functions(own.functions.basis, multiples @ own.functions.coefficients),
        ((multiples @ own.gram) * multiples).sum(axis=1),
        Functions(block.shapes.basis, mean[None] @ block.shapes.coefficients),
    )


def _pool(
    readers: Mapping[Name, Reader], curves: Mapping[Name, Measured], weights: Array
) -> tuple[Array, Law, Array]:
    """What the covariance of all the readings has beyond each variable's own; the law of the
    leading scores; and their covariance, which unlike that law's is not shrunk."""
    loadings = block_diag(*(reader.loadings for reader in readers.values()))
    size, width = loadings.shape
    if len(readers) == 1:
        return np.zeros((width, width)), Law.standard(size), np.eye(size)
    readings, beliefs = _read(readers, curves, len(weights))
    law = fit_law(beliefs, weights)
    means, found = beliefs.pooled(law, weights)
    roots = np.sqrt(weights / weights.sum())[:, None]
    added, mixed = np.zeros((width, width)), np.zeros((size, width))
    for rows in completion.blocks(len(weights), width):
        # The readings split into their regression on the leading scores, and a remainder.
        rest = np.hstack([each[rows] for each in readings]) - beliefs.means[rows] @ loadings
        rest *= roots[rows]
        added += rest.T @ rest
        mixed += ((means[rows] - found.mean) * roots[rows]).T @ rest
    added += loadings.T @ mixed + mixed.T @ loadings
    for own in places([len(reader.wanted) for reader in readers.values()]):
        added[own, own] = 0.0
    return added + loadings.T @ (found.covariance - np.eye(size)) @ loadings, law, found.covariance


def _read(
    readers: Mapping[Name, Reader], curves: Mapping[Name, Measured], n_subjects: int
) -> tuple[Sequence[Array], Beliefs]:
    """Each variable's readings (n, w) and leading scores, from its own measurements alone."""
    readings, means, doubts = [], [], []
    for name, reader in readers.items():
        duals, size = np.vstack([reader.leading, reader.wanted]), len(reader.leading)
        expected, doubt = np.zeros((n_subjects, len(duals))), np.zeros((n_subjects, size, size))
        absent = np.ones(n_subjects, dtype=bool)
        if name in curves and len(rows := curves[name].rows):
            with naming(name, len(readers)):
                for some, form in completion.parts(curves[name].form, len(duals)):
                    expected[rows[some]] = completion.expected(reader.fitted, form, duals)
                unsure, each = completion.doubts(reader.fitted, curves[name].form, reader.leading)
            # Estimation error can put a doubt a little above the variance that is there to doubt.
            values, vectors = np.linalg.eigh(each)
            doubt[rows[unsure]] = vectors * values.clip(0, 1)[:, None] @ vectors.transpose(0, 2, 1)
            absent[rows] = False
        doubt[absent] = np.eye(size)
        readings.append(expected[:, size:])
        means.append(expected[:, :size])
        doubts.append(doubt)
    return readings, Beliefs(np.hstack(means), doubts)
