"""`perfq export`: totals equal the database's, and the formats' real readers agree."""

import base64
import json
import os
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from browser import chromium, wait_for  # noqa: F401 (a fixture)
from harness import BUILD, PERFQ, TIMEOUT, Database, need, profile, run, workload
from stacks import AWKWARD_NAMES, MS, Stacks, write_awkward, write_gaps, write_usual

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def export(to, *arguments):
    run(PERFQ, "export", "--to", to, "-o", f"{to}.out", *arguments)
    return Path(f"{to}.out").resolve()


def viewer(path):
    found = BUILD / "viewers/node_modules" / path
    if not found.exists():
        pytest.skip(f"{path} is not installed: run `make viewers`")
    return found


def pprof(path, *arguments):
    need("go")
    return run("go", "tool", "pprof", *arguments, path).stdout


# Each reader gives the weight of each stack, which is a tuple of names from the outermost.

def read_folded(path):
    def unescape(name):
        return re.sub(rb"\\x(..)", lambda match: bytes.fromhex(match[1].decode()), name).decode()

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
           "firefox": read_firefox}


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


def test_samples_without_names_or_stacks_count(weights):
    with Stacks("perf.db") as db:
        db.sample(["main", None], range(3))
        db.sample(None, range(2))
        db.wait("main", 5, 7)
        db.wait(None, 5, 7)
    assert weights() == {("main", "app+0x1230"): 3 * MS, ("[no stack]",): 2 * MS}
    assert weights("--off-cpu") == {("main", "[blocked]"): 7 * MS, ("[blocked]",): 7 * MS}


@pytest.mark.parametrize("to", ["folded", "speedscope", "firefox"])
def test_names_come_back_whole(to):
    write_awkward("perf.db")
    assert READERS[to](export(to)) == {
        (name, name): number * MS for number, name in enumerate(AWKWARD_NAMES, 1)}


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


@pytest.mark.slow
def test_speedscope_reads_its_export(chromium):  # noqa: F811
    page = viewer("speedscope/dist/release/index.html")
    write_usual("perf.db")
    data = base64.b64encode(export("speedscope").read_bytes()).decode()
    script = Path("load.js").resolve()
    script.write_text(f"speedscope.loadFileFromBase64('profile.json', '{data}')")
    chromium.get(f"{page.as_uri()}#localProfilePath={script}&view=sandwich")
    wait_for(chromium, "/render|went wrong/.test(document.body.innerText)")
    text = " ".join(chromium.execute_script("return document.body.innerText").split())
    assert "app 100 (1/3)" in text
    assert "900.00ms (100%) 0.00ns (<0.01%) main" in text
    assert "600.00ms (67%) 500.00ms (56%) render" in text


@pytest.mark.slow
def test_the_firefox_profiler_reads_its_export():
    program = viewer(".bin/profiler-cli")
    write_usual("perf.db")
    path = export("firefox").rename("profile.json")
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
    ([], 2, "needs --to folded, pprof, speedscope or firefox"),
    (["--to", "chrome"], 2, "cannot export to 'chrome'"),
    (["--to", "folded", "--tid", "9"], 1, "no samples of cpu-clock that match"),
    (["--to", "pprof", "-o", "/dev/full"], 1, "No space left"),
])
def test_refusals(arguments, status, message):
    write_usual("perf.db")
    result = run(PERFQ, "export", *arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""
