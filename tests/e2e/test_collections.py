"""A database that is appended to: what is added, what is kept, and what is dropped."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from craft import IP, TID, PerfData
from harness import PERF2SQL, PERFQ, REC, RECFILE, ROOT, convert, files, need_recording, run
from reports import objects
from running import wait_until
from scenes import busy, dump, execute, program

SHARED = ("modules", "functions", "frames", "stack_nodes", "stacks")


def contents(db):
    """Whatever the order of the rows, and whether or not it is a collection."""
    return {table: sorted(rows, key=repr) for table, rows in dump(db.path).items()
            if table != "bookkeeping"}


def collection(*names, samples=50):
    for seed, name in enumerate(names):
        busy(name, samples, seed=seed, start=10**6 * (seed + 1))
    return convert(*names, "--append")


def counts(db):
    return db.rows("SELECT r.id, path, count(*) FROM recordings r"
                   " JOIN sample_rows ON recording_id = r.id GROUP BY 1")


@pytest.mark.parametrize("start", [1, 10**6], ids=["earlier", "later"])
def test_appending_equals_converting_together(start):
    busy("a.data", 5000)
    busy("b.data", 5000, seed=2, start=start)
    together = convert("a.data", "b.data", output="together.db")
    convert("a.data", "--append")
    assert contents(convert("b.data", "--append")) == contents(together)
    assert together.rows("SELECT recording_id, count(*) FROM samples GROUP BY 1") \
        == [(1, 5000), (2, 5000)]


def test_recordings_share_code_and_stacks_and_have_their_own_labels():
    busy("a.data", 500)
    busy("b.data", 500, start=5)
    db = convert("a.data", "--label", "build=old", "--label", "note=it's a=b")
    shared = [db.rows(f"SELECT * FROM {table}") for table in SHARED]
    convert("b.data", "--append", "--label", "build=new")
    assert [db.rows(f"SELECT * FROM {table}") for table in SHARED] == shared
    assert db.rows("SELECT * FROM labels") \
        == [(1, "build", "old"), (1, "note", "it's a=b"), (2, "build", "new")]


def test_a_recording_is_not_added_twice_whatever_its_path():
    busy("a.data", 50)
    Path("copy.data").write_bytes(Path("a.data").read_bytes())
    once = contents(convert("a.data"))
    assert contents(convert("a.data", "copy.data")) == once
    db = convert("copy.data", "--append")
    assert contents(db) == once
    assert "already in the database" in db.messages


def test_a_recording_that_has_grown_replaces_its_beginning():
    need_recording()
    run(REC, "-o", "whole.rec", "--switch-events", program().path, "names")
    whole = Path("whole.rec").read_bytes()
    Path("begun.rec").write_bytes(whole[:-10])
    db = convert("begun.rec", "--label", "kept=yes")
    assert db.value("SELECT count(*) FROM samples") > 0
    execute("CREATE TABLE notes AS SELECT 1 AS recording_id")
    convert("whole.rec", "begun.rec", "--append")
    expected = convert("whole.rec", "--label", "kept=yes", output="whole.db")
    for query in ("* FROM recordings", "* FROM labels", "name, samples FROM events",
                  "time_ns, tid, comm, function FROM samples", "tid, comm FROM threads",
                  "path, start_ns FROM mappings", "function, total_samples FROM profile",
                  "caller, callee, samples FROM calls", "* FROM problems",
                  "tid, start_ns, duration_ns FROM off_cpu", "value FROM counts"):
        assert sorted(db.rows(f"SELECT {query}"), key=repr) \
            == sorted(expected.rows(f"SELECT {query}"), key=repr), query
    assert db.rows("SELECT * FROM notes") == [(1,)]


@pytest.mark.parametrize("change", [
    "CREATE INDEX mine ON sample_rows (stack_id); CREATE INDEX also ON functions (name)",
    "CREATE INDEX mine ON stack_node_rows (parent_id DESC)",
    "ALTER TABLE sample_rows ADD COLUMN note TEXT DEFAULT 'none'",
    "CREATE TRIGGER mine AFTER INSERT ON threads BEGIN UPDATE notes SET text = text; END",
    "PRAGMA auto_vacuum = FULL; VACUUM", "PRAGMA page_size = 512; VACUUM",
    "PRAGMA page_size = 65536; VACUUM", "PRAGMA journal_mode = WAL",
    "DELETE FROM sample_rows WHERE id % 3 = 1 AND id < 2990"])
def test_what_the_user_did_to_a_database_survives_an_append(change):
    busy("a.data", 3000)
    samples = busy("b.data", 3000, seed=2, start=10**6)
    db = convert("a.data")
    execute(f"CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine'); {change}")
    schema = db.rows("SELECT name, sql FROM sqlite_master")
    convert("b.data", "--append")
    assert dump(db.path)["notes"] == [("mine",)]
    assert set(db.rows("SELECT name, sql FROM sqlite_master")) >= set(schema)
    assert db.rows("SELECT event, period, function FROM samples WHERE time_ns > 1e6") \
        == [(event, period, stack[0]) for event, period, stack in samples]


def test_appended_rows_get_the_defaults_of_the_users_columns():
    busy("a.data", 50)
    busy("b.data", 50, seed=2)
    db = convert("a.data")
    execute("ALTER TABLE recordings ADD COLUMN reviewed INTEGER NOT NULL DEFAULT 0;"
            "ALTER TABLE sample_rows ADD COLUMN note DEFAULT 'none';"
            "UPDATE recordings SET reviewed = 1")
    convert("b.data", "--append")
    assert db.rows("SELECT id, reviewed FROM recordings") == [(1, 1), (2, 0)]
    assert db.rows("SELECT note, count(*) FROM sample_rows GROUP BY 1") == [("none", 100)]


@pytest.mark.parametrize("change, message", [
    ("PRAGMA user_version = 1000", "needs a newer version"),
    ("PRAGMA application_id = 0", "not a database that perf2sql made")])
def test_a_database_that_cannot_be_added_to_is_left_alone(change, message):
    busy("a.data", 50)
    convert("a.data")
    execute(change)
    before = files()
    assert message in run(PERF2SQL, "a.data", "--append", status=1).stderr
    assert files() == before


def test_appends_at_the_same_time_all_arrive():
    for i in range(5):
        busy(f"{i}.data", 1000, seed=i)
    children = [subprocess.Popen([PERF2SQL, "-q", f"{i}.data", "--append"]) for i in range(5)]
    assert [child.wait() for child in children] == 5 * [0]
    assert len(dump("perf.db")["sample_rows"]) == 5000
    assert sorted(Path().glob("perf.db*")) == [Path("perf.db")]


def test_a_plain_run_never_replaces_a_collection():
    collection("a.data")
    before = files()
    said = run(PERF2SQL, "a.data", status=1).stderr
    assert "--append" in said and "--replace" in said and files() == before
    for words in ["--replace"], [], []:
        run(PERF2SQL, "a.data", *words)
    assert before["perf.db"] in files().values()


def test_two_plain_runs_keep_what_may_be_a_collection_of_the_first_release():
    busy("a.data", 5)
    shutil.copyfile(ROOT / "tests/golden/v1.db", "perf.db")
    old = Path("perf.db").read_bytes()
    for _ in range(3):
        run(PERF2SQL, "a.data")
    assert old in files().values()


def test_an_append_changes_the_file_itself():
    db = collection("a.data")
    os.chmod("perf.db", 0o640)
    os.symlink("perf.db", "link.db")
    before = os.stat("perf.db")
    busy("b.data", 7, seed=9)
    convert("b.data", "--append", output="link.db")
    assert os.stat("link.db")[:6] == before[:6] and Path("link.db").is_symlink()
    assert counts(db) == [(1, "a.data", 50), (2, "b.data", 7)]
    assert sorted(files()) == ["a.data", "b.data", "link.db", "perf.db"]


def test_an_append_writes_only_what_it_adds():
    collection("a.data", samples=20000)
    before = Path("perf.db").read_bytes()
    busy("b.data", 10, seed=9, start=10**9)
    convert("b.data", "--append")
    after, pages = Path("perf.db").read_bytes(), range(0, len(before), 4096)
    assert sum(before[at:at + 4096] != after[at:at + 4096] for at in pages) < len(pages) / 8


def test_commits_of_an_open_connection_in_wal_mode_are_kept():
    db = collection("a.data")
    busy("b.data", 7, seed=9)
    with closing(sqlite3.connect("perf.db")) as user:
        user.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes AS SELECT 1 AS n")
        convert("b.data", "--append")
        user.executescript("INSERT INTO notes SELECT count(*) FROM samples")
    assert db.column("SELECT n FROM notes") == [1, 57]


@pytest.mark.parametrize("lock", ["BEGIN; SELECT * FROM recordings", "BEGIN IMMEDIATE"])
@pytest.mark.slow
def test_an_append_waits_for_a_lock_and_says_how_long(lock):
    db = collection("a.data")
    busy("b.data", 7, seed=9)
    with closing(sqlite3.connect("perf.db")) as user:
        user.executescript(lock)
        child = subprocess.Popen([PERF2SQL, "b.data", "--append"], stderr=subprocess.PIPE)
        assert b"waiting up to 30 seconds" in child.stderr.readline()
    child.communicate()
    assert child.returncode == 0 and len(counts(db)) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_midway_leaves_the_old_content(number):
    db = collection("a.data")
    busy("b.data", 10000, seed=9)
    before, names = dump("perf.db"), files().keys()
    # It waits for its second input, with the first one's rows written.
    with subprocess.Popen([PERF2SQL, "b.data", "-", "--append"], stdin=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_until(Path("perf.db-journal").exists)
        child.send_signal(number)
        assert child.wait() == -number
    assert number == signal.SIGKILL or files().keys() == names
    run(PERFQ, "top")
    assert dump("perf.db") == before
    convert("b.data", "--append")
    assert counts(db) == [(1, "a.data", 50), (2, "b.data", 10000)]


@pytest.mark.parametrize("how", ["2", "b.data", "SQL"])
def test_a_dropped_recording_leaves_no_row_and_its_ids_are_not_used_again(how):
    db = collection("a.data")
    before = contents(db)
    busy("b.data", 50, seed=0, start=10**9)
    convert("b.data", "--append", "--label", "from=b")
    last = db.rows("SELECT max(id), max(event_id), max(thread_id) FROM sample_rows")[0]
    if how == "SQL":
        execute("DELETE FROM recordings WHERE id = 2")
    run(PERF2SQL, *(["a.data", "--append"] if how == "SQL" else ["--drop", how]))
    assert contents(db) == before
    convert("b.data", "--append")
    assert db.rows("SELECT min(id), min(event_id), min(thread_id) FROM sample_rows"
                   " WHERE recording_id = 3") == [tuple(id + 1 for id in last)]


def test_what_cannot_be_dropped():
    collection("a.data")
    busy("a.data", 5, seed=9, start=10**9)
    convert("a.data", "--append")
    before = files()
    assert "no recording has" in run(PERF2SQL, "--drop", 1, "--drop", 7, status=1).stderr
    assert "2 recordings" in run(PERF2SQL, "--drop", "a.data", status=1).stderr
    assert files() == before


@pytest.mark.parametrize("table", ["functions", "frame_rows", "stack_node_rows", "stack_ends"])
def test_shared_rows_that_the_user_deleted_are_made_again(table):
    db = collection("a.data")
    execute(f"DELETE FROM {table} WHERE id % 2 = 0")
    samples = busy("b.data", 50, seed=0, start=10**9)
    convert("b.data", "--append")
    assert db.column("SELECT (SELECT group_concat(function) FROM stack_frames f WHERE f.stack_id ="
                     " s.stack_id) FROM samples s WHERE recording_id = 2") == [
        ",".join(stack) for _, _, stack in samples]


def test_samples_whose_recording_or_event_was_deleted_are_in_no_other_one():
    collection("a.data")
    reports = [("timeline", "--interval", "100us"), ("lines",), ("tree",), ("top",)]
    before = [objects(*report) for report in reports]
    busy("b.data", 50, seed=1, start=10**9)
    convert("b.data", "--append")
    for table, column in ("recordings", "id"), ("events", "recording_id"):
        execute(f"DELETE FROM {table} WHERE {column} = 2")
        assert [objects(*report) for report in reports] == before


def test_a_shorter_copy_never_replaces_a_longer_one_though_it_has_more_bytes():
    busy("whole.data", 200)
    Path("cut.data").write_bytes(Path("whole.data").read_bytes()[:8000])
    Path("longer.data").write_bytes(Path("whole.data").read_bytes()[:16000])
    run(RECFILE, "pack", "cut.data", "-o", "packed.rec")
    run(RECFILE, "convert", "longer.data", "--to", "rec", "-o", "longer.rec")
    assert os.path.getsize("packed.rec") > os.path.getsize("longer.rec")
    before = counts(convert("longer.rec", "--append"))
    assert counts(convert("packed.rec", "cut.data", "--append")) == before
    assert counts(convert("whole.data", "--append")) == [(1, "whole.data", 200)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_perf_data_and_its_export_are_one_recording(order):
    busy("a.data", 200)
    run(RECFILE, "convert", "a.data", "--to", "perf", "-o", "export.data")
    names = ["a.data", "export.data"][::order]
    assert counts(convert(*names)) == [(1, names[0], 200)]


def test_an_export_that_is_cut_between_records_gives_way_to_the_whole():
    busy("a.data", 200)
    piped = run(RECFILE, "convert", "a.data", "--to", "perf", "-o", "-", text=False).stdout
    end = 16
    while end < len(piped) // 2:
        end += int.from_bytes(piped[end + 6:end + 8], "little")
    Path("cut.data").write_bytes(piped[:end])
    assert convert("cut.data").value("SELECT status FROM recordings") == "complete"
    assert counts(convert("a.data", "--append")) == [(1, "a.data", 200)]


def test_samples_without_times_that_look_alike_do_not_make_a_copy():
    for name, id, count in ("a", 5, 70), ("b", 6, 80), ("more of a", 5, 90):
        data = PerfData()
        data.event("cycles", ids=[id], sample_type=IP | TID)
        for _ in range(count):
            data.sample(0, 7)
        db = convert(data.write(name, pipe=True), "--append")
    assert counts(db) == [(1, "more of a", 90), (2, "b", 80)]


def test_the_journal_of_a_database_that_has_gone_is_given_to_no_other():
    busy("a.data", 5)
    for _ in range(2):
        convert("a.data")
    os.remove("perf.db")
    Path("perf.db-journal").write_text("of another")
    convert("a.data")
    assert not [*Path().glob("*-journal")]


def test_a_collection_that_is_moved_aside_keeps_its_log():
    collection("a.data")
    busy("b.data", 7, seed=9)
    with closing(sqlite3.connect("perf.db")) as user:
        user.executescript("PRAGMA journal_mode = WAL; SELECT * FROM recordings")
        for words in ["--append"], ["--replace"], []:
            convert("b.data", *words)
        assert run("sqlite3", "perf.db.old.1", "SELECT count(*) FROM samples").stdout == "57\n"


def test_a_drop_spares_samples_of_others_among_those_of_an_old_recording():
    db = collection("a.data", "b.data")
    execute("UPDATE sample_rows SET recording_id = 2 WHERE id = 1;"
            "UPDATE sample_ranges SET first_id = NULL, last_id = NULL")
    convert("--drop", 2)
    assert counts(db) == [(1, "a.data", 49)]
