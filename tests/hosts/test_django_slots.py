"""Django's connections under `--threads`."""

import threading

import pytest
from celery import signals
from django.db import connection, transaction

from stepwell import Workflows
from stepwell.django import slots
from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import PATIENCE, lose_messages
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish

from .shop.models import Order, Receipt, Team

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
THREADS = 4


@pytest.fixture
def wf(project):
    wf = Workflows(django=True, threads=THREADS)
    wf.subject("order", Order, fields={"lines": "integer"})
    yield wf
    wf.close()


@pytest.fixture
def run(wf, harness):
    """Runs instances of so many steps in the slots, each on an order of its own."""
    worker, team = Worker(wf.runtime), Team.objects.create()

    def run(count, steps=1):
        key = f"flow{wf.instances.count()}"
        publish(wf, key, chain(*(node(f"s{n}", "t.work") for n in range(steps))), "order")
        ids = [wf.start(key, Order.objects.create(team=team)).id for _ in range(count)]
        lose_messages(wf)
        worker.answer(ids, Source(wf.fleet.trace, "stepwell"))
        until(lambda: not worker.slots.is_busy)
        harness.drain()  # the ends, if their slots were given up
        assert wf.instances.count(definition=key, status="completed") == count

    return run


def query(sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchone()[0]


def backend():
    return query("SELECT pg_backend_pid()")


def alive(pids):
    return query("SELECT count(*) FROM pg_stat_activity WHERE pid = ANY(%s)", list(pids))


def test_slots_reuse_connections_for_subjects_effects_and_signals(wf, run, monkeypatch):
    together, used, heard = threading.Barrier(THREADS), [], []

    @wf.step("t.work", retry={"max_attempts": 1})
    def work(ctx):
        def write(_):
            ctx.subject.lines += 1
            Receipt.objects.create(text=f"{ctx.subject_id}:{ctx.node}")
            if ctx.node == "s0":
                together.wait(PATIENCE)
            return backend()

        used.append(ctx.once("write", write))

    def hear(task_id, **_):
        if ":s" in task_id and ":start" not in task_id:
            heard.append((threading.current_thread().name.rpartition("-")[0], backend()))

    monkeypatch.setattr(slots, "IDLE_LIMIT", PATIENCE)
    for each in (signals.task_prerun, signals.task_postrun):
        each.connect(hear)
    try:
        run(THREADS, steps=3)
    finally:
        for each in (signals.task_prerun, signals.task_postrun):
            each.disconnect(hear)

    assert list(Order.objects.values_list("lines", flat=True)) == [4] * THREADS
    assert (Receipt.objects.count(), len(set(used)), alive(used)) == (12, THREADS, THREADS)
    assert sorted(heard) == sorted([("stepwell-slot", pid) for pid in used] * 2)
    wf.runtime.database.close()
    until(lambda: not alive(used))


def test_an_idle_slots_connection_is_closed(wf, run, monkeypatch):
    monkeypatch.setattr(slots, "IDLE_LIMIT", 0.05)
    used = []
    wf.step("t.work")(lambda ctx: used.append(backend()))
    run(1)
    until(lambda: not alive(used))
    run(1)
    assert len(set(used)) == 2


def test_a_slot_inherits_neither_a_dead_connection_nor_an_open_transaction(wf, run, monkeypatch):
    monkeypatch.setattr(slots.threads, "PING_AFTER", 0)
    used = []

    @wf.step("t.work", retry={"max_attempts": 1})
    def work(ctx):
        used.append(backend())
        if len(used) == 2:
            transaction.set_autocommit(False)
        Receipt.objects.create(text=str(len(used)))

    run(1)
    assert query("SELECT pg_terminate_backend(%s, 5000)", used[0])
    run(1)
    run(1)
    assert sorted(Receipt.objects.values_list("text", flat=True)) == ["1", "3"]
