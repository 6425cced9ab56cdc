"""Runs the commands and queries that the manual shows.

A page's blocks run in order, in one folder, with the programs on PATH. The folder starts with
./app [MILLISECONDS], whose main() calls hot(). Each block has a process of its own:

    sh       bash, which stops at the first command that fails
    sql      sqlite3 on perf.db; it has to give a row
    python   python3
    text     is not run, so outside a Synopsis section no line of it may start with a command

Comments on the lines before a block say more, each as <!-- KEY: VALUE -->:

    needs      root, tracefs, kernel or system (that kind of sampling), pmu, bpf, x86_64, or
               programs. Without one the block is skipped. A block that uses sudo needs root.
    setup      shell commands to run first; $ROOT is the checkout
    prints     a regular expression that the output has to hold
    status     the exit status, if not 0
    database   the database of an sql block, if not perf.db
    save       a file name: the block is written there, and not run
    tested by  the file of the test that runs it instead
    untested   why no test can run it, which is reported as a skip
    synopsis   (no value) it shows the form of a command, and is not one
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import (BUILD, ROOT, Database, need, need_bpf, need_recording, need_root, run,
                     with_tracefs, workload)
from scenes import execute

PAGES = sorted(str(path.relative_to(ROOT)) for pattern in ("README.md", "docs/*.md", "spec/*.md")
               for path in ROOT.glob(pattern))
KEYS = {"needs", "setup", "prints", "status", "database", "save", "tested by", "untested",
        "synopsis"}
RUNNERS = {"sh": ["bash", "-e", "-o", "pipefail", "-c"], "python": [sys.executable, "-c"]}
COMMAND = re.compile(r"^(\$ )?(rec|perfrec|perf2sql|recfile|perfq|perf|sqlite3|sudo|make|ssh|cc|git"
                     r"|spark-submit)( |$)", re.M)
BLOCK = re.compile(r"^(?P<notes>(?:<!--(?:(?!-->).)*-->\n+)*)(?P<indent> *)```(?P<language>\w*)\n"
                   r"(?P<code>.*?)^(?P=indent)```$", re.M | re.S)
ROWS_OF_AN_EVENT = {"sample_rows": "event_id", "profile_rows": "event_id", "call_rows": "event_id",
                    "stack_statuses": "event_id", "events": "id"}
# Where `make test-fleet` puts DuckDB.
FLEET_ENV = Path(os.environ.get("FLEET_ENV", Path.home() / ".cache/perf2sql/fleet"))


@dataclass
class Block:
    place: str
    section: str
    language: str
    code: str
    notes: list

    def all(self, key):
        return [value for name, value in self.notes if name == key]

    def get(self, key, default=None):
        return next(iter(self.all(key)), default)

    @property
    def runs_here(self):
        if self.all("tested by") or self.all("untested") or self.all("synopsis"):
            return False
        return self.language in (*RUNNERS, "sql") or bool(self.all("save"))


def blocks_of(page, text):
    for match in BLOCK.finditer(text):
        before = text[:match.start("code")]
        notes = [tuple(part.strip() for part in note.partition(":")[::2])
                 for note in re.findall(r"<!--(.*?)-->", match["notes"], re.S)]
        yield Block(f"{page}:{len(before.splitlines())}",
                    ["", *re.findall(r"^## (.*)", before, re.M)][-1], match["language"],
                    re.sub(f"^{match['indent']}", "", match["code"], flags=re.M), notes)


def fault_of(block):
    """Why the block counts as having no test, or None."""
    for key, _ in block.notes:
        if key not in KEYS:
            return f"'{key}' is not a known note"
    for test in block.all("tested by"):
        if not (ROOT / test).is_file():
            return f"there is no {test}"
    if block.runs_here or any(map(block.all, ("tested by", "untested", "synopsis"))):
        return None
    if block.language not in ("text", "json"):
        return f"nothing runs a block of '{block.language}'"
    if block.section != "Synopsis" and COMMAND.search(block.code):
        return "a text block shows a command"
    return None


def need_pmu():
    if not any(Path("/sys/bus/event_source/devices").glob("*/events/*cycles")):
        pytest.skip("there is no hardware PMU")


def wrapper_for(block):
    """Skip unless the block's needs are met. Return what to put before its commands."""
    wrapper = []
    needs = " ".join(block.all("needs")).replace(",", " ").split()
    if re.search(r"\bsudo ", block.code):
        needs.append("root")
    for name in needs:
        if name == "root":
            need_root("run it")
        elif name == "tracefs":
            wrapper = with_tracefs()
        elif name in ("kernel", "system"):
            need_recording(name)
        elif name == "bpf":
            need_bpf()
        elif name == "pmu":
            need_pmu()
        elif name == "x86_64":
            if os.uname().machine != name:
                pytest.skip("it names the registers of x86-64")
        else:
            need(name)
    return wrapper


def run_block(block):
    wrapper = wrapper_for(block)
    for setup in block.all("setup"):
        result = run(*wrapper, *RUNNERS["sh"], setup, status=None, stdin=subprocess.DEVNULL)
        assert result.returncode == 0, f"{block.place}: {setup}\n{result.stderr}"
    if block.get("save"):
        Path(block.get("save")).write_text(block.code)
        return ""
    if block.language == "sql":
        result = run("sqlite3", "-bail", block.get("database", "perf.db"), input=block.code,
                     status=None)
    else:
        result = run(*wrapper, *RUNNERS[block.language], block.code, status=None,
                     stdin=subprocess.DEVNULL)
    output = result.stdout + result.stderr
    story = f"{block.place}:\n{block.code}\n{output}"
    assert result.returncode == int(block.get("status", 0)), story
    assert block.language != "sql" or result.stdout, f"no rows from {story}"
    for pattern in block.all("prints"):
        assert re.search(pattern, output, re.M), f"no '{pattern}' from {story}"
    return result.stdout


@pytest.fixture
def stage(monkeypatch, tmp_path_factory):
    """./app, and a PATH with the programs, DuckDB if it is there, and a sudo for root."""
    shutil.copy(workload("spin.c"), "app")
    extras = tmp_path_factory.mktemp("bin")
    (extras / "sudo").write_text('#!/bin/sh\nexec env "$@"\n')
    (extras / "sudo").chmod(0o755)
    if (FLEET_ENV / "bin/duckdb").exists():
        (extras / "duckdb").symlink_to(FLEET_ENV / "bin/duckdb")
    monkeypatch.setenv("PATH", f"{(BUILD / 'bin').resolve()}:{extras}:{os.environ['PATH']}")
    monkeypatch.setenv("ROOT", str(ROOT))


@pytest.mark.parametrize("page", PAGES)
def test_every_block_has_a_test(page):
    text = (ROOT / page).read_text()
    blocks = list(blocks_of(page, text))
    assert 2 * len(blocks) == len(re.findall(r"^ *```", text, re.M)), "a fence is malformed"
    assert [f"{block.place}: {fault_of(block)}" for block in blocks if fault_of(block)] == []
    excuses = [f"{b.place}: {b.get('untested')}" for b in blocks if b.all("untested")]
    if excuses:
        pytest.skip("; ".join(excuses))


@pytest.mark.parametrize("page", [*PAGES, "tests/README.md"])
def test_every_link_leads_somewhere(page):
    def prose(path):
        return re.sub(r"```.*?```", "", path.read_text(), flags=re.S)

    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose(ROOT / page)):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(target), re.M)}, f"{name}#{anchor}"


def test_the_manual_is_short_and_all_in_the_readme():
    texts = {page: (ROOT / page).read_text() for page in PAGES}
    assert sum(len(text.split()) for page, text in texts.items() if "docs/" in page) <= 25000
    assert [page for page in PAGES[1:] if f"]({page})" not in texts["README.md"]] == []
    assert [page for page, text in texts.items() if re.search(r"\bsudo (rec|perfq)\b", text)] == []


@pytest.mark.parametrize("program", ["rec", "perf2sql", "perfq", "recfile"])
def test_each_option_is_on_its_programs_page(program):
    page = (ROOT / f"docs/{program}.md").read_text()
    usage = run(BUILD / "bin" / program, "--help").stdout
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.M)
    assert options and [name for name in options if not re.search(rf"`{name}\b", page)] == []


def runnable_blocks(page):
    return [block for block in blocks_of(page, (ROOT / page).read_text()) if block.runs_here]


def run_page(page, run_one):
    need_recording()
    skipped = []
    for block in runnable_blocks(page):
        try:
            run_one(block)
        except pytest.skip.Exception as reason:
            skipped.append(f"{block.place}: {reason}")
    if skipped:
        pytest.skip("the rest ran, but not " + "; ".join(skipped))


@pytest.mark.parametrize("page", filter(runnable_blocks, PAGES))
@pytest.mark.slow
def test_page_runs(page, stage):
    run_page(page, run_block)


def ask_with_and_without_a_second_event(block):
    """Record one event more. Each query has to give the same once that event's rows are gone."""
    def add_event(match):
        first = "" if " -e " in match[0] else "-e cycles "
        return f"{match[1]}{first}-e task-clock/freq=2000,name=second/ {match[2]}"

    if block.language == "sh":
        code = re.sub(r"(\b(?:rec|perfq run) (?:.|\\\n)*?)(\./\w+)", add_event, block.code)
        run_block(replace(block, code=code))
        query = re.search(r"^sqlite3 perf.db '(.*)'", block.code, re.M | re.S)
        if not query:
            return
        block = replace(block, language="sql", code=query[1])
    database, answer = block.get("database", "perf.db"), run_block(block)
    shutil.copy(database, "both.db")
    assert Database(database).value("SELECT min(samples) FROM events WHERE name GLOB 'second*'")
    execute("".join(f"DELETE FROM {table} WHERE {column} IN"
                    " (SELECT id FROM events WHERE name GLOB 'second*');"
                    for table, column in ROWS_OF_AN_EVENT.items()), database)
    assert run_block(block) == answer, block.place
    shutil.move("both.db", database)


@pytest.mark.parametrize("page", ["README.md", "docs/cookbook.md"])
@pytest.mark.slow
def test_no_recipe_adds_up_different_events(page, stage):
    run_page(page, ask_with_and_without_a_second_event)


@pytest.mark.parametrize("text", [
    "```sh\nfalse | cat\ntrue\n```", "```sql\nSELECT 1 WHERE 0;\n```", "```sql\nSELEC 1;\n```",
    "```python\n1 / 0\n```", "<!-- prints: b -->\n```sh\necho a\n```",
    "<!-- setup: false -->\n```sh\ntrue\n```", "<!-- status: 1 -->\n```sh\ntrue\n```",
])
def test_a_wrong_block_fails(text):
    (block,) = blocks_of("page", text)
    with pytest.raises(AssertionError):
        run_block(block)


@pytest.mark.parametrize("text", [
    "```text\nperfq top\n```", "```\nls\n```", "```c\nint x;\n```",
    "<!-- tested by: tests/none.py -->\n```sh\ntrue\n```", "<!-- need: root -->\n```sh\ntrue\n```",
])
def test_a_block_with_no_test_is_noticed(text):
    (block,) = blocks_of("page", text)
    assert fault_of(block)
