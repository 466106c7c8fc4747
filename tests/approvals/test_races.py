"""The first caller is held inside the round's lock until the second has asked for it."""

import threading
from datetime import timedelta
from functools import partial

import pytest

from stepwell.workflows.features.approvals import queries as approvals
from tests.approvals.office import reassign, stage
from tests.engine.steering import PATIENCE, Gate, deliver, in_thread


@pytest.fixture
def overlap(monkeypatch):
    def run(first, second):
        gate, second_asks, lock = Gate(), threading.Event(), approvals.lock

        def held(tx, approval_id):
            second_asks.set()
            row = lock(tx, approval_id)
            gate()
            return row

        monkeypatch.setattr(approvals, "lock", held)
        futures = [in_thread(first)]
        gate.wait()
        second_asks.clear()
        futures.append(in_thread(second))
        assert second_asks.wait(PATIENCE)
        gate.open()
        return [future.exception(PATIENCE) or future.result() for future in futures]

    return run


def vote(wf, approval, user, decision):
    return partial(wf.approvals.decide, approval.id, user=user, decision=decision)


def test_of_two_decisions_at_once_one_counts_and_the_loser_is_told(wf, harness, office, overlap):
    approval = office.open(stage("ada bob"))
    won, lost = overlap(vote(wf, approval, "ada", "approve"), vote(wf, approval, "bob", "reject"))
    harness.drain()
    assert (won.status, lost.code) == ("approved", "already_decided")
    assert office.history(approval) == [("ada", "approved")]
    assert office.step(approval).outcome == "approved"


def test_when_both_must_approve_both_count_and_the_next_step_runs_once(
    wf, harness, office, overlap
):
    approval = office.open(stage("ada bob", rule="unanimous"))
    both = overlap(vote(wf, approval, "ada", "approve"), vote(wf, approval, "bob", "approve"))
    harness.drain()
    assert [each.status for each in both] == ["pending", "approved"]
    steps = wf.instances.get(approval.instance_id).steps
    assert [step.node for step in steps] == ["start", "ask", "done"]


def test_one_person_voting_twice_at_once_counts_once(wf, office, overlap):
    approval = office.open(stage("ada bob", rule="quorum", quorum=2))
    first, second = overlap(*[vote(wf, approval, "ada", "approve")] * 2)
    assert (first.status, second.code) == ("pending", "already_decided")


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)  # SQLite has one writer
@pytest.mark.parametrize("rival", ["expiry", "reassignment"])
def test_a_decision_that_holds_the_lock_beats_what_falls_due(wf, harness, office, overlap, rival):
    if rival == "expiry":
        approval = office.open(stage("ada", expires_in="PT1H"))
    else:
        approval = office.open(stage("ada"), reassign("PT1H", "boss"))

    def worker():
        harness.jump(timedelta(hours=1))
        deliver(wf, approval.instance_id)

    decided, worked = overlap(vote(wf, approval, "ada", "approve"), worker)
    harness.drain()
    assert (decided.status, worked) == ("approved", None)
    assert (office.step(approval).outcome, office.told("boss")) == ("approved", [])
