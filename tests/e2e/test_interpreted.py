"""How the converter places interpreted frames, from crafted recordings."""

import struct
from pathlib import Path

import pytest

import blocks
import craft
import specimens
from harness import convert

MARKER, ANCHOR, CUT = 2**64 - 3072, 1 << 56 | 0x7ffc0000, 0
EVALUATOR = [0x1100, 0x1200]
SITES = {"leaf": 0x1010, "eval": 0x1150, "sort": 0x1300, "start": 0x1400}
NUMBERS = {"key": 1, "main": 2, "<module>": 3, "": 4, "|": ANCHOR, "...": CUT, "lost": 9}
ROWS = b"".join(struct.pack("<III", number, 10 * number, 10 * number + 1) + b"[python]\0"
                + name.encode() + b"\0app.py\0"
                for name, number in NUMBERS.items() if 0 < number < 5)


def record(natives, head, rows=ROWS):
    data = craft.PerfData()
    data.event("cycles", craft.CALLCHAIN)
    data.mmap(1, 7, 0x1000, 0x1000, "/absent/python")
    sites = [SITES[name] for name in natives.split()]
    data.sample(2, 7, sites[0], callchain=[MARKER, *head, craft.CONTEXT_USER, *sites])
    Path("in.rec").write_bytes(blocks.join(specimens.container(
        data, blocks.attachment(100, blocks.FRAMES, "frames", rows))))
    return "in.rec"


def stack_of(db):
    """Innermost first, with a ~ for a gap."""
    native = {address - 0x1000: name for name, address in SITES.items()}
    return " ".join((name or "?" if module == "[python]" else native[address]) + " ~" * gap
                    for name, module, address, gap in db.rows(
                        "SELECT function, module, address, gap FROM stack_frames ORDER BY depth"))


def entries(text):
    return [NUMBERS[name.strip("?")] for name in text.split()] + EVALUATOR


@pytest.mark.parametrize("natives, interpreted, expected", [
    ("leaf eval sort eval start", "key | main <module> |", "leaf key sort main <module> start"),
    ("leaf eval sort", "key | main <module> |", "leaf key sort ~ main <module>"),
    ("leaf", "key | main | <module> |", "leaf ~ key ~ main ~ <module>"),
    ("eval sort eval start", "main <module> |", "sort main <module> start"),
    ("eval sort eval start", "| main <module> |", "sort main <module> start"),
    ("eval start", "? main |", "? main start"),
    ("eval start", "key main ...", "key main ~ start"),
    ("leaf eval start", "key lost |", "leaf eval start"),
    ("eval", "|", "eval")])
def test_runs_take_the_places_of_the_evaluator(natives, interpreted, expected):
    assert stack_of(convert(record(natives, entries(interpreted)))) == expected


@pytest.mark.parametrize("head, rows", [([], ROWS), ([1], ROWS), (EVALUATOR, ROWS),
                                        (entries("key |"), ROWS[:20]), (entries("key |"), b"")])
def test_what_is_malformed_leaves_the_native_stack(head, rows):
    assert stack_of(convert(record("leaf eval start", head, rows))) == "leaf eval start"


def test_a_frame_has_its_file_and_lines():
    path = record("eval start", entries("key |"))
    assert convert(path).rows("SELECT function, module, file, line FROM samples") == [
        ("key", "[python]", "app.py", 11)]
    assert convert(path).rows("SELECT address, size FROM functions WHERE name = 'key'") == [(10, 0)]
    assert convert(path, "--no-lines").column("SELECT line FROM samples") == [None]
    assert stack_of(convert(path, "--raw-chains")) == "eval start"
