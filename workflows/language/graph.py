"""A published document, compiled once into what a visit needs. Nothing here may be changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from zoneinfo import ZoneInfo

from .calendars import DEFAULT_CALENDAR
from .controls import Debounce, Limit, debounce_of, limits_of
from .cycles import nodes_on_cycles
from .fields import Field
from .jsondata import clone
from .values import as_integer, has_reference

GRAPH_SCHEMA = "roundly.workflows.graph/v1"

# The keys of core types that hold an object which may be empty, and so may be written `[]`.
_OBJECT_KEYS = {"trigger": "for_each", "start_workflow": "input"}


@dataclass(frozen=True, slots=True)
class Input:
    """One declared input of a manual trigger."""

    field: Field
    required: bool
    rules: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    type: str
    config: dict[str, Any]
    retry: dict[str, Any]
    escalations: list[dict[str, Any]]
    edges: dict[str, str]  # outcome to target
    on_cycle: bool
    has_references: bool


@dataclass(frozen=True, slots=True)
class Graph:
    document: dict[str, Any]
    nodes: dict[str, Node]
    trigger: Node
    trigger_kind: str
    zone: ZoneInfo
    calendar: str
    actor: str
    max_steps: int | None
    retry: dict[str, Any]
    one_per_subject: Literal["skip", "queue", "replace"] | None
    inputs: dict[str, Input]
    limits: tuple[Limit, ...]
    debounce: Debounce | None
    deadline: Any  # a duration
    priority: int


def compile_graph(document: Mapping[str, Any], default_timezone: str) -> Graph:
    """Compile a document that has passed validation."""
    own = clone(dict(document))
    settings = own.get("settings") or {}
    edges: dict[str, dict[str, str]] = {node["id"]: {} for node in own["nodes"]}
    for edge in own["edges"]:
        edges[edge["from"]][edge.get("outcome", "next")] = edge["to"]
    cyclic = nodes_on_cycles({node: targets.values() for node, targets in edges.items()})
    nodes = {}
    for node in own["nodes"]:
        config = config_of(node)
        nodes[node["id"]] = Node(
            id=node["id"],
            type=node["type"],
            config=config,
            retry=node.get("retry") or {},
            escalations=node.get("escalations", []),
            edges=edges[node["id"]],
            on_cycle=node["id"] in cyclic,
            has_references=any(map(has_reference, config.values())),
        )
    trigger = next(node for node in nodes.values() if node.type == "trigger")
    return Graph(
        document=own,
        nodes=nodes,
        trigger=trigger,
        trigger_kind=trigger.config["trigger"],
        zone=ZoneInfo(settings.get("timezone", default_timezone)),
        calendar=settings.get("calendar", DEFAULT_CALENDAR),
        actor=settings.get("actor", "system"),
        max_steps=as_integer((settings.get("limits") or {}).get("max_steps")),
        retry=settings.get("retry") or {},
        one_per_subject=settings.get("one_per_subject"),
        inputs=declared_inputs(trigger.config),
        limits=limits_of(settings),
        debounce=debounce_of(settings),
        deadline=settings.get("deadline"),
        priority=int(settings.get("priority", 0)),
    )


def config_of(node: Mapping[str, Any]) -> dict[str, Any]:
    """A written node's config, with `{}` for each `[]` that stands for an object."""
    config: dict[str, Any] = node.get("config") or {}
    key = _OBJECT_KEYS.get(node["type"])
    return {**config, key: {}} if key and config.get(key) == [] else config


def declared_inputs(trigger: Mapping[str, Any]) -> dict[str, Input]:
    """The inputs in a trigger's config. Only a manual trigger has any."""
    if trigger["trigger"] != "manual":
        return {}
    return {
        declared["name"]: Input(
            Field(declared["type"], declared.get("label"), declared.get("options")),
            declared.get("required", False),
            tuple(declared.get("rules", ())),
        )
        for declared in trigger.get("inputs", ())
    }


def blank_graph() -> dict[str, Any]:
    """The graph of a new definition: a manual trigger that leads to an end."""
    return {
        "schema": GRAPH_SCHEMA,
        "settings": {},
        "nodes": [
            {"id": "start", "type": "trigger", "config": {"trigger": "manual"}},
            {"id": "end", "type": "end", "config": {}},
        ],
        "edges": [{"from": "start", "to": "end"}],
    }
