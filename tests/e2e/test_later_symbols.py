"""Symbols that come after a build's first samples give the database that they would have given."""

import os
import re
import shutil
from collections import Counter

import pytest

import binaries
import craft
import scenes
from binaries import REAL_ENVIRONMENT, copy, names, problem_kinds, share, status
from harness import REC, RECFILE, WORKLOADS, convert, need, need_recording, run, workload
from inputs import perf_record
from test_kernel_symbols import kallsyms, kernel_recording

QUERIES = [
    "SELECT name, build_id, symbol_status, kind FROM modules",
    "SELECT name, linkage_name, address, size, file, inferred FROM functions",
    "SELECT function, module, address, file, line, inlined, symbol FROM frames",
    "SELECT time_ns, function, file, line, symbol, (SELECT status || depth FROM stacks"
    " WHERE id = stack_id) FROM samples",
    "SELECT time_ns, depth, f.function, f.line, gap FROM samples"
    " JOIN stack_frames f USING (stack_id)",
    "SELECT recording_id, function, self_samples, total_samples, total_period, total_percent"
    " FROM profile",
    "SELECT recording_id, caller, callee, samples, period FROM calls",
    "SELECT event_id, status, samples FROM stack_statuses",
    "SELECT recording_id, kind, subject, count FROM problems",
    "SELECT (SELECT count(*) FROM stacks), count(*), sum(repeated) FROM stack_nodes",
    "SELECT start_ns, depth, function FROM off_cpu JOIN stack_frames USING (stack_id)",
]


def assert_alike(db, expected):
    scenes.dump(db.path)
    assert db.rows("PRAGMA foreign_key_check") == []
    for query in QUERIES:
        assert Counter(db.rows(query)) == Counter(expected.rows(query)), query


def record_twice(recorder="rec", *flags, strip="--strip-all"):
    program = workload("symbols/stacks.c", "-fno-ipa-cp", "-fno-ipa-sra", *flags)
    copy(program, "symbols/app")
    run("strip", strip, copy(program, "app"))
    need_recording()
    for name in ("1.rec", "2.rec"):
        if recorder == "perf":
            perf_record("-N", "-g", "-e", "cpu-clock:u", "./app", "signal", output=name)
        else:
            run(REC, "-o", name, "-e", "cpu-clock:u", "./app", "signal")


@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
@pytest.mark.parametrize("later", [["2.rec"], ["1.rec", "2.rec"]], ids=["new", "again"])
def test_a_stripped_programs_earlier_samples(strip, later):
    record_twice(strip=strip)
    expected = convert("1.rec", "2.rec", "--debug-dir", "symbols", output="expected.db")
    convert("1.rec")
    for recording in later:
        db = convert(recording, "--append", "--debug-dir", "symbols")
        assert ("earlier samples" in db.messages) == (recording == later[0])
    assert_alike(db, expected)


@pytest.mark.parametrize("recorder, flags", [("rec", "-pie"), ("perf", "-no-pie"),
                                             ("perf", "-Wl,-Ttext-segment=0x200000")])
def test_a_missing_programs_earlier_samples(recorder, flags):
    record_twice(recorder, flags)
    os.remove("app")
    expected = convert("1.rec", "2.rec", "--raw-chains", "--debug-dir", "symbols", output="all.db")
    assert status(convert("1.rec", "--raw-chains"), "app") == "missing"
    db = convert("2.rec", "--append", "--raw-chains", "--debug-dir", "symbols")
    assert names(db) == names(expected) and names(db, "line") == names(expected, "line")
    assert status(db, "app") == "ok" and "unnamed" not in problem_kinds(db)


def test_symbols_in_a_later_input_of_the_same_run():
    record_twice()
    run(RECFILE, "pack", "2.rec", "-o", "2.rec.packed", "--debug-dir", "symbols")
    assert_alike(convert("1.rec", "2.rec.packed"),
                 convert("1.rec", "2.rec", "--debug-dir", "symbols", output="expected.db"))


def test_a_later_recording_without_symbols_shares_the_known_functions():
    record_twice()
    db = convert("1.rec", "--debug-dir", "symbols")
    hottest = Counter(names(db, "symbol")).most_common()[0][0]
    db = convert("2.rec", "--append")
    assert status(db, "app") == "ok" and "no function name" not in db.messages
    assert db.value("SELECT count(DISTINCT recording_id) FROM profile WHERE function = ?",
                    hottest) == 2
    assert db.value("SELECT count(*) FROM functions WHERE name = ?", hottest) == 1


def test_samples_that_shared_a_function_get_its_lines():
    record_twice()
    convert("1.rec", "--debug-dir", "symbols")
    convert("2.rec", "--append")
    assert_alike(convert("2.rec", "--append", "--debug-dir", "symbols"),
                 convert("1.rec", "2.rec", "--debug-dir", "symbols", output="expected.db"))


def test_a_copy_under_another_name_gains_too():
    record_twice()
    run(REC, "-o", "3.rec", "-e", "cpu-clock:u", copy("app", "other"), "signal")
    convert("3.rec")
    assert_alike(convert("1.rec", "--append", "--debug-dir", "symbols"),
                 convert("3.rec", "1.rec", "--debug-dir", "symbols", output="expected.db"))


def test_the_code_comes_after_its_debug_file():
    program = workload("symbols/stacks.c", "-no-pie", "-fplt")
    os.mkdir("symbols")
    run("objcopy", "--only-keep-debug", program, "symbols/app.debug")
    stub = re.search(r"(\w+) <\w+@plt>:", run("objdump", "-d", program).stdout)[1]
    start, size = binaries.symbols(program)["main"]
    addresses = [int(stub, 16), *range(start, start + size)]
    expected = binaries.frames(binaries.sample_at(program, addresses), "f.function, f.line")
    binaries.sample_at(program, addresses, "--debug-dir", "symbols", path=os.path.abspath("app"))
    copy(program, "app")
    for options, first in ((["--no-inline"], [(None, None)]), ([], expected[0])):
        db = convert("perf.data", "--append", *options)
        assert binaries.frames(db, "f.function, f.line") == [first, *expected[1:]]
    assert expected[0][0][0].endswith("@plt")


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 1], ids=["stripped_first", "stripped_last"])
def test_gos_functions_are_the_same_stripped_or_not(first):
    need("go")
    run("go", "build", "-o", "symbols/app", "-ldflags=-B=0x" + "5a" * 20,
        shutil.copy(WORKLOADS / "symbols/hot.go", "."), env=REAL_ENVIRONMENT)
    run("strip", "symbols/app", "-o", "app")
    need_recording()
    for i in range(2):
        run(REC, "-o", f"{i}.rec", "-e", "cpu-clock:u", "./app")
        db = convert(f"{i}.rec", "--append", *["--debug-dir", "symbols"] * (i != first))
    assert db.rows("SELECT name FROM functions GROUP BY module_id, ifnull(address, name)"
                   " HAVING count(*) > 1") == []
    assert share(binaries.frames(db), lambda stack: stack.count("main.hot") == 1) > 0.5
    assert max(stack.count("main.step") for stack in binaries.frames(db)) == 1


def test_frames_of_another_layout_stay_nameless():
    same_id = "-Wl,--build-id=0x" + "5a" * 20
    record_twice("rec", same_id)
    before = names(convert("1.rec"))
    shutil.copy(workload("symbols/stacks.c", "-O0", same_id), "app")
    run(REC, "-o", "2.rec", "-e", "cpu-clock:u", "./app", "signal")
    assert names(convert("2.rec", "--append"))[:len(before)] == before


def test_waits_and_branches_follow():
    app, data = scenes.program(), craft.PerfData()
    run("strip", copy(app.path, "app"))
    data.event("cycles", craft.CALLCHAIN | craft.BRANCH_STACK, branch_sample_type=8,
               context_switch=1)
    data.mmap(1, 7, 0x400000, 0x100000, os.path.abspath("app"), build_id=app.build_id)
    app.sample(data, 2, 7, "work", "descend", "main",
               branches=[(app.address["descend"], app.address["work"])])
    convert(data.write())
    scenes.execute("INSERT INTO off_cpu (recording_id, tid, start_ns, duration_ns, preempted,"
                   " status, stack_id) SELECT 1, 7, 2, 1, 0, 'complete', stack_id FROM samples")
    db = convert("perf.data", "--append", "--debug-dir", app.path.parent)
    assert db.rows("SELECT from_function, to_function FROM branches") == [("descend", "work")]
    assert db.column("SELECT function FROM off_cpu JOIN stack_frames USING (stack_id)") == [
        "work", "descend", "main"]
    assert db.value("SELECT count(*) FROM functions WHERE name IS NULL") == 0


def test_the_kernels_earlier_samples():
    assert names(convert(kernel_recording(module_id="cd" * 20))) == [None, None]
    db = convert("perf.data", "--append", "--kallsyms", kallsyms())
    assert names(db) == ["schedule", "remove"] and binaries.status(db, "[kernel]") == "unverified"
