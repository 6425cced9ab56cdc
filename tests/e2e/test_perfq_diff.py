"""perfq diff: what changed, and what is noise."""

import pytest

from harness import convert
from reports import ask, change, perfq
from scenes import program, recording


def write(path, app=None, **counts):
    """That many samples of period 10 in each function, called from main."""
    app, data = app or program(), recording()
    app.start(data, 1, 7)
    for name, count in counts.items():
        for _ in range(count):
            app.sample(data, len(data.records), 7, name, "main", period=10)
    return data.write(path)


@pytest.fixture
def recordings():
    """The second is of another build, so no module or function is shared."""
    return (write("before.data", work=400, descend=500, work_as=100),
            write("after.data", program("fresh"), fresh=200, descend=530, work_as=400))


COLUMNS = "function before_self_period after_self_period self_change_percent noise"
CHANGES = [("work", 4000, 0, -40, 0), ("work_as", 1000, 4000, 30, 0), ("fresh", 0, 2000, 20, 0),
           ("descend", 5000, 5300, 3, 1), ("main", 0, 0, 0, 1)]


@pytest.mark.parametrize("sides", ["", "perf.db.old perf.db", "perf.db.old", "--under main",
                                   "perf.db.old perf.db --pid 7"])
def test_two_databases(recordings, sides):
    for path in recordings:
        convert(path)
    assert ask(COLUMNS, "diff", *sides.split()) == CHANGES


@pytest.mark.parametrize("sides", ["v=1 v=2", "--label v=1 --label v=2", "v=1 v=2 --comm app"])
def test_two_labels(recordings, sides):
    for version, path in enumerate(recordings, 1):
        convert(path, "--append", "--label", f"v={version}")
    assert ask(COLUMNS, "diff", *sides.split()) == CHANGES


def test_by_total_and_the_table(recordings):
    for path in recordings:
        convert(path)
    assert ask("function total_change", "diff", "--by", "total")[2:] == [
        ("fresh", 2000), ("main", 1300), ("descend", 300)]
    lines = perfq("diff").stdout.splitlines()
    assert lines[0] == "cycles: 10,000 in perf.db.old, 11,300 in perf.db: +13.0%, within noise"
    assert lines[2].split() == "-40.0% 4,000 0 -40.0% 4,000 0 work".split()
    assert lines[5].split() == "~ +3.0% 5,000 5,300 ~ +3.0% 5,000 5,300 descend".split()


@pytest.mark.parametrize("by", ["self", "total"])
def test_self_and_total_each_have_their_mark(by):
    convert(write("before.data", work=10))
    convert(write("after.data", work=500))
    rows = perfq("diff", "--by", by).stdout.splitlines()
    assert "~ 0.0% 0 0 +4900.0% 100 5,000 main".split() in [row.split() for row in rows]


def test_an_overload_that_calls_another_is_not_counted_twice():
    for count in 10, 30:
        convert(write("perf.data", work=count))
        change("UPDATE functions SET name = 'add', linkage_name = '_Z3add' || name")
    assert ask("overload", "diff") == ask("linkage_name", "diff")
    assert ask("function linkage_name total_change", "diff") == [
        ("add", "_Z3addwork", 200), ("add", "_Z3addmain", 200)]


def test_a_renamed_program_still_matches(recordings):
    for path in recordings:
        convert(path)
    change("UPDATE modules SET name = 'app-2.0'")
    assert ask(COLUMNS, "diff") == CHANGES


def test_a_gate_does_not_pass_for_lack_of_samples():
    convert(write("before.data", work=10))
    assert "no perf.db.old" in perfq("diff", status=1).stderr
    convert(write("after.data"))
    assert "perf.db has no samples" in perfq("diff", "--fail-above", 5, status=1).stderr
    assert "no samples" in perfq("diff", "--pid", 99, status=1).stderr
