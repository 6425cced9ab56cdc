"""No two records are a pair if their thread may have run unseen between them."""

import pytest
from harness import RECFILE, convert, run, with_tracefs, workload
from known_events import cgroup, need_cpus, problems
from reports import MS, ask, perfq
from running import Process, Recorder, states, wait_until
from traces import EITHER_RECORDER, Calls, switching, trace

AWAY = ["cpu=0", "cpu=0", "cpu=1", "spin=300", "cpu=0"]


def watch_part(data, option):
    """As perf notes it: two CPUs, and the command line."""
    data.features[7] = data.pack("II", 2, 2)
    words = ["perf", "record", *option.split(), "true"]
    data.features[11] = data.pack("I", len(words)) + b"".join(map(data.string, words))


@pytest.mark.parametrize("option, joined", [
    ("-C 0", False), ("-aG web", False), ("-a -e x --filter a<1 --cgroup=web", False), ("-a", True),
    ("-a -eG cmake -G Ninja", True), ("-a -- ls -C", True)])
def test_without_lookouts_only_a_brief_call_is_joined(option, joined):
    data = Calls()
    watch_part(data, option)
    data.enter(1000, 0)
    data.leave(2000, 0)
    data.enter(MS, 0)
    data.leave(2 * MS, 0)
    assert data.calls("duration_ns") == [(1000,), *([(MS,)] if joined else [(None,), (None,)])]
    assert ("parted_calls" in problems(convert("perf.data"))) != joined


def test_a_call_is_not_joined_while_another_cpu_drops_records():
    data = Calls()
    data.leave(1, 0, pid=8, cpu=1)
    data.enter(MS, 0)
    data.leave(2 * MS, 0)
    data.lost(3 * MS, 2, cpu=1)
    assert data.calls("duration_ns") == [(None,)] * 3


@pytest.mark.parametrize("survives", [True, False])
def test_the_record_before_a_loss_is_not_taken_for_the_one_after_it(survives):
    start, end = (10, 90_000) if survives else (MS, 2 * MS)
    data = Calls()
    data.leave(1, 0, cpu=1)
    data.enter(start, 0)
    data.leave(end, 0)
    data.lost(end + 1, 2, cpu=1, event=data.exits, pid=7)
    if survives:
        data.leave(end + 1, 0, cpu=1)
    assert set(data.calls("duration_ns")) == {(None,)}


def test_uncertain_waits_are_in_no_total():
    data = switching()
    data.switch(10, 7, out=True)
    data.switch(30, 7)
    data.switch(100, 7, out=True)
    data.lost(200, 2)
    data.switch(MS, 7)
    assert "1 waits are uncertain" in convert(data.write()).messages
    assert ask("duration_ns count", "offcpu") == [(20, 1)]
    folded = perfq("export", "--to", "folded", "--off-cpu")
    assert folded.stdout.split()[-1] == "20" and "left out 1 waits" in folded.stderr


@EITHER_RECORDER
@pytest.mark.alone
def test_time_on_another_cpu_is_neither_a_call_nor_a_wait(recorder, no_trace_left):
    need_cpus(0, 1)
    db, _ = trace(recorder, "-C", 0, "--switch-events", "-e", "syscalls:sys_*_sched_setaffinity",
                  "taskset", "-c", 0, workload("puppet.c"), *AWAY)
    if recorder == "rec":
        run(RECFILE, "convert", "out", "--to", "perf", "-o", "copy")
        assert convert("copy", output="copy.db").rows("SELECT status FROM off_cpu") \
            == db.rows("SELECT status FROM off_cpu")
        assert "uncertain_waits" not in problems(db)
    assert db.value("SELECT count(*) FROM syscalls WHERE comm = 'puppet'") >= 3
    assert db.rows("SELECT duration_ns FROM syscalls WHERE comm = 'puppet' AND duration_ns > 3e8"
                   " UNION ALL SELECT duration_ns FROM off_cpu WHERE comm = 'puppet'"
                   " AND duration_ns > 3e8 AND status <> 'uncertain'") == []


@pytest.mark.alone
def test_a_thread_that_keeps_to_the_watched_cpu_has_its_calls_and_waits(no_trace_left):
    need_cpus(0, 1)
    db, _ = trace("rec", "-C", 0, "--off-cpu", "-e", "syscalls:sys_*_clock_nanosleep",
                  "taskset", "-c", 0, "sleep", 0.05)
    assert db.value("SELECT max(duration_ns) FROM syscalls WHERE comm = 'sleep'") > 49e6
    assert db.value("SELECT max(duration_ns) FROM off_cpu"
                    " WHERE comm = 'sleep' AND status = 'complete'") > 40e6


@pytest.mark.alone
def test_time_in_another_cgroup_is_neither_a_call_nor_a_wait(no_trace_left):
    def step(inside=None):
        if inside:
            run("sh", "-c", f'echo {puppet.pid} >"$0/cgroup.procs"', inside[-1])
        puppet.step("touch=1")
        wait_until(lambda: states(puppet.pid) == {"S"})

    with (cgroup("here") as (name, here), cgroup("there") as (_, there),
          Process(*here, workload("puppet.c")) as puppet):
        puppet.read_line()
        with Recorder("--off-cpu", "-e", "syscalls:sys_*_read", "-G", name,
                      wrapper=with_tracefs()) as recorder:
            for place in None, None, there, here, None:
                step(place)
            recorder.stop()
    db = convert("perf.rec")
    assert db.value("SELECT count(*) FROM off_cpu WHERE status = 'uncertain'") == 1
    assert db.value("SELECT count(duration_ns) FROM syscalls") == 2
    assert db.value("SELECT count FROM problems WHERE kind = 'parted_calls'") == 1
