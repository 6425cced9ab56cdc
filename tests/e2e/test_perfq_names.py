"""Naming a function to perfq: namesakes, and what it suggests for a name that matches nothing."""

import re
from pathlib import Path

import pytest

from harness import convert
from reports import ask, change, perfq, rename, usual
from stacks import Stacks

EITHER_WAY = pytest.mark.parametrize("way", [[], ["--cpu", "0-99"]], ids=["stored", "summed"])


@pytest.fixture(autouse=True)
def database(private_folder):
    return convert(usual())


def overload(**linkage_names):
    for function, linkage_name in linkage_names.items():
        change("UPDATE functions SET name = 'add', linkage_name = ? WHERE name = ?", linkage_name,
               function)


@EITHER_WAY
def test_each_row_says_which_overload_it_is_of(way):
    overload(work="_Z3addi", work_as="_Z3addd")
    assert ask("caller callee callee_label period", "callers", "add", *way) == [
        ("descend", "add", "_Z3addi", 400), ("main", "add", "_Z3addd", 300),
        ("main", "add", "_Z3addi", 200), ("add", "add", "_Z3addi", 50)]
    assert ask("callee caller_label", "callees", "add", *way) == [("add", "_Z3addd")]
    result = perfq("callers", "add", *way)
    assert [line.split()[-1] for line in result.stdout.splitlines()[1:4]] == [
        "calls", "_Z3addi", "_Z3addd"]
    assert "2 functions match; name one to pick it: '_Z3addi', '_Z3addd'" in result.stderr


@pytest.mark.parametrize("linkage_names", [
    ("_Z3addi", "_Z3addd"), ("add", "add"), ("add", "_Z3addd"), (None, None)])
def test_a_label_picks_one_function(linkage_names):
    overload(work=linkage_names[0], work_as=linkage_names[1])
    first, second = ask("callee_label", "callers", "add")[:2]
    assert ask("period", "callers", first) == [400, 200, 50]
    assert ask("period percent", "callers", second) == [(300, pytest.approx(100 * 300 / 350))]
    assert ask("event_period", "top", "-n", 1, "--under", second) == [350]
    assert "match" not in perfq("callers", first).stderr


def test_a_shortened_linkage_name_can_be_pasted_back():
    overload(work="_Z3addRKSt6vectorIiE", work_as="_Z3addd")
    assert ask("period", "callers", "_Z3add..IiE") == [400, 200, 50]


def test_instances_share_their_lines():
    """One sample has both on its stack, and counts once."""
    overload(work="_Z3addIiEvv", work_as="_Z3addIdEvv")
    change("UPDATE frame_rows SET line = 2")
    assert ask("function function_id line self_period total_period", "lines", "add") == [
        ("add", None, 2, 950, 950)]
    assert ask("self_period total_period", "lines", "_Z3addIdEvv") == [(300, 350)]


@pytest.mark.parametrize("wanted, names, suggestion", [
    ("add", ["do_user_addr_fault", "list_add", "shop::Index::add"],
     "the nearest is 'shop::Index::add'; '..add..' stands for every name that holds it"),
    ("add", ["do_user_addr_fault", "padd", "__list_add_valid"], "nearest is '__list_add_valid';"),
    ("go", ["malloc", "do", "<r::A as r::S>::go"], "the nearest is '<r::A as r::S>::go';"),
    ("fib", ["fit", "fib_lookup", "JS:*fib n.js:1"], "the nearest is 'JS:*fib n.js:1';"),
    ("crunch", ["run<crunch>", "shop::crunch<long>"], "are 'shop::crunch<long>', 'run<crunch>';"),
    ("f(int)", ["printf", "fint", "f"], "the nearest is 'f'\n"),
    ("A::operator()(int) const", ["A::operator+", "A::operator()"], "is 'A::operator()'\n")])
def test_whole_words_are_suggested_first(wanted, names, suggestion):
    for function, name in zip(["work", "descend", "work_as"], names):
        rename(function, name)
    assert suggestion in perfq("callers", wanted, status=1).stderr


def test_suggestions_that_do_not_fit_in_a_message_are_left_out_whole():
    names = [f"add_{letter * 150}" for letter in "wxyz"]
    for function, name in zip(["work", "descend", "work_as", "main"], names):
        rename(function, name)
    message = perfq("callers", "add", status=1).stderr
    shown = message.split("; ")[1].removeprefix("the nearest are ").replace("'", "").split(", ")
    assert len(shown) == 2 and set(shown) < set(names)
    assert message.endswith("'..add..' stands for every name that holds it\n")


def write_namesakes(path, shift=0):
    """An edit has moved the functions of b.py by `shift` lines, and made them twice as slow."""
    with Stacks(path) as db:
        for count, stack in enumerate(["a.py:<lambda>:10", "a.py:<lambda>:20", "a.py:Box.part:30",
                                       f"b.py:main:{10 + shift}"], 1):
            db.sample(f"a.py:main:1;{stack}", range(count), event="cycles",
                      period=2 if shift and count > 3 else 1)


def test_interpreted_namesakes_go_by_their_file():
    write_namesakes("py.db")
    Path("py.db").replace("perf.db")
    assert ask("function defined_at self_period", "top", "--cpu", 0) == [
        ("main", "b.py", 4), ("Box.part", None, 3), ("<lambda>", "a.py:20", 2),
        ("<lambda>", "a.py:10", 1), ("main", "a.py", 0)]
    assert ask("caller defined_at callee_label", "callers", "<lambda>", "--cpu", 0) == [
        ("main", "a.py", "<lambda> (a.py:20)"), ("main", "a.py", "<lambda> (a.py:10)")]
    assert perfq("export", "--to", "folded", "--under", "<lambda> (..:20)").stdout == (
        "main (a.py);<lambda> (a.py:20) 2\n")


@pytest.mark.parametrize("folder", ["", "/new/"])
def test_interpreted_namesakes_are_paired_by_their_file(folder):
    write_namesakes("before.db")
    write_namesakes("after.db", shift=50)
    change("UPDATE functions SET file = ? || file", folder, path="after.db")
    sides = ["before.db", "after.db", "--cpu", 0]
    assert set(ask("function defined_at before_self_period after_self_period", "diff", *sides)) == {
        ("main", "b.py", 4, 8), ("main", "a.py", 0, 0), ("Box.part", None, 3, 3),
        ("<lambda>", "a.py:10", 1, 1), ("<lambda>", "a.py:20", 2, 2)}
    picture = perfq("flame", "--diff", *sides, "--to", "svg", "-o", "-").stdout
    assert re.search(r"<title>main \(b.py\)\D+4\D+8\D", picture)
