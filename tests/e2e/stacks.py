"""Databases written straight from lists of stacks, for pictures and exports with exact totals."""

import re
import sqlite3
from contextlib import closing

from harness import ROOT

MS = 1_000_000
START = 5000 * MS
PID = 100
GAP = object()
MODULES = {"k_": ("[kernel]", "kernel"), "c_": ("libc.so.6", "library")}

AWKWARD_NAMES = [
    "</script><script>document.title='changed'</script>",
    "<img src=x onerror=\"document.title='changed'\"> &amp; ]]> <!--",
    "<[u8; 4] as core::fmt::Debug>::fmt",
    "two\nlines\r\x1b[31m \u2028 \uffff",
    "say \"gr\u00fc\u00df \u4e16\u754c\" \\ 'again'",
    "ends in 12",
    "all",
]


class Stacks:
    """A stack is "outer;inner" with ~ for a gap, or a list of names and GAPs, or None.

    k_* is the kernel's, and c_* is in libc.so.6. FILE:NAME:LINE is at that line of an interpreted
    function, which begins at the multiple of 10 before it.
    """

    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.executescript((ROOT / "libformat/schema/schema.sql").read_text())
        self.ids = {}
        self.row("recordings", id=1, path="perf.rec", status="complete", hostname="box",
                 command="rec -g -- ./app --fast", start_ns=START, end_ns=START + 1000 * MS,
                 started_at="2026-03-01T12:30:05Z")
        self.row("processes", id=1, recording_id=1, pid=PID, comm="app")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with closing(self.db), self.db:
            self.db.execute("UPDATE events SET (samples, period) = (SELECT count(*), total(period)"
                            " FROM sample_rows WHERE event_id = events.id)")

    def row(self, table, **values):
        key = (table, *values.items())
        if key not in self.ids:
            self.ids[key] = self.db.execute(
                f"INSERT INTO {table} ({', '.join(values)})"
                f" VALUES ({', '.join('?' * len(values))})", list(values.values())).lastrowid
        return self.ids[key]

    def frame(self, name):
        file, line, more = "app.c", 7, {"address": 0x1230}
        module, kind = MODULES.get((name or "")[:2], ("app", "program"))
        if re.fullmatch(r"\S+\.py:\S+:\d+", name or ""):
            file, name, line = name.split(":")
            module, kind = "[python]", "interpreted"
            more = {"address": int(line) // 10 * 10, "file": file}
        function = self.row("functions", module_id=self.row("modules", name=module, kind=kind),
                            name=name, **more)
        return function, self.row("frame_rows", function_id=function, line=int(line),
                                  file_id=self.row("texts", text=file))

    def stack(self, stack, status):
        if stack is None:
            return None
        node, depth, functions, gaps, gap = None, 0, set(), "", False
        for name in stack.split(";") if isinstance(stack, str) else stack:
            if name is GAP or name == "~":
                gap = True
                continue
            function, frame = self.frame(name)
            repeated = function in functions
            functions.add(function)
            node = self.row("stack_node_rows", parent_id=node, function_id=function,
                            frame_id=frame, repeated=repeated, gap=gap)
            depth += 1
            gaps, gap = f"{gap:d}{gaps}", False
        return self.row("stack_ends", node_id=node, depth=depth, gaps=gaps.rstrip("0") or None,
                        status=status)

    def thread(self, tid, comm):
        return self.row("threads", process_id=1, recording_id=1, pid=PID, tid=tid, comm=comm)

    def sample(self, stack, times_ms, period=MS, event="cpu-clock", tid=PID, comm="app",
               status=None):
        event_id = self.row("events", recording_id=1, name=event, base_name=event, type=1,
                            config=0 if event == "cpu-clock" else 2)
        fixed = (event_id, period, self.stack(stack, status), self.thread(tid, comm),
                 self.row("texts", text=comm))
        self.db.executemany(
            "INSERT INTO sample_rows (recording_id, cpu, event_id, period, stack_id, thread_id,"
            " comm_id, time_ns) VALUES (1, 0, ?, ?, ?, ?, ?, ?)",
            [(*fixed, START + time * MS) for time in times_ms])

    def wait(self, stack, start_ms, duration_ms, tid=PID, comm="app", status=None,
             preempted=0):
        self.row("off_cpu", recording_id=1, thread_id=self.thread(tid, comm), pid=PID, tid=tid,
                 comm=comm, start_ns=START + start_ms * MS, duration_ns=duration_ms * MS,
                 preempted=preempted, stack_id=self.stack(stack, status), status="complete")


def write_usual(path):
    """A second of cpu-clock, in this order: 30% parsing, 60% rendering and 10% in workers."""
    with Stacks(path) as db:
        db.sample("main;parse;copy", range(0, 200))
        db.sample("main;parse;parse", range(200, 300))
        db.sample("main;render", range(300, 800))
        db.sample("main;render;copy", range(800, 900))
        db.sample("work;k_write", range(900, 960), tid=101, comm="worker")
        db.sample("work;k_write", range(960, 1000), tid=102, comm="worker")
        db.sample("main;parse;copy", range(10), period=3, event="page-faults")
        db.sample("main;render", [500], period=2**40, event="page-faults")
        db.wait("work;k_sleep", 0, 800, tid=101, comm="worker")
        db.wait("main;k_read", 800, 199)


def write_gaps(path):
    """Of a second of cpu-clock, 30% has a gap and 10% is cut. So has a quarter of the waiting."""
    with Stacks(path) as db:
        db.sample("main;parse;copy", range(0, 600), status="complete")
        db.sample(["main", GAP, "copy"], range(600, 900), status="gap")
        db.sample("deep", range(900, 1000), tid=101, status="stack_cut")
        db.sample("main;parse", range(10), period=3, event="page-faults", status="complete")
        db.wait("main;parse;k_read", 0, 300, status="complete")
        for start in range(300, 400, 10):
            db.wait(["main", GAP, "read", "k_read"], start, 10, status="gap")
        db.row("problems", recording_id=1, kind="skipped_callers", subject="<[u8; 4]>::f",
               message="9.9% of stacks have a gap, most often in <[u8; 4]>::f; use copies")
        db.row("problems", recording_id=1, kind="cut_stacks", subject="stack_cut",
               message="9.9% of stacks are cut where the copy ends; copy more")


def write_mixed(path, scale=1):
    """100 ms of cpu-clock in Python and native code, with gaps, and 100 ms of waiting."""
    with Stacks(path) as db:
        for count, stack, status in [
                (40, "start;a.py:run:11;sort;a.py:key:21;add;c_malloc;k_fault", "complete"),
                (25, "start;~;eval;a.py:run:12;c_qsort;~;c_merge;sort;a.py:key:22", "gap"),
                (20, "start;a.py:run:11;eval;a.py:run:13;~;c_malloc", "gap"),
                (10, "c_clone;k_exit", "complete"),
                (5, None, None)]:
            db.sample(stack, range(count), period=scale * MS, status=status)
        db.db.execute("UPDATE events SET ns_per_period = 1")
        db.wait("start;a.py:run:14;a.py:__enter__:31;c_read;k_read;k_schedule", 100, 70)
        db.wait("start;a.py:run:11;sort;k_irq;k_schedule", 200, 20, preempted=1)
        db.wait("c_clone;k_wait;k_schedule", 300, 10)


def write_awkward(path):
    """Each awkward name, as a function and as a thread, has as many samples as its number."""
    with Stacks(path) as db:
        for number, name in enumerate(AWKWARD_NAMES, 1):
            db.sample([name, name], range(number), tid=PID + number, comm=name)
        db.db.execute("UPDATE recordings SET command = ?, hostname = ?", AWKWARD_NAMES[:2])


def write_pair(before, after):
    for path, parse, render, extra in (before, 400, 400, "dropped"), (after, 800, 100, "added"):
        with Stacks(path) as db:
            db.db.execute("UPDATE recordings SET path = ?", [path])
            db.sample(f"main;{extra}", range(50))
            db.sample("main;steady", range(100 + parse // 100))
            db.sample("main;parse", range(parse))
            db.sample("main;render", range(render))
