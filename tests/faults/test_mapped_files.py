"""Files that perf2sql reads through a mapping: binaries, and a perf.data with copies of stacks."""

import os
import resource
from pathlib import Path

import pytest

import scenes
import specimens
from harness import PERF2SQL, Database, run, workload

MIB = 1 << 20


def copies(samples):
    return Path(specimens.copies(samples).write())


def conversion(*arguments):
    return [PERF2SQL, "--symfs", specimens.install_app("root"), *arguments]


@pytest.mark.parametrize("jobs", ["-j1", "-j4"])
def test_a_large_recording_takes_little_memory(jobs):
    path = copies(6000)
    measure = workload(Path(__file__).parents[1] / "bench/measure.c")
    run(measure, "costs", *conversion(path, jobs))
    assert int(Path("costs").read_text().split()[-1]) << 10 < path.stat().st_size / 2
    db = Database("perf.db")
    assert db.column("SELECT function FROM samples") == 3000 * ["hot", "main"]
    assert db.rows("SELECT caller, callee, samples FROM calls") == [("main", "hot", 3000)]


def test_a_limit_on_address_space_changes_nothing():
    path = copies(6000)
    run(*conversion(path, "-o", "mapped.db"))
    for spare in range(0, 64, 8):
        limit = path.stat().st_size + spare * MIB
        run(*conversion(path, "-j1"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
        assert scenes.dump("perf.db") == scenes.dump("mapped.db")


@pytest.mark.parametrize("jobs", ["-j1", "-j4"])
@pytest.mark.parametrize("victim", ["perf.data", "root/bin/app"])
def test_a_file_that_shrinks_is_an_error(victim, jobs):
    command = conversion(copies(200), jobs)
    run(*command)
    before = sorted(os.listdir()), Path("perf.db").read_bytes()
    cutter = workload("cut_when_mapped.c", "-shared", "-fPIC")
    result = run(*command, status=1, env={"LD_PRELOAD": cutter, "CUT": victim})
    assert "a recording or a binary shrank" in result.stderr
    assert (sorted(os.listdir()), Path("perf.db").read_bytes()) == before
