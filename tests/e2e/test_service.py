"""The systemd unit. Its commands run here as systemd would run them, with the real recorder."""

import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import REC, ROOT, TIMEOUT, convert, need, need_recording, need_root, run, workload
from running import wait_until

UNIT = ROOT / "tools/fleet/perfrec.service"

# What ProtectSystem=strict, PrivateNetwork and NoNewPrivileges leave: only this folder to write in.
CONFINED = ["unshare", "--mount", "--net", "sh", "-ec",
            'mount --bind "$PWD" "$PWD"; cd "$PWD"; mount -o remount,bind,ro /;'
            ' exec setpriv --no-new-privs "$@"', "sh"]


def settings(key):
    lines = re.findall(rf"^{key}=(.*)", UNIT.read_text(), re.M)
    return [shlex.split(line.replace("$$", "$").replace("%%", "%")) for line in lines]


def unit_environment():
    words = (word for line in settings("Environment") for word in line)
    return dict(word.split("=", 1) for word in words) | {"PATH": os.environ["PATH"],
                                                         "RECORDER": str(REC)}


def test_systemd_accepts_the_unit():
    need("systemd-analyze")
    assert UNIT.name not in run("systemd-analyze", "verify", UNIT).stderr


def test_files_stay_under_the_cap_across_restarts():
    need_recording()
    earlier = [f"perf.rec.202001010000000{number}" for number in range(5)]
    for name in *earlier, "perf.rec":
        Path(name).write_text(name)

    with subprocess.Popen([workload("spin.c"), str(1000 * TIMEOUT)]) as busy:
        environment = unit_environment() | {"KEEP": "2", "FILE_SIZE": "2K",
                                            "RECORD_OPTIONS": f"-p {busy.pid} -F 5000"}
        try:
            for command in settings("ExecStartPre"):
                run(*command, env=environment)
            kept = sorted(Path().iterdir())
            assert [path.read_text() for path in kept] == [earlier[-1], "perf.rec"]

            with subprocess.Popen(*settings("ExecStart"), env=environment) as service:
                seen, deadline = set(kept), time.monotonic() + TIMEOUT
                while len(seen) < 6 and service.poll() is None and time.monotonic() < deadline:
                    seen |= set(Path().glob("perf.rec.2*"))
                    time.sleep(0.02)
                service.send_signal(signal.SIGTERM)
        finally:
            busy.kill()

    assert service.returncode == 0
    recorded = set(Path().iterdir()) - set(kept)
    assert len(seen) >= 6 and len(recorded) == 2
    db = convert(*recorded)
    assert db.column("SELECT DISTINCT status FROM recordings") == ["complete"]
    assert "hot" in db.column("SELECT function FROM profile")


@pytest.mark.alone
def test_the_default_settings_record_while_confined_and_reload_finishes_a_file():
    need_root("confine a process")
    need_recording("system")
    refusal = run(*CONFINED, "true", status=None).stderr
    if refusal:
        pytest.skip(f"cannot confine a process: {refusal.strip()}")

    current = Path("perf.rec")
    (start,) = settings("ExecStart")
    with subprocess.Popen([*CONFINED, *start], env=unit_environment()) as service:
        try:
            wait_until(lambda: service.poll() or current.exists() and current.stat().st_size)
            run(workload("spin.c"), 1000)
            run(*settings("ExecReload")[0], env={"MAINPID": str(service.pid)})
            wait_until(lambda: service.poll() or any(Path().glob("perf.rec.2*")))
            db = convert(*Path().glob("perf.rec.2*"))
            assert db.column("SELECT status FROM recordings") == ["complete"]
            assert db.value("SELECT count(*) FROM samples WHERE function = 'hot'") > 0
        finally:
            service.terminate()
            service.wait()
            for path in Path().glob("perf.*"):
                path.unlink()
    assert service.returncode == 0
