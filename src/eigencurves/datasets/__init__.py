"""Example data that ships with the package."""

from pathlib import Path

import numpy as np

from eigencurves.inputs.curves import Curves

EL_NINO_FILE = Path(__file__).with_name("el_nino.csv")


def load_el_nino() -> Curves:
    """Monthly sea surface temperature (°C) in the Niño 1+2 region: one curve a year from 1950 to
    2010, at the points 1 to 12.

    The data are ERSST v3b from NOAA's National Weather Service, and in the public domain.
    """
    table = np.loadtxt(EL_NINO_FILE, delimiter=",", skiprows=1)
    return Curves.from_wide(table[:, 1:], np.arange(1, 13), ids=table[:, 0].astype(int))
