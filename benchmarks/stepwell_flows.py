"""The workload as stepwell definitions, and the host step that they use."""

from itertools import pairwise
from typing import Any

from stepwell import Workflows

from .workload import STEPS

HOST_STEP = "bench.step"


def register_step(wf: Workflows) -> None:
    @wf.step(HOST_STEP)
    def empty_step(ctx: Any) -> dict[str, int]:
        return {"n": ctx.config["n"]}


def ten_steps() -> dict[str, Any]:
    return _template("ten_steps", [_host_step(f"step{n}", n) for n in range(STEPS)])


def timer(seconds: int) -> dict[str, Any]:
    pause = {"id": "pause", "type": "delay", "config": {"for": f"PT{seconds}S"}}
    return _template(f"timer{seconds}", [pause, _host_step("woken", 0)])


def _host_step(node: str, n: int) -> dict[str, Any]:
    return {"id": node, "type": HOST_STEP, "config": {"n": n}}


def _template(key: str, steps: list[dict[str, Any]]) -> dict[str, Any]:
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
