"""An application with something of everything, and clients that call it."""

from fastapi.testclient import TestClient

from stepwell import Field, Workflows
from tests.support.graphs import chain, graph, node, publish

WAITING = chain(node("pay", "wait", {"event": "paid"}))
FAILING = chain(node("work", "shop.work"))
HOOKED = chain(trigger={"trigger": "webhook", "idempotency": {"from": "header:X-Id"}})
TELLING = graph(
    [node("tell", "webhook", {"endpoint": "a", "event": "told"})],
    ["start tell", "tell queued done"],
)
NOWHERE = "https://receiver.invalid/in"
HOURLY = chain(trigger={"trigger": "schedule", "cron": "0 * * * *"})


def application(url, **settings):
    wf = Workflows(database_url=url, dispatch="inline", **settings)
    wf.calls, wf.broken = [], True
    wf.subject("order", fields={"total": Field("decimal", "Total", writable=True)})
    wf.owner(fields={"plan": "string"})

    @wf.step("shop.work")
    def work(ctx):
        wf.calls.append(ctx)
        return ctx.fail("jammed", "It is jammed.", retryable=False) if wf.broken else {}

    publish(wf, "waits", WAITING)
    publish(wf, "fails", FAILING)
    return wf


class Client(TestClient):
    def __init__(self, wf, app, role="operator", owner=None, user="ada"):
        secret = wf.tokens.create(user, role, owner).secret
        super().__init__(app, "http://localhost/api", headers={"Authorization": f"Bearer {secret}"})

    def call(self, line, body=None, *, key=None, **query):
        method, path = line.split(" ", 1)
        headers = {"Idempotency-Key": key} if key else {}
        return self.request(method, path, json=body, params=query, headers=headers)

    def ok(self, line, body=None, **more):
        response = self.call(line, body, **more)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refused(self, line, body=None, **more):
        return refusal(self.call(line, body, **more))

    def all(self, path, **query):
        """Every item, two to a page."""
        page = self.ok(f"GET {path}", **query | {"limit": 2})
        later = self.all(path, **query | {"cursor": page["next"]}) if page["next"] else []
        return page["items"] + later

    def start(self, definition="waits", **body):
        return self.ok("POST /instances", {"definition": definition, **body})["id"]


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["code"]


def each(items, name="id"):
    return [item[name] for item in items]
