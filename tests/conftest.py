import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Importing this plugin installs it, so the search for doctests must pass it by.
collect_ignore = ["narrow_integers.py", "browser.py"]

# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def outside_file():
    """Find a file in the folder that FSIC_FAST_DATA names, or skip the test."""

    def find(name):
        path = Path(os.environ.get("FSIC_FAST_DATA", "")) / name
        if not path.is_file():
            pytest.skip(f"FSIC_FAST_DATA does not name a folder with {name}")
        return path

    return find
