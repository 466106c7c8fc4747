"""A webhook, an approval by mail and a webhook back, on a real worker and beat."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime

from fastapi.testclient import TestClient
from standardwebhooks import Webhook

from tests.notifications.conftest import smtp  # noqa: F401
from tests.support.graphs import graph, node, publish
from tests.webhooks_out.receiver import Receiver

from .apps import people
from .waiting import until


def role(name):
    return [{"kind": "role", "role": name}]


def test_a_delivery_is_approved_from_an_escalated_mail_and_answered(new_fleet, server, smtp):  # noqa: F811
    environment = {"FLEET_MAIL_URL": smtp.url, "STEPWELL_ALLOWED_NETWORKS": '["127.0.0.1/32"]'}
    fleet = new_fleet(
        server,
        app="people",
        env=environment,
        public_url="http://testserver",
        allowed_networks=["127.0.0.1/32"],
    )
    people.register(fleet.wf, smtp.url)
    acme, web = fleet.wf.for_owner("acme"), TestClient(fleet.wf.asgi())
    escalation = {"after": "PT1S", "actions": [{"type": "reassign", "to": role("heads")}]}
    nodes = [
        node("ask", "approval", {"approvers": role("clerks")}, escalations=[escalation]),
        node(
            "answer",
            "webhook",
            {"endpoint": "erp", "event": "approved", "payload": {"id": {"ref": "trigger.id"}}},
        ),
    ]
    edges = [
        "start ask",
        "ask approved answer",
        "ask rejected done",
        "ask expired done",
        "answer queued done",
    ]

    with closing(Receiver("127.0.0.1")) as erp:
        endpoint = acme.endpoints.create("erp", erp.url)
        publish(
            acme,
            "spend",
            graph(
                nodes, edges, trigger={"trigger": "webhook", "idempotency": {"from": "payload:id"}}
            ),
        )
        fleet.staff()
        hook, body, now = (
            acme.hooks.get("spend"),
            json.dumps({"id": 9007199254740993}),
            datetime.now(UTC),
        )
        signature = Webhook(hook.secret).sign("d1", now, body)
        headers = {
            "webhook-id": "d1",
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signature,
        }
        instance_id = web.post(hook.path, content=body, headers=headers).json()["instance"]

        until(lambda: len(smtp.received) == 2, "both mails")
        links = {
            to: re.search(r"http://testserver/\S+", mail.get_body().get_content())[0]
            for (to,), mail in smtp.received
        }
        assert web.post(links["ada@example.com"], data={"decision": "approve"}).status_code >= 400
        assert web.post(links["bob@example.com"], data={"decision": "approve"}).status_code == 200

        assert fleet.completed(instance_id).path == ["start", "ask", "answer", "done"]
        (request,) = until(lambda: erp.requests, "the delivery")
    assert request.is_signed_by(endpoint.secret)
    assert request.json["data"] == {"id": 9007199254740993}
