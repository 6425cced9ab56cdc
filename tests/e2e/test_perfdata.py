"""perf.data in each of its forms: crafted files with known contents, and perf's own recordings."""

import os
import random
import resource
import struct
from collections import Counter
from pathlib import Path

import pytest

import craft
from craft import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, PerfData
from harness import PERF2SQL, RECFILE, Database, convert, need_recording, run, workload
from inputs import assert_same_rows, dump, nanoseconds, perf, perf_record, problems, script

KERNEL_IP = 0xffffffff81000100
# What differs between two files that hold the same recording.
OF_THE_FILE = {"recordings.fingerprint", "events.attr"}


def varied(**options):
    """Two events, and most kinds of field whose layout depends on the byte order."""
    data = PerfData(**options)
    cycles = data.event("cycles:pp", CALLCHAIN | craft.BRANCH_STACK | craft.WEIGHT_STRUCT
                        | craft.ADDR | craft.DATA_SRC, precise_ip=2, exclude_hv=1)
    wakeup = data.tracepoint("demo:wake", 77, [("short delta", 8, 2, 1), ("u16 cpu", 10, 2, 0),
                                               ("char who[4]", 12, 4, 0), ("u64 when", 16, 8, 0)])
    data.group(cycles, 2, "pair")
    data.build_id("/bin/app", "0123456789abcdef" * 2)
    data.comm(10, 7, "app", exec=True)
    data.mmap(11, 7, 0x400000, 0x2000, "/bin/app")
    data.fork(12, 7, 7, tid=8)
    for i in range(40):
        data.sample(100 + 2 * i, 7, 0x400100 + i, tid=7 + i % 2, cpu=i % 3, period=10 + i,
                    callchain=[CONTEXT_USER, 0x400100 + i, 0x401000], weight=5 | 9 << 32,
                    branches=[(0x400010, 0x400020, {"mispred": 1, "cycles": 300 + i})],
                    addr=0x7000 + i, data_src=0x142)
        data.sample(101 + 2 * i, 7, KERNEL_IP, event=wakeup, period=1,
                    raw=data.payload(wakeup, 7, "hH4sQ", -i, 258, b"abc", 2**40 + i))
    data.lost(200, 3)
    data.exit(300, 7)
    return data


def simple(samples=3, **options):
    data = PerfData(**options)
    data.event()
    data.comm(1, 7, "app", exec=True)
    for i in range(samples):
        data.sample(10 + i, 7, 0x1000 + i)
    return data


def times(db):
    return db.column("SELECT time_ns FROM samples ORDER BY id")


def status(db):
    return db.value("SELECT status FROM recordings")


def test_crafted_values_arrive():
    db = convert(varied().write())
    assert db.rows("SELECT name, samples, group_name FROM events") == [
        ("cycles:pp", 40, "pair"), ("demo:wake", 40, "pair")]
    assert db.rows("SELECT time_ns, pid, tid, cpu, period, ip, comm, module, hw_weight FROM samples"
                   " WHERE time_ns = 110") == [(110, 7, 8, 2, 15, 0x400105, "app", "app", 5)]
    assert db.rows("SELECT mispredicted, max(cycles) FROM branches") == [(1, 339)]
    assert db.rows('SELECT min(delta), cpu, who, "when" FROM tp_demo_wake') == [
        (-39, 258, "abc", 2**40 + 39)]
    assert db.value("SELECT build_id FROM modules WHERE name = 'app'") == "0123456789abcdef" * 2
    assert db.rows("SELECT hostname, kernel, status FROM recordings") == [
        ("crafted", "6.1.0-crafted", "complete")]


@pytest.mark.parametrize("writer", [{}, {"order": ">"}, {"order": ">", "long_size": 4},
                                    {"long_size": 4}, {"attr_size": 96}, {"attr_size": 200}],
                         ids=str)
@pytest.mark.parametrize("form", [{}, {"pipe": True}, {"compress": craft.COMPRESSED, "piece": 37},
                                  {"pipe": True, "compress": craft.COMPRESSED2, "piece": 5}],
                         ids=str)
def test_every_form_gives_the_same_rows(writer, form):
    plain = convert(varied().write("plain.data"), output="plain.db")
    assert_same_rows(plain, convert(varied(**writer).write(**form)), OF_THE_FILE)


def test_big_endian_attr_flags():
    for order in "<>":
        text = run(RECFILE, "info", varied(order=order).write()).stdout
        words = [line.split() for line in text.splitlines()]
        assert ["precise_ip", "2"] in words and ["flags", "exclude_hv", "sample_id_all"] in words


def test_pipe_from_stdin():
    run(PERF2SQL, "-", "-o", "perf.db", input=simple().pipe(), text=False)
    assert times(Database("perf.db")) == [10, 11, 12]


@pytest.mark.parametrize("order", "<>")
def test_version_1_with_the_oldest_header(order):
    data = simple(order=order, attr_size=64)
    content = bytearray(data.file())
    content[:16] = b"PERFFILE" + data.words([72])
    Path("perf.data").write_bytes(content)
    db = convert("perf.data")
    assert (times(db), status(db)) == ([10, 11, 12], "complete")


@pytest.mark.parametrize("compress", [None, craft.COMPRESSED])
def test_killed_recorder(compress):
    Path("perf.data").write_bytes(simple(5).file(killed=True, compress=compress, piece=56)[:-3])
    db = convert("perf.data")
    assert (times(db), status(db)) == ([10, 11, 12, 13], "truncated")
    assert db.value("SELECT base_name FROM events") == "cycles"
    assert "killed" in db.messages
    run(PERF2SQL, "--strict", "perf.data", "-o", "strict.db", status=1)


def test_a_finished_file_may_have_no_records():
    data = PerfData()
    data.event("named")
    db = convert(data.write())
    assert (status(db), db.value("SELECT name FROM events")) == ("complete", "named")


def test_an_impossible_size_ends_the_records():
    data = simple(4)
    data.records[3] = data.pack("IHH", 9, 0, 4) + data.records[3][8:]
    db = convert(data.write())
    assert (times(db), status(db)) == ([10, 11], "damaged")
    assert db.value("SELECT hostname FROM recordings") == "crafted"


def test_damaged_compression_is_reported():
    data = simple(0)
    data.record(craft.COMPRESSED, b"this is not zstd")
    data.sample(10, 7)
    db = convert(data.write())
    assert (times(db), status(db)) == ([10], "damaged")


def test_status_text_after_a_pipe():
    text = b"[ perf record: Woken up 1 times to write data ]\n"
    Path("perf.data").write_bytes(simple().pipe() + text)
    db = convert("perf.data")
    assert (times(db), status(db)) == ([10, 11, 12], "complete")
    assert problems(db)["trailing_text", None] == len(text)


@pytest.mark.parametrize("pipe", [False, True])
def test_unknown_things_are_counted(pipe):
    data = simple(1, attr_size=176)
    data.features[99] = b"from the future"
    # The last is also the number of a record that only a container may hold.
    for type in (40, 40, 200, 5000, 0x10001):
        data.record(type, bytes(16))
    data.record(71, data.words([24, 0, 0, 0, 0]))
    data.records.append(b"\xff" * 24)
    data.sample(11, 7, tail=bytes(8))
    db = convert(data.write(pipe=pipe))
    assert (times(db), status(db)) == ([10, 11], "complete")
    assert db.value("SELECT sum(count) FROM problems WHERE kind = 'unknown_record'") == 5
    assert problems(db)["unknown_feature", "feature 99"] == 1
    assert problems(db)["aux_trace", None] == 24
    assert db.value("SELECT count FROM problems WHERE message LIKE '%after%field%'") == 1


def test_a_bad_build_id_entry_ends_only_the_table():
    data = simple(0)
    data.mmap(2, 7, 0x1000, 0x1000, "/bin/app")
    data.sample(10, 7, 0x1000)
    data.build_id("/bin/app", "ab" * 20)
    data.build_ids.append((0, b"junk"))
    db = convert(data.write())
    assert db.value("SELECT build_id FROM modules WHERE name = 'app'") == "ab" * 20
    assert problems(db)["malformed_feature", "BUILD_ID"] == 1


def test_an_attr_may_follow_its_records():
    data = PerfData()
    data.event("first")
    late = data.event("late", ids=[])
    late.id = 555
    data.sample(20)
    data.sample(10, event=late)
    content = data.pipe()
    attr = data.encode(64, data.attr(late))
    Path("perf.data").write_bytes(content.replace(attr, b"", 1)
                                  + data.encode(64, data.attr(late) + data.words([555])))
    assert convert("perf.data").rows("SELECT event, time_ns FROM samples ORDER BY id") == [
        ("late", 10), ("first", 20)]


def test_a_mapping_stored_rounds_after_its_sample():
    data = simple(0)
    data.sample(50, 7, 0x5000)
    for time in range(51, 55):
        data.sample(time, 7)
        data.round()
    data.mmap(40, 7, 0x5000, 0x1000, "/lib/late.so")
    data.sample(45, 7, 0x5008)
    db = convert(data.write())
    assert db.rows("SELECT time_ns, module FROM samples ORDER BY id LIMIT 2") == [
        (45, "late.so"), (50, "late.so")]


@pytest.mark.slow
def test_no_rounds_and_shuffled_in_bounded_memory():
    """The records are twice the memory that the reader may have."""
    limit, window = 48 << 20, 200
    data = PerfData()
    data.event("cycles", craft.RAW)
    data.sample(0, raw=bytes(8000))
    template, count = bytearray(data.records.pop()), 2 * limit // 8000 // window * window
    shuffler = random.Random(1)
    with open("perf.data", "wb") as stream:
        stream.write(data.pipe())
        for start in range(1, count + 1, window):
            for time in shuffler.sample(range(start, start + window), window):
                struct.pack_into("<Q", template, 32, time)
                stream.write(template)
    run(RECFILE, "convert", "perf.data", "-o", "sorted.data", "--to", "perf",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)))
    content = Path("sorted.data").read_bytes()
    at, seen = struct.unpack_from("<Q", content, 40)[0], []
    while len(seen) < count:
        type, _, size = struct.unpack_from("<IHH", content, at)
        seen += struct.unpack_from("<Q", content, at + 32) if type == 9 else []
        at += size
    assert seen == list(range(1, count + 1))
    for path in ("perf.data", "sorted.data"):
        Path(path).unlink()


def write_directory(streams, **options):
    data = simple(0)
    data.features[24] = data.words([1])
    Path("dir").mkdir()
    data.write("dir/data")
    for number, add in streams.items():
        data.records = []
        add(data)
        Path(f"dir/data.{number}").write_bytes(data.data(**options))


@pytest.mark.parametrize("compress", [None, craft.COMPRESSED])
def test_directory_streams_are_merged(compress):
    write_directory({0: lambda d: [d.sample(t, 7, 0x5000) for t in (20, 40)], 1: lambda d: None,
                     2: lambda d: [d.mmap(15, 7, 0x5000, 0x1000, "/x"), d.sample(30, 7, 0x5000)]},
                    compress=compress)
    db = convert("dir")
    assert db.rows("SELECT time_ns, module FROM samples") == [(20, "x"), (30, "x"), (40, "x")]
    assert status(db) == "complete"


def test_parts_of_a_directory_are_not_the_whole():
    write_directory({0: lambda d: d.sample(20, 7), 2: lambda d: d.sample(30, 7)})
    assert "lacks its file data.1" in run(RECFILE, "verify", "dir", status=1).stdout
    assert "name the directory" in run(RECFILE, "verify", "dir/data", status=1).stdout
    assert "no file called data" in run(RECFILE, "verify", ".", status=1).stderr


def deferring():
    data = PerfData()
    data.event("cycles", CALLCHAIN, defer_callchain=1, defer_output=1)
    for time, cookie in ((10, 1), (11, 1), (12, 2)):
        data.sample(time, 7, KERNEL_IP,
                    callchain=[CONTEXT_KERNEL, KERNEL_IP, craft.CONTEXT_USER_DEFERRED, cookie])
    data.deferred_callchain(13, 7, 1, [0x1000, 0x2000])
    return data.write()


def test_deferred_chains_are_joined_in_the_export():
    run(RECFILE, "convert", deferring(), "-o", "export.data", "--to", "perf")
    whole = [f"{KERNEL_IP:x}", "1000", "2000"]
    assert sum(script("export.data", "ip"), []) == whole + whole + whole[:1]


@pytest.mark.parametrize("cpus, stored", [
    (struct.pack("<4H", 0, 2, 1, 3), (1, 3)), (struct.pack("<4H", 0, 2, 1, 3), (0, 1)),
    (struct.pack("<3HI", 1, 1, 4, 0b1010), (0, 1)),
    (struct.pack("<3H4xQ", 1, 1, 8, 0b1010), (1, 3)),
    (struct.pack("<HBBHH", 2, 0, 0, 1, 3), (0, 2))])
def test_stat_totals_become_intervals(cpus, stored):
    data = PerfData()
    event = data.event("task-clock", sample_type=0, type=1, config=1)
    data.record(78, data.words([0, event.id]) + b"msec\0\0\0\0")
    data.record(78, data.words([1, event.id]) + data.pack("d", 1e-6))
    data.record(73, data.words([1, -1, 0, 0]))
    data.record(74, cpus)
    for time, totals in ((1000, (5, 7)), (2000, (6, 17))):
        for cpu, total in zip(stored, totals):
            data.record(76, data.pack("QIIQQQ", event.id, cpu, 0, total, time, time // 2))
        data.record(77, data.words([0, time]))
    db = convert(data.write())
    assert db.rows("SELECT unit, scale FROM events") == [("msec", 1e-6)]
    assert db.rows("SELECT time_ns, cpu, tid, value, enabled_ns, running_ns FROM counts"
                   " ORDER BY 1, 2") == [
        (1000, 1, None, 5, 1000, 500), (1000, 3, None, 7, 1000, 500),
        (2000, 1, None, 1, 1000, 500), (2000, 3, None, 10, 1000, 500)]


@pytest.mark.parametrize("options, output", [
    ([], "perf.data"), ([], "perf.pipe"), (["-z", "--call-graph", "dwarf"], "perf.data"),
    (["--threads"], "perf.dir"), (["--threads", "-z"], "perf.dir")], ids=str)
@pytest.mark.slow
def test_perfs_own_recordings(options, output):
    perf_record("-e", "cpu-clock:u", "-e", "page-faults:u", *options, "--",
                workload("spin.c"), "50", output=output)
    theirs = Counter((nanoseconds(time), int(period), event[:-1], int(ip, 16))
                     for time, period, event, ip in script(output, "time,period,event,ip", "-G"))
    db = convert(output)
    assert Counter(db.rows("SELECT time_ns, period, event, ip FROM samples")) == theirs
    assert status(db) == "complete"
    assert db.value("SELECT function FROM profile WHERE event LIKE 'cpu%'"
                    " ORDER BY self_samples DESC LIMIT 1") == "hot"


def test_group_reads_match_perf():
    perf_record("-e", "{cpu-clock,page-faults}:Su", "--", workload("spin.c"), "50")
    theirs = Counter((nanoseconds(time), int(period), event.split(":")[0])
                     for time, period, event in script("perf.data", "time,period,event"))
    assert {name for _, _, name in theirs} == {"cpu-clock", "page-faults"}
    assert theirs == Counter(convert("perf.data").rows(
        "SELECT s.time_ns, c.delta, e.base_name FROM sample_counts c"
        " JOIN samples s ON s.id = c.sample_id JOIN events e ON e.id = c.event_id WHERE c.delta"))


@pytest.mark.parametrize("options", [[], ["-I", "20"]], ids=str)
def test_perf_stat_record(options):
    need_recording()
    printed = perf("stat", "-x,", "record", "-o", "perf.data", "-e", "page-faults:u,task-clock:u",
                   *options, "--", workload("spin.c"), "50").stderr
    rows = [line.split(",")[bool(options):] for line in printed.splitlines() if "page-f" in line]
    faults = sum(int(row[0]) for row in rows if row[0].isdigit())
    query = "SELECT sum(value) FROM counts WHERE event LIKE 'page-faults%'"
    assert convert("perf.data").value(query) == faults > 0
    assert not Database("perf.db").value("SELECT started_at LIKE '1970%' FROM recordings")
    assert len(dump("perf.data", "COUNT")) == 2 * len(rows)

    run(RECFILE, "convert", "perf.data", "-o", "export.data", "--to", "perf")
    # Some versions of perf report running totals where they first printed intervals.
    theirs, ours = ([line.split(",")[bool(options)] for line
                     in perf("stat", "-x,", "report", "-i", path).stderr.splitlines()
                     if "page-f" in line] for path in ("perf.data", "export.data"))
    assert ours == theirs and len(ours) == len(rows) and ours[0] == rows[0][0]


@pytest.mark.parametrize("pipe", [False, True])
def test_large_samples_between_other_records(pipe):
    """The first pass reads only the heads of those that it can leave in the file."""
    data = simple(0)
    event = data.event("large", craft.RAW)
    payloads = [bytes([n]) * (4004 + 200 * n) for n in range(200)]
    for n, payload in enumerate(payloads):
        data.sample(1000 - n, 7, event=event, raw=payload)
        if n % 7 == 0:
            data.round()
        if n in (2, 150):
            data.record(5000, bytes(8))
    db = convert(data.write(pipe=pipe))
    assert db.column("SELECT data FROM payloads ORDER BY sample_id DESC") == payloads
    data.records[-1] = data.records[-1][:100] + b"changed!" + data.records[-1][108:]
    query = "SELECT fingerprint FROM recordings"
    assert convert(data.write(pipe=pipe), output="other.db").value(query) != db.value(query)


def test_a_directory_with_kallsyms_and_strangers():
    write_directory({0: lambda d: [d.kernel_map(), d.sample(20, 7, KERNEL_IP)]})
    for name in ("data.", "data.1.old", "data.99999999"):
        Path("dir", name).touch()
    Path("dir/kcore_dir").mkdir()
    Path("dir/kcore_dir/kallsyms").write_text(
        f"ffffffff81000000 T _text\n{KERNEL_IP:x} T copied\nffffffff81000200 T _etext\n")
    db = convert("dir")
    assert (status(db), db.column("SELECT function FROM samples")) == ("complete", ["copied"])


def test_a_directory_never_waits_on_a_fifo():
    write_directory({})
    assert "lacks its file data.0" in run(RECFILE, "verify", "dir", status=1).stdout
    os.mkfifo("dir/data.0")
    assert "lacks its file data.0" in run(RECFILE, "verify", "dir", status=1).stdout


def test_a_directory_of_more_files_than_may_be_open():
    write_directory({number: lambda d: None for number in range(40)})
    result = run(RECFILE, "verify", "dir", status=1,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)))
    assert "ulimit -n" in result.stderr


def test_an_export_holds_back_only_so_many_samples():
    data = PerfData()
    data.event("cycles", CALLCHAIN, defer_callchain=1, defer_output=1)
    for time in range(10, 10 + 4097):
        data.sample(time, 7, KERNEL_IP, callchain=[craft.CONTEXT_USER_DEFERRED, 1])
    data.deferred_callchain(9000, 7, 1, [0x1000] * 20)
    run(RECFILE, "convert", data.write(), "-o", "export.data", "--to", "perf")
    assert Counter(len(sample["callchain"]) for sample in dump("export.data", "SAMPLE")) == {
        0: 1, 21: 4096}


def test_an_export_cuts_a_joined_chain_to_fit_its_record():
    data = PerfData()
    data.event("cycles", CALLCHAIN, defer_callchain=1, defer_output=1)
    data.sample(10, 7, KERNEL_IP, callchain=[KERNEL_IP] * 5000 + [craft.CONTEXT_USER_DEFERRED, 1])
    data.deferred_callchain(11, 7, 1, [0x1000] * 5000)
    run(RECFILE, "convert", data.write(), "-o", "export.data", "--to", "perf")
    (sample,) = dump("export.data", "SAMPLE")
    assert len(sample["callchain"]) == (65535 - 64) // 8


def test_more_ids_than_a_pipe_can_hold():
    data = PerfData()
    data.event(ids=list(range(1, 9000)))
    data.event("without ids", ids=[])
    data.sample(10)
    result = run(RECFILE, "convert", data.write(), "-o", "-", "--to", "perf", status=1)
    assert "write to a file" in result.stderr
    run(RECFILE, "convert", "perf.data", "-o", "export.data", "--to", "perf")
    assert script("export.data", "event") == [["cycles:"]]


def test_stat_in_a_pipe():
    need_recording()
    with open("stat.pipe", "wb") as stream:
        perf("stat", "record", "-o", "-", "-e", "page-faults:u,task-clock:u", "true", stdout=stream)
    db = convert("stat.pipe", output="first.db")
    assert db.value("SELECT count(*) FROM counts WHERE value > 0") == 2
    run(RECFILE, "convert", "stat.pipe", "-o", "copy.rec", "--to", "rec")
    assert_same_rows(db, convert("copy.rec"))


def test_the_newest_header_features():
    data = PerfData()
    data.event()
    data.features[35] = data.pack("IQQQ", 1, 0x1000, 0x2000, 0)
    data.features[36] = data.string("5e0b")
    db = convert(data.write())
    assert db.column("SELECT value FROM facts WHERE key = 'boot_id'") == ["5e0b"]
    assert db.rows("SELECT * FROM problems") == []


def test_an_inode_under_the_flag_of_another_recorders_build_id_is_no_build_id():
    data = PerfData()
    data.event()
    data.mmap(1, 1, 0x1000, 0x1000, "/app", inode=77, misc=craft.USER | 0x4000)
    data.sample(2)
    assert "inode=77" in run(RECFILE, "dump", data.write()).stdout
