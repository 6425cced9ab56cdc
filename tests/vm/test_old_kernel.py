"""Records on Debian's own kernels, in QEMU, with the static rec, and converts on this machine.

The arm64 guest has an emulated PMU, so it is also where hardware events meet a kernel's driver.
"""

import bisect
import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, convert, make, need, run, workload

MACHINES = {
    "amd64": {
        "recorder": "static/rec", "compiler": "gcc", "ports": "console=ttyS0 RESULTS=ttyS1",
        "qemu": ["qemu-system-x86_64", "-serial", "file:console", "-serial", "chardev:results"]},
    "arm64": {
        "recorder": "static-arm64/rec", "compiler": "aarch64-linux-gnu-gcc",
        "ports": "console=ttyAMA0 RESULTS=ttyS0",
        "qemu": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a57", "-icount", 0,
                 "-serial", "file:console", "-device", "pci-serial,chardev=results"]},
}


def debian_files(arch):
    """A folder with Debian's kernel and busybox, downloaded once and never installed."""
    folder = BUILD / "vm" / arch
    if not list(folder.glob("boot/vmlinuz-*")):
        depends = run("apt-cache", "depends", "linux-image-cloud-amd64", status=None).stdout
        found = re.search(r"Depends: (\S+)-amd64", depends)
        if not found:
            pytest.skip("apt does not know Debian's kernels")
        run(ROOT / "tests/packages/sysroot.sh", arch, folder, "busybox-static",
            f"{found[1]}-{arch}")
    return folder


def release_of(guest):
    return (guest / "kernel").resolve().name.removeprefix("vmlinuz-")


@pytest.fixture(scope="module", params=MACHINES)
def guest(request, tmp_path_factory):
    """A folder with the guest's files in root/, and what it recorded in out/."""
    machine = MACHINES[request.param]
    if platform.machine() != "x86_64":
        pytest.skip("the guests' programs are built on x86-64")
    need(machine["qemu"][0], machine["compiler"], "cpio", "apt-get")
    folder, debian = tmp_path_factory.mktemp(request.param), debian_files(request.param)
    (folder / "kernel").symlink_to(next(debian.glob("boot/vmlinuz-*")))
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(next(debian.glob("**/bin/busybox")), root / "bin")
    (root / "bin/sh").symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
    shutil.copy(make(machine["recorder"]), root)
    for source in "spin.c", "syscalls.c", "pingpong.c", "exact.c":
        shutil.copy(workload(source, "-static", compiler=machine["compiler"]), root)
    run("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=root)

    run(*machine["qemu"], "-accel", "tcg", "-m", 512, "-nodefaults", "-display", "none",
        "-no-reboot", "-kernel", "kernel", "-initrd", "initramfs",
        "-append", f"{machine['ports']} quiet panic=-1",
        "-chardev", "file,id=results,path=out.tar.gz", cwd=folder)
    print((folder / "console").read_text(errors="replace"))
    (folder / "out").mkdir()
    run("tar", "-xzf", "out.tar.gz", "-C", "out", cwd=folder)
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


def test_probes_follow_threads_and_children(guest):
    assert recorded(guest, "kprobe.rec").rows("SELECT name, samples FROM events ORDER BY id") == [
        ("kprobe:write_null", 90), ("kretprobe:write_null", 90)]
    assert recorded(guest, "uprobe.rec").rows(
        "SELECT symbol, count(*) FROM samples GROUP BY 1, tid") == [("step", 30)] * 3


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
    assert (guest / "root/rec").stat().st_size < 2_000_000
