"""Runs `perfq export`, finds the real viewers, and reads the two formats that are streamed."""

import json
import re
from collections import Counter, defaultdict, namedtuple
from decimal import Decimal
from pathlib import Path

import pytest

from harness import BUILD, PERFQ, run

HEADING = re.compile(rb"([^\s#].*?) +(-?\d+)/(-?\d+) +(?:\[(\d+)\] +)?(\d+\.\d{6}): +(\d+) (\S+): ")
FRAME = re.compile(rb"\t *([0-9a-f]+) (.+?)(?:\+0x([0-9a-f]+))? \(([^ ()]+)\)")

Record = namedtuple("Record", "comm pid tid cpu time period event frames")
Frame = namedtuple("Frame", "address name offset module")


def export(to, *arguments):
    run(PERFQ, "export", "--to", to, "-o", f"{to}.out", *arguments)
    return Path(f"{to}.out").resolve()


def viewer(path):
    found = BUILD / "viewers/node_modules" / path
    if not found.exists():
        pytest.skip(f"{path} is not installed: run `make viewers`")
    return found


def unescape(name):
    return re.sub(rb"\\x(..)", lambda match: bytes.fromhex(match[1].decode()), name).decode()


def script_records(text):
    """Every line must have its form. The fields stay text."""
    def fields(pattern, line):
        return [field and unescape(field) for field in pattern.fullmatch(line).groups()]

    *records, rest = text.split(b"\n\n")
    assert not rest
    return [Record(*fields(HEADING, heading), [Frame(*fields(FRAME, line)) for line in frames])
            for heading, *frames in (record.splitlines() for record in records)]


def read_script(path):
    weights = Counter()
    for record in script_records(path.read_bytes()):
        weights[tuple(frame.name for frame in reversed(record.frames))] += int(record.period)
    return weights


def chrome_tracks(path):
    """{(process name, thread name, tid): events}. Each gains `path`, the names from the outermost
    that it lies in down to its own. Events must nest, and an outer one must come first."""
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    names = {(event["name"], event["pid"], event["tid"]): event["args"].get("name")
             for event in events if event["ph"] == "M"}
    tracks, stacks = defaultdict(list), defaultdict(list)
    for event in events:
        if event["ph"] == "M":
            continue
        pid, tid = event["pid"], event["tid"]
        track = tracks[names["process_name", pid, 0], names["thread_name", pid, tid], tid]
        assert event["ts"] >= (track[-1]["ts"] if track else 0)
        track.append(event)
        stack = stacks[tid]
        while stack and stack[-1]["ts"] + stack[-1]["dur"] <= event["ts"]:
            stack.pop()
        event["path"] = (stack[-1]["path"] if stack else ()) + (event["name"],)
        if event["ph"] == "X":
            assert not stack or event["ts"] + event["dur"] <= stack[-1]["ts"] + stack[-1]["dur"]
            stack.append(event)
    return dict(tracks)


def read_chrome(path, with_waits=False):
    """The weights of the samples, or of the waits if there are none."""
    samples, waits = Counter(), Counter()
    for event in sum(chrome_tracks(path).values(), []):
        args = event["args"]
        if event["cat"] == "wait":
            waits[tuple(args.get("stack", f"[{event['name']}]").split(";"))] += 1000 * event["dur"]
        elif event["ph"] == "I":
            samples[tuple(args["stack"].split(";"))] += args["period"]
        else:
            samples[event["path"]] += args["period"]
            samples[event["path"][:-1]] -= args["period"]
    return samples + waits if with_waits or not samples else +samples
