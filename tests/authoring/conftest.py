import pytest

from stepwell import Field, Workflows
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY


@pytest.fixture
def wf(request):
    """An application that has all that the samples name."""
    wanted = "database_url" if "database_url" in request.fixturenames else "sqlite_url"
    wf = Workflows(database_url=request.getfixturevalue(wanted))
    people = dict.fromkeys(("approver", "approver_manager", "requester"), "party")
    fields = {"amount": "decimal", "due": "date", "state": "string", "number": "string"}
    wf.subject("document", fields={**fields, **people, "priority": Field("string", writable=True)})
    wf.lifecycle("document", "state", {"file": ("open", "filed")})
    wf.approval_preset("two", stages=[{"name": "a"}, {"name": "b"}])
    wf.roles(lambda role, owner: ["ada"])
    for name in ("loan.reminder", "purchase.rejected"):
        wf.notification(name, title="Hello")
    for key in ("acme.create_task", "library.book_van", "library.tell_reader", "shop.pay_back"):
        wf.step(key)(lambda ctx: None)
    wf.step("acme.review", outcomes=["approved", "rejected", "expired"])(lambda ctx: None)
    yield wf
    wf.close()


@pytest.fixture
def harness(wf):
    with Harness(wf, now=MONDAY) as harness:
        yield harness
