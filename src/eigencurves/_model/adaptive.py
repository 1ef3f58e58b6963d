"""One penalised spline through noisy values, in a basis that is refined where it lacks fit."""

from eigencurves._model.schedule import SHORTEST_PIECE, refined
from eigencurves._model.smoother import Smoother, Splines
from eigencurves.base import Array


def adaptive_spline(
    smoother: Smoother,
    gradient: Array,
    precision: Array,
    rounds: int,
    shortest: float = SHORTEST_PIECE,
) -> Splines:
    """The function whose log-likelihood has this `gradient` at zero and `precision`, both
    (1, nodes). Its penalty is updated for so many `rounds`, besides those that change the basis."""
    new = Splines.zeros(smoother, 1)
    while rounds:
        smoother = new.smoother
        (system,) = smoother.systems(precision, new.weights)
        step = smoother.step(0 * new.coefficients[0], system, gradient[0])
        left = gradient - precision * (smoother.design @ step.coefficients)
        basis = refined(smoother.basis, smoother.nodes, left, precision, shortest)
        new = Splines(smoother, step.coefficients[None], step.weights[None]).moved(basis)
        rounds -= basis is smoother.basis
    return new
