"""Start, emit and signal messages."""

import json
from datetime import date
from decimal import Decimal
from uuid import UUID, uuid4

import pytest

from stepwell import StepwellError
from tests.support.graphs import chain, node, publish

from .fleet import QUICK_REDELIVERY
from .waiting import until


class Producer:
    """A Celery app that knows nothing of stepwell. Each call waits for a worker to finish."""

    def __init__(self, app, fleet):
        self._app, self._fleet = app, fleet

    def send(self, task, task_id=None, /, **kwargs):
        task_id = task_id or str(uuid4())
        done = len(self._fleet.journal.find("signal", name="postrun", id=task_id))
        self._app.send_task(f"stepwell.{task}", kwargs=kwargs, task_id=task_id, queue="stepwell")
        self._fleet.journal.wait("signal", count=done + 1, name="postrun", id=task_id)
        return task_id

    def send_body(self, task, body, **headers):
        headers = {"task": f"stepwell.{task}", "id": str(uuid4())} | headers
        with self._app.producer_or_acquire() as producer:
            producer.publish(
                body,
                routing_key="stepwell",
                headers={name: value for name, value in headers.items() if value},
                content_type="application/json",
                content_encoding="utf-8",
            )
        return headers["id"]


@pytest.fixture
def producer(celery_setup, fleet):
    with celery_setup.app as app:
        yield Producer(app, fleet)


def refusals(fleet, task_id):
    return [each for each in fleet.wf.refused.list() if each.task_id == task_id]


def input_seen_by_the_step(fleet, flow):
    return fleet.completed(fleet.only_instance(flow)).steps[1].output["input"]


def test_a_redelivered_start_starts_one_instance(fleet, producer):
    flow = fleet.publish(node("note", "t.note"))

    task_id = producer.send("start", definition=flow)
    producer.send("start", task_id, definition=flow)

    run = fleet.only_instance(flow)
    assert fleet.completed(run).key == task_id
    assert len(fleet.calls(run)) == 1


def test_a_redelivered_emit_starts_one_instance(fleet, producer):
    event = f"placed.e{uuid4().hex}"
    flow = fleet.publish(node("note", "t.note"), trigger={"trigger": "event", "event": event})

    task_id = producer.send("emit", event=event, payload={"n": 1})
    producer.send("emit", task_id, event=event, payload={"n": 1})

    assert fleet.completed(fleet.only_instance(flow)).trigger["payload"] == {"n": 1}


@pytest.mark.parametrize("task", ["emit", "signal"])
def test_a_redelivered_event_resumes_one_wait(fleet, producer, task):
    wait = {"event": f"part.e{uuid4().hex}", "match": "any"}
    run = fleet.start(node("first", "wait", wait), node("second", "wait", wait))
    address = {"event": wait["event"]} | ({"instance_id": run} if task == "signal" else {})

    task_id = producer.send(task, **address, payload={"n": 1})
    producer.send(task, task_id, **address, payload={"n": 1})
    producer.send(task, **address, payload={"n": 2})

    _, first, second, _ = fleet.completed(run).steps
    assert [first.output["payload"], second.output["payload"]] == [{"n": 1}, {"n": 2}]


def test_a_start_of_an_unknown_definition_is_kept_and_can_be_resent(fleet, producer):
    flow = f"late-{uuid4().hex}"
    task_id = producer.send("start", definition=flow, input={"n": 7})

    (refusal,) = refusals(fleet, task_id)
    assert (refusal.task, refusal.code) == ("stepwell.start", "unknown_definition")
    assert flow in refusal.message
    with pytest.raises(StepwellError, match=flow):
        fleet.wf.refused.resend(refusal.id)
    assert len(refusals(fleet, task_id)) == 1

    publish(fleet.wf, flow, chain(node("note", "t.note")))
    assert fleet.wf.refused.resend(refusal.id).created
    assert input_seen_by_the_step(fleet, flow) == {"n": 7}
    assert refusals(fleet, task_id) == []


def test_malformed_messages_are_kept_with_their_reasons(fleet, producer):
    flow = fleet.publish(node("note", "t.note"))

    def start(**kwargs):
        return json.dumps([[], {"definition": flow} | kwargs, None])

    tagged = {"__type__": "unheard-of", "__value__": 1}
    cases = [
        ("start", start(inptu={}), "invalid_argument", 'did you mean "input"'),
        ("start", start(self=1, task=2), "invalid_argument", "start takes no"),
        ("start", "[[], {}, null]", "invalid_argument", "definition"),
        ("start", start(key=tagged), "invalid_argument", "key must be text"),
        ("start", start(input={"note": "a\0b"}), "invalid_trigger_input", "input.note"),
        ("start", start(input={"note": "\ud800"}), "invalid_trigger_input", "input.note"),
        ("start", '{"definition": "x"}', "invalid_message", "[args, kwargs, embed]"),
        ("emit", "not JSON \0", "invalid_json", "the message's body"),
        ("emit", "", "invalid_json", "the message's body"),
        ("signal", '[["nobody", "paid"], {}, null]', "unknown_instance", "nobody"),
    ]
    sent = [producer.send_body(task, body) for task, body, *_ in cases]

    for task_id, (task, body, code, reason) in zip(sent, cases, strict=True):
        (refusal,) = until(lambda task_id=task_id: refusals(fleet, task_id), f"refusal of {body!r}")
        assert (refusal.task, refusal.code) == (f"stepwell.{task}", code), body
        assert reason in refusal.message
        assert refusal.body == body.replace("\0", r"\x00")
    assert fleet.wf.instances.count(definition=flow) == 0


@pytest.mark.parametrize(("embed", "headers"), [('"junk"', {}), ("null", {"id": None})])
def test_a_start_with_a_sloppy_envelope_is_not_lost(fleet, producer, embed, headers):
    flow = fleet.publish(node("note", "t.note"))

    body = f'[[], {{"definition": "{flow}", "input": {{"n": 7}}}}, {embed}]'
    producer.send_body("start", body, **headers)

    assert input_seen_by_the_step(fleet, flow) == {"n": 7}


def test_dicts_that_look_like_kombus_tagged_values_are_plain_data(fleet, producer):
    flow = fleet.publish(node("note", "t.note"))
    given = {
        "unknown": {"__type__": "Invoice", "__value__": 1},
        "broken": {"__type__": "decimal", "__value__": "much"},
        "bytes": {"__type__": "base64", "__value__": "AAAA"},
    }

    producer.send_body("start", json.dumps([[], {"definition": flow, "input": given}, None]))

    assert input_seen_by_the_step(fleet, flow) == given


def test_long_numbers_and_decimals_keep_every_digit(fleet, producer):
    by_celery, raw = (fleet.publish(node("note", "t.note")) for _ in range(2))
    whole, fraction = 2**200 + 1, "0.12345678901234567890123456789012345"
    typed = {"id": whole, "rate": Decimal(fraction), "on": date(2030, 1, 31), "ref": UUID(int=7)}

    producer.send("start", definition=by_celery, input=typed)
    numbers = f'{{"id": {whole}, "rate": {fraction}}}'
    producer.send_body("start", f'[[], {{"definition": "{raw}", "input": {numbers}}}, null]')

    exact = {"id": whole, "rate": fraction}
    assert input_seen_by_the_step(fleet, raw) == exact
    assert input_seen_by_the_step(fleet, by_celery) == exact | {
        "on": "2030-01-31",
        "ref": str(UUID(int=7)),
    }


def test_a_start_message_survives_the_killing_of_its_worker(new_fleet, server):
    fleet = new_fleet(server, env=QUICK_REDELIVERY)
    doomed = fleet.worker()
    flow = fleet.publish(node("note", "t.note"), subject_type="parcel")
    start = {"definition": flow, "subject": ["parcel", "p1"]}
    fleet.wf.celery.send_task("stepwell.start", kwargs=start, queue="stepwell")
    fleet.journal.wait("load", parcel="p1")

    doomed.kill()
    assert fleet.wf.instances.count() == 0
    fleet.journal.open("p1")
    fleet.worker()

    assert fleet.completed(fleet.only_instance(flow)).subject == ("parcel", "p1")
