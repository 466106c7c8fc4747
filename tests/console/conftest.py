"""One site and one Chromium for all these tests, which keep apart by owner."""

import secrets

import pytest
from playwright.sync_api import expect

from tests.approval_links.chromium import open_chromium

from .accessibility import assert_accessible
from .site import open_site

__all__ = ["assert_accessible"]

PATIENCE_MS = 20_000
DESKTOP = {"width": 1360, "height": 860}

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("console")) as site:
        yield site


# Not for the session: Playwright holds this thread's event loop, which other tests need.
@pytest.fixture(scope="package")
def browser():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def owner():
    return f"team-{secrets.token_hex(3)}"


@pytest.fixture
def wf(site, owner):
    """The Python interface, for this test's owner."""
    return site.wf.for_owner(owner)


@pytest.fixture
def visit(site, browser, owner):
    """`visit("/instances", user="ada", role="viewer")` gives a page in a browser of its own.

    With `role=None` it is not signed in. Other options go to Playwright's `new_context`.
    The test fails on a script error, a policy violation, a request to elsewhere or a 500.
    """
    contexts, complaints = [], []

    def on_console(message):
        # Chromium logs every 4xx answer, and those are the page's to handle.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            complaints.append(message.text)

    def on_request(request):
        if not request.url.startswith((site.url, "blob:", "data:")):
            complaints.append(f"a request to {request.url}")

    def on_response(response):
        missing = response.status == 404 and "/api/" not in response.url
        if response.status == 500 or missing:
            complaints.append(f"{response.status} from {response.url}")

    def visit(route="/", *, user="olga", role="operator", owner=owner, **options):
        context = browser.new_context(**{"viewport": DESKTOP, "base_url": site.url} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        if role:
            token = site.wf.tokens.create(user, role, owner).secret
            answer = context.request.post(
                "sign-in", data={"token": token}, headers={"X-Stepwell": "1"}
            )
            assert answer.ok, answer.text()
        page = context.new_page()
        page.on("console", on_console)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", on_request)
        page.on("response", on_response)
        page.goto(f"{site.url}#{route}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not complaints, "\n".join(complaints)
