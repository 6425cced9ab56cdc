"""Python's frames, from real interpreters."""

import ast
import bisect
import math
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import (REC, RECFILE, ROOT, bpf_refusal, convert, need, need_recording, need_uprobes,
                     profile, run, with_tracefs, without_bpf, workload, x86_only)
from pythons import (APP, VERSIONS, is_true_to_app, names, natives_between, python, share, stacks,
                     within)
from reports import ask
from running import Process, Recorder

FAST = ["-e", "cpu-clock", "-F", 5000]
needs_bpf = pytest.mark.usefixtures("bpf")
each_python = pytest.mark.parametrize("version", ["debian", *VERSIONS])


@needs_bpf
@each_python
def test_each_kind_of_call_is_in_its_place(version):
    db = profile(*FAST, python(version), APP, "kinds", 0.5)
    found = within(stacks(db), "kinds")
    assert found.total() > 1000 and share(found, is_true_to_app) > 0.995
    assert share(found, lambda stack: any("FrameDefault" in str(f.name) for f in stack)) < 0.002
    assert share(within(found, "worker"), lambda stack: "server" in names(stack)) == 1
    assert share(within(found, "numbers"), lambda stack: names(stack)[-2] == "kinds") == 1
    assert share(within(found, "__init__"), lambda stack: names(stack).count("__init__") == 1) == 1
    assert share(within(found, "rank"), lambda stack: any(
        "sort" in name.lower() or version == "debian"
        for name in natives_between(stack, "kinds", "rank"))) > 0.99

    functions = dict(db.rows("SELECT name, file FROM functions WHERE module_id ="
                             " (SELECT id FROM modules WHERE name = '[python]')"))
    assert functions["inner" if version == "3.10" else "Größe.measure.<locals>.inner"] == str(APP)
    assert db.value("SELECT kind FROM modules WHERE name = '[python]'") == "interpreted"
    assert "no_python_frames" not in db.column("SELECT kind FROM problems")


@needs_bpf
@each_python
def test_threads_forks_and_execs(version):
    db = profile(*FAST, "sh", "-c", '"$@"; true', "sh", python(version), APP, "family", 0.1)
    found = stacks(db)
    assert share(found, lambda stack: any("FrameDefault" in str(f.name) for f in stack)) < 0.1
    for name, seconds in ("in_thread", 0.2), ("in_child", 0.1), ("kinds", 0.1):
        assert within(found, name).total() > 0.4 * seconds * 5000
        assert share(within(found, name), is_true_to_app) > 0.99
    assert not within(within(found, "in_thread"), "family")
    assert not within(within(found, "kinds"), "family")


@needs_bpf
@pytest.mark.parametrize("version", ["3.10", "debian", "3.14"])
def test_code_at_an_address_that_was_freed_has_its_own_name(version):
    need_recording()
    log = ast.literal_eval(run(REC, *FAST, "-k", "monotonic", python(version), APP, "renewed",
                               300).stdout)
    seen = convert("perf.rec").rows(
        "SELECT time_ns, f.function, f.file, f.line FROM samples JOIN stack_frames f"
        " USING (stack_id) WHERE f.module = '[python]' AND f.function GLOB 'f1*' AND f.depth > 0")
    for time, name, file, line in seen:
        i, _, end = log[bisect.bisect([start for _, start, _ in log], time) - 1]
        assert time < end and (name, file) == (f"f{1000 + i}", f"g{1000 + i}")
        assert line in (1, 2 + i % 3)
    assert len({name for _, name, _, line in seen if line > 1}) > 200


@needs_bpf
def test_shares_are_those_of_the_program():
    profile(*FAST, python("debian"), APP, "shares", 1)
    totals = dict(ask("function total_samples", "top", "--only", "[python]", "-n", 0))
    count = totals["one"] + totals["two"] + totals["five"]
    for name, part in ("one", 1 / 8), ("two", 2 / 8), ("five", 5 / 8):
        assert totals[name] / count == pytest.approx(part, abs=0.01 + 4 * math.sqrt(0.25 / count))


@needs_bpf
@pytest.mark.parametrize("version, depth, is_whole",
                         [("3.10", 900, True), ("3.13", 2000, True), ("3.13", 6000, False)])
def test_deep_recursion(version, depth, is_whole):
    db = profile("-e", "cpu-clock", "-F", 500, python(version), APP, "deep", 0.2, depth)
    found = within(stacks(db), "spin")
    whole = ["<module>", "deep", *["down", "up"] * (depth // 2), "down", "spin"]
    assert share(found, lambda stack: names(stack) == whole) == is_whole
    assert is_whole or share(found, lambda stack: names(stack)[-4000:] == whole[-4000:]) == 1
    assert is_whole or ("cut_stacks", "max_stack") in db.rows("SELECT kind, subject FROM problems")


@needs_bpf
@pytest.mark.parametrize("mode", ["fp", "dwarf", "dwarf,65528", "pruned,512"])
def test_every_kind_of_native_stack(mode):
    db = profile("-e", "cpu-clock", "--call-graph", mode, python("3.12"), APP, "kinds", 0.2)
    found = within(stacks(db), "kinds")
    assert found.total() > 80 and share(found, is_true_to_app) > 0.98
    assert all(natives_between(stack, "kinds", "rank") or any(frame.gap for frame in stack)
               for stack in within(found, "rank"))


@needs_bpf
def test_a_recording_needs_no_python():
    need_recording()
    run(REC, *FAST, python("3.13"), APP, "shares", 0.2)
    Path("empty").mkdir()
    found = within(stacks(convert("--symfs", "empty", "perf.rec")), "shares")
    assert share(found, is_true_to_app) > 0.99
    assert share(found, lambda stack: stack[-1].name == "spin") > 0.2


@needs_bpf
@pytest.mark.parametrize("version", ["3.10", "debian", "3.12", "3.14"])
def test_half_built_frames_give_no_junk_and_no_values(version, monkeypatch):
    monkeypatch.setenv("SECRET", "swordfish")
    db = profile("-e", "cpu-clock", "-F", 20000, "--compression-level=0", python(version), APP,
                 "secret", 0.7)
    found = stacks(db)
    assert share(found, lambda stack: "?" in names(stack) or len(stack) > 500) < 0.0002
    assert share(within(found, "ignore") + within(found, "numbers"), is_true_to_app) > 0.999
    stored = Path("perf.rec").read_bytes() + Path("perf.db").read_bytes()
    assert b"ignore" in stored and b"hunter2!" not in stored and b"swordfish" not in stored


@needs_bpf
@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13"])
def test_an_exception_that_is_thrown_through_a_coroutine(version):
    found = within(stacks(profile(*FAST, python(version), APP, "cancel", 0.1)), "cancel")
    assert share(found, lambda stack: stack[0].name == "_start" and names(stack) == [
        "<module>", "cancel", "passer", "cleaner", "spin"]) > 0.9


@needs_bpf
def test_a_script_has_them_from_its_start():
    Path("tool").write_text(f"#!/usr/bin/env -S {python('debian')} -S\nsum(range(1000000))\n")
    Path("tool").chmod(0o755)
    assert within(stacks(profile(*FAST, "./tool")), "<module>").total() > 10


@needs_bpf
def test_an_exec_ends_them():
    db = profile("-e", "cpu-clock", "-F", 20000, python("debian"), APP, "launch", 20)
    assert share(stacks(db, "comm = 'true' AND mode = 'user'"), names) == 0


@needs_bpf
def test_a_second_libpython_is_not_the_one_in_use():
    library = python("3.12").parents[1] / "lib/libpython3.12.so"
    found = stacks(profile(*FAST, python("3.12"), APP, "load", library))
    assert within(found, "shares").total() > 200


@needs_bpf
def test_one_sample_describes_more_code_than_a_record_holds():
    db = profile("-e", "dummy", "--off-cpu", python("debian"), APP, "wide", 150)
    assert {tuple((frame.name, frame.line) for frame in stack if frame.file == "<string>")
            for stack in within(stacks(db), "nap")} == {tuple((f"g{i}", 32) for i in range(150))}


@needs_bpf
@pytest.mark.parametrize("version", ["3.10", "debian", "3.14"])
def test_a_running_process_and_the_threads_that_are_blocked(version):
    with Process(python(version), APP, "obey") as target:
        target.read_line()
        with Recorder(*FAST, "--off-cpu", "-p", target.pid) as recorder:
            target.step("")
            recorder.tell("stop")
            recorder.wait()
    db = convert("perf.rec")
    assert sorted(names(stack)[-1] for stack in stacks(db, "event = 'asleep'")) == ["ask", "wait"]
    assert share(stacks(db, "event = 'cpu-clock'"), is_true_to_app) > 0.99
    assert "wait" in ask("function", "offcpu", "--only", "[python]")[0]


@needs_bpf
@pytest.mark.alone
def test_the_whole_machine_with_a_container(no_trace_left):
    need_recording("system")
    shutil.copy(python("debian"), "outer")
    Path("hidden").mkdir()
    inside = 'mount -t tmpfs none hidden && cp outer hidden/inner && exec hidden/inner "$@"'
    with Process("./outer", APP, "obey") as early:
        early.read_line()
        with Recorder(*FAST, "-a") as recorder:
            run("unshare", "-mpf", "sh", "-c", inside, "sh", APP, "shares", 0.2)
            early.step("")
            recorder.tell("stop")
            recorder.wait()
    db = convert("perf.rec")
    assert share(stacks(db, "comm = 'outer'"), is_true_to_app) > 0.99
    assert share(stacks(db, "comm = 'inner'"), lambda stack: "shares" in names(stack)) > 0.8


def embedding(version, monkeypatch):
    home = python(version).parents[1]
    monkeypatch.setenv("PYTHONHOME", str(home))
    return workload("python/embed.c", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib",
                    f"-lpython{version}")


@needs_bpf
def test_an_interpreter_that_starts_again_has_new_names(monkeypatch):
    script = ("def c(): sum(range(500000))\ndef b(): c()\ndef a(): b()\n"
              "def job{0}(): a()\njob{0}()")
    db = profile(*FAST, embedding("3.14", monkeypatch), "import time; time.sleep(0.3)",
                 *map(script.format, range(8)))
    assert db.column("SELECT f.function FROM samples JOIN stack_frames f USING (stack_id)"
                     " WHERE f.function GLOB 'job?' GROUP BY 1 ORDER BY max(time_ns)") == [
        f"job{i}" for i in range(8)]


@needs_bpf
@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_an_embedded_interpreter(version, monkeypatch):
    program = embedding(version, monkeypatch)
    db = profile(*FAST, program, f"import sys; sys.path[:0] = ['{APP.parent}'];"
                 " sys.dont_write_bytecode = True; import app; app.kinds(0.2)")
    found = within(stacks(db), "kinds")
    assert found.total() > 400 and share(found, is_true_to_app) > 0.99
    assert share(found, lambda stack: natives_between(stack, "run_script", "<module>")) > 0.99


@needs_bpf
def test_waits_calls_and_spans():
    need_uprobes()
    shutil.copy(python("debian"), "python")
    run(*with_tracefs(REC, *FAST, "-e", "uprobe:./python:PyNumber_Remainder/period=100/",
                      "--off-cpu", "--syscalls", "--trace", "PyEval_EvalCode", "./python", APP,
                      "naps", 10))
    db = convert("perf.rec")
    in_nap = "JOIN stack_frames USING (stack_id) WHERE function = 'nap'"
    assert db.value(f"SELECT count(*) FROM off_cpu {in_nap} AND NOT preempted") == 10
    assert db.column(f"SELECT name FROM syscalls {in_nap}") == ["clock_nanosleep"] * 10
    assert "nap" in ask("function", "top", "--wall", "--span", "PyEval_EvalCode", "--only",
                        "[python]")
    probed = within(stacks(db, "event LIKE '%Remainder%'"), "naps")
    assert probed.total() > 5 and all(names(stack)[-1] == "rank" for stack in probed)


@needs_bpf
@pytest.mark.parametrize("options", [["--switch-output=100ms"], ["--overwrite"]])
def test_each_file_has_the_names_that_it_needs(options):
    need_recording()
    run(REC, *FAST, *options, python("debian"), APP, "shares", 0.5)
    parts = sorted(Path().glob("perf.rec*"))
    assert len(parts) > 3 or options == ["--overwrite"]
    found = stacks(convert(parts[len(parts) // 2]))
    assert share(found, lambda stack: "shares" in names(stack) and is_true_to_app(stack)) > 0.9


@needs_bpf
def test_a_copy_keeps_them_and_perf_gets_native_stacks():
    db = profile(*FAST, python("debian"), APP, "shares", 0.1)
    run(RECFILE, "pack", "perf.rec", "-o", "packed.rec")
    assert stacks(convert("packed.rec", output="packed.db")) == stacks(db)
    said = run(RECFILE, "convert", "--to", "perf", "perf.rec", "-o", "perf.data").stderr
    found = stacks(convert("perf.data", output="native.db"))
    assert "no place for Python frames" in said and found.total() == stacks(db).total()
    assert share(found, lambda stack: "Py_BytesMain" in [frame.name for frame in stack]) > 0.9
    assert not any(map(names, found))


@pytest.mark.slow
def test_on_the_kernel_of_a_virtual_machine():
    if not bpf_refusal():
        pytest.skip("the other tests can use this kernel")
    run(ROOT / "tests/packages/install.sh", "vm")
    run(sys.executable, "-m", "pytest", ROOT / "tests/vm", "-k", "python and amd64")


def with_version(version):
    """A copy of Debian's Python that says it is another."""
    need("readelf")
    symbols = run("readelf", "-W", "--dyn-syms", "-l", python("debian")).stdout
    address = int(re.search(r"(\w+) +8 OBJECT .* Py_Version\n", symbols)[1], 16)
    loads = [(int(at, 16), int(offset, 16))
             for offset, at in re.findall(r"LOAD +(\w+) (\w+)", symbols)]
    at, offset = max(load for load in loads if load[0] <= address)
    with open(shutil.copy(python("debian"), "python"), "r+b") as file:
        file.seek(offset + address - at)
        file.write(version.to_bytes(8, sys.byteorder))
    return "./python"


@pytest.mark.parametrize("version, reason", [(0x030f00f0, "it is Python 3.15,"),
                                             (0x030b00b1, "3.11 before its release"),
                                             (0x030d00f0, "a build of Python 3.13")])
def test_an_unknown_python_has_native_frames_and_a_problem(version, reason):
    db = profile(*FAST, with_version(version), APP, "shares", 0.05)
    assert reason in db.value("SELECT message FROM problems WHERE kind = 'no_python_frames'")
    assert share(stacks(db), names) == 0


def test_without_the_rights_one_line_says_what_to_do():
    need_recording()
    said = run(*without_bpf(REC), *FAST, "sh", "-c", '"$@"; "$@"', "sh", python("debian"), APP,
               "shares", 0.05).stderr
    (line,) = [line for line in said.splitlines() if "Python" in line]
    assert "as root" in line and "3.12 or later with -X perf" in line
    assert share(stacks(convert("perf.rec")), names) == 0
    assert "Python" not in run(*without_bpf(REC), "--no-python", python("debian"), "-c", "1").stderr


@x86_only
@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_an_ordinary_user_has_them_from_a_perf_map(version):
    need_recording()
    said = run(*without_bpf(REC), *FAST, python(version), "-X", "perf", APP, "shares", 0.2).stderr
    db = convert("perf.rec")
    os.remove(f"/tmp/perf-{db.value('SELECT pid FROM samples LIMIT 1')}.map")
    calls = stacks(db)
    called = [f"py::{name}:{APP}" for name in ("<module>", "shares", "five", "spin")]
    assert "Python" not in said and share(calls, lambda stack: [
        frame.name for frame in stack if frame.module == "[jit]"] == called) > 0.4


@needs_bpf
@x86_only
def test_trampolines_stay_beside_the_frames():
    db = profile(*FAST, python("3.12"), "-X", "perf", APP, "kinds", 0.2)
    os.remove(f"/tmp/perf-{db.value('SELECT pid FROM samples LIMIT 1')}.map")
    found = within(stacks(db), "kinds")
    assert share(found, lambda stack: is_true_to_app(stack) and stack[0].name == "_start"
                 and f"py::kinds:{APP}" in [frame.name for frame in stack]) > 0.95


@needs_bpf
def test_a_real_program_has_whole_stacks():
    library = python("3.12").parents[1] / "lib/python3.12"
    db = profile(*FAST, python("3.12"), "-m", "tokenize", library / "_pydecimal.py")
    found = within(stacks(db), "_generate_tokens_from_c_tokenizer")
    assert share(found, lambda stack: names(stack)[0] == "_run_module_as_main") > 0.99
    lines = db.rows("SELECT DISTINCT function, file, line FROM stack_frames"
                    " WHERE module = '[python]' AND file GLOB '/*' AND line")
    for file in {file for _, file, _ in lines}:
        nodes = [node for node in ast.walk(ast.parse(Path(file).read_text()))
                 if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        for name, line in ((n.rpartition(".")[2], line) for n, f, line in lines if f == file):
            assert name[0] == "<" or any(
                node.name == name and min(
                    part.lineno for part in [node, *node.decorator_list]) <= line <= node.end_lineno
                for node in nodes), (name, file, line)
    assert len(lines) > 50


LAYOUT = {
    "runtime_interpreters": "_PyRuntimeState interpreters.head",
    "interpreter_next": "PyInterpreterState next",
    "interpreter_threads": {10: "PyInterpreterState tstate_head",
                            11: "PyInterpreterState threads.head"},
    "thread_previous": "PyThreadState prev",
    "thread_next": "PyThreadState next",
    "thread_id": "PyThreadState thread_id",
    "thread_frame": {10: "PyThreadState frame", 11: None, 13: "PyThreadState current_frame"},
    "thread_link": {10: "PyThreadState cframe", 13: None},
    "link_frame": {10: None, 11: "_PyCFrame current_frame", 13: None},
    "link_previous": {10: "CFrame previous", 11: "_PyCFrame previous", 13: None},
    "frame_previous": {10: "PyFrameObject f_back", 11: "_PyInterpreterFrame previous"},
    "frame_code": {10: "PyFrameObject f_code", 11: "_PyInterpreterFrame f_code",
                   13: "_PyInterpreterFrame f_executable"},
    "frame_position": {10: "PyFrameObject f_lasti", 11: "_PyInterpreterFrame prev_instr",
                       13: "_PyInterpreterFrame instr_ptr"},
    "frame_owner": {10: None, 11: "_PyInterpreterFrame is_entry", 12: "_PyInterpreterFrame owner"},
    "frame_depth": {10: "PyFrameObject f_stackdepth", 11: None},
    "frame_generator": {10: "PyFrameObject f_gen", 11: None},
    "frame_copy": {10: None, 15: "_PyInterpreterFrame tlbc_index"},
    "code_name": {10: "PyCodeObject co_name", 11: "PyCodeObject co_qualname"},
    "code_file": "PyCodeObject co_filename",
    "code_lines": "PyCodeObject co_linetable",
    "code_first_line": "PyCodeObject co_firstlineno",
    "code_end": {10: "PyCodeObject", 11: "PyCodeObject co_code_adaptive"},
    "code_copies": {10: None, 15: "PyCodeObject co_tlbc"},
    "object_type": "PyObject ob_type",
    "type_flags": "PyTypeObject tp_flags",
    "object_length": "PyASCIIObject length",
    "bytes_data": "PyBytesObject ob_sval",
    "text_state": "PyASCIIObject state",
    "text_ascii_data": "PyASCIIObject",
}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_offsets_are_those_of_the_headers(version):
    need("gcc")
    home, minor = python(version).parents[1], int(version[2:4])
    table = re.findall(r"^OFFSET_OF\((\w+), (.*)\)$",
                       (ROOT / "recorder/bpf/programs/python.def").read_text(), re.M)
    assert [member for member, _ in table] == list(LAYOUT)
    text = "#define Py_BUILD_CORE 1\n#include <stddef.h>\n#include <Python.h>\n"
    for header in "frameobject", "pycore_runtime", "pycore_interp", "pycore_frame":
        if header != "pycore_frame" or minor > 10:
            text += f"#include <{header}.h>\n"
    text += "#include <pycore_interpframe.h>\n" * (minor > 13) + "int main(void) {\n"
    for member, numbers in table:
        # Above, 15 stands for 3.14 without the GIL.
        ways = LAYOUT[member] if isinstance(LAYOUT[member], dict) else {10: LAYOUT[member]}
        way = ways[max(since for since in ways if since <= minor + version.endswith("t"))]
        right = ("offsetof({}, {})" if " " in way else "sizeof({})").format(
            *way.split()) if way else 0
        ours = int(numbers.split(",")[minor - 10])
        if minor > 12 and ours:
            ours = f"((uint64_t *)&_PyRuntime)[{ours}]"
        text += f'if ({ours} != {right}) puts("{member}");\n'
    Path("check.c").write_text(text + "}\n")
    include = home / f"include/python{version}"
    run("gcc", f"-I{include}", f"-I{include}/internal", "check.c", "-o", "check", f"-L{home}/lib",
        f"-Wl,-rpath,{home}/lib", f"-lpython{version}")
    assert run("./check").stdout == ""
