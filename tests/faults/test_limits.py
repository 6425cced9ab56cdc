"""Past each limit of spec/limits.md: a refusal that names it, in little memory and time.

Those of perf.data alone are in tests/e2e/test_perfdata.py, and those of names in test_symbols.py.
"""

import array
import os
import re
import struct
from pathlib import Path

import pytest
import zstandard

import blocks
import specimens
from blocks import DATA, DEFINITIONS, REQUIRED, ZSTD, Block, entry
from craft import CALLCHAIN, CONTEXT_USER, PerfData
from harness import PERF2SQL, REC, RECFILE, Database, run

pytestmark = pytest.mark.slow

MIB = 1 << 20
UUID = bytes(range(16))
HEADER = Block(blocks.HEADER, UUID + struct.pack("<HHI", 1, 1, 0))


def capped(*command, mib=100, seconds=5, status=1):
    """The caps are on memory that is written and on CPU time, so load does not move them."""
    if mib << 22 > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        pytest.skip(f"{mib} MiB is over a quarter of this machine's memory")
    slower = 5 if "COVERAGE" in os.environ else 1
    return run("prlimit", f"--data={mib * MIB}", f"--cpu={seconds * slower}", *command,
               status=status).stderr


def refusal(data, **caps):
    Path("in").write_bytes(data)
    message = capped(PERF2SQL, "-j1", "in", **caps)
    assert os.listdir() == ["in"]
    return message


def accepted(data, **caps):
    Path("in").write_bytes(data)
    capped(PERF2SQL, "-j1", "in", status=0, **caps)
    return Database("perf.db")


def start(*more):
    """A recording's first blocks, already sealed or not."""
    return blocks.MAGIC + b"".join(
        block if isinstance(block, bytes) else blocks.seal(block, sequence, UUID)
        for sequence, block in enumerate([HEADER, *more]))


def definitions(body):
    return Block(DEFINITIONS, bytes(len(body) // 16384), body, REQUIRED | ZSTD)


def event(index=0, attr_size=128, name=b"cycles"):
    attr = PerfData(attr_size=attr_size)
    return entry(1, struct.pack("<IIIdI", index, 0, 0, 0, attr_size) + attr.attr(attr.event())
                 + name + bytes(8))


def data_head(decoded_size, encoding=0):
    return struct.pack("<II", encoding, decoded_size) + bytes(48)


def counting(template, count, first=0):
    """Entries that differ in the u32 at byte 8 of `template`."""
    words = array.array("I", template) * count
    words[2::len(template) // 4] = array.array("I", range(first, first + count))
    return words.tobytes()


@pytest.mark.parametrize("block", [
    blocks.seal(Block(DATA, data_head(8)), 1, UUID, stored_size=64 * MIB + 1),
    blocks.seal(Block(DATA, data_head(8), bytes(8), ZSTD), 1, UUID, raw_size=64 * MIB + 1),
    Block(DATA, data_head(64 * MIB + 1, encoding=1), bytes(8192))],
    ids=["stored", "raw", "decoded"])
def test_block_size(block):
    assert f"limit of {64 * MIB} bytes" in refusal(start(block))


@pytest.mark.parametrize("make", [
    lambda: Block(DATA, data_head(64 * MIB), bytes(64 * MIB), ZSTD),
    lambda: Block(DATA, data_head(64 * MIB, encoding=1), bytes(8)),
    lambda: Block(DEFINITIONS, b"", bytes(64 * MIB), ZSTD)], ids=["zstd", "columns", "definitions"])
def test_expansion(make):
    assert "limit of 16384 times" in refusal(start(make()), mib=30)


def test_a_frame_larger_than_its_block_says_is_damage():
    lying = blocks.seal(Block(DATA, data_head(64), bytes(256 * MIB), ZSTD), 2, UUID, raw_size=64)
    db = accepted(start(definitions(event()), lying), mib=30)
    assert db.value("SELECT status FROM recordings") == "damaged"


def test_damaged_blocks_that_overlap():
    """Each claims the whole rest of the file, so checking all of them would take its square."""
    claims = [blocks.seal(Block(DATA, data_head(8)), 1, UUID, stored_size=MIB)] * 30000
    assert "too many damaged blocks overlap" in refusal(start(*claims))


def test_attr_size():
    assert "limit of 4096 bytes" in refusal(start(definitions(event(attr_size=4097))))
    db = accepted(start(definitions(event(attr_size=4096))))
    assert db.value("SELECT length(attr) FROM events") == 4096


def test_events():
    assert "more events than the limit of 65536" in refusal(start(definitions(event(65536))))
    db = accepted(start(definitions(counting(event(name=b"name"), 65536))), mib=300, seconds=20)
    assert db.value("SELECT count(*) FROM events") == 65536


def test_ids():
    template = entry(2, struct.pack("<QIii", 0, 0, -1, -1))
    many = [definitions(counting(template, MIB, i * MIB)) for i in range(16)]
    data = start(definitions(event()), *many, definitions(counting(template, 1, 16 * MIB)))
    assert f"more event ids than the limit of {16 * MIB}" in refusal(data, mib=1500, seconds=30)


def test_definitions():
    template = entry(3, b"0000000\0")
    keys = (b"%06x\0\0" % i for i in range(4 * MIB + 1))
    body = template[:8] + template[:8].join(keys)
    data = start(definitions(body[:32 * MIB]), definitions(body[32 * MIB:]))
    assert f"more definitions than the limit of {4 * MIB}" in refusal(data, mib=800, seconds=30)


def test_text_length():
    text = b"x" * MIB
    assert f"limit of {MIB} bytes" in refusal(start(definitions(event(name=text + b"x"))))
    db = accepted(start(definitions(event(name=text) + entry(3, b"command\0" + text + b"x\0"))))
    assert db.rows("SELECT length(name), length(command) FROM events, recordings") == [(MIB, MIB)]


@pytest.mark.parametrize("id_size, segments, status", [
    (64, 1024, "truncated"), (65, 0, "damaged"), (0, 1025, "damaged")])
def test_a_binary_with_too_long_an_id_or_too_many_segments_is_damage(id_size, segments, status):
    binary = (b"/bin/app\0" + bytes(24) + bytes([id_size]) + bytes(id_size + 32)
              + struct.pack("<I", segments) + bytes(36 * segments))
    db = accepted(start(definitions(entry(4, binary))))
    assert db.value("SELECT status FROM recordings") == status


def test_attachment_size():
    frame, pieces = zstandard.compress(bytes(64 * MIB)), []
    for i in range(129):
        head = blocks.attachment(0, blocks.ELF, "x" * 4096, b"", offset=i * 64 * MIB).head
        pieces.append(blocks.seal(Block(blocks.ATTACHMENT, head, frame, ZSTD), 1 + i, UUID,
                                  raw_size=64 * MIB, compress=False))
    assert f"limit of {8 << 30} bytes" in refusal(start(*pieces))


def test_inherited_mappings():
    """A small file has 32 million, if each child's are counted."""
    data = PerfData()
    data.event()
    for i in range(8192):
        data.mmap(1, 1, 0x1000 * i, 0x1000, "/lib")
    for pid in range(2, 4098):
        data.fork(pid, pid, 1)
        data.sample(pid, pid)
    data.write("in")
    assert "wrote 4096 samples" in capped(PERF2SQL, "-j1", "in", status=0)


def test_the_deepest_chain_that_fits_in_a_record():
    data = PerfData()
    data.event("cycles", CALLCHAIN)
    data.mmap(0, 1, 0x1000, 0x2000, "/nowhere/app")
    data.sample(1, callchain=[CONTEXT_USER, *range(0x1000, 0x1000 + 8182)])
    data.sample(2, callchain=[0x1000])
    assert len(data.records[1]) == 65528
    data.records[2] = data.records[2][:-16] + data.words([2**61, 0x1000])
    db = accepted(data.file())
    assert db.value("SELECT count(*) FROM samples JOIN stack_frames USING (stack_id)") == 8182
    assert db.value("SELECT count FROM problems WHERE kind LIKE 'malformed%'") == 1


@pytest.mark.parametrize("count, has_table", [(252, True), (253, False), (15000, False)])
def test_tracepoint_fields(count, has_table):
    """The four common fields count too."""
    data = PerfData()
    wide = data.tracepoint("demo:wide", 7, [(f"u8 f{i}", 8, 1, 0) for i in range(count)])
    data.sample(1, raw=data.payload(wide, 1, "B", 5))
    db = accepted(data.file())
    if has_table:
        assert db.value(f"SELECT f{count - 1} FROM tp_demo_wide") == 5
    else:
        assert "256 fields" in db.value("SELECT message FROM problems WHERE subject = 'demo:wide'")
        assert db.value("SELECT count(*) FROM payloads") == 1


def test_nested_brackets_in_a_tracepoint_format():
    data = PerfData()
    deep = data.tracepoint("demo:deep", 7, [(f"u8 f[{'(' * 10**5}1{')' * 10**5}]", 8, 1, 0)])
    data.sample(1, raw=data.payload(deep, 1, "B", 5))
    assert accepted(data.file()).value("SELECT f FROM tp_demo_deep") == b"\5"


@pytest.mark.parametrize("arguments, cause", [
    (["-e", "{" * 60000 + "cs" + "}" * 60000], "inside a group"), (["-e", "x" * 100000], "long"),
    (["-e", "cs/" + "period=1," * 10000 + "/"], "long"),
    (["-e", "cs:" + "u" * 1000], "not a set of modifiers"),
    (["--call-graph", "dwarf,65529"], "65528"), (["-m", "8G"], "-m"), (["-C", "0-65536"], "CPU"),
    (["-e", ",".join(["cs"] * 40000)] * 2, "65536")],
    ids=["groups", "name", "terms", "modifiers", "stack", "ring", "cpus", "events"])
def test_recs_command_line(arguments, cause):
    message = capped(REC, "--dry-run", *arguments, "true", status=2)
    assert cause in message and len(message) < 1500


@pytest.mark.parametrize("pattern", [
    "a" + "+" * 40, "(" * 40 + "a" + ")+" * 40, "(" * 40 + "a" + "[)]b)+" * 40,
    "(a{999}){999}", "a{999}{999}", "a{32000}", "a{999}" * 100], ids=lambda text: text[-12:])
def test_repetitions_in_a_cgroup_pattern(pattern):
    message = capped(REC, "--dry-run", "--stat", "--for-each-cgroup", pattern, "true", status=2)
    assert "limit of 4096" in message


def test_a_long_cgroup_pattern_is_within_the_limit():
    pattern = "^(no-such/)+(burstable/)?pod[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/.{64}$"
    message = capped(REC, "--dry-run", "--stat", "--for-each-cgroup", pattern, "true", status=None)
    assert "no cgroup " in message


def test_an_endless_stream_that_is_no_recording():
    script = f'yes | TMPDIR=. "{RECFILE}" info -'
    assert "not a recording" in capped("sh", "-c", script)


def test_a_jit_function_too_large_to_be_one():
    lines = b"7f0000000000 40000001 everything\n"
    jit = blocks.attachment(100, blocks.JIT_MAP, "map", lines, specimens.PID)
    db = accepted(blocks.join(specimens.container(specimens.stacks(), jit)))
    assert set(db.column("SELECT function FROM samples WHERE module = '[jit]'")) == {None}
    assert db.value("SELECT count(*) FROM problems WHERE kind = 'jit_file_damaged'") == 1


def test_a_long_path_does_not_crowd_out_the_cause():
    path = "missing/" * 400 + "last"
    for command in ([PERF2SQL, path], [RECFILE, "info", path], [REC, "-a", "-o", path]):
        assert re.search("/last: .*No such file", capped(*command))
