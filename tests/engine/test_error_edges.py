from datetime import timedelta

import pytest

from stepwell import StepwellError
from tests.approvals.office import OUTCOMES, people
from tests.engine.steering import Crash, deliver_and_crash, log, outlast_leases, rows, step
from tests.support.graphs import graph, node, publish

WHY = {"why": {"ref": "steps.try.output"}}


@pytest.fixture
def dispatch():
    return "run_on"


def guarded(type, config=None, outcomes=("next",), **more):
    nodes = [node("try", type, config, **more), node("undo", "t.echo", WHY)]
    edges = [f"try {outcome} done" for outcome in outcomes]
    return graph(nodes, ["start try", *edges, "try error undo", "undo done"])


@pytest.mark.parametrize("dispatch", ["run_on", "broker", "inline"])
def test_the_edge_is_taken_once_the_attempts_are_spent(wf, harness):
    heard = []
    wf.step("t.raise")(lambda ctx: {}["key"])
    for name in ("step.failed", "step.completed", "instance.failed"):
        wf.on(name)(lambda event: heard.append((event.name, event.node)))
    run = wf.start(publish(wf, "flow", guarded("t.raise", retry={"max_attempts": 2}))).id
    harness.drain()
    assert wf.instances.get(run).node == "try"
    harness.travel(timedelta(minutes=1))

    ended = wf.instances.get(run)
    assert (ended.status, ended.failure, ended.path[1:]) == (
        "completed",
        None,
        ["try", "undo", "done"],
    )
    assert [(each.status, each.outcome) for each in ended.steps[1:3]] == [
        ("failed", None),
        ("failed", "error"),
    ]
    assert step(ended, "undo").output == {
        "why": {"code": "exception", "message": "KeyError: 'key'"}
    }
    assert heard == [("step.failed", "try")] * 2 + [("step.completed", "undo")]


def test_a_last_attempt_that_dies_with_its_worker_takes_the_edge(wf, harness):
    @wf.step("t.die", retry={"max_attempts": 1})
    def die(ctx):
        raise Crash

    run = wf.start(publish(wf, "flow", guarded("t.die"))).id
    deliver_and_crash(wf, run)
    wf.runtime.dispatcher.messages.clear()
    outlast_leases(harness)
    ended = wf.instances.get(run)
    assert log(ended)[1:3] == [("try", 1, "failed"), ("undo", 1, "completed")]
    assert step(ended, "undo").output["why"]["code"] == "lease_expired"


def test_a_built_in_step_that_fails_while_it_waits_is_cleared_away(wf, harness):
    wf.subjects.put("ticket", 1, {}, owner="acme")
    flow = guarded("approval", {"approvers": people("ada")}, OUTCOMES)
    flow["edges"] = [
        each | {"to": "done"} if each["to"] == "undo" else each for each in flow["edges"][:-1]
    ]
    del flow["nodes"][2]
    run = wf.start(publish(wf, "flow", flow, "ticket"), ("ticket", 1)).id
    harness.drain()
    wf.subjects.put("ticket", 1, {}, owner="other")
    harness.travel(timedelta(days=8))

    ended = wf.instances.get(run)
    assert (ended.status, step(ended, "try").output["code"]) == ("completed", "owner_mismatch")
    assert ([each.status for each in wf.approvals.of_instance(run)], rows(wf, "waits")) == (
        ["cancelled"],
        0,
    )


def test_a_type_with_an_outcome_called_error_keeps_its_meaning(wf, harness):
    @wf.step("t.own", outcomes=["next", "error"])
    def own(ctx):
        return ctx.fail("no", "no") if ctx.input["fails"] else ctx.complete("error", {"mine": 1})

    publish(wf, "flow", guarded("t.own"))
    runs = [wf.start("flow", input={"fails": each}).id for each in (False, True)]
    harness.drain()
    chosen, failed = map(wf.instances.get, runs)
    assert step(chosen, "undo").output == {"why": {"mine": 1}}
    assert (failed.status, failed.node) == ("failed", "try")


def test_only_steps_that_can_fail_take_the_edge_and_its_cycles_need_a_breaker(wf):
    choice = guarded("condition", {"when": {"field": "now", "op": "empty"}}, ("true", "false"))
    spinning = graph([node("try", "t.nothing")], ["start try", "try done", "try error try"])
    codes = [[issue.code for issue in wf.validate(each).errors] for each in (choice, spinning)]
    assert codes == [["unknown_outcome"], ["cycle_without_breaker"]]


def test_a_dry_run_takes_the_edge_for_a_failure_or_an_assumption_and_explores_it(wf):
    empty = guarded("delay", {"until_field": "trigger.at"})
    assert wf.dry_run(empty).path[1].output["code"] == "delay_field_empty"
    assumed = wf.dry_run(guarded("t.nothing"), assume={"try": "error"})
    assert [(each.node, each.outcome) for each in assumed.path[1:3]] == [
        ("try", "error"),
        ("undo", "next"),
    ]
    assert assumed.path[2].input["why"]["code"] == "assumed"
    found = wf.explore(guarded("t.nothing"))
    assert (sorted(found.branches), found.unreached) == (["error", "next"], [])


def test_a_sweep_that_lacks_the_type_does_not_guess_what_its_edge_means(wf, harness, monkeypatch):
    @wf.step("t.own", outcomes=["next", "error"])
    def own(ctx):
        raise Crash

    run = wf.start(publish(wf, "flow", guarded("t.own", retry={"max_attempts": 1}))).id
    deliver_and_crash(wf, run)
    monkeypatch.delitem(wf.runtime.catalogue._types, "t.own")
    outlast_leases(harness)
    instance = wf.instances.get(run)
    assert (instance.node, "t.own" in instance.stalled) == ("try", True)


def test_a_delays_error_edge_paces_no_cycle(wf):
    nap = node("nap", "delay", {"for": "PT1H"})
    (issue,) = wf.validate(graph([nap], ["start nap", "nap done", "nap error nap"])).errors
    assert issue.code == "cycle_without_breaker"


def test_a_step_whose_error_edge_met_the_step_limit_is_not_run_again(wf, harness):
    wf.step("t.fail")(lambda ctx: ctx.fail("no", "never"))
    run = wf.start(
        publish(wf, "flow", guarded("t.fail") | {"settings": {"limits": {"max_steps": 2}}})
    ).id
    harness.drain()
    with pytest.raises(StepwellError, match="instance_not_retryable.*step_limit_exceeded"):
        wf.instances.retry(run)
