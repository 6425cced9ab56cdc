"""off_cpu, wakeups and syscalls: crafted cases with exact times, then the running kernel."""

import platform
import re
from pathlib import Path

import craft
import pytest
from craft import PerfData
from harness import convert, need_recording, profile, run, workload
from machines import dry_run, server
from traces import EITHER_RECORDER, Calls, switching, trace

WAKE = [("char comm[16]", 8, 16, 1), ("pid_t pid", 24, 4, 1), ("int target_cpu", 28, 4, 1)]
SWITCH = [("pid_t prev_pid", 8, 4, 1), ("pid_t next_pid", 12, 4, 1), ("long prev_state", 16, 8, 1)]


# Off-CPU time

def intervals(data):
    return convert(data.write()).rows(
        "SELECT tid, start_ns, duration_ns, preempted, status FROM off_cpu ORDER BY start_ns")


def test_an_interval_has_the_stack_and_name_with_which_the_thread_left():
    data = switching()
    data.sample(99, pid=7, ip=0x10, cpu=1, callchain=[0x10, 0x20])
    data.switch(100, 7, out=True, cpu=1, other=(9, 9))
    data.comm(150, 7, "renamed")
    data.switch(350, 7, cpu=0, other=(0, 0))
    data.switch(400, 7, out=True, preempted=True)
    data.switch(410, 7)
    db = convert(data.write())
    sample, stack, thread = db.rows("SELECT id, stack_id, thread_id FROM samples")[0]
    assert db.rows("SELECT thread_id, comm, start_ns, duration_ns, preempted, stack_id, sample_id,"
                   " cpu, next_tid, status FROM off_cpu ORDER BY start_ns") == [
        (thread, "app", 100, 250, 0, stack, sample, 1, 9, "complete"),
        (thread, "renamed", 400, 10, 1, None, None, 0, None, "complete")]


def test_idle_and_exited_threads_have_no_intervals_and_a_sleeper_is_cut_at_the_end():
    data = switching()
    data.comm(1, 8, "dying")
    data.switch(10, 0, out=True, other=(7, 7))
    data.switch(20, 7, out=True, other=(0, 0))
    data.switch(20, 0, other=(7, 7))
    data.exit(30, 8)
    data.switch(31, 8, out=True, other=(0, 0))
    data.sample(500, pid=9)
    assert intervals(data) == [(7, 20, 480, 0, "unfinished")]


def test_lost_records_make_an_interval_uncertain_or_absent():
    data = switching()
    data.switch(10, 7, out=True)
    data.lost(20, 2)
    data.switch(30, 7)
    data.switch(40, 7, out=True)
    data.lost(50, 1)
    data.switch(60, 7, out=True)
    data.switch(70, 7)
    assert intervals(data) == [(7, 10, 20, 0, "uncertain"), (7, 60, 10, 0, "complete")]
    assert convert("perf.data").value(
        "SELECT count FROM problems WHERE kind = 'unpaired_switch'") == 1


def test_an_interval_is_uncertain_while_another_cpu_drops_records():
    data = switching()
    data.switch(10, 7, out=True, cpu=1)
    data.switch(15, 7, cpu=1)
    data.sample(20, pid=8, cpu=0)
    data.switch(30, 7, out=True, cpu=1)
    data.switch(40, 7, cpu=1)
    data.lost(50, 2, cpu=0)
    data.switch(60, 7, out=True, cpu=1)
    data.switch(70, 7, cpu=1)
    assert [row[-1] for row in intervals(data)] == ["complete", "uncertain", "complete"]


def test_an_interval_is_uncertain_before_the_oldest_record_of_an_overwritten_ring():
    data = PerfData()
    data.event(context_switch=1, write_backward=1)
    for start, cpu in (10, 1), (30, 0), (50, 1):
        data.switch(start, 7, out=True, cpu=cpu)
        data.switch(start + 5, 7, cpu=cpu)
    assert [row[-1] for row in intervals(data)] == ["uncertain", "complete", "complete"]


def test_switch_records_of_two_events_count_once():
    data = switching()
    second = data.event("cycles", context_switch=1)
    for time, out in (10, True), (30, False):
        data.switch(time, 7, out=out)
        data.switch(time + 1, 7, out=out, event=second)
    assert intervals(data) == [(7, 10, 20, 0, "complete")]


def test_sched_switch_without_a_format_gives_stacks_as_simpleperf_records_it():
    data = PerfData()
    data.event("sched:sched_switch", craft.CALLCHAIN, type=2, config=99, context_switch=1)
    data.sample(9, pid=7, callchain=[0x1000, 0x2000])
    data.switch(10, 7, out=True)
    data.switch(30, 7)
    assert convert(data.write()).rows("SELECT duration_ns, sample_id FROM off_cpu") == [(20, 1)]


def test_live_off_cpu():
    need_recording("kernel")
    db = profile("--off-cpu", "--call-graph", "dwarf", workload("syscalls.c"), 10)
    naps = db.rows("SELECT duration_ns FROM off_cpu JOIN stack_functions USING (stack_id)"
                   " WHERE function = 'nap' AND NOT preempted AND status = 'complete'")
    # A virtual CPU that is held up can find a nap over before it began.
    assert 8 <= len(naps) <= 10
    assert 15e6 < sum(ns for ns, in naps) < db.value("SELECT end_ns - start_ns FROM recordings")


@pytest.mark.parametrize("events, sampled", [
    ("mem:0x1000", ["mem:0x1000", "cycles"]), ("faults", ["faults", "cycles"]),
    ("task-clock", ["task-clock"]), ("instructions", ["instructions"]), ("dummy", ["dummy"])])
def test_off_cpu_samples_the_cpu_unless_an_event_does(events, sampled):
    planned = dry_run("--off-cpu", "-e", events, "true", sysfs=server())
    assert [event["name"] for event in planned] == [*sampled, "context-switches"]


def test_a_period_for_tracepoints_is_not_the_cpus():
    db, _ = trace("rec", "--off-cpu", "-c", 1, "-e", "sched:sched_switch", workload("spin.c"), 100)
    assert 30 < db.value("SELECT count(*) FROM samples WHERE function = 'hot'"
                         " AND event GLOB 'c[py][uc]*'") < 1000


def test_live_off_cpu_from_perf_with_sched_switch():
    db, printed = trace("perf", "-g", "-e", "sched:sched_switch", "--switch-events",
                        workload("pingpong.c"), 15)
    assert db.value(
        "SELECT count(*) FROM off_cpu o JOIN tp_sched_sched_switch t USING (sample_id)"
        " WHERE o.tid = ? AND t.prev_state = 1 AND NOT preempted", int(printed.split()[1])) == 15


# Wakeups

class Scheduler(PerfData):
    def __init__(self, *names, **attr):
        super().__init__()
        self.named = {name: self.tracepoint(f"sched:{name}", 10 + i,
                                            SWITCH if name == "sched_switch" else WAKE, **attr)
                      for i, name in enumerate(names)}
        self.comm(1, 7, "waker")
        self.comm(1, 8, "sleeper")

    def wake(self, time, name="sched_waking", waker=7, woken=8, outside=0):
        event = self.named[name]
        self.sample(time, pid=waker, event=event, raw=self.payload(
            event, waker + outside, "16sii", b"sleeper", woken + outside, 3))

    def sched_switch(self, time, prev, next, state=1):
        event = self.named["sched_switch"]
        self.sample(time, pid=prev, event=event,
                    raw=self.payload(event, prev, "iiq", prev, next, state))

    def delays(self):
        return convert(self.write()).rows("SELECT time_ns, delay_ns FROM wakeups ORDER BY 1")


def test_a_wakeup_counts_once_and_ends_when_the_thread_runs():
    data = Scheduler("sched_wakeup", "sched_waking", "sched_switch")
    data.wake(100)
    data.wake(105, "sched_wakeup", waker=0)
    data.sched_switch(140, 0, 8)
    db = convert(data.write())
    threads = dict(db.rows("SELECT tid, id FROM threads"))
    assert db.rows("SELECT time_ns, waker_thread_id, waker_tid, waker_comm, thread_id, tid, comm,"
                   " target_cpu, delay_ns FROM wakeups") == [
        (100, threads[7], 7, "waker", threads[8], 8, "sleeper", 3, 40)]


def test_a_delay_that_cannot_be_known_is_null():
    data = Scheduler("sched_waking", "sched_switch")
    data.wake(100)  # It had not yet gone to sleep, and ran on until it was preempted.
    data.sched_switch(110, 8, 7, state=256)
    data.sched_switch(120, 7, 8)
    data.wake(200)  # It was on its way out.
    data.sched_switch(201, 8, 0)
    data.sched_switch(210, 0, 8)
    data.wake(300)
    data.lost(305, 9)
    data.sched_switch(310, 0, 8)
    data.wake(400)
    assert data.delays() == [(100, None), (200, 10), (300, None), (400, None)]


def test_a_wakeup_given_to_both_threads_counters_counts_once():
    data = Scheduler("sched_waking", enable_on_exec=1, context_switch=1)
    for time in 100, 200:
        data.wake(time)
        data.wake(time + 1)
        data.switch(time + 30, 8)
    assert data.delays() == [(100, 30), (200, 30)]


def test_two_wakeups_with_a_loss_between_them_count_twice():
    data = Scheduler("sched_waking", enable_on_exec=1, context_switch=1)
    data.switch(90, 7, cpu=1)
    data.wake(100)
    data.wake(101)
    data.switch(102, 9, cpu=1)
    data.wake(103)
    data.wake(104)
    data.switch(130, 8)
    data.lost(900, 1, cpu=1)
    assert data.delays() == [(100, None), (103, 27)]


def test_tids_are_matched_across_a_pid_namespace():
    data = Scheduler("sched_waking", context_switch=1)
    data.wake(50, waker=8, woken=7, outside=1000)
    data.wake(100, outside=1000)
    data.switch(125, 8)
    data.wake(200, woken=-992, outside=1000)  # Global tid 8 is some other thread.
    data.switch(225, 8)
    assert convert(data.write()).rows(
        "SELECT time_ns, tid, thread_id NOT NULL, delay_ns FROM wakeups ORDER BY 1") == [
        (50, 7, 1, None), (100, 8, 1, 25), (200, 8, 0, None)]


@pytest.mark.parametrize("recorder, wrapper", [
    ("rec", ()), ("perf", ()), ("rec", ("unshare", "-pf", "--mount-proc"))],
    ids=["rec", "perf", "rec in a pid namespace"])
def test_live_wakeups(recorder, wrapper):
    db, printed = trace(recorder, "-e", "sched:sched_waking", "-e", "sched:sched_switch",
                        "--switch-events", workload("pingpong.c"), 15, wrapper=wrapper)
    waker, sleeper = map(int, printed.split())
    rows = db.rows(
        "SELECT w.tid, w.delay_ns > 0 FROM wakeups w WHERE waker_tid = ? AND comm = 'sleeper'"
        " AND EXISTS (SELECT 1 FROM off_cpu o WHERE o.thread_id = w.thread_id AND NOT preempted"
        "  AND abs(o.start_ns + o.duration_ns - w.time_ns - w.delay_ns) < o.duration_ns)"
        " AND (SELECT prev_state FROM tp_sched_sched_switch t JOIN samples s ON s.id = t.sample_id"
        "  WHERE s.thread_id = w.thread_id AND s.id < w.sample_id ORDER BY s.id DESC) = 1", waker)
    assert rows == [(sleeper, 1)] * 15


# System calls

def test_calls_pair_up_within_a_thread():
    data = Calls()
    data.enter(10, 0)
    data.enter(11, 257, pid=8)
    data.leave(15, 257, -2, pid=8)
    data.leave(40, 0, 512)
    data.enter(50, 7)
    data.leave(60, 7, -516)
    data.enter(70, 9999)
    data.leave(71, 9999, -38)
    assert data.calls("tid, number, name, duration_ns, result, error") == [
        (7, 0, "read", 30, 512, None), (8, 257, "openat", 4, -2, "ENOENT"),
        (7, 7, "poll", 10, -516, "ERESTART_RESTARTBLOCK"), (7, 9999, None, 1, -38, "ENOSYS")]


def test_calls_with_odd_or_missing_ends():
    data = Calls()
    data.comm(1, 7, "sh")
    data.leave(5, 56)
    data.enter(10, 15)
    data.leave(12, -1, 4)
    data.enter(20, 322)
    data.comm(21, 7, "app", exec=True)
    data.leave(25, 59)
    data.enter(30, 1)
    data.lost(35, 2)
    data.leave(40, 1, 8)
    data.enter(50, 231)
    data.exit(51, 7)
    data.fork(60, 7, 1)
    data.leave(61, 56)
    assert data.calls() == [
        ("clone", None, None, 0), ("rt_sigreturn", 10, 2, 4), ("execveat", 20, 5, 0),
        ("write", 30, None, None), ("write", None, None, 8), ("exit_group", 50, None, None),
        ("clone", None, None, 0)]


def test_a_loss_parts_two_ends_though_it_is_stamped_after_the_record_that_it_precedes():
    data = Calls()
    data.enter(10, 0)
    data.lost(21, 2, event=data.exits, pid=7)
    data.leave(20, 0, 5)
    data.enter(30, 0)
    data.lost(41, 1, event=data.entries, pid=7)
    data.enter(40, 0)
    data.leave(45, 0, 6)
    assert data.calls("start_ns, duration_ns, result") == [
        (10, None, None), (None, None, 5), (30, None, None), (40, 5, 6)]


def test_a_loss_parts_two_ends_though_it_is_announced_after_the_thread_has_moved():
    data = Calls()
    data.enter(10, 0, cpu=0)
    data.leave(20, 0, 5, cpu=1)
    data.enter(30, 0, cpu=1)
    data.leave(35, 0, 6, cpu=1)
    data.lost(900, 2, cpu=0)
    assert data.calls("start_ns, duration_ns, result") == [
        (10, None, None), (None, None, 5), (30, 5, 6)]


@pytest.mark.parametrize("folder", [".", "absent"])
def test_a_loss_parts_two_ends_though_many_calls_come_before_its_report(folder, monkeypatch):
    monkeypatch.setenv("TMPDIR", folder)
    data = Calls()
    data.enter(10, 0, cpu=0)
    data.leave(20, 0, 5, cpu=1)
    times = range(100, 200_000, 10)
    for time in times:
        data.enter(time, 0, cpu=1)
        data.leave(time + 3, 0, time, cpu=1)
    data.lost(300_000, 2, cpu=0)
    assert data.calls("start_ns, duration_ns, result") == [
        (10, None, None), (None, None, 5), *((time, 3, time) for time in times)]


@pytest.mark.parametrize("arch, vdso, name", [
    ("x86_64", 0x7fff00000000, "stat"), ("x86_64", 0xf7000000, "write"),
    ("i686", 0xb7000000, "write"), ("aarch64", 0xffff00000000, "io_getevents"),
    ("aarch64", 0xf7000000, "write"), ("armv7l", 0xb7000000, "write"),
    ("mips64", 0x7fff00000000, None)])
def test_names_follow_the_architecture_and_the_process(arch, vdso, name):
    data = Calls(arch=arch)
    data.mmap(1, 7, vdso, 0x1000, "[vdso]")
    data.enter(10, 4)
    data.leave(11, 4)
    assert data.calls("name") == [(name,)]


@pytest.mark.parametrize("arch, triplet, defines", [
    ("x86_64", "x86_64-linux-gnu", []), ("i686", "i686-linux-gnu", ["-D__i386__"]),
    ("aarch64", "aarch64-linux-gnu", []), ("s390x", "s390x-linux-gnu", ["-D__s390x__"]),
    ("armv7l", "arm-linux-gnueabihf", ["-D__ARM_EABI__"]),
    ("ppc64le", "powerpc64le-linux-gnu", ["-D__powerpc64__"]),
    ("riscv64", "riscv64-linux-gnu", ["-D__LP64__", "-D__SIZEOF_POINTER__=8"])])
def test_names_agree_with_the_kernels_headers(arch, triplet, defines):
    folders = [folder for folder in (f"/usr/{triplet}/include", f"/usr/include/{triplet}")
               if Path(folder, "asm/unistd.h").exists()]
    if not folders:
        pytest.skip(f"the kernel headers for {triplet} are not installed")
    cpp = ["gcc", "-E", "-P", "-undef", "-nostdinc", f"-I{folders[0]}", "-I/usr/include", *defines,
           "-include", "asm/unistd.h", "-"]
    names = re.findall(r"#define __NR_([a-z_0-9]+) ", run(*cpp, "-dM", input="").stdout)
    expanded = run(*cpp, input="".join(f'"{name}" __NR_{name}\n' for name in names)).stdout
    expected = {(sum(map(int, re.findall(r"\d+", terms))), name)
                for name, terms in re.findall(r'"(\w+)" (.*)', expanded)}

    data = Calls(arch=arch)
    for number in range(512):
        data.enter(1 + number, number)
    named = {row for row in data.calls("number, name") if row[1]}
    # Up to this number, all headers since Linux 6.1 agree but for calls that were added later.
    shared = {number for number, _ in expected if number <= 450} & {number for number, _ in named}
    assert len(shared) > 300
    assert {row for row in named if row[0] in shared} <= expected


def test_sampled_or_one_sided_tracepoints_give_no_calls():
    data = Calls()
    data.exits.attr["period"] = 100
    data.enter(10, 0)
    data.leave(20, 0)
    assert data.calls() == []


@EITHER_RECORDER
@pytest.mark.parametrize("events", ["raw_syscalls:*", "syscalls:sys_*_write,syscalls:sys_*_chdir",
                                    "raw_syscalls:*,syscalls:sys_*_write"])
def test_live_calls(recorder, events):
    db, _ = trace(recorder, "-e", events, workload("syscalls.c"), 5)
    assert db.rows("SELECT name, result, error, duration_ns > 0 FROM syscalls"
                   " WHERE name IN ('write', 'chdir') ORDER BY start_ns") == [
        *(("write", size, None, 1) for size in range(1, 6)), ("chdir", -2, "ENOENT", 1)]


def test_live_calls_of_a_32_bit_program():
    if platform.machine() != "x86_64":
        pytest.skip("this is not an x86-64 machine")
    program = workload("syscalls.c", "-static", compiler="i686-linux-gnu-gcc")
    try:
        run(program, 1)
    except OSError:
        pytest.skip("the kernel does not run 32-bit programs")
    db, _ = trace("rec", "-e", "raw_syscalls:*", program, 3)
    assert db.rows("SELECT number, result FROM syscalls WHERE name = 'write'") == [
        (4, 1), (4, 2), (4, 3)]
