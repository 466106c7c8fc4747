import asyncio
from dataclasses import replace

import httpx
import pytest
from sqlalchemy import select

from stepwell import Field, User, Workflows
from stepwell.testing import Harness
from stepwell.workflows.features.approvals.links import link_for
from stepwell.workflows.store.tables import metadata
from tests.engine.conftest import MONDAY
from tests.support.graphs import graph, node, publish

PUBLIC_URL = "http://stepwell.test"
VOTES = ("approved", "rejected")
FIELDS = {
    "supplier": "string",
    "total": Field("decimal", label="Total (EUR)"),
    "needed_by": "date",
    "placed_at": "datetime",
    "urgent": "boolean",
    "buyer": "party",
    "tags": "list",
    "note": "text",
}
ORDER = {
    "supplier": "Harbour Paper Mill",
    "total": "7250.50",
    "needed_by": "2027-02-01",
    "placed_at": "2027-01-03T23:30:00Z",
    "urgent": False,
    "buyer": "cy",
    "tags": ["paper", "Q1"],
}


def users(*ids):
    return [{"kind": "user", "id": each} for each in ids]


def sign(wf, approval_id="a1", user="ada", owner=""):
    with wf.runtime.transaction() as tx:
        return link_for(wf.runtime, tx, approval_id, user, owner)


def everything(wf):
    """But for the leases and counters, which threads of the worker's write in their own time."""
    names = metadata.tables.keys() - {"stepwell_workers", "stepwell_counts"}
    with wf.runtime.transaction() as tx:
        return {name: tx.run(select(metadata.tables[name])).all() for name in names}


class Office:
    """An application with three users and orders to approve, and a client for its pages."""

    def __init__(self, wf, harness):
        self.wf, self.harness, self.app = wf, harness, wf.asgi()
        self.staff = {"ada": User("Ada Okoye"), "bo": User("Bo Lindqvist"), "cy": User("Cy Tran")}
        wf.users(lambda user, owner: self.staff.get(user))
        wf.subject("order", fields=FIELDS)

    def ask(self, config=None, *, order=ORDER, owner=None, subject=("order", "17"), **more):
        """Opens an approval, by default for Ada or Bo. Each outcome ends at a node of its name."""
        config = {"expires_in": "P3D"} | (config or {"approvers": users("ada", "bo")})
        config = {key: value for key, value in config.items() if value is not None}
        ends = ["rejected", "expired"]
        flow = graph(
            [node("sign_off", "approval", config, **more), *(node(end, "end") for end in ends)],
            ["start sign_off", "sign_off approved done", *(f"sign_off {e} {e}" for e in ends)],
            settings={"timezone": "Europe/Bratislava"},
        )
        publish(self.wf, "purchase", flow, subject and subject[0], owner)
        if subject == ("order", "17"):
            self.wf.subjects.put(*subject, order, owner)
        self.instance_id = self.wf.start("purchase", subject=subject, owner=owner).id
        self.harness.drain()
        (self.approval,) = self.wf.approvals.pending(user="ada")

    def link(self, user="ada"):
        """The link in the newest notification that the user was sent."""
        return self.wf.notifications.inbox(user=user)[0].data["link"]

    def change(self, user, **changes):
        self.staff[user] = replace(self.staff[user], **changes)

    def send(self, method, url, **options):
        async def send():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(self.app)) as client:
                return await client.request(method, url, **options)

        return asyncio.run(send())

    def get(self, url):
        return self.send("GET", url)

    def post(self, url, decision="approve", **form):
        return self.send("POST", url, data={"decision": decision, **form})

    def refuses(self, url, status, words):
        """Every method gets this refusal, with no details, and nothing changes."""
        before = everything(self.wf)
        assert self.send("HEAD", url).status_code == status
        for page in (self.get(url), self.post(url), self.post(url, "reject")):
            assert (page.status_code, words in page.text) == (status, True)
            assert not any(each in page.text for each in ("Harbour", "purchase", "Ada", "<form"))
        assert everything(self.wf) == before

    @property
    def decisions(self):
        history = self.wf.approvals.get(self.approval.id).history
        return [(e.user, e.action, e.comment) for e in history if e.action in VOTES]

    @property
    def path(self):
        self.harness.drain()
        return self.wf.instances.get(self.instance_id).path


@pytest.fixture
def make(database_url):
    made = []

    def make(**settings):
        made.append(Workflows(database_url=database_url, **{"public_url": PUBLIC_URL} | settings))
        return made[-1]

    yield make
    for wf in made:
        wf.close()


@pytest.fixture
def office(make):
    wf = make()
    with Harness(wf, now=MONDAY) as harness:
        yield Office(wf, harness)
