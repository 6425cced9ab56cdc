"""The interactive flame graph, driven by mouse and keyboard in real Chromium."""

import pytest

from browser import chromium, wait_for  # noqa: F401 (a fixture)
from flame_page import Keys, Page
from harness import profile, workload
from stacks import (AWKWARD_NAMES, Stacks, write_awkward, write_gaps, write_mixed, write_pair,
                    write_usual)

pytestmark = pytest.mark.slow


@pytest.fixture
def page(chromium):  # noqa: F811
    page = Page(chromium)
    yield page
    page.check_errors()


@pytest.fixture
def usual(page):
    write_usual("perf.db")
    page.open()
    return page


def test_a_gap_stands_between_functions_and_is_none_itself(page):
    write_gaps("perf.db")
    page.open()
    assert page.rows()[2:] == [[("[gap]", 30), ("parse", 60)], [("copy", 30), ("copy", 60)]]
    page.point("[gap]").perform()
    assert page.text("figures").endswith("callers may be missing here")
    if not page.element("side").is_displayed():
        page.press("l")
    assert [row[0] for row in page.table()] == ["copy", "deep"]
    page.press("i")
    assert page.rows()[2:] == [[("parse", 60), ("[gap]", 30)], [("main", 60), ("main", 30)]]
    page.press("/", "g")
    assert page.text("matched") == "0.00% matched"
    page.press(Keys.BACKSPACE, "[gap]")
    assert page.text("matched") == "30.00% matched"
    assert page.text("note") == "40.0% of stacks are not whole: mostly they have a gap; use copies"
    page.choose("event", "off-CPU")
    assert page.text("note").startswith("25.0% of stacks")
    page.choose("event", "page-faults")
    assert not page.element("note").is_displayed()


def test_the_modules_menu_folds_as_the_options_do(page):
    write_mixed("perf.db")
    page.open()
    whole = page.rows()
    page.choose("modules", "only app")
    assert page.rows()[1:] == [
        [("[hidden]", 15), ("start", 85)], [("[gap]", 25), ("eval", 20), ("sort", 40)],
        [("eval", 25), ("add", 40)], [("[gap]", 25)], [("sort", 25)]]
    page.element("search").send_keys("key")
    page.choose("modules", "only [python]")
    assert page.rows()[1:] == [[("[hidden]", 15), ("run", 85)], [("key", 65), ("run", 20)]]
    assert (page.text("matched"), page.text("note")) == ("65.00% matched", "")
    assert page.text("legend") == "interpretedunnamedwait"
    if not page.element("side").is_displayed():
        page.element("list").click()
    assert page.table() == [["key", "65.00%", "65.00%"], ["run", "20.00%", "85.00%"],
                            ["[hidden]", "15.00%", "15.00%"]]
    page.element("invert").click()
    page.choose("event", "off-CPU")
    page.choose("modules", "hide [kernel]")
    assert page.rows()[2] == [("c_read", 70), ("c_clone", 10), ("sort", 20)]
    page.choose("event", "cpu-clock")
    page.element("invert").click()
    page.element("reset").click()
    assert page.rows() == whole


def test_widths_figures_and_zoom(usual):
    assert usual.text("title") == "./app --fast"
    assert usual.text("subtitle") == "box · 2026-03-01 12:30 UTC"
    assert usual.text("selected") == "1 s · 1,000 samples"
    assert usual.rows() == [
        [("all", 100)],
        [("main", 90), ("work", 10)],
        [("parse", 30), ("render", 60), ("k_write", 10)],
        [("copy", 20), ("parse", 10), ("copy", 10)]]
    red, green, _ = usual.color("render")
    assert red > green
    red, green, _ = usual.color("k_write")
    assert red < green

    usual.point("render").perform()
    assert usual.text("figures") == "60.00% · 600 ms · 600 samples · self 50.00%"
    assert usual.text("tooltip").startswith("render\n60.00%")
    usual.point("parse").click().perform()
    assert usual.rows()[2:] == [[("parse", 100)], [("copy", 67), ("parse", 33)]]
    usual.point("all").click().perform()
    assert usual.rows()[1] == [("main", 90), ("work", 10)]


def test_search_counts_each_sample_once(usual):
    plain = usual.color("parse")
    for query, share in [("PARSE", "30.00% matched"), ("/^(parse|copy)$/", "40.00% matched"),
                         ("[kernel]", "10.00% matched"), ("all", "0.00% matched"),
                         ("(", "0.00% matched"), ("/(/", "not a regular expression")]:
        usual.press("/", query)
        assert usual.text("matched") == share
        assert (usual.color("parse")[2] > plain[2] + 50) == ("parse" in query.lower())
        usual.press(Keys.ESCAPE)
        assert usual.text("matched") == ""


def test_inverted_merges_callers(usual):
    usual.element("invert").click()
    assert usual.rows()[1:] == [
        [("render", 50), ("copy", 30), ("parse", 10), ("k_write", 10)],
        [("main", 50), ("parse", 20), ("render", 10), ("parse", 10), ("work", 10)],
        [("main", 20), ("main", 10), ("main", 10)]]
    usual.point("copy").click().perform()
    assert usual.rows()[2] == [("parse", 67), ("render", 33)]
    usual.open("--inverted")
    assert usual.rows()[1][0] == ("render", 50)


def test_the_table_follows_the_selection(usual):
    usual.press("l")
    assert usual.table() == [["render", "50.00%", "60.00%"], ["copy", "30.00%", "30.00%"],
                             ["parse", "10.00%", "30.00%"], ["k_write", "10.00%", "10.00%"]]
    usual.driver.find_elements("css selector", "#functions button")[1].click()
    assert usual.text("matched") == "30.00% matched"
    usual.choose("thread", "worker 101")
    assert usual.table() == [["k_write", "100.00%", "100.00%"]]


def test_narrow_boxes_do_not_pass_for_self_time(page):
    with Stacks("perf.db") as db:
        db.sample("main", range(3000))
        for number in range(3000):
            db.sample(f"main;f{number}", [0])
    page.open()
    (crowd,) = page.script("return page.graph.crowds")
    assert crowd["depth"] == 2
    assert crowd["width"] == pytest.approx(page.element("flames").size["width"] / 2)


def test_long_names_keep_what_tells_them_apart(usual):
    for name, short in {
        "std::vector<std::pair<int, long> >::push_back(int const&)": "vector::push_back",
        "app::Table::find(int) const": "Table::find",
        "std::operator<<(std::ostream&, int)": "std::operator<<(std::ostream&, int)",
        "example.org/shop/cart.Total": "cart.Total",
        "<[u8; 4] as core::fmt::Debug>::fmt": "<[u8; 4] as core::fmt::Debug>::fmt",
    }.items():
        assert usual.script("return shortNames(arguments[0]).pop()", name) == short


def test_events_and_threads(usual):
    assert usual.choices("event") == ["cpu-clock", "page-faults", "off-CPU"]
    assert usual.choices("thread") == [
        "all", "worker, 2 threads (10.00%)", "app 100 (90.00%)", "worker 101 (6.00%)",
        "worker 102 (4.00%)"]
    usual.choose("thread", "worker, 2")
    assert usual.rows()[1] == [("work", 100)]
    usual.choose("thread", "worker 101")
    assert usual.text("selected") == "60 ms · 60 samples"
    usual.choose("event", "off-CPU")
    assert usual.text("selected") == "800 ms · 1 wait"
    usual.choose("event", "page-faults")
    assert usual.text("selected") == f"{2**40 + 30:,} page-faults · 11 samples"


def test_time_strip_selects_samples_and_clips_waits(usual):
    usual.drag(0.75, 0.35)
    assert usual.rows()[2:] == [[("render", 100)]]
    usual.drag(0.7, 0.9)
    usual.choose("event", "off-CPU")
    assert usual.rows()[2] == [("k_read", 50), ("k_sleep", 50)]
    red, _, blue = usual.color("main")
    assert blue > red
    usual.drag(0.5, 0.5)
    assert usual.text("selected") == "999 ms · 2 waits"


def test_zoom_outlives_a_range_that_hides_it(usual):
    usual.point("parse").click().perform()
    usual.drag(0.4, 0.6)
    assert usual.rows()[2:] == [[("render", 100)]]
    usual.drag(0.5, 0.5)
    assert usual.rows()[2] == [("parse", 100)]


def test_keyboard_alone(usual):
    usual.press(Keys.UP, Keys.UP)
    assert usual.text("name") == "render"
    usual.press(Keys.LEFT, Keys.ENTER)
    assert usual.rows()[2] == [("parse", 100)]
    usual.press(Keys.BACKSPACE)
    assert usual.rows()[2] == [("parse", 33), ("render", 67)]
    usual.press(Keys.UP, Keys.UP, "f")
    assert usual.text("matched") == "30.00% matched"
    usual.press("n")
    assert usual.text("figures").startswith("20.00%")
    usual.press("0", "i")
    assert usual.rows()[1][0] == ("render", 50)

    usual.element("strip").send_keys(Keys.RIGHT, Keys.RIGHT)
    assert usual.text("selected") == "50 ms · 50 samples · from 50 ms to 100 ms"
    usual.element("strip").send_keys(Keys.SHIFT, Keys.RIGHT)
    assert usual.text("selected").endswith("from 50 ms to 150 ms")
    usual.press(Keys.ESCAPE, "?")
    assert usual.text("selected") == "1 s · 1,000 samples"
    assert usual.element("keys").is_displayed()


def test_theme_follows_the_system_and_the_key(usual):
    light = usual.color("render")
    scheme = {"name": "prefers-color-scheme", "value": "dark"}
    usual.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
    usual.open()
    assert sum(usual.color("render")) < sum(light) - 50
    usual.press("t")
    assert usual.color("render") == light
    usual.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_filters_apply_to_the_page(page):
    write_usual("perf.db")
    page.open("--time", "0.25,0.35", "--under", "main", "--title", "Start-up")
    assert page.driver.title == "Start-up"
    assert page.rows()[2] == [("parse", 50), ("render", 50)]
    page.element("strip").send_keys(Keys.RIGHT)
    assert "from 250 ms to 25" in page.text("selected")


def test_diff_is_red_blue_and_grey(page):
    write_pair("perf.db.old", "perf.db")
    page.open("--diff")
    colors = {name: page.color(name) for name in ("parse", "render", "steady")}
    assert colors["parse"][0] > colors["parse"][2] + 100
    assert colors["render"][2] > colors["render"][0] + 100
    assert len(set(colors["steady"])) == 1
    page.point("parse").perform()
    assert page.text("figures") == "400 ms → 800 ms · +100.0%"
    page.press("l")
    assert page.table()[:2] == [["parse", "+400 ms", "+400 ms"], ["render", "-300 ms", "-300 ms"]]
    assert "steady" not in [name for name, *_ in page.table()]
    page.choose("widths", "before")
    page.point("dropped").perform()
    assert page.text("figures") == "50 ms → 0 s · gone"


def test_names_stay_text(page):
    write_awkward("perf.db")
    page.open()
    for name in AWKWARD_NAMES[:-1]:
        page.point(name).perform()
        assert page.text("name") == name
        assert page.text("tooltip").startswith(name)
        assert any(choice.startswith(name) for choice in page.choices("thread"))
    page.press("i", "l")
    assert [name for name, *_ in page.table()][-3:] == AWKWARD_NAMES[2::-1]
    assert sorted(name for name, _ in page.rows()[2]) == sorted(AWKWARD_NAMES)
    assert page.driver.title == AWKWARD_NAMES[0]
    assert page.driver.find_elements("tag name", "img") == []


def test_deep_stacks_scroll(page):
    with Stacks("perf.db") as db:
        db.sample([f"f{depth}" for depth in range(3000)], range(5))
    page.open()
    assert len(page.rows()) == 3001
    page.point("all").perform()
    assert page.text("tooltip") == "all\n5 ms · 5 samples"
    page.script("page.graph.scroller.scrollTop -= 1000 * ROW_HEIGHT")
    wait_for(page.driver, "page.graph.offset > 0")
    page.point("f1000").perform()
    assert page.text("name") == "f1000"
    page.press("/", "f2999", Keys.ENTER)
    page.point("f2990").perform()
    assert page.text("name") == "f2990"


def test_a_real_recording(page):
    db = profile("--", workload("spin.c"), "100")
    page.open()
    assert page.text("selected").endswith(f" {db.value('SELECT count(*) FROM samples')} samples")
    page.press("/", "/^hot$/")
    share = db.value("SELECT total_percent FROM profile WHERE function = 'hot'")
    assert float(page.text("matched").split("%")[0]) == pytest.approx(share, abs=0.01)
