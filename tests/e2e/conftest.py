import pytest
from harness import need_bpf, need_recording

pytest.register_assert_rewrite("reports")


@pytest.fixture(autouse=True)
def private_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which is also its home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


@pytest.fixture
def no_trace_left(tmp_path):
    """A recording of the whole machine is other people's business."""
    need_recording("system")
    yield
    for path in tmp_path.iterdir():
        if path.is_file():
            path.unlink()


@pytest.fixture
def bpf():
    need_bpf()
