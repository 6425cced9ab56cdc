"""No table or report joins two functions across a gap, and each tells of stacks that are not whole.

The pictures and the exports have their tests of gaps in their own files.
"""

import random
import shutil
from collections import Counter

import pytest

from craft import CONTEXT_USER
from harness import ROOT, Database, convert
from reports import ask, change, perfq
from scenes import program, recording
from stacks import GAP, MS, Stacks, write_gaps, write_usual

EITHER_WAY = pytest.mark.parametrize("way", [[], ["--cpu", "0-99"]], ids=["stored", "summed"])


def record(path="perf.data"):
    """A sample at a function's first instruction is taken before that has made its frame."""
    app, data = program(), recording()
    app.start(data, 1, 7)
    for time, (skips, stack) in enumerate(
            [(True, "work main")] * 20 + [(False, "work descend main")] * 70
            + [(True, "work descend work descend main")] * 10, 2):
        chain = app.chain(*stack.split())
        chain[0] = app.entry["work"] if skips else chain[0]
        data.sample(time, 7, chain[0], callchain=[CONTEXT_USER, *chain, 0], period=1, cpu=skips)
    return data.write(path)


def test_calls_leave_gaps_out_and_totals_do_not():
    db = convert(record())
    assert sorted(db.rows("SELECT caller, callee, samples FROM calls")) == [
        ("descend", "work", 80), ("main", "descend", 80), ("work", "descend", 10)]
    assert sorted(db.rows("SELECT name, missing, samples FROM call_gaps"
                          " JOIN functions f ON f.id = function_id")) == [
        ("descend", "callee", 10), ("main", "callee", 20), ("work", "caller", 30)]
    assert dict(db.rows("SELECT function, total_samples FROM profile")) == {
        "work": 100, "descend": 80, "main": 100}
    assert dict(db.rows("SELECT status, samples FROM stack_statuses")) == {
        "complete": 70, "gap": 30}


def test_an_upgraded_database_takes_gaps_and_shares_their_nodes():
    db = Database(shutil.copyfile(ROOT / "tests/golden/v1.db", "perf.db"))
    convert(record(), "--append")
    nodes = db.rows("SELECT * FROM stack_nodes")
    assert db.rows("SELECT function, depth FROM stack_frames WHERE gap") == [("work", 0)] * 2
    assert db.value("SELECT count(*) FROM stack_nodes WHERE gap IS NOT 0") == 2
    change("UPDATE recordings SET fingerprint = id")
    convert(record(), "--append")
    assert db.rows("SELECT * FROM stack_nodes") == nodes
    assert db.value("SELECT sum(samples) FROM call_gaps WHERE missing = 'caller'") == 60


@EITHER_WAY
def test_callers_and_callees_have_a_row_for_the_gap(way):
    convert(record())
    assert ask("caller percent", "callers", "work", *way) == [("descend", 80), ("[gap]", 30)]
    assert ask("callee percent", "callees", "main", *way) == [("descend", 80), ("[gap]", 20)]
    assert ask("callee_id module", "callees", "main", *way)[1] == (None, None)
    assert ask("function total_samples", "top", *way) == [
        ("work", 100), ("main", 100), ("descend", 80)]
    assert ask("self_samples", "top", "--under", "main", "-n", 1, *way) == [100]
    assert sorted(ask("function", "diff", "perf.db", "perf.db", *way)) == [
        "descend", "main", "work"]


def test_random_gaps_against_a_plain_count():
    rng, paths, pairs = random.Random(1), Counter(), Counter()
    with Stacks("perf.db") as db:
        for period in range(1, 300):
            stack = [step for name in rng.choices("abc", k=rng.randrange(1, 7))
                     for step in [GAP] * (rng.random() < 0.3) + [name]]
            db.sample(stack, [0], period=period)
            names = ["[gap]" if step is GAP else step for step in stack]
            paths.update({tuple(names[:end + 1]): period for end in range(len(names))})
            pairs.update(dict.fromkeys(zip(names, names[1:]), period))
    path, found = (), {}
    for depth, name, period in ask("depth function total_period", "tree", "--min-percent", 0):
        path = (*path[:depth], name)
        found[path] = period
    assert found == paths
    assert dict(ask("caller period", "callers", "a", "--cpu", 0)) == {
        outer: period for (outer, inner), period in pairs.items() if inner == "a"}
    assert dict(ask("callee period", "callees", "a", "--cpu", 0)) == {
        inner: period for (outer, inner), period in pairs.items() if outer == "a"}


def test_a_function_can_be_called_gap():
    with Stacks("perf.db") as db:
        db.sample(["main", GAP, "leaf"], range(2))
        db.sample(["main", "[gap]", "leaf"], range(1))
    assert ask("function module", "tree") == [
        ("main", "app"), ("[gap]", None), ("leaf", "app"), ("[gap]", "app"), ("leaf", "app")]
    assert sorted(perfq("export", "--to", "folded").stdout.splitlines()) == [
        f"main;[gap];leaf {2 * MS}", rf"main;\x5bgap];leaf {MS}"]


@pytest.mark.parametrize("stack, caller, beyond", [
    (["main", GAP, "read"], "[gap]", "main"),
    (["main", GAP, "__lock", "read"], "[gap]", "main"),
    ([GAP, "read"], "[gap]", None),
    (["main", GAP, "load", "read"], "load", None),
    (["main", "read", GAP], "main", None)])
def test_offcpu_says_what_is_beyond_a_gap(stack, caller, beyond):
    with Stacks("perf.db") as db:
        db.wait([*stack, "k_sleep"], 0, 10)
    assert ask("function caller beyond_gap", "offcpu") == [("read", caller, beyond)]


def notices(*arguments):
    result = perfq(*arguments)
    assert "not whole" not in result.stdout
    return [line.removeprefix("perfq: ") for line in result.stderr.splitlines()
            if "not whole" in line]


@pytest.mark.parametrize("report", [
    "top", "callers work --format json", "callees main --format csv", "tree", "lines work",
    "threads --under descend", "top --cpu 0-1", "export --to folded", "flame"])
def test_reports_give_the_share_and_the_converters_remedy(report):
    message = convert(record()).value("SELECT message FROM problems WHERE kind = 'skipped_callers'")
    assert notices(*report.split()) == [
        f"30.0% of stacks are not whole: mostly they have a gap; {message.partition('; ')[2]}"]


@pytest.mark.parametrize("report", [
    "threads", "modules", "timeline", "top -q", "top --show-sql", "top --cpu 0"])
def test_other_reports_do_not(report):
    convert(record())
    assert notices(*report.split()) == []


def test_the_share_is_of_what_is_in_view():
    write_gaps("perf.db")
    write_usual("usual.db")
    gap = "of stacks are not whole: mostly they have a gap; use copies"
    assert notices("tree") == [f"40.0% {gap}"]
    assert notices("tree", "--under", "parse") == [f"40.0% {gap}"]
    assert notices("offcpu") == [f"25.0% {gap}"]
    assert notices("tree", "--event", "page-faults") == []
    assert notices("tree", "--tid", 101) == [
        "100.0% of stacks are not whole: mostly they are cut where the copy ends; copy more"]
    assert notices("diff", "usual.db", "perf.db", "--cpu", 0) == [
        f"40.0% {gap}".replace("stacks", "stacks in perf.db")]


@pytest.mark.parametrize("status, count, others, is_told", [
    ("no_binary", 10, 990, True), ("no_binary", 10, 1000, False), ("no_binary", 9, 10, False),
    ("no_binary", 1, 1, True), ("no_registers", 10, 0, False), (None, 10, 0, False)])
def test_only_a_material_share_of_faults_is_told(status, count, others, is_told):
    with Stacks("perf.db") as db:
        db.sample("main", range(others), status="complete")
        db.sample("leaf", range(count), status=status)
    assert ["the status no_binary" in line for line in notices("tree")] == [True] * is_told
