"""Under a backlog higher priorities go first, though messages come in order."""

import pytest

from stepwell.workflows.worker import claimer
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import deliver
from tests.support.graphs import node

from .support import SECOND, SQLITE, WAIT, flow, standing, start


@pytest.fixture
def ran(wf):
    ran = []
    wf.step("t.note")(lambda ctx: ran.append(ctx.config["name"]))
    return ran


def backlog(wf, harness, *flows):
    for name, priority, count in flows:
        flow(wf, node("note", "t.note", {"name": name}), key=name, priority=priority)
        start(wf, count, name)
        harness.jump(SECOND)


def work_off(wf):
    """One worker takes the messages first in, first out. No sweep comes."""
    worker, messages = Worker(wf.runtime), wf.runtime.dispatcher.messages
    while messages:
        hint = messages.popleft()
        deliver(wf, hint.instance_id, worker, queue=hint.queue)


def test_the_highest_runs_first_and_no_message_is_lost(wf, harness, ran):
    backlog(wf, harness, ("low", 0, 3), ("mid", 1, 2), ("top", 9, 2))
    work_off(wf)
    assert ran == ["top"] * 2 + ["mid"] * 2 + ["low"] * 3


@SQLITE
def test_a_low_priority_is_not_starved(wf, harness, ran):
    backlog(wf, harness, ("low", 0, 12), ("top", 1, 20))
    work_off(wf)
    assert ran[: claimer.OVERTAKES + 1] == ["top"] * claimer.OVERTAKES + ["low"]
    assert len(ran) == 32


@SQLITE
def test_a_step_type_has_a_priority_on_its_own_queue(wf, harness):
    ran = []
    for name, priority in (("low", 0), ("top", 5)):
        wf.step(f"t.{name}", queue="slow", priority=priority)(lambda ctx, n=name: ran.append(n))
        start(wf, 2, flow(wf, node("work", f"t.{name}"), key=name))
    work_off(wf)
    assert ran == ["top", "top", "low", "low"]


@SQLITE
def test_it_gives_a_head_start_at_a_limit(wf, harness):
    ids = start(wf, 2, flow(wf, WAIT, concurrency=1))
    harness.drain()
    ids += start(wf, 1, flow(wf, WAIT, concurrency=1, priority=1))
    harness.drain()
    wf.signal(ids[0], "go")
    harness.drain()
    assert standing(wf, ids) == ["completed", "held", "waiting"]
