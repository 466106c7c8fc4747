"""The other side: signing as each kind of sender does, and posting to the app in this process."""

import asyncio
import hashlib
import hmac
import time
from datetime import UTC, datetime

import httpx
import pytest
from standardwebhooks import Webhook

from tests.engine.steering import rows
from tests.support.graphs import chain, publish

SQLITE_ONLY = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
SECRET = "whsec_" + "c2VjcmV0" * 4


class Web:
    def __init__(self, app):
        self.app = app

    def request(self, method, path, **options):
        async def send():
            transport = httpx.ASGITransport(self.app, raise_app_exceptions=False)
            async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
                return await client.request(method, path, **options)

        return asyncio.run(send())

    def post(self, path, body, headers=None):
        return self.request("POST", path, content=body, headers=headers)

    def deliver(self, hook, id="d1", body=b"{}", **headers):
        return self.post(hook.path, body, standard(hook.secret, id, body) | headers)


def standard(secret, id, body, age=0):
    sent = int(time.time()) - age
    signature = Webhook(secret).sign(id, datetime.fromtimestamp(sent, UTC), body)
    return {"webhook-id": id, "webhook-timestamp": str(sent), "webhook-signature": signature}


def github(secret, id, body):
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {"X-GitHub-Delivery": id, "X-Hub-Signature-256": f"sha256={signature}"}


def stripe(secret, body, age=0):
    sent = int(time.time()) - age
    signature = hmac.new(secret.encode(), b"%d.%s" % (sent, body), hashlib.sha256).hexdigest()
    return {"Stripe-Signature": f"t={sent},v1={'0' * 64},v1={signature},v0=00"}


def trigger(source="header:Webhook-Id", **more):
    return {"trigger": "webhook"} | ({"idempotency": {"from": source}} if source else {}) | more


def hooked(wf, *nodes, key="inbound", subject_type=None, owner=None, **config):
    publish(wf, key, chain(*nodes, trigger=trigger(**config)), subject_type, owner)
    return wf.hooks.get(key, owner=owner)


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def repeat_of(reply):
    return reply.json() | {"created": False}


def stored(wf):
    return sum(rows(wf, table) for table in ("instances", "events", "hook_receipts", "outbox"))
