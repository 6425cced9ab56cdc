"""ThreadSanitizer on the converter, and most of all where threads stop early or share work."""

import resource
from pathlib import Path

import pytest

import blocks
import scenes
import specimens
from harness import REC, ROOT, Database, make, need_recording, run, workload

pytestmark = pytest.mark.slow


def without_races(program, *arguments, status=0, **options):
    result = run("setarch", "-R", make(f"tsan/{program}"), *arguments, status=None, **options)
    if "setarch:" in result.stderr or "FATAL: ThreadSanitizer" in result.stderr:
        pytest.skip(f"ThreadSanitizer cannot run here: {result.stderr.strip()}")
    assert "ThreadSanitizer" not in result.stderr and result.returncode == status, result.stderr
    return result


def convert(*arguments, **options):
    return Database("perf.db", without_races("bin/perf2sql", "-j4", *arguments, **options).stderr)


@pytest.fixture
def many_blocks():
    scenes.busy("busy.data", 20000)
    data = run(make("check/reblock"), "busy.data", 500, text=False).stdout
    Path("in").write_bytes(data)
    return data


def test_recordings_out_of_order():
    scenes.busy("later.data", 30000)
    scenes.busy("earlier.data", 5000, seed=2, start=1)
    assert convert("later.data", "earlier.data").value("SELECT count(*) FROM samples") == 35000


@pytest.mark.parametrize("option", ["--append", "--plain-inserts"])
def test_every_kind_of_record(option):
    names = [str(make().write(make.__name__)) for make in specimens.ALL]
    data = blocks.join(specimens.container(specimens.stacks(), *specimens.target_files()))
    Path("in").write_bytes(blocks.with_uuid(data, blocks.split(data), bytes(range(16))))
    convert("in")
    db = convert("--symfs", specimens.install_app("root"), option, *names)
    assert db.value("SELECT count(*) FROM recordings") == len(names) + (option == "--append")


def test_unwinding():
    need_recording()
    run(REC, "-e", "cpu-clock:u", "-F", 4000, "--call-graph", "dwarf", workload("spin.c"), 300)
    assert convert("perf.rec").value("SELECT count(*) FROM calls WHERE caller = 'main'")


def test_walkers_on_several_threads():
    result = without_races("check/perf2sql", cwd=ROOT, env={"CK_RUN_SUITE": "walker"})
    assert "Checks: 4," in result.stdout


def test_a_mapped_recording():
    assert convert(specimens.copies(2000).write()).value("SELECT count(*) FROM samples") == 2000


def test_unwinding_among_sideband():
    db = convert("--symfs", specimens.install_app("root"), specimens.turnover(2000).write())
    assert db.value("SELECT samples FROM calls WHERE caller = 'main'") == 2000


def test_a_write_that_fails_while_workers_unwind():
    db = convert("--symfs", specimens.install_app("root"), specimens.turnover(4000).write(),
                 status=1, preexec_fn=lambda: resource.setrlimit(
                     resource.RLIMIT_FSIZE, (300000, 300000)))
    assert "perf.db: " in db.messages


def test_damage(many_blocks):
    middle = len(many_blocks) // 2
    Path("in").write_bytes(many_blocks[:middle] + many_blocks[middle + 1:])
    assert convert("in").value("SELECT status FROM recordings") == "damaged"
    assert "damaged" in convert("in", "--strict", status=1).messages


def test_a_write_that_fails_midway(many_blocks):
    for limit in (300000, 900000):
        db = convert("in", status=1, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (limit, limit)))
        assert "perf.db: " in db.messages
