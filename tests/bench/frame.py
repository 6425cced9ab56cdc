"""What benchmarks are written with.

A benchmark is a function in a bench_*.py file here, marked @benchmark, that yields rows. All run
in one scratch folder, and may use the end-to-end tests' harness:

    @benchmark
    def start():
        "Starting and exiting."
        ours, theirs = measure(REC, "true", runs=9), measure("perf", "record", "true", runs=9)
        yield faster("Start and exit", "`perf record`", ours.wall, theirs.wall, must=5, goal=20)

A table of another shape has dicts for rows, from heading to cell. A string is a note.
"""

import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import run, workload

HERE = Path(__file__).resolve().parent
SCALE = float(os.environ.get("SCALE", 1))
BENCHMARKS = {}
# Without the build-id cache and the BPF thread, which only cost perf time.
PERF = ("perf", "record", "-N", "--no-bpf-event")


def benchmark(function, long=False):
    """Register a benchmark under its function's name."""
    function.long = long
    BENCHMARKS[function.__name__] = function
    return function


def long_benchmark(function):
    """Register a benchmark that runs only when it is named."""
    return benchmark(function, long=True)


def scaled(work):
    """An amount of work, times SCALE."""
    return max(1, round(work * SCALE))


@dataclass
class Cost:
    wall: float     # seconds
    own_cpu: float  # seconds in the command's own threads
    cpu: float      # seconds, with its children
    memory: float   # peak resident bytes of it or of its largest child
    messages: str   # what it printed on stderr in the last run
    status: int     # and how that ended


def measure(*command, runs=1, before=None, wrapper=(), **options):
    """Run a command, its output discarded, and return the median of each cost.

    `before` is called ahead of each run. `wrapper` is a command prefix that is not measured.
    """
    options.setdefault("stdout", subprocess.DEVNULL)
    options.setdefault("timeout", None)
    report = Path("measure.txt").resolve()
    figures = []
    for _ in range(runs):
        if before:
            before()
        result = run(*wrapper, workload(HERE / "measure.c"), report, *command, **options)
        figures.append([float(word) for word in report.read_text().split()])
    wall, own_cpu, cpu, kib = map(statistics.median, zip(*figures))
    words = " ".join(Path(str(word)).name for word in command)
    print(f"  {seconds(wall):>9} {megabytes(kib * 1024):>8}  {words[:100]}", file=sys.stderr)
    return Cost(wall, own_cpu, cpu, kib * 1024, result.stderr, result.returncode)


def costs_in_turns(*commands, turns, before=None):
    """The median run of each command. They take turns, so a slow spell falls on all alike.

    Every other turn goes backwards, since what ran before a command can slow it.
    """
    runs = [(command, []) for command in commands]
    for turn in range(turns):
        for command, costs in runs[::-1 if turn % 2 else 1]:
            costs.append(measure(*command, before=before))
    return [sorted(costs, key=lambda cost: cost.wall)[turns // 2] for _, costs in runs]


def times_in_turns(*commands, **options):
    return [cost.wall for cost in costs_in_turns(*commands, **options)]


def remove_output():
    """Freeing a large file's blocks takes time, which is not the next run's."""
    for path in Path().glob("out.db*"):
        path.unlink()
    os.sync()


def number(value):
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def seconds(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size:
            return f"{number(value / size)} {unit}"
    return f"{number(value * 1e9)} ns"


def megabytes(value):
    return f"{number(value / 1e6)} MB"


def byte_count(value):
    return f"{number(value)} B"


@dataclass
class Row:
    """A line of the table. The functions below make the usual kinds."""

    measure: str
    against: str = ""
    ours: str = ""
    theirs: str = ""
    ratio: str = ""
    must: str = ""
    goal: str = ""
    met: str = ""


def verdict(meets, must, goal):
    if goal is not None and meets(goal):
        return "goal"
    if must is None:
        return ""
    return "must" if meets(must) else "**no**"


def _bounds(show, *bounds):
    return ["" if bound is None else show(bound) for bound in bounds]


def _times(ratio):
    return f"{number(ratio)}x"


def faster(what, against, ours, theirs, must=None, goal=None):
    """Two times: ours has to be `must` times as fast."""
    ratio = theirs / ours
    return Row(what, against, seconds(ours), seconds(theirs), f"{_times(ratio)} as fast",
               *_bounds(_times, must, goal), verdict(lambda bound: ratio >= bound, must, goal))


def share(what, against, ours, theirs, show, must=None, goal=None):
    """Two costs, which `show` formats: ours may be at most `must` times theirs."""
    ratio = ours / theirs
    return Row(what, against, show(ours), show(theirs), _times(ratio),
               *_bounds(_times, must, goal), verdict(lambda bound: ratio <= bound, must, goal))


def at_most(what, against, ours, theirs, show, must=None, goal=None):
    """Two costs (theirs may be None): ours may be at most the amount `must`."""
    return Row(what, against, show(ours), *_bounds(show, theirs),
               _times(ours / theirs) if theirs else "", *_bounds(show, must, goal),
               verdict(lambda bound: ours <= bound, must, goal))
