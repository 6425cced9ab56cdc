"""How often perfq diff --fail-above is wrong, on simulated runs."""

import random
from collections import Counter
from pathlib import Path

from frame import at_most, long_benchmark, scaled
from harness import PERFQ, convert, run
from scenes import program, recording

RUNS, SAMPLES, VARIATION = 3, 1000, 0.02
SHARES = {"work": 6, "descend": 3, "work_as": 1}


def write_run(path, rng, growth):
    """Each sample falls in a function by chance, and `growth` is all in one of them."""
    app, data = program(), recording()
    usual = round(SAMPLES * rng.gauss(1, VARIATION))
    names = rng.choices([*SHARES], SHARES.values(), k=usual) + ["descend"] * round(growth * usual)
    app.start(data, 1, 7)
    for time, name in enumerate(names, rng.randrange(2, 2**60)):
        app.sample(data, time, 7, name, "main")
    return data.write(path)


def gate_fails(rng, growth):
    for side, more in ("before.db", 0), ("after.db", growth):
        Path(side).unlink(missing_ok=True)
        convert(*(write_run(f"{number}.data", rng, more) for number in range(RUNS)), output=side)
    result = run(PERFQ, "diff", "before.db", "after.db", "--fail-above", 5, status=None)
    assert "(3 runs)" in result.stdout and result.returncode == ("grew by" in result.stderr)
    return bool(result.returncode)


@long_benchmark
def gate():
    "False alarms of the regression gate on equal work, and the regressions that it misses."
    rng, comparisons = random.Random(1), scaled(300)
    for what, growth in ("Equal work that fails", 0), ("Regressions of 15% that pass", 0.15):
        verdicts = Counter(gate_fails(rng, growth) for _ in range(comparisons))
        yield at_most(f"{what}, of {comparisons}", "", verdicts[not growth] / comparisons, None,
                      "{:.1%}".format, must=0.05)
