"""Small crafted recordings that between them reach most of what the readers and the converter do.

They map the program /bin/app, which install_app() puts under a folder for --symfs.
"""

import functools
import shutil
import struct
from pathlib import Path

import blocks
import craft
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, PerfData
from harness import RECFILE, run, workload
from scenes import Program

KERNEL, JIT, PID = 0xffffffff81000000, 0x7f0000000000, 7
KERNEL_SYMBOLS = (b"ffffffff81000100 80 schedule\nffffffff81000200 40 do_exit\n"
                  b"ffffffffc0001000 40 probe\t[driver]\n")
KALLSYMS = (b"ffffffff81000000 T _text\nffffffff81000100 T schedule\nffffffff81000200 t do_exit\n"
            b"ffffffff81000200 W alias\nffffffff82000000 T _etext\n"
            b"ffffffffc0001000 t probe\t[driver]\n")
JIT_MAP = b"7f0000000000 40 first\n0x7f0000000040 0x40 JS:*second a.js:3\r\n7f0000000020 8 inner"
X86_REGISTERS = 1 << 6 | 1 << 7 | 1 << 8  # bp, sp, ip


@functools.cache
def app():
    return Program(workload("spin.c", "-no-pie"))


def hot_and_caller():
    """Places at which each function's return address is the first word of its stack."""
    return app().entry["hot"], app().entry["main"] + 1


def install_app(root):
    (Path(root) / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(app().path, Path(root) / "bin" / "app")
    return root


def tiny_elf():
    """An ELF file with one segment and a build id, and nothing else."""
    note = struct.pack("<III4s8s", 4, 8, 3, b"GNU", b"identity")
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64,
                                                       56, 2, 64, 0, 0)
    return (header + struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, 200, 200, 4096)
            + struct.pack("<IIQQQQQQ", 4, 4, 176, 176, 176, len(note), len(note), 4) + note)


def jitdump(order="<", raw_ticks=0):
    def record(kind, time, layout, *values):
        body = struct.pack(order + layout, *values)
        return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body

    return (struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 1, raw_ticks)
            + record(2, 2, "QQQII5s", JIT + 0x100, 1, JIT + 0x100, 12, 0, b"a.js")
            + record(0, 3, "IIQQQQ7s", PID, PID, 0, JIT + 0x100, 0x40, 1, b"dumped")
            + record(1, 900, "IIQQQQQ", PID, PID, 0, JIT + 0x100, JIT + 0x200, 0x40, 1))


def start(data):
    data.kernel_map()
    data.comm(1, PID, "app", exec=True)
    data.mmap(2, PID, 0x400000, 0x10000, "/bin/app", build_id=app().build_id)
    data.mmap(3, PID, JIT, 0x1000, "//anon")


def stacks(**options):
    """Call chains through a program, the kernel and JIT code, in processes that come and go."""
    data = PerfData(**options)
    data.event("cycles", CALLCHAIN, use_clockid=1, clockid=1, defer_callchain=1)
    data.build_id("/bin/app", app().build_id)
    start(data)
    data.mmap(4, -1, 0xffffffffc0001000, 0x1000, "/lib/driver.ko", version=1, misc=craft.KERNEL)
    data.fork(5, 8, PID)
    data.fork(6, PID, PID, tid=9)
    user = app().chain("hot", "main")
    for i, leaf in enumerate((user[0], KERNEL + 0x110, JIT + 4, JIT + 0x104, 0xffffffffc0001004)):
        chain = [CONTEXT_KERNEL, leaf, CONTEXT_USER] if leaf >> 63 else [CONTEXT_USER, leaf]
        data.sample(10 + i, PID, leaf, callchain=chain + user[1:], cpu=i % 2)
    data.round()
    data.sample(20, 8, KERNEL + 0x210,
                callchain=[CONTEXT_KERNEL, KERNEL + 0x210, craft.CONTEXT_USER_DEFERRED, 1])
    data.deferred_callchain(21, 8, 1, user)
    data.exit(30, 8, PID)
    return data


def fields(**options):
    """Every field of a sample, and a stack copy to unwind."""
    data = PerfData(**options)
    leader = data.event("mem:pp", sample_type=2**25 - 1 - craft.WEIGHT, read_format=31,
                        precise_ip=2, branch_sample_type=craft.BRANCH_HW_INDEX | 8,
                        sample_regs_user=X86_REGISTERS, sample_regs_intr=3, sample_stack_user=64)
    member = data.event("instructions", config=1)
    data.group(leader, 2, "pair")
    data.pmus(cpu=4, software=1)
    start(data)
    data.cgroup(4, 55, "/system.slice")
    hot, main = app().chain("hot", "main")
    for i in range(3):
        data.sample(10 + i, PID, hot + i, addr=0x400010, callchain=[CONTEXT_USER, hot + i],
                    read=[2, 9, 9, 5 * i, leader.id, 0, 7 * i, member.id, 0], raw=b"raw!",
                    branches=[(main, hot, {"mispred": 1, "cycles": 30, "type": 4})],
                    regs_user=[0x7010, 0x7000, hot + i], regs_intr=[1, i], weight=5 | 9 << 32,
                    stack=data.words([main, i, 0, main]), data_src=0x142, transaction=0x26,
                    phys_addr=64, cgroup=55, data_page_size=4096, aux=b"snapshot")
    return data


def pruned(**options):
    """What rec keeps of stack copies: enough to unwind, too little, and a word that is missing."""
    data = PerfData(**options)
    data.event("cycles", CALLCHAIN | craft.REGS_USER | craft.STACK_USER,
               sample_regs_user=X86_REGISTERS, sample_stack_user=8192)
    start(data)
    hot, main = app().entry["hot"], app().address["main"]
    for i, stack in enumerate(2 * [craft.Pruned({0: main, 16: 0x7040, 24: main}, 128),
                                   craft.Pruned({0: main}, 8), craft.Pruned({}, 64)]):
        data.sample(10 + i, PID, hot, callchain=[CONTEXT_USER, hot, main],
                    regs_user=[0x7010, 0x7000, hot], stack=stack)
    return data


def copies(samples, size=32768):
    """Two rings' samples, stored a round apart, in `hot` and in `main` by turns."""
    data = PerfData()
    data.event("cycles", craft.CALLCHAIN | craft.REGS_USER | craft.STACK_USER,
               sample_regs_user=X86_REGISTERS, sample_stack_user=size)
    start(data)
    hot, caller = hot_and_caller()
    for first in range(0, samples, 100):
        for cpu, ip in enumerate((hot, app().entry["main"])):
            for i in range(first + cpu, first + 100, 2):
                data.sample(10 + i, PID, ip, cpu=cpu, regs_user=[0x7010, 0x7000, ip],
                            stack=data.words([0 if cpu else caller]).ljust(size, b"\0"))
    return data


def turnover(lives):
    """Stack copies with sideband between every two. Each life is a process that reuses one pid.

    It is sampled in `hot` under `main`, switched out and woken, renamed, given another file at the
    same addresses, and sampled there. Life number i begins at time 20 * (i + 1).
    """
    data = PerfData()
    data.event("cycles", craft.REGS_USER | craft.STACK_USER, sample_regs_user=X86_REGISTERS,
               sample_stack_user=64, context_switch=1)
    wake = data.tracepoint("sched:sched_waking", 23, [("pid_t pid", 8, 4, 1)])
    data.comm(1, 1, "init")
    hot, caller = hot_and_caller()
    copy = {"regs_user": [0x7010, 0x7000, hot], "stack": data.words([caller]).ljust(64, b"\0")}
    for life in range(lives):
        time = 20 * (life + 1)
        data.fork(time, PID, 1)
        data.comm(time + 1, PID, f"young{life}")
        data.mmap(time + 2, PID, 0x400000, 0x10000, "/bin/app", build_id=app().build_id)
        data.sample(time + 3, PID, hot, **copy)
        data.switch(time + 4, PID, out=True)
        data.sample(time + 5, 1, event=wake, raw=data.payload(wake, 1, "i", PID))
        data.switch(time + 6, PID)
        data.comm(time + 7, PID, f"old{life}")
        data.mmap(time + 8, PID, 0x400000, 0x10000, f"/bin/gone{life // 100}")
        data.sample(time + 9, PID, hot, **copy)
        data.exit(time + 10, PID)
    return data


def tracing(**options):
    """Scheduling, system calls, and a tracepoint with each kind of field."""
    data = PerfData(**options)
    switch = data.event("context-switches", CALLCHAIN, type=1, config=3, context_switch=1)
    enter = data.tracepoint("raw_syscalls:sys_enter", 21,
                            [("long id", 8, 8, 1), ("unsigned long args[2]", 16, 16, 0)])
    leave = data.tracepoint("raw_syscalls:sys_exit", 22,
                            [("long id", 8, 8, 1), ("long ret", 16, 8, 1)])
    wake = data.tracepoint("sched:sched_waking", 23, [
        ("char comm[4]", 8, 4, 0), ("pid_t pid", 12, 4, 1), ("__data_loc char[] why", 16, 4, 0)])
    data.comm(1, PID, "app")
    data.sample(10, PID, event=enter, raw=data.payload(enter, PID, "qQQ", 1, 2, 3))
    data.sample(11, PID, KERNEL + 0x110, event=switch, callchain=[CONTEXT_KERNEL, KERNEL + 0x110])
    data.switch(12, PID, out=True, other=(8, 8))
    data.sample(13, 8, event=wake,
                raw=data.payload(wake, 8, "4siI4s", b"app", PID, 4 << 16 | 20, b"io"))
    data.switch(14, PID)
    data.sample(15, PID, event=leave, raw=data.payload(leave, PID, "qq", 1, -2))
    return data


def sideband(**options):
    """The other records of the kernel."""
    data = PerfData(**options)
    event = data.event(read_format=7, inherit_stat=1)
    data.namespaces(2, PID, [(4, 100), (4, 101)])
    data.ksymbol(3, 0xffffffffc0000000, 64, "bpf_prog_ab_main")
    data.sideband(18, data.pack("HHI8s", 1, 0, 12, b"checksum"), 4)
    data.sample(5, PID, 0xffffffffc0000004)
    data.ksymbol(6, 0xffffffffc0000000, 64, "bpf_prog_ab_main", unregister=True)
    data.sideband(20, data.pack("QHH5s", 0x1000, 2, 3, b"abcde"), 7)
    data.sideband(11, data.words([0, 64, 0]), 8)
    data.sideband(12, data.pack("II", PID, PID), 9)
    data.sideband(8, data.pack("IIQQQQ", PID, PID, 5, 6, 6, event.id), 10)
    data.lost(11, 3)
    data.lost_samples(12, 2)
    data.throttle(13)
    data.throttle(14, on=False)
    data.record(79, data.words([31, 1000, 5, 0, 0, 1]))
    data.record(71, data.pack("QQQIIII", 8, 0, 0, 0, 0, 0, 0))
    data.records.append(bytes(8))
    return data


def counts(**options):
    """As `perf stat record` writes them."""
    data = PerfData(**options)
    made = [data.event(name, sample_type=craft.IDENTIFIER, period=0, sample_id_all=0, config=i)
            for i, name in enumerate(("cycles", "instructions"))]
    data.features[19] = b""
    data.record(78, data.words([0, made[0].id]) + b"msec\0\0\0\0")
    data.record(78, data.words([1, made[0].id]) + data.pack("d", 1e-6))
    data.record(73, data.pack("QQ16s", 1, PID, b"app"))
    data.record(74, data.pack("HHHH", 0, 2, 0, 1))
    for time in (1000, 2000):
        for event in made:
            data.record(76, data.pack("QIIQQQ", event.id, 1, 0, time + event.id, time, time // 2))
        data.record(77, data.words([0, time]))
    return data


ALL = [stacks, fields, pruned, tracing, sideband, counts]


def container(data, *attachments):
    """The blocks of a crafted recording, as a container with these attachments."""
    made = run(RECFILE, "convert", "-", "-o", "-", "--to", "rec", input=data.file(), text=False)
    return blocks.split(made.stdout) + list(attachments)


def target_files():
    """What rec would attach to stacks()."""
    return [blocks.attachment(100, blocks.KERNEL_SYMBOLS, "", KERNEL_SYMBOLS),
            blocks.attachment(101, blocks.JIT_MAP, "/tmp/perf-7.map", JIT_MAP + b"\n", PID),
            blocks.attachment(102, blocks.JIT_DUMP, "jit-7.dump", jitdump(), PID)]
