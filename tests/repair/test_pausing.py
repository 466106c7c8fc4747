import pytest

from stepwell import StepwellError
from stepwell.workflows.store import claims
from tests.engine.steering import Gate, deliver, in_thread
from tests.support.graphs import chain, node, publish

from .support import DAY, HOUR, start, wait, work


def test_a_paused_instance_keeps_its_event_and_runs_nothing_until_resumed(wf, harness, calls):
    run = start(wf, harness, chain(wait(timeout="P1D"), work("b")))
    wf.instances.pause(run)
    wf.emit("go", {"n": 1})
    harness.travel(3 * DAY)

    paused = wf.instances.get(run)
    assert (paused.paused, paused.node, paused.due_at, calls) == (True, "hold", None, [])
    assert paused.summary.endswith("It or its definition is paused, so it goes no further.")
    assert [each.id for each in wf.instances.list(paused=True)] == [run]

    wf.instances.resume(run)
    harness.drain()
    ended = wf.instances.get(run)
    assert (ended.status, ended.paused, calls) == ("completed", False, ["b:1"])
    assert (ended.steps[1].outcome, ended.steps[1].output) == ("received", {"payload": {"n": 1}})


def test_a_pause_during_a_handler_keeps_its_result_and_stops_the_next(wf, harness, calls):
    wf.step("t.pause")(lambda ctx: {"paused": wf.instances.pause(ctx.instance_id)})
    run = start(wf, harness, chain(node("a", "t.pause"), work("b")))
    harness.travel(DAY)
    held = wf.instances.get(run)
    assert ([step.status for step in held.steps], calls) == (
        ["completed", "completed", "queued"],
        [],
    )

    wf.instances.resume(run)
    harness.drain()
    assert (wf.instances.get(run).status, calls) == ("completed", ["b:1"])


def test_a_resume_cuts_no_delay_or_backoff_short(wf, harness):
    attempts = []
    wf.step("t.flaky")(lambda ctx: attempts.append(ctx.now) or (1 / (ctx.attempt - 1) and None))
    flaky = node("a", "t.flaky", retry={"backoff": [7200]})
    runs = [
        start(wf, harness, chain(flaky), "backoff"),
        start(wf, harness, chain(node("nap", "delay", {"for": "PT2H"})), "delay"),
    ]
    for run in runs:
        wf.instances.pause(run)
        wf.instances.resume(run)
    harness.travel(HOUR)
    assert ([wf.instances.get(run).ended_at for run in runs], len(attempts)) == ([None, None], 1)
    harness.travel(2 * HOUR)
    assert [wf.instances.get(run).status for run in runs] == ["completed"] * 2


def test_a_paused_definition_holds_old_and_new_instances_of_every_version(wf, harness, calls):
    old = start(wf, harness, chain(node("nap", "delay", {"for": "PT1H"}), work("b")))
    alone = wf.start("flow").id
    wf.instances.pause(alone)
    wf.definitions.pause("flow", user="ada", reason="incident")
    new = start(wf, harness, chain(work("c")))
    publish(wf, "flow", chain(work("theirs")), owner="acme")
    wf.start("flow", owner="acme")
    harness.travel(DAY)
    assert (calls, wf.instances.get(new).node) == (["theirs:1"], "start")
    with pytest.raises(StepwellError, match="definition_paused.*resume flow"):
        wf.instances.resume(new)

    wf.definitions.resume("flow")
    harness.drain()
    statuses = [wf.instances.get(each).status for each in (old, new, alone)]
    assert statuses == ["completed", "completed", "running"]
    paused = wf.audit.list(action="definition.paused")
    assert [(each.definition, each.user, each.reason) for each in paused] == [
        ("flow", "ada", "incident")
    ]


@pytest.mark.parametrize("whole", [False, True])
def test_a_resume_that_overtakes_the_worker_putting_it_to_sleep_is_not_lost(
    wf, harness, monkeypatch, whole
):
    run = wf.start(publish(wf, "flow", chain(work("a")))).id
    part, target = (wf.definitions, "flow") if whole else (wf.instances, run)
    part.pause(target)
    gate, confirm = Gate(), claims.still_paused

    def slowly(tx, ids):
        found = confirm(tx, ids)
        gate()
        return found

    monkeypatch.setattr(claims, "still_paused", slowly)
    worker = in_thread(lambda: deliver(wf, run))
    gate.wait()
    part.resume(target)
    harness.drain()
    gate.open()
    worker.result()
    harness.drain()
    assert wf.instances.get(run).status == "completed"


def test_a_paused_instance_can_be_cancelled_and_an_ended_one_not_paused(wf, harness):
    run = start(wf, harness, chain(wait()))
    wf.instances.pause(run)
    wf.instances.pause(run)
    wf.instances.cancel(run, "no need", user="bob")
    with pytest.raises(StepwellError, match="instance_ended"):
        wf.instances.pause(run)
    assert [(each.action, each.user, each.reason) for each in wf.audit.list(instance=run)] == [
        ("instance.cancelled", "bob", "no need"),
        ("instance.paused", None, None),
    ]


def test_a_pause_ends_with_a_failure(wf, harness):
    @wf.step("t.once")
    def once(ctx):
        if ctx.attempt == 1:
            wf.instances.pause(ctx.instance_id)
            return ctx.fail("no", "no")
        return None

    run = start(wf, harness, chain(node("a", "t.once")))
    wf.instances.retry(run)
    harness.drain()
    assert wf.instances.get(run).status == "completed"
