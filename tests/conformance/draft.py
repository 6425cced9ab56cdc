"""A recording in the making, together with the dump that it has to give.

The dump is known by construction. A case says which blocks a reader loses, which checkpoints count
and where the gaps are; nothing here reads a container by the specification's rules.
"""

import struct
from dataclasses import dataclass, field

from xxhash import xxh3_64_hexdigest as digest

from blocks import (ATTACHMENT, DATA, DEFINITIONS, END, HEADER, INDEX, MAGIC, STATE, TRACE, Block,
                    attachment, entry, seal)
from craft import PerfData

LAST_PART, SETTLED = 1, 2
COUNT, GAP_BEGIN, GAP_END, PAUSE, RESUME, DAMAGE, WAITING = range(0x10000, 0x10007)
SAMPLE, CHANGES = 9, {1, 3, 7, 10, 17, GAP_BEGIN, GAP_END}


def escaped(text):
    data = text if isinstance(text, bytes) else text.encode()
    return "".join(chr(b) if 32 < b < 127 and b not in b'%"' else f"%{b:02x}" for b in data)


def quoted(text):
    return f'"{escaped(text)}"'


def texts(*values):
    return b"".join((v if isinstance(v, bytes) else v.encode()) + b"\0" for v in values)


@dataclass
class Part:
    """A block, and what it adds to the dump: `lines` by key, and `records` as (time, line)."""

    block: Block
    lines: dict = field(default_factory=dict)
    records: list = field(default_factory=list)
    counts: bool = True


class Draft:
    """`craft` makes the records. `parts` are the blocks so far, without the index and the end."""

    def __init__(self, uuid, order="<", **craft):
        self.uuid, self.craft, self.parts = bytes([uuid]) * 16, PerfData(order, **craft), []
        self.entries, self.defined, self.runs, self.pending = b"", {}, [], []
        self.changes_before = self.last_change = self.watermark = 0
        self.entry_tail = self.head_tail = b""
        self.version = 1

    # Definitions

    def define(self, kind, body, key=None, line=None):
        self.entries += entry(kind, body + self.entry_tail)
        if key:
            self.defined[key] = line

    def event(self, name, *arguments, leader=0, flags=0, **options):
        event = self.craft.event(name, *arguments, **options)
        event.index, attr = len(self.craft.events) - 1, self.craft.attr(event)
        self.define(1, struct.pack("<IIIdI", event.index, leader, flags, 0, len(attr)) + attr
                    + texts(name, *[""] * 7), (1, event.index),
                    f"event {event.index} {leader} {flags} {digest(attr)} {quoted(name)}")
        for cpu, id in enumerate(event.ids):
            self.define(2, struct.pack("<QIii", id, event.index, cpu, -1), (2, id),
                        f"id {id} {event.index} {cpu} -1")
        return event

    def fact(self, key, value):
        self.define(3, texts(key, value), (3, key), f"fact {quoted(key)} {quoted(value)}")

    def binary(self, path, build_id):
        id = bytes.fromhex(build_id)
        self.define(4, texts(path) + struct.pack("<IIQQB", 8, 1, 42, 0, len(id)) + id
                    + struct.pack("<QQQIIIQQQQI", 8192, 0, 0, 62, 0, 1, 4096, 4096, 99, 99, 5),
                    (4, path), f'binary {quoted(path)} "{build_id}" 1')

    # Records

    def take(self, time, ring=0, event=None):
        """Move craft's last record to the next block. `time` is what it is ordered by."""
        record = self.craft.records.pop()
        (type,) = struct.unpack_from(self.craft.order + "I", record)
        if not self.runs or self.runs[-1][0] != ring:
            self.runs.append([ring, b""])
        self.runs[-1][1] += record
        what = f"sample {event.index}" if event else f"record {type}"
        self.pending.append((time, type, f"{what} {len(record)} {ring} {digest(record)}"))

    def sample(self, time, event=None, ring=0, **fields):
        event = event or self.craft.events[0]
        self.craft.sample(time, 7, event=event, cpu=max(ring, 0), **fields)
        self.take(time, ring, event)

    def sideband(self, method, time, *arguments, ring=0, **options):
        getattr(self.craft, method)(time, *arguments, **options)
        self.take(time, ring)

    def raw(self, time, type, body, ring=0):
        self.craft.record(type, body)
        self.take(time, ring)

    # Blocks

    def add(self, block, **contents):
        block.head += self.head_tail
        self.parts.append(Part(block, **contents))
        return self.parts[-1]

    def header(self, version=1, min_reader=1, flags=0):
        version, min_reader = max(version, self.version), max(min_reader, self.version)
        flags |= self.craft.order == ">"
        return self.add(Block(HEADER, self.uuid + struct.pack("<HHI", version, min_reader, flags)))

    def definitions(self):
        return self.add(Block(DEFINITIONS, body=self.entries), lines=dict(self.defined))

    def _records(self, type, times, changes, part, flags, suffix):
        body = b"".join(struct.pack("<iI", ring, len(data)) + data for ring, data in self.runs)
        head = struct.pack("<IIQQQQQIHH", 0, len(body), min(times), max(times), self.watermark,
                           self.changes_before, self.last_change, changes, part, flags)
        records = [(time, line + suffix) for time, kind, line in self.pending
                   if not 64 <= kind <= 255]
        self.runs, self.pending = [], []
        return self.add(Block(type, head, body), records=records)

    def data(self, watermark, flags=SETTLED):
        changes = [time for time, type, _ in self.pending if type in CHANGES]
        self.watermark = watermark
        part = self._records(DATA, [time for time, _, _ in self.pending], len(changes), 0, flags,
                             "")
        self.changes_before += len(changes)
        self.last_change = max([self.last_change, *changes])
        return part

    def state(self, counts, part=0, flags=LAST_PART):
        result = self._records(STATE, [self.watermark], 0, part, flags, " restated")
        result.counts = counts
        return result

    def checkpoint(self, counts=False, paths=()):
        """Restate process 7 with these files mapped, one STATE block to each. Returns the parts."""
        parts = [self.header(), self.definitions()]
        for number, path in enumerate(paths):
            if number == 0:
                self.sideband("fork", self.watermark, 7, 1, misc=0x2000, ring=-1)
                self.sideband("comm", self.watermark, 7, "app", ring=-1)
            self.sideband("mmap", self.watermark, 7, number + 1 << 16, 4096, path, ring=-1)
            parts.append(self.state(counts, number, LAST_PART * (number == len(paths) - 1)))
        return parts if paths else parts + [self.state(counts)]

    def attach(self, number, kind, name, piece, offset=0):
        return self.add(attachment(number, kind, name, piece, offset=offset))

    def expect_attachment(self, kind, name, contents, state="whole"):
        number = sum(part.block.type == ATTACHMENT for part in self.parts)
        self.parts[0].lines[5, number] = (f"attachment {kind} {quoted(name)} {len(contents)} "
                                          f"{digest(contents)} {state}")

    def trace(self, piece, offset, stream=0, cpu=0, tid=-1, flags=0, time=150, reference=0):
        fields = stream, cpu, tid, flags, offset, time, reference
        line = " ".join(map(str, ("trace", *fields, len(piece), digest(piece))))
        return self.add(Block(TRACE, struct.pack("<IiiIQQQ", *fields), piece, flags=0),
                        lines={(6, len(self.parts)): line})

    def expect_gap(self, before, begin, end=None):
        """The gap is stored before the part `before`, or with None at the end."""
        records = []
        for type, time in ((GAP_BEGIN, begin), (GAP_END, end)):
            if time is not None:
                record = self.craft.encode(type, self.craft.words([time]))
                records.append((time, f"record {type} 16 -1 {digest(record)}"))
        if before:
            before.records[:0] = records
        else:
            self.parts[-1].records += records

    # Results

    def sealed(self, end=True, status=0):
        """The file, as a list of the magic and then each block's bytes."""
        pieces, index = [MAGIC], b""

        def put(block):
            offset = sum(map(len, pieces))
            pieces.append(seal(block, len(pieces) - 1, self.uuid))
            return offset

        for block in (part.block for part in self.parts):
            times = block.head[8:24] if block.type in (DATA, STATE) else bytes(16)
            index += struct.pack("<QB", put(block), block.type) + times
        if end:
            offset = put(Block(INDEX, bytes(8) + self.head_tail, index, 0))
            put(Block(END, struct.pack("<QI", offset, status) + self.head_tail))
        return pieces

    def bytes(self, **options):
        return b"".join(self.sealed(**options))

    def flipped(self, *parts, **options):
        """The file with a bit flipped in the last byte of each of these parts, which are lost."""
        pieces = self.sealed(**options)
        for number, part in enumerate(self.parts, 1):
            if any(part is lost for lost in parts):
                pieces[number] = pieces[number][:-1] + bytes([pieces[number][-1] ^ 4])
                part.counts = False
        return b"".join(pieces)

    def dump(self, status="complete"):
        kept = [part for part in self.parts if part.counts]
        lines = {key: line for part in kept for key, line in part.lines.items()}
        records = sorted((r for part in kept for r in part.records), key=lambda r: r[0])
        order = "big" if self.craft.order == ">" else "little"
        return "".join(line + "\n" for line in (
            f"recording {self.uuid.hex()} {order} {status}",
            *(lines[key] for key in sorted(lines)), *(line for _, line in records)))
