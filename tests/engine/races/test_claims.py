"""Races among messages and claims."""

import threading
from datetime import timedelta

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.testing import Harness
from stepwell.workflows.engine.background.sweep import Broker
from tests.engine.conftest import MONDAY
from tests.engine.models import Team
from tests.engine.races.support import HOUR, WAIT, bill, receipts, start
from tests.engine.steering import (
    PATIENCE,
    Crash,
    at_once,
    deliver,
    deliver_and_crash,
    frozen_worker,
    in_thread,
    log,
    lose_messages,
    outlast_leases,
    step,
)
from tests.support.graphs import chain, node, publish

pytestmark = pytest.mark.usefixtures("harness")


def test_a_lost_message_is_sent_again_at_growing_intervals(wf, harness):
    start(wf)
    resent = []
    for second in range(1, 101):
        lose_messages(wf)
        harness.jump(timedelta(seconds=1))
        wf.sweep()
        resent += [second] * len(wf.runtime.dispatcher.messages)
    assert resent == [2, 4, 8, 16, 32, 62, 92]


def test_the_intervals_do_not_grow_while_the_brokers_queue_is_empty(wf, harness):
    start(wf)
    wf.runtime.local(Broker).is_drained = lambda queue: queue == "stepwell"
    resent = []
    for second in range(1, 11):
        lose_messages(wf)
        harness.jump(timedelta(seconds=1))
        wf.sweep()
        resent += [second] * len(wf.runtime.dispatcher.messages)
    assert resent == [2, 4, 6, 8, 10]


def test_a_backlog_is_resent_only_at_its_head(wf, harness):
    publish(wf, "flow", chain())
    wf.start_many([{"definition": "flow"}] * 150)
    lose_messages(wf)
    harness.jump(timedelta(seconds=2))
    wf.sweep()
    assert len(wf.runtime.dispatcher.messages) == 100
    wf.runtime.dispatcher.drain()
    wf.sweep()
    wf.runtime.dispatcher.drain()
    assert wf.instances.count(status="completed") == 150


def test_copies_of_a_message_run_the_handler_once(wf, harness, gate):
    calls = []
    wf.step("t.slow")(lambda ctx: calls.append(1) or gate())
    instance_id = start(wf, node("slow", "t.slow"))
    first = in_thread(lambda: deliver(wf, instance_id))
    gate.wait()
    assert log(wf.instances.get(instance_id))[-1] == ("slow", 1, "running")
    assert at_once(*[lambda: deliver(wf, instance_id)] * 3) == [None] * 3
    gate.open()
    first.result(PATIENCE)
    deliver(wf, instance_id)
    assert (calls, wf.instances.get(instance_id).path) == ([1], ["start", "slow", "done"])


def test_a_worker_that_dies_after_once_is_retried_with_one_effect(wf, harness, host):
    seen = []

    @wf.step("t.bill")
    def step_type(ctx):
        seen.append((ctx.idempotency_key, bill(ctx)))
        if ctx.attempt == 1:
            raise Crash

    instance_id = start(wf, node("bill", "t.bill"))
    deliver_and_crash(wf, instance_id)
    harness.travel(timedelta(seconds=19))
    assert log(wf.instances.get(instance_id))[-1] == ("bill", 1, "running")
    outlast_leases(harness)
    harness.travel(HOUR)
    instance = wf.instances.get(instance_id)
    assert log(instance)[1:3] == [("bill", 1, "failed"), ("bill", 2, "completed")]
    assert instance.steps[1].error.code == "lease_expired"
    assert (seen, receipts(host)) == ([(f"wf:{instance_id}:bill:1", 1)] * 2, 1)


def test_after_a_stall_a_worker_still_has_an_interval_to_renew_in(wf, harness, gate):
    wf.step("t.slow")(lambda ctx: gate())
    instance_id, worker = start(wf, node("slow", "t.slow")), frozen_worker(wf)
    running = in_thread(lambda: deliver(wf, instance_id, worker))
    gate.wait()
    harness.jump(timedelta(minutes=5))
    harness.travel(timedelta(seconds=9))
    type(worker.lease).renew(worker.lease)
    harness.travel(timedelta(seconds=9))
    gate.open()
    running.result(PATIENCE)
    assert log(wf.instances.get(instance_id))[1] == ("slow", 1, "completed")


@pytest.mark.parametrize("late", ["result", "effect"])
def test_a_worker_that_returns_after_a_reclaim_changes_nothing(wf, harness, host, gate, late):
    @wf.step("t.slow")
    def slow(ctx):
        gate()
        if late == "effect" and ctx.attempt == 1:
            bill(ctx)
        return {"attempt": ctx.attempt}

    instance_id = start(wf, node("slow", "t.slow"), WAIT)
    old = in_thread(lambda: deliver(wf, instance_id, frozen_worker(wf)))
    gate.wait()
    outlast_leases(harness)
    harness.travel(HOUR)
    before = wf.instances.get(instance_id)
    gate.open()
    old.result(PATIENCE)
    after = wf.instances.get(instance_id)
    assert (after, after.steps) == (before, before.steps)
    assert (step(after, "slow").output, receipts(host)) == ({"attempt": 2}, 0)


def test_an_attempt_past_its_deadline_is_fenced_off_though_its_worker_lives(wf, harness, gate):
    wf.step("t.slow", timeout=5, retry={"max_attempts": 1})(lambda ctx: gate())
    instance_id = start(wf, node("slow", "t.slow"))
    running = in_thread(lambda: deliver(wf, instance_id))
    gate.wait()
    harness.travel(timedelta(seconds=6))
    gate.open()
    running.result(PATIENCE)
    assert wf.instances.get(instance_id).failure.code == "worker_timeout"


def test_overlapping_sweeps_handle_each_lease_timer_escalation_and_slot_once(wf, harness):
    def crash(ctx):
        raise Crash

    wf.step("t.crash", retry={"max_attempts": 1})(crash)
    publish(wf, "alarm", chain())
    escalation = {"after": "PT1M", "actions": [{"type": "start_workflow", "definition": "alarm"}]}
    publish(wf, "hourly", chain(trigger={"trigger": "schedule", "cron": "1 * * * *"}))
    waiting = start(wf, WAIT | {"escalations": [escalation]})
    timer = start(wf, node("pause", "delay", {"for": "PT1M"}))
    harness.drain()
    crashed = start(wf, node("crash", "t.crash"))
    deliver_and_crash(wf, crashed)
    lose_messages(wf)
    for _ in range(2):
        harness.jump(timedelta(seconds=30))
        assert at_once(*[wf.sweep] * 4) == [None] * 4
    hints = [hint.instance_id for hint in wf.runtime.dispatcher.messages if hint]
    harness.drain()
    assert sorted(hints) == sorted([waiting, timer])
    assert log(wf.instances.get(crashed))[1:] == [("crash", 1, "failed")]
    assert [wf.instances.count(definition=key) for key in ("alarm", "hourly")] == [1, 1]


def test_a_worker_that_lacks_the_step_type_puts_it_back_uncharged(wf, harness, make):
    wf.step("t.sms")(lambda ctx: None)
    instance_id, old = start(wf, node("sms", "t.sms")), make()
    with Harness(old, MONDAY) as old_fleet:
        old_fleet.travel(timedelta(minutes=5))
    stalled = wf.instances.get(instance_id)
    assert (log(stalled)[1:], '"t.sms"' in stalled.stalled) == ([("sms", 1, "queued")], True)
    harness.travel(timedelta(minutes=6))
    instance = wf.instances.get(instance_id)
    assert (log(instance)[1], instance.stalled) == (("sms", 1, "completed"), None)


def test_a_step_with_its_own_queue_is_left_to_a_worker_of_that_queue(wf):
    wf.step("t.pdf", queue="pdf")(lambda ctx: None)
    instance_id = start(wf, node("pdf", "t.pdf"), node("mail", "t.nothing"))
    handed = []
    for queue in ("stepwell", "stepwell", "pdf"):
        lose_messages(wf)
        deliver(wf, instance_id, queue=queue)
        handed += [(hint.node, hint.queue) for hint in wf.runtime.dispatcher.messages]
    assert handed == [("pdf", "pdf"), ("pdf", "pdf"), ("mail", "stepwell")]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)  # SQLite has one writer
def test_effects_that_deadlock_are_tried_again_at_no_cost(wf, harness, host):
    both_hold_one = threading.Barrier(2)
    tries = []

    @wf.step("t.swap", retry={"max_attempts": 1})
    def swap(ctx):
        def write(session):
            tries.append(ctx.instance_id)
            first, second = ctx.input["order"]
            session.get(Team, first, with_for_update=True).plan += "x"
            if len(tries) <= 2:
                both_hold_one.wait(PATIENCE)
            session.get(Team, second, with_for_update=True).plan += "x"

        ctx.once("swap", write)

    with host.begin() as connection:
        connection.execute(Team.__table__.insert(), [{"id": n, "plan": ""} for n in (1, 2)])
    publish(wf, "flow", chain(node("swap", "t.swap")))
    ids = [wf.start("flow", input={"order": order}).id for order in ([1, 2], [2, 1])]
    assert at_once(*(lambda id=id: deliver(wf, id) for id in ids)) == [None, None]
    with Session(host) as session:
        assert session.scalars(select(Team.plan)).all() == ["xx", "xx"]
    assert (len(tries), wf.instances.count(status="completed")) == (3, 2)
