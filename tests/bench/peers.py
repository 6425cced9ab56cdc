"""Peers that no package of this machine has: the project's last release, and a recent perf."""

import functools
import os
import subprocess

import pytest

from harness import BUILD, CPUS, ROOT, run

RELEASE = os.environ.get("RELEASE", "3569ce1")
UNSTABLE = "deb http://deb.debian.org/debian unstable main\n"


@functools.cache
def released(program):
    """The path of one of the last release's programs, which is built from the history."""
    folder = BUILD / "peers" / RELEASE
    if not (folder / "Makefile").exists():
        sources = run("git", "-C", ROOT, "archive", RELEASE, text=False, status=None)
        if sources.returncode:
            pytest.skip(f"commit {RELEASE} is not in this clone")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=sources.stdout, check=True)
    run("env", "-u", "BUILD", "-u", "MAKEFLAGS", "make", "-C", folder, f"-j{CPUS}")
    return folder / "build/bin" / program


def unpack_unstable(package, root):
    """With all that it needs. apt keeps its state in that folder, so the host is not changed."""
    for folder in "lists/partial", "archives/partial":
        (root / "apt" / folder).mkdir(parents=True, exist_ok=True)
    (root / "apt/sources.list").write_text(UNSTABLE)
    settings = {"Dir::Etc::SourceList": root / "apt/sources.list",
                "Dir::Etc::SourceParts": "/dev/null", "Dir::State::Lists": root / "apt/lists",
                "Dir::State::status": "/dev/null", "Dir::Cache": root / "apt",
                "APT::Sandbox::User": run("id", "-un").stdout.strip()}
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    for words in ["update"], ["install", "--download-only", "--no-install-recommends", package]:
        if run(*apt, *words, status=None).returncode:
            return
    for archive in root.glob("apt/archives/*.deb"):
        run("dpkg-deb", "-x", archive, root)


@functools.cache
def perfs():
    """The command of each perf by its version: this machine's, and that of Debian's unstable."""
    root = BUILD / "peers/unstable"
    if not (root / "usr/bin/perf").exists():
        unpack_unstable("linux-perf", root)
    commands = [["perf"], *([loader, "--library-path", loader.parent, root / "usr/bin/perf"]
                            for loader in root.glob("usr/lib/*-linux-gnu/ld-linux*"))]
    return {".".join(run(*command, "--version").stdout.split()[-1].split(".")[:2]): command
            for command in commands}
