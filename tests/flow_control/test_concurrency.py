"""A concurrency is never exceeded, and a slot is freed however its holder stops."""

import random

import pytest
from sqlalchemy.orm import Session

from stepwell.workflows.features.flow_control import buckets
from stepwell.workflows.operations.observability.queries import gauges
from stepwell.workflows.operations.upkeep.queries import health
from stepwell.workflows.store.tables import records
from stepwell.workflows.worker.process import Worker
from tests.engine.conftest import host  # noqa: F401
from tests.engine.steering import (
    PATIENCE,
    Crash,
    Gate,
    at_once,
    deliver,
    deliver_and_crash,
    in_thread,
    log,
    lose_messages,
    outlast_leases,
    rows,
)
from tests.support.graphs import node
from tests.support.statements import statements

from .support import ACCOUNT, MINUTE, POSTGRES, SQLITE, WAIT, flow, standing, start


@pytest.mark.parametrize("dispatch", ["run_on", "broker", "inline"])
def test_starts_over_the_limit_are_held_and_go_on_in_order(wf, harness):
    ids = start(wf, 4, flow(wf, WAIT, concurrency=2))
    harness.drain()
    assert standing(wf, ids) == ["waiting", "waiting", "held", "held"]
    assert wf.instances.get(ids[2]).summary == "Is held at start by flow's concurrency of 2."
    with wf.runtime.database.open() as tx:
        assert (gauges.backlogs(tx), gauges.overdue(tx).size) == ([], 0)
        assert health.orphaned(tx, harness.now, MINUTE).number == 0

    wf.signal(ids[1], "go")
    harness.drain()
    assert standing(wf, ids) == ["waiting", "completed", "waiting", "held"]
    for each in (ids[0], *ids[2:]):
        wf.signal(each, "go")
    harness.drain()
    assert log(wf.instances.get(ids[3])) == [(n, 1, "completed") for n in ("start", "wait", "done")]
    assert rows(wf, "permits") == 0


@SQLITE
@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({}, "w h h h"),
        ({"key": "owner"}, "w h h w"),
        ({"key": "input.account"}, "w h w w"),
        ({"key": "input.account", "across_owners": True}, "w h w h"),
    ],
)
def test_owners_share_a_key_only_if_the_author_says_so(wf, harness, limit, expected):
    flow(wf, WAIT, trigger=ACCOUNT, concurrency={"limit": 1, **limit})
    starts = [("acme", "a"), ("acme", "a"), ("acme", "b"), ("bolt", "a")]
    ids = [wf.start("flow", owner=owner, input={"account": a}).id for owner, a in starts]
    harness.drain()
    assert [each[0] for each in standing(wf, ids)] == expected.split()


@SQLITE
@pytest.mark.parametrize("how", ["cancel", "skip", "move", "pause", "erase"])
def test_a_repair_or_an_erasure_frees_the_slot(wf, harness, how):
    flow(wf, WAIT, concurrency=1)
    first, second = (wf.start("flow", owner=owner).id for owner in ("acme", "bolt"))
    harness.drain()
    if how == "move":
        flow(wf, WAIT)
    if how == "erase":
        wf.erase(owner="acme")
    else:
        getattr(wf.instances, how)(first, **({"outcome": "received"} if how == "skip" else {}))
    harness.drain()
    assert standing(wf, [second]) == ["waiting"]


@SQLITE
def test_a_move_keeps_a_slot_and_lets_a_held_instance_ask_again(wf, harness):
    ids = start(wf, 3, flow(wf, WAIT, concurrency=1))
    harness.drain()
    flow(wf, WAIT, concurrency=2)
    for each in ids:
        wf.instances.move(each)
    harness.drain()
    assert standing(wf, ids) == ["waiting", "waiting", "held"]


@SQLITE
def test_a_failure_frees_the_slot_and_a_retry_queues_for_one(wf, harness):
    answers = [None, None, "no"]
    wf.step("t.flaky")(lambda ctx: answers.pop() and ctx.fail("no", "no"))
    ids = start(wf, 2, flow(wf, node("work", "t.flaky"), WAIT, concurrency=1))
    harness.drain()
    assert standing(wf, ids) == ["failed", "waiting"]
    wf.instances.retry(ids[0])
    harness.drain()
    assert standing(wf, ids) == ["held", "waiting"]
    wf.signal(ids[1], "go")
    harness.drain()
    assert standing(wf, ids) == ["waiting", "completed"]


@pytest.mark.parametrize("how", ["cancel", "pause"])
def test_the_wake_up_is_passed_on_when_the_one_woken_stops(wf, harness, how):
    ids = start(wf, 3, flow(wf, WAIT, concurrency=1))
    harness.drain()
    wf.instances.cancel(ids[0])
    getattr(wf.instances, how)(ids[1])
    harness.drain()
    assert standing(wf, ids[2:]) == ["waiting"]
    if how == "pause":
        wf.instances.resume(ids[1])
        harness.drain()
        assert standing(wf, ids[1:]) == ["held", "waiting"]


def test_the_sweep_passes_on_a_slot_whose_freer_died(wf, harness, monkeypatch):
    ids = start(wf, 2, flow(wf, WAIT, concurrency=1))
    harness.drain()
    with monkeypatch.context() as patch:
        patch.setattr(buckets, "_pass_on", lambda *_: None)
        wf.instances.cancel(ids[0])
    assert standing(wf, ids) == ["cancelled", "held"]
    harness.drain()
    assert standing(wf, ids) == ["cancelled", "waiting"]


@POSTGRES
def test_a_cancel_that_is_rolled_back_neither_blocks_nor_loses_the_wake_up(wf, harness, host):  # noqa: F811
    ids = start(wf, 2, flow(wf, WAIT, concurrency=1))
    harness.drain()
    with Session(host) as session:
        wf.instances.cancel(ids[1], session=session)
        wf.signal(ids[0], "go")
        harness.drain()
        session.rollback()
    harness.drain()
    assert standing(wf, ids) == ["completed", "waiting"]


@SQLITE
def test_an_instance_waits_for_its_subjects_turn_without_a_slot(wf, harness):
    flow(wf, WAIT, subject_type="ticket", concurrency=2, one_per_subject="queue")
    for name in "ab":
        wf.subjects.put("ticket", name, {})
    ids = [wf.start("flow", ("ticket", name)).id for name in "aab"]
    harness.drain()
    assert [wf.instances.get(each).node for each in ids] == ["wait", "start", "wait"]
    wf.signal(ids[0], "go")
    harness.drain()
    assert [wf.instances.get(each).node for each in ids] == ["done", "wait", "wait"]


def test_a_cancelled_handler_keeps_its_slot_until_it_returns(wf, harness):
    gate = Gate()
    wf.step("t.one", concurrency=1)(lambda ctx: gate())
    ids = start(wf, 2, flow(wf, node("work", "t.one")))
    lose_messages(wf)
    running = in_thread(lambda: deliver(wf, ids[0]))
    gate.wait()
    deliver(wf, ids[1])
    wf.instances.cancel(ids[0])
    harness.drain()
    assert wf.instances.get(ids[1]).summary == "Is held at work by t.one's concurrency of 1."
    gate.open()
    running.result(PATIENCE)
    harness.drain()
    assert log(wf.instances.get(ids[1]))[1:] == [("work", 1, "completed"), ("done", 1, "completed")]


@SQLITE
@pytest.mark.parametrize("how", ["crash", "backoff", "wait"])
def test_a_step_frees_its_slot_when_its_handler_stops(wf, harness, how):
    @wf.step("t.one", concurrency=1, retry={"backoff": [3600]})
    def one(ctx):
        if ctx.instance_id != ids[0]:
            return None
        if how == "wait":
            return ctx.wait(event="go")
        raise Crash if how == "crash" else ValueError

    ids = start(wf, 2, flow(wf, node("work", "t.one")))
    (deliver_and_crash if how == "crash" else deliver)(wf, ids[0])
    harness.drain()
    assert standing(wf, ids[1:]) == ["held" if how == "crash" else "completed"]
    outlast_leases(harness)
    assert (standing(wf, ids[1:]), rows(wf, "permits")) == (["completed"], 0)


@SQLITE
def test_a_step_that_hangs_past_its_timeout_frees_its_slot(wf, harness):
    gate = Gate()
    wf.step("t.one", concurrency=1, timeout=5, retry={"max_attempts": 1})(lambda ctx: gate())
    ids = start(wf, 2, flow(wf, node("work", "t.one")))
    lose_messages(wf)
    hung = in_thread(lambda: deliver(wf, ids[0]))
    gate.wait()
    harness.travel(MINUTE / 10)
    assert wf.instances.get(ids[0]).failure.code == "worker_timeout"
    assert standing(wf, ids) == ["failed", "completed"]
    gate.open()
    hung.result(PATIENCE)


@SQLITE
def test_a_key_that_cannot_be_read_fails_the_instance_and_holds_nothing(wf, harness):
    flow(wf, subject_type="ticket", concurrency={"limit": 1, "key": "subject.twin"})
    wf.subjects.put("ticket", "a", {})
    run = wf.start("flow", ("ticket", "a")).id
    with wf.runtime.database.open() as tx:
        tx.run(records.delete())
    harness.drain()
    assert (wf.instances.get(run).failure.code, rows(wf, "permits")) == ("subject_missing", 0)


@POSTGRES
def test_a_batch_keeps_to_the_limits_and_unlimited_work_touches_no_permit(wf, harness):
    wf.step("t.once", rate={"limit": 1, "per": "PT1M"})(lambda ctx: None)
    worker = Worker(wf.runtime)
    quick = node("quick", "t.nothing")

    def work_off(ids):
        for each in ids * 2:
            deliver(wf, each, worker, queue="stepwell")
        return sorted(standing(wf, ids))

    free = start(wf, 3, flow(wf, quick, key="free"))
    with statements(control=True) as seen:
        assert work_off(free) == ["completed"] * 3
    assert not any("stepwell_permits" in each for each in seen)
    ids = start(wf, 6, flow(wf, quick, node("once", "t.once"), WAIT, concurrency=3))
    assert work_off(ids) == ["held"] * 5 + ["waiting"]
    assert [wf.instances.get(each).node for each in ids].count("once") == 2


def test_workers_that_race_take_no_more_than_the_limit(wf, harness):
    ids = start(wf, 6, flow(wf, WAIT, concurrency=2))
    assert at_once(*(lambda each=each: deliver(wf, each) for each in ids)) == [None] * 6
    assert sorted(standing(wf, ids)) == ["held"] * 4 + ["waiting"] * 2


@POSTGRES
def test_a_freed_slot_costs_the_same_however_many_are_held(wf, harness, steady_counters):
    costs = []
    for count in (2, 30):
        ids = start(wf, count, flow(wf, WAIT, key=f"flow-{count}", concurrency=1))
        harness.drain()
        with statements(control=True) as seen:
            wf.instances.cancel(ids[0])
            wf.runtime.dispatcher.drain()
        costs.append(len(seen))
        assert standing(wf, ids).count("held") == count - 2
    assert costs[0] == costs[1]


@SQLITE
@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_repairs_exceeds_a_limit_or_strands_an_instance(wf, harness, seed):
    chance = random.Random(seed)
    wf.step("t.slow", concurrency=1, rate={"limit": 2, "per": "PT1M"})(lambda ctx: None)
    flow(wf, node("work", "t.slow"), WAIT, concurrency=3, rate={"limit": 4, "per": "PT1M"})
    ids, paused = start(wf, 12), set()
    for _ in range(30):
        live = [each for each in map(wf.instances.get, ids) if not each.ended_at]
        assert sum(each.node != "start" and each.id not in paused for each in live) <= 3
        if not live:
            break
        one, act = chance.choice(live).id, chance.randrange(8)
        if act == 0:
            wf.instances.cancel(one)
        elif act == 1:
            wf.instances.pause(one)
            paused.add(one)
        elif act == 2:
            wf.signal(one, "go")
        elif act < 6:
            deliver(wf, one)
        else:
            harness.travel(MINUTE / 2)
    for each in map(wf.instances.get, ids):
        if not each.ended_at:
            wf.instances.resume(each.id)
            wf.signal(each.id, "go")
    harness.travel(20 * MINUTE)
    assert set(standing(wf, ids)) <= {"completed", "cancelled"}
    assert rows(wf, "permits") == 0
