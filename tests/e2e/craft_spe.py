"""Builds Arm SPE's packets, and perf.data files that have them.

    data = SpeData()
    data.trace(load(100, pc=0x400100, addr=0x7000), branch(200, pc=0x400104, to=0x400200))
    data.write()
"""

import struct

from craft import PerfData

PMU_TYPE, PID, CODE = 8, 7, 0x400000
NEOVERSE_N1, OTHER_CORE = 0x413fd0c1, 0x481fd010
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
(EXCEPTION, RETIRED, L1D_ACCESS, L1D_REFILL, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED,
 LLC_ACCESS, LLC_MISS, REMOTE) = (1 << bit for bit in range(11))
END = b"\x01"


def indexed(header, index, payload, extended=False):
    prefix = bytes([0x20 | index >> 3]) if extended or index > 7 else b""
    return prefix + bytes([header | index & 7]) + payload


def address(index, value, top=0, **options):
    return indexed(0xb0, index, struct.pack("<Q", value % 2**56 | top << 56), **options)


def counter(index, value, **options):
    return indexed(0x98, index, struct.pack("<H", value), **options)


def sized(header, value, size):
    return bytes([header | (size.bit_length() - 1) << 4]) + value.to_bytes(size, "little")


def context(tid, index=0):
    return sized(0x44 | index, tid, 4)


def source(code, size=1):
    return sized(0x43, code, size)


def record(time, *packets, pc=CODE, level=0, op=(0, 0), events=RETIRED, events_size=2, latency=10):
    """One record, with these packets among the usual ones. A `time` of None ends it with END."""
    return b"".join([address(0, pc, 0x80 | level << 5), counter(0, latency),
                     sized(0x42, events, events_size), bytes([0x48 | op[0], op[1]]), *packets,
                     END if time is None else sized(0x41, time, 8)])


def load(time, *packets, addr=0x7000, subclass=0, **more):
    return record(time, address(2, addr), *packets, op=(1, subclass), **more)


def branch(time, *packets, to, subclass=0, **more):
    return record(time, address(1, to, 0x80), *packets, op=(2, subclass), **more)


class SpeData(PerfData):
    """Process PID runs on CPU 0 from time 3, with `program` at CODE. A tick is a nanosecond.

    `midrs`, one for each CPU, asks for the second form of the tracer's description.
    """

    def __init__(self, order="<", midr=NEOVERSE_N1, midrs=None, program="/bin/app", ticks=(0, 1, 0),
                 arch="aarch64", **attr):
        super().__init__(order, arch=arch)
        self.offsets = {}
        self.features[9] = self.string(f"{midr:#018x}")
        self.event("arm_spe_0/ts_enable=1/",
                   **{"type": PMU_TYPE, "config": 1, "period": 4096} | attr)
        self.pmus(arm_spe_0=PMU_TYPE)
        if ticks:
            self.time_conv(*ticks)
        cpus = [word for cpu, id in enumerate(midrs or [])
                for word in (0x1010101010101010, cpu, 3, id, PMU_TYPE, 256)]
        self.auxtrace_info(4, [2, 4, PMU_TYPE, len(midrs), *cpus] if midrs else [PMU_TYPE, 1])
        self.comm(1, PID, "app", exec=True)
        self.mmap(2, PID, CODE, 0x10000, program)
        self.itrace_start(3, PID)

    def trace(self, *parts, cpu=0, tid=-1, skip=0, announced=None, flags=0):
        """One read of a ring, `skip` bytes on. `announced` is the time of its AUX record."""
        data, stream = b"".join(parts), max(cpu, 0)
        offset = self.offsets.get(stream, 0) + skip
        self.offsets[stream] = offset + len(data)
        if announced is not None:
            self.aux(announced, offset, len(data), flags, pid=PID, tid=PID if tid < 0 else tid,
                     cpu=stream)
        self.auxtrace(data, offset, stream, cpu, tid)

    def mark(self, kind, time=0, value=0):
        """What only a container has, as `recfile convert` keeps it in a perf.data."""
        kinds = {"start_ns": 2, "midway": 4, "gap_begin": 0x10001, "gap_end": 0x10002}
        self.sideband(6, self.words([time, value, 0x5032535100000000 | kinds[kind]]), time)


def specimen(**options):
    """Each kind of record and of packet, on two CPUs."""
    data = SpeData(**options)
    data.fork(4, PID, PID, tid=8)
    first, second = context(PID), context(8)
    data.trace(load(100, counter(1, 4), counter(2, 1), address(3, 0x81234000, 0x80), source(0),
                    first, events=RETIRED | L1D_ACCESS | TLB_ACCESS, pc=CODE + 4),
               bytes(5), load(300, source(0xe), first, addr=0x7040, latency=300, events=0x33e),
               load(500, first, subclass=1, addr=0x7080, events=RETIRED | L1D_ACCESS),
               announced=600)
    data.trace(branch(200, second, to=CODE + 64, subclass=1, events=RETIRED | MISPREDICTED),
               record(400, counter(1, 2, extended=True), second, pc=CODE + 8),
               load(450, source(0xd), second, events=RETIRED | L1D_ACCESS | L1D_REFILL | REMOTE),
               cpu=1, announced=601)
    return data
