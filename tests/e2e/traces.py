"""Recordings of waits and system calls, crafted and live."""

import craft
import pytest
from craft import PerfData
from harness import REC, convert, need, run, with_tracefs

NUMBER_AND_RESULT = [("long id", 8, 8, 1), ("long ret", 16, 8, 1)]
EITHER_RECORDER = pytest.mark.parametrize("recorder", ["rec", "perf"])


def trace(recorder, *arguments, wrapper=()):
    """Record with tracefs; return the database and what the workload printed."""
    if recorder == "perf":
        need("perf")
    command = [REC] if recorder == "rec" else ["perf", "record"]
    printed = run(*with_tracefs(*wrapper, *command, "-o", "out", *arguments)).stdout
    return convert("out"), printed


def switching():
    data = PerfData()
    data.event("context-switches", craft.CALLCHAIN, type=1, config=3, period=1, context_switch=1)
    data.comm(1, 7, "app")
    return data


class Calls(PerfData):
    def __init__(self, **options):
        super().__init__(**options)
        self.entries = self.tracepoint("raw_syscalls:sys_enter", 1, NUMBER_AND_RESULT[:1])
        self.exits = self.tracepoint("raw_syscalls:sys_exit", 2, NUMBER_AND_RESULT)

    def enter(self, time, number, pid=7, cpu=0):
        self.sample(time, pid, event=self.entries, cpu=cpu,
                    raw=self.payload(self.entries, pid, "q", number))

    def leave(self, time, number, result=0, pid=7, cpu=0):
        self.sample(time, pid, event=self.exits, cpu=cpu,
                    raw=self.payload(self.exits, pid, "qq", number, result))

    def calls(self, columns="name, start_ns, duration_ns, result"):
        return convert(self.write()).rows(
            f"SELECT {columns} FROM syscalls ORDER BY coalesce(sample_id, exit_sample_id)")
