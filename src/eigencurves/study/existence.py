"""Theorem 3.1: what `FPCA` returns solves the successive problems, and satisfies (3.5)."""

import numpy as np
from numpy.polynomial import Legendre
from numpy.random import Generator
from scipy.linalg import eigh

from eigencurves._spaces.grid import Grid
from eigencurves.estimators._fpca import FPCA
from eigencurves.study.claims import Findings, between
from eigencurves.study.simulation import COUNT, Effort
from eigencurves.theory import brownian_motion, poisson_process

_ALPHAS = (1e-5, 1e-3, 1e-1)
_GRID = Grid(np.linspace(0.0, 1.0, 2001))
_DEGREES = 40


def check_existence(effort: Effort, rng: Generator) -> Findings:
    """The rivals are polynomials, which share nothing with the splines of the fit."""
    points, weights = _GRID.points, _GRID.weights
    polynomials = [Legendre.basis(degree, (0, 1)) for degree in range(_DEGREES)]
    rivals = np.array([polynomial(points) for polynomial in polynomials])
    bends = np.array([polynomial.deriv(2)(points) for polynomial in polynomials])
    residuals, ratios = [], []
    for process in (brownian_motion(), poisson_process()):
        curves = process.sample(100, points, rng)
        integrators = (curves - curves.mean(axis=0)) * weights / np.sqrt(len(curves))
        scores = integrators @ rivals.T
        for alpha in _ALPHAS:
            model = FPCA(COUNT, alpha=alpha, points=points, noise=0).fit(curves)
            shapes, curvature = model.components_, model.eigenfunctions(points, 2)
            gram = (rivals * weights) @ rivals.T + alpha * (bends * weights) @ bends.T
            inner = (shapes * weights) @ rivals.T + alpha * (curvature * weights) @ bends.T
            norms = np.sqrt((shapes**2 + alpha * curvature**2) @ weights)
            left = (integrators @ shapes.T).T @ scores / model.eigenvalues_[:, None]
            residuals.append(abs(left - inner) / np.outer(norms, np.sqrt(gram.diagonal())))
            maxima = eigh(scores.T @ scores, gram, eigvals_only=True)[::-1][:COUNT]
            ratios.append(maxima / model.eigenvalues_)
    claim = "Theorem 3.1: relative residual of (3.5), tested on polynomials"
    yield between(claim, np.max(residuals), high=1e-3)
    claim = (
        "Theorem 3.1: the maxima of (3.3) and (3.4) over polynomials, relative to the fitted "
        "eigenvalues, differ by"
    )
    yield between(claim, abs(np.array(ratios) - 1).max(), high=1e-3)
