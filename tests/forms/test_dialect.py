"""Registered forms, inline forms and step configs read a schema as draft 2020-12 says."""

from decimal import Decimal

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from stepwell import StepwellError
from stepwell.workflows.features.forms.inline import InlineShape, inline_fault
from stepwell.workflows.features.lifecycles.form_schema import FormShape, schema_fault
from stepwell.workflows.language.jsondata import parse
from stepwell.workflows.language.shapes import Shape
from tests.language.support import quick, refused
from tests.support.graphs import chain, publish

SHAPES = (FormShape, InlineShape, Shape)


def holding(part):
    return {"properties": {"x": part}}


def verdicts(part, value, shapes=SHAPES):
    return {not shape(holding(part)).faults({"x": value}) for shape in shapes}


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        (r"^\d{2}$", ["12"], ["\u0661\u0662", "12\n"]),
        (r"^a$|^b$", ["a", "b"], ["a\n", "b\n"]),
        (r"^(a$)", ["a"], ["a\n"]),
        (r"^\w+$", ["a_1"], ["é"]),
        (r"a\b", ["aé"], ["ab"]),
        (r"^.$", ["\x85", "😀"], ["\r", "\n", "\u2028"]),
        (r"^\s$", ["\ufeff", "\xa0", "\v"], ["\x85", "\x1c"]),
        (r"^[^\S]$", ["\ufeff"], ["\x85"]),
        (r"^\p{L}+$", ["žluť"], ["1"]),
        (r"^\cJ\u{1F600}\uD83D\uDE00$", ["\n😀😀"], ["cJ"]),
        (r"^[^]$", ["\n"], [""]),
        (r"^[--/][[\b]$", [".[", "-\b"], ["0["]),
        (r"^[\w-.]+\@\d\-]$", ["a-.@1-]"], ["a@\u0661-]", ",@1-]"]),
    ],
)
def test_a_pattern_means_what_it_does_in_javascript(pattern, matching, others):
    part = {"pattern": pattern}
    assert (schema_fault(holding(part)), inline_fault(holding(part))) == (None, None)
    for text in matching + others:
        assert verdicts(part, text) == {text in matching}, text


@pytest.mark.parametrize("pattern", [r"\Aa", "a{,3}", "a++", "(?P<x>a)", r"\pL"])
def test_a_form_may_not_have_another_dialects_pattern(pattern):
    assert inline_fault(holding({"pattern": pattern}))
    assert "as in JavaScript" in schema_fault(holding({"pattern": pattern}))


def test_a_form_that_is_open_with_such_a_pattern_can_still_be_submitted():
    assert verdicts({"pattern": r"\Aa+\Z"}, "aa", [FormShape]) == {True}
    assert verdicts({"pattern": r"\A\pL+\z"}, "aé", [InlineShape]) == {True}


@pytest.mark.parametrize("closing", ["additionalProperties", "unevaluatedProperties"])
def test_the_names_of_properties_are_matched_alike(closing):
    part = {"patternProperties": {r"^\d$": {"type": "integer"}}, closing: False}
    values = [{"1": 1}, {"1": "a"}, {"\u0661": 1}, {"1\n": 1}]
    found = [verdicts(part, value, [FormShape, Shape]) for value in values]
    assert found == [{True}, {False}, {False}, {False}]


def test_a_property_is_evaluated_by_the_parts_that_apply_to_its_object():
    schema = {
        "$defs": {"a": {"properties": {"a": True}}},
        "$ref": "#/$defs/a",
        "anyOf": [{"properties": {"b": {"const": 1}}}, True],
        "if": {"required": ["a"]},
        "then": {"patternProperties": {"^c$": True}},
        "unevaluatedProperties": False,
    }
    shape = FormShape(schema)
    assert shape.faults({"a": 0, "b": 1, "c": 0}) == []
    assert [fault.place for fault in shape.faults({"b": 2, "c": 0})] == [("b",), ("c",)]


@pytest.mark.parametrize(
    ("part", "fitting", "others"),
    [
        ({"type": "integer"}, [1.0, -0.0, 1e30], [1.5, True, "1"]),
        ({"multipleOf": 0.01}, [19.99, 1e308], [0.075]),
        ({"maximum": 1e23}, [10**23], [10**23 + 1]),
        ({"exclusiveMinimum": 10**23 - 1}, [1e23], [10**23 - 1]),
        ({"minLength": 2, "maxLength": 2.0}, ["😀😀", "e\u0301"], ["😀"]),
        ({"enum": [1, [0], 1e23]}, [1.0, [0.0], 10**23], [True, [False], "1"]),
        ({"const": {"a": False}}, [{"a": False}], [{"a": 0}]),
        ({"uniqueItems": True}, [[1, True, "1"]], [[1, 1.0], [[1e23], [10**23]]]),
        ({"format": "date-time"}, ["2030-01-31t09:00:00z"], ["2030-01-31"]),
    ],
)
def test_numbers_lengths_and_equality_are_the_standards(part, fitting, others):
    assert [verdicts(part, value) for value in fitting] == [{True}] * len(fitting)
    assert [verdicts(part, value) for value in others] == [{False}] * len(others)


_CHARACTERS = "ab1_-. \n\r\x85\u2028\ufeff\u0661é😀&~"
_SETS = [r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\p{L}", r"\-", r"\.", r"\n"]
_MEMBERS = st.lists(st.sampled_from([*_CHARACTERS, *_SETS, "a-z", "[", "^", "$"]), max_size=4)
_ATOMS = st.sampled_from([*_CHARACTERS, *_SETS]) | _MEMBERS.map(lambda each: f"[{''.join(each)}]")
_PATTERNS = st.recursive(
    st.builds("{}{}".format, _ATOMS, st.sampled_from(["", "", "*", "+?", "{2}"]))
    | st.sampled_from(["^", "$", r"\b", r"\B"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}{}", "({}|{})", "^{}{}$"]), inner, inner
    ),
    max_leaves=4,
)


@quick(200)
@given(_PATTERNS, st.lists(st.text(_CHARACTERS, max_size=3), min_size=5, max_size=5))
def test_registered_and_inline_forms_agree_on_any_pattern(pattern, texts):
    assume(schema_fault(holding({"pattern": pattern})) is None)
    for text in texts:
        assert len(verdicts({"pattern": pattern}, text)) == 1


@quick(150)
@given(st.integers(-(10**9), 10**9), st.integers(1, 50), st.integers(0, 5))
def test_a_number_is_judged_as_it_was_written(units, step, places):
    value, each = (parse(f"{number}e-{places}", "a number") for number in (units, step))
    assert verdicts({"multipleOf": each}, value) == {units % step == 0}
    assert verdicts({"type": "integer"}, value) == {units % 10**places == 0}
    assert verdicts({"minimum": each}, value) == {units >= step}


def test_a_start_and_a_submission_take_the_same_data(wf, desk):
    schema = {
        "properties": {
            "n": {"type": "integer"},
            "code": {"pattern": r"^\d{2}$"},
            "total": {"type": "number", "multipleOf": 0.01, "maximum": 19.9},
            "note": {"type": "string"},
        }
    }
    wf.form("order", schema)
    publish(wf, "flow", chain(trigger={"trigger": "manual", "form": "order"}))
    forms = [desk.ask(form="order"), desk.ask(schema=schema)]
    good = {"n": 1.0, "code": "12", "total": Decimal("19.90"), "note": Decimal("1.50")}
    stored = good | {"total": "19.90", "note": "1.50"}

    for bad in ({"code": "\u0661\u0662"}, {"total": Decimal("19.91")}, {"total": "19.90"}):
        with refused("invalid_trigger_input", *bad):
            wf.start("flow", input=bad)
        for form in forms:
            with pytest.raises(StepwellError, match="invalid_form_data"):
                desk.submit(form, data=bad)
    assert wf.instances.get(wf.start("flow", input=good).id).input == stored
    assert [desk.submit(form, data=good).data for form in forms] == [stored, stored]


def test_a_prefilled_decimal_is_shown_with_its_scale_and_can_be_submitted(wf, desk):
    wf.subjects.put("ticket", 1, {"total": "19.90"})
    schema = {"properties": {"total": {"type": "number", "minimum": 1}}}
    form = desk.ask(
        subject=("ticket", 1), schema=schema, values={"total": {"ref": "subject.total"}}
    )
    assert desk.submit(form, data=form.values).data == form.values == {"total": "19.90"}
