import pytest

from stepwell import StepwellError
from tests.approvals.office import asking, people
from tests.engine.steering import Gate, deliver, in_thread, log, rows
from tests.support.graphs import chain, graph, node, publish

from .support import DAY, start, wait, work


def test_a_skipped_failure_hands_its_given_output_on(wf, harness, calls, broken):
    broken.add("a")
    run = start(wf, harness, chain(work("a"), work("b", got={"ref": "steps.a.output.id"})))
    wf.instances.skip(run, output={"id": 7}, user="ada", reason="done by hand")
    harness.drain()

    ended = wf.instances.get(run)
    assert (ended.status, ended.failure, calls) == ("completed", None, ["a:1", "b:1"])
    assert log(ended)[1:3] == [("a", 1, "failed"), ("a", 2, "skipped")]
    assert (ended.path, ended.steps[3].output["got"]) == (["start", "a", "b", "done"], 7)
    (entry,) = wf.audit.list(instance=run)
    assert (entry.action, entry.user, entry.reason, entry.details) == (
        "step.skipped",
        "ada",
        "done by hand",
        {"node": "a", "outcome": "next"},
    )


def test_a_skipped_wait_leaves_by_the_chosen_edge_and_listens_no_more(wf, harness, calls):
    edges = ["start hold", "hold received a", "hold timed_out b", "a done", "b done"]
    run = start(wf, harness, graph([wait(timeout="P1D"), work("a"), work("b")], edges))
    for outcome, words in [
        (None, "needs an outcome"),
        ({"a": 1}, "has no edge"),
        ("timed_ot", 'did you mean "timed_out"'),
    ]:
        with pytest.raises(StepwellError, match=f"unknown_outcome.*{words}"):
            wf.instances.skip(run, outcome)
    with pytest.raises(StepwellError, match="step_not_skippable.*at hold, not at a"):
        wf.instances.skip(run, "received", node="a")

    wf.instances.skip(run, "timed_out")
    assert rows(wf, "waits") == 0
    harness.travel(2 * DAY)
    assert (wf.instances.get(run).status, calls) == ("completed", ["b:1"])


def test_skipping_closes_the_approval_and_cancels_the_awaited_child(wf, harness):
    asked = start(wf, harness, asking({"approvers": people("ada")}))
    publish(wf, "child", chain(wait()))
    call = node("call", "start_workflow", {"definition": "child", "wait": True})
    parent = start(wf, harness, chain(call), "parent")
    wf.instances.skip(asked, "approved")
    wf.instances.skip(parent, "completed")
    with pytest.raises(StepwellError, match="approval_closed"):
        wf.approvals.decide(wf.approvals.of_instance(asked)[0].id, user="ada", decision="reject")
    harness.drain()

    assert [each.status for each in wf.approvals.of_instance(asked)] == ["cancelled"]
    assert [wf.instances.get(each).status for each in (asked, parent)] == ["completed"] * 2
    assert [each.cancel_reason for each in wf.instances.list(parent=parent)] == ["parent_skipped"]


def test_what_a_skip_has_closed_is_not_closed_again(wf, harness, monkeypatch):
    asked, hooks = start(wf, harness, asking({"approvers": people("ada")})), []
    monkeypatch.setitem(wf.runtime.deliveries, "cancel_hook", lambda _, hook: hooks.append(hook))
    wf.instances.skip(asked, "approved")
    harness.drain()

    (approval,) = wf.approvals.of_instance(asked)
    assert ([entry.action for entry in approval.history], hooks) == (["cancelled"], [])


def test_the_cancel_hook_is_called_only_for_a_step_that_had_waited(wf, harness):
    undone = []

    @wf.step("t.book")
    class Book:
        def handle(self, ctx):
            return ctx.wait("go") if ctx.config else ctx.fail("no", "no")

        def cancel(self, ctx):
            undone.append(ctx.node)

    for name, config in {"waits": {"waits": True}, "fails": {}}.items():
        wf.instances.skip(start(wf, harness, chain(node(name, "t.book", config)), name))
    harness.drain()
    assert undone == ["waits"]


def test_a_running_handler_and_an_end_are_not_skipped(wf, harness):
    gate = Gate()
    wf.step("t.slow")(lambda ctx: gate())
    run = wf.start(publish(wf, "flow", chain(node("a", "t.slow")))).id
    with pytest.raises(StepwellError, match="step_not_skippable.*its trigger"):
        wf.instances.skip(run)
    worker = in_thread(lambda: deliver(wf, run))
    gate.wait()
    with pytest.raises(StepwellError, match="instance_busy"):
        wf.instances.skip(run)
    gate.open()
    worker.result()
    with pytest.raises(StepwellError, match="instance_ended"):
        wf.instances.skip(run)
    assert wf.audit.list(instance=run) == []


def test_a_skip_spares_an_earlier_steps_child_and_respects_a_paused_owner(wf, harness, broken):
    broken.add("c")
    publish(wf, "child", chain(work("c"), wait(event="other")))
    call = node("call", "start_workflow", {"definition": "child", "wait": True})
    run = start(wf, harness, chain(call, wait()), owner="acme")
    (child,) = wf.instances.list(parent=run)
    broken.clear()
    wf.instances.retry(child.id)
    wf.owners.pause("acme", user="ada")
    with pytest.raises(StepwellError, match="owner_paused"):
        wf.instances.skip(run)
    wf.owners.resume("acme")
    wf.instances.skip(run)
    harness.drain()
    assert [wf.instances.get(each).status for each in (run, child.id)] == ["completed", "waiting"]
    assert [each.action for each in wf.audit.list(user="ada")] == ["owner.paused"]
