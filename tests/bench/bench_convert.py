"""The converter and its database, beside perf's ways to read the same recording of forest."""

import functools
import sqlite3
import timeit
from contextlib import closing
from pathlib import Path

import forest
from frame import (HERE, Row, at_most, benchmark, faster, measure, megabytes, number,
                   remove_output, seconds, share, times_in_turns)
from harness import PERF2SQL, PERFQ, Database, run, workload

MB = 1_000_000


def convert(*arguments):
    return measure(PERF2SQL, *arguments, "-o", "out.db", runs=5, before=remove_output)


@functools.cache
def conversion():
    return convert(forest.perf_data())


@benchmark
def export():
    """Converting forest, beside perf's export-to-sqlite.py."""
    scripts = Path("/", run("perf", "--exec-path").stdout.strip()) / "scripts/python"
    ours = conversion()
    remove_output()
    theirs = measure("perf", "script", "-i", forest.perf_data(), "-s",
                     scripts / "export-to-sqlite.py", "out.db", "all", "calls", "callchains")
    # The script exits with 0 even when it fails. Its sample 0 is a dummy.
    assert Database("out.db").value("SELECT count(*) FROM samples WHERE id > 0") \
        == forest.count_samples(forest.perf_data())
    yield faster("Converting forest", "`export-to-sqlite.py`", ours.wall, theirs.wall, 55, 100)


@benchmark
def script():
    """Converting forest, beside printing it."""
    theirs, *ours = times_in_turns(["perf", "script", "-i", forest.perf_data()],
                                   [PERF2SQL, forest.perf_data(), "-o", "out.db"],
                                   [PERF2SQL, forest.recording(), "-o", "out.db"],
                                   turns=5, before=remove_output)
    for what, time in zip(("Converting forest", "The same from rec's format"), ours):
        yield faster(what, "`perf script`", time, theirs, 7, 25)


@benchmark
def report():
    """From the recording to the first answers, and the memory that takes."""
    ours, theirs = conversion(), forest.perf_report()
    answers = sum(measure(PERFQ, *words, "-i", forest.database(), runs=5).wall
                  for words in (["top"], ["callers", "step_01"]))
    yield faster("From recording to `top` and `callers`", "`perf report --stdio`",
                 ours.wall + answers, theirs.wall, 20, 100)
    yield at_most("Converter's peak memory", "`perf report --stdio`", ours.memory, theirs.memory,
                  megabytes, 256 * MB, 128 * MB)


@benchmark
def floor():
    """The converter's rate, beside SQLite inserting the finished rows."""
    samples = forest.count_samples(forest.perf_data())
    program = workload(HERE / "floor.c", "-lsqlite3")

    def rate(time):
        return f"{number(samples / time / 1e6)} M/s"

    def copy():
        remove_output()
        return float(run(program, forest.database(), "out.db").stdout)

    inserting = sorted(copy() for _ in range(3))[1]
    for what, ours in [("Samples converted", conversion()),
                       ("The same with `-j1`", convert(forest.perf_data(), "-j1"))]:
        yield Row(what, "SQLite's floor", rate(ours.wall), rate(inserting),
                  f"{number(inserting / ours.wall)}x as fast")


@benchmark
def queries():
    """Totals and look-ups, beside those over a plain table of the same columns."""
    remove_output()
    with closing(sqlite3.connect(forest.database())) as db:
        def time(query):
            assert db.execute(query).fetchall()
            return min(timeit.repeat(lambda: db.execute(query).fetchall(), number=1, repeat=5))

        db.executescript("ATTACH 'out.db' AS other;"
                         "CREATE TABLE other.plain AS SELECT * FROM samples")
        for total in ("count(*)", "sum(period)"):
            yield share(f"`{total}` over `samples`", "a plain table",
                        time(f"SELECT {total} FROM samples"), time(f"SELECT {total} FROM plain"),
                        seconds, must=1)
        id, time_ns, stack = db.execute("SELECT id, time_ns, stack_id FROM samples"
                                        " WHERE id = (SELECT max(id) / 2 FROM samples)").fetchone()
        scan = time(f"SELECT * FROM plain WHERE id = {id}")
        for what, query in [
                ("One sample", f"samples WHERE id = {id}"),
                ("One millisecond's samples",
                 f"samples WHERE time_ns BETWEEN {time_ns} AND {time_ns + 10**6}"),
                ("One stack's frames", f"stack_frames WHERE stack_id = {stack}")]:
            yield faster(what, "a scan", time(f"SELECT * FROM {query}"), scan)
