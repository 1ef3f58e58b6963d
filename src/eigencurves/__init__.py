"""Smoothed functional principal component analysis, with error bars.

Names are imported on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigencurves import datasets as datasets
    from eigencurves import plot as plot
    from eigencurves import theory as theory
    from eigencurves._groups.comparison import compare_groups as compare_groups
    from eigencurves._multivariate.estimator import MultivariateFPCA as MultivariateFPCA
    from eigencurves._outliers.distances import outliers as outliers
    from eigencurves._regression.estimator import FPCRegression as FPCRegression
    from eigencurves._rotation import varimax as varimax
    from eigencurves.base import EigencurvesWarning as EigencurvesWarning
    from eigencurves.base import Interval as Interval
    from eigencurves.base import ResolutionWarning as ResolutionWarning
    from eigencurves.base import TiedEigenvaluesWarning as TiedEigenvaluesWarning
    from eigencurves.estimators._fpca import FPCA as FPCA
    from eigencurves.estimators._fpca import load as load
    from eigencurves.inputs.curves import Curves as Curves
    from eigencurves.inputs.files import read_curves as read_curves

__version__ = "0.1.0"

_HOMES = {
    "Curves": "inputs.curves",
    "EigencurvesWarning": "base",
    "FPCA": "estimators._fpca",
    "FPCRegression": "_regression.estimator",
    "Interval": "base",
    "MultivariateFPCA": "_multivariate.estimator",
    "ResolutionWarning": "base",
    "TiedEigenvaluesWarning": "base",
    "compare_groups": "_groups.comparison",
    "load": "estimators._fpca",
    "outliers": "_outliers.distances",
    "read_curves": "inputs.files",
    "varimax": "_rotation",
}
_SUBPACKAGES = ("datasets", "plot", "theory")

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
