"""Decoding Intel PT, beside perf's decoder on the same file."""

import dataclasses

import pytest

import stepped
from frame import benchmark, faster, number, scaled, times_in_turns
from harness import PERF2SQL, need


@benchmark
def itrace():
    """A loop of a single-stepped C++ program, repeated: to rows, and for perf to text."""
    need("perf")
    if not stepped.libipt():
        pytest.skip("libipt is not installed")
    whole = stepped.step(stepped.flow())
    first = whole.steps[0].tid
    program = dataclasses.replace(whole, children={}, steps=[
        step for step in whole.steps if step.tid == first])
    begin, end = loop = program.loop(20)
    for what, ours, theirs, instructions in (
            ("Samples with stacks, every 100 µs", "i100us", "i100usg", 500_000_000),
            ("Samples with stacks, every 1,000 instructions", "i1000i", "i1000ig", 100_000_000),
            ("Calls", "c", "cr", 20_000_000), ("Branches", "b", "b", 20_000_000)):
        repeats = scaled(instructions) // (end - begin)
        stepped.Tracing(program, loop=loop, repeats=repeats).write()
        times = times_in_turns([PERF2SQL, f"--itrace={ours}", "perf.data"],
                               ["perf", "script", f"--itrace={theirs}"], turns=3)
        yield faster(f"{what}, of {number(repeats * (end - begin) / 1e6)} million instructions",
                     f"`perf script --itrace={theirs}`", *times, must=1)
