"""An application that leaves a trace of an owner and of its ticket in every table."""

import json
import socket
from contextlib import closing
from datetime import timedelta

import pytest

from stepwell import Workflows
from stepwell.tasks import public_tasks
from stepwell.testing import Harness
from stepwell.workflows.features.lifecycles import queries as moves
from stepwell.workflows.store import event_keys
from stepwell.workflows.store.rows import ANY_SUBJECT, Subscription
from tests.engine.conftest import MONDAY
from tests.fanout import furnishing as fanout
from tests.flow_control import furnishing as flow_control
from tests.forms import furnishing as forms
from tests.support.graphs import chain, graph, node, publish
from tests.task_calls import furnishing as task_calls
from tests.upkeep.support import call, waiting

FEATURES = (fanout, flow_control, forms, task_calls)
TEXT = {"text": {"ref": "subject.text"}}
ADA = [{"kind": "user", "id": "ada"}]


class Shop:
    def __init__(self, wf, harness, url):
        self.wf, self.harness, self.url = wf, harness, url
        self.released, self.pager_works, self.listener_works = [], False, False
        shop = self
        wf.subject("ticket", fields={"text": "string"})
        wf.owner(fields={"text": "string"})
        wf.notification("hello", title="{{ text }}", body="Hello")
        for feature in FEATURES:
            feature.register(wf)
        wf.roles(lambda role, owner: ["ada"])
        wf.step("t.fail")(lambda ctx: ctx.fail("no", ctx.config["text"]))

        @wf.step("t.reserve")
        class Reserve:
            def handle(self, ctx):
                ctx.once("reserve", lambda session: ctx.config)
                return ctx.wait("paid")

            def cancel(self, ctx):
                shop.released.append(ctx.subject["text"])

        @wf.channel("pager")
        def pager(message):
            if not self.pager_works:
                raise ConnectionError(message.title)

        @wf.on("instance.failed")
        def listener(event):
            if not self.listener_works:
                raise ValueError(event.message)

    def furnish(self, owner, ticket, text):
        own = self.wf.for_owner(owner)
        own.owners.put(owner, {"text": owner})
        own.calendars.put("main", hours={"mon": ["08:00-17:00"]}, timezone="UTC")
        own.endpoints.create("main", self.url)
        publish(own, "child", waiting())
        publish(own, "review", _review(), "ticket")
        publish(own, "fails", chain(node("fail", "t.fail", TEXT)), "ticket")
        reserve = node("reserve", "t.reserve", TEXT)
        alone = {"one_per_subject": "queue"}
        publish(own, "holds", chain(call("child", input=TEXT), reserve, settings=alone), "ticket")
        publish(
            own,
            "hooked",
            chain(trigger={"trigger": "webhook", "idempotency": {"from": "payload:id"}}),
        )
        publish(own, "daily", chain(trigger={"trigger": "schedule", "cron": "30 9 * * *"}))
        publish(own, "splits", _splits(), "ticket")
        own.hooks.get("hooked")
        own.tokens.create("ada", "viewer")
        own.schedules.backfill("daily", MONDAY - timedelta(days=2), MONDAY, reason=owner)
        listed = {"field": "trigger.n", "op": "in", "value": [1, 2]}
        own.start(publish(own, "lists", chain(node("w", "wait", {"event": "n", "where": listed}))))
        self.add_ticket(owner, ticket, text)
        with self.wf.runtime.database.open() as tx:  # as a wait does that finds many events
            noted = Subscription("noted", owner, ANY_SUBJECT)
            event_keys.fill(tx, event_keys.gap(tx, noted, "text", MONDAY, MONDAY), {})
        self._refuse(owner, definition="absent", owner=owner)

    def add_ticket(self, owner, ticket, text):
        wf, own, subject = self.wf, self.wf.for_owner(owner), ("ticket", ticket)
        own.subjects.put(*subject, {"text": text})
        for feature in FEATURES:
            feature.furnish(own, self.harness, subject, text)
        review = own.start("review", subject, key=text).id
        own.start("fails", subject)
        own.start("splits", subject, {"again": True})
        holding = own.start("holds", subject).id
        own.signal(holding, "later", {"text": text})
        own.emit("noted", {"text": text}, subject, key=text)
        self._refuse(f"{owner}{ticket}", definition="absent", subject=subject, input={"text": text})
        self._refuse(holding, instance_id=holding, payload={"text": text})
        with wf.runtime.database.open() as tx:
            moves.lock(tx, holding)
            moves.note(tx, holding, f"wf:{holding}:move:1")
        self.harness.travel(timedelta(minutes=2))
        (approval,) = own.approvals.of_instance(review)
        own.approvals.delegate(approval.id, user="ada", to="bob", comment=text)

    def _refuse(self, task_id, /, **arguments):
        body = json.dumps([[], arguments])
        assert "refused" in public_tasks.receive(self.wf.runtime, "stepwell.start", task_id, body)


def _splits():
    again = node(
        "again", "condition", {"when": {"field": "input.again", "op": "equals", "value": True}}
    )
    edges = ["start again", "again true a", "a started b", "b started done", "again false done"]
    trigger = {"trigger": "manual", "inputs": [{"name": "again", "type": "boolean"}]}
    return graph([again, call("splits", id="a"), call("splits", id="b")], edges, trigger=trigger)


def _review():
    remind = {"type": "notify", "notification": "hello", "recipients": ADA, "data": TEXT}
    asking = {"approvers": [{"kind": "role", "role": "boss"}]}
    nodes = [
        node("post", "webhook", {"endpoint": "main", "event": "opened", "payload": TEXT}),
        node("ask", "approval", asking, escalations=[{"after": "PT1M", "actions": [remind]}]),
    ]
    endings = [f"ask {outcome} done" for outcome in ("approved", "rejected", "expired")]
    return graph(nodes, ["start post", "post queued ask", *endings])


@pytest.fixture
def shop(database_url):
    """Its endpoints are at a port of our own that refuses connections."""
    settings = {"allowed_networks": ["127.0.0.1/32"], "public_url": "https://shop.example"}
    with (
        socket.socket() as held,
        closing(Workflows(database_url=database_url, **settings)) as wf,
        Harness(wf, MONDAY) as harness,
    ):
        held.bind(("127.0.0.1", 0))
        yield Shop(wf, harness, f"http://127.0.0.1:{held.getsockname()[1]}/")
