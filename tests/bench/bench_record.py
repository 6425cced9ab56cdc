"""The recorder beside perf record, with the same events and frame-pointer chains."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from statistics import median

import forest
from frame import (PERF, Row, at_most, benchmark, byte_count, faster, long_benchmark, measure,
                   megabytes, number, scaled, seconds, share)
from harness import REC, ROOT, convert, need_recording, with_tracefs, workload
from running import Recorder, memory_of

MB = 1_000_000
TURNS = 5
STORM_WRITES = 1_000_000
FP = ("--call-graph", "fp")


def record(recorder, *arguments, **options):
    """Return what it cost, the number of samples, and the size of the file."""
    output = Path("recording")
    output.unlink(missing_ok=True)
    cost = measure(*recorder, "-o", output, *arguments, **options)
    return cost, forest.count_samples(output), output.stat().st_size


def size_and_cost(what, *arguments, **options):
    """The recorders take turns, and each figure is the median of its runs."""
    need_recording()
    turns = [[record(recorder, *arguments, **options) for recorder in ([REC], [*PERF, "-z"])]
             for _ in range(TURNS)]
    sides = [*zip(*turns)]
    yield share(f"Bytes a sample, frame pointers: {what}", "`perf record -z`",
                *(median(size / samples for _, samples, size in runs) for runs in sides),
                byte_count, 0.5, 0.25)
    yield share(f"Recorder's CPU time a sample: {what}", "`perf record -z`",
                *(median(cost.own_cpu / samples for cost, samples, _ in runs) for runs in sides),
                seconds, 1, 0.5)


@benchmark
def chains():
    """Size and cost of recording forest, with frame pointers."""
    yield from size_and_cost("forest", *forest.SAMPLING,
                             *forest.command(forest.rounds_for(scaled(500_000))))


@benchmark
def copying():
    """The same, beside a perf that does not compress. Its start is a part of its cost."""
    for samples in 800_000, forest.SAMPLES:
        command = forest.command(forest.rounds_for(scaled(samples)))
        turns = [[record(recorder, *forest.SAMPLING, *command) for recorder in ([REC], PERF)]
                 for _ in range(3)]
        yield share(f"Recorder's CPU time a sample: forest, {number(scaled(samples))} samples",
                    "`perf record -g`", *(median(cost.own_cpu / count for cost, count, _ in runs)
                                          for runs in zip(*turns)), seconds, 1, 0.7)


@benchmark
def build():
    """Size and cost of recording a parallel compile: of this project."""
    yield from size_and_cost("parallel compile", "-e", "cpu-clock", "-F", 10000, *FP,
                             "make", "-C", ROOT, "-j4", f"BUILD={Path('objects').resolve()}",
                             Path("objects/bin/recfile").resolve(), env={"PATH": "/usr/bin:/bin"},
                             before=lambda: shutil.rmtree("objects", ignore_errors=True))


@benchmark
def start():
    """Starting and exiting."""
    need_recording()
    ours, theirs = (measure(*recorder, "-o", "start", "-e", "cpu-clock:u", "true", runs=31,
                            before=lambda: Path("start").unlink(missing_ok=True)).wall
                    for recorder in ([REC], [*PERF, "-B"]))
    yield faster("Start and exit around `true`", "`perf record -B`", ours, theirs, 5, 20)


@benchmark
def resident():
    """The recorder's memory."""
    need_recording()
    ours, theirs = (record(recorder, "-e", "cpu-clock", "-F", 20000, *FP,
                           *forest.command(scaled(3_000_000)))[0].memory
                    for recorder in ([REC], PERF))
    yield at_most("Recorder's resident memory at 20 kHz", "`perf record`", ours, theirs,
                  megabytes, 12 * MB, 4 * MB)


def storm_arguments():
    need_recording("kernel")
    return ("-e", "syscalls:sys_enter_write", *FP, "-m", 128, workload("exact.c"),
            scaled(STORM_WRITES), 2)


def storm_losses(where):
    rounds = 3
    kept = [0, 0]
    for _ in range(rounds):
        for i, recorder in enumerate(([REC], PERF)):
            record(recorder, *storm_arguments(), wrapper=with_tracefs())
            # On a busy machine perf stores a few samples twice.
            kept[i] += convert("recording").value(
                "SELECT count(*) FROM (SELECT DISTINCT tid, time_ns FROM samples)")
    hits = rounds * 2 * scaled(STORM_WRITES)
    ours, theirs = (hits - samples for samples in kept)
    row = at_most(f"Lost of {number(hits)} hits in the tracepoint storm{where}", "`perf record`",
                  ours, theirs, number, must=theirs, goal=0)
    row.must, row.goal = "no more", "none"
    return row


@benchmark
def storm():
    """Losses, size and cost while two threads do nothing but hit a tracepoint."""
    yield storm_losses("")
    yield from size_and_cost("tracepoint storm", *storm_arguments(),
                             wrapper=with_tracefs())


@benchmark
def busy():
    """Losses in that storm while two other programs compete for each CPU."""
    rivals = [subprocess.Popen([workload("spin.c"), "3600000"])
              for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        yield storm_losses(", on a busy machine")
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


@benchmark
def killed():
    """How much of the end SIGKILL costs, at worst."""
    worst = 0
    for tenths in range(10):
        with Recorder(workload("spin.c"), 10 ** 9) as rec:
            time.sleep(1 + tenths / 10)
            moment = time.monotonic_ns()
            rec.signal(signal.SIGKILL)
        last = convert("perf.rec").value("SELECT max(time_ns) FROM samples WHERE function = 'hot'")
        worst = max(worst, (moment - last) / 1e9)
    yield at_most("Samples lost to SIGKILL, worst of 10", "", worst, None, seconds, must=1)


@long_benchmark
def forks():
    """Ten minutes of a fork storm, in a new file each second: memory, disk and names."""
    memory, disk, named, samples = [], 0, 0, 0
    kept = Path("kept")
    kept.mkdir()
    with Recorder("-o", kept / "perf.rec", "--switch-output=1s", "--switch-max-files", 10, "-e",
                  "page-faults:u", "-c", 20, "sh", "-c", "while :; do /bin/true; done") as rec:
        start = time.monotonic()
        while time.monotonic() < start + scaled(600):
            time.sleep(5)
            memory.append(memory_of(rec.pid, "VmRSS"))
            rec.freeze()
            files = sorted(kept.glob("perf.rec.[0-9]*"))
            disk = max(disk, sum(path.stat().st_size for path in kept.iterdir()))
            shutil.copy(files[-1], "latest.rec")
            rec.thaw()
            ((good, count),) = convert("latest.rec", "--strict", "--no-lines").rows(
                "SELECT sum(comm IS NOT NULL AND module IS NOT NULL), count(*) FROM samples")
            named, samples = named + good, samples + count
        said = rec.stop()
    tenth = max(1, len(memory) // 10)
    yield share(f"Recorder's memory in a fork storm of {scaled(600)} s: last tenth",
                "second tenth", max(memory[-tenth:]), max(memory[tenth:2 * tenth]), megabytes, 1.1)
    yield Row("Most disk used by its last ten files", ours=megabytes(disk))
    yield Row(f"Samples with a process and a module, in {len(memory)} files converted alone",
              ours=f"{number(named)} of {number(samples)}")
    yield Row("Its totals", ours=re.search(r"\d+ samples, .* files", said)[0])
