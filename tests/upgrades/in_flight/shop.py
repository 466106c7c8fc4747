"""The application on both sides of the upgrade. It uses only what the released commit has."""

import asyncio
import json
import threading
from datetime import UTC, datetime
from itertools import pairwise

import httpx
from celery import Celery
from celery.exceptions import Ignore
from standardwebhooks import Webhook

from stepwell import User, Workflows
from stepwell.testing import Harness
from tests.support.graphs import GRAPH, node, publish

PUBLIC_URL = "https://shop.example"


class Shop:
    """Before the upgrade its outside services are down, and its slow step never returns."""

    def __init__(self, *, database_url, receiver_url, began, now, upgraded, secret_key):
        self.receiver_url, self.upgraded = receiver_url, upgraded
        self.began = datetime.fromisoformat(began)
        self.texts, self.heard, self.charges = [], [], []
        self.posts = []  # the headers and body of each webhook that was taken
        self.holding = threading.Event()
        self.wf = Workflows(
            database_url=database_url,
            celery=Celery("shop", broker="memory://", set_as_current=False),
            public_url=PUBLIC_URL,
            allowed_networks=["127.0.0.1/32"],
            secret_key=secret_key,
        )
        self.harness = Harness(self.wf, datetime.fromisoformat(now))
        self._add_people()
        self._add_steps()
        self._web = self.wf.asgi()

    def _add_people(self):
        wf = self.wf
        wf.users(lambda user, owner: User(name=user.title(), address=f"{user}@example.com"))
        wf.roles(lambda role, owner: {"finance": ["ada", "bob", "cy"]}.get(role))
        wf.subject("order", fields={"total": "decimal", "state": "string"})
        wf.notification("shipped", title="Shipped", body="For {{ recipient.name }}")

        @wf.channel("sms", only=["shipped"])
        def send(message):
            self._need_the_upgrade()
            self.texts.append((message.recipient.id, message.body))

        @wf.on("instance.cancelled")
        def listen(event):
            self._need_the_upgrade()
            self.heard.append((event.instance_id, event.reason))

    def _add_steps(self):
        wf = self.wf
        wf.step("shop.echo")(lambda ctx: ctx.config)
        wf.step("shop.limited", rate={"limit": 1, "per": "PT1H"})(lambda ctx: None)

        @wf.step("shop.flaky")
        def flaky(ctx):
            self._need_the_upgrade()
            return {"key": ctx.idempotency_key}

        @wf.step("shop.slow")
        def slow(ctx):
            def charge(_session):
                self.charges.append(ctx.instance_id)
                return {"attempt": ctx.attempt}

            charged = ctx.once("charge", charge)
            if not self.upgraded:
                self.holding.set()
                threading.Event().wait()
            return charged

        @wf.allow_task
        @wf.celery.task(name="shop.quote", shared=False)
        def quote(count, answers=False):
            if not answers:
                raise Ignore
            return 7 * count

    def _need_the_upgrade(self):
        if not self.upgraded:
            raise ConnectionError("the service is down")

    def publish(self, key, *nodes, trigger=None, output=None, subject_type=None, **settings):
        """The nodes in a row. Their `outcomes`, by default `next`, all lead on."""
        row = [node("start", "trigger", trigger or {"trigger": "manual"}), *nodes]
        row.append(node("done", "end", {"output": output} if output else {}))
        edges = [
            {"from": source["id"], "to": target["id"], "outcome": outcome}
            for source, target in pairwise(row)
            for outcome in source.pop("outcomes", "next").split()
        ]
        graph = {"schema": GRAPH, "settings": settings, "nodes": row, "edges": edges}
        return publish(self.wf, key, graph, subject_type)

    def start(self, key, **arguments):
        """Gives the id, once the instance has gone as far as it can."""
        started = self.wf.start(key, **arguments).id
        self.harness.drain()
        return started

    def outcomes(self, run, at):
        """Of a completed instance: how each attempt at that node ended."""
        steps = self.harness.assert_completed(run).steps
        return [step.outcome or step.error.code for step in steps if step.node == at]

    def output(self, run):
        return self.harness.assert_completed(run).output

    def request(self, method, url, **options):
        async def send():
            transport = httpx.ASGITransport(self._web)
            async with httpx.AsyncClient(transport=transport, base_url=PUBLIC_URL) as client:
                return await client.request(method, url, **options)

        return asyncio.run(send())

    def post_signed(self, path, secret, delivery_id, payload):
        body, now = json.dumps(payload), datetime.now(UTC)
        headers = {
            "webhook-id": delivery_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(delivery_id, now, body),
        }
        return self.request("POST", path, content=body, headers=headers)
