"""Names, lines and inlined frames, at chosen addresses of programs built in many ways."""

import os
import re
from pathlib import Path

import pytest

import binaries
import craft
from binaries import copy, frames, instructions, names, problem_kinds, sample_at, status, symbols
from harness import PERF2SQL, RECFILE, WORKLOADS, Database, convert, need, run, workload, x86_only

INLINED = "symbols/inlined.c"
SOURCE = WORKLOADS / INLINED
LINE = {match[1]: number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
        if (match := re.search(r"line: (\w+)", text))}
INLINE_CHAIN = [(name, str(SOURCE), LINE[name], name != "outer")
                for name in ("inner", "middle", "outer")]
FRAME = "f.function, f.file, f.line, f.inlined"


def chains_in_outer(program, *options, **fields):
    db = sample_at(program, instructions(program)["outer"], *options, **fields)
    return db, frames(db, FRAME)


def build_here(*flags, compiler="gcc"):
    need(compiler)
    run(compiler, "-O2", "-g", "-c", SOURCE, "-o", "app.o", *flags)
    run(compiler, "app.o", "-o", "app")
    return Path("app").resolve()


def split_debug_file(program, *flags):
    """A stripped copy of the program, and its debug file, which is out of the way."""
    stripped, debug = copy(program, "bin/app"), Path("away/app.debug").resolve()
    debug.parent.mkdir()
    run("objcopy", "--only-keep-debug", *flags, program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", stripped)
    return stripped, debug


@pytest.mark.parametrize("flags", [
    *(f"-fuse-ld={linker} {kind}" for linker in ("bfd", "gold", "lld", "mold")
      for kind in ("-pie", "-no-pie")),
    "-static", "-no-pie -Wl,-z,separate-code", "-Wl,-z,noseparate-code",
    "-shared -fPIC -Wl,-Ttext-segment=0x30000000", "-gdwarf-4", "-gz", "-flto",
])
@pytest.mark.slow
def test_names_addresses_and_lines_agree_with_the_build(flags):
    if linker := re.search(r"-fuse-ld=(\w+)", flags):
        need(f"ld.{linker[1]}")
    program = workload(INLINED, *flags.split())
    db, chains = chains_in_outer(program)
    assert INLINE_CHAIN in chains
    assert set(names(db, "symbol")) == {"outer"}
    assert [stack[0] for stack in frames(db, "f.address")] == instructions(program)["outer"]
    assert db.rows("SELECT address, size, file FROM functions WHERE name = 'outer'") == [
        (*symbols(program)["outer"], str(SOURCE))]
    assert status(db, program.name) == "ok"


@pytest.mark.parametrize("compiler, arch", [
    ("clang", os.uname().machine), ("i686-linux-gnu-gcc", "x86_64"),
    ("aarch64-linux-gnu-gcc", "aarch64"), ("s390x-linux-gnu-gcc", "s390x")])
def test_other_compilers_and_architectures(compiler, arch):
    program = workload(INLINED, compiler=compiler)
    start, size = symbols(program)["outer"]
    db = sample_at(program, range(start, start + size), data=craft.PerfData(arch=arch))
    assert INLINE_CHAIN in frames(db, FRAME)


def test_a_caller_has_its_return_address_but_the_line_of_the_call():
    program = workload(INLINED)
    listing = run("objdump", "-d", program).stdout
    returns_to = int(re.search(r"\t(?:call|bl)\s+\w+ <outer>\n *(\w+):", listing)[1], 16)
    data = craft.PerfData()
    data.event("cycles", craft.CALLCHAIN)
    binaries.map_program(data, program)
    chain = [binaries.LOAD_ADDRESS + address
             for address in (symbols(program)["outer"][0], returns_to)]
    data.sample(5, binaries.PID, chain[0], callchain=[craft.CONTEXT_USER, *chain])
    data.write("perf.data")
    (stack,) = frames(convert("perf.data"), "f.function, f.address, f.line")
    assert stack[-1] == ("main", returns_to, LINE["main"])


def test_inlined_copies_share_their_functions_row():
    program = workload(INLINED)
    code = instructions(program)
    db = sample_at(program, code["outer"] + code["both"])
    assert set(db.column("SELECT symbol FROM samples WHERE function = 'both'")) == {"outer", "both"}
    assert db.rows("SELECT address, size FROM functions WHERE name = 'both'") == [
        symbols(program)["both"]]
    assert db.rows("SELECT address, size FROM functions WHERE name = 'inner'") == [(None, None)]


def test_inlines_and_lines_can_be_left_out():
    program = workload(INLINED)
    _, chains = chains_in_outer(program, "--no-inline")
    assert [INLINE_CHAIN[-1]] in chains and {len(chain) for chain in chains} == {1}
    assert LINE["inner"] not in {chain[0][2] for chain in chains}
    _, chains = chains_in_outer(program, "--no-lines")
    assert [(name, None, None, inlined) for name, _, _, inlined in INLINE_CHAIN] in chains


def test_every_instruction_of_a_cpp_program_agrees_with_addr2line():
    program = workload("symbols/names.cpp", compiler="g++")
    sized = [range(start, start + size) for start, size in symbols(program).values()]
    addresses = [address for code in instructions(program).values() for address in code
                 if any(address in function for function in sized)]
    db = sample_at(program, addresses)
    printed = run("addr2line", "-aie", program, input="\n".join(map(hex, addresses))).stdout
    expected = [[int(line) or None for line in re.findall(r":(\d+|\?)", block.replace("?", "0"))]
                for block in printed.split("0x")[1:]]
    assert len(addresses) > 1000
    assert frames(db, "f.line") == expected

    functions = db.rows("SELECT name, linkage_name FROM functions")
    assert ("shop::price", "_ZN4shop5priceEi") in functions
    assert [name for name, _ in functions].count("shop::price") >= 2
    assert {"shop::Basket<int>::order", "shop::(anonymous namespace)::scramble"} <= set(
        dict(functions))
    assert not [name for name, _ in functions if name is None or name.startswith("_Z")]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gz"), ("gcc", "-fuse-ld=gold"), ("clang", "-fuse-ld=lld")])
def test_discarded_code_lends_no_lines_to_live_code(compiler, flags):
    need(compiler, *re.findall("ld=(.*)", flags.replace("ld=", "ld=ld.")))
    body = "sink *= 3;\n" * 2000
    Path("app.c").write_text("volatile int sink;\nint main(void) { return sink + sink * sink; }\n"
                             f"void unused(void) {{\n{body}}}\n")
    run(compiler, "-g", flags, "-ffunction-sections", "-Wl,--gc-sections", "app.c", "-o", "app")
    program = Path("app").resolve()
    db = sample_at(program, instructions(program)["main"])
    assert set(db.rows("SELECT function, line FROM samples")) == {("main", 2)}


def test_each_unit_keeps_its_lines_beside_much_discarded_code():
    units, body = range(6), "sink *= 3;\n" * 3000
    for unit in units:
        Path(f"{unit}.c").write_text("extern volatile int sink;\n" + "\n" * unit +
                                     f"int f{unit}(void) {{ return sink; }}\n"
                                     f"void unused{unit}(void) {{\n{body}}}\n")
    calls = "".join(f"int f{unit}(void); f{unit}();" for unit in units)
    Path("main.c").write_text(f"volatile int sink; int main(void) {{ {calls} }}")
    run("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", *Path().glob("*.c"), "-o", "app")
    program = Path("app").resolve()
    addresses = [symbols(program)[f"f{unit}"][0] for unit in units]
    for jobs in "-j1", "-j4":
        assert frames(sample_at(program, addresses, jobs), "f.function, f.file, f.line") == [
            [(f"f{unit}", str(Path(f"{unit}.c").resolve()), 2 + unit)] for unit in units]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4 -gz=zlib-gnu"), ("gcc", "-gsplit-dwarf"),
    ("clang", "-gdwarf-5")])
def test_large_units_give_the_same_whichever_thread_reads_them(compiler, flags):
    need(compiler)
    units, functions = range(3), range(200)
    for unit in units:
        Path(f"{unit}.c").write_text(
            "extern volatile int sink;\n"
            "static inline __attribute__((always_inline)) void add(int n) { sink += n; }\n" +
            "".join(f"void f{unit}_{i}(void) {{ {f'add({3 * i + unit + 2}); ' * 20} }}\n"
                    for i in functions))
    Path("main.c").write_text("volatile int sink; int main(void) { return 0; }")
    run(compiler, "-O1", "-g", *flags.split(), *Path().glob("*.c"), "-o", "app")
    program = Path("app").resolve()
    places, code = [(unit, i) for i in functions for unit in units], instructions(program)
    addresses = [code[f"f{unit}_{i}"][4] for unit, i in places]
    for jobs in "-j1", "-j4":
        assert frames(sample_at(program, addresses, jobs), "f.function, f.line") == [
            [("add", 2), (f"f{unit}_{i}", 3 + i)] for unit, i in places]


@x86_only
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-2"), ("gcc", "-gdwarf-5 -ffunction-sections"),
    ("gcc", "-gno-as-loc-support"), ("clang", "-gdwarf-5"), ("clang", "-gdwarf-4 -gdwarf64")])
def test_every_instruction_has_the_line_that_addr2line_finds(compiler, flags):
    need(compiler, "addr2line")
    steps = "".join(f"#line {1 + step * 7919 % 100_000} \"/src/{step % 3}.c\"\n"
                    f"if (sink) {{ {'sink *= 3;' * (step % 40)} }}\n" for step in range(50))
    Path("app.c").write_text(f"volatile int sink;\nvoid work(void) {{\n{steps}}}\n"
                             "int main(void) { work(); return sink; }\n")
    run(compiler, "-g", "-O1", *flags.split(), "app.c", "-o", "app")
    program = Path("app").resolve()
    addresses = [*instructions(program)["work"], *instructions(program)["main"]]
    theirs = run("addr2line", "-e", program, *map(hex, addresses)).stdout
    places = [(file, int(line)) if line.strip("0?") else (None, None)
              for file, line in re.findall(r"^(.*):([\d?]+)", theirs, re.M)]
    assert len(set(places)) > 50
    assert sample_at(program, addresses).rows(
        "SELECT file, line FROM samples ORDER BY id") == places


@x86_only
def test_units_can_share_a_line_program_of_a_later_version():
    """Each byte of main is a unit of DWARF 4. Their one program gives 500,000 bytes a line each."""
    units = "".join(f".long 32; .short 4; .long 0; .byte 8, 1; .long 0; .quad main + {at},"
                    f' main + {at + 1}; .asciz "x.c"\n' for at in range(300))
    Path("app.s").write_text(f"""
        .globl main; .type main, @function; main: .fill 300, 1, 0xc3; .size main, 300
        .section .debug_abbrev; .byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 1, 3, 8, 0, 0, 0
        .section .debug_info; {units}
        .section .debug_line; .long 3f - 1f; 1: .short 5; .byte 8, 0; .long 2f - 1f; 1:
        .byte 1, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1
        .byte 1, 1, 8, 1; .asciz "/src"; .byte 2, 1, 8, 2, 11, 1; .asciz "x.c"; .byte 0
        2: .byte 4, 0, 0, 9, 2; .quad main; .byte 1; .fill 500000, 1, 33; .byte 0, 1, 1; 3:
        """)
    run("gcc", "app.s", "-o", "app")
    program = Path("app").resolve()
    start = symbols(program)["main"][0]
    data = binaries.craft_samples(program, range(start, start + 300))
    run("prlimit", f"--as={512 << 20}", PERF2SQL, data, "-j1")
    assert Database("perf.db").rows("SELECT file, line FROM samples ORDER BY id") == [
        ("/src/x.c", 1 + at) for at in range(300)]


@x86_only
def test_a_call_at_the_end_of_a_function_is_its_own():
    Path("app.c").write_text("void abort(void);\nvoid last(void) { abort(); }\nint main() {}")
    run("gcc", "-O0", "app.c", "-o", "app")
    program, data = Path("app").resolve(), craft.PerfData()
    main = binaries.LOAD_ADDRESS + symbols(program)["main"][0]
    data.event("cycles", craft.CALLCHAIN)
    binaries.map_program(data, program)
    data.sample(5, binaries.PID, main, callchain=[craft.CONTEXT_USER, main, main])
    assert frames(convert(data.write(), "--raw-chains")) == [["main", "last"]]


@x86_only
def test_a_symbol_without_a_size_ends_at_the_next_symbol_or_function():
    program = workload("symbols/sizeless.S", "-g0")
    start = symbols(program)["main"][0]
    db = sample_at(program, range(start, start + 10))
    assert names(db) == 2 * ["main"] + 3 * ["second"] + 3 * [None] + 2 * ["sized"]
    assert db.rows("SELECT name, size, inferred FROM functions WHERE name NOT NULL ORDER BY 1") == [
        ("main", 2, 1), ("second", 3, 1), ("sized", 2, 0)]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-Wl,-z,lazy"), ("gcc", "-Wl,-z,now"), ("gcc", "-no-pie -fno-pie"),
    pytest.param("gcc", "-fcf-protection -Wl,-z,ibtplt", marks=x86_only),
    ("gcc", "-fuse-ld=gold"), ("gcc", "-fuse-ld=lld"), ("gcc", "-fuse-ld=mold"),
    ("i686-linux-gnu-gcc", "-pie"), ("i686-linux-gnu-gcc", "-no-pie -fno-pie"),
    ("aarch64-linux-gnu-gcc", "-pie"), ("aarch64-linux-gnu-gcc", "-no-pie -Wl,-z,force-bti"),
])
@pytest.mark.slow
def test_import_stubs_are_named_after_their_functions(compiler, flags):
    if linker := re.search(r"-fuse-ld=(\w+)", flags):
        need(f"ld.{linker[1]}")
    program = workload("symbols/imports.c", "-O0", "-fno-builtin", *flags.split(),
                       compiler=compiler)
    code = instructions(program, compiler.replace("gcc", "objdump"))
    stubs = {address: match[1] + "@plt" for label, addresses in code.items()
             if (match := re.match(r"(atoi|abs|getppid)[@$]plt$", label))
             for address in addresses[:2]}
    assert len(set(stubs.values())) == 3
    assert names(sample_at(program, stubs)) == list(stubs.values())
    everything = sample_at(program, [a for label in code if "plt" in label for a in code[label]])
    assert "_init" not in names(everything)


def test_a_stripped_program_has_a_nameless_function_for_each_unwind_range():
    program = workload(INLINED)
    stripped, _ = split_debug_file(program)
    code = instructions(program)
    db = sample_at(program, code["outer"] + code["main"][:3], path=stripped)
    assert names(db) == [None] * len(code["outer"]) + ["main"] * 3
    assert set(db.rows("SELECT address, size FROM functions")) == {
        symbols(program)[name] for name in ("outer", "main")}
    assert status(db, "app") == "stripped"
    assert build_id_and_remedy_are_shown(db, program)


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static", "-Wl,--no-relax"])
def test_the_entry_code_names_main_in_a_stripped_program(compiler, flags):
    program = workload(INLINED, flags, compiler=compiler)
    run(compiler.replace("gcc", "strip"), program, "-o", "app")
    places = symbols(program)
    (start, _), (main, size), (outer, _) = (places[name] for name in ("_start", "main", "outer"))
    db = sample_at(program, [start, main, main + size - 1, outer], path=Path("app").resolve())
    assert names(db) == ["_start", "main", "main", None]
    assert db.rows("SELECT size, inferred FROM functions WHERE name = 'main'") == [(size, 1)]
    assert status(db, "app") == "stripped"


def test_other_entry_code_names_nothing():
    program = workload(INLINED, "-Wl,--entry=outer")
    addresses = [symbols(program)[name][0] for name in ("outer", "main")]
    assert names(sample_at(program, addresses, path=split_debug_file(program)[0])) == [None, None]


def build_id_and_remedy_are_shown(db, program):
    return binaries.build_id(program) in db.messages and "--debug-dir" in db.messages


def test_mini_debug_info_adds_to_the_exported_names():
    need("xz")
    program = workload(INLINED, "-rdynamic")
    stripped = copy(program, "app")
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "--strip-all", "--keep-symbol=outer", "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", stripped)
    db = sample_at(program, [symbols(program)[name][0] for name in ("outer", "exported", "both")],
                   path=stripped)
    assert names(db) == ["outer", "exported", None]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.slow
def test_split_dwarf_gives_the_same_frames_or_says_what_is_missing(compiler, version):
    program = build_here("-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    db, chains = chains_in_outer(program)
    assert INLINE_CHAIN in chains and "split_dwarf_missing" not in problem_kinds(db)

    run(RECFILE, "pack", "perf.data", "-o", "packed.rec")
    os.remove("app.dwo")
    os.mkfifo("app.dwo")
    assert frames(convert("packed.rec"), FRAME) == chains
    db, _ = chains_in_outer(program)
    assert set(names(db)) == {"outer"} and "split_dwarf_missing" in problem_kinds(db)


def test_a_dwarf_package_is_used_if_libdw_can_and_reported_if_not():
    need("dwp")
    program = build_here("-gsplit-dwarf", "-gdwarf-4")
    run("dwp", "-e", program)
    os.remove("app.dwo")
    db, chains = chains_in_outer(program)
    assert set(names(db, "symbol")) == {"outer"}
    assert (INLINE_CHAIN in chains) != ("split_dwarf_missing" in problem_kinds(db))


@pytest.mark.parametrize("place, options", [
    ("bin/app.debug", []), ("bin/.debug/app.debug", []),
    ("store/any/name", ["--debug-dir", "store"]),
    ("root/usr/lib/debug/.build-id/{head}/{tail}.debug", ["--symfs", "root"]),
    ("root/usr/lib/debug{folder}/app.debug", ["--symfs", "root"]),
    (".debug/.build-id/{head}/{tail}/debug", []),
])
def test_a_debug_file_is_found(place, options):
    program = workload(INLINED)
    stripped, debug = split_debug_file(program)
    id = binaries.build_id(program)
    found = copy(debug, place.format(head=id[:2], tail=id[2:], folder=stripped.parent))
    db, chains = chains_in_outer(program, *options, path=stripped)
    assert INLINE_CHAIN in chains
    assert Path(db.value("SELECT symbol_source FROM modules WHERE name = 'app'")).resolve() == found


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_sections(method):
    if method not in run("objcopy", "--help").stdout:
        pytest.skip(f"objcopy lacks {method}")
    program = workload(INLINED)
    stripped, _ = split_debug_file(program, f"--compress-debug-sections={method}")
    assert INLINE_CHAIN in chains_in_outer(program, "--debug-dir", "away", path=stripped)[1]


def test_a_debug_link_without_a_build_id_goes_by_its_checksum():
    program = workload(INLINED, "-Wl,--build-id=none")
    stripped, debug = split_debug_file(program)
    db, chains = chains_in_outer(program, "--debug-dir", "away", path=stripped)
    assert INLINE_CHAIN in chains and status(db, "app") == "unverified"
    with debug.open("ab") as file:
        file.write(b"changed")
    assert set(names(chains_in_outer(program, "--debug-dir", "away", path=stripped)[0])) == {None}


def test_a_debug_file_serves_without_its_program():
    program = workload(INLINED)
    split_debug_file(program)
    assert INLINE_CHAIN in chains_in_outer(program, "--debug-dir", "away", path="/gone/app")[1]


def test_dwz_files_are_found_by_build_id_and_never_by_path_alone():
    need("dwz")
    program = copy(workload(INLINED), "app")
    run("dwz", "-m", Path("common").resolve(), program, copy(workload(INLINED, "-O1"), "other"))
    assert INLINE_CHAIN in chains_in_outer(program)[1]

    copy("common", "store/moved")
    os.remove("common")
    os.mkfifo("common")
    db, _ = chains_in_outer(program)
    assert set(names(db)) == {"outer"} and "debug_info_missing" in problem_kinds(db)
    assert INLINE_CHAIN in chains_in_outer(program, "--debug-dir", "store")[1]


@pytest.mark.parametrize("jobs", ["-j1", "-j4"])
@pytest.mark.parametrize("supplement", ["common", "app.dwo"])
def test_a_later_recording_gains_from_a_debug_file_that_an_earlier_one_lacks(supplement, jobs):
    if supplement == "common":
        need("dwz")
        program = copy(workload(INLINED), "app")
        run("dwz", "-m", Path("common").resolve(), program, copy(workload(INLINED, "-O1"), "other"))
    else:
        program = build_here("-gsplit-dwarf")
    code, elsewhere = instructions(program), [1 << 30] * 1000
    run(RECFILE, "pack", binaries.craft_samples(program, code["outer"]), "-o", "second.rec")
    os.remove(supplement)
    run(RECFILE, "pack", binaries.craft_samples(program, elsewhere + code["main"]),
        "-o", "first.rec")
    assert INLINE_CHAIN in frames(convert("first.rec", "second.rec", jobs), FRAME)


def test_bytes_that_are_not_utf8_are_kept_in_a_name():
    program = workload(INLINED, "-g0")
    Path("renames").write_bytes(b"outer caf\xff\n")
    run("objcopy", "--redefine-syms=renames", program, "app")
    db = sample_at(program, [symbols(program)["outer"][0]], path=Path("app").resolve())
    assert names(db) == ["caf\\xff"]


@pytest.mark.parametrize("strip", [[], ["-s"]])
def test_a_name_kept_for_old_programs_loses_to_the_current_one(strip):
    Path("lib.c").write_text('void now(void) {}\n__asm__(".symver now, ancient@V1");\n')
    Path("versions").write_text("V1 {}; V2 { now; } V1;")
    run("gcc", "-shared", *strip, "lib.c", "-Wl,--version-script=versions", "-o", "lib.so")
    exported = run("nm", "-DP", "lib.so").stdout
    address = int(re.search(r"^ancient@V1 T (\w+)", exported, re.M)[1], 16)
    assert names(sample_at(Path("lib.so").resolve(), [address])) == ["now"]
