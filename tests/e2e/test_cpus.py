"""CPUs that this machine does not have: hybrid ones, Intel's groups, and those that come online."""

from pathlib import Path

import pytest
from harness import REC, convert, need_recording, run, workload
from known_events import need_cpus, other_kernel, problems, touch
from machines import X86_FORMAT, dry_run, machine, pick, server
from running import Process, Recorder, wait_until

TOUCHED = "SELECT event, cpu, count(*) FROM samples WHERE symbol = 'touch' GROUP BY 1, 2 ORDER BY 2"


def two_kinds(big, small):
    need_cpus(0, 1)
    need_recording()
    return machine("hybrid", "0-1", {big: {"type": 4, "cpus": 0}, small: {"type": 10, "cpus": 1}})


def on_old_big_little(*options, **kernel):
    """7,000 page faults, which the mock counts as cycles."""
    run(REC, "--sysfs", two_kinds("armv8_cortex_a72", "armv8_cortex_a53"), *options,
        "-e", "cycles:u", workload("puppet.c"), "cpu=0", "touch=2000", "cpu=1", "touch=5000",
        env=other_kernel(COUNTERS=4, KERNEL_VERSION=605, **kernel))
    return convert("perf.rec")


def test_each_kind_of_core_is_sampled_on_its_own_cpus():
    program, _ = touch(0)
    run(REC, "--sysfs", two_kinds("cpu_core", "cpu_atom"), "-e", "cycles:u", "-c", 1, "sh", "-c",
        f"taskset -c 0 {program} 20; taskset -c 1 {program} 50", env=other_kernel(COUNTERS=4))
    db = convert("perf.rec")
    assert db.rows(TOUCHED) == [("cpu_core/cycles/u", 0, 20), ("cpu_atom/cycles/u", 1, 50)]
    assert db.rows("SELECT base_name, config >> 32 FROM events WHERE id IN main_events") == [
        ("cycles", 4), ("cycles", 10)]


@pytest.mark.parametrize("divisor", [1, 4])
def test_big_little_counts_before_linux_6_6(divisor):
    db = on_old_big_little("--stat", RUNNING_DIVISOR=divisor)
    assert db.value("SELECT sum(value) FROM counts") == pytest.approx(7000, abs=200)
    assert db.value("SELECT sum(estimate) FROM counts") == pytest.approx(7000 * divisor, rel=0.25)


def test_big_little_samples_of_a_thread_count_once_before_linux_6_6():
    db = on_old_big_little("--per-thread", "-c", 100)
    assert sum(row[2] for row in db.rows(TOUCHED)) == pytest.approx(70, abs=2)


def recent_intel():
    return machine("intel", "0-1", {"cpu": {
        "type": 4, **X86_FORMAT, "events/slots": "event=0x00,umask=0x4",
        "events/mem-loads-aux": "event=0x03,umask=0x82",
        "events/topdown-retiring": "event=0x00,umask=0x80",
        "events/topdown-be-bound": "event=0x00,umask=0x83"}})


@pytest.mark.parametrize("events, groups", [
    ("topdown-retiring,faults,topdown-be-bound",
     [("slots", 0), ("topdown-retiring", 0), ("topdown-be-bound", 0), ("faults", 3)]),
    ("{topdown-retiring,slots}", [("slots", 0), ("topdown-retiring", 0)]),
    ("faults,{cycles,topdown-retiring}",
     [("faults", 0), ("slots", 1), ("cycles", 1), ("topdown-retiring", 1)]),
])
def test_slots_leads_the_top_down_events(events, groups):
    assert pick(dry_run("--stat", "-e", events, "true", sysfs=recent_intel()),
                "name", "leader") == groups


def test_top_down_events_are_read_with_anothers_samples():
    events = dry_run("-e", "{cycles,topdown-retiring}:S", "true", sysfs=recent_intel())
    assert pick(events, "name", "sample_freq") == [("slots", 0), ("cycles", 999),
                                                   ("topdown-retiring", 0)]
    assert "cannot take samples" in run(REC, "--sysfs", recent_intel(), "--dry-run", "-e",
                                        "topdown-retiring", "true", status=2).stderr


@pytest.mark.parametrize("event", ["cpu/mem-loads,ldlat=30/pp",
                                   "{mem-loads-aux,cpu/mem-loads,ldlat=30/pp}"])
def test_mem_loads_has_its_auxiliary_leader_where_there_is_one(event):
    columns = "config", "config1", "leader", "precise_ip", "sample_freq"
    assert pick(dry_run("-e", event, "-d", "true", sysfs=recent_intel()), *columns) == [
        (0x8203, 0, 0, 0, 0), (0x1cd, 30, 0, 2, 999)]
    assert len(dry_run("-e", "mem-loads:pp", "true", sysfs=server())) == 1


def bring_online(sysfs, recorder):
    def counters():
        return run("ls", "-l", f"/proc/{recorder.pid}/fd", status=None).stdout.count("perf_event")

    before = counters()
    Path("online").write_text("0-1\n")
    Path("online").rename(sysfs / "devices/system/cpu/online")
    wait_until(lambda: counters() > before)
    recorder.tell("ping")


@pytest.mark.parametrize("target, query, count", [
    ("-p", "SELECT count(*) FROM samples WHERE symbol = 'touch' AND pid = ?", 50),
    ("-a", "SELECT count(*) FROM samples WHERE symbol = 'touch' AND pid = ?", 50),
    ("-a --stat", "SELECT value >= 50 FROM counts WHERE cpu = 1 AND ?", 1)])
@pytest.mark.alone
def test_a_cpu_that_comes_online_is_recorded(target, query, count, no_trace_left):
    need_cpus(0, 1)
    sysfs = machine("growing", "0", {})
    with Process(workload("puppet.c")) as puppet:
        puppet.read_line()
        with Recorder("--sysfs", sysfs, "-e", "faults/period=1/u",
                      *(["-p", puppet.pid] if target == "-p" else target.split())) as recorder:
            bring_online(sysfs, recorder)
            puppet.step("cpu=1")
            puppet.step("touch=50")
            recorder.stop()
    db = convert("perf.rec")
    assert db.value(query, puppet.pid) == count and "cpu_late" in problems(db)
