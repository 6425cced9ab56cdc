"""Whatever happens to a database, in any order, it holds what a plain list says that it must."""

import random
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness import PERF2SQL, PERFQ, RECFILE, ROOT, Database, convert, run
from scenes import busy, execute

GOLDEN = ROOT / "tests/golden/v1.db"
SAMPLES = """SELECT time_ns, period, (SELECT group_concat(function) FROM stack_frames f
  WHERE f.stack_id = s.stack_id) FROM samples s WHERE recording_id = ? ORDER BY id"""
ALTERATIONS = [
    "PRAGMA journal_mode = WAL", "PRAGMA journal_mode = DELETE", "VACUUM", "ANALYZE",
    "CREATE INDEX IF NOT EXISTS mine ON sample_rows (stack_id DESC)",
    "DROP INDEX IF EXISTS stack_ends_by_key"]


@dataclass(frozen=True)
class Copy:
    """A file with some or all of the samples of one run."""

    path: Path
    run: int
    samples: tuple


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Of five runs: whole, cut in two places, and in the other format."""
    folder, found = tmp_path_factory.mktemp("copies"), []
    for number in range(5):
        whole, start = folder / f"{number}.data", 10**6 * (number + 1)
        samples = tuple((start + 10 * (i + 1), period, ",".join(stack)) for i, (_, period, stack)
                        in enumerate(busy(whole, 300, seed=number % 3, start=start)))
        run(RECFILE, "convert", whole, "--to", "rec", "-o", whole.with_suffix(".rec"))
        found += [Copy(whole, number, samples), Copy(whole.with_suffix(".rec"), number, samples)]
        for third in 1, 2:
            cut = folder / f"{number}-{third}.data"
            cut.write_bytes(whole.read_bytes()[:whole.stat().st_size * third // 3])
            count = convert(cut, output=folder / "cut.db").value("SELECT count(*) FROM samples")
            found.append(Copy(cut, number, samples[:count]))
    return found


@dataclass
class Held:
    """A recording that the database must have."""

    id: int
    added: int  # How many samples it came with.
    samples: list
    note: str = "none"


@dataclass
class Life:
    rng: random.Random
    copies: list
    held: dict = field(default_factory=dict)  # By run.
    last_id: int = 0
    is_collection: bool = False
    has_notes: bool = False
    has_orphans: bool = False
    db: Database = field(default_factory=lambda: Database("perf.db"))

    def begin_anew(self):
        self.held, self.last_id = {}, 0
        self.is_collection = self.has_notes = self.has_orphans = False

    def take(self, copy):
        held = self.held.get(copy.run)
        if not held:
            self.last_id += 1
            self.held[copy.run] = Held(self.last_id, len(copy.samples), list(copy.samples))
        elif len(copy.samples) > held.added:
            held.added, held.samples = len(copy.samples), list(copy.samples)

    def appended(self, *copies):
        self.is_collection, self.has_orphans = True, False
        for copy in copies:
            self.take(copy)

    def convert(self):
        copy = self.rng.choice(self.copies)
        words = self.rng.choice([[], [], ["--replace"]])
        is_refused = self.is_collection and not words
        run(PERF2SQL, copy.path, *words, status=int(is_refused))
        if not is_refused:
            self.begin_anew()
            self.take(copy)

    def append(self):
        chosen = self.rng.choices(self.copies, k=self.rng.randint(1, 3))
        run(PERF2SQL, "--append", *(copy.path for copy in chosen))
        self.appended(*chosen)

    def kill(self):
        """At any moment, so the append may have arrived: but then all of it."""
        copy = self.rng.choice(self.copies)
        if copy.run in self.held or not self.is_collection or self.has_orphans:
            inputs = [copy.path, "-"]  # It waits for ever.
        else:
            inputs = [copy.path]
        with subprocess.Popen([PERF2SQL, "-q", "--append", *inputs],
                              stdin=subprocess.PIPE) as child:
            time.sleep(self.rng.random() / 25)
            child.send_signal(self.rng.choice([signal.SIGKILL, signal.SIGTERM]))
            child.wait()
        run(PERFQ, "recordings")
        if inputs == [copy.path] and self.db.rows("SELECT 1 FROM recordings WHERE id > ?",
                                                  self.last_id):
            self.appended(copy)

    def drop(self):
        held = self.held.pop(self.rng.choice(list(self.held)))
        run(PERF2SQL, "--drop", held.id)
        self.appended()

    def delete_recording(self):
        held = self.held.pop(self.rng.choice(list(self.held)))
        execute(f"DELETE FROM recordings WHERE id = {held.id}")
        self.has_orphans = True

    def delete_samples(self):
        """Of one that no copy can add to."""
        held = self.rng.choice(list(self.held.values()))
        if self.db.value("SELECT status FROM recordings WHERE id = ?", held.id) == "complete":
            execute(f"DELETE FROM sample_rows WHERE recording_id = {held.id} AND period % 5 = 0")
            held.samples = [sample for sample in held.samples if (sample[1] or 1) % 5]

    def alter(self):
        execute(self.rng.choice(ALTERATIONS))

    def annotate(self):
        if not self.has_notes:
            execute("ALTER TABLE recordings ADD COLUMN note TEXT NOT NULL DEFAULT 'none'")
        held = self.rng.choice(list(self.held.values()))
        self.has_notes, held.note = True, f"note {self.rng.random()}"
        execute(f"UPDATE recordings SET note = '{held.note}' WHERE id = {held.id}")

    def go_back_to_the_first_release(self):
        """The next append migrates it."""
        for path in Path().glob("perf.db*"):
            path.unlink()
        shutil.copyfile(GOLDEN, "perf.db")
        self.begin_anew()
        for self.last_id in self.db.column("SELECT id FROM recordings ORDER BY id"):
            self.held[-self.last_id] = Held(self.last_id, 0, self.db.rows(SAMPLES, self.last_id))

    def step(self):
        steps = [self.convert, self.append, self.append, self.append, self.kill, self.alter]
        if self.held:
            steps += [self.drop, self.delete_recording, self.delete_samples, self.annotate]
        if self.rng.random() < 0.04:
            steps = [self.go_back_to_the_first_release]
        step = self.rng.choice(steps)
        print(step.__name__)
        step()

    def check(self):
        db, by_id = self.db, {held.id: held for held in self.held.values()}
        assert db.value("PRAGMA integrity_check") == "ok"
        assert set(db.column("SELECT id FROM recordings")) == set(by_id)
        for held in by_id.values():
            assert db.rows(SAMPLES, held.id) == held.samples
            if self.has_notes:
                assert db.value("SELECT note FROM recordings WHERE id = ?", held.id) == held.note
            if held.added:
                assert held.added == db.value(
                    "SELECT sum(self_samples) FROM profile p JOIN events e ON e.id = p.event_id"
                    " WHERE e.recording_id = ? AND function NOT NULL", held.id)
        for table in [] if self.has_orphans else ["sample_rows", "events", "threads", "mappings"]:
            assert set(db.column(f"SELECT DISTINCT recording_id FROM {table}")) <= set(by_id)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow)
                                       for seed in range(1, 8))])
def test_a_life(copies, seed):
    life = Life(random.Random(seed), copies)
    (life.go_back_to_the_first_release if seed % 2 else life.convert)()
    for _ in range(50):
        life.step()
        life.check()
