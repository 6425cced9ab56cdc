"""Each allocation and each write of a small run fails in turn, and each write is the last.

sweep.py says what must hold. rec has test_recorder_failures.py.
"""

import signal
from pathlib import Path

import pytest

import blocks
import dialects
import scenes
import specimens
from harness import PERF2SQL, PERFQ, RECFILE, run
from sweep import (OUTPUT, Job, fail_each_allocation, fail_each_write, one_in_40, one_per_stack,
                   signal_at_each_write)

pytestmark = pytest.mark.slow

SQLITE = "libsqlite3"
PERF_DATA = dialects.SPECIMENS | {"fields": lambda: specimens.fields().file()}


def save(name, data):
    Path(name).write_bytes(data)
    return Path(name).resolve()


def root():
    return specimens.install_app(Path("root").resolve())


def container():
    parts = specimens.container(specimens.stacks(), *specimens.target_files())
    for block in parts:
        block.flags |= blocks.ZSTD if block.body else 0
    return save("in.rec", blocks.join(parts))


def conversion(*arguments, **options):
    return Job([PERF2SQL, "--symfs", root(), "-o", OUTPUT, "-j1", *arguments], scenes.dump,
               **options)


def database(name="perf.db"):
    others = [save(make.__name__, make().file()) for make in (specimens.tracing, specimens.counts)]
    run(PERF2SQL, "--symfs", root(), "-o", name, container(), *others)
    return Path(name).resolve()


# perf2sql

def test_perf2sql_with_sqlites_allocations():
    fail_each_allocation(conversion(container()), one_in_40)


# The rest spare SQLite's own allocations, which are nine in ten and much the same in every run.

def test_perf2sql_each_allocation():
    fail_each_allocation(conversion(container()), spare=SQLITE)


@pytest.mark.parametrize("make", specimens.ALL)
def test_perf2sql_on_each_kind_of_record(make):
    fail_each_allocation(conversion(save("in.data", make().file())), one_per_stack, spare=SQLITE)


@pytest.mark.parametrize("jobs, for_good", [("-j1", True), ("-j3", False)])
def test_perf2sql_with_threads_or_no_memory_left(jobs, for_good):
    fail_each_allocation(conversion(container(), jobs), one_per_stack, for_good, spare=SQLITE)


def test_perf2sql_while_workers_unwind():
    job = conversion(save("in.data", specimens.turnover(150).file()), "-j3")
    fail_each_allocation(job, one_per_stack, spare=SQLITE)


def appending():
    previous = database().read_bytes()
    return conversion(save("more", specimens.fields().file()), "--append", "--label", "a=b",
                      previous=previous, in_place=True)


def test_perf2sql_appending():
    fail_each_allocation(appending(), one_per_stack, spare=SQLITE)


@pytest.mark.parametrize("option", ["-j1", "-j3", "--plain-inserts"])
def test_perf2sql_each_write(option):
    scenes.busy("busy.data", 5000)
    fail_each_write(conversion(container(), Path("busy.data").resolve(), option))


def test_perf2sql_each_write_when_appending():
    fail_each_write(appending())


# recfile

def recfile_job(arguments, input):
    paths = {"container": container, "directory": directory}
    path = paths[input]() if input in paths else save("in", PERF_DATA[input]())
    words = arguments.replace("ROOT", str(root())).split()
    return Job([RECFILE, *words, path], to_stdout="-o" not in words)


def directory():
    data = specimens.stacks()
    Path("in").mkdir()
    save("in/data.0", data.data())
    data.features[24], data.records = data.words([1]), []
    data.write("in/data")
    return Path("in").resolve()


RECFILE_RUNS = [
    ("info", "container"), ("verify", "container"), ("dump --json", "container"),
    ("dump", "directory"), (f"pack --symfs ROOT -o {OUTPUT}", "container"),
    (f"convert --to rec -o {OUTPUT}", "container"), (f"convert --to perf -o {OUTPUT}", "container"),
    *((f"convert --to {form} -o {OUTPUT}", input) for form in ("rec", "perf")
      for input in PERF_DATA)]


@pytest.mark.parametrize("arguments, input", RECFILE_RUNS)
def test_recfile(arguments, input):
    job = recfile_job(arguments, input)
    fail_each_allocation(job)
    fail_each_write(job)


# perfq

def perfq_job(arguments):
    words = arguments.split()
    return Job([PERFQ, *words, "-i", database()], to_stdout="-o" not in words)


def test_perfq_with_sqlites_allocations():
    fail_each_allocation(perfq_job(f"top -o {OUTPUT}"), one_in_40)


@pytest.mark.parametrize("arguments", [
    "summary", "tree --under main --comm app", "lines hot", "callers hot --format json",
    f"stat --format csv -o {OUTPUT}",
    f"flame -o {OUTPUT}",
    *(f"export --to {form} -o {OUTPUT}"
      for form in ("folded", "pprof", "speedscope", "firefox", "perf-script", "chrome"))])
def test_perfq(arguments):
    job = perfq_job(arguments)
    fail_each_allocation(job, spare=SQLITE)
    fail_each_write(job)


# All three

@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("make", [
    lambda: conversion(container(), "-j3"), appending,
    lambda: recfile_job(f"convert --to perf -o {OUTPUT}", "container"),
    lambda: recfile_job(f"pack --symfs ROOT -o {OUTPUT}", "container"),
    lambda: perfq_job(f"flame -o {OUTPUT}")],
    ids=["perf2sql", "append", "convert", "pack", "perfq"])
def test_a_signal_at_each_write(make, number):
    signal_at_each_write(make(), number)
