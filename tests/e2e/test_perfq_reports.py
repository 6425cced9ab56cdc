"""perfq's reports and filters, with exact values. ask() also runs each one's --show-sql."""

import os
import random
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

import craft
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, PerfData
from harness import WORKLOADS, convert, need_recording, profile, workload
from reports import MS, ask, change, objects, perfq, rename, usual
from scenes import program, recording

WEIGHTS = "function self_period total_period"
TOP = [("work", 650, 650), ("work_as", 300, 350), ("descend", 50, 450), ("main", 0, 950)]
# It keeps every sample, and makes perfq add them up instead of reading the stored totals.
EITHER_WAY = pytest.mark.parametrize("way", [[], ["--cpu", "0-99"]], ids=["stored", "summed"])


@pytest.fixture
def database():
    return convert(usual())


@EITHER_WAY
def test_top(database, way):
    assert ask(WEIGHTS, "top", *way) == TOP
    assert ask("function self_samples total_samples self_percent total_percent module", "top",
               "--by", "total", "-n", 3, *way) == [
        ("main", 0, 5, 0, 95, "lifecycle"), ("work", 4, 4, 65, 65, "lifecycle"),
        ("descend", 1, 2, 5, 45, "lifecycle")]


@EITHER_WAY
def test_callers_and_callees_count_a_recursive_call_once(database, way):
    assert ask("caller callee samples period total_percent", "callers", "work", *way) == [
        ("descend", "work", 1, 400, 40), ("main", "work", 2, 200, 20),
        ("work_as", "work", 1, 50, 5)]
    assert ask("caller period percent", "callers", "descend", *way) == [
        ("main", 450, 100), ("descend", 400, approx(100 * 400 / 450))]
    assert ask("callee period", "callees", "descend", *way) == [("descend", 400), ("work", 400)]
    assert ask("caller", "callers", "main", *way) == []


def test_tree(database):
    assert ask(f"depth {WEIGHTS}", "tree") == [
        (0, "main", 0, 950), (1, "descend", 50, 450), (2, "descend", 0, 400),
        (3, "descend", 0, 400), (4, "work", 400, 400), (1, "work_as", 300, 300),
        (1, "work", 200, 200), (0, "work_as", 0, 50), (1, "work", 50, 50)]
    assert ask("depth function", "tree", "--min-percent", 45) == [(0, "main"), (1, "descend")]
    assert ask("function", "tree", "-n", 1, "--comm", "other") == ["main"]


def test_tree_merges_calls_from_different_places():
    app, data = program(), recording()
    app.start(data, 1, 7)
    for offset in range(1, 4):
        chain = [app.address["work"] + offset, app.address["main"] + offset]
        data.sample(1 + offset, 7, chain[0], callchain=[CONTEXT_USER, *chain], period=offset)
    convert(data.write())
    assert ask(f"depth {WEIGHTS}", "tree", "--min-percent", 90) == [
        (0, "main", 0, 6), (1, "work", 6, 6)]


def test_lines_have_their_text(database):
    source = (WORKLOADS / "lifecycle.c").read_text().splitlines()
    rows = ask("line source self_period total_period", "lines", "descend")
    # A caller's line is that of its call, which is the one before the return address.
    assert {(own, total) for _, _, own, total in rows} == {(50, 50), (0, 400)}
    assert all(text == source[line - 1] for line, text, _, _ in rows)
    assert "descend(" in source[min(line for line, *_ in rows) - 2]


@pytest.mark.parametrize("content, text", [
    (b"one\ntwo\n", "two"), (b"\xef\xbb\xbfone\r\ntwo\r\n", "two"), (b"one\rtwo", "two"),
    (b"one\n", None), (None, None), ("fifo", None)])
def test_source_files_as_people_save_them(database, content, text):
    if content == "fifo":
        os.mkfifo("a.c")
    elif content:
        Path("a.c").write_bytes(content)
    change("UPDATE texts SET text = 'a.c' WHERE text LIKE '%lifecycle.c'")
    change("UPDATE frame_rows SET line = 2")
    assert ask("place source", "lines", "work") == [("a.c:2", text)]


def test_code_without_lines_is_listed_by_address():
    convert("--no-lines", usual())
    assert ask("place self_period", "lines", "work") == [(hex(program().address["work"]), 650)]


def test_threads(database):
    assert ask("pid tid comm samples period percent", "threads") == [
        (7, 7, "app", 3, 600, 60), (9, 9, "other", 1, 300, 30), (7, 8, "worker", 2, 100, 10)]


def test_a_thread_has_a_row_for_each_program_but_not_for_each_name():
    app, data = program(), recording()
    app.start(data, 1, 7, "sh")
    app.sample(data, 2, 7, "work", period=1)
    app.start(data, 3, 7, "seq")
    app.sample(data, 4, 7, "work", period=2)
    data.comm(5, 7, "renamed")
    app.sample(data, 6, 7, "work", period=4)
    convert(data.write())
    assert ask("tid comm period", "threads") == [(7, "renamed", 6), (7, "sh", 1)]


def with_nameless_code():
    app, data = program(), recording()
    app.start(data, 1, 7)
    data.mmap(1, 7, 0x900000, 0x1000, "/nowhere/libgone.so")
    app.sample(data, 2, 7, "work", "main", period=10)
    data.sample(3, 7, 0x900010, period=60,
                callchain=[CONTEXT_USER, 0x900010, app.address["main"]])
    data.sample(4, 7, 0x10, period=30, callchain=[CONTEXT_USER, 0x10, 0x20])
    convert(data.write())


@EITHER_WAY
def test_modules_and_nameless_code(way):
    with_nameless_code()
    assert ask("module symbol_status self_percent", "modules", *way) == [
        ("libgone.so", "missing", 60), (None, None, 30), ("lifecycle", "ok", 10)]
    assert ask(WEIGHTS, "top", *way) == [
        ("libgone.so+0x0", 60, 60), (None, 30, 30), ("work", 10, 10), ("main", 0, 70)]
    assert ask("caller period", "callers", "libgone.so+0x0", *way) == [("main", 60)]


def test_timeline(database):
    assert ask("offset_ns samples period function", "timeline", "--interval", "2ms") == [
        (0, 2, 200, "work"), (2 * MS, 2, 450, "work"), (4 * MS, 0, 0, None),
        (6 * MS, 1, 50, "work"), (8 * MS, 1, 300, "work_as")]
    assert set(ask("interval_ns", "timeline")) == {MS // 2}


def test_offcpu():
    app, data = program(), PerfData()
    data.event("context-switches", CALLCHAIN, type=1, config=3, period=1, context_switch=1)
    data.kernel_map()
    app.start(data, 1, 7)
    data.mmap(1, 7, 0x900000, 0x1000, "/nowhere/libc.so")
    chain = [CONTEXT_KERNEL, 0xffffffff81000100, CONTEXT_USER, 0x900010, 0x900020,
             app.address["work"], app.address["main"]]
    for start, length, preempted in (100, 50, False), (200, 250, False), (500, 100, True):
        data.sample(start - 1, 7, chain[1], callchain=chain, period=1)
        data.switch(start, 7, out=True, preempted=preempted)
        data.switch(start + length, 7)
    convert(data.write())
    assert ask("reason function caller count duration_ns max_ns percent", "offcpu") == [
        ("blocked", "libc.so+0x0", "work", 2, 300, 250, 75),
        ("preempted", "libc.so+0x0", "work", 1, 100, 100, 25)]
    assert ask("duration_ns", "offcpu", "--time", "150ns,", "--under", "main") == [250, 100]
    assert ask("count", "offcpu", "--pid", 8) == []
    assert [row["duration_ns"] for row in objects() if row["section"] == "offcpu"] == [300, 100]


@pytest.mark.parametrize("stack, edit, caller", [
    ("work descend main libc", None, "descend"),
    ("libc libc work main", None, "work"),
    ("main libc", None, "libc.so.6+0x0"),
    ("main", None, None),
    ("libc work descend main", "file = '/usr/include/c++/12/bits/std_mutex.h'", "descend"),
    ("libc work descend main", "file = '/rustc/0123/library/std/src/thread/mod.rs'", "descend"),
    ("libc work descend main", "file = NULL, name = 'std::mutex::lock'", "descend")])
def test_offcpu_names_the_programs_own_caller(stack, edit, caller):
    app, data = program(), PerfData()
    data.event("context-switches", CALLCHAIN, type=1, config=3, period=1, context_switch=1)
    app.start(data, 1, 7)
    data.mmap(1, 7, 0x900000, 0x1000, "/nowhere/libc.so.6")
    chain = [(app.address | {"libc": 0x900010})[name] for name in stack.split()]
    data.sample(99, 7, chain[0], callchain=[CONTEXT_USER, *chain], period=1)
    data.switch(100, 7, out=True)
    data.switch(200, 7)
    convert(data.write())
    if edit:
        change(f"UPDATE functions SET {edit} WHERE name = 'work'")
    assert ask("caller", "offcpu") == [caller]


def test_offcpu_sees_through_the_cpp_library():
    need_recording("kernel")
    profile("--off-cpu", "--call-graph", "dwarf", workload("waits.cc", compiler="g++"))
    callers = [caller for caller, reason in ask("caller reason", "offcpu") if reason == "blocked"]
    assert {"nap", "contend"} <= set(callers)


def test_syscalls_have_percentiles():
    fields = [("long id", 8, 8, 1), ("long ret", 16, 8, 1)]
    data = PerfData()
    enter = data.tracepoint("raw_syscalls:sys_enter", 1, fields[:1])
    leave = data.tracepoint("raw_syscalls:sys_exit", 2, fields)
    calls = [(0, ns, -2 if ns <= 3 else 1, 0) for ns in range(1, 101)] + [(1, 7, 0, 1)]
    for i, (number, ns, result, cpu) in enumerate(calls, 1):
        data.sample(1000 * i, 7, event=enter, cpu=cpu, raw=data.payload(enter, 7, "q", number))
        data.sample(1000 * i + ns, 7, event=leave, raw=data.payload(leave, 7, "qq", number, result))
    convert(data.write())
    assert ask("name count errors duration_ns p50_ns p90_ns p99_ns max_ns", "syscalls") == [
        ("read", 100, 3, 5050, 50, 90, 99, 100), ("write", 1, 0, 7, 7, 7, 7, 7)]
    assert ask("name", "syscalls", "--cpu", 1, "--tid", 7) == ["write"]
    assert [row["name"] for row in objects() if row["section"] == "syscalls"] == ["read", "write"]


@pytest.mark.parametrize("period, pages", [(1, (2, 1)), (5, (None, None))])
def test_faults_picks_its_own_event_and_counts_pages_only_from_every_fault(period, pages):
    data = PerfData()
    data.event("cycles")
    faults = data.event("page-faults", craft.ADDR, type=1, config=2)
    for address, path in (0x10000, "/data"), (0x20000, "[heap]"):
        data.mmap(1, 7, address, 0x4000, path, prot=3, misc=craft.USER | 0x2000)
    data.sample(2, 7)
    for time, address in enumerate([0x10000, 0x10008, 0x11000, 0x20000], 3):
        data.sample(time, 7, event=faults, addr=address, period=period)
    convert(data.write())
    assert ask("event path samples period pages percent", "faults") == [
        ("page-faults", "/data", 3, 3 * period, pages[0], 75),
        ("page-faults", "[heap]", 1, period, pages[1], 25)]


def test_a_mapping_that_grows_is_one_row_of_faults():
    data = PerfData()
    data.event("page-faults", craft.ADDR, type=1, config=2)
    for step in range(1, 4):
        size = step * 0x1000
        for address, path in (0x10000, "//anon"), (0x90000 - size, "[stack]"):
            data.mmap(2 * step, 7, address, size, path, prot=3, misc=craft.USER | 0x2000)
        data.sample(2 * step + 1, 7, addr=0x10000 + size - 1, period=1)
        data.sample(2 * step + 1, 7, addr=0x90000 - size, period=1)
    convert(data.write())
    assert ask("path address size pages", "faults") == [
        ("//anon", 0x10000, 0x3000, 3), ("[stack]", 0x8d000, 0x3000, 3)]


def test_branches():
    app, data = program(), PerfData()
    data.event("cycles", craft.BRANCH_STACK, branch_sample_type=8)
    app.start(data, 1, 7)
    main, work = app.address["main"], app.address["work"]
    data.sample(2, 7, work, period=10, branches=[
        (main, work, {"mispred": 1, "cycles": 30}), (work, main, {"predicted": 1})])
    data.sample(3, 7, work, period=20, branches=[(main, work, {"predicted": 1, "cycles": 10})])
    convert(data.write())
    assert ask("from_function to_function count percent mispredicted cycles", "branches") == [
        ("main", "work", 2, 75, 1, 20), ("work", "main", 1, 25, 0, None)]


def test_stat():
    data = PerfData()
    events = [data.event(name, sample_type=craft.IDENTIFIER, period=0, sample_id_all=0, config=i)
              for i, name in enumerate(["cycles", "instructions", "cache-references"])]
    data.features[19] = b""
    data.record(73, data.pack("QQ16s", 1, 7, b"app"))
    data.record(74, craft.padded(data.pack("HHH", 0, 1, 0xffff)))
    for event, total in zip(events, [(500, 100, 50), (3000, 100, 100), (0, 100, 0)]):
        data.record(76, data.pack("QIIQQQ", event.id, 0, 0, *total))
    data.record(77, data.words([0, 100]))
    convert(data.write())
    assert ask("event metric value estimate running_percent", "stat") == [
        ("cycles", None, 500, 1000, 50), ("instructions", None, 3000, 3000, 100),
        ("cache-references", None, None, None, 0), (None, "ipc", 3, None, None)]
    assert ask("estimate", "stat", "-e", "cycles") == [1000]
    assert "not counted  cache-references" in perfq().stdout


def test_summary_and_problems_say_how_far_to_trust_it():
    app, data = program(), recording()
    app.start(data, 1, 7)
    for time in range(2, 6):
        app.sample(data, time, 7, "work", "main")
        data.lost(time, 5)
    Path("cut.data").write_bytes(data.pipe()[:-3])
    db = convert("cut.data")
    rows = objects()
    assert ask("function", "summary") == [row.get("function") for row in rows]
    assert [row["section"] for row in rows[:4]] == ["recordings", "events", "profile", "profile"]
    assert (rows[0]["status"], rows[1]["samples"], rows[1]["lost"]) == ("truncated", 4, 15)
    problems = ask("kind message", "problems")
    assert sorted(problems) == sorted(db.rows("SELECT kind, message FROM problems"))
    assert {"truncated", "lost_records"} <= dict(problems).keys()
    assert all(message in perfq().stdout for _, message in problems)
    assert "cut.data is truncated" in perfq("top").stderr
    assert perfq("top", "-q").stderr == ""


def test_a_summary_tells_of_trouble_in_the_recordings_that_it_leaves_out():
    paths = [usual(f"{scale}.data", scale) for scale in range(1, 12)]
    convert(*paths)
    change("UPDATE recordings SET status = 'damaged' WHERE id = 11")
    result = perfq()
    assert "11.data" not in result.stdout
    assert "stopped at 10 recordings" in result.stderr and "11.data is damaged" in result.stderr
    assert perfq("-n", 0).stderr == ""


@pytest.mark.parametrize("report, remedy", [
    ("offcpu", "--off-cpu"), ("syscalls", "--syscalls"), ("faults", "page-faults -c 1"),
    ("branches", "rec -b"), ("stat", "--stat")])
def test_a_report_with_nothing_to_show_says_what_to_record(database, report, remedy):
    result = perfq(report)
    assert result.stdout == "" and remedy in result.stderr
    assert ask("any", report) == []


def test_sql(database):
    assert objects("sql", "SELECT count(*) AS n, x'00ff' AS b, NULL AS z FROM samples") == [
        {"n": 7, "b": "00ff", "z": None}]
    script = "CREATE TEMP VIEW v AS SELECT max(period) AS most FROM samples; SELECT * FROM v;\n"
    assert perfq("sql", "-", input=script).stdout == "most\n7777\n"
    assert "only reads" in perfq("sql", "DELETE FROM labels", status=1).stderr
    assert "no such table: nope" in perfq("sql", "SELECT * FROM nope", status=1).stderr


# Filters

@pytest.mark.parametrize("filters, period", [
    ("--event instructions", 7777), ("--pid 7", 700), ("-p 8-9,100", 300), ("--tid 8,9", 400),
    ("-t 7 -t 8", 700), ("--comm worker,other", 400), ("--cpu 1", 450), ("-C 0,2-3", 550),
    ("--time 0.001,3ms", 500), ("--time 7ms,", 350), ("--time ,1000us", 100),
    ("--under descend", 450), ("--under descend --under work", 400),
    ("--under work --pid 7 --cpu 1-2 --time 3ms,", 50), ("--recording 1", 1000),
    ("--recording perf.data", 1000)])
def test_a_filter_means_the_same_in_every_report(database, filters, period):
    words = filters.split()
    for report, column in [("top", "self_period"), ("tree", "self_period"), ("threads", "period"),
                           ("modules", "self_period"), ("timeline", "period")]:
        assert sum(row[column] for row in objects(report, *words)) == period, report
    assert set(ask("event_period", "top", *words)) == {period}


def test_labels_and_recordings():
    convert(usual("a.data"), "--label", "v=1", "--label", "host=x")
    convert(usual("b.data", scale=2), "--append", "--label", "v=2", "--label", "host=x")

    def whole(filters):
        return ask("event_period", "top", "-n", 1, *filters.split())[0]

    assert [whole(filters) for filters in (
        "", "--label v=2", "--label v=1 --label v=2", "--label host=x --label v=1",
        "--recording b.data", "--recording 1 --time 9ms,")] == [3000, 2000, 3000, 1000, 2000, 300]
    assert ask("path", "recordings", "--label", "v=2") == ["b.data"]
    assert "the nearest are 'v=1', 'v=2'" in perfq("top", "--label", "v=3", status=1).stderr
    assert "no recording" in perfq("top", "--label", "v=1", "--recording", 2, status=1).stderr


@EITHER_WAY
def test_a_hybrid_cpus_halves_add_up(way):
    app, data = program(), PerfData()
    data.pmus(cpu_core=4, cpu_atom=10)
    events = [data.event(name, CALLCHAIN, config=config) for name, config in (
        ("cpu_core/cycles/", 4 << 32), ("cpu_atom/cycles/", 10 << 32), ("instructions", 1))]
    app.start(data, 1, 7)
    for event, period in zip(events, (30, 12, 1000)):
        app.sample(data, 2, 7, "work", event=event, period=period)
    convert(data.write())
    assert ask("event self_period self_percent", "top", *way) == [("cycles", 42, 100)]
    assert ask("self_period", "top", "-e", "cpu_atom/cycles/", *way) == [12]
    assert "--event picks another: instructions" in perfq("top", *way).stderr


@EITHER_WAY
def test_samples_with_no_period_weigh_one(way):
    app, data = program(), recording(sample_type=craft.USUAL_FIELDS & ~craft.PERIOD, freq=1)
    app.start(data, 1, 7)
    for time, name in enumerate(["work", "work", "work", "main"], 2):
        app.sample(data, time, 7, name)
    convert(data.write())
    assert ask("function self_percent", "top", *way) == [("work", 75), ("main", 25)]


def test_random_recursive_stacks_against_a_plain_count():
    app, data, rng = program(), recording(), random.Random(1)
    app.start(data, 1, 7)
    own, total, paths, callers = Counter(), Counter(), Counter(), Counter()
    for time in range(2, 2000):
        stack = rng.choices(["work", "descend", "work_as", "main"], k=rng.randrange(1, 9))
        cpu, period = rng.randrange(3), rng.randrange(1, 10**12)
        app.sample(data, time, 7, *stack, cpu=cpu, period=period)
        if cpu == 1 and "main" in stack:
            own[stack[0]] += period
            total.update(dict.fromkeys(stack, period))
            paths.update({tuple(stack[::-1][:n + 1]): period for n in range(len(stack))})
            callers.update({outer: period for inner, outer in zip(stack, stack[1:])
                            if inner == "work"})
    convert(data.write())
    filters = "--cpu", 1, "--under", "main"
    assert sorted(ask(WEIGHTS, "top", *filters)) == sorted((f, own[f], total[f]) for f in total)
    assert dict(ask("caller period", "callers", "work", *filters)) == callers
    path, found = (), {}
    for depth, name, period in ask("depth function total_period", "tree", "--min-percent", 0,
                                   *filters):
        path = (*path[:depth], name)
        found[path] = period
    assert found == paths


@pytest.mark.parametrize("name", [
    "ns::Map<int, Less<int> >::operator[](int const&)", "ns::Map<int, Less<int> >::operator[]",
    "ns::Map<..>::operator[](..)", "..operator[](..)"])
def test_ways_to_name_a_cpp_function(database, name):
    rename("work", "ns::Map<int, Less<int> >::operator[](int const&)")
    assert ask("period", "callers", name) == [400, 200, 50]


@pytest.mark.parametrize("arguments, message", [
    ("callers wrok", "no function 'wrok'; the nearest are 'work'"),
    ("top --under decsend", "'descend'"), ("top -e cylces", "the nearest is 'cycles'"),
    ("top --recording 5", "no recording '5'"), ("top -i none.db", "No such file"),
    ("top -i .", "not a regular file")])
def test_what_is_not_there_is_an_error(database, arguments, message):
    result = perfq(*arguments.split(), status=1)
    assert message in result.stderr and result.stdout == ""


@pytest.mark.parametrize("arguments, message", [
    ("tpo", "'top'"), ("callers", "FUNC"), ("top perf.db", "-i"), ("top --time 3", "FROM,TO"),
    ("top --time 2,1", "empty"), ("top --pid 1,x", "--pid"), ("top -n -1", "--limit"),
    ("top --by size", "self|total"), ("top --format xml", "table|csv|json"),
    ("top --label x", "KEY=VALUE"), ("top -e a -e b", "twice"), ("top --nope", "--nope"),
    ("top --fail-above 1", "does not apply"), ("diff --fail-above nan", "percentage"),
    ("timeline --interval 0", "--interval"), ("top --event", "needs a value")])
def test_usage_errors(arguments, message):
    assert message in perfq(*arguments.split(), status=2).stderr


@pytest.mark.parametrize("arguments, equivalent", [
    ("report", "perfq top"), ("report --stdio", "perfq top"),
    ("script", "perfq sql"), ("help", "man perfq"), ("--stdio", "leave it out"),
    ("top --sort=dso", "perfq modules"), ("top --children", "--by total"),
    ("top --no-children", "leave it out"), ("top --comms app", "use --comm"),
    ("top --dsos libc.so.6", "perfq modules"), ("top --percent-limit 1", "--min-percent"),
    ("top -g", "perfq tree"), ("tree main", "--under")])
def test_a_habit_from_perf_is_told_its_equivalent(arguments, equivalent):
    assert equivalent in perfq(*arguments.split(), status=2).stderr


def test_a_real_recording():
    db = profile("-e", "cpu-clock:u", workload("spin.c"), 200)
    assert ask("function self_period", "top", "-n", 1) == db.rows(
        "SELECT function, sum(period) FROM samples WHERE function = 'hot'")
    assert ask("depth", "tree")[0] == 0
    assert any("sink += i" in text for text in ask("source", "lines", "hot"))
    assert sum(ask("period", "timeline")) == db.value("SELECT sum(period) FROM samples")


def test_latency_shares_a_sample_among_the_threads_that_ran():
    app, data = program(), recording(context_switch=1)
    app.start(data, 1, 7)
    app.sample(data, 10, 7, "work", "main", period=100)
    data.fork(20, 7, 7, tid=8)
    data.switch(21, 7, tid=8)
    for tid in 7, 8:
        app.sample(data, 30, 7, "descend", "main", tid=tid, period=60)
    data.switch(40, 7, tid=8, out=True)
    app.sample(data, 50, 7, "work", "main", period=10)
    convert(data.write())
    assert ask("function self_period", "top", "-n", 2) == [("descend", 120), ("work", 110)]
    assert ask("function self_period", "top", "-n", 2, "--latency") == [
        ("work", 110), ("descend", 60)]
    convert(usual())
    assert "record with rec --latency" in perfq("top", "--latency", status=1).stderr
