"""What a released version stored opens, whole, in this one. The files are never made again.

v1.rec is four recordings, of statically linked workloads whose debug files were packed into them:
`exact 20 2` with a watchpoint and tracepoints, `forest` with stack copies, `mini_jit dump reuse`,
and a count of `exact 20 2`. v1.db is its conversion, which has chains as --raw-chains keeps them.

v2.rec is two of the static `server`: one with pruned stacks, spans, waits, locks and system calls,
and a repeated count. v2.db is its conversion. v2-python.rec has a Python program's frames.
"""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import PERFQ, RECFILE, ROOT, Database, convert, run
from scenes import execute

GOLDEN = ROOT / "tests/golden"
FIRST, SECOND = Database(GOLDEN / "v1.db"), Database(GOLDEN / "v2.db")
# Keys, wording and where things were found may change.
FREE = re.compile(r"(.*\.id|.*_id|recordings\.path|problems\.message|modules\.symbol_.*"
                  r"|instructions\.text)")


def contents(db, like):
    """The rows of each table, in the promised columns that the database `like` has."""
    promised = set((GOLDEN / "promised-sql.txt").read_text().split())
    columns = {}
    for table, column in like.rows("SELECT t.name, c.name FROM sqlite_master t,"
                                   " pragma_table_info(t.name) c"):
        name = f"{table}.{column}"
        if (name in promised or table.startswith("tp_")) and not FREE.fullmatch(name):
            columns.setdefault(table, []).append(f'"{column}"')
    return {table: Counter(db.rows(f"SELECT {', '.join(names)} FROM {table}"))
            for table, names in columns.items()}


def assert_same_rows(older, newer, like):
    now = contents(newer, like)
    for table, rows in contents(older, like).items():
        if table == "problems":  # A later version may notice more.
            assert not rows - now[table]
        elif table == "modules":  # Unless it is the one running, the kernel has a row per source.
            assert now[table].keys() == rows.keys()
        else:
            assert now[table] == rows, table


@pytest.fixture
def stored():
    return Database(shutil.copy(FIRST.path, "stored.db"))


@pytest.fixture
def second():
    return Database(shutil.copy(SECOND.path, "second.db"))


def test_the_recording_gives_the_rows_that_it_gave(stored):
    run(RECFILE, "verify", GOLDEN / "v1.rec")
    db = convert(GOLDEN / "v1.rec", "--strict", "--raw-chains", "--label", "release=1")
    assert db.rows("SELECT count(*), sum(result) FROM syscalls WHERE name = 'write'") == [(40, 60)]
    assert db.column("SELECT DISTINCT function FROM samples WHERE module = '[jit]' ORDER BY id") \
        == ["one", "two"]
    assert_same_rows(stored, db, like=stored)


@pytest.mark.parametrize("words, expected", [
    (["summary"], "golden"), (["top", "--recording", 3], "two"), (["syscalls"], "write"),
    (["callers", "step", "--recording", 1], "start_thread"),
    (["stat", "--recording", 4], "task-clock"),
    (["export", "--to", "folded", "--recording", 3, "-o", "-"], ";main;"),
])
def test_the_database_answers(stored, words, expected):
    assert expected in run(PERFQ, *words, "-i", stored.path).stdout


def test_the_database_takes_more_and_keeps_its_rows(stored):
    before = contents(stored, stored)
    convert(GOLDEN / "v1.rec", ROOT / "tools/demo/shop.rec", "--append", output=stored.path)
    assert stored.value("PRAGMA integrity_check") == "ok"
    assert stored.value("SELECT count(*) FROM recordings") == 5
    after = contents(stored, FIRST)
    assert before["samples"].total() + 2621 == after["samples"].total()
    assert [table for table, rows in before.items() if rows - after[table]] == []


def shape(db):
    """What each table, index and view is, whatever the spacing and comments of its definition."""
    def words(sql):
        return re.findall(r"\w+|[^\s\w\"]", re.sub(r"--.*", "", sql or ""))
    return {name: words(sql) for name, sql in db.rows("SELECT name, sql FROM sqlite_master")}


def test_the_database_is_upgraded_to_what_a_new_one_is(stored):
    """A change to schema.sql fails here until a step of migrations.c makes the same one."""
    convert(GOLDEN / "v1.rec", "--append", output=stored.path)
    new = convert(GOLDEN / "v1.rec", "--append", "--raw-chains", "--label", "release=1")
    assert stored.value("PRAGMA user_version") == new.value("PRAGMA user_version")
    assert shape(stored) == shape(new)
    assert_same_rows(stored, new, like=FIRST)


def test_what_the_user_added_to_the_stored_stacks_and_samples_is_upgraded_with_them(stored):
    execute("""CREATE TABLE log (stack_id);
               CREATE TRIGGER mine AFTER INSERT ON stack_rows
               BEGIN INSERT INTO log VALUES (NEW.id); END;
               CREATE INDEX by_depth ON stack_rows (depth);
               CREATE INDEX by_parent ON stack_node_rows (parent_id);
               CREATE VIEW lists AS SELECT id, frame_ids, rank FROM stack_rows;
               ALTER TABLE stack_rows ADD COLUMN rank DEFAULT 7;
               ALTER TABLE sample_rows ADD COLUMN note TEXT;
               UPDATE sample_rows SET note = 'n' || id""", stored.path)
    noted = "SELECT id, note FROM sample_rows WHERE note NOT NULL ORDER BY id"
    lists, notes = stored.rows("SELECT * FROM lists"), stored.rows(noted)
    convert(ROOT / "tools/demo/shop.rec", "--append", output=stored.path)
    after = stored.rows("SELECT * FROM lists ORDER BY id")
    assert after[:len(lists)] == sorted(lists)
    assert stored.column("SELECT * FROM log") == [id for id, *_ in after[len(lists):]] != []
    assert stored.rows(noted) == notes
    assert dict(stored.rows("SELECT name, tbl_name FROM sqlite_master WHERE name GLOB 'by_*'")) \
        == {"by_depth": "stack_ends", "by_parent": "stack_node_rows"}
    assert stored.rows("PRAGMA foreign_key_check") == []


def test_the_second_recording_gives_the_rows_that_it_gave(second):
    db = convert(GOLDEN / "v2.rec", "--strict", "--label", "release=2")
    assert db.column("SELECT arg1 FROM spans ORDER BY start_ns") == [*range(1, 101)]
    assert_same_rows(second, db, like=second)


def test_the_python_recording_gives_its_frames_on_any_machine():
    Path("empty").mkdir()
    db = convert(GOLDEN / "v2-python.rec", "--strict", "--symfs", "empty")
    assert set(db.rows("SELECT function, line FROM stack_frames WHERE file LIKE '%/app.py'")) == {
        ("<module>", 10), ("outer", 7), ("leaf", 2), ("leaf.<locals>.<genexpr>", 2)}


@pytest.mark.parametrize("words, expected", [
    (["top"], "parse"), (["spans"], "handle"), (["locks"], "cache_lock"),
    (["offcpu"], "flush_cache"), (["annotate", "parse"], "add"),
    (["stat", "--recording", 2], "task-clock"),
])
def test_the_second_database_answers(second, words, expected):
    assert expected in run(PERFQ, *words, "-i", second.path).stdout


def test_the_second_database_takes_more_and_is_what_a_new_one_is(second):
    before = contents(second, second)
    convert(GOLDEN / "v2-python.rec", "--append", output=second.path)
    after = contents(second, SECOND)
    assert before["samples"].total() + 33 == after["samples"].total()
    assert [table for table, rows in before.items() if rows - after[table]] == []
    assert shape(second) == shape(convert(GOLDEN / "v2.rec", GOLDEN / "v2-python.rec", "--append"))
