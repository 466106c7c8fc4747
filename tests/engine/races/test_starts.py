"""Races among starts and definitions."""

import pytest
from sqlalchemy.orm import Session

from stepwell.workflows.store import instances
from tests.engine.models import Receipt
from tests.engine.races.support import WAIT, receipts, stop_at
from tests.engine.steering import PATIENCE, at_once, in_thread
from tests.support.graphs import chain, node, publish

pytestmark = pytest.mark.usefixtures("harness")


def test_parallel_starts_with_one_key_make_one_instance_and_leave_transactions_usable(wf, host):
    publish(wf, "flow", chain())

    def place_order(n):
        with Session(host) as session:
            started = wf.start("flow", key="order-7", session=session)
            session.add(Receipt(text=str(n)))
            session.commit()
            return started

    results = at_once(*(lambda n=n: place_order(n) for n in range(6)))
    assert sorted(each.created for each in results) == [False] * 5 + [True]
    assert (len({each.id for each in results}), receipts(host)) == (1, 6)


@pytest.mark.parametrize("mode", ["skip", "replace", "queue"])
def test_parallel_starts_for_one_subject_leave_one_under_way(wf, harness, mode):
    wf.subjects.put("ticket", 1, {})
    publish(wf, "flow", chain(WAIT, settings={"one_per_subject": mode}), "ticket")
    results = at_once(*[lambda: wf.start("flow", ("ticket", 1)).created] * 6)
    harness.drain()
    assert results.count(True) == (1 if mode == "skip" else 6)
    assert [each.node for each in wf.instances.list(status="waiting")].count("wait") == 1


def test_a_publish_during_a_start_gives_it_the_new_version(wf, gate, monkeypatch):
    publish(wf, "flow", chain())
    stop_at(monkeypatch, instances, "insert", gate, before=True)
    starting = in_thread(lambda: wf.start("flow"))
    gate.wait()
    publish(wf, "flow", chain(WAIT))
    gate.open()
    assert wf.instances.get(starting.result(PATIENCE).id).version == 2


def test_a_retire_during_a_start_refuses_it(wf, gate, monkeypatch):
    publish(wf, "flow", chain())
    stop_at(monkeypatch, instances, "insert", gate, before=True)
    starting = in_thread(lambda: wf.start("flow"))
    gate.wait()
    wf.definitions.retire("flow")
    gate.open()
    assert (starting.exception(PATIENCE).code, wf.instances.count()) == ("definition_not_active", 0)


def test_of_two_editors_one_saves_and_the_other_conflicts(wf):
    publish(wf, "flow", chain())
    seen = wf.definitions.versions("flow")[0].checksum
    edits = [
        lambda id=id: wf.definitions.save_draft("flow", chain(node(id, "t.nothing")), seen)
        for id in "ab"
    ]
    assert sorted(getattr(each, "code", "saved") for each in at_once(*edits)) == [
        "draft_conflict",
        "saved",
    ]
    assert [each.status for each in wf.definitions.versions("flow")] == ["published", "draft"]
