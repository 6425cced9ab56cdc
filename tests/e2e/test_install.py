"""Installing: from the checkout, from packages and from a clone; and the static recorder."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from craft import PerfData
from harness import (BUILD, CPUS, ROOT, TIMEOUT, convert, make, need, need_recording, need_root,
                     run, run_make, workload)

pytestmark = pytest.mark.slow

PROGRAMS = ["rec", "perf2sql", "recfile", "perfq"]


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*")
                  if not path.is_dir())


def libraries_of(program):
    return sorted(re.findall(r"NEEDED.*\[(lib\w+)", run("readelf", "-d", program).stdout))


def check_main_job(folder, recorder="rec"):
    need_recording()
    run(folder / recorder, workload("spin.c"), 100)
    run(folder / "recfile", "verify", "perf.rec")
    run(folder / "perf2sql")
    assert json.loads(run(folder / "perfq", "top", "--format", "json").stdout)[0][
        "function"] == "hot"
    assert " hot " in run(folder / "perfq", "run", workload("spin.c"), 100).stdout


def check_references(page, root=""):
    """The man page fits a terminal, and what it refers to is installed."""
    need("man")
    shown = run("man", "--warnings", "-l", page,
                env=os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert shown.stderr == ""
    assert not re.search(r"@[A-Z_]+@|\|-+\|", shown.stdout)
    see_also = shown.stdout.split("\nSEE ALSO\n")[1]
    programs = re.findall(r"(\w+)\(1\)", see_also.strip().splitlines()[0])
    assert len(programs) == 3 and all(list(page.parent.glob(f"{name}.1*")) for name in programs)
    manual = re.search(r"is\s+in\s+(/.*?),", see_also, re.S)[1]
    folder = Path(f"{root}{''.join(manual.split())}")
    pages = re.findall(r"[\w/-]+\.md", re.sub(r"-\n +", "-", shown.stdout))
    assert len(pages) > 2 and [name for name in pages if not (folder / name).exists()] == []


def need_checkout():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    need("lowdown")
    folder = tmp_path_factory.mktemp("prefix")
    run_make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def packages():
    need("lowdown", "dpkg-gencontrol")
    for stale in BUILD.glob("dist/*.deb"):
        stale.unlink()
    run_make("deb")
    return {path.name.split("_")[0]: path for path in BUILD.glob("dist/*.deb")}


def test_installed_programs_do_the_main_job(prefix):
    check_main_job(prefix / "bin")


def test_staging_and_uninstalling():
    need("lowdown")
    stage = Path("a stage").resolve()
    variables = [f"DESTDIR={stage}", "PREFIX=/opt/p", "REC_NAME=perfrec"]
    run_make("install", *variables)
    installed = files_under(stage / "opt/p")
    for name in ["perfrec", *PROGRAMS[1:]]:
        assert {f"bin/{name}", f"share/man/man1/{name}.1",
                f"share/bash-completion/completions/{name}"} <= set(installed)
    assert "bin/rec" not in installed
    assert "libdir=/opt/p/lib\n" in (stage / "opt/p/lib/pkgconfig/perfrec.pc").read_text()
    assert "RECORDER=/opt/p/bin/perfrec " in (
        stage / "opt/p/lib/systemd/system/perfrec.service").read_text()

    (stage / "opt/p/bin/rec").touch()
    run_make("uninstall", *variables)
    assert files_under(stage) == ["opt/p/bin/rec"]
    assert not (stage / "opt/p/share/doc/perf2sql").exists()


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_man_page_has_every_option_and_what_it_refers_to_is_installed(prefix, program):
    page = prefix / f"share/man/man1/{program}.1"
    check_references(page)
    shown = run("man", "--warnings", "--nh", "-l", page,
                env=os.environ | {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"})
    assert shown.stderr == ""
    assert re.search(rf"^NAME\n +{program} - \w", shown.stdout, re.M)
    assert {"SYNOPSIS", "OPTIONS", "EXAMPLES"} <= set(shown.stdout.splitlines())
    help = run(prefix / "bin" / program, "--help").stdout
    options = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help, re.M))
    assert options and options <= set(re.findall(r"--[\w-]+", shown.stdout))


@pytest.mark.parametrize("line, word, expected", [
    ("rec --call-g", "--call-g", ["--call-graph"]),
    ("rec --call-graph d", "d", ["dwarf"]),
    ("rec -e cpu-cl", "cpu-cl", ["cpu-clock"]),
    ("rec -e cpu-clock,page-f", "cpu-clock,page-f", ["cpu-clock,page-faults"]),
    ("rec -e cpu-clock:u,page-f", "u,page-f", ["u,page-faults"]),
    ("rec -- ./app --call-g", "--call-g", []),
    ("perf2sql --app", "--app", ["--append"]),
    ("perf2sql ", "", []),
    ("recfile ver", "ver", ["verify"]),
    ("perfq calle", "calle", ["callers", "callees"]),
    ("perfq fla", "fla", ["flame"]),
    ("perfq top --format j", "j", ["json"]),
])
def test_completion(prefix, line, word, expected):
    script = ('. "$1"; COMP_LINE=$2 COMP_POINT=${#2}; read -ra spec < <(complete -p "${1##*/}");'
              ' "${spec[-2]}" "${1##*/}" "$3"; echo "${COMPREPLY[@]}"')
    completion = prefix / "share/bash-completion/completions" / line.split()[0]
    result = run("bash", "-c", script, "bash", completion, line, word,
                 env=os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"})
    assert (result.stdout.split(), result.stderr) == (expected, "")


def test_the_shared_library_exports_just_its_header(prefix):
    library = prefix / "lib/libperfrec.so"
    declared = re.findall(r"^PREC_API .*?(\w+)\(", (prefix / "include/perfrec.h").read_text(), re.M)
    exported = re.findall(r" T (\S+)", run("nm", "-D", "--defined-only", library).stdout)
    assert sorted(name.split("@@PERFREC_")[0] for name in exported) == sorted(declared)
    assert all("@@PERFREC_" in name for name in exported)
    assert "soname: [libperfrec.so.1]" in run("readelf", "-d", library).stdout
    assert libraries_of(library) == ["libc", "libxxhash", "libzstd"]


@pytest.mark.parametrize("compiler, static", [("cc", False), ("cc", True), ("c++", False)])
def test_the_manuals_example_builds_against_the_installed_library(prefix, compiler, static):
    need("pkg-config", compiler)
    page = (ROOT / "docs/library.md").read_text()
    Path("count.c").write_text(re.search(r"```c\n(.*?)```", page, re.S)[1])
    command = re.findall(r"^cc (count\.c .*)", page, re.M)[static]
    environment = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
                                "LD_LIBRARY_PATH": f"{prefix}/lib"}
    run("sh", "-c", f"{compiler} -Wall -Wextra -Wpedantic -Werror {command}", env=environment)
    assert ("libperfrec" in libraries_of("count")) != static

    data = PerfData()
    cycles, faults = data.event("cycles"), data.event("faults")
    for time, event, period in (1, cycles, 100), (2, faults, 1), (3, cycles, 250):
        data.sample(time, event=event, period=period)
    assert run("./count", data.write(), env=environment).stdout == "cycles 2 350\nfaults 1 1\n"
    assert "count.c" in run("./count", "count.c", env=environment, status=1).stderr


def test_the_recorders_package_needs_little(packages):
    assert sorted(packages) == ["libperfrec-dev", "libperfrec1", "perf2sql", "perfrec"]
    depends = run("dpkg-deb", "-f", packages["perfrec"], "Depends").stdout
    assert sorted(item.split()[0] for item in depends.split(",")) == [
        "libc6", "libxxhash0", "libzstd1"]


def test_packages_install_beside_another_rec(packages):
    other = Path("other")
    (other / "DEBIAN").mkdir(parents=True)
    (other / "DEBIAN").chmod(0o755)
    (other / "DEBIAN/control").write_text(
        "Package: audio\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: as SoX\n")
    for name in "usr/bin/rec", "usr/share/man/man1/rec.1.gz":
        (other / name).parent.mkdir(parents=True)
        (other / name).write_text("audio")
    run("dpkg-deb", "--root-owner-group", "--build", other, "other.deb")

    root = Path("root").resolve()
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", "--log=dpkg.log", "--force-not-root", "--force-bad-path",
            "--force-depends", "--force-unsafe-io"]
    run(*dpkg, "--install", "other.deb", *packages.values())
    assert (root / "usr/bin/rec").read_text() == "audio"
    check_main_job(root / "usr/bin", recorder="perfrec")
    for name in "perfrec", "perfq":
        check_references(root / f"usr/share/man/man1/{name}.1.gz", root)
    run(*dpkg, "--purge", *packages)
    assert files_under(root / "usr") == ["bin/rec", "share/man/man1/rec.1.gz"]


def test_the_tarball_has_every_source():
    need_checkout()
    run_make("dist")
    with tarfile.open(max(BUILD.glob("dist/*.tar.gz"), key=os.path.getmtime)) as tarball:
        packed = {name.split("/", 1)[1] for name in tarball.getnames()}
    tracked = run("git", "-C", ROOT, "ls-files", "-z").stdout.split("\0")[:-1]
    assert {name for name in tracked if (ROOT / name).exists()} <= packed
    assert not any(name.startswith(("build/", ".git/")) for name in packed)


def test_a_clone_builds_with_clang_and_outlives_its_folder():
    """One test for both, since each would compile everything."""
    need("lowdown")
    need_checkout()
    compiler = "clang" if shutil.which("clang") else "gcc"
    clone, installed = Path("clone").resolve(), Path("installed").resolve()
    run("git", "clone", "-q", "--depth=1", ROOT.as_uri(), clone)
    run("env", "-u", "BUILD", "-u", "MAKEFLAGS", "make", "-C", clone, f"-j{CPUS}", "install",
        f"CC={compiler}", "CFLAGS=-O0 -Werror", f"PREFIX={installed}", timeout=3 * TIMEOUT)
    assert run("git", "-C", clone, "status", "--porcelain").stdout == ""
    shutil.rmtree(clone)
    check_main_job(installed / "bin")


def test_the_static_recorder_needs_nothing_on_its_target():
    recorder = make("static/rec")
    assert recorder.stat().st_size < 2_500_000
    assert libraries_of(recorder) == []

    need_root("change the root folder")
    need_recording()
    Path("bare").mkdir()
    shutil.copy(recorder, "bare/rec")
    shutil.copy(workload("spin.c", "-static"), "bare/app")
    run("chroot", "bare", "/rec", "/app", 100)
    db = convert("bare/perf.rec", "--symfs", "bare")
    assert "no_sysfs" in db.column("SELECT kind FROM problems")
    assert db.value("SELECT function FROM profile ORDER BY self_samples DESC LIMIT 1") == "hot"
