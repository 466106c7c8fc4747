"""The workload as stepwell definitions, and the host steps that they use."""

import asyncio
import time
from itertools import pairwise
from typing import Any

from stepwell import Workflows

from . import orders
from .workload import BLOCK, NAP, Flow

HOST_STEP = "bench.step"
NAP_STEP = "bench.nap"
BLOCK_STEP = "bench.block"
UPDATE_STEP = "bench.update"
EVENT = "bench.answered"
SUBJECT = "order"
MAP_CONCURRENCY = 1000  # the most that a map allows, since DBOS enqueues all of its children


def register_step(wf: Workflows) -> None:
    @wf.step(HOST_STEP)
    def empty_step(ctx: Any) -> dict[str, int]:
        return {"n": ctx.config["n"]}

    @wf.step(NAP_STEP)
    async def nap(ctx: Any) -> dict[str, int]:
        await asyncio.sleep(NAP)
        return {"n": ctx.config["n"]}

    wf.subject(SUBJECT, orders.Order, fields={"updates": "integer"})

    @wf.step(BLOCK_STEP)
    def block(ctx: Any) -> dict[str, int]:
        time.sleep(BLOCK)
        return {"n": ctx.config["n"]}

    @wf.step(UPDATE_STEP)
    def update(ctx: Any) -> Any:
        return ctx.once("update", lambda _session: orders.update(ctx.subject))


def five_blocks() -> dict[str, Any]:
    return _in_a_row(Flow.FIVE_BLOCKS, BLOCK_STEP)


def five_updates() -> dict[str, Any]:
    made = _in_a_row(Flow.FIVE_UPDATES, UPDATE_STEP)
    made["definition"]["subject_type"] = SUBJECT
    return made


def ten_steps() -> dict[str, Any]:
    return _in_a_row(Flow.TEN_STEPS, HOST_STEP)


def ten_naps() -> dict[str, Any]:
    return _in_a_row(Flow.TEN_NAPS, NAP_STEP)


def one_step() -> dict[str, Any]:
    return template(Flow.ONE_STEP.value, [host_step("only", 0)])


def map_of_one_steps() -> dict[str, Any]:
    config = {
        "definition": Flow.ONE_STEP.value,
        "items": {"ref": "input.items"},
        "concurrency": MAP_CONCURRENCY,
    }
    made = template(Flow.MAP.value, [{"id": "each", "type": "stepwell.map", "config": config}])
    graph = made["graph"]
    graph["nodes"][0]["config"]["inputs"] = [{"name": "items", "type": "list"}]
    graph["edges"][1]["outcome"] = "completed"
    graph["edges"].append({"from": "each", "to": "end", "outcome": "failed"})
    return made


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


def _in_a_row(flow: Flow, step_type: str) -> dict[str, Any]:
    return template(flow.value, [host_step(f"step{n}", n, step_type) for n in range(flow.steps)])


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
