"""perfq annotate, and the tables behind it, beside objdump and addr2line."""

import re
from pathlib import Path

import pytest

from binaries import copy, craft_samples, instructions, sample_at, symbols
from harness import Database, convert, need, run, workload, x86_only
from reports import objects, perfq

INLINED = "symbols/inlined.c"
LARGE = "volatile int sink;\nint puts(const char *);\nint main(void) {\n" + \
        "if (sink) sink *= 3;\n" * 400 + 'return puts("");\n}\n'
TOOLS = {"x86_64": ("gcc", ""), "i386": ("i686-linux-gnu-gcc", "i686-linux-gnu-"),
         "aarch64": ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-")}


def build(source, *flags, compiler="gcc", name="app.c"):
    need(compiler)
    Path(name).write_text(source)
    run(compiler, "-g", "-O1", name, "-o", "app", *flags)
    return Path("app").resolve()


def listing(*arguments):
    return objects("annotate", *arguments)


@x86_only
@pytest.mark.parametrize("arch", TOOLS)
@pytest.mark.parametrize("options", [[], ["--instructions", "all"]])
def test_every_instruction_with_its_line_and_target_without_the_binary(arch, options):
    compiler, prefix = TOOLS[arch]
    program = build(LARGE, compiler=compiler)
    addresses = instructions(program, f"{prefix}objdump")["main"]
    code = run(f"{prefix}objdump", "-d", "--no-show-raw-insn", "--disassemble=main", program).stdout
    targets = {int(at, 16): int(to, 16) for at, to in re.findall(
        r"^ +(\w+):\t(?:j\w+|call|bl?|b\.\w+|cbn?z)\s+(?:\w+, )?(\w+) <", code, re.M)}
    lines = run(f"{prefix}addr2line", "-e", program, *map(hex, addresses)).stdout.splitlines()
    db = sample_at(program, [addresses[5]] * 3 + [addresses[-2]], *options)
    program.unlink()
    assert db.rows("SELECT arch, listed FROM function_code") == [(arch, bool(options))]
    assert db.column("SELECT address FROM instructions") == (addresses if options else [])
    rows = listing("main")
    assert [row["address"] for row in rows] == addresses
    assert all(row["mnemonic"] and row["mnemonic"] in row["text"] for row in rows)
    assert [f"{row['file']}:{row['line']}" for row in rows] == [line.split()[0] for line in lines]
    assert {row["address"]: row["target"] for row in rows if row["target"]} == targets
    assert [row["address"] for row in rows if row["is_target"]] == [
        address for address in addresses if address in targets.values()]
    assert {row["address"]: (row["samples"], row["percent"]) for row in rows if row["samples"]} == {
        addresses[5]: (3, 75), addresses[-2]: (1, 25)}
    assert [row["target_name"] for row in rows if row["flow"] == "call"][-1] == "puts@plt"
    assert [row["flow"] for row in rows].count("return") == 1
    assert objects("sql", "SELECT count(*) AS n FROM instructions") == [{"n": len(addresses)}]


@x86_only
def test_text_has_sizes_and_usual_names_and_odd_bytes_are_shown():
    texts = {"ja main": "ja 0x", "sete %al": "sete al", "cmovge %eax, %ebx": "cmovge ebx, eax",
             "divq (%rax)": "div qword ptr [rax]", "mov $-1, %eax": "mov eax, 0xffffffff",
             "notrack jmp *%rax": "notrack jmp rax", ".byte 0x06": ".byte 0x06",
             "vpternlogd $1, %zmm0, %zmm1, %zmm2": "vpternlogd zmm2, zmm1, zmm0, 0x1"}
    program = build(".globl main\n.type main, @function\nmain:\n" + "\n".join(texts) +
                    "\n.size main, . - main\n", "-Wa,--noexecstack", name="app.s")
    start = symbols(program)["main"][0]
    sample_at(program, [start, start + 1])
    rows = listing("main")
    assert len(rows) == len(texts) and rows[0]["samples"] == 2
    assert [row["text"][:len(text)] for row, text in zip(rows, texts.values())] == [*texts.values()]
    assert [row["mnemonic"] for row in rows][::6] == ["ja", None]
    assert re.search(r"100\.0% +2 +0x\w+ +>\^ +ja", perfq("annotate", "main").stdout)


def test_a_hot_function_is_listed_for_any_client_and_filters_apply():
    program = workload(INLINED)
    addresses = instructions(program)["outer"]
    db = sample_at(program, addresses)
    assert db.column("SELECT address FROM instructions WHERE function = 'outer'") == addresses
    rows = objects("annotate", "outer", "--time", "11ns,")
    assert [row["samples"] for row in rows] == [0, 0] + [1] * (len(addresses) - 2)
    assert not [name for name in rows[0] if name.startswith("_")]
    assert run("sqlite3", "perf.db", input=perfq("annotate", "outer", "--show-sql").stdout
               ).stdout.count("\n") == len(addresses)
    assert [row["address"] for row in listing("inner")] == addresses
    assert "inner is inlined into outer" in perfq("annotate", "inner").stderr


def test_what_has_no_code_says_why():
    program = copy(workload(INLINED), "app")
    addresses = instructions(program)["outer"]
    db = sample_at(program, addresses, "--instructions=none")
    assert not db.rows("SELECT * FROM function_code")
    assert "no code of 'outer': convert again" in perfq("annotate", "outer", status=1).stderr


@pytest.mark.parametrize("together", [True, False])
def test_code_is_stored_once_and_never_for_the_wrong_build(together):
    def record(factor, path):
        program = build(f"volatile int sink; int main(void) {{ return sink + {factor}; }}",
                        "-Wl,--build-id=none")
        craft_samples(program, instructions(program)["main"][:1] * len(path), output=path)

    record(3, "a.data")
    record(3, "bb.data")
    for inputs in [["a.data", "bb.data"]] if together else [["a.data"], ["bb.data"]]:
        convert(*inputs, "--append")
    assert [row["samples"] for row in listing("main")][:2] == [13, 0]
    record(5, "ccc.data")
    convert("ccc.data", "--append")
    assert not Database("perf.db").rows("SELECT * FROM instructions")
    assert "different builds" in perfq("annotate", "main", status=1).stderr
