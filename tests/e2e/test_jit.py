"""Names for code that was compiled at run time."""

import os
import random
import shutil
import struct
import time
from pathlib import Path

import pytest

import binaries
import craft
from binaries import frames, holds, names, problem_kinds, share, status
from harness import REC, WORKLOADS, convert, need, need_recording, profile, run, workload, x86_only

CODE = 0x7f0000000000
CLEAN = f"{CODE:x} 20 JS:*one a.js:1\n{CODE + 0x20:x} 20 void two(int, int)\n"
EVENT = ["-e", "cpu-clock:u"]
MONOTONIC = {"use_clockid": 1, "clockid": time.CLOCK_MONOTONIC}


def with_map(text):
    data = craft.PerfData()
    data.event("cycles")
    data.mmap(1, 7, CODE, 4096, "//anon", CODE)
    for offset in (0x10, 0x30, 0x50):
        data.sample(offset, 7, CODE + offset)
    data.write("perf.data")
    Path("perf-7.map").write_bytes(text.encode())
    return convert("perf.data", "--debug-dir", ".")


@pytest.mark.parametrize("text", [
    CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("7f", "0x7F").replace(" 20 ", " 0x20 "),
    "\n" + CLEAN.replace("\n", "\n\n"), CLEAN + CLEAN, CLEAN[:-1],
    CLEAN + f"{CODE + 0x40:x} 2", CLEAN + f"{CODE:x} 20 JS:*thr",
])
def test_maps_as_runtimes_write_them(text):
    db = with_map(text)
    assert names(db) == ["JS:one a.js:1", "void two(int, int)", None]
    assert set(names(db, "module")) == {"[jit]"} and "jit_ambiguous" not in problem_kinds(db)


def test_a_name_that_may_be_cut_short_is_marked():
    db = with_map(CLEAN[:-4])
    assert db.column("SELECT name FROM functions WHERE ambiguous") == ["void two(int, i"]
    assert "jit_name_cut" in problem_kinds(db)


def dump_record(kind, when, body):
    return struct.pack("<IIQ", kind, 16 + len(body), when) + body


def load(when, name, pid=7):
    """Eight bytes of code at CODE."""
    place = struct.pack("<II4Q", pid, pid, CODE, CODE, 8, when)
    return dump_record(0, when, place + name + b"\0" + bytes(8))


def with_dump(records, *fields, opened=0, mapped=1, **attr):
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, opened, 0)
    Path("jit-7.dump").write_bytes(header + b"".join(records))
    data = craft.PerfData()
    data.event("cycles", *fields, **attr)
    data.mmap(mapped, 7, 0x10000, 4096, "/gone/jit-7.dump")
    data.mmap(mapped + 1, 7, CODE, 4096, "//anon", CODE)
    return data


@pytest.mark.parametrize("clock, expected", [(MONOTONIC, [None, "one", "two"]),
                                             ({}, 3 * ["one or two"])])
def test_a_jitdumps_times_count_only_on_the_same_clock(clock, expected):
    data = with_dump([load(20, b"one"), load(40, b"two")], **clock)
    for when in (10, 30, 50):
        data.sample(when, 7, CODE + 4)
    data.write("perf.data")
    db = convert("perf.data", "--debug-dir", ".")
    assert names(db) == expected
    assert ("jit_ambiguous" in problem_kinds(db)) == (not clock)


def test_a_malformed_line_table_gives_no_file_or_line_and_is_counted():
    records = []
    for when, file in ((10, b"\x12Q\x03"), (20, b"a.js"), (30, b"Q\0\0\0\0\0\0\0\0\0ot.js")):
        table = struct.pack("<3Q2I", CODE, 1, CODE, 5, 0) + file + b"\0"
        records += [dump_record(2, when, table), load(when, b"one")]
    data = with_dump(records, **MONOTONIC)
    for when in (15, 25, 35):
        data.sample(when, 7, CODE + 4)
    db = convert(data.write(), "--debug-dir", ".")
    assert db.rows("SELECT function, file, line FROM samples ORDER BY id") == [
        ("one", None, None), ("one", "a.js", 5), ("one", None, None)]
    assert db.value("SELECT count FROM problems WHERE kind = 'jit_lines_damaged'") == 2


def test_code_that_overlaps_at_random_is_named_by_the_latest_load():
    rng, loads, records = random.Random(1), [], []
    for when in range(10, 3000, 10):
        start, size = rng.randrange(2048), rng.randrange(1, 700)
        loads.append((when, range(start, start + size)))
        place = struct.pack("<II4Q", 7, 7, CODE + start, CODE + start, size, when)
        records.append(dump_record(0, when, place + b"f%d\0" % when + bytes(size)))
    data, expected = with_dump(records, **MONOTONIC), []
    for when in range(5, 3000, 2):
        offset = rng.randrange(3000)
        data.sample(when, 7, CODE + offset)
        fits = [f"f{since}" for since, code in loads if since < when and offset in code]
        expected.append(fits[-1] if fits else None)
    assert names(convert(data.write(), "--debug-dir", ".")) == expected


def profile_mini_jit(form, plan, *options):
    need_recording()
    written = run(REC, *EVENT, *options, workload("symbols/mini_jit.c"), form, plan).stdout
    os.remove(written.strip())
    db = convert("perf.rec")
    return db, db.column("SELECT function FROM samples WHERE module = '[jit]' ORDER BY id")


@x86_only
def test_a_jitdump_splits_a_reused_address_by_time():
    db, found = profile_mini_jit("dump", "reuse")
    assert found == sorted(found) and 0.1 < share(found, lambda name: name == "one") < 0.4
    assert db.value("SELECT count(*) FROM functions WHERE ambiguous") == 0
    assert db.rows("SELECT name FROM modules WHERE symbol_status = 'missing'") == []


@x86_only
@pytest.mark.parametrize("form", ["map", "dump"])
def test_a_region_that_grows_keeps_its_names_and_unwinds(form):
    db, found = profile_mini_jit(form, "grow", "--call-graph", "dwarf")
    assert set(found) == {"one"} and status(db, "[jit]") == "ok"
    assert share(frames(db), lambda stack: holds(stack, "one", "run", "main", "_start")) > 0.9


@x86_only
def test_code_is_unwound_by_the_rules_that_its_jitdump_had_at_the_time():
    db, found = profile_mini_jit("dump", "bare", "--call-graph", "dwarf")
    for name in ("one", "two"):
        stacks = [stack for stack in frames(db) if stack[0] == name]
        assert share(stacks, lambda stack: stack[1:3] == ["run", "main"]) > 0.9
        assert share(stacks, lambda stack: stack[-1] == "_start") > 0.9


def unwinding(start=-40, size=8, index_size=0, augmentation=b"zR", rules=b""):
    """Rules for load(), by which the return address is 8 bytes above the stack pointer."""
    common = augmentation + b"\0\1\x78\x10\1\x1b\x0c\7\x10\x90\1"
    table = struct.pack("<IIB15s", 20, 0, 1, common)
    table += struct.pack("<IIiix7s", 20, 28, start, size, rules)
    return dump_record(4, 10, struct.pack("<3Q", len(table), index_size, 0) + table)


@pytest.mark.parametrize("records, by_rules", [
    ([unwinding()], True), ([], False), ([unwinding(), load(5, b"earlier")], False),
    ([unwinding(size=2)], False), ([unwinding(start=-42)], False), ([unwinding(start=-38)], False),
    ([unwinding(augmentation=b"zd")], False), ([unwinding(index_size=99)], False),
    ([unwinding(rules=b"\7\xff\xff\xff\x1f")], False),
], ids="sound none anothers short early late unreadable malformed register".split())
def test_the_frame_pointer_serves_where_a_jitdumps_rules_do_not(records, by_rules):
    data = with_dump([*records, load(10, b"one")], craft.REGS_USER | craft.STACK_USER,
                     sample_regs_user=0x1c0, sample_stack_user=64, **MONOTONIC)
    stack = struct.pack("<4Q", 0, CODE + 0x100, 0, CODE + 0x200)
    data.sample(20, 7, CODE + 4, regs_user=[0x7ffc0010, 0x7ffc0000, CODE + 4], stack=stack)
    (found,) = frames(convert(data.write(), "--debug-dir", "."), "f.address")
    assert found[1] == CODE + (0x100 if by_rules else 0x200)


def python_with_jitdump():
    home = Path(binaries.REAL_ENVIRONMENT.get("HOME", "/"))
    installed = sorted(home.glob(".pyenv/versions/3.*/bin/python3"))
    check = ("import sys, sysconfig; print(sys.version_info >= (3, 13)"
             " and sysconfig.get_config_var('PY_HAVE_PERF_TRAMPOLINE'))")
    for python in filter(None, [*map(shutil.which, ("python3", "python3.13")), *installed]):
        if run(python, "-c", check, status=None).stdout == "1\n":
            return python
    pytest.skip("no Python 3.13 or later is installed")


@pytest.mark.slow
def test_python_has_whole_stacks_with_its_own_functions():
    script = ("import os\ndef inner(): return sum(range(1000))\n"
              "def outer():\n for _ in range(20000): inner()\nouter()\nprint(os.getpid())")
    need_recording()
    pid = run(REC, *EVENT, "--call-graph", "dwarf", python_with_jitdump(), "-X", "perf_jit",
              "-c", script).stdout.split()[-1]
    os.remove(f"/tmp/jit-{pid}.dump")
    stacks = [stack for stack in frames(convert("perf.rec")) if "py::inner:<string>" in stack]
    assert share(stacks, lambda stack: holds(
        stack, "py::inner:<string>", "py::outer:<string>", "Py_RunMain")) > 0.95


@pytest.mark.slow
def test_node_has_whole_stacks_by_its_own_rules():
    need("node")
    db = profile(*EVENT, "--call-graph", "dwarf", "node", "--perf-prof",
                 "--perf-prof-unwinding-info", WORKLOADS / "symbols/hot.js")
    hot = [stack for stack in frames(db) if "hotLoop" in (stack[0] or "")]
    assert share(hot, lambda stack: "node::Start" in stack) > 0.95


@x86_only
def test_a_perf_data_is_named_from_the_files_on_its_own_machine():
    need("perf")
    need_recording()
    program = workload("symbols/mini_jit.c")
    written = run("perf", "record", "-o", "perf.data", "-N", "--no-bpf-event", "-k", "mono", *EVENT,
                  "sh", "-c", f"{program} map grow; {program} dump reuse").stdout.split()
    db = convert("perf.data")
    os.remove(written[0])
    assert db.rows("SELECT count(DISTINCT function) FROM samples WHERE module = '[jit]'"
                   " GROUP BY pid ORDER BY min(id)") == [(1,), (2,)]


@x86_only
def test_a_perf_data_after_perf_inject():
    need("perf")
    need_recording()
    run("perf", "record", "-o", "raw.data", "-N", "--no-bpf-event", "-k", "mono", *EVENT,
        workload("symbols/mini_jit.c"), "dump", "reuse")
    run("perf", "inject", "--jit", "-i", "raw.data", "-o", "perf.data")
    found = convert("perf.data").column(
        "SELECT function FROM samples WHERE module LIKE 'jitted-%' ORDER BY id")
    assert set(found) == {"one", "two"} and found == sorted(found)


def test_text_that_was_moved_to_anonymous_memory_gets_no_wrong_name():
    db = profile(*EVENT, workload("symbols/moved_text.c"))
    assert share(names(db), lambda name: name in ("hot", None)) > 0.9


def in_container(*command):
    """With pids and a /tmp of its own, which are gone when it ends."""
    wrapper = ["unshare", "-Urmpf", "--mount-proc", "sh", "-c",
               'mount -t tmpfs none /tmp && cd /tmp && "$@"; exit', "sh"]
    if refusal := run(*wrapper, "true", status=None).stderr:
        pytest.skip(f"cannot make a container: {refusal}")
    if str(WORKLOADS).startswith("/tmp/"):
        pytest.skip("a private /tmp would hide the workloads")
    return [*wrapper, *command]


@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
@pytest.mark.slow
def test_node_in_a_container(option):
    need("node")
    script = WORKLOADS / "symbols/hot.js"
    db = profile(*EVENT, *in_container("node", option, script))
    found = db.rows("SELECT function, file, line FROM samples WHERE module = '[jit]'")
    assert share(found, lambda row: "hotLoop" in (row[0] or "")) > 0.8
    if option == "--perf-prof":
        right = [(str(script), line) for line in (2, 3, 4, 5)]
        if "jit_lines_damaged" in problem_kinds(db):  # node 20 writes them now and then.
            right.append((None, None))
        assert share(found, lambda row: row[1:] in right) > 0.8


@pytest.mark.slow
def test_java_without_frame_pointers_is_told_how_to_keep_them():
    need("java", "javac", "jcmd")
    db = profile(*EVENT, *in_container("java", WORKLOADS / "symbols/Hot.java"))
    assert "PreserveFramePointer" in db.value(
        "SELECT message FROM problems WHERE kind = 'no_frame_pointers'")


@pytest.mark.slow
def test_java_in_a_container():
    need("java", "javac", "jcmd")
    db = profile(*EVENT, *in_container("java", "-XX:+PreserveFramePointer", "-XX:-Inline",
                                       "-XX:TieredStopAtLevel=1", WORKLOADS / "symbols/Hot.java"))
    hot = [stack for stack in frames(db) if "Hot.hotLoop" in (stack[0] or "")]
    assert binaries.share(hot, lambda stack: "JavaMain" in stack) > 0.8
