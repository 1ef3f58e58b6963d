"""A fit as named arrays and scalars: the current format of docs/model-file.md."""

from typing import Any

import numpy as np

from eigencurves._fitting.fit import Diagnostics, Fit
from eigencurves._model.factors import FactorModel
from eigencurves._solver.components import Components
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.splines import Functions, SplineBasis

Record = dict[str, Any]


def to_record(fit: Fit) -> Record:
    axis, settings, components, model = fit.axis, fit.settings, fit.components, fit.model
    return {
        "kind": fit.diagnostics.kind,
        "converged": fit.diagnostics.converged,
        "rough_component": fit.diagnostics.rough,
        "n_duplicates": fit.diagnostics.n_duplicates,
        "axis.start": axis.start,
        "axis.length": axis.length,
        "axis.periodic": axis.periodic,
        "axis.reach": axis.reach,
        "settings.n_components": settings.n_components,
        "settings.alpha": settings.alpha,
        "settings.penalty": settings.penalty,
        "settings.noise": settings.noise,
        "settings.knots": settings.knots,
        "settings.alpha_as_given": settings.alpha_as_given,
        "column_points": fit.column_points,
        "grid.points": fit.grid.points,
        "grid.cuts": fit.grid.cuts,
        "mean": fit.mean,
        "components.alpha": components.alpha,
        "components.eigenvalues": components.eigenvalues,
        "components.coordinates": components.coordinates,
        "components.values": components.values,
        "components.duals": components.duals,
        "components.explained": components.explained,
        **of_functions("components.functions", components.functions),
        "score_covariance": fit.score_covariance,
        "spectrum": fit.spectrum,
        "total_variance": fit.total_variance,
        "noise_variance": fit.noise_variance,
        "n_curves": fit.n_curves,
        "noise_free": fit.noise_free,
        "checksums": fit.checksums,
        **of_functions("model.mean", model.mean),
        **of_functions("model.loadings", model.loadings),
        **of_functions("model.detail", model.detail),
        **of_functions("model.errors", model.errors),
        "model.nodes": model.nodes,
        "model.remainder": model.remainder,
        "model.error_variance": model.error_variance,
        "model.noise": model.noise,
        "model.unshown": model.unshown,
        # JSON has no infinity.
        "model.noise_freedom": None if np.isinf(model.noise_freedom) else model.noise_freedom,
        "model.outlier_limit": None if np.isinf(model.outlier_limit) else model.outlier_limit,
        "model.freedom": model.freedom,
    }


def from_record(record: Record) -> Fit:
    """The reverse of `to_record`. A missing entry or an unknown one raises a `KeyError`."""
    left = dict(record)

    def take(prefix: str, names: str) -> list[Any]:
        return [left.pop(prefix + name) for name in names.split()]

    def functions(name: str) -> Functions:
        breaks, degree, coefficients = take(name, ".basis.breaks .basis.degree .coefficients")
        return Functions(SplineBasis(breaks, degree, periodic), coefficients)

    start, length, periodic, (low, high) = take("axis.", "start length periodic reach")
    points, cuts = take("grid.", "points cuts")
    fit = Fit(
        axis=Axis(start, length, periodic, (low, high)),
        settings=Settings(
            *take("settings.", "n_components alpha penalty noise knots alpha_as_given")
        ),
        column_points=left.pop("column_points"),
        grid=Grid(points, periodic, tuple(cuts)),
        mean=left.pop("mean"),
        components=Components(
            alpha=left.pop("components.alpha"),
            eigenvalues=left.pop("components.eigenvalues"),
            coordinates=left.pop("components.coordinates"),
            values=left.pop("components.values"),
            duals=left.pop("components.duals"),
            explained=left.pop("components.explained"),
            functions=functions("components.functions"),
        ),
        score_covariance=left.pop("score_covariance"),
        spectrum=left.pop("spectrum"),
        total_variance=left.pop("total_variance"),
        noise_variance=left.pop("noise_variance"),
        n_curves=left.pop("n_curves"),
        noise_free=left.pop("noise_free"),
        law=FactorModel(
            mean=functions("model.mean"),
            loadings=functions("model.loadings"),
            detail=functions("model.detail"),
            errors=functions("model.errors"),
            nodes=left.pop("model.nodes"),
            remainder=left.pop("model.remainder"),
            error_variance=left.pop("model.error_variance"),
            noise=left.pop("model.noise"),
            unshown=left.pop("model.unshown"),
            noise_freedom=left.pop("model.noise_freedom") or np.inf,
            outlier_limit=left.pop("model.outlier_limit") or np.inf,
            freedom=left.pop("model.freedom"),
        ),
        diagnostics=Diagnostics(*take("", "kind converged rough_component n_duplicates")),
        checksums=left.pop("checksums"),
    )
    if left:
        raise KeyError(*left)
    return fit


def of_functions(name: str, functions: Functions) -> Record:
    return {
        f"{name}.basis.breaks": functions.basis.breaks,
        f"{name}.basis.degree": functions.basis.degree,
        f"{name}.coefficients": functions.coefficients,
    }
