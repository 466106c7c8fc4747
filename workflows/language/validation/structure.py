"""What even a half-finished draft must get right, so that it can be stored and drawn."""

from typing import Any

from ..graph import GRAPH_SCHEMA
from ..jsondata import NotPlain, Place, TooHeavy, check_json, dotted, encode, shown
from ..limits import Limits
from ..names import IN_WORDS, NAME, spelled
from ..schemas import TEMPLATE_SCHEMA
from .report import Report

_KINDS: dict[type, tuple[str, str]] = {
    dict: ("object", "an object"),
    list: ("array", "a list"),
    str: ("string", "text"),
}
_NODE_KEYS = {"config": dict, "retry": dict, "ui": dict, "escalations": list}


def check_structure(document: object, limits: Limits) -> Report:
    """Check JSON types, size, ids and the ends of edges. Never raises."""
    report = Report()
    try:
        check_json(document, limits.max_graph_bytes)
    except TooHeavy as fault:
        report.add("graph_too_large", f"the graph {fault.reason}", max_bytes=limits.max_graph_bytes)
        return report
    except NotPlain as fault:
        message = f"{dotted(fault.place, 'graph')} {fault.reason}"
        report.add("invalid_structure", message, fault.place, expected="JSON")
        return report
    if not isinstance(document, dict):
        message = f"a graph is an object, not {shown(document)}"
        report.add("invalid_structure", message, expected="object")
        return report

    if (schema := document.get("schema")) != GRAPH_SCHEMA:
        found = '; this is a template, whose graph is under "graph"'
        found = found if schema == TEMPLATE_SCHEMA else f", not {shown(schema)}"
        message = f'schema must be "{GRAPH_SCHEMA}"{found}'
        report.add("invalid_schema_version", message, ("schema",), expected=GRAPH_SCHEMA)
    _has(report, document, "settings", dict, ())
    has_nodes = _has(report, document, "nodes", list, (), required=True)
    nodes = document["nodes"] if has_nodes else []
    edges = document["edges"] if _has(report, document, "edges", list, ()) else []
    if _fits(report, document, nodes, edges, limits):
        with report.bounded():
            ids = _check_nodes(report, nodes)
            _check_edges(report, edges, ids if has_nodes else None)
    return report


def _fits(report: Report, document: object, nodes: Any, edges: Any, limits: Limits) -> bool:
    sizes = {"nodes": len(nodes), "edges": len(edges), "bytes": len(encode(document))}
    most = {"nodes": limits.max_nodes, "edges": limits.max_edges, "bytes": limits.max_graph_bytes}
    over = [
        f"{n} {name} (the limit is {most[name]})" for name, n in sizes.items() if n > most[name]
    ]
    if over:
        params: dict[str, Any] = sizes | {f"max_{name}": n for name, n in most.items()}
        report.add("graph_too_large", f"the graph has {' and '.join(over)}", **params)
    return not over


def _check_nodes(report: Report, nodes: list[Any]) -> set[str]:
    ids: set[str] = set()
    for index, node in enumerate(nodes):
        place = ("nodes", index)
        if not _is(report, node, dict, place):
            continue
        name = node.get("id")
        if not spelled(name, NAME):
            message = f"{shown(name)} is not a node id; use {IN_WORDS[NAME]}"
            report.add("invalid_node_id", message, (*place, "id"))
        elif name in ids:
            message = f'an earlier node has the id "{name}"'
            report.add("duplicate_node", message, (*place, "id"), node=name)
        if isinstance(name, str):
            ids.add(name)
        named = name if spelled(name, NAME) else None
        _has(report, node, "type", str, place, required=True, node=named)
        for key, kind in _NODE_KEYS.items():
            _has(report, node, key, kind, place, node=named)
    return ids


def _check_edges(report: Report, edges: list[Any], ids: set[str] | None) -> None:
    for index, edge in enumerate(edges):
        place = ("edges", index)
        if not _is(report, edge, dict, place):
            continue
        ends = [_has(report, edge, end, str, place, required=True) for end in ("from", "to")]
        labelled = "outcome" not in edge or _has(report, edge, "outcome", str, place)
        if ids is None or not (all(ends) and labelled):
            continue
        for end in ("from", "to"):
            if (name := edge[end]) not in ids:
                message = f"there is no node {shown(name)}{report.near(name, ids)}"
                report.add("dangling_edge", message, (*place, end), edge=edge)


def _has(
    report: Report,
    parent: dict[str, Any],
    key: str,
    kind: type,
    place: Place,
    *,
    required: bool = False,
    node: str | None = None,
) -> bool:
    """Whether `parent` has `key` with the right JSON type."""
    if key in parent:
        empty_object = kind is dict and parent[key] == []
        return empty_object or _is(report, parent[key], kind, (*place, key), node)
    if required:
        message = f'"{key}" is required'
        report.add("invalid_structure", message, (*place, key), node=node, expected=_KINDS[kind][0])
    return False


def _is(report: Report, value: object, kind: type, place: Place, node: str | None = None) -> bool:
    if not isinstance(value, kind):
        expected, words = _KINDS[kind]
        message = f"must be {words}, not {shown(value)}"
        report.add("invalid_structure", message, place, node=node, expected=expected)
    return isinstance(value, kind)
