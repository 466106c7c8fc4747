"""Usage: python -m scripts.screenshots FOLDER [PAGE...]

Pictures each page of the console in light, dark and at a phone's width, from the data of
`stepwell demo --serve`. It fails if a page is wider than its window.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from tests.approval_links.chromium import open_chromium

LOOKS = {"light": ("light", 1440, 900), "dark": ("dark", 1440, 900), "phone": ("light", 390, 844)}
MAIN = "document.querySelector('main')"


@contextmanager
def demo() -> Iterator[dict[str, str]]:
    command = [sys.executable, "-m", "stepwell", "demo", "--serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            for line in process.stdout or ():
                printed += line
                if line.endswith("}\n"):
                    break
            yield json.loads(printed)
        finally:
            process.send_signal(signal.SIGINT)


def routes(page: Page) -> dict[str, str]:
    def first(path: str) -> Any:
        return page.request.get(f"api/{path}").json()["items"][0]

    approval = first("approvals")
    return {
        "overview": "/?hours=168",
        "instances": "/instances",
        "instances-empty": "/instances?search=nothing",
        "instances-failing": "/instances",
        "instance-failed": f"/instances/{first('instances?status=failed')['id']}",
        "instance-waiting": f"/instances/{approval['instance_id']}",
        "definitions": "/definitions",
        "definition": f"/definitions/{approval['definition']}",
        "builder": f"/definitions/{approval['definition']}/edit",
        "inbox": "/inbox/approvals",
        "approval": f"/inbox/approvals/{approval['id']}",
        "form": f"/inbox/forms/{first('forms')['id']}",
        "notifications": "/inbox/notifications",
        "sign-in": "/sign-in",
    }


def picture(page: Page, name: str, route: str, folder: Path) -> None:
    if name.endswith("-failing"):
        page.route("**/api/instances?*", lambda route: route.abort())
    for look, (scheme, width, height) in LOOKS.items():
        page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
        page.set_viewport_size({"width": width, "height": height})
        if look != "dark":  # a graph is fitted to the window that it opens in
            page.goto("about:blank")
            page.goto(f"#{route}", wait_until="networkidle")
            page.locator(".spinner").first.wait_for(state="detached")
            if name == "builder":
                page.get_by_label("Go to a step").select_option(index=3)
                page.wait_for_timeout(600)  # for the view to come to rest
        if page.evaluate(f"{MAIN}.scrollWidth > {MAIN}.clientWidth"):
            sys.exit(f"{name} is wider than a window of {width} pixels")
        hidden = page.evaluate(f"{MAIN}.scrollHeight - {MAIN}.clientHeight")
        page.set_viewport_size({"width": width, "height": height + hidden})
        page.screenshot(path=folder / f"{name}-{look}.png")
    page.unroute_all()


def main(folder: Path, names: list[str]) -> None:
    with demo() as served, open_chromium() as browser:
        page = browser.new_page(base_url=f"{served['url']}/")
        page.goto(served["link"])
        page.get_by_role("navigation").wait_for()
        known = routes(page)
        if unknown := set(names) - known.keys():
            sys.exit(f"There is no page {', '.join(unknown)}. There are {', '.join(known)}.")
        for name in names or known:
            picture(page, name, known[name], folder)
    print(f"The pictures are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else sys.exit(__doc__)
