"""Stack copies are fitted to the event and the ring, and cost no sample that chains would keep."""

import os

import pytest

from binaries import holds, real_stacks, share, whole_share
from harness import REC, convert, need_recording, need_rings, profile, run, with_tracefs, workload
from machines import dry_run
from running import FAULTS, Recorder, count_consecutive, crowd, lost, steps

KIB = 1024
NO_FRAME_POINTERS = "-fomit-frame-pointer"
ON_ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


@pytest.mark.parametrize("options, sizes", [
    ("-m 8M", [60]), ("-m 2M", [32]), ("-m 256K", [16]), ("-m 64K", [0]),
    ("-m 8M -F 4000", [32]), ("-m 8M -F 20000", [16]), ("-m 32M -c 10000", [0]),
    ("-m 8M -e task-clock", [32, 32]), ("-m 8M --overwrite", [0]),
    ("-m 8M -c 10000 --call-graph pruned,8192", [8]), ("-m 8M --call-graph fp", [0]),
    ("-m 8M --call-graph dwarf", [32]), ("-m 8M -g", [60])])
def test_the_size_follows_from_the_rate_and_the_ring(options, sizes):
    events = dry_run("-e", "cpu-clock", *options.split(), "true")
    assert [event["sample_stack_user"] for event in events] == [size * KIB for size in sizes]


def test_a_storm_that_overflows_the_ring_of_copies_loses_no_sample():
    need_rings(10 * KIB)
    with Recorder(*FAULTS, *ON_ONE_CPU, *crowd()) as rec:
        rec.read_line()
        rec.freeze()
        rec.step(5000)
        rec.thaw()
        rec.end_command()
    db = convert("perf.rec")
    assert (count_consecutive(steps(db)), lost(db)) == (5000, 0)
    assert db.value("SELECT count(DISTINCT s.id) FROM samples s JOIN stack_frames f"
                    " USING (stack_id) WHERE s.symbol = 'step' AND f.depth = 1") == 5000


def test_a_flight_recorder_reaches_as_far_back_as_with_frame_pointers():
    def reach(*options):
        with Recorder(*FAULTS, *options, "--overwrite", "-m", 16, *ON_ONE_CPU, *crowd()) as rec:
            rec.read_line()
            rec.step(5000)
            rec.end_command()
        return len(steps(convert("perf.rec")))

    assert 5000 > reach() >= 0.95 * reach("--call-graph", "fp") > 100


def test_waits_have_whole_stacks():
    need_recording("kernel")
    need_rings(10 * KIB)
    db = profile("--off-cpu", workload("syscalls.c", NO_FRAME_POINTERS), 20)
    naps = db.column("SELECT k.status FROM off_cpu o JOIN stack_functions f USING (stack_id)"
                     " JOIN stacks k ON k.id = o.stack_id WHERE f.function = 'nap'")
    # A virtual CPU that is held up can find a nap over before it began.
    assert len(naps) >= 15 and set(naps) == {"complete"}


def test_every_hit_of_a_tracepoint_has_a_whole_stack():
    run(*with_tracefs(REC, "-e", "syscalls:sys_enter_write",
                      workload("syscalls.c", NO_FRAME_POINTERS), 30))
    db = convert("perf.rec")
    assert db.value("SELECT count(*) FROM samples") == 30 and whole_share(db) == 1
    assert share(real_stacks(db), lambda stack: holds(stack, "main", "_start")) == 1
