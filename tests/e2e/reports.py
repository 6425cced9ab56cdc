"""What perfq's tests share: a small recording whose sums are plain to see, and ways to ask."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from craft import CALLCHAIN
from harness import PERFQ, run
from scenes import program, recording

MS = 10**6
START = 5000 * MS

# Milliseconds from the start, pid, tid, CPU, period, and the stack from the innermost function.
CYCLES = [
    (0, 7, 7, 0, 100, "work main"),
    (1, 7, 7, 0, 100, "work main"),
    (2, 7, 7, 1, 400, "work descend descend descend main"),
    (3, 7, 8, 1, 50, "descend main"),
    (7, 7, 8, 2, 50, "work work_as"),
    (9, 9, 9, 3, 300, "work_as main"),
]


def usual(path="perf.data", scale=1):
    """CYCLES, in the threads app (7), worker (8) and other (9), and one sample of instructions."""
    app, data = program(), recording()
    instructions = data.event("instructions", CALLCHAIN, config=1)
    app.start(data, START, 7)
    app.start(data, START, 9, "other")
    data.fork(START, 7, 7, tid=8)
    data.comm(START, 7, "worker", tid=8)
    for ms, pid, tid, cpu, period, stack in CYCLES:
        app.sample(data, START + ms * MS, pid, *stack.split(), tid=tid, cpu=cpu,
                   period=period * scale)
    app.sample(data, START + 9 * MS, 7, "main", event=instructions, period=7777)
    return data.write(path)


def perfq(*arguments, **options):
    return run(PERFQ, *arguments, **options)


def objects(*arguments):
    return json.loads(perfq(*arguments, "--format", "json").stdout)


def shown_sql_rows(*arguments):
    """The rows that sqlite3 gives for --show-sql. It prints an array for each statement."""
    sql = perfq(*arguments, "--show-sql").stdout
    assert "-- " in sql
    text = run("sqlite3", "-bail", "-json", "perf.db", input=sql).stdout
    # The shell of SQLite 3.46 leaves the backslash out of a control character's escape.
    text = re.sub(r"(?<!\\)u00[01][0-9a-f]", r"\\\g<0>", text)
    return [row for rows in json.loads("[" + text.replace("]\n[", "],[") + "]") for row in rows]


def ask(columns, *arguments):
    """These columns of a report, having checked that its SQL gives the same rows in sqlite3."""
    rows = objects(*arguments)
    assert shown_sql_rows(*arguments) == [
        pytest.approx({name: None if name == "source" else value for name, value in row.items()
                       if name != "section"}) for row in rows]
    names = columns.split()
    return [tuple(row.get(name) for name in names) if names[1:] else row.get(columns)
            for row in rows]


def change(script, *parameters, path="perf.db"):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(script, parameters)


def rename(function, name):
    change("UPDATE functions SET name = ?, linkage_name = NULL WHERE name = ?", name, function)
