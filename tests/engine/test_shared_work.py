"""Messages that name many instances, shared commits, and what a process remembers."""

import time
from itertools import pairwise

import pytest
from sqlalchemy import update

from stepwell import StepwellError
from stepwell.tasks import batching
from stepwell.workflows.engine.state import commands as c
from stepwell.workflows.engine.state import decide
from stepwell.workflows.store import claims, leases
from stepwell.workflows.store.rows import Hint
from stepwell.workflows.store.tables import instances
from stepwell.workflows.worker import claimer, committer, slots
from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import PATIENCE, deliver, log, lose_messages
from tests.support.graphs import chain, graph, node, publish


@pytest.fixture
def dispatch():
    return "run_on"


def hints(count, queue="stepwell"):
    return [Hint(f"{queue}{n}", "start", 1, "trigger", queue, True) for n in range(count)]


def test_calls_in_quick_succession_share_messages_and_every_hint_is_sent_once(monkeypatch):
    monkeypatch.setattr(batching, "_GAP", PATIENCE)
    monkeypatch.setattr(batching, "_LINGER", 0.3)
    sent, given = [], hints(50)
    batcher = batching.Batcher(sent.append)
    for each in given:
        batcher.add([each])
    give_up = time.monotonic() + PATIENCE
    while sum(map(len, sent)) < 50 and time.monotonic() < give_up:  # the rest comes by itself
        time.sleep(0.01)
    assert [each for message in sent for each in message] == given
    assert len(sent) < 15


def test_calls_with_pauses_between_them_are_never_held_back(monkeypatch):
    monkeypatch.setattr(batching, "_GAP", 0)
    sent = []
    batcher = batching.Batcher(sent.append)
    for number, each in enumerate(hints(20), 1):
        batcher.add([each])
        assert len(sent) == number


def test_a_message_holds_one_queues_visits_and_no_more_than_a_batch():
    sent = []
    batching.Batcher(sent.append).add([*hints(40), *hints(2, "pdf")])
    assert [({each.queue for each in message}, len(message)) for message in sent] == [
        ({"stepwell"}, 32),
        ({"stepwell"}, 8),
        ({"pdf"}, 2),
    ]


def answer(wf, ids):
    deliver(wf, ids, queue="stepwell")


def test_a_visit_that_finds_no_slot_gets_a_message_of_its_own(wf, harness, monkeypatch):
    monkeypatch.setattr(slots, "PATIENCE", -1)
    publish(wf, "flow", chain(node("slow", "t.nothing")))
    ids = [wf.start("flow").id for _ in range(4)]
    assert all(hint.light for hint in wf.runtime.dispatcher.messages)
    lose_messages(wf)
    wf.instances.cancel(ids[0])  # so the first name is stale
    answer(wf, ids)
    sent = [(hint.instance_id, hint.light) for hint in wf.runtime.dispatcher.messages if hint]
    assert sorted(sent) == [(ids[2], False), (ids[3], False)]
    assert wf.instances.get(ids[1]).status == "completed"


def test_a_shared_message_that_is_overtaken_is_sent_again_whole(wf, harness):
    publish(wf, "flow", chain())
    publish(wf, "urgent", chain(settings={"priority": 5}))
    ids = [wf.start("flow").id for _ in range(3)]
    urgent = wf.start("urgent").id
    assert not wf.runtime.dispatcher.messages[-1].light
    lose_messages(wf)
    answer(wf, ids)
    assert wf.instances.get(urgent).status == "completed"
    assert [hint.instance_id for hint in wf.runtime.dispatcher.messages] == ids


def claim_and_hold(worker, instance_id):
    source = Source(lambda state, execute: execute())
    (claim,) = claimer.Claimer(worker.lease).claim([instance_id], source, in_demand=False)
    claim.take(
        c.Hold(claims.Lease(claim.state.token, worker.lease.id, claim.state.deadline), False)
    )
    return claim


def test_a_claim_that_was_lost_and_taken_again_is_written_only_for_its_present_holder(wf, harness):
    publish(wf, "flow", chain())
    worker, ids = Worker(wf.runtime), [wf.start("flow").id for _ in range(2)]
    stale, other = (claim_and_hold(worker, each) for each in ids)
    with wf.runtime.database.open() as tx:
        leases.end(tx, [worker.lease.id])
        tx.run(update(instances).where(instances.c.id == ids[1]).values(worker_id=None))
    wf.sweep()
    current = claim_and_hold(worker, ids[0])
    assert committer.commit(worker.lease, [stale, current, other]) == []
    assert [bool(each.state.token) for each in (stale, current, other)] == [False, True, True]


def test_a_fault_in_a_shared_commit_falls_only_on_its_cause(wf, harness, monkeypatch):
    publish(wf, "flow", chain())
    ids, write = [wf.start("flow").id for _ in range(3)], committer.write

    def poisoned(runtime, batch):
        if ids[1] in (each.state.id for each in batch):
            raise ValueError("poison")
        return write(runtime, batch)

    with monkeypatch.context() as patch:
        patch.setattr(committer, "write", poisoned)
        answer(wf, ids)
    assert [wf.instances.get(each).status for each in ids] == ["completed", "running", "completed"]
    harness.drain()
    assert wf.instances.get(ids[1]).status == "completed"


@pytest.mark.parametrize("dispatch", ["run_on", "broker"])
def test_visits_are_counted_in_a_cycle_longer_than_the_recent_counts(wf, harness, monkeypatch):
    monkeypatch.setattr(decide, "_RECENT_VISITS", 2)
    names = [f"s{n}" for n in range(4)]
    edges = ["start lap", "lap continue s0", "lap exhausted done", "s3 lap"]
    edges += [f"{a} {b}" for a, b in pairwise(names)]
    nodes = [node("lap", "loop", {"max": 4}), *(node(n, "t.nothing") for n in names)]
    run = wf.start(publish(wf, "flow", graph(nodes, edges)))
    harness.drain()
    steps = wf.instances.get(run.id).steps
    for name in names:
        assert [each.visit for each in steps if each.node == name] == [1, 2, 3, 4]


class TestADefinitionThatAnotherProcessChanged:
    @pytest.fixture
    def other(self, make, wf, harness):
        publish(wf, "flow", chain(node("old", "t.nothing")))
        wf.start("flow", owner="a")
        return make(dispatch="inline")

    @staticmethod
    def second_node(wf, harness, **start):
        run = wf.start("flow", **start)
        harness.drain()
        return log(wf.instances.get(run.id))[1][0]

    def test_a_new_version_is_used_at_once(self, wf, harness, other):
        publish(other, "flow", chain(node("new", "t.nothing")))
        assert self.second_node(wf, harness) == "new"

    def test_a_fork_is_used_for_its_owner_alone(self, wf, harness, other):
        publish(other, "flow", chain(node("own", "t.nothing")), owner="a")
        nodes = [self.second_node(wf, harness, owner=owner) for owner in ("a", "b", "a", None)]
        assert nodes == ["own", "old", "own", "old"]

    def test_input_is_judged_by_the_present_version(self, wf, harness, other):
        strict = {
            "trigger": "manual",
            "inputs": [{"name": "n", "type": "integer", "required": True}],
        }
        publish(other, "flow", chain(node("strict", "t.nothing"), trigger=strict))
        assert self.second_node(wf, harness, input={"n": 1}) == "strict"
        publish(other, "flow", chain(node("lax", "t.nothing")))
        assert self.second_node(wf, harness) == "lax"

    def test_a_condition_that_was_lifted_skips_nothing(self, wf, harness, other):
        never = {"field": "input.n", "op": "equals", "value": 1}
        trigger = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer"}]}
        publish(other, "flow", chain(trigger=trigger | {"condition": never}))
        assert [wf.start("flow").skipped for _ in range(2)] == ["condition_false"] * 2
        publish(other, "flow", chain(node("open", "t.nothing")))
        assert self.second_node(wf, harness) == "open"

    def test_an_erased_version_is_not_read_again(self, wf, harness, other):
        publish(other, "flow", chain(node("own", "t.nothing")), owner="a")
        assert self.second_node(wf, harness, owner="a") == "own"
        other.erase(owner="a")
        wf.runtime._programs.clear()
        assert self.second_node(wf, harness, owner="a") == "old"

    def test_a_retired_one_is_refused(self, wf, other):
        other.definitions.retire("flow")
        with pytest.raises(StepwellError, match="is retired"):
            wf.start("flow")
