"""The format's JSON Schemas (draft 2020-12). Every call gives a fresh copy."""

from collections.abc import Mapping
from typing import Any

from .controls import MAX_LIMIT, MAX_PRIORITY
from .durations import MAX_AMOUNT, UNITS
from .graph import GRAPH_SCHEMA
from .jsondata import clone
from .limits import Limits
from .names import DEFINITION_KEY, NAME

TEMPLATE_SCHEMA = "roundly.workflows.template/v1"
DIALECT = "https://json-schema.org/draft/2020-12/schema"

Schema = dict[str, Any]


def shared(name: str) -> Schema:
    """A reference to one of the shared definitions."""
    return {"$ref": f"#/$defs/{name}"}


def text(max_length: int, min_length: int = 1) -> Schema:
    return {"type": "string", "minLength": min_length, "maxLength": max_length}


def integer(minimum: int, maximum: int | None = None) -> Schema:
    bound = {} if maximum is None else {"maximum": maximum}
    return {"type": "integer", "minimum": minimum, **bound}


def array(items: Schema, min_items: int = 0, max_items: int | None = None) -> Schema:
    lower = {"minItems": min_items} if min_items else {}
    upper = {} if max_items is None else {"maxItems": max_items}
    return {"type": "array", "items": items, **lower, **upper}


def any_object() -> Schema:
    """An object, or the `[]` that PHP writes for an empty one."""
    return {"type": ["object", "array"], "maxItems": 0}


def closed(properties: Mapping[str, Schema], *required: str) -> Schema:
    """An object with these keys and no others."""
    kind = {"type": "object", "required": list(required)} if required else any_object()
    return {**kind, "properties": dict(properties), "additionalProperties": False}


def of_type(*types: str) -> Schema:
    return {"type": types[0] if len(types) == 1 else list(types)}


def map_of(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def record(always: Mapping[str, Schema], sometimes: Mapping[str, Schema] | None = None) -> Schema:
    """An object that a step gives, with these keys and no others."""
    return {
        "type": "object",
        "properties": {**always, **(sometimes or {})},
        "required": list(always),
        "additionalProperties": False,
    }


def shared_definitions() -> dict[str, Schema]:
    """The `$defs` that any step type's config schema may refer to."""
    party: dict[str, Schema] = {
        "kind": {"enum": ["user", "field", "role", "triggered_by"]},
        "id": {"type": ["integer", "string"], "x-workflows-owner-specific": True},
        "field": shared("field"),
        "role": text(100),
    }
    counted = {
        "amount": integer(-MAX_AMOUNT, MAX_AMOUNT),
        "unit": {"enum": list(UNITS)},
        "calendar": text(100),
    }
    return {
        "value": {"description": 'Any JSON. {"ref": path} and {"relative": duration} resolve.'},
        "field": {"type": "string", "format": "field-path", "maxLength": 200},
        "party": closed(party, "kind"),
        "parties": array(shared("party"), 1, 50),
        "duration": {
            "anyOf": [{"type": "string", "format": "duration"}, closed(counted, "amount", "unit")],
            "description": 'text such as "PT4H", or {"amount": 2, "unit": "business_days"}',
        },
        "condition": {
            "type": "object",
            "description": "A clause of field, op and value, or conditions under all, any or not.",
        },
    }


def standalone(schema: Mapping[str, Any]) -> Schema:
    """A config schema together with the shared definitions."""
    own: Schema = clone(dict(schema))
    return {**own, "$defs": {**shared_definitions(), **own.get("$defs", {})}}


def retry_schema(limits: Limits) -> Schema:
    return closed(
        {"max_attempts": integer(1, limits.max_attempts_cap), "backoff": array(integer(0))}
    )


def _short_or_long(main: str, properties: Mapping[str, Schema], description: str) -> Schema:
    """An object, or the value of its main key alone."""
    short = properties[main]
    either = {"type": [short["type"], "object"], "description": description}
    return short | closed(properties, main) | either


def control_schemas() -> dict[str, Schema]:
    """The flow control that a graph's settings and a step type both take."""
    limit = {"limit": integer(1, MAX_LIMIT), "key": text(200), "across_owners": {"type": "boolean"}}
    rate = limit | {"per": {"type": "string", "default": "PT1S"}}
    return {
        "concurrency": _short_or_long("limit", limit, "How many may be under way at once."),
        "rate": _short_or_long("limit", rate, "How many may begin in any window of that length."),
        "priority": integer(0, MAX_PRIORITY) | {"description": "Higher runs first in a backlog."},
    }


def settings_schema(limits: Limits) -> Schema:
    debounce = {"period": {"type": "string"}, "key": text(200), "max_wait": {"type": "string"}}
    return closed(
        {
            "actor": {"enum": ["system", "on_behalf_of"], "default": "system"},
            "timezone": {"type": "string", "description": "An IANA name or alias."},
            "calendar": {"type": "string", "description": "The calendar of business durations."},
            "limits": closed({"max_steps": integer(2, limits.max_steps)}),
            "retry": shared("retry"),
            "one_per_subject": {
                "enum": ["skip", "queue", "replace"],
                "description": "What a start does while its subject has an active instance.",
            },
            **control_schemas(),
            "deadline": shared("duration"),
            "debounce": _short_or_long("period", debounce, "One instance for a burst of events."),
        }
    )


def escalation_schema(action_type: Schema) -> Schema:
    action = {"type": "object", "required": ["type"], "properties": {"type": action_type}}
    return closed({"after": shared("duration"), "actions": array(action, 1, 5)}, "after", "actions")


def graph_schema(limits: Limits) -> Schema:
    node = {
        "id": {"type": "string", "pattern": NAME},
        "type": {"type": "string", "description": "The key of a step type in the catalogue."},
        "config": {**any_object(), "description": "Its schema is the step type's."},
        "retry": shared("retry"),
        "escalations": array(shared("escalation"), 0, limits.max_escalation_levels),
        "ui": {**any_object(), "description": "An editor's own data, stored and never read."},
    }
    edge = {
        "from": {"type": "string"},
        "to": {"type": "string"},
        "outcome": {"type": "string", "description": "Optional where next is the only one."},
    }
    document = {
        "schema": {"const": GRAPH_SCHEMA},
        "settings": settings_schema(limits),
        "nodes": array(closed(node, "id", "type"), 0, limits.max_nodes),
        "edges": array(closed(edge, "from", "to"), 0, limits.max_edges),
    }
    return {
        "$schema": DIALECT,
        "$id": "urn:stepwell:graph:v1",
        "title": "Workflow graph",
        **closed(document, "schema", "nodes", "edges"),
        "$defs": {
            **shared_definitions(),
            "retry": retry_schema(limits),
            "escalation": escalation_schema({"enum": ["notify", "reassign", "start_workflow"]}),
        },
    }


def envelope_schema(graph: Schema) -> Schema:
    definition = {
        "key": {"type": "string", "pattern": DEFINITION_KEY},
        "name": {"type": "string"},
        "subject_type": {"type": ["string", "null"]},
        "description": {"type": ["string", "null"]},
    }
    return {
        "type": "object",
        "required": ["schema", "definition", "graph"],
        "properties": {
            "schema": {"const": TEMPLATE_SCHEMA},
            "definition": {"type": "object", "required": ["key", "name"], "properties": definition},
            "graph": graph,
            "review": {"type": "array"},
            "exported_at": {"type": "string", "format": "date-time"},
            "source": {**any_object(), "properties": {"checksum": {"type": "string"}}},
        },
    }


def template_schema(limits: Limits | None = None) -> Schema:
    """The schema of a definition file. It embeds the graph's, so it needs no other document."""
    return {
        "$schema": DIALECT,
        "$id": "urn:stepwell:template:v1",
        "title": "Workflow template",
        **envelope_schema(graph_schema(limits or Limits())),
    }
