"""A pruned recording holds only addresses of code and of the stack, and unwinds as a whole one."""

import os
import signal
from collections import defaultdict
from pathlib import Path

import pytest

from binaries import copy, frames, holds, share
from harness import (REC, RECFILE, convert, kernel_setting, need, need_recording, need_rings, run,
                     workload, x86_only)
from inputs import dump
from running import Process, Recorder, wait_until

TIMER = ["-e", "cpu-clock:u"]
CONTEXT_USER = 2**64 - 512
FORK_EXEC = COMM_EXEC = MMAP_DATA = 0x2000
# Where the stack pointer is among the registers. The program counter follows it.
SP = 7 if os.uname().machine == "x86_64" else 31


def secrets(*flags, compiler="gcc"):
    return workload("secrets.c", "-fomit-frame-pointer", *flags, compiler=compiler)


def planted(output):
    return {int(word, 16) for word in output.split()}


def numbers(texts):
    return [int(text, 16) for text in texts]


def callers(sample):
    chain = numbers(sample["callchain"])
    return chain[chain.index(CONTEXT_USER) + 2:] if CONTEXT_USER in chain else []


def registers(sample):
    return numbers(sample.get("regs_user", {}).get("values", []))


def stack_words(sample):
    return [(word["offset"], int(word["value"], 16)) for word in sample.get("stack_words", [])]


def values_in(samples):
    return {value for sample in samples for value in
            (*callers(sample), *registers(sample), *dict(stack_words(sample)).values())}


def strays(path="perf.rec"):
    """The values that are in no executable mapping of their process, and not up its stack."""
    images, judged = defaultdict(list), []
    for record in dump(path):
        kind, misc = record["type"], int(record["misc"], 16)
        if kind == "FORK" and record["pid"] == record["tid"]:
            images[record["pid"]] = [] if misc & FORK_EXEC else list(images[record["ppid"]])
        elif kind == "COMM" and misc & COMM_EXEC:
            images[record["pid"]] = []
        elif kind == "MMAP2" and not misc & MMAP_DATA:
            start, length = numbers([record["address"], record["length"]])
            images[record["pid"]].append(range(start, start + length))
        elif kind == "SAMPLE":
            judged.append((record, images[record["pid"]]))
    assert len(judged) >= 20
    found = set()
    for sample, code in judged:
        held, values = registers(sample), set(callers(sample))
        if len(held) > SP:
            sp, end = held[SP], held[SP] + sample.get("stack_copied", 0)
            held = [(0, value) for value in held[:SP] + held[SP + 2:] if value]
            values |= {value for offset, value in held + stack_words(sample)
                       if not sp + offset <= value <= end}
        found |= {value for value in values if not any(value in mapping for mapping in code)}
    return found


def leaked(words, path="perf.rec", size=8):
    """Those that are in the file's bytes, or in its export's."""
    run(RECFILE, "convert", path, "--to", "perf", "-o", "perf.data")
    held = Path(path).read_bytes() + Path("perf.data").read_bytes()
    return {word for word in words if word.to_bytes(size, "little") in held}


def record(*arguments, wrapper=(REC,)):
    need_recording()
    return run(*wrapper, "-o", "perf.rec", *arguments).stdout


@pytest.mark.parametrize("call_graph", ["dwarf", "fp"])
def test_the_other_modes_hold_the_secrets(call_graph):
    words = planted(record(*TIMER, "--call-graph", call_graph, secrets(), 5))
    assert leaked(words) == words


@pytest.mark.parametrize("options", [
    [], ["-z0"], ["--overwrite"], ["--call-graph", "pruned,512"], ["--per-thread"],
    ["--no-inherit"], ["-e", "task-clock/nr=30/u"], ["--off-cpu"],
    ["--overwrite", "--call-graph", "pruned"], ["-e", "page-faults/period=1/u", "-d"]], ids=str)
def test_no_secret_is_recorded(options):
    need_recording("kernel" if "--off-cpu" in options else "user")
    words = planted(record(*TIMER, *options, secrets()))
    assert not leaked(words) and not strays()


@x86_only
def test_nor_of_a_32_bit_program():
    program = secrets("-static", compiler="i686-linux-gnu-gcc")
    try:
        run(program, 0)
    except OSError as error:
        pytest.skip(f"the kernel cannot run 32-bit programs: {error}")
    words = planted(record(*TIMER, program))
    assert not words & values_in(dump("perf.rec", "SAMPLE")) and not strays()
    assert not leaked({int.from_bytes(b"hunt", "little"), 0xa54ff53a}, size=4)
    assert share(frames(convert("perf.rec")), lambda stack: holds(stack, "hot", "main")) >= 0.4


def test_nor_in_any_file_of_a_rotation():
    with Recorder(*TIMER, "--switch-output=signal", secrets(), 60) as rec:
        words = planted(rec.read_line())
        rec.tell("snapshot")
        words |= planted(rec.popen.stdout.read().decode())
        rec.wait()
    paths = sorted(Path().glob("perf.rec*"))
    assert len(paths) == 2 and not strays(paths[-1])
    assert not any(leaked(words, path) for path in paths)


def test_nor_of_a_process_that_was_running():
    with Process(secrets(), 60_000) as running:
        words = {int(running.read_line(), 16) for _ in range(8)}
        record(*TIMER, "-p", running.pid, "sleep", 0.2)
    assert not leaked(words) and not strays()
    assert share(frames(convert("perf.rec")), lambda stack: holds(stack, "hot", "main")) >= 0.95


def test_registers_that_were_asked_for_stay_and_no_others():
    words = planted(record(*TIMER, "--user-regs", secrets(), 20, "last"))
    assert words & values_in(dump("perf.rec", "SAMPLE"))
    words = planted(record(*TIMER, "--user-regs=sp", secrets(), 20, "last"))
    assert not leaked(words)


def test_code_that_a_program_makes_is_code():
    record(*TIMER, secrets())
    (made,) = (int(mapping["address"], 16) for mapping in dump("perf.rec", "MMAP2")
               if mapping["filename"] == "//anon")
    assert any(made < value < made + 16 for value in values_in(dump("perf.rec", "SAMPLE")))


def test_samples_that_are_read_after_their_processes_have_gone():
    need_rings(8192)
    with Recorder(*TIMER, "-m", "8M", "sh", "-c", 'read line; "$0"; echo end; read line',
                  secrets()) as rec:
        rec.freeze()
        rec.popen.stdin.write(b"\n")
        words = planted(" ".join(iter(rec.read_line, "end")))
        rec.thaw()
        rec.end_command(1)
    assert not leaked(words) and not strays()
    assert share(frames(convert("perf.rec")), lambda stack: holds(stack, "hot", "main")) >= 0.5


@pytest.mark.alone
def test_mappings_that_share_the_samples_rings():
    """The user's allowance holds these rings and no more."""
    need_recording()
    if kernel_setting("perf_event_paranoid") < 0 or kernel_setting("perf_event_mlock_kb") != 516:
        pytest.skip("the limit on locked memory is not the usual one")
    user = 40000 + os.getpid() % 20000
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    os.chmod(".", 0o777)
    copy(REC, "rec")
    copy(secrets(), "secrets")
    rec = ["prlimit", "--memlock=0", *(become if os.geteuid() == 0 else []), "./rec"]
    words = planted(record(*TIMER, "--call-graph", "pruned,1024", "-m", "512K", "./secrets",
                           wrapper=rec))
    assert not leaked(words) and not strays()
    assert share(frames(convert("perf.rec")), lambda stack: holds(stack, "hot", "main")) >= 0.5


@pytest.mark.slow
def test_while_mappings_are_lost_callers_are_kept_and_text_is_not():
    script = 'read line; for i in $(seq 400); do /bin/true; done; "$0" 40 last; echo end; read line'
    with Recorder(*TIMER, "--call-graph", "pruned,512", "-m", "512K", "taskset", "-c",
                  min(os.sched_getaffinity(0)), "sh", "-c", script, secrets()) as rec:
        rec.freeze()
        rec.popen.stdin.write(b"\n")
        words = numbers(iter(rec.read_line, "end"))
        rec.thaw()
        wait_until(lambda: "mappings were lost" in rec.said())
        rec.signal(signal.SIGTERM)
        rec.wait(128 + signal.SIGTERM)
    # The last two are pointers, which cannot then be told from code.
    assert not leaked(words[:-2])
    samples = dump("perf.rec", "SAMPLE")[-30:]
    assert share(samples, lambda sample: any(
        0 < abs(value - int(sample["ip"], 16)) < 4096 for _, value in stack_words(sample))) >= 0.8


REAL_PROGRAMS = ["sh", "-c", """
    /usr/bin/python3 -c 'import json, threading
threading.Thread(target=json.dumps, args=([[n] for n in range(99999)],)).start()'
    ls -lR /usr/include/linux | sort | gzip > /dev/null"""]


@pytest.mark.slow
def test_real_programs_keep_only_addresses():
    need("/usr/bin/python3")
    record("-F", 5000, *REAL_PROGRAMS)
    assert not strays()


@pytest.mark.slow
def test_real_programs_unwind_as_from_whole_copies():
    """Two events sample the same faults."""
    need("/usr/bin/python3")
    need_rings(32768)
    record("-m", "32M", "-d", "-c", 7, "-e",
           "page-faults/call-graph=pruned,stack-size=32768,name=pruned/u", "-e",
           "page-faults/call-graph=dwarf,name=whole/u", *REAL_PROGRAMS)
    stacks = defaultdict(dict)
    for event, *fault, stack in convert("perf.rec", "--no-lines").rows(
            "SELECT event, tid, addr, ip, stack_id FROM samples s JOIN stacks"
            " ON stacks.id = stack_id WHERE status = 'complete' OR event = 'pruned'"):
        stacks[tuple(fault)].setdefault(event, []).append(stack)
    pairs = [pair for pair in stacks.values() if len(pair) == 2]
    assert len(pairs) >= 200
    assert [pair for pair in pairs if not set(pair["whole"]) <= set(pair["pruned"])] == []
