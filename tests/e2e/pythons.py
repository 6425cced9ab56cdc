"""Real interpreters, and the stacks that their recordings have."""

import ast
import functools
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

import binaries
import pytest
from harness import BUILD, WORKLOADS

APP = WORKLOADS / "python/app.py"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]
Frame = namedtuple("Frame", "name module file line gap")


def python(version):
    """One of conda-forge's, or Debian's, which is stripped."""
    path = Path("/usr" if version == "debian" else BUILD / "pythons" / version) / "bin/python3"
    if not path.exists():
        pytest.skip("`make toolchains` has not been run")
    return path


def stacks(db, where="1"):
    """How many samples have each stack, which is a tuple of frames, outermost first."""
    frames = defaultdict(list)
    for stack, *frame in db.rows("SELECT stack_id, function, module, file, line, gap"
                                 " FROM stack_frames WHERE NOT inlined ORDER BY 1, depth DESC"):
        frames[stack].append(Frame(*frame))
    found = Counter()
    for stack, count in db.rows(f"SELECT stack_id, count(*) FROM samples WHERE {where} GROUP BY 1"):
        found[tuple(frames[stack])] += count
    return found


def names(stack):
    """Of its Python frames, without what qualifies them."""
    return [(frame.name or "?").rpartition(".")[2] for frame in stack if frame.module == "[python]"]


def natives_between(stack, caller, callee):
    own = [frame.name or "" for frame in stack]
    return own[own.index(caller) + 1:own.index(callee)]


def within(found, name):
    return Counter({stack: count for stack, count in found.items() if name in names(stack)})


def share(found, condition):
    return binaries.share(found.elements(), functools.cache(condition))


@functools.cache
def functions_of_app():
    return {node.name: node for node in ast.walk(ast.parse(APP.read_text()))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}


def is_true_to_app(stack):
    """Whether it begins where the program does, and each line is one that leads to the next."""
    own = [frame for frame in stack if frame.module == "[python]"]
    lines, functions = APP.read_text().splitlines(), functions_of_app()
    if not own or names(own)[0] not in ("<module>", "_bootstrap"):
        return False
    for frame, name, callee in zip(own, names(own), [*names(own)[1:], None]):
        if name not in functions or not frame.file.endswith("app.py") or frame.line is None:
            continue
        if not functions[name].lineno <= frame.line <= functions[name].end_lineno:
            return False
        if callee in functions and callee.replace("__init__", "Größe") not in lines[frame.line - 1]:
            return False
    return True
