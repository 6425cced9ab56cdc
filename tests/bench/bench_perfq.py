"""How long perfq takes to answer, on forest's database."""

import forest
from frame import benchmark, faster, measure
from harness import PERFQ

AGAINST = "`perf report --stdio`"
# Forest has rows for none of these, so they cost only the look.
EMPTY = ["offcpu", "syscalls", "faults", "branches", "stat"]
UNFILTERED = ["summary", "tree", "callees step_01", "lines step_01", "threads", "modules",
              "timeline", "problems", "diff forest.db forest.db", *EMPTY]
FILTERED = ["top --by total", "callers step_01", "tree", "lines step_01", "threads", "modules",
            "timeline", "diff forest.db forest.db"]
# The dearest filters are those that have to be tested on everything, and leave out nothing.
FILTERS = "--under worker --comm forest --time 0,"


def time_of(arguments, runs=1):
    return measure(PERFQ, "-q", *arguments.split(), "-i", forest.database(), runs=runs).wall


@benchmark
def reports():
    "perfq's reports, with and without filters."
    theirs = forest.perf_report().wall
    for report in "top", "callers step_01":
        yield faster(f"`perfq {report.split()[0]}`", AGAINST, time_of(report, runs=9), theirs,
                     must=500)
    for kind, names, filters in ("unfiltered", UNFILTERED, ""), ("filtered", FILTERED, FILTERS):
        ours, name = max((time_of(f"{name} {filters}"), name.split()[0]) for name in names)
        yield faster(f"The slowest {kind} report (`{name}`)", AGAINST, ours, theirs, must=10)
