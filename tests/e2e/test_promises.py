"""No name that a release has promised goes away. The lists are tests/golden/promised-*.txt.

`make promises` runs this file as a program, which adds today's names and never removes one.
"""

import re
import tempfile
from pathlib import Path

import pytest
from craft import PerfData
from harness import BUILD, REC, ROOT, convert, make, run

PROGRAMS = ["rec", "perf2sql", "recfile", "perfq"]


def library_names():
    """Each exported symbol with its version, and each constant of the header with its value."""
    version = run(REC, "--version").stdout.split()[-1]
    symbols = run("nm", "-D", "--defined-only", make(f"lib/libperfrec.so.{version}")).stdout
    header = (ROOT / "libformat/perfrec.h").read_text()
    return {name.replace("@@", "@") for name in re.findall(r" T (\S+)", symbols)} | set(
        re.findall(r"^\t(PREC_\w+ = \w+)", header, re.M))


def command_names():
    """Each subcommand and option, and each letter with the option that it stands for."""
    names = set()
    for program in PROGRAMS:
        help = run(BUILD / "bin" / program, "--help").stdout
        for letter, option in re.findall(r"^ {2,6}(?=-)(-\w)?(?:, )?(--[\w-]+)?", help, re.M):
            names.add(f"{program} {option or letter}")
            if letter and option:
                names.add(f"{program} {letter} {option}")
        for listing in re.findall(r"^(?:Commands|Reports):\n(.*?)^$", help, re.M | re.S):
            names.update(f"{program} {word}" for word in re.findall(r"^  (\w+)", listing, re.M))
    return names


def sql_names():
    """Each column that the specification has and a new database has too."""
    text = (ROOT / "spec/schema.md").read_text()
    documented = {f"{table}.{column}" for table, body in
                  re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", text, re.M | re.S)
                  for column in re.findall(r"^\| `(\w+)` \|", body, re.M)}
    with tempfile.TemporaryDirectory() as folder:
        data = PerfData()
        data.event("cycles")
        db = convert(data.write(Path(folder, "perf.data")), output=Path(folder, "perf.db"))
        return documented & set(db.column("SELECT t.name || '.' || c.name"
                                          " FROM sqlite_master t, pragma_table_info(t.name) c"))


NAMES = {"library": library_names, "commands": command_names, "sql": sql_names}


def list_of(kind):
    return ROOT / f"tests/golden/promised-{kind}.txt"


def promised(kind):
    return set(list_of(kind).read_text().splitlines())


@pytest.mark.parametrize("kind, example", [("library", "prec_reader_open@PERFREC_1.0"),
                                           ("commands", "rec -F --freq"), ("sql", "samples.ip")])
def test_no_promised_name_has_gone(kind, example):
    assert example in promised(kind)
    assert sorted(promised(kind) - NAMES[kind]()) == []


def is_understood(program, word):
    """Whether it is met with anything but the words for a name that the program lacks."""
    for mode in [["--dry-run"], ["--dry-run", "--stat"]] if program == "rec" else [[]]:
        said = run(BUILD / "bin" / program, *mode, word, status=None).stderr
        if not re.search("unknown|unrecognized|invalid option|does not have|there is no (option|re)"
                         "|is not a command", said):
            return True
    return False


@pytest.mark.parametrize("program", PROGRAMS)
def test_what_the_help_promises_is_understood(program):
    words = [line.split()[1] for line in promised("commands") if line.split()[0] == program]
    assert len(words) > 10
    assert [word for word in words if not is_understood(program, word)] == []
    strangers = ["--frobnicate", "-Y", *["frobnicate"] * (program in ("recfile", "perfq"))]
    assert [word for word in strangers if is_understood(program, word)] == []


if __name__ == "__main__":
    for kind, find in NAMES.items():
        list_of(kind).touch()
        before = promised(kind)
        after = before | find()
        list_of(kind).write_text("".join(f"{name}\n" for name in sorted(after)))
        print(f"{list_of(kind).relative_to(ROOT)}: {len(after - before)} added")
