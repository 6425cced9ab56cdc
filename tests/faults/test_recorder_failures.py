"""Each allocation and each write of a small run of rec fails in turn, and each write is the last.

Unlike the other programs, rec keeps what it has written: that must convert to true rows.
"""

import signal
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import machines
from harness import REC, convert, need_recording, workload
from sweep import (NAMES_WRITE, OUTPUT, WRITES, Job, fail_each, fail_each_allocation,
                   fail_each_write, signal_at_each_write)

pytestmark = pytest.mark.slow

PAGES = 40


class Recording(Job):
    """The command takes PAGES page faults in touch(), and each is a sample."""

    def __init__(self, *options):
        need_recording()
        super().__init__([REC, "-o", OUTPUT, "-e", "page-faults:u", "-c1", *options,
                          workload("touch.c"), str(PAGES)], self.findings,
                         failure_statuses=(125,))

    @staticmethod
    def findings(path):
        """The status, the kinds of problem, and how many samples each name in the program has."""
        with tempfile.TemporaryDirectory(dir=".") as folder:
            db = convert(path, "--no-inline", "--no-lines", output=Path(folder, "db"))
            return (db.value("SELECT status FROM recordings"),
                    set(db.column("SELECT kind FROM problems")),
                    Counter(db.column("SELECT function FROM samples WHERE module = 'touch'")))

    def is_right(self, files, folder):
        """Less than everything is right only with a problem that says so."""
        status, problems, names = self.findings(folder / OUTPUT)
        _, usual_problems, _ = self.right
        return status == "complete" and (names["touch"] == PAGES or problems - usual_problems)

    def learn(self, **how):
        super().learn(**how)
        assert self.right[2]["touch"] == PAGES

    def judge_failure(self, files, folder, messages):
        if files.get(OUTPUT) == self.previous:
            return super().judge_failure(files, folder, messages)
        if files.pop(f"{OUTPUT}.old", None) != self.previous:
            return "the previous output was lost"
        status, _, names = self.findings(folder / OUTPUT)
        if status == "damaged" or names["touch"] > PAGES:
            return "a damaged recording"
        if status == "complete" and not self.is_right(files, folder):
            return "a part passes for the whole"
        return "failed" if files.keys() == {OUTPUT} else f"left {sorted(files)}"

    def judge_death(self, files, folder, number):
        return self.judge_failure({name: data for name, data in files.items()
                                   if ".tmp" not in name}, folder, "")


@pytest.mark.parametrize("options, for_good", [
    ([], False), ([], True), (["--call-graph", "dwarf,1024", "--embed"], False)],
    ids=["once", "for_good", "embedding"])
def test_each_allocation(options, for_good):
    fail_each_allocation(Recording(*options), for_good=for_good)


@pytest.mark.parametrize("halfway", [False, True])
def test_each_write(halfway):
    """Not by strace, which cannot tell these from the writes by which one thread wakes another."""
    fail_each(Recording("--embed"), "fail_write.c", NAMES_WRITE, FAIL_HALFWAY=halfway)


def test_each_sync_and_rename():
    fail_each_write(Recording(), WRITES.keys() - {"write"})


def test_killed_at_each_write():
    signal_at_each_write(Recording("--embed"), signal.SIGKILL)


@pytest.mark.parametrize("arguments", [
    "--list --sysfs SYSFS",
    "--dry-run -e {cs,faults}:S,mem:0x1000:w,cpu-clock/period=9,name=a/ --user-regs -a"])
def test_each_allocation_without_recording(arguments):
    """Until it has read its options, rec cannot know that 1 is not a command's status."""
    words = arguments.replace("SYSFS", str(machines.laptop().resolve())).split()
    fail_each_allocation(Job([REC, *words], to_stdout=True, failure_statuses=(1, 125)))
