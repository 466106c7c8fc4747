"""Races and crashes, each forced at the moment that matters."""

import threading
from datetime import timedelta

import pytest
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from stepwell import StepwellError
from stepwell.testing import Harness
from stepwell.workflows.engine import effects, matching, waits
from stepwell.workflows.engine.worker import Worker
from stepwell.workflows.store import instances
from tests.engine.conftest import MONDAY
from tests.engine.models import Receipt, Team
from tests.engine.steering import (
    PATIENCE,
    Crash,
    Gate,
    at_once,
    deliver,
    deliver_and_crash,
    frozen_worker,
    in_thread,
    log,
    lose_messages,
    outlast_leases,
    rows,
    step,
)
from tests.support.graphs import chain, graph, node, publish

HOUR = timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})
CALL = node("call", "start_workflow", {"definition": "child", "wait": True})
pytestmark = pytest.mark.usefixtures("harness")


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


def start(wf, *nodes):
    return wf.start(publish(wf, "flow", chain(*nodes))).id


def stop_at(monkeypatch, module, name, gate, *, before=False):
    """Make the first call of an engine function wait at the gate, just after or before it."""
    original = getattr(module, name)

    def held(*args, **kwargs):
        if before:
            gate()
        result = original(*args, **kwargs)
        gate()
        return result

    monkeypatch.setattr(module, name, held)


def receipts(host):
    with Session(host) as session:
        return session.scalar(select(func.count()).select_from(Receipt))


def bill(ctx):
    return ctx.once(
        "bill", lambda session: session.add(Receipt(text=f"{ctx.attempt}")) or ctx.attempt
    )


# Starts and definitions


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


# Messages and claims


def test_a_lost_message_is_sent_again_at_growing_intervals(wf, harness):
    start(wf)
    resent = []
    for second in range(1, 101):
        lose_messages(wf)
        harness.jump(timedelta(seconds=1))
        wf.sweep()
        resent += [second] * len(wf.runtime.dispatcher.messages)
    assert resent == [2, 4, 8, 16, 32, 62, 92]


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
    Worker.renew(worker)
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


# Events


def test_two_emits_at_once_resume_one_wait_once(wf, harness):
    instance_id = start(wf, WAIT, node("pause", "delay", {"for": "P1D"}))
    harness.drain()
    emitted = at_once(lambda: wf.emit("go", {"n": 1}), lambda: wf.emit("go", {"n": 2}))
    assert sorted(each.resumed for each in emitted) == [0, 1]
    harness.drain()
    assert wf.instances.get(instance_id).path == ["start", "wait", "pause"]


@pytest.mark.parametrize(("minutes", "expected"), [(59, "received"), (61, "timed_out")])
def test_an_event_beats_a_timeout_by_when_it_came_not_by_who_is_handled_first(
    wf, harness, minutes, expected
):
    instance_id = start(wf, node("wait", "wait", {"event": "go", "timeout": "PT1H"}))
    harness.drain()
    harness.jump(timedelta(minutes=minutes))
    wf.emit("go")
    harness.jump(HOUR)
    harness.drain()
    assert [each.outcome for each in wf.instances.get(instance_id).steps] == [
        "next",
        expected,
        "end",
    ]


def test_a_timeout_finds_an_event_that_was_never_matched(wf, harness, host):
    instance_id = start(wf, node("wait", "wait", {"event": "go", "timeout": "PT1H"}))
    harness.drain()
    with host.begin() as connection:
        wf.emit("go", session=connection)
    harness.jump(2 * HOUR)
    deliver(wf, instance_id)
    assert step(wf.instances.get(instance_id), "wait").outcome == "received"


def test_a_late_timer_does_not_hide_an_event_that_came_after_it_was_due(wf, harness):
    instance_id = start(wf, node("pause", "delay", {"for": "PT1H"}), WAIT)
    harness.drain()
    harness.jump(2 * HOUR)
    wf.emit("go")
    harness.travel(HOUR)
    assert wf.instances.get(instance_id).status == "completed"


def test_a_lost_resume_is_sent_again_with_its_payload(wf, harness):
    instance_id = start(wf, WAIT)
    harness.drain()
    wf.emit("go", {"n": 1})
    lose_messages(wf)
    harness.jump(timedelta(seconds=2))
    wf.sweep()
    wf.runtime.dispatcher.drain()
    assert step(wf.instances.get(instance_id), "wait").output == {"payload": {"n": 1}}


def test_every_retry_of_a_resume_gets_the_same_signal(wf, harness):
    seen = []

    @wf.step("t.ask")
    class Ask:
        def handle(self, ctx):
            seen.append("handle")
            return ctx.wait(event="go")

        def resume(self, ctx):
            seen.append(ctx.signal.payload["n"])
            if ctx.attempt == 1:
                raise Crash
            return None if ctx.attempt == 4 else 1 / 0

    instance_id = start(wf, node("ask", "t.ask"))
    harness.drain()
    for n in (1, 2):
        wf.emit("go", {"n": n})
    deliver_and_crash(wf, instance_id)
    outlast_leases(harness)
    harness.travel(HOUR)
    wf.instances.retry(instance_id)
    harness.drain()
    assert (seen, wf.instances.get(instance_id).status) == (["handle", 1, 1, 1, 1], "completed")


@pytest.mark.parametrize("send", ["emit", "signal"])
def test_an_event_that_lands_while_a_worker_looks_at_the_wait_is_not_lost(
    wf, gate, monkeypatch, send
):
    instance_id = start(wf, WAIT)
    stop_at(monkeypatch, waits, "probe", gate)
    looking = in_thread(lambda: deliver(wf, instance_id))
    gate.wait()
    wf.emit("go") if send == "emit" else wf.signal(instance_id, "go")
    lose_messages(wf)
    gate.open()
    looking.result(PATIENCE)
    wf.runtime.dispatcher.drain()
    assert wf.instances.get(instance_id).status == "completed"


@pytest.mark.parametrize("kind", ["event", "condition"])
def test_what_commits_just_before_a_wait_does_still_ends_it(wf, gate, monkeypatch, kind):
    wf.subjects.put("ticket", 1, {"state": "new"})
    done = {"field": "subject.state", "op": "equals", "value": "done"}
    waiting = node("wait", "wait", {"event": "go"} if kind == "event" else {"condition": done})
    instance_id = wf.start(publish(wf, "flow", chain(waiting), "ticket"), ("ticket", 1)).id
    stop_at(monkeypatch, waits, "waiting_for", gate)
    entering = in_thread(lambda: deliver(wf, instance_id))
    gate.wait()
    wf.emit("go", subject=("ticket", 1))
    wf.subjects.put("ticket", 1, {"state": "done"})
    gate.open()
    entering.result(PATIENCE)
    assert wf.instances.get(instance_id).status == "completed"


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)  # SQLite has one writer
def test_an_event_that_commits_after_a_newer_one_is_still_taken(wf, harness, host):
    edges = ["start again", "again continue wait", "wait received again", "again exhausted done"]
    instance_id = wf.start(
        publish(wf, "flow", graph([node("again", "loop", {"max": 2}), WAIT], edges))
    ).id
    with Session(host) as slow:
        wf.emit("go", {"by": "slow"}, session=slow)
        harness.travel(HOUR)
        wf.emit("go", {"by": "quick"})
        harness.travel(HOUR)
        slow.commit()
    harness.drain()
    taken = [
        each.output["payload"]["by"]
        for each in wf.instances.get(instance_id).steps
        if each.node == "wait"
    ]
    assert taken == ["quick", "slow"]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("first", [0, 1])
def test_a_start_and_an_emit_in_two_open_transactions_meet(wf, harness, host, first):
    publish(wf, "flow", chain(WAIT))
    with Session(host) as starting, Session(host) as emitting:
        instance_id = wf.start("flow", session=starting).id
        wf.emit("go", session=emitting)
        for session in (starting, emitting)[:: -1 if first else 1]:
            session.commit()
            harness.travel(HOUR)
    assert wf.instances.get(instance_id).status == "completed"


def test_no_escalation_fires_for_a_step_that_finishes_as_it_falls_due(wf, harness):
    publish(wf, "alarm", chain())
    escalation = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "alarm"}]}
    instance_id = start(wf, WAIT | {"escalations": [escalation]})
    harness.drain()
    harness.jump(HOUR)
    wf.sweep()
    wf.emit("go")
    harness.travel(HOUR)
    assert (wf.instances.get(instance_id).status, wf.instances.count(definition="alarm")) == (
        "completed",
        0,
    )


# Cancelling and children


@pytest.mark.parametrize("ending", ["returns", "raises", "dies"])
def test_a_cancel_under_a_running_handler_wins_and_the_hook_runs_again_afterwards(
    wf, harness, host, gate, ending
):
    recalled = []

    @wf.step("t.bill")
    class Bill:
        def handle(self, ctx):
            bill(ctx)
            gate()
            if ending != "returns":
                raise Crash if ending == "dies" else ValueError

        def cancel(self, ctx):
            recalled.append(ctx.recall("bill"))

    instance_id = start(wf, node("bill", "t.bill"))
    running = in_thread(
        lambda: (deliver_and_crash if ending == "dies" else deliver)(wf, instance_id)
    )
    gate.wait()
    wf.instances.cancel(instance_id)
    harness.drain()
    assert recalled == [1]
    gate.open()
    running.result(PATIENCE)
    outlast_leases(harness)
    harness.travel(HOUR)
    instance = wf.instances.get(instance_id)
    assert (instance.status, log(instance)[1:], recalled) == (
        "cancelled",
        [("bill", 1, "cancelled")],
        [1, 1],
    )


def test_a_cancel_racing_the_last_step_gives_one_final_status(wf):
    publish(wf, "flow", chain(node("last", "t.nothing")))
    for _ in range(15):
        instance_id = wf.start("flow").id
        _, told = at_once(
            lambda id=instance_id: deliver(wf, id), lambda id=instance_id: wf.instances.cancel(id)
        )
        instance = wf.instances.get(instance_id)
        assert (instance.status, told and told.code) in [
            ("cancelled", None),
            ("completed", "instance_not_cancellable"),
        ]
        assert instance.steps[-1].status == instance.status


def test_a_cancel_after_the_end_is_told_that_it_lost(wf, harness):
    instance_id = start(wf)
    harness.drain()
    with pytest.raises(StepwellError, match="instance_not_cancellable.*completed"):
        wf.instances.cancel(instance_id)
    assert wf.instances.get(instance_id).status == "completed"


def test_a_cancel_during_a_backoff_stops_the_retry_and_the_hook_sees_the_output(wf, harness):
    seen = []

    @wf.step("t.ask")
    class Ask:
        def handle(self, ctx):
            return ctx.wait(until=ctx.now + HOUR, output={"request": 5})

        def resume(self, ctx):
            seen.append("resume")
            raise ConnectionError

        def cancel(self, ctx):
            seen.append(ctx.output("ask"))

    instance_id = start(wf, node("ask", "t.ask"))
    harness.travel(HOUR)
    wf.instances.cancel(instance_id)
    harness.travel(HOUR)
    assert seen == ["resume", {"request": 5}]


@pytest.mark.parametrize("before", [True, False], ids=["before", "after"])
def test_a_cancel_around_a_childs_start_leaves_no_orphan(wf, harness, gate, monkeypatch, before):
    publish(wf, "child", chain(WAIT))
    parent = start(wf, CALL)
    stop_at(monkeypatch, effects, "perform", gate, before=before)
    starting = in_thread(lambda: deliver(wf, parent))
    gate.wait()
    wf.instances.cancel(parent)
    gate.open()
    starting.result(PATIENCE)
    harness.drain()
    assert [each.status for each in wf.instances.list()] == ["cancelled"] * (1 if before else 2)


def test_a_child_that_ends_before_its_parent_waits_lets_it_go_on(wf, gate, monkeypatch):
    publish(wf, "child", chain())
    parent = start(wf, CALL)
    stop_at(monkeypatch, effects, "perform", gate)
    starting = in_thread(lambda: deliver(wf, parent))
    gate.wait()
    deliver(wf, wf.instances.list(parent=parent)[0].id)
    gate.open()
    starting.result(PATIENCE)
    assert step(wf.instances.get(parent), "call").outcome == "completed"


def test_a_parent_goes_on_when_its_childs_worker_dies_just_after_the_end(wf, harness, monkeypatch):
    def crash(*_):
        raise Crash

    publish(wf, "child", chain())
    parent = start(wf, CALL)
    deliver(wf, parent)
    with monkeypatch.context() as patch:
        patch.setattr(matching, "match", crash)
        deliver_and_crash(wf, wf.instances.list(parent=parent)[0].id)
    assert wf.instances.get(parent).status == "waiting"
    harness.drain()
    assert step(wf.instances.get(parent), "call").outcome == "completed"


def test_a_child_ending_as_its_parent_is_cancelled_does_not_deadlock(wf, harness):
    publish(wf, "child", chain())
    publish(wf, "flow", chain(CALL))
    for _ in range(10):
        parent = wf.start("flow").id
        deliver(wf, parent)
        child = wf.instances.list(parent=parent)[0].id
        assert at_once(
            lambda id=child: deliver(wf, id), lambda id=parent: wf.instances.cancel(id)
        ) == [None, None]
    harness.drain()
    assert wf.instances.count(definition="flow", status="cancelled") == 10
    assert rows(wf, "waits") == wf.instances.count(status="running") == 0
