"""Forest, recorded and converted once for all the benchmarks of a run: about 2 million samples."""

import functools
import re
from pathlib import Path

from frame import PERF, measure, scaled
from harness import PERF2SQL, RECFILE, need_recording, run, workload

# One sample for every 20 µs of CPU time.
SAMPLING = ("-e", "cpu-clock", "-c", "20000", "--call-graph", "fp")
SAMPLES = 2_000_000


def command(rounds):
    return workload("forest.c"), rounds, 2


def count_samples(recording):
    return int(re.search(r"^  samples +(\d+)", run(RECFILE, "info", recording).stdout, re.M)[1])


def record_with_perf(rounds, output):
    run(*PERF, *SAMPLING, "-o", output, *command(rounds))


@functools.cache
def rounds_for(samples):
    """Machines differ in speed, and in what a sample costs, so a short run sets the work."""
    need_recording()
    trial = 1_000_000
    record_with_perf(trial, "trial.data")
    return round(trial * samples / count_samples("trial.data"))


@functools.cache
def record(samples):
    wanted, path = scaled(samples), Path(f"forest-{samples}.data").resolve()
    rounds = rounds_for(wanted)
    record_with_perf(rounds, path)
    # The short run can be off by a quarter.
    taken = count_samples(path)
    if abs(taken - wanted) > wanted / 20:
        record_with_perf(round(rounds * wanted / taken), path)
    return path


def perf_data(samples=SAMPLES):
    """The path of perf's recording."""
    return record(samples)


@functools.cache
def recording():
    """The path of the same samples in rec's format."""
    run(RECFILE, "convert", perf_data(), "-o", "forest.rec", "--to", "rec")
    return Path("forest.rec").resolve()


@functools.cache
def database():
    """The path of their database."""
    run(PERF2SQL, perf_data(), "-o", "forest.db")
    return Path("forest.db").resolve()


@functools.cache
def perf_report():
    """The cost of `perf report --stdio`, with call graphs: over a minute, so it runs once."""
    return measure("perf", "report", "--stdio", "-i", perf_data())
