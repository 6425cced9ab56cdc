"""Builds perf.data files record by record, in either byte order, for cases that no kernel here
would produce. It shares no code with libformat.

    data = PerfData()
    data.event("cycles", CALLCHAIN)
    data.comm(1, pid=7, comm="app", exec=True)
    data.mmap(2, pid=7, address=0x400000, size=0x1000, path="/bin/app")
    data.sample(3, pid=7, ip=0x400100, callchain=[CONTEXT_USER, 0x400100, 0x400200])
    data.write("perf.data")

Every record method takes its time first, and `event=` (default: the first), `cpu=` and `misc=`.
"""

import struct
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import zstandard

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT) = (1 << bit for bit in range(25))
USUAL_FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD

FORMAT_ENABLED, FORMAT_RUNNING, FORMAT_ID, FORMAT_GROUP, FORMAT_LOST = 1, 2, 4, 8, 16
BRANCH_HW_INDEX = 1 << 17
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = (2**64 - n for n in (128, 512, 640))
COMPRESSED, COMPRESSED2 = 81, 83

# The attr's flag word, from bit 0. precise_ip takes two bits.
ATTR_FLAGS = """disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv
    exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_ip - mmap_data
    sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2
    comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output
    cgroup text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain
    defer_output""".split()
ATTR_FIELDS = {  # name: (offset, struct code)
    "type": (0, "I"), "size": (4, "I"), "config": (8, "Q"), "period": (16, "Q"),
    "sample_type": (24, "Q"), "read_format": (32, "Q"), "wakeup_events": (48, "I"),
    "bp_type": (52, "I"), "config1": (56, "Q"), "config2": (64, "Q"),
    "branch_sample_type": (72, "Q"), "sample_regs_user": (80, "Q"), "sample_stack_user": (88, "I"),
    "clockid": (92, "i"), "sample_regs_intr": (96, "Q"), "sample_max_stack": (108, "H"),
    "config3": (128, "Q"),
}
BRANCH_FLAGS = {  # name: (bit, width)
    "mispred": (0, 1), "predicted": (1, 1), "in_tx": (2, 1), "abort": (3, 1), "cycles": (4, 16),
    "type": (20, 4), "spec": (24, 2), "new_type": (26, 4), "priv": (30, 3),
}
COMMON_FIELDS = [("unsigned short common_type", 0, 2, 0), ("unsigned char common_flags", 2, 1, 0),
                 ("unsigned char common_preempt_count", 3, 1, 0), ("int common_pid", 4, 4, 1)]


def padded(data, multiple=8):
    return data + bytes(-len(data) % multiple)


def c_string(text):
    return (text if isinstance(text, bytes) else str(text).encode()) + b"\0"


def format_text(name, id, fields):
    """A tracepoint's format file. Each field is (declaration, offset, size, signed)."""
    def lines(group):
        return "".join(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};"
                       f"\tsigned:{int(signed)};\n" for declaration, offset, size, signed in group)

    return (f"name: {name}\nID: {id}\nformat:\n{lines(COMMON_FIELDS)}\n{lines(fields)}\n"
            'print fmt: ""\n')


class Event:
    def __init__(self, name, ids, attr):
        self.name, self.ids, self.attr = name, ids, attr
        self.id = ids[0] if ids else 0
        self.fields = attr["sample_type"]


@dataclass
class Pruned:
    """What rec keeps of a stack copy: `words` maps offsets to values."""

    words: dict
    copied: int
    size: int = 8192
    word_size: int = 8


class PerfData:
    """`order` is "<" or ">". `records` is the list of encoded records, free to be rearranged."""

    def __init__(self, order="<", arch="x86_64", kernel="6.1.0-crafted", hostname="crafted",
                 attr_size=128, long_size=8):
        self.order, self.attr_size, self.long_size = order, attr_size, long_size
        self.events, self.records, self.build_ids, self.formats = [], [], [], {}
        self.features = {3: self.string(hostname), 4: self.string(kernel), 6: self.string(arch)}

    def pack(self, layout, *values):
        """struct.pack in the file's order. Negative values wrap where the field is unsigned."""
        masks = {"Q": 2**64 - 1, "I": 2**32 - 1}
        if len(layout) == len(values):
            values = [v & masks[code] if code in masks else v for code, v in zip(layout, values)]
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack("Q" * len(values), *values)

    def string(self, text):
        data = padded(c_string(text), 64)
        return self.pack("I", len(data)) + data

    def bit_field(self, value, bit, width):
        return int(value) << (bit if self.order == "<" else 64 - bit - width)

    # Definitions

    def event(self, name="cycles", extra_fields=0, ids=None, **attr):
        """Add an event that samples USUAL_FIELDS and `extra_fields`, or exactly `sample_type=`.

        Other keywords are those of ATTR_FIELDS and ATTR_FLAGS. A name of None stores no names.
        """
        if ids is None:
            ids = [100 + 10 * len(self.events)]
        defaults = {"size": self.attr_size, "period": 1000, "sample_id_all": 1,
                    "sample_type": USUAL_FIELDS | extra_fields}
        self.events.append(Event(name, ids, defaults | attr))
        return self.events[-1]

    def tracepoint(self, name, id, fields, extra_fields=0, **attr):
        """Add the event "system:name" with its format: text, or fields as for format_text()."""
        system, short = name.split(":", 1)
        text = fields if isinstance(fields, (str, bytes)) else format_text(short, id, fields)
        self.formats.setdefault(system, []).append(c_string(text)[:-1])
        return self.event(name, RAW | extra_fields, **{"type": 2, "config": id, "period": 1} | attr)

    def payload(self, event, pid, layout, *values):
        """A tracepoint's raw bytes: the common fields, then struct.pack(layout, *values)."""
        return self.pack("HBBi", event.attr["config"], 0, 0, pid) + self.pack(layout, *values)

    def build_id(self, path, hex_id, misc=USER):
        id = bytes.fromhex(hex_id)
        body = self.pack("i20sB3x", -1, id, len(id)) + padded(c_string(path), 64)
        self.build_ids.append((misc | 0x8000, body))

    def group(self, leader, members, name="{anon_group}"):
        """Declare that `members` consecutive events, from `leader` on, are the file's one group."""
        self.features[17] = (self.pack("I", 1) + self.string(name)
                             + self.pack("II", self.events.index(leader), members))

    def pmus(self, **types):
        self.features[16] = self.pack("I", len(types)) + b"".join(
            self.pack("I", number) + self.string(name) for name, number in types.items())

    # Records

    def encode(self, type, body=b"", misc=0):
        return self.pack("IHH", type, misc, 8 + len(body)) + body

    def record(self, type, body=b"", misc=0):
        self.records.append(self.encode(type, body, misc))

    def round(self):
        self.record(68)

    def sideband(self, type, body, time, pid=0, tid=None, cpu=0, event=None, misc=0):
        """Add a kernel record other than a sample, with its trailer."""
        event = event or self.events[0]
        trailer = [(TID, self.pack("II", pid, pid if tid is None else tid)),
                   (TIME, self.pack("Q", time)), (ID, self.pack("Q", event.id)),
                   (STREAM_ID, self.pack("Q", event.id)), (CPU, self.pack("II", cpu, 0)),
                   (IDENTIFIER, self.pack("Q", event.id))]
        wanted = event.fields if event.attr["sample_id_all"] else 0
        self.record(type, padded(body) + b"".join(d for bit, d in trailer if wanted & bit), misc)

    def comm(self, time, pid, comm, tid=None, exec=False, **more):
        body = self.pack("II", pid, pid if tid is None else tid) + c_string(comm)
        self.sideband(3, body, time, pid, tid, **{"misc": 0x2000 if exec else 0} | more)

    def mmap(self, time, pid, address, size, path, offset=0, build_id=None, prot=5, inode=0,
             version=2, misc=USER, **more):
        body = self.pack("IIQQQ", pid, pid, address, size, offset)
        if version == 2:
            if build_id:
                misc |= 0x4000
                body += self.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
            else:
                body += self.pack("IIQQ", 0, 0, inode, 0)
            body += self.pack("II", prot, 2)
        type = 10 if version == 2 else 1
        self.sideband(type, body + c_string(path), time, pid, misc=misc, **more)

    def kernel_map(self, address=0xffffffff81000000, size=0x1000000):
        self.mmap(0, -1, address, size, "[kernel.kallsyms]_text", address, version=1, misc=KERNEL)

    def _task(self, type, time, pid, ppid, tid, ptid, more):
        tid, ptid = pid if tid is None else tid, ppid if ptid is None else ptid
        running = (ppid, ptid) if type == 7 else (pid, tid)
        self.sideband(type, self.pack("IIIIQ", pid, ppid, tid, ptid, time), time, *running, **more)

    def fork(self, time, pid, ppid, tid=None, ptid=None, **more):
        self._task(7, time, pid, ppid, tid, ptid, more)

    def exit(self, time, pid, ppid=1, tid=None, **more):
        self._task(4, time, pid, ppid, tid, None, more)

    def switch(self, time, pid, tid=None, out=False, preempted=False, other=None, **more):
        """`other`, the (pid, tid) switched to or from, makes it the CPU-wide record."""
        misc = (0x2000 if out else 0) | (0x4000 if preempted else 0)
        type, body = (15, self.pack("II", *other)) if other else (14, b"")
        self.sideband(type, body, time, pid, tid, misc=misc, **more)

    def lost(self, time, count, event=None, **more):
        body = self.words([(event or self.events[0]).id, count])
        self.sideband(2, body, time, event=event, **more)

    def lost_samples(self, time, count, **more):
        self.sideband(13, self.words([count]), time, **more)

    def throttle(self, time, on=True, event=None, **more):
        id = (event or self.events[0]).id
        self.sideband(5 if on else 6, self.words([time, id, id]), time, event=event, **more)

    def ksymbol(self, time, address, size, name, unregister=False, **more):
        body = self.pack("QIHH", address, size, 1, int(unregister)) + c_string(name)
        self.sideband(17, body, time, **more)

    def cgroup(self, time, id, path, **more):
        self.sideband(19, self.words([id]) + c_string(path), time, **more)

    def namespaces(self, time, pid, links, **more):
        """`links` holds a (device, inode) for each namespace."""
        body = self.pack("IIQ", pid, pid, len(links)) + b"".join(map(self.words, links))
        self.sideband(16, body, time, pid, **more)

    def deferred_callchain(self, time, pid, cookie, ips, tid=None, **more):
        self.sideband(22, self.words([cookie, len(ips), *ips]), time, pid, tid, **more)

    def aux(self, time, offset, size, flags=0, **more):
        self.sideband(11, self.words([offset, size, flags]), time, **more)

    def itrace_start(self, time, pid, tid=None, **more):
        body = self.pack("II", pid, pid if tid is None else tid)
        self.sideband(12, body, time, pid, tid, **more)

    def time_conv(self, shift=0, mult=1, zero=0):
        self.record(79, self.words([shift, mult, zero, 0, 0]) + self.pack("BB6x", 1, 0))

    def auxtrace_info(self, kind, words):
        self.record(70, self.pack("II", kind, 0) + self.words(words))

    def auxtrace(self, data, offset=0, stream=0, cpu=0, tid=-1, reference=0):
        """One read of an AUX ring. A file lists these in its index."""
        data = padded(data)
        head = self.pack("QQQIIII", len(data), offset, reference, stream, tid, cpu, 0)
        self.records.append(self.encode(71, head) + data)

    def sample(self, time, pid=1, ip=0x1000, tid=None, event=None, cpu=0, period=1000, misc=None,
               tail=b"", **values):
        """Add a sample with the fields that its event asks for, and then `tail`.

        Keywords: id, addr, read (the u64 words as laid out), callchain, raw (bytes), branches (of
        (from, to) or (from, to, {flag: value})), regs_user and regs_intr (values in mask order),
        abi, stack (bytes, or Pruned), weight, data_src, transaction, phys_addr, cgroup,
        data_page_size, code_page_size, aux (bytes). The mode follows from the top bit of `ip`.
        """
        event = event or self.events[0]
        values.setdefault("id", event.id)

        def word(name):
            return self.words([values.get(name, 0)])

        chain, aux = values.get("callchain", []), padded(values.get("aux", b""))
        raw = padded(bytes(4) + values.get("raw", b""))[4:]
        fields = [
            (IDENTIFIER, word("id")), (IP, self.words([ip])),
            (TID, self.pack("II", pid, pid if tid is None else tid)), (TIME, self.words([time])),
            (ADDR, word("addr")), (ID, word("id")), (STREAM_ID, word("id")),
            (CPU, self.pack("II", cpu, 0)), (PERIOD, self.words([period])),
            (READ, self.words(values.get("read", []))),
            (CALLCHAIN, self.words([len(chain), *chain])), (RAW, self.pack("I", len(raw)) + raw),
            (BRANCH_STACK, self._branches(event, values.get("branches", []))),
            (REGS_USER, self._registers(values.get("regs_user"), values.get("abi", 2))),
            (STACK_USER, self._stack(values.get("stack"))),
            (WEIGHT | WEIGHT_STRUCT, word("weight")), (DATA_SRC, word("data_src")),
            (TRANSACTION, word("transaction")),
            (REGS_INTR, self._registers(values.get("regs_intr"), values.get("abi", 2))),
            (PHYS_ADDR, word("phys_addr")), (CGROUP, word("cgroup")),
            (DATA_PAGE_SIZE, word("data_page_size")), (CODE_PAGE_SIZE, word("code_page_size")),
            (AUX, self.words([len(aux)]) + aux),
        ]
        if misc is None:
            misc = KERNEL if ip >> 63 else USER
        self.record(9, b"".join(data for bit, data in fields if event.fields & bit) + tail, misc)

    def _branches(self, event, branches):
        words = [len(branches)]
        if event.attr.get("branch_sample_type", 0) & BRANCH_HW_INDEX:
            words.append(0)
        for source, target, *flags in branches:
            bits = (self.bit_field(value, *BRANCH_FLAGS[name])
                    for name, value in dict(*flags).items())
            words += [source, target, sum(bits)]
        return self.words(words)

    def _registers(self, values, abi):
        return self.words([abi, *values] if values else [0])

    def _stack(self, data):
        if isinstance(data, Pruned):
            count, code = len(data.words), "Q" if data.word_size == 8 else "I"
            offsets, values = zip(*sorted(data.words.items())) if count else ((), ())
            head = 1 << 63 | data.word_size << 48 | count << 32 | data.copied << 16 | data.size
            return (self.words([head]) + padded(self.pack(f"{count}H", *offsets))
                    + padded(self.pack(f"{count}{code}", *values)))
        if not data:
            return self.words([0])
        return self.words([len(padded(data))]) + padded(data) + self.words([len(data)])

    # Output

    def attr(self, event):
        data, flags = bytearray(max(self.attr_size, 136)), 0
        for name, value in event.attr.items():
            if name in ATTR_FIELDS:
                offset, code = ATTR_FIELDS[name]
                struct.pack_into(self.order + code, data, offset, value)
            else:
                width = 2 if name == "precise_ip" else 1
                flags |= self.bit_field(value, ATTR_FLAGS.index(name), width)
        struct.pack_into(self.order + "Q", data, 40, flags)
        return bytes(data[:self.attr_size])

    def tracing_data(self):
        def text(data):
            return self.words([len(data)]) + data

        def formats(texts):
            return self.pack("I", len(texts)) + b"".join(map(text, texts))

        page = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_size};\tsigned:1;\n"
                "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n")
        systems = {name: texts for name, texts in self.formats.items() if name != "ftrace"}
        return b"".join([
            b"\x17\x08\x44tracing0.6\0", self.pack("BBI", self.order == ">", self.long_size, 4096),
            b"header_page\0", text(page.encode()), b"header_event\0", text(b""),
            formats(self.formats.get("ftrace", [])), self.pack("I", len(systems)),
            *(c_string(name) + formats(texts) for name, texts in systems.items()),
            self.pack("IIQ", 0, 0, 0)])

    def _features(self):
        features = dict(self.features)
        if all(event.name is not None for event in self.events):
            features[12] = self.pack("II", len(self.events), self.attr_size) + b"".join(
                self.attr(e) + self.pack("I", len(e.ids)) + self.string(e.name) + self.words(e.ids)
                for e in self.events)
        return features

    def data(self, compress=None, piece=1000):
        """The records. With `compress`, as one open zstd frame cut into records of that type."""
        plain = b"".join(self.records)
        if not compress:
            return plain
        encoder, records = zstandard.ZstdCompressor().compressobj(), []
        for start in range(0, len(plain), piece):
            packed = (encoder.compress(plain[start:start + piece])
                      + encoder.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
            if compress == COMPRESSED2:
                packed = self.words([len(packed)]) + padded(packed)
            records.append(self.encode(compress, packed))
        return b"".join(records)

    def pipe(self, **options):
        parts = [self.words([0x32454c4946524550, 16])]
        parts += [self.encode(64, self.attr(e) + self.words(e.ids)) for e in self.events]
        parts += [self.encode(80, self.words([number]) + body)
                  for number, body in sorted(self._features().items())]
        if self.formats:
            blob = padded(self.tracing_data())
            parts.append(self.encode(66, self.pack("II", len(blob), 0)) + blob)
        parts += [self.encode(67, body, misc) for misc, body in self.build_ids]
        return b"".join(parts) + self.data(**options)

    def file(self, killed=False, **options):
        """With `killed`, as a recorder leaves it that never finished: no size and no features."""
        features = self._features()
        if self.formats:
            features[1] = self.tracing_data()
        if self.build_ids:
            features[2] = b"".join(self.encode(0, body, misc) for misc, body in self.build_ids)
        if options.get("compress"):
            features[27] = self.pack("IIIII", 0, 1, 1, 4, 1 << 20)

        ids = attrs = b""
        for event in self.events:
            attrs += self.attr(event) + self.words([104 + len(ids), 8 * len(event.ids)])
            ids += self.words(event.ids)
        data, start = self.data(**options), 104 + len(ids) + len(attrs)
        places = zip(accumulate(map(len, self.records), initial=start), self.records)
        if index := [self.words([at, 48]) for at, r in places if r[:4] == self.pack("I", 71)]:
            features[18] = self.words([len(index)]) + b"".join(index)
        bits, width = sum(1 << number for number in features), 8 * self.long_size
        bitmap = [bits >> shift & (2**width - 1) for shift in range(0, 256, width)]
        front = (self.words([0x32454c4946524550, 104, self.attr_size + 16, 104 + len(ids),
                             len(attrs), start, 0 if killed else len(data), 0, 0])
                 + self.pack({32: "I", 64: "Q"}[width] * len(bitmap), *bitmap) + ids + attrs + data)
        if killed:
            return front
        table = bodies = b""
        for _, body in sorted(features.items()):
            table += self.words([len(front) + 16 * len(features) + len(bodies), len(body)])
            bodies += body
        return front + table + bodies

    def write(self, path="perf.data", pipe=False, **options):
        """Write the file form, or the pipe form, with the options of data() and file()."""
        Path(path).write_bytes(self.pipe(**options) if pipe else self.file(**options))
        return Path(path)
