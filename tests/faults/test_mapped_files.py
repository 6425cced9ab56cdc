"""Files that perf2sql reads through a mapping: binaries, and a perf.data with copies of stacks."""

import os
import resource
import signal
import struct
from pathlib import Path

import pytest

import scenes
import specimens
from harness import PERF2SQL, RECFILE, Database, run, workload

pytestmark = pytest.mark.slow

MIB = 1 << 20
APP = "root/bin/app"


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


def replacing(victim, data, once_mapped):
    """The environment in which a file gets other contents, in place, at a given moment."""
    Path("replacement").write_bytes(data)
    return {"LD_PRELOAD": workload("when_mapped.c", "-shared", "-fPIC"), "MAPPED": once_mapped,
            "FROM": "replacement", "TO": victim}


def failure(command, env, status=1):
    """What a conversion says that fails in that environment, and changes no output."""
    run(*command)
    before = sorted(os.listdir()), Path("perf.db").read_bytes()
    result = run(*command, status=status, env=env)
    assert (sorted(os.listdir()), Path("perf.db").read_bytes()) == before
    return result.stderr


@pytest.mark.parametrize("jobs", ["-j1", "-j4"])
@pytest.mark.parametrize("victim", ["perf.data", APP])
def test_a_file_that_shrinks_is_an_error(victim, jobs):
    assert "a recording or a binary shrank" in failure(conversion(copies(200), jobs),
                                                       replacing(victim, b"", victim))


@pytest.mark.parametrize("address, status", [("0x8000", -signal.SIGSEGV), ("0x8", 1)])
def test_a_crash_is_called_one_whatever_errno_holds(address, status):
    """Only a null pointer can have come from a failed allocation."""
    env = {**replacing(APP, b"", APP), "TO": "replacement", "CRASH_AT": address}
    said = failure(["prlimit", "--core=0", *conversion(copies(200), "-j1")], env, status)
    assert "perf2sql: crashed" in said and "out of memory" not in said
    assert ("Cannot allocate memory" in said) == (status == 1)


@pytest.mark.parametrize("claimed_size", [0, 65528])
@pytest.mark.parametrize("form", ["perf.data", "perf.rec"])
def test_a_recording_that_is_overwritten_is_an_error(form, claimed_size):
    run(RECFILE, "convert", copies(200), "-o", "perf.rec", "--to", "rec")
    samples = struct.pack("<IHH", 9, 0, claimed_size) * (os.path.getsize(form) // 8 + 8192)
    assert f"{form}: the file changed while it was being read" in failure(
        conversion(form, "-j1"), replacing(form, samples, APP))


def test_a_recording_may_grow_while_it_is_read():
    path = copies(200)
    run(*conversion(path, "-j1"), env=replacing(path, path.read_bytes() + bytes(MIB), APP))
    assert path.read_bytes().endswith(bytes(MIB))
    assert Database("perf.db").column("SELECT function FROM samples") == 100 * ["hot", "main"]
