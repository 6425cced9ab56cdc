"""perfq's wall time, its filters on spans and its report of them, on times that are known."""

import pytest
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, PerfData
from harness import convert
from reports import MS, START, ask, change, objects, perfq, usual
from scenes import program

KERNEL = 0xffffffff81000000
SYMBOLS = ["_text", "__schedule", "schedule", "do_nanosleep", "timer_interrupt", "_etext"]


@pytest.fixture
def database():
    """Two spans: 10 ms at work; then 2 ms at work, 80 ms asleep and 8 ms preempted."""
    app, data = program(), PerfData()
    data.event("cpu-clock", CALLCHAIN, type=1, config=0, context_switch=1)
    switches = data.event("context-switches", CALLCHAIN, type=1, config=3, period=1)
    data.kernel_map(KERNEL, 0x500)
    app.start(data, START, 7)

    def wait(start, end, kernel, user, preempted):
        chain = [KERNEL + 0x100 * SYMBOLS.index(name) + 8 for name in kernel]
        data.sample(START + start * MS, 7, chain[0], event=switches, misc=1, callchain=[
            CONTEXT_KERNEL, *chain, CONTEXT_USER, *app.chain(*user), 0])
        data.switch(START + start * MS, 7, out=True, preempted=preempted)
        data.switch(START + end * MS, 7)

    for ms in range(12):
        app.sample(data, START + ms * MS, 7, "work", "main", period=MS)
    wait(12, 92, ["__schedule", "schedule", "do_nanosleep"], ["descend", "main"], False)
    wait(92, 100, ["__schedule", "schedule", "timer_interrupt"], ["work", "main"], True)
    with open("kallsyms", "w") as file:
        file.writelines(f"{KERNEL + 0x100 * i:x} T {name}\n" for i, name in enumerate(SYMBOLS))
    db = convert(data.write(), "--kallsyms", "kallsyms")
    change("INSERT INTO spans (id, name, recording_id, pid, tid, start_ns, duration_ns, status,"
           " parent_id) VALUES (1, 'a..b', 1, 7, 7, ?1, 10e6, 'complete', NULL),"
           " (2, 'a..b', 1, 7, 7, ?1 + 10e6, 90e6, 'complete', NULL),"
           " (3, 'inner', 1, 7, 7, ?1 + 12e6, 80e6, 'complete', 2)", START)
    change("UPDATE sample_rows SET span_id = 1 + (time_ns >= ?)", START + 10 * MS)
    change("UPDATE off_cpu SET span_id = 3 - preempted")
    return db


def in_ms(rows):
    return [tuple(value / MS if isinstance(value, (int, float)) else value for value in row)
            for row in rows]


def test_a_wait_is_the_time_of_the_code_that_waited(database):
    columns = "function self_period total_period self_blocked_ns self_preempted_ns"
    assert in_ms(ask(columns, "top", "--wall")) == [
        ("descend", 80, 80, 80, 0), ("work", 20, 20, 0, 8), ("main", 0, 100, 0, 0),
        ("do_nanosleep", 0, 80, 0, 0)]
    assert in_ms(ask("function self_period", "top", "--off-cpu", "-n", 2)) == [
        ("descend", 80), ("work", 8)]


def test_every_report_with_stacks_weighs_wall_time(database):
    assert in_ms(ask("function total_period self_period", "tree", "--wall")) == [
        ("main", 100, 0), ("descend", 80, 0), ("do_nanosleep", 80, 0), ("[blocked]", 80, 80),
        ("work", 20, 12), ("[preempted]", 8, 8)]
    assert in_ms(ask("callee period", "callees", "main", "--wall")) == [("descend", 80),
                                                                        ("work", 20)]
    assert in_ms(ask("caller period", "callers", "work", "--off-cpu")) == [("main", 8)]
    assert ask("callee", "callees", "do_nanosleep", "--wall") == []
    assert ask("self_period", "lines", "descend", "--wall") == [80 * MS]
    assert ask("self_period", "modules", "--wall") == [100 * MS]
    assert in_ms(ask("period blocked_ns preempted_ns", "threads", "--wall")) == [(100, 80, 8)]
    assert in_ms(ask("period function", "timeline", "--wall", "--interval", "40ms")) == [
        (40, "descend"), (40, "descend"), (20, "descend")]
    assert perfq("export", "--to", "folded", "--wall").stdout.splitlines() == [
        f"main;descend;do_nanosleep;[blocked] {80 * MS}", f"main;work {12 * MS}",
        f"main;work;[preempted] {8 * MS}"]


def test_cycles_become_time_by_the_events_pace(database):
    change("UPDATE events SET ns_per_period = 0.25 WHERE name = 'cpu-clock'")
    assert ask("event_period", "top", "--wall", "-n", 1) == [(88 + 3) * MS]


@pytest.mark.parametrize("filters, ms", [
    (["--span", "a..b"], 100), (["--span", "inner"], 80), (["--slower-than", "10ms"], 90),
    (["--span", "a..b", "--slower-than", "9ms"], 100), (["--slower-than", "0"], 100),
    (["--span", "inner", "--span", "a..b", "--slower-than", "85ms"], 90)])
def test_a_span_has_all_that_lies_in_those_within_it(database, filters, ms):
    assert ask("period", "threads", "--wall", *filters) == [ms * MS]


def test_slower_calls_beside_the_rest(database):
    assert in_ms(ask("function before_self_period after_self_period", "diff", "--wall",
                     "--span", "a..b", "--slower-than", "50ms", "-n", 1)) == [
        ("descend", 0, 80)]
    assert "none of the calls took longer" in perfq("diff", "--slower-than", "1s", status=1).stderr


def test_percentiles_histogram_and_slowest(database):
    change("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)"
           " INSERT INTO spans (name, recording_id, start_ns, duration_ns, status, arg1)"
           " SELECT 'f', 1, 1, 1000 * i, 'complete', i FROM n")
    ask("count", "spans", "--span", "f")
    rows = objects("spans", "--span", "f", "-n", 2)
    assert [rows[0][name] for name in ("count", "p50_ns", "p90_ns", "p99_ns", "max_ns")] == [
        100, 50000, 90000, 99000, 100000]
    assert {row["from_ns"]: row["count"] for row in rows if row["section"] == "histogram"} == {
        1000: 1, 2000: 3, 5000: 5, 10000: 10, 20000: 30, 50000: 50, 100000: 1}
    assert [row["arguments"] for row in rows if row["section"] == "slowest"] == ["100", "99"]


@pytest.mark.parametrize("words, status, message", [
    (["top", "--span", "a.*"], 1, "has no span 'a.*'"), (["top", "--wall", "--off-cpu"], 2, "go"),
    (["top", "--wall", "-e", "context-switches"], 1, "a clock or of cycles"),
    (["spans", "--under", "main"], 2, "does not apply"), (["top", "--by", "file"], 2, "self or")])
def test_what_makes_no_sense_is_refused(database, words, status, message):
    assert message in perfq(*words, status=status).stderr


def test_a_recording_without_waits_or_spans_says_what_to_record():
    convert(usual())
    assert "rec --off-cpu" in perfq("top", "--wall", status=1).stderr
    assert "rec --trace" in perfq("top", "--slower-than", "1ms", status=1).stderr
