"""Writes the fuzz targets' seeds into FOLDER/TARGET, and the files that they refer to."""

import os
import sys
from pathlib import Path

import blocks
import craft
import craft_spe
import dialects
import machines
import specimens
from harness import ROOT

# A ~ is a space inside an argument.
COMMAND_LINES = """\
-e cycles:ppu,instructions/period=1000,name='a,b'/k true
-e {cycles,cache-misses,L1-dcache-load-misses}:S,pair{cs,faults}:u -a
-e cpu/event=0x3c,umask=1,inv,cmask=2,wide=0x3f/,cpu_core/mem-loads,ldlat=30/P,r1a8 -C 0-2,4
-e cpu-clock/call-graph=dwarf,stack-size=4096,freq=99,no-inherit/,mem:0x1000/8:rw -p 1,2
-e sched:sched_* --filter pid>1 --exclude-perf -e kprobe:vfs_read+4,kretprobe:0xffff1000 -a
-e uprobe:root/bin/app:hot,uretprobe:root/bin/app:0x1000 true
--stat -I 100 -dd -A -x , -e imc/cas_count_read/,cache_monitor/slice_hits,slice=1/,duration_time -a
-F max -m 3M --switch-output=5m,5M --max-size 1G --duration 0.25 -z9 -k CLOCK_BOOTTIME -a
--call-graph dwarf,1001 -j any_call,u --user-regs=ax,sp -I -W -d -D -1 --control fifo:c,a true
--off-cpu --overwrite --switch-events --namespaces -c 1000 -t 5
-e intel_pt/cyc,mtc_period=3/u --filter filter~main~#g~/~hot~@~root/bin/app,stop~0x10/4 -Se1M true
-e intel_pt// --filter tracestop~*~@root/bin/app~start~hot#1@root/bin/app -m 8,2M --per-thread true
"""


def recordings():
    """Each specimen as (name, perf.data's forms, containers)."""
    for make in specimens.ALL:
        little, big = make(), make(order=">", long_size=4)
        attached = specimens.target_files() if make is specimens.stacks else []
        yield (make.__name__, [little.file(), little.pipe(), big.file()],
               [blocks.join(specimens.container(data, *attached)) for data in (little, big)])

    for name, make in dialects.SPECIMENS.items():
        yield f"dialect-{name}", [make()], []

    for name, ticks in ("spe", (0, 1, 0)), ("untimed-spe", None):
        data = craft_spe.specimen(ticks=ticks, midrs=[craft_spe.NEOVERSE_N1] * 2)
        yield name, [data.file()], [blocks.join(specimens.container(data))]

    data = specimens.stacks()
    parts = specimens.container(
        data, blocks.attachment(100, blocks.KALLSYMS, "", specimens.KALLSYMS),
        blocks.attachment(101, blocks.ELF, "[vdso]", specimens.tiny_elf()),
        blocks.attachment(102, blocks.SYMBOLS, "/bin/app", b"401000 1000 all\n"))
    plain = blocks.join(parts)
    for block in parts:
        block.flags |= blocks.ZSTD if block.body else 0
    yield ("forms", [data.file(compress=craft.COMPRESSED), data.pipe(compress=craft.COMPRESSED2),
                     data.file(killed=True)], [plain, blocks.join(parts), plain + plain[:900]])


def samples():
    for make in specimens.ALL:
        for order in "<>":
            data = make(order=order, attr_size=144)
            texts = sum(data.formats.values(), [])
            yield (bytes([order == ">"]) + data.attr(data.events[-1 if texts else 0])
                   + b"".join(texts[-1:]) + b"\0" + data.data())


def symbol_files():
    expression = bytes([0x77, 8, 0, 0x06, 0, 0, 0x3f, 0, 0, 0x1a, 0, 0, 0x12, 0, 0, 0x22, 0, 0])
    return [b"\0" + specimens.JIT_MAP, b"\1" + specimens.jitdump(),
            b"\1" + specimens.jitdump(">", raw_ticks=1), b"\2" + specimens.KALLSYMS,
            b"\3" + specimens.KERNEL_SYMBOLS, b"\4" + expression]


def spe_streams():
    reads = [record[48:] for record in craft_spe.specimen().records if record[0] == 71]
    rare = craft_spe.record(None, craft_spe.context(7), b"\x21\0\0\0", craft_spe.address(9, 1))
    return [bytes(range(5, 85, 5)) + stream for stream in (*reads, rare + b"\xff" + reads[0])]


def write(target, name, seeds):
    Path(target).mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(target, f"{name}-{number}").write_bytes(seed)


def main(folder):
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    specimens.install_app("root")
    for sysfs in (machines.laptop(), machines.server()):
        tracepoint = sysfs / "kernel/tracing/events/sched/sched_switch"
        tracepoint.mkdir(parents=True, exist_ok=True)
        (tracepoint / "id").write_text("7\n")
        (tracepoint / "format").write_text(craft.format_text("sched_switch", 7, []))

    for name, perf_data, containers in recordings():
        write("perfdata", name, perf_data)
        write("container", name, containers)
        write("converter", name, perf_data[:1] + containers[:1])
    write("container", "conformance",
          [path.read_bytes() for path in sorted((ROOT / "spec/conformance").rglob("*.rec"))])
    write("samples", "records", samples())
    write("jit", "file", symbol_files())
    write("spe", "stream", spe_streams())
    write("event_syntax", "line",
          [line.replace(" ", "\n").replace("~", " ").encode()
           for line in COMMAND_LINES.splitlines()])


if __name__ == "__main__":
    main(sys.argv[1])
