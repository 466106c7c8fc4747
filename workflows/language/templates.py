"""Templates: a graph in the envelope that names its definition."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .errors import StepwellError
from .graph import GRAPH_SCHEMA
from .jsondata import NotPlain, Place, converted, dotted
from .schemas import TEMPLATE_SCHEMA, envelope_schema
from .shapes import Shape

MAX_TEXTS = {"name": 255, "description": 10_000}

_CODE = "invalid_template"
_ENVELOPE = Shape(envelope_schema({"type": "object"}))


@dataclass(frozen=True, slots=True)
class Template:
    key: str
    name: str
    subject_type: str | None
    description: str | None
    graph: dict[str, Any]


def read_template(document: object) -> Template:
    """Check the envelope, and leave the graph to validation. Raises `invalid_template`."""
    if not isinstance(document, dict):
        found = "empty" if document is None else type(document).__name__
        hint = "; call its .template()" if callable(getattr(document, "template", None)) else ""
        raise _refusal({f"a template is an object, not {found}{hint}": ()})
    if is_bare_graph(document):
        message = (
            f'this is a bare graph; wrap it in a template: {{"schema": "{TEMPLATE_SCHEMA}", '
            '"definition": {"key": "...", "name": "..."}, "graph": {...}}'
        )
        raise _refusal({message: ()})
    graph = document.get("graph")
    try:
        envelope = converted({**document, "graph": {}} if isinstance(graph, dict) else document)
    except NotPlain as fault:
        raise _refusal({f"{dotted(fault.place, 'template')} {fault.reason}": fault.place}) from None
    if faults := _ENVELOPE.faults(envelope):
        raise _refusal(
            {f"{dotted(each.place, 'template')}: {each.message}": each.place for each in faults}
        )
    definition = envelope["definition"]
    if long := long_texts(definition):
        raise _refusal({f"template.definition.{long[key]}": ("definition", key) for key in long})
    return Template(
        key=definition["key"],
        name=definition["name"],
        subject_type=definition.get("subject_type"),
        description=definition.get("description"),
        graph=graph or {},
    )


def long_texts(definition: dict[str, Any]) -> dict[str, str]:
    """A message for each text that is too long for the lists that repeat it."""
    return {
        key: f"{key} has {size} characters; the limit is {most}"
        for key, most in MAX_TEXTS.items()
        if (size := len(definition.get(key) or "")) > most
    }


def is_bare_graph(document: object) -> bool:
    return (
        isinstance(document, dict)
        and "graph" not in document
        and (document.get("schema") == GRAPH_SCHEMA or "nodes" in document)
    )


def outcomes_as_text(document: Any) -> Any:
    """Mend, in place, the outcomes `true` and `false` that YAML has read as booleans."""
    graph = document.get("graph", document) if isinstance(document, dict) else None
    named = [(edge, "outcome") for edge in _objects(graph, "edges")]
    for node in _objects(graph, "nodes"):
        if node.get("type") == "branch" and isinstance(config := node.get("config"), dict):
            named += [
                (config, "default"),
                *((case, "outcome") for case in _objects(config, "cases")),
            ]
    for holder, key in named:
        if isinstance(holder.get(key), bool):
            holder[key] = "true" if holder[key] else "false"
    return document


def child_starters(graph: Any) -> Iterator[tuple[dict[str, Any], Place, dict[str, Any]]]:
    """Each config or action that starts a definition, after its node and its place in that node.

    The graph may be malformed.
    """
    for node in _objects(graph, "nodes"):
        for place, kind, config in configs_of(node):
            for within, child in _children(kind, config):
                if isinstance(child, dict) and isinstance(child.get("definition"), str):
                    yield node, (*place, *within), child


def _children(kind: Any, config: dict[str, Any]) -> list[tuple[Place, Any]]:
    if kind == "stepwell.parallel" and isinstance(branches := config.get("branches"), dict):
        return [(("branches", name), branch) for name, branch in branches.items()]
    return [((), config)] if kind in ("start_workflow", "stepwell.map") else []


def configs_of(node: dict[str, Any]) -> Iterator[tuple[Place, Any, dict[str, Any]]]:
    """A node's config and its escalations' actions, each after its place and its type."""
    if isinstance(node.get("config"), dict):
        yield ("config",), node.get("type"), node["config"]
    for level, escalation in _indexed(node, "escalations"):
        for index, action in _indexed(escalation, "actions"):
            yield ("escalations", level, "actions", index), action.get("type"), action


def _objects(holder: Any, key: str) -> list[dict[str, Any]]:
    return [item for _, item in _indexed(holder, key)]


def _indexed(holder: Any, key: str) -> list[tuple[int, dict[str, Any]]]:
    items = holder.get(key) if isinstance(holder, dict) else None
    listed = enumerate(items) if isinstance(items, list) else ()
    return [(index, item) for index, item in listed if isinstance(item, dict)]


def _refusal(places: dict[str, Place]) -> StepwellError:
    faults = [{"message": message, "place": place} for message, place in places.items()]
    return StepwellError(_CODE, "; ".join(places), {"faults": faults})
