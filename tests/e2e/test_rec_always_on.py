"""Flight recording, rotation, size limits, pausing and pipes."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from binaries import copy, share
from harness import PERF2SQL, REC, Database, convert, need_recording, need_rings, run, workload
from known_events import exact, watchpoint
from running import (FAULTS, Crowd, Recorder, count_consecutive, crowd, lost, memory_of, steps,
                     wait_until)

ON_ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


def finished_files():
    return sorted(Path().glob("perf.rec." + "[0-9]" * 16))


def switch(rec):
    """Send SIGUSR2, and return the file that it finishes."""
    def written():
        return re.findall(r"rec: wrote (\S+)\n", rec.said())

    before = len(written())
    rec.signal(signal.SIGUSR2)
    return wait_until(lambda: written()[before:])[0]


def alone(path):
    return convert(path, "--strict")


def test_a_flight_recorder_writes_the_latest_samples_when_asked_and_at_exit():
    with Recorder(*FAULTS, "--overwrite", "-m", 4, *ON_ONE_CPU, *crowd()) as rec:
        rec.read_line()
        rec.step(5000)
        assert not list(Path().glob("perf.rec*"))
        first = switch(rec)
        rec.step(10)
        second = switch(rec)
        rec.step(7)
        rec.end_command()
    old, middle, last = (steps(alone(path)) for path in (first, second, "perf.rec"))
    assert 50 < len(old) < 5000 and (len(middle), len(last)) == (10, 7)
    count_consecutive(old + middle + last)


def test_a_flight_recorder_names_a_process_that_ended_long_ago():
    """Many times the ring's size in mappings passes between its samples and the dump."""
    run(REC, "--overwrite", "-m", 1, "-e", watchpoint(), "sh", "-c",
        f"{exact()} 9; for i in $(seq 300); do /bin/true; done")
    assert alone("perf.rec").rows("SELECT comm, symbol, count(*) FROM samples GROUP BY 1, 2") == [
        ("exact", "step", 9)]


def test_a_flight_recorder_that_was_attached_long_before_has_names():
    with Crowd(wrapper=ON_ONE_CPU) as app:
        with Recorder(*FAULTS, "--overwrite", "-m", 1, "-p", app.pid) as rec:
            app.step(3000)
            rec.stop()
    db = alone("perf.rec")
    assert count_consecutive(steps(db)) > 10
    assert db.column("SELECT DISTINCT comm FROM samples") == ["crowd"]


def test_a_flight_recorder_keeps_its_last_dumps():
    with Recorder(*FAULTS, "--overwrite", "--switch-output", "--switch-max-files", 2,
                  *crowd()) as rec:
        rec.read_line()
        for count in 1, 2, 3:
            rec.step(count)
            switch(rec)
        rec.step(4)
        rec.end_command()
    assert [len(steps(alone(path))) for path in finished_files()] == [3, 4]


def test_a_signal_switches_files_at_that_point():
    with Recorder(*FAULTS, "--switch-output=signal", *crowd(2, 1)) as rec:
        rec.read_line()
        for count in 10, 0, 20:
            rec.step(count)
            switch(rec)
        rec.step(30)
        assert "in 4 files" in rec.end_command()
    parts = [steps(alone(path)) for path in finished_files()]
    assert [len(part) for part in parts] == [30, 0, 60, 90]
    count_consecutive(sum(parts, []))
    assert not Path("perf.rec").exists()


@pytest.mark.parametrize("when", ["20ms", "16K"])
@pytest.mark.slow
def test_no_sample_is_lost_or_doubled_at_the_seams(when):
    need_rings(2048)
    rounds = 0
    with Recorder(*FAULTS, "-m", "2M", f"--switch-output={when}", *crowd(2, 2)) as rec:
        rec.read_line()
        while len(finished_files()) < 8:
            rec.step(100)
            rec.tell("ping")
            rounds += 1
        rec.end_command()
    pages = []
    for path in finished_files():
        db = alone(path)
        assert lost(db) == 0
        assert db.value("SELECT count(*) FROM samples WHERE module IS NULL OR comm IS NULL") == 0
        pages += steps(db)
    assert count_consecutive(sorted(pages)) == 400 * rounds


@pytest.mark.slow
def test_each_file_has_its_own_kernel_names_and_embedded_programs():
    need_recording("kernel")
    program = copy(workload("spin.c"), "app")
    script = "./app 10000000 & dd if=/dev/zero of=/dev/null bs=1M & read line; exit 0"
    with Recorder("--embed", "--switch-output=signal", "sh", "-c", script) as rec:
        def has_both():
            db = alone(switch(rec))
            return len(db.rows("SELECT 1 FROM samples WHERE comm IN ('app', 'dd')"
                               " GROUP BY comm HAVING count(*) >= 25")) == 2 and db

        wait_until(has_both)
        program.unlink()
        db = wait_until(has_both)
    assert share(db.column("SELECT function FROM samples WHERE mode = 'kernel'"), bool) > 0.9
    assert db.value("SELECT count(*) FROM samples WHERE function = 'hot'") > 10


def test_only_the_last_files_are_kept_and_only_its_own_are_removed():
    earlier = Path("perf.rec.2001010100000000")
    earlier.write_text("of another run")
    with Recorder(*FAULTS, "--switch-output", "--switch-max-files", 2, *crowd()) as rec:
        rec.read_line()
        for count in 1, 2, 3, 4:
            rec.step(count)
            switch(rec)
        rec.step(5)
        rec.end_command()
    assert finished_files()[0] == earlier
    assert [len(steps(alone(path))) for path in finished_files()[1:]] == [4, 5]


def test_a_signal_with_no_file_to_finish_is_harmless():
    with Recorder(*FAULTS, *crowd()) as rec:
        rec.signal(signal.SIGUSR2)
        wait_until(lambda: "--switch-output" in rec.said())
        rec.read_line()
        rec.step(5)
        rec.end_command()
    assert len(steps(alone("perf.rec"))) == 5


@pytest.mark.parametrize("options", [["-z0"], [], ["--switch-output=30K"]], ids=str)
@pytest.mark.alone
def test_max_size_stops_the_recording_and_not_the_command(options):
    with Recorder(*FAULTS, "--max-size", "100K", *options, *crowd()) as rec:
        rec.read_line()
        while "--max-size" not in rec.said():
            rec.step(500)
        rec.step(1)
        assert "the command runs on" in rec.end_command(125)
    files = list(Path().glob("perf.rec*"))
    assert 100 << 10 <= sum(path.stat().st_size for path in files) < 200 << 10
    db = convert(*files)
    assert len(steps(db)) > 100
    assert "size_limit" in db.column("SELECT kind FROM problems")


@pytest.mark.parametrize("attached", [False, True])
def test_pausing_and_resuming(attached):
    with Crowd(2, 1) as app:
        with Recorder(*FAULTS, "-D", -1, *(["-p", app.pid] if attached else crowd(2, 1))) as rec:
            if not attached:
                rec.read_line()
            for count, command in (1, "enable"), (20, "disable"), (4, "enable"), (300, "stop"):
                (app if attached else rec).step(count)
                rec.tell(command)
            rec.wait()
    assert len(steps(alone("perf.rec"))) == 3 * 320


def test_a_program_that_starts_during_a_pause_stays_paused_and_has_names():
    with Recorder(*FAULTS, "sh", "-c", 'echo; read line; exec "$@"', "sh", *crowd()) as rec:
        rec.read_line()
        rec.tell("disable")
        rec.step(0)
        rec.step(5)
        rec.tell("enable")
        rec.step(30)
        rec.end_command()
    assert len(steps(alone("perf.rec"))) == 30


def test_pausing_one_event():
    with Recorder("-e", "page-faults/name=a/u,page-faults/name=b/u", "-c", 1, *crowd()) as rec:
        rec.read_line()
        for command, count in ("disable a", 1), ("enable a", 20), ("disable b", 300):
            rec.tell(command)
            rec.step(count)
        rec.tell("disable c")
        rec.tell("dance")
        said = rec.end_command()
    assert "no event called c" in said and "'dance' is not one of" in said
    assert alone("perf.rec").rows(
        "SELECT event, count(*) FROM samples WHERE symbol = 'step' GROUP BY 1") == [
        ("a", 320), ("b", 21)]


@pytest.mark.parametrize("ending", [r"\n", r"\r\n", ""])
def test_a_command_can_control_its_own_recording_through_fifos(ending):
    need_recording()
    os.mkfifo("ctl")
    os.mkfifo("ack")
    touch = workload("touch.c")
    run(REC, *FAULTS, "-D", -1, "--control", "fifo:ctl,ack", "sh", "-c",
        f"tell() {{ printf \"$1{ending}\" >ctl; head -c5 ack; }};"
        f" {touch} 1; tell enable; {touch} 20; tell disable; {touch} 300")
    assert alone("perf.rec").value("SELECT count(*) FROM samples WHERE symbol = 'touch'") == 20


def test_a_pipe_carries_the_recording_and_not_the_commands_output():
    need_recording()
    said = run("bash", "-o", "pipefail", "-c", '"$@" | cat | "$0" -', PERF2SQL, REC, "-o", "-",
               *FAULTS, "sh", "-c", f"echo hello; {workload('touch.c')} 1234").stderr
    assert "hello\n" in said and os.listdir() == ["perf.db"]
    db = Database("perf.db")
    assert db.value("SELECT status FROM recordings") == "complete"
    assert db.value("SELECT count(*) FROM samples WHERE symbol = 'touch'") == 1234


def test_dumps_follow_one_another_in_a_pipe():
    with Crowd() as app, open("stream", "wb") as stream:
        with Recorder(*FAULTS, "--overwrite", "-o", "-", "-p", app.pid, stdout=stream) as rec:
            app.step(3)
            rec.tell("snapshot")
            app.step(4)
            rec.stop()
    assert alone("stream").column(
        "SELECT count(*) FROM samples WHERE symbol = 'step' GROUP BY recording_id") == [3, 4]


MAPS_AND_UNMAPS = """
import mmap, sys
print(flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        with mmap.mmap(-1, 4096) as page:
            page[0] = 1
    print(flush=True)
"""


@pytest.mark.slow
def test_a_flight_recorders_history_is_bounded():
    """Each half makes about three times as much history as is kept."""
    with Recorder(*FAULTS, "--overwrite", sys.executable, "-Sc", MAPS_AND_UNMAPS) as rec:
        rec.read_line()
        peaks = []
        for _ in range(2):
            for _ in range(40):
                rec.step(5000)
                rec.tell("ping")
            peaks.append(memory_of(rec.pid, "VmHWM"))
        rec.end_command()
    assert peaks[1] < 1.5 * peaks[0]
    db = alone("perf.rec")
    assert db.value("SELECT count(*) FROM samples") > 5000
    assert db.value("SELECT count(*) FROM samples WHERE module IS NULL") == 0
