"""Cut and damaged recordings through the converter: only true rows, and no loss in silence."""

import functools
import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import blocks
import scenes
import specimens
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, PerfData
from harness import CPUS, PERF2SQL, REC, make, need_recording, run

FIRST_BLOCK_END = 72
SECTOR = 512
BATCH = 400


@dataclass
class Rows:
    """What a database says about one recording.

    `samples` maps what a sample stores to the names that were found for it: its thread's, its
    function, its line, and its frames as (function, module, gap).
    """

    status: str = ""
    has_message: bool = False
    samples: dict = field(default_factory=dict)
    mappings: set = field(default_factory=set)

    def times(self):
        return {sample[0] for sample in self.samples}


def read(database):
    """The Rows of each file, by name. Damage can make several recordings of one."""
    by_name, found = defaultdict(Rows), {}
    with closing(sqlite3.connect(database)) as db:
        for id, path, status in db.execute("SELECT id, path, status FROM recordings"):
            found[id] = by_name[Path(path).name]
            found[id].status = status
        stacks = defaultdict(tuple)
        for stack, *frame in db.execute("SELECT stack_id, function, module, gap FROM stack_frames"
                                        " WHERE NOT inlined ORDER BY stack_id, depth"):
            stacks[stack] += (tuple(frame),)
        for id, *stored, comm, function, line, stack in db.execute(
                "SELECT recording_id, time_ns, event, cpu, pid, tid, period, ip, comm, symbol,"
                " line, stack_id FROM samples"):
            found[id].samples[tuple(stored)] = (comm, function, line, stacks[stack])
        # A forked child has its parent's mappings, which a checkpoint restates as its own.
        for id, *mapping in db.execute(
                "WITH owners AS (SELECT id AS process_id, pid FROM processes UNION ALL"
                " SELECT parent.id, child.pid FROM processes child JOIN processes parent"
                " ON parent.id = child.parent_id AND parent.pid <> child.pid)"
                " SELECT recording_id, pid, path, address - file_offset"
                " FROM mappings JOIN owners USING (process_id)"):
            found[id].mappings.add(tuple(mapping))
        for id, in db.execute("SELECT recording_id FROM problems"
                              " WHERE kind IN ('truncated', 'damaged') AND message <> ''"):
            found[id].has_message = True
    return dict(by_name)


def convert_all(files):
    """Convert {name: bytes} in one run. Returns the Rows by name, and what was printed."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        messages = run(PERF2SQL, "-j1", *files, cwd=folder).stderr
        return read(Path(folder, "perf.db")), messages


def is_true(names, right):
    """Each is absent or right. Without its caller, a folded function reads "A or B"."""
    return all(name in (None, right_name) or right_name in str(name).split(" or ")
               for name, right_name in zip(names, right))


def is_true_stack(frames, right):
    """Without its mappings a stack ends early, and lacks frames, but only where it has a gap."""
    if not frames or not right:
        return not frames
    *names, gap = frames[0]
    return is_true(names, right[0]) and any(is_true_stack(frames[1:], right[1 + skipped:])
                                            for skipped in range(len(right) if gap else 1))


def check_true(rows, truth):
    assert rows.status != "complete" and rows.has_message
    assert rows.mappings <= truth.mappings
    for sample, (*names, frames) in rows.samples.items():
        *right, right_frames = truth.samples[sample]
        assert is_true(names, right), (sample, names, right)
        assert is_true_stack(frames, right_frames), (sample, frames, right_frames)


def flipped(data, bit):
    data = bytearray(data)
    data[bit // 8] ^= 1 << bit % 8
    return data


class Original:
    def __init__(self, data):
        self.data, self.blocks = data, blocks.split(data)
        self.truth = convert_all({"whole": data})[0]["whole"]
        assert self.truth.status == "complete"

    @functools.cache
    def times_in(self, start, end):
        """Of the samples that can be in the blocks that these bytes touch."""
        spans = [block.times() for block in self.blocks
                 if block.type == blocks.DATA and block.start < end and start < block.end]
        return {time for time in self.truth.times()
                if any(first <= time <= last for first, last in spans)}

    def check(self, rows, start, end):
        """Only true rows, and all the samples of the blocks outside these bytes."""
        check_true(rows, self.truth)
        assert self.truth.times() - rows.times() <= self.times_in(start, end)

    def try_each(self, places, damage, touched):
        """Each damaged file gets a UUID of its own, so that one run converts many."""
        def try_batch(batch):
            files = {str(place): damage(blocks.with_uuid(self.data, self.blocks, os.urandom(16)),
                                        place) for place in batch}
            found, messages = convert_all(files)
            assert "warning" in messages
            for place in batch:
                try:
                    self.check(found[str(place)], *touched(place))
                except (AssertionError, KeyError) as error:
                    raise AssertionError(f"at {place}: {error!r}") from error

        with ThreadPoolExecutor(CPUS) as pool:
            list(pool.map(try_batch, (places[i:i + BATCH] for i in range(0, len(places), BATCH))))


def reblocked(path, records_per_block):
    return run(make("check/reblock"), path, records_per_block, text=False).stdout


@pytest.fixture
def small():
    """Each block after the first changes what an address or a thread is called."""
    alpha, beta, data = scenes.program("alpha"), scenes.program("beta"), PerfData()
    data.event("cycles", CALLCHAIN)
    faults = data.event("faults", CALLCHAIN, config=2)
    alpha.start(data, 1, 7, "first")
    alpha.sample(data, 10, 7, "alpha", "main")
    beta.map(data, 20, 7)
    data.comm(21, 7, "second")
    beta.sample(data, 22, 7, "beta", "main", event=faults)
    beta.sample(data, 30, 7, "beta", "descend")
    ip = specimens.KERNEL + 0x110
    data.sample(31, 7, ip, callchain=[CONTEXT_KERNEL, ip, CONTEXT_USER, *beta.chain("main")])
    parts = blocks.split(reblocked(data.write(), 3))
    parts.insert(-5, blocks.attachment(0, blocks.KERNEL_SYMBOLS, "", b"ffffffff81000100 80 idle\n"))
    for block in parts:
        block.flags |= blocks.ZSTD if len(block.body) > 100 else 0
    original = Original(blocks.join(parts))
    assert [names[:2] for names in original.truth.samples.values()] == [
        ("first", "alpha"), ("second", "beta"), ("second", "beta"), ("second", "idle")]
    print(len(original.data), "bytes")
    return original


@pytest.mark.slow
def test_cut_at_every_byte(small):
    for size in range(FIRST_BLOCK_END):
        Path("cut").write_bytes(small.data[:size])
        assert "cut" in run(PERF2SQL, "cut", status=1).stderr and not Path("perf.db").exists()
    small.try_each(range(FIRST_BLOCK_END, len(small.data)), lambda data, size: data[:size],
                   lambda size: (size, len(small.data)))


@pytest.mark.slow
def test_flip_every_bit(small):
    small.try_each(range(8 * len(small.data)), flipped, lambda bit: (bit // 8, bit // 8 + 1))


def test_the_user_is_told_and_strict_refuses(small):
    for block in small.blocks[1:]:
        for word, data in (("truncated", small.data[:block.end - 1]),
                           ("damaged", flipped(small.data, 8 * block.start + 170))):
            Path("in").write_bytes(data)
            assert "warning" in run(PERF2SQL, "in").stderr
            assert word in run(PERF2SQL, "in", "--strict", status=1).stderr


def record_rivals(rounds):
    """Two programs that have different functions at one address, each executing the other."""
    need_recording()
    for name in ("alpha", "beta"):
        shutil.copy(scenes.program(name).path, name)
    run(REC, "-e", "cpu-clock:u", "-F", 2000, "sh", "-c",
        f"for i in $(seq {rounds}); do ./alpha exec ./beta; ./beta exec ./alpha; done")
    return Path("perf.rec")


@pytest.mark.slow
def test_one_damaged_block_of_a_long_recording_does_not_cost_the_rest():
    """As rec wrote it, and with its records spread over as many blocks as minutes would make."""
    path = record_rivals(15)
    for data in (path.read_bytes(), reblocked(path, 100)):
        original = Original(data)
        truth, parts = original.truth, original.blocks
        assert {"alpha", "beta"} <= {names[1] for names in truth.samples.values()}
        for index, block in list(enumerate(parts))[::1 + len(parts) // 40]:
            rows = convert_all({"in": flipped(data, 8 * block.end - 1)})[0]["in"]
            original.check(rows, block.start, block.end)
            # Names come back with the next checkpoint, if not before.
            later = [b.times()[0] for b in parts[index + 1:] if b.type == blocks.STATE]
            if block.type == blocks.DATA:
                later = [time for time in later if time >= block.times()[1]]
            if block.type != blocks.ATTACHMENT:
                back = 0 if block.type != blocks.DATA else later[0] if later else 2**64
                assert all(rows.samples[sample] == names for sample, names in truth.samples.items()
                           if sample[0] > back), (index, block.type)


@pytest.mark.parametrize("damage", [
    lambda sector, other: bytes(len(sector)), lambda sector, other: b"",
    lambda sector, other: 2 * sector, lambda sector, other: other],
    ids=["zeroed", "missing", "repeated", "foreign"])
@pytest.mark.slow
def test_whole_sectors(damage):
    """The foreign ones are those of a recording that differs only in its UUID."""
    original = Original(reblocked(record_rivals(2), 40))
    other = blocks.with_uuid(original.data, original.blocks, os.urandom(16))
    starts = {block.start + 32 for block in original.blocks[1:]}
    # A sector in the middle of a block can be the same in both. To repeat the last one only adds
    # bytes after the end.
    last = len(original.data) - 1
    sectors = sorted({start - start % SECTOR for start in starts} - {0, last - last % SECTOR})
    original.try_each(
        sectors,
        lambda data, at: (data[:at] + damage(data[at:at + SECTOR], other[at:at + SECTOR])
                          + data[at + SECTOR:]),
        lambda at: (at, at + SECTOR))


def test_a_stray_header_of_another_recording_costs_no_sample():
    original = Original(reblocked(record_rivals(2), 40))
    other = blocks.with_uuid(original.data, original.blocks, os.urandom(16))
    _, stray, *later = (block for block in original.blocks if block.type == blocks.HEADER)
    assert later
    data = original.data[:stray.start] + other[stray.start:stray.end] + original.data[stray.end:]
    rows = convert_all({"in": data})[0]["in"]
    check_true(rows, original.truth)
    assert rows.times() == original.truth.times()
