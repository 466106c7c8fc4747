import json
import random

import pytest
from jsonschema import Draft202012Validator

from stepwell.workflows.authoring.editor.words import HOVER
from stepwell.workflows.language.jsondata import clone
from tests.support.graphs import chain, node, publish

from . import samples
from .test_config_models import Charge

REF = {"ref": "now"}
OWN = {
    "$id": "urn:shop:pack",
    "type": "object",
    "required": ["size"],
    "additionalProperties": False,
    "properties": {
        "size": {"$ref": "#/$defs/duration"},
        "box": {"type": "object", "properties": {"kg": {"$anchor": "kg", "type": "integer"}}},
        "net": {"$ref": "#/properties/box/properties/kg"},
        "tare": {"$ref": "#kg"},
        "inner": {"$ref": "#"},
        "who": {"$ref": "#/$defs/parties"},
        "when": {"$ref": "#/$defs/condition"},
    },
    "$defs": {"duration": {"enum": ["small", "large"]}},
}


@pytest.fixture
def editor(wf):
    wf.step("shop.pack", config=OWN)(lambda ctx: None)
    wf.step("shop.charge", config=Charge)(lambda ctx: None)
    return Draft202012Validator(wf.schema.editor())


def test_the_schema_is_sound_and_refers_only_to_its_own_definitions(wf, editor):
    Draft202012Validator.check_schema(editor.schema)
    text = json.dumps(editor.schema)
    named = {part.partition('"')[0] for part in text.split('"$ref": "')[1:]}

    assert named == {f"#/$defs/{name}" for name in editor.schema["$defs"]}
    entries = [*wf.runtime.catalogue, *wf.runtime.catalogue.actions.values()]
    parts = [*HOVER.values(), *(entry.config_help for entry in entries)]
    assert [word for part in parts for word in part.values() if json.dumps(word) not in text] == []


@pytest.mark.parametrize("name", [*samples.CANONICAL, "recipes/template.json"])
def test_every_sample_is_accepted_as_a_template_and_as_a_bare_graph(editor, name):
    template, link = samples.read(name), {"$schema": "./stepwell.schema.json"}

    editor.validate(link | template)
    editor.validate(link | template["graph"])


@pytest.mark.parametrize(
    ("type", "config", "valid"),
    [
        ("shop.pack", {"size": "small", "net": 1, "tare": REF, "box": []}, True),
        ("shop.pack", {"size": REF, "inner": {"size": "large", "box": {"kg": REF}}}, True),
        (
            "shop.pack",
            {"size": "small", "who": [REF, {"kind": "user", "id": REF}], "when": REF},
            True,
        ),
        ("shop.pack", {}, False),
        ("shop.pack", {"size": "PT1H"}, False),
        ("shop.pack", {"size": "small", "net": "1"}, False),
        ("shop.pack", {"size": "small", "tare": "1"}, False),
        ("shop.pack", {"size": "small", "inner": {}}, False),
        ("shop.pack", {"size": "small", "who": [{"kind": "robot"}]}, False),
        ("shop.pack", {"size": REF | {"and": 1}}, False),
        ("shop.charge", {"amount": REF, "methods": [{"kind": "card", "last_four": REF}]}, True),
        ("shop.charge", {"amount": 1, "methods": [{"kind": "card", "cvc": 1}]}, False),
        ("shop.unknown", {}, False),
        ("delay", {"for": "PT1H"}, True),
        ("delay", {"until": "2030-01-01T09:00"}, True),
        ("delay", {"for": "an hour"}, False),
        ("delay", {"for": REF}, False),
        ("condition", {"when": {"not": {"field": "now", "op": "after", "value": REF}}}, True),
        ("condition", {"when": {"not": {"field": "now", "op": "later"}}}, False),
        ("condition", {"when": {"any": [{"field": "now"}]}}, False),
    ],
)
def test_the_schema_and_validation_agree_on_a_config(wf, editor, type, config, valid):
    graph = chain(node("step", type, config))
    if not config:
        del graph["nodes"][1]["config"]

    assert (editor.is_valid(graph), wf.validate(graph).valid) == (valid, valid)


def test_escalations_go_only_where_they_may_and_with_their_own_keys(editor):
    def fits(type, config, action):
        level = {"after": "P1D", "actions": [action]}
        return editor.is_valid(chain(node("step", type, config, escalations=[level])))

    start = {"type": "start_workflow", "definition": "other"}
    assert fits("wait", {"event": "go"}, start)
    assert not fits("wait", {"event": "go"}, {"type": "start_workflow"})
    assert not fits("delay", {"for": "P1D"}, start)


def test_an_outcome_may_be_an_unquoted_yaml_word(editor):
    case = {"outcome": True, "when": {"field": "now", "op": "empty"}}
    graph = chain(node("step", "branch", {"cases": [case], "default": False}))
    graph["edges"][1]["outcome"] = True

    editor.validate(graph)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_the_schema_accepts_every_changed_graph_that_validation_accepts(wf, editor):
    publish(wf, "helper", chain())
    wf.endpoints.create("main", "https://example.com/hook")
    chance, accepted = random.Random(1), 0
    graphs = [samples.everything(trigger).graph() for trigger in samples.TRIGGERS]
    for _ in range(250):
        graph = clone(chance.choice(graphs))
        holder, key = chance.choice(list(places(chance.choice(graph["nodes"]).get("config", [0]))))
        holder[key] = chance.choice([[], {}, None, 1, "x", "P1D", "subject.due", REF])
        if wf.validate(graph, "document").valid:
            editor.validate(graph)
            accepted += 1

    assert accepted > 15


def test_an_owners_schema_has_only_the_types_that_it_may_use(wf):
    wf.allow_step(lambda type, owner: type == "delay")
    narrow = Draft202012Validator(wf.schema.editor("acme"))

    assert wf.for_owner("acme").schema.editor() == narrow.schema
    assert narrow.is_valid(chain(node("step", "delay", {"for": "P1D"})))
    assert not narrow.is_valid(chain(node("step", "shop.pay_back")))
    assert "shop.pay_back" not in json.dumps(narrow.schema)
    Draft202012Validator.check_schema(narrow.schema)
