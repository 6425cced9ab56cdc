"""rec --trace: each call has a true row or a status, and other rows know their span."""

import shutil
from pathlib import Path

import pytest
from harness import PERF2SQL, REC, convert, need, need_uprobes, profile, run, workload, x86_only
from inputs import dump
from known_events import exact, problems
from reports import MS, ask, objects, perfq
from running import Process, Recorder


@pytest.fixture(autouse=True)
def may_probe():
    need_uprobes()


def scenes(*flags):
    return "./" + shutil.copy(workload("spans.cc", "-fomit-frame-pointer",
                                       "-foptimize-sibling-calls", *flags, compiler="g++"), "spans")


def traced(scene, *functions, options=(), flags=()):
    """The database, having checked that the program has done what it does untraced."""
    program = scenes(*flags)
    traces = [word for function in functions for word in ("--trace", function)]
    assert run(REC, *traces, *options, program, scene).stdout == run(program, scene).stdout
    return convert("perf.rec")


def spans_of(db, function):
    """The names and statuses of the spans of the samples that have it on their stack."""
    return set(db.rows("SELECT p.name, p.status FROM samples s JOIN stack_functions f"
                       " USING (stack_id) LEFT JOIN spans p ON p.id = s.span_id"
                       " WHERE f.function = ? AND s.event_id IN main_events", function))


def test_recursion_nests_at_any_depth():
    db = traced("recursion", "recurses")
    assert db.rows("SELECT id, parent_id, arg1, arg2, result, status FROM spans") == [
        (i + 1, i or None, 300 - i, None, i - 300, "complete") for i in range(301)]
    assert db.column("SELECT DISTINCT f.name FROM spans JOIN functions f ON f.id = caller_id") == [
        "main", "recurses"]
    assert db.value("SELECT count(*) FROM samples WHERE event_id NOT IN main_events") == 0


@pytest.mark.parametrize("scene", ["throw", "longjmp"])
def test_a_call_that_is_left_has_a_status_and_only_its_own_samples(scene):
    db = traced(scene, "catches", "escapes", "after")
    assert db.rows("SELECT c.arg1, c.status, c.result, c.duration_ns NOT NULL, p.arg1"
                   " FROM spans c JOIN spans p ON p.id = c.parent_id WHERE c.name = 'escapes'") == [
        (i, "unwound", None, 0, i) if i % 2 else (i, "complete", i, 1, i) for i in range(6)]
    assert db.column("SELECT DISTINCT p.name FROM spans c JOIN spans p ON p.id = c.parent_id") == [
        "catches"]
    assert spans_of(db, "before") == {("escapes", "complete"), ("escapes", "unwound")}
    assert not {name for name, _ in spans_of(db, "deeper")} - {"after", "catches"}
    assert db.value("SELECT min(at_least_ns) FROM spans") > 5 * MS


def test_samples_after_a_throw_are_in_no_span_if_nothing_else_is_traced():
    assert spans_of(traced("throw", "escapes"), "after") == {(None, None)}


@x86_only
def test_a_sample_at_the_start_of_the_next_call_does_not_prolong_one_that_was_left():
    db = traced("throw", "escapes", options=["-e", "cpu-clock,uprobe:./spans:escapes"],
                flags=["-fcf-protection"])
    assert spans_of(db, "after") == {(None, None)}


def test_tail_calls_and_a_loop_at_the_entry():
    db = traced("tails", "hands_on", "jumps_away", "counts_down")
    assert db.rows("SELECT name, status, result, duration_ns > 5e6 FROM spans ORDER BY 1") == [
        ("counts_down", "complete", None, 0), ("hands_on", "complete", 10, 1),
        ("jumps_away", "tail_call", None, None)]


@x86_only
@pytest.mark.parametrize("loop, distance", [("f", 6), ("1b", 0)])
def test_the_entry_is_probed_at_a_jump_only_if_no_loop_leads_past_the_start(loop, distance):
    Path("f.s").write_text(f"""
        .globl f, main; .type f, @function; .p2align 8
        f: endbr64; 1: test %edi, %edi; je 2f; dec %edi; jmp {loop}; 2: xor %eax, %eax; ret
        .size f, . - f
        main: mov $3, %edi; jmp f""")
    run("gcc", "f.s", "-o", "app")
    assert profile("--trace", "f", "./app").rows("SELECT status, arg1, result FROM spans") == [
        ("complete", 3, 0)]
    entry = next(hit for hit in dump("perf.rec") if hit.get("event_name") == "f")
    assert int(entry["ip"], 16) % 256 == distance


def test_a_traced_delegate_lies_within_the_call_that_handed_on():
    db = traced("tails", "hands_on", "delegate")
    assert set(db.rows("SELECT c.name, c.result, p.name FROM spans c"
                       " LEFT JOIN spans p ON p.id = c.parent_id")) == {
        ("hands_on", 10, None), ("delegate", 10, "hands_on"), ("delegate", 2, None)}


@pytest.mark.parametrize("scene, function, rows", [
    ("threads", "leaves", [("complete", 0), ("exited", None)]),
    ("table", "hands_on", [("unwound", None)]),
    ("mutual", "is_even", [("tail_call", None), ("tail_call", None), ("complete", 1)]),
    ("fork", "forks", [("complete", 1), ("unstarted", None)]),
    ("coroutines", "yields", [("complete", 10), ("complete", 11)])])
def test_exits_jumps_forks_and_other_stacks(scene, function, rows):
    assert traced(scene, function).rows("SELECT status, result FROM spans ORDER BY id") == rows


def test_each_coroutine_has_its_own_samples():
    db = traced("coroutines", "yields")
    assert set(db.rows("SELECT p.arg1, f.function FROM samples s JOIN spans p ON p.id = s.span_id"
                       " JOIN stack_functions f USING (stack_id)"
                       " WHERE f.function IN ('before', 'after', 'main')")) == {
        (0, "before"), (1, "after")}
    assert spans_of(db, "before") == spans_of(db, "after") == {("yields", "complete")}


@pytest.mark.parametrize("name, rows", [
    ("shop::Cart::label", [(-1, None, None)]),
    ("shop::Cart::add", [(1, None, -1), (-1, 8, -4)]),
    ("shop::Cart::add(double,signed char, unsigned long)", [(-1, 8, -4)]),
    ("./spans:shop::Cart::add(int)", [(1, None, -1)]),
    ("spans:_ZN4shop4Cart3addEi", [(1, None, -1)])])
def test_names_and_types(name, rows):
    db = traced("names", name)
    assert sorted(db.rows("SELECT arg2, arg3, result FROM spans WHERE name = ?", name),
                  reverse=True) == rows


def test_a_template_in_a_nameless_namespace_with_a_structure_among_its_arguments():
    assert traced("names", "shop::pick").rows("SELECT arg1, arg2, result FROM spans") == [
        (-1, None, 9)]


def test_a_name_needs_no_abi_tag_and_arguments_no_dwarf():
    db = traced("names", "shop::Cart::label", "shop::Cart::add(int)", flags=["-g0"])
    assert db.value("SELECT count(*) FROM spans WHERE status = 'complete'") == 2
    assert db.rows("SELECT arg2 & 0xffffffff, result & 0xffffffff FROM spans"
                   " WHERE name LIKE '%add%'") == [(1, 0xffffffff)]


def test_a_clone_has_its_arguments_where_the_source_has_them():
    Path("clone.c").write_text("static __attribute__((noinline)) int f(int fixed, int n)"
                               " { volatile int r = fixed * n; return r; }"
                               "int main(int c, char **v) { return f(3, c) + f(3, c + 1) - 9; }")
    run("gcc", "-O3", "-g", "clone.c", "-o", "clone")
    assert "f.constprop" in run("nm", "clone").stdout
    assert set(profile("--trace", "f", "./clone").rows("SELECT arg1, arg2, result FROM spans")) == {
        (None, 1, 3), (None, 2, 6)}


@pytest.mark.parametrize("what", ["step", "libstep:step", "libstep.so.1:step",
                                  "../{folder}/libstep.so.1:step"])
def test_a_library_is_found_through_a_wrapper_of_the_command(what):
    Path("step.c").write_text("int step(int i) { return i + 1; }")
    Path("app.c").write_text("int step(int); int main(void) { return step(step(-2)); }")
    run("gcc", "-O2", "-g", "-shared", "-fPIC", "step.c", "-o", "libstep.so.1")
    run("gcc", "app.c", "-L.", "-l:libstep.so.1", "-Wl,-rpath,$ORIGIN", "-o", "app")
    what = what.format(folder=Path.cwd().name)
    assert profile("--trace", what, "sh", "-c", "true; ./app").rows(
        "SELECT name, result FROM spans") == [(what, -1), (what, 0)]


def test_a_stripped_program_is_traced_by_its_debug_file():
    shutil.copy(exact(), "exact")
    run("objcopy", "--only-keep-debug", "exact", "exact.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=exact.debug", "exact")
    assert profile("--trace", "step", "./exact", 7).value("SELECT count(*) FROM spans") == 7


@pytest.mark.parametrize("what, message", [
    ("recurse", "did you mean 'recurses'?"), ("libnone:f", "'libnone' is no file"),
    ("./spans:absent", "has no function 'absent'"), ("cpu-clock..faults", "cannot begin or end"),
    ("faults..no-such-event", "unknown event 'no-such-event'")])
def test_what_cannot_be_traced_is_refused_before_anything_runs(what, message):
    result = run(REC, "--trace", what, scenes(), status=2)
    assert message in result.stderr and result.stdout == ""


def test_an_attached_process_even_if_its_file_is_gone():
    with Process("./" + shutil.copy(workload("puppet.c"), "puppet")) as puppet:
        puppet.read_line()
        Path("puppet").unlink()
        with Recorder("--trace", "probed", "-p", puppet.pid) as rec:
            puppet.step("call=40")
            rec.stop()
    assert convert("perf.rec").column("SELECT arg1 & 0xffff FROM spans") == list(range(40))


def test_a_call_that_hangs_has_its_wait():
    with Recorder("--trace", "hangs", "--off-cpu", scenes(), "hang") as rec:
        rec.read_line()
        run("sleep", 0.1)
        rec.stop()
    assert convert("perf.rec").rows("SELECT status, duration_ns, at_least_ns > 9e7 FROM spans") == [
        ("unfinished", None, 1)]
    assert ask("function", "top", "--wall", "--slower-than", "90ms", "-n", 1) == ["hangs"]


def test_no_call_is_paired_across_lost_records():
    with Recorder("--trace", "probed", "-m", "64K",
                  "./" + shutil.copy(workload("puppet.c"), "puppet")) as rec:
        rec.read_line()
        rec.step("call=10")
        rec.tell("ping")
        rec.freeze()
        rec.step("call=3000")
        rec.thaw()
        rec.tell("ping")
        rec.step("call=10")
        rec.end_command()
    db = convert("perf.rec")
    assert "lost_records" in problems(db)
    assert 20 < db.value("SELECT count(duration_ns) FROM spans") < 3000
    assert db.value("SELECT count(*) FROM spans WHERE status = 'complete' AND start_ns <"
                    " (SELECT min(time_ns) FROM losses) AND start_ns + duration_ns >="
                    " (SELECT min(time_ns) FROM losses)") == 0


def test_a_wait_whose_end_was_not_seen_is_no_part_of_a_later_span():
    Path("late.c").write_text("""
        #include <unistd.h>
        __attribute__((noipa)) void nap(void) { usleep(1000); }
        int main(void) {
            char c;
            write(1, "\\n", 1); read(0, &c, 1); write(1, "\\n", 1);
            while (access("go", F_OK)) {}
            nap();
        }""")
    run("gcc", "-w", "late.c", "-o", "late")
    if run("chrt", "-f", 1, "true", status=None).returncode:
        pytest.skip("without a real-time priority, a preemption would end the wait")
    with Recorder("--trace", "nap", "chrt", "-f", 1, "./late") as rec:
        rec.read_line()
        run("sleep", 0.1)
        rec.tell("disable")
        rec.step("")
        rec.tell("enable")
        Path("go").touch()
        rec.wait()
    assert convert("perf.rec").rows("SELECT on_cpu_ns > 0, off_cpu_ns > 0 FROM spans") == [(1, 1)]


def test_stacks_stay_whole_within_the_probes_themselves():
    shutil.copy(workload("exact.c", "-fomit-frame-pointer"), "exact")
    db = profile("--trace", "step", "./exact", 30000)
    assert db.value("SELECT count(duration_ns) FROM spans") == 30000
    assert db.value("SELECT avg(status = 'complete') FROM samples JOIN stacks k ON k.id = stack_id"
                    " WHERE span_id NOT NULL") > 0.99


def test_goroutines():
    need("go")
    run("go", "build", "-o", "app", Path(__file__).parent / "../workloads/goroutines.go")
    db = profile("--trace", "main.handle", "./app")
    assert sorted(db.rows("SELECT arg1, result, status, parent_id, duration_ns > 1e6 * arg1"
                          " FROM spans")) == [(i, 100 + i, "complete", None, 1) for i in range(20)]
    assert db.value("SELECT avg(span_id NOT NULL) FROM samples"
                    " WHERE function = 'main.handle'") > 0.8


def test_spans_of_appended_recordings_keep_apart():
    traced("throw", "catches", "escapes")
    run(REC, "--trace", "escapes", "-o", "second.rec", "./spans", "throw")
    db = convert("second.rec", "--append")
    assert db.rows("SELECT recording_id, count(*) FROM spans GROUP BY 1") == [(1, 12), (2, 6)]
    assert db.column("SELECT DISTINCT s.recording_id = p.recording_id FROM samples s"
                     " JOIN spans p ON p.id = s.span_id") == [1]
    run(PERF2SQL, "--drop", 1)
    assert db.value("SELECT count(*) FROM spans") == 6


def test_the_tree_of_processes_keeps_the_branches_that_have_the_span():
    shutil.copy(workload("server.c"), "server")
    db = profile("--trace", "server:handle", "sh", "-c", "sleep 0; ./server 5; ./server 100; true")
    assert ask("comm", "processes") == ["sh", "sleep", "server", "server"]
    rows = ask("comm total_cpu_ns", "processes", "--span", "server:handle")
    assert [comm for comm, _ in rows] == ["sh", "server", "server"]
    assert rows[0][1] == db.value(
        "SELECT sum(CAST(s.period * e.ns_per_period AS INTEGER))"
        " FROM samples s JOIN events e ON e.id = s.event_id WHERE s.span_id NOT NULL")
    assert ask("pid", "processes", "--slower-than", "90ms")[1:] == db.column(
        "SELECT DISTINCT pid FROM spans WHERE duration_ns > 9e7")


def test_the_slow_calls_of_a_server():
    db = profile("--trace", "handle", "--off-cpu", "--syscalls",
                 "./" + shutil.copy(workload("server.c"), "server"), 300)
    slow = ("--span", "handle", "--slower-than", "90ms")
    assert db.column("SELECT arg1 FROM spans WHERE off_cpu_ns > 9e7") == [100, 200, 300]
    assert db.value("SELECT count(*) FROM spans WHERE on_cpu_ns + off_cpu_ns = duration_ns") == 300
    assert db.column("SELECT DISTINCT p.arg1 FROM syscalls y JOIN spans p ON p.id = y.span_id"
                     " WHERE y.duration_ns > 9e7") == [100, 200, 300]

    ((function, blocked, share),) = ask("function self_blocked_ns self_percent",
                                        "top", "--wall", *slow, "-n", 1)
    assert (function, share > 90) == ("look_up", True) and 270 * MS < blocked < 400 * MS
    assert ask("function", "diff", "--wall", *slow, "-n", 1) == ["look_up"]
    assert "each of the other calls (297)" in perfq("diff", "--wall", *slow).stdout
    assert ask("name", "syscalls", *slow) == ["futex"]
    assert "[blocked]" in perfq("flame", "--wall", *slow, "--to", "svg", "-o", "-").stdout
    assert [row["count"] for row in objects("spans") if row["section"] == "spans"] == [300]
