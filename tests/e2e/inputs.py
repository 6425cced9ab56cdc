"""What the tests of perf.data and recfile share: perf as a peer, and ways to compare results."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

from harness import RECFILE, need, need_recording, refusal_of, run


def perf(*arguments, **options):
    need("perf")
    return run("perf", *arguments, **options)


def perf_record(*arguments, output="perf.data", wrap=lambda *command: command):
    """Record with perf, into the pipe form if `output` ends in .pipe."""
    need("perf")
    need_recording()
    piped = str(output).endswith(".pipe")
    # Some kernels refuse an ordinary user any call chain that could hold the kernel's frames.
    chains = ["--user-callchains"] if refusal_of("kernel") else []
    command = wrap("perf", "record", "--no-bpf-event", *chains, "-o", "-" if piped else output,
                   *arguments)
    if not piped:
        run(*command)
        return output
    with open(output, "wb") as stream:
        run(*command, stdout=stream)
    return output


def script(path, fields, *options):
    """What `perf script` prints, as a list of words for each line."""
    lines = perf("script", "-i", path, "--ns", "-F", fields, *options).stdout.splitlines()
    return [line.split() for line in lines if line.strip()]


def nanoseconds(stamp):
    """A time as `perf script --ns` prints it."""
    return int(stamp.rstrip(":").replace(".", ""))


def dump(path, type=None):
    """The records that `recfile dump --json` prints; those of one type, if it is given."""
    lines = run(RECFILE, "dump", "--json", path).stdout.split("\n")[:-1]
    return [record for record in map(json.loads, lines) if type in (None, record["type"])]


def all_rows(database, ignoring=()):
    """Every stored row of every table, but for the columns in `ignoring` (as "table.column") and
    those that say which file it came from."""
    ignoring = {"recordings.path", "recordings.format", "recordings.size", *ignoring}
    tables = {}
    with closing(sqlite3.connect(database.path)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (name,) in names:
            condition = "WHERE key NOT LIKE 'origin%'" if name == "facts" else ""
            cursor = connection.execute(f'SELECT * FROM "{name}" {condition}')
            kept = [i for i, column in enumerate(cursor.description)
                    if name not in ignoring and f"{name}.{column[0]}" not in ignoring]
            tables[name] = Counter(tuple(row[i] for i in kept) for row in cursor if kept)
    return tables


def assert_same_rows(left, right, ignoring=()):
    left, right = all_rows(left, ignoring), all_rows(right, ignoring)
    assert left.keys() == right.keys()
    differences = {name: (list(left[name] - right[name])[:3], list(right[name] - left[name])[:3])
                   for name in left if left[name] != right[name]}
    assert not differences, differences


def problems(db):
    return {(kind, subject): count for kind, subject, count
            in db.rows("SELECT kind, subject, count FROM problems")}
