"""What each writer of perf.data adds to the format, on crafted files."""

from pathlib import Path

import pytest

import craft
import dialects
from dialects import AT_EXIT, SPECIMENS
from harness import RECFILE, convert, run
from inputs import assert_same_rows, problems, script


def facts(db):
    return dict(db.rows("SELECT key, value FROM facts"))


def test_perfs_sections_and_records():
    db = convert(dialects.perf().write())
    assert db.rows("SELECT name, pmu, group_name, scale FROM events LIMIT 2") == [
        ("cycles:P", "cpu", "pair", None), ("atom", "cpu_atom", "pair", None)]
    assert db.rows("SELECT command, substr(started_at, 1, 10) FROM recordings") == [
        ("perf 'it'\\''s so' x", "2023-11-14")]
    assert facts(db).items() >= {"recorder": "perf 6.18", "cpu_count": "2", "memory_kib": "2048",
                                 "time_conv": "10 3 5 7 255 1"}.items()
    assert problems(db)["skipped_record", "BPF_METADATA"] == 1


def test_perf_3():
    db = convert(dialects.perf_3().write())
    assert [name.split(":")[0] for name in db.column("SELECT name FROM events")] == [
        "cycles", "cpu-clock", "insns"]
    assert db.rows("SELECT name, build_id FROM modules") == [("[kernel]", "ab" * 20)]


def test_stat_with_an_event_on_other_cpus():
    db = convert(dialects.stat().write())
    assert db.rows("SELECT event, time_ns, cpu, tid, value FROM counts ORDER BY 1, 2, 3, 5") == [
        ("energy", 1000, 2, 7, 40), ("energy", 2000, 2, 7, 4),
        ("task-clock", 1000, 1, 7, 5), ("task-clock", 1000, 3, 7, 7),
        ("task-clock", 2000, 1, 7, 1), ("task-clock", 2000, 3, 7, 1),
        ("task-clock", 2000, 3, 7, 10)]


@pytest.mark.parametrize("pipe", [False, True])
def test_off_cpu_samples_inside_bpf_output(pipe):
    db = convert(dialects.off_cpu().write(pipe=pipe))
    assert db.rows("SELECT time_ns, tid, comm, period, ip, mode, module FROM samples"
                   " WHERE event = 'offcpu-time' ORDER BY id") == [
        (20, 7, "app", 600, 0x400200, "user", "app"), (29, 7, "app", 40, 0x400400, "user", "app"),
        (29, 7, "app", 5, 0, "user", None)]
    assert db.column("SELECT address FROM stack_frames JOIN samples USING (stack_id)"
                     " WHERE period = 600 ORDER BY depth") == [0x200, 0x300]
    assert db.value("SELECT count(*) FROM payloads") == 1
    assert db.value("SELECT end_ns FROM recordings") == 30


def test_off_cpu_totals_of_a_thread_that_lives_on():
    data = craft.PerfData()
    data.event("offcpu-time", craft.CALLCHAIN, type=1, config=10)
    data.comm(50, 7, "app")
    data.sample(AT_EXIT, 7, period=900, callchain=[craft.CONTEXT_USER, 0x1000])
    assert convert(data.write()).rows("SELECT time_ns, comm, period FROM samples") == [
        (50, "app", 900)]


def test_other_bpf_output_stays_raw():
    data = dialects.off_cpu()
    data.events[2].name = "mine"
    assert convert(data.write()).value("SELECT count(*) FROM payloads") == 4


def test_simpleperf():
    db = convert(dialects.simpleperf().write())
    assert db.rows("SELECT event, function FROM samples") == [
        ("cpu-clock", name) for name in ("in_new", None, "in_module", "in_low", "in_dex", "in_jit",
                                         "in_map", "in_kernel")]
    assert db.column("SELECT table_name FROM events WHERE type = 2") == ["tp_demo_wake", None]
    assert facts(db)["recorder"] == "simpleperf 1.0"


def test_old_simpleperf():
    db = convert(dialects.old_simpleperf().write())
    assert db.column("SELECT function FROM samples") == ["in_old", "in_kernel"]


def test_hiperf():
    db = convert(dialects.hiperf().write())
    assert db.rows("SELECT status, command FROM recordings") == [("complete", "hiperf record -a")]
    assert db.column("SELECT DISTINCT comm FROM samples") == ["app"]
    assert [db.column("SELECT function FROM stack_frames WHERE stack_id = ? ORDER BY depth", stack)
            for stack in db.column("SELECT stack_id FROM samples ORDER BY id")] == [
        ["thumb", "main"], ["in_kernel", "thumb", "main"], ["in_script"], ["in_module"], ["main"]]
    assert problems(db).items() >= {("rebuilt_stacks", "hiperf"): 2, ("skipped_field", "hiperf"): 2,
                                    ("unparsed_bytes", "hw-cpu-cycles"): 2}.items()


def test_ids_that_only_the_names_have():
    data = craft.PerfData()
    for time, event in enumerate([data.event("first"), data.event("second", config=1)], 10):
        data.sample(time, event=event)
    content = data.pipe()
    for event in data.events:
        content = content.replace(data.encode(64, data.attr(event) + data.words(event.ids)),
                                  data.encode(64, data.attr(event)))
    Path("perf.data").write_bytes(content)
    assert convert("perf.data").column("SELECT event FROM samples") == ["first", "second"]


@pytest.mark.parametrize("name", SPECIMENS)
class TestCopies:
    @pytest.fixture(autouse=True)
    def original(self, name):
        Path("perf.data").write_bytes(SPECIMENS[name]())

    def test_through_a_container(self):
        run(RECFILE, "convert", "perf.data", "-o", "copy.rec", "--to", "rec")
        assert_same_rows(convert("perf.data", output="first.db"), convert("copy.rec"))

    @pytest.mark.parametrize("output", ["export.data", "-"])
    def test_export(self, name, output):
        written = run(RECFILE, "convert", "perf.data", "-o", output, "--to", "perf", text=False)
        if output == "-":
            Path("export.data").write_bytes(written.stdout)
        original, copy = convert("perf.data", output="first.db"), convert("export.data")
        for query in ("SELECT event, time_ns, tid, comm, period, ip, module FROM samples",
                      "SELECT name, pmu, unit, scale, leader_id, group_name FROM events",
                      "SELECT status, hostname, arch, command, started_at FROM recordings",
                      "SELECT event, time_ns, sum(value) FROM counts WHERE value GROUP BY 1, 2"):
            assert copy.rows(query) == original.rows(query)
        # perf misreads raw data in a pipe of the other byte order.
        if name != "stat" and (name, output) != ("perf-compressed", "-"):
            assert [int(tid) for tid, *_ in script("export.data", "tid", "-G")] \
                == original.column("SELECT tid FROM samples")
