"""Functions that share their code, since a linker or a compiler found it to be the same."""

from collections import Counter
from pathlib import Path

import pytest

from binaries import names, sample_at, symbols
from harness import convert, need, profile, run, workload

FOLDED = "symbols/folded.c"
BOTH = "apples or pears"


def folding(linker):
    need(f"ld.{linker}")
    return ["-ffunction-sections", "-fno-ipa-icf", f"-fuse-ld={linker}", "-Wl,--icf=all"]


def hottest(program, argument):
    db = profile("-e", "cpu-clock:u", program, argument)
    return Counter(db.rows("SELECT function, line FROM samples")).most_common(1)[0][0]


@pytest.mark.parametrize("linker, flags", [("gold", "-gdwarf-4"), ("lld", "-g"), ("mold", "-g")])
def test_the_callers_dwarf_tells_which_ran(linker, flags):
    program = workload(FOLDED, flags, *folding(linker))
    assert symbols(program)["apples"] == symbols(program)["pears"]
    for argument, expected in (("apples", "apples"), ("pears", "pears"), ("pointer", BOTH)):
        assert hottest(program, argument) == (expected, None)


def test_the_callers_stub_tells_which_ran():
    library = workload(FOLDED, "-g0", "-shared", "-fPIC", *folding("gold"))
    program = workload(FOLDED, "-g0", "-DONLY_MAIN", str(library))
    assert [hottest(program, name)[0] for name in ("apples", "pears")] == ["apples", "pears"]


def test_without_a_caller_the_name_lists_them():
    program = workload(FOLDED, *folding("gold"))
    db = sample_at(program, [symbols(program)["pears"][0]])
    assert db.rows("SELECT name, linkage_name, ambiguous FROM functions") == [(BOTH, BOTH, 1)]


def test_the_compiler_folds_local_functions():
    program = workload(FOLDED, "-DLINKAGE=static", "-fipa-icf", "-fmerge-all-constants", "-flto")
    places = symbols(program)
    expected = BOTH if places["apples"] == places["pears"] else "pears"
    assert names(sample_at(program, [places["pears"][0]])) == [expected]


def test_an_alias_is_no_doubt():
    program = workload(FOLDED)
    db = sample_at(program, [symbols(program)["one_name"][0]])
    assert names(db) == ["other_name"] and names(db, "line") != [None]


def test_a_long_list_is_cut_short():
    Path("many.cc").write_text("".join(f"namespace n{i} {{ int f(int x) {{ return x * 77; }} }}\n"
                                       for i in range(9)) + "int main() {}")
    run("g++", "-O1", *folding("gold"), "many.cc", "-o", "app")
    app = Path("app").resolve()
    assert names(sample_at(app, [symbols(app)["_ZN2n81fEi"][0]])) == [
        "n0::f or n1::f or n2::f or n3::f or n4::f or others"]


def test_symbols_that_come_later_tell_which_ran_too():
    program = workload(FOLDED, *folding("gold"))
    run("strip", program, "-o", "app")
    profile("-e", "cpu-clock:u", "./app", "pears")
    db = convert("perf.rec", "--append", "--debug-dir", program.parent)
    assert Counter(names(db)).most_common(1)[0][0] == "pears"
