"""Which file a mapping is named from: the one that ran, or none."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import binaries
import craft
from binaries import copy, names, problem_kinds, sample_at, status, symbols
from harness import PERF2SQL, REC, RECFILE, TIMEOUT, Database, convert, need, need_recording, run
from harness import workload


def spin(*flags):
    return workload("spin.c", *flags)


def decoy(*flags):
    """Another build, with another name at the same addresses."""
    return spin("-Dhot=decoy", "-DUNUSED", "-fstack-protector-all", *flags)


def hot_sample(*options, **fields):
    return sample_at(spin(), [symbols(spin())["hot"][0] + 20], "--no-inline", *options, **fields)


def symbols_in(db, module):
    return set(db.column("SELECT symbol FROM samples WHERE module = ?", module))


def test_a_missing_file_is_reported_with_its_build_id():
    db = hot_sample(path="/gone/app")
    assert names(db) == [None] and status(db, "app") == "missing"
    assert binaries.build_id(spin()) in db.messages


def test_another_build_is_never_used():
    path = copy(decoy(), "app")
    copy(decoy(), "store/app")
    copy(decoy(), f"root{path}")
    db = hot_sample("--debug-dir", "store", "--symfs", "root", path=path)
    assert names(db) == [None] and status(db, "app") == "mismatch"


@pytest.mark.parametrize("place, options", [
    ("store/a/b/c", ["--debug-dir", "store"]), ("root/gone/app", ["--symfs", "root"]),
    (".debug/.build-id/{head}/{tail}/elf", []),
])
def test_a_program_is_found_elsewhere(place, options):
    id = binaries.build_id(spin())
    copy(spin(), place.format(head=id[:2], tail=id[2:]))
    db = hot_sample(*options, path="/gone/app (deleted)")
    assert names(db) == ["hot"] and status(db, "app") == "ok"


def test_the_richest_copy_wins():
    path = copy(spin(), "app")
    run("strip", path, copy(spin(), "store/a"), copy(spin(), "store/z"))
    assert names(hot_sample("--debug-dir", "store", path=path)) == [None]
    copy(spin(), "store/m")
    assert names(hot_sample("--debug-dir", "store", path=path)) == ["hot"]


@pytest.mark.parametrize("identify", [True, False])
@pytest.mark.parametrize("name", ["app", "jit-7.dump"])
def test_a_fifo_a_folder_or_a_cut_file_is_just_missing(identify, name):
    for folder in ("fifo", "folder", "cut"):
        os.mkdir(folder)
    os.mkfifo(f"fifo/{name}")
    os.mkdir(f"folder/{name}")
    Path(f"cut/{name}").write_bytes(spin().read_bytes()[:40])
    for folder in ("fifo", "folder", "cut"):
        db = hot_sample("--debug-dir", ".", path=Path(folder, name).resolve(), identify=identify)
        assert names(db) == [None]
        # The mapping of a jitdump only says where the file is, and is no module.
        assert db.column("SELECT symbol_status FROM modules WHERE name = ?", name) \
            == (["missing"] if name == "app" else [])


def test_without_a_build_id_a_file_must_fit_and_is_unverified():
    path = copy(spin(), "app")
    db = hot_sample(path=path, identify=False)
    assert names(db) == ["hot"] and status(db, "app") == "unverified"

    for unfit in (hot_sample(path=path, identify=False, inode=path.stat().st_ino + 1),
                  hot_sample(path=copy(spin("-static"), "b/app"), identify=False),
                  hot_sample(path=path, identify=False, data=craft.PerfData(arch="i686"))):
        assert names(unfit) == [None] and status(unfit, "app") == "mismatch"


def test_another_machines_system_files_are_not_taken_for_ours():
    program = Path(shutil.which("sleep"))
    address = [int(run("readelf", "-h", program).stdout.split("address:")[1].split()[0], 16)]
    assert status(sample_at(program, address, identify=False), "sleep") == "mismatch"
    assert status(sample_at(program, address, "--symfs", "/", identify=False),
                  "sleep") == "unverified"


def test_two_builds_at_one_path_keep_their_own_names():
    copy(spin(), "store/1")
    copy(decoy(), "store/2")
    for number, (program, name) in enumerate([(spin(), "hot"), (decoy(), "decoy")]):
        binaries.craft_samples(program, [symbols(program)[name][0]], "/gone/app",
                               output=f"{number}")
    assert names(convert("0", "1", "--debug-dir", "store"), "symbol") == ["hot", "decoy"]


def test_a_path_that_failed_does_not_hide_a_later_one():
    address = [symbols(spin())["hot"][0]]
    binaries.craft_samples(spin(), address, "/gone/spin", output="0")
    binaries.craft_samples(spin(), address, output="1")
    assert names(convert("0", "1"), "symbol")[1] == "hot"


def test_a_binary_is_read_once_however_many_processes_map_it():
    need("strace")
    data, program = craft.PerfData(), copy(spin(), "app")
    id, address = binaries.build_id(program), symbols(program)["hot"][0]
    data.event("cycles")
    for pid in range(1, 2001):
        data.mmap(pid, pid, pid << 20, 1 << 16, str(program), build_id=id)
        data.sample(pid, pid, (pid << 20) + address)
    data.write("perf.data")
    run("strace", "-fe", "openat", "-o", "calls", PERF2SQL, "perf.data")
    assert 1 <= Path("calls").read_text().count(f'"{program}"') <= 2
    assert names(convert("perf.data"), "symbol") == 2000 * ["hot"]


@pytest.mark.parametrize("option", ["--debug-dir", "--symfs", "--kallsyms", "--vmlinux"])
def test_an_option_that_names_nothing_is_an_error(option):
    binaries.craft_samples(spin(), [0])
    result = run(PERF2SQL, option, "nowhere", status=None)
    assert result.returncode and f"{option}: cannot read nowhere" in result.stderr


RECORDERS = {
    "rec": [REC, "-e", "cpu-clock:u"],
    "perf": ["perf", "record", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event"],
    "perf -z": ["perf", "record", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event", "-z"],
}


@pytest.mark.parametrize("recorder, flag, replace", [
    ("rec", "-Wl,--build-id", os.replace), ("rec", "-Wl,--build-id=none", shutil.copyfile),
    ("perf -z", "-Wl,--build-id", os.replace), ("perf -z", "-Wl,--build-id", shutil.copyfile),
])
def test_a_program_that_is_replaced_after_the_recording(recorder, flag, replace):
    need_recording()
    need(RECORDERS[recorder][0])
    path, other = copy(spin(flag), "app"), copy(decoy(flag), "other")
    run(*RECORDERS[recorder], "-o", "recording", path, 100)
    assert "hot" in symbols_in(convert("recording"), "app")
    replace(other, path)
    db = convert("recording")
    assert symbols_in(db, "app") == {None} and status(db, "app") == "mismatch"


@pytest.mark.parametrize("recorder", ["rec", "perf"])
def test_a_program_that_is_replaced_during_the_recording(recorder):
    need_recording()
    need(RECORDERS[recorder][0])
    copy(spin(), "app")
    copy(decoy(), "other")
    run(*RECORDERS[recorder], "-o", "recording", "sh", "-c", "./app 100; mv other app")
    os.link("app", "cached")  # As any later run of perf may do.
    assert symbols_in(convert("recording"), "app") in ({None}, {"hot"}, {"hot", "main"})


def test_the_same_build_installed_again_after_perf_exits_is_used():
    need_recording()
    need("perf")
    run(*RECORDERS["perf"], "-N", "-o", "recording", copy(spin(), "app"), 100)
    time.sleep(0.05)  # Files are dated by a coarse clock.
    os.replace(shutil.copy2(spin(), "again"), "app")
    assert "hot" in symbols_in(convert("recording"), "app")


@pytest.mark.parametrize("form", ["deleted", "memfd", "chroot", "overwritten"])
def test_embedding_keeps_a_program_that_has_no_path_here(form):
    need_recording()
    from_memory = ("import os, sys; fd = os.memfd_create('app');"
                   " os.write(fd, open(sys.argv[1], 'rb').read()); os.execve(fd, ['app'], {})")
    copy(spin("-static"), "root/app")
    command = {
        "deleted": ["sh", "-c", "exec 3<root/app; rm root/app; /proc/self/fd/3 300"],
        "memfd": [sys.executable, "-c", from_memory, "root/app"],
        "chroot": ["unshare", "-Ur", "--root", "root", "/app", 300],
        "overwritten": ["sh", "-c", f"root/app 400; cp {decoy()} root/app"],
    }[form]
    if form == "chroot" and (refusal := run("unshare", "-Ur", "true", status=None).stderr):
        pytest.skip(f"cannot make a user namespace: {refusal}")
    run(*RECORDERS["rec"], "--embed", "--call-graph", "dwarf", *command)
    shutil.rmtree("root")
    stacks = convert("perf.rec").rows(
        "SELECT symbol, status FROM samples JOIN stacks ON stacks.id = stack_id"
        " WHERE module LIKE '%app'")
    assert binaries.share(stacks, lambda stack: stack == ("hot", "complete")) > 0.9


@pytest.mark.slow
def test_embedding_keeps_brief_programs_among_many_familiar_ones():
    need_recording()
    names = [copy(spin("-static"), f"app{number}") for number in range(8)]
    run(*RECORDERS["rec"], "--embed", "sh", "-c",
        'while [ ! -e over ]; do /bin/true; done & for app; do exec 3<"$app"; rm "$app";'
        " /proc/self/fd/3 120; done; touch over; wait", "sh", *names)
    db = convert("perf.rec")
    assert db.column("SELECT subject FROM problems WHERE kind = 'not_embedded'"
                     " AND subject LIKE '%/app_ (deleted)'") == []
    assert db.value("SELECT count(DISTINCT pid) FROM samples WHERE symbol = 'hot'") == len(names)


@pytest.mark.parametrize("embed", [[], ["--embed"]])
def test_attaching_to_a_program_that_was_replaced(embed):
    need_recording()
    with subprocess.Popen([copy(spin(), "app"), "600000"]) as running:
        try:
            os.replace(copy(decoy(), "other"), "app")
            while running.poll() is None:
                run(*RECORDERS["rec"], *embed, "-p", running.pid, "--duration", "0.2")
                db = convert("perf.rec")
                if found := symbols_in(db, "app"):
                    break
        finally:
            running.kill()
    assert "hot" in found if embed else found == {None}
    assert db.column("SELECT DISTINCT deleted FROM mappings WHERE path LIKE '%/app%'") == [1]


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("embed", [[], ["--embed"]])
def test_a_container_that_is_gone(embed, flag):
    need_recording()
    unshare = ["unshare", "-Urmpf"]
    if refusal := run(*unshare, "true", status=None).stderr:
        pytest.skip(f"cannot make a container: {refusal}")
    path = copy(decoy(flag), "inside/app")
    script = f"mount -t tmpfs none inside && cp {spin(flag)} {path} && {path} 400"
    run(*RECORDERS["rec"], *embed, *unshare, "sh", "-c", script)
    db = convert("perf.rec")
    if embed:
        assert "hot" in symbols_in(db, "app")
    else:
        assert symbols_in(db, "app") == {None} and status(db, "app") == "mismatch"


# The real server listens on every interface, so it gets a network that has only loopback.
SERVE_ON_LOOPBACK = """
import fcntl, os, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
print("up", flush=True)
# It would pass a request that comes before its scan on to these servers: to itself, for ever.
os.environ.pop("DEBUGINFOD_URLS", None)
os.execvp("debuginfod", ["debuginfod", "-d", ":memory:", "-p", "8002", "-F", "served"])
"""


@contextmanager
def debuginfod_server():
    """Serve the folder "served". Yields the words that run a command in the server's network."""
    command = ["unshare", "-Urn", sys.executable, "-c", SERVE_ON_LOOPBACK]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            if not server.stdout.readline():
                pytest.skip("cannot make a private network")
            yield ["nsenter", "-t", server.pid, "--user", "--net", "--preserve-credentials"]
        finally:
            server.kill()


@pytest.fixture
def use_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").resolve()))
    return lambda url: monkeypatch.setenv("DEBUGINFOD_URLS", url)


@pytest.mark.slow
def test_debuginfod_supplies_a_program_and_its_debug_file(use_server):
    need("debuginfod")
    run("strip", copy(spin(), "served/app"))
    run("objcopy", "--only-keep-debug", spin(), "served/app.debug")
    use_server("http://127.0.0.1:8002")
    assert names(hot_sample(path="/gone/app")) == [None]
    deadline = time.monotonic() + TIMEOUT
    with debuginfod_server() as inside:
        for kind in ("executable", "debuginfo"):
            while run(*inside, "debuginfod-find", kind, spin(), status=None).returncode:
                assert time.monotonic() < deadline
                shutil.rmtree("cache", ignore_errors=True)  # It remembers a miss.
                time.sleep(0.1)
        shutil.rmtree("cache")
        run(*inside, PERF2SQL, "--debuginfod", "--no-inline")
        shutil.rmtree("cache")
        run(*inside, RECFILE, "pack", "perf.data", "-o", "packed.rec", "--debuginfod")
    assert names(convert("packed.rec", output="packed.db"), "line") != [None]
    db = Database("perf.db")
    assert names(db) == ["hot"] and status(db, "app") == "ok" and names(db, "line") != [None]
    assert "debuginfod" not in problem_kinds(db)


def connections_waiting(listener):
    listener.setblocking(False)
    count = 0
    try:
        while True:
            listener.accept()[0].close()
            count += 1
    except BlockingIOError:
        return count


@pytest.mark.slow
def test_a_silent_server_is_not_asked_by_default_and_costs_one_deadline(use_server):
    data = craft.PerfData()
    data.event("cycles")
    for number in range(1, 31):
        data.mmap(1, 7, number << 20, 4096, f"/gone/lib{number}.so", build_id=f"{number:02x}" * 20)
        data.sample(2, 7, number << 20)
    data.write("perf.data")
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        use_server(f"http://127.0.0.1:{listener.getsockname()[1]}")
        convert("perf.data")
        assert connections_waiting(listener) == 0
        db = convert("perf.data", "--debuginfod", "--debuginfod-timeout", "1")
        assert 1 <= connections_waiting(listener) <= 3
    assert db.column("SELECT subject FROM problems WHERE kind = 'debuginfod'") == ["deadline"]
    assert list(Path("cache").glob("*/*")) == []  # An empty file there means "not found".


def test_libdebuginfod_is_not_linked():
    assert "debuginfod" not in run("readelf", "-d", PERF2SQL).stdout
