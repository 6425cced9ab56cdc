"""Each kind of event, modifier, term, group and sample content, through to the database."""

import os
import platform
import shutil
import time
from pathlib import Path

import pytest
from harness import REC, convert, need_recording, need_root, profile, run, with_tracefs, workload
from known_events import (FIRST_ARGUMENT, address_of, attr_of, cgroup, exact, faults_in_touch,
                          need_pmu, problems, samples, touch, watchpoint)

WRITE = "syscalls:sys_enter_write"
STACK_POINTER_AND_IP = {"x86_64": ["ip", "sp"], "aarch64": ["pc", "sp"]}[platform.machine()]


def trace(*arguments):
    """Record tracepoints. rec mounts tracefs by itself; this only finds out whether it can."""
    with_tracefs()
    return profile(*arguments)


def test_each_write_to_a_watched_variable_is_a_sample():
    db = profile("-e", watchpoint(), "-d", exact(), 1000)
    assert db.rows("SELECT event, symbol, addr, period, count(*) FROM samples GROUP BY 1, 2, 3, 4"
                   ) == [(watchpoint(), "step", address_of("watched"), 1, 1000)]
    assert db.rows("SELECT pmu, type FROM events") == [("breakpoint", 5)]
    assert db.rows("SELECT event, value FROM counts") == [(watchpoint(), 1000)]


def test_a_breakpoint_on_code():
    watchpoint()
    db = profile("-e", f"mem:{address_of('step'):#x}:x", exact(), 70)
    assert db.rows("SELECT ip, count(*) FROM samples GROUP BY 1") == [(address_of("step"), 70)]


@pytest.mark.parametrize("options, terms", [(["-c", 100], ""), (["-c", 7], "period=100"),
                                            (["-F", 50], "period=100")])
def test_a_period_holds_for_a_software_event(options, terms):
    db = profile("-e", f"page-faults/{terms}/u", "--per-thread", *options, *touch(1000))
    assert faults_in_touch(db, f"page-faults/{terms}/u") == 10
    assert db.column("SELECT DISTINCT period FROM samples") == [100]


def test_a_frequency_term_overrides_the_period():
    db = profile("-e", "cpu-clock/freq=500/u,task-clock:u", "-c", 4000000, workload("spin.c"), 100)
    assert db.rows("SELECT DISTINCT event, period FROM samples ORDER BY 1") == [
        ("cpu-clock/freq=500/u", 2000000), ("task-clock:u", 4000000)]


def test_aliases_names_and_pmu_syntax_count_the_same():
    events = ["page-faults:u", "faults:u", "minor-faults:u", "software/config=2/u"]
    db = profile("-e", ",".join(events), "-e", "faults/name=mine/u,major-faults", "-c", 1,
                 *touch(300))
    assert [faults_in_touch(db, event) for event in [*events, "mine", "major-faults"]] == [
        300] * 5 + [0]


def test_privilege_modifiers_split_the_samples():
    """read() faults its buffer in from the kernel."""
    need_recording("kernel")
    db = profile("-e", "faults:u,faults:k,faults:uk,faults:h", "-c", 1,
                 "dd", "if=/dev/zero", "of=/dev/null", "bs=400K", "count=1")
    assert db.rows("SELECT DISTINCT event, mode FROM samples ORDER BY 1, 2") == [
        ("faults:k", "kernel"), ("faults:u", "user"), ("faults:uk", "kernel"),
        ("faults:uk", "user")]
    taken = samples(db)
    assert taken["faults:u"] + taken["faults:k"] == taken["faults:uk"]


@pytest.mark.parametrize("option, mode", [("--all-user", "user"), ("--all-kernel", "kernel")])
def test_all_user_and_all_kernel(option, mode):
    need_recording(mode)
    db = profile("-e", "faults", "-c", 1, option, "dd", "if=/dev/zero", "of=/dev/null", "count=1")
    assert db.column("SELECT DISTINCT mode FROM samples") == [mode]


@pytest.mark.parametrize("modifier, field, value", [
    ("G", "exclude_host", 1), ("H", "exclude_guest", 1), ("I", "exclude_idle", 1),
    ("pp", "precise_ip", 2), ("P", "precise_ip", 3), ("D", "pinned", 1), ("e", "exclusive", 1)])
def test_other_modifiers_reach_the_stored_attr(modifier, field, value):
    db = profile("-e", f"faults:u{modifier}", "-c", 1, *touch(50))
    assert faults_in_touch(db, f"faults:u{modifier}") == 50
    assert attr_of(db)[field] == value


def test_inherit_is_each_events_own():
    db = profile("-e", watchpoint("name=all"), "-e", watchpoint("name=first,no-inherit"),
                 exact(), 100, 3)
    assert samples(db) == {"all": 300, "first": 0}
    db = profile("-i", "-e", watchpoint("name=all,inherit"), "-e", watchpoint("name=first"),
                 exact(), 100, 3)
    assert samples(db) == {"all": 300, "first": 0}
    db = profile("-i", "-e", watchpoint("inherit"), "sh", "-c", '"$0" 100; true', exact())
    assert db.rows("SELECT symbol, count(*) FROM samples GROUP BY 1") == [("step", 100)]


def test_nr_stops_one_event():
    db = profile("-e", watchpoint("name=few,nr=25"), "-e", watchpoint("name=all"), exact(), 400)
    assert samples(db) == {"few": 25, "all": 400}


def test_overwrite_keeps_one_events_latest_samples():
    db = profile("-e", watchpoint("name=latest,overwrite"), "-e", watchpoint("name=first,nr=1"),
                 "--per-thread", "-m", 2, f"--user-regs={FIRST_ARGUMENT}", exact(), 1000)
    kept = db.column("SELECT count(*) FROM samples WHERE event = 'latest'")[0]
    assert 30 < kept < 200
    assert samples(db)["first"] == 1


def test_call_graphs_are_each_events_own():
    terms = ["name=fp", "name=none,call-graph=no", "name=short,max-stack=2",
             "name=dwarf,call-graph=dwarf,stack-size=4096"]
    db = profile("-e", ",".join(f"faults/{term}/u" for term in terms), "-c", 1, *touch(20))

    def stacks(event):
        return {tuple(db.column("SELECT function FROM stack_frames WHERE stack_id = ?"
                                " ORDER BY depth", stack)) for stack in db.column(
            "SELECT stack_id FROM samples WHERE event = ? AND symbol = 'touch'", event)}

    assert stacks("none") == {("touch",)}
    assert [len(stack) for stack in stacks("short")] == [2]
    assert [len(stack) > 2 for stack in stacks("fp")] == [True]
    assert [(stack[:3], stack[-1]) for stack in stacks("dwarf")] == [
        (("touch", "run", "main"), "_start")]
    assert attr_of(db, "dwarf")["sample_stack_user"] == 4096
    assert db.value("SELECT count(*) FROM registers") == 0


@pytest.mark.parametrize("option, modules", [("--user-callchains", {"exact"}),
                                             ("--kernel-callchains", {"[kernel]"})])
def test_half_of_a_call_chain(option, modules):
    db = trace("-e", "sched:sched_process_exit", option, workload("exact.c", "-static"), 1)
    assert set(db.column("SELECT module FROM stack_frames WHERE depth > 0")) == modules


def test_groups_have_their_leaders_and_names():
    db = profile("-e", "pair{faults,minor-faults}:u,{major-faults:u,task-clock/freq=9/u},dummy:u",
                 "-c", 1, *touch(40))
    assert db.rows("SELECT e.name, l.name, e.group_name FROM events e"
                   " LEFT JOIN events l ON l.id = e.leader_id ORDER BY e.id")[:4] == [
        ("faults", "faults", "pair"), ("minor-faults", "faults", "pair"),
        ("major-faults:u", "major-faults:u", None), ("task-clock/freq=9/u", "major-faults:u", None)]
    assert faults_in_touch(db, "faults") == faults_in_touch(db, "minor-faults") == 40


def test_a_leader_samples_for_its_group():
    group = f"{{{watchpoint('name=tenth,period=10')},{watchpoint('name=each')}}}:S"
    db = profile("-e", group, "--per-thread", exact(), 1005)
    assert samples(db) == {"tenth": 100, "each": 0}
    assert db.column("SELECT value FROM sample_counts WHERE event = 'tenth' ORDER BY sample_id"
                     ) == list(range(10, 1001, 10))

    # Which of two breakpoints on one instruction is counted first is the kernel's choice.
    deltas = db.column("SELECT delta FROM sample_counts WHERE event = 'each' ORDER BY sample_id")
    assert deltas[0] in (9, 10) and deltas[1:] == [10] * 99


def test_a_leader_samples_in_every_thread():
    db = profile("-e", f"{{{watchpoint('name=each')},faults:u}}:S", exact(), 200, 3)
    if "old_kernel" in problems(db):
        pytest.skip("before Linux 6.12, counts in samples cannot be inherited")
    assert db.column("SELECT sum(delta) FROM sample_counts c JOIN samples s ON s.id = sample_id"
                     " WHERE c.event = 'each' GROUP BY tid") == [200] * 3


def test_an_event_that_cannot_sample_is_read_by_a_leader():
    need_pmu("msr")
    need_recording("kernel")
    db = profile("-e", "{cpu-clock,msr/tsc/}:S", "--per-thread", workload("spin.c"), 50)
    assert db.rows("SELECT count(*), min(delta) > 0 FROM sample_counts WHERE event = 'msr/tsc/'"
                   ) == [(samples(db)["cpu-clock"], 1)]


def test_tracepoints_come_with_their_fields_and_leave_no_mount():
    def mounts():
        return [line for line in Path("/proc/self/mounts").read_text().splitlines()
                if "tracefs" in line]

    before = mounts()
    db = trace("-e", "syscalls:sys_e*_write", exact(), 101)
    assert samples(db) == {WRITE: 101, "syscalls:sys_exit_write": 101}
    assert db.rows("SELECT count, count(*) FROM tp_syscalls_sys_enter_write GROUP BY 1") == [
        (1, 51), (2, 50)]
    assert mounts() == before
    seen = run(REC, "-e", WRITE, "cat", "/proc/self/mounts").stdout
    assert seen.count("tracefs") == "".join(before).count("tracefs")


def test_a_tracepoints_period():
    db = trace("-e", f"{WRITE}/period=10/", "--per-thread", exact(), 205)
    assert db.rows("SELECT count(*), sum(period) FROM samples") == [(20, 200)]


def test_a_filter_is_for_the_events_just_before_it():
    db = trace("-e", WRITE, "--filter", "count == 2", "-e", "syscalls:sys_exit_write", exact(), 101)
    assert samples(db) == {WRITE: 50, "syscalls:sys_exit_write": 101}
    assert db.column("SELECT DISTINCT count FROM tp_syscalls_sys_enter_write") == [2]


def test_a_bad_filter_stops_the_run_before_the_command():
    said = run(*with_tracefs(REC, "-e", WRITE, "--filter", "colour == 2", "touch", "ran"),
               status=125).stderr
    assert f"refuses the filter 'colour == 2' for {WRITE}" in said
    assert os.listdir() == []


@pytest.mark.alone
def test_exclude_perf_leaves_out_every_thread_of_rec():
    need_recording("system")
    with_tracefs()
    recorder = shutil.copy(REC, f"rec{os.getpid()}")

    def own_samples(*options):
        script = 'echo $$; exec "$0" "$@" sleep 1.2'
        pid = run("sh", "-c", script, f"./{recorder}", "-a", "--call-graph", "none",
                  "-e", "syscalls:sys_enter_write*,syscalls:sys_enter_*poll", *options).stdout
        return convert("perf.rec").value("SELECT count(*) FROM samples WHERE pid = ?", int(pid))

    assert own_samples() > 0
    assert own_samples("--exclude-perf") == 0


def test_the_function_tracer():
    functions = "/sys/kernel/tracing/available_filter_functions"
    if run(*with_tracefs("head", "-n1", functions), status=None).returncode:
        pytest.skip("this kernel has no function tracer, or forbids it")
    db = profile("-e", "ftrace:function", "--filter", "ip == write_null", exact(), 30)
    assert samples(db) == {"ftrace:function": 30}


def test_data_addresses_and_page_sizes():
    need_recording("kernel")
    page = os.sysconf("SC_PAGESIZE")
    db = profile("-e", "minor-faults:u", "-c", 1, "-d", "--phys-data", "--data-page-size",
                 "--code-page-size", *touch(64))
    rows = db.rows("SELECT m.addr - p.address, m.phys_addr, d.data_page_size, d.code_page_size"
                   " FROM samples s JOIN memory_accesses m ON m.sample_id = s.id"
                   " JOIN sample_details d ON d.sample_id = s.id"
                   " JOIN mappings p ON p.id = m.mapping_id WHERE symbol = 'touch' ORDER BY s.id")
    assert [row[0] - rows[0][0] for row in rows] == list(range(0, 64 * page, page))
    assert {row[2:] for row in rows} == {(page, page)}
    assert len({row[1] for row in rows}) == 64


def test_fields_that_only_hardware_fills_are_asked_for():
    db = profile("-e", "faults:u", "-c", 1, "-W", "--transaction", "-R", *touch(10))
    weight_struct, transaction, raw = 1 << 24, 1 << 17, 1 << 10
    wanted = weight_struct | transaction | raw
    assert db.value("SELECT sample_type FROM events") & wanted == wanted
    assert faults_in_touch(db, "faults:u") == 10


def test_registers():
    names = ",".join(STACK_POINTER_AND_IP)
    db = profile("-e", watchpoint(), f"--user-regs={names}", "--intr-regs", exact(), 10)
    assert db.rows("SELECT name, count(*) FROM registers WHERE kind = 'user' GROUP BY 1") == [
        (name, 10) for name in STACK_POINTER_AND_IP]
    assert db.value("SELECT count(DISTINCT name) FROM registers WHERE kind = 'intr'") >= 20
    assert db.value("SELECT count(*) FROM registers r JOIN samples s ON s.id = sample_id"
                    " WHERE name = ? AND value = ip", STACK_POINTER_AND_IP[0]) == 20


@pytest.mark.parametrize("name, clock", [
    ("monotonic", time.CLOCK_MONOTONIC), ("CLOCK_MONOTONIC_RAW", time.CLOCK_MONOTONIC_RAW),
    ("realtime", time.CLOCK_REALTIME), ("boottime", time.CLOCK_BOOTTIME), ("tai", time.CLOCK_TAI)])
def test_times_are_on_the_chosen_clock(name, clock):
    command = touch(10)
    before = time.clock_gettime_ns(clock)
    db = profile("-e", "faults:u", "-c", 1, "-k", name, *command)
    ((first, last),) = db.rows("SELECT min(time_ns), max(time_ns) FROM samples")
    assert before < first < last < time.clock_gettime_ns(clock)
    assert before < db.value("SELECT time_ns FROM counts") < time.clock_gettime_ns(clock)
    assert attr_of(db)["clockid"] == clock


def test_switch_events_count_once_however_many_events_there_are():
    db = profile("-e", "cpu-clock,faults", "--switch-events", workload("syscalls.c"), 20)
    assert db.value("SELECT count(*) FROM off_cpu WHERE NOT preempted") >= 20
    assert db.value("SELECT count(*) - count(DISTINCT start_ns) FROM off_cpu") == 0


def test_namespaces():
    need_root("record namespaces")
    need_recording()
    said = run(REC, "--namespaces", "unshare", "--uts", "readlink", "/proc/self/ns/uts").stdout
    assert convert("perf.rec").value("SELECT inode FROM namespaces WHERE kind = 'uts'"
                                     " ORDER BY time_ns DESC LIMIT 1") == int(said.strip()[5:-1])


def test_all_cgroups():
    with cgroup("one") as (name, enter):
        db = profile("-e", watchpoint(), "--all-cgroups", *enter, exact(), 30)
    assert db.rows("SELECT cgroup, count(*) FROM samples GROUP BY 1") == [(f"/{name}", 30)]
