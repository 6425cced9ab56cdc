import pytest

pytest.register_assert_rewrite("reports")


@pytest.fixture(autouse=True)
def private_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which is also its home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
