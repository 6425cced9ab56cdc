"""Probes see all that their target does, and touch nothing else."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (REC, convert, make, need, need_recording, need_root, need_uprobes, profile,
                     run, with_tracefs, workload, x86_only)
from known_events import (FIRST_ARGUMENT, address_of, exact, kernel_return_probe, need_pmu,
                          offset_of, problems, samples)
from running import Process, Recorder, wait_until

RESULT = {"x86_64": "ax", "aarch64": "x0"}[platform.machine()]


def test_uprobes_see_each_call_and_return():
    need_uprobes()
    program = shutil.copy(exact(), "a program")
    events = [f"uprobe:{program}:step", f"uprobe:{program}:{offset_of(program, 'step'):#x}",
              f"uretprobe:{program}:step"]
    db = profile("-e", ",".join(events), f"--user-regs={FIRST_ARGUMENT}", f"./{program}", 50)
    assert samples(db) == dict.fromkeys(events, 50)
    assert db.column("SELECT value FROM registers JOIN samples s ON s.id = sample_id"
                     " WHERE event = ? ORDER BY s.id", events[0]) == list(range(50))
    assert db.column("SELECT DISTINCT ip FROM samples WHERE event LIKE 'uprobe:%'") == [
        address_of("step")]
    assert db.column("SELECT DISTINCT pmu FROM events") == ["uprobe"]


def test_a_uprobe_follows_threads_and_children():
    need_uprobes()
    program = Path(shutil.copy(exact(), "exact")).resolve()
    with subprocess.Popen(["sh", "-c", "while test -e exact; do ./exact 5; done"]):
        try:
            db = profile("-e", f"uprobe:{program}:step", "sh", "-c",
                         "./exact 40 3; for i in 1 2 3 4 5 6; do ./exact 40; sleep 0.02; done")
        finally:
            program.unlink()
    assert db.column("SELECT count(*) FROM samples GROUP BY tid") == [40] * 9


def test_a_uprobe_keeps_to_the_process_that_it_is_attached_to():
    need_uprobes()
    need_recording("system")
    shutil.copy(exact(), "exact")
    with subprocess.Popen(["./exact", "70", "3", "wait"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        run(REC, "-e", "uprobe:exact:step", "-p", process.pid, "sh", "-c",
            "./exact 5; echo 123; cat", stdin=process.stdout, stdout=process.stdin)
    assert convert("perf.rec").rows("SELECT pid, symbol, count(*) FROM samples GROUP BY tid") == [
        (process.pid, "step", 70)] * 3


@pytest.mark.parametrize("options, event", [(["--stat"], "{}"), (["--overwrite"], "{}"),
                                            ([], "{{{},faults}}")])
def test_counts_dumps_and_groups_follow_children_too(options, event):
    need_uprobes()
    shutil.copy(exact(), "exact")
    db = profile(*options, "-e", event.format("uprobe:exact:step"), "sh", "-c",
                 "./exact 5 2 && exec ./exact 40")
    assert db.value("SELECT coalesce((SELECT value FROM counts WHERE event_id = e.id), samples)"
                    " FROM events e WHERE name = 'uprobe:exact:step'") == 50
    assert "not_inherited" not in problems(db)


def test_no_hit_is_lost_when_threads_and_children_take_turns_on_one_cpu():
    need_uprobes()
    shutil.copy(exact(), "exact")
    run("taskset", "-c", min(os.sched_getaffinity(0)), REC, "-e", "uprobe:exact:step", "sh", "-c",
        "for i in 1 2 3 4 5; do ./exact 30 4 & done; wait")
    db = convert("perf.rec")
    if "old_kernel" in problems(db):
        pytest.skip("before Linux 6.12, a new process can miss its first hits")
    assert db.column("SELECT count(*) FROM samples GROUP BY tid") == [30] * 20


def code_at_step(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address_of("step"))
        return memory.read(4)


def test_another_process_of_the_same_program_is_not_touched():
    need_uprobes()
    shutil.copy(exact(), "exact")
    waiting = ["./exact", 5, 1, "wait"]
    with Process(*waiting) as earlier:
        earlier.read_line()
        plain = code_at_step(earlier.pid)
        with Recorder("-e", "uprobe:exact:step", *waiting) as rec, Process(*waiting) as later:
            rec.read_line()
            later.read_line()
            (target,) = run("pgrep", "-P", rec.pid, "exact").stdout.split()
            assert code_at_step(earlier.pid) == code_at_step(later.pid) == plain
            assert code_at_step(target) != plain


def definitions():
    listed = run(*with_tracefs("cat", "/sys/kernel/tracing/uprobe_events")).stdout
    return [line for line in listed.splitlines() if f"{Path.cwd()}/" in line]


@pytest.mark.parametrize("ending", ["exit", "kill", "kill the sweeper too"])
@pytest.mark.alone
def test_no_definition_outlasts_rec(ending):
    need_uprobes()
    shutil.copy(exact(), "exact")
    with Recorder("-e", "uprobe:exact:step", "cat") as rec:
        assert len(definitions()) == 1
        if ending == "kill the sweeper too":
            run("pkill", "-KILL", "-P", rec.pid, "probe-sweeper")
        if ending == "exit":
            rec.end_command()
            assert not definitions()
    if ending == "kill the sweeper too":
        assert definitions()
        run(REC, "-e", "uprobe:exact:step", "true")
    wait_until(lambda: not definitions())


def test_one_rec_leaves_the_probes_of_another_alone():
    need_uprobes()
    shutil.copy(exact(), "exact")
    with Recorder("-e", "uprobe:exact:step", "sh", "-c", "read a; ./exact 7") as rec:
        run(REC, "-o", "other.rec", "-e", "uprobe:exact:step", "./exact", 3)
        rec.end_command()
    assert [samples(convert(name)) for name in ("perf.rec", "other.rec")] == [
        {"uprobe:exact:step": 7}, {"uprobe:exact:step": 3}]


def returns(*flags):
    return shutil.copy(workload("returns.cc", "-foptimize-sibling-calls", *flags, compiler="g++"),
                       "returns")


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O3 -fomit-frame-pointer",
                                   "-Os -fno-pie -no-pie"])
def test_a_return_probe_counts_each_return_and_harms_no_call(flags):
    need_uprobes()
    alone = run(f"./{returns(*flags.split())}").stdout
    expected = {f"uretprobe:returns:{name}": int(count)
                for name, count in map(str.split, alone.splitlines())}
    assert sorted(expected.values()) == [75, 90, 100, 100, 100, 100]
    assert run(REC, "-e", ",".join(expected), "./returns").stdout == alone
    assert samples(convert("perf.rec")) == expected


@pytest.mark.slow
def test_no_bad_access_in_setting_probes():
    need_uprobes()
    run(make("asan/bin/rec"), "-e", f"uprobe:{returns()}:throws,uretprobe:returns:calls_last",
        "--user-regs", "./returns")
    assert convert("perf.rec").value("SELECT count(*) FROM samples") == 200


def test_a_tail_call_is_a_return_without_a_result():
    need_uprobes()
    db = profile("-e", f"uretprobe:{returns()}:calls_last", f"--user-regs={RESULT}", "./returns")
    assert db.rows("SELECT value, count(*) FROM samples s LEFT JOIN registers ON sample_id = s.id"
                   " GROUP BY 1") == [(None, 50), (1000, 50)]
    assert "tail_call" in problems(db)


GO = """package main

//go:noinline
func descend(n int) int {
    var pad [256]int
    pad[n] = n
    if n == 0 {
        return 0
    }
    return descend(n-1) + pad[n/2]
}

func main() { descend(199) }
"""


@pytest.mark.slow
def test_go_can_move_a_stack_under_a_return_probe():
    need_uprobes()
    need("go")
    Path("app.go").write_text(GO)
    run("go", "build", "-o", "app", "app.go", env=os.environ | {"CGO_ENABLED": "0"})
    event = "uretprobe:app:main.descend"
    assert samples(profile("-e", event, "./app")) == {event: 200}


def assemble(code, main=""):
    """A program, app, with this code as its function f."""
    Path("app.c").write_text(f'asm(".text; .type f, @function; f: {code}; .size f, . - f");'
                             f'int f(); int g(void) {{ return 0; }} int main(void) {{ {main}; }}')
    run("gcc", "app.c", "-o", "app")


@x86_only
def test_a_conditional_tail_call_counts_only_when_it_is_taken():
    need_uprobes()
    conditions = "o no b ae e ne be a s ns p np l ge le g".split()
    choice = "".join(f"cmp ${i}, %edx; jne 1f; cmp %esi, %edi; j{condition} g; ret; 1: "
                     for i, condition in enumerate(conditions))
    assemble(f"{choice} ret", "int v[] = { 0, 1, 3, -1, 1 << 31, ~(1 << 31) };"
             "for (int i = 0; i < 36 * 16; i++) f(v[i % 6], v[i / 6 % 6], i / 36)")
    assert samples(profile("-e", "uretprobe:app:f", "./app")) == {"uretprobe:app:f": 36 * 16}


@x86_only
def test_a_call_through_an_array_of_structs_is_not_taken_for_a_switch():
    need_uprobes()
    assemble("mov %rsi, %rax; add %rdi, %rax; mov 8(%rax), %rax; jmp *%rax",
             "void *table[] = { 0, g }; f(table, 0L)")
    assert samples(profile("-e", "uretprobe:app:f", "./app")) == {"uretprobe:app:f": 1}


@x86_only
@pytest.mark.parametrize("order", [1, -1])
def test_the_entry_comes_before_a_return_at_the_same_instruction(order):
    need_uprobes()
    assemble("jmp g", "f(); f()")
    events = ["uprobe:app:f", "uretprobe:app:f"]
    db = profile("-e", ",".join(events[::order]), "./app")
    assert db.column("SELECT event FROM samples ORDER BY time_ns") == 2 * events


@x86_only
def test_an_instruction_that_the_kernel_cannot_probe_is_no_silent_zero():
    need_uprobes()
    assemble("lock incl (%rdi); ret")
    assert "kind of instruction" in run(REC, "-e", "uprobe:app:f", "./app", status=125).stderr


def test_a_user_with_capabilities_and_no_tracefs_gets_every_return():
    need_uprobes()
    os.chmod(".", 0o777)
    rights = "+perfmon,+sys_admin,+dac_read_search"
    run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps", rights,
        "--ambient-caps", rights, shutil.copy(REC, "."), "-e", f"uretprobe:{returns()}:switches",
        "./returns")
    db = convert("perf.rec")
    assert db.value("SELECT count(*) FROM samples") == 100 and "not_inherited" in problems(db)


@x86_only
@pytest.mark.parametrize("code, event, cause", [
    ("jrcxz main; ret", "uretprobe:app:f", "conditional jump"),
    ("jmp *%rdi; inc %eax; jmp *%rsi", "uretprobe:app:f", "which of its jumps"),
    ("ret; .byte 0x0f, 0x04", "uretprobe:app:f", "data or unknown instructions"),
    ("1: jmp 1b", "uretprobe:app:f", "never returns"),
    ("mov $1, %eax; ret", "uprobe:app:f+2", "inside an instruction")])
def test_a_probe_that_is_not_safe_is_refused_before_anything_runs(code, event, cause):
    need_pmu("uprobe")
    assemble(code)
    assert cause in run(REC, "-e", event, "touch", "ran", status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("code", ["throw 1", "try { throw 1; } catch (int) {}"])
def test_the_kernels_own_return_probe_is_refused_where_it_can_kill(code):
    need_uprobes()
    need("g++")
    Path("lib.cc").write_text(f'extern "C" void f() {{ {code}; }}')
    run("g++", "-shared", "-fPIC", "lib.cc", "-o", "lib.so")
    with kernel_return_probe("lib.so", "f") as event:
        said = run(REC, "-e", event, "true", status=2).stderr
    assert "exceptions" in said and "uretprobe:PATH:FUNCTION" in said


@pytest.mark.parametrize("library, objdump", [
    ("/usr/lib/x86_64-linux-gnu/libc.so.6", "x86_64-linux-gnu-objdump"),
    ("/usr/aarch64-linux-gnu/lib/libc.so.6", "aarch64-linux-gnu-objdump")])
@pytest.mark.slow
def test_the_exits_of_real_functions_are_where_objdump_has_them(library, objdump):
    need_pmu("uprobe")
    need(objdump)
    if not Path(library).exists():
        pytest.skip(f"{library} is not installed")
    symbols = run(objdump, "-T", library).stdout
    for name in "malloc", "free", "qsort_r", "getenv", "fgets", "strtok_r", "fnmatch", "realloc":
        start, size = (int(word, 16) for word in
                       re.search(rf"^(\w+) .*\t(\w+) +GLIBC\S+ +{name}$", symbols, re.M).groups())
        listing = run(objdump, "-d", "--no-show-raw-insn", f"--start-address={start}",
                      f"--stop-address={start + size}", library).stdout
        found = {int(at, 16): what for at, what in re.findall(r"^ +(\w+):\t(\S+)", listing, re.M)}
        plan = run(REC, "--dry-run", "-e", f"uretprobe:{library}:{name}", "true").stdout
        exits = [at for at in json.loads(plan)[0]["exits"] if start <= at < start + size]
        assert {at for at in found if found[at] == "ret"} <= set(exits), name
        assert exits and {found[at] for at in exits} <= {"ret", "jmp", "b", "br"}, name


def test_a_uprobe_in_a_stripped_library():
    need_uprobes()
    libc = shutil.copy(re.search(r"=> (\S+/libc\.so\S*)", run("ldd", exact()).stdout)[1], ".")
    run(REC, "-e", f"uprobe:{libc}:write", exact(), 33, env=os.environ | {"LD_LIBRARY_PATH": "."})
    assert convert("perf.rec").rows("SELECT module, count(*) FROM samples") == [("libc.so.6", 33)]

    # rec's child calls this on its way to becoming the command.
    run(REC, "-e", f"uprobe:{libc}:execve", exact(), 1, env=os.environ | {"LD_LIBRARY_PATH": "."})
    assert convert("perf.rec").value("SELECT count(*) FROM samples") == 0


def test_a_misspelt_symbol_is_refused():
    need_pmu("uprobe")
    said = run(REC, "-e", f"uprobe:{exact()}:stepp", "true", status=None).stderr
    assert "stepp" in said and "did you mean 'step'?" in said


def test_kprobes_see_each_call_and_return():
    need_pmu("kprobe")
    need_root("set probes")
    db = profile("-e", "kprobe:write_null,kretprobe:write_null", exact(), 30)
    assert samples(db) == {"kprobe:write_null": 30, "kretprobe:write_null": 30}
