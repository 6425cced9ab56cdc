"""What perf2sql, recfile and perfq do to the file that -o names, and to their input."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import scenes
from harness import (BUILD, PERF2SQL, PERFQ, REC, RECFILE, ROOT, files, need_recording, need_root,
                     run)

# Each takes an input as its last word.
COMMANDS = {"perf2sql": [PERF2SQL], "append": [PERF2SQL, "--append"], "pack": [RECFILE, "pack"],
            "convert": [RECFILE, "convert", "--to", "perf"],
            "perfq": [PERFQ, "export", "--to", "speedscope", "-i"]}


def command(name, input, output):
    return [*COMMANDS[name], input, "-q", "-o", output]


def make_input(name, path="in", samples=3000):
    scenes.busy(path, samples)
    if name == "perfq":
        run(PERF2SQL, path, "-o", "made")
        os.rename("made", path)
    return Path(path).resolve()


def contents(name, path):
    """What tells one result from another, having checked that it is whole."""
    if name == "perfq":
        return Path(path).read_bytes()
    if COMMANDS[name][0] == RECFILE:
        run(PERF2SQL, "--strict", path, "-o", "check.db")
        path = "check.db"
    return len(scenes.dump(path)["sample_rows"])


@pytest.mark.parametrize("name", COMMANDS)
def test_an_input_is_not_replaced_under_any_name(name):
    path = make_input(name, "out.old", 10)
    os.link(path, "hard")
    os.symlink(path, "soft")
    os.symlink(".", "folder")
    Path("out").write_text("the previous output, which would become out.old")
    before = files()
    for output in ("out.old", "./out.old", path, "folder/out.old", "hard", "soft", "out"):
        assert "input" in run(*command(name, "out.old", output), status=1).stderr
        assert "input" in run(*command(name, "soft", output), status=1).stderr
    assert files() == before


@pytest.mark.parametrize("name", ["perf2sql", "pack", "convert"])
def test_standard_input_is_not_replaced(name):
    with make_input(name, samples=10).open() as input:
        before = files()
        assert "input" in run(*command(name, "-", "in"), stdin=input, status=1).stderr
    assert files() == before


@pytest.mark.parametrize("name", ["perf2sql", "pack", "convert", "perfq"])
@pytest.mark.slow
def test_several_at_once_leave_one_whole_result(name):
    inputs = [make_input(name, f"in{i}", 3000 + i) for i in range(4)]
    alone = []
    for input in inputs:
        run(*command(name, input, "out"))
        alone.append(contents(name, "out"))
    before = files().keys()
    for _ in range(3):
        children = [subprocess.Popen(command(name, input, "out")) for input in inputs]
        assert [child.wait() for child in children] == [0] * len(inputs)
        assert contents(name, "out") in alone and contents(name, "out.old") in alone
    assert files().keys() == before


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_a_file_system_that_fills_up(name):
    need_root("mount a small file system")
    run(*command(name, make_input(name, "small", 10), "previous"))
    os.mkdir("disk")
    mount = f"mount -t tmpfs -o size={os.path.getsize('previous') + 32768} none disk"
    if run("unshare", "-m", *mount.split(), status=None).returncode:
        pytest.skip("cannot mount a tmpfs")
    result = run("unshare", "-m", "sh", "-c",
                 f'{mount} && cp previous disk/out && "$@"; echo $?; ls disk;'
                 ' cmp previous disk/out',
                 "sh", *command(name, make_input(name, samples=20000), "disk/out"))
    assert result.stdout == "1\nout\n"
    assert "disk/out" in result.stderr and ("No space" in result.stderr or "full" in result.stderr)


@pytest.mark.parametrize("name", ["rec", "convert", "perfq", "perf2sql"])
def test_a_link_to_standard_output_is_not_replaced(name):
    """Such as /dev/stdout, when that is redirected to a file."""
    os.symlink("/proc/self/fd/1", "stdout")
    with open("redirected", "w") as redirected:
        run(*writing(name, "stdout"), stdout=redirected, status=1 if name == "perf2sql" else 0)
    assert Path("stdout").is_symlink() and not os.path.lexists("stdout.old")
    assert bool(os.path.getsize("redirected")) == (name != "perf2sql")


def writing(name, output):
    """A command of any of the programs, with its input made."""
    if name == "rec":
        need_recording()
        return [REC, "-q", "-o", output, "true"]
    return command(name, make_input(name, samples=10), output)


@pytest.mark.parametrize("name", ["rec", "convert", "perfq"])
def test_standard_output_that_is_appended_to_keeps_what_it_has(name):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        run(*writing(name, "/dev/stdout"), stdout=log)
    assert Path("log").read_bytes().startswith(b"earlier\n") and os.path.getsize("log") > 100


@pytest.mark.parametrize("name", ["rec", *COMMANDS])
def test_a_link_is_followed_and_kept(name):
    os.mkdir("there")
    os.symlink("there/hop", "link")
    os.symlink("target", "there/hop")
    words = writing(name, "link")
    for _ in range(2):
        run(*words)
        assert os.readlink("link") == "there/hop" and os.readlink("there/hop") == "target"
        assert os.path.getsize("there/target") and not os.path.lexists("link.old")


@pytest.mark.parametrize("words", [
    [PERF2SQL, "in", "--kallsyms", "symbols", "-o", "symbols"],
    [PERF2SQL, "in", "--kallsyms", "previous.old", "-o", "previous"],
    [PERF2SQL, "folder", "-o", "folder/data"], [RECFILE, "pack", "folder", "-o", "folder/data"],
    [PERF2SQL, "in", "-o", "program"], [RECFILE, "pack", "in", "-o", "perf.db"],
    [PERFQ, "top", "-o", "perf.db"]], ids=lambda words: " ".join(words[1:]))
def test_no_other_kind_of_input_is_replaced(words):
    scenes.busy("in", 10)
    run(PERF2SQL, "in")
    os.mkdir("folder")
    scenes.busy("folder/data", 10)
    Path("program").write_bytes(scenes.program().path.read_bytes())
    for name in "symbols", "previous", "previous.old":
        Path(name).write_text("ffffffff81000000 T _text\n")
    before = files(), Path("folder/data").read_bytes()
    assert "would be lost" in run(*words, status=1).stderr
    assert (files(), Path("folder/data").read_bytes()) == before


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("name", ["perf2sql", "append", "pack", "convert"])
def test_no_message_gets_into_an_output_when_standard_streams_are_closed(name, closed):
    Path("cut").write_bytes(make_input(name, samples=100).read_bytes()[:9000])
    assert "warning" in run(*COMMANDS[name], "cut", "-o", "open").stderr
    run("sh", "-c", f'"$@" {closed}', "sh", *COMMANDS[name], "cut", "-o", "closed")
    assert os.path.getsize("closed") == os.path.getsize("open")
    assert b"warning" not in Path("closed").read_bytes()


@pytest.mark.parametrize("name", ["a b", "it's $HOME; *", "-x", "new\nline"])
def test_the_next_command_can_be_pasted(name):
    need_recording()
    shell = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    for first in ([REC, f"--output={name}.rec", "sh", "-c", "seq 9999999 >/dev/null"],
                  [PERF2SQL, f"./{name}.rec", f"--output={name}.db"]):
        pasted = run(*first).stderr.partition("next: ")[2]
        assert pasted
        run("bash", "-c", pasted, env=shell)
        Path("perf.db").unlink(missing_ok=True)


@pytest.mark.parametrize("words", [["export", "--to", "speedscope"], ["top", "--format", "json"]])
def test_no_note_gets_into_data_where_standard_error_goes_too(words):
    shutil.copyfile(ROOT / "tests/golden/v1.db", "perf.db")
    apart = run(PERFQ, *words, "--recording", 1)
    assert apart.stderr
    assert run("sh", "-c", '"$@" 2>&1', "sh", *apart.args).stdout == apart.stdout


def test_a_query_on_standard_input_is_not_replaced():
    make_input("perfq", "perf.db", 10)
    Path("query").write_text("SELECT 1")
    with open("query") as query:
        assert "input" in run(PERFQ, "sql", "-", "-o", "query", stdin=query, status=1).stderr
