"""Tracing beside bpftrace and perf trace, which print each call to a file; and asking by span."""

import os
import re
import shutil
from pathlib import Path
from statistics import median
from unittest import mock

from frame import Row, at_most, benchmark, measure, number, scaled, seconds, share
from harness import PERF2SQL, PERFQ, REC, convert, need, need_uprobes, run, with_tracefs, workload

TURNS = 5
# A peer that drops calls does not pay for them, so each gets rings that hold a whole run.
PEER_PAGES = 16384
SERIES = "SELECT value FROM generate_series(1, {})"
PRINT_CALLS = """
uprobe:%(place)s /pid == cpid/ { @start[tid] = nsecs; @argument[tid] = arg0; }
uretprobe:%(place)s /@start[tid]/ {
    printf("call %%d %%lu %%lu %%lx %%d\\n", tid, @start[tid], nsecs - @start[tid], @argument[tid],
           retval);
    delete(@start[tid]); delete(@argument[tid]); }"""
PRINT_SYSCALLS = """
tracepoint:raw_syscalls:sys_enter /pid == cpid/ {
    @start[tid] = nsecs; @argument[tid] = args->args[0]; }
tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
    printf("call %d %d %lu %lu %lx %ld\\n", tid, args->id, @start[tid], nsecs - @start[tid],
           @argument[tid], args->ret);
    delete(@start[tid]); delete(@argument[tid]); }"""


def count_lines(pattern):
    return len(re.findall(pattern, Path("printed").read_text(errors="replace"), re.M))


# Each tracer gives its command line for a program, and a count of the calls that it has kept.
def by_rec(table, *options):
    return (lambda program: [REC, *options, *program],
            lambda: convert("perf.rec").value(f"SELECT count(duration_ns) FROM {table}"))


def by_bpftrace(script):
    need("bpftrace")
    return (lambda program: ["env", f"BPFTRACE_PERF_RB_PAGES={PEER_PAGES}", "bpftrace", "-o",
                             "printed", "-e", script, "-c", " ".join(map(str, program))],
            lambda: count_lines("^call "))


BY_PERF = (lambda program: ["perf", "trace", "-m", PEER_PAGES, "-o", "printed", "--", *program],
           lambda: count_lines(r"\) += "))


def compare(what, program, rounds, ours, peers):
    """`program` gives a command for a number of rounds. What a tracer takes to start and to stop is
    left out, by timing a run of one round as well."""
    sides = {"": (lambda command: command, lambda: 0), "rec": ours, **peers}
    times, kept = {name: [] for name in sides}, {name: [] for name in sides}
    for _ in range(TURNS):
        for name, (wrap, count) in sides.items():
            short, long = (measure(*wrap(program(n)), wrapper=with_tracefs()).wall
                           for n in (1, rounds))
            times[name].append(long - short)
            kept[name].append(count())
    calls = max(map(max, kept.values()))
    added = {name: (median(times[name]) - median(times[""])) / calls for name in sides}
    for name in peers:
        row = share(what, name, added["rec"], added[name], seconds, must=1)
        row.ours += f", {1 - min(kept['rec']) / calls:.1%} lost"
        row.theirs += f", {1 - min(kept[name]) / calls:.1%} lost"
        yield row


def sqlite_rows(count):
    Path("rows.sql").write_text(SERIES.format(count))
    return [shutil.which("sqlite3"), "-init", "rows.sql", ":memory:", ".exit"]


@benchmark
def calls():
    """The cost of tracing each call, of functions that begin with push, test and mov on x86."""
    need_uprobes()
    need("sqlite3")
    installed = re.search(r"=> (\S*libsqlite3\S*)", run("ldd", shutil.which("sqlite3")).stdout)[1]
    library = Path(shutil.copy(installed, ".")).resolve()
    with mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(library.parent)):
        for function in ("sqlite3_step", "sqlite3_column_type", "sqlite3_value_type"):
            place = f"{library}:{function}"
            yield from compare(f"A call of `{function}`", sqlite_rows, scaled(150_000),
                               by_rec("spans", "--trace", place),
                               {"bpftrace": by_bpftrace(PRINT_CALLS % {"place": place})})


@benchmark
def syscalls():
    """The cost of tracing each system call."""
    def copy_bytes(count):
        return [shutil.which("dd"), "if=/dev/zero", "of=/dev/null", "bs=1", "status=none",
                f"count={count}"]

    bpftrace = {"bpftrace": by_bpftrace(PRINT_SYSCALLS)}
    yield from compare("A system call of `dd`", copy_bytes, scaled(200_000),
                       by_rec("syscalls", "--syscalls"), {**bpftrace, "`perf trace`": BY_PERF})
    yield from compare("The same with `--call-graph none`", copy_bytes, scaled(200_000),
                       by_rec("syscalls", "--syscalls", "--call-graph", "none"), bpftrace)


@benchmark
def spans():
    """Losses while a thread does nothing but call a traced function, and a report on its spans."""
    need_uprobes()
    count = scaled(1_000_000)
    measure(REC, "--trace", "step", shutil.copy(workload("exact.c"), "./exact"), count)
    converting = measure(PERF2SQL, runs=5).wall
    lost = count - convert("perf.rec").value("SELECT count(duration_ns) FROM spans")
    row = at_most(f"Lost of {number(count)} calls, made flat out", "", lost, None, number, must=0)
    yield Row(row.measure, ours=row.ours, must="none", met=row.met)
    yield share("`perfq top --span` on those", "converting them",
                measure(PERFQ, "top", "--span", "step", runs=5).wall, converting, seconds, must=2)
