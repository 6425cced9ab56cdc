"""Kernel names: from the recording, or from a list or an image that it vouches for."""

import os
import re
import sys
from pathlib import Path

import pytest

import binaries
import craft
from binaries import names, problem_kinds, status
from harness import RECFILE, ROOT, convert, need, need_recording, profile, run, workload

TEXT, SIZE, MODULE = 0xffffffff81000000, 0x3000, 0xffffffffc0010000
BUILD_ID = "ab" * 20
SYSCALLS = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=300000"]


def kallsyms(path="kallsyms", text=TEXT, size=SIZE, module=MODULE):
    lines = [(text, "T _text"), (text + 0x100, "T schedule"), (text + 0x200, "t helper"),
             (text + size, "T _etext"), (module, "t probe\t[snd_hda]"),
             (module + 0x80, "t remove\t[snd_hda]")]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{address if text else 0:016x} {rest}\n"
                                  for address, rest in lines))
    return path


def kernel_recording(addresses=(TEXT + 0x180, MODULE + 0x90), build_id=BUILD_ID, module_id=None):
    data = craft.PerfData()
    data.event("cycles")
    data.kernel_map(TEXT, SIZE)
    path = "/lib/modules/6.1.0-crafted/snd-hda.ko.xz"
    data.mmap(0, -1, MODULE, 0x4000, path, version=1, misc=craft.KERNEL)
    for name, id in (("[kernel.kallsyms]", build_id), (path, module_id)):
        if id:
            data.build_id(name, id, craft.KERNEL)
    for time, address in enumerate(addresses, 1):
        data.sample(time, 7, address)
    data.write("perf.data")
    return "perf.data"


def test_this_machines_kernel_lends_no_names_to_another():
    db = convert(kernel_recording())
    assert names(db) == [None, None] and status(db, "[kernel]") == "missing"
    assert "--kallsyms" in db.messages


def test_a_saved_list_names_the_kernel_and_its_modules():
    db = convert(kernel_recording(), "--kallsyms", kallsyms())
    assert db.rows("SELECT function, module FROM samples ORDER BY id") == [
        ("schedule", "[kernel]"), ("remove", "[snd_hda]")]
    assert db.column("SELECT DISTINCT kind FROM modules") == ["kernel"]


def test_a_list_from_another_boot_is_moved_but_its_modules_are_not():
    moved = kallsyms(text=TEXT + 0x2000000)
    assert names(convert(kernel_recording(), "--kallsyms", moved)) == ["schedule", None]
    reordered = kallsyms(module=MODULE - 0x40)
    assert names(convert(kernel_recording(), "--kallsyms", reordered)) == ["schedule", None]


@pytest.mark.parametrize("fields, expected", [({"text": 0}, "missing"),
                                              ({"size": 0x5000}, "mismatch")])
def test_a_list_of_zeros_or_of_another_kernel_gives_no_names(fields, expected):
    db = convert(kernel_recording(), "--kallsyms", kallsyms(**fields))
    assert names(db) == [None, None] and status(db, "[kernel]") == expected
    assert "kernel_symbols_refused" in problem_kinds(db)


def test_perfs_cache_is_used_by_build_id():
    kallsyms(f".debug/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}/kallsyms")
    db = convert(kernel_recording())
    assert names(db) == ["schedule", "remove"] and status(db, "[kernel]") == "ok"
    assert names(convert(kernel_recording(build_id="cd" * 20))) == [None, None]


@pytest.mark.parametrize("vdso, caller, expected", [
    (0x7fff00000000, "do_syscall_64", "__x64_sys_getppid"),
    (0x7fff00000000, "do_int80_emulation", "__ia32_sys_getppid"),
    (0xf7f00000, "do_fast_syscall_32", "__ia32_sys_getppid")])
def test_several_names_for_one_address(vdso, caller, expected):
    lines = ["0 T _text", "100 t __do_sys_getppid", "100 T __x64_sys_getppid",
             "100 T __ia32_sys_getppid", "200 T __schedule", "200 T __sched_text_start",
             "300 t hash4_destroy", "300 t hash6_destroy", "400 T memcpy", "400 T __memcpy",
             f"500 T {caller}", "3000 T _etext"]
    Path("kallsyms").write_text("".join(f"{TEXT + int(line.split()[0], 16):x}"
                                        f" {line.split(' ', 1)[1]}\n" for line in lines))
    data = craft.PerfData()
    data.event("cycles", craft.CALLCHAIN)
    data.kernel_map(TEXT, SIZE)
    data.mmap(1, 7, vdso, 4096, "[vdso]")
    for time in range(1, 5):
        ip = TEXT + 0x100 * time
        data.sample(1 + time, 7, ip, callchain=[craft.CONTEXT_KERNEL, ip, TEXT + 0x510])
    assert names(convert(data.write(), "--kallsyms", "kallsyms")) == [
        expected, "__schedule", "hash4_destroy or hash6_destroy", "memcpy"]


@pytest.mark.parametrize("place, fields, expected", [
    ("given", {}, ["schedule", "remove"]), ("given", {"size": 0x5000}, [None, None]),
    ("cached", {"text": TEXT + 0x2000000}, ["schedule", None])], ids=str)
def test_a_packed_list_gives_the_names_that_it_would_have_given(place, fields, expected):
    path = kallsyms(f".debug/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}/kallsyms", **fields)
    run(RECFILE, "pack", kernel_recording(), "-o", "packed.rec",
        *["--kallsyms", path][:2 * (place == "given")])
    os.remove(path)
    assert names(convert("packed.rec")) == expected


def test_a_vmlinux_is_placed_where_it_ran_and_has_lines():
    image = workload("symbols/inlined.c", "-Wl,--defsym=_text=_start",
                     f"-Wl,--defsym=_etext=_start+{SIZE}")
    linked = binaries.symbols(image)
    address = TEXT + linked["outer"][0] - linked["_text"][0]
    binaries.copy(image, "store/vmlinux")
    for option in (["--vmlinux", image], ["--debug-dir", "store"]):
        db = convert(kernel_recording([address], binaries.build_id(image)), *option)
        assert binaries.frames(db, "f.function, f.address")[0][-1] == ("outer", linked["outer"][0])
        assert names(db, "line") != [None]
    for id in (binaries.build_id(image), None):
        run(RECFILE, "pack", kernel_recording([address], id), "-o", "packed", "--vmlinux", image)
        assert names(convert("packed"), "symbol") == ["outer"]
    db = convert(kernel_recording([address]), "--vmlinux", image)
    assert names(db) == [None] and status(db, "[kernel]") == "mismatch"


def test_a_compressed_module_file_names_its_text():
    need("xz")
    Path("m.c").write_text("int first(int n) { return n * 3; } int second(int n) { return -n; }")
    os.mkdir("store")
    run("gcc", "-r", "-Wl,--build-id", "m.c", "-o", "store/snd-hda.ko")
    id = binaries.build_id("store/snd-hda.ko")
    second = binaries.symbols("store/snd-hda.ko")["second"]
    run("xz", "store/snd-hda.ko")
    db = convert(kernel_recording([MODULE, MODULE + second[0]], module_id=id),
                 "--debug-dir", "store")
    assert names(db) == ["first", "second"]
    run(RECFILE, "pack", "perf.data", "-o", "packed.rec", "--debug-dir", "store")
    assert names(convert("packed.rec")) == ["first", "second"]


def test_bpf_programs_are_named_while_they_are_loaded():
    data = craft.PerfData()
    data.event("cycles")
    data.ksymbol(1, MODULE, 0x100, "bpf_prog_1_first")
    data.sample(2, 7, MODULE + 8)
    data.ksymbol(3, MODULE, 0x100, "bpf_prog_1_first", unregister=True)
    data.sample(4, 7, MODULE + 8)
    data.ksymbol(5, MODULE, 0x40, "bpf_prog_2_second")
    data.sample(6, 7, MODULE + 8)
    data.sample(7, 7, MODULE + 0x80)
    data.write("perf.data")
    db = convert("perf.data")
    assert names(db) == ["bpf_prog_1_first", None, "bpf_prog_2_second", None]
    assert names(db, "module")[0] == "[bpf]"


def check_against_running_kernel(db):
    known = {}
    for address, name in re.findall(r"(\w+) [tTwW] (\S+)", Path("/proc/kallsyms").read_text()):
        known.setdefault(name, []).append(int(address, 16))
    if not any(known["_text"]):
        pytest.skip("the kernel hides its addresses")
    hits = db.rows("SELECT s.ip, s.symbol, f.size FROM samples s JOIN functions f"
                   " ON f.id = s.function_id WHERE mode = 'kernel'")
    assert binaries.share(hits, lambda hit: hit[1]) > 0.95
    for ip, name, size in hits:
        assert not name or not size or any(0 <= ip % 2**64 - start < size
                                           for start in known[name.split(" or ")[0]])


def test_rec_brings_the_kernels_names():
    need_recording("kernel")
    db = profile("-e", "cpu-clock", "-F", "4000", *SYSCALLS)
    check_against_running_kernel(db)


def test_rec_brings_every_name_of_an_address():
    need_recording("kernel")
    if len(set(re.findall(r"(\w+) T __(?:ia32|x64)_sys_getppid\n",
                          Path("/proc/kallsyms").read_text())) - {16 * "0"}) != 1:
        pytest.skip("this kernel has no such alias")
    db = profile("-e", "cpu-clock", "-F", "9000", sys.executable, "-c",
                 "import os\nfor _ in range(2000000): os.getppid()")
    assert db.column("SELECT name FROM functions WHERE name GLOB '*sys_getppid*'") == [
        "__x64_sys_getppid"]


def test_a_perf_data_is_named_from_the_kernel_that_still_runs():
    need("perf")
    need_recording("kernel")
    run("perf", "record", "-o", "perf.data", "-N", "--no-bpf-event", "-e", "cpu-clock", *SYSCALLS)
    check_against_running_kernel(convert("perf.data"))


def test_simpleperf_files_are_named_from_the_symbols_in_them():
    files = sorted((ROOT.parent / "shared/perfdata/simpleperf").glob("perf_with_[jc]*.data"))
    if not files:
        pytest.skip("the corpus of perf.data files is not here")
    for file in files:
        db = convert(file)
        assert db.value("SELECT count(*) FROM samples s JOIN modules m ON m.name = s.module"
                        " WHERE s.function NOT NULL AND m.symbol_source = 'recording'") > 0, file
