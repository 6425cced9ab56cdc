"""Crafted recordings of real programs, whose right names and totals are known."""

import functools
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from craft import CALLCHAIN, CONTEXT_USER, PerfData
from harness import run, workload


class Program:
    """A fixed-address executable.

    `entry` has where each function begins. `address` has where its first call returns to, since
    the converter takes no other place for a caller's.
    """

    def __init__(self, path):
        self.path = path
        lines = (line.split() for line in run("nm", path).stdout.splitlines())
        self.entry = {w[2]: int(w[0], 16) for w in lines if len(w) == 3 and w[1] in "tT"}
        code = run("objdump", "-d", "--no-show-raw-insn", path).stdout
        calls = re.findall(r"<(\S+)>:\n(?:.+\n)*?.*\t(?:call|bl)\s.*\n +(\w+):", code)
        self.address = self.entry | {name: int(address, 16) for name, address in calls}
        self.build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]

    def map(self, data, time, pid, **more):
        data.mmap(time, pid, 0x400000, 0x100000, self.path, build_id=self.build_id, **more)

    def start(self, data, time, pid, comm="app"):
        data.comm(time, pid, comm, exec=True)
        self.map(data, time, pid)

    def chain(self, *names):
        """A user call chain, innermost first, through these functions."""
        return [self.address[name] for name in names]

    def sample(self, data, time, pid, *names, **more):
        """A sample whose stack is whole: a null return address marks the outermost frame."""
        chain = self.chain(*names)
        data.sample(time, pid, chain[0], callchain=[CONTEXT_USER, *chain, 0], **more)


@functools.cache
def program(work="work"):
    """Programs that differ only in the name of one function, which is at one address in all.

    Each function begins with a call through the PLT, so that it may be the caller of any other.
    """
    return Program(workload("lifecycle.c", "-no-pie", "-O0", "-finstrument-functions",
                            f"-DWORK={work}"))


def recording(**attr):
    data = PerfData()
    data.event("cycles", CALLCHAIN, **attr)
    return data


def busy(path, samples, seed=1, start=1000, pipe=False):
    """Write a recording of two events with random, recursive stacks. Return its samples."""
    content, made = _busy(samples, seed, start, pipe)
    Path(path).write_bytes(content)
    return made


@functools.cache
def _busy(samples, seed, start, pipe):
    app, data, rng = program(), recording(), random.Random(seed)
    data.event("faults", CALLCHAIN)
    names = ["work", "descend", "work_as", "work_under_names", "run_brief_children", "main"]
    app.start(data, start, 7)
    made = []
    for i in range(samples):
        event, period = rng.choice(data.events), rng.randrange(1, 10**6)
        stack = rng.choices(names, k=rng.randrange(1, 9))
        app.sample(data, start + 10 * (i + 1), 7, *stack, event=event, period=period, cpu=i % 4)
        made.append((event.name, period, stack))
    return data.pipe() if pipe else data.file(), made


def execute(script, path="perf.db"):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def dump(path):
    """Every row of every table, having checked the file's structure."""
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: db.execute(f'SELECT * FROM "{name}"').fetchall() for name, in tables}
