"""Print the dump (README.md) of a container file: python3 reader.py FILE

A teaching decoder that shares no code with libformat; section numbers refer to ../container.md. It
holds the whole file in memory. What a reader has to tell the user goes to standard error.
"""

import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import xxhash
import zstandard

MAGIC, SYNC = b"\x89REC\r\n\x1a\n", b"\xb7\x1dBK"
BLOCK_HEADER_SIZE, MAX_SIZE, MAX_EXPANSION = 40, 64 << 20, 16384
HEADER, DEFINITIONS, DATA, STATE, ATTACHMENT, INDEX, END, TRACE = range(1, 9)
LEAST_HEAD = {HEADER: 24, DEFINITIONS: 0, DATA: 56, STATE: 56, ATTACHMENT: 38, INDEX: 8, END: 12,
              TRACE: 40}
REQUIRED, ZSTD = 1, 2  # flags of a block
LAST_PART, SETTLED = 1, 2  # flags of a DATA or STATE head
TOOL = 4  # flag of an event
COMPLETE, TRUNCATED, DAMAGED = range(3)

SAMPLE, KSYMBOL, BPF_EVENT, TEXT_POKE = 9, 17, 18, 20
COUNT, GAP_BEGIN, GAP_END, PAUSE, RESUME, DAMAGE, WAITING, UNSEEN = CONTAINER_TYPES = range(
    0x10000, 0x10008)
KNOWN_TYPES = {*range(1, 23), *CONTAINER_TYPES}
IP, TID, TIME, ADDR, ID, CPU, STREAM_ID, IDENTIFIER = 0, 1, 2, 3, 6, 7, 9, 16
SAMPLE_START = (IDENTIFIER, IP, TID, TIME, ADDR, ID)
TRAILER = (TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER)
U64 = 2**64 - 1
FOREVER = 2**64  # the end of a hole that never ends

ByteOrder = Literal["little", "big"]


class Malformed(Exception):
    """A sound block makes no sense, and is left out (7.1)."""


class Refused(Exception):
    """The recording cannot be read. The argument is the dump's word for the cause."""


def require(condition: bool) -> None:
    if not condition:
        raise Malformed


def tell(message: str) -> None:
    print(message, file=sys.stderr)


class Cursor:
    """Reads the types of the notation table from bytes. Reading past their end is malformed."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        require(0 <= size <= self.left())
        self.at += size
        return self.data[self.at - size:self.at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, self.take(struct.calcsize("<" + layout)))

    def byte(self) -> int:
        return self.take(1)[0]

    def text(self) -> bytes:
        nul = self.data.find(0, self.at)
        require(nul >= 0)
        return self.take(nul + 1 - self.at)[:-1]

    def buildid(self) -> bytes:
        size = self.byte()
        require(size <= 64)
        return self.take(size)

    def record(self, order: ByteOrder) -> bytes:
        size = int.from_bytes(self.data[self.at + 6:self.at + 8], order)
        require(size >= 8)
        return self.take(size)

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number & U64
        raise Malformed

    def diff(self) -> int:
        return unzigzag(self.varint())


# Section 8: the column encoding

def unzigzag(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


def pack(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}Q", *numbers)


(KINDS, LAYOUTS, VERBATIM, MASKS, MISC, TIME_LOW, MARKERS, HITS, STACK_RUNS, STACK_WORDS,
 DIFFERENCES, BYTES, KERNEL_CHAINS, FIRST_NEW) = range(14)
FIRST_GROUP, FIRST_OWN, USER = 21, 61, 93
CALLERS, LEAVES = range(2)
CONTEXT_KERNEL = 2**64 - 128
AS_WORD, AS_TIME, AS_IP, AS_CHAIN, AS_COUNTERS, AS_REGISTERS, AS_STACK, AS_BYTES = range(8)
AS_THREAD, AS_USER_CHAIN, AS_USER_REGISTERS, AS_USER_STACK = range(8, 12)
MAX_RECORD = 0xFFFF


@dataclass
class Follower:
    word: int
    count: int = 1


@dataclass
class Field:
    codec: int
    own: Cursor
    previous: int = 0
    step: int = 0
    steady: bool = False
    remembered: list[int] = field(default_factory=lambda: [0] * 64)


@dataclass
class Layout:
    type: int
    fields: list[Field]
    misc: int = 0


def spread(columns: list[Cursor]) -> int:
    return int.from_bytes(bytes(column.byte() for column in columns), "little")


def insert(recent: list[int], position: int, address: int) -> int:
    del recent[229:]
    recent.insert(position, address)
    return address


class Group:
    """8.3: the columns and the state of one group of followers."""

    def __init__(self, columns: list[Cursor]) -> None:
        (self.codes, self.known_low, self.known_high, self.near_high, self.near_low,
         self.near_aligned, self.region_codes, *self.offsets) = columns
        self.areas: list[int] = []
        self.regions: list[int] = []
        self.last_known = [0] * 256

    def known(self) -> int:
        low = self.known_low.byte()
        if code := self.known_high.varint():
            self.last_known[low] = ((code - 1) << 8 | low) & U64
        return self.last_known[low]

    def near(self, position: int) -> int:
        require(position < len(self.areas))
        old = self.areas.pop(position)
        (low,) = (self.near_low if old % 8 else self.near_aligned).unpack("b")
        moved = old + 256 * self.near_high.byte() + low
        return insert(self.areas, 0, old & ~0xFFFF | moved & 0xFFFF)

    def far(self, new_addresses: list[Cursor]) -> int:
        code = self.region_codes.byte()
        require(code <= len(self.regions))
        if code:
            old = self.regions.pop(code - 1)
            moved = (old & ~0xFFFF) + spread(self.offsets)
            address = insert(self.regions, 0, old & ~0xFFFFFF | moved & 0xFFFFFF)
        else:
            address = insert(self.regions, 32, spread(new_addresses))
        return insert(self.areas, 0, address)


class ColumnDecoder:
    """Turns one body in the column encoding into a plain one."""

    def __init__(self, body: bytes) -> None:
        cursor = Cursor(body)
        count = cursor.varint()
        require(count in (USER, USER + 1))
        sizes = [cursor.varint() if i < count else 0 for i in range(USER + 1)]
        self.columns = [Cursor(cursor.take(size)) for size in sizes]
        require(not cursor.left())
        self.words = [0]  # the state of 8.1
        self.followers: dict[tuple[int, int], list[Follower]] = {}  # by word and role
        self.groups = [Group(self.columns[i:i + 10]) for i in range(FIRST_GROUP, FIRST_OWN, 10)]
        self.layouts: list[Layout] = []
        self.image = [0] * 65536
        self.leaf = 0  # of the current sample's last chain

    @cached_property
    def user(self) -> "UserParts":
        return UserParts(self.columns[USER])

    def get(self, column: int) -> int:
        return self.columns[column].varint()

    def decode(self, decoded_size: int) -> bytes:
        """8.2: the items."""
        runs: list[tuple[int, bytearray]] = []
        size = 0
        while self.columns[KINDS].left():
            kind = self.get(KINDS)
            if kind == 0:
                runs.append(((self.get(LAYOUTS) - 1) & 0xFFFFFFFF, bytearray()))
                size += 8
            else:
                require(bool(runs))
                record = self.record(kind)
                runs[-1][1].extend(record)
                size += len(record)
            require(size <= decoded_size)
        require(size == decoded_size and not any(column.left() for column in self.columns))
        return b"".join(struct.pack("<II", ring, len(run)) + run for ring, run in runs)

    def record(self, kind: int) -> bytes:
        if kind == 1:
            return self.columns[VERBATIM].record("little")
        if kind == 2:
            record_type = self.get(LAYOUTS) & 0xFFFFFFFF
            codecs = self.columns[LAYOUTS].take(self.get(LAYOUTS))
            require(len(self.layouts) < 4096 and len(codecs) <= 32)
            require(all(codec <= AS_USER_STACK for codec in codecs) and codecs.count(AS_IP) <= 1)
            require(all(codecs.count(AS_THREAD, 0, i + 1) == 1
                        for i, codec in enumerate(codecs) if codec >= AS_THREAD))
            first = FIRST_OWN if record_type == SAMPLE else USER - len(codecs)
            self.layouts.append(Layout(record_type, [*map(Field, codecs, self.columns[first:])]))
            return self.laid_out(self.layouts[-1])
        require(kind - 3 < len(self.layouts))
        return self.laid_out(self.layouts[kind - 3])

    def laid_out(self, layout: Layout) -> bytes:
        mask = self.get(MASKS)
        if mask & 1:
            layout.misc = (layout.misc + self.columns[MISC].diff()) & 0xFFFF
        self.leaf = 0
        changed = []
        for each in layout.fields:
            has_bit = each.codec not in (AS_TIME, AS_COUNTERS, AS_REGISTERS)
            mask >>= has_bit
            changed.append(has_bit and bool(mask & 1))
        parts = [*map(self.decode_field, layout.fields, changed)]
        for i, each in enumerate(layout.fields):
            if each.codec == AS_IP:
                parts[i] = pack(self.words[self.follower(0, LEAVES)] if changed[i] else self.leaf)
        size = 8 + sum(map(len, parts))
        require(size <= MAX_RECORD)
        return struct.pack("<IHH", layout.type, layout.misc, size) + b"".join(parts)

    def decode_field(self, state: Field, changed: bool) -> bytes:
        if changed and state.codec in (AS_WORD, AS_STACK, AS_BYTES, AS_THREAD):
            state.previous = (state.previous + state.own.diff()) & U64
        if state.codec == AS_TIME:
            return pack(self.time(state))
        if state.codec == AS_THREAD:
            self.user.decode(state.previous)
        if state.codec in (AS_WORD, AS_THREAD):
            return pack(state.previous)
        if state.codec in (AS_COUNTERS, AS_REGISTERS):
            return self.array(state)
        if state.codec == AS_CHAIN:
            return self.chain(state, changed)
        if state.codec == AS_STACK:
            return self.stack(state)
        if state.codec == AS_BYTES:
            return self.columns[BYTES].take(state.previous)
        if state.codec == AS_USER_CHAIN:
            entries = self.chain(state, changed)[8:] + pack(*self.user.chain)
            return pack(len(entries) // 8) + entries
        if state.codec == AS_USER_REGISTERS:
            self.leaf = self.leaf or self.user.ip
            return pack(self.user.abi, *self.user.registers)
        if state.codec == AS_USER_STACK:
            return self.user.stack()
        return b""  # the ip, which laid_out() fills in last

    def time(self, state: Field) -> int:
        coded = (state.own.varint() << 8 | self.columns[TIME_LOW].byte()) & U64
        error, close = unzigzag(coded), state.step < 2**63 and coded <= state.step // 2
        state.previous = (state.previous + state.step + error) & U64
        if close:
            state.step = (state.step + (error // 16 if error > 0 else -(-error // 16))) & U64
        elif not state.steady:
            state.step = (state.step + error) & U64
        state.steady = close
        return state.previous

    def array(self, state: Field) -> bytes:
        count, numbers = state.own.varint(), []
        require(8 * count <= MAX_RECORD)
        for j in range(count):
            old = state.remembered[j % 64]
            if state.codec == AS_COUNTERS:
                state.remembered[j % 64] = (old + state.own.diff()) & U64
            else:
                state.remembered[j % 64] = self.value(state.own, old)
            numbers.append(state.remembered[j % 64])
        return pack(*numbers)

    def value(self, column: Cursor, old: int) -> int:
        """8.3: a number, coded against the one that it replaces."""
        code = column.varint()
        if code == 0:
            return old
        if code == 1:
            self.words.append((old + self.columns[DIFFERENCES].diff()) & U64)
            return self.words[-1]
        require(code - 1 < len(self.words))
        return self.words[code - 1]

    def follower(self, context: int, role: int) -> int:
        """8.3: the word after `context`."""
        group = self.groups[role + 2 * (self.words[context] >> 48 == 0xFFFF)]
        code = group.codes.byte()
        if 2 <= code < 26:
            return self.use(context, role, code - 2)
        if code == 1:
            word = group.known()
            require(0 < word < len(self.words))
        else:
            word = len(self.words)
            self.words.append(group.near(code - 26) if code
                              else group.far(self.columns[FIRST_NEW:FIRST_GROUP]))
        # This appends to a list of up to 23, and replaces the last of 24.
        self.followers.setdefault((context, role), [])[23:] = [Follower(word)]
        return word

    def use(self, context: int, role: int, position: int) -> int:
        followers = self.followers.get((context, role), [])
        require(position < len(followers))
        used = followers[position]
        used.count += 1
        if position and used.count > followers[position - 1].count:
            followers[position - 1], followers[position] = used, followers[position - 1]
        return used.word

    def chain(self, state: Field, changed: bool) -> bytes:
        """8.4: a call chain."""
        if changed:
            state.previous = -self.get(MARKERS) & U64
        shapes = self.columns[KERNEL_CHAINS] if state.previous == CONTEXT_KERNEL else state.own
        count, has_hits = divmod(shapes.varint(), 2)
        require(8 * count <= MAX_RECORD)
        start = pack(count + 1, state.previous) if state.previous else pack(count)
        if count == 0:
            self.leaf = 0
            return start
        path = [0]  # the root, then the callers, outermost first; the last is the context
        while callers_left := count - len(path):
            code = self.get(HITS) if has_hits else 1
            require(code <= callers_left)
            for _ in range(code - 1 if code else callers_left):
                path.append(self.use(path[-1], CALLERS, 0))
            if code:
                path.append(self.follower(path[-1], CALLERS))
        self.leaf = self.words[self.follower(path[-1], LEAVES)]
        return start + pack(self.leaf, *(self.words[word] for word in reversed(path[1:])))

    def stack(self, state: Field) -> bytes:
        """8.5: a stack copy."""
        size = state.previous
        if size == 0:
            return pack(0)
        used = state.own.varint()
        require(size % 8 == 0 and used <= size <= MAX_RECORD)
        length = (used + 7) // 8
        state.step = (state.step + state.own.varint()) & U64
        places = [(state.step - length + j) % 65536 for j in range(length)]
        j = 0
        while j < length and (code := self.get(STACK_RUNS)):
            j += code - 1
            count = self.get(STACK_RUNS)
            require(1 <= count <= length - j)
            for place in places[j:j + count]:
                self.image[place] = self.value(self.columns[STACK_WORDS], self.image[place])
            j += count
        copy = pack(*(self.image[place] for place in places))[:used]
        return pack(size) + copy.ljust(size, b"\0") + pack(used)


# Section 9: user parts

(SHAPE, TOP, TOP_NUMBER, SHARED, TRAIL, SITE, STEP, POINTER, POINTER_NUMBER, REGION, ANY_REGION,
 REGION_NUMBER, PAGE, LOW, RUNNING, MASK, MASK_BITS, REGISTER, ANY_REGISTER, REGISTER_POINTS,
 REGISTER_NUMBER, UNEXPECTED, MORE, CALLER) = range(1, 25)  # RUNNING is the use called IP
CONTEXT_USER = 2**64 - 512


def mix(a: int, b: int) -> int:
    """What the specification calls hash()."""
    return (a * 0x9E3779B97F4A7C15 + b) * 0x9E3779B97F4A7C15 & U64


def slot(use: int, key: int) -> int:
    return mix(key, use) >> 48


@dataclass
class Guess:
    value: int
    count: int = 1


@dataclass
class Odds:
    numbers: list[int]
    weight: int = 20480

    def move(self, aims: list[int]) -> None:
        self.numbers = [old + ((aim - old) * self.weight >> 16)
                        for old, aim in zip(self.numbers, aims)]
        self.weight = max(self.weight - (self.weight**2 >> 16), 768)


class Guesser:
    """9.1 to 9.3. Every result is modulo 2^64."""

    def __init__(self, column: Cursor) -> None:
        self.column, self.range, self.code = column, U64, int.from_bytes(column.take(8), "big")
        self.bits: dict[tuple[int, int], Odds] = {}
        self.digits: dict[int, Odds] = {}
        self.lists: dict[int, list[Guess]] = {}

    def narrow(self, start: int, size: int) -> None:
        self.code, self.range = self.code - start, size
        if size < 2**32:
            self.range = size << 32
            self.code = (self.code << 32 | int.from_bytes(self.column.take(4), "big")) & U64

    def bit(self, use: int, index: int) -> int:
        odds = self.bits.setdefault((use, index), Odds([32768]))
        bound = (self.range >> 16) * odds.numbers[0]
        result = self.code < bound
        self.narrow(*((0, bound) if result else (bound, self.range - bound)))
        odds.move([65535 if result else 1])
        return int(result)

    def digit(self, place: int) -> int:
        odds = self.digits.setdefault(place % 4096, Odds([2047 * i for i in range(16)]))
        unit, starts = self.range >> 15, [*odds.numbers, 32767]
        result = max(i for i in range(16) if starts[i] <= self.code // unit % 32768)
        self.narrow(unit * starts[result], unit * (starts[result + 1] - starts[result]))
        odds.move([i + 32751 * (i > result) for i in range(16)])
        return result

    def plain(self, count: int) -> int:
        result = 0
        for _ in range(count):
            unit = self.range >> 4
            digit = self.code // unit % 16
            self.narrow(unit * digit, unit)
            result = 16 * result + digit
        return result

    def tree(self, place: int, count: int) -> int:
        result = node = 0
        for _ in range(count):
            digit = self.digit(place + node)
            result, node = 16 * result + digit, 16 * node + digit + 1
        return result

    def number(self, use: int, key: int = 0) -> int:
        length = self.digit(slot(use, 32 * key))
        length += length == 15
        high = min(length, 2)
        low = length - high
        return self.tree(slot(use, 32 * key + length), high) << 4 * low | self.plain(low)

    def signed(self, use: int) -> int:
        return unzigzag(self.number(use))

    def guess(self, use: int, key: int, other: Callable[[], int]) -> int:
        guesses = self.lists.setdefault(slot(use, key), [])
        for rank, each in enumerate([*guesses]):
            odds = 6 * each.count + 2 * min(rank, 2) + (each is guesses[-1])
            if self.bit(use, odds):
                each.count = min(each.count + 1, 15)
                guesses.insert(0, guesses.pop(min(rank, 15)))
                return each.value
            if rank >= 15:
                del guesses[15]
        value = other() & U64
        guesses.insert(0, Guess(value))
        return value

    def page(self, near: int) -> int:
        old = near >> 20
        region = self.guess(REGION, old, lambda: self.guess(
            ANY_REGION, 0, lambda: old + self.signed(REGION_NUMBER)))
        return (region << 12 | self.tree(slot(PAGE, region), 3)) & U64

    def address(self, near: int) -> int:
        page = self.page(near)
        return self.guess(LOW, page, lambda: page << 8 | self.plain(2))


@dataclass
class Word:
    at: int
    value: int
    trail: int
    code: int
    code_at: int
    pointer: int


class UserParts(Guesser):
    """9.4 to 9.6. It holds the part that was decoded last."""

    def __init__(self, column: Cursor) -> None:
        super().__init__(column)
        self.shape = self.top = self.shared = self.sp = self.ip = 0
        self.size = self.word_size = self.abi = 0
        self.words: list[Word] = []
        self.registers: list[int] = []
        self.chain: list[int] = []

    def decode(self, thread: int) -> None:
        last = self.shape, self.top
        self.shape = self.guess(SHAPE, 0, lambda: self.plain(16))
        self.size, self.word_size, self.abi, count, sp, ip, fp = struct.unpack("<H6B",
                                                                               pack(self.shape))
        require(self.word_size in (4, 8) and max(sp, ip) < count <= 64 and sp != ip)
        self.top = self.guess(TOP, thread, lambda: self.top + self.signed(TOP_NUMBER))
        if (self.shape, self.top) == last:
            self.shared = (self.shared + self.signed(SHARED)) & U64
            require(self.shared <= len(self.words))
            del self.words[self.shared:]
        else:
            self.words = []
        self.decode_words()
        self.registers = self.decode_registers(count, {sp: self.sp, ip: self.ip})
        self.chain = self.decode_chain(self.registers[fp] if fp < count else 0)

    def decode_words(self) -> None:
        last = self.words[-1] if self.words else Word(self.top, 0, self.top, 0, self.top, 0)
        while True:
            item = self.item(last)
            at, kind, rest = (last.at - (item & 0xFFFC)) & U64, item & 3, item >> 16
            require((self.top - at) & U64 <= self.size and kind != 3)
            if kind == 2:
                self.sp, self.ip = at, rest << 8 | self.tree(slot(RUNNING, rest), 2)
                return
            require(at != last.at)
            trail, pointer = (last.trail << 22 | mix(0, item) >> 42) & U64, (at + rest) & U64
            last = (Word(at, pointer, trail, last.code, last.code_at, pointer) if kind
                    else Word(at, rest, trail, rest, at, last.pointer))
            self.words.append(last)

    def item(self, last: Word) -> int:
        def new() -> int:
            step = self.number(STEP, last.at >> 3 & 1) & 0xFFFF
            at = last.at - (step & 0xFFFC)
            if step & 3 == 1:
                rest = self.guess(POINTER, last.pointer, lambda: at + 4 * self.number(
                    POINTER_NUMBER, at >> 3 & 1)) - at
            else:
                rest = self.page(last.code) if step & 3 else self.address(last.code)
            return rest << 16 | step

        site = mix(last.code, last.code_at - last.at)
        return self.guess(TRAIL, last.trail, lambda: self.guess(SITE, site, new))

    def decode_registers(self, count: int, known: dict[int, int]) -> list[int]:
        mask = self.guess(MASK, self.ip >> 8, lambda: sum(
            self.bit(MASK_BITS, i) << i for i in range(count) if i not in known))
        return [known[i] if i in known else self.register(i) if mask >> i & 1 else 0
                for i in range(count)]

    def register(self, i: int) -> int:
        def value() -> int:
            if self.bit(REGISTER_POINTS, i):
                return self.sp + self.number(REGISTER_NUMBER)
            return self.address(self.ip)

        def fold(number: int) -> int:
            distance = (number - self.sp) & U64
            return 2**63 + distance if distance < 65536 else number

        item = self.guess(REGISTER, mix(self.ip >> 8, i),
                          lambda: fold(self.guess(ANY_REGISTER, i, value)))
        return (self.sp + item - 2**63) & U64 if 0 <= item - 2**63 < 65536 else item

    def decode_chain(self, frame: int) -> list[int]:
        chain, words = [CONTEXT_USER, self.ip], self.words[::-1]
        for before, word in zip([None, *words], words):
            if frame and word.at == (frame + self.word_size) & U64:
                chain.append(word.value)
                frame = before.value if before and before.at == frame else 0
        wrong = self.number(UNEXPECTED)
        require(wrong <= len(chain))
        del chain[len(chain) - wrong:]
        if self.bit(MORE, 0):
            while entry := self.caller(chain):
                chain.append(entry)
        return chain

    def caller(self, chain: list[int]) -> int:
        require(len(chain) < 8192)
        last = chain[-1] if chain else 0
        return self.guess(CALLER, last, lambda: self.bit(MORE, 1) and self.address(last))

    def stack(self) -> bytes:
        """4: the pruned stack."""
        words = self.words[::-1]
        arrays = (b"".join(pack((word.at - self.sp) & U64)[:2] for word in words),
                  b"".join(pack(word.value)[:self.word_size] for word in words))
        head = struct.pack("<4H", self.size, (self.top - self.sp) & U64, len(words),
                           0x8000 | self.word_size)
        return head + b"".join(array + bytes(-len(array) % 8) for array in arrays)


# Section 1: blocks

class Block:
    """What the 40 bytes at `start` claim, true or not."""

    def __init__(self, file: bytes, start: int) -> None:
        self.file, self.start = file, start
        (self.type, self.flags, head_size, self.stored_size, self.raw_size, self.sequence,
         self.content_sum, self.header_sum) = struct.unpack_from("<4xBBHIIQQQ", file, start)
        body_start = start + BLOCK_HEADER_SIZE + head_size
        self.head = file[start + BLOCK_HEADER_SIZE:body_start]
        self.end: int = body_start + self.stored_size

    def header_matches(self, uuid: bytes) -> bool:
        checksum = xxhash.xxh3_64_intdigest(uuid + self.file[self.start:self.start + 32])
        return len(uuid) == 16 and bool(checksum == self.header_sum)

    def is_sound(self, uuid: bytes) -> bool:
        if self.end > len(self.file):
            return False
        if not self.header_matches(self.head[:16] if self.type == HEADER else uuid):
            return False
        content = self.file[self.start + BLOCK_HEADER_SIZE:self.end]
        return bool(xxhash.xxh3_64_intdigest(content) == self.content_sum)

    def check_limits(self, size: int) -> None:
        largest = min(MAX_SIZE, MAX_EXPANSION * (self.end - self.start))
        if self.stored_size > MAX_SIZE or size > largest:
            raise Refused("limit")

    def body(self, mask: bytes = b"") -> bytes:
        stored = self.file[self.end - self.stored_size:self.end]
        if mask:
            stored = bytes(byte ^ mask[i % 16] for i, byte in enumerate(stored))
        return decompress(stored, self.raw_size) if self.flags & ZSTD else stored


def decompress(stored: bytes, raw_size: int) -> bytes:
    """Decode one or more whole frames, in small steps so as to stop soon after `raw_size`."""
    cursor, raw = Cursor(stored), bytearray()
    while True:
        frame = zstandard.ZstdDecompressor().decompressobj()
        while not frame.eof:
            require(cursor.left() > 0 and len(raw) <= raw_size)
            try:
                raw += frame.decompress(cursor.take(min(1024, cursor.left())))
            except zstandard.ZstdError as error:
                raise Malformed from error
        cursor.at -= len(frame.unused_data)
        if not cursor.left():
            require(len(raw) == raw_size)
            return bytes(raw)


def find_block(file: bytes, at: int, uuid: bytes = b"") -> Block | None:
    """The first sound block at or after `at`. With no UUID, only a HEADER block can be sound."""
    while 0 <= (at := file.find(SYNC, at)) <= len(file) - BLOCK_HEADER_SIZE:
        if (block := Block(file, at)).is_sound(uuid):
            return block
        at += 1
    return None


# Sections 2 to 7: a recording

@dataclass
class Event:
    index: int
    leader: int
    flags: int
    attr: bytes
    name: bytes


@dataclass
class Attachment:
    kind: int
    name: bytes
    content: bytearray = field(default_factory=bytearray)
    damaged: bool = False


@dataclass
class Record:
    type: int
    ring: int
    data: bytes
    time: int = 0
    event: Event | None = None
    restated: bool = False


@dataclass
class Hole:
    begin: int
    end: int


@dataclass
class Batch:
    """The records of a DATA or STATE block."""
    min_time: int
    records: list[Record]
    is_state: bool
    counts: bool
    undecodable: bool = False
    stand_in: Hole | None = None


class Recording:
    """The first pass: takes in the blocks of the recording that starts at `start`."""

    def __init__(self, file: bytes, start: int, header: Block) -> None:
        self.uuid = header.head[:16]
        big_endian = int.from_bytes(header.head[20:24], "little") & 1
        self.order: ByteOrder = "big" if big_endian else "little"
        self.status = COMPLETE
        self.events: dict[int, Event] = {}
        self.ids: dict[int, tuple[int, int, int]] = {}  # event, cpu, tid
        self.facts: dict[bytes, bytes] = {}
        self.binaries: dict[bytes, tuple[bytes, bytes, int]] = {}  # path, build id, segments
        self.problems: dict[tuple[bytes, bytes], tuple[bytes, int]] = {}  # not in the dump
        self.attachments: dict[int, Attachment] = {}
        self.trace: list[tuple[tuple[int, ...], Block]] = []  # each with the fields of its head
        self.stored: list[Batch | Hole] = []
        self.seen = self.mark = self.latest = self.settled = self.after = 0  # 7.2
        self.wanted = True
        self.last_hole: Hole | None = None
        self.parts: list[Batch] = []  # a checkpoint's STATE blocks so far, if none was lost
        self.whole_since_header = self.had_whole_checkpoint = False  # 7.3
        self.stop = self.read_blocks(file, start)

    def worsen(self, status: int) -> None:
        self.status = max(self.status, min(status, DAMAGED))

    def lose_block(self) -> None:
        self.worsen(DAMAGED)
        self.parts, self.whole_since_header = [], False

    def read_blocks(self, file: bytes, start: int) -> int:
        """7.1: the loop. Returns where the recording stops."""
        at = start + 8 if file.startswith(MAGIC, start) else start
        expected = 0
        while block := find_block(file, at, self.uuid):
            restarts = block.sequence == 0 and expected > 0
            if block.type == HEADER and (block.head[:16] != self.uuid or restarts):
                room_for_magic = block.sequence == 0 and block.start >= at + 8
                return self.cut(file, at, block.start - 8 if room_for_magic else at)
            block.check_limits(block.raw_size)
            if block.sequence != expected or block.start != at:
                self.lose_block()
            at = block.end
            if block.sequence < expected:
                continue
            expected = block.sequence + 1
            try:
                if self.take_in(block) and block.type == END:
                    return at
            except Malformed:
                self.lose_block()
        return self.cut(file, at, len(file))

    def cut(self, file: bytes, at: int, stop: int) -> int:
        self.worsen(TRUNCATED)
        if stop - at >= BLOCK_HEADER_SIZE:
            partial = Block(file, at)
            if not (partial.header_matches(self.uuid) and partial.end > stop):
                self.worsen(DAMAGED)
        if self.latest > max(self.settled, self.mark):  # 7.2
            self.add_hole(max(self.settled, self.mark) + 1, FOREVER)
        return stop

    def take_in(self, block: Block) -> bool:
        """Returns false if the block is passed over, as a later version's (1, Growth)."""
        if block.type not in LEAST_HEAD or block.flags & ~(REQUIRED | ZSTD):
            if block.flags & REQUIRED:
                raise Refused("newer")
            tell(f"passed over a block of type {block.type} with flags {block.flags}")
            return False
        require(len(block.head) >= LEAST_HEAD[block.type])
        require(bool(block.flags & ZSTD) or block.stored_size == block.raw_size)
        head = Cursor(block.head)
        if block.type == HEADER:  # 2
            (min_reader,) = head.unpack("18xH")
            if min_reader > 2:
                raise Refused("newer")
            self.whole_since_header = True
        elif block.type == DEFINITIONS:  # 3
            body = Cursor(block.body())
            while body.left():
                kind, size = body.unpack("II")
                self.define(kind, Cursor(body.take(size)))
        elif block.type in (DATA, STATE):
            self.take_records(block, head)
        elif block.type == ATTACHMENT:
            self.take_piece(block, head)
        elif block.type == TRACE:  # 5
            self.trace.append((head.unpack("IiiIQQQ"), block))
        elif block.type == INDEX:  # 6: the list is not needed, but it has to decompress
            block.body()
        else:
            self.worsen(head.unpack("8xI")[0])
        return True

    def define(self, kind: int, entry: Cursor) -> None:
        """3: one entry. Unknown kinds and bytes after the known fields are passed over."""
        if kind == 1:
            index, leader, flags, _scale, attr_size = entry.unpack("IIIdI")
            require(attr_size >= 64)
            attr = entry.take(attr_size)
            name, *_ = [entry.text() for _ in range(8)]
            self.events.setdefault(index, Event(index, leader, flags, attr, name))
        elif kind == 2:
            number, event, cpu, tid = entry.unpack("QIii")
            _, old_cpu, old_tid = self.ids.get(number, (event, -1, -1))
            self.ids[number] = event, old_cpu if cpu == -1 else cpu, old_tid if tid == -1 else tid
        elif kind == 3:
            key = entry.text()
            self.facts[key] = entry.text()
        elif kind == 4:
            path = entry.text()
            entry.unpack("IIQQ")  # major, minor, inode, generation
            buildid = entry.buildid()
            *_, segments = entry.unpack("QQQIII")
            require(segments <= 1024)
            entry.take(36 * segments)
            self.binaries.setdefault(entry.data[:entry.at], (path, buildid, segments))
        elif kind == 5:
            problem = entry.text(), entry.text()
            self.problems[problem] = entry.text(), entry.unpack("Q")[0]

    def take_piece(self, block: Block, head: Cursor) -> None:
        """5: one piece of an attachment."""
        number, offset, kind, _pid, _time, _inode = head.unpack("IQIiQQ")
        head.buildid()
        name, piece = head.text(), block.body(mask=self.uuid)
        attachment = self.attachments.setdefault(number, Attachment(kind, name))
        attachment.damaged |= offset != len(attachment.content)
        if not attachment.damaged:
            attachment.content += piece

    def take_records(self, block: Block, head: Cursor) -> None:
        """4: a DATA or STATE block, then the four steps of 7.2."""
        (encoding, decoded_size, min_time, max_time, watermark, changes_before, last_change,
         changes, part, flags) = head.unpack("IIQQQQQIHH")
        if encoding > 1:
            raise Refused("newer")
        block.check_limits(decoded_size)
        require(self.order == "little" if encoding else decoded_size == block.raw_size)
        batch = Batch(min_time, [], block.type == STATE, block.type == DATA)
        try:
            body = block.body()
            batch.records += [*self.split(ColumnDecoder(body).decode(decoded_size) if encoding
                                          else body)]
        except Malformed:
            batch.undecodable = True
            if changes or batch.is_state:
                batch.stand_in = Hole(min_time, FOREVER if max_time == U64 else max_time)

        if changes_before != self.seen or block.type == DATA:
            self.parts = []
        if changes_before != self.seen:
            self.add_hole(self.mark, max(self.mark, last_change))
        self.seen, self.mark = changes_before + changes, watermark
        self.stored.append(batch)
        if block.type == DATA:
            self.latest = max(self.latest, max_time)
            if flags & SETTLED:
                self.settled = self.latest
            return
        self.had_whole_checkpoint |= self.whole_since_header
        self.parts = [*self.parts[:part], batch] if part in (0, len(self.parts)) else []
        if flags & LAST_PART:
            if self.parts and self.wanted and min_time >= self.after:
                self.wanted = False
                for each in self.parts:
                    each.counts = True
            self.parts = []

    def split(self, body: bytes) -> Iterator[Record]:
        """4: the records of a plain body, without perf's own."""
        runs = Cursor(body)
        while runs.left():
            ring, size = runs.unpack("iI")
            run = Cursor(runs.take(size))
            while run.left():
                data = run.record(self.order)
                record_type = int.from_bytes(data[:4], self.order)
                if not 64 <= record_type <= 255:
                    yield Record(record_type, ring, data)

    def add_hole(self, begin: int, end: int) -> None:
        if self.last_hole and begin <= self.last_hole.end:
            self.last_hole.end = max(self.last_hole.end, end)
        else:
            self.last_hole = Hole(begin, end)
            self.stored.append(self.last_hole)
        self.wanted, self.after = True, self.last_hole.end


class Timeline:
    """The second pass (7.3): gives each record its event and time, and orders them."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.order = recording, recording.order
        self.first = next((e for e in recording.events.values() if not e.flags & TOOL), None)
        may_lack_events = recording.status == DAMAGED and not recording.had_whole_checkpoint
        self.ignore_ids = len(recording.events) == 1 and not may_lack_events

    def records(self) -> list[Record]:
        records: list[Record] = []
        for item in self.recording.stored:
            hole = item if isinstance(item, Hole) else item.stand_in if item.counts else None
            if hole:
                records.append(self.hole_record(GAP_BEGIN, hole.begin))
                if hole.end != FOREVER:
                    records.append(self.hole_record(GAP_END, hole.end))
            if isinstance(item, Batch) and item.counts:
                self.recording.worsen(DAMAGED if item.undecodable else COMPLETE)
                self.place(item)
                records += [record for record in item.records if record.type != DAMAGE]
        return sorted(records, key=lambda record: record.time)  # stable: ties stay as stored

    def hole_record(self, record_type: int, time: int) -> Record:
        layout = "<IHHQ" if self.order == "little" else ">IHHQ"
        return Record(record_type, -1, struct.pack(layout, record_type, 0, 16, time), time)

    def place(self, batch: Batch) -> None:
        """Set the event and the time of each record. Here U64 stands for no time."""
        times = []
        for record in batch.records:
            record.event, record.restated = self.event_of(record), batch.is_state
            times.append(batch.min_time if batch.is_state else self.time_of(record))
        earlier, later = batch.min_time, U64
        for record, time in zip(batch.records, times):
            record.time = earlier = earlier if time == U64 else time
        for record, time in zip(reversed(batch.records), reversed(times)):
            later = later if time == U64 else time
            record.time = min(record.time, later)

    def event_of(self, record: Record) -> Event | None:
        fields = self.fields(record, self.first)
        number = fields.get(IDENTIFIER, fields.get(ID, 0))
        if number == 0 or self.ignore_ids:
            return self.first
        known = self.recording.ids.get(number)
        event = self.recording.events.get(known[0]) if known else None
        return event if event or record.type == SAMPLE else self.first

    def time_of(self, record: Record) -> int:
        if record.type in CONTAINER_TYPES and len(record.data) >= 16:
            return self.number(record.data, 8)
        return self.fields(record, record.event).get(TIME, U64)

    def number(self, data: bytes, at: int, size: int = 8) -> int:
        return int.from_bytes(data[at:at + size], self.order)

    def fields(self, record: Record, event: Event | None) -> dict[int, int]:
        """The start of a sample or the trailer of another record, by `sample_type` bit."""
        if event is None or record.type >= 64:
            return {}
        sample_type, size = self.number(event.attr, 24), len(record.data)
        if record.type == SAMPLE:
            bits, start = [bit for bit in SAMPLE_START if sample_type >> bit & 1], 8
        else:
            bits = [bit for bit in TRAILER if sample_type >> bit & 1]
            start = size - 8 * len(bits)
            sample_id_all = self.number(event.attr, 40) >> (45 if self.order == "big" else 18) & 1
            if not sample_id_all or start < 8:
                return {}
            start = min(start, (self.end_of_own_fields(record) + 7) // 8 * 8)
        places = range(start, size - 7, 8)
        return {bit: self.number(record.data, at) for bit, at in zip(bits, places)}

    def end_of_own_fields(self, record: Record) -> int:
        """For the types whose `size` can be overstated; for any other, the record's end."""
        data = record.data
        if record.type == KSYMBOL:  # u64 addr, u32 len, u16 ksym_type, u16 flags, text name
            return data.find(0, 24) + 1 or len(data)
        if record.type == BPF_EVENT:  # u16 type, u16 flags, u32 id, u8 tag[8]
            return 24
        if record.type == TEXT_POKE:  # u64 addr, u16 old_len, u16 new_len, the old and new bytes
            return 20 + self.number(data, 16, 2) + self.number(data, 18, 2)
        return len(data)


def read_file(file: bytes) -> Iterator[Recording]:
    """7.1: the recordings of a file, and what follows the last."""
    start, header = 0, find_block(file, 0)
    if header is None:
        raise Refused("unreadable")
    while header:
        recording = Recording(file, start, header)
        start = recording.stop
        header = find_block(file, start)
        if header is None and start < len(file):
            tell(f"skipped {len(file) - start} bytes after the last recording")
            if MAGIC.startswith(file[start:start + 8]):
                recording.worsen(TRUNCATED)
        yield recording


# The dump

def quote(text: bytes) -> str:
    plain = {*range(ord("!"), ord("~") + 1)} - {*b'%"'}
    return '"' + "".join(chr(byte) if byte in plain else f"%{byte:02x}" for byte in text) + '"'


def digest(data: bytes | bytearray) -> str:
    return f"{xxhash.xxh3_64_intdigest(bytes(data)):016x}"


def dump(recording: Recording) -> None:
    records = Timeline(recording).records()
    status = ("complete", "truncated", "damaged")[recording.status]
    print("recording", recording.uuid.hex(), recording.order, status)
    for index, event in sorted(recording.events.items()):
        print("event", index, event.leader, event.flags, digest(event.attr), quote(event.name))
    for number, descriptor in sorted(recording.ids.items()):
        print("id", number, *descriptor)
    for key, value in sorted(recording.facts.items()):
        print("fact", quote(key), quote(value))
    for path, buildid, segments in recording.binaries.values():
        print("binary", quote(path), f'"{buildid.hex()}"', segments)
    for each in recording.attachments.values():
        print("attachment", each.kind, quote(each.name), len(each.content), digest(each.content),
              "damaged" if each.damaged else "whole")
    for fields, block in recording.trace:
        print("trace", *fields, block.raw_size, digest(block.body()))
    for record in records:
        owner = record.event if record.type == SAMPLE else None
        label = f"sample {owner.index}" if owner else f"record {record.type}"
        suffix = " restated" if record.restated else ""
        print(label, len(record.data), record.ring, digest(record.data) + suffix)
    if unknown := sum(record.type not in KNOWN_TYPES for record in records):
        tell(f"records of an unknown type: {unknown}")
    if orphans := sum(record.type == SAMPLE and not record.event for record in records):
        tell(f"samples with no event: {orphans}")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: reader.py FILE")
    with open(sys.argv[1], "rb") as stream:
        file = stream.read()
    try:
        for recording in read_file(file):
            dump(recording)
    except Refused as cause:
        print("refused", cause)


if __name__ == "__main__":
    main()
