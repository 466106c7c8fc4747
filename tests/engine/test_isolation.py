"""One locked, broken or slow thing holds up nothing else."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import create_engine, update
from sqlalchemy.orm import Session

from stepwell.workflows.db.clock import Clock
from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.engine.background import sweep
from stepwell.workflows.store import leases
from stepwell.workflows.store.tables import versions
from stepwell.workflows.worker import committer
from stepwell.workflows.worker.process import Worker, deliver_due
from tests.engine.steering import (
    PATIENCE,
    Crash,
    Gate,
    deliver,
    deliver_and_crash,
    in_thread,
    log,
    lose_messages,
    outlast_leases,
    rows,
)
from tests.support.graphs import chain, node, publish

HOUR = timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})
pytestmark = pytest.mark.usefixtures("harness")
on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.fixture
def dispatch():
    return "run_on"


def statuses(wf, ids):
    return [wf.instances.get(each).status for each in ids]


@on_postgres
def test_an_instance_that_the_host_has_locked_holds_up_no_event_and_misses_none(wf, harness, host):
    publish(wf, "flow", chain(WAIT))
    ids = [wf.start("flow").id for _ in range(2)]
    harness.drain()
    with Session(host) as session:
        wf.instances.cancel(ids[0], session=session)
        assert in_thread(lambda: wf.emit("go")).result(PATIENCE).resumed == 1
        in_thread(harness.drain).result(PATIENCE)
        assert statuses(wf, ids) == ["waiting", "completed"]
    harness.drain()
    assert (statuses(wf, ids), rows(wf, "events")) == (["completed"] * 2, 1)


@on_postgres
@pytest.mark.parametrize(("finish", "status"), [("commit", "cancelled"), ("rollback", "completed")])
def test_an_instance_that_the_host_has_locked_does_not_hold_up_its_batch(
    wf, host, monkeypatch, finish, status
):
    calls, session = [], Session(host)

    @wf.step("t.work")
    def work(ctx):
        calls.append(ctx.instance_id)
        if len(calls) == 1:
            wf.instances.cancel(ctx.instance_id, session=session)

    publish(wf, "flow", chain(node("a", "t.work"), node("b", "t.nothing")))
    ids = [wf.start("flow").id for _ in range(3)]
    monkeypatch.setattr(Worker, "is_in_demand", True)
    worker = Worker(wf.runtime)
    running = in_thread(lambda: deliver(wf, ids, worker, queue="stepwell"))
    give_up = time.monotonic() + PATIENCE
    while statuses(wf, ids[1:]) != ["completed"] * 2 and time.monotonic() < give_up:
        if calls:  # on a busy machine the batch may have been handed back
            wf.runtime.dispatcher.drain()
    assert statuses(wf, ids) == ["running", "completed", "completed"]
    getattr(session, finish)()
    running.result(PATIENCE)
    worker.slots.finish()
    wf.runtime.dispatcher.drain()
    assert (statuses(wf, ids[:1]), sorted(calls)) == ([status], ids)


def test_a_version_that_cannot_be_read_stalls_only_its_own_instances(wf, harness):
    def crash(ctx):
        if ctx.attempt == 1:
            raise Crash

    wf.step("t.crash")(crash)
    ids = [
        wf.start(publish(wf, key, chain(node(key, "t.crash")))).id for key in ("broken", "sound")
    ]
    for each in ids:
        deliver_and_crash(wf, each)
    broken = wf.definitions.versions("broken")[0]
    with wf.runtime.database.open() as tx:
        unreadable = broken.graph | {"settings": {"timezone": "Mars/Olympus"}}
        tx.run(
            update(versions).where(versions.c.checksum == broken.checksum).values(graph=unreadable)
        )
    wf.runtime._programs.clear()
    outlast_leases(harness)
    harness.travel(timedelta(minutes=1))
    assert statuses(wf, ids) == ["running", "completed"]
    assert "Mars/Olympus" in wf.instances.get(ids[0]).stalled


def test_a_subject_that_raises_holds_up_no_other_in_its_slot(wf, harness):
    broken = {"b"}

    class Pages:
        def load(self, record_id):
            return 1 / 0 if record_id in broken else {}

        def page(self, owner, after, limit):
            return [each for each in "abc" if each > (after or "")]

    wf.subject("page", Pages())
    publish(
        wf,
        "flow",
        chain(trigger={"trigger": "schedule", "cron": "0 10 * * *", "for_each": {}}),
        "page",
    )
    harness.travel(HOUR)
    assert sorted(each.subject[1] for each in wf.instances.list()) == ["a", "c"]
    assert [each.payload["only"] for each in wf.outbox.failing()] == ["b"]
    broken.clear()
    harness.travel(HOUR)
    assert sorted(each.subject[1] for each in wf.instances.list()) == ["a", "b", "c"]


def test_a_listener_that_kills_its_worker_backs_off_and_is_listed(wf, harness):
    @wf.on("instance.completed")
    def deadly(event):
        raise Crash

    deliver(wf, wf.start(publish(wf, "flow", chain())).id)
    with pytest.raises(Crash):
        deliver_due(wf.runtime)
    with wf.runtime.database.open() as tx:
        leases.end(tx, [wf.runtime.local(Worker).lease.id])
    harness.drain()
    (failing,) = wf.outbox.failing()
    assert (failing.error, failing.due_at) == (
        "its worker died",
        harness.now + timedelta(seconds=1),
    )


def test_a_worker_without_the_listener_leaves_the_event_to_one_with_it(wf, harness, make):
    heard, old = [], make()
    wf.on("instance.completed")(heard.append)
    deliver(wf, wf.start(publish(wf, "flow", chain())).id)
    old.runtime.clock.set(harness.now)
    deliver_due(old.runtime)
    harness.travel(timedelta(seconds=1))
    assert len(heard) == 1


def test_another_databases_outage_inside_once_uses_attempts(wf, harness, tmp_path):
    elsewhere = create_engine(f"sqlite:///{tmp_path}/no/such/folder.db")
    wf.step("t.copy")(lambda ctx: ctx.once("copy", lambda session: elsewhere.connect()))
    instance_id = wf.start(publish(wf, "flow", chain(node("copy", "t.copy")))).id
    harness.travel(HOUR)
    assert log(wf.instances.get(instance_id))[1:] == [("copy", n, "failed") for n in (1, 2, 3)]


def test_a_visit_that_is_put_back_again_and_again_pauses_ever_longer(wf, harness):
    calls = []

    def down(attempt, ability, ctx):
        calls.append(ctx.now)
        raise DatabaseUnavailable("database_unavailable", "down")

    wf.runtime.guards.append(down)
    wf.start(publish(wf, "flow", chain(node("down", "t.nothing"))))
    harness.travel(timedelta(minutes=10))
    assert calls[-1] - calls[-2] == timedelta(minutes=1)


def test_errors_far_apart_in_one_long_wait_do_not_add_up(wf, harness):
    outages = []

    class Remote:
        def load(self, record_id):
            return outages.pop() / 0 if outages else {"state": "new"}

    wf.subject("remote", Remote(), fields={"state": "string"})
    waiting = node(
        "wait", "wait", {"condition": {"field": "subject.state", "op": "empty"}, "poll": "PT30M"}
    )
    instance_id = wf.start(publish(wf, "flow", chain(waiting), "remote"), ("remote", 1)).id
    for _ in range(4):
        harness.travel(HOUR)
        outages.append(1)
    harness.travel(HOUR)
    assert log(wf.instances.get(instance_id))[-1] == ("wait", 5, "waiting")


def test_a_result_that_the_database_held_up_is_not_timed_out_as_it_returns(
    wf, harness, monkeypatch
):
    gate, write = Gate(), committer.write

    @wf.step("t.quick", timeout=5)
    def quick(ctx):
        monkeypatch.setattr(committer, "write", lambda *args: gate() or write(*args))

    def down(tx):
        raise DatabaseUnavailable("database_unavailable", "down")

    instance_id = wf.start(publish(wf, "flow", chain(node("quick", "t.quick")))).id
    running = in_thread(lambda: deliver(wf, instance_id))
    gate.wait()
    monkeypatch.setattr(sweep, "_STALL", 0)
    with monkeypatch.context() as patch, pytest.raises(DatabaseUnavailable):  # noqa: PT012
        patch.setattr(leases, "expire", down)
        wf.sweep()
    harness.travel(timedelta(seconds=8))
    gate.open()
    running.result(PATIENCE)
    assert log(wf.instances.get(instance_id))[1] == ("quick", 1, "completed")


def test_a_broadcast_leaves_its_messages_to_the_next_sweep(wf, harness):
    publish(wf, "flow", chain(WAIT))
    wf.start_many([{"definition": "flow"}] * 201)
    harness.drain()
    lose_messages(wf)
    assert wf.emit("go").resumed == 201
    wf.sweep()
    assert len(wf.runtime.dispatcher.messages) == 201


def test_the_clock_follows_the_database_but_not_a_slow_reply():
    clock, an_hour_ahead = Clock(), datetime.now(UTC) + HOUR
    clock.observe(an_hour_ahead, time.monotonic())
    clock.observe(an_hour_ahead - timedelta(seconds=30), time.monotonic() - 60)
    assert clock.now() >= an_hour_ahead
    clock.observe(an_hour_ahead - HOUR, time.monotonic())
    assert clock.now() < an_hour_ahead
