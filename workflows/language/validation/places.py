"""Where in a template or a bare graph an issue is."""

from collections.abc import Mapping
from typing import Any

from ..jsondata import Place
from .report import Issue

_IN_ENVELOPE = {
    "definition_deleted": "key",
    "definition_key_taken": "key",
    "subject_owner_unresolvable": "subject_type",
    "subject_type_mismatch": "subject_type",
    "unknown_subject_type": "subject_type",
}
_FROM_GRAPH = ("dangling_edge", "duplicate_node", "invalid_node_id", "invalid_structure")


def line_of(issue: Issue, document: Any, lines: Mapping[Place, int]) -> int:
    """The line of the issue's place or, where that is missing, of the nearest part around it."""

    def written(place: Place) -> Place:
        while place and place not in lines:
            place = place[:-1]
        return place

    return lines.get(max(map(written, _places(issue, document)), key=len), 1)


def written_at(issue: Issue, document: Any, texts: Mapping[Place, str]) -> str | None:
    """The text at the issue's very place, if `texts` has one."""
    return next((texts[place] for place in _places(issue, document) if place in texts), None)


def steps_of(pointer: str | None, value: Any) -> Place:
    """A JSON pointer as a place in `value`, where digits index lists and are keys elsewhere."""
    place: list[str | int] = []
    for part in (pointer or "").split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            place.append(int(key))
            value = value[int(key)]
        else:
            place.append(key)
            value = value.get(key) if isinstance(value, dict) else None
    return tuple(place)


def _places(issue: Issue, document: Any) -> list[Place]:
    if issue.code == "invalid_template" or not isinstance(document, dict):
        return [steps_of(issue.path, document)]
    if issue.code in _IN_ENVELOPE:
        return [("definition", _IN_ENVELOPE[issue.code])]
    if "graph" not in document:
        return _places_in(issue, document)
    return [("graph", *place) for place in _places_in(issue, document["graph"])]


def _places_in(issue: Issue, graph: dict[str, Any]) -> list[Place]:
    place = steps_of(issue.path, graph)
    if issue.code in _FROM_GRAPH and place[:1] in (("nodes",), ("edges",)):
        return [place]
    if issue.edge:
        edges, wanted = graph["edges"], tuple(issue.edge.values())
        last = next(
            index
            for index in reversed(range(len(edges)))
            if (edges[index]["from"], edges[index]["to"], edges[index].get("outcome")) == wanted
        )
        return [("edges", last, "outcome")]  # of equal edges, the last is the repeat
    if issue.node in (None, "*"):
        return [("nodes",) if issue.code in ("no_end", "trigger_count") else place]
    index, node = next(
        (n, each) for n, each in enumerate(graph["nodes"]) if each["id"] == issue.node
    )
    if issue.path is None:
        return [("nodes", index, "type") if "type" in issue.params else ("nodes", index)]
    # A path starts at the config, or else at the node, as /retry does.
    in_config = ("config", *steps_of(issue.path, node.get("config")))
    return [("nodes", index, *steps) for steps in (steps_of(issue.path, node), in_config)]
