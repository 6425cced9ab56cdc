import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def ring_memory_is_released():
    from harness import ring_memory
    yield
    ring_memory.release()
