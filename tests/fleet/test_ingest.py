"""ingest.py on real Spark. A job is slow to start, so the tests share one history of runs."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cluster import Ingest, ask
from craft import CALLCHAIN, CONTEXT_USER, PerfData
from harness import REC, ROOT, convert, need_recording, run, workload
from stacks import GAP, Stacks

ODD_HOST = "rack/7: a=b 100%"
ODD_NAME = "web-2/12:00 [a,b] {*} 50%.data"

# Each must give the same in SQLite and in DuckDB.
TOTALS = [
    "SELECT event, function, module, line, comm, count(*), sum(period) FROM samples"
    " GROUP BY 1, 2, 3, 4, 5",
    "SELECT event, function, sum(self_period), sum(total_period) FROM profile GROUP BY 1, 2",
    "SELECT caller, callee, sum(samples) FROM calls GROUP BY 1, 2",
    "SELECT hostname, status, start_ns FROM recordings",
    "SELECT e.name, t.tid, p.comm, count(*) FROM samples s JOIN events e ON e.id = s.event_id"
    " JOIN threads t ON t.id = s.thread_id JOIN processes p ON p.id = t.process_id"
    " GROUP BY 1, 2, 3",
    "SELECT f.depth, f.function, f.gap, sum(s.period)"
    " FROM samples s JOIN stack_frames f USING ({stack}) GROUP BY 1, 2, 3",
    "SELECT f.function, count(*) FROM samples s JOIN stack_functions f USING ({stack}) GROUP BY 1",
    "SELECT kind, count(*) FROM problems GROUP BY 1",
]


def craft(path, host, program, base, hot, other, events=("cycles",)):
    """A recording of a program that is known only by its build id."""
    symbols = {line.split()[-1]: base + int(line.split()[0], 16)
               for line in run("nm", "--defined-only", program).stdout.splitlines()}
    (build_id,) = re.findall(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    data = PerfData(hostname=host, arch=os.uname().machine)
    for name in events:
        data.event(name, CALLCHAIN)
    data.comm(1, pid=7, comm="app", exec=True)
    data.mmap(2, pid=7, address=base, size=0x10000, path=f"/opt/{base:x}/app", build_id=build_id)
    chains = [[symbols["main"]]] * other + [[symbols["hot"], symbols["main"] + 1]] * hot
    for time, chain in enumerate(chains[::-1] if hot % 2 else chains, base):
        data.sample(time, pid=7, ip=chain[0], callchain=[CONTEXT_USER, *chain],
                    event=data.events[time % len(events)])
    path.parent.mkdir(parents=True, exist_ok=True)
    data.write(path)


def views(output):
    return [f"CREATE VIEW {table.name} AS FROM read_parquet('{table}/**/*.parquet')"
            for table in output.glob("[!_]*")]


def duckdb(fleet, *queries):
    return ask("duckdb", fleet.folder, [*views(fleet.output), *queries])[-len(queries):]


def snapshot(output):
    return {path: path.stat().st_mtime_ns for path in output.rglob("*.parquet")
            if path.parent.name != "failures"}


def in_order(results):
    return [sorted(rows, key=repr) for rows in results]


def compare_totals(fleet, recordings):
    """The totals in Parquet, and those of the same recordings in one SQLite file."""
    db = convert(*recordings, "--debug-dir", fleet.debug, output=fleet.folder / "perf.db")
    parquet = duckdb(fleet, *(query.format(stack="recording_id, stack_id") for query in TOTALS))
    return in_order(parquet), in_order(db.rows(query.format(stack="stack_id")) for query in TOTALS)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The state after a run that was killed while it published, and then a whole run."""
    need_recording()
    folder = tmp_path_factory.mktemp("fleet")
    fleet = SimpleNamespace(folder=folder, input=folder / "recordings", output=folder / "profiles",
                            debug=folder / "debug", whole=folder / "whole.rec")
    fleet.debug.mkdir()
    old = shutil.copy(workload("spin.c", "-pie", "-fPIE"), fleet.debug / "old")
    fleet.new = shutil.copy(workload("spin.c", "-pie", "-fPIE", "-O1"), fleet.debug / "new")
    fleet.good = [fleet.input / name for name in ("web-1/a.data", ODD_NAME, "live/perf.rec")]
    craft(fleet.good[0], "web-1", old, 0x5500000000, hot=60, other=40)
    craft(fleet.good[1], ODD_HOST, old, 0x5600000000, hot=40001, other=30000,
          events=("cpu_core/cycles/", "cpu_atom/cycles/"))
    run(REC, "-o", fleet.whole, "--", workload("spin.c"), "1500")
    fleet.good[2].parent.mkdir()
    fleet.good[2].write_bytes(fleet.whole.read_bytes()[:-200])

    shutil.copy(fleet.good[0], fleet.input / "copy.data")
    (fleet.input / "notes.txt").write_text("This is not a recording.\n")
    (fleet.input / "empty.rec").touch()
    (fleet.input / "large.rec").write_bytes(bytes(9 * 2**20))
    (fleet.input / ".arriving.rec").write_text("Still being copied.\n")

    fleet.arguments = [fleet.input, fleet.output, "--debug-dir", fleet.debug, "--max-size", "8",
                       "--label", "site=test"]
    fleet.killed = Ingest(*fleet.arguments,
                          kill_when=lambda: any(fleet.output.glob("samples/*/*/*.parquet")))
    assert fleet.killed.status == -signal.SIGKILL, fleet.killed.log
    fleet.first = Ingest(*fleet.arguments)
    assert fleet.first.status == 0, fleet.first.log
    fleet.first_totals = compare_totals(fleet, fleet.good)
    return fleet


@pytest.fixture(scope="module")
def grown(fleet):
    """Then one recording is finished, another arrives, and a cut copy of the first comes late."""
    before = snapshot(fleet.output)
    shutil.copy(fleet.good[2], fleet.input / "zz-late.rec")
    shutil.copy(fleet.whole, fleet.good[2])
    fleet.good.append(fleet.input / "web-1/b.data")
    craft(fleet.good[3], "web-1", fleet.new, 0x5700000000, hot=90, other=10)
    fleet.second = Ingest(*fleet.arguments)
    assert fleet.second.status == 0, fleet.second.log
    fleet.changed = [path for path, time in snapshot(fleet.output).items()
                     if before.get(path) != time]
    return fleet


def test_totals_equal_sqlites_after_a_killed_run(fleet):
    parquet, sqlite = fleet.first_totals
    assert parquet == sqlite
    assert sorted(status for _, status, _ in parquet[3]) == ["complete", "complete", "truncated"]
    assert list((fleet.output / "_staging").iterdir()) == []


def test_a_recording_a_task_on_two_executors(fleet):
    assert len(fleet.killed.converting_tasks()) == 5
    assert len(set(fleet.killed.converting_tasks() + fleet.first.converting_tasks())) == 2


def test_bad_files_are_listed_with_their_reasons(fleet):
    (rows,) = duckdb(fleet, "SELECT path, reason FROM failures")
    reasons = {Path(path).name: reason for path, reason in rows}
    assert reasons.keys() == {"notes.txt", "empty.rec", "large.rec"}
    assert "not a recording" in reasons["notes.txt"]
    assert "empty" in reasons["empty.rec"]
    assert "--max-size" in reasons["large.rec"]
    assert "files that failed: 3" in fleet.first.log


def test_a_later_run_adds_only_what_is_new(grown):
    parquet, sqlite = compare_totals(grown, grown.good)
    assert parquet == sqlite
    assert [status for _, status, _ in parquet[3]] == ["complete"] * 4
    assert len([path for path in grown.changed if "samples" in path.parts]) == 2
    assert len(grown.second.converting_tasks()) == 4  # notes.txt is tried again.
    assert duckdb(grown, "SELECT key, value, count(*) FROM labels GROUP BY ALL") == [
        [("site", "test", 4)]]


def test_a_run_with_nothing_new_changes_nothing(grown):
    before = snapshot(grown.output)
    (grown.input / "notes.txt").rename(grown.folder / "notes.txt")
    again = Ingest(*grown.arguments, master="local[1]")
    assert again.status == 0, again.log
    assert "recordings added: 0" in again.log
    assert snapshot(grown.output) == before


def test_the_same_stack_has_the_same_id_on_every_host(grown):
    (rows,) = duckdb(grown, "SELECT list(DISTINCT host ORDER BY host), count(*) FROM samples"
                     " WHERE comm = 'app' AND function = 'hot' GROUP BY stack_id ORDER BY 2")
    assert rows == [(["web-1"], 90), ([ODD_HOST, "web-1"], 40061)]


def test_a_gap_is_part_of_a_stacks_id(tmp_path):
    with Stacks(tmp_path / "perf.db") as crafted:
        for stack in ["a", "b", "c"], ["a", GAP, "b", "c"], ["a", "b", GAP, "c"]:
            crafted.sample(stack, [0], status="stack_cut")
    script = ("import sqlite3, sys, fleet_ids; db = sqlite3.connect(sys.argv[1]);"
              " fleet_ids.hash_shared_tables(db);"
              " print(*db.execute('SELECT count(DISTINCT content) FROM stacks_ids').fetchone())")
    assert run(sys.executable, "-Bc", script, tmp_path / "perf.db",
               cwd=ROOT / "tools/fleet").stdout == "3\n"


def test_spark_and_duckdb_agree_on_the_documented_queries(grown):
    setup, *queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)
    builds = [re.findall(r"Build ID: (\w+)", run("readelf", "-n", grown.debug / name).stdout)[0]
              for name in ("old", "new")]
    queries = [query.replace("OLD_BUILD_ID", builds[0]).replace("NEW_BUILD_ID", builds[1])
               for query in queries]
    tables = [f"CREATE TEMP VIEW {name} USING parquet OPTIONS (path 'profiles/{name}')"
              for name in re.findall(r"VIEW (\w+)", setup)]
    from_duckdb = ask("duckdb", grown.folder, [setup, *queries])[1:]
    assert from_duckdb == ask("spark", grown.folder, [*tables, *queries])[len(tables):]
    assert all(from_duckdb)
    assert from_duckdb[0][0] == ("hot", "app", 2, 40151000)
    assert ("hot", 57.1, 90.0) in from_duckdb[-1]


def test_a_missing_converter_fails_the_job_and_blames_no_file(fleet, tmp_path):
    job = Ingest(fleet.input / "web-2", tmp_path, "--perf2sql", tmp_path / "absent",
                 master="local[1]")
    assert job.status == 1
    assert "name it with --perf2sql" in job.log
    assert [path.name for path in tmp_path.iterdir()] == ["_staging"]
