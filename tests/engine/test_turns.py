"""Owners take turns, however deep one's backlog is."""

from datetime import timedelta

import pytest

from stepwell.workflows.engine.background import sweep
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import deliver
from tests.support.graphs import chain, node, publish

pytestmark = pytest.mark.usefixtures("harness")


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def ran(wf, monkeypatch):
    """The owner of each handler that has run."""
    monkeypatch.setattr(Worker, "is_in_demand", True)
    ran = []
    wf.step("t.note")(lambda ctx: ran.append(ctx.owner))
    publish(wf, "flow", chain(node("note", "t.note")))
    return ran


def start(wf, owner, count, definition="flow"):
    wf.start_many([{"definition": definition, "owner": owner}] * count)


def work(wf, messages=None):
    """Answer the messages in the broker's order."""
    worker, waiting = Worker(wf.runtime), wf.runtime.dispatcher.messages
    for _ in range(messages or 1000):
        if not waiting:
            return
        deliver(wf, waiting.popleft().instance_id, worker, queue="stepwell")


@pytest.mark.parametrize(("noisy", "quiet"), [("a", "b"), ("b", "a"), ("a", None), (None, "a")])
def test_a_slow_step_overtakes_another_owners_backlog_and_nothing_is_stranded(
    wf, ran, noisy, quiet
):
    start(wf, noisy, 12)
    start(wf, quiet, 1)
    work(wf)
    assert ran.index(quiet) <= 2
    assert wf.instances.count(status="completed") == len(ran) == 13


def test_a_busy_worker_reaches_an_owner_whose_message_was_lost(wf, ran):
    start(wf, "z", 1)
    wf.runtime.dispatcher.messages.clear()
    start(wf, "a", 10)
    work(wf, messages=4)
    assert "z" in ran


def test_an_owner_between_two_backlogs_gets_its_turn(wf, ran):
    for owner, count in (("a", 10), ("c", 10), ("b", 1)):
        start(wf, owner, count)
    work(wf)
    assert ran.index("b") <= 4
    assert len(ran) == 21


def test_one_owners_visits_keep_their_order(wf, ran):
    order = []
    wf.step("t.order")(lambda ctx: order.append(ctx.instance_id))
    publish(wf, "ordered", chain(node("order", "t.order")))
    started = [wf.start("ordered", owner="a").id for _ in range(6)]
    work(wf)
    assert order == started


def test_a_timer_is_sent_ahead_of_another_owners_older_ones(wf, harness, monkeypatch):
    """Scenario 20, with a pass of the sweep made small."""
    monkeypatch.setattr(sweep, "_BATCH", 3)
    monkeypatch.setattr(sweep, "_TURN", 2)
    publish(wf, "nap", chain(node("pause", "delay", {"for": "PT10S"})))
    for owner, count in (("a", 20), ("c", 20), ("b", 1)):
        start(wf, owner, count, "nap")
        harness.travel(timedelta(seconds=1))
    harness.jump(timedelta(seconds=10))
    for _ in range(2):
        assert sweep.send_due(wf.runtime)
    sent = [wf.instances.get(hint.instance_id).owner for hint in wf.runtime.dispatcher.messages]
    assert "b" in sent
    assert len(sent) == 10
