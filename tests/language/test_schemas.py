import json

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry

from stepwell.workflows.language.graph import blank_graph
from stepwell.workflows.language.limits import Limits
from stepwell.workflows.language.schemas import (
    TEMPLATE_SCHEMA,
    graph_schema,
    shared_definitions,
    template_schema,
)
from stepwell.workflows.language.templates import Template, read_template
from stepwell.workflows.steps.catalogue import Catalogue

from .support import LIMITS, graph_of, refused


def accepts(schema, document):
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema, registry=Registry()).is_valid(document)


def template(graph=None, **definition):
    return {
        "schema": TEMPLATE_SCHEMA,
        "definition": {"key": "checkout", "name": "Checkout", **definition},
        "graph": blank_graph() if graph is None else graph,
    }


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (graph_of("loop", retry=[], ui=[], settings={"one_per_subject": "skip"}), True),
        (graph_of("loop", ui=[1]), False),
        (graph_of("loop", retry={"max_attempts": 11}), False),
        (graph_of("wait", escalations=[{"after": "P1D", "actions": [{"type": "notify"}]}]), True),
        (graph_of("wait", escalations=[{"after": 1, "actions": [{"type": "notify"}]}]), False),
    ],
)
def test_a_stock_validator_can_use_both_schemas_offline(graph, expected):
    assert accepts(graph_schema(LIMITS), graph) is expected
    assert accepts(template_schema(), template(graph)) is expected


def test_the_graph_schema_states_the_configured_limits():
    assert not accepts(graph_schema(Limits(max_nodes=2)), graph_of("loop"))


def test_changing_a_schema_does_not_change_the_next_one():
    shared_definitions()["duration"]["anyOf"].clear()

    assert len(graph_schema(LIMITS)["$defs"]["duration"]["anyOf"]) == 2


def test_the_catalogue_exports_json_with_schemas_that_stand_alone():
    exported = json.loads(json.dumps(Catalogue(LIMITS).export()))
    types = {entry["key"]: entry for entry in exported["types"]}

    assert [key for key, entry in types.items() if not entry["available"]] == ["transition"]
    assert types["loop"]["outcomes"] == ["continue", "exhausted"]
    assert accepts(types["delay"]["config_schema"], {"for": "P1D"})
    assert not any(accepts(entry["config_schema"], {"x": 1}) for entry in types.values())


def test_a_template_is_read_with_its_graph_unchanged():
    assert read_template(template(subject_type="order")) == Template(
        "checkout", "Checkout", "order", None, blank_graph()
    )


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (blank_graph(), "bare graph; wrap it"),
        ([], "a template is an object"),
        (template(key="Check out"), 'template.definition.key: "Check out" is not allowed'),
        (template(name="\x00"), "template.definition.name holds a NUL"),
        (template(graph="x"), "template.graph: must be an object"),
        ({"schema": TEMPLATE_SCHEMA}, '"definition" is required; template: "graph" is required'),
    ],
)
def test_a_bad_template_is_refused_by_its_place(document, reason):
    with refused("invalid_template", reason):
        read_template(document)
