"""Checks the product's folders against the table of layers in docs/architecture.md.

Run it at the top of the tree, with the folders of the public library as its arguments. It prints a
line for each breach. `make lint-layers` does so.
"""

import re
import sys
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

DOCUMENT = Path("docs/architecture.md")
PRODUCT = ("libformat", "recorder", "converter", "tools")
MAX_FILES = 36
# How each one's headers begin. Any folder may use zstd and xxHash.
LIBRARIES = {"SQLite": "sqlite3", "elfutils": r"libelf|gelf|elfutils/|dwarf\.h",
             "libiberty": "libiberty", "xz": "lzma",
             "libdeflate": "libdeflate", "zlib": r"zlib\.h", "libpfm": "perfmon/",
             "libipt": r"intel-pt\.h", "Zydis": "Zydis/", "Capstone": "capstone/",
             "PCRE2": "pcre2"}
PRINTS_OR_EXITS = re.compile(r"\b(v?[fd]?printf|f?puts|putchar|perror|_?exit|_Exit|abort|assert)\("
                             r"|\bstd(out|err)\b|(SYS|NR)_perf_event_open")
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'""", re.S)

Row = namedtuple("Row", "folder includes libraries")


def read_rows():
    """The rows of each table that is headed | Folder | Job | May include | Libraries |."""
    rows = []
    heading = r"^\| Folder \| Job \| May include \| Libraries \|\n.*\n((?:\|.*\n)*)"
    for line in "".join(re.findall(heading, DOCUMENT.read_text(), re.M)).splitlines():
        folder, *_, includes, libraries = line.strip()[1:-1].split("|")
        rows.append(Row(folder.strip(" `").rstrip("/"), re.findall("`(.*?)/?`", includes),
                        re.findall(r"\w+", libraries)))
    return rows


def covers(pattern, folder):
    """`a/*` is a and all that is under it."""
    if pattern.endswith("/*"):
        return f"{folder}/".startswith(pattern[:-1])
    return folder == pattern


def code_of(text):
    return COMMENT_OR_LITERAL.sub(" ", text)


def own_headers(text):
    """Text that is compiled in (*.inc) is data, and has no place in the order."""
    return [Path(name) for name in re.findall(r'^\s*#\s*include\s*"(.*?)"', text, re.M)
            if not name.endswith(".inc")]


def check_table(rows, sources):
    sizes = Counter(str(path.parent) for path in sources)
    listed = Counter(row.folder for row in rows)
    for folder, size in sizes.items():
        if listed[folder] != 1:
            yield f"{folder}: has {listed[folder]} rows in {DOCUMENT}, and needs one"
        if size > MAX_FILES:
            yield f"{folder}: has {size} .c and .h files, which is more than {MAX_FILES}"
    for i, row in enumerate(rows):
        if not Path(row.folder).is_dir():
            yield f"{row.folder}: has a row, but does not exist"
        for pattern in row.includes:
            if not any(covers(pattern, earlier.folder) for earlier in rows[:i]):
                yield f"{row.folder}: its row allows {pattern}, which is not above it"


def check_includes(rows, sources):
    order = [row.folder for row in rows]
    for path, text in sources.items():
        if str(path.parent) not in order:
            continue
        place = order.index(str(path.parent))
        for header in own_headers(text):
            folder = str(header.parent)
            if folder not in order[:place + 1]:
                yield f"{path}: includes {header}, whose folder is not above its own"
            elif header.parent != path.parent and not any(
                    covers(pattern, folder) for pattern in rows[place].includes):
                yield f"{path}: includes {header}, which its row does not allow"


def check_libraries(rows, sources):
    """A file also knows the libraries of the headers that it includes."""
    allowed = {row.folder: row.libraries for row in rows}
    headers = {path: set(own_headers(text)) for path, text in sources.items()}
    for name, start in LIBRARIES.items():
        found = {path for path, text in sources.items()
                 if re.search(rf"^\s*#\s*include\s*<({start})", text, re.M)}
        while more := {path for path in sources if path not in found and headers[path] & found}:
            found |= more
        for path in sorted(found):
            if name not in allowed.get(str(path.parent), [name]):
                yield f"{path}: knows {name}, which its row does not allow"


def check_public_library(folders, sources):
    for path, text in sources.items():
        if str(path.parent) not in folders:
            continue
        for match in PRINTS_OR_EXITS.finditer(code_of(text)):
            yield f"{path}: the public library never prints, exits or opens events: {match[0]}"
        for header in own_headers(text):
            if str(header.parent) not in folders:
                yield f"{path}: includes {header}, which is outside the public library"


def check_struct_names(sources):
    places = defaultdict(list)
    for path, text in sources.items():
        for name in set(re.findall(r"\b(?:struct|union)\s+(\w+)\s*\{", code_of(text))):
            places[name].append(str(path))
    for name, paths in sorted(places.items()):
        if len(paths) > 1 and any(path.endswith(".h") for path in paths):
            yield f"struct {name}: is defined in {' and '.join(paths)}"


def main():
    rows = read_rows()
    sources = {path: path.read_text() for top in PRODUCT
               for path in sorted(Path(top).rglob("*.[ch]"))}
    breaches = [*check_table(rows, sources), *check_includes(rows, sources),
                *check_libraries(rows, sources), *check_public_library(sys.argv[1:], sources),
                *check_struct_names(sources)]
    sys.exit("\n".join(breaches) or None)


if __name__ == "__main__":
    main()
