"""Records on Debian's own kernels, in QEMU, with the static rec, and converts on this machine.

The arm64 guest has an emulated PMU, so it is also where hardware events meet a kernel's driver.
A second one signs return addresses, and has SVE.
"""

import bisect
import re
import shutil

import pytest
from binaries import holds, share
from guests import MACHINES, boot, debian_files, prepare, release_of
from harness import RECFILE, convert, run, workload
from pythons import APP, is_true_to_app, names, natives_between, stacks, within
from pythons import share as share_of_samples

NO_FRAME_POINTERS = "-fomit-frame-pointer"
PROGRAMS = {
    "spin.c": [], "syscalls.c": [], "pingpong.c": [], "exact.c": [], "symbols/leaf.c": [],
    "server.c": [],
    "symbols/stacks.c": [NO_FRAME_POINTERS, "-fno-ipa-cp", "-fno-ipa-sra"],
}
SECRET = b"hunter2!"


def add_python(arch, root):
    folder = debian_files(arch, f"{arch}-python", "usr/bin/python3.11", "python3.11-minimal",
                          "libpython3.11-minimal", "libc6", "libexpat1", "zlib1g")
    shutil.copytree(folder, root, symlinks=True, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("gconv", "share", "lib-dynload"))
    shutil.copy(APP, root)


@pytest.fixture(scope="module", params=MACHINES)
def guest(request, tmp_path_factory):
    """A folder with the guest's files in root/, and what it recorded in out/."""
    machine = MACHINES[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    root = prepare(machine, folder, "old_kernel.sh")
    add_python(machine["arch"], root)
    programs = dict(PROGRAMS)
    if request.param == "arm64-sve":
        programs["symbols/vectors.c"] = [NO_FRAME_POINTERS, "-march=armv8.3-a+sve"]
    for source, flags in programs.items():
        shutil.copy(workload(source, "-static", *machine["flags"], *flags,
                             compiler=machine["compiler"]), root)
    boot(machine, folder)
    return folder


def recorded(guest, name):
    db = convert("--strict", "--symfs", guest / "root", guest / "out" / name,
                 output=guest / f"{name}.db")
    assert db.value("SELECT kernel FROM recordings") == release_of(guest)
    return db


def test_user_names(guest):
    db = recorded(guest, "spin.rec")
    assert db.value("SELECT function FROM profile ORDER BY self_samples DESC LIMIT 1") == "hot"
    assert db.column("SELECT DISTINCT caller FROM calls WHERE callee = 'hot'") == ["main"]
    assert "unannounced_thread" not in db.column("SELECT kind FROM problems")


def test_kernel_names_are_the_guests(guest):
    names = {}
    for line in (guest / "out/kallsyms").read_text().splitlines():
        address, _, name = line.split()[:3]
        names.setdefault(int(address, 16), set()).add(name)
    starts = sorted(names)

    db = recorded(guest, "zero.rec")
    samples = db.rows("SELECT ip, symbol FROM samples WHERE mode = 'kernel'")
    assert len(samples) > 100
    assert [(ip, symbol) for ip, symbol in samples
            if symbol not in names[starts[bisect.bisect(starts, ip % 2**64) - 1]]] == []
    assert db.column("SELECT caller FROM calls WHERE callee = 'vfs_read'"
                     " ORDER BY samples DESC LIMIT 1") == ["ksys_read"]
    assert db.value("SELECT total_percent FROM profile WHERE function = 'vfs_read'") > 50


def test_tracepoints_use_the_guests_formats(guest):
    db = recorded(guest, "calls.rec")
    assert db.column("SELECT result FROM syscalls WHERE name = 'write' ORDER BY start_ns") == list(
        range(1, 11))
    assert db.value("SELECT count(*) FROM off_cpu JOIN stack_functions USING (stack_id)"
                    " WHERE function = 'do_nanosleep'") > 0


def test_each_wakeup_counts_once(guest):
    waker, sleeper = map(int, (guest / "out/tids").read_text().split())
    assert recorded(guest, "wakeups.rec").rows(
        "SELECT count(*), count(delay_ns) FROM wakeups WHERE waker_tid = ? AND tid = ?"
        " AND comm = 'sleeper'", waker, sleeper) == [(10, 10)]


def test_counts(guest):
    assert recorded(guest, "stat.rec").value(
        "SELECT sum(estimate) FROM counts WHERE event = 'task-clock'") > 90e6


def test_spans_locks_paths_and_command_lines(guest):
    db = recorded(guest, "spans.rec")
    assert db.rows("SELECT arg1, result, off_cpu_ns > 9e7 FROM spans") == [
        (i, -1 if i % 2 else i, i == 100) for i in range(1, 101)]
    assert db.rows("SELECT span_id, function FROM lock_waits JOIN stack_functions f"
                   " ON f.stack_id = waker_stack_id WHERE name = 'cache_lock'"
                   " AND function = 'flush_cache'") == [(100, "flush_cache")]
    assert db.column("SELECT path FROM syscalls WHERE name = 'write'") == ["/out/log"]
    assert db.value("SELECT argv FROM processes WHERE comm = 'server'") == '["/server","100"]'


def test_probes_follow_threads_and_children(guest):
    assert recorded(guest, "kprobe.rec").rows("SELECT name, samples FROM events ORDER BY id") == [
        ("kprobe:write_null", 90), ("kretprobe:write_null", 90)]
    assert recorded(guest, "uprobe.rec").rows(
        "SELECT symbol, count(*) FROM samples GROUP BY 1, tid, event") == [("step", 30)] * 6


def test_the_function_tracer(guest):
    assert recorded(guest, "function.rec").value(
        "SELECT count(*) FROM tp_ftrace_function") == 60


def test_leader_sampling_falls_back_to_what_the_kernel_has(guest):
    db = recorded(guest, "group.rec")
    assert db.value("SELECT sum(delta) FROM sample_counts WHERE event = 'cpu-clock'") > 80e6
    version = tuple(map(int, re.findall(r"\d+", release_of(guest))[:2]))
    assert db.value("SELECT count(*) FROM problems WHERE kind = 'old_kernel'") == (
        version < (6, 12))


def test_stack_copies_unwind(guest):
    db = recorded(guest, "dwarf.rec")
    assert db.column("SELECT DISTINCT caller FROM calls WHERE callee = 'hot'") == ["main"]
    assert db.column("SELECT DISTINCT status FROM samples JOIN stacks k ON k.id = stack_id"
                     " WHERE symbol = 'hot'") == ["complete"]


def test_cycles_are_sampled_where_there_is_a_pmu(guest):
    assert recorded(guest, "spin.rec").column("SELECT DISTINCT event FROM samples") == [
        "cycles" if release_of(guest).endswith("arm64") else "cpu-clock"]


def test_hardware_events_are_counted_and_take_turns(guest):
    db = recorded(guest, "hardware.rec")
    rows = db.rows("SELECT estimate, running_ns, enabled_ns FROM counts")
    if release_of(guest).endswith("amd64"):
        assert [row[0] for row in rows] == [None] * 10
        return

    # QEMU runs an instruction a nanosecond, on a 1 GHz clock, and has seven counters.
    assert len(rows) == 10
    for estimate, running, enabled in rows:
        assert 0 < running < enabled and estimate == pytest.approx(enabled, rel=0.02)
    assert db.value("SELECT value FROM metrics WHERE metric = 'ipc'") == pytest.approx(1, rel=0.02)


def test_the_recorder_is_small(guest):
    assert (guest / "root/rec").stat().st_size < 2_500_000


def stacks_of(db, where="mode = 'user'"):
    """The status and the real functions of each sample."""
    found = {}
    for sample, status, name in db.rows(
            "SELECT s.id, status, f.function FROM samples s JOIN stacks k ON k.id = s.stack_id"
            f" JOIN stack_frames f USING (stack_id) WHERE NOT inlined AND {where}"
            " ORDER BY s.id, f.depth"):
        found.setdefault(sample, (status, []))[1].append(name)
    return found.values()


def whole_share(db, *functions):
    return share(stacks_of(db), lambda each: each[0] == "complete" and holds(each[1], *functions))


@pytest.mark.parametrize("kind, functions", [
    ("signal", ["hot", "handler", "interrupted", "main", "_start"]),
    ("clock", ["read_clock", "main", "_start"]), ("thread", ["hot", "worker"]),
    ("realigned", ["hot", "realigned", "main", "_start"]),
    ("big", ["hot", "big", "main", "_start"])])
def test_default_stacks_are_whole_without_frame_pointers(guest, kind, functions):
    assert whole_share(recorded(guest, f"{kind}.rec"), *functions) >= 0.95


def test_the_arm64_vdso_has_its_caller_though_it_has_no_rules(guest):
    if not release_of(guest).endswith("arm64"):
        pytest.skip("x86's vDSO has rules")
    for name in "clock.rec", "clock-fp.rec":
        assert share(stacks_of(recorded(guest, name), "symbol = '__kernel_clock_gettime'"),
                     lambda each: each[1][1:3] == ["__clock_gettime", "read_clock"]) == 1


def test_a_leafs_caller_is_in_the_link_register_or_behind_a_gap(guest):
    stacks = stacks_of(recorded(guest, "leaf.rec"), "symbol = 'leaf'")
    status, start = (("complete", ["leaf", "framed", "outer", "main"])
                     if release_of(guest).endswith("arm64") else ("gap", ["leaf", "outer", "main"]))
    assert share(stacks, lambda each: each[1][:len(start)] == start) == 1
    assert share(stacks, lambda each: each[0] == status) == 1


def vectors(guest, name):
    """Its database, and all that the recording holds, with no compression."""
    if not (guest / "root/vectors").exists():
        pytest.skip("this guest has no SVE")
    return recorded(guest, name), run(RECFILE, "convert", guest / "out" / name, "--to", "perf",
                                      "-o", "-", text=False).stdout


def test_signed_and_scalable_frames_are_whole_and_only_a_full_copy_holds_secrets(guest):
    for name, keeps_secrets in ("vectors.rec", False), ("vectors-dwarf.rec", True):
        db, contents = vectors(guest, name)
        assert whole_share(db, "hot", "framed", "scalable", "main", "_start") >= 0.95
        assert (SECRET in contents) == keeps_secrets


@pytest.mark.parametrize("mode", ["pruned", "fp"])
def test_python_frames_lie_among_the_native_ones(guest, mode):
    """Only arm64's Python keeps frame pointers."""
    found = within(stacks(recorded(guest, f"python-{mode}.rec")), "kinds")
    assert found.total() > 300 and share_of_samples(found, is_true_to_app) > 0.99
    if mode == "pruned" or "arm64" in guest.name:
        assert share_of_samples(within(found, "rank"), lambda stack: (
            len(natives_between(stack, "kinds", "rank")) > 2
            and "Py_BytesMain" in [frame.name for frame in stack[:5]])) > 0.9


def test_python_frames_of_waits_and_system_calls(guest):
    db = recorded(guest, "python-waits.rec")
    for event in "context-switches", "raw_syscalls:sys_enter":
        assert [names(stack) for stack in within(stacks(db, f"event = '{event}'"), "nap")
                .elements()][:5] == [["<module>", "naps", "nap"]] * 5
