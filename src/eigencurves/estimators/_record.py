"""A fit as named arrays and scalars: the current format of docs/model-file.md.

The names are spelt out here, so that a change to a class cannot change the format in silence.
"""

from functools import partial
from typing import Any

import numpy as np

from eigencurves._fitting.fit import Diagnostics, Fit
from eigencurves._model.factors import FactorModel
from eigencurves._moments.cells import WrongCells
from eigencurves._moments.screen import Screen
from eigencurves._solver.components import Components
from eigencurves._solver.decomposition import Settings
from eigencurves._spaces.axis import Axis
from eigencurves._spaces.grid import Grid
from eigencurves._spaces.splines import Functions, SplineBasis

Record = dict[str, Any]

_FIT = "column_points mean total_variance noise_variance usual_noise n_curves noise_free checksums"
_DIAGNOSTICS = "kind stop converged rough n_duplicates distinct n_discounted"
_AXIS = "start length periodic reach"
_GRID = "points cuts"
_SETTINGS = "n_components alpha penalty noise knots alpha_as_given"
_COMPONENTS = "alpha eigenvalues coordinates values duals explained covariance"
_SCREEN = "median spread ends least usual limit codes"
_MODEL = "nodes remainder error_variance noise unshown least_scale freedom"
_MODEL_FUNCTIONS = ("mean", "loadings", "detail", "errors")
# These are null if they are infinite, which JSON cannot say.
_MODEL_LIMITS = ("noise_freedom", "outlier_limit")


def to_record(fit: Fit) -> Record:
    record, model = of_functions("components.functions", fit.components.functions), fit.model
    record |= {"spectrum": fit.spectrum(), "smooth_mean": fit.smooth_mean()}
    record["n_wrong_cells"] = fit.diagnostics.wrong.count
    record |= {
        f"screen.{name}": fit.screen and getattr(fit.screen, name) for name in _SCREEN.split()
    }
    for prefix, part, names in [
        ("", fit, _FIT),
        ("", fit.diagnostics, _DIAGNOSTICS),
        ("axis.", fit.axis, _AXIS),
        ("grid.", fit.grid, _GRID),
        ("settings.", fit.settings, _SETTINGS),
        ("components.", fit.components, _COMPONENTS),
        ("model.", model, _MODEL),
    ]:
        record |= {prefix + name: getattr(part, name) for name in names.split()}
    for name in _MODEL_FUNCTIONS:
        record |= of_functions(f"model.{name}", getattr(model, name))
    for name in _MODEL_LIMITS:
        record[f"model.{name}"] = None if np.isinf(limit := getattr(model, name)) else limit
    return record


def from_record(record: Record) -> Fit:
    """The reverse of `to_record`. A missing entry or an unknown one raises a `KeyError`."""
    left = {name: tuple(each) if isinstance(each, list) else each for name, each in record.items()}
    periodic = record["axis.periodic"]

    def take(prefix: str, names: str) -> Record:
        return {name: left.pop(prefix + name) for name in names.split()}

    def functions(name: str) -> Functions:
        basis = SplineBasis(**take(f"{name}.basis.", "breaks degree"), periodic=periodic)
        return Functions(basis, **take(f"{name}.", "coefficients"))

    model: Record = {name: functions(f"model.{name}") for name in _MODEL_FUNCTIONS}
    model |= {name: left.pop(f"model.{name}") or np.inf for name in _MODEL_LIMITS}
    shapes, screen = functions("components.functions"), take("screen.", _SCREEN)
    fit = Fit(
        **take("", _FIT),
        spectrum=partial(np.asarray, left.pop("spectrum")),
        diagnostics=Diagnostics(
            **take("", _DIAGNOSTICS), wrong=WrongCells(*take("", "n_wrong_cells").values())
        ),
        smooth_mean=partial(np.asarray, left.pop("smooth_mean")),
        screen=None if screen["limit"] is None else Screen(**screen),
        axis=Axis(**take("axis.", _AXIS)),
        grid=Grid(**take("grid.", _GRID), periodic=periodic),
        settings=Settings(**take("settings.", _SETTINGS)),
        components=Components(**take("components.", _COMPONENTS), functions=shapes),
        law=FactorModel(**model, **take("model.", _MODEL)),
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
