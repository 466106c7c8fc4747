"""Repairs that meet a worker's batch, or what a dead worker left."""

import pytest

from stepwell.workflows.worker import committer
from stepwell.workflows.worker.process import Worker
from tests.approvals.office import asking, people
from tests.engine.steering import Crash, deliver, deliver_and_crash, outlast_leases
from tests.support.graphs import chain, node, publish

from .support import wait, work

BATCHING = {"queue": "stepwell"}


@pytest.fixture
def worker(wf, harness):
    return Worker(wf.runtime)


@pytest.mark.parametrize("repair", ["skip", "move"])
def test_a_worker_that_claims_again_what_a_repair_took_from_it_runs_it(
    wf, harness, worker, monkeypatch, repair
):
    publish(wf, "flow", chain(wait(timeout="P9D"), work("b")))
    run, _ = wf.start("flow").id, wf.start("flow")
    publish(wf, "flow", chain(wait(timeout="P5D"), work("b")))
    commit, repairs = (
        committer.commit,
        {
            "skip": lambda: wf.instances.skip(run, "received"),
            "move": lambda: wf.instances.move(run),
        },
    )

    def and_repair(*arguments):
        locked = commit(*arguments)
        if repair in repairs and wf.instances.get(run).status == "waiting":
            repairs.pop(repair)()
        return locked

    monkeypatch.setattr(committer, "commit", and_repair)
    deliver(wf, run, worker, **BATCHING)
    wf.emit("go")
    harness.drain()
    assert (repair in repairs, wf.instances.get(run).status) == (False, "completed")


def test_an_effect_from_a_batch_that_crashed_is_not_repeated_under_a_new_name(wf, harness, worker):
    effects = []

    @wf.step("t.charge")
    def charge(ctx):
        ctx.once("charge", lambda session: effects.append(ctx.instance_id))
        if ctx.node == "pay":
            raise Crash

    publish(wf, "flow", chain(node("pay", "t.charge")))
    runs = [wf.start("flow").id for _ in range(2)]
    deliver_and_crash(wf, runs, worker, **BATCHING)
    assert len(effects) == 1
    wf.definitions.pause("flow")
    outlast_leases(harness)
    publish(wf, "flow", chain(node("charge", "t.charge")))
    wf.instances.bulk.move(definition="flow", mapping={"pay": "charge"})
    wf.definitions.resume("flow")
    harness.drain()
    assert sorted(effects) == runs


def test_a_skip_closes_an_approval_whose_wait_was_never_recorded(wf, harness, monkeypatch):
    run, write = (
        wf.start(publish(wf, "flow", asking({"approvers": people("ada")}))).id,
        committer.write,
    )

    def dying(*arguments):
        if wf.approvals.of_instance(run):
            raise Crash
        return write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(committer, "write", dying)
        deliver_and_crash(wf, run)
    wf.instances.pause(run)
    outlast_leases(harness)
    wf.instances.skip(run, "approved")
    harness.drain()
    assert [each.status for each in wf.approvals.of_instance(run)] == ["cancelled"]
