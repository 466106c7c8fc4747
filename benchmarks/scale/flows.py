"""The definitions that the parts run, and their host step."""

import os
import time
from functools import reduce
from typing import Any

from stepwell import Workflows
from stepwell.builder import Flow, Input, ref

WORK = "scale.work"
SLEEP_VARIABLE = "SCALE_STEP_SECONDS"


def register_step(wf: Workflows) -> None:
    seconds = float(os.environ.get(SLEEP_VARIABLE, 0))

    @wf.step(WORK)
    def work(ctx: Any) -> dict[str, Any]:
        if seconds:
            time.sleep(seconds)
        return dict(ctx.config)


def _in_a_row(*nodes: Any) -> None:
    reduce(lambda node, following: node.then(following), nodes)


def _steps(flow: Flow, count: int) -> list[Any]:
    return [flow.step(f"step{n}", WORK, {"n": n}) for n in range(count)]


def straight(steps: int) -> Flow:
    flow = Flow(f"straight{steps}", "Host steps in a row")
    _in_a_row(flow.on_start("start"), *_steps(flow, steps), flow.end("end"))
    return flow


def timer(steps_after: int) -> Flow:
    flow = Flow("timer", "A delay until the given time")
    start = flow.on_start("start", inputs=[Input("at", "datetime", required=True)])
    pause = flow.delay_until("pause", ref("input.at"))
    _in_a_row(start, pause, *_steps(flow, steps_after), flow.end("end"))
    return flow
