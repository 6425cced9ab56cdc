"""perf2sql as a command: its inputs, many recordings, and what a failure leaves behind."""

import os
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
from scenes import busy, program, recording
from terminal import Terminal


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


def test_concatenated_recordings_are_separate():
    need_recording()
    for name in ("a.rec", "b.rec"):
        run(REC, "-o", name, program().path)
    Path("both.rec").write_bytes(Path("a.rec").read_bytes() + Path("b.rec").read_bytes())
    assert convert("both.rec", output="both.db").rows("SELECT * FROM samples") \
        == convert("a.rec", "b.rec").rows("SELECT * FROM samples")
    assert Database("both.db").column("SELECT status FROM recordings") == 2 * ["complete"]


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
@pytest.mark.slow
def test_a_signal_midway_leaves_the_database_as_it_was(number):
    busy("a.data", 10)
    busy("b.data", 10000, seed=2)
    convert("a.data")
    before = files()
    # It waits for its second input, with the first one's rows written.
    with subprocess.Popen([PERF2SQL, "b.data", "-"], stdin=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_until(lambda: any(p.stat().st_size > 400000 for p in Path().glob("perf.db.tmp*")))
        child.send_signal(number)
        assert child.wait() == -number
    assert before.items() <= files().items()
    assert number == signal.SIGKILL or files() == before
    assert convert("b.data", "--append").value("SELECT count(*) FROM samples") == 10010


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(on_terminal):
    busy("a.data", 1)
    busy("b.data", 3000)
    os.mkfifo("late")
    with Terminal() as terminal, subprocess.Popen(
            [PERF2SQL, "a.data", "late"], text=True,
            stderr=terminal.descriptor if on_terminal else subprocess.PIPE) as perf2sql:
        with open("late", "wb") as late:
            time.sleep(0.6)  # Nothing is drawn in the first half second.
            late.write(Path("b.data").read_bytes())
        _, piped = perf2sql.communicate()
    text = terminal.text if on_terminal else piped
    assert "wrote 3001 samples from 2 recordings" in text
    assert (" left" in text) == on_terminal


def test_many_samples_of_one_event_hide_no_fault_of_another():
    app, data = program(), recording()
    faults = data.event("faults", type=1, config=2)
    app.start(data, 1, 7)
    for time_ns in range(10, 5000):
        data.sample(time_ns, 7, app.address["work"], event=faults)
    for time_ns in range(5000, 5040):
        data.sample(time_ns, 7, 0x700010 if time_ns % 2 else app.address["work"])
    assert "50.0% of cycles samples are outside every known" in convert(data.write()).messages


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
