"""The graphs. A row of nodes is all that is needed, so every outcome leads to the next node."""

from itertools import pairwise
from typing import Any

Json = dict[str, Any]
Step = tuple[str, Json, str]  # type, config and outcomes

WAIT: Step = ("wait", {"event": "never"}, "received")
FAIL: Step = ("bench.fail", {}, "next")
BULKY: Step = ("bench.bulky", {}, "next")
CHILD: Step = ("start_workflow", {"definition": "empty", "wait": True}, "completed failed")
WEBHOOK: Step = ("webhook", {"endpoint": "erp", "event": "order.paid"}, "queued")
CONDITION: Step = (
    "condition",
    {"when": {"field": "now", "op": "after", "value": "2000-01-01"}},
    "true false",
)
_LARGE = {"outcome": "large", "when": {"field": "subject.total", "op": "gt", "value": 100}}
BRANCH: Step = ("branch", {"cases": [_LARGE], "default": "small"}, "large small")

HOURLY = {"trigger": "schedule", "cron": "0 * * * *", "timezone": "UTC"}
HOOKED = {"trigger": "webhook", "idempotency": {"from": "header:Webhook-Id"}}


def _team(size: int) -> list[Json]:
    return [{"kind": "role", "role": f"team{size}"}]


def approval(people: int) -> Step:
    return "approval", {"approvers": _team(people)}, "approved rejected expired"


def form(people: int) -> Step:
    schema = {"properties": {"kg": {"type": "number"}}}
    return "stepwell.form", {"assignees": _team(people), "schema": schema}, "submitted"


def notify(people: int) -> Step:
    return "notify", {"notification": "news", "recipients": _team(people)}, "next"


def each(items: object) -> Step:
    config = {"definition": "empty", "subject": None, "items": items}
    return "stepwell.map", config, "completed failed"


def template(key: str, *steps: Step, trigger: Json | None = None, subject: str = "") -> Json:
    row = [("trigger", trigger or {"trigger": "manual"}, "next"), *steps, ("end", {}, "")]
    nodes = [{"id": f"n{n}", "type": step[0], "config": step[1]} for n, step in enumerate(row)]
    edges = [
        {"from": f"n{source}", "to": f"n{target}", "outcome": outcome}
        for source, target in pairwise(range(len(row)))
        for outcome in row[source][2].split()
    ]
    return {
        "schema": "roundly.workflows.template/v1",
        "definition": {"key": key, "name": key, "subject_type": subject or None},
        "graph": {"schema": "roundly.workflows.graph/v1", "nodes": nodes, "edges": edges},
    }
