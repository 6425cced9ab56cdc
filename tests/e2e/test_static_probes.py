"""Static probes, as events and as the ends of spans."""

import getpass
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import REC, convert, need_uprobes, profile, run, workload
from known_events import problems
from reports import ask
from running import Recorder, wait_until

ORDER = "sdt_shop:order__start..sdt_shop:order__done"


def markers(*flags):
    if not list(Path("/usr/include").glob("**/sys/sdt.h")):
        pytest.skip("systemtap-sdt-dev is not installed")
    return "./" + shutil.copy(workload("markers.c", *flags), "markers")


@pytest.mark.parametrize("words", [["{}"], ["sdt", "{}"], ["sdt_sh*", "--", "env", "{}", "-x"]])
def test_a_binary_lists_its_own(words):
    listing = run(REC, "--list", *(word.format(markers()) for word in words)).stdout
    assert {line.split()[0] for line in listing.splitlines() if "shop" in line} == {
        f"sdt_shop:{name}" for name in "widths guarded twice order__start order__done".split()}


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-no-pie"]], ids=" ".join)
def test_arguments_are_typed_and_semaphores_raised(flags):
    need_uprobes()
    assert run(REC, "-e", "sdt_shop:*", markers(*flags)).stdout == "1\n"
    db = convert("perf.rec")
    assert db.rows("SELECT arg1, arg2, arg3, arg4, arg5, arg6, arg7 FROM tp_sdt_shop_widths") == [
        (-1, 255, -1, -1, 2**32 - 1, -5, -8)]
    assert db.column("SELECT arg1 FROM tp_sdt_shop_twice ORDER BY sample_id") == [-1, 1 << 40]
    assert db.column("SELECT arg2 FROM tp_sdt_shop_guarded") == [1]
    assert "arg1 of sdt_shop:guarded" in problems(db)["unread_argument"]
    assert run("./markers").stdout == "0\n"


def test_a_filter_a_count_and_a_named_file():
    need_uprobes()
    markers()
    Path("script").write_text("./markers\n")
    db = profile("-e", "sdt_shop:order__start@./markers", "--filter", "arg1 > 3", "sh", "script")
    assert db.column("SELECT arg1 FROM tp_sdt_shop_order__start") == [4, 5]
    assert "has no static probe" in run(REC, "-e", "sdt_shop:twice", "sh", "script",
                                        status=2).stderr
    assert profile("--stat", "-e", "sdt_shop:order__done", "./markers").value(
        "SELECT value FROM counts") == 4


def test_a_span_between_two_whose_end_may_never_come():
    need_uprobes()
    db = profile("-e", "sdt_shop:order__start", "--off-cpu", "--trace", ORDER, markers())
    assert db.rows("SELECT t.arg1, p.status, p.parent_id, p.off_cpu_ns > 9e6 FROM spans p"
                   " JOIN tp_sdt_shop_order__start t USING (sample_id)") == [
        (i, "unwound", None, None) if i == 3 else (i, "complete", None, 1) for i in range(1, 6)]
    assert db.column("SELECT span_id FROM off_cpu WHERE duration_ns > 9e6 AND NOT preempted") == [
        1, 2, None, 4, 5]
    assert ask("count", "offcpu", "--span", ORDER, "-n", 1) == [4]


@pytest.mark.slow
def test_the_queries_of_postgresql():
    need_uprobes()
    installed = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
    if not installed:
        pytest.skip("postgresql is not installed")
    what = "sdt_postgresql:query__start..sdt_postgresql:query__done"
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        server = shutil.copy(installed, folder)
        os.symlink(installed.parents[1] / "lib", f"{folder}/lib")
        run(*as_nobody, installed.parent / "initdb", "-N", "-U", getpass.getuser(), "-A", "trust",
            f"{folder}/data", cwd=folder)
        client = [installed.parent / "psql", "-h", folder, "postgres"]
        with Recorder("--trace", what, "--off-cpu", *as_nobody, server, "-D", f"{folder}/data",
                      "-k", folder, "-h", "") as rec:
            wait_until(lambda: not run(installed.parent / "pg_isready", "-h", folder,
                                       "-d", "postgres", status=None).returncode)
            run(*client, input="SELECT 1; SELECT 1 / 0; SELECT pg_sleep(0.2); SELECT 2;")
            rec.stop()
        db = convert("perf.rec")
    assert db.rows("SELECT status, duration_ns > 2e8 FROM spans ORDER BY id") == [
        ("complete", 0), ("unwound", None), ("complete", 1), ("complete", 0)]
    assert "pg_sleep" in ask("function", "top", "--wall", "--span", what, "--slower-than", "190ms")
