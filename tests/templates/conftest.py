import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY

REVIEW = {
    "type": "object",
    "properties": {
        "reviewer": {"type": ["integer", "null"], "x-workflows-owner-specific": True},
        "after": {"type": "string", "format": "node-id"},
    },
}


def application(database_url):
    wf = Workflows(database_url=database_url)
    wf.subject("document", fields={"title": "string"})
    wf.notification("hello", title="Hello", body="Hello")
    wf.step("t.any")(lambda ctx: None)
    wf.step("t.fail")(lambda ctx: ctx.fail("no", "no"))
    wf.step("t.review", config=REVIEW)(lambda ctx: None)
    return wf


@pytest.fixture
def wf(database_url):
    wf = application(database_url)
    yield wf
    wf.close()


@pytest.fixture
def app(sqlite_url):
    """For tests that do not depend on the kind of database."""
    app = application(sqlite_url)
    yield app
    app.close()


@pytest.fixture
def harness(wf):
    with Harness(wf, now=MONDAY) as harness:
        yield harness
