"""rec COMMAND: profiles that are known by construction, exit statuses, and the files it leaves."""

import os
import re
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from binaries import build_id
from harness import REC, convert, need, need_recording, need_rings, profile, run, workload
from running import FAULTS, Recorder, crowd, lost, steps, wait_until

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


@pytest.fixture(autouse=True)
def recording_is_allowed():
    need_recording()


def shares(db):
    return dict(db.rows("SELECT function, total_percent FROM profile"
                        " WHERE function IN ('sixty', 'thirty', 'ten')"))


def test_a_known_split_of_time():
    db = profile(workload("split.c"), 1000)
    assert shares(db) == pytest.approx(SHARES, abs=4)
    assert db.column("SELECT DISTINCT caller FROM calls"
                     " WHERE callee IN ('sixty', 'thirty', 'ten')") == ["main"]


@pytest.mark.slow
def test_perf_report_finds_the_same_split():
    need("perf")
    command = ["-e", "cpu-clock:u", "-F", 999, workload("split.c"), 1000]
    run("perf", "record", "-N", "--no-bpf-event", "-o", "perf.data", *command)
    report = run("perf", "report", "-i", "perf.data", "--stdio", "--sort", "sym").stdout
    theirs = {name: float(re.search(rf"([\d.]+)% +\[\.\] {name}\b", report)[1]) for name in SHARES}
    assert shares(profile(*command)) == pytest.approx(theirs, abs=5)


def test_perf_report_counts_the_same_faults():
    need("perf")
    command = ["-e", "page-faults:u", "-c", 1, workload("touch.c"), 777]
    run("perf", "record", "-N", "--no-bpf-event", "-o", "perf.data", *command)
    report = run("perf", "report", "-i", "perf.data", "--stdio", "-n", "--sort", "sym").stdout
    ours = profile(*command).value("SELECT self_samples FROM profile WHERE function = 'touch'")
    assert ours == int(re.search(r"(\d+) +\[\.\] touch\b", report)[1]) == 777


@pytest.mark.parametrize("options", [
    [], ["-z0"], ["-z19"], ["--call-graph", "none"], ["--per-thread"], ["--no-buffering"],
    ["-k", "realtime"], ["-m", "1M"]], ids=" ".join)
def test_each_page_fault_is_a_sample(options):
    need_rings(1024)
    db = profile(*FAULTS, *options, workload("touch.c"), 5000)
    addresses = db.column("SELECT addr FROM samples WHERE symbol = 'touch' ORDER BY id")
    page = os.sysconf("SC_PAGESIZE")
    assert addresses == list(range(addresses[0], addresses[0] + 5000 * page, page))
    assert db.value("SELECT sum(value) FROM counts") == db.value("SELECT count(*) FROM samples")
    assert db.rows("SELECT * FROM losses") == []


def test_records_that_wrap_around_a_small_ring_are_whole():
    with Recorder(*FAULTS, "-m", 1, *crowd()) as rec:
        rec.read_line()
        for _ in range(200):
            rec.tell("ping")
            rec.step(7)
        rec.end_command()
    db = convert("perf.rec")
    assert len(set(steps(db))) == 1400
    assert db.value("SELECT count(DISTINCT stack_id) FROM samples WHERE symbol = 'step'") == 1


def test_several_events_have_their_own_periods():
    db = profile("-e", "page-faults/period=1/u,minor-faults/period=10/u", "--per-thread",
                 workload("touch.c"), 1000)
    assert db.rows("SELECT count(*), sum(period) FROM samples WHERE symbol = 'touch'"
                   " GROUP BY event_id ORDER BY event_id") == [(1000, 1000), (100, 1000)]


@pytest.mark.parametrize("option, processes", [([], 3), (["--no-inherit"], 0)])
def test_children_are_followed_unless_told_not_to(option, processes):
    script = f"{workload('touch.c')} 50; " * 3 + "true"
    db = profile(*FAULTS, *option, "sh", "-c", script)
    assert db.column("SELECT count(*) FROM samples WHERE symbol = 'touch' GROUP BY pid") == [
        50] * processes
    assert "rec" not in db.column("SELECT DISTINCT comm FROM samples")


@pytest.mark.alone
def test_the_last_line_is_true_and_its_command_works():
    need_rings(2048)  # Smaller ones bring a notice.
    said = run(REC, "-o", "my run.rec", *FAULTS, workload("touch.c"), 100).stderr
    samples, kib, command = re.fullmatch(
        r"rec: (\d+) samples, 0 lost, ([\d.]+) KiB in my run.rec; next: (.*)\n", said).groups()
    assert float(kib) == pytest.approx(os.path.getsize("my run.rec") / 1024, abs=0.06)
    run("sh", "-c", command, env={"PATH": f"{REC.parent}:{os.environ['PATH']}"})
    assert Path("perf.db").exists()
    assert convert("my run.rec").value("SELECT count(*) FROM samples") == int(samples)
    assert run(REC, "-q", "true").stderr == ""


def test_the_recording_has_the_hosts_facts():
    before = time.time(), time.monotonic_ns()
    db = profile(workload("spin.c"), 50)
    host = os.uname()
    assert db.rows("SELECT status, hostname, kernel, arch FROM recordings") == [
        ("complete", host.nodename, host.release, host.machine)]
    ((started, start, end, command),) = db.rows(
        "SELECT started_at, start_ns, end_ns, command FROM recordings")
    assert before[0] - 1 <= datetime.fromisoformat(started).timestamp() <= time.time()
    ((first, last),) = db.rows("SELECT min(time_ns), max(time_ns) FROM samples")
    assert before[1] < start <= first < last <= end < time.monotonic_ns()
    assert command.endswith("/spin 50")
    assert db.value("SELECT build_id FROM modules WHERE name = 'spin'") == build_id(
        workload("spin.c"))


def test_the_output_is_private_and_the_previous_one_is_kept():
    Path("perf.rec").write_text("previous")
    run(REC, "true", umask=0)
    assert sorted(os.listdir()) == ["perf.rec", "perf.rec.old"]
    assert Path("perf.rec.old").read_text() == "previous"
    assert os.stat("perf.rec").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 1", 1), ("exit 42", 42), ("kill -SEGV $$", 139), ("kill -KILL $$", 137),
    ("kill -TERM $$", 143)])
def test_the_commands_status_is_passed_on(script, status):
    run(REC, "sh", "-c", script, status=status)
    assert convert("perf.rec").value("SELECT status FROM recordings") == "complete"


@pytest.mark.parametrize("arguments, status, message", [
    (["./absent"], 127, "cannot run ./absent: No such file"),
    (["record", "-g", "true"], 127, "leave that word out"),
    (["-g", "dwarf", "true"], 127, "use --call-graph dwarf"),
    (["-D", "10-20", "true"], 2, "for ranges of time"),
    (["-e", "uprobe:./app:shop::add", "true"], 2, "give the mangled one"),
    (["/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied"),
    (["./perf.rec"], 125, "./perf.rec is an input"),
    (["-e", "mem:0x1001/8:w", "touch", "ran"], 125, "breakpoint"),
    (["-e", "cpu-clock:u,mem:0x1001/8:w", "touch", "ran"], 125, "breakpoint"),
    (["-p", 2 ** 22 + 1, "touch", "ran"], 125, "there is no process 4194305"),
    (["-p", 2 ** 22 + 1], 1, "there is no process 4194305"),
    (["-u", "no-such-user"], 1, "no user called no-such-user"),
    (["--control", "fifo:perf.rec", "touch", "ran"], 125, "mkfifo"),
    (["--call-graph", "dwarf", "-m", 1, "touch", "ran"], 125, "cannot hold one stack copy"),
    (["-o", "absent/out", "touch", "ran"], 125, "cannot create absent/out"),
    (["-o", "/dev/full", "touch", "ran"], 125, "No space left"),
    (["-o", ".", "touch", "ran"], 125, "Is a directory"),
    (["--no-such-option", "touch", "ran"], 2, "--no-such-option"),
    ([], 2, "nothing to record"),
], ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "")
def test_a_failure_to_start_runs_nothing_and_touches_no_output(arguments, status, message):
    files = {"perf.rec": "previous", "perf.rec.old": "older"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in run(REC, *arguments, status=status).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.parametrize("option", ["--dry-run", "--list", "--help", "-V"])
def test_a_failure_to_print_is_a_failure(option):
    with open("/dev/full", "w") as full:
        assert "No space left" in run(REC, option, stdout=full, status=1).stderr


def test_a_recording_is_not_written_to_a_terminal():
    ours, theirs = os.openpty()
    assert "terminal" in run(REC, "-o", "-", "true", stdout=theirs, status=125).stderr
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("wrapper", [[], ["nohup"], ["env", "--ignore-signal=CHLD,PIPE"]], ids=str)
@pytest.mark.parametrize("command", [
    ["grep", "-E", "^(Sig(Blk|Ign)|Umask)", "/proc/self/status"], ["ls", "/proc/self/fd"],
    ["grep", "open files", "/proc/self/limits"], ["env"], ["cat"]], ids=lambda words: words[-1])
def test_the_command_runs_as_it_would_without_rec(wrapper, command):
    wrapper = ["prlimit", "--nofile=200:", *wrapper]
    alone = run(*wrapper, *command, input="text").stdout
    assert run(*wrapper, REC, *command, input="text").stdout == alone


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_ends_the_command_and_completes_the_recording(send, number):
    with Recorder(*FAULTS, *crowd(), wrapper=["env", "--default-signal"]) as rec:
        rec.read_line()
        rec.step(300)
        send(rec.pid, number)
        rec.wait(128 + number)
    db = convert("perf.rec", "--strict")
    assert len(steps(db)) == 300


def test_ctrl_c_on_a_terminal():
    ours, theirs = os.openpty()
    with subprocess.Popen(["setsid", "-cw", "env", "--default-signal", REC, *FAULTS,
                           *map(str, crowd())], stdin=theirs, stdout=subprocess.PIPE) as rec:
        rec.stdout.readline()
        os.write(ours, b"25\n")
        rec.stdout.readline()
        os.write(ours, b"\x03")
        assert rec.wait() == 130
    os.close(ours)
    os.close(theirs)
    assert len(steps(convert("perf.rec", "--strict"))) == 25


def test_a_command_that_handles_the_signal_chooses_the_status():
    with Recorder("sh", "-c", "trap 'exit 3' TERM; echo; while :; do sleep 0.05; done") as rec:
        rec.read_line()
        rec.signal(signal.SIGTERM)
        rec.wait(3)


def test_a_command_that_is_stopped_and_continued_is_still_recorded():
    with Recorder(*FAULTS, "sh", "-c", 'echo $$; kill -STOP $$; exec "$@"', "sh", *crowd()) as rec:
        pid = int(rec.read_line())
        wait_until(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        rec.tell("ping")
        os.kill(pid, signal.SIGCONT)
        rec.read_line()
        rec.step(10)
        rec.end_command()
    assert len(steps(convert("perf.rec"))) == 10


def test_rec_does_not_wait_for_a_daemon_that_the_command_left():
    with Recorder("sh", "-c", "sleep 1000 & read line; exit 0") as rec:
        rec.end_command()
        assert convert("perf.rec").value("SELECT status FROM recordings") == "complete"


def test_periods_that_the_timer_missed_are_not_blamed_on_the_ring():
    need_rings(2048)
    said = run(REC, "-e", "cpu-clock:u", "-c", 10000, "-m", "2M", "--call-graph", "none",
               workload("spin.c"), 100).stderr
    db = convert("perf.rec")
    assert lost(db) == 0
    missed = db.value("SELECT total(count) FROM losses WHERE kind = 'hardware'")
    assert f" {missed:.0f} lost" in said


def test_off_cpu_has_each_wait_with_its_stack():
    need_recording("kernel")
    printed = run(REC, "--off-cpu", "--call-graph", "dwarf,4096", workload("pingpong.c"), 15).stdout
    db = convert("perf.rec")
    assert db.value(
        "SELECT count(*) FROM off_cpu JOIN stack_functions USING (stack_id) WHERE tid = ?"
        " AND function = 'await_ping' AND NOT preempted", int(printed.split()[1])) == 15


def test_rec_links_only_libc_zstd_and_xxhash():
    needed = re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", run("readelf", "-d", REC).stdout)
    assert set(needed) - {"ld", "pthread", "pfm"} == {"c", "zstd", "xxhash"}
