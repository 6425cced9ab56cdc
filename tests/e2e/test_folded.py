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


@pytest.mark.parametrize("prefix", ["", "_"])
def test_the_compiler_folds_local_functions(prefix):
    program = workload(FOLDED, "-O2", "-DLINKAGE=static", f"-Dapples={prefix}a",
                       f"-Dpears={prefix}p")
    assert names(sample_at(program, [symbols(program)[f"{prefix}p"][0]])) == [
        f"{prefix}a or {prefix}p"]


def test_overloads_read_alike_but_are_folded_too():
    Path("app.cc").write_text("""#include <time.h>
        volatile long sink;
        static inline void apples() { for (int i = 0; i < 2000000; i++) sink += i; }
        static inline void pears() { for (int i = 0; i < 2000000; i++) sink += i; }
        __attribute__((noinline)) void visit(int *) { apples(); }
        __attribute__((noinline)) void visit(char *) { pears(); }
        int main(int count, char **) {
            while (clock() < CLOCKS_PER_SEC / 10) count > 1 ? visit(&count) : visit((char *)0);
        }""")
    run("g++", "-O1", "-g", *folding("lld"), "app.cc", "-o", "app")
    for arguments, expected in (([], "_Z5visitPc"), (["int"], "_Z5visitPi")):
        db = profile("-e", "cpu-clock:u", "./app", *arguments)
        assert db.rows("SELECT name, linkage_name, line FROM samples JOIN functions f ON f.id ="
                       " function_id GROUP BY 1, 2, 3 ORDER BY count(*) DESC LIMIT 1") == [
            ("visit", expected, None)]


def test_namesakes_have_no_file_but_a_constructors_variants_have():
    for name in "ab":
        Path(f"{name}.cc").write_text("static int twin(int x) { return x * 77; }\n"
                                      f"int {name}(int x) {{ return twin(x); }}")
    Path("main.cc").write_text("struct S { S(); int x; }; S::S() : x(7) {} int main() {}")
    run("g++", "-g", *folding("lld"), "a.cc", "b.cc", "main.cc", "-o", "app")
    app = Path("app").resolve()
    db = sample_at(app, [symbols(app)[name][0] for name in ("_ZL4twini", "_ZN1SC2Ev")])
    assert db.rows("SELECT function, line FROM samples") == [("twin", None), ("S::S", 1)]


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
