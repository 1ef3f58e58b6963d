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
    from eigencurves._fitting.prediction import Reconstruction as Reconstruction
    from eigencurves._groups.comparison import GroupComparison as GroupComparison
    from eigencurves._groups.comparison import compare_groups as compare_groups
    from eigencurves._inference.result import Inference as Inference
    from eigencurves._multivariate.estimator import MultivariateFPCA as MultivariateFPCA
    from eigencurves._outliers.distances import Outliers as Outliers
    from eigencurves._outliers.distances import outliers as outliers
    from eigencurves._regression.estimator import FPCRegression as FPCRegression
    from eigencurves._regression.estimator import RegressionInference as RegressionInference
    from eigencurves._rotation import Rotation as Rotation
    from eigencurves._rotation import varimax as varimax
    from eigencurves.base import ConvergenceWarning as ConvergenceWarning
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

_NAMES = {
    "_groups.comparison": "GroupComparison compare_groups",
    "_fitting.prediction": "Reconstruction",
    "_inference.result": "Inference",
    "_multivariate.estimator": "MultivariateFPCA",
    "_outliers.distances": "Outliers outliers",
    "_regression.estimator": "FPCRegression RegressionInference",
    "_rotation": "Rotation varimax",
    "base": "ConvergenceWarning EigencurvesWarning Interval ResolutionWarning TiedEigenvaluesWarning",
    "estimators._bias_bounds": "EstimatedBiasBounds",
    "estimators._fpca": "FPCA load",
    "estimators._smoothing_path": "SmoothingPath",
    "estimators._summary": "Summary",
    "estimators.large_files": "LargeFile",
    "inputs.curves": "Curves",
    "inputs.files": "ReadOptions Reading read_batches read_curves read_file",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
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
