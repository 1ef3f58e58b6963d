"""A numerical check of Qi and Zhao (2011), behind `eigencurves theory`."""

from eigencurves.study.claims import Claim
from eigencurves.study.run import run_study

__all__ = ["Claim", "run_study"]
