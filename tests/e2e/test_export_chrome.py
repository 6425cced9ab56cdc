"""`perfq export --to chrome`: each interval has its true times, and nests on its track."""

import json
from collections import Counter
from decimal import Decimal

import pytest

from exports import chrome_tracks, export, viewer
from harness import PERFQ, REC, convert, need, need_uprobes, run, with_tracefs, workload
from stacks import AWKWARD_NAMES, MS, PID, START, Stacks

# Prints the events that DevTools has put into each thread's tree. It drops those that do not nest.
DEVTOOLS = """
const {parsedTrace} = await (await import(process.env.READER)).analyzeTrace(process.env.TRACE);
const path = node => node ? [...path(node.parent), node.entry.name] : [];
const {processes, entryToNode} = parsedTrace.data.Renderer;
const tracks = {};
for (const {threads} of processes.values())
    for (const [tid, {name, entries}] of threads)
        tracks[tid] = [name, entries.map(entry => path(entryToNode.get(entry)))];
console.log(JSON.stringify(tracks));
"""


def interval(db, table, name, start_ms, duration_ms, tid=PID, **more):
    return db.row(table, **{
        "recording_id": 1, "thread_id": db.thread(tid, "app"), "pid": PID, "tid": tid,
        "comm": "app", "name": name, "start_ns": start_ms and START + int(start_ms * MS),
        "duration_ns": duration_ms and int(duration_ms * MS), **more})


def write_request(path):
    """A request parses, and then waits in a read. Another thread has two calls that cross."""
    with Stacks(path) as db:
        request = interval(db, "spans", "request", 10, 50, status="complete", arg1=7,
                           arg2=-2**62, result=0, on_cpu_ns=30 * MS)
        interval(db, "spans", "parse", 10, 5, status="complete", parent_id=request)
        interval(db, "syscalls", "read", 20.000001, 40 - 0.5, result=-11, error="EAGAIN",
                 path="/etc/hosts", stack_id=db.stack("main;c_read", None), span_id=request)
        db.wait("main;c_read;k_read", 25, 20)
        interval(db, "syscalls", "exit_group", 70, None)
        interval(db, "spans", "one", 10, 20, tid=101, status="complete")
        interval(db, "spans", "two", 20, None, tid=101, status="unfinished", at_least_ns=20 * MS)
        interval(db, "spans", "early", None, None, tid=101, status="unstarted")
        db.sample("main;parse", [10, 11, 12])
        db.sample("main;c_read", [13, 50])


def outline(*arguments):
    """For each track's name, the path, start and duration of its events, in milliseconds."""
    return {name if tid > 2**22 else (name, tid): [
        (";".join(event["path"]), round(event["ts"] / 1000), event.get("dur", 0) / 1000)
        for event in events]
        for (_, name, tid), events in chrome_tracks(export("chrome", *arguments)).items()}


def test_intervals_nest_and_samples_are_a_chart_beside_them():
    write_request("perf.db")
    assert outline() == {
        ("app", 100): [("request", 10, 50), ("request;parse", 10, 5), ("request;read", 20, 39.5),
                       ("request;read;blocked", 25, 20), ("exit_group", 70, 0)],
        ("app", 101): [("one", 10, 20)],
        "app 101 overlapping": [("two", 20, 20)],
        "app 100 samples": [("main", 10, 4), ("main;parse", 10, 3), ("main;c_read", 13, 1),
                            ("main", 50, 1), ("main;c_read", 50, 1)]}


def test_events_have_their_details():
    write_request("perf.db")
    events = {event["name"]: event for event in sum(chrome_tracks(export("chrome")).values(), [])}
    assert events["read"]["ts"] == Decimal("20000.001")
    assert {name: (events[name]["cat"], events[name]["args"])
            for name in ("request", "read", "blocked", "two", "c_read")} == {
        "request": ("span", {"status": "complete", "result": 0, "on_cpu_ns": 30 * MS, "arg1": 7,
                             "arg2": "0xc000000000000000"}),
        "read": ("syscall", {"status": "complete", "result": -11, "error": "EAGAIN",
                             "path": "/etc/hosts", "stack": "main;c_read"}),
        "blocked": ("wait", {"status": "complete", "stack": "main;c_read;k_read;[blocked]"}),
        "two": ("span", {"status": "unfinished"}),
        "c_read": ("sample", {"samples": 1, "period": MS, "module": "libc.so.6"})}


@pytest.mark.parametrize("options, names", [
    ("--tid 101", "one two"),
    ("--time 15ms,30ms", "read blocked two"),
    ("--span request", "request parse read"),
    ("--slower-than 30ms", "request parse read"),
    ("--under c_read", "read blocked main c_read"),
    ("--cpu 0", "main parse c_read"),
    ("--off-cpu", "blocked"),
])
def test_filters_choose_every_kind_of_event(options, names):
    write_request("perf.db")
    tracks = chrome_tracks(export("chrome", *options.split()))
    assert {event["name"] for event in sum(tracks.values(), [])} == set(names.split())


@pytest.mark.parametrize("table", ["spans", "syscalls"])
def test_one_kind_of_interval_is_enough_and_names_stay_text(table):
    with Stacks("perf.db") as db:
        for number, name in enumerate(AWKWARD_NAMES, 1):
            interval(db, table, name, number, 1)
    assert outline() == {("app", 100): [(name, number, 1)
                                        for number, name in enumerate(AWKWARD_NAMES, 1)]}


def test_no_name_adds_a_frame_to_a_stack():
    with Stacks("perf.db") as db:
        db.sample(["main", "<[u8; 4]>::f"], [1], event="page-faults")
    ((event,),) = chrome_tracks(export("chrome")).values()
    assert (event["name"], event["args"]["stack"]) == ("<[u8; 4]>::f", r"main;<[u8\x3b 4]>::f")


def test_an_uncertain_wait_is_left_out_with_a_word():
    with Stacks("perf.db") as db:
        db.wait("main", 1, 2, preempted=1)
        db.wait("main", 5, 7)
        db.db.execute("UPDATE off_cpu SET status = 'uncertain' WHERE NOT preempted")
    assert outline() == {("app", 100): [("preempted", 1, 2)]}
    assert "left out 1 waits" in run(PERFQ, "export", "--to", "chrome").stderr


def test_two_runs_of_one_process_and_the_idle_task_of_each_cpu_stay_apart():
    with Stacks("perf.db") as db:
        db.row("recordings", id=2, path="later.rec", status="complete", start_ns=2 * START)
        interval(db, "spans", "first", 1, 5)
        interval(db, "spans", "second", START / MS + 2, 5, recording_id=2)
        db.sample("k_idle", [1, 1], tid=0, comm="swapper")
        db.db.execute("UPDATE sample_rows SET cpu = id")
    assert outline() == {("app", 100): [("first", 1, 5)], "app 100": [("second", 2, 5)],
                         "swapper 0 on CPU 1": [("k_idle", 1, 1)],
                         "swapper 0 on CPU 2": [("k_idle", 1, 1)]}


def check_with_devtools(path):
    need("node")
    reader = viewer("@paulirish/trace_engine/analyze-trace.mjs")
    theirs = json.loads(run("env", f"READER={reader}", f"TRACE={path}", "node",
                            "--input-type=module", "-e", DEVTOOLS).stdout)
    assert {int(tid): track for tid, track in theirs.items() if track[1]} == {
        tid: [name, [list(event["path"]) for event in events]]
        for (_, name, tid), events in chrome_tracks(path).items()}


@pytest.mark.slow
def test_devtools_builds_the_same_trees():
    write_request("perf.db")
    check_with_devtools(export("chrome"))


@pytest.mark.slow
def test_a_real_recording_has_every_interval_and_devtools_reads_it():
    need_uprobes()
    program = workload("inlined.c")
    run(*with_tracefs(REC, "--off-cpu", "--syscalls", "--trace", f"{program}:work", "--",
                      "sh", "-c", f"{program}; sleep 0.05"))
    db = convert("perf.rec")
    path = export("chrome")
    tracks, totals = chrome_tracks(path), Counter()
    for event in sum(tracks.values(), []):
        totals[event["cat"]] += 1000 * event.get("dur", 0)
    for category, table in [("span", "spans"), ("syscall", "syscalls"),
                            ("wait", "off_cpu WHERE status <> 'uncertain'")]:
        assert totals[category] == db.value(f"SELECT sum(duration_ns) FROM {table}") > 0
    assert any(event["path"] == ("clock_nanosleep", "blocked") and event["dur"] > 40_000
               for (process, thread, _), events in tracks.items() for event in events
               if process == thread == "sleep")
    assert not any("overlapping" in thread for _, thread, _ in tracks)
    check_with_devtools(path)
