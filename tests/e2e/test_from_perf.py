"""Runs each command in the tables of docs/from-perf.md."""

import os
import re
import shutil

import pytest
from harness import BUILD, ROOT, need_recording, need_root, run, with_tracefs, workload
from known_events import need_pmu

pytestmark = pytest.mark.slow

COMMANDS = re.findall(r"^\| [^|]+ \| `([^`]+)` \|$",
                      (ROOT / "docs/from-perf.md").read_text().split("## What differs")[0], re.M)


def test_each_row_is_found():
    tables = (ROOT / "docs/from-perf.md").read_text().split("## What differs")[0]
    assert len(COMMANDS) == len(re.findall(r"^\| (?!perf \|)", tables, re.M)) > 25


@pytest.mark.parametrize("command", COMMANDS)
def test_the_equivalent_runs(command, monkeypatch):
    need_recording("system" if " -a " in command else "kernel" if "off-cpu" in command else "user")
    if "uprobe:" in command or "--trace" in command:
        need_pmu("uprobe")
    if re.search("--trace|--syscalls", command):
        need_root("use tracefs")
    wrapper = with_tracefs() if re.search(r"-e '?\w+:", command) else []
    shutil.copy(workload("spin.c"), "app")
    monkeypatch.setenv("PATH", f"{(BUILD / 'bin').resolve()}:{os.environ['PATH']}")
    result = run(*wrapper, "bash", "-ec", f"rec -q ./app 50; perf2sql -q; {command}")
    assert result.stdout or result.stderr
