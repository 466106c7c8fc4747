"""The definitions that the parts run, and their host step."""

import secrets
import time
from collections.abc import Sequence
from functools import reduce
from typing import Any

from stepwell import Workflows
from stepwell.builder import Flow, Input, ref

QUICK, SLOW, WORDY = "scale.quick", "scale.slow", "scale.wordy"
SLEEPS = {SLOW: 0.02}  # seconds
PAID, GO = "order.paid", "laps.go"


def register_steps(wf: Workflows) -> None:
    @wf.step(QUICK)
    def echo(ctx: Any) -> dict[str, Any]:
        return dict(ctx.config)

    @wf.step(WORDY)
    def kilobyte(ctx: Any) -> dict[str, Any]:
        return {"text": secrets.token_hex(500)}

    for step_type, seconds in SLEEPS.items():

        @wf.step(step_type)
        def sleep(ctx: Any, seconds: float = seconds) -> dict[str, Any]:
            time.sleep(seconds)
            return dict(ctx.config)


def _in_a_row(*nodes: Any) -> None:
    reduce(lambda node, following: node.then(following), nodes)


def _steps(flow: Flow, count: int, step_type: str = QUICK) -> list[Any]:
    return [flow.step(f"step{n}", step_type, {"n": n}) for n in range(count)]


def straight(steps: int, step_type: str = QUICK) -> Flow:
    flow = Flow(f"{step_type.partition('.')[2]}{steps}", "Host steps in a row")
    _in_a_row(flow.on_start("start"), *_steps(flow, steps, step_type), flow.end("end"))
    return flow


def timer(steps_after: int) -> Flow:
    flow = Flow("timer", "A delay until the given time")
    start = flow.on_start("start", inputs=[Input("at", "datetime", required=True)])
    pause = flow.delay_until("pause", ref("input.at"))
    _in_a_row(start, pause, *_steps(flow, steps_after), flow.end("end"))
    return flow


def order() -> Flow:
    flow = Flow("order", "A step, a wait for this order's payment, and another step")
    start = flow.on_start("start", inputs=[Input("order", "string", required=True)])
    before, after = _steps(flow, 2)
    mine = ref("trigger.order").equals(ref("input.order"))
    payment = flow.wait("payment", PAID, match="any", where=mine, timeout="P30D")
    _in_a_row(start, before, payment, after, flow.end("end"))
    payment.on("timed_out", flow.end("unpaid", "failed"))
    return flow


def looping(laps: int, steps: int) -> Flow:
    flow = Flow("looping", "Laps of host steps")
    start, loop, lap = flow.on_start("start"), flow.loop("loop", laps), _steps(flow, steps)
    start.then(loop).on("continue", lap[0]).on("exhausted", flow.end("end"))
    _in_a_row(*lap, loop)
    return flow


def gated_laps(key: str, gates: Sequence[int], nodes: int = 0, cycle: bool = False) -> Flow:
    """Laps that stop at each gate for an event. A lap reads the first step and the loop.

    Steps before the loop bring the graph to `nodes`. With `cycle` an edge leads back to the first.
    """
    flow = Flow(key, "Laps between gates")
    start, end = flow.on_start("start"), flow.end("end")
    loop, again = flow.loop("loop", gates[-1]), flow.loop("again", 1)
    at_gate = flow.condition("at_gate", loop.output("iteration").one_of(list(gates)))
    gate = flow.wait("gate", GO, match="any")
    reads = {"first": ref("steps.step0.output.n"), "lap": loop.output("iteration")}
    read = flow.step("read", QUICK, reads)
    before = _steps(flow, max(nodes - 7, 1))
    _in_a_row(start, *before, loop)
    loop.on("continue", at_gate).on("exhausted", again)
    at_gate.on("true", gate).on("false", read)
    _in_a_row(gate, read, loop)
    again.on("continue", before[0] if cycle else end).on("exhausted", end)
    return flow
