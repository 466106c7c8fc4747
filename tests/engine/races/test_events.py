"""Races between events and waits."""

from datetime import timedelta

import pytest
from sqlalchemy.orm import Session

from stepwell.workflows.engine.execute import waits
from tests.engine.races.support import HOUR, WAIT, start, stop_at
from tests.engine.steering import (
    PATIENCE,
    Crash,
    at_once,
    deliver,
    deliver_and_crash,
    in_thread,
    lose_messages,
    outlast_leases,
    step,
)
from tests.support.graphs import chain, graph, node, publish

pytestmark = pytest.mark.usefixtures("harness")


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
    stop_at(monkeypatch, waits, "check", gate)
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
