"""Smoothed functional principal component analysis, with error bars.

The public names are those of `__init__.pyi`. Each is imported on first use, so that the command
line starts without scikit-learn.
"""

from lazy_loader import attach_stub

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
