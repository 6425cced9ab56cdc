"""A sample's other fields, losses and sideband records, each in its table."""

import json
import os
import platform

import craft
import pytest
from craft import PerfData
from harness import REC, ROOT, convert, need_recording, need_root, profile, run, workload

EITHER_ORDER = pytest.mark.parametrize("order", ["<", ">"], ids=["little", "big"])
CORPUS = ROOT.parent / "shared" / "perfdata"


def problems(db, kind):
    return db.rows("SELECT subject, count FROM problems WHERE kind = ? ORDER BY 1", kind)


def address_of(program, symbol):
    (line,) = (line for line in run("nm", program).stdout.splitlines() if line.endswith(symbol))
    return int(line.split()[0], 16)


# Fields of a sample

@EITHER_ORDER
def test_branches(order):
    program = workload("spin.c", "-no-pie")
    main, hot = address_of(program, " main"), address_of(program, " hot")
    data = PerfData(order)
    data.event("cycles", craft.BRANCH_STACK, branch_sample_type=craft.BRANCH_HW_INDEX | 8)
    data.mmap(1, 7, 0x400000, 0x10000, program)
    data.sample(2, pid=7, ip=hot, branches=[
        (main + 1, hot, {"mispred": 1, "cycles": 513, "type": 4, "spec": 3, "priv": 1}),
        (hot + 1, 0x10, {"predicted": 1, "in_tx": 1, "type": 15, "new_type": 1}),
        (0x10, 0x20, {"abort": 1})])
    db = convert(data.write())
    assert db.rows("SELECT position, from_ip, to_ip, from_function, to_function, mispredicted,"
                   " cycles, type, speculation, privilege, in_transaction, aborted"
                   " FROM branches ORDER BY position") == [
        (0, main + 1, hot, "main", "hot", 1, 513, "call", "correct_path", "user", 0, 0),
        (1, hot + 1, 0x10, "hot", None, 0, None, "data_fault", None, None, 1, 0),
        (2, 0x10, 0x20, None, None, None, None, None, None, None, 0, 1)]
    assert db.column("SELECT branch_hw_index FROM sample_details") == [0]


@EITHER_ORDER
def test_data_sources_in_words(order):
    nothing = 1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33
    sources = [
        0x2 | 0x0a << 5 | 0x2 << 19 | 0x1a << 26,  # As Intel gives an L1 hit.
        0x4 | 0x0c << 5 | 1 << 19 | 0x2 << 24 | 0x24 << 26,
        0x2 | 0x402 << 5 | 0x10 << 19,
        0x2 | 0x02 << 5 | 9 << 33 | 1 << 37 | 2 << 38 | 2 << 40 | 3 << 43 | 1 << 24,
        nothing,
    ]
    data = PerfData(order)
    data.event("mem", craft.ADDR | craft.DATA_SRC | craft.WEIGHT | craft.PHYS_ADDR)
    data.mmap(1, 1, 0x5000, 0x1000, "/data", prot=3, misc=craft.USER | 0x2000)
    for i, source in enumerate(sources):
        data.sample(2 + i, addr=0x5ffe + i, phys_addr=0x900 * (i == 0), weight=i, data_src=source)
    data.sample(9, data_src=nothing)
    db = convert(data.write())
    assert db.rows("SELECT op, level, hit, remote, hops, snoop, tlb, locked, blocked"
                   " FROM memory_accesses ORDER BY sample_id") == [
        ("load", "L1", 1, 0, None, "none", "hit,L1,L2", 0, None),
        ("store", "L1", 0, 0, None, None, "miss,walker", 1, None),
        ("load", "cache", 1, 1, None, "hit_modified", None, 0, None),
        ("load", "CXL", 1, 1, "socket", "peer", None, None, "data"),
        (None,) * 9]
    assert db.rows("SELECT addr, phys_addr, path, hw_weight FROM memory_accesses a LEFT JOIN"
                   " mappings m ON m.id = a.mapping_id ORDER BY sample_id LIMIT 3") == [
        (0x5ffe, 0x900, "/data", 0), (0x5fff, None, "/data", 1), (0x6000, None, None, 2)]


def test_a_cache_below_the_first_level():
    data = PerfData()
    data.event("mem", craft.DATA_SRC)
    data.sample(1, data_src=0x2 | 0x02 << 5 | 7 << 33)
    assert convert(data.write()).column("SELECT level FROM memory_accesses") == ["L0"]


@pytest.mark.parametrize("arch, bits, names", [
    ("x86_64", [0, 8, 16, 23, 34, 35], ["ax", "ip", "r8", "r15", "xmm1_lo", "xmm1_hi"]),
    ("aarch64", [0, 29, 30, 31, 32], ["x0", "x29", "lr", "sp", "pc"]),
    ("armv7l", [0, 11, 15], ["r0", "fp", "pc"]), ("mips", [3], ["reg3"])])
def test_register_names(arch, bits, names):
    mask = sum(1 << bit for bit in bits)
    data = PerfData(arch=arch)
    data.event("cycles", craft.REGS_USER | craft.REGS_INTR, sample_regs_user=mask,
               sample_regs_intr=1 << bits[0])
    data.sample(1, regs_user=bits, regs_intr=[-1])
    data.sample(2)
    assert convert(data.write()).rows("SELECT kind, name, value FROM registers ORDER BY value") == [
        ("intr", names[0], -1), *(("user", name, bit) for name, bit in zip(names, bits))]


def test_registers_that_only_serve_unwinding_are_left_out():
    data = PerfData()
    data.event("cycles", craft.REGS_USER | craft.STACK_USER, sample_regs_user=0x1c0,
               sample_stack_user=8)
    data.sample(1, regs_user=[1, 2, 3], stack=bytes(8))
    assert convert(data.write()).rows("SELECT * FROM registers") == []
    assert profile("--call-graph", "dwarf", workload("spin.c"), 20).rows(
        "SELECT * FROM registers") == []


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_live_registers(call_graph):
    name = {"x86_64": "ip", "aarch64": "pc"}[platform.machine()]
    db = profile("-e", "page-faults:u", "-c", 1, f"--user-regs={name},sp",
                 "--call-graph", call_graph, "true")
    samples = db.value("SELECT count(*) FROM samples")
    assert samples and db.value("SELECT count(*) FROM registers") == 2 * samples
    assert db.value("SELECT count(*) FROM registers r JOIN samples s ON s.id = r.sample_id"
                    " WHERE r.name = ? AND r.value = s.ip", name) == samples


def test_live_faults_lie_in_their_mappings():
    db = profile("-e", "page-faults:u", "-c", 1, "-d", "--code-page-size", "true")
    faults = db.value("SELECT count(*) FROM samples")
    assert faults and db.value(
        "SELECT count(*) FROM memory_accesses a JOIN mappings m ON m.id = a.mapping_id"
        " WHERE a.addr - m.address BETWEEN 0 AND m.size - 1") == faults
    assert db.value("SELECT min(code_page_size) FROM sample_details") == os.sysconf("SC_PAGESIZE")


@EITHER_ORDER
def test_rare_fields_and_payloads(order):
    data = PerfData(order)
    data.event("ibs", craft.WEIGHT_STRUCT | craft.TRANSACTION | craft.DATA_PAGE_SIZE | craft.RAW
               | craft.CODE_PAGE_SIZE | craft.AUX | craft.CGROUP, type=11)
    data.cgroup(0, 55, "/system.slice")
    data.cgroup(1, 55, "/system.slice")
    data.sample(2, weight=1 | 2 << 32 | 3 << 48, transaction=0x26 | 0xfe << 32, raw=b"raw!",
                data_page_size=2 << 20, code_page_size=4096, aux=b"snapshot", cgroup=55)
    data.sample(3)
    db = convert(data.write())
    assert db.rows("SELECT * FROM sample_details") == [
        (1, None, 4096, 2 << 20, 2, 3, "transaction,sync,conflict", 0xfe, None)]
    assert sorted(db.rows("SELECT * FROM payloads")) == [(1, "aux", b"snapshot"),
                                                         (1, "raw", b"raw!")]
    assert db.rows("SELECT hw_weight, cgroup FROM samples WHERE id = 1") == [(1, "/system.slice")]
    assert db.rows("SELECT kernel_id, path, time_ns FROM cgroups") == [(55, "/system.slice", None)]


# Losses

def losses(db):
    return db.rows("SELECT kind, time_ns, cpu, count, duration_ns FROM losses ORDER BY 1, 2")


@pytest.mark.parametrize("at_exit, further", [(0, []), (30, []), (42, [12])])
def test_a_loss_counts_once(at_exit, further):
    data = PerfData()
    data.event(read_format=craft.FORMAT_LOST)
    data.lost(10, 20, cpu=1)
    data.lost(20, 10)
    data.lost_samples(0, at_exit)
    db = convert(data.write())
    assert losses(db) == [*(("ring", None, None, count, None) for count in further),
                          ("ring", 10, 1, 20, None), ("ring", 20, 0, 10, None)]
    assert problems(db, "lost_records") == [(None, 30 + sum(further))]
    assert "(-m)" in db.messages


@pytest.mark.parametrize("lost, printed", [(2, False), (3, True)])
def test_a_few_dropped_samples_are_noted_but_not_printed(lost, printed):
    data = PerfData()
    data.event("cycles")
    for time in range(1, 201):
        data.sample(time)
    data.lost_samples(300, lost)
    db = convert(data.write())
    assert problems(db, "lost_samples") == [(None, lost)]
    assert ("the PMU dropped" in db.messages) == printed


def test_throttling_and_other_drops():
    data = PerfData()
    data.event("cycles")
    data.throttle(10, on=False)
    data.throttle(20, cpu=1)
    data.throttle(25, on=False, cpu=1)
    data.throttle(30)
    data.lost_samples(40, 3)
    data.lost_samples(0, 4, misc=0x8000)
    db = convert(data.write())
    assert losses(db) == [("filter", None, 0, 4, None), ("hardware", 40, 0, 3, None),
                          ("throttle", 20, 1, 1, 5), ("throttle", 30, 0, 1, None)]
    assert problems(db, "throttled") == [("cycles", 2)]
    assert problems(db, "lost_samples") == [(None, 3)]


# Sideband

@EITHER_ORDER
def test_sideband_records(order):
    data = PerfData(order)
    data.event()
    data.comm(1, 7, "app")
    data.namespaces(2, 7, [(4, 100), (0, 0), *[(4, 102 + i) for i in range(6)]])
    data.ksymbol(3, 0xffffffffc0000000, 64, "bpf_prog_ab_main")
    data.sideband(18, data.pack("HHI8s", 1, 0, 12, bytes(range(8))), 4)
    data.ksymbol(5, 0xffffffffc0000000, 64, "bpf_prog_ab_main", unregister=True)
    data.sideband(20, data.pack("QHH5s", 0x1000, 2, 3, b"abcde"), 6)
    data.sideband(21, data.words([1]), 7)
    data.sideband(21, data.words([2]), 8)
    data.itrace_start(9, 7)
    db = convert(data.write())
    assert db.rows("SELECT kind, inode FROM namespaces WHERE thread_id NOT NULL ORDER BY 2") == [
        ("net", 100), ("ipc", 102), ("pid", 103), ("user", 104), ("mnt", 105), ("cgroup", 106),
        ("7", 107)]
    assert db.rows("SELECT time_ns, action, kind, name, address, size FROM kernel_symbols") == [
        (time, action, "bpf", "bpf_prog_ab_main", -2**30, 64)
        for time, action in ((3, "load"), (5, "unload"))]
    assert db.rows("SELECT action, program_id, tag FROM bpf_programs") == [
        ("load", 12, "0001020304050607")]
    assert db.rows("SELECT address, old_bytes, new_bytes FROM text_pokes") == [
        (0x1000, b"ab", b"cde")]
    assert problems(db, "unused_record") == [("AUX_OUTPUT_HW_ID", 2)]


def test_live_namespaces():
    need_root("record namespaces")
    need_recording()
    printed = run(REC, "--namespaces", "unshare", "-u", "stat", "-Lc%i", "/proc/self/ns/uts").stdout
    assert convert("perf.rec").column(
        "SELECT inode FROM namespaces WHERE kind = 'uts' ORDER BY time_ns")[-1] == int(printed)


# Real files

def test_public_recordings():
    if not CORPUS.exists():
        pytest.skip("the public recordings are not there")
    for name, facts in json.loads((CORPUS / "expected.json").read_text()).items():
        traced = sum(event["samples"] for event in facts.get("events", [])
                     if event["type"] == 2 and "RAW" in event["sample_type"])
        if not (traced or facts.get("lost_events") or "THROTTLE" in facts.get("records", {})):
            continue
        db = convert(CORPUS / name)
        tables = db.column("SELECT table_name FROM tracepoints")
        undecoded = db.value("SELECT total(count) FROM problems WHERE kind = 'undecoded_payload'")
        decoded = sum(db.value(f"SELECT count(*) FROM {table}") for table in tables)
        assert decoded + undecoded == traced, name
        assert db.rows("SELECT total(count * (kind = 'ring')),"
                       " total(kind = 'throttle') FROM losses") == [
            (facts["lost_events"], facts["records"].get("THROTTLE", 0))], name
