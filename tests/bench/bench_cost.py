"""Work whose cost could grow as a product, at its usual size and at ten times that."""

import random
import shutil
from pathlib import Path

from bench_convert import remove_output
from bench_scaling import write_processes, write_samples
from craft import PerfData
from frame import long_benchmark, measure, megabytes, number, scaled, seconds, share
from harness import PERF2SQL, PERFQ, REC, Database, need_recording, run, workload

CAPPED = ("prlimit", f"--data={400 * 10**6}")
CODE = 0x7f0000000000


def compare(what, count, cost, time_bound, memory_bound):
    count = scaled(count)
    small, large = cost(count), cost(10 * count)
    what, against = what.format(number(10 * count)), number(count)
    yield share(f"Time {what}", against, large.wall, small.wall, seconds, time_bound)
    yield share(f"Memory {what}", against, large.memory, small.memory, megabytes, memory_bound)


def convert(*words):
    return measure(PERF2SQL, *words, "-o", "out.db", runs=3, before=remove_output, wrapper=CAPPED)


def forks(count):
    need_recording()
    run(REC, "-m", "8M", "-o", "forks.rec", workload("maps_and_forks.c"), count, count)
    cost = convert("forks.rec")
    assert Database("out.db").value("SELECT count(*) FROM processes") > count
    return cost


def jit_map(count):
    """Each function lands somewhere in the same megabyte, and there is a sample for each."""
    data, rng = PerfData(), random.Random(1)
    data.event("cycles")
    data.mmap(1, 7, CODE, 2 << 20, "//anon", CODE)
    with open("perf-7.map", "w") as file:
        for i in range(count):
            address = CODE + 32 * rng.randrange(1 << 15)
            print(f"{address:x} {32 * rng.randrange(1, 256):x} method_{i}", file=file)
            data.sample(10 + i, 7, address)
    cost = convert(data.write("jit.data"), "--debug-dir", ".")
    assert Database("out.db").value("SELECT count(function) FROM samples") == count
    return cost


def threads(count):
    write_samples("threads.data", count)
    run(PERF2SQL, "threads.data", "-o", "out.db")
    Path("threads.data").unlink()
    return measure(PERFQ, "threads", "-i", "out.db", runs=3, wrapper=CAPPED)


def append(count):
    """The same 10,000 samples are added to a collection that has been appended to before."""
    def restore():
        shutil.copy("collection.db", "out.db")
        run("sync", "out.db")

    write_samples("held.data", count)
    write_processes("added.data", 1000)
    Path("collection.db").unlink(missing_ok=True)
    run(PERF2SQL, "held.data", "--append", "-o", "collection.db")
    Path("held.data").unlink()
    cost = measure(PERF2SQL, "added.data", "--append", "-o", "out.db", runs=5, before=restore,
                   wrapper=CAPPED)
    assert Database("out.db").value("SELECT count(*) FROM samples") == count + 10_000
    return cost


def rotated_bytes(ballast_mb):
    """Of three seconds of a program with that many MB which do not compress."""
    need_recording()
    Path("ballast").write_bytes(random.Random(1).randbytes(ballast_mb * 10**6))
    run("objcopy", "--add-section", ".ballast=ballast", workload("spin.c"), "large")
    shutil.rmtree("rotated", ignore_errors=True)
    Path("rotated").mkdir()
    run(*CAPPED, REC, "--embed", "--switch-output=1M", "-o", "rotated/r.rec", "./large", 3000)
    return sum(path.stat().st_size for path in Path("rotated").iterdir())


@long_benchmark
def cost():
    """Mappings and forks, a JIT map, perfq threads, appends and rotation, under a cap on memory."""
    yield from compare("to convert {} mappings and as many forks", 1200, forks, 12, 10)
    yield from compare("to convert a JIT map of {} lines over 1 MB", 100_000, jit_map, 15, 10)
    yield from compare("for `perfq threads` on {} samples", 2_000_000, threads, 15, 1.5)
    yield from compare("to append to {} samples", 2_000_000, append, 1.5, 1.2)
    yield share("Files of `--embed --switch-output=1M`, program of 20 MB", "2 MB",
                rotated_bytes(20), rotated_bytes(2), megabytes, 10)
