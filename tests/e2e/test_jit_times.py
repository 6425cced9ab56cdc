"""Which of the functions that a runtime has had at one address ran, and one row for each."""

import os
from collections import Counter
from pathlib import Path

import pytest

import craft
from binaries import names, problem_kinds
from harness import REC, RECFILE, WORKLOADS, convert, need, need_recording, profile, run, workload
from harness import x86_only
from test_jit import CODE, EVENT, MONOTONIC, load, with_dump, with_map

BOTH = "one or two"


def play(form, steps, *options, wrapper=()):
    """For each name that a thread had, which is that of the code it ran, its samples' functions."""
    need_recording()
    written = run(REC, *EVENT, *options, *wrapper, workload("symbols/mini_jit.c"), form,
                  *steps.split()).stdout
    os.remove(written.strip())
    found = {}
    for comm, function in convert("perf.rec").rows(
            "SELECT comm, function FROM samples WHERE module = '[jit]'"):
        found.setdefault(comm, Counter())[function] += 1
    return found


def only(found):
    return {comm: set(functions) for comm, functions in found.items()}


@x86_only
def test_a_maps_lines_are_dated_by_when_they_were_written():
    found = play("map", "put:one flush run:one rest put:two flush rest run:two rest")
    assert only(found) == {"one": {"one"}, "two": {"two"}}


@x86_only
@pytest.mark.parametrize("steps", [
    "put:one run:one put:two run:two",
    "put:one flush rest run:one put:two run:two",
    "rest put:one run:one flush rest put:two run:two flush rest",
], ids=["all at exit", "some at exit", "each after it has run"])
def test_lines_that_were_held_back_leave_doubt(steps):
    found = only(play("map", steps))
    assert found["one"] <= {"one", BOTH} and found["two"] == {BOTH}


@x86_only
@pytest.mark.parametrize("form", ["map", "dump"])
def test_a_child_has_its_parents_code_as_of_the_fork(form):
    found = play(form, "put:one flush rest fork rest put:two flush rest wait rest")
    assert only(found) == {"child": {"one"}}
    assert only(play(form, "rest put:one fork rest flush wait")) == {"child": {"one"}}


@x86_only
@pytest.mark.parametrize("form, options, offset", [
    ("dump", [], -5), ("dump", [], 1000), ("dump", ["--clockid", "monotonic_raw"], 0),
    ("dump", ["--clockid", "boottime"], 7), ("ticks", [], 0)], ids=str)
def test_a_jitdump_on_another_clock(form, options, offset):
    wrapper = ["unshare", "-UrTf", "--monotonic", offset] if offset else []
    if offset and run(*wrapper, "true", status=None).returncode:
        pytest.skip("cannot make a time namespace")
    found = play(form, "put:one flush run:one rest put:two flush run:two", *options,
                 wrapper=wrapper)
    assert only(found) == {"one": {"one"}, "two": {"two"}}


@pytest.mark.parametrize("clock", [MONOTONIC, {}], ids=["monotonic", "perf's"])
@pytest.mark.parametrize("opened", [10**10, 10**12 + 10**9, 10**13])
def test_a_perf_datas_jitdump_is_dated_by_when_it_was_mapped(clock, opened):
    mapped, second = 10**12, 10**9
    data = with_dump([load(opened + second, b"one"), load(opened + 3 * second, b"two")],
                     opened=opened, mapped=mapped, **clock)
    for after in (0.5, 2, 3, 4):
        data.sample(mapped + int(after * second), 7, CODE + 4)
    assert names(convert(data.write(), "--debug-dir", ".")) == [None, "one", BOTH, "two"]


def test_what_a_child_maps_anew_is_not_its_parents():
    data = craft.PerfData()
    data.event("cycles")
    data.mmap(1, 7, CODE, 4096, "//anon", CODE)
    data.fork(2, 8, 7)
    data.fork(3, 9, 8)
    data.sample(4, 8, CODE)
    data.mmap(5, 8, CODE, 4096, "//anon", CODE)  # As mprotect() announces it.
    data.mmap(5, 8, CODE + 8192, 4096, "//anon", CODE + 8192)
    data.sample(6, 8, CODE)
    data.sample(7, 8, CODE + 8192)
    data.sample(8, 9, CODE)
    Path("perf-7.map").write_text(f"{CODE:x} 20 one\n{CODE + 8192:x} 20 two\n")
    assert names(convert(data.write(), "--debug-dir", ".")) == ["one", "one", None, "one"]


def test_what_a_child_adds_to_its_parents_jitdump_is_its_own():
    data = with_dump([load(10, b"one"), load(30, b"two", pid=8)], **MONOTONIC)
    data.fork(20, 8, 7)
    for when, pid in ((25, 8), (40, 8), (50, 7)):
        data.sample(when, pid, CODE)
    assert names(convert(data.write(), "--debug-dir", ".")) == ["one", "two", "one"]


@x86_only
def test_a_child_keeps_its_parents_code_in_later_files():
    need_recording()
    os.remove(run(REC, *EVENT, "--switch-output=300ms", workload("symbols/mini_jit.c"), "map",
                  *"put:one flush fork wait".split()).stdout.strip())
    db = convert(*sorted(Path().glob("perf.rec*")))
    assert db.value("SELECT count(DISTINCT recording_id) FROM samples WHERE module = '[jit]'") > 1
    assert db.column("SELECT DISTINCT function FROM samples WHERE module = '[jit]'") == ["one"]


def test_a_map_without_times_lists_all_that_were_at_an_address():
    db = with_map(f"{CODE:x} 40 one\n{CODE + 0x20:x} 40 two\n")
    assert names(db) == ["one", BOTH, "two"] and "jit_ambiguous" in problem_kinds(db)
    assert db.column("SELECT name FROM functions WHERE ambiguous") == [BOTH]


@pytest.mark.parametrize("spellings, name, tiers", [
    (["JS:~f a.js:1:2", "JS:^f a.js:1:2", "JS:*f a.js:1:2"], "JS:f a.js:1:2",
     ["interpreted", "baseline", "turbofan"]),
    (["Eval:~ a.js:1", "JS:o+' a.js:1", "LazyCompile:* a.js:1"], "JS: a.js:1",
     ["interpreted", "maglev", "turbofan"]),
    (["JS:f-1-liftoff", "JS:f-1-turbofan", "JS:f-1"], "JS:f-1", ["liftoff", "turbofan", None]),
    ([f"void [app] A::f(int32)[{tier}]" for tier in ("QuickJitted", "Tier1", "Tier1")],
     "void [app] A::f(int32)", ["QuickJitted", "Tier1", "Tier1"]),
    (3 * ["int[] Hot.f(int[])"], "int[] Hot.f(int[])", 3 * [None]),
], ids=["node", "other versions", "wasm", "dotnet", "java"])
def test_the_compilations_of_a_method_are_one_function(spellings, name, tiers):
    db = with_map("".join(f"{CODE + 0x20 * i:x} 20 {text}\n" for i, text in enumerate(spellings)))
    assert db.column("SELECT name FROM functions") == [name] and names(db, "tier") == tiers
    assert db.rows("SELECT function, self_samples FROM profile") == [(name, 3)]


@pytest.mark.slow
def test_nodes_tiers_are_one_function():
    need("node")
    db = profile(*EVENT, "-F", "5000", "node", "--perf-prof", "--interpreted-frames-native-stack",
                 WORKLOADS / "symbols/hot.js")
    assert db.column("SELECT name FROM functions WHERE name GLOB '*hotLoop*'") == [
        f"JS:hotLoop {WORKLOADS}/symbols/hot.js:2:17"]
    assert "turbofan" in db.column("SELECT tier FROM frames WHERE function GLOB '*hotLoop*'")


def test_pack_adds_the_jit_files_of_a_perf_data():
    data = with_dump([load(20, b"one")], **MONOTONIC)
    data.fork(21, 8, 7)
    data.sample(30, 7, CODE + 4)
    data.sample(31, 7, CODE + 0x100)
    data.sample(32, 8, CODE + 0x200)
    for pid, name in ((7, "two"), (8, "three")):
        Path(f"perf-{pid}.map").write_text(f"{CODE + 0x100 * (pid - 6):x} 8 {name}\n")
    run(RECFILE, "pack", data.write(), "-o", "packed.rec", "--debug-dir", ".")
    assert names(convert("packed.rec")) == ["one", "two", "three"]
