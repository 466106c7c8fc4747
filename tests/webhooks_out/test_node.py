from decimal import Decimal

import pytest

from stepwell import StepwellError
from tests.engine.steering import rows, step
from tests.support.graphs import graph, node, publish
from tests.webhooks_out.conftest import announcing


@pytest.mark.parametrize("settings", [{"dispatch": "run_on"}, {"dispatch": "inline"}], ids=str)
def test_a_receiver_verifies_the_signature_under_a_virtual_clock(wf, endpoint, receiver, run):
    instance = run()
    (request,) = receiver.requests
    delivery = wf.endpoints.delivery(step(instance, "tell").output["delivery"])
    assert instance.status == "completed"
    assert request.is_signed_by(endpoint.secret)
    assert not request._replace(body=request.body + b" ").is_signed_by(endpoint.secret)
    assert request.headers["content-type"] == "application/json"
    assert request.headers["webhook-id"] == delivery.id
    assert request.json == {
        "type": "order.paid",
        "timestamp": "2027-01-04T09:00:00+00:00",
        "data": {},
    }
    assert (delivery.status, delivery.body) == ("delivered", request.body.decode())
    assert (delivery.instance_id, delivery.node) == (instance.id, "tell")
    assert endpoint.secret not in f"{instance} {delivery} {endpoint}"


def test_every_digit_and_character_reaches_the_receiver(wf, endpoint, receiver, run):
    total, name = "12345678901234567890.123456789012345678", 'Zoë "<b>"\r\n\U0001f600'
    wf.subjects.put("ticket", "1", {"total": Decimal(total), "twin": name})
    payload = {
        "total": {"ref": "subject.total"},
        "lines": [{"name": {"ref": "subject.twin"}}],
        "big": 10**40 + 1,
        "rate": 0.30000000000000004,
    }
    publish(wf, "exact", announcing(payload=payload), "ticket")
    run("exact", subject=("ticket", "1"))
    (request,) = receiver.requests
    assert request.is_signed_by(endpoint.secret)
    assert request.json["data"] == {
        "total": total,
        "lines": [{"name": name}],
        "big": 10**40 + 1,
        "rate": Decimal("0.30000000000000004"),
    }


def test_each_visit_queues_its_own_delivery(wf, endpoint, receiver, run):
    nodes = [node("loop", "loop", {"max": 3}), announcing()["nodes"][1]]
    edges = ["start loop", "loop continue tell", "tell queued loop", "loop exhausted done"]
    publish(wf, "thrice", graph(nodes, edges))
    run("thrice")
    assert len({each.headers["webhook-id"] for each in receiver.requests}) == 3
    assert len(receiver.requests) == 3


def test_an_instance_reaches_only_its_own_owners_endpoint(wf, endpoint, receiver, run):
    acme = wf.for_owner("acme").endpoints.create("erp", receiver.url + "/acme")
    assert run(owner="globex").failure.code == "endpoint_not_found"
    assert run(owner="acme").status == "completed"
    (request,) = receiver.requests
    assert request.path == "/hook/acme"
    assert request.is_signed_by(acme.secret)
    assert not request.is_signed_by(endpoint.secret)


def test_an_integer_names_an_endpoint(wf, receiver, run):
    wf.endpoints.create(7, receiver.url, events=["order.paid"])
    publish(wf, "seven", announcing(endpoint=7, payload=[]))
    run("seven")
    assert [each.json["data"] for each in receiver.requests] == [{}]


@pytest.mark.parametrize("settings", [{"max_payload_bytes": 500}], ids=[""])
def test_a_node_that_cannot_queue_fails_for_good_and_stores_nothing(wf, endpoint, receiver, run):
    wf.endpoints.create("off", receiver.url, enabled=False)
    wf.endpoints.create("picky", receiver.url, events=["order.sent"])
    cases = [
        ({"endpoint": "crm"}, "endpoint_not_found"),
        ({"endpoint": None}, "endpoint_not_found"),
        ({"endpoint": "off"}, "endpoint_not_accepting:disabled"),
        ({"endpoint": "picky"}, "endpoint_not_accepting:not_subscribed"),
        ({"payload": {"text": "x" * 500}}, "payload_too_large"),
        ({"payload": {"ref": "now"}}, "invalid_value"),
    ]
    for config, code in cases:
        publish(wf, "case", announcing(**config))
        failure = run("case").failure
        assert failure.code == code
    assert (rows(wf, "webhook_deliveries"), receiver.connections) == (0, 0)


def test_the_authoriser_can_stop_a_webhook(wf, endpoint, receiver, run):
    wf.authorize(lambda actor, ability, ctx: ability != "webhook")
    assert (run().failure.code, receiver.connections) == ("authorization_denied", 0)


def test_declared_events_bind_graphs_old_and_new_and_subscriptions(wf, endpoint, receiver, run):
    wf.webhook_events("order.payed", "order.sent")
    (issue,) = wf.validate(announcing()).errors
    assert (issue.code, issue.node) == ("unknown_webhook_event", "tell")
    assert 'did you mean "order.payed"' in issue.message
    assert wf.validate(announcing(event="order.sent")).valid
    assert run().failure.code == "invalid_event_type"
    with pytest.raises(StepwellError, match="invalid_event_type"):
        wf.endpoints.update("erp", events=["order.paid"])


def test_publishing_checks_the_config(wf):
    for config, code in [
        ({"event": "Order Paid"}, "invalid_config"),
        ({"event": "x" * 101}, "invalid_config"),
        ({"endpoint": {"ref": "now"}}, "invalid_config"),
        ({"url": "https://hooks.test"}, "invalid_config"),
        ({"payload": {"a": [{"ref": "input.nope"}]}}, "unknown_input"),
    ]:
        assert [issue.code for issue in wf.validate(announcing(**config)).errors] == [code]
