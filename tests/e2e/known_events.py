"""Events whose counts are known by construction, and what the tests of events need around them."""

import functools
import os
import platform
import re
import struct
from contextlib import contextmanager
from pathlib import Path

import pytest
from craft import ATTR_FIELDS, ATTR_FLAGS
from harness import need_recording, need_root, run, with_tracefs, workload

FIRST_ARGUMENT = {"x86_64": "di", "aarch64": "x0"}[platform.machine()]


def exact():
    return workload("exact.c", "-no-pie")


@functools.cache
def address_of(symbol):
    return int(re.search(rf"^(\w+) \w {symbol}$", run("nm", exact()).stdout, re.M)[1], 16)


def watchpoint(terms=None):
    """The event that happens once in each step of exact()."""
    need_recording("breakpoint")
    return f"mem:{address_of('watched'):#x}/8:w" + (f"/{terms}/u" if terms else ":u")


def touch(pages):
    return [workload("touch.c", "-no-pie"), pages]


def faults_in_touch(db, event):
    return db.value("SELECT count(*) FROM samples WHERE event = ? AND symbol = 'touch'", event)


def other_kernel(**settings):
    """An environment in which perf_event_open answers as tests/workloads/other_kernel.c says."""
    return os.environ | {"LD_PRELOAD": str(workload("other_kernel.c", "-shared", "-fPIC", "-ldl")),
                         **{name: str(value) for name, value in settings.items()}}


def need_pmu(name):
    if not Path("/sys/bus/event_source/devices", name).exists():
        pytest.skip(f"this kernel has no {name} PMU")


def need_cpus(*numbers):
    if not set(numbers) <= os.sched_getaffinity(0):
        pytest.skip(f"this takes CPUs {numbers}")


def attr_of(db, name=None):
    """The stored attr of the event with that name, or of the first."""
    data = db.column("SELECT attr FROM events WHERE name = coalesce(?, name) ORDER BY id", name)[0]
    attr = {field: struct.unpack_from(code, data.ljust(144, b"\0"), offset)[0]
            for field, (offset, code) in ATTR_FIELDS.items()}
    (flags,) = struct.unpack_from("Q", data, 40)
    attr.update({flag: flags >> bit & (3 if flag == "precise_ip" else 1)
                 for bit, flag in enumerate(ATTR_FLAGS)})
    return attr


def samples(db):
    return dict(db.rows("SELECT name, samples FROM events"))


def offset_of(program, function):
    listing = run("objdump", "-dF", f"--disassemble={function}", program).stdout
    return int(re.search(rf"<{function}> \(File Offset: (\w+)\)", listing)[1], 16)


@contextmanager
def kernel_return_probe(program, function):
    """The name of a tracepoint such as `perf probe` defines, which replaces return addresses."""
    def define(line):
        run(*with_tracefs("sh", "-c", 'echo "$0" >>/sys/kernel/tracing/uprobe_events', line))

    group = f"test{os.getpid()}"
    define(f"r:{group}/back {Path(program).resolve()}:{offset_of(program, function):#x}")
    try:
        yield f"{group}:back"
    finally:
        define(f"-:{group}/back")


def problems(db):
    return dict(db.rows("SELECT kind, group_concat(message, char(10)) FROM problems GROUP BY 1"))


@contextmanager
def cgroup(suffix):
    """A new cgroup: its name, and the words that run a command inside it."""
    need_root("make cgroups")
    need_recording("system")
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
    roots += [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    name = f"rec-test-{os.getpid()}-{suffix}"
    try:
        folder = Path(roots[0], name)
        folder.mkdir()
    except (IndexError, OSError) as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        yield name, ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(folder)]
    finally:
        folder.rmdir()
