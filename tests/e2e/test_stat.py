"""rec --stat: the table that it prints, and `counts` and `metrics`."""

import csv
import os
import re
import shlex
import subprocess
import time

import pytest
from harness import REC, convert, need, need_recording, run, with_tracefs, workload
from known_events import cgroup, exact, need_pmu, other_kernel, problems, touch, watchpoint
from running import Recorder


def count(*arguments, **options):
    """The lines of -x as lists of fields, and the database."""
    need_recording()
    said = run(REC, "--stat", "-x,", *arguments, **options).stderr
    return list(csv.reader(line for line in said.splitlines()
                           if not line.startswith("rec: "))), convert("perf.rec")


def totals(db):
    return dict(db.rows("SELECT event, sum(estimate) FROM counts GROUP BY 1"))


def test_the_table_and_the_database_have_the_exact_count():
    need_recording()
    result = run(REC, "--stat", "-e", watchpoint("name=stores"), exact(), 1234, 2)
    assert result.stdout == ""
    assert f"Performance counter stats for '{exact()} 1234 2':" in result.stderr
    assert re.search(r"^ +2,468 +stores$", result.stderr, re.M)
    assert re.findall(r"^ +\d+\.\d{9} seconds (.*)", result.stderr, re.M) == [
        "time elapsed", "user", "sys"]
    db = convert("perf.rec")
    assert db.rows("SELECT event, cpu, tid, value, estimate, enabled_ns = running_ns FROM counts"
                   ) == [("stores", None, None, 2468, 2468, 1)]
    assert db.rows("SELECT status, (SELECT count(*) FROM samples) FROM recordings") == [
        ("complete", 0)]
    assert problems(db) == {}
    assert "wrote 1 count to" in db.messages
    assert db.value("SELECT end_ns - start_ns FROM recordings") == db.value(
        "SELECT interval_ns FROM counts")


def test_a_delay_is_no_part_of_the_time_counted():
    began = time.monotonic_ns()
    _, db = count("-D", 300, "-e", "duration_time", "sleep", 1)
    start, span = db.rows("SELECT start_ns, end_ns - start_ns FROM recordings")[0]
    assert start >= began + 300e6
    assert db.rows("SELECT value, interval_ns FROM counts") == [(span, span)]


def test_counting_that_began_before_the_delay_was_over_keeps_its_start():
    with Recorder("--stat", "-D", 1000, "-e", "duration_time", "sleep", 1.2) as rec:
        rec.tell("enable")
        enabled = time.monotonic_ns()
        rec.wait()
    assert convert("perf.rec").value("SELECT start_ns FROM recordings") < enabled


def test_a_command_that_only_sets_the_time_has_no_cpu_times():
    need_recording()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target:
        said = run(REC, "--stat", "-e", "task-clock:u", "-p", target.pid, "true").stderr
    assert re.findall(r"\d seconds (.*)", said) == ["time elapsed"]


def test_a_command_has_no_counts_by_thread():
    assert "needs -p, -t or -u" in run(REC, "--stat", "--per-thread", "true", status=2).stderr


def test_fields_are_in_perfs_order():
    need("perf")
    events = watchpoint() + ",task-clock:u"
    ours, _ = count("-e", events, exact(), 50)
    said = run("perf", "stat", "-x,", "-e", events, exact(), 50).stderr
    theirs = list(csv.reader(said.splitlines()))
    assert ours[0][0] == theirs[0][0] == "50"
    assert [ours[1][i] for i in (1, 2, 4, 6)] == [theirs[1][i] for i in (1, 2, 4, 6)]


def test_a_field_that_holds_the_separator_is_quoted():
    event = "software/config=2,config1=0/u"
    (line,), db = count("-e", event, "true")
    assert (line[0], line[2], len(line)) == (str(totals(db)[event]), event, 7)


def test_the_default_events_and_their_ratios():
    need_recording("kernel")
    lines, db = count(workload("spin.c"), 100)
    assert [line[2] for line in lines[:4]] == [
        "task-clock", "context-switches", "cpu-migrations", "page-faults"]
    assert db.column("SELECT DISTINCT base_name FROM events ORDER BY id")[4:] == [
        "cycles", "instructions", "branches", "branch-misses"]
    total = totals(db)
    assert total["task-clock"] >= 90e6
    assert float(lines[0][0]) == pytest.approx(total["task-clock"] / 1e6, abs=0.006)
    metrics = dict(db.rows("SELECT metric, value FROM metrics"))
    assert metrics["page_fault_rate"] == pytest.approx(
        total["page-faults"] / total["task-clock"] * 1e9)
    assert metrics["cpus_used"] == pytest.approx(float(lines[0][5]), abs=0.002)


@pytest.mark.parametrize("options, added", [("-d", 4), ("-dd", 10), ("-ddd", 12)])
def test_detail_adds_cache_events(options, added):
    _, db = count(options, "-e", "faults:u", "true")
    assert db.value("SELECT count(DISTINCT base_name) FROM events WHERE type = 3") == added


def test_what_the_machine_cannot_count_is_null():
    lines, db = count("-e", "cycles:u,{instructions,faults,minor-faults}:u", *touch(100),
                      env=other_kernel(HARDWARE_ERRNO=2))
    assert [line[0] for line in lines[:2]] == ["<not supported>"] * 2
    assert lines[2][0] == lines[3][0] and int(lines[2][0]) > 100
    assert db.rows("SELECT value, estimate FROM counts WHERE event = 'cycles:u'") == [(None, None)]
    assert "cannot count cycles:u" in problems(db)["not_supported"]
    assert db.rows("SELECT * FROM metrics") == []


def test_multiplexed_counts_are_estimated():
    arguments = ["-e", "cycles:u,instructions:u,faults:u", *touch(100)]
    lines, db = count(*arguments, env=other_kernel(COUNTERS=4, RUNNING_DIVISOR=4))
    faults = totals(db)["faults:u"]
    assert [int(line[0]) for line in lines] == [4 * faults, 4 * faults, faults]
    assert [line[4] for line in lines] == ["25.00", "25.00", "100.00"]
    assert lines[1][5:] == ["1.000", "insn per cycle"]
    assert db.rows("SELECT value, estimate FROM counts WHERE event = 'cycles:u'") == [
        (faults, 4 * faults)]
    assert db.rows("SELECT metric, modes, value FROM metrics") == [("ipc", "u", 1)]

    lines, _ = count("--no-scale", *arguments, env=other_kernel(COUNTERS=4, RUNNING_DIVISOR=4))
    assert len({line[0] for line in lines}) == 1


def test_a_group_is_read_at_once():
    first, second = watchpoint("name=a"), watchpoint("name=b")
    for arguments in ["-e", f"{{{first},{second}}}"], ["-g", "-e", first, "-e", second]:
        _, db = count(*arguments, exact(), 300, 2)
        assert totals(db) == {"a": 600, "b": 600}
        assert db.value("SELECT count(DISTINCT enabled_ns) FROM counts") == 1
        assert db.column("SELECT DISTINCT leader_id FROM events") == [1]


def test_no_inherit():
    _, db = count("-i", "-e", watchpoint(), exact(), 300, 2)
    assert totals(db) == {watchpoint(): 0}


def test_tracepoints_with_a_filter():
    with_tracefs()
    _, db = count("-e", "syscalls:sys_enter_write", "--filter", "count == 1", exact(), 101)
    assert totals(db) == {"syscalls:sys_enter_write": 51}


def test_an_event_of_a_pmu():
    need_pmu("msr")
    need_recording("kernel")
    _, db = count("-e", "msr/tsc/,task-clock", workload("spin.c"), 50)
    assert 0.1 < totals(db)["msr/tsc/"] / totals(db)["task-clock"] < 10
    assert db.value("SELECT pmu FROM events WHERE base_name = 'tsc'") == "msr"


def test_intervals_are_differences_that_add_up():
    script = f"{exact()} 100; sleep 0.3; {exact()} 200; sleep 0.3; {exact()} 300"
    lines, db = count("-I", 50, "-e", watchpoint("name=a") + ",duration_time", "sh", "-c", script)
    rows = db.rows("SELECT time_ns, interval_ns, value FROM counts WHERE event = 'a' ORDER BY 1")
    assert sum(row[2] or 0 for row in rows) == 600
    assert len(rows) > 3
    assert [row[1] for row in rows[1:]] == [b[0] - a[0] for a, b in zip(rows, rows[1:])]
    assert [line[1] for line in lines if line[3] == "a"] == [
        "<not counted>" if row[2] is None else str(row[2]) for row in rows]
    assert None in [row[2] for row in rows]
    assert totals(db)["duration_time"] == sum(row[1] for row in rows)


@pytest.fixture
def sleeper():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


def test_interval_count_and_timeout_end_the_run(sleeper):
    lines, db = count("-I", 20, "--interval-count", 3, "-e", "duration_time", "-p", sleeper)
    assert len(lines) == db.value("SELECT count(*) FROM counts") == 3
    _, db = count("--timeout", 100, "-e", "duration_time", "-p", sleeper)
    assert totals(db)["duration_time"] >= 99e6


def test_a_delay_leaves_out_the_start():
    _, db = count("-D", 600000, "-e", watchpoint(), exact(), 100)
    assert totals(db) == {watchpoint(): None}


def test_the_commands_times_are_counted_once():
    need_recording("system")
    lines, db = count("-a", "-A", "-e", "cpu-clock,duration_time,user_time,system_time",
                      workload("spin.c"), 100)
    assert db.column("SELECT event FROM counts WHERE cpu IS NULL") == [
        "duration_time", "user_time", "system_time"]
    total = totals(db)
    assert 95e6 < total["user_time"] + total["system_time"] <= total["duration_time"] + 20e6
    assert len({len(line) for line in lines}) == 1


def test_a_line_for_each_cpu():
    need_recording("system")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    script = "; ".join(f"taskset -c {cpu} {exact()} {100 + cpu}" for cpu in cpus)
    with cgroup("cpus") as (name, enter):
        lines, db = count("-A", "-C", ",".join(map(str, cpus)), "-e", watchpoint(), "-G", name,
                          *enter, "sh", "-c", script)
    assert [line[:2] for line in lines] == [[f"CPU{cpu}", str(100 + cpu)] for cpu in cpus]
    assert db.rows("SELECT cpu, value FROM counts") == [(cpu, 100 + cpu) for cpu in cpus]


def test_a_line_for_each_thread():
    event = watchpoint()
    with subprocess.Popen([exact(), "70", "3", "wait"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        tids = sorted(map(int, os.listdir(f"/proc/{process.pid}/task")))
        lines, db = count("--per-thread", "-e", event, "-p", process.pid, "sh", "-c",
                          "echo 123; cat", stdin=process.stdout, stdout=process.stdin)
    workers = [tid for tid in tids if tid != process.pid]
    assert db.rows("SELECT tid, value FROM counts WHERE value ORDER BY tid") == [
        (tid, 70) for tid in workers]
    assert [line[0] for line in lines if line[1] == "70"] == [f"exact-{tid}" for tid in workers]


@pytest.mark.parametrize("by_pattern", [False, True])
def test_every_group_is_copied_for_each_cgroup(by_pattern):
    group = f"{{{watchpoint('name=stores')},cpu-clock}},duration_time"
    with cgroup("a") as (a, enter_a), cgroup("b") as (b, enter_b):
        script = "; ".join(shlex.join([*enter, str(exact()), steps])
                           for enter, steps in [(enter_a, "11"), (enter_b, "22"), ([], "44")])
        lines, db = count("-e", group, "--for-each-cgroup",
                          f"^{a[:-1]}[ab]$" if by_pattern else f"{a},{b}", "sh", "-c", script)
    assert db.rows("SELECT cgroup, sum(estimate) FROM counts WHERE event = 'stores' GROUP BY 1"
                   ) == [(a, 11), (b, 22)]
    assert [(line[3], line[0]) for line in lines if line[2] == "stores"] == [(a, "11"), (b, "22")]
    assert db.value("SELECT count(*) FROM counts WHERE event = 'duration_time'") == 1
    assert db.column("SELECT cgroup FROM metrics WHERE metric = 'cpus_used' ORDER BY 1") == [a, b]


def test_a_missing_cgroup_is_named():
    with cgroup("here"):
        said = run(REC, "--stat", "--for-each-cgroup", "no-such-cgroup", "true", status=125).stderr
    assert "cannot open cgroup 'no-such-cgroup'" in said


def test_quiet_and_the_commands_status():
    need_recording()
    assert run(REC, "--stat", "-q", "sh", "-c", "exit 7", status=7).stderr == ""
    assert convert("perf.rec").value("SELECT count(value) FROM counts") >= 2
