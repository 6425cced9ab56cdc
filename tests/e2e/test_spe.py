"""Arm SPE's records, from crafted traces, and beside perf's reading of the same files."""

import json
import platform
import re

import pytest
from craft_spe import (CODE, END, L1D_ACCESS, L1D_REFILL, LLC_ACCESS, LLC_MISS, MISPREDICTED,
                       NEOVERSE_N1, NOT_TAKEN, OTHER_CORE, PID, REMOTE, RETIRED, TLB_ACCESS,
                       TLB_WALK, SpeData, address, branch, context, counter, load, record, source,
                       specimen)
from harness import convert, need, run, workload

KERNEL_PC = 0xffff800008010000


def decode(*parts, **options):
    data = SpeData(**options)
    data.trace(*parts)
    return convert(data.write())


@pytest.mark.parametrize("order", ["<", ">"], ids=["little", "big"])
def test_every_field_of_a_load(order):
    db = decode(record(100, counter(1, 4), counter(2, 3), address(2, CODE + 0x8000, 0x5a),
                       address(3, 0x81234000, 0xc3), address(4, CODE + 32), source(0xb, 2),
                       context(PID), context(PID, 1), bytes(3), counter(6, 77), address(23, 99),
                       op=(1, 0x16), events=0x13e | 1 << 40, events_size=8, latency=120,
                       pc=CODE + 4), order=order)
    assert db.rows("SELECT event, time_ns, cpu, pid, tid, comm, period, ip, mode, addr, hw_weight"
                   " FROM samples") == [
        ("instructions", 100, 0, PID, PID, "app", 4096, CODE + 4, "user", CODE + 0x8000, 120)]
    assert db.rows("SELECT addr, phys_addr, mapping_id, op, level, hit, remote, snoop, tlb,"
                   " hw_weight FROM memory_accesses") == [
        (CODE + 0x8000, 0x81234000, 1, "load", "L3", 1, 0, "hit", "miss,walker", 120)]
    ((*columns, others),) = db.rows("SELECT * FROM spe_records")
    assert columns == [1, "load", "atomic,acquire_release",
                       "retired,l1d_access,l1d_refill,tlb_access,tlb_walk,llc_access", 120, 4, 3,
                       0, 1, None, None, CODE + 32, 0x5a, 0xc3, PID, PID, 0x116, 0x13e | 1 << 40,
                       0xb]
    assert json.loads(others) == {"counter6": 77, "address23": 99}


def test_exception_levels():
    db = decode(record(10), record(11, level=1, pc=KERNEL_PC), record(12, level=2, pc=KERNEL_PC),
                record(13, level=2, pc=0x1000), load(14, addr=KERNEL_PC, level=1, pc=KERNEL_PC))
    high = KERNEL_PC - 2**64
    assert db.rows("SELECT ip, mode, exception_level, addr FROM samples"
                   " JOIN spe_records ON sample_id = id") == [
        (CODE, "user", 0, None), (high, "kernel", 1, None), (high, "kernel", 2, None),
        (0x1000, "hypervisor", 2, None), (high, "kernel", 1, high)]


def test_operations():
    cases = {(0, 0): ("other", None), (0, 1): ("other", "conditional"),
             (0, 0x2e): ("other", "sve,float,predicated"), (1, 5): ("store", "simd"),
             (1, 0x0b): ("store", "exclusive"), (1, 0x25): ("store", "memset"),
             (1, 0xac): ("load", "sve,predicated,gather_scatter"),
             (2, 0x12): ("branch", "indirect,return"), (3, 0): (None, None)}
    db = decode(*(record(10, op=op) for op in cases))
    assert db.rows("SELECT op, traits FROM spe_records") == list(cases.values())


LEVELS = "SELECT level, hit, remote, snoop FROM memory_accesses"


def test_levels_by_a_neoverse_data_source():
    missed = L1D_ACCESS | L1D_REFILL
    db = decode(*(load(10, source(code), events=missed) for code in (0, *range(8, 16))),
                load(10, source(0xe), subclass=1, events=L1D_ACCESS))
    assert db.rows(LEVELS) == [
        ("L1", 1, 0, "none"), ("L2", 1, 0, "none"), ("L2", 1, 0, "peer"), ("L3", 1, 0, "peer"),
        ("L3", 1, 0, "hit"), ("L3", 1, 0, "peer"), ("L1", 0, 1, None), ("RAM", 1, 0, "none"),
        ("L1", 0, 0, None), ("L1", 1, 0, None)]


def test_levels_by_the_events_of_other_cores():
    missed = L1D_ACCESS | L1D_REFILL
    db = decode(*(load(10, source(0xe), events=events, events_size=4) for events in (
        RETIRED, L1D_ACCESS | TLB_ACCESS, missed | TLB_ACCESS | TLB_WALK, missed | 1 << 19,
        missed | LLC_ACCESS | 1 << 21 | 1 << 23, missed | LLC_ACCESS | LLC_MISS | REMOTE)),
        midr=OTHER_CORE)
    assert db.rows(LEVELS) == [
        (None, None, None, None), ("L1", 1, 0, None), ("L1", 0, 0, None), ("L2", 1, 0, None),
        ("L3", 1, 0, "hit_modified"), ("L3", 0, 1, None)]
    assert db.column("SELECT tlb FROM memory_accesses LIMIT 3") == [None, "hit", "miss,walker"]


def test_the_second_form_of_the_description_names_each_core():
    data = SpeData(midr=OTHER_CORE, midrs=[OTHER_CORE, NEOVERSE_N1])
    for cpu in (0, 1):
        data.trace(load(10 + cpu, source(0xe), events=L1D_ACCESS), cpu=cpu)
    db = convert(data.write())
    assert db.column("SELECT level FROM memory_accesses") == ["L1", "RAM"]
    assert db.column("SELECT period FROM samples") == [4096, 4096]


def test_branches():
    program = workload("spin.c", "-no-pie")
    places = {name: int(at, 16) for at, name in re.findall(r"(\w+) . (\w+)",
                                                           run("nm", program).stdout)}
    main, hot = places["main"], places["hot"]
    db = decode(branch(10, pc=main, to=hot, subclass=0x08),
                branch(11, pc=hot, to=hot + 8, subclass=1, events=MISPREDICTED),
                branch(12, pc=hot, to=hot + 4, subclass=1, events=NOT_TAKEN),
                branch(13, pc=hot, to=main + 4, subclass=2), program=program,
                arch=platform.machine())
    assert db.rows("SELECT sample_id, from_function, to_function, to_ip, mispredicted, type"
                   " FROM branches") == [
        (1, "main", "hot", hot, 0, "call"), (2, "hot", "hot", hot + 8, 1, "conditional"),
        (4, "hot", "main", main + 4, 0, None)]
    assert db.rows("SELECT events, target FROM spe_records WHERE sample_id = 3") == [
        ("not_taken", hot + 4)]
    assert db.rows("SELECT function, self_samples FROM profile ORDER BY 1") == [
        ("hot", 3), ("main", 1)]
    assert db.value("SELECT count(*) FROM memory_accesses") == 0


def test_the_context_names_the_thread_unless_it_is_unknown():
    data = SpeData()
    data.fork(4, PID, PID, tid=8)
    data.trace(record(10, context(8)), record(11, context(8, 1)), record(12, context(5555)),
               record(13, context(0), level=1, pc=KERNEL_PC), record(14))
    data.trace(record(15, context(5555)), cpu=1)
    assert convert(data.write()).rows("SELECT pid, tid FROM samples") == [
        (PID, 8), (PID, 8), (PID, PID), (0, 0), (PID, PID), (5555, 5555)]


def test_an_alignment_packet_skips_to_its_boundary():
    first = record(10)
    db = decode(first, b"\x23\x00".ljust(-len(first) % 16, b"\xff"), record(11))
    assert db.column("SELECT time_ns FROM samples") == [10, 11]
    assert "SPE record" not in db.messages


@pytest.mark.parametrize("bad", [
    b"\xff", load(20)[:12] + b"\x07" + load(20)[13:], load(20)[:-9], load(20)[9:], END,
    b"\xff" + address(0, 0x0123456789abcd) + load(20)[9:], load(20)[:-9] + bytes(3000)],
    ids=["byte", "header", "no end", "no pc", "empty", "false pc", "too long"])
def test_decoding_goes_on_after_bad_bytes(bad):
    db = decode(record(10), bad, record(30), record(40))
    assert db.column("SELECT time_ns FROM samples") == [10, 30, 40]
    assert db.value("SELECT count FROM problems WHERE kind = 'trace_error'") == 1
    assert f"first at offset {len(record(10))} of CPU 0" in db.messages


def test_a_trace_that_ends_inside_a_record():
    db = decode(record(10), record(20)[:14])
    assert db.column("SELECT time_ns FROM samples") == [10]
    assert db.value("SELECT count FROM problems WHERE kind = 'trace_error'") == 1


def test_perf_finds_the_same_samples():
    need("perf")
    db = convert("--itrace=iMfmta", specimen().write())
    lines = run("perf", "script", "--itrace=i1iMfmta", "--ns", "-F", "event,cpu,tid,time,ip,addr"
                ).stdout.splitlines()
    theirs = [re.match(r" *(\d+) +\[(\d+)\] +0\.(\d+): +([\w-]+): +(\w+) +(\w+)", line).groups()
              for line in lines]
    assert len(theirs) > 20
    assert sorted(db.rows("SELECT time_ns, event, cpu, tid, ip, ifnull(addr, 0) FROM samples")) \
        == sorted((int(time), event, int(cpu), int(tid), int(ip, 16), int(addr, 16))
                  for tid, cpu, time, event, addr, ip in theirs)


def test_perf_dumps_the_same_packets():
    need("perf")
    db = convert(specimen().write())
    dump = run("perf", "report", "-D").stdout
    assert "Bad packet" not in dump
    for pattern, column in [(r"LAT (\d+) TOT", "total_latency"),
                            (r"LAT (\d+) ISSUE", "issue_latency"),
                            (r"LAT (\d+) XLAT", "translation_latency"), (r"TS (\d+)", "time_ns"),
                            (r"DATA-SOURCE (\d+)", "source"), (r"TGT (0x\w+)", "target"),
                            (r"PA (0x\w+)", "phys_addr"), (r"VA (0x\w+)", "s.addr")]:
        ours = db.column(f"SELECT {column} FROM samples s JOIN spe_records r ON r.sample_id = id"
                         f" LEFT JOIN memory_accesses m ON m.sample_id = id"
                         f" WHERE {column} NOT NULL ORDER BY cpu, id")
        assert ours and ours == [int(number, 0) for number in re.findall(pattern, dump)]
