"""Files that have one build id and differ in where their code lies, or lack their usual tables."""

import os
import shutil
import struct
import zipfile
from pathlib import Path

import pytest

import binaries
import craft
from binaries import copy, frames, instructions, names, sample_at, share, status, symbols
from harness import REC, RECFILE, convert, need, need_recording, run, workload
from inputs import perf_record

EVENT = ["-e", "cpu-clock:u"]
INLINED = "symbols/inlined.c"
SAME_ID = "-Wl,--build-id=0x" + "5a" * 20
SIDE_BY_SIDE, IN_TURN = "a/app 60; b/app 60", "a/app 60; sleep 0.3; mv b/app a/app; a/app 60"


def record(recorder, *command):
    if recorder.startswith("perf"):
        return perf_record("-N", *EVENT, *recorder.split()[1:], "--", *command)
    need_recording()
    run(REC, *EVENT, *recorder.split()[1:], "--", *command)
    return "perf.rec"


def patched(program, path):
    need("patchelf")
    run("strip", copy(program, path))
    run("patchelf", "--set-rpath", "/opt/" + "long/" * 900, path)
    return path


def hot_share(db):
    return share(db.column("SELECT symbol FROM samples WHERE module = 'app'"), "hot".__eq__)


@pytest.mark.parametrize("recorder", ["rec", "perf"])
@pytest.mark.parametrize("supplied", ["original", "debug file"])
@pytest.mark.parametrize("flags", ["-no-pie", "-no-pie -Wl,-z,noseparate-code"])
def test_a_patched_program_is_named_from_its_original(recorder, supplied, flags):
    program = workload("spin.c", *flags.split())
    recording = record(recorder, patched(program, "bin/app"), 60)
    os.remove("bin/app")
    copy(program, "build/app")
    if supplied == "debug file":
        run("objcopy", "--only-keep-debug", "build/app")
    assert hot_share(convert(recording, "--debug-dir", "build")) > 0.9


@pytest.mark.parametrize("recorder, script", [
    ("rec", SIDE_BY_SIDE), ("perf", SIDE_BY_SIDE), ("rec", IN_TURN),
    ("perf --buildid-mmap", IN_TURN)])
def test_two_layouts_are_one_module(recorder, script):
    program = workload("spin.c", "-no-pie")
    copy(program, "a/app"), copy(program, "build/app"), patched(program, "b/app")
    db = convert(record(recorder, "sh", "-c", script), "--debug-dir", "build")
    assert hot_share(db) > 0.9
    assert db.value("SELECT count(*) FROM modules WHERE name = 'app'") == 1
    assert db.value("SELECT count(*) FROM functions WHERE name = 'hot'") == 1


@pytest.mark.parametrize("recorder", ["rec", "perf"])
def test_other_code_under_the_same_id_lends_no_names(recorder):
    run("strip", copy(workload("spin.c", SAME_ID), "bin/app"))
    copy(workload("spin.c", SAME_ID, "-Dhot=decoy", "-O0"), "build/app")
    recording = record(recorder, "bin/app", 60)
    assert set(names(convert(recording, "--debug-dir", "build"))) & {"decoy", "cpu_ms"} == set()
    if recorder == "rec":
        os.remove("bin/app")
        db = convert(recording, "--debug-dir", "build")
        assert status(db, "app") == "mismatch" and "does not lie as" in db.messages


@pytest.mark.parametrize("has_code", [True, False])
def test_a_library_whose_addresses_were_moved_keeps_its_debug_file(has_code):
    """As prelink leaves it."""
    original, moved = (workload(INLINED, "-shared", "-fPIC", SAME_ID, f"-Wl,-Ttext-segment={base}")
                       for base in ("0", "0x3000000"))
    path = copy(moved, "lib.so")
    run("strip", path)
    run("objcopy", "--only-keep-debug", copy(original, "debug/lib.debug"))
    expected = frames(sample_at(moved, instructions(moved)["outer"]), "f.function, f.line")
    db = sample_at(moved, instructions(moved)["outer"], "--debug-dir", "debug",
                   path=path if has_code else "/gone/lib.so")
    assert frames(db, "f.function, f.line") == expected and max(map(len, expected)) == 3


def without_section_headers(program):
    path = copy(program, "app")
    image = bytearray(path.read_bytes())
    wide = image[4] == 2
    struct.pack_into("<Q" if wide else "<I", image, 0x28 if wide else 0x20, 0)
    struct.pack_into("<HH", image, 0x3c if wide else 0x30, 0, 0)
    path.write_bytes(image)
    return path


@pytest.mark.parametrize("compiler, style", [
    ("gcc", "gnu"), ("gcc", "sysv"), ("i686-linux-gnu-gcc", "gnu"),
    ("aarch64-linux-gnu-gcc", "gnu")])
def test_the_loaders_tables_name_a_file_without_section_headers(compiler, style):
    program = workload("spin.c", "-O0", "-rdynamic", f"-Wl,--hash-style={style}", compiler=compiler)
    code = instructions(program, compiler.replace("gcc", "objdump"))
    db = sample_at(program, [code[name][1] for name in ("main", "hot")] + code["atol@plt"][:1],
                   path=without_section_headers(program), data=craft.PerfData(arch="any"))
    assert names(db) == ["main", None, "atol@plt"]
    assert {(*symbols(program)[name], 0) for name in ("main", "hot")} <= set(
        db.rows("SELECT address, size, inferred FROM functions"))


def test_a_file_without_section_headers_is_unwound():
    program = without_section_headers(workload("spin.c", "-fomit-frame-pointer", "-rdynamic"))
    db = convert(record("rec", program, 60))
    assert binaries.whole_share(db) > 0.9 and share(frames(db), lambda stack: "main" in stack) > 0.8


def archive(*flags):
    """A command that spins in `one` and in `two`, libraries that are stored at a page's start."""
    offsets = []
    with zipfile.ZipFile("bundle.zip", "w") as bundle:
        for name in ("one", "two"):
            Path("lib.c").write_text(
                f"void {name}(void) {{ for (volatile int i = 0; i < 1000000; i++); }}")
            run("gcc", "-g", "-shared", "-nostdlib", "-fno-stack-protector", f"-Wl,-e,{name}",
                *flags, "lib.c", "-o", "lib.so")
            member = zipfile.ZipInfo(name)
            start = bundle.fp.tell() + 30 + len(name) + 4
            member.extra = struct.pack("<HH", 0xd935, -start % 65536) + bytes(-start % 65536)
            bundle.writestr(member, Path("lib.so").read_bytes())
            offsets.append(start + -start % 65536)
    return [workload("symbols/archive_loader.c"), "bundle.zip", *offsets]


@pytest.mark.parametrize("recorder", ["rec", "rec --embed", "perf"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_libraries_in_an_archive(recorder, build_id):
    def check(db):
        found = db.rows("SELECT function, line FROM samples WHERE module = 'bundle.zip'"
                        " ORDER BY id")
        assert set(found) == {("one", 1), ("two", 1)} and found == sorted(found)

    recording = record(recorder, *archive(f"-Wl,--build-id={build_id}"))
    check(convert(recording))
    if "--embed" in recorder:
        shutil.copy(recording, "sent.rec")
    else:
        run(RECFILE, "pack", recording, "-o", "sent.rec")
    os.rename("bundle.zip", "away")
    check(convert("sent.rec"))
    if recorder == "rec":
        convert(recording)
        os.rename("away", "bundle.zip")
        check(convert(recording, "--append"))


def test_a_modules_kind_is_not_told_by_its_name():
    for name in ("app.kotlin", "app.solver", "[jit]"):
        db = convert(record("rec", copy(workload("spin.c"), name), 30))
        assert db.rows("SELECT name FROM modules WHERE kind = 'program'") == [(name,)]
        assert db.value("SELECT kind FROM modules WHERE name GLOB 'libc.so*'") == "library"
