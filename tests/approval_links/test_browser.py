"""The page in a real Chromium. Screenshots are left in the test's temporary folder."""

import socket

import pytest
import uvicorn
from fastapi import FastAPI

from tests.approval_links.chromium import open_chromium
from tests.approval_links.conftest import ORDER, PUBLIC_URL, users
from tests.engine.steering import PATIENCE, in_thread

BACKGROUNDS = {"light": "rgb(244, 245, 247)", "dark": "rgb(17, 19, 24)"}


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def address(office):
    """Where the office's app is served, mounted under a prefix."""
    app = FastAPI()
    app.mount("/flows", office.app)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = in_thread(lambda: server.run([listener]))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/flows"
        server.should_exit = True
        serving.result(PATIENCE)


@pytest.fixture
def page():
    with open_chromium() as browser:
        yield browser.new_page()


def test_a_person_reads_the_page_and_approves(office, address, page, tmp_path):
    note = "<b>Deliver</b> to the back door.\nReference " + "8F3A" * 20
    office.ask({"approvers": users("ada", "bo"), "rule": "unanimous"}, order=ORDER | {"note": note})
    office.wf.approvals.decide(office.approval.id, user="bo", decision="approve", comment="Fine.")
    link = office.link().replace(PUBLIC_URL, address)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append((request.method, request.url)))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(link)

    assert page.locator("dd").last.inner_text() == note
    for scheme, width in [("light", 1000), ("dark", 1000), ("light", 320)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 700})
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert background == BACKGROUNDS[scheme]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=tmp_path / f"{scheme}-{width}.png", full_page=True, caret="initial")

    page.get_by_label("Comment").fill("Très bien\n<i>go</i> & 100%")
    page.get_by_role("button", name="Approve").click()

    page.get_by_role("heading", name="You approved this").wait_for()
    page.screenshot(path=tmp_path / "approved.png", caret="initial")
    assert office.decisions[-1] == ("ada", "approved", "Très bien\n<i>go</i> & 100%")
    assert office.path[-1] == "done"
    assert (requests, complaints) == ([("GET", link), ("POST", link)], [])
    assert page.goto(link).status == 409
    page.screenshot(path=tmp_path / "refused.png", caret="initial")


def test_a_person_is_shown_what_changed_and_decides_again(office, address, page, tmp_path):
    office.ask()
    page.goto(office.link().replace(PUBLIC_URL, address))
    page.get_by_label("Comment").fill("In budget")
    office.wf.subjects.put("order", "17", {"total": "72505"})

    page.get_by_role("button", name="Approve").click()

    page.get_by_role("heading", name="This changed while you had it open").wait_for()
    page.screenshot(path=tmp_path / "changed.png", full_page=True, caret="initial")
    assert page.locator("dd:has(mark)").inner_text().split() == [
        "72505",
        "Changed",
        "from",
        "7250.50",
    ]
    assert office.decisions == []
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("heading", name="You approved this").wait_for()
    assert office.decisions == [("ada", "approved", "In budget")]
