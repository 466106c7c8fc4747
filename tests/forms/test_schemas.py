import random
import re

import pytest

from stepwell import StepwellError
from stepwell.workflows.features.forms import inline
from stepwell.workflows.features.forms.patterns import matcher
from tests.approvals.office import reassign
from tests.forms.desk import asking

DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(20)}


def field(**rules):
    return {"properties": {"a": rules}}


def faults(schema, value):
    assert inline.inline_fault(schema) is None
    return [each.place for each in inline.InlineShape(schema).faults({"a": value})]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_config_is_checked_at_publishing(wf, harness):
    wf.form("claim", {})
    cases = [
        (asking(form="claim"), []),
        (asking(form="clam"), ["unknown_form"]),
        (asking(form="claim", schema={}), ["invalid_config"]),
        (asking(schema={"type": "array"}), ["invalid_form"]),
        (asking("@clerks"), ["roles_unavailable"]),
        (asking(values={"city": {"ref": "input.city"}}), ["unknown_input"]),
        (asking(edges=["ask expired done"]), ["unknown_outcome"]),
        (asking("ada", reassign("P2D", "bob"), expires_in="PT1H"), ["escalation_after_expiry"]),
    ]
    for graph, codes in cases:
        assert [each.code for each in wf.validate(graph).issues] == codes


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        ({"$ref": "other.json"}, "none of its own"),
        ({"$ref": "#"}, "none of its own"),
        ({"$ref": "#/default", "default": {"pattern": "(?=a)"}}, "none of its own"),
        ({"$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}}, "back to itself"),
        ({"$defs": DOUBLING | {"d20": {}}}, "1000 parts"),
        ({"description": "x" * 40_000}, "over the limit"),
        (field(description="x" * 1001), "1000 characters"),
        ({"patternProperties": {"a": {}}}, "only a registered form"),
        ({"properties": []}, "schema.properties"),
        ({"properties": {"a": 1}}, "schema.properties.a"),
        (field(pattern=1), "schema.properties.a.pattern"),
        (field(pattern="(?=a)"), "only (?:...)"),
        (field(pattern=r"(a)\1"), "backreferences"),
        (field(pattern="(a{100}){100}"), "2000 parts"),
        (field(pattern="a{99999999999}"), "begins no count"),
        (field(pattern="(a"), "unclosed"),
        (field(maxlength=3), 'did you mean "maxLength"'),
        ({"kg": {"type": "number"}}, 'fields stand under "properties"'),
        (field(type="object", city={"enum": ["Oslo"]}), 'fields stand under "properties"'),
    ],
)
def test_an_inline_schema_is_refused_with_the_reason(schema, why):
    assert why in inline.inline_fault(schema)


def test_an_editors_own_keys_are_not_taken_for_fields():
    hints = {"type": "slider"}
    assert inline.inline_fault({"x-ui": hints}) is None
    assert inline.inline_fault(field(type="number", widget=hints) | {"layout": hints}) is None


def test_references_and_patterns_work_and_nothing_backtracks():
    schema = field(**{"$ref": "#/$defs/code"}) | {"$defs": {"code": {"pattern": r"^(\w+)+$"}}}
    assert faults(schema, "a" * 5000) == []
    for text in ("a" * 5000 + "!", "a\n", "é"):
        assert faults(schema, text) == [("a",)]


@pytest.mark.parametrize(
    ("pattern", "fitting", "unfitting"),
    [
        (r"^\<b\>$", "<b>", "b"),
        (r"^[^\<\>]+$", "b", "<b"),
        ("^[a-z&&!]+$", "a&!", "1"),
        ("^[a-c~~b]+$", "b~", "d"),
        ("^[+--]$", ",", "a"),
        (r"a\b", "aé", "ab"),
        (r"a\B", "ab", "aé"),
    ],
)
def test_a_pattern_means_what_it_does_in_json_schema(pattern, fitting, unfitting):
    assert (matcher(pattern)(fitting), matcher(pattern)(unfitting)) == (True, False)


def test_a_list_that_must_be_empty_is_not_told_to_be_an_object():
    (fault,) = inline.InlineShape(field(type="array", maxItems=0)).faults({"a": [1]})
    assert "too many items" in fault.message


def test_each_faulty_field_gets_its_own_message():
    inner = {"required": ["b", "c"], "additionalProperties": False}
    inner["properties"] = {"d": {"enum": [1, "x"]}}
    schema = field(anyOf=[{"type": "null"}, inner]) | {"additionalProperties": {"type": "string"}}
    with pytest.raises(StepwellError) as caught:
        inline.InlineShape(schema).require({"a": {"d": True, "e": 1}, "z": 1}, "data", "code")
    assert caught.value.details == {
        "a.b": "data.a.b is required",
        "a.c": "data.a.c is required",
        "a.d": 'data.a.d: must be one of 1, "x", not true',
        "a.e": 'data.a.e: unknown key "e"',
        "z": "data.z: must be text, not 1",
    }


def test_patterns_mean_what_they_do_in_python():
    chance = random.Random(1)
    atoms = ["a", ".", r"\d", r"\W", r"[\w-]", r"[^\d.]", "(a|1)", "(?:b1)", r"\."]
    counts = ["", "", "*", "+", "?", "{2}", "{0,2}"]
    for _ in range(200):
        pattern = "^" + "".join(chance.choice(atoms) + chance.choice(counts) for _ in range(3))
        text = "".join(chance.choices("ab1.-é٣", k=4))
        assert matcher(pattern)(text) == bool(re.search(pattern, text, re.ASCII)), (pattern, text)


def test_data_that_costs_too_much_to_check_is_refused(monkeypatch):
    with pytest.raises(StepwellError, match="form_data_too_costly.*10000 characters"):
        faults(field(**{"not": {"pattern": "a"}}), "a" * 10_001)
    monkeypatch.setattr(inline, "MAX_SECONDS", 0.02)
    with pytest.raises(StepwellError, match="form_data_too_costly.*takes over"):
        faults(field(items={"allOf": [{"minimum": 0}] * 100}), [1] * 30_000)
