"""Each rule of tests/layers.py can fail, in a small tree that otherwise passes."""

import sys
from pathlib import Path

import pytest

from harness import ROOT, run

TABLE = """\
| Folder | Job | May include | Libraries |
|---|---|---|---|
| `libformat/base/` | Public | | |
| `libformat/record/` | Public | `libformat/*` | |
| `libformat/schema/` | Shared | `libformat/base/` | SQLite |
| `recorder/ring/` | Low | `libformat/*`, | |
| `recorder/` | High | `recorder/*` | |
"""
TREE = {
    "docs/architecture.md": TABLE,
    "libformat/base/a.h": '/* Never printf(). */ struct a { int x; }; char *b = "exit(";',
    "libformat/record/a.c": '#include "libformat/base/a.h"\nstruct local { int x; };',
    "libformat/schema/a.h": "#include <sqlite3.h>",
    "recorder/ring/a.h": '#include "libformat/base/a.h"',
    "recorder/main.c": '#include "recorder/ring/a.h"\nstruct local { char y; }; puts("");',
}


def check(changes, status):
    for name, text in {**TREE, **changes}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return run(sys.executable, ROOT / "tests/layers.py", "libformat/base", "libformat/record",
               status=status).stderr


def test_a_tree_that_keeps_the_rules_passes():
    assert check({f"recorder/{i}.c": "" for i in range(35)}, 0) == ""


@pytest.mark.parametrize("changes, complaint", [
    ({"recorder/new/a.c": ""}, "recorder/new: has 0 rows"),
    ({"docs/architecture.md": TABLE + "| `recorder/` | Again | `recorder/*` | |\n"}, "has 2 rows"),
    ({"docs/architecture.md": TABLE + "| `tools/` | Gone | | |\n"}, "does not exist"),
    ({"docs/architecture.md": TABLE.replace("`,", "`, `recorder/`")}, "which is not above it"),
    ({f"recorder/{i}.c": "" for i in range(36)}, "has 37 .c and .h files"),
    ({"recorder/ring/b.c": '#include "recorder/b.h"'}, "is not above its own"),
    ({"recorder/b.c": '#include "../libformat/base/a.h"'}, "is not above its own"),
    ({"recorder/b.c": '#include "libformat/base/a.h"'}, "its row does not allow"),
    ({"recorder/b.c": "#include <gelf.h>"}, "recorder/b.c: knows elfutils"),
    ({"recorder/ring/b.c": '#include "libformat/schema/a.h"'}, "recorder/ring/b.c: knows SQLite"),
    ({"libformat/base/b.c": 'fprintf(file, "");'}, "never prints"),
    ({"libformat/base/b.c": "_exit(1);"}, "never prints, exits"),
    ({"libformat/record/b.c": '#include "libformat/schema/b.h"'}, "outside the public library"),
    ({"recorder/b.h": "struct a { int x; };"}, "struct a: is defined in"),
    ({"recorder/b.c": "static struct a {\n\tint y;\n} b;"}, "struct a: is defined in")])
def test_a_breach_fails(changes, complaint):
    assert complaint in check(changes, 1)
