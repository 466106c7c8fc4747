"""Lifecycle events and the outbox that carries them."""

from datetime import timedelta

import pytest

from stepwell import StepwellError
from stepwell.testing import Harness
from stepwell.workflows.engine.background.lifecycle import NAMES
from tests.engine.conftest import MONDAY, every_dispatch
from tests.engine.steering import rows
from tests.support.graphs import chain, node, publish


@every_dispatch
def test_an_instances_life_is_announced_in_order(wf, harness):
    heard = []
    for name in NAMES:
        wf.on(name)(heard.append)
    wf.step("t.once")(lambda ctx: ctx.fail("no", "not yet") if ctx.attempt == 1 else None)
    publish(wf, "flow", chain(node("pause", "delay", {"for": "PT1M"}), node("try", "t.once")))
    instance_id = wf.start("flow", owner="a").id
    harness.travel(timedelta(minutes=1))
    wf.instances.retry(instance_id)
    harness.drain()

    assert [(event.name, event.node) for event in heard] == [
        ("definition.draft_saved", None),
        ("definition.published", None),
        ("instance.started", "start"),
        ("step.started", "pause"),
        ("instance.waiting", "pause"),
        ("instance.resumed", "pause"),
        ("step.completed", "pause"),
        ("step.started", "try"),
        ("step.failed", "try"),
        ("instance.failed", "try"),
        ("instance.retried", "try"),
        ("step.started", "try"),
        ("step.completed", "try"),
        ("instance.completed", "done"),
    ]
    failed = heard[9]
    assert (failed.instance_id, failed.definition, failed.owner) == (instance_id, "flow", "a")
    assert (failed.code, failed.message, failed.at) == (
        "no",
        "not yet",
        MONDAY + timedelta(minutes=1),
    )
    assert rows(wf, "outbox") == 0


@every_dispatch
def test_a_failing_listener_is_called_again_and_holds_up_no_other(wf, harness):
    calls = []

    @wf.on("instance.completed")
    def flaky(event):
        calls.append("flaky")
        if calls.count("flaky") < 3:
            raise ConnectionError("mail is down")

    @wf.on("instance.completed")
    async def steady(event):
        calls.append("steady")

    wf.start(publish(wf, "flow", chain()))
    harness.drain()
    assert [(each.attempts, each.error) for each in wf.outbox.failing()] == [
        (1, "ConnectionError: mail is down")
    ]
    harness.travel(timedelta(minutes=1))
    assert calls == ["flaky", "steady", "flaky", "flaky"]
    assert wf.outbox.failing() == []


def test_a_cancel_from_a_process_without_the_listener_is_still_announced(make):
    worker, operator, reasons = make(), make(), []
    worker.on("instance.cancelled")(lambda event: reasons.append(event.reason))
    with Harness(operator, MONDAY):
        operator.instances.cancel(operator.start(publish(operator, "flow", chain())).id, "typo")
    with Harness(worker, MONDAY) as harness:
        harness.travel(timedelta(seconds=3))
    assert reasons == ["typo"]


def test_a_misspelt_event_is_refused_with_the_near_name(make):
    with pytest.raises(StepwellError, match='did you mean "instance.failed"'):
        make().on("instance.faild")(print)
