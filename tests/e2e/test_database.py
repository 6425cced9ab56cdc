"""The database as spec/schema.md promises it: its columns, its totals and its query costs."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from craft import CALLCHAIN, CPU, USUAL_FIELDS, PerfData
from harness import PERFQ, ROOT, convert, run
from scenes import busy, dump, program, recording

SAMPLES = 30000


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("busy")
    samples = busy(folder / "perf.data", SAMPLES)
    return folder / "perf.data", samples, convert(folder / "perf.data", output=folder / "perf.db")


def documented_columns():
    """Each name in the specification, with the columns of its first table."""
    text = (ROOT / "spec/schema.md").read_text()
    sections = re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", text, re.M | re.S)
    return {name: re.findall(r"^\| `(\w+)` \|", body, re.M) for name, body in sections}


def test_the_specification_has_exactly_the_columns_of_an_empty_database():
    db = convert(recording().write())
    documented = documented_columns()
    del documented["tp_SYSTEM_NAME"]
    storage = (ROOT / "spec/schema.md").read_text().split("## Storage")[1]
    names = db.column("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
                      " AND name NOT LIKE 'sqlite%'")
    assert set(names) == set(documented) | set(re.findall(r"^\| `(\w+)`", storage, re.M))
    for name, columns in documented.items():
        assert db.column("SELECT name FROM pragma_table_info(?)", name) == columns, name
        assert name == "facts" or len(db.rows(f"SELECT * FROM {name}")) == (
            name in ("recordings", "events", "event_labels"))
    assert db.value("PRAGMA application_id") == int.from_bytes(b"P2SQ", "big")
    assert f"`PRAGMA user_version` is {db.value('PRAGMA user_version')}." in \
        (ROOT / "spec/schema.md").read_text()
    assert db.path.stat().st_mode & 0o777 == 0o600


def test_each_sample_has_its_event_period_and_stack(scene):
    _, samples, db = scene
    frames = {}
    for stack, function in db.rows("SELECT stack_id, function FROM stack_frames ORDER BY 1, depth"):
        frames.setdefault(stack, []).append(function)
    rows = db.rows("SELECT event, period, stack_id, function FROM samples ORDER BY id")
    assert [(event, period, frames[stack]) for event, period, stack, _ in rows] == samples
    assert all(frames[stack][0] == function for _, _, stack, function in rows)
    assert len(frames) == len({tuple(stack) for _, _, stack in samples})


def test_profile_and_calls_count_a_recursive_stack_once(scene):
    _, samples, db = scene
    expected = {kind: (Counter(), Counter()) for kind in ("self", "total", "calls")}
    for event, period, stack in samples:
        keys = {"self": [stack[:1]], "total": zip(stack), "calls": zip(stack[1:], stack)}
        for kind, (counts, periods) in expected.items():
            for key in {(event, *key) for key in keys[kind]}:
                counts[key] += 1
                periods[key] += period
    for kind, query in [
            ("self", "SELECT event, function, self_samples, self_period FROM profile"),
            ("total", "SELECT event, function, total_samples, total_period FROM profile"),
            ("total", "SELECT event, f.function, count(*), sum(period)"
                      " FROM samples JOIN stack_functions f USING (stack_id) GROUP BY 1, 2"),
            ("calls", "SELECT event, caller, callee, samples, period FROM calls")]:
        counts, periods = expected[kind]
        assert sorted(db.rows(query)) == sorted((*k, counts[k], periods[k]) for k in counts)
    assert db.column("SELECT sum(self_percent) FROM profile GROUP BY event_id") \
        == pytest.approx([100, 100])


def test_the_tree_agrees_with_the_frames(scene):
    db = scene[2]
    assert db.value("SELECT count(*) FROM stack_nodes WHERE parent_id >= id") == 0
    assert db.rows("""
        WITH RECURSIVE up (stack_id, depth, node_id) AS (
            SELECT id, 0, node_id FROM stacks UNION ALL
            SELECT stack_id, depth + 1, parent_id FROM up JOIN stack_nodes ON id = node_id)
        SELECT stack_id, depth, function_id, address, file, line, inlined
          FROM up JOIN stack_nodes ON id = node_id ORDER BY 1, 2""") \
        == db.rows("SELECT stack_id, depth, function_id, address, file, line, inlined"
                   " FROM stack_frames ORDER BY 1, 2")


def test_a_callers_address_is_its_return_address():
    app, data = program(), recording()
    app.start(data, 1, 7)
    app.sample(data, 2, 7, "work", "descend")
    assert convert(data.write()).rows("SELECT function, address FROM stack_frames") \
        == [("work", app.address["work"]), ("descend", app.address["descend"])]


def steps(db, query):
    """How many instructions SQLite runs for a query: a measure of work that needs no clock."""
    count = 0

    def tick():
        nonlocal count
        count += 1

    with closing(sqlite3.connect(db.path)) as connection:
        connection.execute("SELECT * FROM sqlite_master").fetchall()
        connection.set_progress_handler(tick, 1)
        assert connection.execute(query).fetchall()
    return count


@pytest.mark.parametrize("query", [
    "SELECT * FROM samples WHERE id = 20000",
    "SELECT * FROM samples WHERE time_ns BETWEEN 200000 AND 200020",
    "SELECT * FROM samples WHERE recording_id = 1 AND event = 'cycles' AND time_ns < 1100",
    "SELECT * FROM stack_frames WHERE stack_id = 5000",
    "SELECT * FROM stack_functions WHERE stack_id IN (5, 5000)",
    "SELECT * FROM samples JOIN stack_frames USING (stack_id) WHERE id = 20000",
    "SELECT * FROM stack_frames JOIN samples USING (stack_id) WHERE time_ns = 200000",
    "SELECT * FROM stack_nodes WHERE id = 5000",
])
def test_a_look_up_does_not_scan(scene, query):
    assert steps(scene[2], query) < 3000


@pytest.mark.parametrize("aggregate", ["count(*)", "sum(period)"])
def test_an_aggregate_costs_what_it_does_over_a_table(scene, aggregate):
    assert steps(scene[2], f"SELECT {aggregate} FROM samples") \
        <= steps(scene[2], f"SELECT {aggregate} FROM sample_rows") + 10


def test_the_file_is_the_same_whatever_the_number_of_threads(scene):
    for jobs in (1, 2, 7):
        assert convert(scene[0], "-j", jobs).path.read_bytes() == scene[2].path.read_bytes()


def test_pages_written_directly_hold_what_inserts_do(scene):
    assert dump(convert(scene[0], "--plain-inserts").path) == dump(scene[2].path)
    assert Path("perf.db").read_bytes() != scene[2].path.read_bytes()


def two_threads(path, count, start=1000, has_cpu=True):
    """Most samples are like the 1,000th. Returns the time, tid, comm, CPU and period of each."""
    app, data, made = program(), PerfData(), []
    data.event("cycles", sample_type=(USUAL_FIELDS | CALLCHAIN) & ~(0 if has_cpu else CPU))
    app.start(data, start, 7)
    data.fork(start + 1, 7, 7, tid=8)
    for i in range(count):
        time, tid = start + 10 * (i + 1), 7 + (i % 7 == 0)
        cpu, period = 3 + (i % 11 == 0), 20000 * (i % 13 > 0)
        if i == count - 100:
            data.comm(time - 1, 7, "renamed")
        app.sample(data, time, 7, "work", "main", tid=tid, cpu=cpu, period=period)
        comm = "renamed" if i >= count - 100 and tid == 7 else "app"
        made.append((time, tid, comm, cpu if has_cpu else None, period))
    data.write(path)
    return made


def test_values_that_most_samples_share_take_no_room_and_others_are_kept():
    values = "SELECT time_ns, tid, comm, cpu, period FROM samples ORDER BY id"
    first = two_threads("first.data", 20000)
    db = convert("first.data", "--append")
    assert db.rows(values) == first
    assert db.value("SELECT sum(pgsize) FROM dbstat WHERE name = 'sample_rows'") < 25 * len(first)
    second = two_threads("second.data", 2000, start=10**6, has_cpu=False)
    assert convert("second.data", "--append").rows(values) == first + second
    assert convert("first.data", "second.data", output="both.db").rows(values) == first + second


def test_a_range_of_times_is_found_without_a_scan(scene):
    query = run(PERFQ, "threads", "--time", "200us,201us", "--show-sql", "-i", scene[2].path).stdout
    assert steps(scene[2], query) < SAMPLES


def test_the_specification_has_exactly_the_kinds_of_problem_that_the_programs_report():
    listed = re.findall(r"^KIND\((\w+),",
                        (ROOT / "libformat/recording/problem_kinds.def").read_text(), re.M)
    section = (ROOT / "spec/schema.md").read_text().split("## Kinds of problem")[1].split("##")[0]
    assert re.findall(r"^\| `(\w+)`", section, re.M) == listed
    code = "".join(path.read_text() for folder in ("libformat", "recorder", "converter")
                   for path in (ROOT / folder).rglob("*.c"))
    reported = re.findall(r"(?:PREC_KIND\(|DETAIL_PROBLEM\((?:[^,]*,\s*){3}"
                          r"|TRACE_PROBLEM\((?:[^,]*,\s*){2})(\w+)", code)
    # These two are reported by the name of the recording's status.
    assert {*reported, "truncated", "damaged"} == set(listed)
