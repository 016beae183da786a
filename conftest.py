"""The docstrings' examples write files, so each runs in a folder of its own."""

import pytest


@pytest.fixture(autouse=True)
def _examples_in_a_fresh_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
