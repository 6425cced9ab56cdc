"""Real programs under rec's default options, beside its other modes and its peers.

All sample at rec's default rate. None of the programs keeps frame pointers.
"""

import functools
import math
import os
import random
import resource
import shlex
import shutil
from pathlib import Path
from statistics import median

import programs
import samply
from frame import HERE, PERF, benchmark, byte_count, measure, number, scaled, seconds
from harness import CPUS, PERF2SQL, PERFQ, REC, convert, need, need_recording, run, workload
from running import lost

NONE, DEFAULT, FP, USER, SAMPLY = ("No profiler", "`rec`", "`rec --call-graph fp`",
                                   "`rec`, ordinary user", "samply")
RECORDERS = {
    DEFAULT: [REC],
    FP: [REC, "--call-graph", "fp"],
    "`rec --call-graph dwarf`": [REC, "--call-graph", "dwarf"],
    "`perf record -z -g`": [*PERF, "-F", 999, "-z", "-g"],
    "`perf record -z --call-graph dwarf`": [*PERF, "-F", 999, "-z", "--call-graph", "dwarf"],
}
TURNS = 9
# What `ulimit -l` gives a user: today, and before Linux 5.16.
LOCK_LIMITS = {"8 MiB": 8 << 20, "64 KiB": 64 << 10}


def commands(length):
    need_recording()
    found = {name: program(length) for name, program in programs.ALL.items()}
    need(*(command[0] for command in found.values()))
    return found


def as_ordinary_user(recorder, lock_limit=LOCK_LIMITS["8 MiB"]):
    """The recorder's command for a user without rights, who may write in shared/."""
    Path("shared").mkdir(exist_ok=True)
    os.chmod("shared", 0o777)
    os.chmod(".", 0o755)
    if recorder[0] == REC:
        recorder = [shutil.copy(REC, "shared"), *recorder[1:]]
    _, most = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    limit = lock_limit if most == resource.RLIM_INFINITY else min(lock_limit, most)
    become = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return ["prlimit", f"--memlock={limit}", *(become if os.geteuid() == 0 else []), *recorder]


def record(recorder, command, output):
    Path(output).unlink(missing_ok=True)
    return measure(*recorder, "-o", output, "--", *command)


def size_and_share(path, samples, user_samples, whole):
    return (f"{byte_count(Path(path).stat().st_size / samples)}, "
            f"{math.floor(1000 * whole / user_samples) / 10:g}%")


def stacks_of(path):
    """A cell of the table, and the functions in which the whole stacks start."""
    db = convert(path)
    (counts,) = db.rows("SELECT count(*), sum(mode = 'user'),"
                        " total(mode = 'user' AND status = 'complete')"
                        " FROM samples LEFT JOIN stacks ON stacks.id = stack_id")
    return size_and_share(path, *counts), db.rows(
        "SELECT DISTINCT f.module, fn.address, fn.size FROM stacks s"
        " JOIN stack_frames f ON stack_id = s.id AND f.depth = s.depth - 1"
        " JOIN functions fn ON fn.id = f.function_id WHERE status = 'complete' AND fn.size")


def samplys_stacks(command, starts):
    """Where it cannot record, it unwinds and writes what perf recorded in the same way."""
    if samply.refusal():
        record([*PERF, "-F", 999, "--call-graph", f"dwarf,{samply.STACK_BYTES}"], command, "copies")
        run(*samply.IMPORT, "-o", "samply.json.gz", "copies", input="")
    else:
        record(samply.RECORD, command, "samply.json.gz")
    return size_and_share("samply.json.gz", *samply.count("samply.json.gz", starts))


def time_to_tree(recorder, path):
    if "perf" in recorder:
        return measure("perf", "report", "--stdio", "--no-inline", "-f", "-i", path, runs=3).wall
    return measure(PERF2SQL, path, runs=3).wall + measure(PERFQ, "tree", runs=3).wall


@benchmark
def stacks():
    """Real programs: bytes a sample, the share of whole stacks, and the time to an answer."""
    work = commands(2)
    recorders = {DEFAULT: [REC], USER: as_ordinary_user([REC]), **RECORDERS}
    times = {name: [] for name in recorders}
    for program, command in work.items():
        row, starts = {"Program": f"`{program}`"}, set()
        for name, recorder in recorders.items():
            record(recorder, command, "shared/recording")
            times[name].append(time_to_tree(recorder, "shared/recording"))
            row[name], found = stacks_of("shared/recording")
            starts.update(found)
        yield {**row, SAMPLY: "" if samply.absence() else samplys_stacks(command, starts)}
    yield {"Program": "From the file to a call tree, on average",
           **{name: seconds(sum(each) / len(each)) for name, each in times.items()}, SAMPLY: ""}
    if samply.absence():
        yield f"samply was skipped: {samply.absence()}"
    elif samply.refusal():
        yield f"samply's figures are of `samply import`. It cannot record; {samply.refusal()}"


def timed(recorder, command):
    """The workload's own elapsed and CPU time, and the recorder's CPU time."""
    timer = [workload(HERE / "measure.c"), "workload.txt", *command]
    if recorder:
        own_cpu = record(recorder, timer, "recording.json.gz").own_cpu
    else:
        own_cpu = measure(*timer).own_cpu
    wall, _, cpu, _ = map(float, Path("workload.txt").read_text().split())
    return {"wall": wall, "cpu": cpu, "recorder": own_cpu}


def change(turns, name, base, cost):
    """The median over all turns, and the range that holds the true median 19 times in 20."""
    changes = sorted(100 * (turn[name][cost] / turn[base][cost] - 1) for turn in turns)
    outside = max(0, math.floor(len(changes) / 2 - 0.98 * math.sqrt(len(changes)) - 0.5))
    return f"{median(changes):+.1f}% ({changes[outside]:+.1f} to {changes[-1 - outside]:+.1f})"


def losses(recorder, work, lock_limit):
    """Two shells for each CPU run the programs, one after another."""
    each = "; ".join(shlex.join(map(str, command)) for command in work.values())
    script = f"work() {{ {each}; }}; {'work & ' * 2 * CPUS}wait"
    Path("shared/recording").unlink(missing_ok=True)
    # By itself, perf may not find an event that an ordinary user can open.
    event = ["-e", "cpu-clock:u", "--user-callchains"] if "perf" in recorder else []
    if measure(*as_ordinary_user(recorder, lock_limit), *event, "-o", "shared/recording", "--",
               "sh", "-c", script, status=None).status:
        return "it fails"
    db = convert("shared/recording", "--no-lines", "--no-inline")
    return f"{number(lost(db))} of {number(lost(db) + db.value('SELECT count(*) FROM samples'))}"


@benchmark
def slowdown():
    """Real programs: how much each recorder slows them, and what it loses on a busy machine."""
    work, order = commands(0.3), random.Random(1)
    recorders = {**RECORDERS, **({} if samply.refusal() else {SAMPLY: samply.RECORD})}
    sides = [(NONE, None), *recorders.items()]
    # A turn is short, and in an order of its own, so that a slow spell falls on all alike.
    turns = [{name: timed(recorder, command) for name, recorder in order.sample(sides, len(sides))}
             for _ in range(scaled(TURNS)) for command in work.values()]

    def row(title, name, base, own_cpu="", lose=lambda limit: ""):
        return {"Recorder": title, "Workload's time": change(turns, name, base, "wall"),
                "Its CPU time": change(turns, name, base, "cpu"), "Recorder's CPU time": own_cpu,
                **{f"Lost, {text}": lose(limit) for text, limit in LOCK_LIMITS.items()}}

    for name, recorder in recorders.items():
        own_cpu = seconds(median(turn[name]["recorder"] for turn in turns))
        if name == SAMPLY:
            yield row(name, name, NONE, own_cpu)
        else:
            yield row(name, name, NONE, own_cpu, functools.partial(losses, recorder, work))
    yield row(f"{DEFAULT} beside {FP}", DEFAULT, FP)
    if samply.refusal():
        yield f"samply was skipped: {samply.refusal()}"
