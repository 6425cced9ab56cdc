"""With many stacks, perfq reads them on another thread while it scans the samples."""

from collections import Counter

import pytest

from harness import convert
from reports import objects, perfq
from scenes import busy, execute

SUMMED = ["-e", "cycles", "--cpu", "0-99"]
COPIES = 8


@pytest.fixture
def samples():
    """Each is stored several times, so that the other thread has time to read."""
    made = busy("perf.data", 30_000)
    assert convert("perf.data").value("SELECT count(*) FROM stack_nodes") > 20_000
    columns = "recording_id, event_id, period, stack_id, time_ns, cpu, thread_id, function_id"
    execute(f"INSERT INTO sample_rows ({columns}) SELECT {columns} FROM sample_rows;" * 3)
    return [(period, stack) for event, period, stack in made if event == "cycles"]


@pytest.mark.parametrize("hidden", [None, "descend"])
def test_totals_are_exact(samples, hidden):
    totals = Counter()
    for period, stack in samples:
        totals.update(dict.fromkeys({*stack} - {hidden}, COPIES * period))
    execute("INSERT INTO modules (id, name, symbol_status) VALUES (99, 'lib', 'ok');"
            "UPDATE functions SET module_id = 99 WHERE name = 'descend'")
    rows = objects("top", *SUMMED, *["--hide", "lib"] * bool(hidden))
    assert {row["function"]: row["total_period"] for row in rows
            if row["function"] != "[hidden]"} == totals


def test_a_database_that_one_thread_must_read_gives_the_same(samples):
    questions = [["callers", "work"], ["lines", "work"], ["tree"], ["flame", "-o", "-"]]
    answers = [perfq(*words, *SUMMED).stdout for words in questions]
    execute("PRAGMA journal_mode = WAL")
    assert [perfq(*words, *SUMMED).stdout for words in questions] == answers
    assert "descend" in answers[0] and len(answers[-1]) > 100_000
