"""The warnings that an estimator gives of its fit."""

import warnings

from eigencurves._fitting.fit import Fit
from eigencurves._solver.ties import Pairs, exact_ties
from eigencurves.base import ConvergenceWarning, ResolutionWarning, TiedEigenvaluesWarning


def warn_of_fit(fit: Fit) -> None:
    """For a fit whose components are shown."""
    warn_unless(fit.diagnostics.converged, stacklevel=4)
    if (rough := fit.diagnostics.rough) is not None:
        warnings.warn(
            "Cross-validation ended at the rough limit of the resolution: component "
            f"{rough + 1} changes as fast as the grid or the basis can show, so finer detail may "
            "be missing. Check the order of the points, record the curves more finely, or fix "
            "`alpha`.",
            ResolutionWarning,
            stacklevel=3,
        )
    if not fit.noise_free:
        warn_of_ties(exact_ties(fit.components.eigenvalues, fit.n_curves), stacklevel=4)


def warn_unless(converged: bool, stacklevel: int = 3) -> None:
    if not converged:
        warnings.warn(
            "The model of the incomplete curves was still changing when it reached the most "
            "iterations, so small components may be imprecise. Look for gross errors, or fit a "
            "narrower `domain` that more curves cover.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


def warn_of_ties(pairs: Pairs, stacklevel: int = 3) -> None:
    """Name the tied `pairs`, counting components from 1."""
    if pairs:
        names = "; ".join(f"{first + 1} and {second + 1}" for first, second in pairs)
        warnings.warn(
            f"Components {names} have nearly tied eigenvalues, so the data fixes the span of "
            f"{'each' if len(pairs) > 1 else 'the'} pair but not its members, and their bands may "
            "be too narrow. Interpret a pair together, or add curves.",
            TiedEigenvaluesWarning,
            stacklevel=stacklevel,
        )
