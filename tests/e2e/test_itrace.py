"""What all decoders of hardware traces share, shown on crafted traces of Arm SPE."""

import struct
from pathlib import Path

import blocks
import craft
import pytest
import specimens
from craft_spe import (CODE, COLLISION, PARTIAL, PID, TRUNCATED, SpeData, load, record, specimen)
from harness import PERF2SQL, PERFQ, RECFILE, convert, need, run

TABLES = ["samples", "memory_accesses", "branches", "spe_records", "losses", "threads", "profile"]


def problems(db):
    """But for those of the crafted programs, which have no files."""
    return db.rows("SELECT kind, subject, count FROM problems WHERE kind NOT IN"
                   " ('unnamed', 'debug_info_missing', 'unused_record') ORDER BY 1, 2")


def times(db):
    return db.column("SELECT time_ns FROM samples ORDER BY id")


def contents(db):
    return [db.rows(f"SELECT * FROM {table}") for table in TABLES]


def with_samples():
    data = specimen()
    data.sample(250, pid=PID, ip=CODE, event=data.event("cycles"))
    return data


# When a trace is decoded

def test_a_trace_alone_is_decoded_unasked():
    db = convert(specimen().write())
    assert db.rows("SELECT id, name, samples, period, decoded_from FROM events") == [
        (1, "arm_spe_0/ts_enable=1/", 0, None, None), (2, "instructions", 6, 6 * 4096, 1)]
    assert db.column("SELECT * FROM main_events") == [2]
    assert problems(db) == []
    assert "instructions" in run(PERFQ).stdout


def test_beside_samples_it_is_decoded_only_when_asked():
    data = with_samples()
    db = convert(data.write())
    size = sum(len(r) - 48 for r in data.records if r[0] == 71)
    assert (times(db), problems(db)) == ([250], [("aux_trace", None, size)])
    assert "(Arm SPE), which are not decoded; to decode them, add --itrace" in db.messages

    db = convert("--itrace", "perf.data")
    assert (times(db), problems(db)) == ([100, 200, 250, 300, 400, 450, 500], [])
    assert db.column("SELECT name FROM events WHERE id IN main_events") == ["instructions"]
    assert run(PERFQ, "top").stdout == run(PERFQ, "top", "-e", "instructions").stdout
    assert run(PERFQ, "top").stdout != run(PERFQ, "top", "-e", "cycles").stdout


def test_a_decoded_event_never_takes_a_recorded_ones_name():
    data = specimen()
    data.sample(250, pid=PID, ip=CODE, event=data.event("instructions:u", config=1))
    assert convert("--itrace", data.write()).rows(
        "SELECT label, samples FROM event_labels JOIN events ON id = event_id WHERE samples") == [
            ("instructions", 1), ("decoded-instructions", 6)]


@pytest.mark.parametrize("kind, name", [(2, "Intel BTS"), (3, "CoreSight"), (77, "an unknown")])
def test_other_tracers_are_only_carried(kind, name):
    data = craft.PerfData()
    data.event("tracer", type=9)
    data.auxtrace_info(kind, [9, 9 << 32])
    data.auxtrace(bytes(40))
    db = convert("--itrace", data.write())
    assert problems(db) == [("aux_trace", None, 40)]
    assert f"({name}" in db.messages and "no decoder for that kind" in db.messages


def test_asking_for_what_is_not_there():
    data = craft.PerfData()
    data.event()
    data.sample(1)
    assert "the recording has no hardware trace" in convert("--itrace", data.write()).messages
    db = convert("--itrace=icr", specimen().write())
    assert "Arm SPE has nothing for --itrace's c, r; its letters are i, b, M" in db.messages
    assert len(times(db)) == 6
    db = convert("--itrace=c", "perf.data")
    assert [kind for kind, *_ in problems(db)] == ["aux_trace", "nothing_to_decode"]
    assert "period has no effect" in convert("--itrace=i10us", "perf.data").messages


@pytest.mark.parametrize("letters, complaint", [
    ("ix", "the letter 'x'"), ("i10m0", "'m' takes no number"), ("g0", "from 1 to 1024"),
    ("i99999999999999999999", "too long"), ("i9999999999999ms", "too long")])
def test_bad_letters(letters, complaint):
    message = run(PERF2SQL, f"--itrace={letters}", status=2).stderr
    assert complaint in message
    assert ("i[N[i|t|ms|us|ns]], b, c, r, M, f, m, t, a, g[N] and e" in message) == ("x" in letters)


def test_letters_as_a_word_of_their_own_never_hide_an_input():
    specimen().write()
    query = "SELECT name FROM events WHERE decoded_from"
    assert convert("--itrace", "Mbg16e").column(query) == ["memory", "branch"]
    Path("perf.data").rename("Mb")
    assert convert("--itrace", "Mb").column(query) == ["instructions"]


def test_the_version_lists_the_decoders():
    lines = run(PERF2SQL, "--version").stdout.splitlines()
    assert lines[1] in ("decodes Intel PT", "does not decode Intel PT: built without libipt")
    assert lines[2:] == ["decodes Arm SPE"]


def test_appending_with_the_option_decodes_a_recording_that_is_there():
    with_samples().write()
    convert("perf.data", "--label", "run=1")
    db = convert("--append", "--itrace", "perf.data")
    assert (len(times(db)), problems(db)) == (7, [])
    assert db.column("SELECT id FROM recordings JOIN labels ON id = recording_id") == [1]
    assert "not added again" in convert("--append", "perf.data").messages
    assert "--drop" in convert("--append", "--itrace=M", "perf.data").messages
    assert len(times(db)) == 7
    assert convert("--drop", "1").value("SELECT count(*) FROM spe_records") == 0


# The cursor

def test_a_record_can_straddle_padded_reads():
    whole = b"".join(load(100 + i, addr=0x7000 + i) for i in range(40))
    data = SpeData()
    for start in range(0, len(whole), 13):
        data.trace(whole[start:start + 13])
    db = convert(data.write())
    assert db.rows("SELECT time_ns, addr FROM samples") == [
        (100 + i, 0x7000 + i) for i in range(40)]
    assert problems(db) == []


@pytest.mark.parametrize("flag", [TRUNCATED, PARTIAL])
def test_no_record_spans_a_stop_of_the_pmu(flag):
    first, second = record(100) + record(200)[:12], record(300)
    data = SpeData()
    data.aux(250, 0, len(first), flag)
    data.trace(first, second)
    db = convert(data.write())
    assert times(db) == [100, 300]
    assert [kind for kind, *_ in problems(db)] == ["lost_trace"]


def test_no_record_spans_missing_bytes():
    data = SpeData()
    data.trace(record(100), record(200)[:14], announced=250)
    data.trace(record(300)[7:], record(400), skip=1000)
    db = convert(data.write())
    assert times(db) == [100, 400]
    assert db.rows("SELECT kind, event_id, time_ns, cpu, count, bytes FROM losses") == [
        ("trace_missing", 1, 250, 0, 1, 1000)]


@pytest.mark.parametrize("stored", [[record(100)], []], ids=["some", "none"])
def test_trace_that_was_announced_after_the_last_read_is_missing(stored):
    data = SpeData()
    if stored:
        data.trace(*stored, bytes(-len(stored[0]) % 8), announced=120)
    data.aux(130, data.offsets.get(0, 0), 4096, 0, pid=PID)
    assert convert(data.write()).rows("SELECT kind, cpu, bytes FROM losses") == [
        ("trace_missing", 0, 4096)]


def test_what_a_snapshot_repeats_is_taken_once():
    stream = b"".join(record(time) for time in range(100, 110))
    data = SpeData()
    data.trace(stream[:6 * len(record(0))])
    data.trace(stream[50:], skip=-100)
    assert times(convert(data.write())) == list(range(100, 110))


@pytest.mark.parametrize("timed", [True, False], ids=["timed", "untimed"])
def test_snapshots_of_a_container(timed):
    def snapshot(offset, read, time):
        flags, stamp = 2 | 4, time if timed else None  # A snapshot, after overwritten trace.
        head = struct.pack("<IiiIQQQ", 0, -1, PID, flags, offset, read, 0)
        return blocks.Block(8, head, (record(stamp) * 2)[5:])

    data = SpeData()
    data.mmap(150, PID, CODE, 0x1000, "/bin/later")
    first, second = snapshot(4000, 120, 100), snapshot(9000, 220, 200)
    Path("perf.rec").write_bytes(blocks.join(specimens.container(data, first, second)))
    db = convert("perf.rec")
    assert db.rows("SELECT time_ns, module FROM samples") == [
        (100 if timed else None, "app"), (200 if timed else None, "later")]
    assert db.rows("SELECT kind, time_ns, cpu, bytes FROM losses") == [
        ("trace_overwritten", 120, None, 4000),
        ("trace_overwritten", 220, None, 5000 - len(first.body))]
    assert "hardware trace" not in db.messages
    losses = db.rows("SELECT kind, bytes FROM losses")
    run(RECFILE, "convert", "--to", "perf", "perf.rec", "-o", "back.data")
    assert convert("back.data").rows("SELECT kind, bytes FROM losses") == losses


def test_losses_of_trace_need_no_decoding_and_are_no_holes():
    data = with_samples()
    data.switch(700, PID, out=True)
    for time, flags in [(710, TRUNCATED), (720, PARTIAL | COLLISION), (730, 2)]:
        data.aux(time, 0, 0, flags, pid=PID)
    data.switch(800, PID)
    db = convert(data.write())
    assert db.rows("SELECT kind, time_ns, cpu, count FROM losses") == [
        ("trace_truncated", 710, 0, 1), ("trace_partial", 720, 0, 1),
        ("trace_collision", 720, 0, 1)]
    assert db.rows("SELECT start_ns, duration_ns FROM off_cpu") == [(700, 100)]
    assert [kind for kind, *_ in problems(db)] == ["aux_trace"] + 3 * ["lost_trace"]
    summary = run(PERFQ)
    assert "1 gap where the AUX ring was full" in summary.stdout + summary.stderr
    assert "records lost" not in run(PERFQ, "flame", "-o", "-").stdout


def test_the_gate_does_not_judge_a_trace_with_gaps():
    data = specimen()
    convert(data.write(), output="whole.db")
    data.aux(700, 0, 0, TRUNCATED)
    convert(data.write(), output="cut.db")
    refusal = run(PERFQ, "diff", "whole.db", "cut.db", "--fail-above", "5", status=None)
    assert refusal.returncode and "has a problem: the hardware trace has 1 gap" in refusal.stderr


# The merge

def test_samples_have_the_thread_and_the_mappings_of_their_instant():
    data = SpeData(ticks=(1, 4, 1000))
    data.fork(4, 9, PID)
    data.switch(1200, PID, out=True, other=(9, 9))
    data.mmap(1400, 9, CODE, 0x1000, "/bin/later")
    data.switch(1600, PID, other=(9, 9), cpu=1)
    data.comm(1800, 9, "next", exec=True)
    data.trace(*(record(tick) for tick in (99, 100, 199, 200, 400)))
    data.trace(record(150, level=1, pc=2**64 - 4096), record(350), cpu=1)
    assert convert(data.write()).rows("SELECT time_ns, cpu, tid, comm, module FROM samples") == [
        (1198, 0, PID, "app", "app"), (1200, 0, 9, "app", "app"), (1300, 1, None, None, None),
        (1398, 0, 9, "app", "app"), (1400, 0, 9, "app", "later"), (1700, 1, PID, "app", "app"),
        (1800, 0, 9, "next", None)]


def test_where_switches_may_be_lost_the_thread_is_unknown():
    data = SpeData()
    data.trace(record(100), record(300), record(450), record(600), announced=200)
    data.lost(400, 5)
    data.switch(500, PID)
    assert convert(data.write()).column("SELECT tid FROM samples") == [PID, None, None, PID]


def midway(data):
    data.mark("start_ns", value=150)
    data.mark("midway", value=1)


def hole(data):
    data.mark("gap_begin", 150)
    data.mark("gap_end", 250)


@pytest.mark.parametrize("spoil, killed, kept", [
    (midway, False, [200, 300]), (hole, False, [100, 300]), (None, True, [100, 200]),
    (None, False, [100, 200, 300])])
def test_trace_without_known_mappings_is_left_out(spoil, killed, kept):
    data = SpeData()
    if spoil:
        spoil(data)
    data.trace(record(100), record(200), record(300), announced=260)
    db = convert(data.write(killed=killed))
    assert times(db) == kept
    assert db.value("SELECT total(count) FROM problems WHERE kind = 'trace_without_mappings'") \
        == (3 - len(kept)) * len(record(0))


@pytest.mark.parametrize("cpu", [-1, 0], ids=["per thread", "per CPU"])
def test_without_timestamps_a_stretch_has_the_mappings_of_its_announcement(cpu):
    data, where = SpeData(config=0, enable_on_exec=1), {"cpu": cpu, "tid": PID}
    data.trace(record(None, pc=CODE + 4), announced=100, **where)
    data.mmap(150, PID, CODE, 0x1000, "/bin/later")
    data.trace(record(None, pc=CODE + 8), announced=200, **where)
    data.comm(250, PID, "next", exec=True)
    data.mmap(260, PID, CODE, 0x1000, "/bin/next")
    data.trace(record(None, pc=CODE + 12), announced=300, **where)
    data.trace(record(None, pc=CODE + 16), announced=400, **where)
    db = convert(data.write())
    assert db.rows(f"SELECT time_ns, ip - {CODE}, tid, module FROM samples") == [
        (None, 4, PID, "app"), (None, 8, PID, "later"), (None, 16, PID, "next")]
    assert problems(db) == [("trace_without_mappings", None, len(record(None))),
                            ("untimed_trace", None, None)]


def test_a_lone_tracer_needs_neither_ids_nor_times():
    data = SpeData(sample_type=craft.IP | craft.TID, ids=[])
    data.trace(record(5), record(6), cpu=-1, tid=PID)
    assert convert(data.write()).rows("SELECT time_ns, cpu, comm, module FROM samples") == [
        (None, None, "app", "app")] * 2


def test_the_rows_depend_on_neither_the_format_nor_the_jobs():
    data = with_samples()
    data.event("stacks", craft.STACK_USER)  # Records then wait for the workers.
    for cpu in (0, 1):
        data.trace(*(load(1000 + i, addr=i, pc=CODE + 4 * i) for i in range(3000)), cpu=cpu,
                   announced=5000, flags=TRUNCATED)
    expected = contents(convert("--itrace=iM", "-j1", data.write()))
    assert len(expected[0]) == 1 + 6 + 4 + 4 * 3000
    run(RECFILE, "convert", "perf.data", "-o", "perf.rec", "--to", "rec")
    run(RECFILE, "convert", "perf.rec", "-o", "back.data", "--to", "perf")
    for arguments in (["-j4", "perf.data"], ["perf.rec"], ["back.data"],
                      [data.write("pipe.data", pipe=True)]):
        assert contents(convert("--itrace=iM", *arguments)) == expected


@pytest.mark.slow
def test_memory_does_not_grow_with_one_huge_read():
    need("time")

    def peak_kib(count):
        data = SpeData()
        data.trace((load(100) + bytes(32)) * count)
        data.write()
        return int(run("time", "-f%M", PERF2SQL, "-q", "-j1").stderr)

    small, large = peak_kib(200_000), peak_kib(800_000)
    assert large - small < 600_000 * 64 // 1024 // 4
