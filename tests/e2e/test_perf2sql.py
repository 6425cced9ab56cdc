"""perf2sql as a command: its inputs, many recordings, and what a failure leaves behind."""

import os
import pty
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import PERF2SQL, REC, Database, convert, files, need_recording, run
from running import wait_until
from scenes import busy, dump, program, recording

SHARED = ("modules", "functions", "frames", "stack_nodes", "stacks")


def execute(script, path="perf.db"):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_default_names_and_the_previous_output():
    assert "no perf.rec or perf.data" in run(PERF2SQL, status=1).stderr
    busy("perf.data", 3)
    assert run(PERF2SQL).stderr.splitlines()[-1].startswith("perf2sql: wrote 3 samples to perf.db")
    busy("perf.rec", 5)
    assert run(PERF2SQL, "-q").stderr == ""
    assert Database("perf.db").rows("SELECT path, format FROM recordings") \
        == [("perf.rec", "perf.data")]
    assert Database("perf.db.old").value("SELECT count(*) FROM samples") == 3


def test_a_newer_perf_data_is_pointed_out():
    busy("perf.rec", 5)
    assert "newer" not in run(PERF2SQL).stderr
    busy("perf.data", 3)
    os.utime("perf.rec", (1, 1))
    assert "perf.data is newer" in run(PERF2SQL).stderr
    assert "wrote 3 samples" in run(PERF2SQL, "-i", "perf.data").stderr


def test_standard_input_and_awkward_output_names():
    busy("a.data", 3)
    for name in (":memory:", "file:x?mode=ro", "it's \"odd\""):
        run(PERF2SQL, "-", "-o", name, input=Path("a.data").read_bytes(), text=False)
        assert Database(name).rows("SELECT path, count(*) FROM recordings, samples") == [("-", 3)]


@pytest.mark.parametrize("words, message", [
    (["--label", "plain"], "KEY=VALUE"), (["--label", "a=1", "--label", "a=2"], "given twice"),
    (["-j", "0"], "from 1 to"), (["-j", "2x"], "from 1 to"), (["--nonsense"], "--nonsense")])
def test_usage_errors(words, message):
    assert message in run(PERF2SQL, *words, status=2).stderr


@pytest.mark.parametrize("words", [
    ["empty"], ["text"], ["absent"], ["a.data", "text"], ["a.data", "text", "--append"],
    ["a.data", "-o", "a.data"], ["perf.db"], ["a.data", "-o", "-"], ["a.data", "-o", "no/such.db"],
    ["a.data", "-o", "text", "--append"], ["cut.data", "--strict"],
    ["a.data", "--symfs", "absent"]])
def test_a_refusal_touches_nothing(words):
    busy("a.data", 10)
    convert("a.data")
    Path("empty").touch()
    Path("text").write_text(100 * "not a recording\n")
    Path("cut.data").write_bytes(Path("a.data").read_bytes()[:900])
    before = files()
    assert run(PERF2SQL, *words, status=1).stderr.startswith("perf2sql: ")
    assert files() == before


def test_a_cut_input_converts_with_a_warning():
    samples = busy("a.data", 1000)
    Path("cut.data").write_bytes(Path("a.data").read_bytes()[:50000])
    db = convert("cut.data")
    periods = db.column("SELECT period FROM samples")
    assert len(periods) > 300 and periods == [period for _, period, _ in samples[:len(periods)]]
    assert db.value("SELECT status FROM recordings") == "truncated"
    assert db.value("SELECT message FROM problems WHERE kind = 'truncated'") in db.messages


@pytest.mark.parametrize("start", [1, 10**6], ids=["earlier", "later"])
def test_appending_equals_converting_together(start):
    busy("a.data", 5000)
    busy("b.data", 5000, seed=2, start=start)
    together = convert("a.data", "b.data", output="together.db")
    convert("a.data", "--append")
    assert dump(convert("b.data", "--append").path) == dump(together.path)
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
    once = dump(convert("a.data").path)
    assert dump(convert("a.data", "copy.data").path) == once
    db = convert("copy.data", "--append")
    assert dump(db.path) == once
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
    for table in ("recordings", "labels", "events", "samples", "threads", "mappings", "profile",
                  "calls", "problems", "off_cpu", "counts"):
        assert db.rows(f"SELECT * FROM {table}") == expected.rows(f"SELECT * FROM {table}"), table
    assert db.rows("SELECT * FROM notes") == [(1,)]


def test_concatenated_recordings_are_separate():
    need_recording()
    for name in ("a.rec", "b.rec"):
        run(REC, "-o", name, program().path)
    Path("both.rec").write_bytes(Path("a.rec").read_bytes() + Path("b.rec").read_bytes())
    assert convert("both.rec", output="both.db").rows("SELECT * FROM samples") \
        == convert("a.rec", "b.rec").rows("SELECT * FROM samples")
    assert Database("both.db").column("SELECT status FROM recordings") == 2 * ["complete"]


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
    assert db.rows("SELECT name, sql FROM sqlite_master") == schema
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
    ("PRAGMA application_id = 0", "not a database that perf2sql made"),
    ("DELETE FROM stack_node_rows WHERE id = 2", "changed or deleted"),
    ("DELETE FROM functions WHERE id = 1", "deleted")])
def test_a_database_that_cannot_be_added_to_is_left_alone(change, message):
    busy("a.data", 50)
    convert("a.data")
    execute(change)
    before = files()
    assert message in run(PERF2SQL, "a.data", "--append", status=1).stderr
    assert files() == before


def test_the_previous_databases_log_is_not_applied_to_the_new_one():
    busy("a.data", 50)
    busy("b.data", 70)
    convert("a.data")
    with closing(sqlite3.connect("perf.db")) as reader:
        reader.executescript("PRAGMA journal_mode = WAL; DELETE FROM sample_rows WHERE id > 10")
        run(PERF2SQL, "b.data")
        counts = [run("sqlite3", name, "SELECT count(*) FROM samples").stdout
                  for name in ("perf.db", "perf.db.old")]
    assert counts == ["70\n", "10\n"]


@pytest.mark.parametrize("words", [[], ["--append"], ["--plain-inserts"], ["-j1"]])
@pytest.mark.slow
def test_running_out_of_space_changes_nothing(words):
    busy("a.data", 10)
    busy("b.data", 10000, seed=2)
    convert("a.data")
    before = files()
    for limit in (1000, 300000, 700000):
        result = run(PERF2SQL, "b.data", *words, status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        assert "perf.db: " in result.stderr
        assert files() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("words", [[], ["--append"]])
@pytest.mark.slow
def test_a_signal_midway_leaves_the_database_as_it_was(number, words):
    busy("a.data", 10)
    busy("b.data", 10000, seed=2)
    convert("a.data")
    before = files()
    # It waits for its second input, with the first one's rows written.
    with subprocess.Popen([PERF2SQL, "b.data", "-", *words], stdin=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_until(lambda: any(p.stat().st_size > 400000 for p in Path().glob("perf.db.tmp*")))
        child.send_signal(number)
        assert child.wait() == -number
    assert before.items() <= files().items()
    assert number == signal.SIGKILL or files() == before
    assert convert("b.data", "--append").value("SELECT count(*) FROM samples") == 10010


def test_appends_at_the_same_time_all_arrive():
    for i in range(5):
        busy(f"{i}.data", 1000, seed=i)
    children = [subprocess.Popen([PERF2SQL, "-q", f"{i}.data", "--append"]) for i in range(5)]
    assert [child.wait() for child in children] == 5 * [0]
    assert len(dump("perf.db")["sample_rows"]) == 5000
    assert len(dump("perf.db.old")["sample_rows"]) == 4000
    assert sorted(Path().glob("perf.db*")) == [Path("perf.db"), Path("perf.db.old")]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(on_terminal):
    busy("a.data", 1)
    busy("b.data", 3000)
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    os.mkfifo("late")
    with subprocess.Popen([PERF2SQL, "a.data", "late"], stderr=writer):
        with open("late", "wb") as late:
            time.sleep(0.6)  # Nothing is drawn in the first half second.
            late.write(Path("b.data").read_bytes())
    text = os.read(reader, 10000).decode()
    os.close(reader)
    os.close(writer)
    assert "wrote 3001 samples from 2 recordings" in text
    assert (" left" in text) == on_terminal


def test_unnamed_samples_are_reported_with_the_build_id_and_the_remedy():
    app, data = program(), recording()
    app.start(data, 1, 7)
    data.mmap(1, 7, 0x700000, 0x1000, "/opt/libgone.so", build_id=20 * "ab")
    for time_ns in range(10, 110):
        data.sample(time_ns, 7, 0x700010 if time_ns < 35 else app.address["work"])
    db = convert(data.write())
    ((subject, count, message),) = db.rows("SELECT subject, count, message FROM problems")
    assert (subject, count) == ("libgone.so", 25)
    assert message.startswith("25.0% of samples") and message in db.messages
    assert 20 * "ab" in message and "--debug-dir" in message
