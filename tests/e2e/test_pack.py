"""recfile pack: a packed recording is named after the files that it needs are gone."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from binaries import craft_samples
from craft import PerfData
from harness import REC, RECFILE, convert, need, need_recording, run, workload
from inputs import perf_record

NO_BUILD_ID = "-Wl,--build-id=none"


def install(*flags):
    Path("bin").mkdir(exist_ok=True)
    return Path(shutil.copy(workload("spin.c", *flags), "bin/app")).resolve()


def record(*options):
    need_recording()
    run(REC, "-o", "input", *options, "--", "bin/app", "50")


def pack(*options, input="input", output="packed.rec"):
    """Returns the messages, and the names of the ELF files that the result holds."""
    messages = run(RECFILE, "pack", input, "-o", output, *options).stderr
    return messages, re.findall(r"ELF file +\d+ (.*)", run(RECFILE, "info", output).stdout)


def hottest_elsewhere(path="packed.rec"):
    """The hottest function and whether it has lines, with none of the test's files at hand."""
    for folder in ("bin", "debug", "root", ".debug"):
        shutil.rmtree(folder, ignore_errors=True)
    return convert(path).rows("SELECT symbol, max(line) IS NOT NULL FROM samples"
                              " WHERE module = 'app' GROUP BY 1 ORDER BY count(*) DESC")[0]


def split_debug_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "bin/app", path)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={path}", "bin/app")


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]], ids=str)
def test_binaries_are_added_once(flags):
    app = install(*flags)
    record()
    _, names = pack()
    assert names.count(str(app)) == 1 and any("libc.so" in name for name in names)
    assert pack(input="packed.rec", output="again.rec")[1] == names
    assert hottest_elsewhere() == ("hot", True)
    assert hottest_elsewhere("input") == (None, False)


@pytest.mark.parametrize("options", [[], ["-z"]], ids=str)
def test_a_perf_data(options):
    """With -z, perf stores no build ids."""
    app = install()
    perf_record("-e", "cpu-clock:u", *options, "--", "bin/app", "50", output="input")
    assert str(app) not in pack()[0]
    assert hottest_elsewhere() == ("hot", True)


def test_a_program_in_shared_memory_is_not_taken_for_a_device():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        app = shutil.copy(workload("spin.c"), folder)
        data = PerfData(hostname=os.uname().nodename)
        data.event()
        data.mmap(1, 7, 0x1000, 0x1000, Path(folder, "gone"))
        data.mmap(2, 7, 0x2000, 0x1000, "/dev/null")
        assert "files that are missing: 1" in pack(input=data.write())[0]
        perf_record("-z", "-e", "cpu-clock:u", "--", app, "50", output="input")
        assert app in pack()[1]


def test_perfs_cache_stands_in_for_a_deleted_binary():
    app = install()
    perf_record("-e", "cpu-clock:u", "--", "bin/app", "50", output="input")
    app.unlink()
    pack()
    assert hottest_elsewhere() == ("hot", True)


@pytest.mark.parametrize("place, options", [("debug/any/layout", ["--debug-dir", "debug"]),
                                            ("bin/.debug/app.debug", [])])
@pytest.mark.parametrize("embed", [[], ["--embed"]], ids=str)
def test_debug_files(place, options, embed):
    app = install()
    split_debug_file(Path(place))
    record(*embed)
    assert pack(*options)[1].count(str(app)) == 2
    assert hottest_elsewhere() == ("hot", True)


def test_a_debug_file_that_only_its_checksum_vouches_for():
    app = install(NO_BUILD_ID)
    split_debug_file(Path("bin/.debug/app.debug"))
    record()
    names = pack()[1]
    assert names.count(str(app)) == 2 and pack(input="packed.rec", output="again.rec")[1] == names
    assert hottest_elsewhere() == ("hot", True)


@pytest.mark.parametrize("embed", [[], ["--embed"]], ids=str)
def test_dwarf_shared_by_dwz(embed):
    need("dwz")
    app = install()
    shutil.copy(app, "bin/twin")
    run("dwz", "-m", "bin/shared.debug", "-r", "bin/app", "bin/twin")
    record(*embed)
    assert str(app.with_name("shared.debug")) in pack()[1]
    assert hottest_elsewhere() == ("hot", True)


@pytest.mark.parametrize("flat", [False, True])
def test_symfs(flat):
    app = install()
    record()
    moved = Path("root") / (app.name if flat else app.relative_to("/"))
    moved.parent.mkdir(parents=True)
    app.rename(moved)
    assert re.search(f"not found: {app} \\(build id [0-9a-f]{{40}}\\)", pack()[0])
    pack("--symfs", "root")
    assert hottest_elsewhere() == ("hot", True)


@pytest.mark.parametrize("recorder, flags", [("rec", []), ("rec", [NO_BUILD_ID]), ("perf", [])],
                         ids=str)
def test_another_build_is_never_added(recorder, flags):
    app, other = install(*flags), workload("spin.c", "-O1", *flags)
    if recorder == "rec":
        record()
    else:
        perf_record("-z", "-e", "cpu-clock:u", "--", "bin/app", "50", output="input")
    app.write_bytes(other.read_bytes())
    messages, names = pack()
    assert f"found only another build: {app}" in messages and str(app) not in names


def test_system_files_are_not_added_to_a_recording_that_names_no_host():
    program = Path(shutil.which("sleep"))
    data = PerfData()
    del data.features[3]  # HEADER_HOSTNAME
    craft_samples(program, [], data=data, output="input", identify=False, inode=0)
    messages, names = pack()
    assert names == [] and "files that are missing: 1" in messages
    assert pack("--symfs", "/")[1] == [str(program)]


def test_paths_that_are_not_binaries():
    os.mkfifo("fifo")
    Path("notes").write_text("not an ELF file")
    data = PerfData(hostname=os.uname().nodename)
    data.event()
    for number, name in enumerate(["fifo", "notes", "."], 1):
        data.mmap(number, 7, number << 12, 0x1000, Path(name).resolve())
    messages, names = pack(input=data.write())
    assert names == [] and "files that are missing: 3" in messages


@pytest.mark.parametrize("name, is_wanted", [
    ("/gone/core.dump", True), ("/gone/jit-tool.dump", True), ("/gone/jit-7.dump", False),
    ("/gone/jit-7.dump (deleted)", False), ("//anon", False), ("//toolong", False),
    ("/memfd:code (deleted)", False), ("/SYSV00000000 (deleted)", False), ("[heap]", False)])
def test_only_a_mapped_file_can_be_missing(name, is_wanted):
    data = PerfData(hostname=os.uname().nodename)
    data.event()
    data.mmap(1, 7, 0x1000, 0x1000, name)
    assert ("files that are missing: 1" in pack(input=data.write())[0]) == is_wanted


def test_a_folder_that_is_not_there():
    data = PerfData()
    data.event()
    for option in ("--debug-dir", "--symfs"):
        result = run(RECFILE, "pack", data.write(), "-o", "out", option, "absent", status=1)
        assert f"{option}: cannot read absent" in result.stderr and not Path("out").exists()
