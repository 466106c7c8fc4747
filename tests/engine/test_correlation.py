"""Events and waits find each other by value, at a cost that does not grow with the others."""

import pytest

from stepwell.workflows.engine.state import matching
from stepwell.workflows.store import events
from tests.engine.steering import rows, step
from tests.support.graphs import chain, node, publish

ASKED = {"ref": "steps.ask.output.id"}
EQUALS = {"field": "trigger.id", "op": "equals", "value": ASKED}
LISTED = {"field": "trigger.id", "op": "in", "value": {"ref": "steps.ask.output.ids"}}
EITHER = {"any": [EQUALS, {"field": "trigger.alias", "op": "in", "value": [ASKED, "all"]}]}
PAID = {"all": [{"field": "trigger.state", "op": "equals", "value": "paid"}, LISTED]}


def askers(wf, where, numbers, **config):
    def ask(ctx):
        return {"id": ctx.input["n"], "ids": [ctx.input["n"], f"r{ctx.input['n']}"]}

    if not wf.definitions.list():
        wf.step("t.ask")(ask)
        wait = node("wait", "wait", {"event": "reply", "where": where, **config})
        trigger = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer"}]}
        publish(wf, "flow", chain(node("ask", "t.ask"), wait, trigger=trigger))
    return [wf.start("flow", input={"n": n}).id for n in numbers]


def taken(wf, instance_id):
    return step(wf.instances.get(instance_id), "wait").output.get("payload")


@pytest.fixture
def read(monkeypatch):
    """The ids of the payloads that were read."""
    seen, payloads = [], events.payloads
    monkeypatch.setattr(events, "payloads", lambda tx, ids: seen.extend(ids) or payloads(tx, ids))
    return seen


@pytest.mark.parametrize(("where", "match"), [(EQUALS, "subject"), (LISTED, "any")])
def test_replies_that_come_before_their_waits_are_each_read_twice(wf, harness, read, where, match):
    started = askers(wf, where, range(40), match=match)
    for n in range(40):
        wf.emit("reply", {"id": n})
    harness.drain()
    assert [taken(wf, each) for each in started] == [{"id": n} for n in range(40)]
    assert len(read) == 80


def test_a_wait_finds_events_from_before_among_and_after_those_with_keys(wf, harness, monkeypatch):
    early = askers(wf, EQUALS, range(4))
    for each in early:
        wf.instances.pause(each)
    wf.emit("reply", {"id": 0})
    (first,) = askers(wf, EQUALS, [9])
    with monkeypatch.context() as patch:  # its emitter dies before matching
        patch.setattr(matching, "match", lambda *_: 0)
        wf.emit("reply", {"id": 1})
    for n in range(events.FEW):
        wf.emit("reply", {"id": 2, "n": n} if n % 2 else {"other": n})
    harness.drain()
    assert (taken(wf, first), rows(wf, "event_keys")) == (None, events.FEW + 1)
    wf.emit("reply", {"id": 3})
    for each in early:
        wf.instances.resume(each)
    harness.drain()
    assert [taken(wf, each) for each in early] == [
        {"id": 0},
        {"id": 1},
        {"id": 2, "n": 1},
        {"id": 3},
    ]
    assert wf.emit("reply", {"id": 9}).resumed == 1


@pytest.mark.parametrize(
    ("where", "payload"),
    [(LISTED, {"id": "r1"}), (EITHER, {"id": 1, "alias": 1}), (PAID, {"id": 1, "state": "paid"})],
)
def test_an_event_wakes_only_the_waits_that_list_its_value(wf, harness, where, payload):
    started = askers(wf, where, range(3))
    harness.drain()
    assert wf.emit("reply", {"id": 7, "alias": 7, "state": "paid"}).resumed == 0
    assert rows(wf, "inbox") == 0
    assert wf.emit("reply", payload).resumed == 1
    harness.drain()
    assert [taken(wf, each) for each in started] == [None, payload, None]
    for each in started[::2]:
        wf.instances.cancel(each)
    assert rows(wf, "wait_keys") == 0
