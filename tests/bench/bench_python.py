"""Python's frames beside py-spy's, and what looking for them costs a program that has none."""

import math
import re
from collections import Counter
from pathlib import Path
from statistics import median

from frame import Row, at_most, benchmark, number, scaled, seconds, share, times_in_turns
from harness import BUILD, REC, ROOT, convert, need, need_bpf, run, workload
from pythons import APP, names, stacks

PYTHON, RATE, TURNS = "/usr/bin/python3", 999, 15
PY_SPY = BUILD / "py-spy/bin/py-spy"
# Each says how long its work took, which leaves out a profiler's start and end.
TIMED = "import time\n{}\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
PROGRAMS = {
    "`ast.unparse`": ("import ast, argparse; tree = ast.parse(open(argparse.__file__).read())",
                      "for _ in range({}): ast.unparse(tree)", 15),
    "`difflib`": ("import difflib; old = open(difflib.__file__).readlines()[:400]\n"
                  "new = [line.replace('e', 'a', 1) for line in old]",
                  "for _ in range({}): list(difflib.ndiff(old, new))", 1),
}
SHARES = {"one": 1 / 8, "two": 2 / 8, "five": 5 / 8}


def by_rec(*program):
    return [REC, "-F", RATE, *program]


def by_py_spy(*program):
    return [PY_SPY, "record", "--native", "--rate", RATE, "--format", "raw", "-o", "spied", "--",
            *program]


def our_stacks():
    found = Counter()
    for stack, count in stacks(convert("perf.rec")).items():
        found[tuple(names(stack))] += count
    return found


def their_stacks():
    found = Counter()
    for line in Path("spied").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        found[tuple(re.findall(r"([^;]+) \((?:[^;]+\.py|<[^;]+>):\d+\)", stack))] += int(count)
    return found


def percent(value):
    return f"{value:.1%}"


def time_of(command):
    # py-spy fails at times as its child exits.
    return float(re.search(r"^\d+\.\d+$", run(*command, status=None).stdout, re.M)[0])


def slowdown(wrap, program, turns):
    """A machine's speed drifts, so each run is compared with the plain ones on either side."""
    found, before = [], time_of(program)
    for _ in range(turns):
        watched, after = time_of(wrap(*program)), time_of(program)
        found.append(2 * watched / (before + after) - 1)
        before = after
    return median(found)


def real_program(name, setup, work, rounds):
    program = [PYTHON, "-c", TIMED.format(setup, work.format(scaled(rounds)))]
    ours, theirs = slowdown(by_rec, program, 4 * TURNS + 1), slowdown(by_py_spy, program, 3)
    yield at_most(f"{name} slows by", "py-spy", ours, theirs, percent, must=min(0.03, theirs))
    time_of(by_rec(PYTHON, "-c", TIMED.format(setup, work.format(scaled(20 * rounds)))))
    ours, theirs = (sum(n for stack, n in found.items() if stack[:1] == ("<module>",)) / found.total()
                    for found in (our_stacks(), their_stacks()))
    yield Row("Its samples with a whole Python stack", "py-spy", percent(ours), percent(theirs),
              must="99%", met="must" if ours >= 0.99 else "**no**")


def worst_error(found):
    """Of the known shares, in standard deviations of so many samples."""
    counts = {name: sum(n for stack, n in found.items() if name in stack) for name in SHARES}
    total = sum(counts.values())
    return max(abs(counts[name] / total - part) / math.sqrt(part * (1 - part) / total)
               for name, part in SHARES.items())


@benchmark
def python():
    """Debian's Python at the same rate, and a C program with and without --no-python."""
    need_bpf()
    need("micromamba")
    run(ROOT / "tests/packages/conda.sh", PY_SPY.parents[1], "py-spy")
    for name, program in PROGRAMS.items():
        yield from real_program(name, *program)
    for wrap, cpu_seconds in (by_rec, 5), (by_py_spy, 1):
        run(*wrap(PYTHON, APP, "shares", scaled(cpu_seconds)), status=None)
    yield at_most("The worst error in shares of 1, 2 and 5 eighths", "py-spy",
                  worst_error(our_stacks()), worst_error(their_stacks()),
                  lambda error: f"{number(error)} σ", must=3)

    sides = [REC], [REC, "--no-python"]
    yield share("Recording `true`", "`--no-python`",
                *times_in_turns(*([*side, "true"] for side in sides), turns=101), seconds)
    faults = scaled(200_000)
    storm = ["-e", "page-faults:u", "-c", 1, "--call-graph", "fp", workload("touch.c")]
    times = times_in_turns(*([*side, *storm, count] for side in sides for count in (1, faults)),
                           turns=TURNS)
    yield share("A page fault of a C program, with its sample", "`--no-python`",
                (times[1] - times[0]) / faults, (times[3] - times[2]) / faults, seconds)
