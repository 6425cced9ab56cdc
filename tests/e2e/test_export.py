"""`perfq export`: totals equal the database's, and the formats' real readers agree."""

import base64
import json
import os
import re
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from browser import chromium, wait_for  # noqa: F401 (a fixture)
from exports import export, read_chrome, read_script, unescape, viewer
from harness import PERFQ, TIMEOUT, Database, need, profile, run, workload
from stacks import AWKWARD_NAMES, MS, Stacks, write_awkward, write_gaps, write_mixed, write_usual

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def pprof(path, *arguments):
    need("go")
    return run("go", "tool", "pprof", *arguments, path).stdout


# Each reader gives the weight of each stack, which is a tuple of names from the outermost.

def read_folded(path):
    weights = {}
    for line in path.read_bytes().splitlines():
        stack, _, weight = line.rpartition(b" ")
        weights[tuple(map(unescape, stack.split(b";")))] = int(weight)
    return weights


def read_pprof(path):
    samples, locations = re.search(r"Samples:(.*)\nLocations(.*)\nMappings",
                                   pprof(path, "-raw"), re.S).groups()
    names = dict(re.findall(r"^ +(\d+): 0x0 (?:M=\d+ )?(.*?) \S*:\d+(?::0)? s=0", locations,
                            re.S | re.M))
    weights = Counter()
    for weight, stack in re.findall(r"^ +\d+ +(\d+): ([\d ]+)$", samples, re.M):
        weights[tuple(names[id] for id in reversed(stack.split()))] += int(weight)
    return weights


def read_speedscope(path):
    document = json.loads(path.read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    weights = Counter()
    for thread in document["profiles"]:
        assert thread["endValue"] == sum(thread["weights"])
        for stack, weight in zip(thread["samples"], thread["weights"], strict=True):
            weights[tuple(names[frame] for frame in stack)] += weight
    return weights


def read_firefox(path):
    weights = Counter()
    for thread in json.loads(path.read_text())["threads"]:
        stacks, samples = [], thread["samples"]
        for prefix, frame in zip(thread["stackTable"]["prefix"], thread["stackTable"]["frame"]):
            name = thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]
            stacks.append((() if prefix is None else stacks[prefix])
                          + (thread["stringArray"][name],))
        assert samples["time"] == sorted(samples["time"])
        scale = MS if samples["weightType"] == "tracing-ms" else 1
        for stack, weight in zip(samples["stack"], samples["weight"], strict=True):
            weights[stacks[stack]] += round(weight * scale)
    return weights


READERS = {"folded": read_folded, "pprof": read_pprof, "speedscope": read_speedscope,
           "firefox": read_firefox, "perf-script": read_script, "chrome": read_chrome}


@pytest.fixture(params=READERS)
def weights(request):
    return lambda *arguments: dict(READERS[request.param](export(request.param, *arguments)))


def test_every_stack_has_its_weight(weights):
    write_usual("perf.db")
    assert weights() == {
        ("main", "parse", "copy"): 200 * MS, ("main", "parse", "parse"): 100 * MS,
        ("main", "render"): 500 * MS, ("main", "render", "copy"): 100 * MS,
        ("work", "k_write"): 100 * MS}
    assert weights("--event", "page-faults") == {
        ("main", "parse", "copy"): 30, ("main", "render"): 2**40}
    assert weights("--off-cpu") == {("work", "k_sleep", "[blocked]"): 800 * MS,
                                    ("main", "k_read", "[blocked]"): 199 * MS}
    assert weights("--tid", "101") == {("work", "k_write"): 60 * MS}
    assert weights("--under", "copy", "--time", "0.15,0.82") == {
        ("main", "parse", "copy"): 50 * MS, ("main", "render", "copy"): 20 * MS}


def test_a_gap_is_a_frame_of_its_own(weights):
    write_gaps("perf.db")
    assert weights() == {("main", "parse", "copy"): 600 * MS, ("main", "[gap]", "copy"): 300 * MS,
                         ("deep",): 100 * MS}


def test_samples_without_names_or_stacks_count(weights, request):
    nameless = "[unknown]" if "perf-script" in request.node.name else "app+0x1230"
    with Stacks("perf.db") as db:
        db.sample(["main", None], range(3))
        db.sample(None, range(2))
        db.wait("main", 5, 7)
        db.wait(None, 5, 7)
    assert weights() == {("main", nameless): 3 * MS, ("[no stack]",): 2 * MS}
    assert weights("--off-cpu") == {("main", "[blocked]"): 7 * MS, ("[blocked]",): 7 * MS}


@pytest.mark.parametrize("to", ["folded", "speedscope", "firefox", "perf-script", "chrome"])
def test_names_come_back_whole(to):
    write_awkward("perf.db")
    assert READERS[to](export(to)) == {
        (name, name): number * MS for number, name in enumerate(AWKWARD_NAMES, 1)}


@pytest.mark.parametrize("to", ["perf-script", "chrome"])
@pytest.mark.parametrize("options", ["--only [python]", "--hide libc.so.6 --under sort",
                                     "--off-cpu --hide [kernel]", "--wall --only app"])
def test_streams_fold_as_the_tree_does(to, options):
    write_mixed("perf.db")
    reader = READERS[to] if "--wall" not in options or to != "chrome" else partial(
        read_chrome, with_waits=True)
    assert reader(export(to, *options.split())) == read_folded(export("folded", *options.split()))


def test_a_real_recording_has_the_databases_totals(weights):
    db = profile("--", workload("spin.c"), "50")
    stacks = weights()
    assert sum(stacks.values()) == db.value("SELECT sum(period) FROM samples")
    assert sum(weight for stack, weight in stacks.items() if "hot" in stack) == db.value(
        "SELECT total_period FROM profile WHERE function = 'hot'")


def test_flamegraph_pl_reads_folded_stacks():
    if not FLAMEGRAPH_PL.exists():
        pytest.skip("flamegraph.pl is not installed (libdevel-nytprof-perl)")
    write_awkward("perf.db")
    result = run("perl", FLAMEGRAPH_PL, export("folded"))
    total = Database("perf.db").value("SELECT sum(period) FROM samples")
    assert f"all ({total:,} samples, 100%)" in result.stdout
    assert result.stdout.count("<title>") == 1 + 2 * len(AWKWARD_NAMES)
    assert result.stderr == ""


def test_pprof_has_lines_modules_counts_and_tags():
    write_usual("perf.db")
    path = export("pprof")
    assert re.search(r"500ms .* 600ms .* render app.c:7", pprof(path, "-top", "-lines"))
    top = pprof(path, "-top", "-sample_index=samples", "-tagfocus=comm=worker")
    assert "File: app" in top
    assert "accounting for 100, 10.00% of 1000 total" in top


def speedscope(chromium, path):  # noqa: F811
    """The text of its table of functions."""
    page = viewer("speedscope/dist/release/index.html")
    data = base64.b64encode(path.read_bytes()).decode()
    script = Path("load.js").resolve()
    script.write_text(f"speedscope.loadFileFromBase64('profile.json', '{data}')")
    chromium.get("about:blank")
    chromium.get(f"{page.as_uri()}#localProfilePath={script}&view=sandwich")
    wait_for(chromium, "/render|went wrong/.test(document.body.innerText)")
    return " ".join(chromium.execute_script("return document.body.innerText").split())


@pytest.mark.slow
@pytest.mark.parametrize("to, thread", [("speedscope", "app 100"),
                                        ("chrome", "app (pid 100), app (tid 100)")])
def test_speedscope_reads_an_export(chromium, to, thread):  # noqa: F811
    with Stacks("perf.db") as db:
        db.sample("main;parse", range(0, 300))
        db.sample("main;render", range(300, 800))
        db.sample("main;render;copy", range(800, 900))
        for tid in 101, 102:
            db.sample("work", range(900, 950), tid=tid, comm="worker")
    text = speedscope(chromium, export(to))
    assert f"{thread} (1/3)" in text
    assert "900.00ms (100%) 0.00ns (<0.01%) main" in text
    assert "600.00ms (67%) 500.00ms (56%) render" in text


@pytest.mark.slow
def test_speedscope_reads_perf_script(chromium):  # noqa: F811
    """It weighs a sample by the time to its neighbours, so the first and the last count half."""
    with Stacks("perf.db") as db:
        db.sample("main;parse", range(0, 300), comm="#a 1/2 3.4: b")
        db.sample("main;render", range(300, 800), comm="#a 1/2 3.4: b")
        db.sample("main;parse", [800], comm="#a 1/2 3.4: b")
        db.db.execute("UPDATE modules SET path = '/my app (deleted)'")
    text = speedscope(chromium, export("perf-script"))
    assert "b pid: 100 tid: 100" in text
    assert re.search(r"800.00ms \(100%\) \S+ \S+ main", text)
    assert re.search(r"500.00ms \(6\d%\) 500.00ms \(6\d%\) render", text)


@pytest.mark.slow
@pytest.mark.parametrize("to", ["firefox", "perf-script"])
def test_the_firefox_profiler_reads_an_export(to):
    program = viewer(".bin/profiler-cli")
    write_usual("perf.db")
    path = export(to).rename("profile.json")
    totals = Counter()

    # The folder holds the socket of the program's daemon, so its path must be short.
    with tempfile.TemporaryDirectory() as sessions:
        def ask(*words, status=0):
            return run(program, *words, "--session", "test", status=status,
                       env={**os.environ, "PROFILER_CLI_SESSION_DIR": sessions,
                            "PROFILER_CLI_NO_SYMBOLICATE": "1"})

        # `load` waits only half a second for the daemon, which goes on starting after that.
        loaded = ask("load", path, status=None)
        assert loaded.returncode == 0 or "still starting" in loaded.stderr, loaded.stderr
        try:
            deadline = time.monotonic() + TIMEOUT
            while ask("profile", "info", status=None).returncode:
                assert time.monotonic() < deadline
            for thread in "t-0", "t-1", "t-2":
                answer = ask("thread", "functions", "--thread", thread, "--json").stdout
                totals.update({function["nameWithLibrary"]: function["totalSamples"]
                               for function in json.loads(answer)["functions"]})
        finally:
            ask("stop")
    assert totals == {"app!main": 900, "app!render": 600, "app!parse": 300, "app!copy": 300,
                      "app!work": 100, "[kernel]!k_write": 100}


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "needs --to folded, pprof, speedscope, firefox, perf-script or chrome"),
    (["--to", "svg"], 2, "cannot export to 'svg'"),
    (["--to", "chrome", "--latency"], 2, "leave out --latency"),
    (["--to", "chrome", "--tid", "9"], 1, "no samples, waits, system calls or spans that match"),
    (["--to", "chrome", "--off-cpu", "--tid", "9"], 1, "no time off the CPU that matches"),
    (["--to", "chrome", "-o", "/dev/full"], 1, "No space left"),
    (["--to", "perf-script", "--tid", "9"], 1, "no samples of cpu-clock that match"),
    (["--to", "perf-script", "-o", "/dev/full"], 1, "No space left"),
    (["--to", "folded", "--tid", "9"], 1, "no samples of cpu-clock that match"),
    (["--to", "pprof", "-o", "/dev/full"], 1, "No space left"),
])
def test_refusals(arguments, status, message):
    write_usual("perf.db")
    result = run(PERFQ, "export", *arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""
