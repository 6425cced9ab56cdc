"""Programs as the toolchains of other languages leave them."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from binaries import REAL_ENVIRONMENT, frames, holds, sample_at, share, symbols
from binaries import whole_share
from harness import BUILD, REC, RECFILE, WORKLOADS, convert, need, need_recording, profile, run
from harness import workload, x86_only
from test_layouts import without_section_headers
from test_symbols import INLINE_CHAIN, INLINED, chains_in_outer

EVENT = ["-e", "cpu-clock:u"]
FRAME = "f.function, f.file, f.line, f.inlined"


def from_conda(path):
    if not (BUILD / "toolchains" / path).exists():
        pytest.skip("`make toolchains` has not been run")
    return BUILD / "toolchains" / path


def source(name):
    return shutil.copy(WORKLOADS / "symbols" / name, ".")


@pytest.mark.slow
@pytest.mark.parametrize("version, flags", [
    ("system", []), ("system", ["-buildmode=pie", "c.go"]),
    ("conda", ["-buildmode=pie", "-ldflags=-extldflags=-fuse-ld=lld", "c.go"])], ids=str)
def test_gos_own_table_gives_what_its_dwarf_does(version, flags):
    go = "go" if version == "system" else from_conda("bin/go")
    need(go, *["ld.lld"][:version == "conda"])
    Path("c.go").write_text('package main\nimport "C"\n')
    run(go, "build", "-o", "full", *flags, source("hot.go"),
        env=REAL_ENVIRONMENT | {"CGO_ENABLED": "1", "CC": "gcc"})
    full, stripped = Path("full").resolve(), Path("stripped").resolve()
    run("strip", full, "-o", stripped)
    places = symbols(full)
    addresses = [address for name in ("main.hot", "runtime.mallocgc", "runtime.schedule")
                 for address in range(places[name][0], sum(places[name]), 3)]
    expected = frames(sample_at(full, addresses), FRAME)
    hot = str(Path("hot.go").resolve())
    assert [("main.step", hot, 7, 1), ("main.hot", hot, 13, 0)] in expected
    for path in (stripped, without_section_headers(stripped)):
        db = sample_at(full, addresses, path=path, identify=False)
        assert frames(db, FRAME) == expected
        assert db.value("SELECT file FROM functions WHERE name = 'main.hot'") == hot


@pytest.mark.slow
def test_d_on_a_fiber():
    need("gdc")
    run("gdc", "-O1", "-g", source("shop.d"), "-o", "shop")
    db = profile(*EVENT, "./shop")
    assert share(frames(db), lambda stack: stack[:2] == ["shop.fold!(int).fold",
                                                         "shop.Basket.total"]) > 0.8
    assert whole_share(db) > 0.95


@pytest.mark.slow
def test_ocaml():
    need("ocamlopt")
    run("ocamlopt", "-g", source("basket.ml"), "-o", "basket")
    db = profile(*EVENT, "./basket")
    assert share(frames(db), lambda stack: holds(stack, "Basket.+!", "Stdlib.List.fold_left",
                                                 "caml_main")) > 0.7


@x86_only
@pytest.mark.slow
@pytest.mark.parametrize("call_graph", ["pruned", "dwarf", "fp"])
def test_erlangs_stacks_are_whole(call_graph):
    need("erl", "erlc")
    need_recording()
    run("erlc", source("fib.erl"))
    pid = run(REC, *EVENT, "--call-graph", call_graph, "erl", "+JPperf", "true", "+sbwt", "none",
              "-noshell", "-s", "fib", "main").stdout.split()[0]
    os.remove(f"/tmp/jit-{pid}.dump"), os.remove(f"/tmp/perf-{pid}.map")
    db = convert("perf.rec")
    found = Counter(db.column("SELECT status FROM samples s JOIN stacks ON stacks.id = stack_id"
                              " WHERE function = 'fib:fib/1'"))
    assert set(found) <= {"complete", "gap"} and found.total() > 50
    assert "[jit]" not in db.messages


@pytest.fixture
def newer_elfutils(monkeypatch):
    libraries = [str(from_conda(f"lib/{name}")) for name in ("libelf.so.1", "libdw.so.1")]
    return lambda: monkeypatch.setenv("LD_PRELOAD", " ".join(libraries))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu"])
def test_compressed_dwarf_with_a_newer_elfutils(method, newer_elfutils):
    program = workload(INLINED, f"-gz={method}")
    newer_elfutils()
    db, chains = chains_in_outer(program)
    assert INLINE_CHAIN in chains and "ld.so" not in db.messages


def test_a_dwarf_package_is_packed(newer_elfutils):
    need("dwp")
    Path("first.c").write_text("int first(void) { return 1; }")
    run("gcc", "-O2", "-gsplit-dwarf", "-gdwarf-4", "first.c", WORKLOADS / INLINED, "-o", "app")
    run("dwp", "-e", "app")
    run("sh", "-c", "rm *.dwo")
    newer_elfutils()
    chains_in_outer(Path("app").resolve())
    run(RECFILE, "pack", "perf.data", "-o", "packed.rec")
    os.remove("app.dwp")
    assert INLINE_CHAIN in frames(convert("packed.rec"), FRAME)
