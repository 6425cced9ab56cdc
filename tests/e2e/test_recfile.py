"""recfile's commands, but for pack, and its care for inputs and outputs."""

import os
import re
import resource
import signal
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import craft
from craft import PerfData
from harness import (REC, RECFILE, convert, need, need_recording, profile, run, with_tracefs,
                     workload, x86_only)
from inputs import assert_same_rows, dump, nanoseconds, perf, script


def crafted(path="perf.data", samples=2):
    data = PerfData()
    data.event("cycles:u", craft.CALLCHAIN, exclude_kernel=1)
    data.build_id("/bin/app", "ab" * 20)
    data.comm(1, 7, b'a "b"\x1b[0m\xff', exec=True)
    data.mmap(2, 7, 0x400000, 0x1000, "/lib/libx.so", build_id="cd" * 20)
    for i in range(samples):
        data.sample(1_500_000_000 + i, 7, 2**64 - 5000, callchain=[0x400100 + i])
    data.lost(1_600_000_000, 5)
    data.lost_samples(0, 5)
    data.record(40, bytes(8))
    return data.write(path)


def container(path="perf.rec", **options):
    run(RECFILE, "convert", crafted(f"{path}.data", **options), "-o", path, "--to", "rec")
    os.unlink(f"{path}.data")
    return Path(path)


@pytest.mark.parametrize("make", [crafted, container])
def test_info(make):
    path = make()
    lines = [" ".join(line.split()) for line in run(RECFILE, "info", path).stdout.splitlines()]
    for line in ["status complete", "hostname crafted", "samples 2", "lost in full rings 5",
                 "lost by hardware 0", "Event 0: cycles:u", "type 0 (hardware)",
                 "sample_type 0x101a7 (IP|TID|TIME|CALLCHAIN|CPU|PERIOD|IDENTIFIER)",
                 "flags exclude_kernel sample_id_all", "SAMPLE 2 144", "ab" * 20 + " /bin/app",
                 "cd" * 20 + " /lib/libx.so",
                 "time span 1.599999999 s, from 0.000000001 to 1.600000000"]:
        assert line in lines
    assert any(line.startswith(f"size {path.stat().st_size} bytes") for line in lines)


@pytest.mark.parametrize("make", [crafted, container])
def test_dump_as_json(make):
    path = make()
    assert dump(path, "SAMPLE")[1] == {
        "type": "SAMPLE", "misc": "0x1", "event_name": "cycles:u", "event": 0, "identifier": 100,
        "ip": "0xffffffffffffec78", "pid": 7, "tid": 7, "time": 1_500_000_001, "cpu": 0,
        "period": 1000, "callchain": ["0x400101"]}
    (comm,) = dump(path, "COMM")
    assert (comm["comm"], comm["sample_id"]["time"]) == ('a "b"\x1b[0m\\xff', 1)
    (unknown,) = dump(path, "UNKNOWN")
    assert (unknown["type_number"], unknown["bytes"]) == (40, "2800000000001000" + "00" * 8)


def test_dump_as_text_is_safe_for_a_terminal():
    text = run(RECFILE, "dump", crafted()).stdout
    assert "\x1b" not in text and r'comm="a "b"\x1b[0m\xff"' in text
    assert re.search(r"^1\.500000001 SAMPLE .* tid=7 .*callchain=\[0x400101\]$", text, re.M)


def test_verify():
    path = container(samples=500)
    whole = path.read_bytes()
    assert "complete: 504 records, 500 samples" in run(RECFILE, "verify", path).stdout
    assert run(RECFILE, "verify", "-q", "-", input=whole, text=False).stdout == b""
    path.write_bytes(whole[:-10])
    assert re.search(r"truncated: .*byte \d+", run(RECFILE, "verify", "-q", path, status=1).stdout)
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:])
    assert re.search(r"damaged: .*bytes? \d+", run(RECFILE, "verify", path, status=1).stdout)


def test_verify_a_perf_data():
    path = crafted()
    assert "no checksums" in run(RECFILE, "verify", path).stdout
    os.truncate(path, 500)
    assert "cut at byte 500" in run(RECFILE, "verify", path, status=1).stdout
    data = PerfData()
    data.event()
    data.record(9, bytes(16))
    assert "damaged" in run(RECFILE, "verify", data.write(), status=1).stdout


def test_a_copy_of_a_cut_file_says_so():
    os.truncate(crafted(), 500)
    result = run(RECFILE, "convert", "-q", "perf.data", "-o", "a", "--to=rec")
    assert "is truncated" in result.stderr
    assert "cut at byte 500" in run(RECFILE, "verify", "a", status=1).stdout


def test_concatenated_recordings():
    Path("both.rec").write_bytes(container("a").read_bytes()
                                 + container("b", samples=3).read_bytes())
    run(RECFILE, "convert", "both.rec", "-o", "copy.rec", "--to", "rec")
    assert re.findall(r"(\d) samples", run(RECFILE, "verify", "copy.rec").stdout) == ["2", "3"]
    assert len(dump("copy.rec", "NEXT_RECORDING")) == 1
    result = run(RECFILE, "convert", "both.rec", "-o", "out.data", "--to", "perf", status=1)
    assert "several recordings" in result.stderr and not list(Path().glob("out.data*"))


def test_a_container_survives_a_copy():
    db = profile("--", workload("spin.c"), "50", output="first.db")
    run(RECFILE, "convert", "perf.rec", "-o", "copy.rec", "--to", "rec")
    assert_same_rows(db, convert("copy.rec"))


@pytest.mark.parametrize("graph", ["pruned", "fp", "dwarf"])
def test_perf_agrees_with_the_database(graph):
    db = profile("--call-graph", graph, "--", workload("spin.c"), "100")
    run(RECFILE, "convert", "perf.rec", "-o", "export.data", "--to", "perf")
    ours = db.rows("SELECT comm, tid, time_ns, period, event, symbol FROM samples"
                   " WHERE module = 'spin' AND symbol NOT LIKE '%@plt'")
    theirs = [(comm, int(tid), nanoseconds(time), int(period), event[:-1], symbol)
              for comm, tid, time, period, event, _, symbol, *_
              in script("export.data", "comm,tid,time,period,event,ip,sym", "-G")]
    assert len(theirs) == db.value("SELECT count(*) FROM samples")
    assert ours and not Counter(ours) - Counter(theirs)

    report = perf("report", "-i", "export.data", "--stdio", "-n", "--no-children", "-g", "none",
                  "--sort", "sym").stdout
    assert int(re.search(r"(\d+) +\[\.\] hot\b", report)[1]) == db.value(
        "SELECT count(*) FROM samples WHERE symbol = 'hot'")
    assert ["main"] in [words[1:] for words in script("export.data", "ip,sym", "--no-inline")]


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-fuse-ld=gold"])
@pytest.mark.parametrize("graph", ["pruned", "dwarf"])
@pytest.mark.alone
def test_perf_unwinds_an_export(flags, graph):
    need("ld.gold")
    profile("-e", "cpu-clock:u", "--call-graph", graph,
            workload("spin.c", "-fomit-frame-pointer", flags), "100")
    run(RECFILE, "convert", "perf.rec", "-o", "export.data", "--to", "perf")
    found = Counter(words[-1] for words in script("export.data", "ip,sym", "--no-inline") if words)
    assert found["_start"] >= found["hot"] > 20


@x86_only
@pytest.mark.alone
def test_perf_follows_frame_pointers_through_jit_code_in_an_export():
    profile("-e", "cpu-clock:u", workload("symbols/mini_jit.c", "-O0"), "dump", "reuse")
    run(RECFILE, "convert", "perf.rec", "-o", "export.data", "--to", "perf")
    found = Counter(words[-1] for words in script("export.data", "ip,sym", "--no-inline") if words)
    assert found["main"] >= 0.9 * len(script("export.data", "ip", "-G")) > 20


@pytest.mark.parametrize("graph", ["pruned", "pruned,64"])
@pytest.mark.alone
def test_an_export_of_pruned_copies_has_the_same_stacks(graph):
    query = ("SELECT s.time_ns, k.status, f.depth, f.address, f.gap FROM samples s JOIN stacks k"
             " ON k.id = s.stack_id JOIN stack_frames f USING (stack_id) ORDER BY s.id, f.depth")
    rows = profile("-e", "cpu-clock:u", "--call-graph", graph,
                   workload("spin.c", "-fomit-frame-pointer"), "50").rows(query)
    run(RECFILE, "convert", "perf.rec", "-o", "export.data", "--to", "perf")
    run(RECFILE, "convert", "export.data", "-o", "back.rec", "--to", "rec")
    assert len(rows) > 50
    assert convert("export.data").rows(query) == convert("back.rec").rows(query) == rows


def test_perf_names_the_kernel_in_an_export():
    need_recording("kernel")
    db = profile("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")
    ours = dict(db.rows("SELECT printf('%x', ip), symbol FROM samples WHERE module = '[kernel]'"))
    if not any(ours.values()):
        pytest.skip("the kernel hides its symbols")
    run(RECFILE, "convert", "perf.rec", "-o", "export.data", "--to", "perf")
    theirs = dict(words[:2] for words in script("export.data", "ip,sym", "-G"))
    # One address can have several names.
    assert sum(theirs[ip] == name for ip, name in ours.items()) > len(ours) / 2


@pytest.mark.parametrize("to_pipe", [False, True])
def test_perf_reads_exported_tracepoints(to_pipe):
    run(*with_tracefs(REC, "-e", "syscalls:sys_enter_write", "-e", "task:task_rename", "--",
                      "dd", "if=/dev/zero", "of=/dev/null", "bs=4660", "count=3", "status=none"))
    with open("export.pipe", "wb") as stream:
        run(RECFILE, "convert", "perf.rec", "-o", "-" if to_pipe else "export.data", "--to", "perf",
            stdout=stream)
    with open("export.pipe", "rb") as stream:
        text = perf("script", "-i", "-" if to_pipe else "export.data", stdin=stream).stdout
    # Where perf cannot parse a newer kernel's print line, it lists the fields.
    assert len(re.findall(r"syscalls:sys_enter_write: (fd: 0x0*1, .*count: 0x0*1234"
                          r"|.* fd=1 .*count=4660)", text)) == 3


def test_perf_reads_exported_counts():
    db = profile("--stat", "-e", "page-faults:u,duration_time", "--", workload("spin.c"), "10")
    run(RECFILE, "convert", "perf.rec", "-o", "export.data", "--to", "perf")
    faults = db.value("SELECT sum(value) FROM counts WHERE event = 'page-faults:u'")
    assert f"{faults},,page-faults" in perf("stat", "-x,", "report", "-i", "export.data").stderr


def test_fields_newer_than_perf_6_1_are_left_out():
    data = PerfData(attr_size=136)
    data.event("cycles", craft.BRANCH_STACK, config3=1, branch_sample_type=1 << 19 | 8)
    data.sample(10, 7, branches=[(0x10, 0x20, {"cycles": 3})], tail=data.words([0x99]))
    assert dump(data.write(), "SAMPLE")[0]["branches"][0]["counters"] == "0x99"
    run(RECFILE, "convert", "perf.data", "-o", "export.data", "--to", "perf")
    assert script("export.data", "brstack")[0][0].startswith("0x10/0x20/-/-/-/3")


@pytest.mark.parametrize("to", ["rec", "perf"])
class TestOutputs:
    def command(self, to, output="out", input="perf.data"):
        return [RECFILE, "convert", input, "-o", output, "--to", to]

    def test_private_and_previous_kept(self, to):
        crafted()
        Path("out").write_text("previous")
        run(*self.command(to))
        assert stat.S_IMODE(os.stat("out").st_mode) == 0o600
        assert Path("out.old").read_text() == "previous"
        assert sorted(os.listdir()) == ["out", "out.old", "perf.data"]

    def test_through_pipes(self, to):
        result = run(*self.command(to, "-", "-"), input=crafted().read_bytes(), text=False)
        Path("out").write_bytes(result.stdout)
        assert dump("out", "SAMPLE") == dump("perf.data", "SAMPLE")

    def test_never_the_input(self, to):
        content = crafted().read_bytes()
        os.symlink("perf.data", "link")
        os.mkdir("dir")
        crafted("dir/data")
        for input, output in [("perf.data", "perf.data"), ("link", "./perf.data"),
                              ("dir", "dir/data"), ("dir", "dir/data.0")]:
            assert "the input" in run(*self.command(to, output, input), status=1).stderr
        assert Path("perf.data").read_bytes() == Path("dir/data").read_bytes() == content

    def test_out_of_space(self, to):
        crafted()
        Path("out").write_text("previous")
        result = run(*self.command(to), status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)))
        assert "cannot write out" in result.stderr
        assert sorted(os.listdir()) == ["out", "perf.data"]
        assert Path("out").read_text() == "previous"

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
    def test_killed_while_writing(self, to, number):
        crafted()
        Path("out").write_text("previous")
        result = run("strace", "-o", os.devnull, "-e", "trace=fdatasync", "-e",
                     f"inject=fdatasync:signal={number}", *self.command(to), status=None,
                     preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        if "ptrace" in result.stderr.lower():
            pytest.skip("strace is not allowed here")
        assert result.returncode == -number and Path("out").read_text() == "previous"
        assert number == signal.SIGKILL or sorted(os.listdir()) == ["out", "perf.data"]

    def test_two_at_once(self, to):
        runs = [subprocess.Popen(self.command(to, input=crafted(f"in{n}", samples=n)) + ["-q"])
                for n in (1000, 1001)]
        assert [process.wait() for process in runs] == [0, 0]
        assert re.search("100[01] samples", run(RECFILE, "verify", "out").stdout)


@pytest.mark.parametrize("arguments, complaint", [
    ("", "name a command"), ("show x", "'show' is not a command"), ("info", "one recording"),
    ("info x y", "one recording"), ("info --json x", "--json is not an option of info"),
    ("dump -z x", "unknown option -z"), ("dump --all x", "unknown option --all"),
    ("convert x --to rec", "needs -o"), ("convert x -o y", "needs --to"),
    ("convert x -o y --to svg", "is not one of rec|perf"), ("pack x -o", "-o needs a value")])
def test_usage_errors(arguments, complaint):
    assert complaint in run(RECFILE, *arguments.split(), status=2).stderr


def test_bad_inputs():
    Path("empty").touch()
    Path("text").write_text("This is some other kind of file.\n")
    Path("stub").write_bytes(crafted().read_bytes()[:50])
    for name, cause in [("absent", "No such file"), ("empty", "empty"), ("text", "not a"),
                        ("stub", "inside its header")]:
        message = run(RECFILE, "info", name, status=1).stderr
        assert name in message and cause in message


def test_a_full_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space" in run(RECFILE, "dump", crafted(), stdout=full, status=1).stderr


def test_help_and_version():
    assert "Examples:" in run(RECFILE, "pack", "--help").stdout
    assert re.fullmatch(r"recfile \d+\.\d+\.\d+\n", run(RECFILE, "--version").stdout)
