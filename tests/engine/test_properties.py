"""Seeded runs in which messages are lost, repeated and reordered, and workers die."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.workflows.worker.process import Worker
from tests.engine.models import Receipt
from tests.engine.steering import Crash, deliver
from tests.support.graphs import chain, graph, node, publish

PARTS = 3
EDGES = [
    "start again",
    "again continue part",
    "part received book",
    "book call",
    "call completed again",
    "call failed done",
    "again exhausted done",
]


@pytest.fixture(params=["run_on", "broker"])
def dispatch(request):
    return request.param


@pytest.mark.parametrize("seed", range(4))
def test_whatever_befalls_the_messages_each_event_is_booked_once_and_in_order(
    wf, harness, host, seed
):
    chance = random.Random(seed)

    @wf.step("t.book", retry={"max_attempts": 10, "backoff": [1]})
    def book(ctx):
        text = f"{ctx.instance_id} {ctx.config['part']}"
        ctx.once("book", lambda session: session.add(Receipt(text=text)))
        if ctx.attempt < 4 and chance.random() < 0.4:
            raise chance.choice([Crash, ConnectionError])

    publish(wf, "child", chain(node("pause", "delay", {"for": "PT1S"})))
    nodes = [
        node("again", "loop", {"max": PARTS}),
        node("part", "wait", {"event": "part"}),
        node("book", "t.book", {"part": {"ref": "steps.part.output.payload.n"}}),
        node("call", "start_workflow", {"definition": "child", "wait": True}),
    ]
    publish(wf, "flow", graph(nodes, EDGES))
    ids = [wf.start("flow").id for _ in range(3)]
    worker, messages, emitted = Worker(wf.runtime), wf.runtime.dispatcher.messages, 0

    for _ in range(1000):
        roll = chance.random()
        if roll < 0.1 and emitted < PARTS:
            emitted += 1
            wf.emit("part", {"n": emitted}, key=emitted)
        elif roll < 0.15 and emitted:
            wf.emit("part", {"n": "repeated"}, key=chance.randint(1, emitted))
        elif messages:
            messages.rotate(chance.randrange(len(messages)))
            hint = messages[0] if roll < 0.3 else messages.popleft()
            if hint and roll < 0.8:
                with suppress(Crash):
                    deliver(wf, hint.instance_id, worker, "stepwell" if roll < 0.5 else None)
        elif wf.instances.count(definition="flow", status="completed") == len(ids):
            break
        else:
            harness.jump(timedelta(seconds=2))
            wf.sweep()

    with Session(host) as session:
        booked = session.scalars(select(Receipt.text).order_by(Receipt.id)).all()
    for instance in map(wf.instances.get, ids):
        assert instance.status == "completed"
        assert [text[-1] for text in booked if text.startswith(instance.id)] == ["1", "2", "3"]
        done = Counter(
            (each.node, each.visit) for each in instance.steps if each.status == "completed"
        )
        assert (set(done.values()), len(done)) == ({1}, len(instance.path))
    assert wf.instances.count(definition="child") == len(ids) * PARTS
