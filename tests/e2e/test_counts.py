"""sample_counts, counts and metrics."""

import craft
import pytest
from craft import PerfData
from harness import REC, RECFILE, convert, need, need_recording, profile, run, workload
from known_events import cgroup, problems, touch
from reports import ask

GROUP_READ = craft.FORMAT_GROUP | craft.FORMAT_ID
TOOL = 0xfffffffe


def test_each_cpus_counter_has_its_own_deltas():
    data = PerfData()
    data.event("cycles", craft.READ, ids=[1, 2], read_format=GROUP_READ)
    data.event("instructions", craft.READ, ids=[3, 4], read_format=GROUP_READ)
    data.sample(1, id=1, read=[2, 100, 1, 10, 3])
    data.sample(2, id=2, read=[2, 50, 2, 5, 4])
    data.sample(3, id=1, read=[2, 250, 1, 10, 3])
    data.sample(4, id=1, read=[1, 1, 999])
    db = convert(data.write())
    assert db.rows("SELECT event, value, delta FROM sample_counts ORDER BY sample_id, 1") == [
        ("cycles", 100, 100), ("instructions", 10, 10), ("cycles", 50, 50), ("instructions", 5, 5),
        ("cycles", 250, 150), ("instructions", 10, 0)]
    assert db.rows("SELECT subject, count FROM problems WHERE kind = 'unknown_counter'") == [
        ("sample_counts", 1)]


def test_an_inherited_counter_starts_afresh_in_each_thread():
    data = PerfData()
    event = data.event("cycles", craft.READ, read_format=craft.FORMAT_ID, inherit=1)
    data.sample(1, pid=7, read=[100, event.id])
    data.sample(2, pid=8, read=[30, event.id])
    data.sample(3, pid=7, read=[160, event.id])
    data.exit(4, 8)
    data.fork(5, 8, 7)
    data.sample(6, pid=8, read=[45, event.id])
    assert convert(data.write()).column("SELECT delta FROM sample_counts ORDER BY sample_id") == [
        100, 30, 60, 45]


@pytest.mark.parametrize("tid, deltas", [(-1, [100, 30, 30]), (7, [100, 130, 60])])
def test_a_whole_cpu_has_one_counter_whatever_its_attr_says(tid, deltas):
    data = PerfData()
    event = data.event("cycles", craft.READ, read_format=craft.FORMAT_ID, inherit=1)
    data.record(69, data.words([1, event.id, 0, 0, tid]))
    for pid, value in (7, 100), (8, 130), (7, 160):
        data.sample(value, pid=pid, read=[value, event.id])
    run(RECFILE, "convert", data.write(), "--to", "perf", "-o", "copy")
    for path in "perf.data", "copy":
        assert convert(path).column("SELECT delta FROM sample_counts ORDER BY sample_id") == deltas


@pytest.mark.parametrize("recorder", ["rec", "perf"])
@pytest.mark.alone
def test_live_deltas_of_a_cgroup_add_up_to_its_count(recorder, no_trace_left):
    if recorder == "perf":
        need("perf")
    with cgroup("deltas") as (name, inside):
        run(*([REC] if recorder == "rec" else ["perf", "record"]), "-o", "out", "-a",
            "-e", "{page-faults/period=10/,minor-faults}:S", "-G", f"{name},{name}", "--", *inside,
            "sh", "-c", 'for i in 1 2 3 4 5; do "$@"; done', "sh", *touch(200))
    db = convert("out")
    assert db.column("SELECT DISTINCT delta FROM sample_counts WHERE event GLOB 'page-*'") == [10]
    assert 1000 < db.value("SELECT sum(delta) FROM sample_counts WHERE event GLOB 'minor*'") < 3000


def test_deltas_of_a_multiplexed_group_come_with_a_warning():
    data = PerfData()
    event = data.event("cycles", craft.READ, read_format=7)
    data.record(69, data.words([1, event.id, 0, 0, -1]))
    data.sample(1, read=[100, 1000, 250, event.id])
    assert "cycles had a counter for only 25.0% of the time" in convert(data.write()).messages


def test_live_leader_sampling():
    db = profile("-e", "{page-faults/period=5/,minor-faults,major-faults}:Su", "true")
    samples = db.value("SELECT count(*) FROM samples")
    assert samples and db.rows(
        "SELECT delta, count(*) FROM sample_counts WHERE event LIKE 'page-faults%' GROUP BY 1") == [
        (5, samples)]
    assert db.value("SELECT count(*) FROM sample_counts") == 3 * samples


def stat_file(events, rounds):
    """A `perf stat record` file. Each round is (time, [(value, enabled, running) per event])."""
    data = PerfData()
    data.pmus(cpu=4)
    made = [data.event(name, sample_type=craft.IDENTIFIER, period=0, sample_id_all=0, **attr)
            for name, attr in events]
    data.features[19] = b""
    data.record(73, data.pack("QQ16s", 1, 7, b"app"))
    data.record(74, craft.padded(data.pack("HHH", 0, 1, 0xffff)))
    for time, totals in rounds:
        for event, total in zip(made, totals):
            data.record(76, data.pack("QIIQQQ", event.id, 0, 0, *total))
        data.record(77, data.words([0, time]))
    return convert(data.write())


def test_estimates_and_counters_that_never_ran():
    db = stat_file([("cycles", {}), ("instructions", {"config": 1})],
                   [(1000, [(300, 900, 300), (0, 900, 0)]),
                    (3000, [(400, 1900, 1300), (70, 1900, 500)])])
    assert db.rows("SELECT event, time_ns, interval_ns, value, enabled_ns, running_ns, estimate"
                   " FROM counts ORDER BY 2, 1") == [
        ("cycles", 1000, 1000, 300, 900, 300, 900),
        ("instructions", 1000, 1000, None, 900, 0, None),
        ("cycles", 3000, 2000, 100, 1000, 1000, 100),
        ("instructions", 3000, 2000, 70, 1000, 500, 140)]
    assert db.rows("SELECT time_ns, metric, value, estimated FROM metrics") == [
        (3000, "ipc", 1.4, 1)]
    assert ("ipc", "estimate") in ask("metric basis", "stat") and "multiplexed" in problems(db)


def test_metrics_pair_events_by_what_they_count():
    events = {
        "task-clock": ({"type": 1, "config": 1}, 500), "cpu-clock": ({"type": 1}, 500),
        "mine": ({}, 2000), "cycles": ({}, 2000), "instructions": ({"config": 1}, 3000),
        "instructions:u": ({"config": 1, "exclude_kernel": 1, "exclude_hv": 1}, 1000),
        "L1-dcache-loads": ({"type": 3}, 800),
        "L1-dcache-load-misses": ({"type": 3, "config": 1 << 16}, 40),
        "branch-misses": ({"config": 5}, 7),
    }
    db = stat_file([(name, attr) for name, (attr, _) in events.items()],
                   [(1000, [(value, 500, 500) for _, value in events.values()])])
    assert db.rows("SELECT metric, modes, value FROM metrics ORDER BY 1") == [
        ("cpus_used", None, 0.5), ("frequency", None, 4.0), ("ipc", None, 1.5),
        ("l1d_miss_rate", None, 5.0)]


@pytest.mark.parametrize("enabled, estimates", [
    (100, [75, 25, 180, 20]), (200, [150, 50, 360, 40])])
def test_halves_of_a_hybrid_cpu_are_scaled_by_what_both_missed(enabled, estimates):
    halves = [(f"{pmu}/{name}/", {"config": type << 32 | config, "enable_on_exec": 1})
              for config, name in enumerate(["cycles", "instructions"])
              for pmu, type in (("cpu_core", 4), ("cpu_atom", 10))]
    db = stat_file(halves, [(200, [(value, enabled, running) for value, running
                                   in [(75, 75), (25, 25), (180, 75), (20, 25)]])])
    assert db.column("SELECT estimate FROM counts ORDER BY event_id") == estimates
    assert db.rows("SELECT metric, value, estimated FROM metrics") == [("ipc", 2.0, enabled > 100)]


def test_the_default_counts_of_perf_7():
    """It has duration_time for each metric, with no id, and the CPU's own codes for the rest."""
    duration = ("duration_time", {"type": TOOL, "config": 1, "ids": []})
    db = stat_file([duration, ("task-clock", {"type": 1, "config": 1}), duration,
                    ("cpu-cycles", {"type": 4, "config": 0x76}),
                    ("instructions", {"type": 4, "config": 0xc0})],
                   [(1000, [(0, 1, 1), (500, 500, 500), (0, 1, 1), (1500, 500, 500),
                            (3000, 500, 500)])])
    assert db.column("SELECT status FROM recordings") == ["complete"]
    assert db.column("SELECT estimate FROM counts WHERE event = 'duration_time'") == [1000]
    assert db.rows("SELECT metric, value FROM metrics ORDER BY 1") == [
        ("cpus_used", 0.5), ("frequency", 3.0), ("ipc", 2.0)]


def test_a_threads_totals():
    data = PerfData()
    event = data.event("cycles", read_format=7, inherit_stat=1)
    data.sideband(8, data.pack("IIQQQQ", 7, 8, 1234, 100, 40, event.id), 50, 7, 8)
    assert convert(data.write()).rows("SELECT tid, time_ns, value, estimate FROM counts") == [
        (8, 50, 1234, 1234)]


@pytest.mark.parametrize("recorder", ["rec", "perf"])
def test_live_counts(recorder):
    need_recording()
    if recorder == "perf":
        need("perf")
    command = [REC, "--stat"] if recorder == "rec" else ["perf", "stat", "record"]
    run(*command, "-o", "out", "-I", 30, "-e", "task-clock,page-faults", workload("spin.c"), 100)
    db = convert("out")
    assert db.value("SELECT count(DISTINCT time_ns) FROM counts") >= 2
    assert db.value("SELECT sum(estimate) FROM counts WHERE event LIKE 'task-clock%'") >= 60e6
    assert 0 < db.value("SELECT sum(numerator) / sum(denominator) FROM metrics"
                        " WHERE metric = 'cpus_used'") < 1.1
