"""Fixtures and settings for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The reference data, which its licence keeps out of the repository."""
    folder = os.environ.get("EIGENCURVES_DATA")
    if not folder:
        pytest.skip("set EIGENCURVES_DATA to the folder of reference data")
    return Path(folder)
