"""The sweep waits for no row, and no number of locked or broken rows holds up the others."""

import logging

import pytest
from sqlalchemy import text
from sqlalchemy.orm import Session

from stepwell.workflows.engine.background import sweep
from stepwell.workflows.features.flow_control import deadlines
from tests.engine.conftest import host  # noqa: F401
from tests.engine.steering import PATIENCE, deliver, in_thread, lose_messages, rows
from tests.support.graphs import graph, node, publish
from tests.upkeep.support import call

from .support import HOUR, MINUTE, POSTGRES, SECOND, SQLITE, WAIT, flow, standing, start

pytestmark = pytest.mark.usefixtures("harness")
BATCH = 10
TIMER = node("pause", "delay", {"for": "PT1H"})


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    for module, name in ((deadlines, "_BATCH"), (sweep, "_BATCH"), (sweep, "_QUEUE_HEAD")):
        monkeypatch.setattr(module, name, BATCH)


@pytest.fixture
def session(host):  # noqa: F811
    with Session(host) as session:
        yield session


def lock(session, table, where="true", strength="NO KEY UPDATE"):
    session.execute(text(f"SELECT FROM stepwell_{table} WHERE {where} FOR {strength}"))


def change(wf, statement):
    with wf.runtime.database.open() as tx:
        tx.run(text(statement))


def many(wf, count, key):
    return [each.id for each in wf.start_many([{"definition": key}] * count)]


def sweep_and_run(wf):
    """As the supervisor and a worker would. A sweep that blocks or never stops fails the test."""
    in_thread(wf.sweep).result(PATIENCE)
    in_thread(wf.runtime.dispatcher.drain).result(PATIENCE)


def ids_of(wf, definition):
    return [each.id for each in wf.instances.list(definition=definition, limit=1000)]


@POSTGRES
@pytest.mark.parametrize("finish", ["commit", "rollback"])
def test_a_child_that_is_locked_as_its_parent_expires_stops_no_timer_and_is_cancelled_later(
    wf, harness, session, finish
):
    flow(wf, WAIT, key="grandchild")
    flow(wf, call("grandchild", wait=True), key="child")
    (parent,) = start(wf, 1, flow(wf, call("child", wait=True), deadline="PT1H"))
    (timer,) = start(wf, 1, flow(wf, TIMER, key="timer"))
    harness.drain()
    family = [parent, *ids_of(wf, "child"), *ids_of(wf, "grandchild")]
    wf.instances.pause(family[1], session=session)

    harness.jump(HOUR)
    sweep_and_run(wf)
    assert standing(wf, [timer, *family]) == ["completed", "failed", "waiting", "waiting"]
    harness.travel(10 * SECOND)
    getattr(session, finish)()
    harness.travel(5 * SECOND)
    reasons = [wf.instances.get(each).cancel_reason for each in family[1:]]
    assert (reasons, rows(wf, "outbox")) == (["parent_expired", "parent_cancelled"], 0)


@POSTGRES
def test_locked_instances_past_their_deadline_hold_up_no_later_one(wf, harness, session):
    locked = many(wf, 2 * BATCH, flow(wf, WAIT, key="locked", deadline="PT1M"))
    (later,) = start(wf, 1, flow(wf, WAIT, deadline="PT1H"))
    harness.drain()
    lock(session, "instances", "definition = 'locked'")
    harness.jump(HOUR)
    sweep_and_run(wf)
    assert standing(wf, [locked[0], later]) == ["waiting", "failed"]
    session.rollback()
    sweep_and_run(wf)
    assert wf.instances.count(status="failed") == 2 * BATCH + 1


@SQLITE
def test_broken_instances_past_their_deadline_hold_up_no_later_one_and_are_logged_once(
    wf, harness, caplog
):
    many(wf, 2 * BATCH, flow(wf, WAIT, key="broken", deadline="PT1M"))
    (later,) = start(wf, 1, flow(wf, WAIT, deadline="PT1H"))
    harness.drain()
    change(wf, "UPDATE stepwell_instances SET node = 'gone' WHERE definition = 'broken'")
    harness.jump(HOUR)
    for _ in range(3):
        sweep_and_run(wf)
    assert standing(wf, [later]) == ["failed"]
    assert sum(each.levelno == logging.ERROR for each in caplog.records) == 2 * BATCH


@SQLITE
def test_a_broken_child_does_not_keep_its_parent_from_expiring(wf, harness):
    flow(wf, WAIT, key="child")
    (parent,) = start(wf, 1, flow(wf, call("child", wait=True), deadline="PT1H"))
    harness.drain()
    change(wf, "UPDATE stepwell_instances SET node = 'gone' WHERE definition = 'child'")
    harness.travel(HOUR)
    assert standing(wf, [parent]) == ["failed"]
    change(wf, "UPDATE stepwell_instances SET node = 'wait' WHERE definition = 'child'")
    harness.travel(MINUTE)
    assert standing(wf, ids_of(wf, "child")) == ["cancelled"]


@POSTGRES
def test_a_lock_on_a_row_that_a_duty_only_touches_in_passing_stops_no_sweep(wf, harness, session):
    (expiring,) = start(wf, 1, flow(wf, WAIT, deadline="PT1H"))
    (timer,) = start(wf, 1, flow(wf, TIMER, key="timer"))
    harness.drain()
    for table in ("waits", "workers", "chores"):
        lock(session, table, strength="UPDATE")
    harness.jump(HOUR)
    in_thread(wf.sweep).result(PATIENCE)
    assert [hint.instance_id for hint in wf.runtime.dispatcher.messages] == [timer]
    session.rollback()
    harness.drain()
    assert standing(wf, [expiring, timer]) == ["failed", "completed"]


@POSTGRES
def test_a_locked_delivery_stops_no_sweep_and_hides_no_other(wf, harness, session):
    heard = []
    wf.on("instance.completed")(lambda event: heard.append(event.instance_id))
    ids = start(wf, 3, flow(wf))
    for each in ids:
        deliver(wf, each)
    lose_messages(wf)
    first = "id = (SELECT min(id) FROM stepwell_outbox)"
    change(wf, f"UPDATE stepwell_outbox SET worker_id = 'dead', attempts = 1 WHERE {first}")
    lock(session, "outbox", "id < (SELECT max(id) FROM stepwell_outbox)")
    harness.jump(MINUTE)
    sweep_and_run(wf)
    assert heard == ids[2:]
    session.rollback()
    harness.travel(MINUTE)
    assert sorted(heard) == ids


@POSTGRES
def test_locked_visits_at_the_head_of_a_queue_keep_no_lost_message_from_being_resent(
    wf, harness, session
):
    many(wf, 2 * BATCH, flow(wf, key="locked"))
    harness.jump(SECOND)
    (lost,) = start(wf, 1, flow(wf))
    lose_messages(wf)
    lock(session, "instances", "definition = 'locked'")
    harness.jump(MINUTE)
    sweep_and_run(wf)
    assert standing(wf, [lost]) == ["completed"]


@POSTGRES
def test_locked_waits_keep_no_later_event_from_being_matched(wf, harness, session, host):  # noqa: F811
    many(wf, 2 * BATCH, flow(wf, WAIT, key="locked"))
    (other,) = start(wf, 1, flow(wf, node("wait", "wait", {"event": "other"})))
    harness.drain()
    lock(session, "instances", "definition = 'locked'")
    wf.emit("go")
    with host.begin() as connection:  # which leaves the matching to the sweep
        wf.emit("other", session=connection)
    sweep_and_run(wf)
    assert standing(wf, [other]) == ["completed"]


@SQLITE
def test_a_broken_claim_keeps_no_other_from_being_recovered(wf, harness):
    broken, sound = start(wf, 2, flow(wf))
    lose_messages(wf)
    claimed = "token = 't', worker_id = 'dead', due_at = NULL, sent_at = NULL"
    change(wf, f"UPDATE stepwell_instances SET {claimed}")
    change(wf, f"UPDATE stepwell_instances SET node = 'gone' WHERE id = '{broken}'")
    harness.drain()
    assert standing(wf, [sound]) == ["completed"]


@POSTGRES
def test_a_limit_that_a_frozen_worker_has_locked_stops_no_sweep(wf, harness, session):
    ids = [
        start(wf, 2, flow(wf, key=key, rate={"limit": 1, "per": "PT1M"}))[1]
        for key in ("locked", "free")
    ]
    harness.drain()
    bucket = session.scalar(
        text(f"SELECT gate FROM stepwell_permits WHERE instance_id = '{ids[0]}'")
    )
    session.execute(text(f"SELECT pg_advisory_xact_lock({int(bucket[:15], 16)})"))
    harness.jump(MINUTE)
    sweep_and_run(wf)
    assert standing(wf, ids) == ["held", "completed"]
    session.rollback()
    harness.drain()
    assert standing(wf, ids) == ["completed"] * 2


@POSTGRES
def test_a_race_whose_loser_is_locked_frees_its_worker_and_ends_later(wf, harness, session):
    flow(wf, WAIT, key="slow")
    flow(wf, TIMER, key="quick")
    branches = {name: {"definition": name} for name in ("slow", "quick")}
    race = node("race", "stepwell.parallel", {"branches": branches, "wait_for": "first"})
    publish(wf, "flow", graph([race], ["start race", "race completed done", "race failed done"]))
    (parent,) = start(wf, 1)
    harness.drain()
    wf.instances.pause(ids_of(wf, "slow")[0], session=session)
    in_thread(lambda: harness.travel(HOUR)).result(PATIENCE)
    assert "lock timeout" in wf.instances.get(parent).stalled
    session.commit()
    harness.travel(MINUTE)
    assert standing(wf, [parent, *ids_of(wf, "slow")]) == ["completed", "cancelled"]


@SQLITE
def test_children_beyond_one_transactions_share_are_cancelled_too(wf, harness, monkeypatch):
    monkeypatch.setattr(deadlines, "_CHILDREN", 2)
    flow(wf, WAIT, key="child")
    each = node("each", "stepwell.map", {"items": [1, 2, 3, 4, 5], "definition": "child"})
    edges = ["start each", "each completed done", "each failed done"]
    publish(wf, "flow", graph([each], edges, settings={"deadline": "PT1H"}))
    start(wf, 1)
    harness.travel(HOUR)
    assert standing(wf, ids_of(wf, "child")) == ["cancelled"] * 5
