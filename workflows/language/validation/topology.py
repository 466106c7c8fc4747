"""Checking how nodes are joined: trigger and ends, outcomes, reachability and cycles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..cycles import Links, depth_first, reached
from ..errors import did_you_mean
from ..jsondata import shown
from ..names import ERROR
from .catalogue import NodeType
from .report import Report

Edges = list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class CheckedNode:
    id: str
    type: str
    step: NodeType | None  # None if the catalogue lacks it
    config: dict[str, Any] | None  # None if it breaks its schema


def links_of(ids: Mapping[str, object], edges: Edges) -> Links:
    links: dict[str, list[str]] = {node: [] for node in ids}
    for edge in edges:
        links[edge["from"]].append(edge["to"])
    return links


def check_topology(nodes: Mapping[str, CheckedNode], edges: Edges, report: Report) -> None:
    triggers = [node.id for node in nodes.values() if node.type == "trigger"]
    _check_ends(nodes, edges, triggers, report)
    leaving: dict[str, Edges] = {node: [] for node in nodes}
    for edge in edges:
        leaving[edge["from"]].append(edge)
    for node in nodes.values():
        _check_outcomes(node, leaving[node.id], report)
    if triggers:
        reachable = reached(links_of(nodes, edges), triggers)
        for name in nodes:
            if name not in reachable:
                report.add("unreachable_node", "no path leads here from the trigger", node=name)
    unbroken = [edge for edge in edges if not _is_breaker(nodes[edge["from"]], edge)]
    for cycle in depth_first(links_of(nodes, unbroken))[1]:
        message = (
            f"{' -> '.join([*cycle, cycle[0]])} could spin without pause; lead it through "
            'a loop\'s "continue" edge or a delay with a positive "for"'
        )
        report.add("cycle_without_breaker", message, node=cycle[0], nodes=cycle)


def _check_ends(
    nodes: Mapping[str, CheckedNode], edges: Edges, triggers: list[str], report: Report
) -> None:
    if len(triggers) != 1:
        message = f'a graph needs exactly one node of the type "trigger", not {len(triggers)}'
        second = triggers[1] if triggers else None
        report.add("trigger_count", message, node=second, count=len(triggers))
    if not any(node.type == "end" for node in nodes.values()):
        report.add("no_end", 'a graph needs a node of the type "end"')
    for edge in edges:
        if nodes[edge["to"]].type == "trigger":
            message = "no edge may lead to the trigger"
            report.add("trigger_has_incoming", message, node=edge["to"], edge=edge)
        if nodes[edge["from"]].type == "end":
            report.add("end_has_outgoing", "no edge may leave an end", node=edge["from"], edge=edge)


def _check_outcomes(node: CheckedNode, edges: Edges, report: Report) -> None:
    step = node.step
    if step is None or node.type == "end" or (node.config is None and step.outcomes_vary):
        return
    offered = step.outcomes(node.config or {})
    listed = ", ".join(offered)
    taken: set[str] = set()
    for edge in edges:
        outcome = edge.get("outcome", "next")
        if "outcome" not in edge and offered != ("next",):
            code, message = "outcome_label_required", f'the edge needs an "outcome": {listed}'
        elif outcome not in offered and not (outcome == ERROR and step.can_fail):
            hint = did_you_mean(outcome, offered) or f"; it has {listed}"
            code, message = "unknown_outcome", f"{node.id} has no outcome {shown(outcome)}{hint}"
        elif outcome in taken:
            code, message = "duplicate_outcome", f'another edge leaves {node.id} by "{outcome}"'
        else:
            taken.add(outcome)
            continue
        report.add(code, message, node=node.id, edge=edge, outcome=outcome)
    for outcome in offered:
        if outcome not in taken and outcome not in step.optional_outcomes:
            message = f'no edge leaves by the outcome "{outcome}"'
            report.add("missing_outcome", message, node=node.id, outcome=outcome)


def _is_breaker(node: CheckedNode, edge: Mapping[str, Any]) -> bool:
    if node.step is None:
        return False
    if node.config is None:
        return node.type in ("loop", "delay")  # it may be one once its config is mended
    return node.step.breaks_cycle(node.config, edge.get("outcome", "next"))
