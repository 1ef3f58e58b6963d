"""Pictures of a fitted model, each on the matplotlib axes given or on new ones."""

from eigencurves.plot.analysis import group_comparison, outlier_map, rotated_components
from eigencurves.plot.regression import coefficient, predictions
from eigencurves.plot.shapes import components, joint_modes, modes, scree
from eigencurves.plot.smoothing import cross_validation, eigenvalue_path, smoothing_path
from eigencurves.plot.subjects import curves, reconstruction, scores

__all__ = [
    "coefficient",
    "components",
    "cross_validation",
    "curves",
    "eigenvalue_path",
    "group_comparison",
    "joint_modes",
    "modes",
    "outlier_map",
    "predictions",
    "reconstruction",
    "rotated_components",
    "scores",
    "scree",
    "smoothing_path",
]
