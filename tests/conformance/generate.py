"""Writes the conformance files that are missing from spec/conformance. Each case is a function
that returns a file and its dump. A file that is there is never made again.
"""

import random
import struct
import tempfile
from pathlib import Path
from unittest import mock

import zstandard

import blocks
import craft
from blocks import DATA, ELF, JIT_MAP, KERNEL_SYMBOLS, REQUIRED, ZSTD, Block
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, CPU, ID, IP, TID, TIME
from draft import COUNT, DAMAGE, PAUSE, RESUME, WAITING, Draft
from harness import RECFILE, ROOT, run

CASES = {}
NEWER, LIMIT = "refused newer\n", "refused limit\n"


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
    return function


def begun(uuid=1, order="<"):
    """Two events, on two CPUs, and a process that has started."""
    d = Draft(uuid, order)
    d.event("cycles", CALLCHAIN, ids=[11, 12], leader=1)
    d.event("page-faults", craft.ADDR, ids=[21, 22], leader=1, type=1, config=2)
    d.fact("arch", "s390x" if order == ">" else "x86_64")
    d.checkpoint()
    d.sideband("comm", 100, 7, "app", exec=True)
    d.sideband("mmap", 110, 7, 1 << 16, 4096, "/bin/app")
    d.sample(120, callchain=[CONTEXT_USER, 0x10010, 0x10020])
    d.sample(115, d.craft.events[1], ring=1, addr=0x7000)
    d.data(120)
    return d


def usual(uuid=1, order="<"):
    d = begun(uuid, order)
    d.sample(200)
    d.sideband("exit", 210, 7)
    d.data(210)
    d.checkpoint()
    return d


# Sound files


@case
def empty():
    d = Draft(1)
    d.checkpoint()
    return d.bytes(), d.dump()


@case
def plain():
    d = usual()
    return d.bytes(), d.dump()


@case
def zstd():
    d = usual()
    for part in d.parts:
        part.block.flags |= ZSTD if part.block.body else 0
    return d.bytes(), d.dump()


@case
def zstd_frames():
    d = usual()
    block = d.parts[3].block
    frames = zstandard.compress(block.body[:50]) + zstandard.compress(block.body[50:])
    with mock.patch("zstandard.compress", return_value=frames):
        block.flags |= ZSTD
        return d.bytes(), d.dump()


@case
def big_endian():
    d = usual(order=">")
    return d.bytes(), d.dump()


@case
def definitions():
    d = begun()
    d.fact("hostname", "first")
    d.definitions()
    d.fact("hostname", b"a later one, with \xff and %")
    d.binary("/bin/app", "0123456789abcdef")
    d.binary("/lib/no build id.so", "")
    d.define(5, b"fallback\0cycles\0it was not there\0" + struct.pack("<Q", 1))
    d.define(2, struct.pack("<QIii", 11, 0, -1, 7), (2, 11), "id 11 0 0 7")
    d.event("duration_time", ids=[], flags=4, sample_type=0)
    late = d.event("late", ids=[31])
    d.definitions()
    d.sample(200, late)
    d.raw(210, PAUSE, d.craft.pack("QQ", 210, 0), ring=-1)
    d.raw(290, RESUME, d.craft.pack("QQ", 290, 0), ring=-1)
    d.raw(300, COUNT, d.craft.pack("QIiiiQQQQ", 300, 2, -1, -1, -1, 200, 200, 200, 0), ring=-1)
    d.data(300)
    d.checkpoint(paths=["/bin/app"])
    return d.bytes(), d.dump()


@case
def waiting_and_damage():
    """A WAITING record is yielded, and a DAMAGE record is not."""
    d = usual()
    d.raw(500, WAITING, d.craft.pack("QiiQQ", 500, 7, 8, 50, 1), ring=-1)
    d.raw(510, DAMAGE, d.craft.pack("QQ", 510, 1), ring=-1)
    d.sample(520)
    d.data(600)
    lines = d.dump().splitlines(keepends=True)
    return d.bytes(), "".join(line for line in lines if str(DAMAGE) not in line.split())


@case
def ids_by_position():
    d = Draft(1)
    first = d.event("cycles", sample_type=IP | TID | TIME | ID | CPU)
    second = d.event("instructions", sample_type=IP | TID | TIME | ID | CPU | CALLCHAIN)
    d.checkpoint()
    d.sample(30, second, callchain=[1, 2])
    d.sample(35, first, id=0)
    d.craft.sample(40, id=999)
    d.take(35)
    d.sample(50, first)
    d.sideband("comm", 20, 7, "app", event=second, ring=1)
    d.data(50)
    return d.bytes(), d.dump()


@case
def lone_event():
    """It owns a sample of any id. A tool event is never the first, but makes another not lone."""
    lone, after_tool = Draft(1), Draft(2)
    after_tool.event("duration_time", ids=[], flags=4, sample_type=0)
    for d in (lone, after_tool):
        event = d.event("cycles")
        d.checkpoint()
        d.sample(10, event, id=0)
        d.craft.sample(20, id=999, event=event)
        d.take(10, event=event if d is lone else None)
        d.data(20)
    return lone.bytes() + after_tool.bytes(), lone.dump() + after_tool.dump()


@case
def lone_event_after_damage():
    """The other event's definition is lost, and its sample is not given to the one that is left."""
    d = Draft(1)
    d.event("cycles")
    d.header()
    d.definitions()
    d.entries, d.defined = b"", {}
    other = d.event("instructions")
    lost = d.definitions()
    d.state(True)
    d.sample(10)
    d.craft.sample(20, event=other)
    d.take(10)
    d.data(20)
    return d.flipped(lost), d.dump("damaged")


@case
def overstated_sizes():
    d = begun()
    bodies = {17: d.craft.pack("QIHH", 0x1000, 16, 1, 0) + b"bpf_prog\0", 18: bytes(16),
              20: d.craft.pack("QHH", 0x1000, 3, 3) + bytes(6)}
    d.sample(400)
    for time, (type, body) in enumerate(bodies.items(), 300):
        d.craft.sideband(type, body, time)
        d.raw(time, type, d.craft.records.pop()[8:] + d.craft.words([900] * 4))
    d.data(400)
    return d.bytes(), d.dump()


@case
def order():
    """Blocks that overlap, equal times, a record below the watermark, and ones with no time."""
    d = begun()
    for time in (500, 300, 300):
        d.sample(time, ip=len(d.pending))
    d.data(250)
    d.sample(300, ip=9, ring=1)
    d.raw(300, 70, bytes(8), ring=1)
    d.sample(400, ring=1)
    d.craft.switch(2**64 - 1, 7)
    d.take(350, ring=1)
    d.sample(350)
    d.data(500)
    d.sample(130)
    d.data(500)
    return d.bytes(), d.dump()


@case
def attachments():
    d, nested = usual(), usual(2).bytes()
    d.attach(0, JIT_MAP, "/tmp/perf-7.map", b"1000 10 first\n")
    d.expect_attachment(JIT_MAP, "/tmp/perf-7.map", b"1000 10 first\n1010 10 second\n")
    d.attach(1, KERNEL_SYMBOLS, "/proc/kallsyms", b"ffffffff81000000 40 _text\n" * 9)
    d.parts[-1].block.flags |= ZSTD
    d.expect_attachment(KERNEL_SYMBOLS, "/proc/kallsyms", b"ffffffff81000000 40 _text\n" * 9)
    d.attach(0, JIT_MAP, "/tmp/perf-7.map", b"1010 10 second\n", offset=14)
    d.attach(0, JIT_MAP, "/tmp/perf-7.map", b"", offset=29)
    d.attach(2, ELF, "another recording", nested)
    d.expect_attachment(ELF, "another recording", nested)
    return d.bytes(), d.dump()


@case
def trace():
    d = usual()
    d.trace(b"first read", 0, reference=1 << 40)
    d.trace(b"of a thread" * 9, 0, stream=1, cpu=-1, tid=7).block.flags |= ZSTD
    d.trace(b"read with the first", 10, flags=1)
    d.trace(b"a later snapshot", 4096, flags=2 | 4, time=300)
    return d.bytes(), d.dump()


@case
def rotated():
    d = Draft(1)
    d.event("cycles")
    d.watermark = 1000
    d.checkpoint(counts=True, paths=["/bin/app", "/lib/libc.so"])
    d.sample(1100)
    d.data(1100)
    d.checkpoint(paths=["/bin/app", "/lib/libc.so"])
    return d.bytes(), d.dump()


@case
def concatenated():
    first, second = usual(1), usual(2, ">")
    return first.bytes() + second.bytes() + first.bytes(), \
        first.dump() + second.dump() + first.dump()


@case
def trailing_bytes():
    d = usual()
    return d.bytes() + b"Connection to host closed.\r\n", d.dump()


@case
def trailing_magic():
    d = usual()
    return d.bytes() + blocks.MAGIC[:5], d.dump("truncated")


# Columns


def in_columns(d):
    """Let libformat encode the draft's one DATA block, whose records have to be in time order."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(d.bytes())
        run(RECFILE, "convert", Path(folder, "in"), "-o", Path(folder, "out"), "--to", "rec")
        (encoded,) = (b for b in blocks.split(Path(folder, "out").read_bytes()) if b.type == DATA)
    (block,) = (part.block for part in d.parts if part.block.type == DATA)
    assert encoded.head[:8] == struct.pack("<II", 1, len(block.body))
    block.head, block.body = encoded.head[:8] + block.head[8:], encoded.body
    block.flags |= ZSTD
    return d.bytes(), d.dump()


@case
def columns_chains():
    """With more leaves and callers after one context than a list of followers holds."""
    d, rng, time = Draft(1), random.Random(1), 1000
    d.event("cycles", CALLCHAIN)
    d.checkpoint()
    d.sideband("comm", time, 7, "app", exec=True)
    for name in ("a longer name", "a longer name", "longer than any that the kernel gives"):
        d.sideband("comm", time, 7, name)
    for number in range(300):
        time += rng.choice([1000, 1000, 999, 70000])
        user = [0x400000 + 16 * int(rng.expovariate(0.08)) for _ in range(rng.randrange(3))]
        kernel = [CONTEXT_KERNEL, 2**64 - 2**31 + rng.randrange(3)] * (number % 7 == 0)
        chain = [*kernel, CONTEXT_USER, *user, 0x400900, 0x400a00]
        chain = {5: [], 6: chain[1:], 7: [CONTEXT_USER]}.get(number % 50, chain)
        ip = chain[1] if len(chain) > 1 and number % 11 else 0x500000 + number % 3
        d.sample(time, ring=number // 40 % 3 - 1, ip=ip, callchain=chain, period=1000 + number // 9)
    d.data(time)
    return in_columns(d)


@case
def columns_addresses():
    """Stray words for callers, in more areas and regions than the lists hold."""
    d, rng, time = Draft(1), random.Random(3), 1000
    d.event("cycles", CALLCHAIN)
    d.checkpoint()
    seen = [0x7F0000000000]
    for number in range(400):
        time += 100000 + rng.randrange(-900, 900)
        old = rng.choice(seen)
        seen += [rng.randrange(2**64), old ^ rng.randrange(2**rng.choice([4, 16, 24])), old + 8]
        ip = 0x400000 + rng.randrange(2**25)
        d.sample(time, ip=ip, callchain=[CONTEXT_USER, ip, *seen[-3:], old, seen[number % 3]])
    d.data(time)
    return in_columns(d)


@case
def columns_fields():
    """Every codec, on three layouts."""
    d, rng = Draft(1), random.Random(2)
    d.fact("arch", "x86_64")
    copies = d.event("cycles", craft.REGS_USER | craft.STACK_USER, sample_regs_user=0x1c0,
                     sample_stack_user=512)
    counters = d.event("{a,b}", craft.READ | craft.BRANCH_STACK | craft.WEIGHT | craft.REGS_INTR,
                       read_format=craft.FORMAT_GROUP | craft.FORMAT_ID, sample_regs_intr=3)
    payloads = d.event("tracepoint", craft.RAW | craft.ADDR | craft.AUX, type=2)
    d.checkpoint()
    memory = bytearray(rng.randbytes(256))
    for number in range(20):
        memory[rng.randrange(256)] = rng.randrange(256)
        depth = 8 * rng.randrange(1, 32) - 3 * (number % 5 == 4)
        d.sample(100 * number + 1, copies, stack=bytes(memory[-depth:]) if number != 9 else None,
                 regs_user=[rng.randrange(4), 0x7fff0000 - depth, 0x400100] * (number != 9))
        d.sample(100 * number + 2, counters, read=[2, 90 * number, 110, number**2, 111],
                 branches=[(0x400100 + i, 0x400200, {"cycles": number}) for i in range(number % 4)],
                 regs_intr=[number, 5], weight=rng.randrange(300))
        d.sample(100 * number + 3, payloads, raw=rng.randbytes(4 + 8 * (number % 3)),
                 addr=rng.randrange(2**64), aux=bytes(8 * (number % 2)))
    d.data(2000)
    return in_columns(d)


# Pruned samples


def pruning(order="<"):
    """The registers are x86-64's ax, bp, sp and ip."""
    d = Draft(1, order)
    d.version = 2
    d.fact("arch", "x86_64")
    d.event("cycles", CALLCHAIN | craft.REGS_USER | craft.STACK_USER, flags=128,
            sample_regs_user=0x1c1, sample_stack_user=8192)
    d.checkpoint()
    return d


def call(d, time, path, top=0x7FFC0000, word_size=8, copied=8192, ax=0, kernel=(), junk=()):
    """A sample in the last of `path`, whose frames each have a frame pointer and four words."""
    memory, sp, fp = {}, top - 64, 0
    for caller in path[:-1]:
        memory[sp - word_size], memory[sp - 2 * word_size] = caller, fp
        fp, sp = sp - 2 * word_size, sp - 4 * word_size
    memory.update((sp + word_size * (4 * i + 1), word) for i, word in enumerate(junk))
    copied = min(copied, top - sp)
    words = {at - sp: word for at, word in memory.items() if word and at < sp + copied}
    chain = [*kernel, CONTEXT_USER, *path[::-1]]
    d.sample(time, tid=7 + top % 5, ip=chain[1], callchain=chain, abi=word_size // 4,
             regs_user=[sp + 16 if ax is None else ax, fp, sp, path[-1]],
             stack=craft.Pruned(words, copied, word_size=word_size))


def few_pruned(order):
    d = pruning(order)
    call(d, 10, [0x401010, 0x402020, 0x403030])
    call(d, 20, [0x401010, 0x402020, 0x403030, 0x404040], word_size=4)
    call(d, 30, [0x401010])
    d.data(30)
    return d.bytes(), d.dump()


@case
def pruned():
    return few_pruned("<")


@case
def pruned_big_endian():
    return few_pruned(">")


@case
def pruned_columns():
    """Threads, both word sizes, copies that end early, and more guesses than a list holds."""
    d, rng = pruning(), random.Random(4)
    for number in range(400):
        path = [0x7F0000001234, 0x400900, 0x400A00] + [
            0x401000 + 200 * int(rng.expovariate(0.1)) + (rng.randrange(9) == 0 and number << 20)
            for _ in range(rng.randrange(1, 5))]
        options = {0: dict(top=0x7F0000800000 + (number % 7 << 23)), 1: dict(copied=48),
                   2: dict(kernel=[CONTEXT_KERNEL, 2**64 - 2**31 + number % 3]),
                   3: dict(junk=[0x500000 + number, 0x7FFC0000 - 8 * rng.randrange(4)]),
                   4: dict(word_size=4)}.get(rng.randrange(9) if number > 100 else None, {})
        call(d, 1000 * number + 1, path[options.get("word_size") == 4:], **options,
             ax=rng.choice([0, 0, 0, None, 0x400777, rng.randrange(2**64)]))
    d.data(400000)
    return in_columns(d)


@case
def pruned_odd_ones():
    """Chains that are not the expected ones, and samples that a user part cannot hold."""
    d = pruning()
    registers, stack = [0, 0x7000, 0x7000, 0x401000], craft.Pruned({8: 0x402000}, 64)
    usual = dict(ip=0x401000, callchain=[CONTEXT_USER, 0x401000], regs_user=registers, stack=stack)
    for time, change in enumerate([
            {}, dict(callchain=[]), dict(callchain=[CONTEXT_USER, 0x400FFC, 0x402000]),
            dict(ip=0x400FFC), dict(callchain=[CONTEXT_USER, 0]), dict(regs_user=None, stack=None),
            dict(stack=bytes(16)), dict(stack=craft.Pruned({}, 0)),
            dict(stack=craft.Pruned({0: 2**63}, 64)), dict(stack=craft.Pruned({1: 0x402000}, 63)),
            dict(regs_user=[2**63, *registers[1:]]), {}], 1):
        d.sample(time, **usual | change)
    d.data(20)
    return in_columns(d)


@case
def pruned_malformed():
    """Its checksums are right, but the user part's shape is 0."""
    d = pruning()
    call(d, 10, [0x401010])
    bad = d.data(10)
    bad.block.head = struct.pack("<II", 1, 24) + bad.block.head[8:]
    # A run, and a record of a new layout whose one field is a thread.
    bad.block.body = (bytes([94, 2, 4, 0, 1, *[0] * 89, 16]) + bytes([0, 2, 1, 9, 1, 8, 0])
                      + bytes(16))
    bad.records = []
    return d.bytes(), d.dump("damaged")


# Files of a later version


@case
def optional_additions():
    d = begun()
    d.add(Block(99, b"head", b"body", flags=0))
    d.sample(150)
    unknown_flag = d.data(150)
    unknown_flag.block.flags, unknown_flag.counts = 0x80, False
    d.define(99, b"an entry of a new kind")
    d.fact("new_fact", "1")
    d.event("flagged", flags=1 << 20)
    d.header(version=2, flags=1 << 8)
    d.definitions()
    d.sample(200)
    d.raw(200, 0x20000, bytes(8))
    d.craft.sideband(60, bytes(8), 210)
    d.take(210)
    d.data(210, flags=2 | 1 << 9)
    d.attach(0, 99, "a new kind", b"contents")
    d.expect_attachment(99, "a new kind", b"contents")
    return d.bytes(), d.dump()


@case
def grown_payloads():
    d = Draft(1, attr_size=200)
    d.entry_tail, d.head_tail = b"more entry", b"more head"
    d.event("cycles")
    d.fact("hostname", "host")
    d.binary("/bin/app", "0123")
    d.checkpoint()[0].block.body = b"a body where there was none"
    d.sample(100, tail=b"newfield")
    d.data(100)
    d.attach(0, JIT_MAP, "map", b"1000 10 f\n")
    d.expect_attachment(JIT_MAP, "map", b"1000 10 f\n")
    return d.bytes(), d.dump()


@case
def required_block():
    d = usual()
    d.add(Block(99, flags=REQUIRED))
    return d.bytes(), NEWER


@case
def required_flag():
    d = usual()
    d.parts[3].block.flags |= 0x80
    return d.bytes(), NEWER


@case
def new_encoding():
    d = usual()
    d.parts[3].block.head = struct.pack("<I", 2) + d.parts[3].block.head[4:]
    return d.bytes(), NEWER


@case
def min_reader():
    d = Draft(1)
    d.header(version=4, min_reader=3)
    return d.bytes(), NEWER


@case
def sound_then_newer():
    d = usual()
    return d.bytes() + min_reader()[0], d.dump() + NEWER


# Flawed files


@case
def not_a_recording():
    return b"Just some text.\n", "refused unreadable\n"


@case
def expands_too_much():
    d = usual()
    head = d.parts[3].block.head
    d.parts[3].block.head = head[:4] + struct.pack("<I", 32 << 20) + head[8:]
    return d.bytes(), LIMIT


@case
def cut_between_blocks():
    d = usual()
    return d.bytes(end=False), d.dump("truncated")


@case
def cut_in_a_block():
    d = begun()
    d.sample(200)
    d.data(200).counts = False
    return d.bytes(end=False)[:-5], d.dump("truncated")


@case
def cut_before_settled():
    """The mappings of the last samples could have been in the blocks that are cut off."""
    d = begun()
    d.sample(140)
    d.sample(200)
    d.data(150, flags=0)
    d.expect_gap(None, 151)
    return d.bytes(end=False), d.dump("truncated")


@case
def cut_then_another():
    first, second = begun(1), usual(2)
    first.sample(200)
    first.data(200).counts = False
    return first.bytes(end=False)[:-60] + second.bytes(), \
        first.dump("truncated") + second.dump()


@case
def copy_of_a_cut_file():
    d = usual()
    return d.bytes(status=1), d.dump("truncated")


@case
def damaged_samples():
    d = usual()
    return d.flipped(d.parts[4]), d.dump("damaged")


@case
def damaged_start():
    """The last checkpoint gives the UUID and the definitions again."""
    d = usual()
    return b"\0" + d.flipped(*d.parts[:2])[1:], d.dump("damaged")


@case
def damaged_mappings():
    """A lost change opens a gap. The first whole checkpoint after it counts, and no other."""
    d, paths = begun(), ["/bin/app", "/lib/new.so"]
    d.sideband("mmap", 200, 7, 2 << 16, 4096, "/lib/new.so")
    lost = d.data(210)
    d.sample(190)
    d.sample(300)
    d.expect_gap(d.data(300), 120, 200)
    half = d.checkpoint(paths=paths)
    d.sample(400)
    d.data(400)
    d.checkpoint(counts=True, paths=paths)
    d.sample(500)
    d.data(500)
    d.checkpoint(paths=paths)
    return d.flipped(lost, half[-1]), d.dump("damaged")


@case
def damaged_twice():
    """Two gaps that touch are one, and a checkpoint from before its end does not count."""
    d, lost = begun(), []
    for time in (200, 300):
        d.sideband("comm", time, 7, "renamed")
        lost.append(d.data(150))
        d.sample(time - 10)
        shown = d.data(150)
        if time == 200:
            d.expect_gap(shown, 120, 300)
    d.checkpoint(paths=["/bin/app"])
    d.sample(400)
    d.data(400)
    d.checkpoint(counts=True, paths=["/bin/app"])
    return d.flipped(*lost), d.dump("damaged")


@case
def malformed_records():
    """Its checksums are right, but a record in a block of mappings has size 0."""
    d = begun()
    d.sideband("mmap", 200, 7, 1 << 16, 4096, "/lib/new.so")
    d.sample(250)
    bad = d.data(250)
    bad.block.body = bad.block.body[:14] + bytes(2) + bad.block.body[16:]
    bad.records = []
    d.expect_gap(bad, 200, 250)
    d.sample(300)
    d.data(300)
    d.checkpoint(paths=["/bin/app"])
    return d.bytes(), d.dump("damaged")


@case
def malformed_columns():
    """Its checksums are right, but a byte follows the last column."""
    d = begun()
    d.sample(250)
    bad = d.data(250)
    bad.block.head = struct.pack("<II", 1, 8) + bad.block.head[8:]
    # A run with no records: a byte of KINDS and one of LAYOUTS.
    bad.block.body = bytes([93, 1, 1, *[0] * 91]) + bytes(2) + b"!"
    bad.records = []
    return d.bytes(), d.dump("damaged")


@case
def damaged_attachment():
    d = usual()
    pieces = [d.attach(0, JIT_MAP, "map", b"1000 10 f\n", offset=10 * i) for i in range(3)]
    d.expect_attachment(JIT_MAP, "map", b"1000 10 f\n", "damaged")
    return d.flipped(pieces[1]), d.dump("damaged")


@case
def damaged_trace():
    d = usual()
    pieces = [d.trace(b"ten bytes.", 10 * i) for i in range(3)]
    return d.flipped(pieces[1]), d.dump("damaged")


@case
def repeated_block():
    d = usual()
    pieces = d.sealed()
    return b"".join(pieces[:6] + pieces[5:]), d.dump("damaged")


@case
def missing_block():
    d = usual()
    pieces, d.parts[4].counts = d.sealed(), False
    return b"".join(pieces[:5] + pieces[6:]), d.dump("damaged")


@case
def malformed_block():
    """Its checksums are right, but its head is too short."""
    d = usual()
    d.add(Block(blocks.ATTACHMENT, bytes(10)))
    return d.bytes(), d.dump("damaged")


if __name__ == "__main__":
    for name, make in CASES.items():
        path = ROOT / "spec/conformance" / f"{name}.rec"
        if not path.exists():
            data, dump = make()
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(dump)
