"""Threads that are blocked already when --off-cpu begins."""

import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import REC, RECFILE, convert, need_recording, profile, run, workload, x86_only
from known_events import cgroup
from reports import ask
from running import Process, Recorder, states, wait_until

BRIEFLY = ["--off-cpu", "--duration", "50ms"]
WAITS = "SELECT duration_ns > 45e6, preempted, status FROM off_cpu WHERE pid = ?"
WHOLE_WAITS = [(1, 0, "unfinished")] * 3


@contextmanager
def hanging(*flags, wrapper=()):
    with Process(*wrapper, workload("hang.c", *flags)) as process:
        process.read_line()
        wait_until(lambda: states(process.pid) == {"S"})
        yield process


def own_frames(db):
    return sorted(db.column(
        "SELECT (SELECT group_concat(function, ' ') FROM stack_frames f"
        " WHERE f.stack_id = o.stack_id AND module = 'hang') FROM off_cpu o"))


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", pytest.param("-O2", marks=x86_only),
                                   pytest.param("-O0", marks=x86_only)])
def test_a_hung_process_has_waits_stacks_and_calls(flags):
    with hanging(flags) as process:
        db = profile(*BRIEFLY, "-p", process.pid)
    assert db.rows(WAITS, process.pid) == WHOLE_WAITS
    assert own_frames(db) == ["main _start", "receive reader", "take locker"]
    assert db.column("SELECT DISTINCT status FROM stacks") == ["complete"]
    assert db.rows("SELECT name, start_ns, duration_ns FROM syscalls ORDER BY 1") == [
        (name, None, None) for name in ("futex", "futex", "read")]
    assert ask("name untimed", "syscalls") == [("futex", 2), ("read", 1)]
    assert db.rows("SELECT * FROM main_events") == []
    assert "hunter2" not in run(RECFILE, "dump", "perf.rec").stdout
    run(RECFILE, "convert", "perf.rec", "--to", "perf", "-o", "perf.data")
    assert b"hunter2" not in Path("perf.data").read_bytes()
    assert convert("perf.data").rows(WAITS, process.pid) == WHOLE_WAITS


def test_root_gets_the_kernels_frames_too():
    try:
        Path("/proc/self/stack").read_text()
    except OSError as error:
        pytest.skip(f"the kernel's stacks cannot be read: {error}")
    with hanging() as process:
        db = profile(*BRIEFLY, "-p", process.pid)
    assert db.value("SELECT count(*) FROM off_cpu JOIN stack_functions USING (stack_id)"
                    " WHERE function GLOB '*pipe_read' AND module = '[kernel]'") == 1


def test_a_stopped_process_and_one_thread():
    with hanging() as process:
        process.signal(signal.SIGSTOP)
        wait_until(lambda: states(process.pid) == {"T"})
        assert profile(*BRIEFLY, "-t", process.pid).rows(WAITS, process.pid) == WHOLE_WAITS[:1]


@pytest.mark.alone
def test_those_of_a_cgroup_and_no_others(no_trace_left):
    with cgroup("asleep") as (name, inside), hanging(), hanging(wrapper=inside) as process:
        db = profile(*BRIEFLY, "-e", "cpu-clock", "-G", name)
    assert db.rows(WAITS, process.pid) == WHOLE_WAITS
    assert db.column("SELECT DISTINCT pid FROM off_cpu") == [process.pid]


def test_a_command_that_fell_asleep_during_the_delay():
    need_recording()
    run(REC, "-D", 300, *BRIEFLY, workload("hang.c"))
    assert convert("perf.rec").column("SELECT status FROM off_cpu WHERE NOT preempted"
                                      " AND duration_ns > 45e6") == ["unfinished"] * 3


def test_a_wait_that_was_found_ends_when_its_thread_wakes():
    with Process(workload("puppet.c")) as puppet:
        puppet.read_line()
        wait_until(lambda: states(puppet.pid) == {"S"})
        with Recorder("--off-cpu", "-p", puppet.pid) as recorder:
            puppet.step("spin=20")
            recorder.stop()
    db = convert("perf.rec")
    assert db.rows("SELECT o.status, s.event FROM off_cpu o JOIN samples s ON s.id = o.sample_id"
                   " ORDER BY start_ns LIMIT 1") == [("complete", "asleep")]
