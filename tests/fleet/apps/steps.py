"""The application that the fleet runs. A handler that holds waits for the gate of its instance."""

import asyncio
import ctypes
import os
import signal
import sys
import time

from sqlalchemy import text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from stepwell import StepwellError


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[str] = mapped_column(primary_key=True)
    total: Mapped[int]


class Receipt(Base):
    __tablename__ = "receipts"
    id: Mapped[int] = mapped_column(primary_key=True)
    instance: Mapped[str]
    attempt: Mapped[int]


class Parcels:
    """A subject whose loading stands at a gate, which holds up the start that names it."""

    def __init__(self, journal):
        self._journal = journal

    def load(self, id):
        self._journal.write("load", parcel=id)
        self._journal.stand_at(id)
        return {"id": id}


BATCH_MATES = text(
    "SELECT mate.id FROM stepwell_instances mate JOIN stepwell_instances me USING (token)"
    " WHERE me.id = :id AND mate.id <> me.id"
)


def note(journal, ctx, kind="call", **more):
    place = {"instance": ctx.instance_id, "node": ctx.node, "attempt": ctx.attempt}
    journal.write(kind, key=ctx.idempotency_key, **place, **more)


def write_receipt(ctx):
    receipt = Receipt(instance=ctx.instance_id, attempt=ctx.attempt)
    return ctx.once("receipt", lambda session: session.add(receipt) or ctx.attempt)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def hold_the_gil(seconds):
    ctypes.PyDLL(None).sleep(seconds)


def register(wf, journal):
    wf.subject("order", Order, fields={"total": "integer"})
    wf.subject("parcel", Parcels(journal), fields={})

    @wf.step("t.note")
    @wf.step("t.far_note", queue="far")
    def echo(ctx):
        note(journal, ctx)
        return {"input": ctx.input, "total": ctx.subject and getattr(ctx.subject, "total", None)}

    @wf.step("t.hold")
    @wf.step("t.far_hold", queue="far")
    def hold(ctx):
        note(journal, ctx)
        journal.stand_at(ctx.instance_id)

    @wf.step("t.pay")
    def pay(ctx):
        note(journal, ctx)
        return {"paid_by": write_receipt(ctx)}

    @wf.step("t.pay_then_hold")
    def pay_then_hold(ctx):
        paid_by = write_receipt(ctx)
        note(journal, ctx)
        journal.stand_at(ctx.instance_id)
        return {"paid_by": paid_by}

    @wf.step("t.hold_then_pay")
    def hold_then_pay(ctx):
        note(journal, ctx)
        journal.stand_at(f"{ctx.instance_id}-{ctx.attempt}")
        try:
            write_receipt(ctx)
        except StepwellError as error:
            note(journal, ctx, "refusal", code=error.code)
        return {"attempt": ctx.attempt}

    @wf.step("t.flaky")
    def flaky(ctx):
        note(journal, ctx)
        if ctx.attempt == 1:
            raise ConnectionError("try again")
        if ctx.config.get("hold"):
            journal.stand_at(ctx.instance_id)

    @wf.step("t.decline")
    def decline(ctx):
        return ctx.fail("declined", "no funds")

    @wf.step("t.ask")
    class Ask:
        def handle(self, ctx):
            return ctx.wait(event="answer")

        def resume(self, ctx):
            return ctx.fail("declined", "the answer was no")

    @wf.step("t.slow")
    def slow(ctx):
        note(journal, ctx)
        (hold_the_gil if ctx.config["gil"] else time.sleep)(ctx.config["seconds"])

    @wf.step("t.hang", timeout=1, retry={"max_attempts": 1})
    def hang(ctx):
        note(journal, ctx)
        (hold_the_gil if ctx.config["gil"] else time.sleep)(600)

    @wf.step("t.hang_once", timeout=1)
    def hang_once(ctx):
        note(journal, ctx)
        time.sleep(600 if ctx.attempt == 1 else 0)

    @wf.step("t.die")
    def always_die(ctx):
        note(journal, ctx)
        die()

    @wf.step("t.quick")
    def quick(ctx):
        """Does its input's `mischief` when it finds itself in a batch, and from then on."""
        note(journal, ctx)
        mischief = ctx.input.get("mischief")
        if mischief and (journal.is_open(f"{ctx.instance_id}-again") or in_a_batch(ctx)):
            journal.open(f"{ctx.instance_id}-again")
            if mischief == "die":
                die()
            elif mischief == "exit":
                sys.exit(3)
            elif mischief == "hold":
                journal.stand_at(ctx.instance_id)

    def in_a_batch(ctx):
        began = time.monotonic()
        with wf.runtime.database.engine().connect() as connection:
            mates = connection.scalars(BATCH_MATES, {"id": ctx.instance_id}).all()
        if not mates or time.monotonic() - began > 0.03:  # a slow look may be out of date
            return False
        note(journal, ctx, "batch", mates=mates)
        return True

    @wf.step("t.async_pay")
    async def async_pay(ctx):
        note(journal, ctx, loop=id(asyncio.get_running_loop()))
        if ctx.config.get("hold"):
            await journal.await_gate(ctx.instance_id)
        return {"paid_by": await write_receipt(ctx)}

    @wf.step("t.async_hang", timeout=1, retry={"max_attempts": 1})
    async def async_hang(ctx):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            note(journal, ctx, "cancelled")
            raise


def register_sms(wf, journal):
    @wf.step("t.send_sms")
    def send_sms(ctx):
        note(journal, ctx)
