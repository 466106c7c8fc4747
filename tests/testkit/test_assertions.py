from copy import deepcopy
from datetime import timedelta

import pytest

from stepwell import StepwellError, Workflows
from stepwell.testing import Fail, Harness
from stepwell.workflows.engine.start.starts import Started
from tests.support.graphs import chain, node, publish
from tests.testkit.support import MONDAY, ORDER


@pytest.fixture
def run(wf, harness):
    harness.sync(ORDER)
    return wf.start("order")


def refuted(message):
    return pytest.raises(AssertionError, match=message)


def test_assertions_follow_an_instance_to_its_end(wf, database_url):
    with Harness(wf, MONDAY, database_url=database_url) as harness:
        harness.sync(ORDER)
        other, run = wf.start("order"), wf.start("order")
        stale = harness.assert_waiting_at(run, "ask")
        assert harness.assert_pending_approval(run, user="ada").instance_id == run.id
        harness.assert_no_pending_approval(run, user="eve")
        harness.assert_not_escalated(run)
        harness.assert_not_notified(run, "late")
        harness.assert_step_not_ran(run, "charge")

        harness.travel(timedelta(days=3))
        harness.assert_escalated(run.id, "ask", level=1, times=1)
        harness.assert_notified(run, "late", user="eve", times=1)
        assert [each.recipient for each in harness.assert_notified(run)] == ["ada", "eve"]

        harness.approve(run, user="ada")
        harness.assert_completed(stale, ("start", "ask", "charge", "pack", "done"))
        harness.assert_step_ran(run, "charge", times=1, where=lambda step: step.output["real"])
        harness.assert_no_pending_approval(run)
        assert harness.reject(other, user="ada", comment="No").status == "rejected"
        harness.assert_completed(other, ["start", "ask", "done"])


def test_each_assertion_fails_with_the_reason_and_the_path(harness, run):
    harness.travel(timedelta(days=3))
    claims = {
        "to be completed, but it is waiting at ask": lambda: harness.assert_completed(run),
        "to be failed, but it is waiting at ask": lambda: harness.assert_failed(run),
        "to be cancelled": lambda: harness.assert_status(run, "cancelled"),
        "to wait at pack, but": lambda: harness.assert_waiting_at(run, "pack"),
        "pack: expected at least once, but it happened 0 times": lambda: harness.assert_step_ran(
            run, "pack"
        ),
        "expected twice, but it happened once": lambda: harness.assert_step_ran(
            run, "ask", times=2
        ),
        "it had the input": lambda: harness.assert_step_ran(run, "ask", where=lambda step: False),
        "ask: expected 0 times": lambda: harness.assert_step_not_ran(run, "ask"),
        "escalation 2: expected": lambda: harness.assert_escalated(run, level=2),
        "of pack: expected": lambda: harness.assert_escalated(run, "pack"),
        "an escalation: expected 0": lambda: harness.assert_not_escalated(run),
        "late went to eve: Late": lambda: harness.assert_notified(run, "late", user="ada"),
        "to eve: expected 0": lambda: harness.assert_not_notified(run, user="eve"),
        "not_an_approver": lambda: harness.approve(run, user="eve"),
        "ask is asking ada": lambda: harness.assert_no_pending_approval(run),
    }
    for message, claim in claims.items():
        with refuted(message) as failure:
            claim()
        assert harness.explain(run) in str(failure.value)


def test_an_ended_instance_refutes_another_ending(wf, harness, run):
    harness.reject(run, user="ada")
    with refuted("expected the path start > done\n  it took start > ask > done"):
        harness.assert_completed(run, ["start", "done"])
    with refuted("but there is none"):
        harness.assert_pending_approval(run)

    harness.fake_step("approval", Fail("denied:locked", "It is locked"))
    failed = wf.start("order")
    for code in (None, "denied", "denied:locked"):
        harness.assert_failed(failed, code, at="ask")
    with refuted("to fail with den, not denied:locked"):
        harness.assert_failed(failed, "den")
    with refuted("to fail at pack, not at ask"):
        harness.assert_failed(failed, at="pack")


def test_the_path_shows_outcomes_attempts_errors_and_escalations(harness, run):
    harness.fake_step("shop.charge", [OSError("no line"), "paid"])
    harness.fake_step("shop.pack", lambda ctx: ctx.wait(event="box.found"))
    harness.travel(timedelta(days=4))
    harness.approve(run, user="ada")
    harness.jump(timedelta(hours=1))
    assert harness.explain(run).splitlines() == [
        f"order v1 ({run.id}), as of Fri 2027-01-08 10:00:00 UTC:",
        "  Mon 2027-01-04 09:00:00 UTC  start (trigger)       -> next",
        "  Mon 2027-01-04 09:00:00 UTC  ask (approval)        -> approved",
        "      escalation 1, at Thu 2027-01-07 09:00:00 UTC, fired",
        "  Fri 2027-01-08 09:00:00 UTC  charge (shop.charge)  -> paid, attempt 2",
        "      attempt 1 failed with exception: OSError: no line",
        "  Fri 2027-01-08 10:00:00 UTC  pack (shop.pack)      waiting",
        harness.instance(run).summary,
    ]
    assert "box.found" in harness.instance(run).summary


def test_an_attempt_that_has_not_begun_has_not_run(harness, run):
    harness.fake_step("approval", OSError)
    harness.assert_step_ran(run, "ask", times=1)
    assert harness.assert_status(run, "running").steps[-1].attempt == 2


def test_a_skipped_step_has_not_run(wf, harness, run):
    harness.drain()
    wf.instances.skip(run.id, outcome="rejected")
    harness.assert_step_not_ran(run, "ask")
    assert "skipped -> rejected" in harness.explain(run)


def test_an_escalation_that_failed_satisfies_neither_assertion(wf, harness, run):
    wf.authorize(lambda actor, ability, ctx: ability != "notify")
    harness.travel(timedelta(days=4))
    for claim in (harness.assert_escalated, harness.assert_not_escalated):
        with refuted("escalation 1, .* failed with authorization_denied"):
            claim(run)


def test_a_misspelt_negative_does_not_pass(wf, harness, run):
    mistakes = {
        'did you mean "charge"': lambda: harness.assert_step_not_ran(run, "chrage"),
        'did you mean "ask"': lambda: harness.assert_not_escalated(run, "aks"),
        "pack has no escalations": lambda: harness.assert_not_escalated(run, "pack"),
        "ask has no escalation 2": lambda: harness.assert_not_escalated(run, "ask", level=2),
        "graph has no escalation 2": lambda: harness.assert_escalated(run, level=2, times=0),
        "levels count from 1": lambda: harness.assert_not_escalated(run, level=0),
        'did you mean "late"': lambda: harness.assert_not_notified(run, "lat"),
        'did you mean "waiting"': lambda: harness.assert_status(run, "waitng"),
        "user must be text": lambda: harness.assert_no_pending_approval(run, user=object()),
        "user must be text, an": lambda: harness.assert_not_notified(run, user=object()),
        "not Emitted": lambda: harness.assert_completed(wf.emit("order.made")),
        "unknown_instance": lambda: harness.assert_completed("nothing"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(StepwellError, match=message):
            mistake()
    with refuted(r"skipped \(condition_false\)"):
        harness.assert_completed(Started(None, False, "condition_false"))


def test_sync_raises_with_every_fault(harness):
    faulty = deepcopy(ORDER)
    faulty["graph"]["nodes"][2]["type"] = "shop.chrage"
    with pytest.raises(StepwellError, match=r'order: unknown_node_type at node charge.*"shop.char'):
        harness.sync(faulty)


def test_an_error_under_inline_dispatch_is_raised_at_the_end_at_the_latest(sqlite_url):
    wf = Workflows(dispatch="inline")
    wf.step("shop.break")(lambda ctx: 1 / 0)

    def start_only():
        with Harness(wf, database_url=sqlite_url, raise_errors=True):
            wf.start(publish(wf, "break", chain(node("break", "shop.break"))))

    with pytest.raises(ZeroDivisionError):
        start_only()
