"""From the record of each earlier format to that of the next."""

import numpy as np

from eigencurves._spaces.grid import Grid
from eigencurves.base import Array
from eigencurves.estimators._record import Record, of_functions


def _from_version_1(old: Record) -> Record:
    """Its predictor is a model with one level of noise, no outliers and no waves of detail."""
    dropped = ("grid.periodic", "grid.is_filled", "components.functions.basis.periodic")
    kept = {n: v for n, v in old.items() if not n.startswith(("predictor.", "filler", *dropped))}
    grid, loadings = Grid(old["predictor.points"], old["axis.periodic"]), old["predictor.loadings"]
    level, is_sparse = old["predictor.mean"][0], old["kind"] == "sparse"
    functions = grid.interpolate(np.vstack([old["predictor.mean"] - level, loadings]))
    functions.coefficients[0] += level
    # After a sparse fit, the last eight loadings stood for its errors.
    rank = max(len(loadings) - 8 * is_sparse, len(old["components.values"]))
    remainder = old["predictor.beyond"] + 1e-10 * np.square(loadings).sum(axis=0).mean()
    spectrum = np.linalg.svd(loadings * np.sqrt(grid.weights), compute_uv=False) ** 2
    return kept | {
        "converged": True,
        "rough": None,
        "n_duplicates": 0,
        "distinct": None,
        "stop": None,
        "usual_noise": None,
        "n_wrong_cells": 0,
        "smooth_mean": old["mean"],
        **{
            f"screen.{name}": None
            for name in ("median", "spread", "ends", "least", "usual", "limit", "codes")
        },
        "n_discounted": 0,
        "axis.reach": (0.0, 1.0),
        "grid.cuts": (),
        "components.covariance": _score_covariance(old),
        "spectrum": np.append(spectrum, 0.0)[: len(old["components.values"]) + 1],
        "noise_free": is_sparse,
        "checksums": None,
        **of_functions("model.mean", functions[:1]),
        **of_functions("model.loadings", functions[1 : 1 + rank]),
        **of_functions("model.detail", functions[:0]),
        **of_functions("model.errors", functions[1 + rank :]),
        "model.nodes": grid.path,
        "model.remainder": np.resize(remainder, len(grid.path)),
        "model.error_variance": np.zeros(len(grid.path)),
        "model.noise": np.full(len(grid.path), old["predictor.noise"]),
        "model.unshown": np.zeros((1, 1)),
        "model.least_scale": 1.0,
        "model.noise_freedom": None,
        "model.outlier_limit": None,
        "model.freedom": old["predictor.freedom"],
    }


def _score_covariance(old: Record) -> Array:
    coordinates, explained = old["components.coordinates"], old["components.explained"]
    if np.ndim(old["components.alpha"]):
        # Components with their own α are orthonormal, and only the predictor kept how they covary.
        on_factors = old["predictor.loadings"] @ old["components.duals"].T
        return np.where(np.eye(len(explained)), explained, on_factors.T @ on_factors)
    # At one α the scores are uncorrelated, so what each adds to the span fixes their variances.
    orthonormalise = np.linalg.inv(np.linalg.cholesky(coordinates @ coordinates.T))
    return np.diag(np.linalg.solve(orthonormalise**2, explained))


MIGRATIONS = {1: _from_version_1}
