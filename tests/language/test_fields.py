import enum
from datetime import date
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from stepwell.workflows.language.fields import Field, declare_fields, read_value, written_value
from stepwell.workflows.language.graph import compile_graph
from stepwell.workflows.language.inputs import check_input, typed_input

from .support import ORDER, graph_of, instant, refused

SEOUL = ZoneInfo("Asia/Seoul")


class State(enum.Enum):
    NEW = "new"


def with_inputs(*inputs):
    return compile_graph(graph_of(trigger={"inputs": list(inputs)}), "UTC")


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ({"Total": "decimal"}, "a name is a lowercase letter"),
        ({"total": "decmal"}, 'did you mean "decimal"?'),
        ({"total": Decimal}, "is not a type"),
        ({"state": Field("enum", options="new")}, "options must be a list"),
        ({"city": Field("string", path="address..city")}, "path must be"),
        (["total"], "must map names to types"),
    ],
)
def test_a_bad_declaration_says_what_is_wrong(declared, reason):
    with refused("invalid_field", reason):
        declare_fields(declared)


def test_an_enum_class_may_give_the_options():
    assert declare_fields({"state": Field("enum", options=State)})["state"].options == ("new",)


@pytest.mark.parametrize(
    ("type", "raw", "expected"),
    [
        ("string", 7, "7"),
        ("string", object(), None),
        ("enum", State.NEW, "new"),
        ("integer", "-7.9", -7),
        ("integer", True, None),
        ("decimal", "0100.500", Decimal("100.500")),
        ("decimal", 0.1 + 0.2, Decimal("0.3")),
        ("decimal", 0.000000000012, Decimal("1.2E-11")),
        ("decimal", "1e5", None),
        ("boolean", 0, False),
        ("date", "2027-01-02T00:00:00-08:00", date(2027, 1, 2)),
        ("date", "2027-01-02T20:00:00Z", date(2027, 1, 3)),
        ("date", "tomorrow", None),
        ("datetime", "2027-01-02 10:00", instant("2027-01-02T10:00+00:00")),
        ("list", ("a", State.NEW), ["a", "new"]),
        ("party", 41, 41),
    ],
)
def test_a_stored_value_reads_as_its_type_or_as_null(type, raw, expected):
    assert repr(read_value(Field(type), raw, SEOUL)) == repr(expected)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("rush", False, False),
        ("count", "-8", -8),
        ("total", "12.50", Decimal("12.50")),
        ("code", 12.5, "12.5"),
        ("due_on", "2030-02-28", date(2030, 2, 28)),
        ("paid_at", "2030-02-28T09:00+09:00", instant("2030-02-28T00:00+00:00")),
        ("state", "done", "done"),
        ("buyer", None, None),
    ],
)
def test_a_written_value_is_converted(name, value, expected):
    assert repr(written_value(name, ORDER[name], value, SEOUL)) == repr(expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rush", 1),
        ("count", 2.5),
        ("code", []),
        ("due_on", "2030-02-30"),
        ("state", "x"),
        ("buyer", 1),
    ],
)
def test_a_value_of_the_wrong_type_is_not_written(name, value):
    with refused("invalid_value", f"subject.{name} takes"):
        written_value(name, ORDER[name], value, SEOUL)


def test_inputs_are_stored_converted_and_read_back_typed():
    types = {"n": "integer", "sum": "decimal", "ok": "boolean", "on": "date", "at": "datetime"}
    graph = with_inputs(*({"name": name, "type": type} for name, type in types.items()))
    given = {"n": "5", "sum": Decimal("9.90"), "ok": 1, "on": date(2027, 1, 2), "extra": object()}

    stored = check_input(graph, {**given, "at": "2027-01-02T10:00+02:00"})

    assert stored == {
        "n": 5,
        "sum": "9.90",
        "ok": True,
        "on": "2027-01-02",
        "at": "2027-01-02T08:00:00+00:00",
    }
    assert typed_input(graph, stored) == {
        **stored,
        "sum": Decimal("9.90"),
        "on": date(2027, 1, 2),
        "at": instant("2027-01-02T08:00+00:00"),
    }


def test_a_trigger_that_declares_no_input_keeps_all_of_it():
    assert check_input(with_inputs(), {"a": (1, Decimal("2"))}) == {"a": [1, "2"]}


@pytest.mark.parametrize(
    ("declared", "good", "bad", "reason"),
    [
        ({"type": "string", "required": True}, "a", " ", "is required"),
        ({"type": "list", "required": True}, [0], [], "is required"),
        ({"type": "integer"}, 0, True, "must be a whole number, not true"),
        ({"type": "integer", "rules": ["min:2"]}, 2, 1, "must be at least 2"),
        ({"type": "decimal", "rules": ["max:2"]}, "2", "2.01", "must be at most 2"),
        ({"type": "string", "rules": ["max:2"]}, "99", "abc", "must have at most 2 characters"),
        ({"type": "list", "rules": ["min:2"]}, [1, 2], [1], "must have at least 2 items"),
        ({"type": "string", "rules": ["email"]}, "a@b.sk", "a@b.sk\n", "must be an e-mail address"),
        ({"type": "string", "rules": ["url"]}, "https://a.sk/b", "a.sk", "must be a URL"),
        ({"type": "enum", "options": [1, "a"]}, "1", 2, 'must be one of 1, a, not "2"'),
    ],
)
def test_each_rule_admits_and_refuses(declared, good, bad, reason):
    graph = with_inputs({"name": "x", **declared})

    assert check_input(graph, {"x": good}) == {"x": good}
    with refused("invalid_trigger_input", f"input.x {reason}"):
        check_input(graph, {"x": bad})


def test_every_faulty_input_is_reported_at_once():
    graph = with_inputs(
        {"name": "copies", "type": "integer", "required": True}, {"name": "note", "type": "text"}
    )

    with refused("invalid_trigger_input", "input.copies", "input.note") as caught:
        check_input(graph, {"copys": 1, "note": "\x00"})

    assert caught.value.details == {
        "copies": 'input.copies is required; is it misspelt as "copys"?',
        "note": "input.note holds a NUL character (U+0000)",
    }
