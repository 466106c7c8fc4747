"""What differs between two graphs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from ...language.graph import config_of
from ...language.jsondata import Place, clone, pointer
from ...language.templates import configs_of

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
    identical = same(old, new)
    old, new = _as_meant(old), _as_meant(new)
    return Diff(
        *numbers,
        identical=identical,
        nodes=_nodes(*({node["id"]: node for node in each["nodes"]} for each in (old, new))),
        edges=_edges(_ends(old), _ends(new)),
        trigger=_changes(_trigger(old), _trigger(new), "config"),
        settings=_changes(old, new, "settings"),
    )


def same(old: Any, new: Any) -> bool:
    """Stricter than equal checksums, which take any `{}` for `[]` and `{"0": "a"}` for `["a"]`."""
    return next(_leaves(_as_meant(old), _as_meant(new), ()), None) is None


def _as_meant(graph: Any) -> Any:
    """A copy with `{}` for each `[]` that the engine itself reads as an empty object."""
    graph = clone(graph)
    _mend(graph, "settings")
    _mend(graph.get("settings", {}), "limits", "retry")
    for node in graph["nodes"]:
        _mend(node, "retry", "ui")
        if "config" in node:
            node["config"] = config_of(node)
        for _, kind, config in configs_of(node):
            if kind == "notify":
                _mend(config, "data")
    return graph


def _mend(holder: dict[str, Any], *keys: str) -> None:
    holder.update({key: {} for key in keys if holder.get(key) == []})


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
    return [pointer(place) for place in _leaves(old.get(key) or {}, new.get(key) or {}, ())]


def _leaves(old: Any, new: Any, place: Place) -> Iterator[Place]:
    """1 equals neither 1.0 nor true."""
    if type(old) is not type(new):
        yield place
    elif not isinstance(old, dict | list):
        if old != new:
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
