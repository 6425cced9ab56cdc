"""What is paired or added up stays true across losses, damage, pauses and rotation."""

import os
import time
from itertools import pairwise
from pathlib import Path

import pytest
from harness import REC, RECFILE, convert, need_recording, need_rings, run, with_tracefs, workload
from running import Recorder, lost, states, wait_until

SEEKS = "syscalls:sys_enter_lseek,syscalls:sys_exit_lseek"
CALLS = ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"]
READER = ["sh", "-c", "echo $$; read a; echo; read b; echo; read c; exit 0"]
TRUE_AND_FALSE_PAIRS = (
    "SELECT total(result = offset), total(result != offset)"
    " FROM syscalls JOIN tp_syscalls_sys_enter_lseek USING (sample_id)")


def seeks(*options, count, children=()):
    run(*with_tracefs(REC, "--call-graph", "none", *options, workload("seeks.c"), count, *children))


def rotated():
    return sorted(Path().glob("perf.rec.[0-9]*"))


@pytest.mark.slow
def test_calls_are_not_joined_across_a_full_ring():
    for _ in range(3):
        seeks("-m", 1, "-e", SEEKS, count=200_000)
        db = convert("perf.rec")
        (true, false), = db.rows(TRUE_AND_FALSE_PAIRS)
        assert lost(db) and true and not false


@pytest.mark.slow
def test_calls_are_not_joined_across_damage():
    need_rings(8192)
    seeks("-z0", "-m", "8M", "-e", SEEKS, count=30_000)
    whole = Path("perf.rec").read_bytes()
    for sixteenth in range(1, 15):
        data = bytearray(whole)
        data[len(data) * sixteenth // 16] ^= 1
        Path("damaged.rec").write_bytes(data)
        db = convert("damaged.rec")
        assert db.value("SELECT status FROM recordings") == "damaged"
        (true, false), = db.rows(TRUE_AND_FALSE_PAIRS)
        assert not false and 2 * true > 0.99 * db.value("SELECT count(*) FROM samples") > 0


def sleep_through_a_pause(rec, names):
    """READER goes from one read to another unseen. Returns a time between the two."""
    pid = int(rec.read_line())
    wait_until(lambda: states(pid) == {"S"})
    for name in names:
        rec.tell(f"disable {name}")
    paused = time.monotonic_ns()
    rec.step(0)
    wait_until(lambda: states(pid) == {"S"})
    for name in names:
        rec.tell(f"enable {name}")
    rec.step(0)
    rec.end_command()
    return paused


@pytest.mark.parametrize("options", [[], ["--overwrite"]], ids=str)
def test_a_wait_is_cut_at_a_pause(options):
    with Recorder("-e", "cpu-clock:u", "--switch-events", *options, *READER) as rec:
        paused = sleep_through_a_pause(rec, [""])
    db = convert("perf.rec")
    before = db.rows("SELECT start_ns + duration_ns, status FROM off_cpu WHERE start_ns < ?"
                     " ORDER BY start_ns", paused)
    assert before[-1][0] < paused and before[-1][1] == "unfinished"
    assert db.value("SELECT count FROM problems WHERE kind = 'paused'") == 1
    assert "pauses" in run(RECFILE, "convert", "perf.rec", "--to", "perf", "-o", "perf.data").stderr
    assert convert("perf.data").column("SELECT kind FROM problems WHERE kind LIKE 'unkn%'") == []


@pytest.mark.parametrize("names", [[""], CALLS], ids=["all", "by name"])
def test_calls_are_not_joined_across_a_pause(names):
    with Recorder("-e", ",".join(CALLS), *READER, wrapper=with_tracefs()) as rec:
        paused = sleep_through_a_pause(rec, names)
    assert convert("perf.rec").rows("SELECT name, duration_ns FROM syscalls WHERE start_ns < ?"
                                    " ORDER BY start_ns DESC LIMIT 1", paused) == [("read", None)]


def test_enabling_by_name_ends_a_pause_of_all():
    with Recorder("-e", ",".join(CALLS), *READER, wrapper=with_tracefs()) as rec:
        rec.read_line()
        rec.tell("disable")
        for name in CALLS:
            rec.tell(f"enable {name}")
        resumed = time.monotonic_ns()
        rec.step(0)
        rec.step(0)
        rec.end_command()
    assert convert("perf.rec").column("SELECT duration_ns > 0 FROM syscalls WHERE name = 'write'"
                                      " AND start_ns > ?", resumed) == [1, 1]


@pytest.mark.parametrize("count, statuses", [(10, {"complete"}), (20_000, {"uncertain"})])
def test_a_flight_recorder_doubts_waits_only_where_a_ring_has_wrapped(count, statuses):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("it needs two CPUs")
    script = f"sleep 0.01; taskset -c {others[0]} {workload('seeks.c')} {count}; exit 0"
    run(*with_tracefs("taskset", "-c", first, REC, "--overwrite", "-m", 32, "--call-graph", "none",
                      "-e", SEEKS, "--switch-events", "sh", "-c", script))
    assert set(convert("perf.rec").column(
        "SELECT status FROM off_cpu WHERE comm = 'sleep'")) == statuses


def test_rotated_files_follow_one_another_and_a_wait_lasts_to_the_end_of_its_file():
    need_recording()
    run(REC, "-e", "cpu-clock:u", "--switch-events", "--switch-output=0.3s", "sleep", 1)
    db = convert(*rotated())
    spans = db.rows("SELECT start_ns, end_ns FROM recordings ORDER BY id")
    assert len(spans) > 1 and all(a[1] == b[0] for a, b in pairwise(spans))
    db = convert(rotated()[0])
    assert db.column("SELECT o.start_ns + duration_ns = end_ns AND duration_ns > 0 FROM off_cpu o"
                     " JOIN recordings r ON r.id = recording_id"
                     " WHERE o.status = 'unfinished' AND NOT preempted") == [1]


@pytest.mark.slow
def test_no_reading_counts_twice_at_a_seam():
    need_rings(8192)
    seeks("--switch-output=5ms", "-m", "8M", "-e", "{syscalls:sys_enter_lseek,page-faults}:S",
          count=500, children=[200])
    db = convert(*rotated()[:60])  # A busy machine makes hundreds.
    if db.rows("SELECT 1 FROM problems WHERE message LIKE '%samples of inherited events%'"):
        pytest.skip("before Linux 6.12, the samples of children have no counts")
    assert len(rotated()) > 1 and not lost(db)
    assert db.column("SELECT DISTINCT delta FROM sample_counts"
                     " WHERE event LIKE 'sys%' AND delta NOT NULL") == [1]
