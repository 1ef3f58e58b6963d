"""Smoothed functional principal component analysis, with error bars.

Names are imported on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigencurves import datasets as datasets
    from eigencurves import plot as plot
    from eigencurves import theory as theory
    from eigencurves.analysis.groups import compare_groups as compare_groups
    from eigencurves.analysis.rotation import varimax as varimax
    from eigencurves.analysis.unusual import outliers as outliers
    from eigencurves.base import EigencurvesWarning as EigencurvesWarning
    from eigencurves.base import Interval as Interval
    from eigencurves.base import ResolutionWarning as ResolutionWarning
    from eigencurves.base import TiedEigenvaluesWarning as TiedEigenvaluesWarning
    from eigencurves.estimators.fpca import FPCA as FPCA
    from eigencurves.estimators.fpca import load as load
    from eigencurves.estimators.multivariate import MultivariateFPCA as MultivariateFPCA
    from eigencurves.estimators.regression import FPCRegression as FPCRegression
    from eigencurves.inputs.curves import Curves as Curves
    from eigencurves.inputs.files import read_curves as read_curves

__version__ = "0.1.0"

_HOMES = {
    "Curves": "inputs.curves",
    "EigencurvesWarning": "base",
    "FPCA": "estimators.fpca",
    "FPCRegression": "estimators.regression",
    "Interval": "base",
    "MultivariateFPCA": "estimators.multivariate",
    "ResolutionWarning": "base",
    "TiedEigenvaluesWarning": "base",
    "compare_groups": "analysis.groups",
    "load": "estimators.fpca",
    "outliers": "analysis.unusual",
    "read_curves": "inputs.files",
    "varimax": "analysis.rotation",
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
