"""The workload as stepwell definitions, and the host steps that they use."""

import asyncio
from itertools import pairwise
from typing import Any

from stepwell import Workflows

from .workload import NAP, STEPS, Flow

HOST_STEP = "bench.step"
NAP_STEP = "bench.nap"
EVENT = "bench.answered"


def register_step(wf: Workflows) -> None:
    @wf.step(HOST_STEP)
    def empty_step(ctx: Any) -> dict[str, int]:
        return {"n": ctx.config["n"]}

    @wf.step(NAP_STEP)
    async def nap(ctx: Any) -> dict[str, int]:
        await asyncio.sleep(NAP)
        return {"n": ctx.config["n"]}


def ten_steps() -> dict[str, Any]:
    return template(Flow.TEN_STEPS.value, [host_step(f"step{n}", n) for n in range(STEPS)])


def ten_naps() -> dict[str, Any]:
    return template(Flow.TEN_NAPS.value, [host_step(f"nap{n}", n, NAP_STEP) for n in range(STEPS)])


def one_step() -> dict[str, Any]:
    return template(Flow.ONE_STEP.value, [host_step("only", 0)])


def round_trip() -> dict[str, Any]:
    where = {"field": "trigger.id", "op": "equals", "value": {"ref": "input.id"}}
    config = {"event": EVENT, "match": "any", "where": where}
    wait = {"id": "answer", "type": "wait", "config": config}
    made = template(Flow.ROUND_TRIP.value, [wait, host_step("answered", 0)])
    made["graph"]["nodes"][0]["config"]["inputs"] = [{"name": "id", "type": "integer"}]
    made["graph"]["edges"][1]["outcome"] = "received"
    return made


def timer(seconds: int) -> dict[str, Any]:
    pause = {"id": "pause", "type": "delay", "config": {"for": f"PT{seconds}S"}}
    return template(f"timer{seconds}", [pause, host_step("woken", 0)])


def host_step(node: str, n: int, step_type: str = HOST_STEP) -> dict[str, Any]:
    return {"id": node, "type": step_type, "config": {"n": n}}


def template(key: str, steps: list[dict[str, Any]]) -> dict[str, Any]:
    nodes: list[dict[str, Any]] = [
        {"id": "start", "type": "trigger", "config": {"trigger": "manual"}},
        *steps,
        {"id": "end", "type": "end"},
    ]
    return {
        "schema": "roundly.workflows.template/v1",
        "definition": {"key": key, "name": key, "subject_type": None, "description": None},
        "graph": {
            "schema": "roundly.workflows.graph/v1",
            "nodes": nodes,
            "edges": [{"from": a["id"], "to": b["id"]} for a, b in pairwise(nodes)],
        },
    }
