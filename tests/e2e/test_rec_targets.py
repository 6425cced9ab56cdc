"""What rec can watch besides its own command: running tasks, users, CPUs and cgroups."""

import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from binaries import build_id, copy, problem_kinds
from harness import (REC, convert, kernel_setting, need, need_recording, need_rings, need_root,
                     need_uprobes, profile, run, workload, x86_only)
from known_events import cgroup
from running import (FAULTS, Crowd, Process, Recorder, count_consecutive, crowd, states, steps,
                     wait_until)

# Nothing else on the machine runs as this user.
USER = 40000 + os.getpid() % 20000


def steps_by(db, column):
    return dict(db.rows(f"SELECT {column}, count(*) FROM samples WHERE symbol = 'step' GROUP BY 1"))


@pytest.mark.parametrize("child_is_new", [True, False])
@pytest.mark.slow
def test_cpu_time_includes_that_of_old_and_new_children(child_is_new):
    work = f"echo ready; read line; {workload('spin.c')} 600"
    script = f"{work if child_is_new else f'({work})'}; echo done; read line"
    with Process("sh", "-c", script) as shell:
        shell.read_line()
        with Recorder("-e", "cpu-clock:u", "-p", shell.pid) as rec:
            shell.step(1)
            rec.stop()
    db = convert("perf.rec")
    used_ns = db.value("SELECT sum(value) FROM facts WHERE key IN ('user_ns', 'system_ns')")
    sampled = db.value("SELECT count(*) FROM samples WHERE function = 'hot'") > 0
    assert used_ns > 300e6 and sampled
    assert "low_coverage" not in problem_kinds(db)


@pytest.mark.parametrize("options", [[], ["--per-thread"], ["--no-inherit"]], ids=str)
def test_a_running_process_has_all_its_threads_names_and_mappings(options):
    with Crowd(4) as app, Crowd(1) as bystander:
        app.step(11)
        with Recorder(*FAULTS, *options, "-p", app.pid) as rec:
            app.step(100)
            bystander.step(100)
            rec.stop()
        workers = set(app.threads()) - {app.pid}
    db = convert("perf.rec")
    assert steps_by(db, "tid") == dict.fromkeys(workers, 100)
    assert steps_by(db, "comm") == {"crowd": 400}
    assert db.value("SELECT build_id FROM modules WHERE name = 'crowd'") == build_id(crowd()[0])
    assert db.value("SELECT symbol_status FROM modules WHERE name = 'crowd'") == "ok"


def test_several_processes_and_the_end_of_the_last_ends_the_recording():
    with Crowd() as a, Crowd() as b, Recorder(*FAULTS, "-p", f"{a.pid},{b.pid}") as rec:
        a.step(10)
        a.popen.stdin.close()
        a.popen.wait()
        rec.tell("ping")
        b.step(20)
        b.popen.stdin.close()
        rec.wait()
    assert steps_by(convert("perf.rec", "--strict"), "pid") == {a.pid: 10, b.pid: 20}


class Server(Process):
    """An idle shell, whose descendant of that generation is a crowd of two threads."""

    def __init__(self, generation=1, wrapper=(), program=None):
        shell = ["sh", "-c", '"$@"; exit', "sh"]
        super().__init__(*wrapper, *shell * generation, program or crowd()[0], 2, 0)
        self.read_line()
        self.worker = self.pid
        for _ in range(generation):
            self.worker = int(Path(f"/proc/{self.worker}/task/{self.worker}/children").read_text())


@pytest.mark.parametrize("generation", [1, 3])
def test_a_running_process_has_the_descendants_that_it_had_started(generation):
    with Server(generation) as server, Server() as bystander:
        with Recorder(*FAULTS, "-p", server.pid) as rec:
            server.step(100)
            bystander.step(100)
            said = rec.stop()
    assert f"also watching {generation} process" in said and "no samples" not in said
    db = convert("perf.rec", "--strict")
    assert steps_by(db, "pid") == {server.worker: 200}
    assert steps_by(db, "comm") == {"crowd": 200}


def test_a_descendant_that_is_named_too_is_sampled_once():
    with Server(2) as server, Recorder(*FAULTS, "-p", f"{server.worker},{server.pid}") as rec:
        server.step(100)
        assert "also watching 1 process " in rec.stop()
    assert count_consecutive(steps(convert("perf.rec"))) == 200


def test_counts_include_running_descendants():
    with Server() as server:
        with Recorder("--stat", "-x,", "-e", "page-faults:u", "-p", server.pid) as rec:
            server.step(500)
            assert 1000 <= int(rec.stop().split(",")[0]) < 1100


def test_a_function_is_traced_in_the_program_of_a_running_descendant():
    need_uprobes()
    with Server(program=copy(crowd()[0], Path("crowd").resolve())) as server:
        with Recorder("--trace", "crowd:step", "-p", server.pid) as rec:
            server.step(5)
            rec.stop()
    assert convert("perf.rec").rows("SELECT pid, count(*) FROM spans") == [(server.worker, 10)]


def test_the_end_of_the_named_process_ends_the_recording_though_its_child_runs_on():
    with Server() as server, Recorder(*FAULTS, "-p", server.pid) as rec:
        server.step(10)
        server.signal(signal.SIGKILL)
        rec.wait()
        server.step(1)
    assert steps_by(convert("perf.rec"), "pid") == {server.worker: 20}


def test_rec_leaves_out_itself_and_its_command_among_the_descendants():
    need_recording()
    said = run("sh", "-c", '"$@" -p $$ -- "$0" 50; exit', workload("touch.c"), REC, *FAULTS).stderr
    assert "also watching" not in said
    assert set(convert("perf.rec").column("SELECT comm FROM samples")) <= {"sh"}


def test_a_descendant_that_may_not_be_watched_is_left_out_with_a_word():
    """A process that runs a program which it may not read is not dumpable."""
    need_root("run as another user")
    need("setpriv")
    if kernel_setting("perf_event_paranoid") > 2:
        pytest.skip("only root may record")
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        secret, program = copy(crowd()[0], f"{folder}/crowd"), copy(REC, f"{folder}/rec")
        os.chmod(secret, 0o711)
        with (Server(2, become, program=secret) as server,
              Recorder(*FAULTS, "-o", f"{folder}/perf.rec", "-p", server.pid, wrapper=become,
                       program=program) as rec):
            server.step(10)
            said = rec.stop()
        assert "not_permitted" in problem_kinds(convert(f"{folder}/perf.rec"))
    assert "also watching 1 process " in said
    assert f"only root may watch (pid {server.worker})" in said
    assert "the work may be in the children that only root may watch" in said


@pytest.mark.parametrize("options, cause", [
    ("-i -p", "children, which --no-inherit leaves out"),
    ("--per-thread -p", "children, which --per-thread leaves out"),
    ("-t", "-t leaves out other threads and children"),
    ("-D 100000 -p", "ended before the events were turned on"),
    ("-c 1000000 -p", "page-faults:u did not occur 1000000 times"),
])
def test_a_recording_of_a_busy_server_that_has_no_samples_says_why(options, cause):
    with Server() as server, Recorder(*FAULTS, *options.split(), server.pid) as rec:
        server.step(10)
        assert re.search(f"no samples: .*{cause}.*\n.* 0 samples", rec.stop())


@pytest.mark.parametrize("options, cause", [
    ("-e cpu-clock:u -F 1", "the command ran too little in user space; raise -F"),
    ("-e cpu-clock:u -c 5000000000", "the command ran too little in user space; shorten the"),
    ("-e alignment-faults:u", "alignment-faults:u did not occur in the target"),
    ("-e dummy:u", "none of the events takes any"),
])
def test_a_recording_of_a_command_that_has_no_samples_says_why(options, cause):
    need_recording()
    assert f"no samples: {cause}" in run(REC, *options.split(), "true").stderr


def test_a_recording_of_an_idle_process_says_so():
    with Crowd() as app:
        wait_until(lambda: states(app.pid) == {"S"})
        with Recorder("-p", app.pid) as rec:
            assert re.search("no samples: the target was idle.*--off-cpu\n", rec.stop())


def test_only_the_named_threads():
    with Crowd(4) as app:
        chosen = [tid for tid in app.threads() if tid != app.pid][:2]
        with Recorder(*FAULTS, "-t", ",".join(map(str, chosen))) as rec:
            app.step(50)
            rec.signal(signal.SIGINT)
            rec.wait()
        assert app.popen.poll() is None
    assert steps_by(convert("perf.rec"), "tid") == dict.fromkeys(chosen, 50)


@pytest.mark.slow
def test_attaching_100_times_while_threads_come_and_go_has_no_gap_or_double():
    with Crowd(4, 4) as app:
        for attempt in range(100):
            with Recorder(*FAULTS, "-o", f"{attempt}.rec", "-p", app.pid) as rec:
                app.step(20)
                rec.stop()
    db = convert(*(f"{attempt}.rec" for attempt in range(100)))
    assert list(steps_by(db, "recording_id").values()) == [160] * 100
    assert count_consecutive(steps(db)) == 16000
    # Once in some hundreds, the kernel leaves a new thread's sideband off, and its name is unknown.
    names = steps_by(db, "comm")
    assert set(names) <= {"crowd", None} and names["crowd"] > 15000


def test_the_descriptor_limit_is_raised_or_the_number_needed_is_stated():
    need_recording()
    with Crowd(600) as app:
        said = run("prlimit", "--nofile=256", REC, *FAULTS, "-p", app.pid, status=1).stderr
        needed = int(re.search(r"needs (\d+) descriptors", said)[1])
        assert "limit is 256" in said
        with Recorder(*FAULTS, "-p", app.pid, wrapper=["prlimit", f"--nofile=256:{needed}"]) as rec:
            app.step(2)
            rec.stop()
    assert list(steps_by(convert("perf.rec"), "tid").values()) == [2] * 600


def test_all_processes_of_a_user(no_trace_left):
    need_root("run as another user")
    need("setpriv")
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = copy(crowd()[0], f"{folder}/crowd")
        assert "has no process" in run(REC, "-u", USER, status=1).stderr
        with (Crowd(2, 1, become, program) as a, Crowd(1, 0, become, program) as b,
              Crowd() as other, Recorder(*FAULTS, "-u", USER) as rec):
            for app in a, b, other:
                app.step(30)
            rec.stop()
        assert steps_by(convert("perf.rec"), "pid") == {a.pid: 90, b.pid: 30}


def steps_of(db, *apps):
    """Others may be running the same program."""
    counts = steps_by(db, "pid")
    return [counts.get(app.pid, 0) for app in apps]


@pytest.mark.alone
def test_the_whole_machine(no_trace_left):
    need_rings(32768)
    with Crowd(2) as early, Recorder(*FAULTS, "-m", "32M", "-a") as rec, Crowd(1, 1) as late:
        early.step(40)
        late.step(50)
        rec.stop()
    assert steps_of(convert("perf.rec", "--no-lines"), early, late) == [80, 100]


@pytest.mark.parametrize("with_pids", [False, True])
@pytest.mark.alone
def test_only_the_named_cpu(no_trace_left, with_pids):
    need_rings(32768)
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one CPU")
    elsewhere, *_, cpu = sorted(os.sched_getaffinity(0))
    with (Crowd(wrapper=["taskset", "-c", cpu]) as on,
          Crowd(wrapper=["taskset", "-c", elsewhere]) as off,
          Recorder(*FAULTS, "-m", "32M", "-C", cpu,
                   *(["-p", f"{on.pid},{off.pid}"] if with_pids else [])) as rec):
        on.step(40)
        off.step(50)
        rec.stop()
    db = convert("perf.rec", "--no-lines")
    assert steps_of(db, on, off) == [40, 0]
    assert db.column("SELECT DISTINCT cpu FROM samples") == [cpu]


def test_only_the_named_cgroup(no_trace_left):
    with cgroup("a") as (name, enter):
        with (Crowd(wrapper=enter) as early, Crowd() as outside,
              Recorder(*FAULTS, "-G", name) as rec, Crowd(wrapper=enter) as late):
            early.step(10)
            outside.step(20)
            late.step(30)
            rec.stop()
    db = convert("perf.rec")
    assert steps_by(db, "pid") == {early.pid: 10, late.pid: 30}
    assert db.column("SELECT cgroup FROM events WHERE samples") == [name]


def test_a_command_beside_a_target_only_sets_the_time():
    with Crowd() as app, Recorder(*FAULTS, "-p", app.pid, "sh", "-c", "read line; exit 7") as rec:
        app.step(10)
        rec.end_command(7)
    assert convert("perf.rec").column("SELECT DISTINCT pid FROM samples") == [app.pid]


def test_a_duration_ends_the_command_but_not_a_target():
    db = profile("--duration", 0.2, workload("spin.c"), 10 ** 7)
    assert db.value("SELECT end_ns - start_ns FROM recordings WHERE status = 'complete'") >= 2e8
    with Crowd() as app:
        run(REC, "--duration", "50ms", "-p", app.pid)
        app.step(1)


def test_a_delay_leaves_out_the_start_but_not_its_mappings():
    db = profile("-e", "cpu-clock:u", "-D", 300, workload("spin.c"), 900)
    assert db.value("SELECT min(time_ns) - (SELECT start_ns FROM recordings) FROM samples") >= 3e8
    assert db.value("SELECT function FROM profile ORDER BY self_samples DESC LIMIT 1") == "hot"


def test_a_process_that_has_exited_but_is_not_reaped():
    need_recording()
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert "still there" in run(REC, "-p", zombie.pid, status=1).stderr


# Containers

def unshare(*options):
    need_root("make namespaces")
    need_recording()
    if refusal := run("unshare", *options, "true", status=None).stderr:
        pytest.skip(f"cannot make a namespace: {refusal}")
    return ["unshare", *options]


@pytest.mark.alone
def test_another_namespaces_proc_lends_no_names(no_trace_left):
    need_rings(32768)
    wrapper = unshare("-pf")
    assert "another pid namespace" in run(*wrapper, REC, "-p", 1, status=1).stderr
    run(*wrapper, REC, "-a", *FAULTS, "-m", "32M", workload("touch.c"), 10)
    db = convert("perf.rec")
    assert db.rows("SELECT pid, comm, count(*) FROM samples WHERE symbol = 'touch'") == [
        (2, "touch", 10)]
    assert db.value("SELECT count(*) FROM threads WHERE pid > 2 OR tid > 4") == 0
    assert "hidden_mappings" in problem_kinds(db)


def test_whole_cpus_from_inside_a_container_come_with_a_warning(no_trace_left):
    assert "as pid 0" in run(*unshare("-pf", "--mount-proc"), REC, "-a", "true").stderr


@pytest.mark.parametrize("shift", [100_000, -1])
@pytest.mark.parametrize("options", [[], ["--overwrite"], ["-k", "boottime"]], ids=str)
def test_a_time_namespace_does_not_shift_the_recording(options, shift):
    wrapper = unshare("-Tf", f"--monotonic={shift}", f"--boottime={shift}")
    clock = time.CLOCK_BOOTTIME if "-k" in options else time.CLOCK_MONOTONIC
    before = time.clock_gettime_ns(clock)
    run(*wrapper, REC, *FAULTS, *options, workload("touch.c"), 10)
    db = convert("perf.rec")
    ((start, end),) = db.rows("SELECT start_ns, end_ns FROM recordings")
    times = db.column("SELECT time_ns FROM samples WHERE symbol = 'touch' ORDER BY 1")
    assert len(times) == 10
    assert before < start <= times[0] < times[-1] <= end < time.clock_gettime_ns(clock)


@x86_only
@pytest.mark.parametrize("form", ["map", "dump"])
def test_attaching_to_a_container_keeps_its_program_and_jit_names_in_every_file(form):
    """Its pid, its /tmp and its program are its own, and are gone before the conversion."""
    copy(workload("symbols/mini_jit.c"), "jit")
    script = f"mount -t tmpfs none /tmp && cp jit /tmp/app && cd /tmp && exec ./app {form} stay"
    with Process(*unshare("-mpf"), "sh", "-c", script) as container:
        container.read_line()
        pid = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().strip()
        with Recorder("-e", "cpu-clock:u", "--embed", "--switch-output", "-p", pid) as rec:
            for command in "snapshot", "stop":
                container.step(100)
                rec.tell(command)
            rec.wait()
    os.remove("jit")
    files = list(Path().glob("perf.rec.*"))
    assert len(files) == 2
    for path in files:
        db = convert(path, "--strict")
        assert db.column("SELECT DISTINCT function FROM samples WHERE module = '[jit]'") == ["one"]
        assert db.value("SELECT count(*) FROM profile WHERE function = 'main'") == 1


@x86_only
def test_no_jit_stores_no_jit_file():
    need_recording()
    os.remove(run(REC, "--no-jit", workload("symbols/mini_jit.c"), "map", "grow").stdout.strip())
    assert convert("perf.rec").column(
        "SELECT DISTINCT function FROM samples WHERE module = '[jit]'") == [None]
