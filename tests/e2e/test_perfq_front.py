"""perfq run and perfq live; recordings in the place of databases; and each report's help."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PERFQ, REC, convert, files, need_recording, run, workload
from reports import change, objects, perfq, usual
from running import wait_until
from terminal import Terminal

COMMANDS = re.findall(r"^  ([a-z]+) ", run(PERFQ, "--help").stdout.split("Filters:")[0], re.M)


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def spin():
    need_recording()
    return workload("spin.c")


def test_run_answers_passes_the_status_on_and_leaves_its_files(spin):
    result = perfq("run", "sh", "-c", f"{spin} 100; env; exit 3", status=3)
    assert re.search(r"% .* hot +spin$", result.stdout, re.M) and "REC_" not in result.stdout
    assert "next: perfq" in result.stderr and "next: perf2sql" not in result.stderr
    assert sorted(files()) == ["perf.db", "perf.rec"] and perfq("top").stderr == ""
    perfq("run", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)


def test_options_of_both_are_those_of_rec_and_the_rest_shape_the_report(spin):
    result = perfq("run", "-qe", "task-clock:u", "--format", "json", "-o", "a.rec", "-n1", "-i",
                   "-c", "500000", "--", spin, 100, "--format", "csv")
    (top,) = [row for row in json.loads(result.stdout) if row["section"] == "profile"]
    assert (top["event"], top["function"]) == ("task-clock", "hot")
    assert top["self_period"] == 500000 * top["self_samples"]
    assert sorted(files()) == ["a.db", "a.rec"] and result.stderr == ""
    assert "task-clock" in perfq("run", "--stat", "-e", "task-clock", "true").stdout


@pytest.mark.parametrize("words, status, cause", [
    ("run ./absent", 127, "absent"), ("run -e nonsense true", None, "nonsense"),
    ("run --nonsense true", 2, "--nonsense"), ("run", 2, "nothing to record"),
    ("run -o - true", 2, "in a file"), ("run --switch-output true", 2, "one file"),
    ("-q run true", 2, "come first"), ("run --fail-above 1 true", 2, "does not apply"),
    ("live --stat true", 2, "--stat"), ("run --wall true", 2, "--off-cpu"),
    ("live ./absent", 127, "absent")])
def test_a_run_that_never_began_shows_no_earlier_profile(spin, words, status, cause):
    run(REC, spin, 10)
    result = perfq(*words.split(), status=status)
    assert result.returncode and cause in result.stderr and result.stdout == ""
    assert sorted(files()) == ["perf.rec"]


def test_an_interrupted_run_still_answers(spin):
    with subprocess.Popen([PERFQ, "run", "sh", "-c", f"{spin} 100; touch ready; exec sleep 60"],
                          stdout=subprocess.PIPE, text=True) as process:
        wait_until(Path("ready").exists)
        process.terminate()
        assert " hot " in process.stdout.read()
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.slow
def test_live_prints_a_table_a_second_in_a_pipe(spin):
    with subprocess.Popen([spin, "60000"]) as target:
        try:
            result = perfq("live", "-p", target.pid, "--duration", 2.5, "-n", 1)
        finally:
            target.kill()
    table = r"^\d\d:\d\d:\d\d\n.* samples.*\n.*\n.* hot +spin$"
    assert len(re.findall(table, result.stdout, re.M)) >= 2
    assert "\x1b" not in result.stdout and not files()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["q", "signal", "closed pipe"])
def test_live_ends_cleanly_and_keeps_no_more_than_a_moment(spin, scratch, ending):
    with subprocess.Popen([spin, "60000"]) as target, Terminal() as terminal:
        command = ["setsid", "-wc", PERFQ, "live", "-p", str(target.pid)]
        output = subprocess.PIPE if ending == "closed pipe" else terminal.descriptor
        with subprocess.Popen(command, stdin=terminal.descriptor, stdout=output) as live:
            if ending == "closed pipe":
                live.stdout.readline()
                live.stdout.close()
            else:
                wait_until(lambda: terminal.shown.count(b" hot ") >= (2 if ending == "q" else 1))
                first = {*scratch.glob("*/live.rec.*")}
                wait_until(lambda: not any(path.exists() for path in first))
            if ending == "q":
                os.write(terminal.screen, b"q")
            elif ending == "signal":
                live.terminate()
        assert live.returncode == 0 and target.poll() is None
        target.kill()
    assert ending != "q" or terminal.text.count("\x1b[H") >= 2


def test_a_recording_serves_wherever_a_database_does():
    convert(usual("a.data"), output="a.db")
    convert(usual("b.data", scale=2), output="b.db")
    before = files()
    assert objects("top", "-i", "a.data") == objects("top", "-i", "a.db")
    with open("a.data", "rb") as piped:
        assert perfq("tree", "-i", "-", stdin=piped).stdout == perfq("tree", "-i", "a.db").stdout
    for sides in ("a.data", "b.data"), ("a.data", "b.db"), ("a.db", "b.data"):
        assert objects("diff", *sides) == objects("diff", "a.db", "b.db")
    assert "work" in perfq("flame", "--diff", "a.data", "b.data", "--to", "svg", "-o", "-").stdout
    assert "input" in perfq("top", "-i", "a.data", "-o", "a.data", status=1).stderr
    assert files() == before
    shutil.copy("a.data", "perf.data")
    assert objects("top") == objects("top", "-i", "a.db")
    Path("cut.data").write_bytes(Path("a.data").read_bytes()[:40])
    assert "cut.data" in perfq("top", "-i", "cut.data", status=1).stderr


@pytest.mark.parametrize("recording, database", [
    ("perf.rec", "perf.db"), ("other.rec", "perf.db"), ("sub/app.rec", "sub/app.db")])
def test_a_database_that_is_behind_its_recording_says_so(spin, recording, database):
    Path("sub").mkdir()
    run(REC, "-o", recording, spin, 20)
    convert(recording, output=database)
    assert "newer" not in perfq("top", "-i", database).stderr
    run(REC, "-o", recording, spin, 150)
    for question in ["top", "-q"], ["sql", "SELECT 1"], ["export", "--to", "folded"]:
        assert f"{recording} is newer" in perfq(*question, "-i", database).stderr
    if database == "perf.db":
        change("CREATE TABLE mine (x)")
        assert "is newer" in perfq("top").stderr


def test_only_a_recording_that_no_database_has_is_called_newer(spin):
    def warns(*words):
        return "is newer" in perfq(*words).stderr

    for name in "before.db", "perf.db":
        run(REC, spin, 20)
        convert("perf.rec", output=name)
    assert not warns("diff", "perf.db", "before.db")
    Path("perf.rec").touch()
    assert not warns("top")
    run(REC, spin, 20)
    convert(usual("other.data"), "--append")
    assert warns("top") and warns("diff", "perf.db", "before.db")
    convert("other.data", output="other.db")
    assert not warns("top", "-i", "other.db")
    Path("other.data").write_bytes(Path("other.data").read_bytes() * 2)
    change("CREATE TABLE mine (x)", path="other.db")
    assert warns("top", "-i", "other.db")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_explains_itself_with_an_example(name):
    assert len(COMMANDS) > 25
    text = perfq(name, "--help").stdout
    assert re.match(rf"Usage: perfq {name}\b.*\n\n[A-Z].*", text)
    assert re.search(rf"\nExample:\n(  perfq {name} .*\n)+$", text)
    assert ("      --fail-above P" in text) == (name == "diff")
