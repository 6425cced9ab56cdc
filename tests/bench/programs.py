"""Debian's own programs at work. Each function gives a command that runs for about that long."""

import random
from pathlib import Path

from frame import scaled
from harness import need, run


def sqlite3(seconds):
    return ["/usr/bin/sqlite3", ":memory:",
            "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
            f" WHERE i < {scaled(600_000 * seconds)}) SELECT i, hex(randomblob(16)) h FROM n;"
            " CREATE INDEX x ON t(h); SELECT count(DISTINCT substr(h, 1, 5)) FROM t"]


def python3(seconds):
    return ["/usr/bin/python3", "-c",
            "import ast, json, re\ntext = open(ast.__file__).read()\n"
            f"for _ in range({scaled(20 * seconds)}):\n"
            "    tree = ast.parse(text)\n    compile(tree, 'ast', 'exec')\n"
            "    json.loads(json.dumps(sorted(re.findall(r'\\w+', ast.dump(tree)))))"]


def gxx(seconds):
    source = Path(f"maps-{seconds}.cc")
    source.write_text("#include <map>\n#include <vector>\n" + "".join(
        f"enum class Key{i} {{}};\n"
        f"void add{i}(std::map<Key{i}, std::vector<Key{i}>> &m, Key{i} k)"
        " { auto copy = m; copy[k].push_back(k); m.erase(k); m = copy; }\n"
        for i in range(scaled(5 * seconds))))
    return ["/usr/bin/g++", "-O2", "-S", source, "-o", "-"]


def gold(links):
    """A large C++ program with packaged debug information. It links 15 times a second."""
    need("ld.gold", "g++")
    archive = run("g++", "-print-file-name=libstdc++.a").stdout.strip()
    link = f"ld.gold -r --whole-archive {archive} -o linked.o"
    return ["sh", "-ec", f"for i in $(seq {scaled(links)}); do {link}; done"]


def perl(seconds):
    return ["/usr/bin/perl", "-e",
            f"for my $round (1 .. {scaled(60 * seconds)}) {{ my %seen;"
            " $seen{sprintf('%x', $_ * 2654435761) =~ s/[a-f]+/-/gr}++ for 1 .. 10000;"
            " print scalar(split /-/, join ',', sort { length $a <=> length $b } keys %seen) }"]


def machine_code(size):
    """Something to compress: the start of the C++ compiler."""
    path = Path(f"code-{size}")
    with open(run("/usr/bin/g++", "-print-prog-name=cc1plus").stdout.strip(), "rb") as compiler:
        path.write_bytes(compiler.read(size))
    return path


def zstd(seconds):
    return ["/usr/bin/zstd", "-15", "-qc", machine_code(scaled(4_000_000 * seconds))]


def xz(seconds):
    return ["/usr/bin/xz", "-c", machine_code(scaled(2_500_000 * seconds))]


def sort(seconds):
    path, rng = Path(f"lines-{seconds}"), random.Random(1)
    path.write_text("".join(f"{rng.getrandbits(32):x} {rng.random()}\n"
                            for _ in range(scaled(1_000_000 * seconds))))
    return ["/usr/bin/sort", "-k2,2n", path]


ALL = {"sqlite3": sqlite3, "python3": python3, "g++": gxx, "perl": perl, "zstd": zstd, "xz": xz,
       "sort": sort}
