"""Intel PT, decoded from the traces that stepped.py makes of a single-stepped program."""

import dataclasses
import functools
import json
import os
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import stepped
from harness import (BUILD, PERF2SQL, PERFQ, RECFILE, ROOT, convert, need, run, run_make, workload,
                     x86_only)
from stepped import PSB, Tracing

pytestmark = x86_only
REAL = ROOT.parent / "shared/perfdata/quipper/perf.data.intel_pt-4.14"
TYPES = {"taken": "conditional", "jump": "unconditional", "jump*": "indirect", "call": "call",
         "call*": "indirect_call", "return": "return"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    if "decodes Intel PT" not in run(PERF2SQL, "--version").stdout or not stepped.libipt():
        pytest.skip("libipt is not installed")
    folder = tmp_path_factory.mktemp("flow")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return stepped.step(shutil.copy(stepped.flow(), folder / "flow"))


@functools.cache
def symbols(path):
    """Each function's offset and size."""
    lines = map(str.split, run("nm", "-S", path).stdout.splitlines())
    return {w[3]: (int(w[0], 16), int(w[1], 16)) for w in lines if len(w) == 4}


def own_map(program):
    return next(m for m in program.maps[None] if m.path.endswith("/flow"))


def extent(program, name):
    m = own_map(program)
    offset, size = symbols(m.path)[name]
    return m.start - m.offset + offset, m.start - m.offset + offset + size


@pytest.fixture(scope="module")
def program(whole):
    """From main() on, which leaves out the loader's two thirds."""
    first = [step.ip for step in whole.steps].index(extent(whole, "main")[0])
    return dataclasses.replace(whole, steps=whole.steps[first:], maps={
        None: [m for maps in whole.maps.values() for m in maps]})


def decode(letters, *more, path="perf.data"):
    return convert(path, f"--itrace={letters}", "--no-inline", "--no-lines", *more)


def path_of(db):
    return db.rows("SELECT tid, ip FROM samples WHERE event = 'instructions' ORDER BY id")


def true_path(program):
    return [(step.tid, step.ip) for step in program.steps]


def by_thread(path):
    return sorted(path, key=lambda item: item[0])


def branches_of(db):
    return db.rows("SELECT tid, from_ip, to_ip, type FROM branches b"
                   " JOIN samples s ON s.id = b.sample_id ORDER BY s.id")


def true_branches(program):
    return [(s.tid, s.ip, s.next, TYPES[s.kind]) for s in program.steps if s.kind in TYPES]


def problems_of(db):
    return {(kind, subject): count for kind, subject, count in db.rows(
        "SELECT kind, subject, count FROM problems WHERE kind GLOB '*trace*'")}


def statuses_of(db, name):
    return Counter(db.column("SELECT status FROM spans WHERE name = ?", name))


def matched(program, db):
    """Check that all that was decoded ran, in that order, and return those steps' indexes."""
    found, steps = [], iter(enumerate(true_path(program)))
    for item in path_of(db):
        found.append(next((index for index, true in steps if true == item), None))
    assert None not in found
    return found


def stacks_of(db):
    """For each instruction: the status, and each caller's module and address."""
    frames = defaultdict(list)
    for stack, *frame in db.rows("SELECT stack_id, module, address FROM stack_frames"
                                 " WHERE depth ORDER BY stack_id, depth"):
        frames[stack].append(tuple(frame))
    return [(status, frames[stack]) for stack, status in db.rows(
        "SELECT k.id, k.status FROM samples s JOIN stacks k ON k.id = s.stack_id"
        " WHERE event = 'instructions' ORDER BY s.id")]


def check_stacks(program, db, indexes):
    """Wherever leaf() begins, the stack must be the true one, or its innermost part. Returns how
    many frames each lacks."""
    def frame(address):
        m = program.map_of(address)
        return Path(m.path).name, address - m.start + m.offset

    leaf, lacking = extent(program, "leaf")[0], []
    truth = [stack if step.ip == leaf else None
             for step, stack in zip(program.steps, program.stacks())]
    for index, (status, frames) in zip(indexes, stacks_of(db), strict=True):
        if truth[index] is not None:
            assert frames == [frame(address) for address in truth[index][:len(frames)]]
            assert status != "complete" or len(frames) == len(truth[index])
            lacking.append(len(truth[index]) - len(frames))
    assert lacking
    return lacking


@pytest.fixture(scope="module")
def everything(whole, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    tracing = Tracing(whole, timing="cyc")
    return tracing, convert(tracing.write(folder / "perf.data"), "--itrace=i1ibc", "--no-inline",
                            "--no-lines", output=folder / "perf.db")


def test_every_instruction_and_branch_comes_back(whole, everything):
    tracing, db = everything
    assert path_of(db) == true_path(whole)
    assert branches_of(db) == true_branches(whole)
    assert not problems_of(db)
    assert db.value("SELECT count(*) FROM samples WHERE module = '[vdso]'")
    times = db.column("SELECT time_ns FROM samples WHERE event = 'instructions' ORDER BY id")
    assert max(abs(time - true) for time, true in zip(times, tracing.times)) < 1200
    assert "_dl_relocate_object" in run(PERFQ, "branches", "-i", db.path).stdout or \
        db.value("SELECT symbol_status FROM modules WHERE name GLOB 'ld-*'") == "stripped"


def test_stacks_are_those_that_the_stack_pointer_shows(whole, everything):
    _, db = everything
    lacking = check_stacks(whole, db, range(len(whole.steps)))
    # Only the forked child lacks any: it has two calls of leaf().
    assert len([count for count in lacking if count]) == 2
    assert db.rows("SELECT k.status, count(*) FROM samples s JOIN stacks k ON k.id = s.stack_id"
                   " WHERE event = 'instructions' AND function = 'leaf' AND s.pid = ?"
                   " GROUP BY 1", whole.steps[0].tid)[0][0] == "complete"
    assert max(len(frames) for _, frames in stacks_of(db)) == max(map(len, whole.stacks()))


def test_every_call_is_a_span(whole, everything):
    _, db = everything
    spans = iter(db.rows("SELECT tid, m.name, f.address FROM spans s JOIN functions f"
                         " ON f.id = function_id JOIN modules m ON m.id = f.module_id"
                         " WHERE status != 'unstarted' ORDER BY s.id"))
    # A retpoline calls the code just after it.
    calls = [s for s in whole.steps if s.pushed and not 0 <= s.next - s.pushed < 8]
    entries = {name: extent(whole, name)[0] for name in (
        "leaf", "recurse", "compare", "ping", "pong", "leap", "thrower", "handler", "worker")}
    # Between the calls lie the spans of tail calls.
    for call in calls:
        m = whole.map_of(call.next)
        wanted = (call.tid, Path(m.path).name, call.next - m.start + m.offset)
        assert wanted in spans or "plt" in wanted, wanted
    runs = Counter(step.ip for step in whole.steps)
    for name, entry in entries.items():
        assert statuses_of(db, name).total() == runs[entry], name


def test_spans_end_as_their_calls_did(everything):
    _, db = everything
    for name in ("leaf", "recurse", "compare", "hand_on", "catcher", "signals", "worker", "main"):
        assert set(statuses_of(db, name)) == {"complete"}, name
    assert statuses_of(db, "leap") == {"complete": 3, "unwound": 3}
    assert statuses_of(db, "thrower") == {"unwound": 2}
    assert statuses_of(db, "handler") == {"complete": 1, "unwound": 1}
    assert statuses_of(db, "coroutine") + statuses_of(db, "switch_stacks") == {
        "uncertain": 1, "unstarted": 1}
    assert (statuses_of(db, "ping") + statuses_of(db, "pong"))["tail_call"] == 61 - 8
    parents = dict(db.rows("SELECT p.name, count(*) FROM spans s JOIN spans p ON p.id = s.parent_id"
                           " WHERE s.name = 'leaf' GROUP BY 1"))
    assert parents.items() >= {"sort": 1, "hand_on": 1, "leap": 1, "catcher": 1, "thrower": 2,
                               "handler": 2, "signals": 1, "recurse": 81 + 200}.items()
    assert not db.value("SELECT count(*) FROM spans s JOIN spans p ON p.id = s.parent_id"
                        " WHERE s.id < p.id OR s.tid != p.tid OR s.start_ns < p.start_ns"
                        " OR s.start_ns + s.duration_ns > p.start_ns + p.duration_ns")
    assert not db.value("SELECT count(*) FROM samples s JOIN spans p ON p.id = s.span_id"
                        " WHERE s.function = 'leaf' AND p.name != 'leaf'")


def test_a_span_lasts_from_the_call_to_the_return(whole, everything):
    tracing, db = everything
    start, end = extent(whole, "worker")
    for tid, duration, off_cpu in db.rows(
            "SELECT tid, duration_ns, off_cpu_ns FROM spans WHERE name = 'worker'"):
        times = [time for step, time in zip(whole.steps, tracing.times)
                 if step.tid == tid and start <= step.ip < end]
        assert duration == pytest.approx(times[-1] - times[0], abs=100)
        assert 0 < off_cpu < duration
    report = run(PERFQ, "spans", "-i", db.path, "--format", "json").stdout
    assert {"name": "leaf", "count": statuses_of(db, "leaf").total()}.items() <= next(
        row for row in json.loads(report) if row["name"] == "leaf").items()


@pytest.mark.parametrize("options", [
    {"per_cpu": False}, {"timing": None}, {"timing": None, "per_cpu": False},
    {"compresses_returns": False, "timing": "tsc"}, {"defers_tips": True},
    {"psb_bytes": 1}, {"interrupt_every": 7, "psb_bytes": 100}, {"with_kernel": True},
], ids=str)
def test_each_way_of_tracing_gives_the_same_path(program, options):
    Tracing(program, **options).write(read_bytes=61)
    db = decode("i1ic")
    assert path_of(db) == true_path(program)
    assert set(problems_of(db)) <= {("untimed_trace", None), ("trace_without_code", "[kernel]")}
    assert statuses_of(db, "worker") == {"complete": 2}
    assert statuses_of(db, "leap") == {"complete": 3, "unwound": 3}


def test_code_is_found_although_its_timestamp_is_before_its_mapping(whole):
    Tracing(whole, timing="tsc", psb_bytes=1 << 20).write()
    db = decode("b")
    assert branches_of(db) == true_branches(whole)


@pytest.mark.parametrize("per_cpu", [True, False])
def test_perf_decodes_the_same(whole, per_cpu):
    need("perf")
    Tracing(whole, per_cpu=per_cpu).write()
    db = decode("i97ib")

    def perfs(letters, fields):
        lines = run("perf", "script", f"--itrace={letters}e", "-F", fields).stdout.splitlines()
        return [(int(w[0]), *(int(word, 16) for word in w[1:] if word != "=>"))
                for w in map(str.split, lines)]

    assert by_thread(path_of(db)) == by_thread(perfs("i97i", "tid,ip"))
    assert db.column("SELECT DISTINCT period FROM samples WHERE event = 'instructions'") == [97]
    # perf also has one wherever tracing begins or ends.
    assert by_thread(row[:3] for row in branches_of(db)) == by_thread(
        (tid, source, to) for tid, source, to in perfs("b", "tid,ip,addr") if source and to)


def test_samples_by_time_count_only_traced_time(program):
    tracing = Tracing(program, timing="cyc")
    tracing.write()
    db = decode("i1us")
    count, total = db.rows("SELECT count(*), sum(period) FROM samples")[0]
    assert count == pytest.approx(len(program.steps) / 1000, abs=2)
    assert len(program.steps) - 1100 < total <= len(program.steps)
    assert db.value("SELECT max(depth) FROM stack_frames") > 3
    assert decode("i1usg3").value("SELECT max(depth) FROM stack_frames") == 2


@pytest.mark.parametrize("names_direct_exits", [True, False])
def test_an_address_filter(program, names_direct_exits):
    only = extent(program, "recurse")
    Tracing(program, only=only, names_direct_exits=names_direct_exits,
            compresses_returns=False).write()
    db = decode("i1ic")
    assert path_of(db) == [item for item in true_path(program) if only[0] <= item[1] < only[1]]
    assert not problems_of(db)
    assert statuses_of(db, "recurse") == statuses_of(db, "leaf") == {"complete": 281}


@pytest.mark.parametrize("names_direct_exits", [True, False])
def test_a_tail_call_out_of_a_filter_leaves_nothing_open(program, names_direct_exits):
    Tracing(program, only=extent(program, "ping"), names_direct_exits=names_direct_exits,
            compresses_returns=False).write()
    assert decode("c").rows("SELECT name, status, count(*), count(parent_id) FROM spans"
                            " GROUP BY 1, 2") == [("ping", "tail_call", 31, 0)]


@pytest.mark.parametrize("psb_bytes", [1, 2048])
def test_an_overflow_is_a_gap(program, psb_bytes):
    entries = [i for i, step in enumerate(program.steps) if step.ip == extent(program, "leaf")[0]]
    first = entries[10]
    Tracing(program, overflows={first: 50}, psb_bytes=psb_bytes).write()
    db = decode("i1ic")
    before = len(path_of(db)) - len(program.steps[first + 50:])
    assert first - 20 < before <= first
    indexes = [*range(before), *range(first + 50, len(program.steps))]
    truth = true_path(program)
    assert path_of(db) == [truth[index] for index in indexes]
    assert problems_of(db) == {("trace_error", "overflow"): 1}
    assert check_stacks(program, db, indexes)[10] > 60
    assert statuses_of(db, "main") == {"uncertain": 1, "unstarted": 1}
    assert statuses_of(db, "recurse")["uncertain"] > 60 < statuses_of(db, "recurse")["unstarted"]


def rewritten(tracing, change):
    """With the first stream in the reads that `change` gives, each an offset and bytes."""
    data = tracing.begin_file(is_snapshot=change.__name__ == "snapshots")
    for number, (key, stream) in enumerate(tracing.streams.items()):
        for offset, trace in [(0, stream.bytes)] if number else change(bytes(stream.bytes)):
            tracing.add_trace(data, key, trace, offset)
    data.write()
    return decode("i1ic")


def psb_offsets(trace):
    return [at for at in range(len(trace)) if trace.startswith(PSB, at)]


def test_damaged_packets_lose_only_their_period(program):
    def damage(trace):
        at = trace.index(b"\x02\x23", psb_offsets(trace)[3]) + 2
        return [(0, trace[:at] + b"\x02\xff" + trace[at + 2:])]

    db = rewritten(Tracing(program, psb_bytes=200), damage)
    assert 0 < len(program.steps) - len(matched(program, db)) < 4000
    assert problems_of(db) == {("trace_error", "packets"): 1}
    assert statuses_of(db, "main") == {"uncertain": 1, "unstarted": 1}


@pytest.mark.parametrize("kept", [5, 20, 47, 48, 49, 50, 51])
def test_a_stream_that_is_cut_and_goes_on_later(program, kept):
    def cut(trace):
        psbs = psb_offsets(trace)
        return [(0, trace[:psbs[2] + kept]), (psbs[5] - 40, trace[psbs[5] - 40:])]

    db = rewritten(Tracing(program, psb_bytes=200), cut)
    assert 0 < len(program.steps) - len(matched(program, db)) < 12000
    assert {("lost_trace", "trace_missing"), ("trace_skipped", None)} <= set(problems_of(db))
    assert statuses_of(db, "main") == {"uncertain": 1, "unstarted": 1}


def test_a_thread_that_ran_in_another_cpus_gap_loses_its_stack(program):
    tracing = Tracing(program)
    second = list(tracing.streams.values())[1]
    psbs = psb_offsets(second.bytes)
    second.bytes[psbs[0] + 16:psbs[0] + 18] = b"\x02\xff"
    tracing.write()
    assert "uncertain" in statuses_of(decode("c"), "worker")


@pytest.mark.parametrize("timing", ["mtc", None])
def test_overlapping_snapshots_are_counted_once(program, timing):
    def snapshots(trace):
        # Without timestamps, the rounds of a loop cannot be told from a repeat.
        periods = trace.split(PSB)[1:]
        psbs = psb_offsets(trace)[next(i for i in range(len(periods)) if all(
            periods.count(period) == 1 for period in periods[i + 1:i + 7])):]
        ends = [psbs[4] + 43 - 8 * (not timing), psbs[6], psbs[6], len(trace)]
        starts = [0, psbs[1] - 3, psbs[4], psbs[5] - 17]
        return [(0, trace[start:end]) for start, end in zip(starts, ends)]

    first = program.steps[0].tid
    alone = dataclasses.replace(program, children={}, steps=[
        step for step in program.steps[:-1] if step.tid == first])
    db = rewritten(Tracing(alone, psb_bytes=200, per_cpu=False, timing=timing), snapshots)
    assert path_of(db) == true_path(alone)
    assert statuses_of(db, "main") == {"complete": 1}
    assert ("lost_trace", "trace_missing") not in problems_of(db)


@pytest.mark.parametrize("how", ["missing", "changed", "anonymous"])
def test_only_the_code_that_ran_is_followed(program, how):
    own = own_map(program)
    shutil.copy(workload("spin.c") if how == "changed" else own.path, "other")
    other = {"missing": own._replace(path="/nowhere/other"),
             "changed": own._replace(path=os.path.abspath("other")),
             "anonymous": own._replace(path="//anon", build_id=None)}[how]
    Tracing(dataclasses.replace(program, maps={
        None: [other if m == own else m for m in program.maps[None]]})).write()
    db = decode("i1ic")
    found = matched(program, db)
    elsewhere = [step for step in program.steps if not own.start <= step.ip < own.end]
    assert not [ip for _, ip in path_of(db) if own.start <= ip < own.end]
    assert len(found) > 0.9 * len(elsewhere)
    (subject,) = (name for kind, name in problems_of(db) if kind == "trace_without_code")
    assert subject == ("[jit]" if how == "anonymous" else "other")
    assert ("trace_error", "mismatch") not in problems_of(db)
    assert "the trace has gaps where it leads into " + subject in db.messages
    assert db.column("SELECT DISTINCT status FROM stacks k JOIN stack_frames ON stack_id = k.id"
                     " WHERE function GLOB 'qsort*'") == ["branches_cut"]


def test_without_a_build_id_a_file_is_followed_as_it_is_named(program):
    own = own_map(program)
    copy = own._replace(path=shutil.copy(own.path, os.getcwd()), build_id=None)
    Tracing(dataclasses.replace(program, maps={
        None: [copy if m == own else m for m in program.maps[None]]})).write()
    db = decode("i1i")
    assert path_of(db) == true_path(program)
    assert db.value("SELECT symbol_status FROM modules WHERE name = 'flow'") == "unverified"


def test_code_that_does_not_fit_is_an_error(program):
    own = own_map(program)
    image = bytearray(Path(own.path).read_bytes())
    offset, _ = symbols(own.path)["compare"]
    image[offset:offset + 2] = b"\xeb\xfe"  # An endless loop, under the same build id.
    Path("flow").write_bytes(image)
    Tracing(dataclasses.replace(program, maps={None: [
        m._replace(path=os.path.abspath("flow")) if m == own else m
        for m in program.maps[None]]})).write()
    db = decode("c")
    assert problems_of(db)["trace_error", "mismatch"]
    assert set(statuses_of(db, "compare")) == {"uncertain"}
    assert statuses_of(db, "worker") == {"complete": 2}


def test_rows_do_not_depend_on_the_format_or_on_jobs(program):
    Tracing(program).write(read_bytes=1000)
    run(RECFILE, "convert", "--to", "rec", "perf.data", "-o", "perf.rec")
    results = []
    for path, jobs in (("perf.data", 1), ("perf.data", 4), ("perf.rec", 2)):
        db = decode("i13ibc", "-j", jobs, path=path)
        results.append([db.rows(f"SELECT * FROM {table}")
                        for table in ("samples", "stack_frames", "branches", "spans")])
    assert results[0] == results[1] == results[2]
    assert all(results[0])


@pytest.mark.slow
def test_memory_does_not_grow_with_the_trace(program):
    first = program.steps[0].tid
    alone = dataclasses.replace(program, children={}, steps=[
        step for step in program.steps if step.tid == first])
    peaks, calls = [], []
    for repeats in (400, 4000):
        Tracing(alone, loop=alone.loop(20), repeats=repeats, timing="cyc").write()
        run(workload(ROOT / "tests/bench/measure.c"), "cost", PERF2SQL, "perf.data",
            "--itrace=i100ic")
        peaks.append(float(Path("cost").read_text().split()[3]))
        calls.append(int(run("sqlite3", "perf.db", "SELECT count(duration_ns) FROM spans").stdout))
    assert calls[1] - calls[0] == 3600 * 19 * 10
    assert peaks[1] - peaks[0] < 8 << 10


@pytest.mark.usefixtures("whole")
def test_a_real_trace_without_its_binaries():
    if not REAL.exists():
        pytest.skip(f"{REAL} is missing")
    db = decode("i1ibc", path=REAL)
    assert {kind for kind, _ in problems_of(db)} == {"trace_without_code"}
    assert {subject for _, subject in problems_of(db)} >= {"[kernel]", "ld-2.23.so", "libc-2.23.so"}
    assert db.column("SELECT DISTINCT event FROM samples") == ["cycles"]
    assert not db.value("SELECT count(*) FROM spans")


@pytest.mark.slow
def test_a_build_without_libipt_says_so(program):
    Tracing(program).write()
    # Only the list of decoders differs, so the other objects are borrowed.
    build = Path("build").resolve()
    for folder in ("gen", "obj"):
        shutil.copytree(BUILD / folder, build / folder)
    run_make(f"BUILD={build}", "IPT=0", build / "bin/perf2sql")
    assert "libipt" not in run("ldd", build / "bin/perf2sql").stdout
    assert "was built without libipt" in run(build / "bin/perf2sql", "--itrace", "perf.data").stderr
