import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that WATTSPLIT_DATA names."""
    folder = os.environ.get("WATTSPLIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("WATTSPLIT_DATA names no folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    """Run the real program in its own process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "wattsplit", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run
