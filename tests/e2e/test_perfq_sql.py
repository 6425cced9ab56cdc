"""What SQL gets beyond the tables, perfq schema, times of day, and trees without recursion."""

import os
import re

import pytest

from harness import Database, convert
from reports import ask, change, objects, perfq, rename, usual
from stacks import write_mixed

NUMBERS = "(SELECT value AS x FROM json_each('[40, null, 10, 30, 20]'))"


@pytest.fixture(autouse=True)
def database(private_folder):
    convert(usual())


def value(query):
    return [cell for row in objects("sql", query) for cell in row.values()]


def test_a_stack_has_the_text_that_is_exported():
    write_mixed("mixed.db")
    change("UPDATE functions SET name = 'a;b' WHERE name = 'sort'", path="mixed.db")
    change("UPDATE functions SET name = NULL WHERE name = 'add'", path="mixed.db")
    lines = Database("mixed.db").column(
        "SELECT text || ' ' || sum(period) FROM samples JOIN stacks k ON k.id = stack_id"
        " WHERE event_id IN main_events GROUP BY text")
    exported = perfq("export", "--to", "folded", "-i", "mixed.db").stdout.splitlines()
    assert {*lines} == {line for line in exported if not line.startswith("[no stack]")}
    assert "[gap]" in "".join(lines)


def test_percentiles():
    assert value("SELECT percentile(x, 0), percentile(x, 50), percentile(x, 90),"
                 f" percentile(x, 100), percentile(NULL, 5) FROM {NUMBERS}") == [
        10, 25, 37, 40, None]
    assert value(f"SELECT percentile(x, 50) OVER (ORDER BY x ROWS 1 PRECEDING) FROM {NUMBERS}") == [
        None, 10, 15, 25, 35]


def test_regexp():
    rename("work", "wörk2")
    assert value(r"SELECT name FROM functions WHERE name REGEXP '^w.rk\d$'") == ["wörk2"]
    assert value("SELECT NULL REGEXP 'a', 'b' NOT REGEXP 'a', 'A' REGEXP '(?i)a'") == [None, 1, 1]


@pytest.mark.parametrize("query, cause", [
    (f"SELECT percentile(x, 101) FROM {NUMBERS}", "0 to 100"),
    (f"SELECT percentile(x, x) FROM {NUMBERS}", "one P"), ("SELECT percentile('a', 1)", "number"),
    ("SELECT 'a' REGEXP '('", "parenthesis"), ('SELECT 1 FROM samples WHERE "fuction"', "fuction"),
    ('CREATE TEMP VIEW v AS SELECT "fuction" FROM samples; SELECT * FROM v', "fuction")])
def test_mistakes_are_errors(query, cause):
    assert cause in perfq("sql", query, status=1).stderr


def test_schema_explains_every_column_of_every_table():
    db, tables = Database("perf.db"), re.findall(r"^  (\w+) +[A-Z]", perfq("schema").stdout, re.M)
    assert {"samples", "instructions", "text_pokes"} <= {*tables}
    for table in tables:
        text = perfq("schema", table).stdout
        assert "`" not in text and "](" not in text
        for column in db.column("SELECT name FROM pragma_table_info(?)", table):
            assert re.search(rf"^  (\w+, )*{column}\b.* [A-Z0-9a-z]", text, re.M), (table, column)
    assert re.fullmatch(r"  samples.ip +The instruction.*\n", perfq("schema", "samples.ip").stdout)
    assert "stack_nodes.gap" in perfq("schema", "gap").stdout
    assert "cpumode" in perfq("schema", "sample_rows").stdout
    assert "'stacks'" in perfq("schema", "stakcs", status=1).stderr


def periods(time, status=0):
    if status:
        return perfq("threads", "--time", time, status=status).stderr
    return sum(ask("period", "threads", "--time", time))


def test_times_of_day(monkeypatch):
    assert "time of day" in periods("12:00,", 1)
    monkeypatch.setenv("TZ", "XXX-2")
    change("UPDATE recordings SET started_at = '2020-03-01T21:59:59.997Z'")
    assert periods("23:59:59.998,00:00:00.001") == periods("1ms,4ms") == 550
    assert periods("21:59:59.999Z,") == periods("2020-03-01T23:59:59.999,") == 800
    assert (periods(",00:00"), periods("00:00,"), periods("23:00,"), periods(",01:00")) == (
        600, 400, 1000, 1000)
    assert ask("offset_ns", "timeline", "--time", "00:00,", "--interval", "1ms")[0] == 3000000
    assert "from 2020-03-01T23:59:59 to 2020-03-02T00:00:00 XXX" in periods("21:59,22:01", 1)
    for wrong in "1,12:00", "25:00,", "12:00x,", "12:00,12:00":
        assert wrong in periods(wrong, 2)


def test_times_of_day_pick_among_runs():
    convert(usual("later.data", scale=10), "--append")
    change("UPDATE recordings SET started_at = printf('2020-03-01T1%d:00:00.000Z', id)")
    assert [periods(time) for time in ("11:30Z,", ",11:30Z", "11:00:00.003Z,12:00:00.001Z")] == [
        10000, 1000, 1400]
    change("UPDATE recordings SET started_at = printf('2020-03-0%dT11:00:00.000Z', id)")
    assert "several days" in periods("10:00Z,12:00Z", 1)
    assert periods("2020-03-02T10:00Z,12:00Z") == 10000


def test_recursion_is_folded():
    assert ask("depth function self_period total_period", "tree", "--fold-recursion") == [
        (0, "main", 0, 950), (1, "descend", 50, 450), (2, "work", 400, 400),
        (1, "work_as", 300, 300), (1, "work", 200, 200), (0, "work_as", 0, 50), (1, "work", 50, 50)]


@pytest.mark.parametrize("options", [[], ["--wall"], ["--only", "[python]"]])
def test_folded_trees_keep_the_whole_and_have_no_function_twice_on_a_path(options):
    write_mixed("mixed.db")
    os.replace("mixed.db", "perf.db")
    rows = ask("depth function self_period", "tree", "--fold-recursion", *options)
    assert sum(row[2] for row in rows) == sum(ask("self_period", "tree", *options))
    path = []
    for depth, function, _ in rows:
        assert function == "[gap]" or function not in path[:depth]
        path[depth:] = [function]
