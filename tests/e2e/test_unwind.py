"""Whole stacks from stack copies, or the reason why not."""

import os
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

import binaries
import craft
from binaries import (REAL_ENVIRONMENT, frames, holds, odd_frames, real_stacks, share, stacks,
                      statuses, whole_share)
from harness import (WORKLOADS, convert, need, need_recording, need_uprobes, profile, run, workload,
                     x86_only)
from known_events import kernel_return_probe
from inputs import perf_record

EVENT = ["-e", "cpu-clock:u"]
DWARF = [*EVENT, "--call-graph", "dwarf"]
NO_FRAME_POINTERS = "-fomit-frame-pointer"
X86_REGISTERS, ARM64_REGISTERS = 0xff0fff, 2**33 - 1
BOTH_COPIES = pytest.mark.parametrize("copies", [EVENT, DWARF], ids=["default", "dwarf"])


@pytest.mark.parametrize("call_graph", ["fp", "pruned"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.slow
def test_every_linker(linker, kind, call_graph):
    need(f"ld.{linker}")
    program = workload("spin.c", f"-fuse-ld={linker}", kind)
    db = profile(*EVENT, "--call-graph", call_graph, program, 120)
    assert share(real_stacks(db), lambda stack: stack[:2] == ["hot", "main"]) >= 0.95


@pytest.mark.parametrize("flags", [
    "-static", "-static -Wl,--no-eh-frame-hdr",
    "-fno-asynchronous-unwind-tables -fno-unwind-tables"])
def test_unwind_data_without_an_index_or_only_in_debug_frame(flags):
    db = profile(*DWARF, workload("spin.c", NO_FRAME_POINTERS, *flags.split()), 100)
    assert share(real_stacks(db), lambda stack: holds(stack, "hot", "main", "_start")) >= 0.95
    assert whole_share(db) >= 0.95


@BOTH_COPIES
@pytest.mark.parametrize("kind, expected", [
    ("clock", ["read_clock", "main"]), ("signal", ["hot", "handler", "interrupted", "main"]),
    ("thread", ["hot", "worker"]), ("realigned", ["hot", "realigned", "main"]),
    ("big", ["hot", "big", "main"]), ("deep", ["hot", *300 * ["deep"], "main"]),
])
def test_kinds_of_frame(kind, expected, copies):
    db = profile(*copies, *stacks(kind, NO_FRAME_POINTERS))
    assert share(real_stacks(db), lambda stack: holds(stack, *expected)) >= 0.95
    assert whole_share(db) >= 0.95
    if kind == "clock":
        assert share(binaries.names(db, "module"), lambda module: module == "[vdso]") > 0.3
        assert db.value("SELECT symbol_source FROM modules WHERE name = '[vdso]'") == "recording"


@x86_only
@pytest.mark.parametrize("kind, caller", [("signal", "interrupted"), ("big", "big")])
@BOTH_COPIES
def test_a_32_bit_program(kind, caller, copies):
    command = stacks(kind, NO_FRAME_POINTERS, "-static", compiler="i686-linux-gnu-gcc")
    try:
        run(*command)
    except OSError as error:
        pytest.skip(f"the kernel cannot run 32-bit programs: {error}")
    db = profile(*copies, *command)
    assert share(real_stacks(db), lambda stack: holds(stack, "hot", caller, "main")) >= 0.9


@x86_only
@pytest.mark.parametrize("kind", ["by_register", "by_slot", "misleading"])
def test_a_pruned_copy_keeps_a_frames_address_wherever_it_is(kind):
    db = profile(*EVENT, *odd_frames(kind))
    assert share(real_stacks(db), lambda stack: stack[:4] == ["hot", kind, "outer", "main"]) >= 0.9
    assert whole_share(db) >= 0.9


@x86_only
def test_a_dropped_word_is_not_the_end_of_the_stack():
    db = profile(*EVENT, *odd_frames("scrambled"))
    assert share(statuses(db), lambda status: status == "dropped_word") >= 0.9
    assert "--call-graph dwarf" in db.messages
    assert whole_share(profile(*DWARF, *odd_frames("scrambled"))) >= 0.9


@pytest.mark.parametrize("size", [8, 64, 520])
@pytest.mark.parametrize("kind, callers", [("big", ["big"]), ("deep", 300 * ["deep"])])
def test_frame_pointers_go_on_where_the_copy_ends(kind, callers, size):
    db = profile(*EVENT, "--call-graph", f"pruned,{size}", *stacks(kind))
    chains = real_stacks(convert("perf.rec", "--raw-chains", output="raw.db"))
    assert share(zip(real_stacks(db), chains), lambda pair: pair[0] == pair[1]) >= 0.9
    expected = ["hot", *callers, "main"][:100]
    assert share(chains, lambda chain: chain[:len(expected)] == expected) >= 0.9
    assert share(statuses(db), lambda status: (status == "complete") == (kind == "big")) >= 0.9


def test_frame_pointers_go_on_where_the_program_is_missing():
    program, kind = stacks("big")
    profile(*EVENT, binaries.copy(program, "app"), kind)
    os.remove("app")
    found = real_stacks(convert("perf.rec"))
    chains = real_stacks(convert("perf.rec", "--raw-chains"))
    assert share(zip(found, chains), lambda pair: pair[0] == pair[1] and len(pair[0]) > 3) >= 0.9


@x86_only
def test_code_without_rules_or_a_frame_is_not_joined_to_its_callers_caller():
    db = profile(*EVENT, *odd_frames("ruleless"))
    expected = ["hot", "ruleless", "[gap]", "main"]
    assert share(real_stacks(db), lambda stack: stack[:4] == expected) >= 0.9
    assert share(statuses(db), lambda status: status == "no_unwind_info") >= 0.9


@x86_only
@pytest.mark.parametrize("flag, rest, expected", [
    ("-O2", ["timed", "main"], "complete"), (NO_FRAME_POINTERS, ["timed"], "other_stack")])
def test_frame_pointers_lead_back_from_a_signal_stack(flag, rest, expected):
    db = profile(*EVENT, *stacks("altstack", flag))
    assert share(real_stacks(db), lambda stack: stack[3:3 + len(rest)] == rest) >= 0.9
    assert share(statuses(db), lambda status: status == expected) >= 0.9


def test_by_default_a_page_that_the_thread_never_touched_soon_stops_cutting_its_stack():
    command = stacks("sparse", NO_FRAME_POINTERS, "-fno-stack-clash-protection")
    assert share(statuses(profile(*DWARF, *command)), lambda status: status == "stack_cut") >= 0.9
    assert statuses(profile(*EVENT, *command, 4))[-40:].count("complete") >= 30


@pytest.mark.parametrize("flag", [NO_FRAME_POINTERS, "-O2"])
def test_a_coroutines_stack_is_unwound_to_its_entry_and_not_into_its_maker(flag):
    db = profile(*EVENT, *stacks("fiber", flag))
    assert share(real_stacks(db), lambda stack: stack[:-1] == ["hot", "fiber"]) >= 0.9


@pytest.mark.parametrize("mode", ["pruned", "dwarf"])
def test_a_copy_that_is_too_small_keeps_its_frames_and_says_so(mode):
    db = profile(*EVENT, "--call-graph", f"{mode},8192", *stacks("big", NO_FRAME_POINTERS))
    assert share(statuses(db), lambda status: status == "stack_cut") >= 0.95
    assert share(real_stacks(db), lambda stack: stack[:2] == ["hot", "big"]) >= 0.9
    assert f"--call-graph {mode}," in db.messages


def test_code_without_unwind_data_ends_the_stack_rather_than_guess():
    flags = [NO_FRAME_POINTERS, "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    db = profile(*DWARF, workload("spin.c", *flags), 100)
    assert share(statuses(db), lambda status: status == "no_unwind_info") >= 0.95
    assert share(frames(db), lambda stack: stack == ["hot"]) >= 0.9


def test_a_missing_program_ends_the_stack():
    profile(*DWARF, binaries.copy(workload("spin.c"), "app"), 100)
    os.remove("app")
    assert share(statuses(convert("perf.rec")), lambda status: status == "no_binary") >= 0.95


def test_a_thread_is_whole_from_its_first_moment():
    need_recording("kernel")
    script = "import threading\nfor _ in range(3000): threading.Thread(target=int).start()"
    db = profile("-e", "cpu-clock", "-F", "5000", "/usr/bin/python3", "-c", script)
    born = [status for stack, status in zip(frames(db), statuses(db)) if "ret_from_fork" in stack]
    if not born:
        pytest.skip("no thread was sampled before its first instruction")
    assert set(born) == {"complete"}


def test_user_frames_follow_the_kernels():
    need_recording("kernel")
    db = profile("-e", "cpu-clock", "--call-graph", "dwarf",
                 "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=400000")
    in_kernel = [stack for stack in frames(db, "f.module") if stack[0] == "[kernel]"]
    assert share(in_kernel, lambda stack: holds(stack, "[kernel]", "libc.so.6", "dd")) >= 0.9


SQL = ("CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
       " WHERE i < 150000) SELECT i, hex(randomblob(16)) h FROM n; CREATE INDEX x ON t(h);"
       " SELECT count(DISTINCT substr(h, 1, 5)) FROM t")
PYTHON = "import json\nfor i in range(40): json.loads(json.dumps([{'a': n} for n in range(9000)]))"
SYSTEM_PROGRAMS = {
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", SQL],
    "zstd": ["/usr/bin/zstd", "-9", "-f", "/usr/bin/python3", "-o", "/dev/null"],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
}


@pytest.mark.parametrize("name", SYSTEM_PROGRAMS)
@pytest.mark.slow
def test_the_systems_own_programs_have_whole_stacks(name):
    need(SYSTEM_PROGRAMS[name][0])
    assert whole_share(profile(*EVENT, "-F", "3000", *SYSTEM_PROGRAMS[name])) >= 0.99


def test_a_return_probe_cuts_no_stack():
    need_uprobes()
    program = binaries.copy(workload("symbols/leaf.c"), "app")
    db = profile("-e", f"uprobe:{program}:leaf,uretprobe:{program}:framed", program, 10)
    found = [stack[:stack.index("main")] for stack in frames(db)]
    assert found.count(["leaf", "framed", "outer"]) == found.count(["framed", "outer"]) == 10


def test_stacks_that_end_at_the_kernels_return_probe_say_so():
    need_uprobes()
    program = binaries.copy(workload("symbols/leaf.c"), "app")
    with kernel_return_probe(program, "framed") as event:
        db = profile("--call-graph", "dwarf", "-e", f"uprobe:{program}:leaf,{event}", program, 10)
    assert frames(db).count(["leaf", "framed"]) == 10
    assert db.rows("SELECT subject, count FROM problems WHERE kind = 'cut_stacks'") == [
        ("uretprobe", 10)]
    assert "uretprobe" in db.messages and "JIT" not in db.messages


@pytest.mark.slow
def test_the_database_does_not_depend_on_the_number_of_threads():
    need("sqlite3")
    profile(*DWARF, "-F", "5000", workload("symbols/names.cpp", compiler="g++"))
    dumps = [run("sqlite3", convert("perf.rec", "-j", jobs).path, ".dump").stdout
             for jobs in (1, 4)]
    assert dumps[0] == dumps[1]


@pytest.mark.slow
def test_frames_agree_with_perfs():
    program = workload("symbols/names.cpp", NO_FRAME_POINTERS, compiler="g++")
    perf_record("-N", *DWARF, "-F", "5000", program)
    printed = run("perf", "script", "--no-inline", "-F", "ip,sym,dso").stdout.strip("\n")
    theirs = [re.findall(r"^\s*\w+ (.*) \((.*)\)$", block, re.M) for block in printed.split("\n\n")]
    ours = real_stacks(convert("perf.data"))
    assert len(theirs) == len(ours)
    # perf adds a symbol's version, and its later versions add a function's signature.
    verdicts = Counter(
        bool(re.fullmatch(rf"(.* )?{re.escape(str(our_name))}(\(.*|@@?[A-Z].*)?", name))
        for their_stack, our_stack in zip(theirs, ours)
        for (name, path), our_name in zip(their_stack, our_stack)
        if path == str(program) and name != "[unknown]" and "@plt" not in name)
    assert verdicts[True] > 300 and verdicts[False] <= verdicts[True] / 1000


@pytest.mark.parametrize("scheme", [[], ["-Csymbol-mangling-version=v0"]])
@pytest.mark.slow
def test_rust(scheme):
    need("rustc")
    run("rustc", "-O", "-g", *scheme, WORKLOADS / "symbols/generics.rs", env=REAL_ENVIRONMENT)
    db = profile(*DWARF, "./generics")
    ((name, raw),) = db.rows("SELECT name, linkage_name FROM functions"
                             " WHERE name LIKE 'generics::hot%' AND size")
    assert raw.startswith(("_R", "_ZN"))
    assert name == "generics::hot" or (raw.startswith("_R") and name.count("Wrap<") == 48)
    assert share(frames(db), lambda stack: holds(stack, name, "generics::main", "main")) >= 0.9
    assert "generics::step" in db.column("SELECT function FROM stack_frames WHERE inlined")
    assert not db.rows("SELECT name FROM functions WHERE name GLOB '_R*' OR name GLOB '_Z*'")


@pytest.mark.parametrize("call_graph", ["fp", "pruned", "dwarf"])
@pytest.mark.slow
def test_go(call_graph):
    need("go")
    shutil.copy(WORKLOADS / "symbols/hot.go", ".")
    run("go", "build", "hot.go", env=REAL_ENVIRONMENT)
    db = profile(*EVENT, "--call-graph", call_graph, "./hot")
    assert share(binaries.names(db, "symbol"), lambda name: name == "main.hot") >= 0.9
    assert ("main.step", 7) in db.rows("SELECT function, line FROM samples")
    if call_graph != "fp":
        assert share(frames(db), lambda stack: holds(stack, "main.hot", "main.main")) >= 0.9
        assert whole_share(db) >= 0.9


def unwind_crafted(program, arch, mask, samples, base=0):
    """Each sample is (ip, registers in the mask's order, stack)."""
    data = craft.PerfData(arch=arch)
    data.event("cycles", craft.CALLCHAIN | craft.REGS_USER | craft.STACK_USER,
               sample_regs_user=mask, sample_stack_user=8192, exclude_callchain_user=1)
    binaries.map_program(data, program, base=base)
    for time, (ip, registers, stack) in enumerate(samples, 10):
        chain = [craft.CONTEXT_KERNEL, ip] if ip >> 63 else []
        data.sample(time, binaries.PID, ip, callchain=chain, regs_user=registers, stack=stack)
    data.write("perf.data")
    return convert("perf.data")


def arm64_snapshot(*flags):
    need("qemu-aarch64")
    program = workload("symbols/arm64_snapshot.c", "-static", *flags,
                       compiler="aarch64-linux-gnu-gcc")
    snapshot = run("qemu-aarch64", "-cpu", "max", program, text=False).stdout
    return program, list(struct.unpack_from("<33Q", snapshot)), snapshot[33 * 8:]


@pytest.mark.parametrize("flag", [NO_FRAME_POINTERS, "-O0", "-mbranch-protection=pac-ret+leaf"])
def test_arm64(flag):
    program, registers, stack = arm64_snapshot(flag)
    db = unwind_crafted(program, "aarch64", ARM64_REGISTERS, [(registers[32], registers, stack)])
    (found,) = real_stacks(db)
    assert found[:2] == ["leaf", "compare"] and holds(found, "__qsort_r", "sort", "main", "_start")
    assert statuses(db) == ["complete"]


def test_arm64_through_a_signal_trampoline_without_unwind_data():
    Path("trampoline.s").write_text(".text\nnop\nrt_sigreturn: mov x8, #139\nsvc #0\n")
    program, registers, stack = arm64_snapshot(Path("trampoline.s").resolve())
    kernel_frame = (bytes(312) + struct.pack("<33Q", *registers)).ljust(1024, b"\0")
    linked = binaries.symbols(program)
    handler = [0] * 30 + [linked["rt_sigreturn"][0], registers[31] - 1024, linked["sort"][0]]
    db = unwind_crafted(program, "aarch64", ARM64_REGISTERS,
                        [(handler[32], handler, kernel_frame + stack)])
    assert holds(real_stacks(db)[0], "sort", "rt_sigreturn", "leaf", "compare", "main", "_start")


@pytest.mark.parametrize("skid", [True, False])
def test_a_precise_event_is_unwound_from_where_its_registers_were_taken(skid):
    program, registers, stack = arm64_snapshot(NO_FRAME_POINTERS)
    leaf, elsewhere = registers[32], binaries.symbols(program)["sort"][0] + 8
    exact, interrupted = (elsewhere, leaf) if skid else (leaf, elsewhere)
    data = craft.PerfData(arch="aarch64")
    data.event("cycles", craft.CALLCHAIN | craft.REGS_USER | craft.STACK_USER, precise_ip=2,
               sample_regs_user=ARM64_REGISTERS, sample_stack_user=8192)
    binaries.map_program(data, program, base=0)
    data.sample(10, binaries.PID, exact, callchain=[craft.CONTEXT_USER, interrupted],
                regs_user=[*registers[:32], exact], stack=stack)
    assert holds(real_stacks(convert(data.write()))[0], "sort", "main", "_start")


@x86_only
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_the_first_instruction_of_a_stub_and_stacks_that_go_nowhere(linker):
    need(f"ld.{linker}")
    program = workload("symbols/imports.c", "-O0", "-fno-builtin", "-no-pie", f"-fuse-ld={linker}")
    code = binaries.instructions(program)
    stub = (code.get("abs@plt") or code["abs$plt"])[0]
    registers = [0] * 7 + [0x7ffc0000, stub] + [0] * 11
    db = unwind_crafted(program, "x86_64", X86_REGISTERS, [
        (stub, registers, struct.pack("<Q", code["_start"][4])),
        (stub, registers, struct.pack("<Q", 0x123456789)),
        (stub, registers, b""),
        (0xffffffff81000000, None, b""),
    ])
    assert frames(db) == [["abs@plt", "_start"], ["abs@plt"], ["abs@plt"], [None]]
    assert statuses(db)[:3] == ["complete", "bad_frame", "stack_cut"]
