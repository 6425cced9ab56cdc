"""Names and stacks on Debian's own programs: how fast, and how far perf agrees."""

import functools
import itertools
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

import binaries
from frame import PERF, Row, benchmark, faster, measure, times_in_turns, verdict
from harness import PERF2SQL, Database, convert, need_recording, run
from programs import gold, python3, sqlite3


@functools.cache
def perf_data(program, frequency, stack_bytes, work):
    need_recording()
    path = Path(f"{program.__name__}-{stack_bytes}.data").resolve()
    run(*PERF, "-e", "cpu-clock:u", "-F", frequency,
        "--call-graph", f"dwarf,{stack_bytes}", "-o", path, *program(work), text=False)
    return path


def gold_data():
    """Short, since perf takes tens of milliseconds for each sample's lines."""
    return perf_data(gold, 999, 65528, 6)


def unwinding_data(program, stack_bytes=32768):
    return perf_data(program, 4000, stack_bytes, {sqlite3: 5, python3: 6, gold: 60}[program])


@benchmark
def inlines():
    """Lines and inlined frames of a large C++ program."""
    ours = measure(PERF2SQL, gold_data(), "-o", "gold.db", runs=5)
    if not Database("gold.db").value("SELECT count(line) FROM samples WHERE module LIKE '%gold'"):
        pytest.skip("the debug information of ld.gold is not installed")
    theirs = measure("perf", "script", "-i", gold_data(), "--inline", "-F", "+srcline", status=None)
    # When its unwinder strays into a file that is no program, perf dies with its addr2line.
    gave_up = ", until it died" if theirs.status else ""
    yield faster("Lines and inlines of `ld.gold`", f"`perf script --inline -F +srcline`{gave_up}",
                 ours.wall, theirs.wall, must=20)


@benchmark
def unwinding():
    """Unwinding stack copies of perf's default size, and of a size that holds whole stacks."""
    against = "`perf script --no-inline`"
    for program, size in [*itertools.product((sqlite3, python3), (8192, 32768)), (gold, 32768)]:
        path = unwinding_data(program, size)
        # perf is not asked for lines or inlined frames, so the plain run does the same work.
        theirs, plain, full = times_in_turns(
            ["perf", "script", "-i", path, "--no-inline"],
            [PERF2SQL, path, "--no-inline", "--no-lines"], [PERF2SQL, path], turns=11)
        yield faster(f"Unwinding `{program.__name__}`, {size // 1024} KB copies", against, plain,
                     theirs, must=3)
        yield faster("The same with lines and inlines", against, full, theirs)


def perfs_stacks(path):
    printed = run("perf", "script", "-i", path, "--no-inline", "--no-demangle",
                  "-F", "tid,ip,sym,dso").stdout
    return [[(name, Path(module).name) for address, name, module
             in re.findall(r"^\t\s*(\w+) (.*) \((.*)\)$", block, re.M) if address != "f" * 16]
            for block in printed.strip("\n").split("\n\n")]


@functools.cache
def addresses_by_name(source):
    listing = run("nm", "-P", "--defined-only", source, status=None).stdout
    listing += run("nm", "-DP", "--defined-only", source, status=None).stdout
    found = {}
    for name, address in re.findall(r"^(\S+) \w (\w+)", listing, re.M):
        found.setdefault(name.partition("@")[0], set()).add(int(address, 16))
    return found


def compare(theirs, ours):
    """Say how perf's frame differs from ours, if it does."""
    (their_name, their_module), (name, module, address, source) = theirs, ours
    if their_module != module:
        return "different module"
    if (name or "").endswith("@plt") and name != their_name:
        return "a PLT stub that perf misnames or leaves unnamed"
    if their_name == "[unknown]":
        # In a stripped program, only perf2sql finds the last two.
        return "same" if name in (None, "main", "_start") else "unnamed by perf"
    their_name = their_name.partition("@")[0]
    if their_name == (name or "").partition("@")[0]:
        return "same"
    if source and address in addresses_by_name(source).get(their_name, ()):
        return "same"  # An alias: the same function.
    return "different name" if name else "named only by perf"


@benchmark
def agreement():
    """How many of perf's frames we share; the differences are listed on stderr."""
    verdicts, only_ours = Counter(), 0
    for path in (gold_data(), unwinding_data(sqlite3), unwinding_data(python3)):
        db = convert(path, "--no-inline", "--no-lines")
        facts = {row[0]: row[1:] for row in db.rows(
            "SELECT f.id, f.linkage_name, m.name, f.address, m.symbol_source"
            " FROM functions f JOIN modules m ON m.id = f.module_id")}
        for their_stack, our_stack in zip(perfs_stacks(path), binaries.frames(db, "f.function_id"),
                                          strict=True):
            for theirs, function_id in zip(their_stack, our_stack):
                ours = facts.get(function_id, 4 * [None])
                kind = compare(theirs, ours)
                verdicts[kind] += 1
                if kind != "same" and verdicts[kind] <= 3:
                    print(f"  {kind}: perf has {theirs}, we have {ours[:2]}", file=sys.stderr)
            verdicts["past our last frame"] += max(0, len(their_stack) - len(our_stack))
            only_ours += max(0, len(our_stack) - len(their_stack))
    for kind, count in [*(+verdicts).most_common(), ("past perf's last frame", only_ours)]:
        print(f"  {count:9,}  {kind}", file=sys.stderr)
    same, total = verdicts["same"], verdicts.total()
    yield Row("Frames that agree", "`perf script --no-inline`", f"{same:,} of {total:,}",
              must="99.9%", met=verdict(lambda bound: 100 * same / total >= bound, 99.9, None))
