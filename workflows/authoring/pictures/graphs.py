"""The picture of a graph."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from ...language.graph import config_of
from ...steps.catalogue import Catalogue
from . import summaries
from .picture import Arrow, Box, Kind, Picture, box_id, note_id

_WIDTH = 40
_MOST_LINES = 8


def picture_of(catalogue: Catalogue, graph: Mapping[str, Any], title: str) -> Picture:
    """`graph` has a sound structure, and may be a draft with any other fault."""
    picture = Picture(visible(title))
    for edge in graph.get("edges", ()):
        outcome = edge.get("outcome", "next")
        label = None if outcome == "next" else visible(outcome)
        picture.arrows.append(Arrow(box_id(edge["from"]), box_id(edge["to"]), label))
    for node in graph["nodes"]:
        name, config = node["id"], config_of(node)
        fails = node["type"] == "end" and config.get("status") == "failed"
        step = catalogue.get(node["type"])
        kind: Kind = "failure" if fails else step.symbol if step else "action"
        lines = fitted(summaries.of_node(catalogue, node["type"], config))
        picture.boxes[box_id(name)] = Box(name, kind, lines)
        if levels := node.get("escalations"):
            told = (
                summaries.of_escalation(catalogue, level, not n) for n, level in enumerate(levels)
            )
            picture.boxes[note_id(name)] = Box("escalation", "note", fitted(told), dashed=True)
            picture.arrows.append(Arrow(box_id(name), note_id(name), None, dashed=True))
    return picture


def fitted(lines: Iterable[str]) -> list[str]:
    """Wrapped, and cut short, to the size of a box."""
    wrapped = [
        part
        for line in lines
        for part in textwrap.wrap(
            visible(line), _WIDTH, max_lines=3, placeholder=" …", break_on_hyphens=False
        )
    ]
    return wrapped if len(wrapped) <= _MOST_LINES else [*wrapped[: _MOST_LINES - 1], "…"]


def visible(text: str) -> str:
    """On one line, with what cannot be seen spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:200])
