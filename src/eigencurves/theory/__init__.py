"""The results of Qi and Zhao (2011), for a known covariance function `covariance(s, t)`.

Numbers such as (4.3) are those of "Some theoretical properties of Silverman's method for smoothed
functional principal component analysis", Journal of Multivariate Analysis 102.
"""

from eigencurves.theory.bias import BiasBounds, bias_bounds
from eigencurves.theory.limits import LimitCovariances, limit_covariances
from eigencurves.theory.population import PopulationComponents, population_components
from eigencurves.theory.processes import (
    Process,
    black_scholes,
    brownian_motion,
    cosine_example,
    counting_process,
    poisson_process,
)
from eigencurves.theory.smoothing import half_smooth
from eigencurves.theory.split import ErrorSplit, split_error

__all__ = [
    "BiasBounds",
    "ErrorSplit",
    "LimitCovariances",
    "PopulationComponents",
    "Process",
    "bias_bounds",
    "black_scholes",
    "brownian_motion",
    "cosine_example",
    "counting_process",
    "half_smooth",
    "limit_covariances",
    "poisson_process",
    "population_components",
    "split_error",
]
