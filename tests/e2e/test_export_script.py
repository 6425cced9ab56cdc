"""`perfq export --to perf-script`: it is what perf prints, and no name can change its structure."""

import re
from pathlib import Path

import pytest

from exports import Frame, export, script_records
from harness import PERFQ, convert, need, need_recording, run, workload
from stacks import MS, Stacks, write_gaps, write_usual


def records(*arguments):
    return script_records(export("perf-script", *arguments).read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("options", ["-g --sample-cpu", "--call-graph dwarf,2048"])
def test_it_is_what_perf_script_prints(options):
    """perf names the C library's aliases otherwise, and marks no gaps. From stack copies it shows
    inlined calls, and takes one from a return address."""
    need("perf")
    need_recording()
    program, has_copies = workload("inlined.c", "-pie", "-fPIE"), "dwarf" in options
    run("perf", "record", "-o", "perf.data", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 999,
        *options.split(), program)
    convert("perf.data")
    theirs = run("perf", "script", "-i", "perf.data", "-F", "+pid", text=False).stdout
    ours = export("perf-script").read_bytes()
    assert re.findall(rb"(?m)^\S.*", ours) == re.findall(rb"(?m)^\S.*", theirs)

    def in_work(text):
        return [record.frames for record in script_records(text)
                if any(frame.name == "work" for frame in record.frames)]

    def up_to_main(frames):
        return frames[:[frame.name for frame in frames].index("main") + 1]

    assert len(in_work(ours)) > 10
    for mine, perfs in zip(in_work(ours), in_work(theirs), strict=True):
        *mine, caller = up_to_main(mine)
        *perfs, perfs_caller = up_to_main(perfs)
        if has_copies:
            caller = caller._replace(address=f"{int(caller.address, 16) - 1:x}",
                                     offset=f"{int(caller.offset, 16) - 1:x}")
        assert [frame for frame in mine if has_copies or frame.module != "inlined"] == perfs
        assert caller == perfs_caller and caller.module == str(program)
    assert re.search(rb"\t +\w+ count\+0x\w+ \(inlined\)\n\t +\w+ work\+0x", ours)


def test_each_sample_is_a_record_in_time_order():
    with Stacks("perf.db") as db:
        db.sample("main;late", [30, 10], tid=101, comm="worker")
        db.sample("main;early", [20, 20, 0], period=7)
    assert [(r.comm, r.pid, r.tid, r.cpu, r.time, r.period, r.event) for r in records()] == [
        (comm, "100", tid, "000", f"5.0{ms:02}000", period, "cpu-clock")
        for ms, comm, tid, period in [
            (0, "app", "100", "7"), (10, "worker", "101", "1000000"), (20, "app", "100", "7"),
            (20, "app", "100", "7"), (30, "worker", "101", "1000000")]]


def test_a_wait_is_a_record_among_the_samples():
    with Stacks("perf.db") as db:
        db.sample("main", [0, 9])
        db.wait("main;k_read", 1, 8)
        db.db.execute("UPDATE events SET ns_per_period = 1")
    assert [(r.event, int(r.period), r.frames[0].name) for r in records("--wall")] == [
        ("wall", MS, "main"), ("wall", 8 * MS, "[blocked]"), ("wall", MS, "main")]


def test_latency_shares_the_period():
    with Stacks("perf.db") as db:
        db.sample("main", [0])
        db.row("parallelism", sample_id=1, threads=4)
    assert [int(record.period) for record in records("--latency")] == [MS // 4]


@pytest.mark.parametrize("comm", ["a 1/2 3.000000: 4 x: ", "# a", " a ", "\ta", "a [7]", "a -1/-1",
                                  "a\n\nb 1/1 1.000000: 1 x: "])
def test_no_name_forges_a_field_or_a_record(comm):
    name, path = " f (/lib)\n\t1 g", "/a b (deleted)\n"
    with Stacks("perf.db") as db:
        db.sample([name, "[gap]"], [0], comm=comm, event="e: 5 f")
        db.db.execute("UPDATE modules SET path = ?", [path])
    (record,) = records()
    assert record == (comm, "100", "100", "000", "5.000000", "1000000", "e: 5 f",
                      [Frame("0", "[gap]", "0", path), Frame("0", name, "0", path)])
    assert "[gap]" not in Path("perf-script.out").read_text()


def test_it_tells_of_stacks_that_are_not_whole():
    write_gaps("perf.db")
    assert "40.0% of stacks are not whole" in run(PERFQ, "export", "--to", "perf-script").stderr


@pytest.mark.slow
def test_memory_does_not_grow_with_the_samples():
    need("time")

    def peak_kib(path):
        return int(run("time", "-f", "%M", PERFQ, "export", "--to", "perf-script", "-i", path,
                       "-o", "/dev/null").stderr)

    write_usual("few.db")
    with Stacks("many.db") as db:
        db.sample("main", range(300_000))
    # SQLite's cache takes 8 MiB.
    assert peak_kib("many.db") < peak_kib("few.db") + 12 * 1024
