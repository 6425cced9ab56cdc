"""How the converter's time and memory grow, on synthesized recordings of a real program."""

import random
from array import array
from pathlib import Path

from bench_convert import remove_output
from craft import CALLCHAIN, CONTEXT_USER, IP, TID, TIME, PerfData
from frame import long_benchmark, measure, megabytes, number, scaled, seconds, share
from harness import PERF2SQL, RECFILE, Database, run, workload
from scenes import Program

STACKS, DEPTH = 100_000, 6
# A header, the ip, the ids, the time, the chain's length, its marker and its addresses.
SAMPLE_WORDS, TIME_WORD = 6 + DEPTH, 3


def begin():
    """A recording, its program, and a source of random stacks."""
    app, data, rng = Program(workload("forest.c", "-no-pie")), PerfData(), random.Random(1)
    data.event("cycles", sample_type=IP | TID | TIME | CALLCHAIN)
    steps = [name for name in app.address if name.startswith("step_")]
    return data, app, lambda: app.chain(*rng.choices(steps, k=DEPTH))


def write_samples(path, count):
    """One process, which goes through the same stacks again and again."""
    data, app, random_chain = begin()
    app.start(data, 1, 7)
    with open(path, "wb") as file:
        file.write(data.pipe())
        data.records.clear()
        for _ in range(STACKS):
            chain = random_chain()
            data.sample(0, 7, chain[0], callchain=[CONTEXT_USER, *chain])
        words = array("Q", data.data())
        for done in range(0, count, STACKS):
            words[TIME_WORD::SAMPLE_WORDS] = array("Q", range(1000 * (done + 1),
                                                              1000 * (done + STACKS + 1), 1000))
            file.write(words[:SAMPLE_WORDS * (count - done)])


def write_processes(path, count):
    """Each is forked, executes the program, maps three libraries, has ten samples and exits."""
    data, app, random_chain = begin()
    chains = [random_chain() for _ in range(1000)]
    app.start(data, 1, 7)
    for i in range(count):
        time, pid = 1000 * (i + 1), 100 + i % 32000
        data.fork(time, pid, 7)
        app.start(data, time + 1, pid)
        for library in range(3):
            data.mmap(time + 2, pid, (i + 1 << 24) + (library << 20), 1 << 20, f"/lib{library}.so",
                      build_id=f"{library + 1:040x}")
        for j in range(10):
            chain = chains[(10 * i + j) % len(chains)]
            data.sample(time + 10 + j, pid, chain[0], callchain=[CONTEXT_USER, *chain])
        data.exit(time + 100, pid, 7)
    data.write(path, pipe=True)


def convert(path, samples):
    cost = measure(PERF2SQL, path, "-o", "out.db", runs=3, before=remove_output)
    assert Database("out.db").value("SELECT sum(self_samples) FROM profile"
                                    " WHERE function NOTNULL") == samples
    remove_output()
    return cost


def growth(what, count, small, large, memory_bound):
    """Ten times the work may take ten times as long, and a fifth more for caches and noise."""
    ours, against = f"{number(10 * count)} {what}", number(count)
    yield share(f"Time for {ours}", against, large.wall, small.wall, seconds, must=12)
    yield share(f"Memory for {ours}", against, large.memory, small.memory, megabytes, memory_bound)


@long_benchmark
def samples():
    """Converting 2 and 20 million samples of the same 100,000 stacks, in both formats."""
    count, costs = scaled(2_000_000), {"perf.data": [], "rec": []}
    for size in (count, 10 * count):
        write_samples("scaling.data", size)
        run(RECFILE, "convert", "scaling.data", "-o", "scaling.rec", "--to", "rec")
        costs["perf.data"].append(convert("scaling.data", size))
        costs["rec"].append(convert("scaling.rec", size))
        for path in Path().glob("scaling.*"):
            path.unlink()
    for format, (small, large) in costs.items():
        yield from growth(f"samples ({format})", count, small, large, memory_bound=1.2)


@long_benchmark
def processes():
    """Converting 10,000 and 100,000 short processes."""
    count, costs = scaled(10_000), []
    for size in (count, 10 * count):
        write_processes("processes.data", size)
        costs.append(convert("processes.data", 10 * size))
    yield from growth("processes", count, *costs, memory_bound=10)
