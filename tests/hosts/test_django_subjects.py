"""Django's models as subjects and owners."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from asgiref.sync import sync_to_async
from django.db import DatabaseError, connection, connections, transaction
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext

from stepwell import StepwellError
from stepwell.workflows.subjects.sources import Reader
from tests.support.graphs import chain, graph, node, publish
from tests.webhooks_in.senders import SQLITE_ONLY, Web, hooked, refusal

from .shop.models import Order, Person, Receipt, RushOrder, Team
from .test_django_transactions import POSTGRES_ONLY


def equals(name, value):
    return {"field": f"subject.{name}", "op": "equals", "value": value}


UNTIL_PAID = node("wait", "wait", {"condition": equals("state", "paid")})


def test_fields_relations_parties_and_the_owner_are_read(wf, harness):
    paths = ["subject.total", "subject.plan", "subject.buyer", "owner.plan"]
    config = {path.replace(".", "_"): {"ref": path} for path in paths}
    publish(wf, "flow", chain(node("echo", "t.echo", config)), "order")
    team, ada = Team.objects.create(plan="pro"), Person.objects.create(login="ada")
    full = wf.start("flow", Order.objects.create(team=team, buyer=ada, total="12.50"))
    bare = wf.start("flow", ("order", Order.objects.create().pk))
    with CaptureQueriesContext(connection) as queries:
        harness.drain()
    assert sum("shop_" in query["sql"] for query in queries) == 3  # two orders and one owner
    full, bare = wf.instances.get(full.id), wf.instances.get(bare.id)
    assert (full.owner, bare.owner) == (str(team.pk), None)
    assert list(full.steps[1].output.values()) == ["12.50", "pro", "ada", "pro"]
    assert list(bare.steps[1].output.values()) == ["0.00", None, None, None]


def test_a_record_that_is_not_there_or_is_anothers_is_refused(wf, harness):
    publish(wf, "flow", chain(), "order")
    for subject in (Order(), ("order", 7), ("order", "seven"), ("order", 10**30)):
        with pytest.raises(StepwellError, match="subject_missing"):
            wf.start("flow", subject)
    with pytest.raises(StepwellError, match="subject_missing"):
        wf.for_owner("other").start("flow", Order.objects.create(team=Team.objects.create()))
    with pytest.raises(StepwellError, match='invalid_field.*did you mean "text"'):
        wf.subject("receipt", Receipt, fields={"txet": "string"})


def test_set_field_and_transition_save_their_column_alone(wf, harness):
    def guard(move):
        Receipt.objects.create(text=move.transition)
        Order.objects.update(lines=5)
        return True

    wf.lifecycle("order", "state", {"pay": ("new", "paid")}, guard=guard)
    check = node(
        "check", "set_field", {"field": "subject.checked_at", "value": "2027-03-01T10:00Z"}
    )
    pay = node("pay", "transition", {"transition": "pay"})
    edges = ["start check", "check pay", "pay transitioned done"]
    publish(wf, "flow", graph([check, pay], edges), "order")
    before = Order.objects.create()
    runs = [wf.start("flow", before).id for _ in range(2)]
    harness.drain()
    order = Order.objects.get()
    assert (order.state, order.lines, Receipt.objects.count()) == ("paid", 5, 1)
    assert order.checked_at == datetime(2027, 3, 1, 10, tzinfo=UTC)
    assert order.changed_at > before.changed_at
    assert wf.instances.get(runs[1]).failure.code == "transition_denied:wrong_state"


@SQLITE_ONLY
def test_a_committed_save_wakes_a_condition_wait(wf, harness, sent):
    publish(wf, "flow", chain(UNTIL_PAID), "order")
    run = wf.start("flow", Order.objects.create())
    harness.drain()
    order = RushOrder.objects.get()
    order.state = "paid"
    order.save(update_fields=["notes"])
    with transaction.atomic():
        order.save()
        transaction.set_rollback(True)
    with transaction.atomic():
        order.save(update_fields=["state"])
        assert not sent
    harness.drain()
    assert wf.instances.get(run.id).status == "completed"


@SQLITE_ONLY
def test_a_committed_delete_cancels_also_by_cascade(wf, harness):
    publish(wf, "flow", chain(UNTIL_PAID), "order")
    run = wf.start("flow", Order.objects.create(team=Team.objects.create()))
    harness.drain()
    with transaction.atomic(), transaction.atomic():
        Order.objects.get().delete()
        transaction.set_rollback(True)
    assert wf.instances.get(run.id).status == "waiting"
    Team.objects.all().delete()
    assert wf.instances.get(run.id).status == "cancelled"


def test_for_each_pages_through_what_the_database_has_narrowed(wf, harness, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.engine.background.schedules._PAGE", 2)
    ours, theirs = Team.objects.create(), Team.objects.create()
    wanted = [Order.objects.create(team=ours, total=Decimal(11)).pk for _ in range(5)]
    for unwanted in ({"team": theirs}, {"state": "paid"}, {"total": 1}):
        Order.objects.create(**{"team": ours, "total": 11} | unwanted)
    large = {"field": "subject.total", "op": "gt", "value": 10}
    where = {"all": [equals("state", "new"), large, equals("plan", "free")]}
    trigger = {"trigger": "schedule", "cron": "0 10 * * *", "for_each": {"where": where}}
    publish(wf, "flow", chain(trigger=trigger), "order", owner=ours.pk)
    loaded = []

    def note(instance, **_):
        loaded.append(instance.pk)

    post_init.connect(note, Order)
    harness.travel(timedelta(hours=2))
    post_init.disconnect(note, Order)
    assert sorted(int(each.subject[1]) for each in wf.instances.list()) == loaded == wanted


def test_a_webhook_finds_its_subject_by_a_column_or_a_relation(wf, harness, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.features.webhooks_in.subjects.MAX_TESTED", 1)
    Order.objects.create(team=Team.objects.create())
    team, ada = Team.objects.create(plan="pro"), Person.objects.create(login="ada")
    order = Order.objects.create(team=team, buyer=ada, lines=3, total="4.50")
    web = Web(wf.asgi())
    values = {"code": str(order.code), "plan": "pro", "buyer": "ada", "lines": 3, "total": 4.5}
    for name, value in values.items():
        lookup = {"lookup": name, "value": {"ref": "payload.v"}}
        hook = hooked(wf, key=name, subject_type="order", subject=lookup)
        reply = web.deliver(hook, "1", json.dumps({"v": value}).encode())
        assert wf.instances.get(reply.json()["instance"]).subject == ("order", str(order.pk))
        assert refusal(web.deliver(hook, "2", b'{"v": "77"}')) == (404, "subject_missing")


@POSTGRES_ONLY
def test_a_connection_that_died_costs_no_attempt(wf, harness, postgres_url):
    def cut():
        with psycopg.connect(postgres_url) as other:
            pid = connection.connection.info.backend_pid
            other.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])

    attempts, calls = [], []

    @wf.step("t.write")
    def write(ctx):
        attempts.append(ctx.attempt)
        if len(attempts) == 1:
            cut()
        ctx.once("write", create)

    def create(_):
        calls.append("effect")
        if len(calls) == 1:
            cut()
        Receipt.objects.create(text="r")

    publish(wf, "flow", chain(node("write", "t.write")), "order")
    run = wf.start("flow", Order.objects.create())
    cut()
    harness.travel(timedelta(seconds=20))
    assert (wf.instances.get(run.id).status, attempts, len(calls)) == ("completed", [1], 2)


@POSTGRES_ONLY
def test_an_async_steps_thread_keeps_no_connection_and_revives_the_async_orms(wf):
    order = Order.objects.create()

    def visit_in_a_lane():
        with Reader(wf.runtime.database) as reader:
            wf.runtime.subjects.source("order").load(reader, str(order.pk))
        return connection.connection

    def die():
        with suppress(DatabaseError):
            connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")

    asyncio.run(sync_to_async(die)())
    with ThreadPoolExecutor(1, "stepwell-async") as lane:
        assert lane.submit(visit_in_a_lane).result() is None
    assert asyncio.run(Order.objects.acount()) == 1
    asyncio.run(sync_to_async(connections.close_all)())


@SQLITE_ONLY
def test_a_closed_workflows_watches_no_more(wf, harness, sent):
    publish(wf, "flow", chain(UNTIL_PAID), "order")
    wf.start("flow", order := Order.objects.create())
    harness.drain()
    wf.close()
    order.save()
    assert not sent
