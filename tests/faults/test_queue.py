"""The machine runs thousands of records ahead of the commit, and none of that may show."""

from pathlib import Path

import pytest

import craft
import specimens
from craft import PerfData
from harness import PERF2SQL, Database, run, workload
from specimens import PID, X86_REGISTERS, app

LIVES = 1000


def convert(path, jobs, *wrapper):
    result = run(*wrapper, PERF2SQL, "--symfs", specimens.install_app("root"), path, "-j", jobs)
    return Database("perf.db", result.stderr)


def same_for_every_j(path):
    results = set()
    for jobs in (1, 2, 5, 64):
        db = convert(path, jobs)
        results.add((Path("perf.db").read_bytes(), db.messages))
    assert len(results) == 1
    return db


def recording():
    data = PerfData()
    data.event("cycles", craft.REGS_USER | craft.STACK_USER, sample_regs_user=X86_REGISTERS,
               sample_stack_user=8)
    return data


def sample_hot(data, time, pid):
    hot, caller = specimens.hot_and_caller()
    data.sample(time, pid, hot, regs_user=[0x7010, 0x7000, hot], stack=data.words([caller]))


def test_each_row_tells_of_its_own_moment():
    db = same_for_every_j(specimens.turnover(LIVES).write())
    assert db.rows(f"SELECT comm, function, module FROM samples WHERE pid = {PID} ORDER BY id") == [
        row for life in range(LIVES)
        for row in ((f"young{life}", "hot", "app"), (f"old{life}", None, f"gone{life // 100}"))]
    assert db.rows("SELECT samples FROM calls WHERE caller = 'main' AND callee = 'hot'") == [
        (LIVES,)]
    assert db.column("SELECT comm FROM off_cpu ORDER BY start_ns") == [
        f"young{life}" for life in range(LIVES)]
    assert db.column("SELECT t.comm FROM wakeups w JOIN threads t ON t.id = w.thread_id "
                     "ORDER BY w.time_ns") == [f"old{life}" for life in range(LIVES)]


def test_files_are_opened_in_the_order_of_the_samples():
    """A build that was found under one name serves a missing file that is needed after it."""
    data = recording()
    data.mmap(1, 1, 0x400000, 0x10000, "/bin/app", build_id=app().build_id)
    for pid in range(2, 42):
        data.mmap(1, pid, 0x400000, 0x10000, f"/bin/alias{pid}", build_id=app().build_id)
    for i in range(4000):
        sample_hot(data, 10 + i, 1 if i == 2000 else 2 + i // 100)
    named = same_for_every_j(data.write()).column(
        "SELECT DISTINCT pid FROM samples WHERE function = 'hot' ORDER BY pid")
    assert named == [1, *range(22, 42)]


@pytest.mark.slow
def test_a_large_address_space_is_not_copied_for_each_sample():
    data = recording()
    data.mmap(1, PID, 0x400000, 0x10000, "/bin/app", build_id=app().build_id)
    for i in range(20000):
        data.mmap(10 + 2 * i, PID, (1 << 32) + 4096 * i, 4096, "//anon", prot=3)
        sample_hot(data, 11 + 2 * i, PID)
    db = convert(data.write(), 2, workload(Path(__file__).parents[1] / "bench/measure.c"), "costs")
    assert int(Path("costs").read_text().split()[-1]) < 100 << 10
    assert db.value("SELECT count(*) FROM samples WHERE function = 'hot'") == 20000
