"""Intel PT without the hardware. A real program is single-stepped, and libipt's encoder writes the
packets that a CPU would have written for those steps.

    program = step(flow())
    Tracing(program, per_cpu=True).write("perf.data")
"""

import ctypes
import functools
import itertools
import re
import struct
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from pathlib import Path

import craft
from harness import run, workload

Step = namedtuple("Step", "tid kind ip next sp pushed")
Map = namedtuple("Map", "start end offset path build_id")

# The bits of the attr's config.
CYC, MTC, TSC, NORETCOMP, MTC_PERIOD = 0x2, 0x200, 0x400, 0x800, 0x3c000
# A tick of the TSC is a nanosecond, a cycle and an instruction.
START, IN_KERNEL, TICKS_PER_CTC, MTC_SHIFT, RATIO = 10**9, 1000, 4, 6, 10
KERNEL_CODE = 0xffffffff81000000
PSB = b"\x02\x82" * 8


@functools.cache
def libipt():
    """None if it is not installed."""
    try:
        library = ctypes.CDLL("libipt.so.2")
    except OSError:
        return None
    library.pt_alloc_encoder.restype = ctypes.c_void_p
    return library


@functools.cache
def encode(kind, *payload):
    """One packet. The kinds, and the members of their structs, are as in intel-pt.h."""
    number, layout = {"psb": (3, ""), "psbend": (4, ""), "fup": (5, "IQ"), "tip": (6, "IQ"),
                      "pge": (7, "IQ"), "pgd": (8, "IQ"), "tnt": (9, "BQ"), "mode": (11, "II"),
                      "cbr": (14, "B"), "tsc": (15, "Q"), "tma": (16, "HH"), "mtc": (17, "B"),
                      "cyc": (18, "Q"), "ovf": (20, "")}[kind]
    out = ctypes.create_string_buffer(16)
    config = struct.pack("QQQ", 512, ctypes.addressof(out), ctypes.addressof(out) + 16)
    encoder = ctypes.c_void_p(libipt().pt_alloc_encoder(config.ljust(512, b"\0")))
    packet = struct.pack("Q", number) + struct.pack(layout, *payload)
    size = libipt().pt_enc_next(encoder, packet.ljust(64, b"\0"))
    libipt().pt_free_encoder(encoder)
    assert size > 0, (kind, payload)
    return out.raw[:size]


def build_id_of(path):
    if path == "[vdso]":
        start, end = (int(address, 16) for address in re.search(
            r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups())
        image = ctypes.string_at(start, end - start)
    else:
        image = Path(path).read_bytes()
    return image.split(struct.pack("III4s", 4, 20, 3, b"GNU"))[1][:20].hex()


@dataclass
class Program:
    """What ran. In `steps`, the threads take turns."""

    name: str
    steps: list
    pids: dict
    maps: dict      # Each list by the step that made them, or by None.
    children: dict  # By the step that made them.

    def map_of(self, address):
        return next(m for maps in self.maps.values() for m in maps if m.start <= address < m.end)

    def loop(self, rounds):
        """The steps at which the first and the last round of the outermost such loop begin."""
        visits = defaultdict(list)
        for index, step in enumerate(self.steps):
            if step.pushed:
                visits[step.sp, step.ip].append(index)
        found = visits[max(key for key, indexes in visits.items() if len(indexes) == rounds)]
        return found[0], found[-1]

    def stacks(self):
        """For each step, the addresses at which its callers go on, by the stack pointer alone."""
        stacks, last = defaultdict(list), {}
        for step in self.steps:
            stack, before = stacks[step.tid], last.get(step.tid, step._replace(next=step.ip))
            if before.next != step.ip:
                stack.append((before.sp - 1, before.next))
            yield [address for _, address in reversed(stack)]
            while stack and stack[-1][0] < step.sp:
                stack.pop()
            if step.pushed:
                stack.append((step.sp, step.pushed))
            child = self.children.get(step)
            if child and self.pids[child] == child:
                stacks[child] = list(stack)
            last[step.tid] = step


def flow():
    return workload("flow.cc", "-foptimize-sibling-calls", "-fomit-frame-pointer",
                    "-fcf-protection=none", "-static-libstdc++", "-static-libgcc", compiler="g++")


def step(*command, turn=700):
    run(workload("stepper.c"), "steps.txt", *command, env={})
    threads, maps, children, pids, born = defaultdict(deque), defaultdict(list), {}, {}, {}
    for line in Path("steps.txt").read_text().splitlines():
        tid, kind, *words = line.split()
        tid = int(tid)
        first = next(iter(pids), tid)
        pids.setdefault(first, first)
        if kind == "map":
            start, end = (int(address, 16) for address in words[0].split("-"))
            if start < KERNEL_CODE:
                maps[threads[tid][-1] if threads[tid] else None].append(
                    Map(start, end, int(words[2], 16), words[5], build_id_of(words[5])))
        elif kind in ("thread", "process"):
            born[tid] = int(words[0])
            pids[born[tid]] = pids[tid] if kind == "thread" else born[tid]
        elif kind != "signal":
            threads[tid].append(Step(tid, kind, *(int(word, 16) for word in words)))
            if tid in born:
                children[threads[tid][-1]] = born.pop(tid)
    steps, ready = [], deque([first])
    while ready:
        left = threads[ready[0]]
        # The first thread's exit ends the others.
        for _ in range(min(turn, len(left) - (ready[0] == first and len(ready) > 1))):
            steps.append(left.popleft())
            if steps[-1].kind == "syscall" and steps[-1] in children:
                ready.append(children[steps[-1]])
        ready.rotate(-1) if left else ready.popleft()
    return Program(Path(command[0]).name, steps, pids, maps, children)


class Stream:
    """The packets of one ring."""

    def __init__(self, tracing):
        self.tracing, self.bytes = tracing, bytearray()
        self.bits, self.deferred, self.returns = [], [], deque(maxlen=64)
        self.last_ip = self.last_psb = self.last_mtc = self.last_cyc = self.announced = 0
        self.ip = None  # Of the next instruction, while packets are enabled.

    def put(self, *packet):
        self.bytes += encode(*packet)

    def count_cycles(self, now):
        if self.tracing.timing == "cyc" and now > self.last_cyc:
            self.put("cyc", now - self.last_cyc)
            self.last_cyc = now

    def flush(self):
        if self.bits:
            self.put("tnt", len(self.bits), int("".join(self.bits), 2))
        for ip in self.deferred:
            self.put_ip("tip", ip)
        self.bits, self.deferred = [], []

    def put_ip(self, kind, ip):
        if ip is None:
            return self.put(kind, 0, 0)
        form, bits = next((form, bits) for form, bits in ((1, 16), (2, 32), (3, 48))
                          if bits == 48 or ip >> bits == self.last_ip >> bits)
        self.put(kind, form, ip % 2**bits)
        self.last_ip = ip

    def send(self, kind, ip):
        self.flush()
        self.count_cycles(self.tracing.now)
        self.put_ip(kind, ip)

    def decide(self, is_taken):
        if not self.bits:
            self.count_cycles(self.tracing.now)
        self.bits.append("01"[is_taken])
        if len(self.bits) == 6:
            self.flush()

    def keep_time(self):
        period = TICKS_PER_CTC << MTC_SHIFT
        while self.tracing.timing in ("mtc", "cyc") and self.last_mtc < self.tracing.now // period:
            self.flush()
            self.last_mtc += 1
            self.count_cycles(self.last_mtc * period)
            self.put("mtc", self.last_mtc % 256)

    def synchronize(self):
        now = self.tracing.now
        self.flush()
        self.last_psb, self.last_ip = len(self.bytes), 0
        self.last_cyc, self.last_mtc = now, now // TICKS_PER_CTC >> MTC_SHIFT
        self.returns.clear()
        self.put("psb")
        if self.tracing.timing:
            self.put("tsc", now)
        if self.tracing.timing in ("mtc", "cyc"):
            self.put("tma", now // TICKS_PER_CTC % 2**16, now % TICKS_PER_CTC)
        self.put("cbr", RATIO)
        if self.ip:
            self.put("mode", 0, 1)
            self.put_ip("fup", self.ip)
        self.put("psbend")

    def enable(self, ip):
        self.put("mode", 0, 1)
        self.send("pge", ip)
        self.ip = ip

    def disable(self, target=None):
        self.send("pgd", target)
        self.ip = None

    def branch(self, step):
        if step.kind in ("if", "taken"):
            self.decide(step.kind == "taken")
        elif step.kind == "return":
            expected = self.returns.pop() if self.returns else None
            if expected == step.next and self.tracing.compresses_returns:
                self.decide(True)
            else:
                self.send("tip", step.next)
        elif step.kind[-1] == "*" and self.tracing.defers_tips and self.bits:
            self.deferred.append(step.next)
        elif step.kind[-1] == "*":
            self.send("tip", step.next)
        if step.pushed and step.pushed != step.next:
            self.returns.append(step.pushed)


@dataclass
class Tracing:
    """A recording of a program. `times` has the true time of each step, and `streams` the bytes."""

    program: Program
    per_cpu: bool = True
    timing: str | None = "mtc"  # Or "cyc"; or "tsc", which comes only with each PSB.
    compresses_returns: bool = True
    defers_tips: bool = False
    with_kernel: bool = False
    psb_bytes: int = 2048
    interrupt_every: int = 4999
    overflows: dict = field(default_factory=dict)  # At which steps, and how many each loses.
    only: tuple | None = None  # An address filter, from and to.
    names_direct_exits: bool = True  # Erratum SKL014, if not.
    loop: tuple = ()  # Steps that `repeats` makes many of: the first, and the one after the last.
    repeats: int = 1
    cpu_id: str = "GenuineIntel,6,85,4"

    def __post_init__(self):
        self.now, self.times, self.streams, self.sideband = START, [], {}, []
        self.stream = self.tid = self.cpu = self.loop_start = None
        self.has_exited = False
        self.cpus = itertools.cycle([0, 0, 1])
        first = self.program.steps[0].tid
        self.note("comm", first, comm=self.program.name, exec=True)
        self.note_maps(first, None)
        steps = enumerate(self.program.steps)
        for index, step in steps:
            if index in self.overflows:
                lost = self.overflows[index]
                index, step = next(itertools.islice(steps, lost - 1, None))
                self.overflow(step, lost)
            if index in self.loop:
                self.mark_loop()
            self.take(index, step)
        self.switch_out()

    def note(self, method, tid, **arguments):
        self.sideband.append((method, self.now, {"pid": self.program.pids[tid], "tid": tid,
                                                 "cpu": self.cpu or 0} | arguments))

    def note_maps(self, tid, step):
        for m in self.program.maps.get(step, []):
            self.note("mmap", self.program.pids[tid], address=m.start, size=m.end - m.start,
                      path=m.path, offset=m.offset, build_id=m.build_id)

    def wait(self):
        self.now += IN_KERNEL
        self.stream.keep_time()
        if self.stream.ip:
            for is_taken in (True, False, True):
                self.stream.decide(is_taken)
            self.stream.send("tip", KERNEL_CODE + 0x100)

    def enter_kernel(self, is_interrupt):
        stream = self.stream
        if not stream.ip or stream.ip >= KERNEL_CODE:
            return
        if is_interrupt:
            stream.send("fup", stream.ip)
        if self.with_kernel:
            stream.send("tip", KERNEL_CODE)
            stream.ip = KERNEL_CODE
        else:
            stream.disable()

    def switch_out(self):
        self.enter_kernel(True)
        if self.stream.ip:
            self.stream.send("fup", KERNEL_CODE)
            self.stream.disable()
        self.now += IN_KERNEL
        size = len(self.stream.bytes) - self.stream.announced
        self.note("aux", self.tid, offset=self.stream.announced, size=size)
        self.stream.announced += size
        if self.has_exited:
            self.note("exit", self.tid)
        else:
            self.note("switch", self.tid, out=True, preempted=True)

    def switch_in(self, tid):
        self.tid, self.cpu, self.has_exited = tid, next(self.cpus), False
        self.now += IN_KERNEL
        key = self.cpu if self.per_cpu else tid
        self.note("switch", tid)
        if key not in self.streams:
            self.note("itrace_start", tid)
        self.stream = self.streams.setdefault(key, Stream(self))
        self.now += IN_KERNEL
        self.stream.synchronize()
        if self.with_kernel:
            self.stream.enable(KERNEL_CODE)

    def mark_loop(self):
        """Copies differ only in their TSC packets, as they are whole turns of the CTC apart."""
        self.enter_kernel(True)
        self.now += -self.now % (TICKS_PER_CTC << 16)
        if self.loop_start:
            offset, start = self.loop_start
            periods = self.stream.bytes[offset:].split(PSB + b"\x19")[1:]
            length = self.now - start
            for shift in range(length, length * self.repeats, length):
                self.stream.bytes += b"".join(
                    PSB + b"\x19" + (int.from_bytes(p[:7], "little") + shift).to_bytes(7, "little")
                    + p[7:] for p in periods)
            self.now = start + length * self.repeats
        self.loop_start = len(self.stream.bytes), self.now
        self.stream.synchronize()

    def overflow(self, step, lost):
        self.times += [None] * lost
        self.now += lost
        self.stream.flush()
        self.stream.put("ovf")
        self.stream.last_ip, self.stream.ip = 0, step.ip
        self.stream.returns.clear()
        self.stream.send("fup", step.ip)

    def is_traced(self, address):
        return not self.only or self.only[0] <= address < self.only[1]

    def take(self, index, step):
        if step.tid != self.tid:
            if self.tid:
                self.switch_out()
            self.switch_in(step.tid)
        stream = self.stream
        if stream.ip != step.ip or not index % self.interrupt_every:
            self.enter_kernel(True)
            if stream.ip or self.is_traced(step.ip):
                self.wait()
                stream.send("tip", step.ip) if stream.ip else stream.enable(step.ip)
                stream.ip = step.ip
        stream.keep_time()
        if len(stream.bytes) - stream.last_psb >= self.psb_bytes:
            stream.synchronize()
        self.now += 1
        self.times.append(self.now)
        if step.kind == "syscall":
            self.call_kernel(step)
        elif stream.ip and not self.is_traced(step.next):
            is_named = self.names_direct_exits or step.kind not in ("call", "jump")
            stream.disable(step.next if is_named else None)
        elif stream.ip:
            stream.branch(step)
            stream.ip = step.next

    def call_kernel(self, step):
        self.enter_kernel(False)
        self.wait()
        self.note_maps(step.tid, step)
        if child := self.program.children.get(step):
            self.note("fork", child, ppid=self.program.pids[step.tid], ptid=step.tid)
        self.has_exited = not step.next

    def begin_file(self, is_snapshot=False):
        """With all but the trace."""
        data = craft.PerfData()
        data.features[7] = data.pack("II", 2, 2)
        data.features[9] = data.string(self.cpu_id)
        data.pmus(intel_pt=8)
        config = {None: 0, "tsc": TSC, "mtc": TSC | MTC, "cyc": TSC | MTC | CYC}[self.timing]
        config |= MTC_SHIFT << 14 | (0 if self.compresses_returns else NORETCOMP)
        data.event("intel_pt//" + "u" * (not self.with_kernel), type=8, config=config, period=1,
                   sample_type=craft.USUAL_FIELDS & ~craft.PERIOD, context_switch=1,
                   enable_on_exec=1, exclude_kernel=not self.with_kernel)
        text = b""
        if self.only:
            m = self.program.map_of(self.only[0])
            text = (f"filter {self.only[0] - m.start + m.offset:#x}/"
                    f"{self.only[1] - self.only[0]:#x}@{m.path}").encode()
        words = craft.padded(text + b"\0") if text else b""
        data.time_conv()
        data.auxtrace_info(1, [8, 0, 1, 0, 1, TSC, NORETCOMP, 2 * self.per_cpu, is_snapshot,
                               self.per_cpu, MTC, MTC_PERIOD, TICKS_PER_CTC, 1, CYC, RATIO,
                               len(text), *struct.unpack(f"{len(words) // 8}Q", words)])
        for method, time, arguments in self.sideband:
            if method == "mmap":
                arguments = {key: value for key, value in arguments.items() if key != "tid"}
            getattr(data, method)(time, **arguments)
        return data

    def add_trace(self, data, key, trace, offset=0):
        data.auxtrace(bytes(trace), offset, list(self.streams).index(key), reference=self.now,
                      **{"cpu": key} if self.per_cpu else {"cpu": -1, "tid": key})

    def write(self, path="perf.data", read_bytes=1 << 20):
        data = self.begin_file()
        for key, stream in self.streams.items():
            for at in range(0, len(stream.bytes), read_bytes):
                self.add_trace(data, key, stream.bytes[at:at + read_bytes], at)
        return data.write(path)
