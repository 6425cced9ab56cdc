"""Damage and seams are not forgotten in copies, in exports, or when files are joined."""

from pathlib import Path

import pytest

import blocks
from harness import (PERF2SQL, REC, RECFILE, Database, convert, need, need_recording, run,
                     with_tracefs, workload)
from scenes import busy

WAITS = "SELECT tid, start_ns, duration_ns, status FROM off_cpu ORDER BY start_ns, tid"
NAPS = ["/usr/bin/python3", "-Sc", "import time\nfor i in range(350): time.sleep(0.01)"]


@pytest.fixture(scope="module")
def naps(tmp_path_factory):
    need_recording()
    path = tmp_path_factory.mktemp("naps") / "naps.rec"
    run(REC, "-e", "cpu-clock:u", "--call-graph", "fp", "--switch-events", "-o", path, *NAPS)
    return path.read_bytes()


def damage(whole, *numbers):
    """Write the recording with these of its DATA blocks spoilt, and return where they begin."""
    data = bytearray(whole)
    starts = [block.start for block in blocks.split(whole) if block.type == blocks.DATA]
    for number in numbers:
        data[starts[number] + 48] ^= 1
    Path("damaged.rec").write_bytes(data)
    return [starts[number] for number in numbers]


@pytest.mark.parametrize("steps", [["pack"], ["rec"], ["perf"], ["rec", "pack", "perf", "rec"]],
                         ids=" ".join)
@pytest.mark.slow
def test_a_copy_pairs_nothing_across_a_hole(naps, steps):
    damage(naps, 2)
    path, waits = "damaged.rec", convert("damaged.rec").rows(WAITS)
    assert max(ns for _, _, ns, status in waits if status == "complete") < 5 * 10**8
    for number, step in enumerate(steps):
        words = ["pack"] if step == "pack" else ["convert", "--to", step]
        run(RECFILE, *words, path, "-o", path := f"copy{number}")
        db = convert(path)
        assert db.rows(WAITS) == waits
        assert db.value("SELECT status FROM recordings") == "damaged"


@pytest.mark.slow
def test_the_warning_names_every_place(naps):
    places = damage(naps, 1, 3, 5)
    said = convert("damaged.rec").messages.replace(",", "")
    assert all(str(place) in said for place in places), said


@pytest.mark.parametrize("forms", [["file", "file"], ["pipe", "pipe"], ["file", "rec", "pipe"],
                                   ["pipe", "file", "rec"]], ids=" ".join)
def test_joined_files_are_read_whole(forms):
    for number, form in enumerate(forms):
        busy(f"{number}", 20 + number, start=10**6 * (number + 1), pipe=form == "pipe")
        if form == "rec":
            run(RECFILE, "convert", number, "--to", "rec", "-o", "made")
            Path("made").rename(f"{number}")
    Path("joined").write_bytes(b"".join(Path(f"{n}").read_bytes() for n in range(len(forms))))
    assert convert("--strict", "joined").rows("SELECT * FROM samples") \
        == convert(*range(len(forms)), output="apart.db").rows("SELECT * FROM samples")


@pytest.mark.slow
def test_readings_of_a_cut_perf_stat_never_join_another_interval():
    need("perf")
    need_recording()
    run("perf", "stat", "record", "-I", 50, "-e", "task-clock", "-o", "perf.data",
        workload("spin.c"), 300)
    whole = Path("perf.data").read_bytes()
    end = sum(int.from_bytes(whole[at:at + 8], "little") for at in (40, 48))
    for size in range(end - 400, end, 24):
        Path("cut.data").write_bytes(whole[:size])
        times = convert("cut.data").column("SELECT time_ns FROM counts")
        assert times and len(times) == len(set(times))


@pytest.mark.parametrize("order", ["together", "backwards", "one by one", "last first",
                                   "exported"])
@pytest.mark.slow
def test_a_wait_that_spans_rotated_files_is_one_wait(order):
    need_recording()
    run(REC, "-e", "cpu-clock:u", "--switch-events", "--switch-output=0.2s", "sleep", 1)
    paths = sorted(Path().glob("perf.rec.[0-9]*"))
    assert len(paths) > 2
    for path in paths if order == "exported" else []:
        run(RECFILE, "convert", path, "--to", "perf", "-o", "made")
        Path("made").rename(path)
    for group in {"together": [paths], "backwards": [paths[::-1]], "one by one": zip(paths),
                  "last first": [paths[-1:], paths[:1], paths[1:]], "exported": [paths]}[order]:
        db = convert(*group, "--append")
    assert db.rows("SELECT duration_ns > 0.99e9, status FROM off_cpu"
                   " WHERE duration_ns > 0.15e9 AND NOT preempted") == [(1, "complete")]


@pytest.mark.slow
def test_dropping_the_first_file_leaves_the_others_their_share_of_a_wait():
    need_recording()
    run(REC, "-e", "cpu-clock:u", "--switch-events", "--switch-output=0.2s", "sleep", 1)
    first, *others = sorted(Path().glob("perf.rec.[0-9]*"))
    whole = convert(first, *others).rows(WAITS)
    db = convert("--drop", first)
    assert db.rows(WAITS) == convert(*others, output="others.db").rows(WAITS) != []
    assert db.rows("SELECT * FROM off_cpu WHERE thread_id NOT IN (SELECT id FROM threads)") == []
    assert convert(first, "--append").rows(WAITS) == whole


@pytest.mark.slow
def test_a_longer_copy_with_a_hole_does_not_replace_what_it_lacks():
    need_recording()
    run(REC, "-e", "cpu-clock:u", "--call-graph", "fp", workload("spin.c"), 3000)
    whole = Path("perf.rec").read_bytes()
    Path("early.rec").write_bytes(whole[:damage(whole, 3)[0]])
    damage(whole, 1)
    before = convert("early.rec").rows("SELECT * FROM samples")
    assert "--drop 1" in run(PERF2SQL, "--append", "damaged.rec", status=1).stderr
    assert Database("perf.db").rows("SELECT * FROM samples") == before
    assert convert("--drop", 1, "damaged.rec").value("SELECT count(*) FROM samples") > len(before)


@pytest.mark.slow
def test_a_system_call_that_spans_rotated_files_is_one_call_while_all_are_there():
    def sleeps(db):
        return db.rows("SELECT start_ns NOT NULL, duration_ns >= 1e9, result FROM syscalls"
                       " WHERE name LIKE '%sleep' ORDER BY 1 DESC")

    need_recording()
    run(*with_tracefs(REC, "-e", "raw_syscalls:*", "--switch-output=0.3s", "sleep", 1))
    first, second, *others, last = sorted(Path().glob("perf.rec.[0-9]*"))
    entry, exit, whole = (1, None, None), (0, None, 0), (1, 1, 0)
    assert sleeps(convert(last, first, *others)) == [entry, exit]
    assert sleeps(convert(second, "--append")) == [whole]
    for path, left in (first, exit), (last, entry):
        assert sleeps(convert("--drop", path)) == [left]
        assert sleeps(convert(path, "--append")) == [whole]
    assert sleeps(convert(first, second, *others, last, output="together.db")) == [whole]
