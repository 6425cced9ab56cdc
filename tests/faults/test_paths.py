"""A path in a recording is at most read, and only if it is a regular file."""

import os
import re
from pathlib import Path

import pytest

import blocks
import specimens
from craft import KERNEL, PerfData
from harness import PERF2SQL, PERFQ, RECFILE, Database, run
from scenes import Program
from sweep import need_strace

NAMES = ["app", "jit-7.dump", "perf-7.map", "driver.ko", "vmlinux"]
CHANGES = re.compile(r"O_WRONLY|O_RDWR|O_CREAT|O_TRUNC|^\d+ +(mk|rm|rename|link|symlink|unlink"
                     r"|creat|truncate|f?chmod|[fl]?chown|utime)")


@pytest.fixture
def traps():
    """Paths of FIFOs and of a terminal, which block a reader, and of files that must not change."""
    master, terminal = os.openpty()
    base = Path("traps").resolve()
    for folder in ("fifo", "device", "kept"):
        (base / folder).mkdir(parents=True)
    for name in NAMES:
        os.mkfifo(base / "fifo" / name)
        (base / "device" / name).symlink_to(os.ttyname(terminal))
        (base / "kept" / name).write_text("kept")
    paths = [f"{base}/{folder}/{name}" for folder in ("fifo", "device", "kept", "new")
             for name in NAMES]
    yield paths + [f"{'../' * 12}{path}" for path in paths] + [os.ttyname(terminal)]
    os.close(master)
    os.close(terminal)


def naming(paths):
    """A recording of this machine that uses each path in each way, with a sample in each."""
    data, here = PerfData(hostname=os.uname().nodename, kernel=os.uname().release), 0x10000
    data.event()
    for i, path in enumerate(paths):
        data.comm(1, 100 + i, path[-15:], exec=True)
        data.build_id(path, f"{i + 1:040x}")
        data.mmap(2, 100 + i, here, 0x1000, path)
        data.mmap(2, 100 + i, 2 * here, 0x1000, path, build_id=f"{i + 1:040x}")
        data.mmap(2, 100 + i, 3 * here, 0x1000, "//anon")
        module = 0xffffffffc0000000 + i * here
        data.mmap(2, -1, module, 0x1000, path, version=1, misc=KERNEL)
        for ip in (here, 2 * here, 3 * here, module):
            data.sample(3, 100 + i, ip)
    return data


def traced(*command):
    """Run in the folder `work`, and check each call that takes a path."""
    need_strace()
    log, work = Path("calls").resolve(), Path("work").resolve()
    work.mkdir(exist_ok=True)
    run("strace", "-fqq", "-s", 4096, "-o", log, "-e", "trace=%file", *command, cwd=work,
        env=os.environ | {"TMPDIR": str(work)})
    for call in log.read_text().splitlines():
        # gcov writes its counts, and its complaints.
        if "COVERAGE" in os.environ and re.search(r'\.gcda"|"/dev/null", O_WRONLY', call):
            continue
        paths = [(work / path).resolve() for path in re.findall(r'"([^"]*)"', call)]
        if CHANGES.search(call):
            # perfq names its finished file through its descriptor.
            assert all(path.is_relative_to(work) for path in paths[-1:]), call
        if re.match(r"\d+ +open", call):
            assert not (paths[0].is_fifo() or paths[0].is_char_device()), call
    return log.read_text()


@pytest.mark.parametrize("form", ["perf.data", "container"])
def test_paths_are_not_written_and_do_not_block(traps, form):
    data, path = naming(traps), Path("in").resolve()
    contents = {blocks.ELF: specimens.tiny_elf(), blocks.JIT_MAP: b"30000 10 jitted\n",
                blocks.JIT_DUMP: specimens.jitdump(), blocks.SYMBOLS: b"0 1000 listed\n"}
    attached = [blocks.attachment(100 + 10 * i + kind, kind, name, body, 100 + i, f"{i + 1:040x}")
                for i, name in enumerate(traps) for kind, body in contents.items()]
    path.write_bytes(data.file() if form == "perf.data"
                     else blocks.join(specimens.container(data, *attached)))

    assert "traps/fifo/app" in traced(PERF2SQL, path)
    assert Database("work/perf.db").value("SELECT count(*) FROM samples") == 4 * len(traps)
    for options in (["--symfs", "/"], ["--debug-dir", Path("traps").resolve()]):
        traced(PERF2SQL, path, *options)
        traced(RECFILE, "pack", path, "-o", "packed", *options)
    traced(RECFILE, "convert", path, "-o", "exported", "--to", "perf")
    traced(PERFQ, "flame", "-o", "flame.html")


def test_a_source_file_that_is_a_fifo_is_not_opened():
    Path("app.c").write_text("int main(void) { return 0; }\n")
    run("gcc", "-g", "-no-pie", "app.c", "-o", "app")
    program, data = Program(Path("app").resolve()), PerfData()
    data.event()
    program.start(data, 1, 7)
    program.sample(data, 2, 7, "main")
    os.unlink("app.c")
    os.mkfifo("app.c")
    traced(PERF2SQL, data.write().resolve())
    assert "app.c" in traced(PERFQ, "lines", "main")
