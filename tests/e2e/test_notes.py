"""What rec's BPF programs add: the files of system calls, and command lines."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import REC, RECFILE, WORKLOADS, convert, profile, run, without_bpf, workload, x86_only
from known_events import problems
from reports import MS, ask
from running import Process, Recorder

pytestmark = pytest.mark.usefixtures("bpf")


def test_each_call_has_the_file_that_it_used():
    port = run(REC, "--syscalls", sys.executable, "-S", WORKLOADS / "descriptors.py").stdout.strip()
    db, here = convert("perf.rec"), Path.cwd()
    paths = dict(db.rows("SELECT result, path FROM syscalls WHERE name IN ('write', 'sendto')"))
    assert [paths[size] for size in range(1001, 1007)] == [
        f"{here}/{name}" for name in "first second first second second passed".split()]
    assert all(paths[size] == f"{here}/brief-{size}" for size in range(2000, 2050))
    assert re.fullmatch(r"pipe:\[\d+\]", paths[1007])
    assert re.fullmatch(rf"socket:\[\d+\] TCP 127.0.0.1:\d+->127.0.0.1:{port}", paths[1008])
    assert db.value("SELECT path FROM syscalls WHERE name = 'connect'") == paths[1008]
    assert db.column("SELECT path FROM syscalls WHERE path LIKE '%absent'") == [
        f"{here}/absent", f"{here}/folder/absent"]
    assert [paths[1009], paths[1010]] == [f"{here}/folder/log", f"{here}/renamed/log"]
    assert db.value("SELECT path FROM syscalls WHERE name = 'chdir'") == f"{here}/renamed"
    assert db.column("SELECT path FROM syscalls WHERE name LIKE 'readlink%'")[-1] == f"{here}/link"
    assert db.column("SELECT DISTINCT path FROM syscalls WHERE name IN ('brk', 'wait4')") == [None]
    assert db.value("SELECT path FROM syscalls WHERE name = 'execve' AND start_ns") == (
        sys.executable)

    files = {path: rest for path, *rest in ask("path read_bytes written_bytes", "syscalls",
                                               "--by", "file", "-n", 0)}
    assert files[f"{here}/second"] == [0, 1002 + 1004 + 1005] and files[paths[1008]] == [0, 1008]
    dump = run(RECFILE, "dump", "perf.rec").stdout
    assert b"first".hex() in dump and b"s3cr3t".hex() not in dump


def test_a_file_that_was_open_before_rec_came():
    with open("log", "w") as log, Process("sh", "-c", "while read x; do echo $x >&2; echo; done",
                                          stderr=log) as shell:
        shell.popen.stdin.write(b"\n")
        shell.read_line()
        with Recorder("--syscalls", "--argv", "-p", shell.pid) as rec:
            shell.popen.stdin.write(b"four\n")
            shell.read_line()
            rec.stop()
    db = convert("perf.rec")
    assert db.value("SELECT path FROM syscalls WHERE name = 'write' AND result = 5") == str(
        Path("log").resolve())
    assert json.loads(db.value("SELECT argv FROM processes"))[:2] == ["sh", "-c"]


def test_after_a_loss_a_path_is_right_or_null():
    script = ("echo 8 >first; echo; read x; for i in $(seq 1000 1999); do echo $i >$i; done;"
              " echo; read x; echo 9 >last")
    with Recorder("--syscalls", "--call-graph", "none", "-m", "64K", "sh", "-c", script) as rec:
        rec.read_line()
        rec.freeze()
        rec.popen.stdin.write(b"\n")
        rec.read_line()
        rec.thaw()
        rec.tell("ping")
        rec.end_command()
    db = convert("perf.rec")
    names = [Path(path).name for path in db.column(
        "SELECT path FROM syscalls WHERE name = 'write' AND result IN (2, 5) AND path NOT NULL")]
    assert "lost_records" in problems(db) and names and len(set(names)) == len(names)


@x86_only
def test_a_32_bit_call_has_no_path():
    program = workload("syscalls.c", "-static", compiler="i686-linux-gnu-gcc")
    if run(program, status=None).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    assert profile("--syscalls", program).column("SELECT DISTINCT path FROM syscalls") == [None]


def test_nothing_is_noted_of_another_recorded_process():
    with Recorder("-o", "other.rec", "sh", "-c", "while :; do cat /dev/null secret; done"):
        db = profile("--syscalls", "--argv", "sleep", 0.1)
    assert b"secret".hex() not in run(RECFILE, "dump", "perf.rec").stdout
    assert db.column("SELECT comm FROM processes") == ["sleep"]


def test_command_lines_are_recorded_only_when_asked_for():
    long = "x" * 70000
    Path("build").write_text(f"""/bin/echo "it's" '' 'a b' {long}
                                 /bin/echo "$(printf '\\377\\n\\\\')"
                                 (sleep 0.1; true); {workload("spin.c")} 50; true""")
    db = profile("--argv", "sh", "build")
    assert [json.loads(argv) for argv in db.column("SELECT argv FROM processes WHERE comm = 'echo'")
            ] == [["/bin/echo", "it's", "", "a b", long], ["/bin/echo", "\\xff\n\\"]]
    rows = ask("depth command wall_ns cpu_ns total_cpu_ns", "processes")
    assert [(depth, command[:30]) for depth, command, *_ in rows[:-1]] == [
        (0, "sh build"), (1, "/bin/echo 'it'\\''s' '' 'a b' x"), (1, "sh build"),
        (1, "/bin/echo $'\\xff\\n\\\\'"), (1, "sh build"), (2, "sleep 0.1")]
    assert rows[0][2] > rows[4][2] > rows[5][2] > 100 * MS and rows[5][3] < 10 * MS
    assert 30 * MS < rows[-1][3] <= rows[0][4]

    db = profile("--syscalls", "sh", "build")
    assert db.value("SELECT count(argv) FROM processes") == 0
    assert b"it's".hex() not in run(RECFILE, "dump", "perf.rec").stdout
    assert ask("command", "processes", "-n", 2) == ["sh", "echo"]


@pytest.mark.parametrize("options", [["--overwrite"], ["-D", 50]])
def test_in_a_flight_recorder_and_after_a_delay(options):
    script = "sleep 0.2; /bin/echo four >log; sleep 0.1"
    db = profile("--syscalls", "--argv", *options, "sh", "-c", script)
    assert db.value("SELECT path FROM syscalls WHERE name = 'write'") == str(Path("log").resolve())
    assert {"sh", "sleep", "/bin/echo"} <= set(db.column(
        "SELECT json_extract(argv, '$[0]') FROM processes"))


def test_without_the_right_to_bpf():
    result = run(*without_bpf(REC), "--argv", "echo", "ran", status=125)
    assert "CAP_BPF" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("option, right", [("--trace=step", "root"), ("--locks", "root"),
                                           ("--syscalls", "root"), ("--argv", "CAP_BPF")])
def test_without_any_rights_nothing_runs(option, right):
    shutil.copy(workload("exact.c"), "exact")
    result = run("unshare", "-U", REC, option, "sh", "-c", "echo ran; ./exact 1", status=125)
    assert right in result.stderr and result.stdout == ""
