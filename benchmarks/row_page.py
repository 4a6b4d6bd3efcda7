"""Time opening the rank slider's page and moving its slider, in headless Chromium at 1920x1080.

Usage: python benchmarks/row_page.py PAGE.html...

Needs the test extra, and chromium on the PATH. Processor time is that of the page's own thread.
"""

import shutil
import statistics
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

MOVES = 30
FIRST_DRAW = """new MutationObserver(() => {
    if (document.body?.dataset.k) window.opened ??= performance.now();
}).observe(document, { subtree: true, attributes: true })"""
MOVE = """async ([moves, stride]) => {
    const slider = document.getElementById("k");
    const top = JSON.parse(document.getElementById("facts").textContent).figures.length;
    for (let move = 0; move < moves; move++) {
        const k = 1 + ((move * stride) % top);
        slider.value = Math.log(k) / Math.log(top);
        slider.dispatchEvent(new Event("input"));
        do await new Promise(requestAnimationFrame); while (document.body.dataset.k != k);
    }
}"""


def measure(tab, session, path):
    def busy():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(1000 * one["value"] for one in metrics if one["name"] == "ThreadTime")

    opens = []
    for _ in range(3):
        tab.goto("about:blank")
        tab.goto(path.resolve().as_uri())
        tab.wait_for_selector("body[data-k]")
        opens.append(tab.evaluate("opened"))
    tab.wait_for_timeout(3000)  # Let the page finish computing its checkpoints.
    print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB, opens in", end=" ")
    print(f"{statistics.median(opens):.0f} ms", end="")
    for name, stride in ("step", 1), ("jump", 137):
        before = busy()
        tab.evaluate(MOVE, [MOVES, stride])
        print(f", {(busy() - before) / MOVES:.0f} ms of processor for a {name}", end="")
    print()


if __name__ == "__main__":
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1920, "height": 1080})
        tab.add_init_script(FIRST_DRAW)
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable")
        for name in sys.argv[1:]:
            measure(tab, session, Path(name))
