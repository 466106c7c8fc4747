"""One JSON Schema for template files and bare graphs, with an application's step types in it."""

from collections.abc import Callable, Sequence

from ...language.graph import GRAPH_SCHEMA
from ...language.jsondata import clone
from ...language.limits import Limits
from ...language.schemas import DIALECT, Schema, envelope_schema, graph_schema, shared
from ...steps.catalogue import Catalogue
from ...steps.contract import Configured, StepType
from .bundle import OUTCOME_TYPES, Bundle
from .parts import editor_definitions


def editor_schema(
    catalogue: Catalogue,
    allows: Callable[[str], bool],
    limits: Limits,
    subject_types: Sequence[str],
    paths: Sequence[str],
) -> Schema:
    """`subject_types` and the field `paths` are offered, but not demanded."""
    types = [step for step in catalogue if allows(step.key)]
    actions = catalogue.allowed_actions(allows)
    graph = graph_schema(limits)
    parts = editor_definitions(paths)
    parts |= {name: graph["$defs"][name] for name in ("retry", "escalation")}
    bundle = Bundle(parts)
    defs = bundle.defs
    defs["graph"] = bundle.add("graph", {**graph, "$defs": {}})
    defs["template"] = bundle.add("template", envelope_schema({}))

    template = defs["template"]["properties"]
    template["graph"]["allOf"] = [shared("graph")]
    template["definition"]["properties"]["subject_type"]["examples"] = list(subject_types)
    node = defs["graph"]["properties"]["nodes"]["items"]
    _choose(node, types, [_node_rules(entry, bundle) for entry in types])
    action = defs["escalation"]["properties"]["actions"]["items"]
    _choose(action, actions, [bundle.add_config(each) for each in actions])
    outcomes = dict.fromkeys(name for entry in types for name in entry.all_outcomes)
    edge = defs["graph"]["properties"]["edges"]["items"]["properties"]
    edge["outcome"] |= {"type": OUTCOME_TYPES, "examples": list(outcomes | {"error": None})}

    link = {"$schema": {"type": "string", "description": "Where an editor finds this schema."}}
    marked = {"required": ["schema"], "properties": {"schema": {"const": GRAPH_SCHEMA}}}
    whole = {
        "$schema": DIALECT,
        "title": "Workflow template or graph",
        "type": "object",
        "properties": link,
        "if": {"anyOf": [marked, {"required": ["nodes"]}]},
        "then": {**defs["graph"], "properties": link | defs["graph"]["properties"]},
        "else": defs.pop("template"),
        "$defs": defs,
    }
    fresh: Schema = clone(whole)
    return fresh


def _choose(part: Schema, entries: Sequence[Configured], rules: Sequence[Schema]) -> None:
    """Let `type` be one of the entries' keys, and have it bring that entry's rules."""
    part["properties"]["type"] |= {
        "enum": [entry.key for entry in entries],
        "enumDescriptions": [_about(entry) for entry in entries],
    }
    part["allOf"] = [
        {"if": {"required": ["type"], "properties": {"type": {"const": entry.key}}}, "then": rule}
        for entry, rule in zip(entries, rules, strict=True)
    ] or [True]


def _about(entry: Configured) -> str:
    outcomes = ", ".join(entry.all_outcomes if isinstance(entry, StepType) else ())
    return f"{entry.description} {outcomes and f'Outcomes: {outcomes}.'}".strip()


def _node_rules(entry: StepType, bundle: Bundle) -> Schema:
    config = bundle.add_config(entry)
    rules: Schema = {"properties": {"config": {"description": _about(entry), **config}}}
    if not entry.takes_escalations:
        rules["properties"]["escalations"] = {"maxItems": 0, "doNotSuggest": True}
    if entry.shape.faults({}):
        rules["required"] = ["config"]
    return rules
