"""Templates: a graph in the envelope that names its definition."""

from dataclasses import dataclass
from typing import Any

from .errors import StepwellError
from .graph import GRAPH_SCHEMA
from .jsondata import dotted, plain
from .schemas import TEMPLATE_SCHEMA, envelope_schema
from .shapes import Shape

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
        raise StepwellError(_CODE, f"a template is an object, not {type(document).__name__}")
    if "graph" not in document and (document.get("schema") == GRAPH_SCHEMA or "nodes" in document):
        raise StepwellError(
            _CODE,
            f'this is a bare graph; wrap it in a template: {{"schema": "{TEMPLATE_SCHEMA}", '
            '"definition": {"key": "...", "name": "..."}, "graph": {...}}',
        )
    graph = document.get("graph")
    hollow = {**document, "graph": {}} if isinstance(graph, dict) else document
    envelope = plain(hollow, "template", _CODE)
    if faults := _ENVELOPE.faults(envelope):
        messages = (f"{dotted(fault.place, 'template')}: {fault.message}" for fault in faults)
        raise StepwellError(_CODE, "; ".join(messages))
    definition = envelope["definition"]
    return Template(
        key=definition["key"],
        name=definition["name"],
        subject_type=definition.get("subject_type"),
        description=definition.get("description"),
        graph=graph or {},
    )
