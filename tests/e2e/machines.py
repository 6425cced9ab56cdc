"""sysfs trees of machines that the tests do not run on, and `rec --dry-run`."""

import json
from pathlib import Path

from harness import REC, run

X86_FORMAT = {
    "format/event": "config:0-7", "format/umask": "config:8-15", "format/edge": "config:18",
    "format/inv": "config:23", "format/cmask": "config:24-31", "format/ldlat": "config1:0-15",
    "format/offcore_rsp": "config1:0-63", "format/wide": "config:16-17,32-35",
    "events/cpu-cycles": "event=0x3c", "events/instructions": "event=0xc0",
    "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
}
ARM_FORMAT = {"format/event": "config:0-15", "format/threshold": "config3:0-11",
              "events/inst_retired": "event=0x0008"}
MEMORY_CONTROLLER = {
    "cpumask": "0,4", "format/event": "config:0-7", "format/umask": "config:8-15",
    "events/cas_count_read": "event=0x04,umask=0x03",
    "events/cas_count_read.scale": "6.103515625e-5", "events/cas_count_read.unit": "MiB",
    "events/cas_count_write": "event=0x04,umask=0x0c",
}

# As on a Skylake.
INTEL_PT = {
    "nr_addr_filters": 2, "max_nonturbo_ratio": 12, "tsc_art_ratio": "100:2",
    "caps/mtc": 1, "caps/mtc_periods": "249", "caps/psb_cyc": 1, "caps/psb_periods": "3f",
    "caps/cycle_thresholds": "3fff", "caps/ptwrite": 0, "caps/topa_multiple_entries": 1,
    **{f"format/{term}": f"config:{bits}" for term, bits in dict(
        pt=0, cyc=1, mtc=9, tsc=10, noretcomp=11, ptw=12, branch=13, mtc_period="14-17",
        cyc_thresh="19-22", psb_period="24-27").items()},
}


def machine(name, online, pmus, packages=()):
    root = Path(name).resolve()
    files = {"devices/system/cpu/online": online}
    for cpu, package in enumerate(packages):
        files[f"devices/system/cpu/cpu{cpu}/topology/physical_package_id"] = package
    common = {"software": {"type": 1}, "tracepoint": {"type": 2}, "breakpoint": {"type": 5}}
    for pmu, contents in {**common, **pmus}.items():
        files.update({f"bus/event_source/devices/{pmu}/{file}": text
                      for file, text in contents.items()})
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{text}\n")
    return root


def laptop():
    """Four big cores and four small ones, one of which is offline."""
    return machine("laptop", "0-4,6-7", {
        "cpu_core": {"type": 4, "cpus": "0-3", "events/slots": "event=0x00,umask=0x4",
                     **X86_FORMAT},
        "cpu_atom": {"type": 10, "cpus": "4-7", **X86_FORMAT},
        "intel_pt": {"type": 11, **INTEL_PT},
    })


def server():
    """Two sockets of four CPUs."""
    return machine("server", "0-7", {
        "cpu": {"type": 4, "events/tuned": "event=0x11,period=2000003", **X86_FORMAT},
        "uncore_imc_0": {"type": 13, **MEMORY_CONTROLLER},
        "uncore_imc_1": {"type": 14, **MEMORY_CONTROLLER},
        "uncore_imc_free_running_0": {"type": 15, "cpumask": "0,4"},
        "cache_monitor": {
            "type": 16, "format/event": "config:0-7", "format/slice": "config2:0-3",
            "events/occupancy": "event=1", "events/occupancy.per-pkg": 1,
            "events/occupancy.snapshot": 1, "events/slice_hits": "event=2,slice=?"},
        "kprobe": {"type": 8, "format/retprobe": "config:0"},
    }, packages=[0, 0, 0, 0, 1, 1, 1, 1])


def board():
    """arm64 big.LITTLE."""
    return machine("board", "0-5", {
        "armv8_cortex_a53": {"type": 8, "cpus": "0-3", **ARM_FORMAT},
        "armv8_cortex_a72": {"type": 9, "cpus": "4-5", **ARM_FORMAT},
    })


def dry_run(*arguments, sysfs="/sys", rec=REC):
    return json.loads(run(rec, "--sysfs", sysfs, "--dry-run", *arguments).stdout)


def pick(events, *keys):
    return [tuple(event[key] for key in keys) for event in events]
