"""What the end-to-end tests share: running the programs, building workloads, and skips."""

import fcntl
import functools
import hashlib
import os
import re
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
WORKLOADS = ROOT / "tests" / "workloads"
REC, PERF2SQL, RECFILE, PERFQ = (BUILD / "bin" / p for p in ("rec", "perf2sql", "recfile", "perfq"))

# Only a hang takes this long.
TIMEOUT = 600
CPUS = len(os.sched_getaffinity(0))
CAP_IPC_LOCK = 14
# What rec gives an event of which each occurrence is a sample.
LARGEST_USUAL_RING_KIB = 2048

x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="it needs x86-64")


def run(*command, status=0, **options):
    """Run a command and return its result, having checked its exit status (None: any)."""
    if options.setdefault("text", True):
        options.setdefault("errors", "backslashreplace")
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("timeout", TIMEOUT)
    result = subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


@contextmanager
def locked(folder):
    """Tests run in several processes, of which one at a time may build in a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def run_make(*arguments, wrapper=(), **options):
    """Run make in the checkout, for the build under test."""
    with locked(BUILD):
        return run(*wrapper, "make", "-C", ROOT, f"-j{CPUS}",
                   f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments, timeout=3 * TIMEOUT,
                   **options)


@functools.cache
def make(target):
    """Bring a file under the build folder up to date, such as "tsan/bin/rec", and return it."""
    run_make(os.path.relpath(BUILD / target, ROOT))
    return BUILD / target


def workload(source, *flags, compiler="gcc"):
    """Compile tests/workloads/SOURCE, with frame pointers unless flags say otherwise.

    The program is shared between tests: copy it before changing it.
    """
    need(compiler)
    path = WORKLOADS / source
    key = hashlib.sha256(repr((path.read_bytes(), flags, compiler)).encode()).hexdigest()[:12]
    program = BUILD / "workloads" / key / path.stem
    with locked(program.parent):
        if not program.exists():
            run(compiler, "-D_GNU_SOURCE", "-O2", "-g", "-fno-omit-frame-pointer",
                "-fno-optimize-sibling-calls", "-pthread", path, "-o", program, *flags)
    return program


class Database:
    """A converted recording. `messages` is what the converter printed."""

    def __init__(self, path, messages=""):
        self.path = Path(path).resolve()
        self.messages = messages

    def rows(self, query, *parameters):
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(query, parameters).fetchall()

    def column(self, query, *parameters):
        return [row[0] for row in self.rows(query, *parameters)]

    def value(self, query, *parameters):
        (row,) = self.rows(query, *parameters)
        return row[0]


def convert(*arguments, output="perf.db"):
    return Database(output, run(PERF2SQL, *arguments, "-o", output).stderr)


def profile(*arguments, output="perf.db"):
    """Record with these arguments to rec, and convert."""
    need_recording()
    run(REC, "-o", "perf.rec", *arguments)
    return convert("perf.rec", output=output)


def files():
    """The contents of the test's folder, to compare before and after."""
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_uprobes():
    need_root("set probes")
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobe PMU")


def need_root(reason):
    if os.geteuid() != 0:
        pytest.skip(f"only root can {reason}")


@functools.cache
def refusal_of(kind):
    return run(workload("can_open.c"), kind, status=None).stdout.strip()


def need_recording(kind="user"):
    """Skip unless the kernel lets this user sample: "user", "kernel" or "system" (CPU-wide).

    It asks the kernel and not rec, so that a broken rec fails tests instead of skipping them.
    """
    if refusal_of(kind):
        pytest.skip(f"the kernel refuses {kind} sampling: {refusal_of(kind)}")
    ring_memory.reserve(LARGEST_USUAL_RING_KIB)


def bpf_refusal():
    return refusal_of("bpf") or ("" if Path("/sys/kernel/btf/vmlinux").exists() else "no BTF")


def need_bpf():
    if bpf_refusal():
        pytest.skip(f"the kernel refuses BPF: {bpf_refusal()}")


def without_bpf(*command):
    """The command, wrapped so that it may not use BPF."""
    return ["setpriv", "--bounding-set=-bpf,-sys_admin", *command] if os.geteuid() == 0 else command


def kernel_setting(name):
    return int(Path("/proc/sys/kernel", name).read_text())


class RingMemory:
    """Rings are locked memory. A process may have `ulimit -l` of it, and beyond that, what its
    user's other processes have left of an allowance. A test that needs the allowance waits until
    no other is recording.
    """

    def __init__(self):
        self.turn, self.has_allowance = None, False

    @staticmethod
    def own_kib():
        """For each CPU."""
        limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
        rights = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
        if (limit == resource.RLIM_INFINITY or rights >> CAP_IPC_LOCK & 1
                or kernel_setting("perf_event_paranoid") < 0):
            return float("inf")
        return limit // 1024 // os.cpu_count()

    def reserve(self, kib):
        """Until the test ends. Returns whether rec can have a ring of that size on each CPU."""
        # Each has a smaller one for sideband beside it, and both have a page of their own.
        shortfall = kib + max(kib // 4, 128) + os.sysconf("SC_PAGESIZE") // 512 - self.own_kib()
        self.has_allowance |= shortfall > 0
        self.turn = self.turn or os.open(BUILD / "bin", os.O_RDONLY)
        fcntl.flock(self.turn, fcntl.LOCK_EX if self.has_allowance else fcntl.LOCK_SH)
        return shortfall <= kernel_setting("perf_event_mlock_kb")

    def release(self):
        if self.turn:
            os.close(self.turn)
        self.turn, self.has_allowance = None, False


ring_memory = RingMemory()


def need_rings(kib):
    if not ring_memory.reserve(kib):
        pytest.skip(f"`ulimit -l` is too low for a ring of {kib} KiB on each CPU")


def with_tracefs(*command):
    """The command, wrapped to run in a private mount namespace that has tracefs."""
    need_root("mount tracefs")
    wrapper = ["unshare", "-m", "sh", "-c",
               't=/sys/kernel/tracing; { test -d $t/events || mount -t tracefs none $t; }'
               ' && exec "$@"', "sh"]
    probe = run(*wrapper, "true", status=None)
    if probe.returncode:
        pytest.skip(f"cannot mount tracefs: {probe.stderr.strip()}")
    return [*wrapper, *command]
