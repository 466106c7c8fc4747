"""An instance fails at its deadline, wherever it is."""

from datetime import timedelta

import pytest

from stepwell import StepwellError
from tests.approvals.office import asking, people
from tests.engine.conftest import MONDAY
from tests.engine.steering import PATIENCE, Gate, deliver, in_thread, lose_messages, rows
from tests.support.graphs import graph, node, publish
from tests.upkeep.support import DAY, call

from .support import HOUR, MINUTE, SQLITE, WAIT, flow, standing, start


def expiry(wf, run):
    instance = wf.instances.get(run)
    assert instance.failure.code == "deadline_exceeded"
    return instance.failure.node, instance.ended_at - MONDAY


def test_waiting_held_and_paused_instances_fail_and_the_awaited_child_is_cancelled(wf, harness):
    flow(wf, WAIT, key="child")
    ids = start(wf, 3, flow(wf, call("child", wait=True), deadline="PT1H", concurrency=1))
    wf.instances.pause(ids[2])
    harness.drain()
    assert wf.instances.get(ids[0]).summary.endswith("deadline is Mon 2027-01-04 10:00:00 UTC.")
    harness.travel(DAY)
    assert [expiry(wf, each) for each in ids] == [("call", HOUR), ("start", HOUR), ("start", HOUR)]
    assert [each.status for each in wf.instances.list(definition="child")] == ["cancelled"]
    assert rows(wf, "waits") == rows(wf, "permits") == 0
    with pytest.raises(StepwellError, match="it ended with deadline_exceeded"):
        wf.instances.retry(ids[0])


@SQLITE
def test_in_backoff_it_calls_the_cancel_hook_and_takes_no_error_edge(wf, harness):
    undone = []

    @wf.step("t.fails", retry={"backoff": [7200]})
    class Fails:
        def handle(self, ctx):
            raise ValueError

        def cancel(self, ctx):
            undone.append(ctx.instance_id)

    edges = ["start work", "work next done", "work error done"]
    publish(wf, "flow", graph([node("work", "t.fails")], edges, settings={"deadline": "PT1H"}))
    ids = start(wf, 1)
    harness.travel(DAY)
    assert (expiry(wf, ids[0]), undone) == (("work", HOUR), ids)


@SQLITE
def test_a_running_handlers_result_is_dropped(wf, harness):
    gate = Gate()
    wf.step("t.slow")(lambda ctx: gate())
    (run,) = start(wf, 1, flow(wf, node("work", "t.slow"), deadline="PT5S"))
    lose_messages(wf)
    running = in_thread(lambda: deliver(wf, run))
    gate.wait()
    harness.travel(MINUTE / 10)
    gate.open()
    running.result(PATIENCE)
    assert expiry(wf, run) == ("work", MINUTE / 12)


@SQLITE
def test_no_step_runs_past_the_deadline_though_no_sweep_has_come(wf, harness):
    ran = []
    wf.step("t.note")(lambda ctx: ran.append(True))
    (run,) = start(wf, 1, flow(wf, node("note", "t.note"), deadline="PT1H"))
    harness.jump(DAY)
    harness.drain()
    assert (expiry(wf, run), ran) == (("start", DAY), [])


@SQLITE
def test_business_time_counts_in_real_and_in_dry_runs(wf, harness):
    pause = node("pause", "delay", {"for": "P30D"})
    flow(wf, pause, deadline={"amount": 5, "unit": "business_days"})
    dry = wf.dry_run("flow")
    assert (dry.failure.code, dry.failure.node) == ("deadline_exceeded", "pause")
    (run,) = start(wf, 1)
    harness.travel(30 * DAY)
    assert expiry(wf, run) == ("pause", 7 * DAY)


@SQLITE
def test_a_retry_after_the_deadline_lifts_it(wf, harness):
    answers = [None, "no"]
    wf.step("t.flaky")(lambda ctx: answers.pop() and ctx.fail("no", "no"))
    ids = start(wf, 1, flow(wf, node("work", "t.flaky"), deadline="PT1H"))
    harness.travel(DAY)
    wf.instances.retry(ids[0])
    harness.drain()
    assert standing(wf, ids) == ["completed"]


def test_no_decision_counts_past_the_deadline_though_no_sweep_has_come(wf, harness):
    flow = asking({"approvers": people("ada")}, settings={"deadline": "P1D"})
    run = wf.start(publish(wf, "late", flow)).id
    harness.drain()
    harness.jump(timedelta(days=2))
    with pytest.raises(StepwellError, match="approval_closed"):
        wf.approvals.decide(wf.approvals.of_instance(run)[0].id, user="ada", decision="approve")
