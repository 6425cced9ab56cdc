"""Takes a container apart into blocks, and puts it together again with right checksums."""

import struct
from dataclasses import dataclass

import xxhash
import zstandard

MAGIC, SYNC = b"\x89REC\r\n\x1a\n", b"\xb7\x1dBK"
HEADER, DEFINITIONS, DATA, STATE, ATTACHMENT, INDEX, END, TRACE = range(1, 9)
REQUIRED, ZSTD = 1, 2
KERNEL_SYMBOLS, KALLSYMS, ELF, JIT_MAP, JIT_DUMP, SYMBOLS = range(1, 7)
FRAMES = 11
ENVELOPE = struct.Struct("<4sBBHIIQQ")
ENVELOPE_BYTES = 40


@dataclass
class Block:
    """`body` is plain. `start` and `end` are its place in the file that it was read from."""

    type: int
    head: bytes = b""
    body: bytes = b""
    flags: int = REQUIRED
    start: int = 0
    end: int = 0

    def times(self):
        """Of a DATA block's first and last record."""
        return struct.unpack_from("<QQ", self.head, 8)


def checksum(data):
    return struct.pack("<Q", xxhash.xxh3_64_intdigest(data))


def masked(body, uuid):
    key = (uuid * (len(body) // 16 + 1))[:len(body)]
    return (int.from_bytes(body, "big") ^ int.from_bytes(key, "big")).to_bytes(len(body), "big")


def split(data):
    """The blocks of one sound recording."""
    blocks, at, uuid = [], len(MAGIC), data[48:64]
    while at < len(data):
        _, type, flags, head_size, stored, _, _, _ = ENVELOPE.unpack_from(data, at)
        body_at = at + ENVELOPE_BYTES + head_size
        body = data[body_at:body_at + stored]
        if type == ATTACHMENT:
            body = masked(body, uuid)
        if flags & ZSTD:
            body = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read()
        blocks.append(Block(type, data[at + ENVELOPE_BYTES:body_at], body, flags & ~ZSTD, at,
                            body_at + stored))
        at = body_at + stored
    return blocks


def seal(block, sequence, uuid, stored_size=None, raw_size=None, compress=True):
    """A block's bytes, compressed if its flags say so and it is not yet. The sizes can lie."""
    body = zstandard.compress(block.body, 1) if block.flags & ZSTD and compress else block.body
    payload = block.head + (masked(body, uuid) if block.type == ATTACHMENT else body)
    envelope = ENVELOPE.pack(SYNC, block.type, block.flags, len(block.head),
                             stored_size or len(body), raw_size or len(block.body), sequence,
                             xxhash.xxh3_64_intdigest(payload))
    return envelope + checksum(uuid + envelope) + payload


def join(blocks):
    """A recording of these blocks, with a new index and end."""
    uuid, data, index = blocks[0].head[:16], bytearray(MAGIC), bytearray()
    kept = [block for block in blocks if block.type not in (INDEX, END)]
    for sequence, block in enumerate(kept):
        times = block.head[8:24] if block.type in (DATA, STATE) else bytes(16)
        index += struct.pack("<QB", len(data), block.type) + times
        data += seal(block, sequence, uuid)
    end = Block(END, struct.pack("<QI", len(data), 0))
    return bytes(data + seal(Block(INDEX, bytes(8), bytes(index), 0), len(kept), uuid)
                 + seal(end, len(kept) + 1, uuid))


def with_uuid(data, blocks, uuid):
    """The same bytes but for the UUID and what depends on it: to a database, another recording."""
    parts, old = [MAGIC], blocks[0].head[:16]
    for block in blocks:
        head = uuid + block.head[16:] if block.type == HEADER else block.head
        body = data[block.start + ENVELOPE_BYTES + len(head):block.end]
        payload = head + (masked(masked(body, old), uuid) if block.type == ATTACHMENT else body)
        envelope = data[block.start:block.start + 24] + checksum(payload)
        parts += [envelope, checksum(uuid + envelope), payload]
    return b"".join(parts)


def attachment(number, kind, name, body, pid=0, build_id="", offset=0):
    id = bytes.fromhex(build_id)
    head = struct.pack("<IQIiQQB", number, offset, kind, pid, 0, 0, len(id)) + id
    return Block(ATTACHMENT, head + name.encode() + b"\0", body)


def entry(kind, body):
    return struct.pack("<II", kind, len(body)) + body
