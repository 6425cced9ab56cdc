"""The still flame graph, and what `perfq flame` does with its command line."""

import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import PERFQ, run
from stacks import AWKWARD_NAMES, Stacks, write_awkward, write_gaps, write_pair, write_usual

SVG = "{http://www.w3.org/2000/svg}"


def boxes(*arguments):
    """Each box's rectangle, by its tooltip."""
    run(PERFQ, "flame", "-o", "flame.svg", *arguments)
    picture = ElementTree.parse("flame.svg").getroot()
    assert {node.tag.removeprefix(SVG) for node in picture.iter()} == {
        "svg", "g", "title", "rect", "text"}
    return {box.findtext(f"{SVG}title"): box.find(f"{SVG}rect").attrib
            for box in picture.iter(f"{SVG}g")}


def test_boxes_stand_on_their_callers():
    write_usual("perf.db")
    drawn = boxes()
    assert len(drawn) == 9
    whole = drawn["all (100.00%, 1.00 s, 1000 samples)"]
    render = drawn["render (60.00%, 600.0 ms, 600 samples)"]
    width = float(whole["width"])
    assert float(render["width"]) / width == pytest.approx(0.6, abs=0.002)
    assert (float(render["x"]) - float(whole["x"])) / width == pytest.approx(0.3, abs=0.002)
    assert int(render["y"]) < int(whole["y"])
    assert Path("flame.svg").stat().st_mode & 0o777 == 0o600


def test_inverted_off_cpu_and_other_events():
    write_usual("perf.db")
    drawn = boxes("--inverted")
    assert (int(drawn["copy (30.00%, 300.0 ms, 300 samples)"]["y"])
            > int(drawn["all (100.00%, 1.00 s, 1000 samples)"]["y"]))
    assert "k_sleep (80.08%, 800.0 ms, 1 wait)" in boxes("--off-cpu")
    assert f"render (100.00%, {2**40}, 1 sample)" in boxes("--event", "page-faults")


@pytest.mark.parametrize("options, step", [([], -17), (["--inverted"], 17)])
def test_a_gap_is_a_hollow_box_and_the_heading_tells_of_it(options, step):
    write_gaps("perf.db")
    drawn = boxes(*options)
    gap = drawn["[gap] (30.00%, 300.0 ms, 300 samples; callers may be missing here)"]
    beyond = drawn[f"{'main' if options else 'copy'} (30.00%, 300.0 ms, 300 samples)"]
    assert (beyond["x"], int(beyond["y"]) - int(gap["y"])) == (gap["x"], step)
    assert [box for box in drawn.values() if "stroke-dasharray" in box] == [gap]
    (note,) = (text for text in ElementTree.parse("flame.svg").iter(f"{SVG}text")
               if text.text.startswith("40.0% of stacks are not whole"))
    assert int(note.get("y")) < min(int(box["y"]) for box in drawn.values())


def test_a_long_cpp_name_keeps_its_end():
    name = f"std::vector<{'std::pair<int, long>, ' * 20}int>::push_back"
    with Stacks("perf.db") as db:
        db.sample([name], range(10))
    assert any(tooltip.startswith(name) for tooltip in boxes())
    labels = [text.text for text in ElementTree.parse("flame.svg").iter(f"{SVG}text")]
    assert "std::vector<..>::push_back" in labels


def test_diff():
    write_pair("a.db", "b.db")
    drawn = boxes("--diff", "a.db", "b.db")
    assert drawn["parse (400.0 ms → 800.0 ms, +100.0%)"]["fill"] == "#f0574c"
    assert drawn["render (400.0 ms → 100.0 ms, -75.0%)"]["fill"] == "#4c93f0"
    assert drawn["steady (104.0 ms → 108.0 ms, +3.8%, within sampling noise)"]["fill"] == "#e6e6e6"
    assert "added (0.0000 ms → 50.0 ms, new)" in drawn


def test_names_stay_text():
    write_awkward("perf.db")
    names = {tooltip.rpartition(" (")[0] for tooltip in boxes()}
    spelt_out = r"two\x0alines\x0d\x1b[31m \xe2\x80\xa8 \xef\xbf\xbf"
    assert names == {spelt_out if "\n" in name else name for name in AWKWARD_NAMES}


@pytest.mark.parametrize("command, title", [
    ("rec -g -- sh -c app -- x", "sh -c app -- x"),
    ("/usr/bin/perf record -o app.data -g /opt/app --fast", "/opt/app --fast"),
    ("rec -p 100", "rec -p 100"),
    (None, "perf.rec"),
])
def test_the_heading_names_the_program_and_what_was_lost(command, title):
    with Stacks("perf.db") as db:
        db.sample("main", [0])
        db.db.execute("UPDATE recordings SET command = ?, status = 'truncated'", [command])
        db.row("losses", recording_id=1, kind="ring", count=7)
        db.row("losses", recording_id=1, kind="throttle", count=1)
    boxes()
    heading, facts = ElementTree.parse("flame.svg").findall(f"{SVG}text")
    assert heading.text == title
    assert facts.text.endswith("truncated recording · 7 records lost")


def test_the_format_follows_the_name():
    write_usual("perf.db")
    assert "flame.html" in run(PERFQ, "flame").stderr
    assert Path("flame.html").read_text().startswith("<!DOCTYPE html>")
    assert run(PERFQ, "flame", "--to", "svg", "-o", "-").stdout.startswith("<?xml")


@pytest.mark.parametrize("arguments, status, message", [
    (["-o", "flame.png"], 2, "FILE.html or FILE.svg"),
    (["perf.db"], 2, "perf.db"),
    (["--off-cpu", "--event", "cpu-clock"], 2, "leave out --event"),
    (["--off-cpu", "--cpu", "0"], 2, "leave out --cpu"),
    (["--tid", "9"], 1, "no samples that match"),
    (["--tid", "102", "--off-cpu"], 1, "rec --off-cpu"),
    (["--to", "html", "-o", "perf.db"], 1, "perf.db"),
])
def test_refusals_write_nothing(arguments, status, message):
    write_usual("perf.db")
    before = Path("perf.db").read_bytes()
    assert message in run(PERFQ, "flame", *arguments, status=status).stderr
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"perf.db": before}


def test_no_samples_at_all():
    with Stacks("perf.db"):
        pass
    assert "has no samples" in run(PERFQ, "flame", status=1).stderr


@pytest.mark.parametrize("damage, message", [
    ("UPDATE stack_node_rows SET parent_id = 3 WHERE id = 1", "damaged at id 1 of stack_nodes"),
    ("DELETE FROM stack_node_rows WHERE id = 2", "damaged at id 2 of stack_nodes"),
    ("DELETE FROM stack_ends WHERE id = 2", "damaged at id 2 of stacks"),
    ("UPDATE sample_rows SET thread_id = 99", "damaged at id 99 of threads"),
    ("UPDATE sample_rows SET period = 1 << 62", "more than 2^63"),
])
def test_a_damaged_database_is_refused(damage, message):
    write_usual("perf.db")
    with closing(sqlite3.connect("perf.db")) as db, db:
        db.execute(damage)
    assert message in run(PERFQ, "flame", status=1).stderr
