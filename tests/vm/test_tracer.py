"""AUX rings on a real kernel: the PMU of tracer.c writes a known stream, in QEMU."""

import json
import re
import shutil
import struct
from typing import NamedTuple

import pytest
from guests import HERE, MACHINES, boot, debian_files, prepare, release_of
from harness import RECFILE, convert, run, workload

MACHINE = MACHINES["amd64"]
RING = 16 * 4096
SNAPSHOT, OVERWRITTEN = 2, 4
HEADS = pytest.mark.parametrize("head", ["bytes=101", "bytes=101,wraps"])


def build_module(release, folder):
    version = re.match(r"\d+\.\d+", release)[0]
    common = "linux-headers-" + release.replace("cloud-amd64", "common")
    sources = debian_files("amd64", "amd64-headers", f"usr/src/{common}", common,
                           f"linux-headers-{release}", f"linux-kbuild-{version}") / "usr/src"
    folder.mkdir()
    shutil.copy(HERE / "tracer.c", folder)
    (folder / "Kbuild").write_text("obj-m := tracer.o\nccflags-y := -Werror\n")
    run("make", "-C", sources / f"linux-headers-{release}", "-f", sources / common / "Makefile",
        f"M={folder}", "modules")
    return folder / "tracer.ko"


def run_guest(folder, cpus):
    root = prepare(MACHINE, folder, "tracer.sh")
    shutil.copy(build_module(release_of(folder), folder / "module"), root)
    for source in "spin.c", "exact.c", "crowd.c":
        shutil.copy(workload(source, "-static"), root)
    boot(MACHINE, folder, cpus, "sysctl.kernel.perf_event_paranoid=2")
    return folder / "out"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("tracer"), 1)


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("two"), 2)


class Piece(NamedTuple):
    stream: int
    cpu: int
    tid: int
    flags: int
    offset: int
    data: bytes

    @property
    def end(self):
        return self.offset + len(self.data)


def records(path):
    return [json.loads(line) for line in run(RECFILE, "dump", "--json", path).stdout.splitlines()]


def pieces(*paths):
    return [Piece(r["stream"], r["cpu"], r["tid"], int(r["flags"], 16), int(r["offset"], 16),
                  bytes.fromhex(r["bytes"]))
            for path in paths for r in records(path) if r["type"] == "AUXTRACE"]


def facts(path):
    return dict(re.findall(r"^  (\w+)  +(.*)", run(RECFILE, "info", path).stdout, re.MULTILINE))


def text(folder, name):
    return (folder / name).read_text()


def number(folder, name):
    return int(re.search(r"\d+", text(folder, name))[0])


def database(path):
    return convert(path, output=path.with_name(path.name + ".db"))


def losses(path):
    return database(path).rows("SELECT kind, bytes FROM losses")


def is_stream_at(piece, offset):
    tag, end = (0xa500 | piece.cpu & 0xff) << 48, offset + len(piece.data)
    words = range(tag + offset // 8, tag + end // 8 + 1)
    return struct.pack(f"<{len(words)}Q", *words)[offset % 8:][:len(piece.data)] == piece.data


def stream_sizes(*paths):
    """By CPU and thread, having checked that each stream is whole from its start."""
    ends, places = {}, {}
    for piece in pieces(*paths):
        assert piece.offset == ends.get(piece.stream, 0)
        assert is_stream_at(piece, piece.offset), piece.offset
        assert places.setdefault((piece.cpu, piece.tid), piece.stream) == piece.stream
        ends[piece.stream] = piece.end
    return {place: ends[stream] for place, stream in places.items()}


def whole(folder, name, truncations=0):
    """The sizes of its streams, which must hold all that the PMU wrote."""
    path = folder / f"{name}.rec"
    sizes = stream_sizes(path)
    assert sum(sizes.values()) == number(folder, f"{name}.written") > 0
    assert losses(path) == [("trace_truncated", None)] * truncations
    assert f" of trace, {truncations} truncation" in text(folder, f"{name}.log")
    return sizes


def rotated(folder, name):
    return sorted(folder.glob(f"{name}.rec.*[0-9]"))


@pytest.mark.parametrize("guest", ["out", "two"])
def test_the_kernel_has_no_complaint(request, guest):
    assert not re.search("WARNING:|BUG:|Oops", text(request.getfixturevalue(guest), "kernel.log"))


def test_the_stream_is_whole_through_wrap_around(out):
    assert whole(out, "wrap")[0, -1] > 4 * RING


def test_samples_are_taken_beside_it(out):
    whole(out, "beside")
    assert database(out / "beside.rec").value(
        "SELECT count(*) FROM samples WHERE event = 'cpu-clock:u'") > 50


def test_a_thread_has_a_ring_of_its_own(out):
    ((cpu, tid), size), = whole(out, "thread").items()
    assert cpu == -1 and size > 4 * RING
    assert database(out / "thread.rec").column(
        "SELECT DISTINCT tid FROM threads WHERE comm = 'spin'") == [tid]


def test_each_thread_of_a_running_process_has_one(two):
    places = whole(two, "threads")
    assert len(places) >= 3 and {cpu for cpu, _ in places} == {-1}


def test_threads_that_come_and_go_share_their_cpus_ring(out):
    assert list(whole(out, "crowd")) == [(0, -1)]


@pytest.mark.parametrize("name, cpus", [
    ("moving", [0, 1]), ("all", [0, 1]), ("one", [1]), ("both", [0, 1]), ("online", [0, 1])])
def test_each_cpu_has_its_own_stream(two, name, cpus):
    assert sorted(whole(two, name)) == [(cpu, -1) for cpu in cpus]


@pytest.mark.parametrize("name", ["full-bytes=1001", "full-quiet"])
def test_a_full_ring_is_one_loss_and_the_tracer_goes_on(out, name):
    assert whole(out, name, truncations=1)[0, -1] > 4 * RING
    assert [int(r["offset"], 16) + r["size"] for r in records(out / f"{name}.rec")
            if r["type"] == "AUX" and int(r["flags"], 16) & 1] == [RING - 1]


def test_a_truncation_does_not_end_a_pause(out):
    assert whole(out, "paused", truncations=1)[0, -1] > number(out, "paused.before") == RING - 1


def test_a_blocked_output_costs_trace_and_not_memory(out):
    path = out / "blocked.rec"
    assert stream_sizes(path) == {(0, -1): number(out, "blocked.written")}
    assert set(losses(path)) == {("trace_truncated", None)}

    # The queue holds 32 MiB, and the ring 4. The tracer would have written 66 MB.
    assert number(out, "blocked.written") < 42 << 20
    assert number(out, "blocked.memory") < 52 << 10


@pytest.mark.parametrize("name", ["killed", "killed-slow"])
def test_a_kill_costs_at_most_the_last_second(out, name):
    path = out / f"{name}.rec"
    assert stream_sizes(path)[0, -1] >= number(out, f"{name}.before") > 0
    assert database(path).value("SELECT status FROM recordings") == "truncated"


def test_the_limit_on_size_holds(out):
    path = out / "limited.rec"
    assert 150 << 10 < stream_sizes(path)[0, -1] < path.stat().st_size < (200 << 10) + RING
    assert "size_limit" in database(path).column("SELECT kind FROM problems")


@pytest.mark.parametrize("name, least", [("by-size", 4), ("by-time", 3), ("by-signal", 2)])
def test_rotated_files_have_each_byte_once(out, name, least):
    paths = rotated(out, name)
    assert stream_sizes(*paths) == {(0, -1): number(out, f"{name}.written")}
    assert sum(bool(pieces(path)) for path in paths) >= least
    for path in paths:
        assert "tracer" in facts(path) and losses(path) == []


def true_offset(piece, written):
    """A head that wraps can leave out whole laps, which the bytes themselves tell."""
    (offset,) = [offset for offset in range(piece.offset, written, RING)
                 if is_stream_at(piece, offset)]
    return offset


@HEADS
def test_snapshots_repeat_nothing_and_tell_what_was_overwritten(out, head):
    path, written = out / f"snapshots-{head}.rec", number(out, f"snapshots-{head}.written")
    first, second, late, *last = found = pieces(path)
    assert [piece.flags for piece in found[:3]] == [SNAPSHOT, SNAPSHOT, SNAPSHOT | OVERWRITTEN]
    assert (first.offset, second.offset, len(late.data)) == (0, first.end, RING)
    assert [(piece.flags, piece.offset) for piece in last] in ([], [(SNAPSHOT, late.end)])
    assert losses(path) == [("trace_overwritten", late.offset - second.end)]

    offsets = [true_offset(piece, written) for piece in found]
    assert offsets[-1] + len(found[-1].data) == written
    assert (offsets == [piece.offset for piece in found]) == ("wraps" not in head)


@HEADS
def test_if_none_is_asked_for_the_end_is_kept(out, head):
    (piece,) = pieces(out / f"unasked-{head}.rec")
    assert len(piece.data) == 10000 and piece.flags == SNAPSHOT | OVERWRITTEN
    assert is_stream_at(piece, number(out, f"unasked-{head}.written") - 10000)


def test_if_one_is_asked_for_the_end_is_not_kept(out):
    (piece,) = pieces(out / "asked.rec")
    assert piece.end < number(out, "asked.written") and is_stream_at(piece, 0)


def test_a_snapshot_can_be_the_commands_last_wish(out):
    whole(out, "dying")


@pytest.mark.parametrize("name", ["overwrite", "switch-output"])
def test_each_snapshot_can_have_a_file(out, name):
    paths = rotated(out, name) + list(out.glob(f"{name}.rec"))
    (first,), (last,) = map(pieces, paths)
    assert (len(first.data), last.offset) == (RING, first.end)
    assert is_stream_at(first, first.offset) and is_stream_at(last, last.offset)
    assert last.end == number(out, f"{name}.written")
    assert [[kind for kind, _ in losses(path)] for path in paths] == [["trace_overwritten"], []]
    for path in paths:
        assert database(path).value("SELECT count(*) FROM samples WHERE comm = 'spin'") > 5
        assert any(r["type"].startswith("SWITCH") for r in records(path))


def test_filters_reach_the_driver_as_addresses(out):
    symbols = run("nm", "-S", out.parent / "root/spin").stdout
    hot = [int(word, 16) for word in re.search(r"(\w+) (\w+) t hot\b", symbols).groups()]
    data = b"".join(piece.data for piece in pieces(out / "filters.rec"))
    (*user, stop, start, size), = set(struct.iter_unpack("<6Q", data))
    assert user == [2, *hot]
    assert (stop, start) == (0, int(text(out, "kallsyms").split()[0], 16)) and size > 0


def test_only_a_trace_of_the_kernel_has_its_symbols(out):
    for name, has_them in ("filters", True), ("wrap", False):
        assert ("kernel symbols" in run(RECFILE, "info", out / f"{name}.rec").stdout) == has_them


@pytest.mark.parametrize("name, words", [
    ("refused", ["the kernel refuses the filter 'start 0x", "every kind of filter"]),
    ("busy", ["another program has the PMU", "only one tracer"]),
    ("greedy", ["cannot map AUX rings of 16 MiB", "ulimit -l", "perf_event_mlock_kb="])])
def test_refusals_are_explained(out, name, words):
    assert number(out, f"{name}.status") != 0
    for word in words:
        assert word in text(out, f"{name}.log")


@pytest.mark.parametrize("name", ["user", "short"])
def test_an_ordinary_user_can_trace(out, name):
    whole(out, name)


def test_aux_rings_shrink_to_the_memory_that_is_left(out):
    assert stream_sizes(out / "second.rec") == {(0, -1): number(out, "crowded.written")}
    assert "AUX rings" in database(out / "second.rec").column(
        "SELECT subject FROM problems WHERE kind = 'small_rings'")


@pytest.mark.parametrize("guest, slack_ns", [("out", 0), ("two", 20e6)])
def test_the_recorders_times_are_on_the_kernels_clock(request, guest, slack_ns):
    """In the second guest ticks do not convert, so rec measures that clock."""
    path = request.getfixturevalue(guest) / "clock.rec"
    found = records(path)
    (pause,), (resume,) = ([r["time"] for r in found if r["type"] == kind]
                           for kind in ("PAUSE", "RESUME"))
    reports = {int(r["offset"], 16) + r["size"]: r["sample_id"]["time"]
               for r in found if r["type"] == "AUX"}
    reads = {int(r["offset"], 16) + r["size"]: r["time"] for r in found if r["type"] == "AUXTRACE"}

    # The kernel reports a stretch before rec reads it, and rec pauses before the kernel stops.
    assert reads and all(reports[end] <= time + slack_ns for end, time in reads.items())
    assert any(pause - slack_ns <= time < resume for time in reports.values())
    assert "clock_id" not in facts(path)


@pytest.mark.parametrize("pmu, kind", [("intel_pt", 1), ("arm_spe_0", 4)])
def test_a_known_tracer_is_described_for_its_decoder(out, pmu, kind):
    path = out / f"{pmu}.rec"
    assert stream_sizes(path) == {(0, -1): number(out, f"{pmu}.written")}
    words, (shift, mult, zero, *_) = ([int(word) for word in facts(path)[key].split()]
                                      for key in ("tracer", "time_conv"))
    assert words[0] == kind
    assert pmu != "intel_pt" or words[2:6] == [shift, mult, zero, 1]
    for r in records(path):
        if r["type"] == "AUXTRACE":
            assert abs((zero + (int(r["reference"], 16) * mult >> shift)) % 2**64 - r["time"]) < 1e6
