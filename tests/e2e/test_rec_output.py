"""A recording ends up whole in a file, whatever is done to its name while it grows."""

import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from harness import REC, convert, files, need_recording, run, workload
from running import FAULTS, Recorder, count_consecutive, crowd, steps, wait_until


def whole(*paths):
    db = convert(*paths)
    assert set(db.column("SELECT status FROM recordings")) == {"complete"}
    return count_consecutive(steps(db))


@pytest.mark.parametrize("habit, left", [
    ("rm out/perf.rec", "out/perf.rec"), ("rm -r out", "out/perf.rec"),
    ("mv out/perf.rec mine.rec", "mine.rec"), ("mv out moved", "moved/perf.rec"),
    ("rm out/perf.rec; echo mine >out/perf.rec", "out/perf.rec.1"),
    (f"for i in 1 2 3; do {REC} -o out/perf.rec true; done", "out/perf.rec.1")],
    ids=["removed", "folder removed", "moved", "folder moved", "name taken", "other recs"])
def test_the_name_of_a_growing_recording(habit, left):
    os.mkdir("out")
    with Recorder(*FAULTS, "-o", "out/perf.rec", *crowd()) as rec:
        rec.read_line()
        rec.step(100)
        wait_until(Path("out/perf.rec").exists)
        rec.freeze()
        run("sh", "-ec", habit)
        rec.thaw()
        rec.step(100)
        assert rec.end_command().splitlines()[-1].endswith(left)
    assert whole(left) == 200


def test_a_recording_that_was_written_over_is_no_success():
    with Recorder(*FAULTS, *crowd()) as rec:
        rec.read_line()
        wait_until(Path("perf.rec").exists)
        Path("perf.rec").write_text("mine")
        assert "wrote over it" in rec.end_command(125)


@pytest.mark.parametrize("collect", ["mv out/* taken", "mv out taken/out; mkdir out"])
def test_rotation_goes_on_when_a_collector_takes_the_files(collect):
    for name in "out", "taken":
        os.mkdir(name)
    with Recorder(*FAULTS, "--switch-output", "-o", "out/perf.rec", *crowd()) as rec:
        rec.read_line()
        wait_until(Path("out/perf.rec").exists)
        for turn in range(3):
            rec.step(100)
            if turn == 1:
                run("sh", "-ec", collect)
            rec.signal(signal.SIGUSR2)
            wait_until(lambda: len(list(Path().rglob("perf.rec.[0-9]*"))) > turn
                       and Path("out/perf.rec").exists())
        rec.step(100)
        rec.end_command()
    assert whole(*Path().rglob("perf.rec*")) == 400


@pytest.mark.slow
def test_what_every_file_has_to_repeat_does_not_make_rotation_spin():
    need_recording()
    Path("ballast").write_bytes(random.Random(1).randbytes(2 * 10**6))
    run("objcopy", "--add-section", ".ballast=ballast", workload("spin.c"), "large")
    run(REC, "--embed", "--switch-output=1M", "./large", 1500)
    os.remove("large")
    (path,) = Path().glob("perf.rec*")
    assert convert(path).value("SELECT count(*) FROM samples WHERE symbol = 'hot'") > 1000


@pytest.mark.parametrize("words", [
    ["-o", "app", "./app"], ["-o", "app", "sh", "-c", "./app"], ["-o", "text", "cat", "text"],
    ["-o", "previous", "cat", "previous.old"], ["-o", "perf.db", "true"]], ids=" ".join)
def test_nothing_that_the_command_needs_is_replaced(words):
    need_recording()
    run(REC, "-o", "previous", "true")
    convert("previous")
    shutil.copy(workload("spin.c"), "app")
    for name in "text", "previous.old":
        Path(name).write_text("words")
    before = files()
    assert "would be lost" in run(REC, *words, status=125).stderr
    assert files() == before


@pytest.mark.parametrize("closed", ["<&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_no_message_gets_into_a_recording_when_standard_streams_are_closed(closed):
    need_recording()
    run("sh", "-c", f'"$@" {closed}', "sh", REC, "-F", 10**7, "sh", "-c", "echo a; echo b >&2; :")
    assert convert("--strict", "perf.rec").value("SELECT status FROM recordings") == "complete"


def test_a_script_that_is_found_through_path_is_not_replaced():
    os.mkdir("bin")
    Path("bin/job").write_text("true")
    os.chmod("bin/job", 0o755)
    assert "input" in run(REC, "-o", "bin/job", "job", env={"PATH": "/bin:bin"}, status=125).stderr


def test_a_folder_among_the_commands_words_is_no_obstacle():
    need_recording()
    run(REC, "-o", "data.1", "ls", ".")
    assert convert("data.1").value("SELECT status FROM recordings") == "complete"


def test_the_commands_output_never_gets_into_a_piped_recording():
    result = run("sh", "-c", '"$@" 2>&1', "sh", REC, "-q", "-o", "-", "touch", "ran", status=125)
    assert "2>&1" in result.stdout and not files()
