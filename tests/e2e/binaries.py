"""Reads ELF files with binutils, and crafts recordings that sample chosen addresses of them."""

import os
import re
import shutil
from pathlib import Path

import craft
from harness import convert, run, workload

PID = 7
LOAD_ADDRESS = 0x55550000
PAGE = 4096

# Toolchains that live under the real home folder, which tests replace.
REAL_ENVIRONMENT = dict(os.environ)


def build_id(program):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    return found and found[1]


def symbols(program):
    """{name: (address, size)}"""
    lines = run("nm", "-P", "--defined-only", program).stdout.splitlines()
    fields = [re.fullmatch(r"(.*?) \S (\w+) ?(\w*)", line).groups() for line in lines]
    return {name: (int(address, 16), int(size or "0", 16)) for name, address, size in fields}


def instructions(program, objdump="objdump"):
    """{label: addresses of its instructions}, with objdump's own labels for PLT stubs.

    The padding that follows a function is no part of it.
    """
    ends = {(name, start): start + size for name, (start, size) in symbols(program).items() if size}
    found, current, end = {}, None, 0
    for line in run(objdump, "-d", "--no-show-raw-insn", program).stdout.splitlines():
        if label := re.match(r"(\w+) <(.*)>:$", line):
            current = found.setdefault(label[2], [])
            end = ends.get((label[2], int(label[1], 16)), 2**64)
        elif (address := re.match(r" *([0-9a-f]+):\t", line)) and int(address[1], 16) < end:
            current.append(int(address[1], 16))
    return found


def copy(program, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(program, path)).resolve()


def map_program(data, program, path=None, base=LOAD_ADDRESS, identify=True, **fields):
    """Add the mappings that a loader would make for the program's code."""
    headers = run("readelf", "-lW", program).stdout
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", headers):
        offset, address, size = (int(field, 16) for field in segment)
        start = address - address % PAGE
        data.mmap(1, PID, base + start, -(-(address + size - start) // PAGE) * PAGE,
                  str(path or program), offset - offset % PAGE,
                  build_id=build_id(program) if identify else None, **fields)


def craft_samples(program, addresses, path=None, data=None, output="perf.data", **fields):
    """Write a recording with one sample at each of the program's addresses, in order."""
    data = data or craft.PerfData()
    data.event("cycles")
    map_program(data, program, path, **fields)
    for time, address in enumerate(addresses, 10):
        data.sample(time, PID, LOAD_ADDRESS + address)
    data.write(output)
    return output


def sample_at(program, addresses, *options, **fields):
    return convert(craft_samples(program, addresses, **fields), *options)


def names(db, column="function"):
    return db.column(f"SELECT {column} FROM samples ORDER BY id")


def status(db, module):
    return db.value("SELECT symbol_status FROM modules WHERE name = ?", module)


def problem_kinds(db):
    return set(db.column("SELECT kind FROM problems"))


def frames(db, columns="f.function"):
    """Each sample's frames, innermost first, as lists of rows."""
    stacks = {}
    for sample, *row in db.rows(f"SELECT s.id, {columns} FROM samples s JOIN stack_frames f"
                                " USING (stack_id) ORDER BY s.id, f.depth"):
        stacks.setdefault(sample, []).append(row[0] if len(row) == 1 else tuple(row))
    return list(stacks.values())


def real_stacks(db):
    """Each sample's functions that were not inlined, with "[gap]" after one that has a gap."""
    return [[entry for name, inlined, gap in stack if not inlined
             for entry in [name, "[gap]"][:1 + gap]]
            for stack in frames(db, "f.function, f.inlined, f.gap")]


def statuses(db):
    return db.column("SELECT status FROM samples s JOIN stacks ON stacks.id = s.stack_id"
                     " ORDER BY s.id")


def whole_share(db):
    return share(statuses(db), lambda status: status == "complete")


def stacks(kind, *flags, compiler="gcc"):
    """A command that spins under a stack of that kind."""
    plain_names = ["-fno-ipa-cp", "-fno-ipa-sra"]
    return [workload("symbols/stacks.c", *plain_names, *flags, compiler=compiler), kind]


def odd_frames(kind):
    return [workload("symbols/odd_frames.c", "-fno-ipa-cp", "-fno-ipa-sra"), kind]


def share(items, test):
    items = list(items)
    assert len(items) >= 20
    return sum(bool(test(item)) for item in items) / len(items)


def holds(stack, *functions):
    """Whether the functions are on the stack in this order, with any others between."""
    rest = iter(stack)
    return all(function in rest for function in functions)
