"""`once()` covers what the ORM writes."""

import os
import signal
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, connections, transaction
from django.db.models import F
from django.test import TestCase
from sqlalchemy import text

from stepwell.testing import Harness
from tests.support.graphs import chain, node, publish
from tests.webhooks_in.senders import SQLITE_ONLY

from .shop.models import Order, Receipt, Team
from .test_django_transactions import POSTGRES_ONLY


@pytest.fixture
def start(wf):
    def start(handler):
        wf.step("t.step")(handler)
        publish(wf, "flow", chain(node("step", "t.step")), "order")
        return wf.start("flow", Order.objects.create(team=Team.objects.create())).id

    return start


@pytest.fixture
def run(wf, harness, start):
    def run(handler):
        instance_id = start(handler)
        harness.travel(timedelta(hours=1))
        return wf.instances.get(instance_id)

    return run


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("moment", ["before its commit", "after its commit"])
def test_a_kill_neither_loses_nor_repeats_a_write(wf, harness, start, moment):
    parent = os.getpid()

    def die(now):
        if now == moment and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)

    def write(_):
        Order.objects.update(lines=F("lines") + 1)
        transaction.on_commit(lambda: die("after its commit"))
        die("before its commit")
        return os.getpid()

    instance_id = start(lambda ctx: {"by": ctx.once("write", write)})
    connections.close_all()
    if not (child := os.fork()):
        try:
            harness.drain()
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    for _ in range(3):  # the dead worker is suspected, then given up on; then comes the retry
        harness.travel(timedelta(minutes=1))
    writer = child if moment == "after its commit" else parent
    ended = wf.instances.get(instance_id)
    assert (ended.status, ended.steps[-2].output) == ("completed", {"by": writer})
    assert Order.objects.get().lines == 2


def test_the_orm_the_session_and_stepwells_calls_share_one_transaction(wf, sent, run):
    publish(wf, "other", chain())

    def step(ctx):
        def write(session):
            Receipt.objects.create(text="orm")
            session.execute(text("INSERT INTO shop_receipt (text) VALUES ('sql')"))
            session.commit()
            assert wf.start("other").id not in [hint.instance_id for hint in sent]
            if ctx.attempt == 1:
                raise KeyError

        ctx.once("write", write)
        if ctx.attempt == 2:
            raise KeyError

    assert run(step).status == "completed"
    assert (Receipt.objects.count(), wf.instances.count(definition="other")) == (2, 1)


def test_a_cancelled_attempt_writes_nothing(wf, run):
    def step(ctx):
        wf.instances.cancel(ctx.instance_id)
        ctx.once("write", lambda _: Receipt.objects.create(text="r").pk)

    assert (run(step).status, Receipt.objects.count()) == ("cancelled", 0)


@POSTGRES_ONLY
def test_after_a_deadlock_the_function_starts_afresh_in_the_same_attempt(run):
    tries = []

    def step(ctx):
        def write(_):
            tries.append(ctx.attempt)
            ctx.subject.lines += 1
            ctx.subject.save()
            if len(tries) == 1:
                connection.cursor().execute("DO $$ BEGIN RAISE deadlock_detected; END $$")

        ctx.once("write", write)

    assert (run(step).status, tries, Order.objects.get().lines) == ("completed", [1, 1], 2)


def test_a_swallowed_error_does_not_pass_for_a_commit(run):
    def write(_):
        Receipt.objects.create(text="twin")
        with suppress(IntegrityError):
            Receipt.objects.create(text="twin")

    ended = run(lambda ctx: ctx.once("write", write))
    assert (ended.status, Receipt.objects.count()) == ("failed", 0)


def test_an_async_step_awaits_its_effect_and_follows_declared_relations(run):
    async def step(ctx):
        used = await ctx.once("write", write)
        return {"plan": ctx.subject.team.plan, "receipt": used}

    def write(_):
        threads.append(connections["default"])
        return Receipt.objects.create(text="r").text

    threads = []
    assert run(step).steps[1].output == {"plan": "free", "receipt": "r"}
    assert [each.connection for each in threads] == [None]  # closed again


def change(order):
    order.lines += 1


def change_and_save(order):
    order.lines = F("lines") + 1
    order.save()


def update_and_refresh(order):
    Order.objects.update(lines=2)
    order.refresh_from_db()


@SQLITE_ONLY
@pytest.mark.parametrize("write", [change, change_and_save, update_and_refresh])
def test_once_reads_the_subject_again_and_saves_it_once(run, write):
    def step(ctx):
        Order.objects.update(state="changed meanwhile")
        ctx.subject.notes.append("seen")
        ctx.once("note", lambda _: None)
        ctx.once("write", lambda _: write(ctx.subject))
        if ctx.attempt == 1:
            raise KeyError

    assert run(step).status == "completed"
    order = Order.objects.get()
    assert (order.lines, order.state, order.notes) == (2, "changed meanwhile", ["seen"])


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("write", "code"),
    [(change, "unsaved_changes"), (change_and_save, None), (update_and_refresh, None)],
)
def test_a_change_that_nothing_saves_fails_the_step(run, write, code):
    failure = run(lambda ctx: write(ctx.subject)).failure
    assert (failure and failure.code) == code


def test_a_test_case_runs_everything_in_its_transaction(wf, start):
    async def step(ctx):
        await ctx.once("write", lambda _: Receipt.objects.create(text="r").pk)

    heard = []
    wf.on("instance.cancelled")(heard.append)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TestCase, "databases", {"default"})
        atomics = TestCase._enter_atomics()
    try:
        with Harness(wf, raise_errors=True) as harness:
            with transaction.atomic():
                instance_id = start(step)
                wf.instances.cancel(wf.start("flow", Order.objects.get()).id)
            harness.drain()
            assert (wf.instances.get(instance_id).status, len(heard)) == ("completed", 1)
            assert (Receipt.objects.count(), connection.in_atomic_block) == (1, True)
    finally:
        TestCase._rollback_atomics(atomics)
    assert (wf.instances.count(), Receipt.objects.count()) == (0, 0)
