"""rec --stat -r."""

import re
import signal
import statistics
from pathlib import Path

import pytest
from harness import REC, convert, need_recording, run
from known_events import touch
from reports import ask
from running import Process

# Each run touches a thousand pages more than the last.
GROWING = ["sh", "-c", 'echo >>runs; exec "$0" $((1000 * $(wc -l <runs)))']


@pytest.fixture(autouse=True)
def may_count():
    need_recording()


def test_the_mean_and_the_spread_are_those_of_the_stored_runs():
    printed = run(REC, "--stat", "-r", 4, "-e", "faults:u", *GROWING, touch(0)[0]).stderr
    runs, values = zip(*convert("perf.rec").rows("SELECT run, value FROM counts"))
    assert runs == (1, 2, 3, 4) and values[3] - values[0] == pytest.approx(3000, abs=50)
    mean, spread = re.search(r"([\d,]+) +faults:u.*\( \+- *([\d.]+)% \)", printed).groups()
    assert int(mean.replace(",", "")) == pytest.approx(statistics.mean(values), abs=1)
    assert float(spread) == pytest.approx(
        100 * statistics.stdev(values) / 2 / statistics.mean(values), abs=0.01)
    assert "(4 runs)" in printed and re.search(r"\d \+- [\d.]+ seconds time elapsed", printed)
    assert ask("runs value", "stat") == [(4, sum(values) // 4)]


def test_fields_have_the_spread_where_perf_has_it():
    printed = run(REC, "--stat", "-x,", "-r", 2, "-e", "faults:u", "true").stderr
    assert re.fullmatch(r"\d+,,faults:u,[\d.]+%,\d+,100.00,,\n", printed)


def test_each_run_starts_alike_and_the_last_gives_the_status():
    result = run("prlimit", "--nofile=500:", REC, "--stat", "-r", 3, "sh", "-c",
                 "ulimit -n; nice; ls /proc/self/fd | wc -l; exit 3", status=3)
    assert result.stdout == result.stdout[:len(result.stdout) // 3] * 3
    assert "run 1 ended with status 3" in result.stderr


def test_what_a_run_leaves_behind_is_not_counted_in_the_next():
    run(REC, "--stat", "-r", 2, "-e", "faults:u", "sh", "-c",
        'test -e first && exec sleep 0.3; (sleep 0.1; "$0" 5000) >first 2>&1 &', touch(0)[0])
    assert convert("perf.rec").value("SELECT max(value) FROM counts") < 2000


def test_an_interrupted_run_is_in_no_mean():
    with open("log", "w") as log, Process(REC, "--stat", "-r", 9, "sh", "-c", "echo run; read x",
                                          stderr=log) as rec:
        rec.read_line()
        rec.step("")
        rec.step("")
        rec.signal(signal.SIGINT)
        rec.popen.wait()
    assert "(2 runs)" in Path("log").read_text()
    assert convert("perf.rec").column("SELECT DISTINCT run FROM counts") == [1, 2]


@pytest.mark.parametrize("words", [["-a"], ["-I", "100", "true"]])
def test_it_needs_a_command_and_whole_runs(words):
    assert "-r " in run(REC, "--stat", "-r", 2, *words, status=2).stderr
