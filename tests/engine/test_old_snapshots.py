"""Scans pass over the dead rows that an old snapshot keeps, and still miss no live one.

These run on the database's own clock, since a virtual one has no floors.
"""

import time
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import create_engine, text

from stepwell import Workflows
from stepwell.workflows.engine.background.backlog import SweepFloors
from stepwell.workflows.engine.state.apply import enqueue
from stepwell.workflows.store import floors
from stepwell.workflows.store.rows import ANY_SUBJECT
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import deliver
from tests.engine.test_hot_paths import rows_read
from tests.support.filling import copy_instance
from tests.support.graphs import chain, node, publish

DEAD = 500
SLACK = 0.1
CLAIMED = "sent_at = NULL, due_at = NULL, worker_id = 'gone', token = 't', deadline = now()"


class Site:
    """Keeps its messages, in place of a broker."""

    def __init__(self, wf, other):
        self.wf, self.other, self.worker = wf, other, Worker(wf.runtime)
        self.sent, self.delivered = [], []
        wf.runtime.dispatcher = self
        wf.runtime.deliveries["note"] = lambda _, payload: self.delivered.append(payload)
        wf.step("t.nothing")(lambda ctx: None)
        publish(wf, "flow", chain(node("a", "t.nothing")))

    def send(self, hints):
        self.sent += [hint.instance_id for hint in hints]

    def send_outbox(self):
        pass

    def answer(self, instance_id):
        deliver(self.wf, instance_id, self.worker, "stepwell")

    def let_floors_rise(self):
        for _ in range(3):
            time.sleep(SLACK * 1.1)
            self.wf.sweep()
            self.worker.deliveries.answer()
            self.answer("nothing")
        assert self.wf.runtime.local(SweepFloors)[floors.Scan.UNSENT] > floors.BEGINNING

    def swept(self):
        self.sent.clear()
        self.wf.sweep()
        return self.sent

    def status(self, instance_id):
        return self.wf.instances.get(instance_id).status


@pytest.fixture
def site(postgres, monkeypatch):
    """Another session holds a snapshot, and no search from the start comes after the first."""
    monkeypatch.setattr(Worker, "is_in_demand", True)
    monkeypatch.setattr(floors, "_SLACK", timedelta(seconds=SLACK))
    monkeypatch.setattr(floors, "_HORIZON_INTERVAL", 0)
    monkeypatch.setattr(floors, "_FULL_SEARCH_SHARE", 1e-9)
    url = postgres.create_database()
    wf = Workflows(database_url=url)
    wf.migrate()
    with psycopg.connect(url) as holder, psycopg.connect(url, autocommit=True) as other:
        holder.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        holder.execute("SELECT 1")
        yield Site(wf, other)
    wf.close()
    postgres.drop_database(url)


@pytest.fixture
def caller(site):
    """A connection of the application's, whose commit only the sweep notices."""
    engine = create_engine(site.wf.runtime.database.url)
    with engine.connect() as connection:
        yield connection
    engine.dispose()


def test_dead_rows_are_not_read_again(site):
    wf = site.wf
    copy_instance(wf, wf.start("flow", owner="acme").id, DEAD)
    with wf.runtime.database.open() as tx:
        run = tx.connection.exec_driver_sql
        for change in (
            "priority = 1, expires_at = now()",
            "sent_at = NULL",
            CLAIMED,
            "worker_id = NULL, token = NULL, ended_at = now(), status = 'completed'",
        ):
            run(f"UPDATE stepwell_instances SET {change}")
        enqueue(wf.runtime, tx, DEAD * [("note", {})])
        run("UPDATE stepwell_outbox SET worker_id = 'gone'")
        run("DELETE FROM stepwell_outbox")
        run(
            "INSERT INTO stepwell_events SELECT n, 'go', '', '', NULL, '{}', NULL, 0, now(), false,"
            f" now() FROM generate_series(1, {DEAD}) n"
        )
        run("DELETE FROM stepwell_events")
    site.let_floors_rise()
    rows_read(wf)
    started = wf.start("flow", owner="acme").id
    site.answer(started)
    site.worker.deliveries.answer()
    wf.sweep()
    read = rows_read(wf)
    assert site.status(started) == "completed"
    assert read["stepwell_instances_pkey"] > 0
    assert {name: count for name, count in read.items() if count > DEAD / 5} == {}


def test_a_wait_and_its_event_do_not_read_those_that_went_before(site):
    wf = site.wf
    mine = {"field": "trigger.n", "op": "equals", "value": 1}
    publish(wf, "waits", chain(node("wait", "wait", {"event": "go", "where": mine})))

    def round_trip():
        waiting = wf.start("waits").id
        site.answer(waiting)
        wf.emit("go", {"n": 1})
        site.answer(waiting)
        assert site.status(waiting) == "completed"
        return waiting

    ended = round_trip()
    copy_instance(wf, ended, DEAD)
    site.other.execute(
        "INSERT INTO stepwell_waits SELECT id, 'go', '', %s, 'n', '' FROM stepwell_instances",
        [ANY_SUBJECT],
    )
    site.other.execute("DELETE FROM stepwell_waits")
    for _ in range(DEAD // 4):
        wf.emit("go", {"n": 2})
    site.let_floors_rise()
    rows_read(wf)
    round_trip()
    assert {name: count for name, count in rows_read(wf).items() if count > DEAD / 5} == {}


def test_waits_are_found_on_either_side_of_the_usual_path(site):
    wf = site.wf
    for path in "amz":
        where = {"field": f"trigger.{path}", "op": "equals", "value": 1}
        publish(wf, path, chain(node("wait", "wait", {"event": "go", "where": where})))
    for paths in ("m", "amz", "z", "amz", "a", "amz"):
        waiting = [wf.start(path).id for path in paths]
        site.answer(waiting)
        site.sent.clear()
        wf.emit("go", dict.fromkeys("amz", 1))
        assert sorted(site.sent) == sorted(waiting)
        site.answer(waiting)


@pytest.mark.parametrize("others_commit", [False, True])
@pytest.mark.parametrize("in_savepoint", [False, True])
def test_a_start_that_commits_late_is_sent_by_the_next_sweep(
    site, caller, others_commit, in_savepoint
):
    site.let_floors_rise()
    if in_savepoint:
        caller.begin_nested()
    late = site.wf.start("flow", session=caller).id
    if others_commit:  # only then does a snapshot list the caller's transaction
        site.answer(site.wf.start("flow").id)
    site.let_floors_rise()
    assert site.swept() == []
    caller.commit()
    assert site.swept() == [late]


def test_an_event_that_commits_late_is_matched_by_the_next_sweep(site, caller):
    publish(site.wf, "waits", chain(node("wait", "wait", {"event": "go", "match": "any"})))
    waiting = site.wf.start("waits").id
    site.answer(waiting)
    site.let_floors_rise()
    site.wf.emit("go", session=caller)
    site.let_floors_rise()
    caller.commit()
    assert site.swept() == [waiting]


def test_an_outbox_entry_that_commits_late_is_delivered_at_its_message(site, caller):
    site.let_floors_rise()
    enqueue(site.wf.runtime, site.wf.runtime.database.join(caller), [("note", {"n": 1})])
    site.let_floors_rise()
    caller.commit()
    site.worker.deliveries.answer()
    assert site.delivered == [{"n": 1}]


def test_an_outbox_entry_for_a_time_in_the_past_is_delivered(site):
    site.let_floors_rise()
    with site.wf.runtime.database.open() as tx:
        enqueue(site.wf.runtime, tx, [("note", {"n": 1})], tx.now() - timedelta(days=1))
    site.worker.deliveries.answer()
    assert site.delivered == [{"n": 1}]


def test_a_claim_that_commits_late_is_recovered(site, caller):
    lost = site.wf.start("flow").id
    caller.execute(text(f"UPDATE stepwell_instances SET {CLAIMED}, claimed_at = now()"))
    site.let_floors_rise()
    caller.commit()
    assert site.swept() == [lost]


def test_a_lost_message_is_sent_again_and_its_owner_keeps_its_turn(site, caller):
    site.let_floors_rise()
    late = site.wf.start("flow", owner="small", session=caller).id
    site.let_floors_rise()
    caller.commit()
    assert site.swept() == [late]
    time.sleep(2)
    assert site.swept() == [late]
    site.answer(site.wf.start("flow", owner="z-large").id)
    assert site.status(late) == "completed"


def test_a_row_that_was_edited_by_hand_is_found_by_a_search_from_the_start(site, monkeypatch):
    monkeypatch.setattr(floors, "_LONGEST_PAUSE", 1.0)
    site.let_floors_rise()
    edited = site.wf.start("flow").id
    site.other.execute("UPDATE stepwell_instances SET sent_at = NULL, due_at = '2020-01-01'")
    time.sleep(1)
    assert site.swept() == [edited]
