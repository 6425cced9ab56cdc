"""When the kernel refuses: what rec does without, and how it explains the rest."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from harness import (PERFQ, REC, convert, kernel_setting, need, need_recording, need_root, run,
                     with_tracefs, workload)
from known_events import (attr_of, exact, faults_in_touch, need_cpus, need_pmu, other_kernel,
                          problems, touch, watchpoint)
from machines import dry_run, machine, pick

FORMAT_GROUP, FORMAT_LOST, SAMPLE_WEIGHT, SAMPLE_WEIGHT_STRUCT = 1 << 3, 1 << 4, 1 << 14, 1 << 24


def record(*arguments, **kernel):
    """What rec said, and the database."""
    need_recording()
    return run(REC, *arguments, env=other_kernel(**kernel)).stderr, convert("perf.rec")


def refusal(*arguments, wrapper=(), rec=REC, **kernel):
    """What rec said, having failed before the command could start."""
    need_recording()
    said = run(*wrapper, rec, *arguments, "touch", "ran", status=125,
               env=other_kernel(**kernel) if kernel else None).stderr
    assert not Path("ran").exists() and not Path("perf.rec").exists()
    return said


def hottest(db):
    return db.value("SELECT function FROM profile ORDER BY self_samples DESC LIMIT 1")


@pytest.mark.parametrize("error", [errno.ENOENT, errno.EOPNOTSUPP, errno.ENXIO, errno.ENODEV])
def test_cycles_fall_back_to_the_clock(error):
    need_recording("kernel")
    said, db = record(workload("spin.c"), 50, HARDWARE_ERRNO=error)
    assert db.rows("SELECT DISTINCT name, type, config FROM events") == [("cpu-clock", 1, 0)]
    assert hottest(db) == "hot"
    assert "cpu-clock" in said and "cannot sample cycles" in problems(db)["fallback"]


def test_the_fallback_keeps_what_was_asked_of_cycles():
    _, db = record("-e", "cycles/period=2000000/upp", workload("spin.c"), 50, HARDWARE_ERRNO=2)
    assert db.rows("SELECT DISTINCT event, mode, period FROM samples") == [
        ("cpu-clock:u", "user", 2000000)]


def test_no_other_hardware_event_is_replaced():
    said = refusal("-e", "faults:u,instructions:u", HARDWARE_ERRNO=errno.ENOENT)
    assert "no counter for" in said and "instructions" in said and "rec --list" in said


@pytest.mark.parametrize("modifier, allowed, warned", [
    ("ppp", 1, True), ("pp", 0, True), ("pp", 2, False), ("P", 2, False), ("P", 0, False)])
def test_precision_is_lowered_until_it_opens(modifier, allowed, warned):
    _, db = record("-e", f"cycles:u{modifier}", "-c", 1, *touch(30), COUNTERS=4,
                   MAX_PRECISE=allowed)
    assert attr_of(db)["precise_ip"] == allowed
    assert db.value("SELECT count(*) FROM samples WHERE symbol = 'touch'") == 30
    assert ("fallback" in problems(db)) == warned


@pytest.mark.parametrize("allowed", [0, 2])
def test_the_default_is_the_most_precise_that_opens(allowed):
    need_recording("kernel")
    _, db = record("-c", 1, *touch(30), COUNTERS=4, MAX_PRECISE=allowed)
    assert attr_of(db)["precise_ip"] == allowed and faults_in_touch(db, "cycles") == 30
    assert "fallback" not in problems(db)


def test_deferred_chains_are_asked_for_and_done_without():
    (event,) = dry_run("--call-graph", "fp,9,defer", "-e", "faults", "true")
    assert pick([event], "defer_callchain", "defer_output", "sample_max_stack") == [(1, 1, 9)]
    _, db = record("--call-graph", "fp,defer", "-e", "cpu-clock", workload("spin.c"), 50)
    assert db.column("SELECT DISTINCT caller FROM calls WHERE callee = 'hot'") == ["main"]


def test_only_a_weak_group_falls_apart():
    group = "{cycles,instructions,branches}:u"
    said = refusal("-e", group, COUNTERS=2)
    assert "does not fit in the group" in said and ":W" in said

    _, db = record("-e", group + "W", "-c", 1, *touch(30), COUNTERS=2)
    assert db.column("SELECT count(*) FROM samples WHERE symbol = 'touch' GROUP BY event_id"
                     ) == [30] * 3
    assert db.column("SELECT DISTINCT leader_id FROM events") == [None]
    assert "group_broken" in problems(db)

    _, db = record("-e", group + "W", "true", COUNTERS=3)
    assert None not in db.column("SELECT leader_id FROM events")


@pytest.mark.parametrize("mode", [["--stat"], ["-c", 1]])
def test_a_weak_group_that_was_read_at_once_falls_apart(mode):
    _, db = record(*mode, "-e", "{cycles,instructions,branches}:uSW", *touch(30), COUNTERS=2)
    values = db.column("SELECT value FROM counts")
    assert len(values) >= 3 and len(set(values)) == 1 and values[0] > 30


def test_a_pmus_scale_and_unit_reach_the_table_and_the_database():
    need_recording("system")
    sysfs = machine("uncore", "0", {"meter": {
        "type": 1, "cpumask": 0, "format/event": "config:0-7", "events/uptime": "event=0",
        "events/idle": "event=9", "events/idle.scale": "0.25", "events/idle.unit": "Joules",
        "events/uptime.scale": "1e-9", "events/uptime.unit": "s"}})
    said, db = record("--sysfs", sysfs, "--stat", "-x,", "-e", "meter/uptime/,idle", "sleep", 0.1)
    assert db.rows("SELECT pmu, unit, scale, cpu FROM events e JOIN counts ON event_id = e.id") == [
        ("meter", "s", 1e-9, 0), ("meter", "Joules", 0.25, 0)]
    seconds = db.value("SELECT value FROM counts WHERE event = 'meter/uptime/'") * 1e-9
    assert seconds > 0.09 and f"{seconds:.2f},s,meter/uptime/," in said


def test_an_offline_cpu_is_left_out_and_listed():
    need_cpus(0, 1)
    said, db = record("-e", "faults:u", "-c", 1, "taskset", "-c", 1, *touch(30), OFFLINE_CPU=0)
    assert faults_in_touch(db, "faults:u") == 30
    assert "left out CPU 0" in said and "left out CPU 0" in problems(db)["cpu_offline"]


def test_a_rate_above_the_limit_is_clamped_or_refused():
    limit = kernel_setting("perf_event_max_sample_rate")
    remedy = f"sysctl kernel.perf_event_max_sample_rate={limit + 1}"
    assert remedy in refusal("-F", limit + 1, "--strict-freq")
    said, db = record("-F", limit + 1, "true")
    assert remedy in said and f"not {limit + 1}" in problems(db)["rate_clamped"]

    # The kernel lowers the limit by itself whenever sampling is slow.
    assert kernel_setting("perf_event_max_sample_rate") <= attr_of(db)["period"] <= limit
    assert "rate_clamped" not in problems(record("-F", "max", "true")[1])


@pytest.mark.parametrize("version", [611, 515, 510, 504, 419, 409, 404, 400, 313])
def test_older_kernels_give_the_same_profile(version):
    _, db = record("-e", "faults:u,minor-faults:u", "-c", 1, "-W", "sh", "-c", '"$0" "$1"; true',
                   *touch(100), KERNEL_VERSION=version)
    assert faults_in_touch(db, "faults:u") == faults_in_touch(db, "minor-faults:u") == 100
    assert db.value("SELECT min(value) FROM counts") > 100
    assert db.value("SELECT symbol_status FROM modules WHERE name = 'touch'") == (
        "ok" if version >= 316 else "unverified")
    assert ("old_kernel" in problems(db)) == (version < 401)

    attr = attr_of(db)
    if version < 600:
        assert not attr["read_format"] & FORMAT_LOST
    if version < 512:
        assert attr["sample_type"] & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT) == SAMPLE_WEIGHT
    assert attr["use_clockid"] == (version >= 401)


@pytest.mark.parametrize("version, option, since", [
    (510, "--data-page-size", "5.11"), (510, "--code-page-size", "5.11"),
    (504, "--all-cgroups", "5.7"), (409, "--namespaces", "4.12"), (404, "--overwrite", "4.7"),
    (402, "--switch-events", "4.3")])
def test_what_an_older_kernel_cannot_give_is_refused_with_the_version(version, option, since):
    assert f"Linux {since} or later" in refusal("-e", "cpu-clock:u", option, KERNEL_VERSION=version)


@pytest.mark.parametrize("group", ["{{{},faults:u}}:S", "{{{},faults:uS}}"])
def test_before_6_12_counts_in_samples_are_not_inherited(group):
    said, db = record("-e", group.format(watchpoint("name=a")), exact(), 40, KERNEL_VERSION=601)
    assert db.value("SELECT samples FROM events WHERE name = 'a'") == 40
    assert not attr_of(db)["inherit"]
    assert "children are not followed" in said and "old_kernel" in problems(db)


@pytest.mark.parametrize("version", [409, 313])
def test_older_kernels_count_a_group_member_by_member(version):
    _, db = record("--stat", "-e", f"{{{watchpoint('name=a')},{watchpoint('name=b')}}}",
                   exact(), 40, 2, KERNEL_VERSION=version)
    assert db.rows("SELECT event, value FROM counts") == [("a", 80), ("b", 80)]
    assert not attr_of(db)["read_format"] & FORMAT_GROUP


def test_an_unrelated_refusal_strips_no_feature():
    _, db = record("-e", "faults:u,{cycles,instructions}:uW", "true", COUNTERS=1)
    attr = attr_of(db, "instructions")
    assert {key: attr[key] for key in ("sample_type", "read_format", "use_clockid")} == {
        key: attr_of(db)[key] for key in ("sample_type", "read_format", "use_clockid")}
    assert "old_kernel" not in problems(db)


def test_a_containers_seccomp_filter_is_recognized():
    said = refusal(wrapper=[workload("no_perf_events.c")])
    assert "seccomp" in said and "--cap-add PERFMON" in said


def test_a_kernel_without_perf_events():
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("under a seccomp filter, that is the likelier cause")
    assert "this kernel has no perf events" in refusal(ALL_ERRNO=errno.ENOSYS)


def test_too_few_descriptors():
    need("prlimit")
    events = ["-e", ",".join(["faults:u"] * 80)]
    said = refusal(*events, wrapper=["prlimit", "--nofile=64:64"])
    assert "but the limit is 64" in said
    needed = int(said.split("ulimit -n ")[1].split()[0])
    if needed > 1024:
        pytest.skip("this machine has too many CPUs for the usual limit")
    result = run("prlimit", f"--nofile=64:{needed}", REC, *events, "sh", "-c", "ulimit -n")
    assert result.stdout == "64\n"


@pytest.mark.parametrize("arguments, message", [
    (["-e", "cpu-clock:u", "-b"], "cannot record those branches"),
    (["-e", "cpu-clock:u", "--call-graph", "lbr"], "cannot record those branches"),
    (["-e", "cpu-clock/max-stack=65000/u"], "sysctl kernel.perf_event_max_stack=65000"),
])
def test_what_samples_cannot_hold_is_explained(arguments, message):
    assert message in refusal(*arguments)


def test_breakpoints_that_the_cpu_cannot_set():
    assert "no debug register is left" in refusal("-e", ",".join([watchpoint()] * 17))
    assert "the length must be" in refusal("-e", "mem:0x1007/8:w:u")


def test_an_event_that_only_counts():
    need_pmu("msr")
    need_recording("kernel")
    assert "msr/tsc/ can be counted, but not sampled" in refusal("-e", "msr/tsc/")


def test_a_probe_that_cannot_be_set():
    need_pmu("uprobe")
    need_root("set probes")
    assert "cannot find /no/such" in refusal("-e", "uprobe:/no/such:main")
    assert "cannot set the probe" in refusal("-e", f"uprobe:{exact()}:0x7fffffff")


def test_a_kernel_event_limited_to_user_space_is_flagged():
    said, db = record("--stat", "-e", "cs:u", "sleep", 0.01)
    assert "counts nothing when limited to user space" in said and "never_counts" in problems(db)


@pytest.fixture
def ordinary():
    """The words that run a command as an ordinary user, here, where ./rec and ./spin are."""
    need_recording()
    if kernel_setting("perf_event_paranoid") != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    shutil.copy(REC, "rec")
    shutil.copy(workload("spin.c"), "spin")
    if os.geteuid() != 0:
        return []
    need("setpriv")
    os.chmod(".", 0o777)
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def test_an_ordinary_user_gets_user_stacks_and_one_line_on_the_rest(ordinary):
    said = run(*ordinary, "./rec", "./spin", 100).stderr
    assert said.count("perf_event_paranoid is 2") == 1
    assert "sysctl kernel.perf_event_paranoid=1" in said
    db = convert("perf.rec")
    assert db.column("SELECT DISTINCT caller FROM calls WHERE callee = 'hot'") == ["main"]
    assert db.value("SELECT name FROM events LIMIT 1").endswith("u")
    assert attr_of(db)["exclude_kernel"] and "user_only" in problems(db)


def test_an_ordinary_user_is_told_that_switches_cannot_be_counted(ordinary):
    said = run(*ordinary, "./rec", "--stat", "sleep", 0.01).stderr
    assert "cannot count context-switches" in said
    counts = dict(convert("perf.rec").rows("SELECT event, value FROM counts"))
    assert counts["context-switches"] is None and counts["page-faults:u"] > 0


def test_counts_that_a_setuid_program_cut_do_not_look_whole(ordinary):
    need_root("make a setuid program")
    assert "cover only" not in run(*ordinary, "./rec", "--stat", "./spin", 100).stderr
    os.chmod("spin", 0o4755)
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores the setuid bit")
    assert "cover only" in run(*ordinary, "./rec", "--stat", "./spin", 100).stderr
    convert("perf.rec")
    assert "perf.rec is not whole" in run(PERFQ, "stat").stderr


def test_an_ordinary_user_gets_off_cpu_intervals_without_stacks(ordinary):
    assert "without stacks" in run(*ordinary, "./rec", "--off-cpu", "sleep", 0.05).stderr
    assert convert("perf.rec").value("SELECT max(duration_ns) FROM off_cpu") > 40e6


@pytest.mark.parametrize("arguments, remedy", [
    (["-a"], "sysctl kernel.perf_event_paranoid=0"),
    (["--stat", "-a"], "sysctl kernel.perf_event_paranoid=0"),
    (["-e", "faults:k"], "sysctl kernel.perf_event_paranoid=1"),
    (["-e", "context-switches"], "sysctl kernel.perf_event_paranoid=1"),
    (["--phys-data"], "not permitted to record physical addresses"),
    (["--namespaces"], "not permitted to record namespaces"),
    (["-p", 1], "run rec as root or as that user"),
], ids=lambda value: "".join(map(str, value)) if isinstance(value, list) else "")
def test_an_ordinary_user_is_told_what_lifts_each_refusal(ordinary, arguments, remedy):
    if "-p" in arguments and os.stat("/proc/1").st_uid == os.geteuid() != 0:
        pytest.skip("process 1 is this user's")
    assert remedy in refusal(*arguments, wrapper=ordinary, rec="./rec")


def test_an_ordinary_user_cannot_set_probes(ordinary):
    need_pmu("uprobe")
    said = refusal("-e", f"uprobe:{shutil.which('true')}:0x1000", wrapper=ordinary, rec="./rec")
    assert "not permitted to set probes" in said


def test_an_ordinary_user_is_told_how_to_reach_tracefs(ordinary):
    with_tracefs()
    hidden = ["unshare", "-m", "sh", "-c", 'umount -a -l -t tracefs,debugfs; exec "$@"', "sh"]
    said = refusal("-e", "sched:sched_switch", wrapper=hidden + ordinary, rec="./rec")
    assert "sudo mount -t tracefs" in said
    said = refusal("-e", "sched:sched_switch", wrapper=with_tracefs(*ordinary), rec="./rec")
    assert "run rec as root, or: sudo" in said
