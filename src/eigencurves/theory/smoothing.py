"""The half-smoothing operator (2.5), for a function that is known everywhere."""

from collections.abc import Callable
from typing import Any

from eigencurves._spaces.checks import check_axis, check_penalty
from eigencurves._spaces.splines import Functions
from eigencurves._threads import serial_blas
from eigencurves.base import Array, Penalty
from eigencurves.theory.checks import check_number, check_points, on_unit_axis
from eigencurves.theory.galerkin import gauss_space, refine


def half_smooth(
    function: Callable[[Array], Any],
    domain: Any,
    *,
    alpha: float,
    period: float | None = None,
    penalty: Penalty = 2,
) -> Callable[[Any], Array]:
    """The function S_α f, where S_α = (I + αL*L)^(−1/2) and L is the penalised derivative.

    Applied twice it gives the g that minimises ‖f − g‖² + α[g, g].
    """
    axis = check_axis(domain, period)
    penalty = check_penalty(penalty, axis)
    unit_alpha = check_number("alpha", alpha, 0) / axis.alpha_scale(penalty)
    evaluate = on_unit_axis("function", function, axis)

    def smooth(cells: int) -> Functions:
        space = gauss_space(cells, axis.periodic, penalty)
        coordinates = space.project(evaluate(space.nodes)[None])
        return space.functions(space.half_smooth(coordinates, unit_alpha))

    def unsettled(coarse: Functions, fine: Functions) -> str | None:
        space = gauss_space(len(fine.basis.breaks) - 1, axis.periodic, penalty)
        (moved,) = space.norms(fine(space.nodes) - coarse(space.nodes))
        size = space.norms(evaluate(space.nodes))
        if moved <= 1e-4 * size:
            return None
        return f"the result still moves by {moved / size:.0e} of the function's norm."

    with serial_blas():
        _, smoothed = refine(smooth, unsettled)
    return lambda points: smoothed(axis.unit(check_points(points)))[0]
