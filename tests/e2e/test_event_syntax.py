"""Event syntax and CPU sets, through --dry-run: against perf, and on written sysfs trees."""

import json
import os
import re

import pytest

from harness import REC, ROOT, need, need_recording, run, with_tracefs
from machines import board, dry_run, laptop, machine, pick, server

GENERIC = """cycles cpu-cycles instructions cache-references cache-misses branches
    branch-instructions branch-misses bus-cycles stalled-cycles-frontend idle-cycles-frontend
    stalled-cycles-backend idle-cycles-backend ref-cycles cpu-clock task-clock page-faults faults
    context-switches cs cpu-migrations migrations minor-faults major-faults alignment-faults
    emulation-faults dummy cgroup-switches""".split()
CACHE = [f"{cache}-{what}" for cache in ("L1-dcache", "LLC", "dTLB", "node") for what in
         ("loads", "load-misses", "stores", "store-misses", "prefetches", "prefetch-misses")]
CACHE += """L1-icache-loads L1-icache-load-misses L1-icache-prefetches iTLB-loads iTLB-load-misses
    branch-loads branch-load-misses l1d-read-miss l1-d-write l1i-speculative-read L2-misses
    Data-TLB-refs i-tlb-access btb-load-Reference L1-data-miss-store LLC""".split()
MODIFIED = [f"cycles:{m}" for m in
            "u k h uk kh ukh G H GH uG Gu kH I uI p pp ppp up kpp pG D e De uD W S".split()]
OTHERS = """r1a8 r0 rc0:u rffffffffffff:k mem:0x1000 mem:4096:r mem:0x1000:w mem:0x1000:x
    mem:0x1000/1 mem:0x1000/2:w mem:0x1000/8:rw mem:0x1000:w:u mem:0x1000:wu
    mem:0x1000/8:rwk mem:0x1000:k cycles/period=1000/
    cycles/config=5/u instructions/config1=7,config2=9/ cpu-clock/name=tick/ software/config=2/
    cpu/event=0x3c/ cpu/event=0xc4,umask=0x20/u cpu/event=14,edge,inv,cmask=1/k cpu/wide=0x2d/
    cpu/config=0x1234,config1=5/ cpu/mem-loads/ cpu/instructions/pp cpu/r1a8/
    cpu/event=0xb7,offcore_rsp=0x3fbc008fff/ cpu/cpu-cycles,cmask=2/ mem-loads""".split()
AGAINST_PERF = GENERIC + CACHE + MODIFIED + OTHERS

IDENTITY = """type config config1 config2 bp_type exclude_user exclude_kernel exclude_hv
    exclude_idle exclude_host precise_ip pinned exclusive disabled inherit
    enable_on_exec""".split()
SAMPLE_BITS = """IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER
    STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP
    DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT""".split()


def perf_fields(pairs):
    """perf's names and values as a dictionary. It shows a union as "{ a, b }"."""
    fields = {}
    for names, value in pairs:
        for name in re.findall(r"\w+", names):
            number = re.match(r"(0x[0-9a-f]+|\d+)\b", value)
            fields[name] = int(number[1], 0) if number else value
    return fields


def need_perf_6_1():
    need("perf")
    need_recording("kernel")
    version = run("perf", "--version").stdout.strip()
    if not version.startswith("perf version 6.1."):
        pytest.skip(f"rec follows perf 6.1 in what it excludes by default, and this is {version}")


def test_counted_events_have_perfs_attrs():
    need_perf_6_1()
    assert len(set(AGAINST_PERF)) > 120
    sysfs = server()
    for event in AGAINST_PERF:
        said = run("perf", "stat", "-vv", "-e", event, "true", status=None,
                   env={**os.environ, "SYSFS_PATH": str(sysfs)}).stderr
        first = re.search(r"^perf_event_attr:\n(.*?)^---", said, re.M | re.S)
        assert first, (event, said)
        theirs = perf_fields(re.findall(r"^  (\{.*\}|\w+) +(.*)", first[1], re.M))
        (ours,) = dry_run("--stat", "-e", event, "true", sysfs=sysfs)
        keys = [*IDENTITY, "exclude_guest"]
        assert {k: ours[k] for k in keys} == {k: theirs.get(k, 0) for k in keys}, event


@pytest.mark.parametrize("arguments", [
    "-e cpu-clock -F 500 -g",
    "-e cpu-clock:u,page-faults/period=7/,minor-faults/freq=55/k -c 1000 -g",
    "-e {cpu-clock,page-faults:u}:k,named{task-clock,cs}:D -F 99 -g",
    "-e {cpu-clock,page-faults,cs}:S -F 99 -g -i",
    "-e cpu-clock/max-stack=9/,task-clock/no-inherit/,faults/overwrite/ -F 99 -g",
    "-e mem:0x1000/8:w -g --all-user",
    "-e faults -c 1 -g -d --phys-data --data-page-size --code-page-size -W --transaction",
    "-e cpu-clock -F 99 -g --user-regs=sp --intr-regs=sp --all-kernel",
    "-e cpu-clock -F 99 -d --call-graph dwarf,4096",
    "-e sched:sched_process_e*,syscalls:sys_enter_read -c 3 -g",
])
def test_sampled_events_have_perfs_attrs(arguments):
    need_perf_6_1()
    wrap = with_tracefs if "sched:" in arguments else lambda *command: command
    run(*wrap("perf", "record", "-o", "perf.data", "-B", "-N", "--no-bpf-event",
              *arguments.split(), "true"))
    lines = [line for line in run("perf", "evlist", "-vi", "perf.data").stdout.splitlines()
             if not line.startswith("#")]
    theirs = [perf_fields(re.findall(r"(\{.*?\}|\w+): ([^,]+)", line.split(": ", 1)[1]))
              for line in lines]
    # To perf, -g means frame pointers.
    ours = dry_run(*re.sub(r" -g\b", " --call-graph fp", arguments).split(), "true")
    keys = [*IDENTITY, "exclude_guest", "freq", "sample_period", "write_backward",
            "sample_regs_user", "sample_regs_intr", "sample_stack_user", "sample_max_stack"]

    # rec always takes the first two, and does not ask for a period that it knows. perf has no
    # name for the last.
    differing = {"IDENTIFIER", "CPU", "ID", "PERIOD", "TRANSACTION"}
    assert len(ours) == len(theirs)
    for our, their in zip(*(sorted(events, key=lambda e: (e.get("type", 0), e.get("config", 0)))
                            for events in (ours, theirs))):
        assert {k: our[k] for k in keys} == {k: their.get(k, 0) for k in keys}, our["name"]
        bits = {name for bit, name in enumerate(SAMPLE_BITS) if our["sample_type"] >> bit & 1}
        assert bits - differing == set(their["sample_type"].split("|")) - differing, our["name"]


def options_in(usage):
    return re.findall(r"^ {2,8}(?=-)(-\w)?(?:, )?(--[\w-]+)?", usage, re.M)


@pytest.mark.parametrize("tool, mode", [("record", []), ("stat", ["--stat"])])
def test_every_option_of_perf_is_offered_alike_or_refused_by_name(tool, mode):
    need_perf_6_1()
    usage = run("perf", tool, "-h", status=None)
    theirs, ours = options_in(usage.stdout + usage.stderr), options_in(run(REC, "--help").stdout)
    assert len(theirs) > 50

    # --stat is rec's own, and -g stands alone in the help, since it has two meanings.
    special = {("-s", "--stat"): ("-s", ""), ("-g", "--group"): ("-g", "")}
    for letter, name in (special.get(pair, pair) for pair in theirs):
        offered = (letter, name) in ours or not letter and name in {pair[1] for pair in ours}
        for option in filter(None, (letter, name)):
            result = run(REC, *mode, "--dry-run", option, status=None)
            refused = re.search(rf"does not have perf's option.*{option}", result.stderr)
            assert result.returncode == 2 if refused else offered, (option, result.stderr)
            assert not re.search("unknown|cannot go with --stat|needs --stat",
                                 result.stderr), option


def test_the_default_is_cycles_with_call_chains():
    (event,) = dry_run("true", sysfs=server())
    assert pick([event], "name", "freq", "sample_freq", "inherit", "clockid", "cpus") == [
        ("cycles", 1, 999, 1, 1, list(range(8)))]
    assert event["sample_type"] & 1 << SAMPLE_BITS.index("CALLCHAIN")


def test_branch_options():
    def branches(*arguments):
        return dry_run(*arguments, "true", sysfs=server())[0]["branch_sample_type"]

    assert branches("-b") == 0x8
    assert branches("-j", "u") == branches("--all-user", "-b") == 0x9
    assert branches("-j", "any_call,any_ret,k,save_type") == 0x10032
    assert branches("--call-graph", "lbr") == 0x2c801
    assert branches("-b", "-e", "cycles/branch_type=no/") == 0


def test_a_hybrid_laptop_gets_an_event_for_each_kind_of_core():
    events = dry_run("-e", "cycles:u,LLC-loads,r1c2,slots", "true", sysfs=laptop())
    big, small = [0, 1, 2, 3], [4, 6, 7]
    assert pick(events, "name", "type", "config", "cpus") == [
        ("cpu_core/cycles/u", 0, 4 << 32, big), ("cpu_atom/cycles/u", 0, 10 << 32, small),
        ("cpu_core/LLC-loads/", 3, 4 << 32 | 2, big),
        ("cpu_atom/LLC-loads/", 3, 10 << 32 | 2, small),
        ("cpu_core/r1c2/", 4, 0x1c2, big), ("cpu_atom/r1c2/", 10, 0x1c2, small),
        ("slots", 4, 0x400, big), ("dummy:u", 1, 9, big + small)]
    assert [event["mmap"] for event in events] == [0] * 7 + [1]


def test_a_group_never_spans_kinds_of_core():
    events = dry_run("--stat", "-a", "-e", "g{cycles,faults,instructions}", sysfs=laptop())
    big, small = [0, 1, 2, 3], [4, 6, 7]
    assert pick(events, "name", "leader", "cpus") == [
        ("cpu_core/cycles/", 0, big), ("faults", 0, big), ("cpu_core/instructions/", 0, big),
        ("cpu_atom/cycles/", 3, small), ("faults", 3, small),
        ("cpu_atom/instructions/", 3, small)]
    assert {event["group_name"] for event in events} == {"g"}


def test_an_event_left_with_no_cpu_is_dropped_with_a_notice():
    result = run(REC, "--sysfs", laptop(), "--dry-run", "-C", "4-6")
    assert pick(json.loads(result.stdout), "name", "cpus", "threads") == [
        ("cpu_atom/cycles/", [4, 6], [-1]), ("dummy:u", [0, 1, 2, 3, 4, 6, 7], [-1])]
    assert "left out cpu_core/cycles/" in result.stderr
    assert "left out 1 of the CPUs 4-6" in result.stderr
    said = run(REC, "--sysfs", laptop(), "--dry-run", "-C4", "-e", "slots", status=2).stderr
    assert "no event's PMU has any of the CPUs" in said


def test_big_little_board():
    events = dry_run("--stat", "-C", "2-5", "-e", "cycles,inst_retired/threshold=5/",
                     sysfs=board())
    assert pick(events, "pmu", "type", "config", "config3", "size", "cpus") == [
        ("armv8_cortex_a53", 0, 8 << 32, 0, 128, [2, 3]),
        ("armv8_cortex_a72", 0, 9 << 32, 0, 128, [4, 5]),
        ("armv8_cortex_a53", 8, 8, 5, 136, [2, 3]), ("armv8_cortex_a72", 9, 8, 5, 136, [4, 5])]


def test_events_that_follow_a_thread_open_on_any_cpu():
    for mode in "--stat", "--per-thread":
        events = dry_run(mode, "-e", "cycles", "-t", os.getpid(), sysfs=board())
        assert pick(events, "cpus", "threads") == [([-1], [os.getpid()])] * 2


def test_uncore_events_open_on_their_cpumask_in_a_group_for_each_instance():
    events = dry_run("--stat", "-e", "{imc/cas_count_read/,imc/cas_count_write/},cycles", "true",
                     sysfs=server())
    assert pick(events, "name", "type", "config", "leader", "cpus", "threads") == [
        ("uncore_imc_0/cas_count_read/", 13, 0x304, 0, [0, 4], [-1]),
        ("uncore_imc_0/cas_count_write/", 13, 0xc04, 0, [0, 4], [-1]),
        ("uncore_imc_1/cas_count_read/", 14, 0x304, 2, [0, 4], [-1]),
        ("uncore_imc_1/cas_count_write/", 14, 0xc04, 2, [0, 4], [-1]),
        ("cycles", 0, 0, 4, [-1], [0])]
    assert pick(events[:2], "unit", "scale") == [("MiB", 2 ** -14), (None, 1)]


def test_a_per_package_level_is_read_on_one_cpu_of_each_package():
    events = dry_run("--stat", "-C", "1-3,6-7", "-e", "occupancy", sysfs=server())
    assert pick(events, "cpus", "per_pkg", "snapshot") == [([1, 6], 1, 1)]


def test_terms_override_those_of_a_named_event():
    def one(*arguments):
        return dry_run(*arguments, "true", sysfs=server())[0]

    assert one("-e", "cpu/ldlat=28,mem-loads/")["config1"] == 28
    assert one("-e", "cache_monitor/slice_hits,slice=3/")["config2"] == 3
    assert one("-e", "tuned")["sample_period"] == 2000003
    assert one("-e", "tuned", "-c", "5")["sample_period"] == 5
    assert one("-e", "cpu/event=1,name='a,b/c'/")["name"] == "a,b/c"
    assert one("-e", "cs/call-graph=dwarf,stack-size=512/")["sample_stack_user"] == 512
    assert one("--call-graph", "dwarf")["sample_stack_user"] == 32768


def test_kernel_probes():
    events = dry_run("-e", "kprobe:vfs_read+4,kretprobe:vfs_read,kprobe:0xffffffff81000000",
                     "true", sysfs=server())
    assert pick(events, "type", "config", "probe", "config2", "sample_period") == [
        (8, 0, "vfs_read", 4, 1), (8, 1, "vfs_read", 0, 1), (8, 0, None, 0xffffffff81000000, 1)]


def test_cgroups_go_with_events_or_every_group_is_copied():
    events = dry_run("--stat", "-e", "cs,faults,cycles", "-G", "a,,b", sysfs=server())
    assert pick(events, "cgroup_name") == [("a",), (None,), ("b",)]
    events = dry_run("--stat", "-e", "duration_time,{cs,faults}", "--for-each-cgroup", "a,b",
                     sysfs=server())
    assert pick(events, "name", "cgroup_name", "leader") == [
        ("cs", "a", 0), ("faults", "a", 0), ("cs", "b", 2), ("faults", "b", 2),
        ("duration_time", None, 4)]


def tracing_machine():
    root = machine("tracing", "0", {})
    for number, name in enumerate(["sched/sched_switch", "sched/sched_waking", "ftrace/function"]):
        folder = root / "kernel/tracing/events" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "id").write_text(f"{number + 1}\n")
        (folder / "format").write_text("format:\n")
    return root


def test_tracepoint_globs_and_filters():
    events = dry_run("-e", "sch*:*", "--filter", "prio < 9", "--filter", "pid == 1",
                     "-e", "ftrace:function", "--call-graph", "dwarf", "true",
                     sysfs=tracing_machine())
    both = "(prio < 9) && (pid == 1)"
    assert pick(events, "name", "config", "filter", "sample_stack_user") == [
        ("sched:sched_switch", 1, both, 32768), ("sched:sched_waking", 2, both, 32768),
        ("ftrace:function", 3, None, 0)]
    assert events[2]["exclude_callchain_user"]


@pytest.mark.parametrize("event, message", [
    ("iTLB-stores", "not a valid cache event"),
    ("L1-icache-store-misses", "not a valid cache event"),
    ("branch-prefetches", "not a valid cache event"),
    ("cycles:x", "'x' is not a set of modifiers"),
    ("cycles:pppp", "at most three times"),
    ("cpu/event=0x100/", "takes at most 0xff"),
    ("cpu/umsak=1/", "did you mean 'umask'?"),
    ("cpu/event=1", "no closing '/'"),
    ("cpu/mem-loads,instructions/", "a second event"),
    ("cpuu/event=1/", "did you mean 'cpu'?"),
    ("cas_count_raed", "did you mean 'uncore_imc_0/cas_count_read/'?"),
    ("cache_monitor/slice_hits/", "needs a value for 'slice'"),
    ("cycles/period=0/", "period: '0' is not a whole number"),
    ("{cycles,{cs}}", "cannot be inside a group"),
    ("{cycles,cs", "expected ',' or '}'"),
    ("cycles,", "an event is missing"),
    ("mem:zero", "is not an address"),
    ("mem:0x10:ww", "is not an access"),
    ("cycles/aux-output/", "hardware trace (AUX) only by itself"),
    ("duration_time", "with --stat"),
    ("x" * 5000, "longer than"),
], ids=lambda text: text[:30])
def test_a_bad_event_is_refused_with_its_cause(event, message):
    assert message in run(REC, "--sysfs", server(), "--dry-run", "-e", event, status=2).stderr


def test_a_misspelt_event_is_pointed_at():
    def said(events):
        return run(REC, "--sysfs", tracing_machine(), "--dry-run", "-e", events, status=2).stderr

    assert "\n  cs,cycels:u,faults\n     ^^^^^^^^\n" in said("cs,cycels:u,faults")
    assert "did you mean 'cycles'?" in said("cycels")
    assert "did you mean 'sched:sched_switch'?" in said("sched:sched_swich")
    assert "did you mean 'sched:sched_switch'?" in said("sched_switch")


def test_list_shows_what_the_machine_has_and_each_name_parses():
    def names(sysfs, *pattern):
        listing = run(REC, "--sysfs", sysfs, "--list", *pattern).stdout
        return [line.split()[0] for line in listing.splitlines()]

    assert names(tracing_machine(), "sched:*") == ["sched:sched_switch", "sched:sched_waking"]
    assert "cycles" not in names(tracing_machine())
    assert names(server(), "count_read") == [f"uncore_imc_{i}/cas_count_read/" for i in (0, 1)]
    events = [name for kind in ("hw", "sw", "cache", "pmu") for name in names(board(), kind)]
    assert len(dry_run("--stat", "-e", ",".join(events), sysfs=board())) == 2 * (10 + 32) + 12 + 2


def test_vendor_names_need_the_build_option(tmp_path):
    result = run(REC, "--dry-run", "--pfm-events", "inst_retired", status=None)
    if "built without libpfm4" not in result.stderr:
        pytest.skip("this rec was built with libpfm4")
    assert result.returncode == 2 and "PFM=1" in result.stderr


def test_vendor_names_through_libpfm4(monkeypatch):
    if not os.path.exists("/usr/include/perfmon/pfmlib.h") or os.uname().machine != "x86_64":
        pytest.skip("this takes libpfm4-dev, on x86-64")
    build = REC.parents[1]
    run("gcc", "-std=c11", "-D_GNU_SOURCE", "-DREC_HAVE_PFM", f"-I{ROOT}", "-pthread", "-o", "rec",
        ROOT / "recorder/event/pfm.c", build / "obj/recorder/main.o", build / "lib/rec.a",
        build / "lib/shared.a", build / "lib/libformat.a", "-lzstd", "-lxxhash", "-lpfm",
        "-liberty", "-lm", *os.environ.get("CFLAGS", "").split())
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "skl")
    events = dry_run("--pfm-events", "{inst_retired:any_p:u,br_misp_retired:period=77}", "true",
                     sysfs=server(), rec="./rec")
    assert pick(events, "type", "exclude_kernel", "leader", "sample_period") == [
        (4, 1, 0, 999), (4, 0, 0, 77)]
    assert [event["config"] & 0xffff for event in events] == [0xc0, 0xc5]
    assert "skl::INST_RETIRED" in run("./rec", "--list", "inst_retired").stdout
