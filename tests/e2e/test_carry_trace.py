"""A hardware trace keeps its bytes in copies and exports, and damage costs only its own pieces."""

import json
import random
import re
from pathlib import Path

import blocks
import craft
import pytest
from harness import RECFILE, ROOT, need, run

REAL = ROOT.parent / "shared/perfdata/quipper/perf.data.intel_pt-4.14"
PIECE = 256 << 10
READS = [random.Random(size).randbytes(size) for size in (64, 2 * PIECE + 800, 4096)]


def crafted(order="<"):
    """CoreSight, which nothing decodes: two reads of CPU 1, and between them one of a thread."""
    data = craft.PerfData(order)
    data.event("cs_etm//", type=9)
    data.auxtrace_info(3, [1, 9 << 32 | 1, 0])
    data.auxtrace(READS[0], stream=1, cpu=1, reference=77)
    data.auxtrace(READS[1], stream=2, cpu=-1, tid=42)
    data.auxtrace(READS[2], offset=len(READS[0]), stream=1, cpu=1)
    return data.write()


def pieces(path):
    lines = map(json.loads, run(RECFILE, "dump", "--json", path).stdout.splitlines())
    return [(line["stream"], line["cpu"], line["tid"], int(line["offset"], 16),
             int(line["reference"], 16), bytes.fromhex(line["bytes"]))
            for line in lines if line["type"] == "AUXTRACE"]


def round_trip(path, piped=False):
    run(RECFILE, "convert", "--to", "rec", path, "-o", "perf.rec")
    run("sh", "-c", f"'{RECFILE}' convert --to perf perf.rec -o {'- >' * piped}back.data")


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_a_round_trip_keeps_every_read(order, piped):
    round_trip(crafted(order), piped)
    assert pieces("perf.data") == pieces("perf.rec") == pieces("back.data") == [
        (1, 1, -1, 0, 77, READS[0]),
        *((2, -1, 42, at, 0, READS[1][at:at + PIECE]) for at in range(0, 3 * PIECE, PIECE)),
        (1, 1, -1, len(READS[0]), 0, READS[2])]
    assert READS[1] in Path("back.data").read_bytes()
    for path in ("perf.rec", "back.data"):
        run(RECFILE, "verify", path)
        assert re.search(rf"CoreSight +{sum(map(len, READS))}\n  CPU 1 +4160\n  thread 42 +\d+\n",
                         run(RECFILE, "info", path).stdout)


@pytest.mark.parametrize("piped", [False, True])
def test_perf_finds_the_same_packets_after_a_round_trip(piped):
    need("perf")
    if not REAL.exists():
        pytest.skip(f"{REAL} is missing")

    def packets(command):
        return re.findall(r"^\.  [0-9a-f]{8}: .*", run("sh", "-c", command).stdout, re.M)

    round_trip(REAL, piped)
    before = packets(f"perf report -f -D -i '{REAL}'")
    assert len(before) > 80_000
    assert packets("cat back.data | perf report -D -i -" if piped else
                   "perf report -D -i back.data") == before


def test_a_perf_data_that_is_cut_in_a_read_keeps_what_is_there():
    data = Path(crafted()).read_bytes()
    Path("cut.data").write_bytes(data[:data.index(READS[1]) + 1000])
    assert [piece[-1] for piece in pieces("cut.data")] == [READS[0], READS[1][:1000]]
    assert "truncated" in run(RECFILE, "verify", "cut.data", status=1).stdout


def test_damage_and_a_cut_cost_only_their_pieces():
    round_trip(crafted())
    whole, data = pieces("perf.rec"), bytearray(Path("perf.rec").read_bytes())
    third = [block for block in blocks.split(bytes(data)) if block.type == blocks.TRACE][2]
    Path("cut.rec").write_bytes(data[:third.end - 1])
    data[third.end - 1] ^= 1
    Path("damaged.rec").write_bytes(data)
    assert pieces("cut.rec") == whole[:2]
    assert pieces("damaged.rec") == whole[:2] + whole[3:]
    assert "are damaged" in run(RECFILE, "verify", "damaged.rec", status=1).stdout
    run(RECFILE, "convert", "--to", "perf", "damaged.rec", "-o", "back.data")
    assert pieces("back.data") == whole[:2] + whole[3:]
