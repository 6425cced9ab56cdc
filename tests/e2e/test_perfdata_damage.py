"""Damaged and outsized perf.data files: what is sound is kept, and the rest is reported."""

import json
import os
import resource
import struct
from pathlib import Path

import pytest

import craft
import dialects
from craft import PerfData
from harness import RECFILE, convert, run
from inputs import dump

MIB = 1 << 20
WRITERS = [dialects.perf, dialects.perf_3, dialects.stat, dialects.off_cpu, dialects.simpleperf,
           dialects.old_simpleperf, dialects.hiperf]


def sample_times(content):
    Path("perf.data").write_bytes(content)
    return [sample["time"] for sample in dump("perf.data", "SAMPLE") if "error" not in sample]


def one_sample(**options):
    data = PerfData(**options)
    data.event()
    data.sample(10)
    return data


def patched(content, offset, value):
    return content[:offset] + struct.pack("<Q", value) + content[offset + 8:]


def verdict(content):
    Path("perf.data").write_bytes(content)
    result = run(RECFILE, "verify", "perf.data", status=1)
    return result.stdout + result.stderr


def feature_entries(content):
    """Where each entry of a file's feature table is."""
    start, size = struct.unpack_from("<QQ", content, 40)
    count = int.from_bytes(content[72:104], "little").bit_count()
    return range(start + size, start + size + 16 * count, 16)


def with_short_sections(content, length):
    for entry in feature_entries(content):
        size = struct.unpack_from("<Q", content, entry + 8)[0]
        content = patched(content, entry + 8, min(size, length))
    return content


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.slow
def test_short_sections_cost_no_samples(writer):
    whole = writer().file()
    times = sample_times(whole)
    for length in range(0, 700, 13):
        found = sample_times(with_short_sections(whole, length))
        # Only its name tells that an event's times need mending.
        assert found == times or (writer is dialects.off_cpu and len(found) == len(times))


@pytest.mark.parametrize("writer", [dialects.simpleperf, dialects.hiperf])
@pytest.mark.slow
def test_short_symbols_give_no_wrong_name(writer):
    def names(data):
        return set(convert(data.write()).rows(
            "SELECT time_ns, function FROM samples WHERE function NOT NULL"))

    right = names(writer())
    for length in range(3, 420, 17):
        data = writer()
        for number in data.features.keys() & {128, 132, 192}:
            data.features[number] = data.features[number][:length]
        assert names(data) < right or length > 100 and names(data) == right


@pytest.mark.parametrize("number", [128, 132])
def test_short_entries_among_simpleperfs_files(number):
    for length in range(1, 44, 3):
        data = dialects.simpleperf()
        data.features[number] = data.pack("I", length) + data.features[number][4:4 + length]
        assert len(sample_times(data.file())) == 8


@pytest.mark.parametrize("writer", WRITERS)
def test_short_records_give_no_false_samples(writer):
    times = set(sample_times(writer().file())) | {dialects.AT_EXIT}
    for length in range(0, 72, 4):
        data = writer()
        for index, record in enumerate(data.records):
            type, misc, _ = struct.unpack_from("<IHH", record)
            data.records[index] = data.encode(type, record[8:8 + length], misc)
        assert set(sample_times(data.file())) <= times
        assert length or "damaged" in verdict(data.file())


@pytest.mark.parametrize("name", ["perf", "perf-pipe", "perf-compressed"])
@pytest.mark.slow
def test_a_cut_file_gives_its_first_samples(name):
    whole = dialects.SPECIMENS[name]()
    times = sample_times(whole)
    for length in [*range(8, 128, 12), *range(128, len(whole), 61)]:
        Path("cut.data").write_bytes(whole[:length])
        result = run(RECFILE, "dump", "--json", "cut.data", status=None)
        records = [json.loads(line) for line in result.stdout.splitlines()]
        found = [record["time"] for record in records if record["type"] == "SAMPLE"]
        assert result.returncode in (0, 1) and found == times[:len(found)]
        # Nothing marks the end of a pipe.
        assert name == "perf-pipe" or "cut" in result.stderr or "truncated" in result.stderr


@pytest.mark.parametrize("offset, value, complaint", [
    (8, 80, "gives its size as 80"), (16, 8, "each event 8 bytes"), (16, 9999, "each event 9999"),
    (24, MIB, "list of events is not in the file"), (32, 0, "defines no event"),
    (40, 8, "records inside itself"), (40, MIB, "is cut at byte"), (48, 10, "impossible size"),
    (240, MIB, "ids of event 0 are not in the file")])
def test_a_damaged_header(offset, value, complaint):
    assert complaint in verdict(patched(one_sample().file(), offset, value))


def test_the_obsolete_table_of_names():
    data = PerfData(attr_size=64)
    data.event(None, config=3)
    content = data.file()
    table = data.words([3]) + b"misses".ljust(64, b"\0")
    Path("perf.data").write_bytes(patched(patched(content, 56, len(content)), 64, 72) + table)
    assert convert("perf.data").column("SELECT name FROM events") == ["misses"]
    os.truncate("perf.data", len(content))
    assert convert("perf.data").column("SELECT base_name FROM events") == ["cache-misses"]


@pytest.mark.parametrize("type, body, name", [
    (64, bytes(8), "ATTR"), (74, struct.pack("<H", 9), "CPU_MAP"),
    (74, struct.pack("<3H", 1, 1, 3), "CPU_MAP"), (76, bytes(40), "STAT"),
    (32771, bytes(32), "SYMBOL"), (32774, struct.pack("<3Q", 1, 5, 5), "EVENT_ID"),
    (32777, struct.pack("<I", 12) + b"not tracing.", "TRACING_DATA")])
def test_a_malformed_record_is_named(type, body, name):
    data = one_sample()
    data.record(type, body)
    assert f"1 x {name}: " in verdict(data.file())


@pytest.mark.parametrize("inner", [9, 32772, 32773])
def test_split_records_do_not_nest(inner):
    data = one_sample()
    data.record(32772, data.encode(inner))
    data.record(32773)
    assert "SPLIT_END" in verdict(data.file())


@pytest.mark.parametrize("inner, complaint", [
    (struct.pack("<IHH", 9, 0, 4), "not a record"), (struct.pack("<IHH", 81, 0, 8), "not a record"),
    (struct.pack("<IHH", 71, 0, 8), "not a record"), (struct.pack("<IHH", 9, 0, 99), "end inside"),
    (struct.pack("<IHHQQ", 80, 0, 24, 3, 0), "FEATURE")])
def test_what_compressed_records_cannot_hold(inner, complaint):
    data = one_sample()
    data.records.append(inner)
    assert complaint in verdict(data.file(compress=craft.COMPRESSED, piece=32))
    assert sample_times(data.file(compress=craft.COMPRESSED)) == [10]


def test_a_compressed_record_shorter_than_it_says():
    data = one_sample()
    data.record(craft.COMPRESSED2, data.words([99]))
    data.record(craft.COMPRESSED2, data.words([0]))
    assert "compressed records from byte" in verdict(data.file())


@pytest.mark.parametrize("groups", [[(0, 3)], [(0, 2), (1, 1)]])
def test_impossible_groups(groups):
    data = one_sample()
    data.event("second")
    data.features[17] = data.pack("I", len(groups)) + b"".join(
        data.string("g") + data.pack("II", *group) for group in groups)
    assert "GROUP_DESC" in verdict(data.file())


def test_events_that_cannot_be_told_apart():
    data = PerfData()
    for name in "ab":
        data.event(name, sample_type=craft.IP)
    data.sample(10)
    assert "cannot be told apart" in verdict(data.file())


def test_binary_junk_after_a_pipe_is_damage():
    assert "ends inside" in verdict(one_sample().pipe() + b"[ perf record: \0\1\2")


def huge_section():
    content = one_sample().file()
    return patched(content, feature_entries(content)[0] + 8, 257 * MIB), 258 * MIB


def huge_record():
    return one_sample().pipe() + struct.pack("<IHH", 32769, 0x1001, 0), 258 * MIB


def huge_compressed_record():
    data = one_sample()
    data.records.append(struct.pack("<IHH", 32769, 0x1001, 0))
    return data.pipe(compress=craft.COMPRESSED), 0


def bomb():
    data = one_sample()
    data.records = [struct.pack("<IHH", 32778, 0x400, 0) + bytes(64 * MIB - 8)]
    return data.pipe(compress=craft.COMPRESSED, piece=64 * MIB), 0


def huge_name():
    data = one_sample()
    data.events[0].name = "x" * MIB
    return data.file(), 0


def many_cpus():
    data = PerfData()
    for _ in range(257):
        data.record(78, data.words([3, data.event().id]) + data.pack("HBBHH", 2, 0, 0, 0, 65535))
    return data.file(), 0


@pytest.mark.parametrize("make, limit", [
    (huge_section, "256 MiB"), (huge_record, "256 MiB"), (huge_compressed_record, "256 MiB"),
    (bomb, "16384 bytes"), (huge_name, "1024 KiB"), (many_cpus, "16777216 entries")])
@pytest.mark.slow
def test_limits(make, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (200 * MIB, 200 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    content, sparse_size = make()
    Path("perf.data").write_bytes(content)
    os.truncate("perf.data", sparse_size or len(content))
    assert f"limit of {limit}" in run(RECFILE, "info", "perf.data", status=1, preexec_fn=cap).stderr
