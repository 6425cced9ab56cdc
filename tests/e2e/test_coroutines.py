"""A stack that ends where a coroutine begins is whole."""

import pytest

from binaries import frames, share, whole_share
from harness import profile, workload, x86_only

pytestmark = x86_only


def on(kind, call_graph):
    return profile("-e", "cpu-clock:u", "--call-graph", call_graph,
                   workload("symbols/coroutines.c", "-fno-ipa-cp"), kind)


@pytest.mark.parametrize("call_graph", ["pruned", "dwarf"])
@pytest.mark.parametrize("kind, outermost", [
    ("ucontext", {"__start_context", None}), ("null", {"first"}), ("junk", {"first"}),
    ("function", {"finish"}), ("trampoline", {"trampoline"}), ("jit", {None})])
def test_a_coroutines_stack_is_whole(kind, outermost, call_graph):
    db = on(kind, call_graph)
    assert whole_share(db) > 0.95 and "stacks" not in db.messages
    assert share(frames(db), lambda stack: stack[:2] == ["hot", "first"] and len(stack) <= 3
                 and stack[-1] in outermost) > 0.8


def test_a_chain_ends_at_the_coroutines_start():
    db = profile("-e", "cpu-clock:u", "--call-graph", "fp",
                 workload("symbols/coroutines.c", "-O0"), "ucontext")
    assert whole_share(db) > 0.8
    assert share(frames(db), lambda stack: stack[:2] == ["hot", "first"] and len(stack) == 3) > 0.8


def test_the_same_code_in_the_middle_of_a_stack_cuts_it():
    db = on("hidden", "dwarf")
    assert whole_share(db) < 0.2 and "without unwind data" in db.messages


def test_a_pointer_to_a_function_is_no_coroutines_start():
    db = on("misled", "dwarf")
    assert whole_share(db) < 0.2
    assert share(frames(db), lambda stack: stack == ["hot", "first", "misled"]) > 0.8
