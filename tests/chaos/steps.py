"""The steps of the load. Each notes its call in a file, which no fault can touch."""

import asyncio
import os
import signal
import time
import zlib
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


def value_of(given, node, earlier):
    """What a step makes of its instance's input, and of the values that earlier steps gave."""
    return zlib.crc32(repr((given.get("n"), given.get("item"), node, earlier)).encode())


def register(wf, folder):
    def note(ctx):
        error = round(time.time() - ctx.now.timestamp())
        call = Call(ctx.instance_id, ctx.node, ctx.visit, ctx.attempt, os.getpid(), error)
        with (folder / "calls").open("ab", buffering=0) as file:
            file.write(" ".join(map(str, call)).encode() + b"\n")
        earlier = [each for each in ctx.config["earlier"] if each is not None]
        return {"value": value_of(ctx.input, ctx.node, earlier), "attempt": ctx.attempt}

    def pay(ctx, output):
        """Gives the value as `once` has stored it, in this attempt or an earlier one."""

        def write(session):
            row = {"instance": ctx.instance_id, "node": ctx.node, "visit": ctx.visit}
            session.execute(effects.insert(), row)
            if ctx.config.get("slow"):
                (folder / "gates" / f"{ctx.instance_id}.paying").touch()
                while is_held(ctx):
                    time.sleep(0.02)
            return output["value"]

        return ctx.once("pay", write)

    def is_held(ctx):
        return not (folder / "gates" / ctx.instance_id).exists()

    def wait_for_gate(ctx):
        output = note(ctx)
        while is_held(ctx):
            time.sleep(0.02)
        return output

    wf.step("chaos.quick")(note)
    wf.step("chaos.single_hold", retry={"max_attempts": 1})(wait_for_gate)

    @wf.step("chaos.single", retry={"max_attempts": 1})
    def single(ctx):
        output = note(ctx)
        if ctx.config.get("fatal") and is_held(ctx):
            (folder / "gates" / ctx.instance_id).touch()  # a second call is for the checker to find
            os.kill(os.getpid(), signal.SIGKILL)
        return output

    @wf.on("step.failed")
    def hear(event):
        with (folder / "heard").open("ab", buffering=0) as file:
            file.write(f"{event.instance_id}\n".encode())

    @wf.step("chaos.pay")
    def plain_pay(ctx):
        output = note(ctx)
        return output | {"value": pay(ctx, output)}

    @wf.step("chaos.async_pay")
    async def async_pay(ctx):
        output = note(ctx)
        await asyncio.sleep(0.05)
        return output | {"value": await pay(ctx, output)}

    @wf.step("chaos.flaky_pay")
    def flaky_pay(ctx):
        output = plain_pay(ctx)
        if ctx.attempt == 1:
            return ctx.fail("flaky", "the first attempt always fails", retryable=True)
        return output

    @wf.step("chaos.hold")
    def hold(ctx):
        output = wait_for_gate(ctx)
        return output | {"value": pay(ctx, output)}

    @wf.step("chaos.async_hold")
    async def async_hold(ctx):
        output = note(ctx)
        while is_held(ctx):
            await asyncio.sleep(0.02)
        return output | {"value": await pay(ctx, output)}
