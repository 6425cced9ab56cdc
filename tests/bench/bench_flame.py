"""The flame graph page on two million samples, in headless Chromium with no GPU."""

import statistics
import tempfile
from pathlib import Path

import forest
from browser import start_chromium, wait_for
from frame import Row, at_most, benchmark, measure, megabytes, seconds
from harness import PERFQ

STEPS = 21

# A response within 100 ms feels immediate, and 30 a second look continuous.
MUST, GOAL = 0.1, 1 / 30

# What each of a user's steps does, after what is done once. The function table is open throughout.
RANGE = ("const from = 7 * step;"
         " page.strip.select({from, to: from + (page.selection.event.ticks >> 1)})")
ACTIONS = {
    "zoom": ("", "page.zoom(step % 2 ? page.root : page.graph.rows[3][0].box)"),
    "search": ("", "page.change({search: `step_${step % 10}`}, 'typing')"),
    "pick a function": ("", "page.pick(page.graph.rows[3 + step % 2][0].box.frame)"),
    "drag a range of half the time": ("", RANGE),
    "drag it in the inverted view": ("page.invert()", RANGE),
}

# Reading a pixel back makes the browser finish painting.
TIME_STEPS = """
    const [steps, done] = arguments;
    const times = [];
    page.reset();
    %s;
    (function next(step) {
        if (step === steps)
            return done(times);
        const start = performance.now();
        %s;
        page.update();
        page.graph.canvas.getContext("2d").getImageData(0, 0, 1, 1);
        times.push((performance.now() - start) / 1000);
        requestAnimationFrame(() => next(step + 1));
    })(0);
"""


@benchmark
def flame():
    "Writing the flame graph of forest, opening it, and the median time from an input to its paint."
    page = Path("forest.html").resolve()
    cost = measure(PERFQ, "flame", "-i", forest.database(), "-o", page)
    yield Row("Flame graph: write", ours=f"{seconds(cost.wall)}, {megabytes(page.stat().st_size)}")

    with tempfile.TemporaryDirectory() as folder:
        with start_chromium(folder, "--window-size=1920,1080") as driver:
            driver.get(page.as_uri())
            wait_for(driver, "window.page && page.isSettled")
            opened = driver.execute_script("return performance.now() / 1000")
            yield Row("Flame graph: open", ours=seconds(opened))
            for name, scripts in ACTIONS.items():
                times = driver.execute_async_script(TIME_STEPS % scripts, STEPS)
                yield at_most(f"Flame graph: {name}", "", statistics.median(times), None, seconds,
                              must=MUST, goal=GOAL)
