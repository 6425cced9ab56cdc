"""Small perf.data files that between them hold every record and section that libformat parses.

Each function returns a craft.PerfData. SPECIMENS gives their bytes, in several forms.
"""

import craft
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, PerfData, c_string, padded

KERNEL_IP = 0xffffffff81000100
MODULE = 0xffffffffc0000000
# The time that perf gives to its totals of off-CPU time.
AT_EXIT = 2**64 - 2**32


def protobuf(*fields):
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def perf(**options):
    data = PerfData(**options)
    cycles = data.event("cycles", CALLCHAIN | craft.BRANCH_STACK | craft.REGS_USER
                        | craft.REGS_INTR, sample_regs_user=1, sample_regs_intr=1,
                        branch_sample_type=craft.BRANCH_HW_INDEX, defer_callchain=1)
    data.event("atom", config=8 << 32)
    wake = data.tracepoint("demo:wake", 77, [("int who", 8, 4, 1)])
    data.tracepoint("ftrace:print", 5, [("u64 ip", 8, 8, 0)])
    data.group(cycles, 2, "pair")
    data.pmus(cpu=4, cpu_atom=8)
    data.build_id("/bin/app", "ab" * 20)
    data.build_id("/bin/app", "cd" * 16)
    data.build_id("[kernel.kallsyms]", "ef" * 20, misc=craft.KERNEL)
    data.build_id("[guest.kernel.kallsyms]", "12" * 20, misc=4)
    data.features |= {
        5: data.string("6.18"), 7: data.pack("II", 4, 2), 8: data.string("Some CPU"),
        9: data.string("GenuineIntel,6,1,1"), 10: data.words([2048]), 99: b"future",
        11: data.pack("I", 3) + b"".join(map(data.string, ["perf", "it's so", "x"])),
        29: data.pack("IIQQ", 1, 1, 1_700_000_000 * 10**9, 5)}
    data.record(69, data.words([2, cycles.id, 0, 1, 7, 999, 0, 0, 0]))
    data.record(78, data.words([2, cycles.id]) + padded(b"cycles:P\0"))
    data.record(78, data.words([1, cycles.id]) + data.pack("d", 1))
    data.record(78, data.words([9, cycles.id]))
    data.record(78, data.words([2, 999]) + padded(b"nobody's\0"))
    data.record(79, data.words([10, 3, 5, 7, 255]) + b"\1\1" + bytes(6))
    data.record(84, bytes(16))
    data.record(200, bytes(8))
    data.kernel_map()
    data.comm(1, 7, "app", exec=True)
    data.mmap(2, 7, 0x400000, 0x1000, "/bin/app")
    data.mmap(3, 7, 0x600000, 0x1000, "/data", prot=1, misc=0x2002)
    data.fork(4, 7, 7, tid=8)
    data.lost(5, 2, event=craft.Event(None, [999], cycles.attr))
    data.round()
    for time, tid in ((10, 7), (11, 8)):
        data.sample(time, 7, KERNEL_IP, tid, branches=[(1, 2)], regs_user=[3], regs_intr=[4],
                    callchain=[CONTEXT_KERNEL, KERNEL_IP, craft.CONTEXT_USER_DEFERRED, 1])
    data.deferred_callchain(12, 7, 1, [0x400100])
    data.sample(13, 7, event=wake, raw=data.payload(wake, 7, "i", -1))
    data.sideband(11, data.words([0, 8, 0]), 14)
    return data


def stat():
    data = PerfData()
    clock = data.event("task-clock", sample_type=craft.IDENTIFIER, type=1, config=1)
    energy = data.event("energy", sample_type=craft.IDENTIFIER, type=9)
    other = data.event("other", sample_type=craft.IDENTIFIER, type=10)
    data.record(78, data.words([0, energy.id]) + b"Joules\0\0")
    data.record(78, data.words([1, energy.id]) + data.pack("d", 0.5))
    data.record(78, data.words([3, energy.id]) + data.pack("HHHI", 1, 1, 4, 0b100))
    data.record(78, data.words([3, other.id]) + data.pack("HBBHH", 2, 1, 0, 5, 5))
    data.record(73, data.words([1, 7, 0, 0]))
    data.record(74, data.pack("4H", 0, 2, 1, 3))
    for time, totals in ((1000, (5, 7, 40)), (2000, (6, 17, 4)), (None, (6, 18, 4))):
        for (event, index), total in zip(((clock, 0), (clock, 1), (energy, 0)), totals):
            data.record(76, data.pack("QIIQQQ", event.id, index, 0, total, 9, 9))
        if time:
            data.record(77, data.words([0, time]))
    return data


def off_cpu():
    """As perf 6.16 writes it: the samples are those of whoever ran the BPF program."""
    data = PerfData()
    data.event("cycles")
    other = data.event("bpf-output", craft.RAW, type=1, config=10)
    event = data.event("offcpu-time", craft.RAW, type=1, config=10)
    data.comm(1, 7, "app", exec=True)
    data.mmap(2, 7, 0x400000, 0x1000, "/bin/app")
    data.sample(10, 7, 0x400100)
    data.sample(11, 7, event=other, raw=b"mine")
    data.exit(30, 7)
    for time, period, chain in ((20, 600, [0x400200, 0x400300]), (AT_EXIT, 40, [0x400400]),
                                (AT_EXIT + 1, 5, [])):
        data.sample(time, 0, KERNEL_IP, event=event, period=1, raw=data.pack("II", 7, 7)
                    + data.words([period, len(chain) + 1, CONTEXT_USER, *chain, 0]))
    return data


def simpleperf():
    data = PerfData(arch="aarch64")
    event = data.event(None, ids=[], type=1)
    data.event(None, type=1, config=2)
    data.tracepoint("demo:wake", 77, [("int who", 8, 4, 1)])
    data.event(None, craft.RAW, type=2, config=78)
    event.id = 900
    data.kernel_map()
    data.mmap(0, 7, 0x7000, 0x1000, "/lib/new.so", offset=0x1000)
    data.mmap(0, -1, MODULE, 0x4000, "/lib/modules/my-drv.ko", version=1, misc=craft.KERNEL)
    data.features[134], data.records = data.data(), []
    data.features[129] = (b"event_type_info\0cpu-clock,1,0\npage-faults,1,2\0"
                          b"simpleperf_version\0001.0\0trace_offcpu\0false\0")

    def file(path, kind, start, address, size, name, tail=b""):
        return (c_string(path) + data.pack("IQIQI", kind, start, 1, address, size) + c_string(name)
                + tail)

    def symbol(address, name):
        return 4, protobuf((1, address), (2, 16), (3, name))

    # Fields of the two fixed widths, which a later version may add.
    future = b"\x79" + bytes(8) + b"\x7d" + bytes(4)
    sections = {
        128: [file("[kernel.kallsyms]", 0, 0, KERNEL_IP, 16, "in_kernel"),
              file("/lib/low.so", 2, 0x100, 0x110, 16, "in_low", data.words([0x2100])),
              file("/base.dex", 3, 0, 0x20, 16, "in_dex", data.pack("I", 0)),
              file("/cache", 2, 0, 0xc000, 16, "in_jit"),
              file("/tmp/perf-7.map", 4, 0, 0xd000, 16, "in_map")],
        132: [protobuf((1, b"/lib/new.so"), (2, 2), (3, 0x3000), (6, protobuf((1, 0x1000))),
                       symbol(0x3100, b"in_new"), symbol(0x3110, b"two\nlines")) + future,
              protobuf((1, b"/lib/modules/my-drv.ko"), (2, 1), (7, protobuf((1, 0x1000))),
                       symbol(0x20, b"in_module"))]}
    for number, files in sections.items():
        data.features[number] = b"".join(data.pack("I", len(entry)) + entry for entry in files)

    ids = data.encode(32774, data.words([1, 0, 900]))
    data.record(32772, ids[:11])
    data.record(32772, ids[11:])
    data.record(32773)
    blob, data.formats = data.tracing_data(), {}
    data.record(32777, data.pack("I", len(blob)) + blob)
    data.record(32778, bytes(16))
    data.mmap(1, 7, 0xa000, 0x1000, "/lib/low.so", offset=0x2000)
    data.mmap(1, 7, 0xb000, 0x1000, "/base.dex")
    data.mmap(1, 7, 0xc000, 0x1000, "/cache", offset=0x77, prot=0x4005)
    data.mmap(1, 7, 0xd000, 0x1000, "//anon")
    for time, ip in enumerate((0x7108, 0x7110, MODULE + 0x1020, 0xa110, 0xb020, 0xc000,
                               0xd000, KERNEL_IP), 10):
        data.sample(time, 7, ip)
    return data


def old_simpleperf():
    data = PerfData(arch="aarch64")
    data.event("cpu-clock", type=1)
    kallsyms = (b"ffffffff81000000 T _text\nffffffff81000100 T in_kernel\n"
                b"ffffffff81000200 T _etext\n")
    data.record(32769, data.pack("I", len(kallsyms)) + padded(kallsyms))
    data.record(32770, data.words([2, 1, 0x500]) + b"/lib/old.so\0\0\0\0\0")
    data.record(32771, data.words([0x510, 16, 1]) + b"in_old\0\0")
    data.kernel_map()
    data.mmap(1, 7, 0x9000, 0x1000, "/lib/old.so", offset=0x4000)
    data.sample(10, 7, 0x9010)
    data.sample(11, 7, KERNEL_IP)
    return data


def hiperf():
    data = PerfData(arch="aarch64")
    plain = data.event("hw-cpu-cycles", CALLCHAIN)
    hongmeng = data.event("hw-instructions", CALLCHAIN | craft.REGS_USER | 1 << 31, config=1)
    data.features[11] = data.string("hiperf record -a")
    data.features[193] = data.string("./app")

    def file(path, kind, start, offset, build_id, *symbols):
        return (data.string(path) + data.pack("IQQ", kind, start, offset) + data.string(build_id)
                + data.pack("I", len(symbols))
                + b"".join(data.pack("QI", at, size) + data.string(name)
                           for at, size, name in symbols))

    files = [file("/bin/app", 2, 0x2000, 0x1000, "ab" * 16, (0x2101, 16, "thumb"),
                  (0x2200, 16, "main")),
             file("[kernel.kallsyms]", 0, 0, 0, "", (KERNEL_IP + 32, 0, "after"),
                  (KERNEL_IP, 0, "in_kernel"), (KERNEL_IP, 0, "in_kernel")),
             file("[drv]", 1, 0, 0, "no hex", (MODULE, 16, "in_module")),
             file("/app.hap", 6, 2**64 - 1, 0, "ab" * 70, (0x10, 16, "in_script"))]
    data.features[192] = data.pack("I", len(files)) + b"".join(files)
    nodes = {1: 0x7204, 2: 1 << 40 | 0x7100, 3: 1 << 63 | 2 << 40 | CONTEXT_USER % 2**40,
             4: 1 << 63 | 3 << 40 | KERNEL_IP % 2**40}
    data.features[197] = data.pack("IIII", 1, 7, 1024, len(nodes)) + b"".join(
        data.pack("IQ", *node) for node in nodes.items())

    # What hiperf makes up has no trailer, whatever the attr says.
    data.record(3, data.pack("II", 7, 7) + b"app\0")
    data.record(7, data.pack("IIIIQ", 7, 7, 8, 7, 0))
    for pid, address, offset, path in ((7, 0x7000, 0x1000, "/bin/app"), (7, 0x9000, 0, "/app.hap"),
                                       (0, KERNEL_IP - 0x100, 0, "[kernel.kallsyms]"),
                                       (0, MODULE, 0, "[drv]")):
        data.record(1, data.pack("IIQQQ", pid, pid, address, 0x1000, offset) + c_string(path),
                    craft.USER if pid else craft.KERNEL)
    data.sample(10, 7, 0x7100, event=plain, tail=data.words([2 << 23 | 2]))
    data.sample(11, 7, KERNEL_IP, event=hongmeng, tail=data.words([1, 2, 4 << 23 | 4]))
    data.sample(12, 7, 0x9010, 8, event=hongmeng, callchain=[0x9010], tail=data.words([0]))
    data.sample(13, 7, MODULE, event=plain, tail=data.words([1 << 23 | 9]))
    data.sample(14, 7, 0x7200, event=plain, tail=data.words([2000 << 23 | 1]))
    return data


def perf_3():
    """Names by config alone, no ids in the attrs' records, and build ids with no pid."""
    data = PerfData(attr_size=72)
    for type, config in ((0, 0), (1, 0), (0, 1)):
        data.event(None, type=type, config=config)
    for config, name in ((0, "cycles"), (0, "cpu-clock"), (1, "insns")):
        data.record(65, data.words([config]) + padded(c_string(name)))
    data.record(79, data.words([10, 3, 5]))
    data.features[2] = data.encode(0, b"\xab" * 20 + bytes(4) + padded(b"[kernel.kallsyms]\0"), 1)
    data.kernel_map()
    data.sample(10, 7, KERNEL_IP)
    return data


def with_trace():
    data = perf()
    data.record(71, data.words([8, 0, 0, 0, 0]))
    data.records.append(b"\xff" * 8)
    return data


SPECIMENS = {
    "perf": lambda: with_trace().file(),
    "perf-pipe": lambda: with_trace().pipe() + b"[ perf record: done ]\n",
    "perf-compressed": lambda: perf(order=">", long_size=4).file(compress=craft.COMPRESSED2),
    "perf-3": lambda: perf_3().file(),
    "stat": lambda: stat().file(),
    "off-cpu": lambda: off_cpu().file(),
    "simpleperf": lambda: simpleperf().file(),
    "old-simpleperf": lambda: old_simpleperf().file(),
    "hiperf": lambda: hiperf().file(),
}
