"""Public perf.data files, against values that were counted without this project's code.

The files are not ours to distribute. They and their expected.json are looked for in a folder
beside the repository.
"""

import json
import operator
from collections import Counter
from functools import reduce

import pytest

from harness import RECFILE, ROOT, convert, run
from inputs import assert_same_rows, dump, nanoseconds, script

pytestmark = pytest.mark.slow

CORPUS = ROOT.parent / "shared" / "perfdata"
EXPECTED = {}
if (CORPUS / "expected.json").exists():
    EXPECTED = {name: facts for name, facts in json.loads((CORPUS / "expected.json").read_text())
                .items() if facts["kind"] == "perf.data"}
NAMES = list(EXPECTED) or [pytest.param("", marks=pytest.mark.skip(reason=f"no {CORPUS}"))]

# The one file whose recorder did not finish.
TRUNCATED = {"slas/perf.data"}
# perf's names for modules, where ours differ.
MODULE_NAMES = {"[unknown]": None, "[kernel.kallsyms]": "[kernel]", "vmlinux": "[kernel]",
                "pata_acpi.ko": "[pata_acpi]"}
# These map the kernel at every address. After its first kernel sample perf narrows that mapping
# to the kernel of the machine that it runs on, and calls the other samples unknown.
WHOLE_SPACE_KERNEL = {"hiperf/fp.compress.data", "hiperf/fp.uncompress.data",
                      "simpleperf/perf_with_jit_symbol.data"}
# perf makes a sample of each member of a group that its leader reads.
GROUP_READS = {"hotspot/perf.data.PerfFormatLost"}
# The count of addresses leaves out the call chains that hiperf keeps in a table.
STACK_IDS = {"hiperf/fp.compress.data"}
KERNEL_RECORDS = """MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START
    LOST_SAMPLES SWITCH SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE
    AUX_OUTPUT_HW_ID""".split()
SAMPLE_FIELDS = """IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK
    REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP
    DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT""".split()


@pytest.fixture(scope="module", params=NAMES)
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        database = convert(CORPUS / request.param, output=folder / "perf.db")
    return request.param, EXPECTED[request.param], database


def leading(names):
    return [list(pair) for pair in sorted(Counter(names).items(), key=lambda p: (-p[1], p[0]))[:5]]


def test_samples(case):
    name, expected, db = case
    status, arch, kernel = db.rows("SELECT status, arch, kernel FROM recordings")[0]
    assert status == ("truncated" if name in TRUNCATED else "complete")
    assert (arch, kernel) == (expected["arch"], expected["os_release"])
    assert db.rows("SELECT count(*), count(DISTINCT tid), min(time_ns), max(time_ns)"
                   " FROM samples") == [
        tuple(expected[key] for key in ("samples", "distinct_tids", "time_min", "time_max"))]
    ips = db.column("SELECT ip FROM samples")
    assert (f"{reduce(operator.xor, ips) % 2**64:#018x}" if ips else None) == expected["ip_xor"]
    assert db.value("SELECT count(*) FROM branches") == expected["branch_entries"]


def test_losses_and_traces(case):
    _, expected, db = case
    lost = Counter(dict(db.rows("SELECT kind, sum(count) FROM losses GROUP BY 1")))
    assert (lost["ring"], lost["hardware"]) == (expected["lost_events"], expected["lost_samples"])
    assert db.value("SELECT total(count) FROM problems WHERE kind = 'aux_trace'") \
        == expected["auxtrace_bytes"]


def test_records(case):
    name, expected, _ = case
    records = dump(CORPUS / name)
    assert Counter(record["type"] for record in records if record["type"] != "AUXTRACE") == {
        type: count for type, count in expected["records"].items() if type in KERNEL_RECORDS}
    addresses = sum(int(entry, 16) < 2**64 - 4095 for record in records
                    for entry in record.get("callchain", []))
    assert addresses == expected["callchain_entries"] or name in STACK_IDS


def test_events(case):
    _, expected, db = case
    totals = {id: rest for id, *rest in db.rows(
        "SELECT event_id, count(*), sum(period) FROM samples GROUP BY 1")}
    events = db.rows("SELECT id, name, type, config, sample_type, attr FROM events ORDER BY id")
    assert len(events) == len(expected["events"])
    for (id, name, type, config, sample_type, attr), event in zip(events, expected["events"]):
        assert sample_type == sum(1 << SAMPLE_FIELDS.index(bit) for bit in event["sample_type"])
        assert len(attr) == event["attr_size"]
        assert (type, hex(config % 2**64)) == (event["type"], event["config"])
        assert name == event["name"] or (name and event["name"] is None)
        assert totals.get(id, [0, 0]) == [event["samples"], event["period_sum"]]


def test_leading_comms_and_modules(case):
    name, expected, db = case
    if "top_comms" not in expected:
        pytest.skip("perf gave no comms or modules for this file")
    # Where there is no name, perf makes one up.
    comms = db.column("SELECT coalesce(comm, ':' || tid) FROM samples")
    assert leading(comms) == expected["top_comms"]
    modules = Counter(db.column("SELECT module FROM samples"))
    theirs = {MODULE_NAMES.get(dso, dso): count for dso, count in expected["top_dsos"]}
    if name in WHOLE_SPACE_KERNEL:
        theirs["[kernel]"] = 1 + theirs.pop(None)
    assert {module: modules[module] for module in theirs} == theirs
    assert all(count <= min(theirs.values()) for m, count in modules.items() if m not in theirs)


def test_the_documented_range_join_finds_the_kernels_samples(case):
    _, _, db = case
    assert db.value("SELECT count(*) FROM mappings WHERE size <= 0") == 0
    assert db.value(
        "SELECT count(*) FROM samples s WHERE mode = 'kernel' AND module NOT NULL AND NOT EXISTS"
        " (SELECT 1 FROM mappings m WHERE m.process_id IS NULL"
        "  AND s.ip - m.address BETWEEN 0 AND m.size - 1)") == 0


def test_through_a_container(case):
    name, _, db = case
    run(RECFILE, "convert", CORPUS / name, "-o", "copy.rec", "--to", "rec")
    assert_same_rows(db, convert("copy.rec"))


def test_perf_reads_the_export(case):
    name, _, db = case
    run(RECFILE, "convert", CORPUS / name, "-o", "export.data", "--to", "perf")
    ours = db.rows("SELECT tid, time_ns, ip FROM samples")
    if not ours:
        assert script("export.data", "tid") == []
        return
    theirs = [(int(tid), nanoseconds(time), int(ip, 16))
              for tid, time, ip in script("export.data", "tid,time,ip", "-G", "--no-itrace")]
    collect = set if name in GROUP_READS else Counter
    assert collect(theirs) == collect((tid, time, ip % 2**64) for tid, time, ip in ours)


@pytest.mark.skipif(not EXPECTED, reason=f"no {CORPUS}")
class TestDialects:
    def named(self, name, module):
        return convert(CORPUS / name).column(
            "SELECT DISTINCT function FROM stack_frames WHERE module LIKE ?", module)

    def test_simpleperf_symbols(self):
        assert "do_page_fault" in self.named("simpleperf/perf_with_callchain_record.data",
                                             "[kernel]")
        assert "java.lang.Thread.sleep" in self.named("simpleperf/perf_with_jit_symbol.data",
                                                      "%jit%")
        assert "__epoll_pwait" in self.named("simpleperf/perf_with_trace_offcpu_v2.data", "libc.so")

    def test_simpleperf_formats(self):
        db = convert(CORPUS / "simpleperf/perf_with_tracepoint_event.data")
        assert db.value("SELECT count(*) FROM tp_sched_sched_switch t JOIN samples s"
                        " ON s.id = t.sample_id WHERE t.prev_pid = s.tid") == 31

    def test_hiperf_symbols(self):
        assert "ioctl" in self.named("hiperf/fp.compress.data", "ld-musl-arm.so.1")
        assert "el0_sync_compat" in self.named("hiperf/fp.compress.data", "[kernel]")

    def test_hiperf_stacks_are_rebuilt(self):
        samples = dump(CORPUS / "hiperf/fp.compress.data", "SAMPLE")
        # The stack id of one is not in the table.
        assert [s["callchain"][1:2] == [s["ip"]] for s in samples].count(True) == len(samples) - 1
