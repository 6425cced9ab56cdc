"""The flame graph page in a browser, as a user sees and works it."""

from pathlib import Path

import pytest

from browser import wait_for
from harness import PERFQ, run

webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
Keys = webdriver.Keys


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, *arguments, view=""):
        run(PERFQ, "flame", "-o", "flame.html", *arguments)
        self.visit(Path("flame.html").resolve().as_uri() + view)

    def visit(self, address):
        """An address that differs only in its fragment would not be loaded anew."""
        if "#" in address:
            self.driver.get("about:blank")
        self.driver.get(address)
        wait_for(self.driver, "!document.getElementById('name').textContent.startsWith('Load')")
        assert self.driver.execute_script(
            "addEventListener('error', event => document.body.dataset.error = event.message);"
            " return 'page' in window"), self.text("name")

    def check_errors(self):
        """Chromium also logs those of loading, and any request that the page's policy refused."""
        assert self.driver.execute_script("return document.body.dataset.error") is None
        if self.driver.name != "firefox":
            assert [entry for entry in self.driver.get_log("browser")
                    if entry["level"] == "SEVERE"] == []

    def script(self, text, *arguments):
        """Runs once the page has settled. Each trip to the browser costs, so it takes one."""
        value, *error = self.driver.execute_async_script(f"""
            const given = [...arguments], done = given.pop();
            const look = () => window.page && !page.isSettled ? setTimeout(look, 5) :
                Promise.resolve().then(() => function () {{ {text} }}(...given))
                    .then(value => done([value]), error => done([null, String(error)]));
            look()""", *arguments)
        assert not error
        return value

    def element(self, id):
        return self.driver.find_element("id", id)

    def text(self, id):
        return self.script("return document.getElementById(arguments[0]).textContent", id)

    def rows(self):
        """What is drawn: for each row, each box's name and its percentage of the width."""
        rows = self.script("""return page.graph.rows.map(row => row.map(cell =>
            [page.profile.frames[cell.box.frame].name, cell.width / page.graph.rows[0][0].width]))
            """)
        return [[(name, round(100 * width)) for name, width in row] for row in rows]

    def place(self, name):
        """A point in the first box of that name, above its label, within the canvas."""
        return self.script("""const cell = page.graph.rows.flat().find(
                cell => page.profile.frames[cell.box.frame].name === arguments[0]);
            return [cell.x + cell.width - 5, page.graph.top(cell.depth) + 3]""", name)

    def color(self, name):
        return self.script("""const [x, y] = arguments[0].map(at => at * devicePixelRatio);
            return [...page.graph.canvas.getContext("2d").getImageData(x, y, 1, 1).data]
            """, self.place(name))[:3]

    def pointer_at(self, id, x, y):
        rect = self.script("return arguments[0].getBoundingClientRect().toJSON()",
                           self.element(id))
        actions = webdriver.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(rect["x"] + x),
                                                            round(rect["y"] + y))
        return actions

    def point(self, name):
        return self.pointer_at("flames", *self.place(name))

    def drag(self, start, end):
        """Along the strip, between fractions of its width."""
        width = self.element("strip").size["width"]
        self.pointer_at("strip", start * width, 20).click_and_hold().perform()
        self.pointer_at("strip", end * width, 20).release().perform()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def choices(self, id):
        return self.script("return [...arguments[0].options].map(option => option.textContent)",
                           self.element(id))

    def search(self, query):
        """As if it were pasted. Returns the share that matches."""
        self.script("""const field = document.getElementById("search");
            field.value = arguments[0];
            field.dispatchEvent(new Event("input"))""", query)
        return self.text("matched").removesuffix(" matched")

    def table(self, id="functions"):
        """A namesake's label follows its name after a space."""
        return self.script("""return [...document.querySelectorAll(`#${arguments[0]} tbody tr`)]
            .map(row => [...row.cells].map(cell => [...cell.firstChild.childNodes]
                .map(part => part.textContent).join(" ") || cell.textContent))""", id)

    def click_row(self, id, name):
        index = [row[0] for row in self.table(id)].index(name)
        self.driver.find_elements("css selector", f"#{id} tbody button")[index].click()

    def choose(self, id, start):
        index = [text.startswith(start) for text in self.choices(id)].index(True)
        self.driver.find_elements("css selector", f"#{id} option")[index].click()
