"""What rec plans for a hardware trace, and its address filters, on written sysfs trees."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import REC, kernel_setting, need, need_root, run
from machines import INTEL_PT, dry_run, machine, pick

PAGE = os.sysconf("SC_PAGESIZE")
IP_TID_TIME_CPU_IDENTIFIER = 0x10087
DATA_SRC, PHYS_ADDR = 1 << 15, 1 << 19
SPE = {"caps/min_interval": 1024, "format/ts_enable": "config:0", "format/pa_enable": "config:1",
       "format/load_filter": "config:33", "format/min_latency": "config2:0-11"}
CORESIGHT = {
    "type": 13, "nr_addr_filters": 8, "format/contextid": "config:14",
    "format/cycacc": "config:12", "format/timestamp": "config:28", "sinks/tmc_etr0": "0x6509c3a1",
    **{f"cpu{cpu}/trcidr/{name}": value for cpu in range(4)
       for name, value in (("trcidr0", "0x28000ea1"), ("trcidr2", "0x488"))}}
# Where a program that is not position-independent has its first byte.
BASE = 0x400000


def tracers(**changes):
    """No real machine has all of these."""
    pmus = {"intel_pt": {"type": 77, **INTEL_PT}, "intel_bts": {"type": 78},
            "arm_spe_0": {"type": 11, "cpumask": "0-1", **SPE},
            "arm_spe_1": {"type": 12, "cpumask": "2-3", **SPE},
            "cs_etm": CORESIGHT, "hisi_ptt0_2": {"type": 14, "cpumask": "1"},
            "stranger": {"type": 15, "nr_addr_filters": 4},
            "counter": {"type": 16, "nr_addr_filters": 0}}
    return machine("tracers", "0-3", {name: {**files, **changes.get(name, {})}
                                      for name, files in pmus.items()})


def plan(line, *more, **changes):
    return dry_run(*line.split(), *more, sysfs=tracers(**changes))


def said(line, *more, status=2, wrapper=()):
    return run(*wrapper, REC, "--sysfs", tracers(), "--dry-run", *line.split(), *more,
               status=status).stderr


def perf_says(sysfs, *arguments):
    """perf prints what it is about to open, and then fails since the PMU is not there."""
    need("perf")
    if os.uname().machine != "x86_64":
        pytest.skip("only perf for x86 knows Intel PT")
    return run("perf", "record", "-vv", "-o", "perf.data", *arguments, "true", status=None,
               env={**os.environ, "SYSFS_PATH": str(sysfs)}).stderr


def test_intel_pt_opens_as_in_a_recording_that_perf_made_on_a_skylake():
    tracer, tracker = plan("-e intel_pt//u")
    assert pick([tracer], "tracer", "config", "freq", "sample_period", "sample_type", "inherit",
                "enable_on_exec", "sample_id_all", "exclude_kernel", "sample_stack_user") == [
        ("Intel PT", 0x300e601, 0, 1, IP_TID_TIME_CPU_IDENTIFIER, 1, 1, 1, 1, 0)]
    assert tracer["cpus"] == tracker["cpus"] == [0, 1, 2, 3]
    assert all(tracker[flag] for flag in "mmap2 comm comm_exec task context_switch".split())


@pytest.mark.parametrize("terms, caps", [
    ("", {}), ("cyc,cyc_thresh=2,noretcomp", {}), ("tsc=0,mtc=0,branch=0,psb_period=5", {}),
    ("", {"caps/mtc": 0, "caps/psb_cyc": 0}),
    ("", {"caps/mtc_periods": "240", "caps/psb_periods": "5"}),
])
def test_intel_pt_has_perfs_default_terms(terms, caps):
    theirs = re.search(r"^  config +(\w+)", perf_says(tracers(intel_pt=caps), "-e",
                                                      f"intel_pt/{terms}/u"), re.M)
    assert plan(f"-e intel_pt/{terms}/u", intel_pt=caps)[0]["config"] == int(theirs[1], 0)


def test_options_for_samples_reach_only_the_events_beside_a_tracer():
    events = plan("-e intel_pt//u -e cpu-clock -F 99 -d --call-graph dwarf --off-cpu")
    assert pick(events, "name", "sample_period", "sample_stack_user", "context_switch") == [
        ("intel_pt//u", 1, 0, 0), ("cpu-clock", 99, 32768, 0), ("context-switches", 1, 32768, 0),
        ("dummy:u", 1, 0, 1)]
    assert events[0]["sample_type"] == IP_TID_TIME_CPU_IDENTIFIER
    assert not any(event["use_clockid"] for event in events)
    assert plan("-e cpu-clock")[0]["use_clockid"]


@pytest.mark.parametrize("line, helpers", [
    ("-e intel_pt//u", [([0], 1, 0)]),
    ("-e intel_pt//u -a", [([-1], 1, 0)]),
    ("-e intel_pt//u --per-thread", [([0], 0, 0)]),
    ("-e intel_pt// --all-user", [([0], 1, 0)]),
    ("-e intel_pt//", [([0], 1, 0), ([-1], 0, 1)]),
    ("-e cs_etm//k --per-thread", [([0], 0, 0), ([-1], 0, 1)]),
    ("-e arm_spe_0//", [([0], 1, 0)]),
    ("-e hisi_ptt0_2//", [([0], 0, 0)]),
])
def test_switches_follow_the_target_and_changes_to_traced_kernel_code_come_from_all_cpus(
        line, helpers):
    events = plan(line)[1:]
    assert pick(events, "threads", "context_switch", "text_poke") == helpers
    assert all(event["cpus"] == [0, 1, 2, 3] and event["ksymbol"]
               for event in events if event["text_poke"])


def test_arm_spe_is_on_each_kind_of_core_with_timestamps_and_a_period_that_it_takes():
    assert pick(plan("-e arm_spe -F 99")[:2], "name", "cpus", "threads", "config", "freq",
                "sample_period") == [("arm_spe_0//", [0, 1], [0], 1, 0, 1024),
                                     ("arm_spe_1//", [2, 3], [0], 1, 0, 1024)]
    assert pick(plan("-e arm_spe_1/load_filter,min_latency=9/ -c 8192 --phys-data")[:1], "config",
                "config2", "sample_period", "sample_type") == [
        (1 << 33 | 3, 9, 8192, IP_TID_TIME_CPU_IDENTIFIER | DATA_SRC | PHYS_ADDR)]
    assert pick(plan("-e arm_spe_0/ts_enable=0,period=5/")[:1], "config", "sample_period") == [
        (0, 1024)]
    assert "a period of 1024 and not 5" in said("-e arm_spe_0// -c 5", status=0)


def test_coresight_has_a_sink_and_the_timestamps_and_ids_that_every_cpu_can_give():
    assert pick(plan("-e cs_etm/@tmc_etr0,cycacc/u")[:1], "config", "config2") == [
        (1 << 28 | 1 << 14 | 1 << 12, 0x6509c3a1)]
    assert plan("-e cs_etm//u", cs_etm={"cpu2/trcidr/trcidr2": "0x8"})[0]["config"] == 1 << 28
    assert plan("-e cs_etm//u", cs_etm={"cpu3/trcidr/trcidr0": "0xea1"})[0]["config"] == 1 << 14


def test_a_pmu_with_address_filters_is_a_tracer_and_each_is_listed():
    assert plan("-e stranger//")[0]["aux_bytes"] and not plan("-e counter//")[0]["aux_bytes"]
    listed = run(REC, "--sysfs", tracers(), "--list", "pmu").stdout
    assert re.findall(r"(\w+)//", listed) == [
        "arm_spe_0", "arm_spe_1", "cs_etm", "hisi_ptt0_2", "intel_bts", "intel_pt", "stranger"]


@pytest.mark.parametrize("line, ring, watermark, snapshot", [
    ("-m 8,64", 64 * PAGE, 16 * PAGE, 0), ("-m ,3M", 4 << 20, 1 << 20, 0),
    ("-m ,1M -S", 1 << 20, 0, 1 << 20), ("-Se300000", 512 << 10, 0, 300000),
    ("--snapshot=1M -m ,2M", 2 << 20, 0, 1 << 20),
])
def test_sizes_of_aux_rings(line, ring, watermark, snapshot):
    assert pick(plan(f"-e intel_pt//u {line}"), "aux_bytes", "aux_watermark",
                "aux_snapshot_bytes") == [(ring, watermark, snapshot), (0, 0, 0)]


def as_ordinary_user(*command):
    """In a namespace of its own it is nobody, and can still reach the test's files."""
    need("unshare")
    if run("unshare", "-U", "true", status=None).returncode:
        pytest.skip("this takes a user namespace")
    return ["unshare", "-U", *command]


def test_an_ordinary_users_aux_ring_fits_the_memory_that_may_be_locked():
    need("prlimit")
    if kernel_setting("perf_event_mlock_kb") != 516 or PAGE != 4096:
        pytest.skip("this takes the usual allowance of locked memory")
    for limit, size in (0, 128 << 10), (8 << 20, 1 << 20):
        shown = run(*as_ordinary_user("prlimit", f"--memlock={limit}", REC), "--sysfs", tracers(),
                    "--dry-run", "-e", "intel_pt//u").stdout
        assert f'"aux_bytes": {size},' in shown


@pytest.mark.parametrize("line, message", [
    ("-e intel_pt/mtc_period=2/", "does not take mtc_period=2, but only 0, 3, 6, 9"),
    ("-e intel_pt/psb_period=6/", "does not take psb_period=6, but only 0, 1, 2, 3, 4, 5"),
    ("-e intel_pt/ptw/", "does not have ptw: its caps/ptwrite is 0"),
    ("-e intel_pt/period=9/", "cannot have a period"),
    ("-e intel_pt/call-graph=fp/", "takes no samples"),
    ("-e {intel_pt//,cpu-clock}:S", "takes no samples"),
    ("-e cs_etm/@etf/", "it has @tmc_etr0"),
    ("-e intel_bts//", "needs --per-thread"),
    ("-e intel_pt//,cs_etm//", "different kinds of trace"),
    ("-e intel_pt//u,intel_pt//k", "the same CPU"),
    ("-e arm_spe// --per-thread", "the same thread"),
    ("-e arm_spe_2//", "no PMU 'arm_spe_2' for a hardware trace"),
    ("-e intel_pt// -k monotonic", "only to its own clock"),
    ("--stat -e intel_pt//", "--stat cannot count"),
    ("-e intel_pt// --overwrite", "with -S"),
    ("-e intel_pt// -m ,1", "at least two pages"),
    ("-e intel_pt// -m ,1M -S2M", "does not fit"),
    ("-e intel_pt// --aux-sample", "--aux-sample"),
    ("-e intel_pt// --exclude-perf", "is for tracepoints, and"),
    ("-S", "-S is for a hardware trace"),
    ("-e cpu-clock -m 8,8", "the second size of -m"),
])
def test_what_cannot_be_traced_is_refused_with_its_cause(line, message):
    assert message in said(line)


def test_settings_that_spoil_a_trace_get_a_notice():
    assert "which thread" in said("-e intel_pt/tsc=0/u", status=0)
    assert "only every 16" in said("-e intel_pt//u -S8K", status=0)
    assert "does not trace" in said("-e intel_pt//u --filter", "filter 0xffffffff81000000/16",
                                    status=0)
    assert not said("-e intel_pt/tsc=0,psb_period=0/u -S8K --per-thread", status=0)


SOURCES = {
    "a.c": "static void twin(void) {} static void pair(void) {}"
           " void first(void) { twin(); pair(); } void second(void) {} int main(void) {}",
    "b.c": "static void pair(void) {} void twin(void) { pair(); pair(); }",
    "c.cc": "namespace n { void over(int, char) {} void over(long) {} void once(int) {} }",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A program whose addresses are not its offsets, and each function's (offset, size)."""
    need("gcc", "g++", "nm")
    folder = tmp_path_factory.mktemp("filters")
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    run("gcc", "-no-pie", "-o", "app", *SOURCES, cwd=folder)
    places = {}
    for address, size, name in re.findall(r"^(\w+) (\w+) [tT] (.*)",
                                          run("nm", "-nSC", folder / "app").stdout, re.M):
        places.setdefault(name, []).append((int(address, 16) - BASE, int(size, 16)))
    return folder / "app", places


@pytest.fixture
def places(built):
    shutil.copy(built[0], "app")
    return built[1]


def filter_of(*filters, event="stranger//"):
    options = [word for text in filters for word in ("--filter", text)]
    return plan(f"-e {event}", *options)[0]["filter"]


def in_app(action, offset, size=None):
    return f"{action} {offset:#x}{f'/{size:#x}' if size else ''}@{Path('app').resolve()}"


def test_filters_become_the_kernels_form_with_offsets_in_the_file(places):
    (first,), (second,) = places["first"], places["second"]
    both = first[0], sum(second) - first[0]
    for text, expected in {
        "filter first @ app": ("filter", *first),
        " filter first@./app ": ("filter", *first),
        "tracestop second @app": ("stop", *second),
        "start first @ app": ("start", first[0]),
        "stop second @ app": ("stop", second[0]),
        "filter first / second @ app": ("filter", *both),
        f"filter {first[0]} / second @ app": ("filter", *both),
        "filter first/0x7 @ app": ("filter", first[0], 7),
        "filter 0x1000/0x20@app": ("filter", 0x1000, 0x20),
        "filter * @ app": ("filter", 0, os.path.getsize("app")),
        "filter pair #1 @ app": ("filter", *places["pair"][0]),
        "filter pair#2 @ app": ("filter", *places["pair"][1]),
        "filter twin #g @ app": ("filter", *places["twin"][1]),
        "filter twin #0 @ app": ("filter", *places["twin"][1]),
        "filter n::once @ app": ("filter", *places["n::once(int)"][0]),
        "filter n::over(int, char) @ app": ("filter", *places["n::over(int, char)"][0]),
    }.items():
        assert filter_of(text) == in_app(*expected), text
    assert filter_of("start first @ app, stop 0x10 start 0x20,", "filter 0x30 / 4") == \
        f"{in_app('start', first[0])},stop 0x10,start 0x20,filter 0x30/0x4"


def test_a_library_of_the_command_is_found_by_its_name(places):
    tracer, _ = plan("-e intel_pt//u --filter", "filter * @ libc", "./app")
    libc = Path(re.search(r"libc\.so\S* => (\S+)", run("ldd", "app").stdout)[1]).resolve()
    assert tracer["filter"] == f"filter 0x0/{libc.stat().st_size:#x}@{libc}"


def test_a_stripped_programs_debug_file_has_the_names(places):
    need("objcopy")
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    assert filter_of("filter second @ app") == in_app("filter", *places["second"][0])


@pytest.mark.parametrize("text", [
    "filter first @ ./app , tracestop second @ ./app", "start first @ ./app stop 0x1100 @ ./app",
    "filter first / second @ ./app", "filter twin #g / 0x40 @ ./app", "filter * @ ./app",
])
def test_filters_are_those_that_perf_would_set(places, text):
    theirs = re.search("^Address filter: (.*)",
                       perf_says(tracers(), "-e", "intel_pt//u", "--filter", text), re.M)
    assert filter_of(text, event="intel_pt//u") == theirs[1]


def test_an_ambiguous_name_is_refused_with_its_candidates(places):
    message = said("-e intel_pt//u --filter", "filter twin @ app")
    assert re.findall(r"#(\d)  (\w+)  (\w+)", message) == [
        ("1", hex(places["twin"][0][0]), "local"), ("2", hex(places["twin"][1][0]), "global")]
    message = said("-e intel_pt//u --filter", "filter n::over @ app")
    assert "n::over(int, char)" in message and "n::over(long)" in message


@pytest.mark.parametrize("line, text, message", [
    ("-e intel_pt//u --filter", "filter 1/1 filter 2/1,stop 3/1",
     "has 3 address filters, but its PMU takes at most 2"),
    ("-e arm_spe_0// --filter", "start 1", "has 1 address filter, but its PMU takes at most 0"),
    ("-a -e intel_pt//u --filter", "filter first @ app", "no one address space"),
    ("-e intel_pt//u,cpu-clock --filter", "start 1", "cpu-clock is not one"),
    *(("-e intel_pt//u --filter", text, message) for text, message in [
        ("", "expected filter, start, stop or tracestop"),
        ("trace first @ app", "at 'trace first @ app'"),
        ("filter", "expected a function or a number"),
        ("filter 0x1g/4", "expected a number at '0x1g/4'"),
        ("filter 0x1000 @ app", "needs a size"),
        ("filter first @", "a file must follow"),
        ("filter first @ nowhere", "'nowhere' is no file"),
        ("filter frist @ app", "did you mean 'first'?"),
        ("filter second / first @ app", "before the range starts"),
        ("filter pair #3 @ app", "has 2 functions called 'pair'"),
        ("filter pair #g @ app", "no single global one"),
        ("filter first @ my app", "splits filters at spaces and commas"),
        ("filter first @ link", "cannot take"),
    ]),
])
def test_a_bad_filter_is_refused_with_its_cause(places, line, text, message):
    shutil.copy("app", "my app")
    shutil.copy("app", "a,b")
    os.symlink("a,b", "link")
    assert message in said(line, text)


def kernel_symbols():
    need_root("read the kernel's addresses")
    symbols = [(int(address, 16), kind, name) for address, kind, name, *_ in
               map(str.split, Path("/proc/kallsyms").read_text().splitlines())]
    if not any(address for address, _, _ in symbols):
        pytest.skip("the kernel hides its addresses")
    return symbols


def test_a_name_without_a_file_is_the_kernels():
    symbols = kernel_symbols()
    (start,) = (address for address, _, name in symbols if name == "vfs_read")
    end = min(address for address, _, _ in symbols if address > start)
    assert filter_of("filter vfs_read") == f"filter {start:#x}/{end - start:#x}"
    low, size = (int(number, 16) for number in filter_of("filter *")[7:].split("/"))
    assert low <= start < end <= low + size

    name, count = Counter(name for _, kind, name in symbols if kind in "tT").most_common(1)[0]
    assert f"has {count} functions called '{name}':\n  #1  0x" in said("-e stranger// --filter",
                                                                       f"filter {name}")
    assert "put '@ FILE' after it" in said("-e stranger// --filter", "filter no_such_function")


def test_hidden_kernel_addresses_are_refused_with_the_remedy():
    wrapper = as_ordinary_user()
    if run(*wrapper, "grep", "-m1", " vfs_read$", "/proc/kallsyms").stdout[:16].strip("0"):
        pytest.skip("this kernel shows its addresses to everyone")
    assert "kernel.kptr_restrict" in said("-e intel_pt//k --filter", "filter vfs_read", status=1,
                                          wrapper=wrapper)
