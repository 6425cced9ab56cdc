"""Time over several recordings: a run's files follow one another, and runs are laid over each
other."""

import json
from pathlib import Path

import pytest

from craft import CALLCHAIN, PerfData
from harness import REC, convert, need_recording, run, workload
from reports import MS, START, ask, change, perfq
from scenes import program

ROTATING = "rec --switch-output=2ms ./app"


def convert_files(command=ROTATING):
    """Three files of 2 ms, given out of order, of a thread that is always on the CPU."""
    paths = []
    for number in 1, 0, 2:
        app, data, start = program(), PerfData(), START + 2 * number * MS
        data.event("cpu-clock", CALLCHAIN, type=1, config=0)
        app.start(data, start, 7)
        for ms in range(2):
            app.sample(data, start + ms * MS, 7, "work", "main", period=MS)
        paths.append(data.write(f"{number}.data"))
    convert(*paths)
    change("UPDATE recordings SET command = ?, started_at = '2026-01-01T00:00:00.000Z'", command)


def timeline(*filters):
    return ask("offset_ns samples cpu_percent runs", "timeline", "--interval", "2ms", *filters)


@pytest.mark.parametrize("command", [ROTATING, "rec --overwrite ./app"])
def test_the_files_of_a_run_follow_one_another(command):
    convert_files(command)
    assert timeline() == [(ms * MS, 2, 100, None) for ms in (0, 2, 4)]
    assert set(ask("interval_ns", "timeline")) == {MS // 5}
    assert timeline("--time", "4ms,") == [(4 * MS, 2, 100, None)]
    assert ask("self_samples", "top", "-n", 1, "--time", "1ms,4ms") == [3]


def test_time_counts_from_the_first_chosen_file():
    convert_files()
    assert timeline("--recording", "2.data") == [(0, 2, 100, None)]
    assert timeline("--recording", "0.data", "--recording", "2.data") == [
        (0, 2, 100, None), (2 * MS, 0, 0, None), (4 * MS, 2, 100, None)]


def test_separate_runs_give_their_mean():
    convert_files("rec ./app")
    assert timeline() == [(0, 6, 100, 3)]


@pytest.mark.parametrize("difference", [
    "hostname = 'other'", "started_at = '2026-01-02T00:00:00.000Z'", "command = command || ' 2'"])
def test_another_host_boot_or_command_is_another_run(difference):
    convert_files()
    change(f"UPDATE recordings SET {difference} WHERE path = '2.data'")
    assert timeline() == [(0, 4, 100, 2), (2 * MS, 2, 100, 1)]


def test_a_run_lasts_while_it_is_idle():
    convert_files()
    change("UPDATE recordings SET hostname = 'idle', end_ns = start_ns + ? WHERE path = '2.data'",
           3 * MS)
    assert timeline() == [(0, 4, 100, 2), (2 * MS, 2, 50, 2)]


@pytest.mark.slow
def test_hundreds_of_runs_whose_files_are_mingled():
    paths = []
    for number in range(600):
        app, data, start = program(), PerfData(hostname=f"h{number % 300}"), START + number * MS
        data.event("cpu-clock", CALLCHAIN, type=1, config=0)
        app.start(data, start, 7)
        app.sample(data, start, 7, "work", period=MS)
        paths.append(data.write(f"{number}.data"))
    convert(*paths)
    change("UPDATE recordings SET command = ?, started_at = '2026-01-01T00:00:00.000Z'", ROTATING)
    assert ask("offset_ns samples runs", "timeline", "--interval", "300ms") == [
        (0, 300, 300), (300 * MS, 300, 300)]


def test_the_same_command_twice_is_two_runs():
    need_recording()
    for name in "ab":
        run(REC, "-e", "cpu-clock:u", "--overwrite", workload("spin.c"), 50)
        Path("perf.rec").rename(name)
    convert("a", "b")
    assert ask("runs", "timeline", "--interval", "1000s") == [2]


def test_an_export_has_the_same_times():
    convert_files()
    (thread,) = json.loads(perfq("export", "--to", "firefox").stdout)["threads"]
    assert thread["samples"]["time"] == [0, 1, 2, 3, 4, 5]


def test_the_flame_graphs_strip_has_the_same_times():
    """The page is the one that a single recording with the run's start would give."""
    convert_files()
    rotated = perfq("flame", "-o", "-").stdout
    change("UPDATE recordings SET command = 'rec ./app'")
    assert perfq("flame", "-o", "-").stdout != rotated
    change("UPDATE recordings SET start_ns = ?", START)
    assert perfq("flame", "-o", "-").stdout == rotated


def test_a_real_rotation():
    need_recording()
    run(REC, "-e", "cpu-clock:u", "--switch-output=0.1s", "-o", "r", workload("spin.c"), 500)
    db = convert(*Path().glob("r.*"))
    assert db.value("SELECT count(*) FROM recordings") > 1
    last = db.value("SELECT max(time_ns) - (SELECT min(start_ns) FROM recordings) FROM samples")
    assert ask("offset_ns", "timeline", "--interval", "10ms")[-1] == last - last % (10 * MS)
