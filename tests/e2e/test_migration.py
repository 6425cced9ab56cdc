"""The way to a later schema, tried with programs that have the migrations of golden/future.c."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import PERF2SQL, PERFQ, ROOT, Database, make, run
from scenes import execute

GOLDEN = ROOT / "tests/golden"
SHOP = ROOT / "tools/demo/shop.rec"
THREADS = "SELECT id, process_id, tid, comm, start_ns, end_ns, recording_id, pid FROM threads"

VERSION = int(re.search(r"user_version = (\d+)",
                        (ROOT / "libformat/schema/schema.sql").read_text())[1])

ADDITIONS = """
CREATE TABLE my_log (what TEXT);
INSERT INTO my_log VALUES ('mine');
ALTER TABLE threads ADD COLUMN "my, (team" TEXT COLLATE NOCASE /* ) */
    DEFAULT 'it''s, none' CHECK (instr("my, (team", ',') < 9);
ALTER TABLE threads ADD COLUMN my_double INTEGER AS (max(tid, 0) * 2);
UPDATE threads SET "my, (team" = 'Team ' || id WHERE id % 2;
CREATE INDEX my_index ON threads ("my, (team", tid) WHERE tid > 0;
CREATE INDEX my_sample_index ON sample_rows (thread_id);
CREATE VIEW my_view AS SELECT t.*, s.depth FROM threads t, stacks s WHERE s.id = 1;
CREATE VIEW my_broken_view AS SELECT * FROM long_gone;
CREATE TRIGGER my_insert AFTER INSERT ON Threads BEGIN INSERT INTO my_log VALUES ('insert'); END;
CREATE TRIGGER my_update AFTER UPDATE ON threads BEGIN INSERT INTO my_log VALUES ('update'); END;
CREATE TRIGGER my_instead INSTEAD OF DELETE ON stacks BEGIN SELECT 1; END;
"""


def old(name="old.db", script=""):
    """The golden database in the present version, which is where those migrations start."""
    run(PERF2SQL, GOLDEN / "v1.rec", "--append", "-o", shutil.copyfile(GOLDEN / "v1.db", name))
    execute(script, name)
    return Database(name)


def append(ahead, db, recording=GOLDEN / "v1.rec", *options, **expected):
    """By default the recording is there already, so the database is only upgraded."""
    return run(make(f"future/{ahead}/perf2sql"), recording, "--append", "-o", db.path, *options,
               **expected)


def perfq(*words, **expected):
    return run(make("future/2/perfq"), *words, **expected)


def dump(db):
    return run("sqlite3", db.path, ".dump").stdout


def test_steps_run_in_order_from_the_version_that_the_database_has():
    db, direct = old(), old("direct.db")
    threads, samples = db.rows(THREADS), db.rows("SELECT * FROM samples")
    append(1, db)
    assert db.value("PRAGMA user_version") == VERSION + 1
    assert db.column("SELECT DISTINCT spare - tid FROM threads") == [1]
    append(2, db)
    assert db.value("PRAGMA user_version") == VERSION + 2
    assert db.value("PRAGMA integrity_check") == "ok"
    assert db.column("SELECT text FROM notes") == ["old"] * 4
    assert db.column("SELECT DISTINCT next_tid - tid FROM threads") == [1]
    assert "spare" not in db.column("SELECT name FROM pragma_table_info('threads')")
    assert db.value("SELECT min(depth) FROM stacks WHERE is_deep") == 4
    assert db.rows(THREADS + " ORDER BY id") == threads
    assert db.rows("SELECT * FROM samples") == samples
    for _ in range(2):
        append(2, direct)
        assert sorted(dump(direct).splitlines()) == sorted(dump(db).splitlines())


def test_what_the_user_added_is_kept():
    db = old(script=ADDITIONS)
    objects = "SELECT type, name, sql FROM sqlite_master WHERE name GLOB 'my_*' ORDER BY name"
    values = 'SELECT id, "my, (team", my_double, depth FROM my_view ORDER BY id'
    before = db.rows(objects), db.rows(values)
    append(2, db)
    assert (db.rows(objects), db.rows(values)) == before
    assert db.column("SELECT what FROM my_log") == ["mine"]
    assert db.value("PRAGMA integrity_check") == "ok"
    assert db.column("""SELECT id FROM threads WHERE "my, (team" = 'TEAM 1'""") == [1]
    assert "DEFAULT 'it''s, none' CHECK" in \
        db.value("SELECT sql FROM sqlite_master WHERE name = 'threads'")
    append(2, db, SHOP)
    assert db.value("SELECT count(*) FROM my_log WHERE what = 'insert'") == \
        db.value("SELECT count(*) FROM threads WHERE recording_id = 5") > 0


@pytest.mark.parametrize("options", [[], ["--plain-inserts"]])
@pytest.mark.parametrize("script", ["", ADDITIONS], ids=["plain", "added"])
def test_new_rows_find_their_columns_wherever_they_are(script, options):
    db, unmigrated = old(script=script), old("unmigrated.db")
    append(2, db, SHOP, *options)
    run(PERF2SQL, SHOP, "--append", "-o", unmigrated.path)
    assert db.value("PRAGMA integrity_check") == "ok"
    for query in THREADS + " ORDER BY id", "SELECT * FROM samples ORDER BY id":
        assert db.rows(query) == unmigrated.rows(query)


@pytest.mark.parametrize("script, obstacle", [
    ("CREATE TABLE last_step (x)", "last_step"),
    ("ALTER TABLE threads ADD COLUMN next_tid", "next_tid"),
])
def test_a_step_that_fails_leaves_the_file_as_it_was(script, obstacle):
    db = old(script=script)
    before = db.path.read_bytes()
    message = append(2, db, SHOP, status=1).stderr
    assert f"from version {VERSION} to {VERSION + 2}" in message
    assert obstacle in message and "rename" in message
    assert db.path.read_bytes() == before and os.listdir() == ["old.db"]


def test_an_index_on_a_column_that_goes_stops_an_append_but_not_perfq():
    db = old()
    append(1, db)
    run("sqlite3", db.path, "CREATE INDEX my_index ON threads (spare)")
    assert "no such column: spare" in append(2, db, status=1).stderr
    assert perfq("threads", "-i", db.path).stdout


@pytest.mark.parametrize("script", ["", ADDITIONS, "PRAGMA journal_mode = WAL"],
                         ids=["plain", "added", "wal"])
def test_perfq_reads_an_older_database_and_leaves_it_alone(script):
    db = old(script=script)
    db.path.chmod(0o400)
    before = db.path.read_bytes()
    for words in ["top"], ["threads"], ["tree"], ["export", "--to", "folded", "-o", "-"]:
        result = perfq(*words, "-i", db.path)
        assert result.stdout == run(PERFQ, *words, "-i", GOLDEN / "v1.db").stdout != ""
        assert "earlier version" in result.stderr
    query = "CREATE TEMP TABLE t AS SELECT max(next_tid - tid) + 76 AS n FROM threads;" \
        " SELECT n FROM t, json_each('[1]')"
    assert "77" in perfq("sql", query, "-i", db.path).stdout
    assert db.path.read_bytes() == before


@pytest.mark.parametrize("change", [
    "DELETE FROM labels", "UPDATE labels SET value = 2", "CREATE TABLE t (x)", "DROP VIEW samples",
    "ALTER TABLE labels ADD COLUMN x"])
def test_perfq_does_not_pretend_to_change_an_older_database(change):
    assert "only reads" in perfq("sql", f"{change}; SELECT 1", "-i", old().path, status=1).stderr


def test_perfq_reads_version_1_without_writing_a_copy():
    """The file is larger than the cache of a copy, which would so have to reach the disk."""
    shutil.copyfile(GOLDEN / "v1.db", "v1.db")
    run("sqlite3", "v1.db", "CREATE TABLE mine AS SELECT zeroblob(8000000)")
    before = Path("v1.db").read_bytes()
    new = old().path
    for words in ["tree", "-i", "v1.db"], ["diff", "v1.db", new], ["diff", new, "v1.db"]:
        assert "step" in run("prlimit", "--fsize=0", PERFQ, *words).stdout
    assert Path("v1.db").read_bytes() == before


def test_perfq_sees_what_an_older_database_has_in_its_log():
    with closing(sqlite3.connect(shutil.copyfile(GOLDEN / "v1.db", "v1.db"))) as writer:
        writer.executescript("PRAGMA journal_mode = WAL;"
                             "UPDATE functions SET name = 'leap' WHERE name = 'step'")
        assert "leap" in run(PERFQ, "diff", "v1.db", GOLDEN / "v1.db").stdout


def test_perfq_compares_databases_of_any_two_versions():
    Path("new").mkdir()
    for db in old("a.db"), old("b.db", "UPDATE functions SET name = 'leap' WHERE name = 'step'"):
        append(2, Database(shutil.copy(db.path, "new")))
    rows = run(PERFQ, "diff", "a.db", "b.db", "--format", "csv").stdout
    assert ",step," in rows and ",leap," in rows
    for pair in ("a.db", "b.db"), ("new/a.db", "b.db"), ("a.db", "new/b.db"):
        assert perfq("diff", *pair, "--format", "csv").stdout == rows
        script = perfq("diff", *pair, "--show-sql").stdout
        assert "|leap|" in run("sqlite3", ":memory:", script).stdout


@pytest.mark.parametrize("report", [["diff"], ["flame", "--diff", "-o", "-"]])
def test_perfq_copies_an_older_database_once_to_compare_its_labels(report):
    db = old(script="INSERT INTO labels VALUES (1, 'a', '1'), (1, 'b', '1')")
    result = perfq(*report, "a=1", "b=1", "-i", db.path)
    assert result.stdout == run(PERFQ, *report, "a=1", "b=1", "-i", db.path).stdout != ""
    assert result.stderr.count("earlier version") == 1


def test_a_newer_database_is_refused():
    db = old()
    append(2, db)
    before = db.path.read_bytes()
    for result in append(1, db, SHOP, status=1), \
            run(make("future/1/perfq"), "top", "-i", db.path, status=1):
        assert "needs a newer version" in result.stderr
        assert f"version {VERSION + 2}, not {VERSION + 1}" in result.stderr
    assert db.path.read_bytes() == before
