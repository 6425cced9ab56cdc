"""perfq --only and --hide, which fold frames into their nearest kept caller."""

from pathlib import Path

import pytest

from harness import convert
from reports import ask, change, perfq, usual
from stacks import MS, write_mixed

PYTHON = ["--only", "[python]"]


@pytest.fixture(autouse=True)
def database(private_folder):
    write_mixed("perf.db")


def folded(*arguments):
    lines = perfq("export", "--to", "folded", *arguments).stdout.splitlines()
    return {stack: int(weight) / MS for stack, weight in (line.rsplit(" ", 1) for line in lines)}


@pytest.mark.parametrize("options, stacks", [
    ("--only [python]", {"run;key": 65, "run;run": 20, "[hidden]": 15}),
    ("--hide app --hide libc.. --hide [kernel]", {"run;key": 65, "run;run": 20, "[hidden]": 15}),
    ("--only app", {"start;sort;add": 40, "start;[gap];eval;[gap];sort": 25, "start;eval": 20,
                    "[hidden]": 15}),
    ("--only [..] --only libc.so.6 --hide [kernel] --hide absent", {
        "run;key;c_malloc": 40, "[gap];run;c_qsort;[gap];c_merge;key": 25,
        "run;run;[gap];c_malloc": 20, "c_clone": 10, "[hidden]": 5}),
    ("--only [python] --under c_malloc", {"run;key": 40, "run;run": 20}),
    ("--only [python] --off-cpu", {"run;__enter__;[blocked]": 70, "run;[preempted]": 20,
                                   "[hidden];[blocked]": 10}),
    ("--only [kernel] --off-cpu --under start", {"k_read;[blocked]": 70,
                                                 "[hidden];[preempted]": 20})])
def test_stacks(options, stacks):
    assert folded(*options.split()) == stacks


def test_reports():
    assert ask("function self_percent total_percent", "top", *PYTHON) == [
        ("key", 65, 65), ("run", 20, 85), ("[hidden]", 15, 15)]
    assert ask("function self_samples", "top", *PYTHON, "--under", "add") == [
        ("key", 40), ("run", 0)]
    assert ask("callee samples", "callees", "run", *PYTHON) == [("key", 65), ("run", 20)]
    assert ask("caller samples", "callers", "sort", "--only", "app") == [
        ("start", 40), ("[gap]", 25)]
    assert ask("depth function self_samples", "tree", *PYTHON) == [
        (0, "run", 0), (1, "key", 65), (1, "run", 20), (0, "[hidden]", 15)]
    assert ask("place self_samples total_samples", "lines", *PYTHON) == [
        ("a.py:21", 40, 40), ("a.py:22", 25, 25), ("a.py:13", 20, 20), (None, 15, 15),
        ("a.py:11", 0, 60), ("a.py:12", 0, 25)]
    assert ask("module self_samples", "modules", "--hide", "[kernel]", "--hide", "libc.so.6") == [
        ("[python]", 45), ("app", 40), ("[hidden]", 15)]
    assert ask("function self_percent", "timeline", "--interval", "1s", *PYTHON) == [("key", 65)]
    assert perfq("lines", *PYTHON).stdout.startswith("cpu-clock: 100 samples")


def test_waits_and_locks():
    assert ask("function self_percent total_percent", "top", "--wall", *PYTHON) == [
        ("__enter__", 35, 35), ("key", 32.5, 32.5), ("run", 20, 87.5), ("[hidden]", 12.5, 12.5)]
    assert ask("function caller percent", "offcpu", *PYTHON) == [
        ("__enter__", "run", 70), ("run", None, 20), ("[hidden]", None, 10)]
    change("INSERT INTO lock_waits (recording_id, tid, start_ns, duration_ns, contended, status,"
           " stack_id, waker_stack_id) VALUES (1, 1, 0, 5, 1, 'complete', 2, 4)")
    assert ask("stack waker_stack", "locks", *PYTHON) == [("run;key", "[hidden]")]


def test_gaps_that_are_dropped_get_no_notice():
    assert "45.0% of stacks are not whole" in perfq("top", "--only", "app").stderr
    assert perfq("top", *PYTHON).stderr == ""


def test_two_databases_are_each_folded():
    write_mixed("after.db", scale=2)
    change("UPDATE functions SET name = 'rank' WHERE name = 'key'", path="after.db")
    sides = ["perf.db", "after.db", *PYTHON]
    assert ask("function self_change_percent", "diff", *sides) == [
        ("rank", 130), ("key", -65), ("run", 20), ("[hidden]", 15)]
    assert ask("function self_change_percent", "diff", *sides, "--wall", "--under", "sort") == [
        (name, pytest.approx(100 * ms / 85)) for name, ms in [("rank", 130), ("key", -65),
                                                              ("run", 0)]]
    assert "rank" in perfq("diff", *sides, "--fail-above", 5, status=1).stderr
    picture = perfq("flame", "--diff", *sides, "--to", "svg", "-o", "-").stdout
    assert "rank" in picture and "c_malloc" not in picture


def test_two_labels_of_a_converted_recording():
    Path("perf.db").unlink()
    for scale in 1, 2:
        convert(usual(scale=scale), "--append", "--label", f"v={scale}")
    assert ask("function before_self_period after_self_period", "diff", "v=1", "v=2", "--hide",
               "..") == [("[hidden]", 1000, 2000)]


@pytest.mark.parametrize("arguments, status, message", [
    ("top --only python", 1, "has no module 'python'; the nearest is '[python]'"),
    ("callers sort --only [python]", 1, "'sort' is in a module that --only or --hide leaves out"),
    ("syscalls --hide app", 2, "--hide does not apply to 'syscalls'")])
def test_refusals(arguments, status, message):
    assert message in perfq(*arguments.split(), status=status).stderr
