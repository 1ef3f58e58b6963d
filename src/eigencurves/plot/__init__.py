"""Pictures of a fitted model, each on the matplotlib axes given or on new ones."""

from eigencurves.plot.shapes import components, modes, scree
from eigencurves.plot.smoothing import cross_validation, eigenvalue_path, smoothing_path
from eigencurves.plot.subjects import curves, reconstruction, scores

__all__ = [
    "components",
    "cross_validation",
    "curves",
    "eigenvalue_path",
    "modes",
    "reconstruction",
    "scores",
    "scree",
    "smoothing_path",
]
