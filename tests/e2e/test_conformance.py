"""The second reader, on the conformance files and on what rec really writes.

libformat's reading of the same files is tested in tests/unit/libformat/conformance.c.
"""

import sys

import pytest

from harness import REC, RECFILE, ROOT, need_recording, run, workload

FOLDER = ROOT / "spec/conformance"


def second_reading(path):
    return run(sys.executable, FOLDER / "reader.py", path).stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.rec")))
@pytest.mark.slow
def test_the_second_reader_gives_the_dump(name):
    assert second_reading(FOLDER / f"{name}.rec") == (FOLDER / f"{name}.txt").read_text()


@pytest.mark.parametrize("call_graph", ["pruned", "fp", "dwarf,2048"])
def test_both_readers_find_the_same_samples_in_a_real_recording(call_graph):
    """A copy has what libformat read, in other blocks and against another dictionary."""
    need_recording()
    run(REC, "-e", "cpu-clock,page-faults", "--call-graph", call_graph, workload("split.c"), 500)
    run(RECFILE, "convert", "perf.rec", "-o", "copy.rec", "--to", "rec")
    original, copy = ([line for line in second_reading(path).splitlines()
                       if line.startswith("sample")] for path in ("perf.rec", "copy.rec"))
    assert {line.split()[1] for line in original} == {"0", "1"}
    assert original == copy
