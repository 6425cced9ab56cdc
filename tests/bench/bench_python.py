"""Python's frames beside py-spy's, and what looking for them costs a program that has none."""

import math
import re
import signal
from collections import Counter
from pathlib import Path
from statistics import median

from frame import Row, at_most, benchmark, number, scaled, seconds, share, times_in_turns
from harness import BUILD, REC, ROOT, convert, need, need_bpf, run, workload
from pythons import APP, names, stacks
from running import Process, Recorder

PYTHON, RATE, TURNS = "/usr/bin/python3", 999, 15
PY_SPY = BUILD / "py-spy/bin/py-spy"
# Each has a round of work, which takes some tens of milliseconds.
PROGRAMS = {
    "`ast.unparse`": ("import ast, argparse; tree = ast.parse(open(argparse.__file__).read())",
                      "ast.unparse(tree)"),
    "`difflib`": ("import difflib; old = open(difflib.__file__).readlines()[:100]\n"
                  "new = [line.replace('e', 'a', 1) for line in old]",
                  "list(difflib.ndiff(old, new))"),
    "`tokenize`": ("import tokenize; lines = open(tokenize.__file__).readlines() * 3",
                   "list(tokenize.generate_tokens(iter(lines).__next__))"),
}
# It does a round for each line that it reads, and says how long that took.
ON_DEMAND = ("import sys, time\n{}\nprint(flush=True)\nfor _ in sys.stdin:\n"
             " start = time.perf_counter()\n {}\n print(time.perf_counter() - start, flush=True)")
SHARES = {"one": 1 / 8, "two": 2 / 8, "five": 5 / 8}


def by_rec(*program):
    return [REC, "-F", RATE, *program]


def by_py_spy(*program):
    return [PY_SPY, "record", "--native", "--rate", RATE, "--format", "raw", "-o", "spied",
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
    return f"{value:,.1%}"


def round_of(target):
    target.popen.stdin.write(b"\n")
    return float(target.read_line())


def slowdown_by_rec(target, *options):
    """Speed drifts, and differs between processes, so the events go on and off in one."""
    with Recorder("-F", RATE, *options, "-p", target.pid) as recorder:
        ratios = []
        for _ in range(scaled(400)):
            watched = round_of(target)
            recorder.tell("disable")
            ratios.append(watched / round_of(target))
            recorder.tell("enable")
        recorder.tell("stop")
        recorder.wait()
    return median(ratios) - 1


def slowdown_by_py_spy(target):
    plain = median(round_of(target) for _ in range(TURNS))
    with Process(*by_py_spy("--pid", target.pid)) as spy:
        spy.read_line()
        watched = median(round_of(target) for _ in range(TURNS))
        spy.signal(signal.SIGINT)
        spy.popen.wait()
    return watched / plain - 1


def whole_share(found):
    return sum(n for stack, n in found.items() if stack[:1] == ("<module>",)) / found.total()


def real_program(name, setup, work):
    with Process(PYTHON, "-c", ON_DEMAND.format(setup, work)) as target:
        target.read_line()
        native = slowdown_by_rec(target, "--no-python")
        ours, theirs = slowdown_by_rec(target), slowdown_by_py_spy(target)
    yield at_most(f"{name} slows by", "py-spy", ours, theirs, percent, must=min(0.03, theirs))
    yield at_most("The same", "`--no-python`", ours, native, percent)
    ours, theirs = whole_share(our_stacks()), whole_share(their_stacks())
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
        run(*wrap("--", PYTHON, APP, "shares", scaled(cpu_seconds)), status=None)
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
