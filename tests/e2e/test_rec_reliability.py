"""What rec promises when it is killed, starved or cannot write, and when it runs as root."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest
from binaries import copy, problem_kinds
from harness import (REC, RECFILE, convert, kernel_setting, make, need, need_recording, need_rings,
                     need_root, run, with_tracefs, workload, x86_only)
from known_events import exact, other_kernel, watchpoint
from running import (FAULTS, Crowd, Process, Recorder, convert_so_far, count_consecutive, crowd,
                     lost, memory_of, states, steps, wait_until)

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def status_of(db):
    return db.value("SELECT status FROM recordings")


def wait_for_rows(query, least):
    return wait_until(lambda: (db := convert_so_far()) and db.value(query) >= least and db)


# Killed

def test_a_file_that_is_being_written_converts_and_survives_a_kill():
    with Recorder(*FAULTS, *crowd()) as rec:
        rec.read_line()
        for total in 100, 200:
            rec.step(100)
            db = wait_for_rows("SELECT count(*) FROM samples WHERE symbol = 'step'", total)
            assert status_of(db) == "truncated" and count_consecutive(steps(db)) == total
        rec.signal(signal.SIGKILL)
        rec.wait(-signal.SIGKILL)
        rec.step(1)
    assert count_consecutive(steps(convert("perf.rec"))) == 200


@x86_only
@pytest.mark.parametrize("form, pause", [("map", 0), ("map", 0.4), ("dump", 0.2), ("dump", 0.7)])
@pytest.mark.slow
def test_a_killed_recording_has_kernel_and_jit_names(form, pause):
    need_recording("kernel")
    script = (f"while :; do {workload('symbols/mini_jit.c')} {form} grow >>written;"
              " dd if=/dev/zero of=/dev/null bs=1M count=1000 status=none; done")
    # A block that fills up is written at once, and its names with the next flush.
    promised = "(SELECT * FROM samples WHERE time_ns < (SELECT end_ns - 1e9 FROM recordings))"
    try:
        with Recorder("-e", "cpu-clock", "sh", "-c", script) as rec:
            wait_for_rows("SELECT min(sum(module = '[jit]'), sum(comm = 'dd')) + 0 FROM"
                          f" (SELECT module, comm FROM {promised} UNION ALL SELECT '', '')", 20)
            time.sleep(pause)
            rec.signal(signal.SIGKILL)
            rec.wait(-signal.SIGKILL)
    finally:
        for path in Path("written").read_text().split():
            Path(path).unlink(missing_ok=True)
    db = convert("perf.rec")
    assert status_of(db) == "truncated"
    assert db.column(f"SELECT DISTINCT function FROM {promised} WHERE module = '[jit]'") == ["one"]
    assert db.value(f"SELECT avg(function NOT NULL) FROM {promised} WHERE mode = 'kernel'") > 0.98


def test_the_recording_and_its_name_are_synced_before_rec_reports_success():
    need("strace")
    need_recording()
    # A command that may end before its first sample would get a second message.
    run("strace", "-f", "-y", "-o", "calls", "-e", "write,fsync,fdatasync", REC,
        workload("spin.c"), 50)
    calls = re.findall(r"(\w+)\(\d+<([^>]*)>", Path("calls").read_text())
    others = r"eventfd|\.gcda$" if "COVERAGE" in os.environ else "eventfd"
    files = [(call, path) for call, path in calls if not re.search(others, path)]
    here = os.getcwd()
    assert files[-4:-1] == [("write", f"{here}/perf.rec"), ("fdatasync", f"{here}/perf.rec"),
                            ("fsync", here)]
    assert files[-1][1].startswith("pipe:")


def test_a_failed_sync_is_a_failure():
    need("strace")
    need_recording()
    said = run("strace", "-f", "-o", "calls", "-e", "fdatasync", "-e", "inject=fdatasync:error=EIO",
               REC, "true", status=125).stderr
    assert "Input/output error" in said and "next:" not in said


# The output fails

def overrun(rec, cause):
    """Make samples until rec gives up, and see that the command runs on."""
    while "stopped" not in rec.said():
        rec.step(500)
    assert cause in rec.said() and "the command runs on" in rec.said()
    rec.step(1)


def check_cut_recording(path):
    db = convert(path)
    assert status_of(db) == "truncated" and len(steps(db)) > 100


def test_a_full_disk():
    os.mkdir("small")
    wrapper = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=64k none small && exec "$@"',
               "sh"]
    if refusal := run(*wrapper, "true", status=None).stderr:
        pytest.skip(f"cannot mount a small file system: {refusal}")
    with Recorder(*FAULTS, "-o", "small/perf.rec", *crowd(), wrapper=wrapper) as rec:
        rec.read_line()
        overrun(rec, "No space left on device")
        shutil.copy(f"/proc/{rec.pid}/cwd/small/perf.rec", ".")
        rec.end_command(125)
    check_cut_recording("perf.rec")


def test_a_limit_on_file_size():
    with Recorder(*FAULTS, *crowd(), wrapper=["prlimit", "--fsize=50000"]) as rec:
        rec.read_line()
        overrun(rec, "File too large")
        rec.end_command(125)
    check_cut_recording("perf.rec")


@pytest.mark.slow
def test_an_output_that_fills_at_once_still_gets_named_samples():
    need_recording()
    with Process("prlimit", "--fsize=30000", REC, "-e", "cpu-clock:u", "-F", 20000,
                 workload("forest.c", "-O0"), 10**9, 2, stderr=subprocess.STDOUT) as rec:
        while "the command runs on" not in rec.read_line():
            pass
        rec.signal(signal.SIGTERM)
        assert rec.popen.wait() == 125
    ((samples, mapped),) = convert("perf.rec").rows("SELECT count(*), count(module) FROM samples")
    assert mapped == samples > 100


def test_a_closed_pipe():
    os.mkfifo("pipe")
    with (subprocess.Popen(["sh", "-c", "head -c 50000 pipe >perf.rec"]),
          Recorder(*FAULTS, "-o", "pipe", *crowd()) as rec):
        rec.read_line()
        overrun(rec, "Broken pipe")
        rec.end_command(125)
    check_cut_recording("perf.rec")


def test_without_a_command_a_failed_output_ends_rec():
    with Crowd() as app:
        with Recorder(*FAULTS, "-p", app.pid, wrapper=["prlimit", "--fsize=50000"]) as rec:
            while rec.popen.poll() is None:
                app.step(100)
            assert "File too large" in rec.wait(1)
    check_cut_recording("perf.rec")


def test_a_stalled_output_costs_counted_losses_and_bounded_memory():
    """10,000 samples of 32 KiB are ten times what rec may hold."""
    need_rings(1024)
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with Crowd() as app:
        app.step(1)
        worker = max(set(app.threads()) - {app.pid})
        with Recorder("-e", "page-faults:u", "-c", 1, "--call-graph", "dwarf", "-m", "1M", "-z0",
                      "-o", "pipe", "-t", worker, "--per-thread") as rec:
            for _ in range(500):
                app.step(20)
                rec.tell("ping")
            assert memory_of(rec.pid, "VmHWM") < 50 << 20
            rec.tell("stop")
            os.set_blocking(pipe, True)
            db = convert_stream(pipe)
            rec.wait()
    assert status_of(db) == "complete" and lost(db) > 5000
    assert db.value("SELECT count(*) FROM samples") + lost(db) == db.value(
        "SELECT sum(value) FROM counts") >= 10000


def convert_stream(descriptor):
    with open(descriptor, "rb") as source, open("perf.rec", "wb") as target:
        shutil.copyfileobj(source, target)
    return convert("perf.rec")


def test_a_second_signal_gives_up_on_a_stalled_output():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb"), Crowd() as app:
        with Recorder(*FAULTS, "-z0", "-o", "pipe", "-p", app.pid) as rec:
            app.step(5000)
            wait_until(lambda: rec.signal(signal.SIGTERM) or rec.popen.poll() is not None)
            assert "gave up" in rec.wait(1)


# Every event is a sample or a counted loss

def run_while_frozen(rec, threads):
    """Let exact.c, which waits for its input, run to its end unwatched."""
    pid = int(rec.read_line())
    rec.read_line()
    rec.freeze()
    rec.popen.stdin.write(b"x" * threads)
    wait_until(lambda: states(pid) == {"Z"})
    rec.thaw()
    return rec.wait()


def telling_its_pid(*command):
    return ["sh", "-c", 'echo $$; exec "$@"', "sh", *command]


@pytest.mark.parametrize("kernel", [{}, {"KERNEL_VERSION": 504}], ids=["this", "5.4"])
def test_losses_that_the_ring_never_announces_are_counted(kernel):
    with Recorder("-e", watchpoint(), "-m", 1, *telling_its_pid(exact(), 5000, 2, "wait"),
                  env=other_kernel(**kernel)) as rec:
        said = run_while_frozen(rec, 2)
    db = convert("perf.rec")
    kept = db.value("SELECT count(*) FROM samples WHERE symbol = 'step'")
    assert 0 < kept < 5000 and kept + lost(db) == 10000
    assert f"{kept} samples, {lost(db)} lost" in said


@pytest.mark.slow
def test_a_million_writes_with_a_one_page_ring_and_a_stopped_recorder():
    with Recorder("-e", "syscalls:sys_enter_write", "--filter", "fd > 2", "-m", 1,
                  *telling_its_pid(exact(), 500_000, 2, "wait"), wrapper=with_tracefs()) as rec:
        run_while_frozen(rec, 2)
    db = convert("perf.rec")
    assert db.value("SELECT count(*) FROM tp_syscalls_sys_enter_write") + lost(db) == 1_000_000
    assert db.value("SELECT min(cpu IS NOT NULL AND time_ns IS NOT NULL) FROM losses") == 1
    assert "lost_records" in problem_kinds(db)


@pytest.mark.slow
def test_at_a_high_rate_no_record_is_torn_and_each_gap_is_a_loss():
    need_root("set uprobes")
    register = {"x86_64": "di", "aarch64": "x0"}[os.uname().machine]
    program = copy(exact(), "exact")
    run(REC, "-e", f"uprobe:{program}:step", "-c", 1, f"--user-regs={register}", "-m", 1,
        "--per-thread", program, 20_000)
    db = convert("perf.rec")
    numbers = db.column("SELECT value FROM samples JOIN registers ON sample_id = id"
                        " WHERE symbol = 'step' ORDER BY id")
    gaps = [later - earlier - 1 for earlier, later in pairwise([-1, *numbers, 20_000])]
    assert [gap for gap in gaps if gap] == db.column("SELECT count FROM losses ORDER BY time_ns")


def test_a_burst_of_threads_with_a_tiny_ring_keeps_its_names():
    with Recorder(*FAULTS, "-m", 1, *crowd(200)) as rec:
        rec.read_line()
        rec.step(1)
        rec.end_command()
    db = convert("perf.rec")
    assert db.value("SELECT count(*) FROM threads WHERE comm = 'crowd'") == 201
    assert db.value("SELECT count(*) FROM samples") + lost(db) == db.value(
        "SELECT sum(value) FROM counts")


@pytest.mark.slow
def test_lost_mappings_give_no_wrong_name_and_names_come_back():
    script = 'echo; read line; for i in $(seq 1500); do /bin/true; done; exec "$@"'
    with Recorder("-e", "page-faults:u", "-c", 1, "-m", 1, "taskset", "-c",
                  min(os.sched_getaffinity(0)), "sh", "-c", script, "sh", *crowd()) as rec:
        rec.read_line()
        rec.freeze()
        rec.step(0)
        rec.thaw()
        wait_until(lambda: "mappings were lost" in rec.said())
        rec.step(10)
        rec.end_command()
    db = convert("perf.rec")
    assert db.rows("SELECT comm, count(*) FROM samples WHERE symbol = 'step'") == [("crowd", 10)]
    assert "lost_mappings" in problem_kinds(db)


# Locked memory

@pytest.fixture
def without_lockable_memory():
    need_recording()
    if kernel_setting("perf_event_paranoid") < 0:
        pytest.skip("kernel.perf_event_paranoid is -1, which lifts the limit")
    copy(REC, "rec")
    os.chmod(".", 0o777)
    user = 40000 + os.getpid() % 20000
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return ["prlimit", "--memlock=0", *(become if os.geteuid() == 0 else []), "./rec"]


@pytest.mark.alone
def test_default_rings_shrink_to_fit(without_lockable_memory):
    copy(workload("spin.c"), "spin")
    said = run(*without_lockable_memory, "--call-graph", "dwarf", "./spin", 50).stderr
    assert "in place of 4 MiB" in said and "ulimit -l" in said
    db = convert("perf.rec")
    assert "small_rings" in problem_kinds(db)
    assert db.column("SELECT DISTINCT caller FROM calls WHERE callee = 'hot'") == ["main"]


@pytest.mark.alone
def test_the_least_allowance_holds_30_ms_of_copies(without_lockable_memory):
    if kernel_setting("perf_event_mlock_kb") != 516:
        pytest.skip("the allowance of locked memory is not the usual one")
    run(*without_lockable_memory, "sh", "-c", "sleep 0.2; grep perf_event /proc/$PPID/maps > rings")
    ranges = re.findall(r"^(\w+)-(\w+)", Path("rings").read_text(), re.M)
    assert {(int(end, 16) - int(start, 16)) >> 10 for start, end in ranges} == {516}
    assert "small_rings" not in problem_kinds(convert("perf.rec"))


@pytest.mark.alone
def test_rings_that_were_asked_for_fail_with_the_limit(without_lockable_memory):
    said = run(*without_lockable_memory, "-m", "64M", "touch", "ran", status=125).stderr
    assert "sysctl kernel.perf_event_mlock_kb=" in said and "ulimit -l" in said
    assert os.listdir() == ["rec"]


@pytest.mark.alone
def test_the_advised_allowance_is_above_what_other_rings_hold(without_lockable_memory):
    allowed = kernel_setting("perf_event_mlock_kb")
    if allowed != 516:
        pytest.skip("the allowance of locked memory is not the usual one")
    *wrapper, program = without_lockable_memory
    with Recorder("-m", "512K", "cat", wrapper=wrapper, program=program):
        said = run(*without_lockable_memory, "-o", "second.rec", "true", status=125).stderr
    assert int(re.search(r"perf_event_mlock_kb=(\d+)", said)[1]) > allowed


# As root

MAKES_CODE = "import mmap, sys; code = mmap.mmap(-1, 4096, prot=7); print(flush=True); input()"


@pytest.mark.parametrize("pids", [[], ["-pf"]], ids=["host pids", "own pids"])
@pytest.mark.parametrize("plant, reason", [
    ("cp public $map; chown 65534 $map", None),
    ("ln -s secret $map", "symbolic link"),
    ("ln -s public $map", "symbolic link"),
    ("ln secret $map", "may not read it"),
    ("mkfifo -m 666 $map", "not a regular file"),
    ("cp public $map; chown 65533 $map", "another user"),
], ids=["its own", "link", "link to readable", "hard link", "fifo", "another user's"])
@pytest.mark.slow
def test_root_stores_only_a_map_that_is_the_processs_own(plant, reason, pids):
    need_root("act for another user")
    if run("unshare", "-m", *pids, "true", status=None).returncode:
        pytest.skip("cannot make namespaces")
    script = ("mount -t tmpfs none /tmp; cd /tmp; map=perf-$$.map; umask 022;"
              f' echo 1 1 name | tee public >secret; chmod 600 secret; {plant}; exec "$@"')
    with Recorder("unshare", "-m", *pids, "sh", "-ec", script, "sh", *NOBODY, sys.executable, "-Sc",
                  MAKES_CODE) as rec:
        rec.read_line()
        wait_until(lambda: "is not stored" in rec.said() or stores("perf-"))
        rec.popen.stdin.write(b"\n")
        said = rec.end_command()
    assert stores("perf-") == (not reason)
    if reason:
        assert reason in said and "jit_file_refused" in problem_kinds(convert("perf.rec"))


def stores(name):
    info = run(RECFILE, "info", "perf.rec", status=None).stdout
    return name in info.partition("\nAttachments")[2].partition("\n\n")[0]


@pytest.mark.parametrize("mode, is_stored", [(0o755, True), (0o711, False)])
def test_root_embeds_only_what_the_process_may_read(mode, is_stored):
    need_root("act for another user")
    os.chmod(".", 0o755)
    copy(crowd()[0], "app").chmod(mode)
    with Crowd(wrapper=[*NOBODY, "env"], program="./app") as app:
        with Recorder("--embed", "-p", app.pid) as rec:
            said = rec.stop()
    assert stores("/app") == is_stored
    assert ("app is not embedded" in said) != is_stored


# Sanitizers

@pytest.mark.parametrize("sanitizer", ["tsan", "asan"])
@pytest.mark.parametrize("options", [
    ["--embed", "--switch-output=50ms"], ["--overwrite", "-m", "1M"],
    pytest.param(["--max-size", "40K"], marks=pytest.mark.alone),
    ["-e", "cpu-clock", "--call-graph", "dwarf,512"]], ids=" ".join)
@pytest.mark.slow
def test_no_race_or_bad_access(sanitizer, options):
    need_rings(2048)  # With --overwrite, the ring for sideband is as large as the other.
    wrapper = ["setarch", "-R"]
    with Crowd(2, 2) as app:
        with Recorder(*FAULTS, *options, "-p", app.pid, "cat", wrapper=wrapper,
                      program=make(f"{sanitizer}/bin/rec")) as rec:
            for _ in range(5):
                app.step(100)
                rec.signal(signal.SIGUSR2)
            while "--max-size" in options and "--max-size" not in rec.said():
                app.step(100)
            said = rec.end_command(125 if "--max-size" in options else 0)
    assert "Sanitizer" not in said and "runtime error" not in said
    assert len(set(steps(convert(*Path().glob("perf.rec*"))))) >= 1000
