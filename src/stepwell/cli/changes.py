"""A diff of two graphs, for people."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import output

if TYPE_CHECKING:
    from stepwell.workflows.authoring.definitions.diff import Diff

_COLOURS = {"+": "green", "-": "red", "~": "yellow"}


def print_diff(diff: "Diff", before: str | None, after: str | None) -> None:
    """`before` and `after` name the sides that are files."""
    sides = ((diff.from_, before), (diff.to, after))
    old, new = (f"version {number}" if number else file for number, file in sides)
    if diff.identical:
        output.say(f"No difference between {old} and {new}.")
        return
    output.say(f"From {old} to {new}:")
    for line in list(_lines(diff)) or ["~ only the order or spelling, or keys that are not read"]:
        output.say((f"  {line}", _COLOURS[line[0]]))


def _lines(diff: "Diff") -> Iterator[str]:
    if diff.settings:
        yield f"~ settings: {', '.join(diff.settings)}"
    if diff.trigger:
        yield f"~ trigger: {', '.join(diff.trigger)}"
    yield from (f"+ node {node}" for node in diff.nodes.added)
    yield from (f"- node {node}" for node in diff.nodes.removed)
    for each in diff.nodes.changed:
        parts = ["type"] * each.type_changed + each.config_changes
        parts += ["retry"] * each.retry_changed + ["escalations"] * each.escalations_changed
        yield f"~ node {each.node}: {', '.join(parts)}"
    yield from (f"~ node {node}: ui" for node in diff.nodes.moved)
    for sign, edges in (("+", diff.edges.added), ("-", diff.edges.removed)):
        yield from (f"{sign} edge {edge.from_} -> {edge.to} ({edge.outcome})" for edge in edges)
    for edge in diff.edges.relabelled:
        yield f"~ edge {edge.from_} -> {edge.to} ({edge.before} is now {edge.after})"
