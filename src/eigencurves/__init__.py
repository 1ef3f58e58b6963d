"""Smoothed functional principal component analysis, with error bars.

Names are imported on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigencurves import datasets as datasets
    from eigencurves import plot as plot
    from eigencurves import study as study
    from eigencurves import theory as theory
    from eigencurves._groups.comparison import GroupComparison as GroupComparison
    from eigencurves._groups.comparison import compare_groups as compare_groups
    from eigencurves._inference.prediction import Reconstruction as Reconstruction
    from eigencurves._inference.result import Inference as Inference
    from eigencurves._multivariate.estimator import MultivariateFPCA as MultivariateFPCA
    from eigencurves._outliers.distances import Outliers as Outliers
    from eigencurves._outliers.distances import outliers as outliers
    from eigencurves._regression.estimator import FPCRegression as FPCRegression
    from eigencurves._regression.estimator import RegressionInference as RegressionInference
    from eigencurves._rotation import Rotation as Rotation
    from eigencurves._rotation import varimax as varimax
    from eigencurves.base import EigencurvesWarning as EigencurvesWarning
    from eigencurves.base import Interval as Interval
    from eigencurves.base import ResolutionWarning as ResolutionWarning
    from eigencurves.base import TiedEigenvaluesWarning as TiedEigenvaluesWarning
    from eigencurves.estimators._bias_bounds import EstimatedBiasBounds as EstimatedBiasBounds
    from eigencurves.estimators._fpca import FPCA as FPCA
    from eigencurves.estimators._fpca import load as load
    from eigencurves.estimators._smoothing_path import SmoothingPath as SmoothingPath
    from eigencurves.estimators._summary import Summary as Summary
    from eigencurves.estimators.large_files import LargeFile as LargeFile
    from eigencurves.inputs.curves import Curves as Curves
    from eigencurves.inputs.files import Reading as Reading
    from eigencurves.inputs.files import ReadOptions as ReadOptions
    from eigencurves.inputs.files import read_batches as read_batches
    from eigencurves.inputs.files import read_curves as read_curves
    from eigencurves.inputs.files import read_file as read_file

__version__ = "0.1.0"

_HOMES = {
    "Curves": "inputs.curves",
    "EigencurvesWarning": "base",
    "EstimatedBiasBounds": "estimators._bias_bounds",
    "FPCA": "estimators._fpca",
    "FPCRegression": "_regression.estimator",
    "GroupComparison": "_groups.comparison",
    "Inference": "_inference.result",
    "Interval": "base",
    "LargeFile": "estimators.large_files",
    "MultivariateFPCA": "_multivariate.estimator",
    "Outliers": "_outliers.distances",
    "ReadOptions": "inputs.files",
    "Reading": "inputs.files",
    "Reconstruction": "_inference.prediction",
    "RegressionInference": "_regression.estimator",
    "ResolutionWarning": "base",
    "Rotation": "_rotation",
    "SmoothingPath": "estimators._smoothing_path",
    "Summary": "estimators._summary",
    "TiedEigenvaluesWarning": "base",
    "compare_groups": "_groups.comparison",
    "load": "estimators._fpca",
    "outliers": "_outliers.distances",
    "read_batches": "inputs.files",
    "read_curves": "inputs.files",
    "read_file": "inputs.files",
    "varimax": "_rotation",
}
_SUBPACKAGES = ("datasets", "plot", "study", "theory")

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
