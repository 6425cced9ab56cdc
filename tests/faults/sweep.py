"""Runs a command once for each allocation or write of it that can fail, or be its last.

Every run must end in the right result, or in an error that names the cause and changes no file.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import pytest

from harness import CPUS, need, run, workload

OUTPUT = "out"
# These runs take milliseconds, so only a hang takes this long.
TIMEOUT = 120
# Each call by which an output comes to be, and how it fails.
WRITES = {"write": "ENOSPC", "writev": "ENOSPC", "pwrite64": "ENOSPC", "ftruncate": "ENOSPC",
          "fsync": "EIO", "fdatasync": "EIO", "link": "ENOSPC", "linkat": "ENOSPC",
          "rename": "ENOSPC", "renameat": "ENOSPC", "renameat2": "ENOSPC"}
# A command that rec starts is let go.
STRACE = ["strace", "-fqq", "--detach-on=execve"]
# SQLite words a failed write itself.
NAMES_WRITE = re.compile("No space left|Input/output error|disk is full|disk I/O error")
NAMES_MEMORY = re.compile("out of memory|Cannot allocate memory|cannot start a thread",
                          re.IGNORECASE)


@dataclass
class Job:
    """A command that runs in a folder where the file OUTPUT already holds `previous`.

    `meaning` turns a right OUTPUT, or standard output, into something that can be compared.
    """

    command: list
    meaning: Callable[[Path], object] = Path.read_bytes
    previous: bytes = b"the previous output"
    to_stdout: bool = False
    failure_statuses: tuple = (1,)
    in_place: bool = False  # OUTPUT is a database that is changed, and not replaced.

    def attempt(self, wrapper=(), environment=None):
        """Run in a new folder. Returns it, and the result."""
        folder = Path(tempfile.mkdtemp(dir=".")).resolve()
        (folder / OUTPUT).write_bytes(self.previous)
        with open(folder / OUTPUT if self.to_stdout else os.devnull, "wb") as stdout:
            return folder, subprocess.run(
                [*wrapper, *self.command], cwd=folder, env=environment, stdout=stdout,
                stderr=subprocess.PIPE, text=True, errors="replace", timeout=TIMEOUT)

    def learn(self, **how):
        folder, result = self.attempt(**how)
        assert result.returncode == 0, result.stderr
        self.right_bytes = (folder / OUTPUT).read_bytes()
        self.right = self.meaning(folder / OUTPUT)

    def is_right(self, files, folder):
        return files[OUTPUT] == self.right_bytes or self.meaning(folder / OUTPUT) == self.right

    def judge_success(self, files, folder, messages):
        if not self.is_right(files, folder):
            return "a wrong result"
        del files[OUTPUT]
        keeps_old = not self.to_stdout and not self.in_place
        if keeps_old and files.pop(f"{OUTPUT}.old", None) != self.previous:
            return "the previous output was lost"
        return f"left {sorted(files)}" if files else "succeeded"

    def judge_failure(self, files, folder, messages):
        if files.pop(OUTPUT, None) != self.previous and not self.to_stdout:
            return "the previous output was changed"
        if files.get(f"{OUTPUT}.old") == self.previous:
            del files[f"{OUTPUT}.old"]
        return f"left {sorted(files)}" if files else "failed"

    def judge_death(self, files, folder, number):
        if files.get(OUTPUT) == self.previous:
            verdict = "failed"
        elif OUTPUT not in files or not self.is_right(files, folder):
            return "a partial or missing result"
        elif not self.in_place and files.get(f"{OUTPUT}.old") != self.previous:
            return "the previous output was lost"
        else:
            verdict = "succeeded"
        litter = sorted(files.keys() - {OUTPUT, f"{OUTPUT}.old"})
        return f"left {litter}" if litter and number != signal.SIGKILL else verdict

    def judge(self, names_cause=None, signal_number=None, **how):
        """"succeeded", "failed", or what was wrong."""
        folder, result = self.attempt(**how)
        if self.in_place and (result.returncode == -signal.SIGKILL or "crashed" in result.stderr):
            self.meaning(folder / OUTPUT)  # The first reader plays the journal back.
            (folder / f"{OUTPUT}-journal").unlink(missing_ok=True)  # If it was not in force.
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        if result.returncode == 0:
            verdict = self.judge_success(files, folder, result.stderr)
        elif signal_number and result.returncode == -signal_number:
            verdict = self.judge_death(files, folder, signal_number)
        elif signal_number or result.returncode not in self.failure_statuses:
            verdict = f"status {result.returncode}"
        elif not names_cause.search(result.stderr):
            verdict = "the cause is not named"
        else:
            verdict = self.judge_failure(files, folder, result.stderr)
        shutil.rmtree(folder)
        return verdict if verdict in ("succeeded", "failed") else f"{verdict}: {result.stderr}"


def conclude(faults, judge):
    with ThreadPoolExecutor(CPUS) as pool:
        verdicts = dict(zip(faults, pool.map(judge, faults)))
    kinds = Counter(verdicts.values())
    print(f"{len(faults)} faults: {kinds['failed']} errors, {kinds['succeeded']} right results")
    wrong = {verdict: fault for fault, verdict in reversed(verdicts.items())
             if verdict not in ("succeeded", "failed")}
    assert not wrong, "\n".join(f"fault {fault} and {kinds[verdict] - 1} more: {verdict}"
                                for verdict, fault in list(wrong.items())[-20:])
    assert kinds["failed"], "no fault was felt"


def fail_each(job, library, names_cause, choose=None, **settings):
    """With a library of tests/workloads, which says what the settings mean."""
    base = os.environ | {"LD_PRELOAD": str(workload(library, "-shared", "-fPIC"))}
    base |= {key: str(value) for key, value in settings.items() if value}
    counted = Path("count").resolve()
    job.learn(environment=base | {"FAIL_COUNT": str(counted)})
    count, *firsts = map(int, counted.read_text().split())
    numbers = range(1, count + 1)
    if choose and not os.environ.get("EXHAUSTIVE"):
        numbers = choose(numbers, sorted(firsts))
    conclude(numbers, lambda n: job.judge(names_cause, environment=base | {"FAIL_AT": str(n)}))


def one_per_stack(numbers, firsts):
    return firsts


def one_in_40(numbers, firsts):
    return numbers[::40]


def fail_each_allocation(job, choose=None, for_good=False, spare=None):
    """`choose` picks some of them, to save time, unless EXHAUSTIVE is set."""
    fail_each(job, "fail_allocation.c", NAMES_MEMORY, choose, FAIL_REST=for_good, FAIL_SPARE=spare)


def need_strace():
    need("strace")
    if run("strace", "-o", os.devnull, "true", status=None).returncode:
        pytest.skip("strace may not trace here")


def each_call(job, names):
    """As (name, N). strace numbers the calls of each name in each thread. Messages are left out."""
    need_strace()
    log = Path("calls").resolve()
    job.learn(wrapper=[*STRACE, "-o", log, "-e", "trace=?" + ",?".join(names)])
    made, calls = Counter(), set()
    for thread, name, first in re.findall(r"^(\d+) +(\w+)\(([^,)]*)", log.read_text(), re.M):
        made[thread, name] += 1
        if first != "2":
            calls.add((name, made[thread, name]))
    return sorted(calls)


def injecting(call, what):
    name, n = call
    return [*STRACE, "-o", os.devnull, "-e", f"trace={name}",
            "-e", f"inject={name}:{what}:when={n}"]


def fail_each_write(job, names=WRITES):
    conclude(each_call(job, names), lambda call: job.judge(
        NAMES_WRITE, wrapper=injecting(call, f"error={WRITES[call[0]]}")))


def signal_at_each_write(job, number):
    conclude(each_call(job, [*WRITES, "unlink", "unlinkat"]), lambda call: job.judge(
        signal_number=number,
        wrapper=["env", "--default-signal", *injecting(call, f"signal={number.name}")]))
