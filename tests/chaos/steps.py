"""The steps of the load. Each notes its call in a file, which no fault can touch."""

import asyncio
import os
import time
from typing import NamedTuple

from sqlalchemy import Column, Integer, MetaData, Table, Text

# It has no key, so that an effect that was made twice shows as two rows.
effects = Table(
    "chaos_effects",
    MetaData(),
    Column("instance", Text),
    Column("node", Text),
    Column("visit", Integer),
)


class Call(NamedTuple):
    instance: str
    node: str
    visit: int
    attempt: int
    pid: int
    clock_error: int  # seconds by which the process's clock was ahead of `ctx.now`


def calls(file):
    """Read on in an open file of calls."""
    while (line := file.readline()).endswith(b"\n"):
        instance, node, *numbers = line.decode().split()
        yield Call(instance, node, *map(int, numbers))
    file.seek(-len(line), os.SEEK_CUR)


def register(wf, folder):
    def note(ctx):
        error = round(time.time() - ctx.now.timestamp())
        call = Call(ctx.instance_id, ctx.node, ctx.visit, ctx.attempt, os.getpid(), error)
        with (folder / "calls").open("ab", buffering=0) as file:
            file.write(" ".join(map(str, call)).encode() + b"\n")
        return {"n": ctx.input.get("n")}

    def pay(ctx):
        row = {"instance": ctx.instance_id, "node": ctx.node, "visit": ctx.visit}
        return ctx.once("pay", lambda session: session.execute(effects.insert(), row))

    def is_held(ctx):
        return not (folder / "gates" / ctx.instance_id).exists()

    wf.step("chaos.quick")(note)

    @wf.on("step.failed")
    def hear(event):
        with (folder / "heard").open("ab", buffering=0) as file:
            file.write(f"{event.instance_id}\n".encode())

    @wf.step("chaos.pay")
    def plain_pay(ctx):
        output = note(ctx)
        pay(ctx)
        return output

    @wf.step("chaos.async_pay")
    async def async_pay(ctx):
        output = note(ctx)
        await asyncio.sleep(0.05)
        await pay(ctx)
        return output

    @wf.step("chaos.flaky_pay")
    def flaky_pay(ctx):
        output = plain_pay(ctx)
        if ctx.attempt == 1:
            return ctx.fail("flaky", "the first attempt always fails", retryable=True)
        return output

    @wf.step("chaos.hold")
    def hold(ctx):
        output = note(ctx)
        while is_held(ctx):
            time.sleep(0.02)
        pay(ctx)
        return output

    @wf.step("chaos.async_hold")
    async def async_hold(ctx):
        output = note(ctx)
        while is_held(ctx):
            await asyncio.sleep(0.02)
        await pay(ctx)
        return output
