import os
import tempfile

import pytest

pytest.register_assert_rewrite("sweep")


@pytest.fixture(autouse=True)
def folder_in_memory(monkeypatch):
    """Each test runs in a folder of its own, where thousands of syncs cost nothing."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("HOME", os.getcwd())
            patch.delenv("DEBUGINFOD_URLS", raising=False)
            yield
