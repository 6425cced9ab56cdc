"""perfq diff over several runs, and the gate."""

import re
from pathlib import Path

import pytest

from craft import CALLCHAIN, PerfData
from harness import REC, convert, profile, run, workload
from reports import MS, ask, change, perfq
from scenes import program, recording


def run_of(waits=None, preempted=False, **counts):
    """Samples of 1 ms in each function, and then a wait of so many ms if those are recorded."""
    app, data, time = program(), recording(context_switch=waits is not None), MS
    app.start(data, time, 7)
    for name, count in counts.items():
        for _ in range(count):
            app.sample(data, time := time + MS, 7, name, "main", period=MS)
    if waits is not None:
        data.switch(time, 7, out=True, preempted=preempted)
        data.switch(time + waits * MS + 1, 7)
    return data


def side(name, *runs):
    """Each run is a PerfData, or the samples of work()."""
    paths = []
    for number, given in enumerate(runs):
        data = run_of(work=given) if isinstance(given, int) else given
        data.features[3] = data.string(f"{name}{number}")
        paths.append(data.write(f"{name}{number}.data"))
    convert(*paths, output=f"{name}.db")


def gate(limit=5, *options):
    """Why it failed, or "" if it passed."""
    result = perfq("diff", "a.db", "b.db", "--fail-above", limit, "-q", *options, status=None)
    assert result.returncode == bool(result.stderr)
    return result.stderr


def heading():
    return perfq("diff", "a.db", "b.db").stdout.splitlines()[0]


@pytest.mark.parametrize("before, after, limit, growth", [
    ([1000], [1300], 29, "30.0%"),
    ([1000], [1300], "30%", None),
    ([1000], [500], 0, None),
    ([100], [130], 5, None),
    ([200, 201], [200, 199, 201], 5, None),
    ([200, 201, 199], [230, 231], 5, "15.2%"),
    ([200, 201, 199], [230], 5, "15.0%"),
    ([150, 200, 250], [180, 230, 280], 5, None),
    ([200, 202, 198], [300, 310, 890], 5, "150.0%"),
], ids=["above", "at", "faster", "few samples", "more runs", "fewer runs", "one run", "spread",
        "erratic"])
def test_means_are_compared_in_the_light_of_their_spread(before, after, limit, growth):
    side("a", *before)
    side("b", *after)
    assert gate(limit) == gate(limit, "--pid", 7) == (
        f"perfq: cycles grew by {growth}, which is above --fail-above {limit};"
        " most of all in work\n" if growth else "")


@pytest.mark.parametrize("before, after, test", [
    ([100, 110, 120], [125, 135, 145], "Welch's t-test, p = 0.019"),  # t = 3.06 with 4 degrees
    ([100, 110, 120], [140], "within noise (Student's t-test, p = 0.061"),  # t = 2.60 with 2
])
def test_the_test_is_named(before, after, test):
    side("a", *before)
    side("b", *after)
    assert test in heading() and "(3 runs)" in heading()


def test_rows_have_the_mean_of_the_runs():
    side("a", 10, 20, 30)
    side("b", 19, 23)
    assert ask("function before_self_period self_change", "diff", "a.db", "b.db")[0] == (
        "work", 20 * MS, MS)


def test_growth_that_is_spread_over_functions_adds_up():
    side("a", run_of(work=500, descend=500))
    side("b", run_of(work=590, descend=590))
    assert "grew by 18.0%" in gate(10)


def test_time_that_moved_between_names_passes_unless_one_function_is_judged():
    side("a", run_of(work=900, descend=100))
    side("b", run_of(work=300, descend=700))
    assert gate() == ""
    assert "grew by 600.0%" in gate(5, "--under", "descend")


@pytest.mark.parametrize("clone", ["work.constprop.0", "work.part.0.isra.1", "work.cold",
                                   "work.llvm.1234", "work [clone .cold]"])
def test_a_clone_is_its_function(clone):
    side("a", run_of(work=30))
    side("b", run_of(work=10, descend=20))
    change("UPDATE functions SET name = ?, linkage_name = ? WHERE name = 'descend'", clone,
           re.sub(r" \[clone |]", "", clone), path="b.db")
    assert sorted(ask("function self_change total_change", "diff", "a.db", "b.db")) == [
        ("main", 0, 0), ("work", 0, 0)]


def cut(path):
    Path(path).write_bytes(run_of(work=100).pipe()[:-20])


def lossy(path):
    data = run_of(work=100)
    data.lost(500 * MS, 50)
    data.write(path)


def dropped(path):
    data = run_of(work=100)
    data.lost_samples(500 * MS, 10)
    data.write(path)


def throttled(path):
    data = run_of(work=100)
    data.throttle(20 * MS)
    data.throttle(40 * MS, on=False)
    data.write(path)


@pytest.mark.parametrize("name", "ab")
@pytest.mark.parametrize("spoil", [cut, lossy, dropped, throttled])
def test_what_is_not_whole_is_not_judged(spoil, name):
    for each in "ab":
        side(each, 100)
    spoil("bad.data")
    convert(f"{name}0.data", "bad.data", output=f"{name}.db")
    assert re.match(rf"perfq: cannot judge {name}.db, since \S*bad.data ", gate())


def test_a_run_with_no_samples_does_not_lower_the_mean():
    side("a", 100, 100)
    side("b", 130, 0)
    assert "b1.data has no samples of cycles" in gate()


@pytest.mark.parametrize("before, after, failure", [
    (0, 50, "a run took 49.5% longer"), (50, 50, ""), (50, 0, ""), (None, 50, ""), (0, 9, "")])
def test_waiting_is_compared_where_both_sides_recorded_it(before, after, failure):
    side("a", run_of(before, work=101))
    side("b", run_of(after, work=101))
    assert failure in gate() and bool(gate()) == bool(failure)


def test_a_sleep_is_not_hidden_by_fewer_idle_threads_and_a_busy_machine_is_no_regression():
    idle = run_of(0, work=100)
    idle.switch(MS, 7, tid=8, out=True)
    side("a", idle)
    side("b", run_of(50, work=100))
    assert "a run took 50.0% longer" in gate()
    side("b", run_of(50, preempted=True, work=100))
    assert gate() == ""


def test_the_cpu_is_judged_beside_a_first_event_that_is_not_time():
    for name, count in ("a", 100), ("b", 200):
        data = run_of(work=count)
        data.events.insert(0, data.event("faults", type=1, config=2))
        data.events.pop()
        data.sample(2 * MS, 7)
        side(name, data)
    assert heading().startswith("faults") and "cycles grew by 100.0%" in gate()
    assert "cycles grew by 100.0%" in gate(5, "--pid", 7)
    assert gate(5, "--event", "faults") == ""


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("left_out, has", [("exclude_kernel", "user space"),
                                           ("exclude_user", "the kernel")])
def test_different_modes_are_not_compared(left_out, has, order):
    data = PerfData(order)
    data.event("cycles", **{left_out: 1})
    data.sample(1)
    side("a", 10)
    side("b", data)
    assert f"b0.data has only {has}, and " in gate()


@pytest.mark.parametrize("options, script, flaw", [
    ("", "$0 30; kill -ABRT $$", "ended with exit status 134"),
    ("--duration 50ms", "exec $0 5000", "was stopped before any command ended"),
    ("--switch-output=0.1s", "$0 250", "the part after it is missing")])
def test_a_run_that_ended_early_is_not_judged(options, script, flaw):
    profile("--", workload("spin.c"), 100, output="a.db")
    run(REC, "-o", "b.rec", *options.split(), "sh", "-c", f"ulimit -c 0; {script}",
        workload("spin.c"), status=None)
    convert(min(Path().glob("b.rec*")), output="b.db")
    assert flaw in gate()


def test_waits_take_the_place_of_samples():
    side("a", run_of(20, work=10))
    side("b", run_of(30, work=10))
    assert "off-CPU grew by 50.0%" in gate(5, "--off-cpu")


def test_the_same_event_in_other_modes_is_not_added():
    data = run_of(work=10)
    user = data.event("cycles:u", CALLCHAIN, exclude_kernel=1)
    program().sample(data, 50 * MS, 7, "descend", "main", event=user, period=MS)
    db = convert(data.write())
    assert ask("function self_period", "top", "-n", 1) == [("work", 10 * MS)]
    assert set(ask("event_period", "top")) == {10 * MS}
    assert ask("function", "top", "-n", 1, "-e", "cycles:u") == ["descend"]
    assert db.column("SELECT name FROM events WHERE id IN main_events") == ["cycles"]
