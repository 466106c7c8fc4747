"""Opens a 500-node graph in the builder and drags a node. Exits 1 if the drag is not smooth.

python -m benchmarks.console
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import Page

from tests.approval_links.chromium import open_chromium
from tests.console.serving import serving

from .templates import LARGE, application, mixed_graph

MOVES = 180
OPENINGS = 5
TARGET_P95_MS = 34  # two frames at 60 Hz
_RECORD = """() => {
    window.times = [];
    const tick = (time) => { times.push(time); window.ticking = requestAnimationFrame(tick); };
    requestAnimationFrame(tick);
}"""
_STOP = "() => { cancelAnimationFrame(ticking); return times; }"


def open_builder(page: Page, url: str) -> float:
    """Milliseconds from a blank page to the drawn graph."""
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(f"{url}#/definitions/large/edit")
    page.wait_for_function("() => document.querySelector('[data-shown=true] .step')")
    return (time.perf_counter() - began) * 1000


def drag(page: Page, node: str) -> list[float]:
    """The milliseconds between frames, while the pointer moves as fast as the page lets it."""
    page.locator(".problems[aria-busy=false]").wait_for()
    card = page.locator(f'.react-flow__node[data-id="{node}"]')
    before = card.bounding_box()
    assert before
    x, y = before["x"] + before["width"] / 2, before["y"] + before["height"] / 3
    page.mouse.move(x, y)
    page.mouse.down()
    page.evaluate(_RECORD)
    for move in range(1, MOVES + 1):
        # Further than the grid's 8 pixels each time, or the node would stand still.
        page.mouse.move(x + 10 * abs(move % 40 - 20) - 100, y + move / 4)
    times: list[float] = page.evaluate(_STOP)
    page.mouse.up()
    if card.bounding_box() == before:
        sys.exit(f"The node {node} did not move.")
    return [later - earlier for earlier, later in pairwise(times)]


def report(page: Page, name: str, frames: list[float]) -> bool:
    p95 = statistics.quantiles(frames, n=20)[-1]
    print(
        f"drag, {name} ({page.locator('.step').count()} nodes in view): {len(frames)} frames,"
        f" median {statistics.median(frames):.1f} ms, p95 {p95:.1f} ms, worst {max(frames):.1f} ms;"
        f" {MOVES / sum(frames) * 1000:.0f} moves a second"
    )
    return p95 <= TARGET_P95_MS


def main() -> int:
    with tempfile.TemporaryDirectory() as home, closing(application(Path(home))) as wf:
        graph = mixed_graph(LARGE)
        wf.definitions.create("large", subject_type="order", graph=graph)
        with serving(wf) as url, open_chromium() as browser:
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            token = wf.tokens.create("bench", "author").secret
            page.request.post(f"{url}sign-in", data={"token": token}, headers={"X-Stepwell": "1"})
            opening = statistics.median(open_builder(page, url) for _ in range(OPENINGS))
            print(f"open and lay out {LARGE} nodes, {len(graph['edges'])} edges: {opening:.0f} ms")
            smooth = report(page, "as opened", drag(page, "n2"))

            for index, node in enumerate(graph["nodes"]):
                node["ui"] = {"x": index % 20 * 336, "y": index // 20 * 144}
            wf.definitions.save_draft("large", graph)
            open_builder(page, url)
            page.locator(".react-flow__controls-fitview").click()
            page.wait_for_function(f"() => document.querySelectorAll('.step').length == {LARGE}")
            smooth &= report(page, "zoomed out", drag(page, "n248"))
    return 0 if smooth else 1


if __name__ == "__main__":
    sys.exit(main())
