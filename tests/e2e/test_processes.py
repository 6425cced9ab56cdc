"""Processes, threads and time: who ran what, and when."""

import random
import resource
import sys
from pathlib import Path

import pytest

import craft
from craft import CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED, PerfData
from harness import PERF2SQL, ROOT, convert, need, need_recording, profile, run
from scenes import dump, program, recording

KERNEL_IP = 0xffffffff81000100


def test_an_orphan_keeps_the_mappings_of_its_parent():
    db = profile("--", "sh", "-c", f"{program().path} orphan | cat")
    ((process, count),) = db.rows("""
        SELECT t.process_id, count(*) FROM samples s JOIN threads t ON t.id = s.thread_id
         WHERE s.function = 'work' GROUP BY 1""")
    assert count > 20
    assert db.rows("""SELECT p.comm, q.comm FROM processes p JOIN processes q ON q.id = p.parent_id
                       WHERE p.id = ? AND p.pid != q.pid""", process) == [("lifecycle",) * 2]
    assert db.value("SELECT count(*) FROM mappings WHERE process_id = ? AND path = ?",
                    process, str(program().path)) == 1


def test_exec_splits_the_samples_of_one_pid():
    first, second = program("first"), program("other")
    assert first.address["first"] == second.address["other"]
    db = profile(first.path, "exec", second.path)
    a, b = db.rows("""
        SELECT s.function, p.id, p.parent_id, p.pid, min(s.time_ns) > p.start_ns,
               max(s.time_ns) < p.end_ns
          FROM samples s JOIN threads t ON t.id = s.thread_id JOIN processes p ON p.id = process_id
         WHERE s.function IN ('first', 'other') GROUP BY 1, 2 ORDER BY 2""")
    assert (a[0], *a[4:]) == ("first", 1, 1)
    assert (b[0], *b[2:]) == ("other", a[1], a[3], 1, 1)


def test_threads_have_their_exact_names_as_of_each_sample():
    db = profile(program().path, "names")
    assert db.column("SELECT comm FROM samples WHERE function = 'work'"
                     " GROUP BY 1 ORDER BY min(id)") \
        == ["a 1", "[x 0]", "p;q", "two\nlines", "bad\\xff", "before", "after"]
    assert db.value("SELECT comm FROM threads WHERE tid = pid ORDER BY id DESC LIMIT 1") == "after"


def test_a_recycled_pid_shares_nothing_with_its_last_holder():
    app, data = program(), recording()
    data.comm(1, 1, "init")
    data.fork(2, 7, 1)
    app.start(data, 3, 7, "old")
    app.sample(data, 4, 7, "work")
    data.exit(5, 7)
    data.fork(6, 7, 1)
    app.sample(data, 7, 7, "work")
    db = convert(data.write())
    assert db.rows("SELECT comm, function FROM samples") == [("old", "work"), ("init", None)]
    assert db.rows("SELECT comm, start_ns, end_ns FROM processes WHERE pid = 7") \
        == [("init", 2, 3), ("old", 3, 5), ("init", 6, None)]


def test_samples_just_after_an_exit_belong_to_that_thread_and_much_later_ones_do_not():
    app, data = program(), recording()
    app.start(data, 1, 7)
    data.exit(5, 7)
    app.sample(data, 6, 7, "work")
    app.sample(data, 5 * 10**9, 7, "work")
    db = convert(data.write())
    assert db.rows("SELECT thread_id, comm, function FROM samples") \
        == [(1, "app", "work"), (2, None, None)]


def test_unannounced_threads_are_kept_and_flagged():
    app, data = program(), recording()
    app.start(data, 1, 7)
    for tid in range(100, 300):
        app.sample(data, tid, 7, "work", tid=tid)
    data.sample(400, 0, KERNEL_IP)
    data.sample(401, -1, KERNEL_IP)
    db = convert(data.write())
    assert db.value("SELECT count(DISTINCT tid) FROM samples WHERE function = 'work'") == 200
    assert db.rows("SELECT pid, tid, comm FROM samples WHERE mode = 'kernel'") \
        == [(0, 0, "swapper"), (-1, -1, None)]
    assert db.value("SELECT count FROM problems WHERE kind = 'unannounced_thread'") == 200


def test_samples_on_the_way_into_an_exec_are_no_problem():
    """A PMU starts at a period of 1, so it samples the exec that turns it on."""
    data = recording()
    for time, pid in enumerate([7, 7, 7, 8], 1):
        data.sample(time, pid, KERNEL_IP)
    data.comm(9, 7, "app", exec=True)
    db = convert(data.write())
    assert db.value("SELECT count(*) FROM samples") == 4
    assert db.value("SELECT count FROM problems WHERE kind = 'unannounced_thread'") == 1


def test_any_bytes_become_valid_text_that_can_be_undone():
    data = recording()
    data.comm(1, 7, "éééééééé".encode()[:15], exec=True)
    data.mmap(2, 7, 0x1000, 0x1000, b"/a\xff\\x\x1b[2J")
    for time in range(3, 20):
        data.sample(time, 7, 0x1100)
    db = convert(data.write())
    assert db.rows("SELECT DISTINCT comm, module FROM samples") \
        == [("ééééééé\\xc3", "a\\xff\\x5cx\x1b[2J")]
    assert "\\x1b[2J" in db.messages and "\x1b" not in db.messages


def test_a_mapping_stored_rounds_after_its_sample_still_names_it():
    app, data = program(), recording()
    app.sample(data, 20, 7, "work", cpu=1)
    for time in range(30, 34):
        data.round()
        app.sample(data, time, 7, "main", cpu=1)
    app.start(data, 10, 7)
    db = convert(data.write())
    assert db.column("SELECT function FROM samples") == ["work"] + 4 * ["main"]


def test_a_shuffled_file_without_rounds_gives_the_same_rows_in_little_memory():
    app, data, rng = program(), recording(), random.Random(1)
    app.start(data, 1, 7)
    for i in range(20000):
        app.sample(data, 10 + i, 7, "work", "main", period=i)
    expected = convert(data.write(), output="sorted.db").rows("SELECT * FROM samples")
    for start in range(0, len(data.records), 200):
        data.records[start:start + 200] = rng.sample(window := data.records[start:start + 200],
                                                     len(window))
    run(PERF2SQL, data.write(), "-j1",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20)))
    assert convert("perf.data").rows("SELECT * FROM samples") == expected


def test_overlapping_mappings_keep_both_sides():
    app, data = program(), recording()
    work = app.address["work"]
    app.start(data, 1, 7)
    app.sample(data, 2, 7, "work")
    data.mmap(3, 7, work, 16, "/gone (deleted)")
    app.sample(data, 4, 7, "work")
    app.sample(data, 5, 7, "main")
    db = convert(data.write())
    assert db.rows("SELECT function, module FROM samples") \
        == [("work", "lifecycle"), (None, "gone"), ("main", "lifecycle")]
    rest = work + 16
    assert db.rows("SELECT address, size, file_offset, start_ns, end_ns, deleted"
                   " FROM mappings") == [
        (0x400000, 0x100000, 0, 1, 3, 0), (0x400000, work - 0x400000, 0, 3, None, 0),
        (work, 16, 0, 3, None, 1), (rest, 0x500000 - rest, rest - 0x400000, 3, None, 0)]


def test_anonymous_data_changes_only_the_names_that_it_covers():
    app, data = program(), recording()
    heap = dict(path="[heap]", prot=3, misc=craft.USER | 0x2000)
    app.start(data, 1, 7)
    for time, (address, size) in enumerate([(0x900000, 0x1000), (0x900000, 0x2000),
                                            (app.address["work"], 16)], 1):
        data.mmap(10 * time, 7, address, size, **heap)
        app.sample(data, 10 * time + 1, 7, "work")
    app.map(data, 40, 7)
    app.sample(data, 41, 7, "work")
    assert convert(data.write()).column("SELECT function FROM samples") \
        == ["work", "work", None, "work"]


def test_high_addresses_are_integers_and_the_documented_join_finds_them():
    addresses = [2**63 - 1, 2**63, 2**64 - 1]
    data = PerfData()
    data.event()
    data.mmap(1, 7, 2**63 - 4096, 4096, "/below")
    data.mmap(1, 7, 2**63, 4096, "/above")
    data.mmap(1, 7, 2**64 - 4096, 4096, "/top")
    for address in addresses:
        data.sample(2, 7, address, misc=craft.USER)
    db = convert(data.write())
    assert db.rows("SELECT typeof(ip), printf('%x', ip), module FROM samples") \
        == [("integer", f"{a:x}", m) for a, m in zip(addresses, ["below", "above", "top"])]
    query = (ROOT / "spec/schema.md").read_text().split("```sql")[1].split("```")[0]
    assert sorted(db.rows(query)) == [(1, "/below"), (2, "/above"), (3, "/top")]


@pytest.mark.parametrize("frequency, period", [(0, 1000), (1, None)])
def test_a_sample_without_a_period_has_the_fixed_one(frequency, period):
    data = PerfData()
    data.event(sample_type=craft.IP, freq=frequency)
    data.sample(1)
    db = convert(data.write())
    assert db.rows("SELECT period, time_ns, cpu, tid FROM samples") == [(period, None, None, None)]
    assert db.rows("SELECT self_samples, self_period, self_percent FROM profile") \
        == [(1, period, 100)]


def test_counts_and_periods_match_perf_for_each_event():
    need("perf")
    need_recording()
    run("perf", "record", "-N", "-B", "--no-bpf-event", "-o", "perf.data",
        "-e", "page-faults/freq=999/u", "-e", "cpu-clock:u", "--", program().path, "names")
    expected = {}
    for line in run("perf", "script", "-i", "perf.data", "-F", "event,period").stdout.splitlines():
        period, event = line.split()
        expected.setdefault(event[:-1], []).append(int(period))
    totals = sorted((name, len(periods), sum(periods)) for name, periods in expected.items())
    db = convert()
    assert len(totals) == 2
    for query in ("SELECT event, count(*), sum(period) FROM samples GROUP BY 1",
                  "SELECT event, sum(self_samples), sum(self_period) FROM profile GROUP BY 1",
                  "SELECT name, samples, period FROM events ORDER BY 1"):
        assert db.rows(query) == totals


def stacks(db):
    return [db.column("SELECT coalesce(function, module) FROM stack_frames WHERE stack_id = ?"
                      " ORDER BY depth", stack)
            for stack in db.column("SELECT stack_id FROM samples")]


def test_deferred_chains_join_their_samples_by_thread_and_cookie():
    app, data = program(), recording(defer_callchain=1)
    data.kernel_map()
    app.start(data, 1, 7)

    def sample(time, tid, cookie):
        data.sample(time, 7, KERNEL_IP, tid=tid,
                    callchain=[CONTEXT_KERNEL, KERNEL_IP, CONTEXT_USER_DEFERRED, cookie])

    sample(10, 7, 1)
    sample(11, 8, 1)
    sample(12, 7, 1)
    sample(13, 9, 5)
    data.deferred_callchain(14, 7, 1, app.chain("descend", "work_as"), tid=8)
    data.comm(15, 7, "renamed")
    data.deferred_callchain(16, 7, 1, app.chain("work", "main"))
    sample(17, 7, 2)
    data.deferred_callchain(18, 7, 2, app.chain("main"))
    db = convert(data.write())
    assert stacks(db) == [["[kernel]", *rest] for rest in (
        ["work", "main"], ["descend", "work_as"], ["work", "main"], [], ["main"])]
    assert db.rows("SELECT time_ns, comm FROM samples WHERE tid = 7") \
        == [(10, "app"), (12, "app"), (17, "renamed")]
    assert db.value("SELECT count FROM problems WHERE kind = 'deferred_chain_missing'") == 1


def test_the_ip_is_always_the_innermost_frame():
    app, data = program(), recording(precise_ip=2)
    data.kernel_map()
    app.start(data, 1, 7)
    work = app.address["work"]
    for ip, chain in [(KERNEL_IP, app.chain("work", "main")),
                      (work + 4, app.chain("work", "main")),
                      (work, app.chain("descend", "work", "main")),
                      (work, [])]:
        data.sample(2, 7, ip, callchain=[CONTEXT_USER, *chain, 0])
    assert stacks(convert(data.write())) \
        == [["[kernel]", "work", "main"], ["work", "main"], ["work", "main"], ["work"]]


def test_a_stack_larger_than_a_page_is_whole():
    app, data = program(), recording()
    app.start(data, 1, 7)
    for depth in (1300, 1400, 3000, 8000):
        app.sample(data, 2, 7, *depth * ["descend"], "main")
    db = convert(data.write())
    assert db.column("SELECT count(*) FROM stack_frames GROUP BY stack_id") \
        == [1301, 1401, 3001, 8001]
    assert len(dump("perf.db")["stack_ends"]) == 4


def test_chains_at_the_depth_limit_are_reported():
    db = profile("--call-graph", "fp", program().path, "deep")
    assert "cut at the limit on depth" in db.messages
    assert db.value("SELECT count FROM problems WHERE subject = 'max_stack'") > 20


def test_brief_processes_bring_a_warning_about_coverage():
    db = profile("-e", "cpu-clock", "-F", "499", program().path, "brief")
    assert "the samples cover only" in db.messages
    assert db.value("SELECT count(*) FROM problems WHERE kind = 'low_coverage'") == 1


@pytest.mark.parametrize("lost", [0, 900])
def test_lost_samples_are_not_blamed_on_brief_processes(lost):
    data = PerfData()
    data.event("cpu-clock", type=1, config=0, period=1000000)
    for pid in range(100, 1100):
        data.fork(pid * 1000000, pid, 7)
        data.exit(pid * 1000000 + 900000, pid)
    data.sample(2 * 10**9)
    data.lost(2 * 10**9, lost)
    assert ("the samples cover only" in convert(data.write()).messages) == (not lost)


def test_an_ordinary_profile_brings_no_warning():
    db = profile(program().path, "names")
    assert "warning" not in db.messages


def test_a_file_that_is_only_mapped_as_data_is_no_module():
    Path("table").write_bytes(bytes(4096))
    db = profile("-e", "page-faults:u", "-c", 1, "-d", sys.executable, "-Sc",
                 "import mmap; f = open('table', 'r+b'); mmap.mmap(f.fileno(), 0)[0]")
    assert db.rows("SELECT executable, module_id FROM mappings WHERE path LIKE '%/table'") \
        == [(0, None)]
    assert db.rows("SELECT name FROM modules WHERE name IN ('table', '[vvar]')") == []


def test_mappings_grow_with_the_sum_of_forks_and_mappings_and_every_sample_has_its_own():
    app, data, count = program(), recording(), 1000
    app.start(data, 1, 7)
    for i in range(count):
        data.mmap(2, 7, (1 << 32) + (i << 16), 4096, f"/lib{i}.so")
    for i in range(count):
        data.fork(10 * i + 10, 100 + i, 7)
        data.sample(10 * i + 11, 100 + i, (1 << 32) + (i << 16))
        data.mmap(10 * i + 12, 100 + i, 1 << 31, 1 << 32, "/over-them-all.so")
        data.exit(10 * i + 13, 100 + i, 7)
    db = convert(data.write())
    assert db.value("SELECT count(*) FROM mappings") < count * count / 10
    assert db.rows("SELECT module, m.path FROM samples s JOIN threads t ON t.id = thread_id"
                   " JOIN mappings m ON m.process_id = t.process_id AND s.ip = m.address"
                   " ORDER BY s.id") == [(f"lib{i}.so", f"/lib{i}.so") for i in range(count)]
