"""The flame graph page beside perfq's reports and the still picture, in Chromium and in Firefox."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from browser import chromium, firefox, wait_for  # noqa: F401 (fixtures)
from flame_page import Keys, Page
from harness import PERFQ, run
from stacks import MS, Stacks, write_mixed, write_pair, write_usual

pytestmark = pytest.mark.slow

SVG = "{http://www.w3.org/2000/svg}"
LIST = "#list=1"

# For what depends on the browser. The sums do not.
in_both_browsers = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)


@pytest.fixture
def page(request):
    page = Page(request.getfixturevalue(getattr(request, "param", "chromium")))
    yield page
    page.check_errors()


def change(path, *statements):
    with closing(sqlite3.connect(path)) as db, db:
        for statement in statements:
            db.execute(statement)


def report(*arguments):
    """A filter has perfq add the stacks up, for these databases have no stored totals."""
    return json.loads(run(PERFQ, *arguments, "--pid", 100, "--format", "json").stdout)


def percent(value):
    return f"{value:.2f}%"


def draw_svg(*arguments):
    return ElementTree.fromstring(run(PERFQ, "flame", "--to", "svg", "-o", "-", *arguments).stdout)


def svg_text(*arguments):
    return " ".join(text.text for text in draw_svg(*arguments).iter(f"{SVG}text"))


def write_namesakes(path, slower=1):
    """Two overloads of add, two static functions called step, and two Python ones called main."""
    with Stacks(path) as db:
        for count, stack in [(291 * slower, "start;add_i"), (288, "start;add_d;c_malloc"),
                             (200, "start;step_a"), (100, "start;step_b;step_a"),
                             (60, "a.py:main:11;b.py:main:22"), (40, ["start", None]),
                             (21, "start;address;" + "a" * 40 + "!")]:
            db.sample(stack, range(count))
    change(path, "UPDATE functions SET name = 'add', linkage_name = '_Z3add' || substr(name, 5)"
           " WHERE name GLOB 'add_?'",
           "UPDATE functions SET name = 'step', linkage_name = 'step',"
           " file = substr(name, 6) || '.c' WHERE name GLOB 'step_?'")


def test_namesakes_are_apart_as_in_top(page):
    write_namesakes("perf.db")
    page.open(view=LIST)
    table = page.table()
    assert [row[1:] for row in table] == [
        [percent(row["self_percent"]), percent(row["total_percent"])]
        for row in report("top") if row["self_period"]]
    assert [row[0] for row in table[:3]] == ["step step#5 · a.c", "add _Z3addi", "c_malloc"]
    assert page.rows()[2][1:3] == [("add", 29), ("add", 29)]
    page.click_row("functions", "add _Z3addi")
    assert page.text("matched") == "29.10% matched"
    titles = [title.text for title in draw_svg().iter(f"{SVG}title")]
    assert "add (29.10%, 291.0 ms, 291 samples; _Z3addi)" in titles
    assert "add (28.80%, 288.0 ms, 288 samples; _Z3addd)" in titles

    write_namesakes("after.db", slower=2)
    page.open("--diff", "perf.db", "after.db", view=LIST)
    assert page.table() == [["add _Z3addi", "+291 ms", "+291 ms"]]


def test_search_means_what_func_means(page):
    write_namesakes("perf.db")
    page.open()
    for query in ["add", " add ", "_Z3addd", "_Z3..i", "ad..", "..dd..", "st..p", "step#6", "main",
                  "main (b.py)", "main (..a.py:10)", "app+0x1230"]:
        (row, *_) = report("top", "--under", query.strip())
        assert page.search(query) == percent(row["event_samples"] / 10), query
    for query, share in [("ADDR", "2.10%"), ("MAL..C", "28.80%"), ("libc.so.6", "28.80%"),
                         ("(a+)+$", "0.00%"), ("..a" * 30 + "..b", "0.00%")]:
        assert page.search(query) == share, query


@in_both_browsers
def test_no_regular_expression_freezes_the_page(page):
    """Some browsers give up on this one by themselves."""
    write_namesakes("perf.db")
    page.open(view="#search=/^ad%2B$/")
    assert page.text("matched") == "57.90% matched"
    assert page.search("/(a+)+$/") in (
        "that expression takes too long", "that expression cannot be tried", "0.00%")
    assert page.search("add") == "57.90%"


def test_a_picked_function_has_its_callers_lines_and_callees(page):
    with Stacks("perf.db") as db:
        db.sample("start;a.py:walk:11;a.py:walk:12;a.py:walk:12", range(0, 400))
        db.sample("start;a.py:walk:11;sort;a.py:walk:13;c_malloc", range(400, 700))
        db.sample("start;~;a.py:walk:14", range(700, 900))
        db.sample("start;sort", range(900, 1000))

    def check(*filters):
        for id, column in ("callers", "caller"), ("callees", "callee"):
            assert sorted(page.table(id)) == sorted(
                [row[column], percent(row["percent"]), percent(row["total_percent"])]
                for row in report(id, "walk", *filters))
        assert page.table("lines") == [
            [row["place"], percent(row["self_percent"]), percent(row["total_percent"])]
            for row in report("lines", "walk", *filters)]

    page.open(view=LIST)
    page.click_row("functions", "walk")
    assert page.table("lines")[0] == ["a.py:12", "40.00%", "40.00%"]
    check()
    page.choose("modules", "hide libc")
    check("--hide", "libc.so.6")
    page.visit(page.driver.current_url + "&range=0.3_0.8")
    check("--hide", "libc.so.6", "--time", "0.3,0.8")
    page.click_row("callers", "sort")
    assert page.text("picked-name") == "sort"
    page.point("start").click().perform()
    page.element("details").click()
    assert page.text("picked-name") == "start"


@in_both_browsers
def test_the_address_holds_the_view_and_back_undoes_a_step(page):
    def look():
        return page.rows(), page.text("selected"), page.text("matched")

    def travel(move):
        address = page.driver.current_url
        move()
        wait_for(page.driver, f"location.href !== {json.dumps(address)}")
        return look()

    write_usual("perf.db")
    page.open()
    seen = [look()]
    for step in [lambda: page.choose("thread", "app"), lambda: page.element("invert").click(),
                 lambda: page.point("copy").click().perform(),
                 lambda: page.element("search").send_keys("parse"), lambda: page.drag(0.1, 0.85)]:
        step()
        seen.append(look())
        assert seen[-1] != seen[-2]
    link = page.driver.current_url
    assert [travel(page.driver.back) for _ in seen[1:]] == seen[-2::-1]
    assert travel(page.driver.forward) == seen[1]
    page.visit(link)
    assert look() == seen[-1]
    assert page.element("search").get_property("value") == "parse"
    page.open(view="#event=x&thread=%&modules=1&range=9_x&zoom=..z&pick=__proto__&widths=0")
    assert look() == seen[0]


def test_filters_and_warnings_are_on_the_page_and_in_the_picture(page):
    write_pair("perf.db.old", "perf.db")
    change("perf.db", "UPDATE recordings SET status = 'truncated'")
    change("perf.db.old", "INSERT INTO losses (recording_id, kind, count) VALUES (1, 'ring', 7)")
    filters = ["--comm", "app", "--under", "main", "--hide", "a <b>", "--time", "1ms,0.5"]
    said = "Filtered by --comm app --under main --hide 'a <b>' --time 1ms,0.5"
    for arguments, warnings in [
            ([], ["perf.db is truncated"]),
            (["--diff"], ["Before: 7 records were lost", "After: perf.db is truncated",
                          "perf.db is not whole, so what it lacks looks like a change"])]:
        page.open(*arguments, *filters)
        assert page.script("return document.getElementById('filters').innerText") == said
        for text in page.script("return document.body.innerText"), svg_text(*arguments, *filters):
            assert [words for words in [said, *warnings] if words not in text] == []


def test_a_diff_filters_both_sides_alike(page):
    for path, tid, length in ("perf.db.old", 200, 500), ("perf.db", 300, 1000):
        with Stacks(path) as db:
            db.sample("main;parse", range(length), tid=tid)
            db.sample("work", range(400), tid=tid + 1, comm="worker")
            db.sample("once", range(100), tid=tid + 2, comm=f"only {tid}")
    page.open("--diff")
    assert [choice.split(" (")[0] for choice in page.choices("thread")] == ["all", "app", "worker"]
    page.choose("thread", "worker")
    assert page.text("selected").startswith("400 ms → 400 ms · +0.0%")
    page.choose("thread", "app")
    page.drag(0.25, 0.9)
    assert "+0.0%" in page.text("selected")
    assert "the run before ends at 499.5 ms" in page.text("selected")
    page.drag(0.6, 0.9)
    assert page.text("blank").startswith("There is nothing to compare in this range")


@pytest.mark.parametrize("view", ["#inverted=0", "#inverted=1"])
def test_matches_too_thin_to_draw_can_be_reached(page, view):
    with Stacks("perf.db") as db:
        db.sample("main;wide", [0], period=100_000 * MS)
        db.sample("main;a;needle;leaf", [1, 2])
        db.sample("main;b;needle;twig", [3])
    page.open(view=view)
    page.script("""const context = page.graph.canvas.getContext("2d");
        const fill = context.fillRect.bind(context);
        context.fillRect = (...place) => {
            document.body.dataset.fills += context.fillStyle;
            fill(...place);
        }""")
    ticks = "return document.body.dataset.fills.includes(page.palette.accent)"
    page.search("wide")
    assert not page.script(ticks)
    page.search("needle")
    assert page.script(ticks)
    assert "needle" not in str(page.rows())
    for count, step in ("2 samples", lambda: page.press("/", Keys.ENTER)), (
            "1 sample", lambda: page.element("next").click()):
        step()
        assert page.text("name") == "needle" and count in page.text("figures")
        assert ("needle", 100) in sum(page.rows(), [])


def test_off_cpu_functions_are_the_code_that_waited(page):
    def check(*filters):
        rows = [row for row in report("top", "--off-cpu", *filters) if row["self_period"]]
        assert sorted(page.table()) == sorted([row["function"], *(
            percent(100 * row[column] / row["event_period"])
            for column in ("self_blocked_ns", "self_preempted_ns", "total_period"))]
            for row in rows)

    write_mixed("perf.db")
    page.open(view=f"{LIST}&event=off-CPU")
    assert page.table()[:2] == [["__enter__", "70.00%", "0.00%", "70.00%"],
                                ["sort", "0.00%", "20.00%", "20.00%"]]
    check()
    page.choose("modules", "hide [python]")
    check("--hide", "[python]")


@in_both_browsers
def test_names_show_on_a_phone(page):
    """A window cannot be made that narrow, but a frame can."""
    write_mixed("perf.db")
    run(PERFQ, "flame", "--wall")
    Path("phone.html").write_text(
        '<iframe width="390" height="700" style="border: 0" src="flame.html#list=1"></iframe>')
    page.driver.get(Path("phone.html").resolve().as_uri())
    page.driver.switch_to.frame(0)
    wait_for(page.driver, "window.page")
    names = page.script("""return [...document.querySelectorAll("#functions tbody button")].map(
        name => [name.scrollWidth <= name.clientWidth, name.clientWidth > 60])""")
    assert names and names == [[True, True]] * len(names)
    assert page.script("return document.documentElement.scrollWidth") <= 390
    assert page.element("graph").size["width"] > 300


def test_an_empty_range_says_so(page):
    write_usual("perf.db")
    page.open(view=f"{LIST}&event=page-faults&search=copy")
    page.script("""const context = page.graph.canvas.getContext("2d");
        context.fillText = text => document.body.dataset.drawn += text""")
    assert page.text("blank") == ""
    page.drag(0.6, 0.9)
    assert page.text("blank").startswith("There are no samples in this range.")
    assert "NaN" not in page.script("return document.body.innerText + document.body.dataset.drawn")


@pytest.mark.parametrize("options", [["--inverted"], ["--diff"], ["--diff", "--inverted"]])
def test_the_picture_is_as_the_page_draws_it(page, options):
    for path, scale in ("perf.db.old", 1), ("perf.db", 3):
        with Stacks(path) as db:
            for count, stack in [(90, "main;zoom;größe"), (100 * scale, "main;parse;c_copy"),
                                 (90, "main;also;k_read"), (400 // scale, "main;~;c_copy"),
                                 (50, f"main;new{scale}")]:
                db.sample(stack, range(count), period=10 * MS)
            for number in range(40):
                db.sample(f"main;thin{number}", [0])
    page.open(*options)
    drawn = page.script("""const context = document.createElement("canvas").getContext("2d");
        const { rows, crowds } = page.graph;
        const hex = colour => (context.fillStyle = colour, context.fillStyle);
        return [...rows.flat(), ...crowds].map(({ box, depth, x }) => {
            const { name, kind } = box ? page.profile.frames[box.frame] : { name: "" };
            const colour = kind === "gap" ? "#fff" :
                box ? page.palette.ofBox(box) : page.palette.line;
            return [depth, x / rows[0][0].width, name, hex(colour)];
        })""")
    picture = draw_svg(*options)
    boxes = [(box.findtext(f"{SVG}title").split(" (")[0], box.find(f"{SVG}rect"))
             for box in picture.iter(f"{SVG}g")]
    boxes += [("", crowd) for crowd in picture.findall(f"{SVG}rect")[1:]]
    root = boxes[0][1]
    assert sorted([abs(int(box.get("y")) - int(root.get("y"))) // 17,
                   (float(box.get("x")) - 12) / 1176, name, box.get("fill")]
                  for name, box in boxes) == [
        [depth, pytest.approx(x, abs=1e-4), name, colour]
        for depth, x, name, colour in sorted(drawn)]
    words = [text.text for text in picture.iter(f"{SVG}text")]
    assert set(page.script("return [...document.querySelectorAll('#legend span')]"
                           ".map(entry => entry.textContent)")) <= set(words)
    assert "+200.0%" in words or "--diff" not in options
