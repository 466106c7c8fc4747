"""Races among cancels, parents and children."""

import pytest

from stepwell import StepwellError
from stepwell.workflows.engine.execute import effects
from stepwell.workflows.engine.state import matching
from tests.engine.races.support import CALL, HOUR, WAIT, bill, start, stop_at
from tests.engine.steering import (
    PATIENCE,
    Crash,
    at_once,
    deliver,
    deliver_and_crash,
    in_thread,
    log,
    outlast_leases,
    rows,
    step,
)
from tests.support.graphs import chain, node, publish

pytestmark = pytest.mark.usefixtures("harness")


@pytest.mark.parametrize("ending", ["returns", "raises", "dies"])
def test_a_cancel_under_a_running_handler_wins_and_the_hook_runs_again_afterwards(
    wf, harness, host, gate, ending
):
    recalled = []

    @wf.step("t.bill")
    class Bill:
        def handle(self, ctx):
            bill(ctx)
            gate()
            if ending != "returns":
                raise Crash if ending == "dies" else ValueError

        def cancel(self, ctx):
            recalled.append(ctx.recall("bill"))

    instance_id = start(wf, node("bill", "t.bill"))
    running = in_thread(
        lambda: (deliver_and_crash if ending == "dies" else deliver)(wf, instance_id)
    )
    gate.wait()
    wf.instances.cancel(instance_id)
    harness.drain()
    assert recalled == [1]
    gate.open()
    running.result(PATIENCE)
    outlast_leases(harness)
    harness.travel(HOUR)
    instance = wf.instances.get(instance_id)
    assert (instance.status, log(instance)[1:], recalled) == (
        "cancelled",
        [("bill", 1, "cancelled")],
        [1, 1],
    )


def test_a_cancel_racing_the_last_step_gives_one_final_status(wf):
    publish(wf, "flow", chain(node("last", "t.nothing")))
    for _ in range(15):
        instance_id = wf.start("flow").id
        _, told = at_once(
            lambda id=instance_id: deliver(wf, id), lambda id=instance_id: wf.instances.cancel(id)
        )
        instance = wf.instances.get(instance_id)
        assert (instance.status, told and told.code) in [
            ("cancelled", None),
            ("completed", "instance_not_cancellable"),
        ]
        assert instance.steps[-1].status == instance.status


def test_a_cancel_after_the_end_is_told_that_it_lost(wf, harness):
    instance_id = start(wf)
    harness.drain()
    with pytest.raises(StepwellError, match="instance_not_cancellable.*completed"):
        wf.instances.cancel(instance_id)
    assert wf.instances.get(instance_id).status == "completed"


def test_a_cancel_during_a_backoff_stops_the_retry_and_the_hook_sees_the_output(wf, harness):
    seen = []

    @wf.step("t.ask")
    class Ask:
        def handle(self, ctx):
            return ctx.wait(until=ctx.now + HOUR, output={"request": 5})

        def resume(self, ctx):
            seen.append("resume")
            raise ConnectionError

        def cancel(self, ctx):
            seen.append(ctx.output("ask"))

    instance_id = start(wf, node("ask", "t.ask"))
    harness.travel(HOUR)
    wf.instances.cancel(instance_id)
    harness.travel(HOUR)
    assert seen == ["resume", {"request": 5}]


@pytest.mark.parametrize("before", [True, False], ids=["before", "after"])
def test_a_cancel_around_a_childs_start_leaves_no_orphan(wf, harness, gate, monkeypatch, before):
    publish(wf, "child", chain(WAIT))
    parent = start(wf, CALL)
    stop_at(monkeypatch, effects, "perform", gate, before=before)
    starting = in_thread(lambda: deliver(wf, parent))
    gate.wait()
    wf.instances.cancel(parent)
    gate.open()
    starting.result(PATIENCE)
    harness.drain()
    assert [each.status for each in wf.instances.list()] == ["cancelled"] * (1 if before else 2)


def test_a_child_that_ends_before_its_parent_waits_lets_it_go_on(wf, gate, monkeypatch):
    publish(wf, "child", chain())
    parent = start(wf, CALL)
    stop_at(monkeypatch, effects, "perform", gate)
    starting = in_thread(lambda: deliver(wf, parent))
    gate.wait()
    deliver(wf, wf.instances.list(parent=parent)[0].id)
    gate.open()
    starting.result(PATIENCE)
    assert step(wf.instances.get(parent), "call").outcome == "completed"


def test_a_parent_goes_on_when_its_childs_worker_dies_just_after_the_end(wf, harness, monkeypatch):
    def crash(*_):
        raise Crash

    publish(wf, "child", chain())
    parent = start(wf, CALL)
    deliver(wf, parent)
    with monkeypatch.context() as patch:
        patch.setattr(matching, "match", crash)
        deliver_and_crash(wf, wf.instances.list(parent=parent)[0].id)
    assert wf.instances.get(parent).status == "waiting"
    harness.drain()
    assert step(wf.instances.get(parent), "call").outcome == "completed"


def test_a_child_ending_as_its_parent_is_cancelled_does_not_deadlock(wf, harness):
    publish(wf, "child", chain())
    publish(wf, "flow", chain(CALL))
    for _ in range(10):
        parent = wf.start("flow").id
        deliver(wf, parent)
        child = wf.instances.list(parent=parent)[0].id
        assert at_once(
            lambda id=child: deliver(wf, id), lambda id=parent: wf.instances.cancel(id)
        ) == [None, None]
    harness.drain()
    assert wf.instances.count(definition="flow", status="cancelled") == 10
    assert rows(wf, "waits") == wf.instances.count(status="running") == 0
