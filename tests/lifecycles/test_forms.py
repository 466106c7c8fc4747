from datetime import date
from decimal import Decimal

import pytest

from stepwell import StepwellError, Workflows
from tests.engine.steering import step
from tests.language.support import refused
from tests.support.graphs import chain, node, publish

CLAIM = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "code": {"type": "string"},
        "amount": {"type": "number", "multipleOf": 0.01},
        "day": {"type": ["string", "null"], "format": "date"},
        "payee": {"$ref": "#/$defs/payee"},
        "lines": {"type": "array", "uniqueItems": True},
    },
    "required": ["amount"],
    "additionalProperties": False,
    "$defs": {
        "payee": {
            "type": "object",
            "allOf": [{"properties": {"email": {"type": "string", "format": "email"}}}],
            "properties": {"deputy": {"$ref": "#/$defs/payee"}},
            "required": ["email"],
        }
    },
}
TRIGGER = {"trigger": "manual", "form": "claim"}


def asking(field, op, value, trigger=TRIGGER):
    condition = {"field": field, "op": op, "value": value}
    return chain(node("ask", "condition", {"when": condition}), trigger=trigger)


def codes(wf, document):
    return [issue.code for issue in wf.validate(document).errors]


def test_a_form_must_be_registered_before_a_graph_names_it(app):
    assert codes(app, asking("input.amount", "gt", 5)) == ["adapter_missing"]
    app.form("other", {})
    assert codes(app, asking("input.amount", "gt", 5)) == ["unknown_form"]
    app.form("claim", CLAIM)
    assert codes(app, asking("input.amount", "gt", 5)) == []


def test_publishing_checks_paths_against_the_forms_properties(app):
    app.form("claim", CLAIM)

    assert codes(app, asking("input.payee.deputy.email", "contains", "@")) == []
    assert codes(app, asking("input.amuont", "gt", 5)) == ["unknown_input"]
    assert codes(app, asking("input.code", "gt", 5)) == ["operator_not_allowed"]
    assert codes(app, asking("input.day", "before", "soon")) == ["invalid_value"]


def test_a_forms_properties_have_their_types_in_a_running_graph(wf, harness):
    seen = []
    wf.step("t.see")(lambda ctx: seen.append(ctx.input))
    wf.form("claim", CLAIM)
    is_seven = {"when": {"field": "input.code", "op": "equals", "value": "7"}}
    nodes = node("ask", "condition", is_seven), node("see", "t.see")
    publish(wf, "claim", chain(*nodes, trigger=TRIGGER))

    started = wf.start("claim", input={"code": "007", "amount": 19.99, "day": date(2027, 1, 5)})
    harness.drain()

    assert step(wf.instances.get(started.id), "ask").outcome == "false"
    assert seen == [{"code": "007", "amount": Decimal("19.99"), "day": date(2027, 1, 5)}]


def test_bad_input_names_every_field_and_starts_nothing(wf):
    wf.form("claim", CLAIM)
    publish(wf, "claim", chain(trigger=TRIGGER))
    payee = {"email": "ada", "deputy": []}

    with pytest.raises(StepwellError) as refusal:
        wf.start("claim", input={"amuont": 1, "payee": payee, "lines": [{"a": 1}, {"a": 1.0}]})

    assert refusal.value.code == "invalid_trigger_input"
    assert refusal.value.details == {
        "amount": "input.amount is required",
        "amuont": 'input.amuont: unknown key "amuont"; did you mean "amount"?',
        "payee.email": 'input.payee.email: must be an e-mail address, not "ada"',
        "payee.deputy": "input.payee.deputy: must be an object, not []",
        "lines": "input.lines: must not hold an item twice",
    }
    assert wf.instances.count() == 0


def test_a_process_without_the_form_starts_nothing(wf, make):
    wf.form("claim", CLAIM)
    publish(wf, "claim", chain(trigger=TRIGGER))

    with refused("unknown_form"):
        make().start("claim", input={"amount": 1})


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("date", "2028-02-29", ["2027-02-29", "20270101"]),
        ("time", "09:00:00.5+01:00", ["09:00", "25:00:00Z"]),
        ("date-time", "2027-01-04T09:00:00Z", ["2027-01-04T09:00:00", "2027-13-04T09:00:00Z"]),
        ("duration", "P1DT6H", ["P", "1 day"]),
        ("email", "a.b+c@example.com", ["@", "a@b@c", "a@example.com\n", "a b@example.com"]),
        ("hostname", "a-b.example", ["-a", "a..b", "a" * 64]),
        ("ipv4", "192.0.2.1", ["192.0.2", "256.0.2.1"]),
        ("ipv6", "2001:db8::1", ["192.0.2.1", ":::"]),
        ("uri", "https://example.com/a%20b?c", ["example.com", "https://a b", "https://a:port/"]),
        ("uuid", "0190A8C0-0000-7000-8000-00000000000a", ["0190a8c0", "x" * 36]),
    ],
)
def test_each_format_is_checked(app, format, good, bad):
    app.form("one", {"properties": {"value": {"format": format}}})
    check = app.runtime.forms["one"]

    assert check({"value": good}) == {"value": good}
    for value in bad:
        with refused("invalid_trigger_input", "input.value: must be"):
            check({"value": value})


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (True, "must be an object"),
        ({"type": "array"}, '"object"'),
        ({"properties": {"a": {"type": "strng"}}}, "schema.properties.a.type"),
        ({"properties": {"a": {"pattern": "("}}}, "schema.properties.a.pattern"),
        ({"properties": {"a": {"format": "emial"}}}, 'did you mean "email"'),
        ({"properties": {"a": {"$ref": "#/$defs/none"}}}, "does not define"),
        ({"$ref": "#"}, "without end"),
        ({"$schema": "http://json-schema.org/draft-07/schema#"}, "2020-12"),
        ({"dependencies": {"a": ["b"]}}, "dependentRequired"),
        ({"const": float("nan")}, "finite"),
        ({"description": "x" * 300_000}, "over the limit"),
    ],
)
def test_a_bad_schema_is_refused_at_registration(app, schema, words):
    with refused("invalid_form", words):
        app.form("claim", schema)

    assert codes(app, chain(trigger=TRIGGER)) == ["adapter_missing"]


def test_a_reference_to_a_file_is_refused_though_the_file_is_there(app, tmp_path):
    (outside := tmp_path / "outside.json").write_text("{}")

    with refused("invalid_form", "only references inside it"):
        app.form("claim", {"properties": {"a": {"$ref": outside.as_uri()}}})


def test_a_name_is_registered_once(app):
    app.form("claim", {})

    with refused("invalid_form", "already registered"):
        app.form("claim", {})


def test_a_misspelt_keyword_is_refused_as_it_would_check_nothing():
    with pytest.raises(StepwellError, match='"maximun" is no keyword; did you mean "maximum"'):
        Workflows().form("claim", {"properties": {"amount": {"maximun": 5, "x-widget": "money"}}})
