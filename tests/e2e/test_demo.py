"""The README's first command, where the kernel allows recording and where it does not."""

import re

import pytest

from harness import BUILD, Database, need_recording, run_make, workload

pytestmark = pytest.mark.slow


def demo(*wrapper):
    result = run_make("demo", wrapper=wrapper)
    rows = re.findall(r"^(\w+) +(\d+) +[\d.]+ *$", result.stdout, re.M)
    database = Database(BUILD / "demo/perf.db")
    assert len(rows) == 10
    assert "sqlite3VdbeExec" in dict(rows)
    assert [int(samples) for _, samples in rows] == database.column(
        "SELECT count(*) FROM samples WHERE function NOTNULL GROUP BY function_id"
        " ORDER BY 1 DESC LIMIT 10")
    return result, database


def test_the_demo_shows_the_call_tree_of_the_systems_sqlite3():
    need_recording()
    result, database = demo()
    assert "goes on with a recording" not in result.stdout
    assert database.value("SELECT command FROM recordings") == "rec sqlite3"
    assert re.search(r"(?s) main +sqlite3\n.* sqlite3_step .* sqlite3VdbeExec ", result.stdout)
    assert database.value("SELECT total_percent FROM profile WHERE function = 'main'") > 90


def test_a_refusal_is_explained_and_the_shipped_recording_stands_in():
    result, database = demo(workload("no_perf_events.c"))
    assert "seccomp" in result.stderr and "--cap-add" in result.stderr
    assert "goes on with a recording" in result.stdout
    assert database.rows("SELECT hostname, status FROM recordings") == [("demo", "complete")]
    assert database.rows("SELECT count(*), count(function) FROM samples") == [(2621, 2617)]
