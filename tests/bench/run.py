"""Runs the named benchmarks, or the default ones, and prints their rows as Markdown tables.

A row that falls short is marked, and is no failure. A benchmark that cannot run is one.
"""

import importlib
import itertools
import os
import platform
import re
import sqlite3
import sys
import tempfile
import time
import traceback
from dataclasses import asdict
from pathlib import Path

import pytest

from frame import BENCHMARKS, HERE, SCALE, Row
from harness import run


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    perf = run("perf", "--version").stdout.split()[-1]
    kernel = re.match(r"\d+\.\d+", platform.release())[0]
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {kernel}, perf {perf}, SQLite {sqlite3.sqlite_version}"
            + (f", SCALE={SCALE:g}" if SCALE != 1 else ""))


def print_tables(results):
    """Rows that follow each other and have the same headings make a table."""
    rows = [{name.capitalize(): cell for name, cell in asdict(row).items()}
            if isinstance(row, Row) else row for row in results]
    for heading, table in itertools.groupby(rows, lambda row: isinstance(row, dict) and [*row]):
        print()
        if not heading:
            print(*table, sep="\n")
            continue
        for cells in (heading, ["---"] * len(heading), *(row.values() for row in table)):
            print("| " + " | ".join(cells) + " |")


def run_benchmarks(names):
    """Return the rows, and whether any benchmark broke."""
    rows, broke = [], False
    for name in names:
        print(f"{name}:", file=sys.stderr)
        try:
            for row in BENCHMARKS[name]():
                rows.append(row)
        except pytest.skip.Exception as skip:
            rows.append(Row(f"`{name}` was skipped: {skip.msg}"))
        except Exception:
            traceback.print_exc()
            rows.append(Row(f"`{name}` failed", met="**no**"))
            broke = True
    return rows, broke


def main(names):
    # Real programs with default options come first.
    for path in [HERE / "bench_programs.py", *sorted(HERE.glob("bench_*.py"))]:
        importlib.import_module(path.stem)
    unknown = [name for name in names if name not in BENCHMARKS]
    if unknown:
        if unknown != ["list"]:
            print(f"There is no benchmark called {unknown[0]}. There are:")
        for name, function in BENCHMARKS.items():
            summary = function.__doc__.splitlines()[0]
            print(f"  {name:12} {summary}{' Runs only by name.' if function.long else ''}")
        return 0 if unknown == ["list"] else 2

    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="perf2sql-bench-") as scratch:
        os.chdir(scratch)
        # perf reads its settings from the home folder, and keeps copies of binaries there.
        os.environ.update(PERF_CONFIG="/dev/null", PERF_BUILDID_DIR=f"{scratch}/build-ids",
                          DEBUGINFOD_URLS="")
        rows, broke = run_benchmarks(names or [n for n, f in BENCHMARKS.items() if not f.long])
        os.chdir("/")
    print(f"\n{machine()}; {(time.monotonic() - start) / 60:.1f} minutes.")
    print_tables(rows)
    return int(broke)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
