"""How perfq prints: tables, terminals, CSV and JSON; and what becomes of its files."""

import csv
import io
import os
import re
import resource
import signal
import stat
import subprocess
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest

from harness import PERFQ, convert, files
from reports import ask, change, objects, perfq, rename, usual
from terminal import Terminal

LONG_NAME = ("std::_Rb_tree<std::pair<int const, std::vector<long, std::allocator<long> > >, "
             "std::less<int> >::_M_insert_unique(std::pair<int const, long>&&)")
ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


@pytest.fixture(autouse=True)
def database(private_folder):
    return convert(usual())


def on_terminal(*arguments, width=100, status=0, **variables):
    """What perfq prints on a terminal, messages included."""
    with Terminal(width) as terminal:
        ended = subprocess.call([PERFQ, *arguments], stdout=terminal.descriptor,
                                stderr=terminal.descriptor,
                                env={"TERM": "xterm", "LC_ALL": "C.UTF-8"} | variables)
    assert ended == status, terminal.text
    return terminal.text


def test_a_table_in_a_pipe():
    assert perfq("top").stdout == """\
cycles: 6 samples of 1,000 events
 self  total  samples  period  function  module
65.0%  65.0%        4     650  work      lifecycle
30.0%  35.0%        1     300  work_as   lifecycle
 5.0%  45.0%        1      50  descend   lifecycle
 0.0%  95.0%        0       0  main      lifecycle
"""
    rename("work", LONG_NAME)
    lines = perfq("top", "--by", "total").stdout.splitlines()
    assert lines[2].split() == "0.0% 95.0% 5 950 main lifecycle".split() and len(lines[2]) < 120
    assert LONG_NAME in lines[3]


def test_a_tree_on_a_terminal():
    assert on_terminal("tree", "-q", "--min-percent", "10", NO_COLOR="1") == """\
cycles: 6 samples of 1,000 events
total              self  period  function       module
95.0% ██████████   0.0%     950  main           lifecycle
45.0% ████▊        5.0%     450  ├ descend      lifecycle
40.0% ████▎        0.0%     400  │ └ descend    lifecycle
40.0% ████▎        0.0%     400  │   └ descend  lifecycle
40.0% ████▎       40.0%     400  │     └ work   lifecycle
30.0% ███▏        30.0%     300  ├ work_as      lifecycle
20.0% ██▏         20.0%     200  └ work         lifecycle
"""


def test_colour_and_bars():
    assert "\033[31m65.0%\033[m" in on_terminal("top")
    for plain in (on_terminal("top", NO_COLOR="1"), on_terminal("top", TERM="dumb"),
                  on_terminal("top", "--color", "never")):
        assert "\033" not in plain and "65.0% ██████████" in plain
    assert "\033[" in perfq("top", "--color", "always").stdout
    in_ascii = on_terminal("tree", LC_ALL="C")
    assert in_ascii.isascii() and "##########" in in_ascii


@pytest.mark.parametrize("width", [50, 80, 120])
@pytest.mark.parametrize("report", ["top", "tree", "callees descend", "timeline", "summary",
                                    "diff perf.db perf.db"])
def test_long_names_are_shortened_to_fit(report, width):
    rename("work", LONG_NAME)
    rename("work_as", "関数" * 60)
    lines = on_terminal(*report.split(), "-q", width=width, NO_COLOR="1").splitlines()
    rows = [line for line in lines if "%" in line and "noise" not in line]
    assert rows, lines
    assert max(sum(1 + (unicodedata.east_asian_width(c) == "W") for c in row)
               for row in rows) <= width
    assert any(("_M_insert_unique(" if width > 50 else "unique(..)") in row for row in rows)


@pytest.mark.parametrize("by, amounts", [("self", ["50", "50"]), ("total", ["450", "450"])])
def test_a_narrow_diff_keeps_the_amounts_that_it_orders_by_and_uses_its_room(by, amounts):
    rename("work", "w" * 60)
    lines = on_terminal("diff", "perf.db", "perf.db", "--by", by, width=80, NO_COLOR="1")
    (row,) = [line for line in lines.splitlines() if "descend" in line]
    assert [word for word in row.split() if word.isdigit()] == amounts
    assert max(map(len, lines.splitlines())) == 80


def test_csv_and_json_agree_and_have_the_schemas_names(database):
    rows = objects("top")
    assert list(csv.DictReader(io.StringIO(perfq("top", "--format", "csv").stdout))) == [
        {name: "" if value is None else str(value) for name, value in row.items()} for row in rows]
    shared = ("event function_id function module self_samples total_samples self_period"
              " total_period self_percent total_percent").split()
    assert {tuple(row[name] for name in shared) for row in rows} == set(
        database.rows(f"SELECT {', '.join(shared)} FROM profile WHERE event = 'cycles'"))
    summary = list(csv.DictReader(io.StringIO(perfq("--format", "csv").stdout)))
    assert [(row["section"], row["function"]) for row in summary] == [
        (row["section"], row.get("function", "")) for row in objects()]


HOSTILE = ["'; DROP TABLE labels; --", "\033]0;title\007\033[2J", 'a,"b"\nc\r', "=1+2", "@x", "+x",
           "{limit} {samples} %s %n", "\u009b31m\u202eevil", "x\n.print injected\n", "a\\b.."]


def is_harmless(text):
    return all(c == "\n" or unicodedata.category(c) not in ("Cc", "Cf") for c in text)


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(name):
    rename("work", name)
    for table, column, was in [("texts", "text", "app"), ("threads", "comm", "app"),
                               ("events", "base_name", "cycles"), ("modules", "name", "lifecycle"),
                               ("recordings", "path", "perf.data")]:
        change(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", name, was)
    filters = "--under", name, "--comm", name, "--event", name, "--recording", name
    assert ask("callee module event period", "callers", name, *filters) == [
        (name, name, name, 400), (name, name, name, 200)]

    perfq("top", "--format", "csv", "-o", "top.csv")
    with open("top.csv", newline="") as file:
        assert next(csv.DictReader(file))["function"] == "'" * (name[0] in "=@+") + name

    for arguments in ([], ["threads"], ["lines", name], ["diff", "perf.db", "perf.db"],
                      ["top", "--format", "csv"], ["top", "--format", "json"],
                      ["top", *filters, "--show-sql"], ["callers", name + "?"],
                      ["sql", "SELECT name FROM functions"]):
        shown = on_terminal(*arguments, width=300, status=int("callers" in arguments), NO_COLOR="1")
        assert shown and is_harmless(shown) and not re.search(r"^(c|\.print)\b", shown, re.M)


# Files

@pytest.mark.parametrize("report", ["summary", "diff perf.db perf.db", "sql VALUES(1)",
                                    "export --to folded"])
def test_a_newer_database_is_refused(report):
    change("PRAGMA user_version = 1000")
    result = perfq(*report.split(), status=1)
    assert "needs a newer version" in result.stderr and result.stdout == ""


def test_a_damaged_database_is_an_error():
    change("UPDATE stack_node_rows SET parent_id = id")
    assert "damaged" in perfq("tree", status=1).stderr
    os.truncate("perf.db", os.path.getsize("perf.db") // 2)
    assert "damaged" in perfq("top", status=1).stderr


def test_an_output_is_private_and_keeps_the_previous_one():
    perfq("top", "-o", "out")
    perfq("threads", "-o", "out")
    assert Path("out").read_text() == perfq("threads", "-o", "-").stdout
    assert Path("out.old").read_text() == perfq("top").stdout
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o600


def test_a_report_sent_to_dev_stdout_follows_what_a_log_holds():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        perfq("top", "-o", "/dev/stdout", stdout=log)
    assert Path("log").read_text() == "earlier\n" + perfq("top").stdout


def test_an_input_that_is_given_without_an_option_is_not_replaced():
    """tests/faults/test_outputs.py has the other names by which an output can be an input."""
    content = Path("perf.db").read_bytes()
    Path("before.db").write_bytes(content)
    for output in "before.db", "perf.db":
        assert "is an input" in perfq("diff", "before.db", "perf.db", "-o", output, status=1).stderr
        assert Path(output).read_bytes() == content


def test_out_of_space_leaves_the_previous_output():
    Path("out").write_text("previous")
    before = files()
    result = perfq("sql", ENDLESS, "--format", "csv", "-o", "out", status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert "cannot write out: File too large" in result.stderr and files() == before
    with open("/dev/full", "w") as full:
        assert "No space left" in perfq("top", stdout=full, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_in_mid_write_leaves_the_previous_output(number):
    Path("out").write_text("previous")
    with subprocess.Popen([PERFQ, "sql", ENDLESS, "--format", "csv", "-o", "out"],
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        written = Path(f"/proc/{child.pid}/fdinfo")
        while child.poll() is None and not has_written(written):
            pass
        child.send_signal(number)
    assert child.returncode == -number and Path("out").read_text() == "previous"


def has_written(descriptors):
    """Whether some descriptor is far past the end of any file that is only read."""
    with suppress(OSError):
        return any(int(path.read_text().split()[1]) > 4 << 20 for path in descriptors.iterdir())


def test_help_and_version():
    assert "Examples:" in perfq("--help").stdout
    assert re.fullmatch(r"perfq [\d.]+\n", perfq("-V").stdout)
