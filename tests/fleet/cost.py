"""Measures what a sample costs a fleet, in bytes and CPU time, for the figures in docs/fleet.md.

Run it with `make fleet-cost`. Fixed costs are taken from a short run, and subtracted.
"""

import contextlib
import operator
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from cluster import Ingest
from harness import REC, convert, run, workload

# The unit's 19 samples a second on each of 16 busy CPUs, and its size of file.
HOST_RATE = 19 * 16
FILE_SIZE = "4M"
THREADS = 2
SLOW_SECONDS = 60
ROUNDS = 8_000_000


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def tree_cpu(pid):
    """Seconds used by a process's live descendants, and by those that they have waited for."""
    seconds = 0
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            for child in (thread / "children").read_text().split():
                fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
                seconds += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + tree_cpu(child)
    return seconds


def ingest_cpu(input, output):
    """Spark does not wait for its Python workers, so their time is read while they live."""
    readings = []
    job = Ingest(input, output, master="local[1]", short=False,
                 kill_when=lambda: readings.append(tree_cpu(os.getpid())))
    assert job.status == 0, job.log
    return max(readings)


def count(db, table):
    return db.value(f"SELECT count(*) FROM {table}")


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def record_slowly(pid, seconds):
    """The samples, bytes and recorder's CPU time of a recording at the pace of a real host."""
    before = children_cpu()
    run(REC, "-F", HOST_RATE // THREADS, "-p", pid, "--duration", seconds, "-o", "slow.rec")
    used = children_cpu() - before
    return count(convert("slow.rec"), "samples"), Path("slow.rec").stat().st_size, used


def measure_recording(forest):
    with subprocess.Popen([forest, str(10**12), str(THREADS)]) as busy:
        try:
            short, long = record_slowly(busy.pid, 2), record_slowly(busy.pid, 2 + SLOW_SECONDS)
        finally:
            busy.kill()
    samples, written, used = map(operator.sub, long, short)
    print(f"Recording {samples / SLOW_SECONDS:.0f} samples a second. For each sample:")
    print(f"{written / samples:8.1f} bytes")
    print(f"{1e6 * used / samples:8.1f} us of CPU time in rec")


def measure_ingesting(forest):
    Path("tiny").mkdir()
    Path("recordings").mkdir()
    run(REC, "-o", "tiny/perf.rec", "--", forest, "100000")
    run(REC, "-e", "cpu-clock", "-c", "20000", f"--switch-output={FILE_SIZE}", "-o",
        "recordings/perf.rec", "--", forest, ROUNDS, THREADS)
    paths = list(Path("recordings").iterdir())
    samples = stacks = converting = 0
    for path in paths:
        before = children_cpu()
        db = convert(path)
        converting += children_cpu() - before
        samples += count(db, "samples")
        stacks += count(db, "stacks")

    fixed = ingest_cpu("tiny", "tiny-profiles")
    ingesting = ingest_cpu("recordings", "profiles") - fixed
    print(f"Ingesting {len(paths)} files, {samples} samples, {stacks} stacks; a job starts in"
          f" {fixed:.0f} s of CPU time. For each sample:")
    for table in "", "samples", "stack_frames", "stack_functions", "profile":
        print(f"{size(f'profiles/{table}') / samples:8.2f} bytes of Parquet {table}")
    print(f"{1e6 * ingesting / samples:8.1f} us of CPU time to ingest")
    print(f"{1e6 * converting / samples:8.1f} us of that in perf2sql")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        measure_recording(workload("forest.c"))
        measure_ingesting(workload("forest.c"))
