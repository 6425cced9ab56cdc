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
from binaries import REAL_ENVIRONMENT, frames, holds, share
from harness import (WORKLOADS, convert, need, need_recording, need_root, profile, run, workload,
                     x86_only)
from inputs import perf_record

EVENT = ["-e", "cpu-clock:u"]
DWARF = [*EVENT, "--call-graph", "dwarf"]
NO_FRAME_POINTERS = "-fomit-frame-pointer"
X86_REGISTERS, ARM64_REGISTERS = 0xff0fff, 2**33 - 1
PERF_TYPE_TRACEPOINT = 2


def need_uprobes():
    need_root("set probes")
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobe PMU")


def statuses(db):
    return db.column("SELECT status FROM samples s JOIN stacks ON stacks.id = s.stack_id"
                     " ORDER BY s.id")


def whole_share(db):
    return share(statuses(db), lambda status: status == "complete")


def real_stacks(db):
    return [[name for name, inlined in stack if not inlined]
            for stack in frames(db, "f.function, f.inlined")]


def stacks(kind, *flags, compiler="gcc"):
    return [workload("symbols/stacks.c", NO_FRAME_POINTERS, *flags, compiler=compiler), kind]


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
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


@pytest.mark.parametrize("kind, expected", [
    ("clock", ["read_clock", "main"]), ("signal", ["hot", "handler", "interrupted", "main"]),
    ("thread", ["hot", "worker"]), ("realigned", ["hot", "realigned", "main"]),
    ("big", ["hot", "big", "main"]), ("deep", ["hot", *300 * ["deep"], "main"]),
])
def test_kinds_of_frame(kind, expected):
    db = profile(*DWARF, *stacks(kind, "-fno-ipa-cp", "-fno-ipa-sra"))
    assert share(real_stacks(db), lambda stack: holds(stack, *expected)) >= 0.95
    assert whole_share(db) >= 0.95
    if kind == "clock":
        assert share(binaries.names(db, "module"), lambda module: module == "[vdso]") > 0.3
        assert db.value("SELECT symbol_source FROM modules WHERE name = '[vdso]'") == "recording"


@x86_only
@pytest.mark.parametrize("kind, caller", [("signal", "interrupted"), ("big", "big")])
def test_a_32_bit_program(kind, caller):
    command = stacks(kind, "-static", compiler="i686-linux-gnu-gcc")
    try:
        run(*command)
    except OSError as error:
        pytest.skip(f"the kernel cannot run 32-bit programs: {error}")
    db = profile(*DWARF, *command)
    assert share(real_stacks(db), lambda stack: holds(stack, "hot", caller, "main")) >= 0.9


def test_a_copy_that_is_too_small_keeps_its_frames_and_says_so():
    db = profile(*EVENT, "--call-graph", "dwarf,8192", *stacks("big"))
    assert share(statuses(db), lambda status: status == "stack_cut") >= 0.95
    assert share(real_stacks(db), lambda stack: stack == ["hot", "big"]) >= 0.9
    assert "--call-graph dwarf," in db.messages


def test_code_without_unwind_data_ends_the_stack_rather_than_guess():
    flags = [NO_FRAME_POINTERS, "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    db = profile(*DWARF, workload("spin.c", *flags), 100)
    assert share(statuses(db), lambda status: status == "no_unwind_info") >= 0.95
    assert share(frames(db), lambda stack: stack == ["hot"]) >= 0.9


def test_a_missing_program_ends_the_stack():
    profile(*DWARF, binaries.copy(workload("spin.c"), "app"), 100)
    os.remove("app")
    assert share(statuses(convert("perf.rec")), lambda status: status == "no_binary") >= 0.95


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
    assert whole_share(profile(*DWARF, "-F", "3000", *SYSTEM_PROGRAMS[name])) >= 0.99


def test_frame_pointer_chains_through_code_without_them_get_a_warning():
    assert "--call-graph dwarf" not in profile(*EVENT, workload("spin.c"), 100).messages
    without = profile(*EVENT, workload("spin.c", NO_FRAME_POINTERS), 100)
    assert "--call-graph dwarf" in without.messages


def convert_chains(program, chains, data=None, **attr):
    data = data or craft.PerfData()
    data.event("cycles", craft.CALLCHAIN, **attr)
    binaries.map_program(data, program, base=0)
    for time, chain in enumerate(chains, 10):
        data.sample(time, binaries.PID, chain[0], callchain=[craft.CONTEXT_USER, *chain])
    return convert(data.write())


def problems(db, kind):
    return db.rows("SELECT subject, count FROM problems WHERE kind = ? ORDER BY 1", kind)


@x86_only
@pytest.mark.parametrize("callers, samples, warned", [
    (["main"], 10, False), ([0x1234, 0x1234], 10, True), ([0x1234, 0x1234], 9, False)])
def test_chains_that_stray_right_after_their_leaf_get_that_warning(callers, samples, warned):
    program = workload("spin.c", "-no-pie", "-fno-ipa-cp", "-fno-ipa-sra")
    code = binaries.instructions(program)
    chain = [code["hot"][0], *(code[caller][5] if caller in code else caller for caller in callers)]
    db = convert_chains(program, samples * [chain])
    assert ("without frame pointers" in db.messages) == warned
    assert not (warned and problems(db, "skipped_callers"))


def test_a_leaf_without_a_frame_gets_a_warning_whose_remedy_works():
    program = workload("symbols/leaf.c", "-momit-leaf-frame-pointer")
    db = profile(*EVENT, program)
    assert share(frames(db), lambda stack: stack[:2] == ["leaf", "outer"]) >= 0.9
    assert [subject for subject, _ in problems(db, "skipped_callers")] == ["leaf"]
    assert db.messages.count("--call-graph dwarf") == 1
    db = profile(*DWARF, program)
    assert share(frames(db), lambda stack: stack[:3] == ["leaf", "framed", "outer"]) >= 0.9
    assert not problems(db, "skipped_callers")


def test_code_without_frame_pointers_is_not_blamed_for_its_leaves_too():
    db = profile(*EVENT, workload("symbols/leaf.c", NO_FRAME_POINTERS))
    assert problems(db, "no_frame_pointers") and not problems(db, "skipped_callers")


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("place, samples, counted, printed", [
    ("leaf", 20, "leaf", True), ("prologue", 20, "framed", True), ("body", 20, None, False),
    ("prologue", 19, "framed", False), ("prologue", 9, None, False)])
def test_skipped_callers_are_counted_and_printed_if_many(arch, place, samples, counted, printed):
    program = workload("symbols/leaf.c", "-no-pie", compiler=f"{arch}-linux-gnu-gcc")
    code = binaries.instructions(program, f"{arch}-linux-gnu-objdump")
    ips = {"leaf": code["leaf"][2], "prologue": code["framed"][0], "body": code["framed"][4]}
    chains = [[ip, code["outer"][4]]
              for ip in samples * [ips[place]] + (200 - samples) * [ips["body"]]]
    db = convert_chains(program, chains, craft.PerfData(arch=arch))
    assert problems(db, "skipped_callers") == ([(counted, samples)] if counted else [])
    assert ("skip the caller" in db.messages) == printed


@pytest.mark.parametrize("function, caller", [("leaf", "framed"), ("framed", "outer")])
def test_a_uprobe_at_an_entry_gets_that_warning_only_if_the_kernel_skips(function, caller):
    need_uprobes()
    program = binaries.copy(workload("symbols/leaf.c"), "app")
    db = profile("-g", "-e", f"uprobe:{program}:{function}", program, 10)
    skipped = sum(stack[1] != caller for stack in frames(db))
    assert problems(db, "skipped_callers") == ([(function, skipped)] if skipped else [])


@x86_only
@pytest.mark.parametrize("kernel, warned", [("5.15.0", True), ("6.11.9", True), ("6.12.0", False)])
def test_older_kernels_skip_the_caller_at_any_entry(kernel, warned):
    program = workload("symbols/leaf.c", "-no-pie")
    code = binaries.instructions(program)
    db = convert_chains(program, 10 * [[code["framed"][0], code["outer"][4]]],
                        craft.PerfData(kernel=kernel), type=PERF_TYPE_TRACEPOINT)
    assert ("skip the caller" in db.messages) == warned


def test_stacks_that_end_at_a_uretprobe_say_so():
    need_uprobes()
    program = binaries.copy(workload("symbols/leaf.c"), "app")
    db = profile("--call-graph", "dwarf", "-e",
                 f"uprobe:{program}:leaf,uretprobe:{program}:framed", program, 10)
    assert frames(db).count(["leaf", "framed"]) == 10
    assert problems(db, "cut_stacks") == [("uretprobe", 10)]
    assert "uretprobe" in db.messages and "JIT" not in db.messages


@x86_only
def test_an_older_kernels_chain_through_a_uretprobe_is_not_blamed_on_frame_pointers():
    program, page = workload("symbols/leaf.c", "-no-pie"), 0x7fffffffe000
    code = binaries.instructions(program)
    data = craft.PerfData()
    data.event("cycles", craft.CALLCHAIN)
    binaries.map_program(data, program, base=0)
    data.mmap(2, binaries.PID, page, 4096, "[uprobes]")
    chain = [craft.CONTEXT_USER, code["framed"][4], page, code["main"][5]]
    for time in range(10, 20):
        data.sample(time, binaries.PID, chain[1], callchain=chain)
    db = convert(data.write())
    assert problems(db, "cut_stacks") == [("uretprobe", 10)]
    assert not problems(db, "no_frame_pointers")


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


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
@pytest.mark.slow
def test_go(call_graph):
    need("go")
    shutil.copy(WORKLOADS / "symbols/hot.go", ".")
    run("go", "build", "hot.go", env=REAL_ENVIRONMENT)
    db = profile(*EVENT, "--call-graph", call_graph, "./hot")
    assert share(binaries.names(db, "symbol"), lambda name: name == "main.hot") >= 0.9
    assert ("main.step", 7) in db.rows("SELECT function, line FROM samples")
    if call_graph == "dwarf":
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
