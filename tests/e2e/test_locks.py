"""rec --locks and perfq locks."""

import shutil
from pathlib import Path

import pytest
from harness import REC, convert, need_root, profile, run, workload
from reports import MS, ask, perfq
from running import Process, Recorder


@pytest.fixture(autouse=True)
def may_trace():
    need_root("use tracepoints")


def test_the_contended_lock_is_named_with_both_stacks_and_idle_waits_are_apart():
    db = profile("--locks", workload("server.c", "-fomit-frame-pointer"), 300)
    name, count, waited, stack, waker = ask("name count duration_ns stack waker_stack", "locks")[0]
    assert (name, count) == ("cache_lock", 3) and 270 * MS < waited < 400 * MS
    assert "main;handle;look_up;" in stack and "flusher;flush_cache;" in waker
    assert set(ask("kind", "locks")) == {"mutex"}
    table = perfq("locks")
    assert "< look_up < handle" in table.stdout and "< flush_cache" in table.stdout
    assert "--idle" in table.stderr
    assert ask("kind", "locks", "--idle", "-n", 1) == ["condition"]
    assert db.column("SELECT DISTINCT kind FROM lock_waits WHERE name LIKE 'queue_filled+0x%'") == [
        "condition"]


def test_idle_waits_are_known_without_any_names():
    shutil.copy(workload("server.c", "-static"), "server")
    run("strip", "server")
    profile("--locks", "./server", 100)
    ((name, kind, waited), *others) = ask("name kind duration_ns", "locks")
    assert (name, kind) == (None, "mutex") and waited > 90 * MS
    assert all(waited < 50 * MS for _, _, waited in others)


def test_each_waiter_gets_the_thread_that_woke_it():
    Path("chain.c").write_text("""
        #include <pthread.h>
        #include <unistd.h>
        struct { _Atomic long count; pthread_mutex_t lock; } shared;
        void *pass(void *p) {
            shared.count++; pthread_mutex_lock(&shared.lock); pthread_mutex_unlock(&shared.lock);
            return p;
        }
        int main(void) {
            pthread_t t[3];
            pthread_mutex_lock(&shared.lock);
            for (int i = 0; i < 3; i++) pthread_create(&t[i], 0, pass, 0);
            while (shared.count < 3) usleep(1000);
            usleep(200000);
            pthread_mutex_unlock(&shared.lock);
            for (int i = 0; i < 3; i++) pthread_join(t[i], 0);
        }""")
    run("gcc", "-O2", "-pthread", "chain.c", "-o", "chain")
    pairs = profile("--locks", "./chain").rows(
        "SELECT waker_thread_id, thread_id FROM lock_waits WHERE name = 'shared+0x8'"
        " ORDER BY start_ns + duration_ns")
    assert len(pairs) == 3 and pairs[0][0]
    assert [waker for waker, _ in pairs[1:]] == [woken for _, woken in pairs[:-1]]


def stuck():
    Path("stuck.c").write_text("""
        #include <pthread.h>
        #include <unistd.h>
        pthread_mutex_t own;
        int main(void) {
            pthread_mutex_lock(&own); write(1, "\\n", 1); pthread_mutex_lock(&own);
        }""")
    run("gcc", "-pthread", "stuck.c", "-o", "stuck")
    return "./stuck"


def test_a_deadlock_from_before_the_recording():
    with Process(stuck()) as process:
        process.read_line()
        run("sleep", 0.1)
        profile("--locks", "-p", process.pid, "--duration", 0.1)
    ((name, unfinished, waited, stack),) = ask("name unfinished duration_ns stack", "locks")
    assert (name, unfinished) == ("own", 1) and waited > 50 * MS and "main;" in stack


def test_a_deadlock_is_an_unfinished_wait():
    with Recorder("--locks", stuck()) as rec:
        rec.read_line()
        run("sleep", 0.1)
        rec.stop()
    convert("perf.rec")
    assert ask("name unfinished waker_stack", "locks") == [("own", 1, None)]


def test_a_named_event_is_not_recorded_twice():
    plan = run(REC, "--dry-run", "-e", "sched:sched_waking", "--locks", "true").stdout
    assert plan.count('"name": "sched:sched_waking"') == 1
