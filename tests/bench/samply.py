"""samply, a peer that unwinds as it records. It is always told to save its profile and no more."""

import functools
import gzip
import json
import shutil

from harness import BUILD, run

PROGRAM = shutil.which("samply") or BUILD / "samply/bin/samply"
RECORD = (PROGRAM, "record", "--save-only", "--rate", 999)
IMPORT = (PROGRAM, "import", "--save-only")
# What it asks the kernel for.
STACK_BYTES = 32000
# Its addresses count from the start of a program, which is here unless that can be moved.
FIXED_START = 0x400000


@functools.cache
def absence():
    """Why it cannot be had, or None. Debian has no package of it, so it comes from conda-forge."""
    if not shutil.which(PROGRAM):
        if not shutil.which("micromamba"):
            return "it is not installed, nor is micromamba"
        run("micromamba", "create", "-qy", "-p", BUILD / "samply", "--override-channels",
            "-c", "conda-forge", "samply", status=None)
    return None if shutil.which(PROGRAM) else "micromamba could not install it"


@functools.cache
def refusal():
    """Why it cannot record here, or None."""
    if absence():
        return absence()
    trial = run(*RECORD, "-o", "trial.json.gz", "true", status=None, input="")
    return "it says: " + trial.stderr.strip().partition("\n")[0] if trial.returncode else None


def stack_ends(path):
    """For each sample, whether it is of user code, and its outermost frame's file and address."""
    with gzip.open(path) as file:
        profile = json.load(file)
    for thread in profile["threads"]:
        stacks, frames = thread["stackTable"], thread["frameTable"]
        libraries = thread["resourceTable"]["lib"]
        for stack in thread["samples"]["stack"]:
            if stack is None:
                continue
            category = profile["meta"]["categories"][frames["category"][stacks["frame"][stack]]]
            while stacks["prefix"][stack] is not None:
                stack = stacks["prefix"][stack]
            frame = stacks["frame"][stack]
            resource = thread["funcTable"]["resource"][frames["func"][frame]]
            name = resource >= 0 and profile["libs"][libraries[resource]]["name"]
            yield category["name"] != "Kernel", name, frames["address"][frame]


def count(path, starts):
    """Its samples, those of user code, and those of them that reach one of the functions given."""
    ends = list(stack_ends(path))
    reached = [any(name == module and (address - start) % FIXED_START < size
                   for module, start, size in starts) for is_user, name, address in ends if is_user]
    return len(ends), len(reached), sum(reached)
