"""What differs between two graphs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from ..language.jsondata import Place, checksum, pointer

_Ends = tuple[str, str, str]


class ChangedNode(msgspec.Struct, frozen=True):
    node: str
    type_changed: bool
    config_changes: list[str]
    retry_changed: bool
    escalations_changed: bool


class NodeChanges(msgspec.Struct, frozen=True):
    added: list[str]
    removed: list[str]
    changed: list[ChangedNode]
    moved: list[str]  # their `ui` differs


class Edge(msgspec.Struct, frozen=True, rename={"from_": "from"}):
    from_: str
    to: str
    outcome: str


class Relabelled(msgspec.Struct, frozen=True, rename={"from_": "from"}):
    from_: str
    to: str
    before: str
    after: str


class EdgeChanges(msgspec.Struct, frozen=True):
    added: list[Edge]
    removed: list[Edge]
    relabelled: list[Relabelled]


class Diff(msgspec.Struct, frozen=True, rename={"from_": "from"}):
    """`from_` and `to` are version numbers, or None for a template that is not stored."""

    from_: int | None
    to: int | None
    identical: bool
    nodes: NodeChanges
    edges: EdgeChanges
    trigger: list[str]
    settings: list[str]

    def to_dict(self) -> dict[str, Any]:
        built: dict[str, Any] = msgspec.to_builtins(self)
        return built


def compare(numbers: tuple[int | None, int | None], old: Any, new: Any) -> Diff:
    """Both graphs have a sound structure."""
    return Diff(
        *numbers,
        identical=checksum(old) == checksum(new),
        nodes=_nodes(*({node["id"]: node for node in each["nodes"]} for each in (old, new))),
        edges=_edges(_ends(old), _ends(new)),
        trigger=_changes(_trigger(old), _trigger(new), "config"),
        settings=_changes(old, new, "settings"),
    )


def _nodes(old: dict[str, Any], new: dict[str, Any]) -> NodeChanges:
    kept = [(name, old[name], node) for name, node in new.items() if name in old]
    changed = []
    for name, before, after in kept:
        config, retry, escalations = (
            _changes(before, after, key) for key in ("config", "retry", "escalations")
        )
        retyped = before["type"] != after["type"]
        if retyped or config or retry or escalations:
            changed.append(ChangedNode(name, retyped, config, bool(retry), bool(escalations)))
    return NodeChanges(
        added=[name for name in new if name not in old],
        removed=[name for name in old if name not in new],
        changed=changed,
        moved=[name for name, before, after in kept if _changes(before, after, "ui")],
    )


def _edges(old: Counter[_Ends], new: Counter[_Ends]) -> EdgeChanges:
    arrivals: dict[tuple[str, str], list[str]] = {}
    for source, target, outcome in (new - old).elements():
        arrivals.setdefault((source, target), []).append(outcome)
    removed, relabelled = [], []
    for source, target, outcome in (old - new).elements():
        if labels := arrivals.get((source, target)):
            relabelled.append(Relabelled(source, target, outcome, labels.pop(0)))
        else:
            removed.append(Edge(source, target, outcome))
    added = [Edge(*ends, outcome) for ends, labels in arrivals.items() for outcome in labels]
    return EdgeChanges(added, removed, relabelled)


def _ends(graph: Any) -> Counter[_Ends]:
    edges = graph.get("edges", ())
    return Counter((edge["from"], edge["to"], edge.get("outcome", "next")) for edge in edges)


def _trigger(graph: Any) -> dict[str, Any]:
    return next((node for node in graph["nodes"] if node["type"] == "trigger"), {})


def _changes(old: dict[str, Any], new: dict[str, Any], key: str) -> list[str]:
    return [pointer(place) for place in _leaves(old.get(key, {}), new.get(key, {}), ())]


def _leaves(old: Any, new: Any, place: Place) -> Iterator[Place]:
    """As for the checksum, `[]` equals `{}`, and 1 equals neither 1.0 nor true."""
    if not (isinstance(old, dict | list) and isinstance(new, dict | list)):
        if type(old) is not type(new) or old != new:
            yield place
    elif old and new and type(old) is not type(new):
        yield place
    else:
        before, after = (
            dict(enumerate(each)) if isinstance(each, list) else each for each in (old, new)
        )
        for step in sorted(before.keys() | after.keys()):
            if step in before and step in after:
                yield from _leaves(before[step], after[step], (*place, step))
            else:
                yield (*place, step)
