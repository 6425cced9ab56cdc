"""Converting and answering, beside what someone in a hurry would run instead."""

from pathlib import Path

import pytest

import forest
import peers
import programs
import samply
from frame import (Row, benchmark, costs_in_turns, faster, long_benchmark, measure, megabytes,
                   number, remove_output, scaled, seconds, share)
from harness import PERF2SQL, PERFQ, REC, RECFILE, convert, need_recording, run

RELEASE = "the last release"
QUESTIONS = ["timeline", "lines step_01", "flame -o out.html", "callers step_01 --time 1s,"]
# A sample belongs to the first stage that has one of these on its stack, or else to the last.
STAGES = {
    "Surveying the file": ("survey",),
    "Loading and digesting": ("prec_batch_load",),
    "Walking new stacks": ("stacks_walk",),
    "Reading symbols": ("module_open", "module_debug_info", "take_jobs", "read_list"),
    "Making rows and writing pages": ("write_batch", "fdatasync"),
    "Adding up totals": ("tallies_write", "run_climb"),
    "Merging and committing, in order": ("queue_records",),
    "Starting and ending": (),
}


@benchmark
def imports():
    """Converting default recordings of real programs, beside samply's import of the same."""
    need_recording()
    if samply.absence():
        pytest.skip(f"samply: {samply.absence()}")
    for length in 5, 20:
        for name, command in {"sqlite3": programs.sqlite3(length), "g++": programs.gxx(length),
                              "ld.gold": programs.gold(15 * length)}.items():
            measure(REC, "-o", "real.rec", "--", *command)
            run(RECFILE, "convert", "real.rec", "-o", "real.data", "--to", "perf")
            ours, bare, theirs = costs_in_turns(
                [PERF2SQL, "real.rec", "-o", "out.db"],
                [PERF2SQL, "real.rec", "-o", "out.db", "--instructions=none"],
                [*samply.IMPORT, "-o", "out.json.gz", "real.data"], turns=9, before=remove_output)
            what = f"`{name}`, {number(forest.count_samples('real.rec'))} samples"
            yield faster(f"Converting {what}", "`samply import`", ours.wall, theirs.wall, 1.5, 2)
            yield share("Its memory", "`samply import`", ours.memory, theirs.memory, megabytes)
            yield share("Its time", "`--instructions=none`", ours.wall, bare.wall, seconds)


@benchmark
def flat():
    """Converting forest, beside the last release and perf's flat report."""
    for samples in 800_000, forest.SAMPLES:
        data = forest.perf_data(samples)
        what = f"Converting forest, {number(forest.count_samples(data))} samples"
        converters = [PERF2SQL, peers.released("perf2sql")]
        ours, before, *reports = costs_in_turns(
            *([program, data, "-o", "out.db"] for program in converters),
            *([*perf, "report", "--stdio", "--no-children", "-g", "none", "-i", data]
              for perf in peers.perfs().values()), turns=15, before=remove_output)
        yield faster(what, RELEASE, ours.wall, before.wall, 1.6, 3)
        for version, report in zip(peers.perfs(), reports):
            yield faster("The same", f"flat `perf report` {version}", ours.wall, report.wall,
                         1.4, 2)
        yield share("Its memory", f"flat `perf report` {version}", ours.memory, report.memory,
                    megabytes)
        yield share("The database", RELEASE, *(size_of(program, data) for program in converters),
                    megabytes, 0.7, 0.4)


def size_of(converter, data):
    remove_output()
    run(converter, data, "-o", "out.db")
    return Path("out.db").stat().st_size


@benchmark
def stages():
    """The CPU time of each of the converter's stages on forest, by its own profile."""
    data, rounds = forest.perf_data(), 5
    remove_output()
    run(REC, "-F", 4000, "-o", "stages.rec", "--", "sh", "-ec",
        f'for i in $(seq {rounds}); do "$0" "$1" -o out.db; rm out.db; done', PERF2SQL, data)
    times = dict.fromkeys(STAGES, 0)
    for period, names in convert("stages.rec").rows(
            "SELECT period, (SELECT group_concat(function, ' ') FROM stack_functions f"
            "                WHERE f.stack_id = s.stack_id)"
            " FROM (SELECT stack_id, sum(period) AS period FROM samples"
            "       WHERE comm NOT IN ('sh', 'rm', 'seq') GROUP BY 1) s"):
        found = [stage for stage, marks in STAGES.items() if {*marks} & {*(names or "").split()}]
        times[found[0] if found else [*STAGES][-1]] += period / rounds / 1e9
    for stage, time in times.items():
        yield {"Stage": stage, "CPU time": seconds(time),
               "Share": f"{time / sum(times.values()):.0%}"}


def ask(perfq, database, question):
    return [perfq, "-q", *question.split(), "-i", database]


@benchmark
def answers():
    """The questions that read every sample, beside the last release."""
    run(peers.released("perf2sql"), forest.perf_data(), "-o", "released.db")
    for question in QUESTIONS:
        ours, theirs = costs_in_turns(ask(PERFQ, forest.database(), question),
                                      ask(peers.released("perfq"), "released.db", question),
                                      turns=5)
        yield faster(f"`perfq {question}`", RELEASE, ours.wall, theirs.wall, 4)
        yield share("Its memory", RELEASE, ours.memory, theirs.memory, megabytes, 0.25)


@long_benchmark
def huge():
    """Converting 23 million samples of forest, and those questions."""
    run(REC, *forest.SAMPLING, "-o", "huge.rec",
        *forest.command(forest.rounds_for(scaled(23_000_000))))
    what = f"Converting {number(forest.count_samples('huge.rec'))} samples"
    for name, command in {what: [PERF2SQL, "huge.rec", "-o", "huge.db"],
                          **{f"`perfq {each}`": ask(PERFQ, "huge.db", each)
                             for each in QUESTIONS}}.items():
        cost = measure(*command)
        yield Row(name, ours=f"{seconds(cost.wall)}, {megabytes(cost.memory)}")
