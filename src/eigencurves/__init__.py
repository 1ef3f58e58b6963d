"""Smoothed functional principal component analysis, with error bars.

Names are imported on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigencurves import datasets as datasets
    from eigencurves.base import EigencurvesWarning as EigencurvesWarning
    from eigencurves.base import Interval as Interval
    from eigencurves.base import ResolutionWarning as ResolutionWarning
    from eigencurves.base import TiedEigenvaluesWarning as TiedEigenvaluesWarning
    from eigencurves.estimators.fpca import FPCA as FPCA
    from eigencurves.inputs.curves import Curves as Curves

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
    "load": "estimators.storage",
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
