"""A rec that runs in the background, and a workload that takes page faults when it is told to."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from harness import PERF2SQL, REC, TIMEOUT, Database, need_recording, run, workload

# Every page fault, with its address.
FAULTS = ["-e", "page-faults:u", "-c", "1", "-d"]


def wait_until(condition):
    """Return the condition's first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def states(pid):
    """Of its threads, as ps shows them."""
    found = set()
    for tid in os.listdir(f"/proc/{pid}/task"):
        with suppress(FileNotFoundError, ProcessLookupError):
            found.add(Path(f"/proc/{pid}/task/{tid}/stat").read_text().rpartition(") ")[2][0])
    return found


def memory_of(pid, field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def crowd(steady=1, chains=0):
    return [workload("crowd.c"), steady, chains]


def steps(db):
    """The page numbers of crowd's faults, as recorded, in rising order."""
    return db.column("SELECT addr / ? FROM samples WHERE symbol = 'step' ORDER BY 1",
                     os.sysconf("SC_PAGESIZE"))


def count_consecutive(pages):
    """How many there are, given that none is missing in between and none is there twice."""
    assert pages == list(range(pages[0], pages[0] + len(pages)))
    return len(pages)


def lost(db):
    return db.value("SELECT coalesce(sum(count), 0) FROM losses WHERE kind = 'ring'")


def convert_so_far(path="perf.rec"):
    """The database of a file that is being written, or None if it is too early for one."""
    result = run(PERF2SQL, path, "-o", "so-far.db", status=None)
    return None if result.returncode else Database("so-far.db", result.stderr)


class Process:
    """A command in a process group of its own, which ends with the `with` block."""

    def __init__(self, *command, **options):
        options.setdefault("stdout", subprocess.PIPE)
        self.popen = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                                      start_new_session=True, bufsize=0, **options)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.__exit__(None, None, None)

    def read_line(self):
        line = self.popen.stdout.readline().decode()
        assert line
        return line.strip()

    def step(self, work):
        """Have the crowd that it runs take that many faults a thread, or a puppet that step."""
        self.popen.stdin.write(f"{work}\n".encode())
        self.read_line()

    def signal(self, number):
        os.kill(self.pid, number)


class Crowd(Process):
    def __init__(self, steady=1, chains=0, wrapper=(), program=None):
        super().__init__(*wrapper, program or crowd()[0], steady, chains)
        self.read_line()

    def threads(self):
        return sorted(int(name) for name in os.listdir(f"/proc/{self.pid}/task"))


class Recorder(Process):
    """rec, once it is recording. It takes commands on --control."""

    def __init__(self, *arguments, wrapper=(), program=REC, **options):
        need_recording()
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        self.log = Path(f"rec-{self.commands}.log").resolve()
        with open(self.log, "wb") as log:
            super().__init__(*wrapper, program, "--control", f"fd:{commands},{answers}", *arguments,
                             pass_fds=(commands, answers), stderr=log, **options)
        os.close(commands)
        os.close(answers)
        self.tell("ping")

    def __exit__(self, *_):
        super().__exit__()
        os.close(self.commands)
        os.close(self.answers)

    def said(self):
        return self.log.read_text(errors="backslashreplace")

    def tell(self, command):
        os.write(self.commands, f"{command}\n".encode())
        assert os.read(self.answers, 5) == b"ack\n\0", self.said()

    def freeze(self):
        self.signal(signal.SIGSTOP)
        wait_until(lambda: states(self.pid) == {"T"})

    def thaw(self):
        self.signal(signal.SIGCONT)

    def wait(self, status=0):
        """Return what it said."""
        assert self.popen.wait(TIMEOUT) == status, self.said()
        return self.said()

    def stop(self):
        self.tell("stop")
        return self.wait()

    def end_command(self, status=0):
        """Close the command's input, and wait."""
        self.popen.stdin.close()
        return self.wait(status)
