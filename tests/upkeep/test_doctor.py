"""Each finding appears when its fault does, and not before."""

from datetime import timedelta

import pytest
import redis
from sqlalchemy import text, update

from stepwell import Workflows
from stepwell.tasks import doctor_checks, public_tasks
from stepwell.testing import Harness
from stepwell.workflows.db.schema import VERSION_TABLE
from stepwell.workflows.store.tables import definitions, instances
from tests.engine.conftest import MONDAY
from tests.fleet.conftest import new_fleet
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish
from tests.support.servers import Postgres, Redis, free_port
from tests.upkeep.support import call, waiting
from tests.webhooks_in.senders import SQLITE_ONLY

__all__ = ["new_fleet"]

MINUTE = timedelta(minutes=1)


@pytest.fixture
def wf(make, monkeypatch):
    """With no broker to look at."""
    monkeypatch.setattr(doctor_checks, "examine", lambda runtime, app: [])
    return make(retention_days=30)


def found(wf):
    return {each.code: each.message for each in wf.doctor().findings}


def change(wf, table, **values):
    with wf.runtime.database.open() as tx:
        tx.run(update(table).values(values))


def test_instances_that_wait_for_whatever_reason_are_no_finding(wf, harness):
    publish(wf, "waits", waiting())
    publish(wf, "calls", chain(call("waits", wait=True)))
    publish(wf, "sleeps", chain(node("nap", "delay", {"for": "P2D"})))
    wf.start("calls"), wf.start("sleeps")
    harness.travel(60 * MINUTE)
    assert (found(wf), wf.doctor().passes(strict=True)) == ({}, True)


def test_a_missing_sweep_shows_on_an_idle_system_and_then_as_overdue_work(wf, harness):
    assert "no sweep has come yet" in found(wf)["not_sweeping"]
    harness.drain()
    harness.jump(MINUTE)
    assert found(wf).keys() == {"not_sweeping"}
    assert not wf.doctor().passes()
    late = wf.start(publish(wf, "flow", chain())).id
    wf.owners.resume("acme")
    harness.jump(6 * MINUTE)
    assert found(wf).keys() == {"not_sweeping", "instances_overdue", "outbox_overdue"}
    assert late in found(wf)["instances_overdue"]
    harness.drain()
    assert found(wf) == {}


def test_what_versions_need_and_the_app_lacks_is_named(wf, make):
    full = make()
    full.step("t.extra")(lambda ctx: None)
    full.verifier("mine")(lambda delivery: True)
    hooked = chain(trigger={"trigger": "webhook", "idempotency": {"from": "payload:id"}})
    with Harness(full, MONDAY):
        full.calendars.put("shop", hours={"mon": ["08:00-17:00"]}, timezone="UTC")
        publish(full, "timed", chain(settings={"calendar": "opening_hours:shop"}))
        full.calendars.delete("shop")
        publish(full, "old", chain(node("work", "t.extra")))
        stalled = full.start("old").id
        publish(full, "old", chain())
        full.hooks.configure(publish(full, "signed", hooked), verify="mine")
        full.hooks.configure(publish(full, "open", hooked), verify="unsigned")
    with Harness(wf, MONDAY) as harness:
        harness.drain()
        findings = found(wf)
        assert not wf.doctor().passes()
    assert findings.keys() == {
        *("definition_broken", "live_version_broken", "instances_stalled"),
        *("verifier_missing", "webhook_unsigned"),
    }
    assert "timed v1 is active, but has unknown_calendar" in findings["definition_broken"]
    assert "old v1" in findings["live_version_broken"]
    assert f'{stalled}: the last worker to take it has no step type "t.extra"' in str(findings)


@SQLITE_ONLY
def test_a_condition_on_an_adapters_record_is_noted(wf, harness):
    class Remote:
        def load(self, record_id):
            return {"paid": False}

    wf.subject("remote", Remote(), {"paid": "boolean"})
    paid = {"field": "subject.paid", "op": "equals", "value": True}
    publish(wf, "flow", chain(node("wait", "wait", {"condition": paid})), "remote")
    harness.drain()
    assert found(wf).keys() == {"untracked_condition"}


def test_an_instance_with_nothing_to_wake_it_is_orphaned_unless_it_is_paused(wf, harness):
    wf.start(publish(wf, "flow", chain(node("nap", "delay", {"for": "P2D"}))), owner="acme")
    harness.drain()
    change(wf, instances, due_at=None)
    assert found(wf).keys() == {"instances_orphaned"}
    for table, code in ((instances, "instances_paused"), (definitions, "definitions_paused")):
        change(wf, table, paused_at=MONDAY)
        assert found(wf).keys() == {code}
        change(wf, table, paused_at=None)
    wf.owners.pause("acme")
    assert found(wf).keys() == {"owners_paused"}
    change(wf, instances, token="lost", worker_id="dead")
    assert found(wf).keys() == {"owners_paused", "instances_orphaned"}


def test_failures_failing_listeners_and_refused_messages_are_counted(wf, harness):
    wf.step("t.fail")(lambda ctx: ctx.fail("no", "no"))
    wf.on("instance.failed")(lambda event: int("hunter2"))
    wf.start(publish(wf, "flow", chain(node("work", "t.fail"))))
    public_tasks.receive(wf.runtime, "stepwell.start", "1", '[["absent"], {}]')
    harness.drain()
    assert found(wf).keys() == {"recent_failures", "outbox_failing", "messages_refused"}
    assert "hunter2" not in repr(wf.doctor())
    harness.jump(25 * 60 * MINUTE)
    assert "recent_failures" not in found(wf)


def test_tables_that_are_missing_behind_or_ahead_are_told_apart(tmp_path):
    wf = Workflows(database_url=f"sqlite:///{tmp_path}/new.db", dispatch="inline")
    assert list(found(wf)) == ["not_migrated", "inline_dispatch", "no_retention"]
    wf.migrate()
    for revision, code in (("0000", "not_migrated"), ("9999", "schema_too_new")):
        with wf.runtime.database.unchecked() as tx:
            stamp = f"version_num = '{revision}', oldest = '{revision}'"
            tx.run(text(f"UPDATE {VERSION_TABLE} SET {stamp}"))
        assert revision in found(wf)[code]
    wf.close()


def test_it_goes_on_when_both_servers_are_down_and_shows_no_password():
    wf = Workflows(
        database_url=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop?password=hunter2",
        broker_url=f"redis://:hunter2@127.0.0.1:{free_port()}/0",
    )
    assert list(found(wf)) == ["database_unavailable", "broker_unavailable", "no_retention"]
    assert "hunter2" not in repr(wf.doctor())


def test_servers_that_may_lose_work_are_named(monkeypatch):
    monkeypatch.setattr(doctor_checks, "REPLY_TIME", 0.01)
    lossy = {"fsync_off", "synchronous_commit_off", "redis_not_persistent", "redis_evicts"}
    with Postgres(durable=False) as postgres, Redis() as broker:
        wf = Workflows(database_url=postgres.url, broker_url=broker.url)
        with redis.Redis.from_url(broker.url) as client:
            client.config_set("maxmemory-policy", "allkeys-lru")
            assert lossy <= found(wf).keys()
            client.config_set("maxmemory-policy", "noeviction", "appendonly", "yes")
        assert lossy & found(wf).keys() == {"fsync_off", "synchronous_commit_off"}
        wf.close()


def test_a_real_fleet_is_sound_but_for_a_queue_that_nobody_takes(new_fleet, postgres, monkeypatch):
    monkeypatch.setattr(doctor_checks, "REPLY_TIME", 0.3)
    fleet = new_fleet(postgres)
    fleet.staff("-Xfar")

    def faults():
        findings = fleet.wf.doctor().findings
        return [f for f in findings if f.severity != "note" and not f.code.startswith("redis")]

    (fault,) = until(lambda: len(seen := faults()) == 1 and seen, "only one fault")
    assert fault.code == "queue_not_consumed"
    assert "queue far, on which t.far_hold, t.far_note would run" in fault.message
